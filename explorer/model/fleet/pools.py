"""A pool is some queues with the agents that they share. The fleet is all the pools."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from explorer.core.errors import ExplorerError
from explorer.model.arrays import Floats, rows_by_name
from explorer.model.fleet.demand import Clock
from explorer.model.prices.prices import PriceBook

MOST_AGENTS = 10_000

Basis = Literal["names", "waits", "price book", "plan", "elastic"]
Spell = tuple[float, float]  # from, until


@dataclass(frozen=True)
class Agent:
    """One machine, or one of the jobs that a machine can run at once."""

    queues: frozenset[str]
    names: tuple[str, ...] = ()  # that it has had, the latest last
    handover_seconds: float = 0.0  # from one job's end until it can start the next
    away: tuple[Spell, ...] = ()  # when it took no job, in order


@dataclass(frozen=True)
class Pool:
    queues: tuple[str, ...]  # the busiest first
    basis: Basis  # what tells its agents
    past_agents: tuple[Agent, ...] = ()  # as they came and went
    agents: tuple[Agent, ...] = ()  # today's, as if they had been there all along
    startup_seconds: float = 0.0  # the usual wait of a job that finds an agent free
    # By queue: it runs while every agent that could take its jobs was busy or away.
    full: Mapping[str, Clock] = field(default_factory=dict, compare=False, repr=False)

    @property
    def is_elastic(self) -> bool:
        return not self.agents

    @property
    def is_learned(self) -> bool:
        """Whether the history's waits came from its `past_agents`."""
        return self.basis in ("names", "waits")

    def serving(self, queue: str) -> list[Agent]:
        return [agent for agent in self.agents if queue in agent.queues]

    def queues_of(self, agent: Agent) -> list[str]:
        """Those that fewest agents serve come first: they tell its kind."""
        served = (queue for queue in self.queues if queue in agent.queues)
        return sorted(served, key=lambda queue: len(self.serving(queue)))

    def with_more(self, like: Agent, count: int = 1) -> "Pool":
        """With new machines that serve the same queues as that one."""
        new = Agent(like.queues, handover_seconds=like.handover_seconds)
        return replace(self, agents=self.agents + (new,) * count)

    def with_agents(self, queue: str, count: int) -> "Pool":
        """So that `count` agents can take the queue's jobs.

        New ones are like its most specialised agent. Those that it loses keep their other queues.
        """
        if count > MOST_AGENTS:
            raise ExplorerError(
                f'At most {MOST_AGENTS:,} agents can be simulated; got {count:,} for "{queue}".'
            )
        serving = sorted(self.serving(queue), key=lambda agent: len(agent.queues))
        if count >= len(serving):
            like = serving[0] if serving else Agent(frozenset([queue]))
            return self.with_more(like, count - len(serving))
        others = [agent for agent in self.agents if queue not in agent.queues]
        relieved = [replace(agent, queues=agent.queues - {queue}) for agent in serving[count:]]
        agents = (*others, *serving[:count], *relieved)
        return replace(self, agents=tuple(agent for agent in agents if agent.queues))

    def monthly_usd(self, book: PriceBook) -> float:
        """The fixed price of its agents. One that serves several queues is paid for once."""
        prices = ([book.of(q).usd_per_month or 0.0 for q in agent.queues] for agent in self.agents)
        return math.fsum(map(max, prices))


@dataclass(frozen=True)
class Fleet:
    pools: tuple[Pool, ...] = ()

    @cached_property
    def _by_queue(self) -> dict[str, Pool]:
        return {queue: pool for pool in self.pools for queue in pool.queues}

    def pool_of(self, queue: str) -> Pool:
        return self._by_queue.get(queue) or Pool((queue,), "elastic")

    @property
    def agents(self) -> list[Agent]:
        return [agent for pool in self.pools for agent in pool.agents]

    @cached_property
    def limited(self) -> set[str]:
        """The queues that are not elastic."""
        return {queue for agent in self.agents for queue in agent.queues}

    def agents_of(self, queue: str) -> int | None:
        """How many agents can take the queue's jobs. None if it is elastic."""
        return len(self.pool_of(queue).serving(queue)) or None

    def with_agents(self, counts: Mapping[str, int]) -> "Fleet":
        """With that many agents able to take each queue's jobs."""
        fleet = self
        # Twice, since one queue's new machines may serve another of these queues too.
        for queue, count in sorted(counts.items()) * 2:
            pool = fleet.pool_of(queue)
            others = (each for each in fleet.pools if each is not pool)
            fleet = Fleet((*others, pool.with_agents(queue, count)))
        return fleet

    def startups(self, queues: Iterable[str], runnable: Floats, waits: Floats) -> Floats:
        """The part of each real job's wait that no load explains, and no agent would shorten.

        That is all of it where an agent was free for most of the wait, and else its pool's usual.
        """
        startups = np.array(waits, dtype=float)
        for queue, rows in rows_by_name(queues).items():
            pool = self.pool_of(queue)
            own = startups[rows]
            queued = np.isnan(own)
            if clock := pool.full.get(queue):
                queued |= clock.between(runnable[rows], runnable[rows] + own) > own / 2
            startups[rows] = np.where(queued, np.fmin(own, pool.startup_seconds), own)
        return startups

    def monthly_usd(self, book: PriceBook, queues: Iterable[str]) -> float:
        """The fixed price of the own machines in the pools of these queues."""
        wanted = set(queues)
        pools = (pool for pool in self.pools if not wanted.isdisjoint(pool.queues))
        return math.fsum(pool.monthly_usd(book) for pool in pools)
