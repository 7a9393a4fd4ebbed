"""The tables of a comparison of two definitions."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from explorer.core.durations import format_duration
from explorer.definitions.changes import DefinitionDiff, StepDiff, TriggerDiff
from explorer.definitions.coverage import Loss, targets_of
from explorer.questions.diff.priced import Sides
from explorer.render import definition_words
from explorer.render.view import ChangeLine, Table
from explorer.render.words import arrow, listed, money, plural

MOST_TRIGGERS = 10


class ChangeRow(NamedTuple):
    """A change, with its step's figures on each side where it runs and the store can tell."""

    change: StepDiff
    before: dict[str, Any] | None
    after: dict[str, Any] | None
    split: dict[str, str | None]
    name: str
    when: str = ""  # the events that it starts or stops running for
    trigger: str = ""  # that its figures are for, if that is not the headline's

    @property
    def difference_seconds(self) -> float:
        before, after = (side["machine_seconds"] if side else 0.0 for side in self.sides)
        return float(abs(after - before))

    @property
    def differs(self) -> bool:
        """In a figure that a chart shows."""
        before, after = (side["cost_usd"] if side else None for side in self.sides)
        return bool(self.difference_seconds) or self.is_resharded or before != after

    @property
    def is_resharded(self) -> bool:
        """Then its wall time and its machine time part ways."""
        return bool(self.before and self.after and self.before["shards"] != self.after["shards"])

    @property
    def sides(self) -> tuple[dict[str, Any] | None, dict[str, Any] | None]:
        return self.before, self.after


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
    if _are_texts(old) and _are_texts(new) and (old or new):
        old, new = old or [], new or []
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


def _are_texts(value: Any) -> bool:
    return value is None or (isinstance(value, list) and all(isinstance(v, str) for v in value))


def changes(rows: Sequence[ChangeRow], *, priced: bool) -> Table:
    def cells(row: ChangeRow) -> list[str]:
        start = [row.name, row.change.kind, _what(row)]
        if not priced:
            return start
        if not any(row.sides):
            return start + [""] * (len(header) - len(start))
        times = (format_duration(side["machine_seconds"]) if side else "none" for side in row.sides)
        costs = (money(side["cost_usd"]) if side else "none" for side in row.sides)
        walls = [_wall(row)] if has_walls else []
        return [*start, *walls, arrow(*times), arrow(*costs)]

    header = ["Step", "Change", "What"]
    has_walls = any(row.is_resharded for row in rows)
    if has_walls:
        header.append("Wall time")
    if priced:
        header += ["Machine time", "Cost"]
    return Table(header, [cells(row) for row in rows], (0, 1, 2), "Steps")


def change_line(row: ChangeRow) -> ChangeLine:
    """For the card."""
    kind = row.change.kind
    what = _what(row) if kind == "changed" else f"{kind}, {_what(row)}"
    costs = [side["cost_usd"] if side else 0.0 for side in row.sides]
    parts = [_wall(row)] if any(row.sides) else []
    if None not in costs and money(abs(costs[1] - costs[0])) != money(0):
        parts.append(("+" if costs[1] > costs[0] else "") + money(costs[1] - costs[0]))
    return ChangeLine(row.name, what, ", ".join(parts))


def _wall(row: ChangeRow) -> str:
    return arrow(*(format_duration(s["wall_seconds"]) if s else "none" for s in row.sides))


def _what(row: ChangeRow) -> str:
    change, split = row.change, row.split
    # A cell's key and name hold its runner, and a condition is told best by what it does.
    implied = {"key", "label"} if change.step.runner_axes and "queue" in change.fields else set()
    if row.when:
        implied.add("runs")
    if (
        change.old
        and "shards" in change.fields
        and targets_of(change.old) == targets_of(change.step)
    ):
        implied |= {"commands", "key"}  # they differ in the count of shards
    said = described({n: values for n, values in change.fields.items() if n not in implied})
    what = "; ".join(filter(None, (row.when, said)))
    what = definition_words.short(what, 240) or f"on {change.step.queue}"
    if row.trigger:
        what += f", for {row.trigger}"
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


def when(comparison: DefinitionDiff, change: StepDiff) -> str:
    """`stops running on a pull request`, where the sides were compared event by event."""
    if not change.old or not change.new or "runs" not in change.fields:
        return ""
    starts, stops = list[str](), list[str]()
    for each in comparison.selections:
        if each.trigger.event and not each.trigger.changed:
            ran, runs = change.old.key in each.before, change.new.key in each.after
            if ran != runs:
                (starts if runs else stops).append(definition_words.trigger_name(each.trigger))
    told = (("starts to run", starts), ("stops running", stops))
    return "; ".join(f"{verb} on {listed(names, 2)}" for verb, names in told if names)


def triggers(
    comparison: DefinitionDiff, selections: Sequence[tuple[TriggerDiff, Sides | None]]
) -> Table:
    """The first two triggers, and those of the others under which other steps run."""
    rows = []
    for index, (each, sides) in enumerate(selections):
        if (
            (index > 1 or (index and each.trigger.changed))
            and not each.started
            and not each.stopped
        ):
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
