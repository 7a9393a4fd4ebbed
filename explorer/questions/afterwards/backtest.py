"""How wrong have the predictions been on this store?"""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from statistics import fmean, median
from typing import Annotated, Literal

from explorer.core.errors import ExplorerError
from explorer.questions import pools
from explorer.questions.afterwards.trials import KINDS, PARTS, Trial
from explorer.questions.options import Option, Progress, question
from explorer.questions.workspace import Workspace
from explorer.render.result import Result
from explorer.render.rows import About, Column, Row, Seconds, Share
from explorer.render.style import Chart
from explorer.render.view import Figure
from explorer.render.words import command, listed, percent, plural, quoted

WORST_SHOWN = 10
FEW_CASES = 10
LEVEL = 0.02  # median errors within this share of each other are level

_SECOND_LOOKS = ("first_move", "build_wall_p90", "build_machine")  # at what another kind shows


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
    work = [(name, part) for name in names for part in PARTS]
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

    def draw() -> list[Chart]:
        from explorer.questions.afterwards.charts import predicted_against_actual

        return [predicted_against_actual(shown)] if shown else []

    return Result(
        _headline(main),
        data,
        subject=f"Accuracy on {listed(list(trials))}",
        figures=[_figure(row) for row in main if row.kind not in _SECOND_LOOKS],
        warnings=problems,
        notes=list(_notes(data)),
        pipelines=names,
        draw=draw,
        next_command=command(*(["advise", "--pipeline", rows[0].pipeline] if rows else ["sync"])),
    )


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
