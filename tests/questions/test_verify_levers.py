"""Each lever, recorded on four weeks and settled on the two that follow."""

from datetime import datetime, timedelta
from itertools import product

import pytest
from pytest import approx

from explorer import ExplorerError, Scenario
from explorer.questions.afterwards import recording

START = datetime(2026, 3, 2)
STEPS = {"lint": 120, "format": 120, "build": 300, "test (a)": 600, "test (b)": 600}
BUILD_SECONDS = sum(STEPS.values())  # 1,740; a day has seven builds

# The minute of the day, event, branch and changed file of each. A commit is its branch's.
DAY = [
    (540, "push", "main", "app.py"),
    (600, "push", "twice", "app.py"),
    (600.1, "pull_request", "twice", "app.py"),
    (660, "pull_request", "docs", "docs/a.md"),
    (720, "pull_request", "draft", "app.py"),
    (780, "pull_request", "hasty", "app.py"),
    (783, "pull_request", "hasty", "app.py"),
]
SKIPPED = {"duplicates": 1, "paths": 3, "drafts": 4}


def jobs_of(lever, event, position):
    """Each step's start and time. Tests wait for the build."""
    jobs = {step: (300 * step.startswith("test"), seconds) for step, seconds in STEPS.items()}
    if lever == "needs":
        jobs = {step: (0, seconds) for step, seconds in STEPS.items()}
    if lever == "cap":
        jobs["test (b)"] = (900, 600)
    if lever == "merge":
        jobs["checks"] = (0, jobs.pop("lint")[1] + jobs.pop("format")[1] - 60)
    if lever == "once":
        jobs |= {"test: compile": (300, 270), "test (a)": (570, 450), "test (b)": (570, 450)}
    if (lever == "main" and position) or (lever == "nightly" and event != "schedule"):
        del jobs["test (b)"]
    if event == "schedule":
        jobs = {step: jobs[step] for step in ("build", "test (b)")}
    if lever == "cancel" and position == 5:
        jobs = {step: (0, min(STEPS[step], 180)) for step in ("lint", "format", "build")}
    return jobs


def days(numbers, lever=None, copies=1, slowdown=1.0):
    rows = []
    builds = [*DAY, (0, "schedule", "main", "app.py")] if lever == "nightly" else DAY
    for day, copy in ((day, copy) for day in numbers for copy in range(copies)):
        for position, (minute, event, branch, file) in enumerate(builds):
            created = START + timedelta(day, minutes=minute + 300 * copy)
            own = branch if branch == "main" else f"{branch}-{day}-{copy}"
            build = {"build": f"{created:%j%H%M%S}", "created_at": created, "event": event}
            build |= {"branch": own, "commit": f"{own}-{day}-{position == 6}"}
            build |= {"changed_files": file, "draft": branch == "draft"}
            for step, (start, seconds) in jobs_of(lever, event, position).items():
                started = created + timedelta(seconds=start * slowdown)
                is_cut = (lever, position, step) == ("cancel", 5, "build")
                job = {"step": step, "queue": "q", "state": "canceled" if is_cut else "passed"}
                job |= {"runnable_at": started, "started_at": started, "setup_seconds": 60}
                job |= {
                    "duration_seconds": seconds * slowdown,
                    "depends_on": "build" if start else None,
                }
                job["phase_compile"] = 180 if step in ("test (a)", "test (b)") else None
                rows += [build | job] * (SKIPPED.get(lever) != position)
    return rows


@pytest.fixture
def month(filled_once, write):
    return filled_once("levers", lambda ci: ci.add(write("month.csv", days(range(28)))))


def totals(result):
    return {row.figure: row for row in result.totals}


# Builds a day, machine time a day and wall time, worked out by hand.
LEVERS = {
    "duplicates": (Scenario().skip_duplicates(), 6, 6 * BUILD_SECONDS, 900),
    "paths": (Scenario().paths_ignore("docs/**"), 6, 6 * BUILD_SECONDS, 900),
    "drafts": (Scenario().skip_drafts(), 6, 6 * BUILD_SECONDS, 900),
    "cancel": (Scenario().cancel_superseded(), 7, 6 * BUILD_SECONDS + 420, 900),
    "main": (Scenario().only_on("default_branch", step="test (b)"), 7, 7 * 1140 + 600, 900),
    "nightly": (Scenario().only_on("nightly", step="test (b)"), 8, 7 * 1140 + 900, 900),
    "needs": (Scenario().needs("test (*)"), 7, 7 * BUILD_SECONDS, 600),
    "cap": (Scenario().max_parallel("test (*)", 1), 7, 7 * BUILD_SECONDS, 1500),
    "merge": (Scenario().merge("lint", "format", into="checks"), 7, 7 * 1680, 900),
    "once": (Scenario().build_once("test (*)", "compile"), 7, 7 * (540 + 270 + 900), 1020),
}


@pytest.fixture
def recorded(filled_once, write):
    """The month, with each lever recorded under its name."""

    def fill(ci):
        ci.add(write("month.csv", days(range(28))))
        # All are predicted before any is recorded, since a write makes the store load anew.
        for lever, said in predictions(ci).items():
            recording.record(ci._space, lever, said, said.forecast)

    return filled_once("recorded-levers", fill)


def predictions(ci):
    return {lever: ci.whatif(scenario) for lever, (scenario, *_) in LEVERS.items()}


def test_each_lever_has_the_figures_of_whatif_and_waits_until_it_lands(recorded, write):
    predicted = predictions(recorded)
    recorded.add(write("unchanged.csv", days(range(28, 36))))
    for lever, said in predicted.items():
        waiting = recorded.verify(lever)
        assert {row.status for row in (*waiting.rows, *waiting.totals)} == {"waiting"}, lever
        assert totals(waiting)["wall_seconds"].predicted == said.after.wall_seconds
        assert totals(waiting)["builds_per_day"].before == said.builds_per_day


@pytest.mark.parametrize("lever", LEVERS)
def test_a_lever_holds_once_it_has_landed(recorded, write, lever):
    _, *expected = LEVERS[lever]
    recorded.add(write("later.csv", days(range(28, 36)) + days(range(36, 51), lever)))
    result = recorded.verify(lever)
    assert {row.status for row in (*result.rows, *result.totals)} == {"held"}, result.markdown()
    names = "builds_per_day", "machine_seconds_per_day", "wall_seconds"
    assert [totals(result)[name].actual for name in names] == approx(expected, rel=0.01)
    assert [totals(result)[name].predicted for name in names] == approx(expected, rel=0.02)


def hanging(numbers, timeout):
    """Six builds a day of one job of 10 minutes. The last hangs until the timeout."""
    rows = []
    for day, hour in product(numbers, range(6)):
        created = START + timedelta(day, hours=hour)
        state, seconds = ("timed_out", timeout) if hour == 5 else ("passed", 600)
        job = {"build": f"{created:%j%H}", "created_at": created, "started_at": created}
        rows.append(job | {"step": "test", "state": state, "duration_seconds": seconds})
    return rows


def queued(numbers, agents):
    """Six builds a day of four jobs of 10 minutes, which take turns on the agents."""
    rows = []
    for day, hour, job in product(numbers, range(6), range(4)):
        created = START + timedelta(day, hours=hour)
        started = created + timedelta(minutes=10 * (job // agents))
        rows.append(
            {"build": f"{created:%j%H}", "created_at": created, "runnable_at": created}
            | {"step": f"test {job}", "queue": "q", "agent": f"agent-{job % agents}"}
            | {"started_at": started, "duration_seconds": 600}
        )
    return rows


@pytest.mark.parametrize(
    ("scenario", "builds", "old", "new", "before", "after"),
    [
        (Scenario().timeout("test", "20m"), hanging, 7200, 1200, 3000 + 7200, 3000 + 1200),
        (Scenario().agents("q", 4), queued, 2, 4, 1200, 600),
        (Scenario().agents("q", 1), queued, 2, 1, 1200, 2400),
    ],
)
def test_a_timeout_and_agents_settle(ci, write, scenario, builds, old, new, before, after):
    ci.add(write("month.csv", builds(range(28), old)))
    ci.whatif(scenario, record="lever")
    ci.add(write("unchanged.csv", builds(range(28, 36), old)))
    waiting = ci.verify()
    assert (waiting.rows[0].status, waiting.next_command) == ("waiting", "ci-explorer sync")
    assert "--since" in waiting.headline
    ci.add(write("changed.csv", builds(range(36, 44), new)))
    [row] = ci.verify().rows
    assert (row.status, row.runs, row.actual_seconds) == ("held", 8 * 6, approx(after))
    assert [row.before_seconds, row.predicted_seconds] == approx([before, after], rel=0.03)


@pytest.mark.parametrize(("more", "cause"), [({"copies": 2}, "traffic"), ({"slowdown": 2}, None)])
def test_a_miss_says_whether_the_number_of_builds_explains_it(recorded, write, more, cause):
    recorded.add(write("changed.csv", days(range(28, 36), "drafts", **more)))
    result = recorded.verify("drafts")
    [row] = result.rows
    assert (row.step, row.status, row.cause) == (None, "missed", cause)
    assert row.actual_seconds == approx(2 * 6 * BUILD_SECONDS)
    assert result.png().startswith(b"\x89PNG")


def test_a_figure_a_day_waits_for_a_whole_week(recorded, write):
    recorded.add(write("changed.csv", days(range(28, 34), "drafts")))
    result = recorded.verify("drafts")
    assert [row.status for row in result.totals] == ["held", "waiting", "waiting"]
    assert "takes a week" in result.headline


def test_a_lever_that_did_nothing_misses_once_its_first_build_is_named(recorded, write):
    later = days(range(28, 30))
    recorded.add(write("later.csv", later))
    assert "--since" in recorded.verify("needs").headline
    [row] = recorded.verify("needs", since=later[0]["build"]).rows
    assert (row.status, row.predicted_seconds, row.actual_seconds) == ("missed", 600, 900)


def test_later_builds_that_do_not_say_which_were_drafts_prove_nothing(recorded, write):
    recorded.add(write("later.csv", [job | {"draft": None} for job in days(range(28, 36))]))
    assert "nothing in the store shows" in recorded.verify("drafts").headline


def test_a_name_is_recorded_again_only_to_replace(month, cli, tmp_path):
    month.whatif(Scenario().skip_drafts(), record="lever")
    with pytest.raises(ExplorerError, match="--replace"):
        month.shards("build", shards=2, record="lever")
    assert [row.step for row in month.verify().rows] == [None]
    path = Scenario().remove("lint").save(tmp_path / "scenario.toml")
    assert cli("whatif", path, "--record", "lever", "--replace").code == 0
    assert [row.step for row in month.verify().rows] == ["lint"]


def test_a_change_that_is_already_so_is_not_recorded(month):
    with pytest.raises(ExplorerError, match="nothing to record"):
        month.whatif(Scenario().paths_ignore("nowhere/**"), record="lever")


def test_a_trigger_change_is_judged_by_machine_time_and_told_from_a_steps_change(month, write):
    faster = Scenario().shard("test (*)", 4, splitter="even")
    month.whatif(Scenario().skip_duplicates(), record="duplicates")
    month.whatif(faster.skip_duplicates(), record="both")
    later = []
    for job in days(range(28, 36), "duplicates"):
        if job["step"].startswith("test"):  # setup and compile repeat, and 360 s of tests split
            later += [job | {"shard": shard, "duration_seconds": 330} for shard in range(1, 5)]
        else:
            later.append(job)
    month.add(write("later.csv", later))
    lever = month.verify("both").rows[0]
    assert (lever.step, lever.figure, lever.status) == (None, "machine_seconds_per_day", "held")
    assert lever.actual_seconds == approx(6 * (540 + 8 * 330))
    alone = month.verify("duplicates")
    assert alone.rows[0].status == "missed"
    assert 'also hold "both"' in alone.notes[0]
    assert "also hold" not in month.verify("both").markdown()
