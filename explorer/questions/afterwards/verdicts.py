"""The verdict on each recorded change, and on each figure of the whole pipeline."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any

from explorer.core.durations import format_duration
from explorer.core.estimate import Estimate
from explorer.core.names import display
from explorer.model.prices.prices import PriceBook
from explorer.questions.afterwards.comparison import figure, middle, moved
from explorer.questions.afterwards.record import Record, RecordedChange, RecordedTotals, Total
from explorer.questions.afterwards.steps import Status, StepOutcome, status_of
from explorer.questions.afterwards.totals import Measured
from explorer.render.rows import About, Column, Internal, Row, Seconds, Unit, Usd
from explorer.render.view import Figure
from explorer.render.words import listed, more_or_less, plural, span

_OR_BLANK = Unit(lambda seconds: "" if seconds is None else format_duration(seconds))
SAME = 0.01  # figures that are this near are the same

LABELS: Mapping[Total, str] = {
    "wall_seconds": "Wall time of a build",
    "machine_seconds_per_day": "Machine time a day",
    "builds_per_day": "Builds a day",
}


class TotalRow(Row):
    """One figure of the whole pipeline."""

    name: Annotated[str, Column("Name", detail=True)]
    figure: Annotated[
        Total,
        Column("Figure", lambda row: LABELS[row.figure]),
        About("wall_seconds, machine_seconds_per_day or builds_per_day."),
    ]
    status: Annotated[Status, Column("Status")]
    before: Annotated[float, Column("Before", lambda row: row.show(row.before))]
    predicted: Annotated[float, Column("Predicted", lambda row: row.show(row.predicted))]
    low: float
    high: Annotated[float, Column("80% range", lambda row: row.show(row.low, row.high))]
    actual: Annotated[float | None, Column("Measured", lambda row: row.show(row.actual))]

    def show(self, *values: float | None) -> str:
        known = [value for value in values if value is not None]
        if self.figure == "builds_per_day":
            return " to ".join(f"{round(count, 1):,g}" for count in known)
        return " to ".join(map(format_duration, known))

    def as_figure(self) -> Figure:
        sides = self.before, self.predicted, self.actual
        return replace(figure(LABELS[self.figure], self.show, sides), in_headline=True)


class Verdict(Row):
    """One step's change, or with no `step` all the changes that retime none."""

    name: Annotated[str, Column("Name")]
    pipeline: str
    step: Annotated[str | None, Column("Step", lambda row: row.label)]
    change: Annotated[str, Column("Change")]
    status: Annotated[Status, Column("Status")]
    figure: Annotated[Total, About("What the next five keys are: a wall time, or time a day.")]
    before_seconds: Annotated[Seconds | None, _OR_BLANK, Column("Before")]
    predicted_seconds: Annotated[Seconds, Column("Predicted")]
    predicted_low_seconds: Seconds
    predicted_high_seconds: Annotated[Seconds, Column("80% range", lambda r: span(r.predicted))]
    actual_seconds: Annotated[Seconds | None, _OR_BLANK, Column("Measured")]
    error: Annotated[float | None, About("The miss, as a share of the prediction.")]
    runs: Annotated[int, Column("Runs"), About("Passed runs with the change, or else builds.")]
    failed_runs: int = 0
    first_build: str | None
    cause: Annotated[
        str | None,
        Column("Why", lambda row: row.why),
        About("Of a miss: setup, speed, imbalance or traffic. `wait` if that undid a hold."),
    ]
    on_default_branch: bool
    setup_off_seconds: Annotated[Seconds | None, About("Null if unmeasured: then speed.")] = None
    speed_off_seconds: Annotated[Seconds | None, About("The rest of the mean job.")] = None
    imbalance_off_seconds: Annotated[Seconds | None, About("These three make the miss.")] = None
    wait_off_seconds: Annotated[Seconds | None, About("Over the wait of earlier runs.")] = None
    before_machine_seconds: Annotated[Seconds | None, About("Of a run, as all below.")] = None
    predicted_machine_seconds: Seconds | None = None
    actual_machine_seconds: Seconds | None = None
    before_cost_usd: Usd | None = None
    predicted_cost_usd: Usd | None = None
    actual_cost_usd: Usd | None = None
    recorded_at: datetime
    why: Annotated[str, Internal]
    predicted: Annotated[Estimate, Internal]

    @property
    def label(self) -> str:
        return display(self.step or "The pipeline")


def _verdict(record: Record, predicted: Estimate, actual: float | None, **more: Any) -> Verdict:
    expected = predicted.expected
    return Verdict(
        name=record.name,
        pipeline=record.pipeline,
        recorded_at=record.recorded_at,
        predicted=predicted,
        predicted_seconds=expected,
        predicted_low_seconds=predicted.low,
        predicted_high_seconds=predicted.high,
        actual_seconds=actual,
        error=actual / expected - 1 if actual is not None and expected else None,
        **more,
    )


def of_step(record: Record, outcome: StepOutcome, book: PriceBook) -> Verdict:
    change, runs, builds = outcome.change, outcome.runs, outcome.builds
    before, after = change.before, change.after
    costs = (book.cost_usd(run.queue, run.shard_seconds) for run in runs)
    return _verdict(
        record,
        change.wall,
        outcome.actual_seconds,
        step=change.step,
        change=_what(change),
        status=outcome.status,
        figure="wall_seconds",
        before_seconds=before.wall.expected if before else None,
        runs=len(builds),
        failed_runs=len(outcome.failed),
        first_build=builds[0].build if builds else None,
        cause=outcome.cause,
        why=_why(outcome),
        on_default_branch=any(each.trunk for each in builds),
        before_machine_seconds=before.machine.expected if before else 0.0,
        predicted_machine_seconds=after.machine.expected if after else 0.0,
        actual_machine_seconds=0.0 if outcome.without else middle(r.machine_seconds for r in runs),
        before_cost_usd=book.cost_usd(before.queue, before.job_seconds) if before else 0.0,
        predicted_cost_usd=book.cost_usd(after.queue, after.job_seconds) if after else 0.0,
        actual_cost_usd=0.0 if outcome.without else middle(costs),
        **{f"{part}_off_seconds": seconds for part, seconds in outcome.off_by.items()},
    )


def of_totals(record: Record, said: RecordedTotals, measured: Measured) -> Iterator[TotalRow]:
    for key, recorded in said.figures.items():
        after, actual = Estimate(*recorded.after), measured.values.get(key)
        yield TotalRow(
            name=record.name,
            figure=key,
            status=status_of(actual, after, SAME * after.expected),
            before=recorded.before,
            predicted=after.expected,
            low=after.low,
            high=after.high,
            actual=actual,
        )


def of_levers(record: Record, said: RecordedTotals, measured: Measured) -> Verdict:
    """The time that they were to move the most gives the verdict."""
    totals = list(of_totals(record, said, measured))
    times = [row for row in totals if row.figure != "builds_per_day"]
    main = max(times, key=lambda row: abs(row.predicted - row.before) / (row.before or 1))
    count = next((row for row in totals if row not in times), None)
    predicted = Estimate(*said.figures[main.figure].after)
    why, cause = measured.why_lacking if main.status == "waiting" else "", None
    if main.status == "missed" and main.figure != "wall_seconds" and count and count.actual:
        at_foreseen_traffic = (main.actual or 0) * count.predicted / count.actual
        if status_of(at_foreseen_traffic, predicted, SAME * main.predicted) == "held":
            why, cause = "the number of builds explains the miss", "traffic"
    return _verdict(
        record,
        predicted,
        main.actual,
        step=None,
        change=listed(said.levers, 3),
        status=main.status,
        figure=main.figure,
        before_seconds=main.before,
        runs=len(measured.builds),
        first_build=next(iter(measured.builds), None),
        cause=cause,
        why=why,
        on_default_branch=measured.on_trunk,
    )


def _what(change: RecordedChange) -> str:
    """`1 → 4 shards, to h200`."""
    before, after = change.before, change.after
    if after is None:
        return "removed"
    if before is None:
        return f"added on {after.queue}"
    return moved(before.way, after.way) or "same queue and shards"


def _why(outcome: StepOutcome) -> str:
    """Why it is waiting, or what was most off: `setup took 3 min more`."""
    if outcome.status == "waiting":
        return _why_waiting(outcome)
    if (part := outcome.cause) is None:
        return ""
    amount = more_or_less(outcome.off_by[part], format_duration)
    work = "a job's work" if "setup" in outcome.off_by else "a job"
    return {
        "setup": f"setup took {amount}",
        "speed": f"speed was off: {work} took {amount}",
        "imbalance": f"imbalance between shards cost {amount}",
        "wait": f"it waited {amount} for a machine",
    }[part]


def _why_waiting(outcome: StepOutcome) -> str:
    change, later = outcome.change, outcome.later
    if outcome.failed:
        return f"it has failed in all of its {plural(len(outcome.failed), 'run')} with the change"
    if not later:
        return "no later build has run it" if change.after else "too few later builds lack it"
    if change.after is None:
        return f"it last ran in build {later[-1].build}"
    if outcome.is_inferred and outcome.alike:
        return f"its {plural(len(later), 'later run')} show no lasting change in time"
    latest = later[-1]
    return f"build {latest.build} ran it as {plural(latest.shards, 'shard')} on {latest.queue}"
