"""The model's rules, each on a history small enough to work out by hand."""

import random
from dataclasses import replace
from datetime import datetime, timedelta
from statistics import fmean

import pytest

from explorer.core.changes import StepChange
from explorer.model.prices.prices import Price, PriceBook
from explorer.model.series import usual
from explorer.model.step import imbalance
from explorer.model.step.history import History, Run
from explorer.model.step.model import Model
from explorer.model.step.predictor import Predictor
from explorer.model.sweep import Goal, Sweep


def runs(step, queue, seconds, start=0, trunk=True, **more):
    return [
        Run(
            step,
            queue,
            str(at),
            at,
            None,
            trunk,
            each if isinstance(each, tuple) else (each,),
            **more,
        )
        for at, each in enumerate(seconds, start)
    ]


def model_of(*series):
    every = sorted((run for each in series for run in each), key=lambda run: run.position)
    return Model(History("ci", tuple(every)))


def option(model, step, queue, shards=1, source=None, **overrides):
    return Predictor(model).predict(StepChange(step, source, shards, queue, **overrides))


def test_one_odd_run_does_not_move_the_level_and_two_are_a_shift():
    assert usual([100] * 6 + [900]) == 100
    assert usual([100] * 6 + [150, 152]) == 150
    assert usual([100] * 6 + [60, 61]) == 61


def test_a_pull_requests_trial_does_not_move_a_step():
    model = model_of(runs("a", "old", [100] * 3), runs("a", "new", [50], 9, trunk=False))
    assert model.today("a").queue == "old"
    assert option(model, "a", "new").wall.expected == 50


def test_the_profile_is_of_the_latest_shard_count():
    today = model_of(runs("a", "q", [900] * 5 + [(400, 300)])).today("a")
    assert today.shard_seconds == (400, 300)


def test_setup_is_measured_else_job_less_tests_else_the_queues():
    model = model_of(
        *(runs(name, "q", [1000], test_seconds=800) for name in "abcd"),
        runs("one command of several", "q", [1000], test_seconds=5),
        runs("untimed", "q", [1000]),
        runs("logged", "other", [1000], setup_seconds=70, test_seconds=500),
    )
    setups = {
        step: (model.today(step).setup.seconds, model.today(step).setup.basis)
        for step in model.profiles
    }
    assert setups["a"] == (200, "measured")
    assert setups["one command of several"] == setups["untimed"] == (200, "estimated")
    assert setups["logged"] == (70, "measured")


def test_with_no_evidence_setup_is_assumed_and_so_is_the_prediction():
    model = model_of(runs("a", "q", [3000]))
    assert [option(model, "a", "q", n).basis for n in (1, 2)] == ["measured", "assumed"]


def moved(step, work, factor, **more):
    return [
        *runs(step, "slow", [200 + work] * 4, setup_seconds=200, **more),
        *runs(step, "fast", [50 + work * factor] * 4, 4, setup_seconds=50, **more),
    ]


STAYED = runs("stayed", "slow", [2200] * 8, setup_seconds=200)


def test_speed_is_learned_with_setup_taken_out():
    found = option(model_of(moved("a", 400, 0.7), moved("b", 3000, 0.7), STAYED), "stayed", "fast")
    assert (found.wall.expected, found.basis) == (pytest.approx(50 + 1400), "estimated")


def test_a_steps_own_runs_beat_any_ratio():
    model = model_of(moved("a", 1000, 0.7), moved("b", 1000, 0.7), moved("odd", 1000, 3))
    found = option(model, "odd", "fast", source="slow")
    assert (found.wall.expected, found.basis) == (3050, "measured")


def dated(step, queue, seconds, start, hours=1):
    first = datetime(2026, 4, 1)
    return [
        replace(run, created_at=first + timedelta(hours=run.position * hours))
        for run in runs(step, queue, seconds, start, setup_seconds=0)
    ]


def test_speed_compares_the_runs_just_before_and_just_after_a_move():
    model = model_of(dated("a", "old", [55] * 20, 0), dated("a", "new", [55] * 20 + [22] * 60, 20))
    assert model.speed("old", "new").factor == 1


def test_runs_that_lie_weeks_apart_give_no_speed():
    model = model_of(dated("a", "old", [55] * 5, 0, 24), dated("a", "new", [22] * 5, 20, 24))
    assert model.speed("old", "new").is_unknown


def test_runs_on_a_former_queue_follow_what_the_step_has_done_since():
    model = model_of(dated("a", "old", [800] * 9, 0), dated("a", "new", [400] * 9 + [200] * 9, 9))
    back = Predictor(model).predict(StepChange("a", queue="old"))
    assert (back.wall.expected, back.basis) == (pytest.approx(400), "estimated")


def test_speed_carries_through_a_third_queue():
    onward = runs("c", "fast", [1050], setup_seconds=50) + runs(
        "c", "third", [2050], 1, setup_seconds=50
    )
    assert model_of(moved("a", 1000, 0.7), onward).speed("slow", "third").factor == pytest.approx(
        1.4
    )


def test_with_no_link_the_speed_is_assumed_the_same_and_the_user_may_say_otherwise():
    model = model_of(STAYED)
    found = option(model, "stayed", "elsewhere")
    assert (found.wall.expected, found.basis) == (2200, "assumed")
    assert found.wall.low < 1400 and found.wall.high > 4000
    assert option(model, "stayed", "elsewhere", speed=0.5).wall.expected == 1200


def test_a_collapse_to_setup_is_flagged_and_is_no_speed():
    model = model_of(moved("real", 1000, 0.9), moved("collapsed", 1000, 0.01), STAYED)
    assert model.today("collapsed").too_fast and not model.today("real").too_fast
    assert model.speed("slow", "fast").factor == pytest.approx(0.9)
    assert option(model, "collapsed", "fast", source="slow").wall.expected == pytest.approx(950)


@pytest.mark.parametrize(("passed", "flagged"), [(10, True), (100, False), (None, False)])
def test_much_faster_is_flagged_only_with_far_fewer_tests(passed, flagged):
    before = runs("a", "q", [2000] * 5, tests_passed=100)
    today = model_of(before, runs("a", "q", [900] * 2, 5, tests_passed=passed)).today("a")
    assert (bool(today.too_fast), today.wall_seconds) == (flagged, 2000 if flagged else 900)


@pytest.mark.parametrize("shards", [2, 4, 8])
def test_the_imbalance_formula_agrees_with_dealing_tests_at_random(shards):
    rng, tests = random.Random(shards), 100

    def slowest():
        dealt = rng.choices(range(shards), k=tests)
        return max(map(dealt.count, range(shards))) / tests

    simulated = fmean(slowest() for _ in range(1000))
    assert imbalance.slowest_share(tests**-0.5, shards) == pytest.approx(simulated, rel=0.03)


def test_a_step_of_one_test_cannot_be_split():
    model = model_of(runs("eval", "q", [1300] * 3, test_seconds=1100, tests_passed=1))
    found = option(model, "eval", "q", 4)
    assert (found.wall.expected, found.machine.expected) == (1300, 1900)


def test_more_shards_never_lengthen_a_step_or_save_machine_time():
    rng = random.Random(5)
    for _ in range(50):
        seconds = [rng.uniform(500, 5000) for _ in range(rng.randint(1, 9))]
        model = model_of(runs("a", "q", seconds, setup_seconds=rng.uniform(0, 400)))
        options = [option(model, "a", "q", n) for n in range(1, 13)]
        walls, machines = (
            [getattr(o, each).expected for o in options] for each in ("wall", "machine")
        )
        assert walls == sorted(walls, reverse=True)
        assert machines == sorted(machines)
        for o in options:
            assert o.wall.low <= o.wall.expected <= o.wall.high
            assert o.machine.expected / o.shards <= o.wall.expected + 1e-6


@pytest.mark.parametrize(
    ("budget", "shards"),
    # Wall times: 2,200, 1,200, 867, 700, 600, 533, 486 and 450.
    [(2200, 1), (900, 3), (700, 4), (100, 8), (None, 3)],
)
def test_the_fewest_shards_that_meet_the_budget_are_recommended(budget, shards):
    model = model_of(STAYED)
    options = [option(model, "stayed", "slow", n, splitter="even") for n in range(1, 9)]
    assert Goal(budget).best_count(options).shards == shards


@pytest.mark.parametrize(
    ("fast", "linked", "queue"),
    [
        (Price(0.5), True, "fast"),
        (Price(9.0), True, "slow"),
        (Price(), True, "slow"),
        (Price(0.5), False, "slow"),
        (Price(0.5, devices=1), True, "slow"),
        (Price(0.5, vendor="amd"), True, "slow"),
    ],
)
def test_a_move_is_recommended_only_to_a_cheaper_known_queue_that_fits(fast, linked, queue):
    model = model_of(STAYED, moved("a", 1000, 0.7) if linked else [])
    book = PriceBook({"slow": Price(1.0, devices=4, vendor="nvidia"), "fast": fast})
    changes = [StepChange("stayed", queue=name) for name in ("slow", "fast")]
    found = Sweep(Predictor(model, book), changes, range(1, 5), Goal(1500))
    assert found.recommended.queue == queue
