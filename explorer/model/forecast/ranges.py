"""How wrong a figure may be: predictions' errors are drawn in rounds, which give an 80% range."""

import math
import random
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from explorer.core.durations import DAY
from explorer.core.estimate import Estimate, Spread
from explorer.model.arrays import Floats

_DRAWS, _FEWEST_ROUNDS = 200, 11
_SHARED_LUCK = 0.5  # predictions share their assumptions, so they err together in part
_ENOUGH_BUILDS = 5  # with this many, the builds themselves show how builds vary
_FEW_BUILDS = Spread(0.15, 0.5)  # what one build leaves open: it ends with its unluckiest job
_WEEKS = 4
_ENDS = 0.1, 0.9
_TO_80_PERCENT = 1.28  # of a standard deviation


def rounds_for(builds: int) -> int:
    """An odd number, so that one round has each step's expected time."""
    return max(_FEWEST_ROUNDS, math.ceil(_DRAWS / max(builds, 1))) | 1


def factors(step: str, spread: Spread, rounds: int, shared: float) -> Floats:
    """What the step's time is multiplied by in each round.

    `shared` is the part of its variance that is one and the same unknown for other steps.
    """
    if spread == Spread():
        return np.ones(rounds)
    luck = _luck(step, rounds, shared)
    return np.exp(luck * np.where(luck > 0, spread.up, spread.down))


@lru_cache(maxsize=4096)
def _luck(step: str, rounds: int, shared: float) -> Floats:
    """Evenly spaced normal quantiles, four in five of them within 1, in the step's own order.

    They are the same before and after a change, and in every build, as a prediction's error is.
    """
    normal = NormalDist()
    quantiles = [normal.inv_cdf((turn + 0.5) / rounds) for turn in range(rounds)]
    own = np.array(random.Random(f"luck {step}").sample(quantiles, rounds))
    apart = (1 - shared) * (1 - _SHARED_LUCK**2)
    mixed = math.sqrt(1 - apart) * np.array(quantiles) + math.sqrt(apart) * own
    return np.array(quantiles)[mixed.argsort().argsort()] / normal.inv_cdf(0.9)


def of_draws(expected: float, drawn: Floats) -> Estimate:
    """Among these very values."""
    return _estimate(expected, *np.quantile(drawn, _ENDS))


def of_next_build(expected: float, drawn: Floats, *, is_wall: bool = False) -> Estimate:
    """How the builds varied, how their level drifted, and how wrong the predictions may be.

    `drawn` has the figure by round and build.
    """
    builds, rounds = np.median(drawn, axis=0), drawn.mean(axis=1)
    low, middle, high = np.quantile(builds, (_ENDS[0], 0.5, _ENDS[1]), method="weibull")
    if middle <= 0:
        return of_draws(expected, drawn)
    drift = _TO_80_PERCENT * _drift(np.log(builds[builds > 0]))
    predicted = np.quantile(rounds, _ENDS) / np.median(rounds)
    spread = Spread.between(1.0, low / middle, high / middle) + Spread(drift, drift)
    seen = Spread.between(1.0, builds.min() / middle, builds.max() / middle)
    spread = Spread(min(spread.down, seen.down), min(spread.up, seen.up))  # drift has its limits
    spread += Spread.between(1.0, *predicted)
    if is_wall:
        spread += _FEW_BUILDS * (max(0, _ENOUGH_BUILDS - len(builds)) / (_ENOUGH_BUILDS - 1))
    ends = spread.around(expected if is_wall else float(middle))
    return _estimate(expected, ends.low if low > 0 else 0.0, ends.high)


def of_a_week(expected: float, created: Floats, drawn: Floats, days: float) -> Estimate:
    """Of a figure a day, over a later week: how the weeks differed, and which builds may come.

    `drawn` has what each build of so many `days` adds to it, by round and build.
    """
    dated = ~np.isnan(created)
    each, rounds = np.median(drawn, axis=0)[dated], drawn.sum(axis=1)
    if not each.any():
        return Estimate(expected, expected, expected)
    shares = each * days / (7 * each.sum())  # of the mean week
    daily = np.bincount(((created[dated] - created[dated].min()) // DAY).astype(int), shares)
    variance = (shares**2).sum() * 7 / days  # if builds come at random
    if len(daily := daily[:-1]) >= 14:  # the last day may be part of one
        weeks = np.convolve(daily, np.ones(7), "valid")
        variance = max(7 * np.var(daily[7:] - daily[:-7]) / 2, np.mean((weeks - 1) ** 2))
    noise = _TO_80_PERCENT * math.sqrt(variance * (1 + 7 / days))  # the mean is unsure too
    predicted = np.quantile(rounds, _ENDS) / np.median(rounds)
    return (Spread(noise, noise) + Spread.between(1.0, *predicted)).around(expected)


def _drift(logs: Floats) -> float:
    """How far the level may move on, from how the month's weeks differ beyond their own noise.

    The month's own spread holds half of that already.
    """
    if len(logs) < 2 * _WEEKS:
        return 0.0
    weeks = np.array_split(logs, _WEEKS)
    noise = math.pi / 2 * np.mean([week.var() / len(week) for week in weeks])  # of a median
    return math.sqrt(max(0.0, np.var([np.median(week) for week in weeks], ddof=1) - noise) / 2)


def _estimate(expected: float, *ends: float) -> Estimate:
    # Sums in another order differ in their last digits, which is no range.
    low, high = (expected if math.isclose(end, expected) else float(end) for end in ends)
    return Estimate(expected, low, high)
