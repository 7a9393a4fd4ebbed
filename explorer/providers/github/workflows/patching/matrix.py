"""Edits to the matrix of a job: its axes, `include` and `exclude`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from explorer.definitions.definition import DefinedStep
from explorer.definitions.patching.cells import cell_named, is_product, new_values, values_of_only
from explorer.definitions.patching.edits import UnsafeEditError
from explorer.definitions.patching.yaml_data import Scalar, styled
from explorer.definitions.yaml_nodes import Location, Node
from explorer.providers.github.workflows.behaviour import shards_of
from explorer.providers.github.workflows.patching.written import WrittenJob, embedded, quoted
from explorer.providers.github.workflows.values import to_text, typed

_ADJUSTMENTS = ("include", "exclude")
_NOWHERE = Location("", 1, 1, 0, 0)


def value_of(data: Any) -> Any:
    """As GitHub reads it, so that `3.10` is 3.1."""
    if isinstance(data, dict):
        return {name: value_of(each) for name, each in data.items()}
    if isinstance(data, list):
        return [value_of(each) for each in data]
    is_plain = isinstance(data, Scalar) and data.style == "plain"
    return typed(Node(str(data), _NOWHERE)) if is_plain else data


def literal(value: Any) -> str:
    """In an expression."""
    return quoted(value) if isinstance(value, str) else to_text(value)


class Matrix:
    def __init__(self, job: WrittenJob) -> None:
        strategy = job.fields.get("strategy")
        data = strategy.get("matrix") if isinstance(strategy, dict) else None
        if strategy is None:
            raise UnsafeEditError("its matrix is that of the job that calls its workflow")
        if not isinstance(data, dict):
            raise UnsafeEditError("its matrix is computed when the workflow runs")
        self.job, self.data = job, data

    @property
    def axes(self) -> list[str]:
        return [name for name in self.data if name not in _ADJUSTMENTS]

    def listed(self, name: str) -> list[Any]:
        if isinstance(given := self.data.get(name) or [], list):
            return given
        raise UnsafeEditError("its matrix is computed when the workflow runs")

    def cells_of(self, step: DefinedStep) -> list[dict[str, Any]]:
        """The values that name each of its shards."""
        return [levels[self.job.depth].cell.shown for levels in shards_of(step)]

    def entries_of(self, step: DefinedStep) -> list[Any]:
        """Those of `include` that make it, if any do."""
        cells = self.cells_of(step)
        return [entry for entry in self.listed("include") if value_of(entry) in cells]

    def written(self, step: DefinedStep) -> dict[str, Any]:
        """Its value on each axis but the shards', as the axis has it."""
        cell = self.cells_of(step)[0]
        return {
            axis: next((each for each in self.listed(axis) if value_of(each) == value), value)
            for axis, value in cell.items()
            if axis not in step.shard_axes
        }

    def add(self, name: str, entries: Sequence[Any]) -> None:
        if entries:
            self.data[name] = [*self.listed(name), *entries]

    def drop(self, name: str, is_gone: Callable[[Any], bool]) -> None:
        self.data[name] = [each for each in self.listed(name) if not is_gone(each)]
        if not self.data[name]:
            del self.data[name]

    def entries_for_only(self, steps: Sequence[DefinedStep]) -> list[Any]:
        """Those of `include` that make them, or would if they had no cell of the axes to extend."""
        chosen, others = self._of_axes(steps)
        return [entry for step in steps for entry in self.entries_of(step)] + [
            entry
            for entry in self.listed("include")
            if any(self._extends(entry, step) for step in chosen)
            and not any(self._extends(entry, step) for step in others)
        ]

    def remove(self, steps: Sequence[DefinedStep], where: str = "") -> None:
        """Under any trigger, or only `where` a condition holds."""
        included, (chosen, others) = self.entries_for_only(steps), self._of_axes(steps)
        cells = [self.written(step) for step in chosen]
        only = values_of_only(cells, [self.written(step) for step in others]) if cells else None
        if only:
            axis, values = only
            cells = [{axis: value} for value in values]
            entries = (entry for name in _ADJUSTMENTS for entry in self.listed(name))
            if others and not where and not any(entry.get(axis) in values for entry in entries):
                self.drop(axis, values.__contains__)
                cells = []
        self.drop("include", lambda entry: any(entry is each for each in included))
        self.add("exclude", [self._only_where(cell, where) if where else cell for cell in cells])

    def keep_only(self, steps: Sequence[DefinedStep]) -> None:
        """As entries of `include`, unless an axis can be narrowed to them."""
        cells = [self.written(step) for step in steps]
        if any(map(self.entries_of, steps)) or not is_product(cells):
            entries = [entry for step in steps for entry in self._as_entries(step)]
            self.data.clear()
            self.data["include"] = entries
            return
        self.drop("include", lambda entry: not any(self._extends(entry, step) for step in steps))
        self.drop("exclude", lambda _: True)
        for axis in cells[0]:
            self.data[axis] = [v for v in self.listed(axis) if any(c[axis] is v for c in cells)]

    def add_cells(self, names: Sequence[str], likes: Sequence[DefinedStep]) -> None:
        cells = list(map(cell_named, names, likes))
        axes = {axis: self.listed(axis) for axis in self.axes if axis not in likes[0].shard_axes}
        if not any(map(self.entries_of, likes)) and (found := new_values(cells, axes)):
            axis, values = found
            self.add(axis, [styled(value, axes[axis][-1]) for value in values])
            return
        for cell, like in zip(cells, likes, strict=True):
            changed = {name: value for name, value in cell.items() if value != like.cell[name]}
            self.add("include", [dict(entry) | changed for entry in self._as_entries(like)])

    def _of_axes(self, steps: Sequence[DefinedStep]) -> tuple[list[DefinedStep], list[DefinedStep]]:
        """The cells that the axes make: those among `steps`, and the others."""
        made = [step for step in self.job.steps if not self.entries_of(step)]
        return [s for s in made if s in steps], [s for s in made if s not in steps]

    def _as_entries(self, step: DefinedStep) -> list[Any]:
        """Those that `include` has for it, or would need to make it."""
        values = self.written(step)
        for entry in (entry for entry in self.listed("include") if self._extends(entry, step)):
            values |= {name: value for name, value in entry.items() if name not in self.axes}
        shards = [{name: to_text(value) for name, value in c.items()} for c in self.cells_of(step)]
        return self.entries_of(step) or [shard | values for shard in shards]

    def _extends(self, entry: Mapping[str, Any], step: DefinedStep) -> bool:
        cell = self.cells_of(step)[0]
        return all(value_of(entry[axis]) == cell.get(axis) for axis in entry.keys() & self.axes)

    def _only_where(self, cell: dict[str, Any], condition: str) -> dict[str, Any]:
        """An entry of `exclude` that has a blank value, and so matches nothing, elsewhere."""
        for axis, value in cell.items():
            # `&&` cannot give a false value, and a blank one is equal to any that is.
            texts = set(map(to_text, value_of(self.listed(axis))))
            if isinstance(value, str) and not texts & {"", "0", "false"}:
                return cell | {axis: embedded(f"{condition} && {literal(value_of(value))} || ''")}
        raise UnsafeEditError("no expression can stand for the values that tell its cell apart")
