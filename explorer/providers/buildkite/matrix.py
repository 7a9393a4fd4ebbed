"""A step with a `matrix`, written out as a step for each combination."""

import math
import re
from dataclasses import replace
from itertools import product
from typing import Any

from explorer.definitions.definition import DefinedStep
from explorer.definitions.yaml_models import as_list, parse
from explorer.definitions.yaml_nodes import Node
from explorer.providers.buildkite.fields import MatrixFields, StepFields, is_set

MAX_JOBS = 50  # Buildkite's own limit
_MAX_SKIPPED = 12  # it allows no more adjustments

PLACEHOLDER = re.compile(r"\{\{ *matrix(?:\.([\w-]+))? *\}\}")


def expanded(step: DefinedStep) -> list[DefinedStep]:
    """The step itself, if it has no matrix."""
    matrix = step.node.get("matrix")
    if matrix is None:
        return [step]
    if step.shards > 1:
        cause = "Buildkite allows no parallelism with a matrix. Make the shards a dimension of it."
        raise step.node.error(cause, "parallelism")
    if not matrix.is_mapping:
        matrix = matrix.with_fields({"setup": matrix})
    setup = _dimensions(matrix, "setup")
    cells = _cells(matrix, setup).items()
    return [_filled(step, dict(zip(setup, values, strict=True)), given) for values, given in cells]


def _cells(matrix: Node, setup: dict[str, list[str]]) -> dict[tuple[str, ...], dict[str, Any]]:
    """The combinations that are not skipped, each with its adjustment."""
    count_error = matrix.error(f"a matrix must have from 1 to {MAX_JOBS} jobs, Buildkite's limit.")
    if not 1 <= math.prod(map(len, setup.values())) <= MAX_JOBS + _MAX_SKIPPED:
        raise count_error
    parse(MatrixFields, matrix)
    cells: dict[tuple[str, ...], dict[str, Any]] = {each: {} for each in product(*setup.values())}
    for adjustment in matrix.entries("adjustments"):
        given = _dimensions(adjustment, "with") if adjustment.is_mapping else {}
        if given.keys() != setup.keys() or any(len(values) != 1 for values in given.values()):
            raise matrix.wrong("adjustments", "entries whose `with` has a value a dimension")
        combination = tuple(given[name][0] for name in setup)
        cells[combination] = adjustment.data
        if is_set(parse(StepFields, adjustment).skip):
            del cells[combination]
    if not cells:
        raise matrix.error("every combination of the matrix is skipped. Skip the step instead.")
    if len(cells) > MAX_JOBS:
        raise count_error
    return cells


def _dimensions(node: Node, name: str) -> dict[str, list[str]]:
    """A matrix of one dimension gives it no name."""
    given = node.data.get(name)
    named = given if isinstance(given, dict) else {"": given}
    dimensions = {dimension: as_list(values) for dimension, values in named.items()}
    if not all(isinstance(value, str) for values in dimensions.values() for value in values):
        raise node.wrong(name, "a list of values, or a list for each dimension")
    return dimensions


def _filled(step: DefinedStep, cell: dict[str, str], adjustment: dict[str, Any]) -> DefinedStep:
    def fill(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: fill(each) for name, each in value.items()}
        if isinstance(value, list):
            return [fill(each) for each in value]
        if not isinstance(value, str):
            return value
        try:
            return PLACEHOLDER.sub(lambda found: cell[found[1] or ""], value)
        except KeyError as missing:
            raise step.node.error(f"the matrix has no dimension {missing}.", "matrix") from None

    soft_fail = adjustment.get("soft_fail")
    return replace(
        step,
        key=f"{step.key}[{','.join(cell.values())}]",
        matrix_key=step.key,
        cell=cell,
        label=fill(step.label),
        queue=fill(step.queue),
        commands=tuple(map(fill, step.commands)),
        env=fill(dict(step.env)),
        soft_fail=step.soft_fail if soft_fail is None else is_set(soft_fail),
        other_fields=fill(dict(step.other_fields)),
    )
