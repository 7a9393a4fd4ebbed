"""Spend as bars, coloured by queue."""

from typing import Any

import altair as alt
import polars as pl

from explorer.core.durations import format_duration
from explorer.render import style
from explorer.render.words import cost

MOST_RANKED = 15
MOST_IN_TIME = 60
MOST_QUEUES = 7
OTHER_QUEUES = "other queues"


def chart(spent: pl.DataFrame, names: list[str], by: str, *, by_cost: bool) -> style.Chart:
    """`spent` has a row for each `name` on each queue. `names` are in the table's order."""
    if by == "build":  # the table has the latest first
        return _over_time(spent, names[::-1], "Build", by_cost=by_cost)
    if by in ("week", "month"):
        return _over_time(spent, names, "Week of" if by == "week" else "Month", by_cost=by_cost)
    return _ranked(spent, names, by_queue=by != "queue", by_cost=by_cost)


def _ranked(spent: pl.DataFrame, names: list[str], *, by_queue: bool, by_cost: bool) -> style.Chart:
    """The first of `names`, with their cost."""
    names = names[:MOST_RANKED]
    totals = _summed(spent, names)
    x = alt.X(**_length(totals, by_cost=by_cost, room=1.15))
    y = alt.Y("position:O", title=None, axis=style.named_axis(names))
    text = alt.Chart(style.rows(totals)).mark_text(align="left", dx=6, color=style.INK, fontSize=12)
    bars = _bars(spent, names, coloured=by_queue)
    layers = alt.layer(bars.encode(x, y), text.encode(x, y, alt.Text("Cost:N")))
    return layers.properties(height=26 * len(names))


def _over_time(spent: pl.DataFrame, names: list[str], title: str, *, by_cost: bool) -> style.Chart:
    """A column for each of the latest of `names`, which are in order of time."""
    names = names[-MOST_IN_TIME:]
    scale = alt.Scale(paddingOuter=1 if len(names) < 4 else 0.1)  # or one bar fills the plot
    axis = style.named_axis(names, labelAngle=0, labelOverlap=True, labelSeparation=8)
    x = alt.X("position:O", title=title, scale=scale, axis=axis)
    y = alt.Y(**_length(_summed(spent, names), by_cost=by_cost))
    return _bars(spent, names, coloured=True).encode(x, y).properties(height=300)


def _summed(spent: pl.DataFrame, names: list[str], *keys: str) -> list[dict[str, Any]]:
    """A bar for each of `names` or, with `keys`, its pieces."""
    groups = spent.filter(pl.col("name").is_in(names)).group_by("name", *keys, maintain_order=True)
    bars = groups.agg(
        pl.sum("machine_seconds", "unpriced_seconds", "cost_usd"), priced=pl.count("cost_usd")
    ).to_dicts()
    for bar in bars:
        bar["position"] = names.index(bar["name"])
        bar["Machine time"] = format_duration(bar["machine_seconds"])
        bar["Cost"] = cost(bar["cost_usd"] if bar["priced"] else None, bar["unpriced_seconds"])
    return bars


def _length(totals: list[dict[str, Any]], *, by_cost: bool, room: float = 1) -> dict[str, Any]:
    """The encoding of a bar's length. `room` stretches the axis, for text after the longest."""
    longest = room * max(bar["cost_usd" if by_cost else "machine_seconds"] for bar in totals)
    if by_cost:
        scale, axis = alt.Scale(domain=[0, longest]), alt.Axis(format="$,~f", tickCount=5)
        return {"shorthand": "cost_usd:Q", "title": "Cost", "scale": scale, "axis": axis}
    scale_and_axis = style.duration_scale(longest)
    return {"shorthand": "machine_seconds:Q", "title": "Machine time", **scale_and_axis}


def _bars(spent: pl.DataFrame, names: list[str], *, coloured: bool) -> alt.Chart:
    spent = spent.filter(pl.col("name").is_in(names))
    sizes = spent.group_by("queue").agg(pl.sum("machine_seconds"))
    queues = sizes.sort("machine_seconds", "queue", descending=True)["queue"].to_list()
    if len(queues) > MOST_QUEUES + 1:
        queues = [*queues[:MOST_QUEUES], OTHER_QUEUES]
    kept = pl.when(pl.col("queue").is_in(queues)).then("queue").otherwise(pl.lit(OTHER_QUEUES))
    pieces = _summed(spent.with_columns(queue=kept), names, "queue")
    pieces = [piece | {"rank": queues.index(piece["queue"])} for piece in pieces]
    bars = alt.Chart(style.rows(pieces)).mark_bar(color=style.BLUE)
    tooltip = style.tooltips("name:N", "queue:N", "Machine time:N", "Cost:N")
    bars = bars.encode(alt.Order("rank:Q"), tooltip=tooltip)
    if not coloured:
        return bars
    legend = alt.Legend(orient="top", title=None, columns=4, labelLimit=200)
    scale = alt.Scale(domain=queues, range=style.PALETTE)  # which ends in grey, for the others
    return bars.encode(alt.Color("queue:N", scale=scale, legend=legend))
