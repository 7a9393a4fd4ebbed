"""Two ways to run one step, as headline figures and as bars."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from explorer.predict.prediction import Load, Prediction
from explorer.render.totals import Totals, compared_figures, price_phrase
from explorer.render.view import Figure
from explorer.runners.prices import PriceBook

if TYPE_CHECKING:
    from explorer.render.style import Chart


def figures(today: Prediction, chosen: Prediction, book: PriceBook) -> list[Figure]:
    return compared_figures(totals_of(today, book), totals_of(chosen, book), "run")


def price(today: Prediction, chosen: Prediction, book: PriceBook) -> str:
    return price_phrase(totals_of(today, book), totals_of(chosen, book), "run")


def totals_of(option: Prediction, book: PriceBook) -> Totals:
    return Totals.of(option.wall, option.machine, book.bill(option.queue, option.job_seconds))


def totals(option: Prediction, book: PriceBook) -> dict[str, float | None]:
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
