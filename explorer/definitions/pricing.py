"""The steps that a trigger runs, as a build to replay."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from explorer.core.estimate import Basis
from explorer.definitions.definition import DefinedStep, Definition
from explorer.definitions.eligibility import obstacle
from explorer.definitions.enrollment import shards_for
from explorer.definitions.records import Records
from explorer.definitions.work import Work
from explorer.predict.options import Overrides
from explorer.replay.build import Build
from explorer.replay.outcome import Outcome, Workload, outcome
from explorer.replay.planned import Planned, planned_build


@dataclass(frozen=True)
class Figures:
    shards: int
    wall_seconds: float
    machine_seconds: float
    cost_usd: float | None
    basis: Basis


@dataclass(frozen=True)
class Total:
    machine_seconds: float
    cost_usd: float | None  # None if all of it is unpriced
    unpriced_seconds: float


@dataclass(frozen=True, eq=False)
class Forecast:
    """Every step of a definition as it would run. One that the store cannot tell of is left out.

    That keeps a step on a dead queue from counting as spend. Those in `assumed` are taken for their
    queue's median step instead, so that a new step is not free.
    """

    definition: Definition
    records: Records
    on_trunk: bool
    work: Mapping[str, Work]
    assumed: Collection[str] = ()
    twin: "Forecast | None" = None  # of the other branch, where nearly every step is the same

    def on_other_branch(self) -> "Forecast":
        return replace(self, on_trunk=not self.on_trunk, twin=self)

    @cached_property
    def _build(self) -> Build:
        return self._built(self.definition.steps.values())

    def _built(self, steps: Iterable[DefinedStep]) -> Build:
        planned = [replace(self._plan(step), label=step.key) for step in steps]
        return planned_build(planned, self.records.model, self.records.waits)

    @cached_property
    def figures(self) -> dict[str, Figures]:
        if self.twin is None:
            return self._figures(self._build)
        differing = (step for step in self.definition.jobs.values() if step.trunk_queue)
        return self.twin.figures | self._figures(self._built(differing))

    def _figures(self, build: Build) -> dict[str, Figures]:
        guessed = {key for key, work in self.work.items() if work.guessed}
        return {
            step.name: Figures(
                len(step.shards),
                max(step.job_seconds),
                sum(step.job_seconds),
                self.records.book.cost_usd(step.queue, step.job_seconds),
                "assumed" if step.name in guessed else step.basis,
            )
            for step in build.steps
            if step.shards
        }

    def total(self, keys: Collection[str]) -> Total:
        known = [self.figures[key] for key in sorted(keys) if key in self.figures]
        costs = [each.cost_usd for each in known if each.cost_usd is not None]
        return Total(
            sum(each.machine_seconds for each in known),
            sum(costs) if costs or not known else None,
            sum(each.machine_seconds for each in known if each.cost_usd is None),
        )

    def outcome(self, keys: Collection[str]) -> Outcome:
        """The replay of a build that runs `keys`."""
        steps = (s if s.name in keys else s._replace(shards=()) for s in self._build.steps)
        return outcome(Workload([replace(self._build, steps=tuple(steps))], self.records.book))

    def _plan(self, step: DefinedStep) -> Planned:
        queue = step.queue_on(self.on_trunk)
        planned = Planned(step.key, "", queue, 0, step.needs)
        if step.kind != "job":
            return planned
        if not (work := self.work.get(step.key) or self._usual(step)):
            return replace(planned, shards=step.shards * (step.key in self.assumed))
        profile = work.profile
        planned = replace(planned, step=profile.step, shards=step.shards, work=work.share)
        if not step.automatic_shard or obstacle(step):
            return planned
        timed = self.records.timed(profile.step, profile.queue)
        if (shards := shards_for(profile, timed, work.share)) == 1:
            return planned
        overrides = timed.overrides if timed else Overrides(even=True)
        return replace(planned, shards=shards, overrides=overrides)

    def _usual(self, step: DefinedStep) -> Work | None:
        if profile := self.records.profile(step):
            return Work(profile)
        mirrored = self.definition.steps.get(step.mirror_of)
        if mirrored and step.key in self.assumed:
            return self.work.get(mirrored.key) or self._usual(mirrored)
        return None
