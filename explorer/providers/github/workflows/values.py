"""The values of a workflow and of its expressions, some of which only a run can tell."""

import math
import re
from dataclasses import dataclass
from typing import Any

from explorer.definitions.yaml_nodes import Node

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_OTHER_BASE = re.compile(r"0x[0-9a-fA-F]{1,16}|0o[0-7]{1,21}")
_BOOLEANS = ("true", "True", "TRUE", "false", "False", "FALSE")


@dataclass(frozen=True)
class Unknown:
    """What the file does not say: a variable, a job's output, a part of the event."""

    text: str = "${{ ... }}"  # as it is shown
    truth: bool | None = None  # `unknown || true` has no known value, but is truthy


UNKNOWN = Unknown()


class Partial(dict[str, Any]):
    """An object of which only these fields are known. A plain dict's other fields are null."""


def typed(node: Node) -> Any:
    """A YAML value as GitHub reads it, by YAML 1.2: `3.10` is a number, and `no` is text."""
    if node.is_mapping:
        return {name: typed(child) for name, child in node.fields.items()}
    if isinstance(node.data, list):
        return [typed(item) for item in node.items]
    return node.data if node.data is None or node.style != "plain" else unquoted(node.data)


def unquoted(text: str) -> bool | float | str:
    """What a scalar that has no quotes stands for."""
    if text in _BOOLEANS:
        return text.lower() == "true"
    number = to_number(text)
    return text if math.isnan(number) else number


def truth(value: Any) -> bool | None:
    if isinstance(value, Unknown):
        return value.truth
    if isinstance(value, float) and math.isnan(value):
        return False
    return isinstance(value, dict | list) or bool(value)


def to_number(value: Any) -> float:
    if isinstance(value, str):
        text = value.strip()
        if _OTHER_BASE.fullmatch(text):
            return float(int(text, 0))
        return float(text or 0) if not text or _NUMBER.fullmatch(text) else math.nan
    return math.nan if isinstance(value, dict | list | Unknown) else float(value or 0)


def to_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, Unknown):
        return value.text
    if isinstance(value, dict | list):
        return "Object" if isinstance(value, dict) else "Array"
    if isinstance(value, bool):
        return "true" if value else "false"
    return "" if value is None else f"{value:.15G}"


def comparable(left: Any, right: Any) -> tuple[Any, Any]:
    """Texts are compared in any letter case, and all else as numbers."""
    if isinstance(left, str) and isinstance(right, str):
        return left.upper(), right.upper()
    return to_number(left), to_number(right)


def equal(left: Any, right: Any) -> bool:
    left, right = comparable(left, right)
    return bool(left == right)


def field(value: dict[str, Any], name: str) -> Any:
    """In any letter case."""
    if name in value:
        return value[name]
    absent = UNKNOWN if isinstance(value, Partial) else None
    return next((each for key, each in value.items() if key.lower() == name.lower()), absent)


def mapping_at(value: Any, *names: str) -> dict[str, Any]:
    """The mapping that these fields lead to. Empty if anything else is there."""
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def entries(value: Any) -> list[Any]:
    """The values of a mapping or a list. A scalar has none."""
    if isinstance(value, dict):
        return list(value.values())
    return value if isinstance(value, list) else []


def leaves(value: Any) -> list[Any]:
    """The scalars in it, in the order written."""
    if not isinstance(value, dict | list):
        return [value]
    return [leaf for each in entries(value) for leaf in leaves(each)]


def is_known(value: Any) -> bool:
    return not isinstance(value, Unknown | Partial) and all(map(is_known, entries(value)))
