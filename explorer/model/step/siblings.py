"""Steps that their names relate: mirrors, and a matrix's cells such as `test (linux, 3.12)`."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from explorer.core.names import MIRROR_PREFIX

_CELL = re.compile(r"(.+?) \(([^()]+)\)( / .+)?")


class MatrixCell(NamedTuple):
    matrix: tuple[str, str, int]  # the name before the values, after them, and how many there are
    values: tuple[str, ...]


def mirrored_by(step: str) -> str | None:
    return step.removeprefix(MIRROR_PREFIX) if step.startswith(MIRROR_PREFIX) else None


def cell_of(step: str) -> MatrixCell | None:
    if not (found := _CELL.fullmatch(step)):
        return None
    values = tuple(found[2].split(", "))
    return MatrixCell((found[1], found[3] or "", len(values)), values)


def on_other_runners(queues: Mapping[str, Iterable[str]]) -> list[list[str]]:
    """Groups of cells that differ only in their runner. `queues` has those of each step.

    A value tells the runner if it is the queue's name. In a matrix of several axes it also does
    if each of its values has one queue, and no other axis is like that.
    """
    matrices: dict[tuple[str, str, int], dict[str, MatrixCell]] = {}
    for step in queues:
        if cell := cell_of(step):
            matrices.setdefault(cell.matrix, {})[step] = cell
    groups: dict[MatrixCell, list[str]] = {}
    for cells in matrices.values():
        axis = _runner_axis({cell: set(queues[step]) for step, cell in cells.items()})
        if axis is None:
            continue
        for step, cell in cells.items():
            others = cell.values[:axis] + cell.values[axis + 1 :]
            groups.setdefault(MatrixCell(cell.matrix, others), []).append(step)
    return [steps for steps in groups.values() if len(steps) > 1]


def _runner_axis(queues: Mapping[MatrixCell, set[str]]) -> int | None:
    axes = range(len(next(iter(queues)).values))
    telling = []
    for axis in axes:
        if all(cell.values[axis] in own for cell, own in queues.items()):
            return axis
        pairs = {(cell.values[axis], queue) for cell, own in queues.items() for queue in own}
        values, used = {value for value, _ in pairs}, {queue for _, queue in pairs}
        if len(pairs) == len(values) == len(used) > 1:
            telling.append(axis)
    # With one axis, `Kernels (A100)` and `Kernels (H100)` may well run different tests.
    return telling[0] if len(telling) == 1 and len(axes) > 1 else None


def nearest(step: str, known: Iterable[str]) -> list[str]:
    """The cells of the step's matrix that have the most values in common with it."""
    cell = cell_of(step)
    if cell is None:
        return []
    in_common = {
        name: sum(ours == theirs for ours, theirs in zip(cell.values, other.values, strict=True))
        for name in known
        if (other := cell_of(name)) and other.matrix == cell.matrix
    }
    most = max(in_common.values(), default=0)
    return [name for name, count in in_common.items() if count == most]
