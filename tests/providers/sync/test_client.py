import threading
import time
from types import SimpleNamespace

import pytest

from explorer import ExplorerError
from explorer.providers import rate_limiter
from tests.providers.sync import servers
from tests.providers.sync.servers import DROP, TOKEN


@pytest.fixture
def waits(monkeypatch):
    """The seconds of each wait for a rate limit. The limiter's clock jumps over them."""
    skipped = []

    class Condition(threading.Condition):
        def wait(self, timeout=None):
            if timeout is None:
                return super().wait()
            skipped.append(timeout)
            return False

    clock = SimpleNamespace(time=time.time, monotonic=lambda: time.monotonic() + sum(skipped))
    monkeypatch.setattr(rate_limiter, "time", clock)
    threads = SimpleNamespace(Condition=Condition, Event=threading.Event)
    monkeypatch.setattr(rate_limiter, "threading", threads)
    return skipped


def in_turn(*answers):
    left = list(answers)
    return lambda request: left.pop(0) if left else None


def test_faults_and_dropped_connections_are_tried_again(server, sync, stored):
    server.put(1, 0)
    server.fault = in_turn((500, b"", {}), DROP, (503, b"<html>", {}), DROP)
    sync(server)
    assert stored() == (1, 1, 60)


@pytest.mark.parametrize(
    ("kind", "status", "headers"),
    [
        (servers.Buildkite, 429, {"RateLimit-Remaining": 0, "RateLimit-Reset": 30}),
        (
            servers.Buildkite,
            429,
            {"RateLimit-Remaining": 90, "RateLimit-Reset": 5_000}
            | {"RateLimit-User-Remaining": 0, "RateLimit-User-Reset": 30},
        ),
        (servers.GitHub, 403, {"x-ratelimit-remaining": 0, "x-ratelimit-reset": "epoch"}),
        (servers.GitHub, 403, {"retry-after": 30, "x-ratelimit-reset": 4e9}),
        (servers.GitLab, 429, {"Retry-After": 30, "RateLimit-Reset": "epoch"}),
    ],
)
def test_each_services_limit_is_waited_out(start, sync, waits, kind, status, headers):
    server = start(kind)
    server.put(1, 0)

    waited_before = []

    def limit(request):
        waited_before.append(sum(waits))
        told = {k: int(time.time()) + 30 if v == "epoch" else v for k, v in headers.items()}
        return (status, {}, told) if len(server.requests) == 1 else None

    server.fault = limit
    assert sync(server)["builds"] == 1
    assert waited_before[1] == pytest.approx(30, abs=3)


def test_a_wait_for_a_limit_is_told(github, sync, monkeypatch):
    monkeypatch.setattr("explorer.providers.incremental.PROGRESS_SECONDS", 0)
    github.fault = lambda request: (429, {}, {"Retry-After": 600})

    def stop_at_a_wait(line):
        if line.startswith("Waiting"):
            raise KeyboardInterrupt(line)

    with pytest.raises(KeyboardInterrupt, match=r"Waiting \d+ min.* for GitHub's rate limit"):
        sync(github, progress=stop_at_a_wait)


def test_no_request_is_made_once_a_limit_is_used_up(github, sync, stored):
    for number in range(30):
        github.put(number, number)
    answer = github.answer

    def counted(request):
        status, body, headers = answer(request)
        left = 12 - 1 - [r is request for r in github.requests].index(True)
        limit = {"x-ratelimit-remaining": left, "x-ratelimit-reset": int(time.time()) + 3_000}
        return status, body, headers | limit

    github.answer = counted
    with pytest.raises(ExplorerError, match=r"used up for the next 50 min.* keeps the \d+ builds"):
        sync(github, workers=1)
    assert len(github.requests) == 12


def test_a_limit_that_never_lifts_ends_the_sync(start, sync, waits):
    server = start(servers.GitLab)
    server.fault = lambda request: (429, {}, {"Retry-After": 0})
    with pytest.raises(ExplorerError, match="rate limit does not lift"):
        sync(server)


@pytest.mark.parametrize("header", ["Location", "Link"])
def test_another_host_never_gets_the_token(server, start, sync, header):
    other = start(servers.Server)
    server.put(1, 0)
    answer = server.answer

    def elsewhere(request):
        status, body, _ = answer(request)
        if header == "Location":
            return 302, b"", {"Location": f"{other.url}/next"}
        return status, body, {"Link": f'<{other.url}/next>; rel="next"'}

    server.answer = elsewhere
    with pytest.raises(ExplorerError, match="other host, which gets no token"):
        sync(server)
    assert other.requests
    assert TOKEN not in repr(other.requests)


def test_a_redirect_on_the_same_host_keeps_the_token(github, sync):
    github.put(1, 0)

    def renamed(request):
        moved = (301, b"", {"Location": request.path.replace("/old", "/app")})
        return moved if "/old" in request.path else None

    github.fault = renamed
    assert sync(github, "acme/old")["jobs"] == 1


def test_the_token_is_neither_stored_nor_shown(server, cli, tmp_path):
    server.put(1, 0)
    arguments = ("sync", server.service, "acme/app", "--api-url", server.url)
    assert cli(*arguments, "--json").json["jobs"] == 1
    server.fault = lambda request: (403, {"message": f"{TOKEN} is not allowed"}, {})
    ran = cli(*arguments)
    assert ran.code == 2
    assert "may not read this" in ran.err
    assert TOKEN not in ran.out + ran.err
    assert not any(TOKEN.encode() in file.read_bytes() for file in tmp_path.glob("store.*"))


def test_a_wrong_token_names_its_variable(server, sync, monkeypatch):
    variable = {"buildkite": "BUILDKITE_API_TOKEN"}.get(server.service)
    variable = variable or f"{server.service.upper()}_TOKEN"
    monkeypatch.setenv(variable, "wrong-one")
    with pytest.raises(ExplorerError, match=f"the token in {variable} is wrong or has expired"):
        sync(server)
    assert len(server.requests) == 1


def test_buildkite_without_a_token_is_not_asked(start, sync, monkeypatch):
    server = start(servers.Buildkite)
    monkeypatch.delenv("BUILDKITE_API_TOKEN")
    with pytest.raises(ExplorerError, match="Set BUILDKITE_API_TOKEN"):
        sync(server)
    assert not server.requests


@pytest.mark.parametrize("is_site", [False, True])
def test_an_unknown_pipeline_is_named(server, sync, is_site):
    site = (200, b"<html>", {"Content-Type": "text/html"})
    server.fault = lambda request: site if is_site and len(server.requests) > 1 else None
    with pytest.raises(ExplorerError, match=r"no \w+ acme/nope was found"):
        sync(server, "acme/nope")


@pytest.mark.parametrize("body", [b"<html>Sign in</html>", b"", b"[{", b"[1]", b"null", b"{}"])
def test_a_reply_that_is_not_the_apis_json_is_one_message(server, sync, body):
    server.fault = lambda request: (200, body, {})
    with pytest.raises(ExplorerError, match=f"at {server.url}"):
        sync(server)


def test_pages_that_go_round_are_refused(server, sync):
    server.put(1, 0)
    answer = server.answer

    def circular(request):
        return *answer(request)[:2], {"Link": f'<{request.path}?page=1>; rel="next"'}

    server.answer = circular
    with pytest.raises(ExplorerError, match="round in a circle"):
        sync(server)


def test_the_api_is_found_with_or_without_its_path(start, ci):
    server = start(servers.GitLab)
    server.put(1, 0)
    found = ci.sync("GitLab", "acme/app", api_url=f"{server.url}/api/v4/", progress=False)
    assert found.to_dict()["builds"] == 1
    server = start(servers.GitHub)
    server.put(2, 0)
    answer = server.answer

    def enterprise(request):
        is_api, request.path = request.path.startswith("/api/v3"), request.path[len("/api/v3") :]
        return answer(request) if is_api else (404, b"", {})

    server.answer = enterprise
    assert ci.sync("github", "acme/app", api_url=server.url).to_dict()["builds"] == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["jenkins", "a/b"], 'No service "jenkins"'),
        (["github", "app"], "as OWNER/REPO"),
        (["github", "acme/.."], "as OWNER/REPO"),
        (["gitlab", "acme/app?private_token=x"], "as GROUP/PROJECT"),
        (["github", "a/b", "--since", "soon"], "--since must be a date"),
        (["github", "a/b", "--since", "30"], "--since must be a date"),
        (["github", "a/b", "--logs"], "--logs is for buildkite"),
        (["github", "a/b", "--workers", "0"], "--workers must be from 1"),
        (["github", "a/b", "--demo"], "The demo keeps nothing"),
    ],
)
def test_a_mistake_is_refused_before_any_request(github, cli, arguments, message):
    ran = cli("sync", *arguments, "--api-url", github.url)
    assert (ran.code, github.requests) == (2, [])
    assert message in ran.err


def test_a_password_in_the_address_is_refused_and_not_shown(github, cli):
    ran = cli("sync", "github", "a/b", "--api-url", github.url.replace("//", "//me:hunter2@"))
    assert (ran.code, github.requests) == (2, [])
    assert "hunter2" not in ran.err
