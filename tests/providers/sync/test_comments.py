import json
import os
import random
import threading

import httpx
import pytest

from explorer import ExplorerError
from explorer.providers import client
from explorer.providers.comments import CUT_NOTICE, fitted
from tests.providers.sync import servers
from tests.providers.sync.comment_servers import BuildkiteAnnotations, GitHubComments, GitLabNotes

CHART = "```mermaid\nxychart-beta\n  bar [1]\n```\n"
PNG = b"\x89PNG\r\n\x1a\n picture"


@pytest.fixture(params=[GitHubComments, GitLabNotes])
def thread(request, start):
    return start(request.param)


@pytest.fixture
def comment(ci):
    def comment(server, body="text", **options):
        options = {"pr": 7, "body": body, "api_url": server.url, **options}
        return ci.comment(server.service, "acme/app", **options).to_dict()

    return comment


@pytest.fixture
def card(tmp_path):
    (tmp_path / "card.png").write_bytes(PNG)
    return tmp_path / "card.png"


def posts(server):
    return [request for request in server.requests if request.method == "POST"]


def test_the_second_comment_replaces_the_first_on_any_page(thread, comment):
    for number in range(130):
        thread.say(f"remark {number}", "someone")
    first = comment(thread, "one")
    for number in range(130):
        thread.say(f"reply {number}", "someone")
    second = comment(thread, "two")
    assert (first["action"], second["action"]) == ("created", "updated")
    assert first["url"] == second["url"]
    assert first["url"].endswith("131")
    assert len(thread.comments) == 261
    assert thread.comments[130]["body"].endswith("-->\n\ntwo")


def test_a_copy_of_the_marker_by_someone_else_is_left_alone(thread, comment):
    copies = ["<!-- ci-explorer:default -->\n\nmine"] * 2
    for body, login in zip(copies, ["someone", "other[bot]"], strict=True):
        thread.say(body, login)
    assert [comment(thread)["action"] for _ in range(2)] == ["created", "updated"]
    assert [each["body"] for each in thread.comments[:2]] == copies


def test_a_persons_token_finds_that_persons_comment(start, comment):
    server = start(GitHubComments)
    comment(server)
    server.user = "maintainer"
    assert [comment(server)["action"] for _ in range(2)] == ["created", "updated"]


def test_each_key_has_its_own_comment(thread, comment):
    actions = [comment(thread, key=key)["action"] for key in ("a", "a-b", "a")]
    assert actions == ["created", "created", "updated"]


def test_update_only_starts_no_comment(thread, comment):
    assert comment(thread, update_only=True)["action"] == "skipped"
    assert thread.comments == []


@pytest.mark.parametrize("answer", [servers.DROP, (504, {}, {}), (502, {}, {})])
def test_a_comment_whose_reply_was_lost_is_not_posted_again(thread, comment, answer):
    def store_then_fail(request):
        if request.method == "POST":
            thread.answer(request)
            return answer
        return None

    thread.fault = store_then_fail
    assert comment(thread)["action"] == "created"
    assert len(thread.comments) == len(posts(thread)) == 1


def test_a_post_that_times_out_is_never_repeated(thread, comment, monkeypatch):
    monkeypatch.setattr(client, "TIMEOUT", httpx.Timeout(0.3))
    given_up = threading.Event()

    def hang(request):
        if request.method == "POST":
            given_up.wait(20)

    thread.fault = hang
    with pytest.raises(ExplorerError, match="may still appear"):
        comment(thread)
    given_up.set()
    assert len(posts(thread)) == 1


def test_a_post_that_surely_failed_is_repeated(thread, comment):
    thread.fault = lambda r: (
        (503, {}, {}) if r.method == "POST" and len(posts(thread)) < 2 else None
    )
    assert comment(thread)["action"] == "created"
    assert len(thread.comments) == 1


def test_a_comment_deleted_meanwhile_is_posted_anew(thread, comment):
    comment(thread)
    thread.fault = lambda r: (404, {}, {}) if r.method in ("PATCH", "PUT") else None
    assert comment(thread)["action"] == "created"


def test_a_long_text_is_cut_with_a_warning(start, comment):
    server = start(GitHubComments)
    told = comment(server, "### Head\n\n<details>\n\n" + "| é | row |\n" * 9_000 + "</details>")
    assert "was cut" in told["warnings"][0]
    assert server.comments[0]["body"].endswith(f"| é | row |\n\n</details>\n\n{CUT_NOTICE}\n")


def test_cut_markdown_fits_and_leaves_nothing_open():
    rng = random.Random(4)
    for _ in range(200):
        parts = ["line é\n", CHART, f"<details>\n\n{CHART}a\nb\n\n</details>\n", "é" * 150 + "\n"]
        limit = rng.randint(100, 600)
        text = fitted("".join(rng.choices(parts, k=20)), limit)
        assert len(text.encode()) <= limit
        assert text.count("```") % 2 == 0
        assert text.count("<details>") == text.count("</details>")


def test_a_forks_token_falls_back_on_the_summary(start, comment, tmp_path, monkeypatch):
    server = start(GitHubComments)
    server.may_write = False
    with pytest.raises(
        ExplorerError, match=r"may not write this\. It needs `pull-requests: write`"
    ):
        comment(server)
    summary = tmp_path / "summary.md"
    summary.write_text("earlier")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
    assert comment(server, "### Answer")["action"] == "summary"
    assert summary.read_text() == "earlier\n### Answer\n"


def test_a_ci_job_names_its_own_pull_request(thread, comment, write, monkeypatch):
    with pytest.raises(ExplorerError, match="with --pr"):
        comment(thread, pr=None)
    monkeypatch.setenv("GITHUB_EVENT_PATH", str(write("e.json", {"pull_request": {"number": 7}})))
    monkeypatch.setenv("CI_MERGE_REQUEST_IID", "7")
    assert comment(thread, pr=None)["action"] == "created"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pr": 8}, "request 8 that the token may see"),
        ({"pr": 0}, "--pr must be"),
        ({"body": " \n"}, "it is empty"),
        ({"key": "a --> b"}, "--key must be"),
        ({"body": None, "body_file": "absent.md"}, "absent.md: cannot read it"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_posted(thread, comment, options, message):
    with pytest.raises(ExplorerError, match=message):
        comment(thread, **options)
    assert not posts(thread)


def test_nothing_is_written_to_another_host(thread, start, comment):
    other = start(servers.Server)
    thread.fault = lambda r: (307, {}, {"Location": other.url}) if r.method == "POST" else None
    with pytest.raises(ExplorerError, match="another host"):
        comment(thread)
    assert not other.requests


def test_a_note_shows_the_card_and_runs_no_quick_action(start, comment, card):
    server = start(GitLabNotes)
    comment(server, f"/merge\n{CHART}```\n/usr/bin\n```\n", card=card)
    assert PNG in server.asked("/uploads")[0].body
    assert server.comments[0]["body"].split("\n\n")[1:] == [
        "![card](/uploads/1a/card.png)",
        "\\/merge\n```\n/usr/bin\n```\n",
    ]


def test_an_annotation_goes_on_the_pull_requests_latest_build(start, comment):
    server = start(BuildkiteAnnotations)
    for number, pull_request in enumerate(["7", "7", "8"], start=1):
        server.put(number, number * 100)
        server.builds[number]["pull_request"] = {"id": pull_request}
    assert comment(server, "one")["action"] == "created"
    assert comment(server, f"two\n{CHART}", pr=None, build=2)["action"] == "updated"
    assert server.annotations == {2: {"ci-explorer-default": "two\n"}}
    with pytest.raises(ExplorerError, match="no build 9"):
        comment(server, build=9)


AGENT = """#!/bin/sh
case "$1 $2" in
  "meta-data get") cat "$STATE/noted" 2>/dev/null || echo "$5" ;;
  "meta-data set") echo "$4" > "$STATE/noted" ;;
  "artifact upload") cp "$3" "$STATE/$3" ;;
  "annotate --context") cat > "$STATE/$3.md" ;;
esac
"""


def test_in_a_job_the_agent_annotates_with_the_card(ci, card, tmp_path, monkeypatch):
    agent = tmp_path / "buildkite-agent"
    agent.write_text(AGENT)
    agent.chmod(0o755)
    monkeypatch.delenv("BUILDKITE_API_TOKEN")
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    job = {"STATE": str(tmp_path), "BUILDKITE_BUILD_NUMBER": "5", "BUILDKITE_JOB_ID": "j"}
    for name, value in job.items():
        monkeypatch.setenv(name, value)
    told = [ci.comment("buildkite", "acme/app", body="text", card=card).json() for _ in range(2)]
    assert [json.loads(each)["action"] for each in told] == ["created", "updated"]
    assert (tmp_path / "ci-explorer-default-j.png").read_bytes() == PNG
    annotation = (tmp_path / "ci-explorer-default.md").read_text()
    assert annotation.startswith('<img src="artifact://ci-explorer-default-j.png"')


def test_the_command_posts_a_file(start, cli, write):
    server = start(GitHubComments)
    flags = ["--pr", "7", "--body-file", write("answer.md", "### A\r\n"), "--api-url", server.url]
    told = cli("comment", "github", "acme/app", *flags, "--json").json
    assert (told["action"], told["url"]) == ("created", server.comments[0]["html_url"])
    assert server.comments[0]["body"].endswith("### A\n")
