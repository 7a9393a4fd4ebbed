"""Everything that is learned from a pipeline's history."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from explorer.core.errors import ExplorerError, suggest
from explorer.predict import imbalance, setups, speeds, too_fast
from explorer.predict.history import History
from explorer.predict.level import Noise
from explorer.predict.profile import Profile, profile_of


@dataclass(frozen=True, eq=False)
class Model:
    pipeline: str
    profiles: Mapping[str, Mapping[str, Profile]]  # by step, then by queue
    queue_setups: Mapping[str, setups.Setup]
    links: speeds.Links
    imbalance: imbalance.Imbalance
    noise: Noise

    def today(self, step: str, queue: str | None = None) -> Profile:
        """The step on `queue`, or on the queue where it last ran."""
        queues = self.profiles.get(step)
        if not queues:
            raise ExplorerError(
                f'"{step}" has no complete, passed run in pipeline {self.pipeline} to predict from.'
            )
        if queue is None:
            return _current(queues)
        if queue not in queues:
            raise ExplorerError(
                f'"{step}" has no passed run on "{queue}". {suggest(queue, queues)}'
            )
        return queues[queue]

    def with_profile(self, profile: Profile) -> "Model":
        """The model in which a step runs on one queue as `profile` says."""
        queues = {**self.profiles.get(profile.step, {}), profile.queue: profile}
        return replace(self, profiles={**self.profiles, profile.step: queues})

    def speed(self, source: str, target: str) -> speeds.Speed:
        return speeds.speed(self.links, source, target)


def learn(history: History) -> Model:
    series = history.series()
    queue_setups = setups.of_queues(series)
    profiles = {}
    for step, queues in series.items():
        flags = too_fast.find(queues, queue_setups)
        profiles[step] = {
            q: profile_of(runs, queue_setups.get(q), flags) for q, runs in queues.items()
        }
    return Model(
        pipeline=history.pipeline,
        profiles=profiles,
        queue_setups=queue_setups,
        links=speeds.links(profiles.values(), queue_setups),
        imbalance=imbalance.of_pipeline(map(_current, profiles.values())),
        noise=Noise.learn(p.misses for queues in profiles.values() for p in queues.values()),
    )


def _current(queues: Mapping[str, Profile]) -> Profile:
    # A pull request that tries another queue has not moved the step.
    return max(
        queues.values(),
        key=lambda p: (p.runs[-1].trunk, p.runs[-1].position, len(p.sound_runs), p.queue),
    )
