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
    known = predictor(runs(1, 1800, **more) + runs(4, 900, **more))
    [load] = at(known, 1).loads
    assert (load.setup_seconds, load.repeated_seconds, load.test_seconds) == approx(
        (100, 500, 1200)
    )
    assert walls(known, 1, setup=100) == approx([100 + 4 * 800])


def test_tests_that_were_added_since_split():
    known = predictor(runs(1, 1800) + runs(2, 1200) + runs(2, 1800))
    assert walls(known, 1, 4) == approx([600 + 2400, 600 + 600])


def test_a_pull_requests_trial_tells_it_too():
    assert walls(predictor(runs(1, 1800) + runs(4, 900, 1, trunk=False)), 8) == approx([750])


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
