"""A step with a `matrix`, written out as a step for each combination."""

import math
import re
from dataclasses import replace
from itertools import product

from explorer.definitions.definition import DefinedStep
from explorer.definitions.yaml_models import as_list, parse
from explorer.definitions.yaml_nodes import Node
from explorer.providers.buildkite.fields import MatrixFields, StepFields, is_set

MAX_COMBINATIONS = 1_000

PLACEHOLDER = re.compile(r"\{\{ *matrix(?:\.([\w-]+))? *\}\}")


def expanded(step: DefinedStep) -> list[DefinedStep]:
    """The step itself, if it has no matrix."""
    matrix = step.node.get("matrix")
    if matrix is None:
        return [step]
    if not matrix.is_mapping:
        matrix = matrix.with_fields({"setup": matrix})
    return [_filled(step, values) for values in _combinations(matrix)]


def _combinations(matrix: Node) -> list[dict[str, str]]:
    """The values of each job. A matrix of one dimension calls it ""."""
    setup = _dimensions(matrix, "setup")
    if not 1 <= math.prod(map(len, setup.values())) <= MAX_COMBINATIONS:
        raise matrix.error(f"a matrix must have from 1 to {MAX_COMBINATIONS:,} combinations.")
    parse(MatrixFields, matrix)
    runs = dict.fromkeys(product(*setup.values()), True)
    for adjustment in matrix.entries("adjustments"):
        given = _dimensions(adjustment, "with") if adjustment.is_mapping else {}
        if given.keys() != setup.keys() or any(len(values) != 1 for values in given.values()):
            raise matrix.wrong("adjustments", "entries whose `with` has a value a dimension")
        combination = tuple(given[name][0] for name in setup)
        runs[combination] = not is_set(parse(StepFields, adjustment).skip)
    if not any(runs.values()):
        raise matrix.error("every combination of the matrix is skipped. Skip the step instead.")
    return [dict(zip(setup, values, strict=True)) for values in runs if runs[values]]


def _dimensions(node: Node, name: str) -> dict[str, list[str]]:
    given = node.data.get(name)
    named = given if isinstance(given, dict) else {"": given}
    dimensions = {dimension: as_list(values) for dimension, values in named.items()}
    if not all(isinstance(value, str) for values in dimensions.values() for value in values):
        raise node.wrong(name, "a list of values, or a list for each dimension")
    return dimensions


def _filled(step: DefinedStep, values: dict[str, str]) -> DefinedStep:
    def fill(text: str) -> str:
        try:
            return PLACEHOLDER.sub(lambda found: values[found[1] or ""], text)
        except KeyError as missing:
            raise step.node.error(f"the matrix has no dimension {missing}.", "matrix") from None

    return replace(
        step,
        key=f"{step.key}[{','.join(values.values())}]",
        matrix_key=step.key,
        label=fill(step.label),
        queue=fill(step.queue),
        commands=tuple(map(fill, step.commands)),
        env={name: fill(v) if isinstance(v, str) else v for name, v in step.env.items()},
    )
