import pytest
from pytest import approx

from explorer.synthetic.truth import truth
from tests.stores import holding

RATE = 1.3232 / 3600  # of gpu_1_queue


@pytest.fixture(scope="module")
def ran(recorded):
    return recorded(A=1000)


@pytest.fixture(scope="module")
def three(recorded):
    return recorded(A=600, B=300, C=200)


def test_a_build_takes_its_longest_chain_and_all_its_machine_time(three, write):
    text = "agents: {queue: gpu_1_queue}\nsteps: [{label: A}, {label: B}, wait, {label: C}]"
    found = three.steps(write("pipeline.yml", text)).to_dict()
    assert (found["wall_seconds"], found["machine_seconds"]) == approx((800, 1100), rel=0.005)
    assert found["cost_usd"] == approx(1100 * RATE)


@pytest.fixture(scope="module")
def linted(tmp_path_factory):
    """Lint fails in one of four builds, beside a test that nothing holds up."""
    jobs = [
        {"build": build, "step": name, "queue": "q", "duration_seconds": seconds}
        | {"state": "failed" if (build, name) == (2, "lint") else "passed"}
        for build in range(1, 5)
        for name, seconds in (("lint", 60), ("test", 600))
    ]
    return holding(tmp_path_factory, jobs)


@pytest.mark.parametrize(
    ("rest", "seconds"),
    [
        ("wait, {label: test}", 60 + 450),
        ("{wait: ~, continue_on_failure: true}, {label: test}", 660),
        ("{label: test, depends_on: lint, allow_dependency_failure: true}", 660),
        ("{label: test, depends_on: [{step: lint, allow_failure: true}]}", 660),
    ],
)
def test_a_new_need_saves_runs_only_if_its_failure_stops_them(linted, write, rest, seconds):
    start = "agents: {queue: q}\nsteps: [{label: lint, key: lint}"
    old, new = write("a.yml", f"{start}, {{label: test}}]"), write("b.yml", f"{start}, {rest}]")
    assert machine(linted.diff(old, new)) == (660, seconds)


def test_a_store_of_other_steps_gives_no_figures(ran, define, step):
    assert ran.steps(define(step("Other")), nightly=True).to_dict()["machine_seconds"] is None


def machine(result):
    found = result.to_dict()
    return approx((found["before"]["machine_seconds"], found["after"]["machine_seconds"]))


def test_a_step_that_never_ran_saves_nothing_and_a_new_one_is_not_free(ran, define, step):
    assert machine(ran.diff(define(step("A"), step("D", device="a100")), define(step("A")))) == (
        1000,
        1000,
    )
    assert machine(ran.diff(define(step("A")), define(step("A"), step("New")))) == (1000, 2000)


def test_a_renamed_step_keeps_its_history(three, define, step):
    result = three.diff(define(step("A", "pytest x")), define(step("Z", "pytest x")))
    assert machine(result) == (1100, 1100)
    assert result.rows[0].after.machine_seconds == 600


def test_without_timings_each_command_counts_the_same(ran, define, step):
    commands = ["export X=1", "pytest x", "pytest y", "pytest z"]
    result = ran.diff(define(step("A", *commands)), define(step("A", *commands[:3])))
    assert machine(result) == (1000, 700)
    assert result.to_dict()["rows"][0]["after"]["basis"] == "assumed"


def test_splitting_a_step_in_two_costs_one_more_setup(ran, define, step):
    new = define(step("A", "pytest x"), step("B", "pytest y"))
    assert machine(ran.diff(define(step("A", "pytest x", "pytest y")), new)) == (1000, 1100)


def test_with_timings_a_command_saves_its_tests_and_their_set_up(ci, record, define, step, write):
    record(A=1000)
    tests = [
        {"test": "tests/x.py::t", "seconds": 700, "shared": ""},
        {"test": "tests/y.py::t", "seconds": 150, "shared": "model=50"},
    ]
    ci.add(write("tests.csv", tests), pipeline="ci", step="A", build="3", queue="gpu_1_queue")
    old, new = define(step("A", "pytest x.py", "pytest y.py")), define(step("A", "pytest x.py"))
    assert machine(ci.diff(old, new)) == (1000, 800)


def test_a_command_of_a_sharded_step_saves_all_its_tests(ci, define, step, write):
    jobs = [
        {"build": build, "step": "A", "queue": "gpu_1_queue", "shard": shard, "shards": 2}
        | {"duration_seconds": 500, "setup_seconds": 100}
        for build in (1, 2, 3)
        for shard in (1, 2)
    ]
    ci.add(write("jobs.csv", jobs), pipeline="ci")
    tests = [{"test": f"tests/{name}.py::t{n}", "seconds": 50} for name in "xy" for n in range(8)]
    ci.add(write("tests.csv", tests), pipeline="ci", step="A", build="3", queue="gpu_1_queue")
    x, y = (f"pytest {name}.py --shard-id=$$N --num-shards=2" for name in "xy")
    old, new = (define(step("A", *commands, parallelism=2)) for commands in ([x, y], [x]))
    assert machine(ci.diff(old, new)) == (1000, 600)


def test_paths_are_ranked_by_what_they_set_off(three, define, step):
    top = define(
        step("A", source_file_dependencies=["src/a"]), step("B", source_file_dependencies=["src"])
    )
    found = [(row["path"], row["machine_seconds"]) for row in three.paths(top).to_dict()["rows"]]
    assert found == [("csrc", 900), ("src/a", 900), ("src", 300)]


def test_enrolling_extended_pooling_gives_three_shards(ci, record, write, cli):
    record(setup=180, **{"Pooling": 2490})
    record("amd_mi300_1", 180, **{"AMD: Pooling": 1300})
    tests = [
        {"test": f"f{n}.py::t", "seconds": seconds, "shared": "model=240"}
        for n, seconds in enumerate([400, 290, 360, 330, 450, 240])
    ]
    ci.add(write("tests.csv", tests), pipeline="ci", step="Pooling", build="3", queue="gpu_1_queue")
    [row] = cli("enroll", "pooling", "--json").json["rows"]
    assert (row["step"], row["shards"], row["mirror_shards"]) == ("Pooling", 3, 2)
    assert (row["after"]["wall_seconds"], row["after"]["machine_seconds"]) == approx((1110, 3330))
    asked = ci.shards("pooling", shards=3, splitter="vllm").to_dict()
    for side, option in ((row["before"], asked["today"]), (row["after"], asked["shown"])):
        assert side == {"unpriced_seconds": 0} | {k: v for k, v in option.items() if k in side}


def test_one_long_evaluation_stays_whole_even_if_known_only_by_its_tests(ci, write):
    tests = [{"test": "e.py::long", "seconds": 1100}, {"test": "f.py::short", "seconds": 5}]
    ci.add(write("one.csv", tests[:1]), step="Eval")
    ci.add(write("two.csv", tests), step="Pair")
    assert "save 5 s and add 3 min" in ci.enroll("pair", setup=180).to_dict()["warnings"][0]
    [row] = ci.enroll("eval", setup=180).to_dict()["rows"]
    assert (row["shards"], row["mirror_shards"]) == (1, None)
    assert row["after"]["wall_seconds"] == approx(1280)


def test_all_that_would_gain_leaves_out_the_short_the_enrolled_and_the_ineligible(
    ci, record, define, step
):
    record(Long=3000, Short=600, Done=3000, Torch=3000)
    top = define(
        step("Long"),
        step("Short"),
        step("Done", automatic_shard=True),
        step("Torch", "torchrun x.py"),
    )
    [row] = ci.enroll(definition=top).to_dict()["rows"]
    assert (row["step"], row["shards"]) == ("Long", 3)  # 2,900 s of tests, 1,040 s of room a job
    assert "torchrun" in ci.enroll("torch", definition=top).to_dict()["warnings"][0]


def test_the_demo_definitions_match_its_history(demo):
    nightly = demo.steps("demo:before", nightly=True).to_dict()["steps"]
    defined = {(r["step"], r["queue"], r["shards"]) for r in nightly if r["queue"] != "a100_queue"}
    expected = set()
    for each in (each for each in truth().steps if not each.optional):
        shards = each.reshard_to if each.reshard_on else each.shards
        expected |= {(each.label, each.moves_to or each.queue, shards)}
        expected |= {(f"AMD: {each.label}", each.mirror, shards)} if each.mirror else set()
    assert defined == expected


def test_the_demo_tells_the_three_stories(demo):
    found = demo.diff("demo:before", "demo:after").to_dict()
    assert found["removed"] == ["kernels-moe-a100", "samplers-a100"]
    assert found["now_standalone"] == ["amd-samplers-a100"]
    assert found["lost_tests"] == ["tests/distributed/test_batching.py"]
    row = next(row for row in found["rows"] if row["key"] == "distributed-4-gpus")
    cases = next(each.cases for each in truth().steps if each.folder == "distributed")
    saved = row["before"]["machine_seconds"] - row["after"]["machine_seconds"]
    assert saved == approx(sum(case.seconds for case in cases if "batching" in case.file), rel=0.1)
    assert found["after"]["wall_seconds"] < found["before"]["wall_seconds"]


def test_a_cycle_in_the_history_does_not_keep_a_definition_from_being_priced(ci, write):
    ci.add(write("jobs.csv", "step,duration_seconds,depends_on\nA,600,B\nB,300,A\n"))
    text = "agents: {queue: unknown}\nsteps: [{label: A}, {label: B}]"
    assert ci.steps(write("pipeline.yml", text)).to_dict()["machine_seconds"] == approx(900)


def test_jobs_meet_a_step_that_is_spelled_another_way(ci, record, write):
    record(**{"Unit Tests": 600})
    text = "agents: {queue: gpu_1_queue}\nsteps: [{label: unit-tests}]"
    assert ci.steps(write("pipeline.yml", text)).to_dict()["machine_seconds"] == approx(600)


@pytest.mark.parametrize("edit", [{"commands": ["pytest other"]}, {"env": {"SLOW": "1"}}])
def test_an_edited_step_is_not_called_measured(ran, define, step, edit):
    [row] = ran.diff(define(step("A")), define(step("A") | edit)).to_dict()["rows"]
    assert (row["before"]["basis"], row["after"]["basis"]) == ("measured", "estimated")


def test_a_timeout_does_not_change_what_was_measured(ran, define, step):
    [row] = ran.diff(define(step("A")), define(step("A", timeout_in_minutes=30))).to_dict()["rows"]
    assert row["after"] == row["before"]


def test_a_new_step_that_no_stored_build_would_run_is_not_priced(ci, define, step, record):
    record(A=600, **{":docker: Build image": 300})
    old, new = define(step("A")), define(step("A"), step("B", optional=True))

    found = ci.diff(old, new).data

    assert [(each.step, each.edit) for each in found.not_priced] == [("B", "a new step")]
    assert found.after.machine_seconds == found.before.machine_seconds
    assert "[[change]]" not in found.scenario


def test_a_trigger_may_leave_out_more_steps_than_a_scenario_file_can(ci, write):
    labels = [f"s{number}x" for number in range(1_002)]
    jobs = [{"step": label, "duration_seconds": 60, "event": "pull_request"} for label in labels]
    ci.add(write("jobs.csv", jobs))
    text = "\n".join(["steps:", *(f"- {{label: {label}}}" for label in labels)])
    assert ci.steps(write("pipeline.yml", text), only="s0x").machine_seconds == approx(60)
