"""Two ways to run a step, side by side: what `shards`, `plan` and `drop` answer with."""

from typing import Any

from explorer.model.prices.prices import PriceBook
from explorer.model.step.prediction import Prediction
from explorer.render import shard_charts, track_record
from explorer.render.result import Result
from explorer.render.rows import Row
from explorer.render.totals import Totals, compared_figures
from explorer.render.view import BarChart


def result(
    headline: str,
    data: Row,
    before: Prediction,
    after: Prediction,
    book: PriceBook,
    budget_seconds: float | None = None,
    **said: Any,
) -> Result[Any]:
    """With the figures, the jobs and the track record. `said` has the question's own words."""
    name = "Before" if before.change.alters_jobs else "Today"
    walls = [(name, before.wall.expected), ("After", after.wall.expected)]
    old, new = Totals.of_steps([before], book), Totals.of_steps([after], book)
    return Result(
        headline,
        data,
        figures=compared_figures(old, new, "run"),
        track_record=track_record.of_step(after, book),
        bar_chart=BarChart("Wall time", walls),
        draw=lambda: [shard_charts.jobs(before, after, budget_seconds, name)],
        **said,
    )
