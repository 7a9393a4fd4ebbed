"""Two ways to run one step, as headline figures and as bars."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from explorer.core.durations import format_duration
from explorer.predict.options import Load, Option
from explorer.render.view import Figure
from explorer.render.words import change, money, span
from explorer.runners.prices import PriceBook

if TYPE_CHECKING:
    from explorer.render.style import Chart


def figures(today: Option, chosen: Option, book: PriceBook) -> list[Figure]:
    before, after = today.cost_usd(book), chosen.cost_usd(book)
    times = (
        ("Wall time", today.wall, chosen.wall),
        ("Machine time", today.machine, chosen.machine),
    )
    cost_range = ""
    if after is not None and chosen.machine.expected:
        low, high = (
            after * s / chosen.machine.expected for s in (chosen.machine.low, chosen.machine.high)
        )
        cost_range = f"80% range: {money(low)} to {money(high)}"
    return [
        *(
            Figure(
                label,
                format_duration(new.expected),
                format_duration(old.expected),
                change(old.expected, new.expected),
                f"80% range: {span(new)}",
            )
            for label, old, new in times
        ),
        Figure("Cost a run", money(after), money(before), change(before, after), cost_range),
    ]


def totals(option: Option, book: PriceBook) -> dict[str, float | None]:
    return {
        "wall_seconds": option.wall.expected,
        "machine_seconds": option.machine.expected,
        "cost_usd": option.cost_usd(book),
    }


def bars(
    loads: Sequence[Load], title: str, budget_seconds: float | None, before: Sequence[Load]
) -> list[dict[str, Any]]:
    from explorer.render.shard_bars import shard_bars

    return [shard_bars(loads, title, budget_seconds, before)]


def as_charts(specs: Sequence[dict[str, Any]]) -> list["Chart"]:
    import altair as alt

    return [alt.LayerChart.from_dict(spec, validate=False) for spec in specs]
