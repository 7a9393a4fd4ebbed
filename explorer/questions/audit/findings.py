"""What in a definition has gone stale, set against what the store has seen run."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from explorer.definitions.definition import DefinedStep, Definition
from explorer.definitions.records import Records
from explorer.providers.vllm.eligibility import obstacle
from explorer.questions.audit.comments import Disabled, disabled
from explorer.questions.audit.queries import Endings

TIGHT = 0.85  # of the timeout, reached by a passed job
LOOSE = 4  # times the slowest job
LOOSE_BY_SECONDS = 1_800
HEADROOM = 1.5
RUNS_SEEN, ENOUGH_RUNS = 20, 3


@dataclass(frozen=True)
class Timeout:
    step: DefinedStep
    verdict: Literal["too_tight", "too_loose"]
    slowest_seconds: float
    timed_out: int

    @property
    def suggested_seconds(self) -> float:
        return max(1, math.ceil(self.slowest_seconds * HEADROOM / 300)) * 300.0


@dataclass(frozen=True)
class Activity:
    """What recent builds ran."""

    records: Records
    endings: Mapping[str, Mapping[str, Endings]]  # by pipeline, for each step that has run
    queues: Collection[str]

    def of(self, step: DefinedStep) -> Endings | None:
        return self.endings[self.records.pipeline_of(step)].get(self.records.names[step] or "")


@dataclass(frozen=True)
class Audit:
    definition: Definition
    obstacles: Mapping[str, str | None]  # by key; a mirror follows its step, and is not counted
    disabled: list[Disabled]
    never_run: list[DefinedStep] | None = None  # None with no store
    idle_queues: dict[str, list[str]] | None = None  # with the keys on each
    timeouts: list[Timeout] | None = None


def audit(definition: Definition, activity: Activity | None) -> Audit:
    steps = definition.jobs.values()
    obstacles = {step.key: obstacle(step) for step in steps if not step.mirror_of}
    comments = list(disabled(definition))
    if activity is None:
        return Audit(definition, obstacles, comments)
    idle: dict[str, list[str]] = {}
    for step in steps:
        queues = step.queue, step.queue_on(True), *step.event_queues.values()
        if step.is_queue_known and not any(queue in activity.queues for queue in queues):
            idle.setdefault(step.queue, []).append(step.key)
    never = [step for step in steps if not activity.of(step)]
    return Audit(
        definition, obstacles, comments, never, idle, list(_timeouts(definition, activity))
    )


def _timeouts(definition: Definition, activity: Activity) -> Iterator[Timeout]:
    """The cells of a matrix share a timeout, so the slowest of them speaks for all."""
    slowest: dict[tuple[str, float], tuple[DefinedStep, list[float]]] = {}
    timed_out: Counter[tuple[str, float]] = Counter()
    for step in definition.jobs.values():
        profile, limit = activity.records.profile(step), step.timeout_seconds
        if not profile or not limit or profile.queue not in (step.queue, step.trunk_queue):
            continue
        # A timeout is per job, so runs with another count of shards say nothing about it.
        shards = profile.shards if step.automatic_shard else step.shards
        walls = [run.wall_seconds for run in profile.sound_runs if run.shards == shards]
        if not (walls := walls[-RUNS_SEEN:]):
            continue
        shared = step.matrix_key or step.key, limit
        if ended := activity.of(step):
            timed_out[shared] += ended.timed_out + sum(s >= limit for s in ended.canceled_seconds)
        if shared not in slowest or max(walls) > max(slowest[shared][1]):
            slowest[shared] = step, walls
    for shared, (step, walls) in slowest.items():
        longest, limit = max(walls), shared[1]
        is_loose = limit >= max(LOOSE * longest, longest + LOOSE_BY_SECONDS)
        if longest >= TIGHT * limit:
            yield Timeout(step, "too_tight", longest, timed_out[shared])
        elif is_loose and len(walls) >= ENOUGH_RUNS:
            yield Timeout(step, "too_loose", longest, timed_out[shared])
