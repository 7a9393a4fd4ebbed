"""Planning, through the command line and the notebook API."""

import json
import random
import re
import subprocess
import sys
from functools import cache
from statistics import median

import pytest
from pytest import approx

import explorer
from explorer import ExplorerError

PYTEST = sys.executable, "-m", "pytest", "--disable-plugin-autoload", "-p", "ci_explorer"
POOLING = (400, 290, 360, 330, 450, 240)


def rows(*seconds, shared="", **more):
    return [
        {"test": f"test_{n}.py::test_it", "seconds": time, "shared": shared, **more}
        for n, time in enumerate(seconds)
    ]


def job(seconds, **more):
    return {"step": "Unit", "queue": "gpu_1_queue", "build": 1, "duration_seconds": seconds, **more}


@pytest.fixture
def load(ci, write):
    """load(tests, jobs) imports both for the step Unit."""

    def load(tests=(), jobs=(), **flags):
        if jobs:
            ci.add(write("jobs.csv", list(jobs)))
        if tests:
            ci.add(write("tests.csv", list(tests)), **{"step": "Unit", **flags})

    return load


PIPELINES = {}


def pipeline_of(tests, jobs=()):
    """The name of a pipeline whose step Unit has these. All of them are imported in one go."""
    name = f"case-{len(PIPELINES)}"
    PIPELINES[name] = {"jobs": list(jobs), "tests": [{"step": "Unit", **row} for row in tests]}
    return name


def given(tests, jobs=()):
    return pytest.mark.parametrize("pipeline", [pipeline_of(tests, jobs)])


@pytest.fixture(scope="module")
def cases(read_only):
    def every(kind):
        return [{"pipeline": name, **row} for name, case in PIPELINES.items() for row in case[kind]]

    return read_only("plan cases", every("jobs"), every("tests"))


@pytest.fixture
def plan(cases, pipeline):
    return lambda **asked: cases.plan("unit", pipeline=pipeline, **asked).to_dict()


@pytest.fixture
def shards(cases, pipeline):
    return lambda **asked: cases.shards("unit", pipeline=pipeline, **asked).to_dict()


@pytest.fixture
def ask(cli, cases, pipeline):
    """ask("plan", *flags) runs the command on the step Unit, for its JSON."""
    where = f"--store={cases._space.name}", f"--pipeline={pipeline}"
    return lambda command, *flags: cli(command, "unit", *where, *flags, "--json")


def walls(answer):
    return [option["wall_seconds"] for option in answer["options"]]


def seconds(plan):
    return [shard["seconds"] for shard in plan["shards"]]


def listed(plan):
    return sorted(test for shard in plan["shards"] for test in shard["tests"])


@given(
    {"test": f"test_k.py::test_{name}", "seconds": time}
    for name, time in {"a": 60, "b": 10, "c": 10, "d": 50}.items()
)
def test_more_shards_can_be_slower_by_hash(ask):
    answer = ask("shards", "--shards", "2-4", "--splitter", "hash").json
    assert walls(answer) == [120, 70, 110]
    plan = ask("plan", "--shards", 4, "--splitter", "hash").json
    assert plan["wall_seconds"] == 110


@given(rows(10, 10, 10, 90))
def test_an_empty_shard_is_warned_of(ask):
    for command in ("shards", "plan"):
        chunks = ask(command, "--shards", 2, "--splitter", "chunks")
        assert "Shard 2 is empty" in chunks.err
    assert seconds(chunks.json) == [120, 0]
    optimal = ask("plan", "--shards", 2)
    assert sorted(seconds(optimal.json)) == [30, 90]
    assert optimal.json["proven_optimal"] and optimal.json["lower_bound_seconds"] == 90
    assert not optimal.err


@given(rows(20, 20, shared="db=100"))
def test_each_shard_pays_a_shared_setup(ask):
    plan = ask("plan", "--shards", 2).json
    assert (plan["wall_seconds"], plan["machine_seconds"]) == (120, 240)
    assert ask("shards", "--budget", 150).json["recommended_shards"] == 1


@given(
    {"test": f"t.py::test_{time}", "seconds": time, "shared": f"{model}=300"}
    for model, times in {"A": (100, 95, 60, 55), "B": (90, 85, 70, 65)}.items()
    for time in times
)
def test_tests_that_share_a_setup_stay_together(plan):
    assert plan(shards=2, splitter="longest-first")["wall_seconds"] == 910
    answer = plan(shards=2)
    assert answer["wall_seconds"] == 610
    assert sorted(shard["shared"] for shard in answer["shards"]) == [["A"], ["B"]]
    compared = {row["splitter"]: row["wall_seconds"] for row in answer["splitters"]}
    assert (compared["optimal"], compared["longest-first"]) == (610, 910)


@pytest.mark.parametrize(
    ("jobs", "told", "flags"),
    [
        ([], {}, ["--setup", 180]),
        ([], {"pipeline": "ci", "build": 9, "queue": "mine"}, ["--setup", "3m", "--unit", "file"]),
        ([job(2490)], {}, ["--setup", 180]),
        ([job(2490)], {"build": 1}, []),
        ([job(2490, pipeline="ci")], {}, []),
        ([job(2490, setup_seconds=180)], {"queue": "gpu_1_queue"}, []),
    ],
)
def test_extended_pooling_takes_three_shards(cli, load, jobs, told, flags):
    load(rows(*POOLING, shared="model=240", **told), jobs)
    ran = cli("shards", "unit", "--budget", 1140, *flags, "--json")
    one, _, three = ran.json["options"][:3]
    assert ran.json["recommended_shards"] == 3
    assert (one["wall_seconds"], three["wall_seconds"]) == approx((2490, 1110))
    assert (one["machine_seconds"], three["machine_seconds"]) == approx((2490, 3330))
    plan = cli("plan", "unit", "--budget", 1140, *flags, "--json")
    assert seconds(plan.json) == approx([1110] * 3)
    assert "cover only" not in plan.err


@given([{"test": "e.py::test_gsm8k", "seconds": 1100}, {"test": "e.py::test_b", "seconds": 5}])
def test_one_long_evaluation_stays_whole(ask):
    ran = ask("shards", "--setup", 180, "--budget", 1140)
    one, two = ran.json["options"][:2]
    assert ran.json["recommended_shards"] == 1
    assert one["wall_seconds"] - two["wall_seconds"] == 5
    assert two["machine_seconds"] - one["machine_seconds"] == 180
    assert "over budget at any count of shards: test_gsm8k takes 18 min" in ran.err
    assert "more shards cannot help" in ran.json["headline"]


def test_a_stale_plan_from_another_root_still_runs_each_test_once(cli, ci, load, write, tmp_path):
    load({"test": f"tests/a.py::test_{name}", "seconds": 5} for name in ("one", "two", "gone"))
    cli("plan", "unit", "--shards", 2, "--out", tmp_path / "plan.json")
    write("a.py", "".join(f"def test_{name}(): pass\n" for name in ("one", "two", "new")))
    for shard in (1, 2):
        flags = ["--ci-plan=plan.json", f"--ci-shard={shard}", f"--ci-record=ran/{shard}.csv"]
        command = [sys.executable, "-m", "pytest", "a.py", *flags]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    ci.add(tmp_path / "ran", step="unit")
    checked = ci.check("unit", plan=tmp_path / "plan.json").to_dict()
    assert checked["after"]["passed"] == 3 and not checked["repeated"]
    assert checked["missing"] == ["tests/a.py::test_gone"]
    assert checked["added"] == ["tests/a.py::test_new"]


@pytest.mark.parametrize("unit", ["test", "file"])
def test_a_dropped_test_runs_on_no_shard_and_a_new_one_beside_it_does(
    cli, load, write, tmp_path, unit
):
    load({"test": f"tests/a.py::test_{name}", "seconds": 5} for name in ("one", "two", "slow"))
    flags = ["--shards=2", f"--unit={unit}", "--drop=test_slow", "--out", tmp_path / "plan.json"]
    assert cli("plan", "unit", *flags, "--json").json["dropped"] == ["tests/a.py::test_slow"]
    write("a.py", "".join(f"def test_{name}(): pass\n" for name in ("one", "two", "slow", "new")))
    ran = ""
    for shard in (1, 2):
        command = [*PYTEST, "-v", "a.py", "--ci-plan=plan.json"]
        ran += subprocess.check_output([*command, f"--ci-shard={shard}"], cwd=tmp_path, text=True)
    assert sorted(re.findall(r"test_(\w+) PASSED", ran)) == ["new", "one", "two"]
    assert "the plan drops 1 of the 4 tests" in ran


REROOTED = [("tests/a.py::t", 10), ("tests/a.py::t", 12), ("a.py::t", 90)]


@given({"test": test, "seconds": s, "build": n} for n, (test, s) in enumerate(REROOTED, 1))
def test_earlier_runs_steady_times_under_any_root(plan):
    answer = plan(shards=1)
    assert (listed(answer), answer["wall_seconds"]) == (["a.py::t"], 12)


@given(rows(time, build=n)[0] for n, time in enumerate((10, 10, 10, 10, 10, 50, 52), 1))
def test_a_lasting_change_in_a_tests_time_is_followed(plan):
    assert plan(shards=1)["wall_seconds"] == 50


TWO_RUNS = {
    1: [("gone", 70, "passed"), ("off", 80, "passed"), ("on", 0, "skipped")],
    2: [("new", 5, "passed"), ("off", 0.5, "skipped"), ("on", 30, "passed")],
}


@given(
    {"build": build, "test": f"a.py::{name}", "seconds": time, "outcome": outcome}
    for build, tests in TWO_RUNS.items()
    for name, time, outcome in tests
)
def test_the_latest_run_says_which_tests_there_are(plan):
    answer = plan(shards=1)
    assert listed(answer) == ["a.py::new", "a.py::off", "a.py::on"]
    assert answer["wall_seconds"] == 35.5


def with_untimed(test):
    timed = {"a.py::f[1]": 10, "a.py::f[2]": 20, "a.py::g": 40, "b.py::j": 100}
    return pipeline_of(
        [{"build": 1, "test": "moved.py::old", "seconds": 77, "outcome": "passed"}]
        + [{"build": 2, "test": t, "seconds": s} for t, s in {**timed, test: None}.items()]
    )


@pytest.mark.parametrize(
    ("pipeline", "guess"),
    [
        (with_untimed("b.py::old"), 77),
        (with_untimed("a.py::f[3]"), 15),
        (with_untimed("a.py::h"), 20),
        (with_untimed("c.py::i"), 30),
    ],
)
def test_a_test_with_no_time_is_guessed_from_its_nearest_relatives(plan, guess):
    assert plan(shards=1)["wall_seconds"] == 170 + guess


@given(
    rows(10, 20, 30, build=1, outcome="passed", branch="main")
    + rows(1, build=2, outcome="failed", branch="main")
    + rows(5, 5, 5, 5, build=3, outcome="passed", branch="feature")
)
def test_a_run_that_stopped_at_a_failure_or_is_of_a_branch_is_passed_over(plan):
    assert plan(shards=1)["wall_seconds"] == 60


def test_a_list_of_failures_is_no_list_of_tests(ci, load):
    load([{"test": "a.py::t", "outcome": "failed", "build": 2}], [job(600), job(600, build=2)])
    assert ci.shards("unit").to_dict()["splitter"] is None
    with pytest.raises(ExplorerError, match="no test timings"):
        ci.plan("unit", shards=2)
    load(rows(250, 250, build=1))
    assert len(listed(ci.plan("unit", shards=2).to_dict())) == 2


@pytest.mark.parametrize("failures_first", [True, False])
def test_vllms_failed_tests_find_their_steps_and_change_no_prediction(ci, shared, failures_first):
    paths = [shared / "vllm/failed_tests.csv", shared / "vllm/jobs.csv"]
    assert ci.add(paths[0] if failures_first else paths[1])
    ci.add(paths[1] if failures_first else paths[0])
    assert ci.sql("SELECT count(*) FROM tests").frame().item() == 862
    steps = ci.sql("SELECT DISTINCT step FROM tests WHERE reported_as LIKE 'Kernels MoE%'")
    assert steps.frame().item() == "Kernels MoE Test"
    answer = ci.shards("Kernels MoE Test", pipeline="ci").to_dict()
    assert answer["splitter"] is None and answer["today"]["shards"] == 5


SHARDED = [job(1100, job=f"Unit {n}", shard=n, shards=2) for n in (1, 2)]


@pytest.mark.parametrize(
    ("pipeline", "sign"),
    [
        (pipeline_of(rows(500, 450, build=1, shard=1), SHARDED), "1 of 2 shards"),
        (pipeline_of(rows(500, 450, step="Unit 2"), SHARDED), "1 of 2 shards"),
        (pipeline_of(rows(500, 450), SHARDED), "cover only"),
        (pipeline_of(rows(500, 450, build=1), [job(2200)]), "cover only"),
    ],
)
def test_a_part_does_not_pass_for_the_whole_step(plan, shards, sign):
    for answer in (shards(shards=1), plan(shards=1)):
        assert answer.get("options", [answer])[0]["machine_seconds"] > 2200 - 300  # one setup less
        assert sign in " ".join(answer["warnings"])


@given(rows(400, 400), [job(1300, setup_seconds=100)])
def test_work_that_no_report_times_is_kept_and_split_too(plan):
    answer = plan(shards=2)
    assert (answer["machine_seconds"], answer["untimed_seconds"]) == approx((1400, 400))
    assert 700 < answer["wall_seconds"] < 900 and not answer["proven_optimal"]


@given(rows(300, 300), [job(1000)])
def test_a_large_gap_taken_as_setup_is_said(plan):
    answer = plan(shards=2)
    assert answer["wall_seconds"] == 700 and "taken as setup" in answer["warnings"][0]


@given(rows(300, 300), [job(700)])
def test_a_setup_that_leaves_no_room_for_the_tests_is_said(plan):
    assert "do not fit" in plan(shards=2, setup=400)["warnings"][0]


@given(
    rows(500, 500, build=3) + rows(500, build=4),
    [job(time, build=n) for n, time in enumerate((1100, 1100, 1100, 600), 1)],
)
def test_tests_that_were_removed_are_gone_at_once(plan):
    answer = plan(shards=1)
    assert (answer["wall_seconds"], answer["warnings"]) == (600, [])


@given(
    [{**row, "shard": n} for n, row in enumerate(rows(1000, 1000, build=1), 1)]
    + rows(1000, build=2, shard=1),
    SHARDED + [{**j, "build": 2} for j in SHARDED],
)
def test_an_earlier_whole_run_beats_a_later_part(plan):
    answer = plan(shards=1)
    assert (answer["wall_seconds"], answer["warnings"]) == (2100, [])


def test_reports_are_one_run_only_if_imported_in_one_go(ci, write):
    files = [write(f"{n}.csv", [row]) for n, row in enumerate(rows(10, 20))]
    ci.add(*files, step="together")
    assert ci.plan("together", shards=1).to_dict()["wall_seconds"] == 30
    for file in files:
        ci.add(file, step="apart")
    assert "import them in one go" in ci.plan("apart", shards=1).to_dict()["warnings"][0]


@given(rows(500, *[50] * 70), [job(1100, setup_seconds=100)])
def test_tests_that_ran_side_by_side_are_fitted_to_the_job_but_keep_their_length(shards):
    assert walls(shards(shards=[1, 8])) == approx([1100, 600])


@given(
    rows(600, 400, build=1),
    [job(1100, setup_seconds=100), job(600, setup_seconds=100, build=2, queue="h200_18gb")],
)
def test_timings_from_the_queue_that_a_step_left_are_brought_to_todays(plan):
    assert sorted(seconds(plan(shards=2))) == approx([300, 400])


@given(rows(500, 500), [job(1100, timeout_seconds=1150)])
def test_a_shard_near_its_timeout_is_warned_of(plan, shards):
    assert "near the 19 min timeout" in plan(shards=1)["warnings"][0]
    assert not plan(shards=2)["warnings"]
    assert "would pass" in shards(shards=2, timeout="5m")["warnings"][0]


def test_an_even_plan_needs_no_timings_and_is_no_plan_file(cli, load, tmp_path):
    load(jobs=[job(2700)])
    asked = ("plan", "unit", "--shards", 3, "--setup", 450, "--splitter", "even")
    plan = cli(*asked, "--json").json
    assert (plan["wall_seconds"], plan["machine_seconds"]) == approx((1200, 3600))
    assert cli(*asked, "--out", tmp_path / "plan.json").code == 2


@pytest.mark.parametrize(
    ("asked", "said"),
    [
        (["unti"], 'Did you mean "Unit"'),
        (["unit", "--shards", 0], "from 1 to 1,000"),
        (["unit", "--splitter", "hsah"], 'Did you mean "hash"'),
        (["unit", "--unit", "class"], 'No unit "class"'),
        (["unit", "--out", "no/such/plan.json"], "cannot write it"),
        (["unit", "--from-queue", "other"], 'no passed run on "other"'),
    ],
)
@given(rows(1, 2))
def test_a_mistake_gets_one_message(cli, cases, pipeline, asked, said):
    ran = cli("plan", *asked, f"--store={cases._space.name}", f"--pipeline={pipeline}")
    assert ran.code == 2 and said in ran.err


def test_a_plan_adds_up_whatever_the_suite(ci, load):
    rng = random.Random(1)
    loads = {"a": 30, "b": 45, "c": 7}
    tests = {
        (step, f"f{rng.randrange(4)}.py::t{n}"): (
            [rng.randint(100, 104) * (n + 1) / 100 for _ in range(3)],
            rng.sample(sorted(loads), rng.randrange(3)),
        )
        for step in "xyz"
        for n in range(rng.randint(1, 9))
    }
    load(
        {
            "step": step,
            "build": build,
            "test": test,
            "seconds": times[build],
            "shared": "|".join(f"{name}={loads[name]}" for name in needs),
        }
        for build in range(3)
        for (step, test), (times, needs) in tests.items()
    )
    for step in "xyz":
        for splitter in ("optimal", "longest-first", "chunks", "hash", "round-robin", "vllm"):
            plan = ci.plan(step, shards=rng.randint(1, 5), splitter=splitter, setup=9).to_dict()
            assert listed(plan) == sorted(test for of, test in tests if of == step)
            for shard in plan["shards"]:
                held = [tests[step, test] for test in shard["tests"]]
                shared = sum(loads[name] for name in {n for _, needs in held for n in needs})
                assert shard["seconds"] == approx(9 + shared + sum(median(t) for t, _ in held))
            assert plan["lower_bound_seconds"] <= plan["wall_seconds"] == max(seconds(plan))


@pytest.fixture(scope="module")
def durations(shared, tmp_path_factory):
    @cache
    def imported(suite):
        path = shared / f"durations/{suite}.test_durations"
        ci = explorer.open(tmp_path_factory.mktemp(suite) / "store.duckdb")
        times = json.loads(path.read_text()).values()
        assert ci.add(path).to_dict()["tests"] == len(times)
        return ci, times

    return imported


@pytest.mark.parametrize(
    ("suite", "total", "count", "ratios"),
    [
        ("sbi", 3087.2, 4, (1.313, 1.365, 1.000, 1.551)),
        ("sbi", 3087.2, 8, (1.645, 1.690, 1.000, 3.101)),
        ("mlcg", 1125.3, 8, (1.587, 1.340, 1.011, 2.369)),
        ("mlcg", 1125.3, 12, (2.445, 1.972, 1.014, 3.486)),
    ],
)
def test_real_durations_split_as_the_originals_do(durations, suite, total, count, ratios):
    ci, times = durations(suite)
    bound = max(sum(times) / count, *times)
    ways = [("hash", "test"), ("chunks", "test"), *(("longest-first", u) for u in ("test", "file"))]
    for (splitter, unit), ratio in zip(ways, ratios, strict=True):
        answer = ci.shards("tests", shards=count, splitter=splitter, unit=unit, compare=False)
        [option] = answer.to_dict()["options"]
        assert option["wall_seconds"] / bound == approx(ratio, abs=0.0005)
        assert option["machine_seconds"] == approx(total, abs=0.05)


def test_the_demos_loads_and_setup_are_found_again(demo):
    plan = demo.plan("Multi-Modal Pooling", shards=1).to_dict()
    [shard] = plan["shards"]
    assert shard["shared"] == ["colpali", "clip", "siglip"] and not plan["warnings"]
    parts = [shard[f"{part}_seconds"] for part in ("setup", "shared", "test")]
    assert parts == approx([260, 620, 3300], rel=0.05)


def test_hash_at_todays_count_gives_what_the_demo_measured(demo):
    answer = demo.shards("Language Models", queues="gpu_1_queue", shards=2, splitter="hash")
    assert walls(answer.to_dict()) == approx([answer.to_dict()["today"]["wall_seconds"]], rel=0.02)


def test_a_plan_has_a_table_a_chart_and_a_card(demo):
    plan = demo.plan("Language Models", shards=3)
    assert plan.frame()["tests"].list.len().sum() == 64
    assert "Shared fixtures" in plan.chart().to_json(validate=False)
    assert plan.png().startswith(b"\x89PNG") and "longest-first" in plan.markdown()


def beside(other):
    return pipeline_of([{"test": "a.py::t", "seconds": 600}, {"test": other, "seconds": 60}])


@pytest.mark.parametrize(
    ("pipeline", "named"),
    [(beside("b.py::t"), "; a.py::t takes"), (beside("b.py::u"), "; t takes")],
)
def test_the_longest_test_is_named_with_its_file_if_it_has_a_namesake(plan, named):
    assert named in plan(shards=2)["headline"]
