"""The record on whole builds: each one's wall time, from the builds before it."""

from collections.abc import Sequence
from statistics import median

from explorer.core.estimate import Spread, log_ratio
from explorer.predict.history import History
from explorer.predict.level import WINDOW
from explorer.predict.model import Model
from explorer.questions.backtest.trials import KnownBefore, Trial
from explorer.replay.build import Build
from explorer.replay.engine import wall_seconds
from explorer.replay.outcome import USUAL_BUILDS, usual_waits

_PRIOR = Spread(0.15, 0.5)  # a build ends with its unluckiest job


def build_trials(history: History, known: KnownBefore, builds: Sequence[Build]) -> list[Trial]:
    """Both ways of predicting a build, against the wall time of the one before it."""
    places = {run.build: run.position for run in history.runs}
    walls = [wall_seconds(build.without_manual()) for build in builds]
    trials: list[Trial] = []
    misses: list[float] = []
    for index, (build, actual) in enumerate(zip(builds, walls, strict=True)):
        if not index or build.name not in places or not actual:
            continue
        recent = walls[max(0, index - USUAL_BUILDS) : index]
        usual = median(recent)
        planned = _planned(build, known(places[build.name]), builds[max(0, index - WINDOW) : index])
        predictions = {
            "build_wall": _spread([log_ratio(wall, usual) for wall in recent]).around(usual),
            "planned_build": _spread(misses).around(planned),
        }
        trials += [
            Trial(kind, "", "", build.name, predicted, recent[-1], actual)
            for kind, predicted in predictions.items()
        ]
        misses.append(log_ratio(actual, planned))
    return trials


def _spread(log_errors: Sequence[float]) -> Spread:
    return Spread.of_errors(log_errors) if len(log_errors) >= 5 else _PRIOR


def _planned(build: Build, model: Model, earlier: Sequence[Build]) -> float:
    """The build's steps on their usual times and waits. Nothing else is taken from it."""
    # A step that has never passed, such as one that fails softly, takes what it last took.
    seconds: dict[tuple[str, str], Sequence[float]] = {
        (step.name, step.queue): [shard[-1].seconds for shard in step.shards]
        for each in earlier
        for step in each.steps
        if step.shards
    }
    for name, queues in model.profiles.items():
        seconds |= {(name, queue): profile.shard_seconds for queue, profile in queues.items()}
    unheard_of = [median(map(max, seconds.values()))] if seconds else [0.0]
    waits, steps = usual_waits(earlier), [(step.name, step.queue) for step in build.steps]
    return wall_seconds(
        build.retimed(
            {step: seconds.get(step, unheard_of) for step in steps},
            {queue: waits.get(queue, 0.0) for _, queue in steps},
        )
    )
