"""A series of run times, oldest first: its usual time, its range, and where its level shifted."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from itertools import accumulate, pairwise
from statistics import NormalDist, median

from explorer.core.durations import DAY
from explorer.core.estimate import Estimate, Spread, log_ratio
from explorer.model.evidence import shrink_spread

WINDOW = 7  # runs, for figures that need only a plain median
LONGEST_WINDOW = 32
SHIFT_RUNS = 3  # a level needs so many
SHIFT_FACTOR = 1.15  # a smaller move is no new level, however sure

_HALF_LIFE = timedelta(hours=47)  # just under two days, so that it is two nightly runs
_SHORTEST_HALF_LIFE, _LONGEST_HALF_LIFE = 2, 16  # runs
_LATEST_MISSES = 2  # of each series, so that a pooled range follows the times
_FALSE_ALARMS = 0.05  # the chance that noise passes for a shift in any of the series tested
_FEWEST_TESTS = 20  # a series on its own is held to the standard of one among so many
_LONGEST_SPELL = 4 * DAY
_SHARE_OF_HISTORY = 10  # in a short history, a level needs less than a day
_STOPS_BY_CHANCE = 0.01
_STRAGGLERS = 0.05  # of its old rate: branches that have yet to get a change
_LEAST_NOISE = 0.01  # times are rounded, so equal ones do not show that there is none


@dataclass(frozen=True)
class Shift:
    """A lasting change of level, with the median on either side as far as the next one."""

    index: int  # of the first value at the new level
    before: float
    after: float


def usual(values: Sequence[float], moments: Sequence[datetime | None] = ()) -> float:
    """What the next value is likely to be. `moments` say when each was taken."""
    return weighted_median(values[start_of_level(values) :], half_life(moments))


def start_of_level(values: Sequence[float]) -> int:
    """The index of the first value that still tells what the next will be."""
    start = max(0, len(values) - LONGEST_WINDOW)
    found = shifts(values[start:])
    return start + found[-1].index if found else start


def half_life(moments: Sequence[datetime | None]) -> int:
    """How many runs back a run counts half: as many as ran in the last two days.

    So a nightly step follows its latest runs, and a busy one averages over many.
    """
    dated = [moment for moment in moments[-_LONGEST_HALF_LIFE:] if moment]
    return max(_SHORTEST_HALF_LIFE, sum(dated[-1] - moment < _HALF_LIFE for moment in dated))


def window(half_life_runs: int) -> int:
    """How many runs are worth weighing."""
    return min(4 * half_life_runs, LONGEST_WINDOW)


def weighted_median(values: Sequence[float], half_life_runs: int = _SHORTEST_HALF_LIFE) -> float:
    """The median, with later values weighing more."""
    if len(values) <= 3:
        return median(values)
    latest = values[-window(half_life_runs) :]
    weights = _weights(len(latest), half_life_runs)
    left = sum(weights) / 2
    for value, weight in sorted(zip(reversed(latest), weights, strict=True)):
        left -= weight
        if left <= 0:
            return value
    return max(latest)


@cache
def _weights(count: int, half_life_runs: int) -> list[float]:
    return [0.5 ** (age / half_life_runs) for age in range(count)]


def spread(values: Sequence[float], expected: float, others: Spread) -> Spread:
    """How far the next value may be from `expected`, where other series stray by `others`.

    It is never narrower than the series' own range, which holds both peaks where a cache hits
    or misses.
    """
    seen = Estimate.of(values)
    own = Spread.between(expected, seen.low, seen.high)
    shrunk = shrink_spread(own, max(0, len(values) - 2), others)
    return Spread(max(own.down, shrunk.down), max(own.up, shrunk.up))


def pooled_spread(every_series: Iterable[Sequence[float]], prior: Spread) -> Spread:
    """How far the latest values of all these series were from the usual time before them."""
    misses = [
        log_ratio(values[index], weighted_median(values[:index]))
        for values in every_series
        for index in range(1, len(values))[-_LATEST_MISSES:]
    ]
    return shrink_spread(Spread.of_errors(misses), len(misses), prior) if misses else prior


def differ(one: Sequence[float], other: Sequence[float]) -> bool:
    """Whether two sets of values lie at different levels, by the standard of a shift."""
    if not one or not other or not _are_apart(median(one), median(other)):
        return False
    scores = _scores(_logs([*one, *other]))
    return NormalDist().cdf(-scores[len(one) - 1]) <= _FALSE_ALARMS / _FEWEST_TESTS


def shifts(values: Sequence[float], tests: int = 1) -> list[Shift]:
    """Where the level changed by more than the series' own noise explains, oldest first.

    `tests` is how many series are being searched: the more, the surer each shift must be.
    """
    ordered = sorted(values)
    if len(values) < 2 * SHIFT_RUNS or not _are_apart(ordered[1], ordered[-2]):
        return []
    edges = [0, *_cuts(_logs(values), _FALSE_ALARMS / max(tests, _FEWEST_TESTS)), len(values)]
    stretches = [(start, end) for start, end in pairwise(edges) if end - start >= SHIFT_RUNS]
    medians = [(start, median(values[start:end])) for start, end in stretches]
    return [
        Shift(index, before, after)
        for (_, before), (index, after) in pairwise(medians)
        if _are_apart(before, after)
    ]


def levels(values: Sequence[float], tests: int = 1) -> list[float]:
    """For each value, the median of the stretch between two shifts that it lies in."""
    edges = [0, *(shift.index for shift in shifts(values, tests)), len(values)]
    stretches = [values[start:end] for start, end in pairwise(edges) if end > start]
    return [level for each in stretches for level in [median(each)] * len(each)]


def without_spells(found: Sequence[float], created: Sequence[float]) -> list[float]:
    """A level that soon gave way to the one before it was luck, such as a spell of cache misses.

    So is the latest, until it has outlasted those, and a day. `created` is in seconds, or NaN.
    """
    kept, longest = list(found), min(DAY, (created[-1] - created[0]) / _SHARE_OF_HISTORY)
    edges = [*(at for at in range(1, len(kept)) if kept[at] != kept[at - 1]), len(kept)]
    for start, end in pairwise(edges):
        usual, lasted = kept[start - 1], created[end - 1] - created[start]
        is_usual = [1 / SHIFT_FACTOR < (each + 1) / (usual + 1) < SHIFT_FACTOR for each in kept]
        is_spell = end == len(kept) and lasted < longest
        if any(is_usual[end:]):
            away = created[is_usual.index(True, end)] - created[start]
            is_spell = away < _LONGEST_SPELL
            longest = max(longest, away) if is_spell else longest
        if is_spell or is_usual[start]:
            kept[start:end] = [usual] * (end - start)
    return kept


def first_shift(earlier: Sequence[float], later: Sequence[float]) -> int | None:
    """The index in `later` from which it leaves the level that `earlier` ended on."""
    known = earlier[start_of_level(earlier) :]
    found = shifts([*known, *later]) if len(later) >= SHIFT_RUNS else []
    starts = (shift.index - len(known) for shift in found)
    return next((max(start, 0) for start in starts if start > -SHIFT_RUNS), None)


def stopped_at(seen: Sequence[bool], earlier: Sequence[bool]) -> int | None:
    """The index from which something, seen as often as `earlier`, has all but stopped.

    None while chance could explain that. A straggler does not undo it.
    """
    rate = (sum(earlier) + 0.5) / (len(earlier) + 1)
    odds = {True: _STRAGGLERS, False: (1 - rate * _STRAGGLERS) / (1 - rate)}
    evidence = list(accumulate(math.log(odds[each]) for each in reversed(seen)))
    if not evidence or max(evidence) < -math.log(_STOPS_BY_CHANCE):
        return None
    return len(seen) - 1 - evidence.index(max(evidence))


def _cuts(logs: list[float], chance: float) -> list[int]:
    """Cut where two levels fit best, if noise would do that well only by `chance`; and so on
    within each side."""
    if len(logs) < 2 * SHIFT_RUNS:
        return []
    scores = _scores(logs)
    if NormalDist().cdf(-max(scores)) * len(scores) > chance:
        return []
    cut = scores.index(max(scores)) + 1
    later = _cuts(logs[cut:], chance)
    return [*_cuts(logs[:cut], chance), cut, *(cut + index for index in later)]


def _scores(logs: list[float]) -> list[float]:
    """For a cut after each value but the last, Student's t between the two sides, as a normal
    score by Wallace's approximation."""
    count, tamed = len(logs), _without_outliers(logs)
    mean = sum(tamed) / count
    scatter = sum((value - mean) ** 2 for value in tamed)
    sums = enumerate(accumulate(value - mean for value in tamed[:-1]), 1)
    explained = [total * total * count / (at * (count - at)) for at, total in sums]
    freedom, least = max(0.0, count - 2.5), count * _LEAST_NOISE**2
    return [math.sqrt(freedom * math.log1p(e / max(scatter - e, least))) for e in explained]


def _are_apart(one: float, other: float) -> bool:
    return one != other and max(one, other) >= SHIFT_FACTOR * min(one, other)


def _logs(values: Sequence[float]) -> list[float]:
    return [math.log(value + 0.001) for value in values]


def _without_outliers(logs: list[float]) -> list[float]:
    """A hang or two must not hide a shift, so a long series has its extremes pulled in."""
    extremes = min(SHIFT_RUNS - 1, len(logs) // 12)
    ordered = sorted(logs)
    low, high = ordered[extremes], ordered[-1 - extremes]
    return [low if value < low else high if value > high else value for value in logs]
