"""The answer to: what if this step ran as so many shards, or on that queue?"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import polars as pl

from explorer.durations import format_duration
from explorer.model.options import Option
from explorer.model.prices import PriceBook
from explorer.model.recommend import meets
from explorer.model.sweep import Sweep
from explorer.names import display
from explorer.report import shards_notes
from explorer.report.result import Result
from explorer.report.view import Figure, Table, View
from explorer.report.words import change, money, plural, span

if TYPE_CHECKING:
    from explorer.report.style import Chart


@dataclass(frozen=True, repr=False, eq=False)
class ShardsResult(Result):
    _pipeline: str
    _sweep: Sweep
    _chosen: Option  # what the headline and the card are about
    _book: PriceBook
    _synthetic: bool

    def frame(self) -> pl.DataFrame:
        rows = [self._row(option) for option in self._sweep.options]
        return pl.DataFrame(rows, schema_overrides={"cost_usd": pl.Float64})

    def _row(self, option: Option) -> dict[str, Any]:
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
        sweep = self._sweep
        return {
            "pipeline": self._pipeline,
            "step": sweep.profile.step,
            "budget_seconds": sweep.budget_seconds,
            "recommended_shards": sweep.recommended.shards,
            "recommended_queue": sweep.recommended.queue,
            "today": self._row(sweep.today),
            "options": [self._row(option) for option in sweep.options],
        }

    def _describe(self) -> View:
        return View(
            headline=self._headline(),
            subject=f"Pipeline {self._pipeline} · shards and queues",
            figures=self._figures(),
            tables=[self._table()],
            warnings=shards_notes.warnings(self._sweep, self._chosen),
            notes=shards_notes.notes(self._sweep, self._chosen, self._book),
            synthetic=self._synthetic,
        )

    def _charts(self) -> list["Chart"]:
        from explorer.report import shards_charts

        return shards_charts.charts(self._sweep, self._chosen, self._book)

    def _specs(self) -> list[dict[str, Any]]:
        from explorer.report import shards_charts

        return shards_charts.specs(self._sweep, self._chosen, self._book)

    def _headline(self) -> str:
        today, chosen, budget = self._sweep.today, self._chosen, self._sweep.budget_seconds
        step, wall = display(self._sweep.profile.step), format_duration(chosen.wall.expected)
        how = f"{plural(chosen.shards, 'shard')} on {chosen.queue}"
        fit = ""
        if budget is not None:
            side = "within" if meets(chosen, budget) else "over"
            fit = f", {side} the {format_duration(budget)} budget"
        if (
            _same(chosen, today)
            and change(today.wall.expected, chosen.wall.expected) == "no change"
        ):
            is_advice = chosen is self._sweep.recommended and len(self._sweep.options) > 1
            verb = "is best left as it is" if is_advice else "runs today"
            return f"{step} {verb}: {wall} as {how}{fit}."
        before = format_duration(today.wall.expected)
        return f"{step} goes from {before} to {wall} as {how}{fit}, {self._price()}."

    def _price(self) -> str:
        today, chosen = self._sweep.today, self._chosen
        before, after = today.cost_usd(self._book), chosen.cost_usd(self._book)
        if before is not None and after is not None:
            if money(after) == money(before):
                return "at the same cost"
            extra = money(abs(after - before))
            return f"for {extra} {'more' if after > before else 'less'} a run"
        extra_seconds = chosen.machine.expected - today.machine.expected
        word = "more" if extra_seconds >= 0 else "less"
        return f"for {format_duration(abs(extra_seconds))} {word} machine time"

    def _figures(self) -> list[Figure]:
        today, chosen = self._sweep.today, self._chosen
        before, after = today.cost_usd(self._book), chosen.cost_usd(self._book)
        times = (
            ("Wall time", today.wall, chosen.wall),
            ("Machine time", today.machine, chosen.machine),
        )
        cost_range = ""
        if after is not None and chosen.machine.expected:
            low, high = (
                after * s / chosen.machine.expected
                for s in (chosen.machine.low, chosen.machine.high)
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

    def _table(self) -> Table:
        marks = {"today": self._sweep.today, "recommended": self._sweep.recommended}
        rows = [
            (
                option.queue,
                str(option.shards),
                format_duration(option.wall.expected),
                span(option.wall),
                format_duration(option.machine.expected),
                money(option.cost_usd(self._book)),
                option.basis,
                ", ".join(mark for mark, marked in marks.items() if _same(option, marked)),
            )
            for option in self._sweep.options
        ]
        header = ("Queue", "Shards", "Wall time", "80% range", "Machine time", "Cost", "Basis", "")
        return Table(header, rows, (0, 6, 7))


def _same(one: Option, other: Option) -> bool:
    return (one.queue, one.shards) == (other.queue, other.shards)
