"""Predictions of the past, each from what was known before it, beside what happened."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import groupby, pairwise
from statistics import median
from typing import Annotated

import numpy as np

from explorer.core.changes import StepChange
from explorer.core.estimate import Estimate
from explorer.core.scenario import Scenario
from explorer.model.arrays import Mask
from explorer.model.forecast.forecast import forecast
from explorer.model.forecast.history import DAY
from explorer.model.series import SHIFT_RUNS, WINDOW
from explorer.model.step.history import History, Run
from explorer.model.step.model import Model
from explorer.model.step.predictor import Predictor
from explorer.questions.afterwards.past import Past, builds_between
from explorer.questions.forecasts import history_of
from explorer.questions.workspace import Workspace
from explorer.render.rows import Column, Internal, Row, Seconds, StepName
from explorer.render.words import day
from explorer.store import records

# The model is learned afresh for each event, so only the latest are taken.
MAX_WEEKS = 8
MAX_BUILDS = 50
MAX_CHANGES = 40

# Each kind's title, and its simple guess.
KINDS = {
    "build_wall": ("Build wall time", "the same as last week"),
    "build_wall_p90": ("Its 90th percentile", "the same as last week"),
    "build_machine": ("Build machine time", "the same as last week"),
    "next_run": ("Next run", "the median of the last 7"),
    "shard_change": ("New shard count", "machine time over the new count"),
    "queue_move": ("Queue move", "the same time as before"),
    "first_move": ("First move", "the same time as before"),
    "recorded": ("Recorded change", "machine time over the new count"),
}


class Trial(Row):
    kind: Annotated[str, Column("Prediction", lambda row: row.title)]
    pipeline: Annotated[str, Column("Pipeline")]
    step: Annotated[StepName, Column("Step")] = ""
    queue: Annotated[str, Column("Queue")] = ""
    build: Annotated[str, Column("Build")]
    predicted_seconds: Annotated[Seconds, Column("Predicted")]
    actual_seconds: Annotated[Seconds, Column("Actual")]
    baseline_seconds: Annotated[float, Internal]  # what one would guess without the model
    in_range: Annotated[Sequence[bool], Internal]  # for each build that the figure sums up

    @property
    def title(self) -> str:
        return KINDS[self.kind][0]


def _trial(
    kind: str,
    where: dict[str, str],
    predicted: Estimate,
    baseline: float,
    actual: float,
    samples: Sequence[float] = (),
) -> Trial:
    low, high = predicted.low - 1e-6, predicted.high + 1e-6
    return Trial(
        kind=kind,
        predicted_seconds=predicted.expected,
        actual_seconds=actual,
        baseline_seconds=baseline,
        in_range=[low <= each <= high for each in samples or [actual]],
        **where,
    )


def _at(pipeline: str, run: Run) -> dict[str, str]:
    return {"pipeline": pipeline, "step": run.step, "queue": run.queue, "build": run.build}


def _weeks(space: Workspace, pipeline: str) -> Iterator[Trial]:
    """A history of under two weeks is cut in half, and the halves stand for weeks."""
    if (latest := space.ask(records.cutoff_now, pipeline).created_at) is None:
        return
    if not (past := builds_between(space, pipeline, latest - timedelta(weeks=MAX_WEEKS + 1))):
        return
    created = past.builds.created
    end = created.max() + 1
    week = min(7 * DAY, (end - created.min()) / 2)
    for start in end - week * np.arange(MAX_WEEKS, 0, -1):
        weeks = [(first <= created) & (created < first + week) for first in (start - week, start)]
        if week < DAY or not any(_both(past, weeks, each) for each in past.builds.by_trigger):
            continue
        until = datetime.fromtimestamp(start, UTC).replace(tzinfo=None)
        found = forecast(history_of(space, pipeline, until=until), Scenario())
        if not (sides := _both(past, weeks, found.trigger)):
            continue
        today, where = found.before, {"pipeline": pipeline, "build": f"from {day(until)}"}
        slow = Estimate(today.wall_p90_seconds, today.wall.low, today.wall.high)
        for kind, predicted, values, summary in (
            ("build_wall", today.wall, past.walls, np.median),
            ("build_wall_p90", slow, past.walls, lambda walls: np.quantile(walls, 0.9)),
            ("build_machine", today.machine, past.machine, np.mean),
        ):
            before, actual = (float(summary(values[each])) for each in sides)
            yield _trial(kind, where, predicted, before, actual, values[sides[1]].tolist())


def _both(past: Past, weeks: Sequence[Mask], trigger: str | None) -> list[Mask]:
    """The trigger's complete builds in each week, if each has enough to tell a level."""
    sides = [week & past.complete(trigger) for week in weeks]
    return sides if min(side.sum() for side in sides) >= SHIFT_RUNS else []


def _next_runs(space: Workspace, pipeline: str) -> Iterator[Trial]:
    """Each passed job, against the median of the last seven. Shards are paired slowest first."""
    history = space.history(pipeline)
    builds = [(at, list(runs)) for at, runs in groupby(history.runs, lambda run: run.position)]
    earlier: dict[tuple[str, str, int], list[list[float]]] = {}
    for index, (at, runs) in enumerate(builds):
        model = (
            Model(history.before(at), runs[0].trunk) if index >= len(builds) - MAX_BUILDS else None
        )
        for run in runs:
            actual = sorted(run.shard_seconds, reverse=True)
            before = earlier.setdefault((run.step, run.queue, run.shards), [])
            profile = model.profiles.get(run.step, {}).get(run.queue) if model else None
            if model and profile and profile.shards == run.shards:
                spread = model.spread(profile)
                baselines = map(median, zip(*before[-WINDOW:], strict=True))
                for usual, guess, took in zip(
                    profile.shard_seconds, baselines, actual, strict=True
                ):
                    yield _trial("next_run", _at(pipeline, run), spread.around(usual), guess, took)
            before.append(actual)


def _shard_changes(space: Workspace, pipeline: str) -> Iterator[Trial]:
    """Wall time after a new shard count, against today's machine time over that count."""
    history = space.history(pipeline)
    changes = [
        after[:WINDOW]
        for queues in history.series().values()
        for runs in queues.values()
        for after in [list(same) for _, same in groupby(_settled(runs), lambda run: run.shards)][1:]
    ]
    for after in sorted(changes, key=lambda runs: runs[0].position)[-MAX_CHANGES:]:
        first, model = after[0], Model(history.before(after[0].position))
        today = model.today(first.step, first.queue)
        predicted = Predictor(model).predict(StepChange(first.step, first.queue, first.shards)).wall
        actual = median(run.wall_seconds for run in after)
        baseline = today.machine_seconds / first.shards
        yield _trial("shard_change", _at(pipeline, first), predicted, baseline, actual)


def _moves(space: Workspace, pipeline: str) -> Iterator[Trial]:
    """Machine time on a new queue, against the same as before.

    `first_move` knows only earlier builds: for a queue that is new, nothing of it. `queue_move`
    also knows how other steps did there meanwhile, as one does who moves the next step.
    """
    history, book = space.history(pipeline), space.prices()
    known = cache(lambda position: Model(history.before(position)))
    moves = [
        (old[0].queue, new[0], queues[new[0].queue])
        for queues in history.series().values()
        for old, new in pairwise(_stays(queues))
        if old[-1].position < new[0].position
    ]
    arrivals = {(run.step, run.queue): run.position for run in reversed(history.runs)}
    for source, first, there in sorted(moves, key=lambda move: move[1].position)[-MAX_CHANGES:]:
        after = there[there.index(first) :][:WINDOW]
        others = tuple(
            run
            for run in history.before(after[-1].position + 1).runs
            if run.step != first.step
            or (run.position < first.position and run.queue != first.queue)
        )
        actual = median(run.machine_seconds for run in after)
        meanwhile = Model(History(history.pipeline, others))
        earlier = known(arrivals[first.step, first.queue])
        for kind, model in (("queue_move", meanwhile), ("first_move", earlier)):
            if source not in model.profiles.get(first.step, ()):
                continue
            today = model.today(first.step, source)
            change = StepChange(first.step, source, first.shards, first.queue)
            predicted = Predictor(model, book).predict(change).machine
            baseline = median(run.machine_seconds for run in today.runs)
            yield _trial(kind, _at(pipeline, first), predicted, baseline, actual)


def _settled(runs: list[Run]) -> list[Run]:
    """A step has changed once the default branch has: pull requests try things, and lag behind."""
    return [run for run in runs if run.trunk] or runs


def _stays(queues: dict[str, list[Run]]) -> list[list[Run]]:
    """A step's runs on each queue that it has lived on, in order."""
    on_trunk = [runs for runs in queues.values() if any(run.trunk for run in runs)]
    return sorted(map(_settled, on_trunk or queues.values()), key=lambda runs: runs[0].position)


def _recorded(space: Workspace, pipeline: str) -> Iterator[Trial]:
    """A new or a removed step has no time before or after to be a case."""
    if not space.ask(records.saved):
        return
    from explorer.questions.afterwards.steps import of_pipeline  # pydantic is slow to import

    for outcome in of_pipeline(space, pipeline):
        before, after = outcome.change.before, outcome.change.after
        if before and after and (actual := outcome.actual_seconds):
            baseline = before.machine.expected / after.shards
            yield _trial("recorded", _at(pipeline, outcome.runs[0]), after.wall, baseline, actual)


PARTS = _weeks, _next_runs, _shard_changes, _moves, _recorded
