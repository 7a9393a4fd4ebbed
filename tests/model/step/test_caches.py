"""What a phase takes with a cache."""

import pytest
from pytest import approx

from explorer.core.changes import StepChange
from explorer.core.errors import ExplorerError
from explorer.model.priors import PRIORS
from explorer.model.step import caches
from explorer.model.step.history import History, Run
from explorer.model.step.model import Model
from explorer.model.step.predictor import Predictor
from explorer.model.sweep import Goal, Sweep


def model(compile_seconds, hit_shares=None):
    shares = hit_shares or [None] * len(compile_seconds)
    runs = tuple(
        Run(
            *("a", "q", str(at), at, None, True, (seconds + 500,)),
            phases=(("compile", seconds, False), ("tests", 500, False)),
            cache_hit_share=share,
        )
        for at, (seconds, share) in enumerate(zip(compile_seconds, shares, strict=True))
    )
    return Model(History("ci", runs))


def profile(compile_seconds, hit_shares=None):
    return model(compile_seconds, hit_shares).today("a")


def test_reported_hits_give_the_rate_and_both_times():
    step = profile([300, 400, 400, 400] * 3, [1, 0, 0, 0] * 3)
    cached = caches.cached(step, "compile")
    assert (cached.time.expected, cached.miss_seconds, cached.hit_rate) == (300, 400, 0.25)
    assert caches.has_cache(step)


def test_quick_and_slow_runs_in_turn_are_hits_and_misses():
    step = profile([40, 900, 40, 40] * 4)
    cached = caches.cached(step, "compile")
    assert (cached.time.expected, cached.miss_seconds, cached.hit_rate) == (40, 900, 0.75)
    assert caches.has_cache(step)


@pytest.mark.parametrize("seconds", [[600] * 12, [100] * 6 + [600] * 6])
def test_with_no_hit_on_record_a_cache_does_what_published_ones_did(seconds):
    cached = caches.cached(profile(seconds), "compile")
    assert cached.time.expected == approx(600 * PRIORS.cached_share.expected)
    assert (cached.basis, cached.hit_rate) == ("assumed", None)
    assert cached.time.low < cached.time.expected < 600 < cached.time.high  # some caches cost time
    assert not caches.has_cache(profile(seconds))


def test_a_cache_that_never_hits_tells_nothing_of_a_hit():
    cached = caches.cached(profile([600] * 5, [0] * 5), "compile")
    assert (cached.basis, cached.hit_rate, cached.miss_seconds) == ("assumed", 0, 600)


def test_tests_are_not_cacheable():
    assert caches.cacheable(profile([600])) == ["compile"]


def test_a_prediction_has_the_range_of_an_assumed_cache():
    predictor, share = Predictor(model([600] * 12)), PRIORS.cached_share
    cached = predictor.predict(StepChange("a", cache=("Compile",)))
    assert (cached.wall.expected, cached.basis) == (approx(500 + 600 * share.expected), "assumed")
    assert cached.wall.low <= 500 + 600 * share.low
    assert cached.wall.high >= 500 + 600 * share.high
    with pytest.raises(ExplorerError, match='No run of "a" times "setup"'):
        predictor.predict(StepChange("a", cache=("setup",)))


def test_a_cache_that_mostly_misses_is_offered_at_the_time_of_its_hits():
    predictor = Predictor(model([100, 900, 900] * 4, [1, 0, 0] * 4))
    found = Sweep(predictor, [StepChange("a")], [1], Goal())
    [option] = found.cache_options()
    [phase] = option.change.cache
    assert found.cache_hit_rates == {"compile": approx(1 / 3)}
    assert (phase, option.wall.expected, option.basis) == ("compile", 600, "estimated")
    # The step's own range spans hits and misses, which a cache that always hits no longer has.
    assert found.today.wall.low < 700 and option.wall.low > 500
