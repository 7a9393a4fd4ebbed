import io
import zipfile

import pytest

from explorer import ExplorerError
from tests.providers.examples import at, buildkite_job, github_job, gitlab_job
from tests.providers.sync import servers
from tests.stores import select


def junit(name):
    case = f'<testcase classname="tests.test_a" name="{name}" time="2.5"/>'
    return f'<testsuite name="pytest">{case}</testsuite>'.encode()


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def results(ci):
    query = "SELECT step, shard, test, seconds FROM tests WHERE kind = 'test' ORDER BY ALL"
    return select(ci, query).rows()


@pytest.fixture
def buildkite(start):
    server = start(servers.Buildkite)
    server.put(1, 0)
    server.files["/builds/1/artifacts"] = [
        {"id": "a", "job_id": "test-10", "path": "out/junit.xml", "state": "finished"},
        {"id": "b", "job_id": "test-10", "path": "wheel.tar.gz", "state": "finished"},
    ]
    server.files["/artifacts/a/download"] = junit("test_x")
    return server


def test_an_artifact_is_fetched_from_its_bucket_without_the_token(buildkite, start, sync, ci):
    bucket = start(servers.Server)
    bucket.files["/signed"] = junit("test_x")
    buildkite.files["/artifacts/a/download"] = (302, {}, {"Location": f"{bucket.url}/signed?s=1"})
    sync(buildkite)
    assert sync(buildkite, junit=True)["tests"] == 1
    assert results(ci) == [("test", 1, "tests/test_a.py::test_x", 2.5)]
    assert [("authorization" in r.headers, r.query) for r in bucket.requests] == [
        (False, {"s": ["1"]})
    ]


def test_a_retry_fetches_the_new_jobs_files_alone(buildkite, sync):
    buildkite.builds[1]["jobs"].append(buildkite_job("last", 70))
    sync(buildkite, junit=True)
    buildkite.builds[1]["jobs"].append(buildkite_job("more", start=900))
    assert sync(buildkite, junit=True)["builds"] == 1
    assert len(buildkite.asked("/download")) == 1


def test_a_log_gives_tests_and_setup(buildkite, sync, ci):
    lines = [
        (0, "~~~ Preparing working directory"),
        (20, "+++ :test_tube: Command (1/1): pytest -v tests"),
        (20, "============ test session starts ============"),
        (25, "tests/test_a.py::test_x PASSED"),
        (32, "tests/test_a.py::test_y PASSED"),
        (33, "============ 2 passed in 13.00s ============"),
    ]
    log = "".join(f"\x1b_bk;t={1772323210000 + 1000 * t}\x07{line}\r\n" for t, line in lines)
    buildkite.files["/jobs/test-10/log"] = {"content": log, "size": len(log)}
    sync(buildkite, logs=True)
    assert [row[2] for row in results(ci)] == ["tests/test_a.py::test_x", "tests/test_a.py::test_y"]
    assert 20 <= select(ci, "SELECT setup_seconds FROM jobs").item() <= 25


@pytest.mark.parametrize("content", [b"<testsuite><testcase", (404, b"", {})])
def test_a_broken_or_missing_report_is_a_warning(buildkite, sync, content):
    buildkite.files["/artifacts/a/download"] = content
    result = sync(buildkite, junit=True)
    assert result["jobs"] == 1
    assert "build 1, out/junit.xml" in result["warnings"][0]


def test_a_token_without_the_scope_is_an_error(buildkite, sync):
    buildkite.files["/builds/1/artifacts"] = (403, {}, {})
    with pytest.raises(ExplorerError, match="read_artifacts"):
        sync(buildkite, junit=True)


def test_a_server_without_artifacts_still_gives_its_jobs(server, sync):
    server.put(1, 0)
    result = sync(server, junit=True)
    assert (result["jobs"], len(result["warnings"])) == (1, 1)


def test_a_github_artifact_belongs_to_the_job_that_uploaded_it(github, sync, ci):
    github.put(1, 0)
    github.jobs[1] = [github_job("unit (1)"), github_job("unit (2)"), github_job("e2e", 200)]
    artifacts = {1: ("junit-unit-2", 68), 2: ("test-results", 205), 3: ("wheel", 68)}
    listed = [{"id": n, "name": a, "created_at": at(t)} for n, (a, t) in artifacts.items()]
    github.files = {f"/{n}/zip": zipped({"../r.xml": junit(f"test_{n}")}) for n in artifacts}
    github.files["/runs/1/artifacts"] = {"total_count": 3, "artifacts": listed}
    sync(github, junit=True)
    assert results(ci) == [
        ("e2e", 1, "tests/test_a.py::test_2", 2.5),
        ("unit", 2, "tests/test_a.py::test_1", 2.5),
    ]


def test_an_archive_that_unpacks_past_the_limit_is_passed_over(github, sync, monkeypatch):
    monkeypatch.setattr("explorer.providers.reports.MAX_UNPACKED_BYTES", 1_000)
    github.put(1, 0)
    github.files["/runs/1/artifacts"] = {"artifacts": [{"id": 1, "name": "junit"}]}
    github.files["/1/zip"] = zipped({"r.xml": b" " * 2_000})
    assert "more than the limit" in sync(github, junit=True)["warnings"][0]


def test_gitlabs_test_report_lands_on_the_parallel_step(start, sync, ci):
    server = start(servers.GitLab)
    server.put(1, 0)
    server.jobs[1] = [gitlab_job(1, "unit 1/2"), gitlab_job(2, "unit 2/2")]
    case = {"status": "success", "name": "test_x", "classname": "tests.test_a", "execution_time": 3}
    server.files["/test_report"] = {"test_suites": [{"name": "unit", "test_cases": [case]}]}
    sync(server, junit=True)
    assert results(ci) == [("unit", None, "tests/test_a.py::test_x", 3)]


def test_an_artifact_that_is_no_archive_is_read_as_it_is(github, sync):
    github.put(1, 0)
    github.files["/runs/1/artifacts"] = {"artifacts": [{"id": 1, "name": "junit.xml"}]}
    github.files["/1/zip"] = junit("test_x")
    assert sync(github, junit=True)["tests"] == 1


def test_a_signed_link_does_not_wait_for_the_apis_rate_limit(buildkite, start, sync):
    bucket = start(servers.Server)
    bucket.files["/signed"] = junit("test_x")
    used_up = {"RateLimit-Remaining": 0, "RateLimit-Reset": 3_600}
    link = {"Location": f"{bucket.url}/signed"}
    buildkite.files["/artifacts/a/download"] = (302, {}, link | used_up)
    assert sync(buildkite, junit=True)["tests"] == 1


def test_an_expired_link_is_signed_again(buildkite, start, sync):
    bucket = start(servers.Server)
    bucket.files["/signed"] = junit("test_x")
    bucket.fault = lambda _: (403, b"expired", {}) if len(bucket.requests) == 1 else None
    buildkite.files["/artifacts/a/download"] = (302, {}, {"Location": f"{bucket.url}/signed"})
    assert sync(buildkite, junit=True)["tests"] == 1
    assert len(buildkite.asked("/download")) == 2


@pytest.fixture
def with_report(server):
    """Any service, where the older of two builds has one test."""
    server.put(1, 0)
    server.put(2, 90 * 86_400)
    case = {"status": "success", "name": "test_x", "execution_time": 3}
    server.files = {
        "/builds/1/artifacts": [{"id": "a", "job_id": "test-10", "path": "junit.xml"}],
        "/a/download": junit("test_x"),
        "/runs/1/artifacts": {"artifacts": [{"id": 1, "name": "junit"}]},
        "/1/zip": zipped({"r.xml": junit("test_x")}),
        "/1/test_report": {"test_suites": [{"name": "test", "test_cases": [case]}]},
    }
    ends = ("/a/download", "/1/zip", "/1/test_report")
    server.fault = lambda request: (502, {}, {}) if request.path.endswith(ends) else None
    return server


def test_a_report_that_fails_for_now_comes_with_the_next_sync(with_report, sync):
    first = sync(with_report, junit=True, since="2026-01-01")
    assert (first["jobs"], first["tests"]) == (2, 0)
    assert "The next sync asks again" in first["warnings"][0]
    with_report.fault = lambda _: None
    assert sync(with_report, junit=True)["tests"] == 1
    assert sync(with_report, junit=True)["builds"] == 0


def test_a_report_that_always_fails_is_given_up(with_report, sync):
    counts = [sync(with_report, junit=True, since="2026-01-01")["builds"] for _ in range(4)]
    assert counts == [2, 1, 1, 0]


@pytest.mark.parametrize(
    ("names", "suite", "step"),
    [
        (["test-shard 1/2", "test-shard 2/2"], "test-shard", "test"),
        (["e2e 1:2", "e2e 2:2"], "e2e", "e2e"),
        (["e2e 1 2", "e2e 2 2"], "e2e", "e2e"),
        (["py 3 11"], "py", "py 3 11"),
        (["unit: [a]", "unit: [b]"], "unit: [a]", "unit: [a]"),
    ],
)
def test_a_gitlab_suite_is_named_after_its_jobs_group(start, sync, ci, names, suite, step):
    server = start(servers.GitLab)
    server.put(1, 0)
    server.jobs[1] = [gitlab_job(number, name) for number, name in enumerate(names, start=1)]
    case = {"status": "failed", "name": "test_x", "system_output": "\x1b[31m<wrong>\x00"}
    server.files["/test_report"] = {"test_suites": [{"name": suite, "test_cases": [case]}]}
    sync(server, junit=True)
    assert select(ci, "SELECT step, outcome FROM tests").rows() == [(step, "failed")]


def test_a_gitlab_log_gives_phases(start, sync, ci):
    server = start(servers.GitLab)
    server.put(1, 0)
    sections = [("get_sources", 0, 12), ("step_script", 12, 58)]
    server.files["/jobs/10/trace"] = "".join(
        f"section_start:{1772323210 + start}:{name}\r\x1b[0Kwork\n"
        f"section_end:{1772323210 + end}:{name}\r\x1b[0K\n"
        for name, start, end in sections
    ).encode()
    sync(server, logs=True)
    [(phases,)] = select(ci, "SELECT phases FROM jobs").rows()
    assert [phase["seconds"] for phase in phases] == [12, 46]


@pytest.mark.parametrize("output", ["wrong", {"message": "wrong"}, [{"__content__": "wrong"}]])
def test_gitlabs_output_of_a_test_may_have_any_shape(start, sync, ci, output):
    server = start(servers.GitLab)
    server.put(1, 0)
    case = {"status": "failed", "name": "test_x", "system_output": output}
    server.files["/test_report"] = {"test_suites": [{"name": "test", "test_cases": [case]}]}
    sync(server, junit=True)
    assert select(ci, "SELECT message FROM tests").item() == "wrong"


@pytest.mark.parametrize("report", [b"<html>", {"test_suites": 3}])
def test_a_bad_gitlab_report_loses_no_build(start, sync, report):
    server = start(servers.GitLab)
    server.put(1, 0)
    server.files["/test_report"] = report
    result = sync(server, junit=True)
    assert result["builds"] == 1
    assert "1 file could not be read" in result["warnings"][0]
