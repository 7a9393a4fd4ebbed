"""What more or fewer cores do to each phase of a step, by Amdahl's law.

A parallel share is the part of some work that more cores divide, stated for a machine of four.
"""

import math
from collections.abc import Sequence
from itertools import combinations
from statistics import median
from typing import NamedTuple

from explorer.core.estimate import Basis, Estimate, Spread
from explorer.model.evidence import OWN_CASES, Priors, shrink_estimate
from explorer.model.prices.prices import PriceBook
from explorer.model.step import work_kinds
from explorer.model.step.baseline import Baseline
from explorer.model.step.history import Run, side_by_side
from explorer.model.step.model import ByQueue
from explorer.model.step.phases import OTHER, Phase, typical_phases
from explorer.model.step.profile import Profile
from explorer.model.step.speeds import Speed

_REFERENCE_CORES = 4
_LONG_ENOUGH_SECONDS = 30  # a shorter phase's times are mostly noise
_WHOLE = ""  # the name under which all of a job's work is compared

_OWN = "from its own runs on two sizes"
_PIPELINE = "from other steps' runs on two sizes"
_PRIOR = "assumed from published changes of cores"


class _Measured(NamedTuple):
    share: float
    runs: int  # on the size that has fewer


def resized(baseline: Baseline, queue: str, book: PriceBook) -> Speed | None:
    """None unless the sizes are known and differ. It takes one core to be as fast as another."""
    model, today, phases = baseline.model, baseline.profile, baseline.phases
    old, new = book.of(today.queue).cores, book.of(queue).cores
    if not old or not new or old == new:
        return None
    tried = model.on_any_runner(today.step)
    own = _measured(tried, book, new)
    others = [_measured(queues, book, new) for queues in model.on_several_queues if queues != tried]
    has_phases = any(phase.is_recorded for phase in phases)
    shares, by_source = [], dict.fromkeys((_OWN, _PIPELINE, _PRIOR), 0.0)
    for phase in phases:
        name = phase.name if has_phases else _WHOLE
        share, source = _prior(phase, model.priors), _PRIOR
        # What lies outside any phase differs from step to step.
        if seen := [step[name].share for step in others if name in step and name != OTHER]:
            share, source = shrink_estimate(Estimate.of(seen), len(seen), share), _PIPELINE
        if name in own:
            cases = OWN_CASES * own[name].runs
            share, source = shrink_estimate(Estimate.of([own[name].share]), cases, share), _OWN
        shares.append(share)
        by_source[source] += phase.seconds

    def factors(shares: Sequence[float]) -> tuple[float, ...]:
        return tuple(_time(share, new) / _time(share, old) for share in shares)

    def overall(shares: Sequence[float]) -> float:
        work = sum(phase.seconds for phase in phases)
        scaled = sum(p.seconds * by for p, by in zip(phases, factors(shares), strict=True))
        return scaled / work if work else 1.0

    expected = [share.expected for share in shares]
    ends = overall([share.low for share in shares]), overall([share.high for share in shares])
    source = max(by_source, key=by_source.__getitem__)
    basis: Basis = "assumed" if source == _PRIOR else "estimated"
    words, factor = f"{old} to {new} cores, {source}", overall(expected)
    return Speed(factor, basis, words, Spread.between(factor, *ends), by_phase=factors(expected))


def _time(share: float, cores: int) -> float:
    return 1 - share + share * _REFERENCE_CORES / cores


def _share(ratio: float, few: int, many: int) -> float:
    """The parallel share of work that takes `ratio` times as long on `many` cores as on `few`."""
    share = min(max((1 - ratio) / (1 - few / many), 0.0), 1.0)
    parallel = share * few / _REFERENCE_CORES
    return parallel / (1 - share + parallel)


def _prior(phase: Phase, priors: Priors) -> Estimate:
    kind = work_kinds.of_phase(phase.name) if phase.is_recorded else "unknown"
    if kind == "transfer":
        return Estimate(0.0, 0.0, priors.parallel_share.expected)
    return priors.compile_share if kind == "compile" else priors.parallel_share


def _measured(queues: ByQueue, book: PriceBook, near_cores: int) -> dict[str, _Measured]:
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
            slow, fast = _times(near[0], queues[small]), _times(near[1], queues[large])
            return {
                name: _Measured(_share(fast[name] / seconds, few, many), min(map(len, near)))
                for name, seconds in slow.items()
                if name in fast and seconds >= _LONG_ENOUGH_SECONDS
            }
    return {}


def _times(runs: Sequence[Run], profile: Profile) -> dict[str, float]:
    """The machine time of each phase, and of all the work."""
    shards, work = runs[0].shards, median(run.work_seconds(profile.setup.seconds) for run in runs)
    phases = typical_phases([run for run in runs if run.shards == shards])
    times = {phase.name: phase.seconds * shards for phase in phases}
    rest = work - sum(phase.seconds * shards for phase in phases if not phase.in_setup)
    return {**times, OTHER: rest, _WHOLE: work} if phases else {_WHOLE: work}
