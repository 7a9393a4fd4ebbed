"""What holds jobs back once they could start: caps on parallel jobs, and a lack of free agents.

The simulator knows less than the history does, so it gives only the change: a job keeps the wait
that it had, less or more by as much as its simulated wait differs from today's.
"""

import heapq
import threading
from collections import defaultdict, deque
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache, cached

from explorer.core.groups import grouped
from explorer.model.arrays import Floats
from explorer.model.fleet.demand import NO_DEMAND, Demand, scaled_traffic
from explorer.model.fleet.dispatch import Dispatcher, requeued
from explorer.model.fleet.pools import Fleet, Pool
from explorer.model.forecast.month import Month
from explorer.model.forecast.runs import Runs

_KEPT = 8  # simulations: a search changes one step at a time, and most hold no job back
_SLOT_FREE = -np.inf  # in place of a job's rank, for the end of one that a cap counts


def anchored(month: Month) -> Month:
    """The month with each job's simulated wait noted, for `settled` to compare with."""
    if not month.fleet.agents:
        return month
    month = _with(month, {runs: runs.having(simulated=now) for runs, _, now in _simulate(month)})
    return month if month.caps else replace(month, anchor=_inputs(month))


def settled(month: Month, ignored: Collection[Pool] = ()) -> Month:
    """The month with the waits that its caps and its pools cause, apart from the `ignored` ones."""
    pools = tuple(pool for pool in month.fleet.pools if pool not in ignored)
    changed = _waiting(replace(month, fleet=Fleet(pools)) if ignored else month)
    return _with(month, changed) if changed else month


def _with(month: Month, changed: Mapping[Runs, Runs]) -> Month:
    steps = {runs.step for runs in changed}
    return month.with_runs({s: [changed.get(runs, runs) for runs in month.runs[s]] for s in steps})


def _bound(month: Month) -> set[str]:
    """The steps that a cap or a lack of agents may hold back."""
    capped = {step for cap in month.caps for step in cap.steps if month.runs.get(step)}
    limited = month.fleet.limited
    return capped | {r.step for step in month.runs.values() for r in step if r.queue in limited}


def _inputs(month: Month) -> Hashable:
    """Equal for two months that differ only in steps which no waiting job depends on."""
    upstream = month.upstream(_bound(month))
    steps = [(s, month.runs.get(s), its) for s, its in month.needs.items() if s in upstream]
    rules = month.builds, month.others, month.caps, month.traffic
    return *rules, *month.stops.items(), *month.fleet.agents, *steps


@cached(LRUCache(_KEPT), key=_inputs, lock=threading.Lock())
def _waiting(month: Month) -> dict[Runs, Runs]:
    if month.anchor and month.anchor == _inputs(month):
        return {}
    simulated, pool_of, found = list(_simulate(month)), month.fleet.pool_of, {}
    totals: dict[tuple[str, ...], Floats] = defaultdict(lambda: np.zeros(3))
    for runs, _, now in simulated:
        own = runs.jobs["queued"].sum(), runs.jobs["simulated"].sum(), now.sum()
        totals[pool_of(runs.queue).queues] += own
    for runs, held, now in simulated:
        wait, queued, was = (runs.jobs[name] for name in ("wait", "queued", "simulated"))
        more = requeued(queued, was, now, totals[pool_of(runs.queue).queues]) - queued
        found[runs] = runs.having(held=held, wait=wait + more)
    return found


def _simulate(month: Month) -> Iterator[tuple[Runs, Floats, Floats]]:
    """Each bound step's runs, how long a cap holds each job, and how long it queues."""
    if not (bound := _bound(month)):
        return
    # Only the steps that are held back, or lie between two that are, go job by job.
    upstream, steps = month.upstream(bound), set(bound)
    for step, needs in month.needs.items():
        if step in upstream and not steps.isdisjoint(needs):
            steps.add(step)
    simulation = _Simulation(month, [step for step in month.needs if step in steps])
    simulation.run()
    waits, last = np.round([simulation.held, simulation.queued], 3), 0
    for runs in simulation.blocks:
        first, last = last, last + int(runs.present.sum())
        if runs.step in bound:
            own = np.zeros((2, *runs.jobs.shape))
            own[:, runs.present] = waits[:, first:last]
            is_limited = runs.queue in month.fleet.limited
            yield runs, own[0], own[1] if is_limited else runs.jobs["simulated"]


class _Barrier(NamedTuple):
    """Steps with the same needs wait here. The lists are by build."""

    steps: list[str]
    opens: list[float]
    left: list[int]  # the shards that are yet to end


class _Simulation:
    """Some steps of all builds, job by job in the order of time. Jobs are numbered as they lie in
    `blocks`, so a retry follows its attempt."""

    def __init__(self, month: Month, steps: Sequence[str]) -> None:
        self._month, self._created = month, month.builds.moments
        self.blocks = list(month.every(steps))
        self._lay_out_jobs()
        self.held, self.queued = [0.0] * len(self._step), [0.0] * len(self._step)
        self._cap_of = {step: n for n, cap in enumerate(month.caps) for step in cap.steps}
        self._running: dict[tuple[int, int], int] = defaultdict(int)  # by cap and build
        self._parked: dict[tuple[int, int], deque[tuple[int, float]]] = defaultdict(deque)
        self._events: list[tuple[float, float, int]] = []  # when, rank and job
        self._barriers: dict[str, list[_Barrier]] = {step: [] for step in steps}  # that it holds

    def _lay_out_jobs(self) -> None:
        stops, columns = self._month.stops, []
        self._step: list[str] = []
        self._queue: list[str] = []
        self._shards: dict[str, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
        for runs in self.blocks:
            jobs, (rows, _, attempts) = runs.jobs[runs.present], runs.present.nonzero()
            builds, cancelled = runs.builds[rows], np.frombuffer(stops.get(runs.step, stops[None]))
            stop = np.minimum(jobs["stop"], cancelled[builds]) + self._created[builds]
            lead = jobs["delay"] - jobs["ahead"] + jobs["wait"] - jobs["queued"]
            is_retried = np.append(attempts[1:] > 0, False)
            rank = np.full(len(jobs), -runs.priority)
            columns.append((builds, lead, runs.seconds[runs.present], stop, is_retried, rank))
            firsts, shards = np.flatnonzero(attempts == 0), self._shards[runs.step]
            numbers = (firsts + len(self._step)).tolist()
            for build, job in zip(builds[firsts].tolist(), numbers, strict=True):
                shards[build].append(job)
            self._step += [runs.step] * len(jobs)
            self._queue += [runs.queue] * len(jobs)
        self._build, self._lead, self._seconds, self._stop, self._is_retried, self._rank = (
            np.concatenate(column).tolist() for column in zip(*columns, strict=True)
        )

    def _begin(self) -> None:
        """Put a barrier before each step, and let go those that need no simulated one."""
        alike, first = grouped((self._month.needs[step], step) for step in self._barriers), []
        for needs, steps in alike.items():
            inside = [need for need in needs if need in self._barriers]
            outside = [self._month.schedule.ends[n] for n in needs if n not in self._barriers]
            opens = self._created + np.max(outside, axis=0, initial=0.0)
            barrier = _Barrier(steps, opens.tolist(), [len(inside)] * len(opens))
            for need in inside:
                self._barriers[need].append(barrier)
                for build, shards in self._shards[need].items():
                    barrier.left[build] += len(shards) - 1
            if not inside:
                first.append(barrier)
        for barrier in first:
            for build, moment in enumerate(barrier.opens):
                self._reach([(step, moment) for step in barrier.steps], build)

    def run(self) -> None:
        own, events = len(self._step), self._events
        start_of, is_there = Dispatcher(self._month.fleet.agents).start, self._add_other_jobs()
        self._begin()
        while events:
            now, rank, job = heapq.heappop(events)
            if rank == _SLOT_FREE:
                self._pass_slot_on(job, now)
                continue
            seconds, stop = self._seconds[job], self._stop[job]
            start = start_of(self._queue[job], now, seconds, stop if is_there[job] else -np.inf)
            if job >= own:
                continue
            self.queued[job] = start - now
            end = start + seconds if start + seconds < stop else stop
            if self._is_retried[job]:
                self._ask(job + 1, end)
                continue
            step = self._step[job]
            if step in self._cap_of:
                heapq.heappush(events, (end, _SLOT_FREE, job))
            if self._barriers[step]:
                build = self._build[job]
                self._reach(self._ended(step, build, end), build)

    def _ask(self, job: int, moment: float) -> None:
        heapq.heappush(self._events, (moment + self._lead[job], self._rank[job], job))

    def _reach(self, steps: list[tuple[str, float]], build: int) -> None:
        """All that these steps need has ended. One that the build lacks ends at once."""
        for step, moment in steps:  # the list grows
            shards, cap = self._shards[step].get(build), self._cap_of.get(step)
            if not shards:
                steps += self._ended(step, build, moment)
                continue
            for job in shards:
                if cap is not None:
                    if self._running[cap, build] >= self._month.caps[cap].most:
                        self._parked[cap, build].append((job, moment))
                        continue
                    self._running[cap, build] += 1
                self._ask(job, moment)

    def _ended(self, step: str, build: int, end: float) -> list[tuple[str, float]]:
        """One of a step's shards has: the steps that this lets go, and when."""
        reached = []
        for steps, opens, left in self._barriers[step]:
            opens[build] = max(opens[build], end)
            left[build] -= 1
            if not left[build]:
                reached += [(each, opens[build]) for each in steps]
        return reached

    def _pass_slot_on(self, ended: int, now: float) -> None:
        key = self._cap_of[self._step[ended]], self._build[ended]
        if not self._parked[key]:
            self._running[key] -= 1
            return
        job, since = self._parked[key].popleft()
        self.held[job] = max(0.0, now - since)
        self._ask(job, max(now, since))

    def _add_other_jobs(self) -> list[bool]:
        """Those of other builds, and those that more traffic brings. With less traffic, some jobs
        are not there: they learn what they would wait, and take no agent."""
        month, factor = self._month, self._month.traffic
        pools = map(month.fleet.pool_of, {runs.queue for runs in self.blocks})
        queues = month.fleet.limited & {queue for pool in pools for queue in pool.queues}
        own = demand_of(month, () if factor == 1 else queues)
        demand = own.followed_by(month.others.on(queues))
        is_there = np.ones(len(self._step), bool)
        rows, shifts = scaled_traffic(demand.created, factor)
        if factor < 1:
            is_there = np.isin(self._created[self._build], demand.created[rows])
        is_other = (rows >= len(own)) | (np.arange(len(rows)) >= len(demand))
        rows, shifts = rows[is_other], shifts[is_other]
        ready = (demand.runnable[rows] + shifts).tolist()
        self._events += [(moment, 0, job) for job, moment in enumerate(ready, len(self._step))]
        heapq.heapify(self._events)
        self._queue += demand.queue[rows].tolist()
        self._seconds += demand.seconds[rows].tolist()
        self._stop += (demand.cancelled[rows] + shifts).tolist()
        return [*is_there.tolist(), *[True] * len(rows)]


def demand_of(month: Month, queues: Collection[str]) -> Demand:
    """The month's jobs on these queues, with no names."""
    if month.queues.isdisjoint(queues):
        return NO_DEMAND
    there = [times for times in month.schedule.every() if times.runs.queue in queues]
    builds = [times.runs.builds[times.ran.nonzero()[0]] for times in there]
    created = month.builds.moments[np.concatenate(builds)]
    blank = np.full(len(created), "", object)
    return Demand(
        pipeline=blank,
        step=blank,
        queue=np.array([times.runs.queue for times in there], object).repeat([*map(len, builds)]),
        agent=blank,
        created=created,
        runnable=created + np.concatenate([times.runnable[times.ran] for times in there]),
        start=created + np.concatenate([times.start[times.ran] for times in there]),
        seconds=np.concatenate([times.seconds[times.ran] for times in there]),
        cancelled=np.full(len(created), np.inf),
    )
