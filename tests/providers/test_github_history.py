"""GitHub's history as it really is: titles, timeouts, labels, and entries that are no jobs."""

from itertools import chain

import pytest

from explorer import ExplorerError
from explorer.providers.github.queues import queue_of, without_run
from tests.providers.examples import at, github_job, github_run
from tests.stores import select

DAY = 86_400
CI = ".github/workflows/ci.yml"


@pytest.fixture
def add(ci, write):
    def add(runs=(), jobs=()):
        replies = {"workflow_runs": list(runs), "jobs": list(jobs)}
        files = [write(f"{key}.json", {key: items}) for key, items in replies.items() if items]
        return ci.add(*files).to_dict()

    return add


def rows(ci, columns, table="jobs"):
    return select(ci, f"SELECT {columns} FROM {table} ORDER BY ALL").rows()


def titled(number, title, path=CI):
    return github_run(number, number * 100, name=title, display_title=title, path=path)


def step(name, start, end, conclusion="success"):
    return {
        "name": name,
        "conclusion": conclusion,
        "started_at": at(start),
        "completed_at": at(end),
    }


def test_steps_are_phases_within_the_jobs_times(ci, add):
    steps = [
        step("Set up job", 8, 15),
        step("Install", 15, 40),
        step("Deploy", 40, 40, "skipped"),
        step("Run tests (2/4)", 41, 100),
        step("Post Install", 100, 112),
    ]
    add([github_run(event="pull_request_target")], [github_job(seconds=100, steps=steps)])
    [(phases, setup, event)] = rows(ci, "phases, setup_seconds, event")
    assert [tuple(phase.values()) for phase in phases] == [
        ("Set up job", 5, True),
        ("Install", 25, True),
        ("Run tests", 59, False),
        ("Post Install", 10, False),
    ]
    assert (setup, event) == (31, "pull_request")


def test_titled_runs_are_their_files_pipeline_in_separate_imports(ci, add):
    for number, title in enumerate(["Fix a", "Fix b"], start=1):
        add([titled(number, title)])
        add(jobs=[github_job(run=number, workflow_name=title)])
    assert rows(ci, "pipeline, build") == [("ci", "1"), ("ci", "2")]


def test_a_pipeline_keeps_its_name_when_its_workflow_is_renamed_or_titled(ci, add):
    add([github_run(1, name="Tests", path=f"{CI}@main")])
    add([github_run(2, name="Checks", path=CI), titled(3, "Fix a")])
    assert set(rows(ci, "pipeline", "builds")) == {("Tests",)}


def test_a_stored_run_is_never_stored_again_under_another_name(ci, add):
    jobs = [github_job(run=n, workflow_name=f"Fix {n}") for n in (1, 2, 3)]
    assert "run-name" in add(jobs=jobs)["warnings"][0]
    add([titled(n, f"Fix {n}") for n in (1, 2, 3)], jobs)
    assert rows(ci, "pipeline") == [("Fix 1",), ("Fix 2",), ("Fix 3",)]


def test_two_files_with_one_name_are_two_pipelines(ci, add):
    add([github_run(1, path=CI), github_run(2, path=".github/workflows/docs.yml")])
    assert rows(ci, "build, pipeline", "builds") == [("1", "CI"), ("2", "CI (docs.yml)")]


def test_two_repositories_with_one_workflow_are_two_pipelines(ci, add):
    lib = {"id": 2, "full_name": "acme/lib"}
    add([github_run(1, path=CI), github_run(2, path=CI, repository=lib)])
    assert rows(ci, "build, pipeline", "builds") == [("1", "CI"), ("2", "acme/lib: CI")]


def test_a_scheduled_runs_title_is_its_workflows_name(ci, add):
    add([titled(1, "Nightly") | {"event": "schedule"}])
    assert rows(ci, "pipeline", "builds") == [("Nightly",)]


def nightly(number, seconds, conclusion="cancelled"):
    start = number * DAY
    run = github_run(number, start, start + seconds + 20, conclusion=conclusion)
    return [run], [github_job("slow", seconds, start + 10, number, conclusion=conclusion)]


def together(*nights):
    return [list(chain(*parts)) for parts in zip(*nights, strict=True)]


@pytest.mark.parametrize(
    ("lengths", "timeouts"),
    [
        ([1_207, 1_213], 2),
        ([1_207], 0),
        ([727, 731], 0),
        ([727, 731, 724], 3),
        ([21_615], 1),
        ([1_207, 1_507, 95], 0),
    ],
)
def test_a_repeated_round_length_is_a_timeout(ci, add, lengths, timeouts):
    add(*together(*(nightly(n, seconds) for n, seconds in enumerate(lengths, start=1))))
    assert rows(ci, "count(*) FILTER (state = 'timed_out')") == [(timeouts,)]
    assert rows(ci, "count(*) FILTER (state = 'failed')", "builds") == [(timeouts,)]


def test_a_later_timeout_shows_the_first_to_be_one_until_it_is_undone(ci, add):
    for number in (1, 2):
        add(*nightly(number, 1_210))
    assert rows(ci, "state") == [("timed_out",)] * 2
    ci.undo(yes=True)
    assert rows(ci, "state") == rows(ci, "state", "builds") == [("canceled",)]


@pytest.mark.parametrize("cause", ["a longer pass", "a newer run", "a failed sibling"])
def test_a_cancellation_that_something_explains_is_no_timeout(ci, add, cause):
    runs, jobs = together(nightly(2, 1_210), nightly(3, 1_210))
    if cause == "a longer pass":
        runs, jobs = together((runs, jobs), nightly(1, 1_500, "success"))
    elif cause == "a newer run":
        runs.append(github_run(9, 2 * DAY + 1_200))
    else:
        jobs.append(github_job("other", 1_195, 2 * DAY + 10, 2, conclusion="failure"))
    add(runs, jobs)
    assert ("timed_out",) not in rows(ci, "state")


@pytest.mark.parametrize(
    ("labels", "number", "queue"),
    [
        (["Pool=big", "JobId=unit-9000000001-31-2"], "31", "pool=big"),
        (["runs-on=9000000001-1/runner=8cpu"], "8", "runs-on=*/runner=8cpu"),
        (["gpu", "run-31"], "31", "gpu,run-*"),
        (["gpu-412"], "412", "gpu-*"),
        (["linux-8-core"], "8", "linux-8-core"),
        (["windows-2022"], "2022", "windows-2022"),
        (["ci-0123456abc"], "1", "ci-*"),
    ],
)
def test_what_a_label_says_of_the_run_is_no_part_of_the_queue(labels, number, queue):
    assert queue_of(without_run(x, "9000000001", number, "0123456abc") for x in labels) == queue


def test_entries_that_never_had_a_runner_are_no_time_and_no_failure(ci, add):
    never = {"runner_id": None, "runner_name": None}
    jobs = [
        github_job("real", 100, runner_name="a"),
        github_job("unit (${{ matrix.shard }}, 2)", 0, conclusion="skipped", **never),
        github_job("Test report", 3, conclusion="failure", labels=[], **never),
        github_job("not acquired", 900, conclusion="failure", runner_id=0, runner_name=""),
        github_job("dropped", 40, conclusion="cancelled", **never),
    ]
    add([github_run()], jobs)
    assert rows(ci, "step, state, duration_seconds") == [
        ("dropped", "canceled", None),
        ("not acquired", "canceled", None),
        ("real", "passed", 100),
    ]


def test_a_failed_set_up_job_is_the_infrastructures(ci, add):
    runs = [github_run(1), github_run(2, 900, event="pull_request", conclusion="failure")]
    failed = github_job("test", 9, 910, 2, conclusion="failure")
    add(runs, [github_job(), failed | {"steps": [step("Set up job", 910, 919, "failure")]}])
    [failure] = ci.triage(2).to_dict()["failures"]
    assert failure["verdict"] == "infrastructure"


def test_a_run_that_could_not_start_has_failed(ci, add):
    add([github_run(1), github_run(2, 900, conclusion="startup_failure")], [github_job()])
    assert "No job started, and build 2 failed" in ci.triage(2).headline


def test_a_missing_page_of_jobs_is_a_warning(ci, write):
    pages = [write(f"{n}.json", {"total_count": 2, "jobs": [github_job(n)]}) for n in "ab"]
    assert "1 of the 2 jobs of run 1" in ci.add(pages[0]).to_dict()["warnings"][0]
    assert ci.add(*pages).to_dict()["warnings"] == []


def gh_job(name, start, end, conclusion="success"):
    times = {"startedAt": at(start), "completedAt": at(end) or "0001-01-01T00:00:00Z"}
    return {
        "databaseId": len(name),
        "name": name,
        "status": "completed" if end else "in_progress",
        "conclusion": conclusion,
        "url": f"https://github.example/acme/app/actions/runs/55/job/{len(name)}",
        "steps": [{"name": "Run tests", "conclusion": conclusion, **times}],
        **times,
    }


GH_RUN = {"databaseId": 55, "workflowName": "CI", "event": "push", "createdAt": at(0)}
GH_JOBS = [gh_job("a", 5, 65), gh_job("bb", 5, None, "")]


@pytest.mark.parametrize("saved", [GH_RUN | {"jobs": GH_JOBS}, {"jobs": GH_JOBS}, GH_JOBS])
def test_what_gh_run_view_prints_gives_its_jobs(ci, write, saved):
    assert "--queue" in ci.add(write("run.json", saved)).to_dict()["warnings"][0]
    assert rows(ci, "build, step, state, duration_seconds") == [
        ("55", "a", "passed", 60),
        ("55", "bb", "running", None),
    ]


def test_what_gh_run_list_prints_is_refused_by_name(ci, write):
    with pytest.raises(ExplorerError, match="gh run list"):
        ci.add(write("runs.json", [GH_RUN | {"conclusion": "success"}]))
