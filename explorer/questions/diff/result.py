"""The answer to: what does this change to the definition add, remove and cost?"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from explorer.core.durations import format_duration
from explorer.definitions.changes import Change, Comparison
from explorer.definitions.selection import ROCM_BASE
from explorer.questions.diff import tables
from explorer.questions.diff.tables import Pair, Sides
from explorer.render import definition_words, outcome
from explorer.render.result import Result
from explorer.render.view import View
from explorer.render.words import listed, money, plural
from explorer.replay.outcome import Outcome

if TYPE_CHECKING:
    from explorer.render.style import Chart

CHARTED = 10

_VERBS = {"added": "adds", "removed": "removes", "changed": "changes"}


@dataclass(frozen=True, repr=False, eq=False)
class DiffResult(Result):
    _comparison: Comparison
    _forecasts: Mapping[bool, Sides]  # on the main branch and off it; empty with no store

    @cached_property
    def _sides(self) -> Sides | None:
        return self._forecasts.get(self._comparison.outcomes[0].trigger.on_trunk)

    @cached_property
    def _builds(self) -> tuple[Outcome, Outcome] | None:
        main, sides = self._comparison.outcomes[0], self._sides
        return sides and (sides[0].outcome(main.before), sides[1].outcome(main.after))

    @cached_property
    def _priced(self) -> list[tuple[Change, Pair]]:
        """Each change with what its step takes where it runs, the largest difference first."""
        main, sides = self._comparison.outcomes[0], self._sides

        def pair(change: Change) -> Pair:
            old, new = change.old, change.new
            return (
                sides[0].figures.get(old.key) if sides and old and old.key in main.before else None,
                sides[1].figures.get(new.key) if sides and new and new.key in main.after else None,
            )

        rows = [(change, pair(change)) for change in self._comparison.changes]
        return sorted(rows, key=lambda row: -_difference(row[1]))

    def _keys(self, kind: str) -> list[str]:
        return [change.step.key for change in self._comparison.changes if change.kind == kind]

    def _targets(self, verdict: str) -> list[str]:
        found = (loss.target for loss in self._comparison.losses if loss.verdict == verdict)
        return list(dict.fromkeys(found))

    def frame(self) -> pl.DataFrame:
        figures = {
            f"{name}_{side}": [pair[i] and getattr(pair[i], name) for _, pair in self._priced]
            for name in ("wall_seconds", "machine_seconds", "cost_usd")
            for i, side in enumerate(("before", "after"))
        }
        texts = {
            "key": [change.step.key for change, _ in self._priced],
            "change": [change.kind for change, _ in self._priced],
            "what": [tables.described(change.fields) for change, _ in self._priced],
        }
        schema = dict.fromkeys(texts, pl.String()) | dict.fromkeys(figures, pl.Float64())
        return pl.DataFrame(texts | figures, schema)

    def _data(self) -> dict[str, Any]:
        comparison, builds = self._comparison, self._builds
        return {
            **{kind: self._keys(kind) for kind in _VERBS},
            "renamed": [
                {"from": change.old.key, "to": change.new.key}
                for change in comparison.changes
                if change.old and change.new and change.fields.keys() & {"key", "label"}
            ],
            "now_standalone": list(comparison.standalone),
            "not_triggered": [change.step.key for change in comparison.elsewhere],
            "lost_tests": self._targets("lost"),
            "cannot_tell": self._targets("cannot_tell"),
            "lost_hardware": self._targets("lost_hardware"),
            "coverage": [{**asdict(loss), "steps": list(loss.steps)} for loss in comparison.losses],
            "settings": _fields(comparison.settings),
            "pipeline": self._sides and self._sides[0].records.model.pipeline,
            "before": definition_words.side_data(builds and builds[0]),
            "after": definition_words.side_data(builds and builds[1]),
            "rows": [
                {
                    "key": change.step.key,
                    "label": change.step.label,
                    "step": change.step.name,
                    "change": change.kind,
                    "fields": _fields(change.fields),
                    "before": pair[0] and asdict(pair[0]),
                    "after": pair[1] and asdict(pair[1]),
                }
                for change, pair in self._priced
            ],
            "triggers": [
                {
                    "trigger": definition_words.trigger_name(each.trigger),
                    "started": each.started,
                    "stopped": each.stopped,
                    "before": definition_words.total_data(sides and sides[0].total(each.before)),
                    "after": definition_words.total_data(sides and sides[1].total(each.after)),
                }
                for each in comparison.outcomes
                for sides in [self._forecasts.get(each.trigger.on_trunk)]
            ],
        }

    def _describe(self) -> View:
        comparison, builds = self._comparison, self._builds
        outcomes = [(o, self._forecasts.get(o.trigger.on_trunk)) for o in comparison.outcomes]
        lost, *others = tables.coverage(comparison.losses)
        steps = tables.changes(self._priced, priced=bool(builds))
        moves = tables.moves(comparison, self._sides)
        return View(
            headline=self._headline(),
            subject=f"{comparison.old.name} → {comparison.new.name}",
            figures=outcome.figures(*builds) if builds else (),
            tables=[lost, moves, steps, *others, tables.triggers(comparison, outcomes)],
            warnings=self._warnings(),
            notes=self._notes(),
            pipelines=[self._sides[0].records.model.pipeline] if self._sides else [],
        )

    def _headline(self) -> str:
        comparison = self._comparison
        name = definition_words.trigger_name(comparison.outcomes[0].trigger)
        counts = [(verb, n) for kind, verb in _VERBS.items() if (n := len(self._keys(kind)))]
        if not counts:
            under = f" for {name}" * bool(comparison.elsewhere)
            but = ", but the run-all patterns do" * bool(comparison.settings)
            return f"No step changes{under}{but}."
        done = [f"{verb} {count:,}" for verb, count in counts]
        done[0] = f"{counts[0][0]} {plural(counts[0][1], 'step')}"
        moves = Counter(c.step.queue for c in comparison.changes if "queue" in c.fields)
        for queue, count in moves.most_common(1):
            done[-1] += f" ({count:,} moved to {queue})"
        if lost := self._targets("lost"):
            done.append(f"loses {plural(len(lost), 'test target')}")
        effect = f": {name} {outcome.effect(*self._builds)}" if self._builds else ""
        return f"This {listed(done)}{effect}."

    def _warnings(self) -> list[str]:
        comparison, said = self._comparison, []
        if lost := self._targets("lost"):
            said.append(
                f"No job runs {listed([definition_words.short(t) for t in lost], 3)} any more."
            )
        if unsure := self._targets("cannot_tell"):
            said.append(
                f"Cannot tell if {plural(len(unsure), 'test target')} will still run in full."
            )
        if self._sides:
            said += definition_words.too_fast(
                self._sides[1], self._keys("added") + self._keys("changed")
            )
        jobs = comparison.new.jobs
        alone = (jobs[key] for key in comparison.standalone)
        if keys := [step.key for step in alone if step.optional or ROCM_BASE not in step.paths]:
            said.append(f"{ROCM_BASE} sets off every mirror, but no longer {listed(keys, 3)}.")
        return [*said, *dict.fromkeys((*comparison.old.warnings, *comparison.new.warnings))]

    def _notes(self) -> list[str]:
        comparison, said = self._comparison, []
        if comparison.settings:
            said.append(f"Settings: {tables.described(comparison.settings)}.")
        if comparison.standalone:
            each = [
                key + f" ({tables.described(fields)})" * bool(fields)
                for key, fields in comparison.standalone.items()
            ]
            said.append(f"Standalone now, and otherwise the same: {listed(each)}.")
        if keys := [change.step.key for change in comparison.elsewhere]:
            said.append(f"Also different, but not run by this trigger: {listed(keys)}.")
        if not self._sides or not self._builds:
            return [*said, definition_words.NO_STORE]
        (before, after), main = self._sides, comparison.outcomes[0]
        if new := [key for key in after.assumed if key in main.after and key not in after.work]:
            said.append(
                f"New, with no passed run: {definition_words.names(comparison.new, new)}. "
                "A mirror is timed "
                "by its step, any other by its queue's median step."
            )
        if guessed := definition_words.names(
            comparison.new, (k for k, w in after.work.items() if w.guessed)
        ):
            said.append(f"With no test timings, each command of {guessed} counts the same.")
        queues = (step.queue for side in self._sides for step in side.definition.jobs.values())
        return [
            *said,
            *definition_words.left_out(before, main.before),
            *definition_words.left_out(after, main.started, "new step"),
            *outcome.unpriced_note(*self._builds),
            *definition_words.basis_notes(after.records, queues),
        ]

    def _charts(self) -> list["Chart"]:
        from explorer.render import definition_charts

        pairs = [
            (
                change.step.name,
                [
                    (
                        s.machine_seconds,
                        f"{format_duration(s.machine_seconds)}, {money(s.cost_usd)}",
                    )
                    if s
                    else (0.0, "none")
                    for s in pair
                ],
            )
            for change, pair in self._priced
            if _difference(pair)
        ]
        if pairs:
            return [
                definition_charts.paired(
                    pairs[:CHARTED], "The steps that change the most", "Machine time"
                )
            ]
        counts = [(kind.capitalize(), len(self._keys(kind))) for kind in _VERBS]
        return [definition_charts.counted(counts, "Steps")] if self._comparison.changes else []


def _difference(pair: Pair) -> float:
    before, after = (side.machine_seconds if side else 0.0 for side in pair)
    return abs(after - before)


def _fields(fields: Mapping[str, tuple[Any, Any]]) -> dict[str, dict[str, Any]]:
    return {name: {"before": old, "after": new} for name, (old, new) in fields.items()}
