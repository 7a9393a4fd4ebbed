"""Two ways to run a step, side by side: what `shards`, `plan`, `drop` and `enroll` answer with."""

from collections.abc import Sequence
from typing import Any

from explorer.core.estimate import Estimate
from explorer.model.prices.billing import Bill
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
    return Result(
        headline,
        data,
        figures=compared_figures(totals([before], book), totals([after], book), "run"),
        track_record=track_record.of_step(after, book),
        bar_chart=BarChart("Wall time", walls),
        draw=lambda: [shard_charts.jobs(before, after, budget_seconds, name)],
        **said,
    )


def totals(steps: Sequence[Prediction], book: PriceBook) -> Totals:
    """Of steps side by side. They share their assumptions, so their errors are taken to add up."""
    ends = ("expected", "low", "high")
    wall = (max((getattr(each.wall, end) for each in steps), default=0.0) for end in ends)
    machine = (sum(getattr(each.machine, end) for each in steps) for end in ends)
    bill = Bill.total(book.bill(each.queue, each.job_seconds) for each in steps)
    queue = steps[0].queue if len(steps) == 1 else ""
    return Totals.of(Estimate(*wall), Estimate(*machine), bill, queue)
