"""The answer to: what would automatic sharding make of these steps?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import polars as pl

from explorer.core.durations import format_duration
from explorer.core.names import display
from explorer.definitions.enrollment import Enrollment, Planning
from explorer.definitions.records import Records
from explorer.predict.splitting.vllm import BUDGET_SECONDS
from explorer.render import definition_words
from explorer.render.result import Result
from explorer.render.view import Figure, Table, View
from explorer.render.words import arrow, change, listed, money, more_or_less, plural

if TYPE_CHECKING:
    from explorer.render.style import Chart

_SIDES = ("before", "after")


@dataclass(frozen=True, repr=False, eq=False)
class EnrollResult(Result):
    _enrollments: Sequence[Enrollment]
    _records: Records
    _checked: bool  # against the definitions, for eligibility

    @property
    def _plannings(self) -> list[Planning]:
        return [planning for each in self._enrollments for planning in each.plannings]

    def _totals(self, plannings: Sequence[Planning]) -> dict[str, dict[str, Any]]:
        def total(side: str) -> dict[str, Any]:
            jobs = [(each.queue, getattr(each, side)) for each in plannings]
            costs = [self._records.book.cost_usd(*each) for each in jobs]
            priced = [cost for cost in costs if cost is not None]
            unpriced = [s for (_, s), cost in zip(jobs, costs, strict=True) if cost is None]
            return {
                "wall_seconds": max((max(seconds) for _, seconds in jobs), default=0.0),
                "machine_seconds": sum(sum(seconds) for _, seconds in jobs),
                "cost_usd": sum(priced) if priced else None,
                "unpriced_seconds": sum(map(sum, unpriced)),
            }

        return {side: total(side) for side in _SIDES}

    def _row(self, each: Enrollment) -> dict[str, Any]:
        mirror = each.mirror
        return {
            "step": each.step,
            "shards": len(each.own.after),
            "mirror_shards": each.mirror_shards,
            "queue": each.own.queue,
            "basis": each.own.basis,
            "not_eligible": each.obstacle,
            **self._totals([each.own]),
            "mirror": mirror
            and {"queue": mirror.queue, "basis": mirror.basis, **self._totals([mirror])},
        }

    def frame(self) -> pl.DataFrame:
        rows = [
            {name: row[name] for name in ("step", "shards", "mirror_shards", "queue", "basis")}
            | {f"{name}_{side}": value for side in _SIDES for name, value in row[side].items()}
            for row in map(self._row, self._enrollments)
        ]
        return pl.DataFrame(rows, infer_schema_length=None)

    def _data(self) -> dict[str, Any]:
        return {
            "pipeline": self._records.model.pipeline,
            "rows": [self._row(each) for each in self._enrollments],
            **self._totals(self._plannings),
        }

    def _describe(self) -> View:
        return View(
            headline=self._headline(),
            subject=f"Pipeline {self._records.model.pipeline} · automatic sharding",
            figures=self._figures() if self._enrollments else (),
            tables=[self._table()],
            warnings=self._warnings(),
            notes=self._notes(),
            pipelines=[self._records.model.pipeline],
        )

    def _warnings(self) -> list[str]:
        said = []
        for each in self._enrollments:
            name, own = display(each.step), each.own
            if each.obstacle:
                said.append(f"{name} cannot be enrolled: {each.obstacle}.")
            elif len(own.after) > len(own.before) and not own.gains:
                saved = format_duration(max(0, max(own.before) - max(own.after)))
                extra = format_duration(sum(own.after) - sum(own.before))
                said.append(f"{name} is better left as it is: shards save {saved} and add {extra}.")
        return said

    def _headline(self) -> str:
        steps = self._enrollments
        if not steps:
            return "No step would gain from automatic sharding."
        name = display(steps[0].step) if len(steps) == 1 else plural(len(steps), "step")
        changed = [each for each in self._plannings if each.before != each.after]
        if not changed:
            return f"Enrolling {name} changes nothing: the jobs stay as they are."
        before, after = self._totals(changed).values()
        was, now = (format_duration(side["wall_seconds"]) for side in (before, after))
        extra = after["machine_seconds"] - before["machine_seconds"]
        price = f"{more_or_less(extra, format_duration)} machine time"
        if after["cost_usd"] is not None:
            usd = after["cost_usd"] - before["cost_usd"]
            price += f" and {more_or_less(usd, money)} a run"
        why = ", since each shard repeats the setup" * (extra > 0)
        slowest = (
            "the slowest job"
            if len(changed) == len(self._plannings)
            else "the slowest job that it splits"
        )
        return f"Enrolling {name} takes {slowest} from {was} to {now}, for {price}{why}."

    def _figures(self) -> list[Figure]:
        before, after = self._totals(self._plannings).values()
        kinds = (
            ("Slowest job", "wall_seconds", format_duration),
            ("Machine time", "machine_seconds", format_duration),
            ("Cost a run", "cost_usd", money),
        )
        detail = "mirrors included" * any(each.mirror for each in self._enrollments)
        return [
            Figure(
                label, show(after[key]), show(before[key]), change(before[key], after[key]), detail
            )
            for label, key, show in kinds
        ]

    def _table(self) -> Table:
        rows = [
            (
                display(row["step"]),
                str(row["shards"]),
                str(row["mirror_shards"] or "none"),
                *(
                    arrow(*(format_duration(row[side][key]) for side in _SIDES))
                    for key in ("wall_seconds", "machine_seconds")
                ),
                arrow(*(money(row[side]["cost_usd"]) for side in _SIDES)),
                row["basis"],
            )
            for row in map(self._row, self._enrollments)
        ]
        figures = ("Wall time", "Machine time", "Cost", "Basis")
        return Table(("Step", "Planned shards", "AMD mirror", *figures), rows, (0, 6))

    def _notes(self) -> list[str]:
        budget, said = format_duration(BUDGET_SECONDS), []
        if whole := [
            display(each.step)
            for each in self._enrollments
            if len(each.own.after) == 1 and each.own.after[0] > BUDGET_SECONDS and not each.obstacle
        ]:
            said.append(f"Left whole, as the planner finds no faster split: {listed(whole)}.")
        if untimed := [display(each.step) for each in self._plannings if not each.is_timed]:
            said.append(f"With no test timings, even shards are assumed for {listed(untimed, 3)}.")
        if new := [display(e.step) for e in self._enrollments if e.has_mirror and not e.mirror]:
            said.append(f"A mirror with no passed run stays one job: that of {listed(new, 3)}.")
        said.append(
            f"vLLM's planner aims at {budget} a job, and does not see shared set-ups such as model "
            "loads. The timeout stays per job. A row's figures leave out its mirror."
        )
        if not self._checked:
            said.append("Only plain pytest steps can be enrolled. Check that with --definition.")
        return [
            *said,
            *definition_words.unpriced(self._totals(self._plannings)["after"]["unpriced_seconds"]),
            *definition_words.basis_notes(self._records, (each.queue for each in self._plannings)),
        ]

    def _charts(self) -> list["Chart"]:
        from explorer.render import definition_charts

        pairs = [
            (
                each.step,
                [
                    (max(jobs), f"{format_duration(max(jobs))}, {plural(len(jobs), 'shard')}")
                    for jobs in (each.before, each.after)
                ],
            )
            for each in self._plannings
        ]
        return (
            [definition_charts.paired(pairs, "Each step's slowest job", "Wall time")]
            if pairs
            else []
        )
