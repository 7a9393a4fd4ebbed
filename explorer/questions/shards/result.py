"""The answer to: what if this step ran as so many shards, or on that queue?"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from explorer.core.durations import format_duration
from explorer.core.names import display
from explorer.predict.fit import Fit
from explorer.predict.planner import Planner
from explorer.predict.prediction import Prediction
from explorer.predict.recommend import meets
from explorer.questions.shards import notes as shards_notes
from explorer.questions.shards.sweep import Sweep
from explorer.render import before_after, timings_notes
from explorer.render.result import Result
from explorer.render.view import Table, View
from explorer.render.words import change, money, plural, span
from explorer.runners.prices import PriceBook

if TYPE_CHECKING:
    import polars as pl

    from explorer.render.style import Chart


@dataclass(frozen=True, repr=False, eq=False)
class ShardsResult(Result):
    _pipeline: str
    _sweep: Sweep
    _chosen: Prediction  # what the headline and the card are about
    _book: PriceBook
    _fit: Fit | None  # the step's test timings
    _planner: Planner | None  # None where they are not used
    _compared: timings_notes.Compared
    _timeout_seconds: float | None

    def frame(self) -> "pl.DataFrame":
        import polars as pl

        rows = [self._row(option) for option in self._sweep.options]
        return pl.DataFrame(rows, schema_overrides={"cost_usd": pl.Float64})

    def _row(self, option: Prediction) -> dict[str, Any]:
        return {
            "queue": option.queue,
            "shards": option.shards,
            "wall_seconds": option.wall.expected,
            "wall_low_seconds": option.wall.low,
            "wall_high_seconds": option.wall.high,
            "machine_seconds": option.machine.expected,
            "machine_low_seconds": option.machine.low,
            "machine_high_seconds": option.machine.high,
            "cost_usd": option.cost_usd(self._book),
            "setup_seconds": option.loads[0].setup_seconds,
            "basis": option.basis,
        }

    def _data(self) -> dict[str, Any]:
        sweep, planner = self._sweep, self._planner
        return {
            "pipeline": self._pipeline,
            "step": sweep.profile.step,
            "budget_seconds": sweep.budget_seconds,
            "recommended_shards": sweep.recommended.shards,
            "recommended_queue": sweep.recommended.queue,
            "today": self._row(sweep.today),
            "shown": self._row(self._chosen),
            "options": [self._row(option) for option in sweep.options],
            "splitter": planner and planner.splitter,
            "unit": planner and planner.unit,
            "floor_seconds": planner
            and timings_notes.floor_seconds(planner, planner.split(self._chosen.shards)),
            "splitters": timings_notes.compared_rows(self._compared, self._book),
        }

    def _describe(self) -> View:
        sweep, chosen, book, planner = self._sweep, self._chosen, self._book, self._planner
        return View(
            headline=self._headline(),
            subject=f"Pipeline {self._pipeline} · shards and queues",
            figures=before_after.figures(sweep.today, chosen, book),
            tables=[self._table(), *timings_notes.compared_tables(self._compared, book)],
            warnings=[
                *shards_notes.warnings(sweep, chosen),
                *timings_notes.timeouts(chosen, self._timeout_seconds),
                *shards_notes.of_timings(sweep, chosen, self._fit, planner),
            ],
            notes=shards_notes.notes(sweep, chosen, book, planner),
            pipelines=[self._pipeline],
        )

    def _charts(self) -> list["Chart"]:
        from explorer.questions.shards import charts

        return charts.charts(self._sweep, self._chosen, self._book)

    def _specs(self) -> list[dict[str, Any]]:
        from explorer.questions.shards import charts

        return charts.specs(self._sweep, self._chosen, self._book)

    def _headline(self) -> str:
        today, chosen, budget = self._sweep.today, self._chosen, self._sweep.budget_seconds
        step, wall = display(self._sweep.profile.step), format_duration(chosen.wall.expected)
        how = f"{plural(chosen.shards, 'shard')}{timings_notes.on(chosen.queue)}"
        fit = floor = ""
        if planner := self._planner:
            split = planner.split(chosen.shards)
            if timings_notes.is_at_floor(planner, split) and chosen.queue == today.queue:
                floor = f"; {timings_notes.floor_cause(split)}, so more shards cannot help"
        if budget is not None:
            side = "within" if meets(chosen, budget) else "over"
            fit = f", {side} the {format_duration(budget)} budget"
        if _same(chosen, today) and not change(today.wall.expected, chosen.wall.expected, same=""):
            is_advice = chosen is self._sweep.recommended and len(self._sweep.options) > 1
            verb = "is best left as it is" if is_advice else "runs today"
            return f"{step} {verb}: {wall} as {how}{fit}{floor}."
        before = format_duration(today.wall.expected)
        if planner and chosen.shards == today.shards > 1:
            how += f", split by {planner.splitter}"
        price = before_after.price(today, chosen, self._book)
        return f"{step} goes from {before} to {wall} as {how}{fit}, {price}{floor}."

    def _remarks(self, option: Prediction) -> str:
        sweep, planner = self._sweep, self._planner
        today = "today's count" if planner and option.shards > 1 else "today"
        named = {today: sweep.today, "recommended": sweep.recommended}
        remarks = [name for name, other in named.items() if _same(option, other)]
        if planner and (empty := planner.split(option.shards).empty_shards):
            remarks.append(f"{len(empty)} empty")
        return ", ".join(remarks)

    def _table(self) -> Table:
        rows = [
            (
                option.queue,
                str(option.shards),
                format_duration(option.wall.expected),
                span(option.wall),
                format_duration(option.machine.expected),
                money(option.cost_usd(self._book)),
                option.basis,
                self._remarks(option),
            )
            for option in self._sweep.options
        ]
        header = ("Queue", "Shards", "Wall time", "80% range", "Machine time", "Cost", "Basis", "")
        return Table(header, rows, (0, 6, 7))


def _same(one: Prediction, other: Prediction) -> bool:
    return (one.queue, one.shards) == (other.queue, other.shards)
