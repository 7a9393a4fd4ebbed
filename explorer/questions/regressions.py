"""The steps that got slower and stayed so, and what that costs a month."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

import numpy as np

from explorer.core.durations import DAYS_A_MONTH, format_duration
from explorer.core.names import display
from explorer.core.scenario import Scenario
from explorer.model.prices.billing import Bill
from explorer.model.prices.prices import PriceBook
from explorer.model.series import SHIFT_FACTOR, SHIFT_RUNS
from explorer.model.step import rises as risen
from explorer.model.step.history import Run
from explorer.model.step.rises import Move
from explorer.questions.findings import Finding
from explorer.questions.options import Pipeline, question
from explorer.questions.workspace import Workspace
from explorer.render import marks, style
from explorer.render.result import Result
from explorer.render.rows import About, Column, Internal, Row, Seconds, StepName, Usd
from explorer.render.words import (
    billing,
    change,
    command,
    day,
    listed,
    money,
    plural,
    quoted,
    trigger_builds,
)
from explorer.store import records

MOST_LINES = 5


class Rise(Finding):
    step: Annotated[StepName, Column("Step")]
    queue: Annotated[str, Column("Queue", detail=True)]
    queue_before: str
    since_build: Annotated[str, Column("Since build")]
    only_on: Annotated[list[str], About("The triggers that got slower, unless all did.")]
    before_seconds: Annotated[Seconds, Column("Before"), About("Machine time on `queue_before`.")]
    after_seconds: Annotated[
        Seconds,
        Column("Now"),
        Column("Change", lambda row: change(row.before_seconds, row.after_seconds)),
    ]
    monthly_machine_seconds: Annotated[Seconds | None, Column("Time a month", detail=True)]
    monthly_cost_usd: Annotated[
        Usd | None,
        Column("Cost a month", lambda r: money(r.monthly_cost_usd) if r.bill != Bill() else ""),
    ]
    along_with: Annotated[
        str | None, Column("Along with", detail=True), About("What else changed at that build.")
    ]
    name: Annotated[str | None, About("The recorded change that predicted it.")]
    move: Annotated[Move, Internal]


class Rises(Row):
    pipeline: str
    rows: Annotated[list[Rise], Column(), About("The most machine time a month first.")]
    recorded: Annotated[list[Rise], About("Those that a recorded change predicted.")]


@question("find")
def regressions(space: Workspace, *, pipeline: Pipeline = None) -> Result[Rises]:
    """Which steps got slower, and what that costs a month."""
    name = space.pipeline(pipeline)
    rows = rises(space, name)
    data = Rises(pipeline=name, rows=rows, recorded=[r for r in _all(space, name) if r.name])
    then = ("shards", rows[0].step) if rows else ("advise",)
    return Result(
        _headline(data),
        data,
        subject=f"Pipeline {name} · what got slower",
        notes=[*_notes(data), *billing((row.queue for row in rows), space.prices())],
        draw=lambda: [_chart([row.move for row in rows])] if rows else [],
        next_command=command(*then, "--pipeline", name),
    )


def rises(space: Workspace, pipeline: str) -> list[Rise]:
    """Those that no recorded change predicted, the largest first."""
    return [rise for rise in _all(space, pipeline) if not rise.name]


def _all(space: Workspace, pipeline: str) -> list[Rise]:
    def compute() -> list[Rise]:
        moves = risen.rises(space.model(pipeline))
        recorded = _records(space.whole, pipeline, moves)
        rows = [_row(space, pipeline, move, *recorded.get(move, (None, False))) for move in moves]
        rows.sort(key=lambda r: -(r.monthly_machine_seconds or r.after_seconds - r.before_seconds))
        return rows

    return space.remember(("regressions", pipeline), compute)


def _records(space: Workspace, pipeline: str, moves: list[Move]) -> dict[Move, tuple[str, bool]]:
    """The recorded change that brought each rise, and whether it foresaw one that large."""
    if not moves or not space.ask(records.saved):
        return {}
    from explorer.questions.afterwards import steps  # slow to import, and seldom needed

    found = {}
    for move in moves:
        outcome = steps.behind(space, pipeline, move.after[0], move.before[-SHIFT_RUNS:])
        if outcome and (said := outcome.change.after):
            is_foreseen = move.after_seconds <= said.machine.high * SHIFT_FACTOR
            found[move] = outcome.record.name, is_foreseen
    return found


def _row(space: Workspace, pipeline: str, move: Move, record: str | None, foreseen: bool) -> Rise:
    old, first, now = move.before[-1], move.after[0], move.after[-1]
    shares = _shares(space, pipeline, move)
    slower = {trigger: (own, rate) for trigger, (own, rate) in shares.items() if own}
    extra = Bill.total(_added(own, space.prices()) * rate for own, rate in slower.values())
    has_month = any(rate for _, rate in shares.values())
    only_on = sorted(slower) if len(slower) < len(shares) else []
    along_with = _along_with(move)
    if record and not foreseen:
        along_with = f'{along_with or "a change"}, by more than "{record}" predicted'
    return Rise(
        kind="slower",
        pipeline=pipeline,
        steps=[now.step],
        evidence=went(move, only_on),
        bill=extra,
        step=now.step,
        queue=now.queue,
        queue_before=old.queue,
        since_build=first.build,
        only_on=only_on,
        before_seconds=move.before_seconds,
        after_seconds=move.after_seconds,
        monthly_machine_seconds=extra.machine_seconds if has_month else None,
        monthly_cost_usd=extra.priced_usd if has_month and not extra.has_unpriced else None,
        along_with=along_with,
        name=record if foreseen else None,
        move=move,
    )


def _shares(space: Workspace, pipeline: str, rise: Move) -> dict[str, tuple[Move | None, float]]:
    """For each trigger that runs the step on that queue: its own rise, and its runs a month."""
    from explorer.questions.forecasts import forecast_of  # slow to import, and `trend` needs none

    today, now = forecast_of(space.whole, Scenario(pipeline=pipeline)).before, rise.after[-1]
    builds, moves = today.month.builds, risen.by_trigger(space.model(pipeline), rise)
    triggers = np.where(builds.trunk, builds.trigger, "pull_request")  # as a Run has them
    # The month has a guess at the trigger of a build that tells none.
    moves |= dict.fromkeys(triggers[builds.name == now.build], rise)
    rates = defaultdict[str, float](float)
    for times in today.schedule.times.get(now.step, ()):
        if times.runs.queue == now.queue:
            for row in times.runs.builds[times.ran.any(axis=(1, 2))]:
                rates[triggers[row]] += float(today.times_a_month[row])
    # A trigger with no sound run to tell by is taken to share the rise.
    return {trigger: (moves.get(trigger, rise), rate) for trigger, rate in rates.items()}


def _added(move: Move, book: PriceBook) -> Bill:
    """To one run."""

    def bill(like: Run, machine_seconds: float) -> Bill:
        return book.bill(like.queue, [machine_seconds / like.shards] * like.shards)

    old, first, now = move.before[-1], move.after[0], move.after[-1]
    was = old if now.queue == first.queue else now  # a later move is no part of the rise
    return bill(now, move.after_seconds) - bill(was, move.before_seconds)


def _headline(data: Rises) -> str:
    if not data.rows:
        apart = ", apart from recorded changes" if data.recorded else ""
        return f"No step of {data.pipeline} has got slower lately{apart}."
    top, others = data.rows[0], len(data.rows) - 1
    text = top.evidence.removesuffix(".")
    if top.monthly_machine_seconds:
        usd = f" and {money(top.monthly_cost_usd)}" if (top.monthly_cost_usd or 0) > 0 else ""
        text += f", which adds {format_duration(top.monthly_machine_seconds)}{usd} a month"
    return f"{text}; {plural(others, 'other step')} got slower too." if others else f"{text}."


def _notes(data: Rises) -> Iterator[str]:
    if data.rows and (top := data.rows[0]).along_with:
        yield f"{quoted([display(top.step)])} rose along with {top.along_with}."
    if data.recorded:
        steps = quoted(display(row.step) for row in data.recorded)
        yield f"Left out, since a recorded change predicted it: {steps}."
    yield (
        f"A rise is {SHIFT_FACTOR - 1:.0%} and a minute of machine time, beyond the step's own "
        f"noise. A month is {DAYS_A_MONTH} days at the rate of the store's builds."
    )


def went(move: Move, only_on: Sequence[str] = ()) -> str:
    """`"Unit" went from 20 min to 31 min at build 512 (3 Apr 2026).`"""
    first = move.after[0]
    when = f" ({day(first.created_at)})" if first.created_at else ""
    where = f" on {listed(list(map(trigger_builds, only_on)))}" if only_on else ""
    return (
        f"{quoted([display(first.step)])} went from {format_duration(move.before_seconds)} to "
        f"{format_duration(move.after_seconds)}{where} at build {first.build}{when}."
    )


def _along_with(move: Move) -> str | None:
    old, new = move.before[-1], move.after[0]
    if old.queue != new.queue:
        return f"a move from {old.queue}"
    if old.shards != new.shards:
        return f"{old.shards} to {plural(new.shards, 'shard')}"
    if old.tests_passed and new.tests_passed and new.tests_passed > old.tests_passed:
        return f"{old.tests_passed:,} to {new.tests_passed:,} tests"
    return None


def _chart(moves: Sequence[Move]) -> style.Chart:
    """The first few steps' machine times, lined up on their first slow runs."""
    points: list[dict[str, Any]] = []
    for number, move in enumerate(moves[:MOST_LINES], 1):
        before, name = move.before[-12:], f"{number}. {style.label(move.after[0].step, 34)}"
        for position, run in enumerate(before + move.after[:20], -len(before)):
            seconds = run.machine_seconds
            point = {"step": name, "position": position, "build": run.build, "seconds": seconds}
            points.append(point | {"Machine time": format_duration(seconds)})
    axis = {"tickMinStep": 1, "grid": False}
    x = marks.number("x", "position", title="Runs since the first slow one", axis=axis)
    y = marks.durations("y", "seconds", "Machine time", max(point["seconds"] for point in points))
    colour = marks.key(points, "step", marks.in_turn((p["step"] for p in points), style.PALETTE))
    tooltip = marks.tooltip("step", "build", "Machine time")
    rule = marks.layer("rule", [{"position": -0.5}], x, color=style.GREY, strokeDash=[4, 4])
    lines = marks.layer("line", points, x, y, colour, tooltip, point=True)
    return marks.chart(rule, lines, height=260)
