"""A shift in a step's machine time, in words and as a chart."""

from collections.abc import Sequence
from typing import Any

from explorer.core.durations import format_duration
from explorer.core.names import display
from explorer.model.step.rises import Move
from explorer.render import style
from explorer.render.words import day, plural, quoted

MOST_LINES = 5


def went(move: Move) -> str:
    """`"Unit" went from 20 min to 31 min at build 512 (3 Apr 2026).`"""
    first = move.after[0]
    when = f" ({day(first.created_at)})" if first.created_at else ""
    return (
        f"{quoted([display(first.step)])} went from {format_duration(move.before_seconds)} to "
        f"{format_duration(move.after_seconds)} at build {first.build}{when}."
    )


def along_with(move: Move) -> str | None:
    old, new = move.before[-1], move.after[0]
    if old.queue != new.queue:
        return f"a move from {old.queue}"
    if old.shards != new.shards:
        return f"{old.shards} to {plural(new.shards, 'shard')}"
    if old.tests_passed and new.tests_passed and new.tests_passed > old.tests_passed:
        return f"{old.tests_passed:,} to {new.tests_passed:,} tests"
    return None


def chart(moves: Sequence[Move]) -> style.Chart:
    """The first few steps' machine times, lined up on their first slow runs."""
    import altair as alt

    points: list[dict[str, Any]] = []
    for number, move in enumerate(moves[:MOST_LINES], 1):
        before, name = move.before[-12:], f"{number}. {style.label(move.after[0].step, 34)}"
        for position, run in enumerate(before + move.after[:20], -len(before)):
            seconds = run.machine_seconds
            point = {"step": name, "position": position, "build": run.build, "seconds": seconds}
            points.append(point | {"Machine time": format_duration(seconds)})
    axis = alt.Axis(tickMinStep=1, grid=False)
    x = alt.X("position:Q", title="Runs since the first slow one", axis=axis)
    scale = style.duration_scale(max(point["seconds"] for point in points))
    legend = alt.Legend(orient="top", title=None, columns=3, labelLimit=260)
    lines = alt.Chart(style.rows(points)).mark_line(point=True)
    lines = lines.encode(
        x,
        alt.Y("seconds:Q", title="Machine time", **scale),
        alt.Color("step:N", scale=alt.Scale(range=style.PALETTE), legend=legend),
        tooltip=["step:N", "build:N", "Machine time:N"],
    )
    rule = alt.Chart(style.rows([{"position": -0.5}]))
    rule = rule.mark_rule(color=style.GREY, strokeDash=[4, 4]).encode(x)
    return alt.layer(rule, lines).properties(height=260)
