"""The queue simulator: first come, first served, by any agent that serves the job's queue."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from heapq import heapreplace

import numpy as np

from explorer.core.groups import grouped
from explorer.model.arrays import Floats
from explorer.model.fleet.demand import Demand

Spell = tuple[float, float]  # from, until


@dataclass(frozen=True)
class Agent:
    """One machine, or one of the jobs that a machine can run at once."""

    queues: frozenset[str]
    names: tuple[str, ...] = ()  # that it has had, the latest last
    handover_seconds: float = 0.0  # from one job's end until it can start the next
    away: tuple[Spell, ...] = ()  # when it took no job, in order


class _Kind:
    """Agents that serve the same queues. Any of them can stand in for another."""

    __slots__ = ("_away", "free", "handover_seconds", "next_away")

    def __init__(self, agents: Sequence[Agent]) -> None:
        self.free = [-math.inf] * len(agents)  # a heap of when each can start a job
        self.handover_seconds = agents[0].handover_seconds
        spells = [spell for agent in agents for spell in agent.away]
        self._away = sorted([*spells, (math.inf, math.inf)], reverse=True)
        self.next_away = self._away[-1][0]

    def send_away(self, ready: float) -> None:
        """An absence that has begun takes the first agent to come free, as a job would."""
        while len(self._away) > 1 and self._away[-1][0] <= max(ready, self.free[0]):
            heapreplace(self.free, max(self.free[0], self._away.pop()[1]))
        self.next_away = self._away[-1][0]


class Dispatcher:
    """Gives each job the agent that can start it first: of the free ones, the least versatile.

    No job is ever held up by a later one, so a job's start is known as soon as it is ready.
    """

    def __init__(self, agents: Iterable[Agent]) -> None:
        alike = grouped((agent.queues, agent) for agent in agents)
        kinds = {queues: _Kind(alike[queues]) for queues in sorted(alike, key=len)}
        self._kinds = grouped((queue, kind) for queues, kind in kinds.items() for queue in queues)

    def start(
        self, queue: str, ready: float, seconds: float, cancelled_at: float = math.inf
    ) -> float:
        """When the job starts. Call it for each job in the order of `ready`.

        A job that would not start before `cancelled_at` takes no agent.
        """
        # This runs for every job of every simulation, so it compares in place of calling min.
        start, best = math.inf, None
        for kind in self._kinds.get(queue, ()):
            free = kind.free[0]
            if kind.next_away <= free or kind.next_away <= ready:
                kind.send_away(ready)
                free = kind.free[0]
            if free <= ready:
                start, best = ready, kind
                break
            if free < start:
                start, best = free, kind
        if best is None:
            return ready
        if start < cancelled_at:
            end = start + seconds if start + seconds < cancelled_at else cancelled_at
            heapreplace(best.free, end + best.handover_seconds)
        return start


class Simulator:
    """Some jobs, laid out once to meet any agents. `startups` pass before a job needs one."""

    def __init__(self, demand: Demand, startups: Floats | float = 0.0) -> None:
        ready = demand.runnable + startups
        self._demand, self._order = demand, np.argsort(ready, kind="stable")
        columns = (demand.queue, ready, demand.seconds, demand.cancelled)
        self._columns = [column[self._order].tolist() for column in columns]

    def waits(self, agents: Iterable[Agent]) -> Floats:
        """Each job's wait: NaN if it is cancelled first."""
        demand, starts = self._demand, np.empty(len(self._demand))
        starts[self._order] = list(map(Dispatcher(agents).start, *self._columns))
        return np.where(starts < demand.cancelled, starts - demand.runnable, np.nan)


def simulate(demand: Demand, agents: Iterable[Agent], startups: Floats | float = 0.0) -> Floats:
    return Simulator(demand, startups).waits(agents)


def requeued(queued: Floats, was: Floats, now: Floats, totals: Floats | None = None) -> Floats:
    """How long jobs queue that really did so for `queued`, if the simulator's `was` becomes `now`.

    It knows less than the history does, so it gives only the change. A job that it never saw queue
    gains as the others do, if it explains half of the queueing; else something else holds them.
    `totals` are the whole pool's sums of the three, if these jobs are only some.
    """
    real, before, after = (queued.sum(), was.sum(), now.sum()) if totals is None else totals
    overall = np.full(was.shape, after / before if 2 * before >= real > 0 else 1.0)
    left = np.divide(now, was, out=overall, where=was > 0)
    return np.asarray(queued * left.clip(max=1) + (now - was).clip(min=0))
