"""The tables of a comparison of two definitions."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from explorer.core.durations import format_duration
from explorer.core.names import display
from explorer.definitions.changes import DefinitionDiff, StepDiff, TriggerDiff
from explorer.definitions.coverage import Loss
from explorer.definitions.pricing import Forecast
from explorer.render import definition_words
from explorer.render.view import Table
from explorer.render.words import arrow, listed, money, plural

MOST_TRIGGERS = 10

Sides = tuple[Forecast, Forecast]


class ChangeRow(NamedTuple):
    """A change, with its step's figures on each side where it runs and the store can tell."""

    change: StepDiff
    before: dict[str, Any] | None
    after: dict[str, Any] | None
    split: dict[str, str | None]

    @property
    def difference_seconds(self) -> float:
        before, after = (side["machine_seconds"] if side else 0.0 for side in self.sides)
        return float(abs(after - before))

    @property
    def sides(self) -> tuple[dict[str, Any] | None, dict[str, Any] | None]:
        return self.before, self.after


_LISTS = ("commands", "triggers", "depends_on", "run_all_patterns", "run_all_exclude_patterns")


def described(fields: Mapping[str, tuple[Any, Any]]) -> str:
    """`queue gpu_1_queue → h200_18gb; commands − pytest a.py`."""
    return "; ".join(_field(name, *values) for name, values in fields.items())


def _field(name: str, old: Any, new: Any) -> str:
    if name == "runs":
        return "starts to run" if new else "stops running"
    if name == "env":
        return f"env {listed([n for n in {**old, **new} if old.get(n) != new.get(n)], 3)}"
    if name == "timeout_seconds":
        name = "timeout"
        old, new = (format_duration(seconds) if seconds else None for seconds in (old, new))
    if name in _LISTS:
        parts = [
            f"{sign} {listed([definition_words.short(item, 70) for item in only], 2)}"
            for sign, ours, theirs in (("−", old, set(new)), ("+", new, set(old)))
            if (only := [item for item in ours if item not in theirs])
        ]
        return f"{name} {' '.join(parts) or 'reordered or repeated'}"
    if isinstance(old, dict | list) or isinstance(new, dict | list):
        return f"{name} {'added' if old is None else 'removed' if new is None else 'changed'}"
    if isinstance(new, bool):
        return f"{name} {'on' if new else 'off'}"
    return f"{name} {'none' if old is None else old} → {'none' if new is None else new}"


def changes(rows: Sequence[ChangeRow], *, priced: bool) -> Table:
    def cells(row: ChangeRow) -> list[str]:
        start = [display(row.change.step.name), row.change.kind, _what(row)]
        if not priced:
            return start
        if not any(row.sides):
            return [*start, "", ""]
        times = (format_duration(side["machine_seconds"]) if side else "none" for side in row.sides)
        costs = (money(side["cost_usd"]) if side else "none" for side in row.sides)
        return [*start, arrow(*times), arrow(*costs)]

    header = ["Step", "Change", "What"]
    if priced:
        header += ["Machine time", "Cost"]
    return Table(header, [cells(row) for row in rows], (0, 1, 2), "Steps")


def _what(row: ChangeRow) -> str:
    change, split = row.change, row.split
    what = definition_words.short(described(change.fields), 240) or f"on {change.step.queue}"
    if "automatic_shard" in change.fields and row.before and row.after:
        return f"{what}, as {plural(row.after['shards'], 'shard')}"
    may_resplit = change.kind == "added" or change.fields.keys() & {"shards", "commands", "env"}
    if not may_resplit or not split["splitter"]:
        return what
    if split["split_by"]:
        return f"{what}; split by {split['split_by']}"
    return f"{what}; not split" if split["splitter"] == "none" else f"{what}; may not be split"


def moves(comparison: DefinitionDiff, sides: Sides | None) -> Table:
    """The steps that change queue, summed for each pair of queues."""
    groups: dict[tuple[str, str], list[tuple[str, str]]] = {}
    for change in comparison.changes:
        if change.old and "queue" in change.fields:
            groups.setdefault(change.fields["queue"], []).append((change.old.key, change.step.key))
    rows = []
    for queues, keys in sorted(groups.items(), key=lambda group: -len(group[1])):
        totals = _totals(sides, [old for old, _ in keys], [new for _, new in keys])
        rows.append([*queues, str(len(keys)), *totals])
    header = ["From", "To", "Steps"]
    if sides:
        header += ["Machine time", "Cost"]
    return Table(header, rows, (0, 1), "Moves")


def _totals(sides: Sides | None, before: Collection[str], after: Collection[str]) -> list[str]:
    if not sides:
        return []
    totals = sides[0].total(before), sides[1].total(after)
    times = (format_duration(total.machine_seconds) for total in totals)
    return [arrow(*times), arrow(*(money(total.cost_usd) for total in totals))]


def coverage(losses: Sequence[Loss]) -> list[Table]:
    def table(title: str, verdict: str) -> Table:
        rows = [
            (
                definition_words.short(loss.target),
                listed(loss.steps, 2),
                definition_words.short(loss.detail, 160),
            )
            for loss in losses
            if loss.verdict == verdict
        ]
        width = 3 if any(row[2] for row in rows) else 2
        header = ("Tests", "Ran in", "Detail")[:width]
        return Table(header, [row[:width] for row in rows], (0, 1, 2), title)

    by_step: dict[tuple[str, str], list[str]] = {}
    for loss in losses:
        if loss.verdict == "lost_hardware":
            by_step.setdefault((listed(loss.steps, 2), loss.detail), []).append(loss.target)
    moved = [
        (definition_words.short(listed(targets, 2)), *where) for where, targets in by_step.items()
    ]
    return [
        table("Tests that no job runs any more", "lost"),
        table("Cannot tell whether these still run", "cannot_tell"),
        Table(
            ("Tests", "Ran in", "Detail"), moved, (0, 1, 2), "Tests that lose one kind of hardware"
        ),
        table("Tests that were deleted", "deleted"),
    ]


def triggers(
    comparison: DefinitionDiff, selections: Sequence[tuple[TriggerDiff, Sides | None]]
) -> Table:
    """The first two triggers, and those of the others under which other steps run."""
    rows = []
    for index, (each, sides) in enumerate(selections):
        if index > 1 and not each.started and not each.stopped:
            continue
        row = [
            definition_words.sentence(definition_words.trigger_name(each.trigger)),
            definition_words.names(comparison.new, each.started, 2),
            definition_words.names(comparison.old, each.stopped, 2),
            arrow(str(len(each.before)), str(len(each.after))),
        ]
        rows.append(row + _totals(sides, each.before, each.after))
    header = ["Trigger", "Starts", "Stops", "Steps", "Machine time", "Cost"][: len(rows[0])]
    title = "Triggers"
    if len(rows) > MOST_TRIGGERS:
        title += f": the first {MOST_TRIGGERS} of {len(rows)} that differ"
    return Table(header, rows[:MOST_TRIGGERS], (0, 1, 2), title)
