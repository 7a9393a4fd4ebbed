"""The queue simulator: first come, first served, by any agent that serves the job's queue."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from heapq import heapreplace

import numpy as np

from explorer.core.groups import grouped
from explorer.model.arrays import Floats, Indexes
from explorer.model.fleet.demand import Demand
from explorer.model.fleet.pools import Agent, Fleet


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


@dataclass(frozen=True)
class StepWaits:
    """What a step's jobs would wait for in another shape, and what that does to other jobs."""

    own_seconds: float  # how much later than its wall time the step ends, in the median build
    others_seconds: float | None = None  # the mean wait of the other jobs, on a pool that can fill


def among_others(
    fleet: Fleet, demand: Demand, own: Indexes, queue: str, job_seconds: Sequence[float]
) -> StepWaits:
    """With these jobs on `queue`, in each build that ran the step. `own` are its rows now."""
    pool, seconds = fleet.pool_of(queue), sorted(job_seconds, reverse=True)
    own = own[np.lexsort((demand.runnable[own], demand.created[own]))]
    _, firsts, counts = np.unique(demand.created[own], return_index=True, return_counts=True)
    # Each new shard takes the place, and the start-up time, of one of the build's real ones.
    shards = np.arange(len(seconds))
    like = own[firsts[:, None] + shards % counts[:, None]].ravel()
    places = np.repeat(own[firsts], len(seconds))
    new = replace(
        demand.take(places),
        queue=np.full(len(like), queue, object),
        seconds=np.tile(np.array(seconds, float), len(firsts)),
    )
    waits = np.where(demand.queue[like] == queue, demand.waits[like], np.nan)
    startups = fleet.startups(new.queue, demand.runnable[like], waits)

    rest = np.setdiff1d(demand.rows_on(() if pool.is_elastic else pool.queues), own)
    others = demand.take(rest)
    startups = np.append(startups, fleet.startups(others.queue, others.runnable, others.waits))
    order = np.argsort(np.append(places, rest), kind="stable")
    waits = np.empty(len(order))
    waits[order] = simulate(new.followed_by(others).take(order), pool.agents, startups[order])

    ends = (waits[: len(new)] + new.seconds).reshape(len(firsts), -1).max(axis=1)
    theirs = waits[len(new) :][~np.isnan(others.start)]
    if np.isnan(ends).all():
        return alone(fleet, queue, job_seconds, pool.startup_seconds)
    late = round(float(np.nanmedian(ends)) - seconds[0], 3)
    return StepWaits(late, float(np.nanmean(theirs)) if len(theirs) else None)


def alone(fleet: Fleet, queue: str, job_seconds: Sequence[float], startup: float) -> StepWaits:
    """Where the history does not say when the step ran: its jobs wait only for each other."""
    dispatcher = Dispatcher(replace(agent, away=()) for agent in fleet.pool_of(queue).agents)
    seconds = sorted(job_seconds, reverse=True)
    ends = [dispatcher.start(queue, startup, each) + each for each in seconds]
    return StepWaits(round(max(ends) - seconds[0], 3))
