"""What a step's jobs would wait for in another shape, and what that does to other jobs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from explorer.model.arrays import Indexes
from explorer.model.fleet.demand import Demand
from explorer.model.fleet.dispatch import Dispatcher, simulate
from explorer.model.fleet.pools import Fleet


@dataclass(frozen=True)
class StepWaits:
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
    waits[order] = simulate((new + others).take(order), pool.agents, startups[order])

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
