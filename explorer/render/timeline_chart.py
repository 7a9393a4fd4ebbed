"""A build's timeline: a row for each shard, in a band for each queue."""

import json
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from explorer.core.durations import format_duration
from explorer.core.groups import grouped
from explorer.model.forecast.schedule import Bar, Timeline
from explorer.render import marks, style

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
_LABEL = {
    "align": {"expr": "datum.where == 'before' ? 'right' : 'left'"},
    "dx": {"expr": "datum.where == 'before' ? -4 : 4"},
    "color": {"expr": f"datum.where == 'inside' ? '#111722' : '{style.INK}'"},
    "limit": {"expr": "max(1, datum.room * width - 6)"},  # the room that it has, and no more
    "fontSize": 10.5,
    "baseline": "middle",
}

Row = dict[str, Any]


def timeline(shown: Timeline, critical_path: Sequence[Bar]) -> style.Chart:
    critical = {bar.name for bar in critical_path}
    bars, labels, bands = _laid_out(shown, critical, max(marks.ROOM * shown.wall_seconds, 1))
    height = bands[-1]["bottom"]
    middles = [(band["top"] + band["bottom"]) / 2 for band in bands]
    names = json.dumps(style.labels([band["queue"] for band in bands], 30))
    name = f"{names}[indexof({json.dumps(middles)}, datum.value)]"
    axis = {"values": middles, "labelExpr": name, "labelLimit": 200, "labelOverlap": False}
    scale = {"domain": [height, 0], "nice": False}
    y = marks.number("y", "top", title=None, axis=axis | {"grid": False}, scale=scale)
    x = marks.durations("x", "start", "Time since the build was created", shown.wall_seconds)
    colour = marks.key(bars, "kind", _KINDS)
    tooltip = marks.tooltip("job", "queue", "state", "waited", "ran")
    return marks.chart(
        marks.layer("rect", bands[::2], y, marks.ends(y="bottom"), color=style.GREY, opacity=0.1),
        marks.layer("rect", bars, x, y, marks.ends(x="end", y="bottom"), colour, tooltip),
        marks.text(labels, "text", x, y, **_LABEL),
        height=height,
    )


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
