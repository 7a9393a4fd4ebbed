import json
from datetime import datetime, timedelta

import polars as pl
import pytest
from pytest import approx

import explorer
from explorer import ExplorerError
from explorer.core.shapes import PREDICTIONS, Batch
from tests.questions.pipelines import Pipelines

START = datetime(2026, 3, 2, 12)


def run(build, seconds, step="Unit", **columns):
    """Build N is made on day N. `seconds` has each shard's job."""
    usual = {"branch": "main", "queue": "small", "state": "passed", "setup_seconds": 100}
    when = {"build": build, "created_at": (START + timedelta(build)).isoformat()}
    return [
        {"step": step, "shard": n, "shards": len(seconds), "duration_seconds": each}
        | {**when, **usual, "wait_seconds": 10, "tests_passed": 60 // len(seconds), **columns}
        for n, each in enumerate(seconds, 1)
    ]


def runs(builds, seconds, **columns):
    return [job for build in builds for job in run(build, seconds, **columns)]


def side(jobs, queue="small"):
    """As version 1 stores it, with ranges of a tenth each way."""
    wall, machine = ([each, 0.9 * each, 1.1 * each] for each in (max(jobs), sum(jobs)))
    times = {"wall_seconds": wall, "machine_seconds": machine, "setup_seconds": 100}
    return {"queue": queue, "job_seconds": jobs, **times, "basis": "estimated"}


def record(changes, pipeline="default"):
    """Of {step: (before, after)}, in version 1, made after build 10."""
    return {
        "version": 1,
        "pipeline": pipeline,
        "latest_created_at": (START + timedelta(10)).isoformat(),
        "latest_number": 10,
        "changes": [{"step": s, "before": b, "after": a} for s, (b, a) in changes.items()],
    }


def save(ci, records):
    rows = [
        (name, START, r if isinstance(r, str) else json.dumps(r)) for name, r in records.items()
    ]
    ci._space.add([Batch(predictions=pl.DataFrame(rows, PREDICTIONS, orient="row"))])


EARLIER = [*runs(range(1, 11), [1300]), *runs(range(1, 11), [700], step="Docs")]
EARLIER += runs([3, 8], [500], step="Rare")
SHARDED = {"Unit": (side([1300]), side([500, 500, 500]))}
CACHED = {"Unit": (side([1300]), side([800]))}
MOVED = {"Unit": (side([1300]), side([1000], "large"))}
LATER = range(11, 16)

STORE, RECORDS = Pipelines("verify"), {}
pipeline = STORE.fixture(lambda ci: save(ci, RECORDS))


def after(changes, later):
    """A pipeline with a record of its own name, and later jobs."""
    name = STORE.add([*EARLIER, *later])
    RECORDS[name] = record(changes, name)
    return name


def given(changes, later):
    return pytest.mark.parametrize("pipeline", [after(changes, later)], indirect=True)


def verified(pipeline, **options):
    return pipeline.verify(pipeline.name, **options).to_dict()


@pytest.fixture
def earlier(filled_once, write):
    return filled_once("before-a-record", lambda ci: ci.add(write("earlier.csv", EARLIER)))


def test_a_recorded_answer_waits_then_holds_and_survives_an_export(cli, earlier, write, tmp_path):
    shown = cli("shards", "Unit", "--shards", 3, "--record", "three", "--json").json["shown"]
    [row] = cli("verify", "--json").json["rows"]
    assert (row["status"], row["actual_seconds"], row["runs"]) == ("waiting", None, 0)
    assert (row["name"], row["predicted_seconds"]) == ("three", shown["wall_seconds"])
    earlier.export(tmp_path / "out")
    copy = explorer.open(tmp_path / "copy.duckdb")
    seconds = round(shown["wall_seconds"])
    copy.add(tmp_path / "out", write("later.csv", runs(LATER, [seconds] * 3)))
    [row] = copy.verify("three").to_dict()["rows"]
    assert (row["status"], row["actual_seconds"], row["runs"]) == ("held", seconds, 5)
    assert copy.verify().png().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("pipeline", "seconds", "cause", "off"),
    [
        (after(SHARDED, runs(LATER, [700] * 3, setup_seconds=300)), 700, "setup", (200, 0, 0)),
        (after(SHARDED, runs(LATER, [700] * 3)), 700, "speed", (0, 200, 0)),
        (after(SHARDED, runs(LATER, [900, 400, 260])), 900, "imbalance", (0, 20, 380)),
        (after(SHARDED, runs(LATER, [400] * 3, setup_seconds=250)), 400, "speed", (150, -250, 0)),
    ],
    indirect=["pipeline"],
)
def test_a_miss_is_shared_out_among_its_parts(pipeline, seconds, cause, off):
    [row] = verified(pipeline)["rows"]
    assert (row["status"], row["cause"], row["actual_seconds"]) == ("missed", cause, seconds)
    assert [row[f"{part}_off_seconds"] for part in ("setup", "speed", "imbalance")] == approx(off)


def test_a_split_more_even_than_was_allowed_for_is_no_miss(earlier, write):
    shown = earlier.shards("Unit", shards=8, record="eight").shown
    # 100 s of setup and 1,200 s of tests: eight even shards take 250 s, below the range.
    splits = {"even": [250] * 8, "quick": [215] * 8, "lopsided": [250] + [150] * 7}
    later = [run(n, jobs, branch=branch) for n, (branch, jobs) in enumerate(splits.items(), 11)]
    earlier.add(write("later.csv", [job for jobs in later for job in jobs]))
    even, quick, lopsided = (earlier.verify("eight", branch=each).rows[0] for each in splits)
    assert even.actual_seconds == 250 < even.predicted_low_seconds == shown.wall_low_seconds
    assert (even.status, even.cause) == ("held", "imbalance")
    assert even.imbalance_off_seconds == approx(250 - shown.wall_seconds)
    assert {(row.status, row.cause) for row in (quick, lopsided)} == {("missed", "speed")}
    [score] = [row for row in earlier.backtest().rows if row.kind == "recorded"]
    assert score.coverage == 0


@given({"Unit": (side([1300]), side([900, 300, 300]))}, runs(LATER, [500] * 3))
def test_an_even_split_misses_where_the_tests_timings_foretold_an_uneven_one(pipeline):
    [row] = verified(pipeline)["rows"]
    assert (row["status"], row["cause"]) == ("missed", "imbalance")


@given(SHARDED, runs(LATER, [500] * 3, wait_seconds=610, tests_passed=10))
def test_a_longer_wait_and_lost_tests_are_warned_of_though_the_time_held(pipeline):
    answer = verified(pipeline)
    [row] = answer["rows"]
    assert (row["status"], row["cause"], row["wait_off_seconds"]) == ("held", "wait", 600)
    assert "(60 → 30)" in answer["warnings"][0] and "wait" in answer["warnings"][1]


@given(MOVED, runs(LATER, [120], queue="large", tests_passed=None))
def test_a_run_that_collapses_to_its_setup_is_no_speed_up(pipeline):
    answer = verified(pipeline)
    assert answer["warnings"][0].startswith("Too fast to be true")


def test_only_later_builds_with_the_very_change_count(earlier, write):
    imported_late, other_count = run(0, [500] * 3), run(11, [400] * 4)
    save(earlier, {"plan": record(SHARDED)})
    earlier.add(write("later.csv", [*imported_late, *other_count]))
    answer = earlier.verify("plan").to_dict()
    assert answer["rows"][0]["status"] == "waiting"
    assert "build 11 ran it as 4 shards on small" in answer["headline"]


@given(
    {**SHARDED, "Docs": (side([700]), side([400], "large"))},
    [
        *run(11, [520, 480, 500], branch="try"),
        *run(11, [700], "Docs", branch="try"),
        *run(12, [1300]),
    ],
)
def test_a_pull_request_can_try_one_of_the_changes_before_the_merge(pipeline):
    result = pipeline.verify(pipeline.name)
    unit, docs = result.to_dict()["rows"]
    assert (unit["status"], unit["runs"], unit["on_default_branch"]) == ("held", 1, False)
    assert docs["status"] == "waiting"
    labels = [figure.label for figure in result.figures]
    assert labels == ['Wall time of "Unit"', 'Machine time of "Unit"']
    assert result.changes[1].effect == "waiting; build 11 ran it as 1 shard on small"


@given(
    {**SHARDED, "Docs": (side([700]), side([400], "large"))},
    [*runs(LATER, [500] * 3), *runs(LATER, [400], step="Docs", queue="large")],
)
def test_several_steps_have_a_machine_time_together_but_no_wall_time(pipeline):
    [figure] = pipeline.verify(pipeline.name).figures
    assert figure.label == "Machine time of 2 steps"
    assert (figure.before, figure.value) == ("33 min", "32 min")  # 2,000 s and 1,900 s


@given(SHARDED, [*run(11, [520, 480, 500], branch="try"), *run(12, [1250], branch="other")])
def test_check_and_verify_say_the_same_of_a_run_with_the_change(pipeline):
    checked, verdict = pipeline.check("Unit", build=11), pipeline.verify(pipeline.name)
    took = "took 8 min 40 s as 3 shards, where 8 min 20 s (7 min 30 s to 9 min 10 s) was predicted."
    assert checked.headline.endswith(took) and verdict.headline.endswith(took)
    assert checked.figures == verdict.figures
    assert pipeline.check("Unit", build=12).predicted.wall_seconds is None


@given(SHARDED, runs(LATER, [500] * 3))
def test_a_check_quotes_the_record_only_against_a_run_without_the_change(pipeline):
    first, second = (pipeline.check("Unit", build=n).predicted.wall_seconds for n in (11, 12))
    assert (first, second) == (500, None)


@given(MOVED, [*runs(LATER, [1300]), *runs(LATER, [1000], queue="large")])
def test_a_step_that_also_runs_on_the_new_queue_has_not_moved(pipeline):
    assert verified(pipeline)["rows"][0]["status"] == "waiting"


@given(SHARDED, runs(LATER, [500] * 3, state="timed_out"))
def test_a_change_that_only_fails_says_so(pipeline):
    answer = verified(pipeline)
    assert (answer["rows"][0]["status"], answer["rows"][0]["failed_runs"]) == ("waiting", 5)
    assert '"Unit" (5 of 5)' in answer["warnings"][0]


def shifting_to(seconds):
    lucky = run(12, [790])
    later = [*runs([11, 13, 14, 15, 16], [1300]), *lucky, *runs([17, 18, 19], [seconds])]
    return after(CACHED, later)


@pytest.mark.parametrize(
    ("pipeline", "status"),
    [(shifting_to(820), "held"), (shifting_to(1050), "missed"), (shifting_to(1600), "missed")],
    indirect=["pipeline"],
)
def test_a_change_that_no_job_shows_lands_where_the_time_shifts(pipeline, status):
    [row] = verified(pipeline)["rows"]
    assert (row["status"], row["first_build"], row["runs"]) == (status, "17", 3)


@given({"Unit": (side([1300]), side([1250], "large"))}, runs(LATER, [1300], queue="large"))
def test_a_hold_proves_little_where_no_change_would_have_held_too(pipeline):
    answer = verified(pipeline)
    assert answer["rows"][0]["status"] == "held"
    assert answer["notes"][0].endswith('so a hold proves little: "Unit".')


@given(CACHED, runs(LATER, [1300]))
def test_one_that_did_nothing_misses_once_its_first_build_is_named(pipeline):
    assert verified(pipeline)["rows"][0]["status"] == "waiting"
    [row] = verified(pipeline, since=14)["rows"]
    assert (row["status"], row["runs"], row["actual_seconds"]) == ("missed", 2, 1300)
    assert verified(pipeline, branch="main")["rows"][0]["runs"] == 5
    with pytest.raises(ExplorerError, match="no newer than the prediction"):
        verified(pipeline, since=10)


@given(
    {"Docs": (side([700]), None), "Rare": (side([500]), None)}
    | {"Unit": (side([1300]), None), "New": (None, side([300]))},
    [*runs(LATER, [1300]), *runs(LATER, [310], step="New")],
)
def test_a_removal_holds_only_where_a_path_filter_cannot_explain_it(pipeline):
    rows = verified(pipeline)["rows"]
    assert {row["step"]: (row["status"], row["actual_seconds"]) for row in rows} == {
        "Docs": ("held", 0),
        "New": ("held", 310),
        "Rare": ("waiting", None),
        "Unit": ("waiting", None),
    }


@given(SHARDED, [*runs(LATER, [540] * 3), *runs(LATER, [1000], step="Docs")])
def test_a_recorded_rise_is_no_regression(pipeline):
    answer = pipeline.regressions().to_dict()
    assert [row["step"] for row in answer["rows"]] == ["Docs"]
    assert [(row["step"], row["name"]) for row in answer["recorded"]] == [("Unit", pipeline.name)]


@given(SHARDED, runs(LATER, [900] * 3))
def test_a_rise_far_beyond_its_record_is_a_regression(pipeline):
    [row] = pipeline.regressions().to_dict()["rows"]
    assert row["along_with"] == f'1 to 3 shards, by more than "{pipeline.name}" predicted'


@given({}, runs(LATER, [2600], queue="large"))
def test_a_regression_names_the_queue_of_each_of_its_times(pipeline):
    [row] = pipeline.regressions().to_dict()["rows"]
    assert (row["queue_before"], row["before_seconds"]) == ("small", 1300)
    assert (row["queue"], row["after_seconds"]) == ("large", approx(2600))


def test_a_record_that_cannot_be_read_hides_no_other(earlier, write):
    save(earlier, {"plan": record(SHARDED), "future": {"version": 2}, "torn": "{"})
    earlier.add(write("later.csv", runs(LATER, [500] * 3)))
    answer = earlier.verify().to_dict()
    assert (len(answer["rows"]), len(answer["warnings"])) == (1, 2)
    with pytest.raises(ExplorerError, match="newer version"):
        earlier.verify("future")
    with pytest.raises(ExplorerError, match='Did you mean "plan"'):
        earlier.verify("pan")


def test_a_change_that_no_job_shows_is_recorded_in_words(earlier):
    earlier.shards("Unit", shards=1, workers=2, record="workers")
    assert earlier.verify().rows[0].change == "running 2 workers"


def test_an_answer_that_changes_nothing_is_not_recorded(earlier):
    with pytest.raises(ExplorerError, match="nothing to record"):
        earlier.shards("Unit", shards=1, record="same")
    with pytest.raises(ExplorerError, match="one line"):
        earlier.shards("Unit", shards=2, record="a\nb")
    assert earlier.verify().to_dict()["rows"] == []


def test_builds_with_no_dates_go_by_their_numbers(ci, write):
    ci.add(write("earlier.csv", runs([8, 9], [1300], created_at=None)))
    ci.shards("Unit", shards=2, record="two")
    ci.add(write("later.csv", runs([7, 10], [9000, 9000], created_at=None)))
    [row] = ci.verify().to_dict()["rows"]
    assert (row["status"], row["first_build"], row["runs"]) == ("missed", "10", 1)


@given(SHARDED, runs(LATER, [625] * 3))
def test_a_verdict_is_a_case_of_the_backtest(pipeline):
    [row] = [row for row in pipeline.backtest().to_dict()["rows"] if row["kind"] == "recorded"]
    assert (row["cases"], row["median_error"], row["coverage"]) == (1, 0.2, 0)
