"""A step on a queue: whose runs its figures start from, and how they carry over."""

import math
from dataclasses import dataclass, replace

from explorer.core.changes import StepChange
from explorer.core.estimate import Spread, log_ratio
from explorer.model import series
from explorer.model.prices.prices import PriceBook
from explorer.model.step import cores
from explorer.model.step.baseline import Baseline
from explorer.model.step.phases import AS_GIVEN, phases_of
from explorer.model.step.prediction import LessMemory
from explorer.model.step.profile import Profile
from explorer.model.step.setups import Setup
from explorer.model.step.speeds import Speed


@dataclass(frozen=True)
class OnQueue:
    queue: str
    anchor: Baseline  # what the figures start from: its runs on `queue` if it has any, else today's
    setup: Setup  # on `queue`
    noise: Spread
    pace: float = 1.0  # the time of its work on `queue`, as a multiple of the anchor's
    speed: Speed | None = None  # None where the anchor is on `queue`
    less_memory: LessMemory | None = None

    @property
    def is_resized(self) -> bool:
        return bool(self.speed and self.speed.by_phase)

    @property
    def factors(self) -> tuple[float, ...]:
        """Each phase's time on `queue`, as a multiple of the anchor's."""
        if self.speed and self.speed.by_phase:
            return self.speed.by_phase
        return tuple(1.0 if phase.in_setup else self.pace for phase in self.anchor.phases)


def carried_over(today: Baseline, change: StepChange, book: PriceBook) -> OnQueue:
    model, profile = today.model, today.profile
    queue = change.queue or profile.queue
    if queue == profile.queue:
        return OnQueue(queue, today, today.setup, model.spread(profile))
    tried = model.on_any_runner(profile.step)
    if queue in tried and not tried[queue].is_too_fast and change.speed is None:
        # Its runs there, moved by as much as its level here has moved since.
        anchor, moved = _anchored(today, tried[queue]), math.exp(drift(profile, tried[queue]))
        noise = model.spread(tried[queue]) + Spread.between(moved, 1)
        return OnQueue(queue, anchor, anchor.setup, noise, moved)
    speed = _speed(today, queue, change.speed, book)
    anchor, setup = _setups(today, queue, speed)
    less_memory = _less_memory(book, queue, {profile.queue, *tried})
    return OnQueue(queue, anchor, setup, model.spread(profile), speed.factor, speed, less_memory)


def _anchored(today: Baseline, profile: Profile) -> Baseline:
    """The step on another queue, where it may lack a phase that the user gave a role."""
    setup = today.setup if today.setup.is_given else profile.setup
    untold = replace(today.roles, repeats=(), splits=())
    names = {phase.name for phase in phases_of(profile, setup.seconds, untold)}
    told = [phase for phase in today.phases if phase.reason == AS_GIVEN and phase.name in names]
    roles = replace(
        untold,
        repeats=tuple(phase.name for phase in told if phase.role == "repeats"),
        splits=tuple(phase.name for phase in told if phase.role == "splits"),
    )
    return Baseline(today.model, profile, setup, roles)


def _setups(today: Baseline, queue: str, speed: Speed) -> tuple[Baseline, Setup]:
    """Today's step with the setup that it leaves behind, and the one that it pays on `queue`."""
    # A setup that was measured with the step's phases is its own, and moves with it.
    if today.setup.is_given or speed.by_phase or today.has_phases:
        return today, today.setup
    profile, known = today.profile, today.model.queue_setups
    if speed.basis == "estimated" and {queue, profile.queue} <= known.keys():
        # The speed was learned with each queue's setup taken out, so the rest moves with it.
        left = known[profile.queue].at_most(profile.shard_seconds[-1])
        return replace(today, setup=left), known[queue]
    if today.setup.basis == "assumed":
        return today, today.setup
    return today, known.get(queue, replace(today.setup, source=f"as on {profile.queue}"))


def _less_memory(book: PriceBook, queue: str, passed_on: set[str]) -> LessMemory | None:
    gb = book.of(queue).memory_gb
    least = min(filter(None, (book.of(name).memory_gb for name in passed_on)), default=None)
    return LessMemory(gb, least) if gb and least and gb < least else None


def _speed(today: Baseline, queue: str, given: float | None, book: PriceBook) -> Speed:
    if given is not None:
        return Speed(given, "assumed", AS_GIVEN, Spread())
    model, here = today.model, today.profile.queue
    learned, is_same_kind = model.speed(here, queue), book.is_same_kind(here, queue)
    if not is_same_kind and not learned.is_unknown:
        return learned
    if resized := cores.resized(today, queue, book):
        if is_same_kind:
            return resized
        source, spread = f"{resized.source}; a core is assumed as fast", resized.spread
        return replace(resized, basis="assumed", source=source, spread=spread + learned.spread)
    service = book.of(here).service
    is_relabelled = is_same_kind and service and service == book.of(queue).service
    if is_relabelled and learned.is_unknown:
        return replace(learned, spread=model.priors.step_scatter)
    return learned


def drift(today: Profile, earlier: Profile) -> float:
    """The log of how far the step's level on today's queue has shifted since it ran on another."""
    runs, position = today.sound_runs, earlier.runs[-1].position
    if today.is_too_fast:
        return 0.0
    levels = series.levels([run.work_seconds(today.setup.seconds) for run in runs])
    then = min(range(len(runs)), key=lambda index: abs(runs[index].position - position))
    return log_ratio(levels[-1], levels[then])
