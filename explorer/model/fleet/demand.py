"""The jobs that asked for an agent: how many were there at once, and more of them or fewer."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from explorer.core.durations import DAY, DAYS_A_MONTH
from explorer.core.errors import ExplorerError
from explorer.model.arrays import Columns, Floats, Indexes, Names, rows_by_name

_MOST_ROWS = 1_000_000
_HOUR, _WEEK = 3600, 7 * DAY


@dataclass(frozen=True, eq=False)
class Demand(Columns):
    """A row a job, in any order. Moments are seconds since the epoch, and NaN where unknown."""

    pipeline: Names
    step: Names
    queue: Names
    agent: Names  # "" where it has no name
    created: Floats  # its build
    runnable: Floats
    start: Floats
    seconds: Floats  # how long it takes if nothing cuts it short
    cancelled: Floats  # infinite unless it was

    @cached_property
    def waits(self) -> Floats:
        return self.start - self.runnable

    @cached_property
    def end(self) -> Floats:
        return np.minimum(self.start + self.seconds, self.cancelled)

    @cached_property
    def span(self) -> tuple[float, float]:
        """From the first job's arrival until the last one's end."""
        return float(self.runnable.min()), float(np.fmax(self.runnable, self.end).max())

    @cached_property
    def months(self) -> float:
        """How long the history is. One of less than a day stands for a day."""
        builds = np.unique(self.created)
        rate = builds_per_day(builds, has_older=False) or len(builds)
        return len(builds) / rate / DAYS_A_MONTH

    @cached_property
    def by_queue(self) -> dict[str, Indexes]:
        return rows_by_name(self.queue)

    @cached_property
    def by_agent(self) -> dict[str, Indexes]:
        return rows_by_name(self.agent)

    def rows_on(self, queues: Iterable[str]) -> Indexes:
        found = [self.by_queue[queue] for queue in queues if queue in self.by_queue]
        return np.sort(np.concatenate([np.empty(0, np.intp), *found]))

    def on(self, queues: Iterable[str]) -> "Demand":
        return self.take(self.rows_on(queues))

    @cached_property
    def started(self) -> "Demand":
        """The jobs that got an agent, in the order that they did."""
        rows = np.flatnonzero(~np.isnan(self.start))
        return self.take(rows[np.argsort(self.start[rows], kind="stable")])

    def peaks(self) -> dict[str, int]:
        """The most that ran at once on each queue."""
        ran = {queue: rows[~np.isnan(self.start[rows])] for queue, rows in self.by_queue.items()}
        running = {q: at_once(self.start[rows] + 1e-3, self.end[rows]) for q, rows in ran.items()}
        return {queue: int(running[queue].max(initial=1)) for queue in sorted(running)}

    def scaled(self, factor: float) -> tuple[Indexes, "Demand"]:
        """With `factor` times the builds, and the row here that each job is a copy of.

        These jobs come first. With less traffic some take no time, and only learn their wait.
        """
        rows, shifts = scaled_traffic(self.created, factor)
        if factor == 1:
            return rows, self
        if factor < 1:
            every = np.arange(len(self))
            return every, replace(self, seconds=self.seconds * np.isin(every, rows))
        copies = self.take(rows)
        moments = ("created", "runnable", "start", "cancelled")
        return rows, replace(copies, **{name: getattr(copies, name) + shifts for name in moments})


NO_DEMAND = Demand(*[np.empty(0, object)] * 4, *[np.empty(0)] * 5)


def builds_per_day(created: Floats, *, has_older: bool) -> float | None:
    """From the dates of a month's builds. None if they span less than a day."""
    days = np.sort(created[~np.isnan(created)]) / DAY
    span = float(np.ptp(days)) if len(days) else 0.0
    if span < 0.99:
        return len(days) / DAYS_A_MONTH if has_older and len(days) else None
    covered = span * len(days) / (len(days) - 1)
    # Where no build comes at night, the last day is a whole one too.
    if 2 * (np.diff(days) >= 0.9 * (math.ceil(span) - span)).sum() >= span:
        covered = max(covered, math.ceil(span))
    return len(days) / max(covered, DAYS_A_MONTH if has_older else 0)


def scaled_traffic(created: Floats, factor: float) -> tuple[Indexes, Floats]:
    """The rows of `factor` times the traffic, and the seconds by which to move each.

    Rows that were created at one moment stay together, as the jobs of one push do. A copy comes
    at about the same hour of another week, or else of another day, so the busy hours stay.
    """
    if factor > 1 and factor * len(created) > _MOST_ROWS:
        raise ExplorerError(
            f"{factor:g} times the traffic is too much to simulate. "
            f"For this history the limit is {max(1, _MOST_ROWS // len(created))} times."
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
    if span < 2 * DAY:
        return first + random.uniform(0, span, len(moments))
    period = _WEEK if span >= 2 * _WEEK else DAY
    # Each moment goes round the periods in which the history holds its hour.
    passed, within = np.divmod(moments - first, period)
    periods = (span - within) // period + 1
    target = (passed + 1 + (copy - 1) % (periods - 1)) % periods
    jitter = random.uniform(-_HOUR, _HOUR, len(moments))
    return np.asarray(first + target * period + within + jitter)


def at_once(starts: Floats, ends: Floats) -> Indexes:
    """How many spells are open at each start, in the order of the starts."""
    return np.arange(1, len(starts) + 1) - np.searchsorted(np.sort(ends), np.sort(starts), "right")


class Clock:
    def __init__(self, starts: Floats, ends: Floats, at_least: int | None = None) -> None:
        """It runs while `at_least` so many of these spells overlap, or else once for each."""
        moments = np.concatenate([[0.0], starts, ends])
        steps = np.concatenate([[0], np.ones(len(starts)), -np.ones(len(ends))])
        order = np.argsort(moments, kind="stable")
        count = np.cumsum(steps[order])[:-1]
        pace = count if at_least is None else count >= at_least
        self._moments = moments[order]
        self._readings = np.append(0.0, np.cumsum(np.diff(self._moments) * pace))

    def between(self, starts: Floats, ends: Floats) -> Floats:
        """The seconds that it ran within each of these spells."""
        later, earlier = (np.interp(at, self._moments, self._readings) for at in (ends, starts))
        return np.asarray(later - earlier)
