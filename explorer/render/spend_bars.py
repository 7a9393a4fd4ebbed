"""Spend as bars, coloured by queue."""

from typing import Any

import polars as pl

from explorer.core.durations import format_duration
from explorer.render import marks, style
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
    title = f"The first {MOST_RANKED} of {len(names):,}" if names[MOST_RANKED:] else ""
    names = names[:MOST_RANKED]
    totals = _summed(spent, names)
    at = _length("x", totals, by_cost=by_cost, room=1.15) | marks.down("position", names)
    bars = _bars(spent, names, at, coloured=by_queue)
    costs = marks.text(totals, "Cost", at, dx=6, fontSize=12)
    return marks.chart(bars, costs, height=26 * len(names), title=title)


def _over_time(spent: pl.DataFrame, names: list[str], title: str, *, by_cost: bool) -> style.Chart:
    """A column for each of the latest of `names`, which are in order of time."""
    title += f" (the last {MOST_IN_TIME} of {len(names):,})" if names[MOST_IN_TIME:] else ""
    names = names[-MOST_IN_TIME:]
    at = marks.across("position", names, title)
    at |= _length("y", _summed(spent, names), by_cost=by_cost)
    return marks.chart(_bars(spent, names, at, coloured=True), height=300)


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


def _length(axis: str, totals: marks.Rows, *, by_cost: bool, room: float = 1) -> marks.Channels:
    """A bar's length. `room` stretches the axis, for text after the longest."""
    longest = room * max(bar["cost_usd" if by_cost else "machine_seconds"] for bar in totals)
    if by_cost:
        dollars, scale = {"format": "$,~f", "tickCount": 5}, {"domain": [0, longest]}
        return marks.number(axis, "cost_usd", title="Cost", scale=scale, axis=dollars)
    return marks.durations(axis, "machine_seconds", "Machine time", longest)


def _bars(
    spent: pl.DataFrame, names: list[str], at: marks.Channels, *, coloured: bool
) -> style.Spec:
    spent = spent.filter(pl.col("name").is_in(names))
    sizes = spent.group_by("queue").agg(pl.sum("machine_seconds"))
    queues = sizes.sort("machine_seconds", "queue", descending=True)["queue"].to_list()
    if len(queues) > MOST_QUEUES + 1:
        queues = [*queues[:MOST_QUEUES], OTHER_QUEUES]
    kept = pl.when(pl.col("queue").is_in(queues)).then("queue").otherwise(pl.lit(OTHER_QUEUES))
    pieces = _summed(spent.with_columns(queue=kept), names, "queue")
    pieces = [piece | {"rank": queues.index(piece["queue"])} for piece in pieces]
    looks = marks.in_turn(queues, style.PALETTE)  # which ends in grey, for the others
    colour = marks.key(pieces, "queue", looks) if coloured else {}
    tooltip = marks.tooltip("name", "queue", "Machine time", "Cost")
    order = marks.number("order", "rank")
    return marks.layer("bar", pieces, at, colour, order, tooltip, color=style.BLUE)
