"""The rate and the weekly rhythm of the traffic, and more builds or fewer in that rhythm."""

import math

import numpy as np

from explorer.core.durations import DAYS_A_MONTH
from explorer.core.errors import ExplorerError
from explorer.model.arrays import Floats, Indexes

MOST_ROWS = 1_000_000
_HOUR, _DAY, _WEEK = 3600, 86_400, 604_800


def builds_per_day(created: Floats, *, has_older: bool) -> float | None:
    """From the dates of a month's builds. None if they span less than a day."""
    days = np.sort(created[~np.isnan(created)]) / _DAY
    span = float(np.ptp(days)) if len(days) else 0.0
    if span < 0.99:
        return len(days) / DAYS_A_MONTH if has_older and len(days) else None
    covered = span * len(days) / (len(days) - 1)
    # Where no build comes at night, the last day is a whole one too.
    if 2 * (np.diff(days) >= 0.9 * (math.ceil(span) - span)).sum() >= span:
        covered = max(covered, math.ceil(span))
    return len(days) / max(covered, DAYS_A_MONTH if has_older else 0)


def scaled(created: Floats, factor: float) -> tuple[Indexes, Floats]:
    """The rows of `factor` times the traffic, and the seconds by which to move each.

    Rows that were created at one moment stay together, as the jobs of one push do. A copy comes
    at about the same hour of another week, or else of another day, so the busy hours stay.
    """
    if factor > 1 and factor * len(created) > MOST_ROWS:
        raise ExplorerError(
            f"{factor:g} times the traffic is too much to simulate. "
            f"For this history the limit is {max(1, MOST_ROWS // len(created))} times."
        )
    if factor == 1 or not len(created):
        return np.arange(len(created)), np.zeros(len(created))
    moments, moment_of = np.unique(created, return_inverse=True)
    random = np.random.default_rng(0)
    rows, shifts = [], []
    for copy in range(math.ceil(factor)):
        kept = random.permutation(len(moments)) < max(1, round((factor - copy) * len(moments)))
        moved = _elsewhere(moments, copy, random) if copy else moments
        rows.append(np.flatnonzero(kept[moment_of]))
        shifts.append((moved - moments)[moment_of[rows[-1]]])
    return np.concatenate(rows), np.concatenate(shifts)


def _elsewhere(moments: Floats, copy: int, random: np.random.Generator) -> Floats:
    first, span = moments[0], moments[-1] - moments[0]
    if span < 2 * _DAY:
        return first + random.uniform(0, span, len(moments))
    period = _WEEK if span >= 2 * _WEEK else _DAY
    # Each moment goes round the periods in which the history holds its hour.
    passed, within = np.divmod(moments - first, period)
    periods = (span - within) // period + 1
    target = (passed + 1 + (copy - 1) % (periods - 1)) % periods
    jitter = random.uniform(-_HOUR, _HOUR, len(moments))
    return np.asarray(first + target * period + within + jitter)
