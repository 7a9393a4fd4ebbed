"""Edits to the matrix of a GitHub job: its axes, `include` and `exclude`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from explorer.definitions.definition import DefinedStep
from explorer.definitions.patching.cells import cell_named, new_values, values_of_only
from explorer.definitions.patching.draft import Draft
from explorer.definitions.patching.edits import UnsafeEditError
from explorer.definitions.patching.yaml_text import Verbatim, as_written, as_yaml
from explorer.definitions.yaml_nodes import Node

MAX_CELLS = 256  # GitHub's own limit

_ADJUSTMENTS = ("include", "exclude")


def quoted(text: str) -> str:
    """As a string in an expression."""
    return "'" + text.replace("'", "''") + "'"


@dataclass(frozen=True)
class WrittenMatrix:
    draft: Draft
    node: Node

    @classmethod
    def of(cls, draft: Draft) -> "WrittenMatrix":
        strategy = draft.node.get("strategy")
        node = strategy.get("matrix") if strategy else None
        if node is None:
            raise UnsafeEditError("its matrix is that of the job that calls its workflow")
        if not node.is_mapping or not all(isinstance(each, list) for each in node.data.values()):
            raise UnsafeEditError("its matrix is computed when the workflow runs")
        return cls(draft, node)

    @property
    def axes(self) -> dict[str, Node]:
        names = [name for name in self.node.fields if name not in _ADJUSTMENTS]
        return {name: values for name in names if (values := self.node.get(name))}

    @property
    def cell_axes(self) -> dict[str, Node]:
        """Those that tell steps apart, and so not the shards'."""
        axes = {n: values for n, values in self.axes.items() if n not in self.draft.step.shard_axes}
        if not all(isinstance(value, str) for values in axes.values() for value in values.data):
            raise UnsafeEditError("the values of its matrix are mappings")
        return axes

    @property
    def adjustments(self) -> list[Node]:
        return [entry for name in _ADJUSTMENTS for entry in self.node.entries(name)]

    def is_from_axes(self, step: DefinedStep) -> bool:
        """If not, an entry of `include` makes it."""
        axes = self.cell_axes
        return bool(axes) and all(self._item(axis, step.cell.get(axis)) for axis in axes)

    def entry_of(self, step: DefinedStep) -> Node:
        """The entry of `include` that makes it."""
        for entry in self.node.entries("include"):
            if all(_is_same(entry.data.get(name), value) for name, value in step.cell.items()):
                return entry
        raise UnsafeEditError("no one entry of its matrix makes it")

    def values_of(self, cell: Mapping[str, str]) -> dict[str, Any]:
        """Its value on each axis, with the type that it has there."""
        items = {axis: self._item(axis, cell[axis]) for axis in self.cell_axes}
        return {axis: as_written(item) if item else cell[axis] for axis, item in items.items()}

    def extras_of(self, cell: Mapping[str, str]) -> dict[str, Any]:
        """The further values that `include` gives to a cell of the axes."""
        extras: dict[str, Any] = {}
        for entry in self.node.entries("include"):
            given = as_written(entry)
            if all(_is_same(given[axis], cell.get(axis)) for axis in given.keys() & self.axes):
                extras |= {name: value for name, value in given.items() if name not in self.axes}
        return extras

    def adjust(self, name: str, entries: Sequence[dict[str, Any]]) -> None:
        if not entries:
            return
        if existing := self.node.get(name):
            self.draft.splices += self.draft.yaml.append_items(existing, entries)
        else:
            self.draft.splices += self.draft.yaml.set_field(self.node, name, list(entries))

    def remove_entries(self, name: str, gone: Sequence[Node]) -> None:
        listed, text = self.node.get(name), self.draft.yaml
        if listed and len(gone) == len(listed.items):
            self.draft.splices += text.remove_field(self.node, name)
        elif listed and gone:
            self.draft.splices += text.remove_items(listed, gone)

    def _item(self, axis: str, value: str | None) -> Node | None:
        return next((each for each in self.node.entries(axis) if _is_same(each.data, value)), None)


def add_axis(draft: Draft, name: str, values: list[int], after: Sequence[str]) -> None:
    text, strategy = draft.yaml, draft.node.get("strategy")
    if len(values) * len(draft.cells) > MAX_CELLS:
        raise UnsafeEditError(f"GitHub allows a matrix no more than {MAX_CELLS} jobs")
    if strategy is None:
        # One job ran all its tests whatever failed, and so should its shards.
        whole = {"fail-fast": False, "matrix": {name: values}}
        draft.splices += text.set_field(draft.node, "strategy", whole, after)
    elif strategy.is_mapping and "matrix" not in strategy.fields:
        draft.splices += text.set_field(strategy, "matrix", {name: values})
    else:
        matrix = WrittenMatrix.of(draft)
        if not all(map(matrix.is_from_axes, draft.cells)):
            raise UnsafeEditError(
                "`include` makes cells of its matrix, which a new axis would miss"
            )
        draft.splices += text.set_field(matrix.node, name, values, [*matrix.axes][-1:])


def remove_cells(draft: Draft, on: str | None) -> None:
    matrix = WrittenMatrix.of(draft)
    chosen = [step for step in draft.steps if matrix.is_from_axes(step)]
    included = [matrix.entry_of(step) for step in draft.steps if step not in chosen]
    if included and on:
        raise UnsafeEditError("`include` makes it, and `exclude` does not apply to such a cell")
    if not chosen:
        matrix.remove_entries("include", included)
        return
    others = [step for step in draft.cells if step not in chosen and matrix.is_from_axes(step)]
    cells = [matrix.values_of(step.cell) for step in chosen]
    only = values_of_only(cells, [matrix.values_of(step.cell) for step in others])
    if only:
        axis, values = only
        cells = [{axis: value} for value in values]
        mentions = [each for each in matrix.adjustments if each.data.get(axis) in values]
        if not on and not mentions and others:
            matrix.remove_entries("include", included)
            gone = [item for item in matrix.node.entries(axis) if item.data in values]
            draft.splices += draft.yaml.remove_items(matrix.axes[axis], gone)
            return
    if on:
        cells = [_only_on(matrix, cell, on) for cell in cells]
    for entry in matrix.node.entries("include"):
        named = {axis: entry.data[axis] for axis in entry.data.keys() & matrix.cell_axes}
        extended = [
            step
            for step in (*chosen, *others)
            if named.items() <= matrix.values_of(step.cell).items()
        ]
        if extended and all(step in chosen for step in extended):
            if on:
                reason = "an entry of `include` would then make a job of its own"
                raise UnsafeEditError(reason, as_yaml({"exclude": cells}))
            included.append(entry)  # with no cell left to extend, it would make one
    matrix.remove_entries("include", included)
    matrix.adjust("exclude", cells)


def _only_on(matrix: WrittenMatrix, cell: dict[str, Any], event: str) -> dict[str, Any]:
    """An entry of `exclude` that matches on one event. On any other, a value is blank."""
    for axis, value in cell.items():
        # `&&` cannot give a false value, and a blank one is equal to any that is.
        if not {"", "0", "false"} & set(matrix.axes[axis].data):
            is_number = isinstance(value, Verbatim) and re.fullmatch(r"\d+(\.\d+)?|true", value)
            chosen = (
                f"github.event_name == {quoted(event)} && {value if is_number else quoted(value)}"
            )
            return cell | {axis: f"${{{{ {chosen} || '' }}}}"}
    raise UnsafeEditError("no expression can stand for the values that tell its cell apart")


def add_cells(draft: Draft, names: Sequence[str]) -> None:
    matrix = WrittenMatrix.of(draft)
    cells = [cell_named(name, like) for name, like in zip(names, draft.steps, strict=True)]
    axes = matrix.cell_axes
    if all(map(matrix.is_from_axes, draft.steps)):
        found = new_values(cells, {name: values.data for name, values in axes.items()})
        if found:
            draft.splices += draft.yaml.append_items(axes[found[0]], found[1])
            return
    if draft.step.shards > 1:
        raise UnsafeEditError("it would take an entry of `include` for each shard")
    entries = []
    for cell, like in zip(cells, draft.steps, strict=True):
        if matrix.is_from_axes(like):
            entries.append(matrix.values_of(cell) | matrix.extras_of(like.cell))
        else:
            changed = {name: value for name, value in cell.items() if value != like.cell[name]}
            entries.append(as_written(matrix.entry_of(like)) | changed)
    matrix.adjust("include", entries)


def move_cells(draft: Draft, axis: str, queue: str) -> None:
    """Of a job whose runs-on is the matrix value `axis`."""
    matrix, text = WrittenMatrix.of(draft), draft.yaml
    old = {step.queue for step in draft.steps}
    if "," in queue or any("," in each for each in old):
        raise UnsafeEditError("its runner is a list of labels")
    if any(step.queue in old for step in draft.cells if step not in draft.steps):
        _move_some(matrix, axis, queue)
    else:
        listed = matrix.node.entries(axis)
        if len([item for item in listed if item.data.lower() in (*old, queue)]) > 1:
            raise UnsafeEditError(f"its matrix would have {queue} twice. Remove cells instead")
        given = (value for entry in matrix.adjustments if (value := entry.get(axis)))
        for value in (*listed, *given):
            if str(value.data).lower() in old:
                draft.splices += text.replace_value(value, queue)
    rest = str({name: value for name, value in draft.node.data.items() if name != "strategy"})
    for name in sorted(name for name in old if f"'{name}" in rest or f"{name}\\'" in rest):
        reason = f"the job still compares with {name}, which may now be meant for {queue}"
        draft.follow_ups.append((reason, f"matrix.{axis} == {quoted(queue)}"))
    draft.notes.append("its job gets a new name, which a required status check must follow")


def _move_some(matrix: WrittenMatrix, axis: str, queue: str) -> None:
    """Other cells stay on the runner, so each of these is excluded, and included anew."""
    draft = matrix.draft
    if draft.step.shards > 1:
        raise UnsafeEditError("it would take an entry of `include` for each shard")
    gone, added = [], []
    for step in draft.steps:
        if not matrix.is_from_axes(step):
            draft.splices += draft.yaml.set_field(matrix.entry_of(step), axis, queue)
        elif axis in matrix.axes:
            gone.append(matrix.values_of(step.cell))
            added.append(gone[-1] | matrix.extras_of(step.cell) | {axis: queue})
        else:
            added.append(matrix.values_of(step.cell) | {axis: queue})
    if len(set(map(str, added))) < len(added):
        raise UnsafeEditError("two of its cells would become the same. Remove one instead")
    matrix.adjust("exclude", gone)
    matrix.adjust("include", added)


def _is_same(written: Any, shown: str | None) -> bool:
    """GitHub shows the number 3.10 as 3.1."""
    if not isinstance(written, str) or shown is None:
        return False
    return shown in (written, re.sub(r"(\.\d*?)0+$", r"\1", written).removesuffix("."))
