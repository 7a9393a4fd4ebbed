import pytest
from pytest import approx

from explorer import ExplorerError
from tests.questions.pipelines import Pipelines

STORE = Pipelines("check")
given, pipeline = STORE.given, STORE.fixture()


def row(name, seconds, outcome="passed", **more):
    return {"test": f"a.py::{name}", "seconds": seconds, "outcome": outcome, **more}


def junit(**times):
    cases = "".join(f'<testcase classname="a" name="{n}" time="{t}"/>' for n, t in times.items())
    return f'<testsuite name="pytest">{cases}</testsuite>'


@pytest.fixture
def whole(filled_once, write):
    tests = [row("x", 100, shared="db=50"), row("y", 60, shared="db=50"), row("z", 0, "skipped")]
    filled_once("unsharded", lambda ci: ci.add(write("whole.csv", tests), step="Unit", build=1))


def test_a_sound_run_has_the_same_counts_and_its_times_are_held_to_the_prediction(
    cli, write, whole
):
    first = write("1.csv", [row("x", 110, "flaky", shared="db=50", shard=1)])
    second = write(
        "2.csv", [row("y", 57, shared="db=48", shard=2), row("z", 0, "skipped", shard=2)]
    )
    cli("import", first, second, "--step", "Unit", "--build", 2)
    answer = cli("check", "unit", "--setup", 10, "--strict", "--json").json
    assert answer["same"]
    assert [answer["after"][name] for name in ("tests", "passed", "skipped")] == [3, 2, 1]
    assert answer["before"]["wall_seconds"] == 220
    times = [(s["predicted_seconds"], s["actual_seconds"]) for s in answer["shards"]]
    assert times == [(160, 170), (120, 115)]
    assert "| Skipped | 1 | 1 | same |" in cli("check", "unit", "--markdown").out


def test_every_kind_of_difference_is_named(cli, ci, write, whole):
    tests = [row("x", 1, shard=1), row("x", 1, shard=2), row("z", 1, shard=2), row("w", 1, shard=1)]
    ci.add(write("sharded.csv", tests), step="Unit")
    answer = cli("check", "unit", "--json").json
    assert not answer["same"]
    assert [answer[key] for key in ("missing", "added", "repeated")] == [
        [f"a.py::{name}"] for name in "ywx"
    ]
    assert answer["changed"] == [{"test": "a.py::z", "before": "skipped", "after": "passed"}]
    assert cli("check", "unit", "--strict").code == 1


def test_a_module_that_every_shard_skips_and_a_retry_are_not_repeats(ci, write, whole):
    tests = [
        *(row("z", 0, "skipped", shard=shard, attempt=1) for shard in (1, 2)),
        *(row("x", 100, shard=1, attempt=attempt) for attempt in (1, 2)),
        row("y", 60, shard=2, attempt=1),
    ]
    ci.add(write("sharded.csv", tests), step="Unit", build=2)
    assert ci.check("unit").to_dict()["same"]


def test_a_plan_tells_the_shards_of_reports_that_do_not(ci, write, tmp_path):
    ci.add(write("whole.xml", junit(x=100, y=60, z=30)), step="Unit")
    plan = ci.plan("unit", shards=2, setup=20).save(tmp_path / "plan.json")
    ci.add(write("1.xml", junit(x=105)), write("2.xml", junit(y=61, z=31)), step="Unit")
    assert "give --plan" in ci.check("unit").markdown()
    answer = ci.check("unit", plan=plan).to_dict()
    assert answer["predicted"] == {"wall_seconds": 120, "machine_seconds": 230}
    assert (answer["after"]["wall_seconds"], answer["after"]["machine_seconds"]) == (125, 237)


def test_what_the_plan_drops_is_not_missing(ci, write, tmp_path):
    ci.add(write("whole.xml", junit(x=100, y=60, z=30)), step="Unit")
    plan = ci.plan("unit", shards=2, setup=20, drop=["*::z"]).save(tmp_path / "plan.json")
    ci.add(write("1.xml", junit(x=105)), write("2.xml", junit(y=61)), step="Unit")
    assert ci.check("unit", plan=plan, strict=True).exit_code == 0
    assert len(ci.check("unit").missing) == 1


def test_strict_fails_where_a_shard_is_lacking_on_both_sides(ci, write):
    for build in (1, 2):
        ci.add(write(f"{build}.csv", [row("x", build, shard=2)]), step="Unit", build=build)
    result = ci.check("unit", strict=True)
    assert (result.same, result.exit_code) == (None, 1)


def test_the_jobs_give_the_actual_times(demo):
    answer = demo.check("Language Models", build=1136, against=1130).to_dict()
    query = "SELECT max(duration_seconds) FROM jobs WHERE build = '1136' AND step LIKE 'Language%'"
    assert answer["same"] and answer["after"]["wall_seconds"] == demo.sql(query).frame().item()
    assert answer["predicted"]["wall_seconds"] == approx(answer["after"]["wall_seconds"], rel=0.1)


def test_a_check_needs_two_runs_and_a_real_plan(ci, write, whole):
    with pytest.raises(ExplorerError, match="needs two runs"):
        ci.check("unit")
    ci.add(write("again.csv", [row("x", 1)]), step="Unit", build=2)
    with pytest.raises(ExplorerError, match=r"Build 7 has no list .* These do: 2, 1"):
        ci.check("unit", build=7)
    with pytest.raises(ExplorerError, match=r"plan\.json: not a plan"):
        ci.check("unit", plan=write("plan.json", [1]))


def test_a_build_may_be_named_with_its_pipeline(ci, write, whole):
    ci.add(write("again.csv", [row("x", 100)]), step="Unit", build=2)
    answer = ci.check("Unit", build="default-2", against="#1").to_dict()
    assert (answer["after"]["build"], answer["before"]["build"]) == ("2", "1")


@pytest.fixture
def untimed(filled_once, write):
    def job(build, seconds, branch="main", **more):
        usual = {"step": "Unit", "queue": "q", "state": "passed"}
        counts = {"tests_passed": 40, "tests_skipped": 2}
        return (
            {"build": build, "branch": branch, "duration_seconds": seconds} | usual | counts | more
        )

    half = {"shards": 2, "tests_passed": 20, "tests_skipped": 1}
    jobs = [job(1, 900), job(2, 1000), job(3, 1400), job(4, 50, state="failed")]
    jobs += [job(5, 700, "lossy", tests_passed=30), job(6, 80, "red", state="failed")]
    jobs += [job(7, 950, "mute", tests_passed=None, tests_skipped=None)]
    jobs += [job(8, 600, "split", shard=1, **half), job(8, 500, "split", shard=2, **half)]
    return filled_once("untimed", lambda ci: ci.add(write("jobs.csv", [*jobs, job(9, 5000)])))


def test_without_timings_the_latest_pull_request_is_held_against_mains_usual_before_it(untimed):
    result = untimed.check("unit")
    answer = result.to_dict()
    assert answer["same"] is True
    keys = ("build", "runs", "wall_seconds", "machine_seconds", "passed", "skipped")
    assert [answer["before"][key] for key in keys] == ["3", 3, 1000, 1000, 40, 2]
    assert [answer["after"][key] for key in keys] == ["8", 1, 600, 1100, 40, 2]
    assert result.png().startswith(b"\x89PNG")
    assert untimed.check("unit", against=1).to_dict()["before"]["wall_seconds"] == 900


def test_without_timings_strict_fails_on_lost_tests_a_failure_or_unknown_counts(cli, untimed):
    assert [cli("check", "unit", "--build", n, "--strict").code for n in (5, 6, 7, 8)] == [
        1,
        1,
        1,
        0,
    ]
    assert "(40 → 30)" in untimed.check("unit", build=5).to_dict()["warnings"][0]
    assert untimed.check("unit", build=7).to_dict()["same"] is None
    with pytest.raises(ExplorerError, match="Build 77 has no finished run"):
        untimed.check("unit", build=77)


def test_the_next_command_is_verify_once_there_is_a_record(untimed):
    assert untimed.check("unit").next_command == "ci-explorer shards Unit"
    untimed.shards("unit", shards=3, record="three")
    assert untimed.check("unit").next_command == "ci-explorer verify"


def builds(*jobs):
    """One build for each job, numbered from 1."""
    usual = {"step": "Unit", "duration_seconds": 600}
    return [usual | {"build": n, "branch": f"pr-{n}"} | job for n, job in enumerate(jobs, 1)]


@given(builds(*[{"branch": "master"}] * 3))
def test_the_default_branch_is_called_by_its_name(pipeline):
    assert "against master's usual 10 min" in pipeline.check("unit").headline
    assert "against build 1's 10 min" in pipeline.check("unit", build=2).headline


@given(builds(*[{"branch": "main", "duration_seconds": 2700}, {}] * 8))
def test_a_step_that_is_always_quicker_off_main_is_not_credited_to_the_build(pipeline):
    assert "On other branches it usually takes 10 min" in pipeline.check("unit").warnings[0]
    assert not pipeline.check("unit", build=15).warnings  # it is main's own
    assert not pipeline.check("unit", build=2).warnings  # no other branch had run it


WHOLE = [{"branch": "main", "tests_passed": 100}] * 3
HALF = {"build": 4, "shard": 1, "shards": 2, "tests_passed": 50, "branch": "split"}
NEWEST = {
    STORE.add(builds(*WHOLE, HALF)): "a shard is missing",
    STORE.add(builds(*WHOLE, HALF, HALF | {"shard": 2, "state": "canceled"})): "one is cancelled",
    STORE.add(builds(*WHOLE, HALF | {"branch": "main"})): "on main",
}


@pytest.mark.parametrize("pipeline", NEWEST, indirect=True, ids=NEWEST.get)
def test_strict_does_not_pass_on_an_older_build_when_the_newest_is_not_whole(pipeline):
    result = pipeline.check("unit", strict=True)
    assert (result.after.build, result.exit_code) == ("3", 1)
    assert result.warnings[0].startswith("Build 4 is newer and was not checked")
    assert pipeline.check("unit", build=3, strict=True).exit_code == 0


def test_strict_does_not_pass_on_older_reports_when_the_newest_run_wrote_none(ci, write):
    failed = {"state": "failed", "branch": "split"}
    tests = [row("x", 100, build=build, step="Unit") for build in (2, 3)]
    ci.add(write("jobs.csv", builds(*WHOLE, failed)), write("tests.csv", tests))
    result = ci.check("unit", strict=True)
    assert (result.after.build, result.same, result.exit_code) == ("3", True, 1)
    assert result.warnings[0].startswith("Build 4 is newer and was not checked")
