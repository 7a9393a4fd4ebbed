"""The two pictures of a shards-and-queues answer.

Building an Altair chart takes longer than the whole prediction. So each is built once, as a
template that takes everything from named datasets and parameters, and a slider only fills it in.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import altair as alt

from explorer.durations import format_duration
from explorer.model.options import Load, Option
from explorer.model.prices import PriceBook
from explorer.model.sweep import Sweep
from explorer.report import style
from explorer.report.words import money, plural, span
from explorer.shapes import UNKNOWN_QUEUE

HEIGHT = 270
NARROWEST = 330  # the plot on the card
MAX_BARS = 24
# The one that may be missing comes last, so that the others keep their colours.
PARTS = {"Setup": style.GREY, "Tests": style.GREEN, "Shared set-up": style.PINK}


def specs(sweep: Sweep, chosen: Option, book: PriceBook) -> list[dict[str, Any]]:
    title = plural(chosen.shards, "shard")
    title += f" on {style.label(chosen.queue, 28)}" * (chosen.queue != UNKNOWN_QUEUE)
    return [
        _curve(sweep, chosen, book),
        shard_bars(chosen.loads, title, sweep.budget_seconds, before=sweep.today.loads),
    ]


def charts(sweep: Sweep, chosen: Option, book: PriceBook) -> list[style.Chart]:
    return [alt.LayerChart.from_dict(spec, validate=False) for spec in specs(sweep, chosen, book)]


def _filled(template: dict[str, Any], data: dict[str, Any], **params: Any) -> dict[str, Any]:
    values = [{"name": name, "value": value} for name, value in params.items()]
    return {**template, "datasets": data, "params": values}


def _on_ticks(param: str) -> dict[str, Any]:
    """The scale and axis of a channel of seconds whose ticks are in the parameter `param`."""
    scale = alt.Scale(domain=alt.ExprRef(f"extent({param})"), nice=False, zero=False)
    return {"scale": scale, "axis": style.duration_axis(alt.ExprRef(param))}


def _budget(seconds: float | None) -> list[dict[str, Any]]:
    return (
        [] if seconds is None else [{"wall": seconds, "text": f"budget {format_duration(seconds)}"}]
    )


def _curve(sweep: Sweep, chosen: Option, book: PriceBook) -> dict[str, Any]:
    def point(option: Option) -> dict[str, Any]:
        return {
            "queue": style.label(option.queue, 30),
            "shards": option.shards,
            "wall": option.wall.expected,
            "low": option.wall.low,
            "high": option.wall.high,
            "machine": option.machine.expected,
            "Wall time": f"{format_duration(option.wall.expected)} ({span(option.wall)})",
            "Machine time": format_duration(option.machine.expected),
            "Cost": money(option.cost_usd(book)),
        }

    names: dict[tuple[str, int], list[str]] = {(chosen.queue, chosen.shards): []}
    for name, option in (("today", sweep.today), ("recommended", sweep.recommended)):
        names.setdefault((option.queue, option.shards), []).append(name)
    ringed = {(o.queue, o.shards): o for o in (chosen, sweep.today, sweep.recommended)}
    marked = [{**point(o), "text": ", ".join(names[at]) or "shown"} for at, o in ringed.items()]
    shown = [*sweep.options, sweep.today]
    walls = [chosen.wall.high, *(option.wall.expected for option in shown)]
    machines = [option.machine.expected for option in shown]
    x_ticks = style.duration_ticks(max(*walls, sweep.budget_seconds or 0) * 1.04, most=5)
    margin = max(0.12 * (max(machines) - min(machines)), 0.04 * max(machines))
    y_ticks = style.duration_ticks(max(machines) + margin, max(0, min(machines) - margin))
    data = {
        "options": _numbered([point(option) for option in sweep.options], x_ticks, y_ticks),
        "marked": _apart(marked, x_ticks, y_ticks),
        "chosen": [point(chosen)],
        "budget": _budget(sweep.budget_seconds),
    }
    queues = list(dict.fromkeys(style.label(q, 30) for q in (sweep.today.queue, *sweep.placements)))
    return _filled(_curve_template(), data, x_ticks=x_ticks, y_ticks=y_ticks, queues=queues)


def _position(point: dict[str, Any], x_ticks: list[float], y_ticks: list[float]) -> complex:
    """Roughly in pixels, for telling whether two labels would touch."""
    height = (point["machine"] - y_ticks[0]) / (y_ticks[-1] - y_ticks[0])
    return complex(NARROWEST * point["wall"] / x_ticks[-1], HEIGHT * height)


def _numbered(
    points: list[dict[str, Any]], x_ticks: list[float], y_ticks: list[float]
) -> list[dict[str, Any]]:
    """Write the shard count by each point that leaves room for it."""
    taken: list[complex] = []
    for point in points:
        at = _position(point, x_ticks, y_ticks)
        clear = all(abs(at - other) > 11 for other in taken)
        point["number"] = str(point["shards"]) if clear else ""
        taken += [at] * clear
    return points


def _apart(
    marks: list[dict[str, Any]], x_ticks: list[float], y_ticks: list[float]
) -> list[dict[str, Any]]:
    """Lift each label over those to its right that it would run into."""
    taken: list[complex] = []
    for mark in sorted(marks, key=lambda mark: -mark["wall"]):
        at, lift = _position(mark, x_ticks, y_ticks), 15
        while any(o.real - at.real < 130 and abs(o.imag - at.imag - lift) < 14 for o in taken):
            lift += 2
        taken.append(at + lift * 1j)
        mark["lift"] = lift
    return marks


@cache
def _curve_template() -> dict[str, Any]:
    x = alt.X("wall:Q", title="Wall time", **_on_ticks("x_ticks"))
    y = alt.Y("machine:Q", title="Machine time", **_on_ticks("y_ticks"))
    queues = alt.ExprRef("queues")
    legend = alt.Legend(orient="top", title=None, columns=3, labelLimit=200, symbolOpacity=1)
    colours = alt.Scale(domain=queues, range=style.PALETTE)
    colour = alt.Color("queue:N", scale=colours, legend=legend)
    shape = alt.Shape("queue:N", scale=alt.Scale(domain=queues), legend=legend)
    tooltip = ["queue:N", "shards:Q", "Wall time:N", "Machine time:N", "Cost:N"]
    options = alt.Chart(alt.NamedData("options")).encode(x, y)
    marked = alt.Chart(alt.NamedData("marked")).encode(x, y)
    chosen = alt.Chart(alt.NamedData("chosen")).encode(
        alt.X("low:Q", title="Wall time"), y, x2="high:Q"
    )
    on_the_right = "datum.wall > x_ticks[length(x_ticks) - 1] * 0.7"
    layers = alt.layer(
        *_budget_layers(x),
        chosen.mark_rule(strokeWidth=10, opacity=0.25, strokeCap="round").encode(colour),
        options.mark_line(strokeWidth=2).encode(colour, order="shards:Q"),
        options.mark_point(filled=True, size=60, opacity=1).encode(colour, shape, tooltip=tooltip),
        options.mark_text(dx=-10, dy=12, fontSize=11, color=style.INK).encode(text="number:N"),
        marked.mark_point(size=190, strokeWidth=1.5, color=style.INK).encode(tooltip=tooltip),
        marked.mark_text(
            align=alt.ExprRef(f"{on_the_right} ? 'right' : 'left'"),
            dx=alt.ExprRef(f"{on_the_right} ? 0 : 5"),
            dy=alt.ExprRef("-datum.lift"),
            fontSize=12,
            fontWeight="bold",
            color=style.INK,
        ).encode(text="text:N"),
    )
    return layers.properties(
        height=HEIGHT, title="A point for each shard count; the band is the 80% range"
    ).to_dict()


def _budget_layers(x: alt.X) -> list[alt.Chart]:
    budget = alt.Chart(alt.NamedData("budget")).encode(x)
    text = budget.mark_text(align="left", baseline="bottom", dx=4, fontSize=11, color=style.RED)
    return [
        budget.mark_rule(strokeDash=[5, 4], color=style.RED),
        text.encode(y=alt.value(12), text="text:N"),
    ]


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
            pieces += [{**piece, "Time": format_duration(seconds)}] * (seconds > 0)
            start += seconds
    longest = max(budget_seconds or 0, *(load.seconds for load in jobs.values()))
    x_ticks = style.duration_ticks(longest * 1.3, most=5)

    def label_start(end: float) -> float:
        """After the bar, or after the budget's line where that would strike it through."""
        crossed = budget_seconds and 0 < budget_seconds - end < x_ticks[-1] / 4
        return budget_seconds if budget_seconds and crossed else end

    totals = [
        {"job": job, "wall": label_start(load.seconds), "text": format_duration(load.seconds)}
        for job, load in jobs.items()
    ]
    parts = list(PARTS)[: 3 if any(load.shared_seconds for load in jobs.values()) else 2]
    if len(loads) > MAX_BARS:
        title += f" (the first {MAX_BARS})"
    spec = _filled(
        _bars_template(),
        {"pieces": pieces, "totals": totals, "budget": _budget(budget_seconds)},
        x_ticks=x_ticks,
        jobs=list(jobs),
        parts=parts,
        thickness=min(26, 0.7 * HEIGHT / len(jobs)),
    )
    return {**spec, "title": title}


@cache
def _bars_template() -> dict[str, Any]:
    x = alt.X("wall:Q", title="Job time", **_on_ticks("x_ticks"))
    y = alt.Y("job:N", title=None, scale=alt.Scale(domain=alt.ExprRef("jobs")))
    colour = alt.Color(
        "part:N",
        scale=alt.Scale(domain=alt.ExprRef("parts"), range=list(PARTS.values())),
        legend=alt.Legend(orient="top", title=None, symbolType="square"),
    )
    pieces = alt.Chart(alt.NamedData("pieces")).mark_bar(size=alt.ExprRef("thickness"))
    totals = alt.Chart(alt.NamedData("totals"))
    layers = alt.layer(
        pieces.encode(x, y, colour, x2="start:Q", tooltip=["job:N", "part:N", "Time:N"]),
        _budget_layers(x)[0],
        totals.mark_text(align="left", dx=8, fontSize=12, color=style.INK).encode(
            x, y, text="text:N"
        ),
    )
    return layers.properties(height=HEIGHT).to_dict()
