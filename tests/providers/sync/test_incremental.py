import base64
import json
import random
import time

import pytest

import explorer
from explorer import ExplorerError
from explorer.core.moments import now
from explorer.providers import incremental
from explorer.providers.incremental import BOOKMARK_JSON
from explorer.store import synced
from tests.providers.examples import START, at, github_job
from tests.providers.sync import servers
from tests.stores import select

HOUR, DAY = 3_600, 86_400


def fill(server, count, gap=HOUR):
    for number in range(1, count + 1):
        server.put(number, number * gap)


def tables(ci):
    jobs = select(ci, "SELECT * EXCLUDE (build_id) FROM jobs ORDER BY ALL")
    builds = select(ci, "SELECT * EXCLUDE (build_id) FROM builds ORDER BY ALL")
    return jobs.to_dicts(), builds.to_dicts()


def assert_same_as_import(ci, tmp_path, files):
    imported = explorer.open(tmp_path / "imported.duckdb")
    imported.add(*files)
    assert tables(ci) == tables(imported)


def test_a_buildkite_sync_stores_what_an_import_does(shared, start, sync, ci, tmp_path):
    server, files = start(servers.Buildkite), sorted(shared.glob("vllm/builds/ci-*.json"))
    server.per_page = 4
    for served in (files + sorted(shared.glob("vllm/earlier/*.json")), files):
        server.builds = {b["number"]: b for b in (json.loads(f.read_text()) for f in served)}
        result = sync(server, "acme/ci")
    assert result["builds"] == 2
    assert_same_as_import(ci, tmp_path, files)


def test_a_github_sync_stores_what_an_import_does(shared, github, sync, ci, tmp_path):
    github.per_page = 3
    for file in shared.glob("github/*-run.json"):
        run = json.loads(file.read_text())
        jobs = json.loads(file.with_name(file.name.replace("-run.", "-jobs.")).read_text())
        github.builds[run["id"]], github.jobs[run["id"]] = run, jobs["jobs"]
    assert sync(github, since="2010-01-01")["jobs"] == 15
    assert_same_as_import(ci, tmp_path, [shared / "github"])


def test_a_gitlab_sync_stores_what_an_import_does(shared, start, sync, ci, tmp_path):
    server = start(servers.GitLab)
    for file in shared.glob("gitlab/*.json"):
        jobs = json.loads(file.read_text())
        pipeline = jobs[0]["pipeline"]
        server.builds[pipeline["id"]], server.jobs[pipeline["id"]] = pipeline, jobs
    assert sync(server, since="2010-01-01")["jobs"] == 3
    assert_same_as_import(ci, tmp_path, [shared / "gitlab"])


def test_a_second_sync_fetches_only_what_changed(server, sync, stored):
    fill(server, 40)
    server.put(5, 5 * HOUR, "running")
    assert sync(server)["builds"] == 40
    server.put(5, 5 * HOUR)
    server.put(9, 9 * HOUR, retry=50 * HOUR)
    server.put(11, 11 * HOUR, "running", retry=50 * HOUR)
    server.put(41, 41 * HOUR)
    server.served.clear()
    assert sync(server)["builds"] == 4
    assert set(server.served) - {40} == {
        5,
        9,
        11,
        41,
    }  # Buildkite's list starts at the newest known
    assert stored() == (41, 42, 41 * 60 + 30)
    server.put(11, 11 * HOUR, retry=50 * HOUR)
    sync(server)
    assert stored() == (41, 43, 41 * 60 + 60)
    assert "Nothing has changed" in sync(server)["headline"]


def test_a_capped_list_is_stored_whole(github, sync, stored, monkeypatch):
    """Every size is a tenth of the real one."""
    github.cap, github.per_page = 100, 10
    monkeypatch.setattr("explorer.providers.github.sync.LIST_CAP", 100)
    monkeypatch.setattr(incremental, "MAX_PENDING", 20)
    monkeypatch.setattr(incremental, "BUILDS_PER_BATCH", 50)
    fill(github, 150, gap=60)
    sync(github, since="2026-03-01")
    assert stored() == (150, 150, 9_000)
    assert len(github.served) == 150


def test_runs_that_share_the_second_of_the_cut_are_kept(github, sync, stored):
    github.cap, github.per_page = 10, 4
    for number in range(45):
        github.put(number, number // 3)
    sync(github, since="2026-03-01")
    assert stored()[0] == 45


def test_builds_created_during_a_listing_push_none_out_of_it(start, sync, stored):
    server = start(servers.Buildkite)
    server.per_page = 3
    fill(server, 12)

    def second_page_last(request):
        if request.get("page") == "2":
            time.sleep(0.2)
            server.put(13, 13 * HOUR)

    server.fault = second_page_last
    sync(server)
    assert stored()[0] == 12
    assert sync(server)["builds"] == 1


@pytest.mark.parametrize(("deepest", "links"), [(2, "next last"), (3, "next last"), (3, "next")])
def test_buildkites_deep_pages_are_listed_by_date(start, sync, stored, deepest, links, monkeypatch):
    server = start(servers.Buildkite)
    server.per_page, server.deepest, server.relations = 4, deepest, links.split()
    monkeypatch.setattr("explorer.providers.buildkite.sync.PAGES_DEEP", 3)
    for number in range(16):
        server.put(number, number // 2)
    assert sync(server)["builds"] == 16
    assert stored() == (16, 16, 960)


def test_github_lists_no_further_back_than_a_run_can_be_rerun(github, sync):
    github.per_page = 10
    fill(github, 80, gap=2 * DAY)
    sync(github)
    github.requests.clear()
    sync(github)
    assert len(github.requests) == 2


def test_since_is_remembered_and_an_earlier_one_goes_further_back(server, sync, stored):
    fill(server, 10, gap=DAY)
    assert sync(server, since=at(8 * DAY))["builds"] == 3
    assert sync(server)["builds"] == 0
    assert sync(server, since=at(3 * DAY))["builds"] == 5
    assert stored()[0] == 8


def test_builds_passed_over_by_a_later_since_come_with_the_next_sync(server, sync, stored):
    fill(server, 2, gap=DAY)
    sync(server)
    fill(server, 9, gap=DAY)
    assert sync(server, since=at(8 * DAY))["builds"] == 2
    assert sync(server)["builds"] == 5
    assert stored() == (9, 9, 540)


def test_a_server_that_keeps_failing_loses_nothing(server, sync, stored):
    server.per_page = 10
    fill(server, 35)
    server.fault = lambda request: (502, b"", {}) if request.get("page") == "3" else None
    with pytest.raises(ExplorerError, match=r"failed 6 times \(HTTP 502.* keeps the 20 builds"):
        sync(server)
    assert stored()[0] == 20
    server.fault = lambda request: None
    server.served.clear()
    assert sync(server)["builds"] == 15
    assert len(server.served) <= 17
    assert stored() == (35, 35, 2_100)


def test_interruptions_at_random_moments_lose_and_double_nothing(server, sync, stored, monkeypatch):
    monkeypatch.setattr(incremental, "BUILDS_PER_BATCH", 12)
    server.per_page, rng, count = 6, random.Random(4), 0
    for round_ in range(1, 4):
        for count in range(count + 1, round_ * 12 + 1):  # noqa: B020
            server.put(count, count * HOUR)
        server.put(round_, round_ * HOUR, retry=count * HOUR + 800)
        last = len(server.requests) + rng.randint(1, 2 if server.service == "buildkite" else 12)
        server.fault = lambda _, n=last: (400, b"", {}) if len(server.requests) > n else None
        with pytest.raises(ExplorerError):
            sync(server)
    server.fault = lambda request: None
    sync(server)
    assert stored() == (36, 39, 36 * 60 + 90)


def test_ctrl_c_keeps_what_has_arrived(github, sync, stored, monkeypatch):
    monkeypatch.setattr("explorer.providers.incremental.PROGRESS_SECONDS", 0)
    fill(github, 60)
    github.latency, lines = 0.02, []

    def interrupt(line):
        lines.append(line)
        if len(github.served) > 20 and not line.startswith("Stopped"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sync(github, progress=interrupt)
    kept = stored()[0]
    assert f"keeps the {kept} builds" in lines[-1]
    assert sync(github)["builds"] == 60 - kept


def test_a_bookmark_written_by_the_first_release_is_read_and_written_alike():
    saved = {
        "since": "2026-03-01T00:00:00",
        "reached": "2026-03-01T00:00:00",
        "newest": "2026-03-11T06:00:00",
        "updated": "2026-03-11T07:00:00",
        "open": {"5": "2026-03-11T05:00:00"},
        "extras": ["junit"],
    }
    bookmark = BOOKMARK_JSON.validate_json(json.dumps(saved))
    assert bookmark.reports == ("junit",)
    assert json.loads(BOOKMARK_JSON.dump_json(bookmark, by_alias=True)) == saved


def test_a_run_deleted_while_it_is_listed_is_a_warning(github, sync):
    fill(github, 3)
    github.fault = lambda request: (404, b"", {}) if "/2/" in request.path else None
    result = sync(github)
    assert (result["builds"], result["warnings"]) == (
        2,
        ["1 listed build could no longer be found."],
    )


def test_an_empty_history_says_so(server, sync):
    assert "has no builds, so nothing was stored" in sync(server)["headline"]


def test_two_repositories_keep_their_workflows_of_one_name_apart(github, sync, ci):
    github.put(1, 0)
    sync(github)
    github.builds.clear()
    github.put(2, 0)
    sync(github, "acme/lib")
    rows = select(ci, "SELECT pipeline FROM builds ORDER BY build")
    assert rows["pipeline"].to_list() == ["CI", "127.0.0.1/acme/lib: CI"]


def test_a_repository_that_was_renamed_keeps_its_pipeline(github, sync, ci):
    for number, name in ((1, "acme/app"), (2, "acme/renamed")):
        github.put(number, number * HOUR)
        github.builds[number] |= {"path": "ci.yml", "repository": {"id": 1, "full_name": name}}
        sync(github)
    assert select(ci, "SELECT pipeline FROM builds").rows() == [("CI",), ("CI",)]


def test_the_default_branch_and_a_titled_runs_workflow_are_asked_for(github, sync, ci):
    github.put(1, 0)
    github.builds[1] |= {"name": "Deploy 1", "display_title": "Deploy 1", "head_branch": "dev"}
    github.jobs[1] = [github_job(workflow_name="Deploy 1")]
    github.files = {
        "/acme/app": {"default_branch": "dev"},
        "/workflows": {"workflows": [{"id": 7, "name": "Deploy"}]},
    }
    sync(github)
    assert select(ci, "SELECT pipeline, trunk FROM builds").rows() == [("Deploy", True)]


def test_gitlabs_child_pipelines_are_spend_too(start, sync, stored):
    server = start(servers.GitLab)
    fill(server, 3)
    server.builds[3]["source"] = "parent_pipeline"
    server.children[2] = [3]
    sync(server)
    assert stored() == (2, 3, 180)


def test_max_builds_stops_a_sync_and_the_next_goes_on(server, sync, stored):
    server.per_page = 2
    for number in range(1, 6):
        server.put(number, number * 100)
    assert "--max-builds" in sync(server, max_builds=3)["warnings"][0]
    for number in range(6, 10):
        server.put(number, number * 100)
    assert [sync(server, max_builds=3)["builds"] for _ in range(3)] == [3, 3, 0]
    assert stored() == (9, 9, 540)


def test_a_count_of_runs_may_be_text(github, sync):
    github.cap = 2
    for number in range(1, 6):
        github.put(number, number * 100)

    def capped(request):
        status, reply, link = github.answer(request)
        if "workflow_runs" in reply and reply["total_count"] > 2:
            reply["total_count"] = "2,500+"
        return status, reply, link

    github.fault = capped
    assert sync(github, since="2026-01-01")["builds"] == 5


@pytest.mark.parametrize(
    ("message", "found"),
    [
        ("The job has exceeded the maximum execution time of 1h5m0s", ("timed_out", 3_900)),
        (
            "The job on r has exceeded the maximum execution time of 65 minutes.",
            ("timed_out", 3_900),
        ),
        ("The run was canceled by a person.", ("canceled", None)),
    ],
)
def test_an_annotation_tells_a_timeout_from_a_cancellation(github, sync, ci, message, found):
    for number in (1, 2):
        github.put(number, number * 86_400)
        github.builds[number]["conclusion"] = "cancelled"
        times = (3_910, number * 86_400, number)
        github.jobs[number] = [github_job(name, *times, conclusion="cancelled") for name in "abc"]
    github.files["/annotations"] = [{"message": message}]
    sync(github)
    assert select(ci, "SELECT DISTINCT state, timeout_seconds FROM jobs").rows() == [found]
    assert len(github.asked("/annotations")) == (6 if found[1] else 2)


def test_without_annotations_the_workflows_limit_tells_a_timeout(github, sync, ci):
    workflow = "on: push\njobs:\n" + "".join(
        f"  {name}: {{runs-on: x, timeout-minutes: {minutes}, steps: [run: make]}}\n"
        for name, minutes in (("slow", 7), ("other", 30))
    )
    github.put(1, 0)
    github.builds[1] |= {"conclusion": "cancelled", "path": ".github/workflows/ci.yml"}
    github.jobs[1] = [github_job(name, 431, conclusion="cancelled") for name in ("slow", "other")]
    github.files = {
        "/annotations": (403, {}, {}),
        "/contents/.github/workflows/ci.yml": {
            "content": base64.encodebytes(workflow.encode()).decode()
        },
    }
    sync(github)
    states = select(ci, "SELECT step, state FROM jobs ORDER BY ALL").rows()
    assert states == [("other", "canceled"), ("slow", "timed_out")]
    assert select(ci, "SELECT state FROM builds").item() == "failed"
    assert [request.get("ref") for request in github.asked("/ci.yml")] == ["sha1"]


@pytest.mark.parametrize("idle_days", [0, 100])
def test_a_first_sync_takes_thirty_days_and_says_so(server, sync, idle_days):
    today = int((now() - START).total_seconds()) - idle_days * DAY
    for number, age in enumerate((45, 33, 20, 1), start=1):
        server.put(number, today - age * DAY)
    result = sync(server)
    assert result["builds"] == 2
    assert "30 days" in result["notes"][0]


def test_github_is_listed_whole_for_reruns_once_a_week(github, sync, stored, monkeypatch):
    monkeypatch.setattr("explorer.providers.github.sync.RERUN_PAGES", 0.1)
    github.per_page = 10
    fill(github, 50, gap=HOUR)  # to a Tuesday
    sync(github)
    github.put(1, HOUR, retry=51 * HOUR)
    github.requests.clear()
    assert (sync(github)["builds"], len(github.requests) <= 3) == (0, True)
    github.put(51, 9 * DAY)
    assert sync(github)["builds"] == 2


def test_an_unchanged_list_is_asked_for_by_its_etag(github, sync):
    statuses = []

    def conditional(request):
        status, reply, headers = github.answer(request)
        etag = f'"{hash(json.dumps(reply))}"'
        is_same = request.headers.get("if-none-match") == etag
        statuses.append(304 if is_same else status)
        return statuses[-1], b"" if is_same else reply, headers | {"ETag": etag}

    github.fault = conditional
    fill(github, 3)
    sync(github), sync(github), statuses.clear()
    assert (sync(github)["builds"], statuses) == (0, [304])
    github.put(2, 2 * HOUR, retry=4 * HOUR)
    assert sync(github)["builds"] == 1


def test_a_child_that_outlives_its_parent_is_fetched_again(start, sync, stored):
    server = start(servers.GitLab)
    server.children[1] = [2]
    server.put(1, HOUR)
    for state in ("running", "passed"):
        server.put(2, HOUR + 70, state)
        server.builds[2]["source"] = "parent_pipeline"
        sync(server)
    assert stored() == (1, 2, 120)


def test_a_forgotten_build_is_fetched_again(server, sync, ci, stored):
    fill(server, 3)
    sync(server)
    ci.forget(pipeline=ci._space.pipeline(None), build="2", yes=True)
    assert (sync(server)["builds"], stored()[0]) == (1, 3)


@pytest.mark.parametrize("private", [True, False])
def test_what_github_says_of_a_repositorys_visibility_is_kept(github, sync, ci, private):
    github.put(1, 0)
    github.builds[1]["repository"]["private"] = private
    sync(github)
    with ci._space.store.read() as con:
        assert synced.is_public(con) is not private


def test_a_proxy_that_cannot_be_used_is_explained(github, sync, monkeypatch):
    monkeypatch.setenv("all_proxy", f"socks4://127.0.0.1:{github.url.rpartition(':')[2]}")
    with pytest.raises(ExplorerError, match="The proxy in ALL_PROXY"):
        sync(github)
