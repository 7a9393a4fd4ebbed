"""What a store knows of a definition's steps."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median
from typing import TYPE_CHECKING, Literal

from explorer.core.groups import grouped
from explorer.definitions.definition import DefinedStep, Definition
from explorer.definitions.sharding import Sharding
from explorer.model.step.baseline import Baseline
from explorer.model.step.history import Run
from explorer.model.step.predictor import Predictor
from explorer.model.step.profile import Profile
from explorer.store.step_index import Found, StepIndex

if TYPE_CHECKING:
    from explorer.model.forecast.history import History
    from explorer.model.forecast.observed import Defined

CLEARLY_SHORTER = 0.8  # of another job's time: more than jobs that do the same differ by
ENOUGH_RUNS = 3

# With `partly_split` only some commands split, and with `wrong_total` they name another count.
SplitProblem = Literal["not_split", "cannot_tell", "partly_split", "wrong_total"]


def stored_name(index: StepIndex, pipeline: str, step: DefinedStep) -> str | None:
    """The store's step that has this one's name, or else its key."""
    for name in (step.name, *step.other_names) if step.matrix_key else (step.name, step.key):
        found = index.find(name, pipeline)
        # A step called "Models 2" is not the second shard of "Models".
        if isinstance(found, Found) and found.shard is None:
            return found.step
    return None


def stored_names(
    index: StepIndex, pipeline: str, steps: Iterable[DefinedStep]
) -> dict[DefinedStep, str | None]:
    """Of one definition's steps. A name that one has exactly is not another's by a loose match."""
    found = {step: stored_name(index, pipeline, step) for step in steps}
    exact = {(step.workflow, name) for step, name in found.items() if name == step.name}
    return {
        step: None if name != step.name and (step.workflow, name) in exact else name
        for step, name in found.items()
    }


@dataclass(frozen=True, eq=False)
class Records:
    definitions: Sequence[Definition]  # that are asked about, the oldest first
    pipelines: Mapping[str, str]  # the store's, by workflow; the one that fits best is first
    predictors: Callable[[str], Predictor]  # of a pipeline
    runs: Callable[[str], Sequence[Run]]  # likewise
    defined: Callable[[str], "Defined | None"]  # likewise, by the oldest definition
    histories: Callable[[str], "History"]  # likewise, as that would run it
    index: StepIndex
    default_branch: str | None = None

    @property
    def pipeline(self) -> str:
        return next(iter(self.pipelines.values()))

    def pipeline_of(self, step: DefinedStep) -> str:
        """A workflow that has never run borrows from the first."""
        return self.pipelines.get(step.workflow) or self.pipeline

    def predictor_of(self, step: DefinedStep) -> Predictor:
        return self.predictors(self.pipeline_of(step))

    @cached_property
    def steps(self) -> list[DefinedStep]:
        return [step for each in self.definitions for step in each.jobs.values()]

    @cached_property
    def names(self) -> dict[DefinedStep, str | None]:
        found: dict[DefinedStep, str | None] = dict.fromkeys(self.steps)
        for each in self.definitions:
            for workflow, steps in grouped((s.workflow, s) for s in each.jobs.values()).items():
                if workflow in self.pipelines:
                    found |= stored_names(self.index, self.pipelines[workflow], steps)
        return found

    def profile(self, step: DefinedStep) -> Profile | None:
        """The step's runs on its queue, or else where it last ran."""
        if not (name := self.names[step]):
            return None
        model = self.predictor_of(step).model
        if not (queues := model.profiles.get(name)):
            return None
        return queues.get(step.queue) or queues.get(step.trunk_queue) or model.today(name)

    @cached_property
    def has_current(self) -> bool:
        return any(map(self.current_name, self.steps))

    def current_name(self, step: DefinedStep) -> str | None:
        """Its name there, if today's pipeline runs it."""
        name, pipeline = self.names[step] or step.name, self.pipelines.get(step.workflow)
        if pipeline not in self._with_jobs:
            return None
        return name if self.histories(pipeline).today.runs.get(name) else None

    @cached_property
    def _with_jobs(self) -> set[str]:
        """The pipelines that have more than test timings."""
        return {name for name in self.pipelines.values() if self.index.steps(name, with_jobs=True)}

    def baseline(self, step: DefinedStep) -> Baseline | None:
        profile = self.profile(step) if self.current_name(step) else None
        return self.predictor_of(step).baseline(profile.step, profile.queue) if profile else None

    def runs_as_defined(self, step: DefinedStep) -> bool:
        """Whether its latest runs, also on the default branch, have its queue and its shards."""
        if not (self.current_name(step) and (profile := self.profile(step))):
            return False
        now = self.predictor_of(step).model.today(profile.step)
        if profile.last_on_trunk == now.last_on_trunk:  # beside a namesake on another queue
            now = profile
        is_same = now.queue in (step.queue, step.trunk_queue) and now.shards == step.shards
        return is_same and now.last_on_trunk is not None

    def is_unsplit(self, step: DefinedStep) -> bool:
        """Whether it ran as several jobs that each ran all the tests."""
        if not (profile := self.profile(step)):
            return False
        as_run = self._as_run.get((self.pipeline_of(step), profile.step))
        return as_run is not None and as_run.kind == "none" and not _shows_split(profile)

    @cached_property
    def _as_run(self) -> dict[tuple[str, str], Sharding]:
        """For each of the store's steps, that of its first definition with the shards that ran."""
        found: dict[tuple[str, str], Sharding] = {}
        for step in self.steps:
            profile = self.profile(step) if step.shards > 1 else None
            if profile and profile.shards == step.shards:
                found.setdefault((self.pipeline_of(step), profile.step), step.sharding)
        return found

    def has_split(self, step: DefinedStep) -> bool:
        """Whether the runs of its commands show that they divide the work among their jobs."""
        profile = self.profile(step)
        if not profile or step.sharding.kind == "split":
            return False
        # The runs must be of this very script: earlier ones may have had shard flags.
        as_run = self._as_run.get((self.pipeline_of(step), profile.step))
        return as_run == step.sharding and profile.shards > 1 and _shows_split(profile)


def split_problem(step: DefinedStep, records: Records | None) -> SplitProblem | None:
    """Why its jobs do not share the tests as their number suggests, or may not."""
    if step.shards == 1 or (records and records.has_split(step)):
        return None
    sharding = step.sharding
    if sharding.kind != "split":
        return "not_split" if sharding.kind == "none" else "cannot_tell"
    if sharding.total not in (None, step.shards):
        return "wrong_total"
    return "partly_split" if sharding.command else None


def _shows_split(profile: Profile) -> bool:
    return _shortens_with_shards(profile.sound_runs) or _shards_differ(profile.runs)


def _shortens_with_shards(runs: Sequence[Run]) -> bool:
    by_count = grouped((run.shards, run.machine_seconds / run.shards) for run in runs)
    if len(by_count) < 2:
        return False
    return median(by_count[max(by_count)]) <= CLEARLY_SHORTER * median(by_count[min(by_count)])


def _shards_differ(runs: Sequence[Run]) -> bool:
    """Whether the same shard is the short one run after run, which chance would not make it."""
    if len(runs) < ENOUGH_RUNS:
        return False
    by_shard = zip(*(run.shard_seconds for run in runs), strict=True)
    usual = [median(seconds) for seconds in by_shard]
    return min(usual) <= CLEARLY_SHORTER * max(usual)
