"""A step of a real build, as it would have run after a change.

The model says how a step's work spreads over shards and queues. The build says how much work
there was that day, how long its jobs waited, and which were retried.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import median

from explorer.core.changes import StepChange
from explorer.predict.history import Run
from explorer.predict.model import Model
from explorer.predict.options import Load, Overrides, Placement, place
from explorer.predict.profile import Profile, profile
from explorer.replay.build import Build, Job, Shard, Step, span_seconds
from explorer.replay.outcome import usual_waits
from explorer.replay.planned import spreads_of

# What a change's splitter, setup and dropped tests mean for a step that runs as the profile says.
Overrider = Callable[[Profile, StepChange], Overrides]


@dataclass(frozen=True)
class Template:
    """One step of one build, placed on a queue and ready to be cut into shards."""

    step: Step
    placement: Placement
    learned: bool  # from passed runs; otherwise from this one run, whatever its end
    wait_seconds: float | None  # on another queue; None keeps each job's own
    patterns: Sequence[tuple[Shard, float]]  # each shard and its whole run's time, longest first
    setup_share: float  # of the usual setup and the usual work, what this run got through
    work_share: float

    def shards(self, count: int) -> tuple[Shard, ...]:
        loads = self.placement.job_loads(count)
        if count == len(self.patterns) and not self._is_resplit():
            seconds = self._each_its_own(loads)
        else:
            setup, work = loads[0].setup_seconds * self.setup_share, self.work_share
            seconds = [setup + (load.shared_seconds + load.test_seconds) * work for load in loads]
            seconds.sort(reverse=True)
        old = len(self.patterns)
        shards = [
            tuple(self._scaled(job, time, whole) for job in attempts)
            for time, (attempts, whole) in zip(seconds, self.patterns, strict=False)
        ]
        # A further shard waits as one of today's did, and passes at once. Most are alike.
        for index in range(old, count):
            if index >= 2 * old and seconds[index] == seconds[index - old]:
                shards.append(shards[index - old])
            else:
                first = shards[index % old][0]
                shards.append((Job(seconds[index], *first[1:3], "passed", first.manual),))
        return tuple(shards)

    def changed(self, count: int) -> Step:
        option = self.placement.option(count)
        return self.step._replace(
            queue=option.queue,
            shards=self.shards(count),
            basis=option.basis if self.learned else "assumed",
            spread=spreads_of(option),
        )

    def _is_resplit(self) -> bool:
        return self.placement.overrides.even or self.placement.overrides.split is not None

    def _each_its_own(self, loads: Sequence[Load]) -> list[float]:
        paid = self.placement.today_setup_seconds
        works = [max(0.0, whole - paid) for _, whole in self.patterns]
        total = sum(load.shared_seconds + load.test_seconds for load in loads) * self.work_share
        works = works if any(works) else [1.0] * len(works)
        pace = total / sum(works)
        return [loads[0].setup_seconds * self.setup_share + work * pace for work in works]

    def _scaled(self, job: Job, seconds: float, whole: float) -> Job:
        wait = job.wait_seconds if self.wait_seconds is None else self.wait_seconds
        if job.state == "timed_out":  # a hang lasts until the timeout, however small the shard
            seconds = job.seconds
        elif whole:
            seconds *= job.seconds / whole
        return Job(seconds, wait, job.delay_seconds, job.state, job.manual)


class Editor:
    """Applies changes to the steps of a pipeline's builds."""

    def __init__(self, model: Model, overrider: Overrider, waits: Mapping[str, float]) -> None:
        self.model, self._overrider, self._waits = model, overrider, waits
        self._placements: dict[tuple[str, StepChange], Placement] = {}
        self._own_waits: dict[Build, dict[str, float]] = {}

    def apply(self, build: Build, step: Step, change: StepChange, *, ranges: bool = True) -> Step:
        if change.remove:
            return step._replace(shards=())
        change = effective(step, change)
        same = not (change.shards or change.queue or change.splitter or change.drop_tests)
        if same or not step.shards:
            return step
        template, count = self.template(build, step, change), change.shards or len(step.shards)
        if ranges:
            return template.changed(count)
        return step._replace(queue=template.placement.queue, shards=template.shards(count))

    def template(self, build: Build, step: Step, change: StepChange) -> Template:
        """For an effective change. Of its shard count, it matters only whether there is one."""
        usual = self.model.profiles.get(step.name, {}).get(step.queue)
        if change.drop_tests and usual and usual.shards != len(step.shards):
            change = replace(change, shards=len(step.shards))  # today's split does not fit it
        wholes = [_whole_seconds(shard, usual) for shard in step.shards]
        placement = self._placed(usual, change) if usual and not usual.is_too_fast else None
        learned = bool(placement and placement.today.work_seconds(placement.today_setup_seconds))
        if not placement or not learned:
            placement = self._placed_by_itself(step, wholes, change)
        setup = placement.today_setup_seconds
        paid = sum(min(setup, whole) for whole in wholes)
        work = placement.today.work_seconds(setup)
        setup_share = paid / (setup * len(wholes)) if setup else 1.0
        work_share = (sum(wholes) - paid) / work if work else 1.0
        if placement.anchor.queue != step.queue:
            # Its runs on the new queue beat a slow day on the old. An early failure stays early.
            passed = all(shard[-1].state == "passed" for shard in step.shards)
            setup_share, work_share = (1.0, 1.0) if passed else (setup_share, min(1.0, work_share))
        patterns = sorted(zip(step.shards, wholes, strict=True), key=_longest, reverse=True)
        return Template(
            step=step,
            placement=placement,
            learned=learned or usual is not None,
            wait_seconds=self._wait(build, step, change.queue) if change.queue else None,
            patterns=patterns,
            setup_share=setup_share,
            work_share=work_share,
        )

    def _placed(self, today: Profile, change: StepChange) -> Placement:
        key = today.queue, replace(change, shards=change.shards and 1)
        if key not in self._placements:
            self._placements[key] = self._place(self.model, today, change)
        return self._placements[key]

    def _placed_by_itself(self, step: Step, wholes: list[float], change: StepChange) -> Placement:
        known = self.model.profiles.get(step.name, {})
        run = Run(step.name, step.queue, "", 0, None, True, tuple(wholes))
        own = profile([run], self.model.queue_setups.get(step.queue), {})
        if change.setup is not None:
            change = replace(change, setup=min(change.setup, own.wall_seconds))
        model = replace(self.model, profiles={step.name: {**known, step.queue: own}})
        return self._place(model, own, change)

    def _place(self, model: Model, today: Profile, change: StepChange) -> Placement:
        return place(model, today, change.queue or today.queue, self._overrider(today, change))

    def _wait(self, build: Build, step: Step, queue: str) -> float:
        """As long as others waited on that queue: in this build, or else lately."""
        if build not in self._own_waits:
            self._own_waits[build] = {**self._waits, **usual_waits([build])}
        wait = self._own_waits[build].get(queue)
        return median(shard[0].wait_seconds for shard in step.shards) if wait is None else wait


def effective(step: Step, change: StepChange) -> StepChange:
    """The change, less what is true of the step already."""
    stays = change.queue == step.queue
    return replace(
        change,
        shards=None if change.shards == len(step.shards) else change.shards,
        queue=None if stays else change.queue,
        speed=None if stays else change.speed,
    )


def _whole_seconds(shard: Shard, usual: Profile | None) -> float:
    """What the shard's tests take when they run to their end, as far as its attempts tell."""
    if shard[-1].state == "passed":
        return shard[-1].seconds
    ended = [job.seconds for job in shard if job.state != "timed_out"]
    return max(ended, default=usual.machine_seconds / usual.shards if usual else shard[-1].seconds)


def _longest(pattern: tuple[Shard, float]) -> tuple[int, float]:
    return len(pattern[0]), span_seconds([pattern[0]], waits=False)
