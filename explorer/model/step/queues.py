"""A step on a queue: whose runs its figures start from, and how they carry over."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from statistics import median
from typing import NamedTuple

from explorer.core.changes import StepChange
from explorer.core.estimate import Basis, Estimate, Spread, log_ratio
from explorer.model import series
from explorer.model.evidence import OWN_CASES, Priors, shrink_estimate
from explorer.model.prices.prices import PriceBook
from explorer.model.step import naming
from explorer.model.step.baseline import Baseline
from explorer.model.step.history import Run, side_by_side
from explorer.model.step.model import ByQueue, Speed
from explorer.model.step.phases import AS_GIVEN, OTHER, Phase, phases_of, typical_phases
from explorer.model.step.prediction import LessMemory
from explorer.model.step.profile import Profile
from explorer.model.step.setups import Setup

_REFERENCE_CORES = 4  # a parallel share, the part that more cores divide, is stated for so many
_LONG_ENOUGH_SECONDS = 30  # a shorter phase's times are mostly noise
_WHOLE = ""  # the name under which all of a job's work is compared

_OWN = "from its own runs on two sizes"
_PIPELINE = "from other steps' runs on two sizes"
_PRIOR = "assumed from published changes of cores"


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
    names = {phase.name for phase in phases_of(profile, setup, untold)}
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
    if resized := _resized(today, queue, book):
        if is_same_kind:
            return resized
        source, spread = f"{resized.source}; a core is assumed as fast", learned.spread
        whole = resized.spread + spread
        return replace(resized, basis="assumed", source=source, spread=whole, shared=spread)
    service = book.of(here).service
    is_relabelled = is_same_kind and service and service == book.of(queue).service
    if is_relabelled and learned.is_unknown:
        return replace(learned, spread=model.priors.step_scatter, shared=model.priors.step_scatter)
    return learned


def drift(today: Profile, earlier: Profile) -> float:
    """The log of how far the step's level on today's queue has shifted since it ran on another."""
    runs, position = today.sound_runs, earlier.runs[-1].position
    if today.is_too_fast:
        return 0.0
    levels = series.levels([run.work_seconds(today.setup.seconds) for run in runs])
    then = min(range(len(runs)), key=lambda index: abs(runs[index].position - position))
    return log_ratio(levels[-1], levels[then])


class _Measured(NamedTuple):
    share: float
    runs: int  # on the size that has fewer


def _resized(baseline: Baseline, queue: str, book: PriceBook) -> Speed | None:
    """What more or fewer cores do to each phase, by Amdahl's law, if each core is as fast.

    None unless the sizes are known and differ.
    """
    model, today, phases = baseline.model, baseline.profile, baseline.phases
    old, new = book.of(today.queue).cores, book.of(queue).cores
    if not old or not new or old == new:
        return None
    tried = model.on_any_runner(today.step)
    own = _measured_shares(tried, book, new)
    others = [
        _measured_shares(queues, book, new) for queues in model.on_several_queues if queues != tried
    ]
    has_phases = any(phase.is_recorded for phase in phases)
    shares, by_source = [], dict.fromkeys((_PRIOR, _PIPELINE, _OWN), 0.0)
    for phase in phases:
        name = phase.name if has_phases else _WHOLE
        share, source = _prior_share(phase, model.priors), _PRIOR
        # What lies outside any phase differs from step to step.
        if seen := [step[name].share for step in others if name in step and name != OTHER]:
            share, source = shrink_estimate(Estimate.of(seen), len(seen), share), _PIPELINE
        if name in own:
            cases = OWN_CASES * own[name].runs
            share, source = shrink_estimate(Estimate.of([own[name].share]), cases, share), _OWN
        shares.append(share)
        by_source[source] += phase.seconds

    def factors(shares: Sequence[float]) -> tuple[float, ...]:
        return tuple(_amdahl(share, new) / _amdahl(share, old) for share in shares)

    def overall(shares: Sequence[float]) -> float:
        work = sum(phase.seconds for phase in phases)
        scaled = sum(p.seconds * by for p, by in zip(phases, factors(shares), strict=True))
        return scaled / work if work else 1.0

    expected = [share.expected for share in shares]
    ends = overall([share.low for share in shares]), overall([share.high for share in shares])
    source = max(by_source, key=by_source.__getitem__)  # of equals, the weakest
    basis: Basis = "assumed" if source == _PRIOR else "estimated"
    words, factor = f"{old} to {new} cores, {source}", overall(expected)
    return Speed(factor, basis, words, Spread.between(factor, *ends), by_phase=factors(expected))


def _amdahl(share: float, cores: int) -> float:
    return 1 - share + share * _REFERENCE_CORES / cores


def _parallel_share(ratio: float, few: int, many: int) -> float:
    """The parallel share of work that takes `ratio` times as long on `many` cores as on `few`."""
    share = min(max((1 - ratio) / (1 - few / many), 0.0), 1.0)
    parallel = share * few / _REFERENCE_CORES
    return parallel / (1 - share + parallel)


def _prior_share(phase: Phase, priors: Priors) -> Estimate:
    kind = naming.kind_of_phase(phase.name) if phase.is_recorded else "unknown"
    if kind == "transfer":
        return Estimate(0.0, 0.0, priors.parallel_share.expected)
    return priors.compile_share if kind == "compile" else priors.parallel_share


def _measured_shares(queues: ByQueue, book: PriceBook, near_cores: int) -> dict[str, _Measured]:
    """By phase, from the two sizes of one kind of machine that lie nearest to `near_cores`."""
    sizes = sorted((cores, queue) for queue in queues if (cores := book.of(queue).cores))
    pairs = sorted(
        combinations(sizes, 2),
        key=lambda pair: sum(abs(math.log(cores / near_cores)) for cores, _ in pair),
    )
    for (few, small), (many, large) in pairs:
        if few == many or not book.is_same_kind(small, large):
            continue
        if near := side_by_side(queues[small].sound_runs, queues[large].sound_runs):
            slow = _phase_times(near[0], queues[small])
            fast = _phase_times(near[1], queues[large])
            return {
                name: _Measured(
                    _parallel_share(fast[name] / seconds, few, many), min(map(len, near))
                )
                for name, seconds in slow.items()
                if name in fast and seconds >= _LONG_ENOUGH_SECONDS
            }
    return {}


def _phase_times(runs: Sequence[Run], profile: Profile) -> dict[str, float]:
    """The machine time of each phase, and of all the work."""
    shards, work = runs[0].shards, median(run.work_seconds(profile.setup.seconds) for run in runs)
    phases = typical_phases([run for run in runs if run.shards == shards])
    times = {phase.name: phase.seconds * shards for phase in phases}
    rest = work - sum(phase.seconds * shards for phase in phases if not phase.in_setup)
    return {**times, OTHER: rest, _WHOLE: work} if phases else {_WHOLE: work}
