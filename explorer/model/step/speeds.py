"""How long the same tests take on another queue."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import combinations, pairwise
from statistics import median

from explorer.core.estimate import Basis, Spread
from explorer.model.evidence import Priors, shrink_spread
from explorer.model.step.history import Run, side_by_side
from explorer.model.step.profile import Profile
from explorer.model.step.setups import Setup

Links = Mapping[str, Mapping[str, list[float]]]


@dataclass(frozen=True)
class Speed:
    """Test time on one queue as a multiple of that on another: 0.5 is twice as fast."""

    factor: float
    basis: Basis
    source: str  # in words, for the reader
    spread: Spread
    is_unknown: bool = False  # nothing tells it, so it is taken to be 1
    by_phase: tuple[float, ...] = ()  # each one's own factor, on a machine of another size


def links(steps: Iterable[Mapping[str, Profile]], setups: Mapping[str, Setup]) -> Links:
    """For each pair of queues, the log ratio of work of each step that ran on both.

    It takes out each queue's setup, not the step's own, since that is all that a step which has
    yet to move will have on the other side.
    """
    found: dict[str, dict[str, list[float]]] = {}
    for profiles in steps:
        for one, other in combinations(profiles.values(), 2):
            if not (near := side_by_side(one.sound_runs, other.sound_runs)):
                continue
            here = _work(near[0], setups.get(one.queue, one.setup))
            there = _work(near[1], setups.get(other.queue, other.setup))
            if here and there:
                ratio = math.log(there / here)
                found.setdefault(one.queue, {}).setdefault(other.queue, []).append(ratio)
                found.setdefault(other.queue, {}).setdefault(one.queue, []).append(-ratio)
    return found


def _work(runs: list[Run], setup: Setup) -> float | None:
    """None for a step that is nearly all setup: its ratio would be the setup's noise."""
    work = median(run.work_seconds(setup.seconds) for run in runs)
    return work if work > setup.seconds / 4 else None


def speed(known: Links, source: str, target: str, priors: Priors) -> Speed:
    """By the steps that ran on both queues, or else through the fewest queues between them."""
    routes = {source: [source]}
    frontier = [source]
    for queue in frontier:
        neighbours = known.get(queue, {})
        for other in sorted(neighbours, key=lambda name: (-len(neighbours[name]), name)):
            if other not in routes:
                routes[other] = [*routes[queue], other]
                frontier.append(other)
    if target not in routes:
        words = "assumed the same speed"
        return Speed(1.0, "assumed", words, priors.other_hardware, is_unknown=True)
    route = routes[target]
    hops = [known[a][b] for a, b in pairwise(route)]
    if len(hops) == 1:
        count = "1 step" if len(hops[0]) == 1 else f"{len(hops[0])} steps"
        words = f"from {count} that ran on both"
    else:
        words = f"by way of {' and '.join(route[1:-1])}"
    factor = math.exp(sum(map(median, hops)))
    return Speed(factor, "estimated", words, sum((_spread(hop, priors) for hop in hops), Spread()))


def _spread(ratios: list[float], priors: Priors) -> Spread:
    """How far one more step may be from the median: the others' scatter, or the prior if few."""
    middle = median(ratios)
    seen = Spread.of_errors([ratio - middle for ratio in ratios])
    scatter = shrink_spread(seen, len(ratios) - 1, priors.step_scatter)
    return scatter + scatter * math.sqrt(math.pi / 2 / len(ratios))  # the median's own error
