"""What a step's runs at earlier shard counts tell of any other count."""

import random
from dataclasses import replace

import pytest
from pytest import approx

from explorer.core.changes import StepChange
from explorer.model.splitting.suite import Case, Suite
from explorer.model.step.history import History, Run
from explorer.model.step.model import Model
from explorer.model.step.predictor import Predictor
from explorer.model.step.timings import Report, Timings


def runs(shards, seconds, count=10, phase=None, **more):
    phases = ((phase, seconds - more.get("setup_seconds", 0), False),) if phase else ()
    run = Run("unit", "q", "", 0, None, more.pop("trunk", True), (seconds,) * shards, phases=phases)
    return [replace(run, **more)] * count


def predictor(history, timings=None):
    placed = (replace(run, build=str(at), position=at) for at, run in enumerate(history))
    return Predictor(Model(History("p", tuple(placed))), timings=lambda *_: timings)


def at(known, shards, **change):
    return known.predict(StepChange("unit", shards=shards, **{"splitter": "even", **change}))


def walls(known, *counts, **change):
    return [at(known, shards, **change).wall.expected for shards in counts]


@pytest.mark.parametrize("phase", [None, "Run tests", "Run ./ci.sh"])
@pytest.mark.parametrize("counts", [(1, 2, 4), (1, 4), (4, 1), (2, 8, 3)])
@pytest.mark.parametrize("repeated", [0, 60, 600, 3000])
def test_runs_at_other_counts_give_what_every_shard_repeats(phase, counts, repeated):
    known = predictor([r for n in counts for r in runs(n, repeated + 1200 / n, phase=phase)])
    assert walls(known, 1, 2, 8) == approx([repeated + 1200, repeated + 600, repeated + 150])
    assert at(known, 16).basis == "estimated"


@pytest.mark.parametrize("phase", [None, "Run tests"])
def test_a_measured_setup_stays_and_a_given_one_has_the_last_word(phase):
    more = {"phase": phase, "setup_seconds": 100}
    known = predictor(runs(1, 1800, **more) + runs(2, 1200, **more) + runs(4, 900, **more))
    [load] = at(known, 1).loads
    assert (load.setup_seconds, load.repeated_seconds, load.test_seconds) == approx(
        (100, 500, 1200)
    )
    assert walls(known, 1, setup=100) == approx([100 + 4 * 800])


def test_tests_that_were_added_since_split():
    known = predictor(runs(1, 1800) + runs(4, 900) + runs(4, 1200))
    assert walls(known, 1, 8) == approx([600 + 2400, 600 + 300])


@pytest.mark.parametrize("phase", [None, "Run tests"])
@pytest.mark.parametrize(
    "trial",
    [
        runs(4, 1260, 1, setup_seconds=660, trunk=False),  # with a cold cache
        runs(16, 1260, 8, trunk=False, branch="more-shards"),
    ],
)
def test_a_trial_tells_nothing(phase, trial):
    usual = [
        replace(run, trunk=bool(at % 2))
        for at, run in enumerate(runs(2, 1260, 20, phase, setup_seconds=60))
    ]
    assert walls(predictor(usual + trial + usual[:4]), 1, 8) == approx([60 + 2400, 60 + 300])


def test_one_run_on_the_default_branch_tells_nothing():
    assert walls(predictor(runs(1, 1800) + runs(4, 900, 1)), 8) == approx([240 + 4 * 660 / 8])


def test_pull_requests_that_run_fewer_tests_on_fewer_shards_tell_nothing():
    both = runs(1, 1260, 1, trunk=False) + runs(4, 1060, 1)
    assert walls(predictor(both * 10), 8) == approx([240 + 4 * 820 / 8])


def test_flags_that_were_forgotten_at_first_leave_no_trace():
    forgotten = runs(1, 2460) + runs(4, 2460, 4)
    assert walls(predictor(forgotten + runs(4, 660, 16)), 1, splitter=None) == approx([2460])
    [wall] = walls(predictor(forgotten + runs(5, 540, setup_seconds=60)), 1, splitter=None)
    assert wall == approx(2460)


@pytest.mark.parametrize("phase", [None, "Run tests"])
@pytest.mark.parametrize("is_timed", [False, True])
@pytest.mark.parametrize(
    "works",
    [
        {4: 2400, 5: 3000},
        {4: 2400, 3: 1920},
        {2: 2400, 4: 3120},
        {2: 2400, 4: 3840},
        {2: 2400, 4: 4800},
        {2: 1200, 3: 1800, 4: 2400},
    ],
)
def test_tests_that_changed_with_the_count_do_not_repeat(phase, is_timed, works):
    history = []
    for shards, work in works.items():
        told = {"setup_seconds": 60, "test_seconds": work if is_timed else None}
        history += runs(shards, 60 + work / shards, phase=phase, **told)
    known = predictor(history)
    assert walls(known, 1, 8) == approx([60 + work, 60 + work / 8])
    assert known.curve(StepChange("unit")).can_split


def test_one_large_change_outweighs_the_phases_of_a_setup_but_not_one_that_was_timed():
    by_phases = {"phase": "Run tests", "setup_seconds": 60}
    known = predictor(runs(1, 1800, **by_phases) + runs(4, 900, **by_phases))
    assert walls(known, 1, 8) == approx([600 + 1200, 600 + 150])
    known = predictor(runs(1, 2460, setup_seconds=60) + runs(4, 1020, setup_seconds=60))
    assert walls(known, 1, 8) == approx([60 + 3840, 60 + 480])


def test_tests_that_grow_all_along_do_not_repeat():
    history = [
        run
        for at, shards in enumerate([2] * 20 + [3] * 20)
        for run in runs(shards, 60 + (2400 + 36 * at) / shards, 1, setup_seconds=60)
    ]
    wall = at(predictor(history), 8).wall
    assert wall.expected == approx(60 + (2400 + 36 * 39) / 8, rel=0.03)
    assert wall.low <= 60 + (2400 + 36 * 39) / 8 <= wall.high


@pytest.mark.parametrize("phase", [None, "Run tests"])
def test_one_doubling_leaves_both_explanations_in_the_range(phase):
    more = {"phase": phase, "setup_seconds": 60}
    wall = at(predictor(runs(2, 1800, **more) + runs(4, 1200, **more)), 8).wall
    assert wall.expected == approx(60 + 4 * 1140 / 8)  # the tests grew
    assert wall.high >= 600 + 2400 / 8  # they did not, and 600 s repeat


def test_one_doubling_is_enough_where_the_tests_took_as_long():
    more = {"setup_seconds": 60, "test_seconds": 2400}
    known = predictor(runs(2, 1800, **more) + runs(4, 1200, **more))
    assert walls(known, 1, 8) == approx([600 + 2400, 600 + 300])


def test_one_doubling_is_enough_to_lower_an_assumed_setup():
    assert walls(predictor(runs(2, 1260) + runs(4, 660)), 1, 8) == approx([2460, 360])


def test_reported_test_time_does_not_repeat():
    known = predictor(runs(1, 2460) + runs(8, 660, setup_seconds=60, test_seconds=4800))
    assert walls(known, 1) == approx([60 + 4800])


def test_shards_that_gained_nothing_gain_nothing_until_a_splitter_is_named():
    known = predictor(runs(1, 1800) + runs(4, 1800))
    assert walls(known, 1, 8, splitter=None) == approx([1800, 1800])
    assert walls(known, 8)[0] < 1800


@pytest.mark.parametrize(
    "earlier",
    [
        runs(1, 9000),  # more than four shards can have saved
        runs(1, 400),
        runs(1, 1800, tests_passed=50),
        runs(5, 800, 1),  # too near to tell by one run
    ],
)
def test_a_change_that_the_count_alone_does_not_explain_tells_nothing(earlier):
    today = runs(4, 900, 2, tests_passed=100)
    assert walls(predictor(earlier + today), 1, 8) == walls(predictor(today), 1, 8)


@pytest.mark.parametrize("phase", [None, "Run tests"])
@pytest.mark.parametrize("fixture", [0, 500])
def test_what_timed_tests_share_is_not_counted_twice(phase, fixture):
    cases = tuple(Case(f"t{n}", "t.py", 50, ("model",)) for n in range(24))
    report = Report("19", ((), "q"), "q", None, True, 24, True, True, False, (1, 2, 3, 4))
    suite, shards = Suite(cases, {"model": fixture}), (0, 1, 2, 3) * 6
    timings = Timings(suite, (report,), shards, frozenset(), (), 1200 + 4 * fixture, {}, 0)
    known = predictor(runs(1, 1800, phase=phase) + runs(4, 900, phase=phase), timings)
    assert walls(known, 1, 8, splitter=None) == approx([1800, 750])


def test_with_noisy_runs_the_range_holds_the_truth():
    rng, held = random.Random(0), 0
    for _ in range(40):
        history = [
            run
            for shards in [1] * 8 + [4] * 8
            for run in runs(shards, (600 + 1200 / shards) * rng.lognormvariate(0, 0.08), 1)
        ]
        wall = at(predictor(history), 1).wall
        assert wall.expected == approx(1800, rel=0.25)
        held += wall.low <= 1800 <= wall.high
    assert held >= 32
