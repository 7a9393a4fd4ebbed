"""Everything that is learned from a pipeline's history. Each part is learned when first needed."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cache, cached_property

from explorer.core.errors import ExplorerError, suggest
from explorer.core.estimate import Spread
from explorer.model import series
from explorer.model.evidence import Priors
from explorer.model.priors import PRIORS
from explorer.model.step import imbalance, setups, siblings, speeds, too_fast
from explorer.model.step.history import History, Run
from explorer.model.step.profile import Profile, profile_of

ByQueue = Mapping[str, Profile]


class Model:
    """`trunk` says whose times count where a step's differ: the default branch's or the others'."""

    def __init__(
        self, history: History, trunk: bool | None = None, priors: Priors = PRIORS
    ) -> None:
        self.pipeline, self.trunk, self.priors = history.pipeline, trunk, priors
        self._series = history.series()
        self.queue_setups = setups.of_queues(self._series)
        self.profiles: Mapping[str, ByQueue] = _OnDemand(self._series, self._profiles_of)

    def _profiles_of(self, step: str) -> ByQueue:
        flags = too_fast.find(self._series[step], self.queue_setups)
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
        return on_queue(queues, step, queue)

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
        groups = siblings.on_other_runners(self._series)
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
    def links(self) -> speeds.Links:
        return speeds.links(self.on_several_queues, self.queue_setups)

    def speed(self, source: str, target: str) -> speeds.Speed:
        return speeds.speed(self.links, source, target, self.priors)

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


def on_queue(queues: ByQueue, step: str, queue: str | None) -> Profile:
    if queue is None:
        return max(queues.values(), key=_currency)
    if queue not in queues:
        raise ExplorerError(f'"{step}" has no passed run on "{queue}". {suggest(queue, queues)}')
    return queues[queue]


def _currency(profile: Profile) -> tuple[bool, int, int, str]:
    # A pull request that tries another queue has not moved the step.
    on_trunk = profile.last_on_trunk
    position = profile.runs[-1].position if on_trunk is None else on_trunk
    return on_trunk is not None, position, len(profile.sound_runs), profile.queue


class _OnDemand(Mapping[str, ByQueue]):
    def __init__(self, steps: Collection[str], learn: Callable[[str], ByQueue]) -> None:
        self._steps, self._learn = steps, cache(learn)

    def __getitem__(self, step: str) -> ByQueue:
        return self._learn(step)

    def __contains__(self, step: object) -> bool:
        return step in self._steps

    def __iter__(self) -> Iterator[str]:
        return iter(self._steps)

    def __len__(self) -> int:
        return len(self._steps)
