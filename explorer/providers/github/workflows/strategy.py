"""A job's matrix, written out as its cells, and what they are called."""

import math
from itertools import product
from typing import Any, NamedTuple

from explorer.definitions.yaml_nodes import Node
from explorer.providers.github.workflows.values import (
    Partial,
    Unknown,
    equal,
    field,
    is_known,
    leaves,
    to_text,
)

MAX_CELLS = 256  # GitHub's limit
MAX_COMBINATIONS = 20_000  # before `exclude`
MAX_NAME = 100  # GitHub cuts a job's name there


class Cell(NamedTuple):
    values: dict[str, Any]  # the `matrix` context
    shown: dict[str, Any]  # those in the job's name: not what `include` adds to a combination
    is_certain: bool = True  # if not, an `exclude` that only a run can tell may drop it


NO_MATRIX = Cell({}, {})


def listed(value: Any) -> str:
    """A cell's values, or one of them, as a job's name has it."""
    return ", ".join(filter(None, map(to_text, leaves(value))))


def with_values(base: str, shown: dict[str, Any]) -> str:
    return f"{base} ({text})" if (text := listed(shown)) else base


def cut(name: str) -> str:
    return name if len(name) <= MAX_NAME or "${{" in name else name[: MAX_NAME - 3] + "..."


def cells(matrix: Any, node: Node, *, is_computed: bool) -> list[Cell]:
    """`matrix` has its expressions evaluated, and `node` is the job's `strategy`.

    One cell stands for all those that only a run can tell. A matrix that `is_computed` may be
    sound under one trigger and empty under another, which is no reason to refuse the file.
    """
    if isinstance(matrix, Unknown):
        return [Cell(Partial(), {"": matrix})]
    if problem := _problem(matrix):
        if is_computed:
            return []
        raise node.error(problem, "matrix")
    axes = {
        name: given if isinstance(given, list) else [given]
        for name, given in matrix.items()
        if name not in ("include", "exclude")
    }
    if (count := math.prod(map(len, axes.values()))) > MAX_COMBINATIONS:
        raise _too_many(node, f"{count:,} combinations")
    combinations = [dict(zip(axes, each, strict=True)) for each in product(*axes.values())]
    found, excluded = [], _entries(matrix, "exclude")
    for combination in combinations if axes else ():
        matches = [_matches(entry, combination) for entry in excluded if entry]
        if True not in matches:
            found.append(Cell(dict(combination), combination, None not in matches))
    if len(found) <= MAX_CELLS:
        found += _include(found, set(axes), _entries(matrix, "include"))
    if len(found) > MAX_CELLS:
        raise _too_many(node, f"{len(found):,} jobs")
    return found


def _too_many(node: Node, amount: str) -> Exception:
    cause = f"a matrix of {amount}. GitHub's limit is {MAX_CELLS} jobs for a matrix."
    return node.error(cause, "matrix")


def _problem(matrix: Any) -> str | None:
    if not isinstance(matrix, dict) or not matrix:
        return "matrix must be a mapping of lists, or an expression."
    for name, given in matrix.items():
        if name in ("include", "exclude"):
            if not all(isinstance(entry, dict | Unknown) for entry in _entries(matrix, name)):
                return f"the matrix's {name} must be a list of mappings."
        elif not (isinstance(given, list | Unknown) and given):
            return f'"{name}" in the matrix must be a list of at least one value.'
    names = {name.lower() for name in matrix}
    for entry in _entries(matrix, "exclude"):
        for name in entry if isinstance(entry, dict) else ():
            if name.lower() not in names:
                return f'exclude names "{name}", which is not in the matrix.'
    return None


def _entries(matrix: dict[str, Any], name: str) -> list[Any]:
    given = matrix.get(name) or []
    return given if isinstance(given, list) else [given]


def _include(found: list[Cell], axes: set[str], entries: list[Any]) -> list[Cell]:
    """Extend the cells that each entry fits. Gives a new cell for each entry that fits none."""
    added = []
    for entry in entries:
        if isinstance(entry, Unknown):
            added.append(Cell(Partial(), {"": entry}))
            continue
        wanted = {name: value for name, value in entry.items() if name in axes}
        extras = {name: value for name, value in entry.items() if name not in axes}
        fitting = [cell for cell in found if _matches(wanted, cell.values)]
        for cell in fitting:
            cell.values.update(extras)
        if not fitting:
            added.append(Cell(wanted | extras, wanted | extras))
    return added


def _matches(wanted: Any, value: Any) -> bool | None:
    """Whether `value` has all that `wanted` names."""
    if isinstance(wanted, dict) and isinstance(value, dict):
        parts = [_matches(each, field(value, name)) for name, each in wanted.items()]
    elif isinstance(wanted, list) and isinstance(value, list):
        parts = [*map(_matches, wanted, value), len(wanted) <= len(value)]
    else:
        return equal(wanted, value) if is_known([wanted, value]) else None
    if False in parts:
        return False
    return None if None in parts else True
