"""The store's pools of agents, for the questions that simulate waits."""

from collections.abc import Iterable
from datetime import datetime

import numpy as np

from explorer.model.fleet import dispatch
from explorer.model.fleet.demand import Demand
from explorer.model.fleet.learning import learn
from explorer.model.fleet.pools import Fleet
from explorer.model.fleet.sizing import Sizing
from explorer.model.step.prediction import Prediction
from explorer.questions.workspace import Workspace
from explorer.store import demand

Queues = frozenset[str] | None  # None for all


def demand_of(space: Workspace, until: datetime | None = None, queues: Queues = None) -> Demand:
    return space.ask(demand.latest, until, queues)


def fleet_of(space: Workspace, until: datetime | None = None, queues: Queues = None) -> Fleet:
    return space.remember(
        ("fleet", until, queues), lambda: learn(demand_of(space, until, queues), space.prices())
    )


def sizings(space: Workspace, traffic: float = 1.0) -> list[Sizing]:
    """One for each pool that has run jobs, the one whose jobs waited the most first."""

    def compute() -> list[Sizing]:
        jobs = demand_of(space)
        started = ~np.isnan(jobs.start)
        pools = (pool for pool in fleet_of(space).pools if started[jobs.rows_on(pool.queues)].any())
        found = (Sizing(pool, jobs, 1.0 if pool.is_elastic else traffic) for pool in pools)
        return sorted(found, key=lambda each: -np.nansum(each.history.waits))

    return space.remember(("sizings", traffic), compute)


class StepPools:
    """The pools that one step runs on or may move to. The rest of the fleet is not loaded."""

    def __init__(self, space: Workspace, pipeline: str, step: str, queues: Iterable[str]) -> None:
        wanted = frozenset({*queues, *space.prices().plan_queues()})
        linked = space.ask(demand.linked_queues, pipeline, step, wanted)
        self.fleet = fleet_of(space, queues=linked)
        self._jobs = demand_of(space, queues=linked)
        self._own = np.flatnonzero((self._jobs.step == step) & (self._jobs.pipeline == pipeline))
        self._usual_waits = space.ask(demand.usual_waits)

    def waits(self, prediction: Prediction) -> dispatch.StepWaits | None:
        """With the step as predicted. None if its queue has neither waits nor a limit."""
        queue, seconds = prediction.queue, prediction.job_seconds
        usual = self._usual_waits.get(queue)
        if usual is None and not self.fleet.agents_of(queue):
            return None
        if len(self._own):
            return dispatch.among_others(self.fleet, self._jobs, self._own, queue, seconds)
        return dispatch.alone(self.fleet, queue, seconds, usual or 0.0)
