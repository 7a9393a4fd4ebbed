"""A YAML file as dicts, lists and text to edit, which remember how they were written."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from itertools import takewhile
from operator import eq
from typing import Any

from explorer.definitions.yaml_models import mapped
from explorer.definitions.yaml_nodes import Node


class Scalar(str):
    """Text that is written in the style that it was read in, so that a number stays one."""

    style = "plain"
    end: int | None = None  # where it was read, so that a comment beside it can move with it


class Entry(dict[str, Any]):
    """A mapping that was read from `node`."""

    node: Node

    def __deepcopy__(self, memo: dict[int, Any]) -> "Entry":
        copy = Entry({name: deepcopy(value, memo) for name, value in self.items()})
        copy.node = self.node
        return copy


def editable(node: Node) -> Any:
    if node.is_mapping:
        entry = Entry({name: editable(child) for name, child in node.fields.items()})
        entry.node = node
        return entry
    if isinstance(node.data, list):
        return [editable(item) for item in node.items]
    if node.data is None:
        return None
    scalar = in_quotes(node.data, node.style)
    scalar.end = node.location.end
    return scalar


def is_edited(node: Node, data: Any) -> bool:
    return bool(node.data != data and node.data != as_read(data))


def as_read(value: Any) -> Any:
    """As a node's data would have it: with numbers and flags as text."""
    return mapped(lambda each: each if isinstance(each, str | None) else json.dumps(each), value)


def in_quotes(text: str, style: str = "single") -> Scalar:
    scalar = Scalar(text)
    scalar.style = style
    return scalar


def styled(text: str, like: object) -> str:
    """`text` in the quotes of `like`, if that has any."""
    if not isinstance(like, Scalar) or like.style not in ("single", "double"):
        return str(text)
    return in_quotes(text, like.style)


def put(mapping: dict[str, Any], name: str, value: Any, after: Sequence[str] = ()) -> None:
    """A new field follows the first of `after` that the mapping has, or else its last. None takes
    the field away."""
    previous = next((each for each in after if each in mapping), None)
    if value is None:
        mapping.pop(name, None)
    elif name in mapping or not previous:
        mapping[name] = value
    else:
        insert(mapping, list(mapping).index(previous) + 1, name, value)


def insert(mapping: dict[str, Any], index: int, name: str, value: Any) -> None:
    later = list(mapping)[index:]
    mapping[name] = value
    for each in later:
        mapping[each] = mapping.pop(each)


def append(mapping: dict[str, Any], name: str, text: str) -> None:
    mapping[name] = styled(str(mapping.get(name)).rstrip() + text, mapping.get(name))


def mappings(data: Any) -> Iterator[Entry]:
    """Those in `data` that were read from a file, at any depth."""
    if isinstance(data, Entry):
        yield data
    if isinstance(data, dict | list):
        for child in data.values() if isinstance(data, dict) else data:
            yield from mappings(child)


def edit_texts(data: Any, edited: Callable[[str], str]) -> None:
    """Each text in it, at any depth."""
    for key, value in list(data.items() if isinstance(data, dict) else enumerate(data)):
        if isinstance(value, dict | list):
            edit_texts(value, edited)
        elif isinstance(value, str) and (new := edited(value)) != value:
            data[key] = styled(new, value)


def shared_start(ones: Iterable[Any], others: Iterable[Any]) -> int:
    """How many items both lists start with."""
    return sum(takewhile(bool, map(eq, ones, others)))
