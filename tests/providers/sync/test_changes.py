"""Drafts and changed files, which a build's own reply does not have."""

from tests.providers.examples import at
from tests.providers.sync import servers
from tests.stores import select

QUERY = "SELECT pull_request, draft, changed_files FROM builds ORDER BY build"


def test_github_gives_a_forks_pull_request_its_files_and_its_time_as_a_draft(github, sync, ci):
    fork = {"event": "pull_request", "head_repository": {"full_name": "ann/app"}}
    for number in (1, 2, 3):
        github.put(number, number * 1_000)
        github.builds[number] |= fork if number < 3 else {}
    times = {"created_at": at(900), "updated_at": at(2_500)}
    github.files = {
        "/acme/app": {"default_branch": "main"},
        "/pulls": [{"number": 7, "draft": False, "head": {"label": "ann:main"}, **times}],
        "/issues/7/events": [{"event": "ready_for_review", "created_at": at(1_999)}],
        "/pulls/7/files": [{"filename": "b.py", "previous_filename": "a.py"}],
        "/commits/sha3": {"files": [{"filename": "docs/x.md"}]},
    }
    sync(github)
    assert select(ci, QUERY).rows() == [
        ("7", True, ["a.py", "b.py"]),
        ("7", False, ["a.py", "b.py"]),
        (None, None, ["docs/x.md"]),
    ]
    assert len(github.asked("/pulls/7/files")) == 1


def test_gitlab_gives_a_merge_request_its_files_and_its_time_as_a_draft(start, sync, ci):
    server = start(servers.GitLab)
    for number in (1, 2):
        server.put(number, number * 1_000)
        server.builds[number] |= {"ref": "refs/merge-requests/7/head"}
    body = "marked this merge request as **draft**"
    server.files = {
        "/merge_requests/7": {"draft": True},
        "/7/notes": [{"id": 1, "system": True, "body": body, "created_at": at(1_500)}],
        "/7/diffs": [{"old_path": "a.py", "new_path": "a.py"}],
    }
    sync(server)
    assert select(ci, QUERY).rows() == [("7", False, ["a.py"]), ("7", True, ["a.py"])]


def test_files_that_are_cut_short_or_refused_are_unknown(github, sync, ci):
    for number in (1, 2, 3):
        github.put(number, number * 1_000)
    more = {"Link": f'<{github.url}/more>; rel="next"'}
    github.files = {
        "/acme/app": {"default_branch": "main"},
        "/commits/sha3": (200, {"files": [{"filename": "a"}]}, more),
        "/commits/sha2": (403, {}, {}),
    }
    assert sync(github, workers=1)["builds"] == 3
    assert select(ci, QUERY).rows() == [(None, None, None)] * 3
    assert not github.asked("/commits/sha1")
