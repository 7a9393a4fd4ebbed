"""How wrong have the predictions been? Each is made again, from what was known before it."""

import math
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from itertools import groupby, pairwise, product
from statistics import fmean, median
from typing import Annotated, Literal

import numpy as np

from explorer.core.changes import StepChange
from explorer.core.durations import DAY
from explorer.core.errors import ExplorerError
from explorer.core.estimate import Estimate
from explorer.core.scenario import Scenario
from explorer.model.arrays import Mask
from explorer.model.forecast.forecast import forecast
from explorer.model.series import SHIFT_RUNS, WINDOW
from explorer.model.step.history import History, Run
from explorer.model.step.model import Model
from explorer.model.step.predictor import Predictor
from explorer.questions import pools
from explorer.questions.afterwards.charts import predicted_against_actual
from explorer.questions.afterwards.comparison import status_of
from explorer.questions.afterwards.steps import of_pipeline
from explorer.questions.afterwards.totals import Past, builds_between
from explorer.questions.forecasts import history_of
from explorer.questions.options import Option, Progress, question
from explorer.questions.workspace import Workspace
from explorer.render.result import Result
from explorer.render.rows import About, Column, Internal, Row, Seconds, Share, StepName
from explorer.render.view import Figure
from explorer.render.words import command, day, listed, percent, plural, quoted
from explorer.store import records

WORST_SHOWN = 10
FEW_CASES = 10
LEVEL = 0.02  # median errors within this share of each other are level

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
_SECOND_LOOKS = ("first_move", "build_wall_p90", "build_machine")  # at what another kind shows

Place = dict[str, str]  # those of a trial's fields that say where it was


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


class Score(Row):
    kind: Annotated[str, Column("Prediction", lambda row: KINDS[row.kind][0])]
    pipeline: Annotated[str, Column("Pipeline")]
    cases: Annotated[int, Column("Cases"), About("For a build's figures, weeks.")]
    median_error: Annotated[Share, Column("Median error")]
    baseline_error: Annotated[
        Share, Column("Baseline"), Column("Which is", lambda row: KINDS[row.kind][1], detail=True)
    ]
    coverage: Annotated[
        Share, Column("In range"), About("The share of runs, or of builds, in the 80% range.")
    ]
    verdict: Annotated[
        Literal["better", "level", "worse"], Column("Verdict"), About("better, level or worse.")
    ]


class PoolScore(Row):
    """A pool's waits, simulated from its jobs' arrivals alone."""

    queues: Annotated[list[str], Column("Queues", lambda row: listed(row.queues, 1))]
    jobs: Annotated[int, Column("Jobs")]
    observed_mean_seconds: Annotated[Seconds, Column("Mean wait")]
    simulated_mean_seconds: Annotated[Seconds, Column("Simulated")]
    observed_p90_seconds: Annotated[Seconds, Column("90th percentile")]
    simulated_p90_seconds: Annotated[Seconds, Column("Simulated")]
    is_reproduced: Annotated[bool, About("False where the store seems to lack some of its jobs.")]


class Backtest(Row):
    rows: Annotated[list[Score], Column()]
    pools: Annotated[list[PoolScore], Column("Waits for a machine")]
    worst: Annotated[list[Trial], Column("The worst misses", detail=True)]


@question("check")
def backtest(
    space: Workspace,
    *,
    pipeline: Annotated[str | None, Option("Default: all.", "NAME")] = None,
    progress: Progress = None,
) -> Result[Backtest]:
    """How wrong the predictions have been on this store.

    It predicts the store's own past, each time from what was known before.
    """
    space.require_data()
    names = sorted(space.pipeline_names()) if pipeline is None else [space.pipeline(pipeline)]
    work = list(product(names, (_weeks, _next_runs, _shard_changes, _moves, _recorded)))
    trials: dict[str, list[Trial]] = {name: [] for name in names}
    problems = []
    for done, (name, part) in enumerate(work, 1):
        try:
            timed = (trial for trial in part(space, name) if trial.actual_seconds > 0)
            trials[name] += space.remember((part, name), partial(list, timed))
        except ExplorerError as error:
            problems.append(f'Not all of "{name}" is scored. {error}')
        if progress:
            progress(done / len(work))
    # The busiest pipeline first.
    trials = dict(sorted(trials.items(), key=lambda each: -len(each[1])))
    rows = [
        _score(cases)
        for own in trials.values()
        for kind in KINDS
        if (cases := [trial for trial in own if trial.kind == kind])
    ]
    shown = [trial for own in trials.values() for trial in own if trial.kind not in _SECOND_LOOKS]
    data = Backtest(rows=rows, pools=list(_pools(space, names)), worst=_worst(shown))
    main = [row for row in rows if row.pipeline == rows[0].pipeline]

    return Result(
        _headline(main),
        data,
        subject=f"Accuracy on {listed(list(trials))}",
        figures=[_figure(row) for row in main if row.kind not in _SECOND_LOOKS],
        warnings=problems,
        notes=list(_notes(data)),
        pipelines=names,
        draw=lambda: [predicted_against_actual(shown)] if shown else [],
        next_command=command(*(["advise", "--pipeline", rows[0].pipeline] if rows else ["sync"])),
    )


def _trial(
    kind: str, where: Place, predicted: Estimate, baseline: float, actual: float, *samples: float
) -> Trial:
    return Trial(
        kind=kind,
        predicted_seconds=predicted.expected,
        actual_seconds=actual,
        baseline_seconds=baseline,
        in_range=[status_of(each, predicted, 1e-6) == "held" for each in samples or [actual]],
        **where,
    )


def _at(pipeline: str, run: Run) -> Place:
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
            yield _trial(kind, where, predicted, before, actual, *values[sides[1]].tolist())


def _both(past: Past, weeks: Sequence[Mask], trigger: str | None) -> list[Mask]:
    """The trigger's complete builds in each week, if each has enough to tell a level."""
    sides = [week & past.complete(trigger) for week in weeks]
    return sides if min(side.sum() for side in sides) >= SHIFT_RUNS else []


def _next_runs(space: Workspace, pipeline: str) -> Iterator[Trial]:
    """Each passed job, against the median of the last seven. Shards are paired slowest first."""
    history = space.history(pipeline)
    builds = [(at, list(runs)) for at, runs in groupby(history.runs, lambda run: run.position)]
    earlier: dict[tuple[str, str, int], list[list[float]]] = {}
    scored = {at for at, _ in builds[-MAX_BUILDS:]}
    for at, runs in builds:
        model = Model(history.before(at), runs[0].trunk) if at in scored else None
        for run in runs:
            actual = sorted(run.shard_seconds, reverse=True)
            before = earlier.setdefault((run.step, run.queue, run.shards), [])
            profile = model.profiles.get(run.step, {}).get(run.queue) if model else None
            if model and profile and profile.shards == run.shards:
                predicted = map(model.spread(profile).around, profile.shard_seconds)
                baselines = map(median, zip(*before[-WINDOW:], strict=True))
                for times in zip(predicted, baselines, actual, strict=True):
                    yield _trial("next_run", _at(pipeline, run), *times)
            before.append(actual)


def _shard_changes(space: Workspace, pipeline: str) -> Iterator[Trial]:
    """Wall time after a new shard count, against today's machine time over that count."""
    history = space.history(pipeline)
    changes = []
    for queues in history.series().values():
        for runs in queues.values():
            at_one_count = groupby(_settled(runs), lambda run: run.shards)
            changes += [list(same)[:WINDOW] for _, same in at_one_count][1:]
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
    for outcome in of_pipeline(space, pipeline):
        before, after = outcome.change.before, outcome.change.after
        if before and after and (actual := outcome.after.wall_seconds):
            baseline = before.machine.expected / len(after.job_seconds)
            yield _trial("recorded", _at(pipeline, outcome.runs[0]), after.wall, baseline, actual)


def _score(cases: Sequence[Trial]) -> Score:
    ours = median(abs(t.predicted_seconds - t.actual_seconds) / t.actual_seconds for t in cases)
    theirs = median(abs(t.baseline_seconds - t.actual_seconds) / t.actual_seconds for t in cases)
    is_level = math.isclose(ours, theirs, rel_tol=LEVEL, abs_tol=1e-6)
    return Score(
        kind=cases[0].kind,
        pipeline=cases[0].pipeline,
        cases=len(cases),
        median_error=ours,
        baseline_error=theirs,
        coverage=fmean(is_inside for trial in cases for is_inside in trial.in_range),
        verdict="level" if is_level else "better" if ours < theirs else "worse",
    )


def _pools(space: Workspace, pipelines: Sequence[str]) -> Iterator[PoolScore]:
    for each in pools.sizings(space):
        if each.pool.past_agents and not set(each.history.pipeline).isdisjoint(pipelines):
            yield PoolScore(
                queues=list(each.pool.queues),
                jobs=each.started,
                observed_mean_seconds=each.observed.mean_seconds,
                simulated_mean_seconds=each.simulated.mean_seconds,
                observed_p90_seconds=each.observed.p90_seconds,
                simulated_p90_seconds=each.simulated.p90_seconds,
                is_reproduced=each.is_reproduced,
            )


def _worst(trials: Sequence[Trial]) -> list[Trial]:
    """By time missed, and once a step: a ratio would list only the shortest steps."""
    worst: dict[tuple[str, str], Trial] = {}
    for trial in sorted(trials, key=lambda t: -abs(t.predicted_seconds - t.actual_seconds)):
        worst.setdefault((trial.pipeline, trial.step), trial)
    return list(worst.values())[:WORST_SHOWN]


def _headline(rows: Sequence[Score]) -> str:
    if not rows:
        return "Nothing to check yet: no step has passed in two builds."
    first = rows[0]
    what = "next week's median build" if first.kind == "build_wall" else "a step's time"
    runs = "builds" if first.kind == "build_wall" else "runs"
    return (
        f'On "{first.pipeline}", {what} is typically missed by {percent(first.median_error)}, '
        f'against {percent(first.baseline_error)} for "{KINDS[first.kind][1]}"; '
        f"{percent(first.coverage)} of {runs} fall in the 80% range."
    )


def _figure(row: Score) -> Figure:
    detail = f"{plural(row.cases, 'case')}; baseline {percent(row.baseline_error)}"
    label = f"{KINDS[row.kind][0]}: median error"
    return Figure(label, percent(row.median_error), detail=detail, in_headline=True)


def _notes(data: Backtest) -> Iterator[str]:
    if any(row.cases < FEW_CASES for row in data.rows):
        yield f"A row with under {FEW_CASES} cases says little. A build's cases are weeks."
    if partly := [queue for pool in data.pools if not pool.is_reproduced for queue in pool.queues]:
        yield f"Jobs waited far longer than the stored ones explain on {quoted(partly, 2)}."
