"""What agents' names show: which queues share machines, and when each machine was at work."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from explorer.core.groups import grouped
from explorer.model.arrays import Floats, Indexes
from explorer.model.fleet.clock import Clock, at_once
from explorer.model.fleet.demand import Demand
from explorer.model.fleet.dispatch import Agent, Spell

_DAY = 86_400
_AWAY_SECONDS = 3600  # of jobs queueing for other agents, while this one took none
_AWAY_JOBS = 20  # that it would have taken, at its usual share
_MOST_LOST_SHARE = 0.1
_SLACK_SECONDS = 10  # for clocks that differ, and times that were rounded


def sharing(demand: Demand) -> list[set[str]]:
    """The queues, in groups that have agents in common."""
    pairs = set(zip(demand.agent, demand.queue, strict=True))
    served = grouped((agent or (queue,), queue) for agent, queue in pairs)
    groups: list[set[str]] = []
    for queues in set(map(frozenset, served.values())):
        joined = set(queues).union(*(group for group in groups if group & queues))
        groups = [group for group in groups if not group & queues] + [joined]
    return sorted(groups, key=sorted)


def are_lasting(jobs: Demand) -> bool:
    """Whether most jobs ran on machines that stay, and not on ones that come and go with the load.

    Here and below, `jobs` have started, in that order, and each names its agent.
    """
    long_enough = min(_DAY, (jobs.end.max() - jobs.start[0]) / 2)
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


def agents(jobs: Demand) -> tuple[list[Agent], float]:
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
        return jobs.start[jobs.rows_on(queues)], Clock.of(*spells, at_least=1)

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
    is_needed[-1] |= theirs[-1] - since[-1] >= 7 * _DAY
    away = (queued >= _AWAY_SECONDS) | (is_needed & (passed * usual_share >= _AWAY_JOBS))
    return tuple(zip(since[away].tolist(), until[away].tolist(), strict=True))
