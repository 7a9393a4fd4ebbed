"""From the jobs of all pipelines, and the price book, to the fleet."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np

from explorer.model.arrays import Indexes
from explorer.model.fleet import named
from explorer.model.fleet.clock import Clock, at_once
from explorer.model.fleet.demand import Demand
from explorer.model.fleet.dispatch import Agent
from explorer.model.fleet.pools import Basis, Fleet, Pool
from explorer.model.prices.prices import PriceBook

_LATEST_JOBS = 2_000
_HANDOVER_SECONDS = 30.0  # a job that starts this soon after another's end took over its agent
_LONG_WAIT_FACTOR, _LONG_WAIT_SECONDS = 2.0, 10.0  # beyond the wait of a job on an empty queue
_FEWEST_QUEUED, _LEAST_QUEUED_SHARE = 2, 0.05
_LOAD_FACTOR = 1.25


def learn(demand: Demand, book: PriceBook) -> Fleet:
    stated = {queue: price.agents for queue, price in book.queues.items() if price.agents}
    limited = set(book.plan_queues()) - stated.keys()
    groups = named.sharing(demand.on(demand.by_queue.keys() - limited))
    pools = [pool for queues in groups for pool in _pools(demand.on(queues), book)]
    if limited:
        pools.append(_plan_pool(demand.on(limited), limited, book))
    return Fleet(tuple(pools)).with_agents(stated)


def _pools(demand: Demand, book: PriceBook) -> Iterable[Pool]:
    """Queues with agents in common are one pool, unless those agents come and go."""
    jobs = demand.started
    with_names = jobs.take(jobs.agent != "")
    is_hosted = any(book.of(queue).service for queue in demand.by_queue)
    if len(with_names) and not is_hosted and named.are_lasting(with_names):
        yield _pool(demand, "names", *named.agents(with_names))
        return
    for queue in demand.by_queue:
        own = jobs.on([queue])
        stated = book.of(queue).agents
        if count := stated or (None if len(with_names) else _limit(own)):
            basis: Basis = "price book" if stated else "waits"
            agents = [Agent(frozenset([queue]))] * count
            yield _pool(demand.on([queue]), basis, agents, _startup_seconds(own))
        else:
            usual = float(np.median(own.waits)) if len(own) else 0.0
            yield Pool((queue,), "elastic", startup_seconds=usual)


def _plan_pool(demand: Demand, queues: Collection[str], book: PriceBook) -> Pool:
    """A GitHub plan's limit on jobs at once, of which only a few may be on macOS."""
    assert book.plan
    others = frozenset(queue for queue in queues if book.of(queue).vendor != "macos")
    agents = [Agent(frozenset(queues))] * book.plan.macos_jobs_at_once
    agents += [Agent(others)] * (book.plan.jobs_at_once - len(agents))
    pool = _pool(demand, "plan", agents, _startup_seconds(demand.started))
    return replace(pool, queues=(*pool.queues, *sorted(set(queues) - set(pool.queues))))


def _pool(demand: Demand, basis: Basis, agents: Sequence[Agent], startup: float) -> Pool:
    work = {queue: demand.seconds[rows].sum() for queue, rows in demand.by_queue.items()}
    queues = tuple(sorted(work, key=lambda queue: (-work[queue], queue)))
    today = tuple(
        replace(agent, away=tuple(spell for spell in agent.away if spell[0] > -math.inf))
        for agent in agents
        if all(until < math.inf for _, until in agent.away)
    )
    return Pool(queues, basis, tuple(agents), today, startup, _full(demand.started, agents))


def _full(jobs: Demand, agents: Sequence[Agent]) -> dict[str, Clock]:
    """For each queue, a clock that runs while none of its agents is free."""
    by_agent = jobs.by_agent if agents[0].names else {"": np.arange(len(jobs))}
    kinds = {agent.queues for agent in agents}
    clocks = {}
    for queue in jobs.by_queue:
        serving = [agent for agent in agents if queue in agent.queues]
        # A job with no agent's name holds one of these if no other kind can take it.
        elsewhere = set().union(*(kind for kind in kinds if queue not in kind))
        unnamed = [row for row in by_agent.get("", ()) if jobs.queue[row] not in elsewhere]
        names = {name for agent in serving for name in agent.names}
        rows = np.concatenate([np.array(unnamed, np.intp), *(by_agent[name] for name in names)])
        away = np.array([spell for agent in serving for spell in agent.away]).reshape(-1, 2)
        away = away.clip(*jobs.span)
        starts = np.concatenate([jobs.start[rows], away[:, 0]])
        ends = np.concatenate([jobs.end[rows] + agents[0].handover_seconds, away[:, 1]])
        clocks[queue] = Clock.of(starts, ends, at_least=len(serving))
    return clocks


def _startup_seconds(jobs: Demand) -> float:
    """The wait of a job that finds the queue empty. `jobs` have started, in that order."""
    if not len(jobs):
        return 0.0
    loads = _loads(jobs)
    return float(np.median(jobs.waits[loads == loads.min()]))


def _limit(jobs: Demand) -> int | None:
    """Without agents' names: the most that ran at once, if jobs often waited long for another's
    end, under high load."""
    if not len(jobs):
        return None
    jobs = jobs.take(np.arange(len(jobs))[-_LATEST_JOBS:])
    ends, earlier = np.sort(jobs.end), jobs.start - _HANDOVER_SECONDS
    running = at_once(jobs.start + 1e-4, ends)
    is_long = jobs.waits > _LONG_WAIT_FACTOR * _startup_seconds(jobs) + _LONG_WAIT_SECONDS
    firsts = np.searchsorted(jobs.start, earlier)
    lasts = np.searchsorted(jobs.start, jobs.start + _HANDOVER_SECONDS, side="right")
    ended = np.searchsorted(ends, np.maximum(jobs.runnable, earlier), side="right")
    # The agents are counted around each start, since the pool may have changed in size.
    then = firsts - np.searchsorted(ends, earlier)
    queued = [
        job
        for job in np.flatnonzero(is_long)
        if job - ended[job] >= max(then[job], running[firsts[job] : lasts[job]].max())
    ]
    if len(queued) < max(_FEWEST_QUEUED, _LEAST_QUEUED_SHARE * len(jobs)):
        return None
    loads = _loads(jobs)
    is_full = np.median(loads[queued]) >= _LOAD_FACTOR * np.median(loads[~is_long])
    return int(running.max()) if is_full else None


def _loads(jobs: Demand) -> Indexes:
    """The jobs that were there when each arrived, itself included."""
    return at_once(jobs.runnable, jobs.end)[np.argsort(np.argsort(jobs.runnable, kind="stable"))]
