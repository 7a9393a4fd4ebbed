"""A build's timeline: a row for each shard, in a band for each queue."""

import json
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import altair as alt

from explorer.core.durations import format_duration
from explorer.core.groups import grouped
from explorer.model.forecast.schedule import Bar, Timeline
from explorer.render import style

MOST_ROWS = 600
ALL_NAMED = 45  # with more rows than this, most are drawn thin, and name themselves on hover
MOST_NAMED = 14
NAMED_PIXELS, THIN_PIXELS, BAND_PIXELS, GAP_PIXELS = 15, 3.5, 15, 3

_KINDS = {
    "Critical path": style.ORANGE,
    "Passed": style.SKY,
    "Did not pass": style.PINK,
    "Retry": style.GREEN,
    "By a person": style.YELLOW,
    "Waiting": style.GREY,
}

Row = dict[str, Any]


def timeline(shown: Timeline, critical_path: Sequence[Bar]) -> style.Chart:
    critical = {bar.name for bar in critical_path}
    scale = style.duration_scale(shown.wall_seconds)
    bars, labels, bands = _laid_out(shown, critical, style.duration_ticks(shown.wall_seconds)[-1])
    height = bands[-1]["bottom"]
    middles = [(band["top"] + band["bottom"]) / 2 for band in bands]
    names = json.dumps([style.label(band["queue"], 30) for band in bands])
    axis = alt.Axis(
        values=middles,
        labelExpr=f"{names}[indexof({json.dumps(middles)}, datum.value)]",
        grid=False,
        labelLimit=alt.ExprRef("containerSize()[0] < 520 ? 84 : 200"),
        labelOverlap=False,
    )
    y = alt.Y("top:Q", title=None, axis=axis, scale=alt.Scale(domain=[height, 0], nice=False))
    x = alt.X("start:Q", title="Time since the build was created", **scale)
    kinds = [kind for kind in _KINDS if any(bar["kind"] == kind for bar in bars)]
    colour = alt.Color(
        "kind:N",
        scale=alt.Scale(domain=kinds, range=[_KINDS[kind] for kind in kinds]),
        legend=alt.Legend(
            title=None, orient="top", symbolType="square", columns=3 if len(kinds) > 4 else 0
        ),
    )
    stripes = alt.Chart(style.rows(bands[::2])).mark_rect(color=style.GREY, opacity=0.1)
    jobs = alt.Chart(style.rows(bars)).mark_rect()
    tooltip = style.tooltips("job:N", "queue:N", "state:N", "waited:N", "ran:N")
    texts = alt.Chart(style.rows(labels)).mark_text(
        align=alt.ExprRef("datum.where == 'before' ? 'right' : 'left'"),
        dx=alt.ExprRef("datum.where == 'before' ? -4 : 4"),
        color=alt.ExprRef(f"datum.where == 'inside' ? '#111722' : '{style.INK}'"),
        limit=alt.ExprRef("max(1, datum.room * width - 6)"),  # the room that it has, and no more
        fontSize=10.5,
        baseline="middle",
    )
    return alt.layer(
        stripes.encode(y, alt.Y2("bottom:Q")),
        jobs.encode(x, y, colour, alt.X2("end:Q"), alt.Y2("bottom:Q"), tooltip=tooltip),
        texts.encode(x, y, alt.Text("text:N")),
    ).properties(height=height)


def _laid_out(
    shown: Timeline, critical: set[tuple[str, str, int, int]], full_seconds: float
) -> tuple[list[Row], list[Row], list[Row]]:
    """The bars, their labels and the queues' bands, in seconds across and pixels down."""
    shards = grouped((bar.name[:3], bar) for bar in shown.bars)
    ranked = sorted(
        shards.values(), key=lambda row: (not any(b.name in critical for b in row), -row[-1].end)
    )[:MOST_ROWS]
    named = {row[0].name for row in (ranked if len(ranked) <= ALL_NAMED else ranked[:MOST_NAMED])}
    in_order = sorted(ranked, key=lambda row: (row[0].runnable, row[-1].end))
    queues = grouped((row[0].queue, row) for row in in_order)
    bars, labels, bands, top = [], [], [], 0.0
    for queue, rows in queues.items():
        heights = [NAMED_PIXELS if row[0].name in named else THIN_PIXELS for row in rows]
        band = max(sum(heights), BAND_PIXELS) + 2 * GAP_PIXELS
        y = top + (band - sum(heights)) / 2
        for row, height in zip(rows, heights, strict=True):
            for bar in row:
                bars += _rects(bar, y, height, bar.name in critical, full_seconds)
            if row[0].name in named:
                labels.append(_label(row, y + height / 2, full_seconds))
            y += height
        bands.append({"queue": queue, "top": top, "bottom": top + band})
        top += band
    return bars, labels, bands


def _rects(bar: Bar, top: float, height: float, critical: bool, full_seconds: float) -> list[Row]:
    kinds = {
        "Critical path": critical,
        "By a person": bar.manual,
        "Did not pass": bar.state != "passed",
        "Retry": bar.attempt > 1,
        "Passed": True,
    }
    said = {
        "job": style.label(bar.label, 90) + bar.attempt_suffix,
        "queue": style.label(bar.queue),
        "state": bar.state.replace("_", " "),
        "waited": format_duration(bar.known_wait_seconds),
        "ran": format_duration(bar.seconds),
    }
    middle = top + height / 2

    def rect(kind: str, start: float, end: float, thickness: float) -> Row:
        sides = {"top": middle - thickness / 2, "bottom": middle + thickness / 2}
        return {**said, "kind": kind, "start": start, "end": end, **sides}

    waiting = [rect("Waiting", bar.runnable, bar.start, 1)] if bar.wait_seconds > 0 else []
    kind = next(kind for kind, holds in kinds.items() if holds)
    end = max(bar.end, bar.start + full_seconds / 400)  # even the shortest job shows
    return [*waiting, rect(kind, bar.start, end, height - (2 if height > THIN_PIXELS else 0.8))]


def _label(row: Sequence[Bar], middle: float, full_seconds: float) -> Row:
    """Where it has the most room. Room inside the job counts for half as much again."""
    longest = max(row, key=lambda bar: bar.seconds)
    places = [  # each with its start and its room
        ("inside", longest.start, longest.seconds),
        ("after", row[-1].end, full_seconds - row[-1].end),
        *(("after", bar.end, retry.runnable - bar.end) for bar, retry in pairwise(row)),
        ("before", row[0].runnable, row[0].runnable),
    ]
    where, start, room = max(places, key=lambda at: at[2] * (1.5 if at[0] == "inside" else 1))
    text, share = style.label(longest.label, 60), room / full_seconds
    return {"text": text, "where": where, "start": start, "top": middle, "room": share}
