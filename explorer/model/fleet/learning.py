"""From the jobs of all pipelines, and the price book, to the fleet."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np

from explorer.model.fleet import named, nameless
from explorer.model.fleet.clock import Clock
from explorer.model.fleet.demand import Demand
from explorer.model.fleet.dispatch import Agent
from explorer.model.fleet.pools import Basis, Fleet, Pool
from explorer.model.prices.prices import PriceBook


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
        if count := stated or (None if len(with_names) else nameless.limit(own)):
            basis: Basis = "price book" if stated else "waits"
            agents = [Agent(frozenset([queue]))] * count
            yield _pool(demand.on([queue]), basis, agents, nameless.startup_seconds(own))
        else:
            usual = float(np.median(own.waits)) if len(own) else 0.0
            yield Pool((queue,), "elastic", startup_seconds=usual)


def _plan_pool(demand: Demand, queues: Collection[str], book: PriceBook) -> Pool:
    """A GitHub plan's limit on jobs at once, of which only a few may be on macOS."""
    assert book.plan
    others = frozenset(queue for queue in queues if book.of(queue).vendor != "macos")
    agents = [Agent(frozenset(queues))] * book.plan.macos_jobs_at_once
    agents += [Agent(others)] * (book.plan.jobs_at_once - len(agents))
    pool = _pool(demand, "plan", agents, nameless.startup_seconds(demand.started))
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
