import json
from datetime import datetime, timedelta

import polars as pl
import pytest
from pytest import approx

import explorer
from explorer import ExplorerError
from explorer.core.shapes import PREDICTIONS, Batch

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


def save(ci, content, name="plan"):
    row = (name, START, content if isinstance(content, str) else json.dumps(content))
    ci._space.add([Batch(predictions=pl.DataFrame([row], PREDICTIONS, orient="row"))])


@pytest.fixture
def earlier(filled_once, write):
    jobs = [*runs(range(1, 11), [1300]), *runs(range(1, 11), [700], step="Docs")]
    jobs += runs([3, 8], [500], step="Rare")
    return filled_once("before-a-record", lambda ci: ci.add(write("earlier.csv", jobs)))


@pytest.fixture
def verified(earlier, write):
    """verified({step: (before, after)}, later jobs) gives the rows of a version 1 record."""

    def verify(changes, later, **options):
        content = {
            "version": 1,
            "pipeline": "default",
            "latest_created_at": (START + timedelta(10)).isoformat(),
            "latest_number": 10,
            "changes": [{"step": s, "before": b, "after": a} for s, (b, a) in changes.items()],
        }
        save(earlier, content)
        earlier.add(write("later.csv", later))
        return earlier.verify("plan", **options).to_dict()

    return verify


SHARDED = {"Unit": (side([1300]), side([500, 500, 500]))}
CACHED = {"Unit": (side([1300]), side([800]))}
LATER = range(11, 16)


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
    ("jobs", "columns", "cause", "off"),
    [
        ([700, 700, 700], {"setup_seconds": 300}, "setup", (200, 0, 0)),
        ([700, 700, 700], {}, "speed", (0, 200, 0)),
        ([900, 400, 260], {}, "imbalance", (0, 20, 380)),
        ([400, 400, 400], {"setup_seconds": 250}, "speed", (150, -250, 0)),
    ],
)
def test_a_miss_is_shared_out_among_its_parts(verified, jobs, columns, cause, off):
    [row] = verified(SHARDED, runs(LATER, jobs, **columns))["rows"]
    assert (row["status"], row["cause"], row["actual_seconds"]) == ("missed", cause, max(jobs))
    assert [row[f"{part}_off_seconds"] for part in ("setup", "speed", "imbalance")] == approx(off)


def test_a_longer_wait_and_lost_tests_are_warned_of_though_the_time_held(verified):
    answer = verified(SHARDED, runs(LATER, [500] * 3, wait_seconds=610, tests_passed=10))
    [row] = answer["rows"]
    assert (row["status"], row["cause"], row["wait_off_seconds"]) == ("held", "wait", 600)
    assert "(60 → 30)" in answer["warnings"][0] and "wait" in answer["warnings"][1]


def test_a_run_that_collapses_to_its_setup_is_no_speed_up(verified):
    moved = {"Unit": (side([1300]), side([1000], "large"))}
    answer = verified(moved, runs(LATER, [120], queue="large", tests_passed=None))
    assert answer["warnings"][0].startswith("Too fast to be true")


def test_only_later_builds_with_the_very_change_count(verified):
    imported_late, other_count = run(0, [500] * 3), run(11, [400] * 4)
    answer = verified(SHARDED, [*imported_late, *other_count])
    assert answer["rows"][0]["status"] == "waiting"
    assert "build 11 ran it as 4 shards on small" in answer["headline"]


def test_a_pull_request_can_try_one_of_the_changes_before_the_merge(verified):
    changes = {**SHARDED, "Docs": (side([700]), side([400], "large"))}
    later = [*run(11, [520, 480, 500], branch="try"), *run(11, [700], "Docs", branch="try")]
    unit, docs = verified(changes, [*later, *run(12, [1300])])["rows"]
    assert (unit["status"], unit["runs"], unit["on_default_branch"]) == ("held", 1, False)
    assert docs["status"] == "waiting"


def test_a_step_that_also_runs_on_the_new_queue_has_not_moved(verified):
    moved = {"Unit": (side([1300]), side([1000], "large"))}
    later = [*runs(LATER, [1300]), *runs(LATER, [1000], queue="large")]
    assert verified(moved, later)["rows"][0]["status"] == "waiting"


def test_a_change_that_only_fails_says_so(verified):
    answer = verified(SHARDED, runs(LATER, [500] * 3, state="timed_out"))
    assert (answer["rows"][0]["status"], answer["rows"][0]["failed_runs"]) == ("waiting", 5)
    assert '"Unit" (5 of 5)' in answer["warnings"][0]


@pytest.mark.parametrize(("seconds", "status"), [(820, "held"), (1050, "missed"), (1600, "missed")])
def test_a_change_that_no_job_shows_lands_where_the_time_shifts(verified, seconds, status):
    lucky = run(12, [790])
    later = [*runs([11, 13, 14, 15, 16], [1300]), *lucky, *runs([17, 18, 19], [seconds])]
    [row] = verified(CACHED, later)["rows"]
    assert (row["status"], row["first_build"], row["runs"]) == (status, "17", 3)


def test_one_that_did_nothing_misses_once_its_first_build_is_named(verified, earlier):
    assert verified(CACHED, runs(LATER, [1300]))["rows"][0]["status"] == "waiting"
    [row] = earlier.verify("plan", since=14).to_dict()["rows"]
    assert (row["status"], row["runs"], row["actual_seconds"]) == ("missed", 2, 1300)
    assert earlier.verify("plan", branch="main").to_dict()["rows"][0]["runs"] == 5
    with pytest.raises(ExplorerError, match="no newer than the prediction"):
        earlier.verify("plan", since=10)


def test_a_removal_holds_only_where_a_path_filter_cannot_explain_it(verified):
    changes = {"Docs": (side([700]), None), "Rare": (side([500]), None)}
    changes |= {"Unit": (side([1300]), None), "New": (None, side([300]))}
    rows = verified(changes, [*runs(LATER, [1300]), *runs(LATER, [310], step="New")])["rows"]
    assert {row["step"]: (row["status"], row["actual_seconds"]) for row in rows} == {
        "Docs": ("held", 0),
        "New": ("held", 310),
        "Rare": ("waiting", None),
        "Unit": ("waiting", None),
    }


def test_a_recorded_rise_is_no_regression(verified, earlier):
    verified(SHARDED, [*runs(LATER, [540] * 3), *runs(LATER, [1000], step="Docs")])
    answer = earlier.regressions().to_dict()
    assert [row["step"] for row in answer["rows"]] == ["Docs"]
    assert [(row["step"], row["name"]) for row in answer["recorded"]] == [("Unit", "plan")]


def test_a_rise_far_beyond_its_record_is_a_regression(verified, earlier):
    verified(SHARDED, runs(LATER, [900] * 3))
    [row] = earlier.regressions().to_dict()["rows"]
    assert row["along_with"] == '1 to 3 shards, by more than "plan" predicted'


def test_a_regression_names_the_queue_of_each_of_its_times(earlier, write):
    earlier.add(write("later.csv", runs(LATER, [2600], queue="large")))
    [row] = earlier.regressions().to_dict()["rows"]
    assert (row["queue_before"], row["before_seconds"]) == ("small", 1300)
    assert (row["queue"], row["after_seconds"]) == ("large", approx(2600))


def test_a_record_that_cannot_be_read_hides_no_other(verified, earlier):
    verified(SHARDED, runs(LATER, [500] * 3))
    save(earlier, {"version": 2}, "future")
    save(earlier, "{", "torn")
    answer = earlier.verify().to_dict()
    assert (len(answer["rows"]), len(answer["warnings"])) == (1, 2)
    with pytest.raises(ExplorerError, match="newer version"):
        earlier.verify("future")
    with pytest.raises(ExplorerError, match='Did you mean "plan"'):
        earlier.verify("pan")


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


def test_a_verdict_is_a_case_of_the_backtest(verified, earlier):
    verified(SHARDED, runs(LATER, [625] * 3))
    [row] = [row for row in earlier.backtest().to_dict()["rows"] if row["kind"] == "recorded"]
    assert (row["cases"], row["median_error"], row["coverage"]) == (1, 0.2, 0)
