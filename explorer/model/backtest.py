"""The model's own record: predict what happened from what was known, and compare."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby, pairwise
from statistics import median

from explorer.model.estimate import Estimate, Spread, log_ratio
from explorer.model.fleet import Fleet, learn
from explorer.model.history import History, Run
from explorer.model.level import WINDOW
from explorer.model.options import place
from explorer.model.replay.build import Build
from explorer.model.replay.engine import wall_seconds
from explorer.model.replay.outcome import usual_waits

# The model is learned afresh for each event, so only the latest are taken.
MAX_BUILDS = 50
MAX_CHANGES = 40

KINDS = ("next_run", "shard_change", "queue_move", "first_move", "build_wall")

_BUILD_PRIOR = Spread(0.15, 0.5)  # a build ends with its unluckiest job

KnownBefore = Callable[[int], Fleet]


@dataclass(frozen=True, slots=True)
class Trial:
    kind: str
    step: str
    queue: str
    build: str
    predicted: Estimate
    baseline_seconds: float  # what one would guess without the model
    actual_seconds: float

    @property
    def missed_seconds(self) -> float:
        return abs(self.predicted.expected - self.actual_seconds)

    @property
    def error(self) -> float:
        return self.missed_seconds / self.actual_seconds

    @property
    def baseline_error(self) -> float:
        return abs(self.baseline_seconds - self.actual_seconds) / self.actual_seconds

    @property
    def covered(self) -> bool:
        return self.predicted.low - 1e-6 <= self.actual_seconds <= self.predicted.high + 1e-6


def known_before(history: History) -> KnownBefore:
    """For a build's place, the model as it was before that build."""
    return lru_cache(2 * MAX_BUILDS)(lambda place: learn(history.before(place)))


def step_trials(history: History, known: KnownBefore) -> list[Trial]:
    trials = (*_next_runs(history, known), *_shard_changes(history, known), *_moves(history))
    return [trial for trial in trials if trial.actual_seconds > 0]


def _next_runs(history: History, known: KnownBefore) -> Iterator[Trial]:
    """Each passed job, against the median of the last seven. Shards are paired slowest first."""
    builds = [(at, list(runs)) for at, runs in groupby(history.runs, lambda run: run.place)]
    earlier: dict[tuple[str, str, int], list[list[float]]] = {}
    for index, (at, runs) in enumerate(builds):
        fleet = known(at) if index >= len(builds) - MAX_BUILDS else None
        for run in runs:
            actual = sorted(run.shard_seconds, reverse=True)
            before = earlier.setdefault((run.step, run.queue, run.shards), [])
            profile = fleet.profiles.get(run.step, {}).get(run.queue) if fleet else None
            if fleet and profile and profile.shards == run.shards:
                spread = fleet.noise.spread(profile.misses)
                baselines = map(median, zip(*before[-WINDOW:], strict=True))
                for expected, *rest in zip(profile.shard_seconds, baselines, actual, strict=True):
                    yield _trial("next_run", run, spread.around(expected), *rest)
            before.append(actual)


def _shard_changes(history: History, known: KnownBefore) -> Iterator[Trial]:
    """Wall time after a new shard count, against today's machine time over that count."""
    changes = [
        after[:WINDOW]
        for queues in history.series().values()
        for runs in queues.values()
        for after in [list(same) for _, same in groupby(runs, lambda run: run.shards)][1:]
    ]
    for after in _latest(changes):
        first, fleet = after[0], known(after[0].place)
        today = fleet.today(first.step, first.queue)
        predicted = place(fleet, today, first.queue).option(first.shards).wall
        actual = median(run.wall_seconds for run in after)
        yield _trial("shard_change", first, predicted, today.machine_seconds / first.shards, actual)


def _moves(history: History) -> Iterator[Trial]:
    """Machine time on a new queue, against the same as before.

    `first_move` knows only earlier builds: for a queue that is new, nothing of it. `queue_move`
    also knows how other steps did there meanwhile, as one does who moves the next step.
    """
    moves = {
        new[0]: (old[0].queue, new[:WINDOW])
        for queues in history.series().values()
        for old, new in pairwise(sorted(queues.values(), key=lambda runs: runs[0].place))
        if old[-1].place < new[0].place
    }
    arrivals = {(run.step, run.queue): run.place for run in reversed(history.runs)}
    for after in _latest([runs for _, runs in moves.values()]):
        first, source = after[0], moves[after[0]][0]
        others = tuple(
            run
            for run in history.before(after[-1].place + 1).runs
            if run.step != first.step or (run.place < first.place and run.queue != first.queue)
        )
        actual = median(run.machine_seconds for run in after)
        earlier = tuple(run for run in others if run.place < arrivals[first.step, first.queue])
        for kind, runs in (("queue_move", others), ("first_move", earlier)):
            fleet = learn(History(history.pipeline, runs))
            if source not in fleet.profiles.get(first.step, ()):
                continue
            today = fleet.today(first.step, source)
            predicted = place(fleet, today, first.queue).option(first.shards).machine
            baseline = median(run.machine_seconds for run in today.runs)
            yield _trial(kind, first, predicted, baseline, actual)


def build_trials(history: History, known: KnownBefore, builds: Sequence[Build]) -> list[Trial]:
    """Each build's wall time from predicted jobs and waits, against the median of the last seven.

    Only which steps it ran is taken from the build. The range comes from the earlier misses.
    """
    places = {run.build: run.place for run in history.runs}
    walls = [wall_seconds(build.unaided()) for build in builds]
    trials, misses = [], []
    for index, build in enumerate(builds):
        if not index or build.name not in places or not walls[index]:
            continue
        profiles = known(places[build.name]).profiles
        earlier = builds[max(0, index - WINDOW) : index]
        # A step that has never passed, such as one that fails softly, takes what it last took.
        seconds: dict[tuple[str, str], Sequence[float]] = {
            (step.name, step.queue): [shard[-1].seconds for shard in step.shards]
            for each in earlier
            for step in each.steps
            if step.shards
        }
        seconds |= {(s, q): p.shard_seconds for s in profiles for q, p in profiles[s].items()}
        unheard_of = [median(map(max, seconds.values()))] if seconds else [0.0]
        usual = usual_waits(earlier)
        expected = wall_seconds(
            build.retimed(
                {
                    (s.name, s.queue): seconds.get((s.name, s.queue), unheard_of)
                    for s in build.steps
                },
                {step.queue: usual.get(step.queue, 0.0) for step in build.steps},
            )
        )
        spread = Spread.of_errors(misses) if len(misses) >= WINDOW else _BUILD_PRIOR
        baseline = median(walls[max(0, index - WINDOW) : index])
        predicted = spread.around(expected)
        trials.append(Trial("build_wall", "", "", build.name, predicted, baseline, walls[index]))
        misses.append(log_ratio(walls[index], expected))
    return trials


def _latest(changes: Sequence[list[Run]]) -> list[list[Run]]:
    return sorted(changes, key=lambda runs: runs[0].place)[-MAX_CHANGES:]


def _trial(kind: str, run: Run, predicted: Estimate, baseline: float, actual: float) -> Trial:
    return Trial(kind, run.step, run.queue, run.build, predicted, baseline, actual)
