"""Everything that is learned from a pipeline's history. Each part is learned when first needed."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, pairwise
from statistics import median

from explorer.core.errors import ExplorerError, suggest
from explorer.core.estimate import Basis, Spread
from explorer.core.groups import OnDemand, grouped
from explorer.model import series
from explorer.model.evidence import Priors, shrink_spread
from explorer.model.priors import PRIORS
from explorer.model.step import imbalance, naming, setups
from explorer.model.step.history import History, Run, side_by_side
from explorer.model.step.profile import Failing, Profile, failing, profile_of, too_fast_runs

ByQueue = Mapping[str, Profile]


@dataclass(frozen=True)
class Speed:
    """Test time on one queue as a multiple of that on another: 0.5 is twice as fast."""

    factor: float
    basis: Basis
    source: str  # in words, for the reader
    spread: Spread
    is_unknown: bool = False  # nothing tells it, so it is taken to be 1
    by_phase: tuple[float, ...] = ()  # each one's own factor, on a machine of another size
    shared: Spread = Spread()  # the part of `spread` that is alike for each step that moves so


class Model:
    """`trunk` says whose times count where a step's differ: the default branch's or the others'."""

    def __init__(
        self, history: History, trunk: bool | None = None, priors: Priors = PRIORS
    ) -> None:
        self.pipeline, self.trunk, self.priors = history.pipeline, trunk, priors
        self._series = history.series()
        self._failures = grouped((each.step, each) for each in history.failures)
        self.queue_setups = setups.of_queues(self._series)
        self.profiles: Mapping[str, ByQueue] = OnDemand(self._series, self._profiles_of)

    def _profiles_of(self, step: str) -> ByQueue:
        flags = too_fast_runs(self._series[step], self.queue_setups)
        return {
            queue: profile_of(runs, self.queue_setups.get(queue), self.priors, flags, self.trunk)
            for queue, runs in self._series[step].items()
        }

    def runs_of(self, step: str) -> list[Run]:
        """On any queue, oldest first."""
        runs = (run for runs in self._series[step].values() for run in runs)
        return sorted(runs, key=lambda run: run.position)

    def today(self, step: str, queue: str | None = None) -> Profile:
        """The step on `queue`, or on the queue where it last ran."""
        queues = self.profiles.get(step)
        if not queues:
            raise ExplorerError(
                f'"{step}" has no complete, passed run in pipeline {self.pipeline} to predict from.'
            )
        check_queue(step, queue, queues)
        return max(queues.values(), key=_currency) if queue is None else queues[queue]

    def failing(self, step: str) -> Failing | None:
        """How it has fared since it last passed, if it keeps failing."""
        failures = self._failures.get(step)
        return failing(failures, self.today(step)) if failures else None

    def profile_of_jobs(
        self, step: str, queue: str, job_seconds: Sequence[float], build: str = ""
    ) -> Profile:
        """Of a step that ran once, as these jobs."""
        run = Run(step, queue, build, 0, None, True, tuple(job_seconds))
        return profile_of([run], self.queue_setups.get(queue), self.priors, {})

    def on_any_runner(self, step: str) -> ByQueue:
        """The step on each queue that it has run on, or a cell that differs only in its runner."""
        found: dict[str, Profile] = {}
        for name in (*self._other_runners.get(step, ()), step):
            found.update(self.profiles.get(name, {}))
        return found

    @cached_property
    def _other_runners(self) -> dict[str, list[str]]:
        groups = naming.on_other_runners(self._series)
        return {step: group for group in groups for step in group}

    @cached_property
    def on_several_queues(self) -> list[ByQueue]:
        """Each step that has run on more than one queue, with a matrix's cells as one."""
        names = {self._other_runners.get(step, [step])[0]: None for step in self._series}
        return [
            self.on_any_runner(step)
            for step in names
            if step in self._other_runners or len(self._series[step]) > 1
        ]

    @cached_property
    def links(self) -> Mapping[str, Mapping[str, list[float]]]:
        """For each pair of queues, the log ratio of work of each step that ran on both.

        It takes out each queue's setup, not the step's own, since that is all that a step which has
        yet to move will have on the other side.
        """
        found: dict[str, dict[str, list[float]]] = {}
        for profiles in self.on_several_queues:
            for one, other in combinations(profiles.values(), 2):
                if not (near := side_by_side(one.sound_runs, other.sound_runs)):
                    continue
                here = _work(near[0], self.queue_setups.get(one.queue, one.setup))
                there = _work(near[1], self.queue_setups.get(other.queue, other.setup))
                if here and there:
                    ratio = math.log(there / here)
                    found.setdefault(one.queue, {}).setdefault(other.queue, []).append(ratio)
                    found.setdefault(other.queue, {}).setdefault(one.queue, []).append(-ratio)
        return found

    def speed(self, source: str, target: str) -> Speed:
        """By the steps that ran on both queues, or else through the fewest queues between them."""
        routes = {source: [source]}
        frontier = [source]
        for queue in frontier:
            neighbours = self.links.get(queue, {})
            for other in sorted(neighbours, key=lambda name: (-len(neighbours[name]), name)):
                if other not in routes:
                    routes[other] = [*routes[queue], other]
                    frontier.append(other)
        if target not in routes:
            words, spread = "assumed the same speed", self.priors.other_hardware
            return Speed(1.0, "assumed", words, spread, is_unknown=True, shared=spread)
        route = routes[target]
        hops = [self.links[a][b] for a, b in pairwise(route)]
        if len(hops) == 1:
            count = "1 step" if len(hops[0]) == 1 else f"{len(hops[0])} steps"
            words = f"from {count} that ran on both"
        else:
            words = f"by way of {' and '.join(route[1:-1])}"
        spread = shared = Spread()
        for hop in hops:
            scatter = _scatter(hop, self.priors)
            error = scatter * math.sqrt(math.pi / 2 / len(hop))  # the median's own
            spread, shared = spread + (scatter + error), shared + error
        return Speed(math.exp(sum(map(median, hops))), "estimated", words, spread, shared=shared)

    @cached_property
    def imbalance(self) -> imbalance.Imbalance:
        sharded = [
            self.today(step)
            for step, queues in self._series.items()
            if any(runs[-1].shards > 1 for runs in queues.values())
        ]
        return imbalance.of_pipeline(sharded, self.priors)

    def spread(self, profile: Profile) -> Spread:
        """How far the step's next run may be from its usual time."""
        return series.spread(profile.recent_walls, profile.wall_seconds, self._noise)

    @cached_property
    def _noise(self) -> Spread:
        every = (runs for queues in self._series.values() for runs in queues.values())
        latest = (runs[-2 * series.WINDOW :] for runs in every)
        walls = ([r.wall_seconds for r in runs if r.shards == runs[-1].shards] for runs in latest)
        return series.pooled_spread(walls, self.priors.run_noise)


def check_queue(step: str, queue: str | None, ran_on: Collection[str]) -> None:
    if queue is not None and queue not in ran_on:
        raise ExplorerError(f'"{step}" has no passed run on "{queue}". {suggest(queue, ran_on)}')


def _currency(profile: Profile) -> tuple[bool, int, int, str]:
    # A pull request that tries another queue has not moved the step.
    on_trunk = profile.last_on_trunk
    position = profile.runs[-1].position if on_trunk is None else on_trunk
    return on_trunk is not None, position, len(profile.sound_runs), profile.queue


def _work(runs: list[Run], setup: setups.Setup) -> float | None:
    """None for a step that is nearly all setup: its ratio would be the setup's noise."""
    work = median(run.work_seconds(setup.seconds) for run in runs)
    return work if work > setup.seconds / 4 else None


def _scatter(ratios: list[float], priors: Priors) -> Spread:
    """How far one more step may be from the median: the others' scatter, or the prior if few."""
    middle = median(ratios)
    seen = Spread.of_errors([ratio - middle for ratio in ratios])
    return shrink_spread(seen, len(ratios) - 1, priors.step_scatter)
