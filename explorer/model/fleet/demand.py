"""The jobs that asked for an agent, as columns."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from explorer.core.durations import DAYS_A_MONTH
from explorer.model.arrays import Floats, Indexes, Mask, Names, rows_by_name
from explorer.model.fleet import traffic
from explorer.model.fleet.clock import at_once


@dataclass(frozen=True, eq=False)
class Demand:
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

    def __len__(self) -> int:
        return len(self.queue)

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
        rate = traffic.builds_per_day(builds, has_older=False) or len(builds)
        return len(builds) / rate / DAYS_A_MONTH

    @cached_property
    def by_queue(self) -> dict[str, Indexes]:
        return rows_by_name(self.queue)

    @cached_property
    def by_agent(self) -> dict[str, Indexes]:
        return rows_by_name(self.agent)

    def take(self, rows: Mask | Indexes) -> "Demand":
        rows = np.arange(len(self))[rows]
        if np.array_equal(rows, np.arange(len(self))):
            return self  # with all that it has worked out
        return Demand(*(getattr(self, column.name)[rows] for column in fields(self)))

    def __add__(self, more: "Demand") -> "Demand":
        names = [column.name for column in fields(self)]
        return Demand(*(np.concatenate([getattr(self, n), getattr(more, n)]) for n in names))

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
        rows, shifts = traffic.scaled(self.created, factor)
        if factor == 1:
            return rows, self
        if factor < 1:
            every = np.arange(len(self))
            return every, replace(self, seconds=self.seconds * np.isin(every, rows))
        copies = self.take(rows)
        moments = ("created", "runnable", "start", "cancelled")
        return rows, replace(copies, **{name: getattr(copies, name) + shifts for name in moments})


NO_DEMAND = Demand(*[np.empty(0, object)] * 4, *[np.empty(0)] * 5)
