"""Before and after for a whole build, as a picture."""

from collections.abc import Collection
from typing import Any, NamedTuple

import altair as alt
import numpy as np

from explorer.core.durations import format_duration
from explorer.core.groups import grouped
from explorer.model.forecast.outcome import Outcome
from explorer.model.forecast.schedule import Timeline
from explorer.render import style

MOST_STEPS = 8


class _Span(NamedTuple):
    start: float = 0.0
    end: float = 0.0

    @property
    def seconds(self) -> float:
        return self.end - self.start


def last_steps(before: Outcome, after: Outcome) -> style.Chart:
    """The headline's wall times, over the steps that changed or end last in one build like them."""
    rows = np.intersect1d(before.rows, after.rows[after.month.started[after.rows]])[::-1]
    row = None
    if len(rows):
        was, now = (side.unaided.walls[rows] - side.wall_seconds for side in (before, after))
        row = rows[(abs(was) + abs(now) + abs(now - was)).argmin()]
    old, new = before.timeline(row), after.timeline(row)
    several = _on_several_queues(old) | _on_several_queues(new)
    sides = {"Before": _spans(old, several), "After": _spans(new, several)}
    shown = _chosen(*sides.values())

    def bar(position: int, name: str, side: str, span: _Span) -> dict[str, Any]:
        ends = {**span._asdict(), "ends after": format_duration(span.end)}
        return {"position": position, "step": name, "side": side, **ends}

    walls = {"Before": before.wall_seconds, "After": after.wall_seconds}
    whole = [bar(0, "Whole build", side, _Span(end=wall)) for side, wall in walls.items()]
    parts = [
        bar(position, name, side, spans[name])
        for side, spans in sides.items()
        for position, name in enumerate(shown, 1)
        if name in spans
    ]
    # The rest of the axis is room for the labels of the whole build's bars.
    longest = max(old.wall_seconds, new.wall_seconds, 1.15 * max(walls.values()))
    colour = alt.Color(
        "side:N",
        scale=alt.Scale(domain=list(sides), range=[style.GREY, style.BLUE]),
        legend=alt.Legend(title=None, orient="top", symbolType="square"),
    )
    names = style.named_axis(["Whole build", *shown])
    lanes = (
        alt.Y("position:O", title=None, axis=names, scale=alt.Scale(paddingInner=0.2)),
        alt.YOffset("side:N", sort=list(sides)),
    )
    x = alt.X("start:Q", title="Time since the build began", **style.duration_scale(longest))
    bars = (
        alt.Chart(style.rows([*whole, *parts]))
        .mark_bar(cornerRadius=2)
        .encode(x, colour, *lanes, x2="end:Q", tooltip=["step:N", "side:N", "ends after:N"])
    )
    totals = (
        alt.Chart(style.rows(whole))
        .mark_text(align="left", dx=5, color=style.INK, fontWeight="bold")
        .encode(*lanes, x="end:Q", text="ends after:N")
    )
    title = f"The build, and the steps that changed or end last in build {old.build}"
    return alt.layer(bars, totals, title=title).properties(height=32 * (len(shown) + 1))


def _on_several_queues(timeline: Timeline) -> set[str]:
    queues = grouped((bar.step, bar.queue) for bar in timeline.bars)
    return {step for step, own in queues.items() if len(set(own)) > 1}


def _spans(timeline: Timeline, several: Collection[str]) -> dict[str, _Span]:
    """Each step's first start and last end. One that runs on `several` queues has one for each."""
    names = (f"{b.step} ({b.queue})" if b.step in several else b.step for b in timeline.bars)
    return {
        name: _Span(min(bar.start for bar in bars), max(bar.end for bar in bars))
        for name, bars in grouped(zip(names, timeline.bars, strict=True)).items()
    }


def _chosen(old: dict[str, _Span], new: dict[str, _Span]) -> list[str]:
    pairs = {name: (old.get(name, _Span()), new.get(name, _Span())) for name in {**old, **new}}
    ends = {name: max(was.end, now.end) for name, (was, now) in pairs.items()}
    names = sorted(ends, key=lambda name: -ends[name])
    changed = [name for name in names if abs(pairs[name][0].seconds - pairs[name][1].seconds) >= 1]
    last_after = sorted(new, key=lambda name: -new[name].end)[:2]
    wanted = dict.fromkeys([*names[:2], *last_after, *changed, *names])
    return sorted(list(wanted)[:MOST_STEPS], key=lambda name: -ends[name])
