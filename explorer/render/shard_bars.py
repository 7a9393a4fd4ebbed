"""A bar for each shard of a step."""

from collections.abc import Sequence
from typing import Any

from explorer.core.durations import format_duration
from explorer.predict.prediction import Load
from explorer.render import style, templates
from explorer.render.templates import HEIGHT, budget_data, filled, layer, nominal

MAX_BARS = 24
# The one that may be missing comes last, so that the others keep their colours.
PARTS = {"Setup": style.GREY, "Tests": style.GREEN, "Shared set-up": style.PINK}


def shard_bars(
    loads: Sequence[Load], title: str, budget_seconds: float | None, before: Sequence[Load] = ()
) -> dict[str, Any]:
    """A bar a shard, split into setup, shared set-up and tests, below today's slowest."""
    jobs = {f"Shard {number}": load for number, load in enumerate(loads[:MAX_BARS], start=1)}
    if before and tuple(before) != tuple(loads):
        name = "Today" if len(before) == 1 else "Today’s slowest"
        jobs = {name: max(before, key=lambda load: load.seconds), **jobs}
    pieces = []
    for job, load in jobs.items():
        start = 0.0
        for part, seconds in (
            ("Setup", load.setup_seconds),
            ("Shared set-up", load.shared_seconds),
            ("Tests", load.test_seconds),
        ):
            piece = {"job": job, "part": part, "start": start, "wall": start + seconds}
            if seconds > 0:
                pieces.append({**piece, "Time": format_duration(seconds)})
            start += seconds
    longest = max(budget_seconds or 0, *(load.seconds for load in jobs.values()))
    x_ticks = style.duration_ticks(longest * 1.3, most=5)

    def label_start(end: float) -> float:
        """After the bar, or after the budget's line where that would strike it through."""
        if budget_seconds and 0 < budget_seconds - end < x_ticks[-1] / 4:
            return budget_seconds
        return end

    totals = [
        {"job": job, "wall": label_start(load.seconds), "text": format_duration(load.seconds)}
        for job, load in jobs.items()
    ]
    parts = list(PARTS)[: 3 if any(load.shared_seconds for load in jobs.values()) else 2]
    if len(loads) > MAX_BARS:
        title += f" (the first {MAX_BARS})"
    spec = filled(
        _bars_template(),
        {"pieces": pieces, "totals": totals, "budget": budget_data(budget_seconds)},
        x_ticks=x_ticks,
        jobs=list(jobs),
        parts=parts,
        thickness=min(26, 0.7 * HEIGHT / len(jobs)),
    )
    return {**spec, "title": title}


def _bars_template() -> dict[str, Any]:
    x = templates.seconds("wall", "Job time", "x_ticks")
    y = nominal("job", title=None, scale={"domain": {"expr": "jobs"}})
    colour = nominal(
        "part",
        scale={"domain": {"expr": "parts"}, "range": list(PARTS.values())},
        legend={"orient": "top", "title": None, "symbolType": "square"},
    )
    tooltip = [nominal("job"), nominal("part"), nominal("Time")]
    bar = {"type": "bar", "size": {"expr": "thickness"}}
    total = {"type": "text", "align": "left", "dx": 8, "fontSize": 12, "color": style.INK}
    return templates.template(
        layer("pieces", bar, x=x, x2={"field": "start"}, y=y, color=colour, tooltip=tooltip),
        templates.budget_line(x),
        layer("totals", total, x=x, y=y, text=nominal("text")),
    )
