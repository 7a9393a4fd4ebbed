"""Which steps got slower, on plain runs and on real histories."""

import random
from dataclasses import replace
from datetime import datetime, timedelta

import pytest

from explorer.model.step.history import History, Run
from explorer.model.step.model import Model
from explorer.model.step.rises import rises


def found(*runs):
    """Each is a time, and then any other fields."""
    history = tuple(
        replace(Run("a", "q", str(at), at, None, True, (seconds,)), **fields)
        for at, (seconds, fields) in enumerate(runs)
    )
    moves = rises(Model(History("ci", history)))
    return [(move.after[0].build, move.before_seconds, move.after_seconds) for move in moves]


def pull_request(branch):
    return {"trunk": False, "branch": branch}


def test_a_rise_has_its_first_build_and_both_levels():
    assert found(*[(600, {})] * 8, *[(900, {})] * 4) == [("8", 600, 900)]


@pytest.mark.parametrize(("hours_apart", "expected"), [(1, []), (12, [("30", 600, 900)])])
def test_a_slow_spell_is_no_rise_until_it_has_lasted_a_day(hours_apart, expected):
    hours = [*range(-30 * 24, 0, 24), *range(0, 4 * hours_apart, hours_apart)]
    dated = [{"created_at": datetime(2026, 3, 1) + timedelta(hours=each)} for each in hours]
    assert found(*zip([600] * 30 + [900] * 4, dated, strict=True)) == expected


def test_a_rise_of_under_a_minute_is_left_out():
    assert found(*[(60, {})] * 8, *[(110, {})] * 4) == []


@pytest.mark.parametrize("other", [pull_request("x"), {"event": "schedule"}])
def test_runs_of_a_slower_trigger_are_no_rise(other):
    assert found(*[(600, {})] * 12, *[(2000, other)] * 5) == []


def test_one_slow_pull_request_is_no_rise_and_several_are():
    before = [(600, pull_request(f"old {n}")) for n in range(10)]
    assert found(*before, *[(900, pull_request("slow"))] * 4) == []
    assert found(*before, *[(900, pull_request(f"new {n}")) for n in range(4)])


def test_a_rise_just_after_a_move_came_with_the_move():
    moved = [(seconds, {"queue": "new"}) for seconds in (700, 2000, 2000, 2000, 2000)]
    assert found(*[(600, {})] * 10, *moved) == [("10", 600, 2000)]


@pytest.fixture
def julia(filled_once, shared):
    return filled_once("julia", lambda ci: ci.add(shared / "julia/jobs.csv.gz"))


def test_julias_real_rise_is_found_and_its_noise_is_not(julia):
    rows = {row.step: row for row in julia.regressions(pipeline="julia-master").rows}
    real = rows[":linux: test aarch64-linux-gnu"]
    assert (real.before_seconds, real.after_seconds) == pytest.approx((4100, 5500), rel=0.05)
    assert not {":linux: test x86_64-linux-gnuassertrr", ":linux: build x86_64-linux-gnu"} & {*rows}


def test_shuffled_builds_flag_at_most_one_step_in_200(julia):
    runs, flagged, steps = julia._space.history("julia-master").runs, 0, 0
    positions = sorted({run.position for run in runs})
    for seed in range(5):
        moved = dict(
            zip(positions, random.Random(seed).sample(positions, len(positions)), strict=True)
        )
        shuffled = [replace(run, position=moved[run.position], created_at=None) for run in runs]
        model = Model(History("ci", tuple(sorted(shuffled, key=lambda run: run.position))))
        flagged, steps = flagged + len(rises(model)), steps + len(model.profiles)
    assert flagged <= steps / 200
