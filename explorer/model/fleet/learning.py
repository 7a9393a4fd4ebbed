"""From the jobs of all pipelines, and the price book, to the fleet.

Agents' names show which queues share machines, and when each was at work. Without names, only the
waits tell of a limit.
"""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from explorer.core.durations import DAY
from explorer.core.groups import grouped
from explorer.model.arrays import Floats, Indexes
from explorer.model.fleet.demand import Clock, Demand, at_once
from explorer.model.fleet.pools import Agent, Basis, Fleet, Pool, Spell
from explorer.model.prices.prices import PriceBook

_LATEST_JOBS = 2_000
_HANDOVER_SECONDS = 30.0  # a job that starts this soon after another's end took over its agent
_LONG_WAIT_FACTOR, _LONG_WAIT_SECONDS = 2.0, 10.0  # beyond the wait of a job on an empty queue
_FEWEST_QUEUED, _LEAST_QUEUED_SHARE = 2, 0.05
_LOAD_FACTOR = 1.25
_AWAY_SECONDS = 3600  # of jobs queueing for other agents, while this one took none
_AWAY_JOBS = 20  # that it would have taken, at its usual share
_MOST_LOST_SHARE = 0.1
_SLACK_SECONDS = 10  # for clocks that differ, and times that were rounded


def learn(demand: Demand, book: PriceBook) -> Fleet:
    stated = {queue: price.agents for queue, price in book.queues.items() if price.agents}
    limited = set(book.plan_queues()) - stated.keys()
    groups = _sharing(demand.on(demand.by_queue.keys() - limited))
    pools = [pool for queues in groups for pool in _pools(demand.on(queues), book)]
    if limited:
        pools.append(_plan_pool(demand.on(limited), limited, book))
    return Fleet(tuple(pools)).with_agents(stated)


def _pools(demand: Demand, book: PriceBook) -> Iterable[Pool]:
    """Queues with agents in common are one pool, unless those agents come and go."""
    jobs = demand.started
    with_names = jobs.take(jobs.agent != "")
    is_hosted = any(book.of(queue).service for queue in demand.by_queue)
    if len(with_names) and not is_hosted and _are_lasting(with_names):
        yield _pool(demand, "names", *_named_agents(with_names))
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
        clocks[queue] = Clock(starts, ends, at_least=len(serving))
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


def _sharing(demand: Demand) -> list[set[str]]:
    """The queues, in groups that have agents in common."""
    pairs = set(zip(demand.agent, demand.queue, strict=True))
    served = grouped((agent or (queue,), queue) for agent, queue in pairs)
    groups: list[set[str]] = []
    for queues in set(map(frozenset, served.values())):
        joined = set(queues).union(*(group for group in groups if group & queues))
        groups = [group for group in groups if not group & queues] + [joined]
    return sorted(groups, key=sorted)


def _are_lasting(jobs: Demand) -> bool:
    """Whether most jobs ran on machines that stay, and not on ones that come and go with the load.

    Here and below, `jobs` have started, in that order, and each names its agent.
    """
    long_enough = min(DAY, (jobs.end.max() - jobs.start[0]) / 2)
    lasting = sum(
        len(rows)
        for rows in jobs.by_agent.values()
        if len(rows) > 1 and jobs.end[rows[-1]] - jobs.start[rows[0]] >= long_enough
    )
    return lasting > len(jobs) / 2


class _Machine(NamedTuple):
    names: tuple[str, ...]
    queues: frozenset[str]
    rows: Indexes  # its jobs


def _named_agents(jobs: Demand) -> tuple[list[Agent], float]:
    """The agents as they came and went, and the usual wait of a job that finds one free."""
    machines = _machines(jobs)
    slots = [_slots(jobs.start[each.rows], jobs.end[each.rows]) for each in machines]
    freed = np.empty(len(jobs))  # when the job's machine had room for it
    for machine, count in zip(machines, slots, strict=True):
        ends = np.concatenate([np.full(count, -np.inf), np.sort(jobs.end[machine.rows])])
        freed[machine.rows] = ends[: len(machine.rows)]
    startup = float(np.quantile(jobs.waits[freed <= jobs.runnable], 0.5, method="lower"))
    gaps, was_waiting = jobs.start - freed, jobs.runnable + startup < freed
    handover = _handover(gaps[was_waiting], jobs.seconds)
    queued = jobs.take(was_waiting & (gaps <= handover + _SLACK_SECONDS))

    @cache
    def competition(queues: frozenset[str]) -> tuple[Floats, Clock]:
        waited = queued.on(queues)
        spells = waited.runnable + startup, waited.start - handover
        return jobs.start[jobs.rows_on(queues)], Clock(*spells, at_least=1)

    found = []
    for machine, count in zip(machines, slots, strict=True):
        away = _away(jobs.take(machine.rows), *competition(machine.queues))
        found += [Agent(machine.queues, machine.names, handover, away)] * count
    return found, startup


def _machines(jobs: Demand) -> list[_Machine]:
    """A name that appears once another has gone, and serves its queues, takes that one's place."""
    machines: list[_Machine] = []
    for name, rows in jobs.by_agent.items():
        new = _Machine((name,), frozenset(jobs.queue[rows]), rows)
        likeness = {
            number: len(old.queues & new.queues) / len(old.queues | new.queues)
            for number, old in enumerate(machines)
            if jobs.end[old.rows[-1]] <= jobs.start[rows[0]]
        }
        number = max(likeness, key=likeness.__getitem__, default=None)
        if number is None or likeness[number] <= 0.5:
            machines.append(new)
        else:
            old = machines[number]
            rows = np.concatenate([old.rows, rows])
            machines[number] = _Machine((*old.names, name), old.queues | new.queues, rows)
    return machines


def _slots(starts: Floats, ends: Floats) -> int:
    """How many jobs a machine runs at once. A stray overlap is a job that was given up for lost."""
    running = at_once(starts, ends - np.minimum(_SLACK_SECONDS, (ends - starts) / 2))
    return max(1, int(np.quantile(running, 0.99, method="higher")))


def _handover(gaps: Floats, job_seconds: Floats) -> float:
    """The time that an agent loses between two jobs, from the gaps in which the next one waited.

    It is their mean, so that the agents get through as much work as they really did. But gaps that
    add up to much more than the usual one are no handover: the agent stood idle.
    """
    gaps = gaps[gaps < _AWAY_SECONDS].clip(min=0)
    if not len(gaps):
        return 0.0
    return float(min(gaps.mean(), np.median(gaps) + _MOST_LOST_SHARE * job_seconds.mean()))


def _away(own: Demand, theirs: Floats, queueing: Clock) -> tuple[Spell, ...]:
    """The gaps between a machine's jobs in which it would have taken some if it could.

    `theirs` are the starts of all jobs on its queues. A spare agent may go unused for long, but not
    while jobs queue, nor for the last week.
    """
    since = np.concatenate([[-math.inf], np.maximum.accumulate(own.end)])
    until = np.concatenate([own.start, [math.inf]])
    passed = (np.searchsorted(theirs, until) - np.searchsorted(theirs, since)).clip(0)
    usual_share = len(own) / max(len(own), len(theirs) - passed[0] - passed[-1])
    queued = queueing.between(since, until)
    is_needed = queued > _SLACK_SECONDS
    is_needed[-1] |= theirs[-1] - since[-1] >= 7 * DAY
    away = (queued >= _AWAY_SECONDS) | (is_needed & (passed * usual_share >= _AWAY_JOBS))
    return tuple(zip(since[away].tolist(), until[away].tolist(), strict=True))
