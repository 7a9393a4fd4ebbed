"""Patterns, triggers, new steps and the other keys of a change."""

from datetime import datetime, timedelta

import pytest

from explorer import ExplorerError, Scenario
from tests.stores import holding

PRICES = "[queues.linux]\nusd_per_hour = 3.6\ncores = 4\n[queues.mac]\nusd_per_hour = 36"
CELLS = {"test (linux, 1)": 600, "test (linux, 2)": 600, "test (mac, 1)": 900, "test (mac, 2)": 900}


def history():
    """Three pull requests and a push each day, for eight days. A build costs $19.30."""
    rows = []
    for build in range(32):
        push = build % 4 == 3
        own = {
            "build": build,
            "event": "push" if push else "pull_request",
            "created_at": (datetime(2026, 1, 1) + timedelta(hours=6 * build)).isoformat(),
        }
        for step, seconds in CELLS.items():
            queue = "mac" if "mac" in step else "linux"
            times = {"duration_seconds": seconds, "setup_seconds": 0, "phase_install": 200}
            rows.append({**own, "step": step, "queue": queue, **times, "phase_test": seconds - 200})
        last = {"step": "report", "queue": "linux", "duration_seconds": 100}
        rows.append({**own, **last, "depends_on": "|".join(CELLS)})
    return rows


@pytest.fixture(scope="module")
def matrix(tmp_path_factory):
    return holding(tmp_path_factory, history(), PRICES)


def test_a_pattern_on_one_trigger_saves_as_often_as_that_occurs(matrix):
    found = matrix.whatif(Scenario().remove("test (mac, *)", on="pull_request")).to_dict()
    assert [row["step"] for row in found["rows"]] == ["test (mac, 1)", "test (mac, 2)"]
    assert (found["before"]["wall_seconds"], found["after"]["wall_seconds"]) == (1000, 700)
    saved = found["before"]["cost_per_month_usd"] - found["after"]["cost_per_month_usd"]
    assert saved == pytest.approx(18 * 3 * 30)
    assert "2 steps" in found["headline"] and "pull requests" in found["warnings"][0]


def test_a_matrixs_name_means_every_cell_and_is_ambiguous_for_one_step(matrix):
    assert matrix.whatif(Scenario().remove("test")).to_dict()["after"]["wall_seconds"] == 100
    with pytest.raises(ExplorerError, match=r'could be "test \(linux, 1\)" or .*mac, 2'):
        matrix.shards("test")
    assert matrix.shards("*mac, 2)").to_dict()["step"] == "test (mac, 2)"


@pytest.mark.parametrize("like", ["test (mac, 2)", None])
def test_a_new_cell_costs_what_its_sibling_does_and_is_waited_for(matrix, like):
    scenario = Scenario().add("test (mac, 3)", like)
    found = matrix.whatif(scenario).to_dict()
    assert found["after"]["cost_usd"] - found["before"]["cost_usd"] == pytest.approx(9)
    assert found["rows"][0]["basis"] == "estimated"
    alone = matrix.whatif(scenario.remove("test (mac, 1)").remove("test (mac, 2)")).to_dict()
    assert alone["after"]["wall_seconds"] == pytest.approx(1000)


def test_a_phase_takes_the_time_that_it_is_given(matrix):
    found = matrix.whatif(Scenario().phase("test", "install", "1m")).to_dict()["after"]
    assert found["machine_seconds"] == pytest.approx(3100 - 4 * 140)
    assert found["wall_seconds"] == pytest.approx(860, rel=0.01)


def test_shards_repeat_a_phase_unless_it_is_said_to_split(matrix):
    def machine(**roles):
        scenario = Scenario().shard("test (mac, 1)", 2, splitter="even", **roles)
        return matrix.whatif(scenario).to_dict()["after"]["machine_seconds"]

    assert (machine(), machine(splits="install")) == pytest.approx((3300, 3100))


def test_sharding_what_cannot_split_gets_a_warning(matrix):
    found = matrix.whatif(Scenario().shard("test (mac, 1)", 2, repeats="test")).to_dict()
    assert found["after"]["machine_seconds"] == pytest.approx(4000)
    assert any("does all of the work" in warning for warning in found["warnings"])


def test_workers_give_what_shards_says(matrix):
    [row] = matrix.whatif(Scenario().workers("test (linux, 1)", 4)).to_dict()["rows"]
    assert 300 <= row["step_wall_after_seconds"] < 500
    assert row["machine_change_seconds"] == pytest.approx(row["step_wall_after_seconds"] - 600)


def test_a_timeout_that_stops_passing_jobs_gets_a_warning(matrix):
    found = matrix.whatif(Scenario().timeout("test (mac, *)", "10m")).to_dict()
    assert found["after"]["wall_seconds"] == 700
    assert any("jobs that passed" in warning for warning in found["warnings"])


def test_every_key_survives_toml():
    scenario = Scenario().add("b", "a", queue="q", on="push").workers("a", 2).timeout("a", "1h")
    scenario = scenario.phase("a", "setup", 0).shard("a", 2, repeats=["x"]).retire("r", on="push")
    assert Scenario.from_toml(scenario.toml()).changes == scenario.changes


@pytest.mark.parametrize(
    ("scenario", "message"),
    [
        (Scenario().remove("test (win*)"), "change 1: No step"),
        (Scenario().remove("report", on="pull"), "change 1: on must be one of pull_request"),
        (Scenario().add("report", "test (mac, 1)"), "change 1: .*already"),
        (Scenario().add("lint"), "change 1: .*with like"),
        (Scenario().add("new", "test"), "change 1: .*could be"),
        (Scenario().shard("test", 2).shard("*mac, 2)", 3), "change 2: it contradicts change 1"),
        (Scenario().phase("test", "instal", 1), "change 1: .*install"),
    ],
    ids=range(7),
)
def test_a_wrong_entry_is_named_by_its_own_number(matrix, scenario, message):
    with pytest.raises(ExplorerError, match=message):
        matrix.whatif(scenario)
