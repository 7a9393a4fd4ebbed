"""One pool under its real jobs: how far its simulation can be trusted, and what other sizes do."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from explorer.model.arrays import Floats
from explorer.model.fleet.demand import Clock, Demand
from explorer.model.fleet.dispatch import Simulator, requeued, simulate
from explorer.model.fleet.pools import MOST_AGENTS, Agent, Fleet, Pool
from explorer.model.prices.prices import PriceBook

_OPTIONS_TO_DOUBLE = 6
_NOISE_SECONDS = 30
_HOUR, _HOURS_A_WEEK = 3600, 168
_FIRST_MONDAY = 4 * 24  # in hours since the epoch


class Waits(NamedTuple):
    mean_seconds: float
    p90_seconds: float

    @classmethod
    def of(cls, seconds: Floats) -> "Waits":
        return cls(float(np.nanmean(seconds)), float(np.nanpercentile(seconds, 90)))


class Sizing:
    """Waits are always those of the jobs that really started, so that they compare like with like.

    The jobs that were cancelled while they waited count as load: with more agents, they run.
    """

    def __init__(self, pool: Pool, demand: Demand, factor: float = 1.0) -> None:
        """`demand` is the whole store's, and `factor` the traffic as a multiple of it."""
        history = demand.on(pool.queues)
        self.pool, self.today, self.history = pool, len(pool.agents), history
        self.span, self._months, self._factor = demand.span, demand.months, factor
        self._startups = Fleet((pool,)).startups(history.queue, history.runnable, history.waits)
        self._copied, self._jobs = history.scaled(factor)
        self._counted = np.flatnonzero(~np.isnan(history.start))  # also rows of `_jobs`
        self.started = len(self._counted)
        self._grown, self._stride = pool, math.ceil(self.today / _OPTIONS_TO_DOUBLE)
        self.kinds = {agent.queues: agent for agent in reversed(pool.agents)}
        self._waits = cache(lambda agents: self._simulator.waits(self.resized(agents).agents))

    @cached_property
    def observed(self) -> Waits:
        return Waits.of(self.history.waits)

    @cached_property
    def simulated(self) -> Waits:
        """From arrivals and durations alone, on the agents as they came and went."""
        if not (agents := self.pool.past_agents):
            return self.observed
        return Waits.of(simulate(self.history, agents, self.pool.startup_seconds)[self._counted])

    @property
    def is_reproduced(self) -> bool:
        """False where these jobs alone would have waited far less: something else held them up."""
        return self.observed.mean_seconds <= 2 * self.simulated.mean_seconds + _NOISE_SECONDS

    @cached_property
    def busy_share(self) -> float | None:
        """Of the time that its agents were at work."""
        agents = self.pool.past_agents or self.pool.agents
        away = np.array([spell for agent in agents for spell in agent.away]).reshape(-1, 2)
        at_work = len(agents) * (self.span[1] - self.span[0]) - np.diff(away.clip(*self.span)).sum()
        return float(np.nansum(self.history.end - self.history.start) / at_work) if agents else None

    @cached_property
    def idle_share(self) -> float:
        """Of all the observed waiting: the part that no load explains."""
        waited = np.nansum(self.history.waits)
        return float(self._startups[self._counted].sum() / waited) if waited else 0

    @property
    def cancelled_waiting(self) -> int:
        return int((np.isnan(self.history.start) & np.isfinite(self.history.cancelled)).sum())

    @cached_property
    def load(self) -> float:
        """The work asked for, as a share of what today's agents could do around the clock."""
        work = self._jobs.seconds[~np.isnan(self._jobs.start)].sum()
        return float(work / (self.today * (self.span[1] - self.span[0])))

    def waits(self, agents: int) -> Waits:
        return Waits.of(self._predicted(self._waits(agents)))

    def waiting_per_month_seconds(self, agents: int) -> float:
        return self.waits(agents).mean_seconds * self.started * self._factor / self._months

    def cost_per_month_usd(self, agents: int, book: PriceBook) -> float | None:
        """The agents' fixed price and their billed time. None if a queue is unpriced."""
        jobs = self._jobs
        if not all(map(book.is_priced, jobs.by_queue)):
            return None
        seconds = np.minimum(jobs.seconds, jobs.cancelled - jobs.runnable - self._waits(agents))
        usd = sum(
            book.ranking_usd(queue, seconds[rows][seconds[rows] > 0].tolist())
            for queue, rows in jobs.by_queue.items()
        )
        return usd / self._months + self.resized(agents).monthly_usd(book)

    def least_wait_seconds(self, percentile: float) -> float:
        """The wait that would be left with an agent for every job."""
        return float(np.percentile(self._predicted(self._startups), percentile))

    def fewest(self, target_seconds: float, percentile: float) -> int | None:
        """The fewest agents at which that percentile of the waits is within the target."""
        most = target_seconds + 1e-3
        if self.least_wait_seconds(percentile) > most:
            return None
        return self._fewest(lambda waits: float(np.percentile(waits, percentile)) <= most)

    def halving(self) -> int | None:
        """The fewest agents that halve today's mean wait. None if that gains next to nothing."""
        half = self.waits(self.today).mean_seconds / 2
        least = max(_NOISE_SECONDS, self._predicted(self._startups).mean())
        if not self.is_reproduced or least >= half:
            return None
        return self._fewest(lambda waits: waits.mean() <= half)

    def by_hour(self, *, waiting: bool = False) -> list[float | None]:
        """How many jobs run, or wait, on average from Monday 00:00 UTC. None out of the history."""
        jobs = self.history
        starts = jobs.runnable if waiting else jobs.start
        ends = np.fmin(jobs.start, jobs.cancelled) if waiting else jobs.end
        known = np.isfinite(ends - starts)
        hours = np.arange(self.span[0] // _HOUR, self.span[1] // _HOUR + 2)
        edges = (hours * _HOUR).clip(*self.span)
        slots = ((hours[:-1] - _FIRST_MONDAY) % _HOURS_A_WEEK).astype(int)
        elapsed = Clock(starts[known], ends[known]).between(edges[:-1], edges[1:])
        seconds = np.bincount(slots, elapsed, _HOURS_A_WEEK).clip(min=0)
        covered = np.bincount(slots, np.diff(edges), _HOURS_A_WEEK)
        return [round(s / c, 2) if c else None for s, c in zip(seconds, covered, strict=True)]

    def sizes(self, wanted: int | None = None) -> list[int]:
        """The sizes to compare: from fewer than today's to twice as many, and on to `wanted`."""
        stride = self._stride
        sizes = {*range(self.today - stride, 2 * self.today, stride), 2 * self.today}
        if wanted:
            sizes |= {wanted, (max(sizes) + wanted) // 2} if wanted > max(sizes) else {wanted}
        return sorted(size for size in sizes if size >= self._least)

    def resized(self, agents: int) -> Pool:
        """Agents are added where jobs wait the most, and go where others best cover for them."""
        if agents < self.today:
            return replace(self.pool, agents=self._keep_first[:agents])
        pool = self._grown
        while len(pool.agents) < agents:
            pool = self._grown = self._grown_by_a_stride(pool)
        return replace(pool, agents=pool.agents[:agents])

    def added(self, agents: int) -> list[tuple[Agent, int]]:
        """Which of today's agents the new ones are like, and how many of each, the first first."""
        counts = Counter(agent.queues for agent in self.resized(agents).agents[self.today :])
        return [(self.kinds[queues], count) for queues, count in counts.items()]

    def agent_limits(self, agents: int) -> dict[str, int]:
        """That size as a scenario's [agents]: each new kind goes by the queue that fewest serve."""
        telling = (self.pool.queues_of(like)[0] for like, _ in self.added(agents))
        return {queue: len(self.resized(agents).serving(queue)) for queue in telling}

    def _predicted(self, simulated: Floats) -> Floats:
        """The counted jobs' waits: as in a forecast, their real ones, with the simulated change."""
        return self._startups[self._counted] + requeued(*self._then, self._queued(simulated))

    def _queued(self, waits: Floats) -> Floats:
        """The part that load explains. A job that is cancelled first has waited until then."""
        jobs, rows = self.history, self._counted
        waited = np.fmin(waits[rows], jobs.cancelled[rows] - jobs.runnable[rows])
        return np.asarray((waited - self._startups[rows]).round(3).clip(min=0))

    @cached_property
    def _then(self) -> tuple[Floats, Floats]:
        """How long jobs really queued, and how long in a simulation of the agents they met."""
        real = simulated = self.history.waits
        if self.pool.is_learned:
            simulated = simulate(self.history, self.pool.past_agents, self._startups)
        return self._queued(real), self._queued(simulated)

    @cached_property
    def _simulator(self) -> Simulator:
        return Simulator(self._jobs, self._startups[self._copied])

    def _fewest(self, is_enough: Callable[[Floats], bool]) -> int | None:
        def enough(agents: int) -> bool:
            keeps_up = agents > self.load * self.today  # or waits grow with the history's length
            return keeps_up and is_enough(self._predicted(self._waits(agents)))

        # The sizes that are shown anyway narrow the search at no cost.
        ladder = self.sizes()
        while ladder[-1] < MOST_AGENTS:
            ladder.append(min(2 * ladder[-1], MOST_AGENTS))
        low = self._least
        for high in ladder:
            if enough(high):
                return low + bisect_left(range(low, high), True, key=enough)
            low = high + 1
        return None

    def _grown_by_a_stride(self, pool: Pool) -> Pool:
        """Each new agent is of the kind whose queues wait the most for each of their agents."""
        count = self._stride * max(1, len(pool.agents) // self.today)
        if len(self.kinds) == 1:
            return pool.with_more(pool.agents[0], count)
        queued = np.zeros(len(self.history))
        queued[self._counted] = self._queued(self._waits(len(pool.agents)))
        relief = {
            queue: queued[rows].sum() / (len(pool.serving(queue)) + 1)
            for queue, rows in self.history.by_queue.items()
        }
        added: Counter[str] = Counter()
        for _ in range(count):
            kind = max(
                self.kinds, key=lambda of: math.fsum(relief.get(q, 0) / (added[q] + 1) for q in of)
            )
            pool = pool.with_more(self.kinds[kind])
            added.update(kind)
        return pool

    @cached_property
    def _keep_first(self) -> tuple[Agent, ...]:
        """Today's agents, so that the first few serve every queue and any more keep the balance."""
        left = sorted(self.pool.agents, key=lambda agent: len(agent.away))
        today, kept = Counter(q for agent in left for q in agent.queues), []
        serving: Counter[str] = Counter()

        def need(queues: frozenset[str]) -> tuple[float, int]:
            shares = [serving[queue] / today[queue] for queue in queues]
            return -min(shares), shares.count(min(shares))

        while left:
            kind = max(dict.fromkeys(agent.queues for agent in left), key=need)
            kept.append(left.pop(next(n for n, agent in enumerate(left) if agent.queues == kind)))
            serving.update(kind)
        return tuple(kept)

    @cached_property
    def _least(self) -> int:
        """The fewest of today's agents that leave no queue without one."""
        unserved = {queue for agent in self.pool.agents for queue in agent.queues}
        count = 0
        while unserved:
            unserved -= self._keep_first[count].queues
            count += 1
        return count
