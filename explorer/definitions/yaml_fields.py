"""YAML that remembers its lines, read without recursion and without building any object.

Scalars stay text until a getter asks for a number or a flag, so a label `3.10` or `no` is kept.
"""

import re
from dataclasses import dataclass, field
from typing import Any

import yaml

from explorer.core.errors import ExplorerError

MAX_DEPTH = 40
MAX_EXPANDED = 20 * 10**6  # characters, once every alias is written out
_NODE_SIZE = 20  # what a value counts for besides its text

_LOADER = yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader
_NULLS = ("", "~", "null", "Null", "NULL")
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_PLAIN_TAG = re.compile(r"!|tag:yaml\.org,2002:(str|int|float|bool|null|seq|map|merge)")


def error_at(file: str, line: int, cause: str) -> ExplorerError:
    return ExplorerError(f"{file}, line {line}: {cause}")


@dataclass(eq=False)
class Fields:
    """One mapping. A getter takes a field's other names too, and gives nothing for a blank."""

    file: str
    line: int
    values: dict[str, Any] = field(default_factory=dict)
    lines: dict[str, int] = field(default_factory=dict)

    def __contains__(self, key: str) -> bool:
        return key in self.values

    def line_of(self, key: str) -> int:
        return self.lines.get(key, self.line)

    def error(self, cause: str, key: str = "") -> ExplorerError:
        return error_at(self.file, self.line_of(key), cause)

    def wrong(self, key: str, expected: str) -> ExplorerError:
        got = repr(plain(self.values.get(key)))[:80]
        return self.error(f"{key} must be {expected}; got {got}.", key)

    def _first(self, keys: tuple[str, ...]) -> tuple[str, Any]:
        key = next((key for key in keys if self.values.get(key) is not None), keys[0])
        return key, self.values.get(key)

    def text(self, *keys: str) -> str:
        key, value = self._first(keys)
        if not isinstance(value, str | None):
            raise self.wrong(key, "text")
        return (value or "").strip()

    def texts(self, *keys: str) -> tuple[str, ...]:
        key, value = self._first(keys)
        items = [item for item in as_list(value) if item is not None]
        for item in items:
            if isinstance(item, Fields):
                raise item.error(f'an entry of {key} holds ": ", so it needs quotes around it.')
            if not isinstance(item, str):
                raise self.wrong(key, "text or a list of texts")
        return tuple(item.strip() for item in items if item.strip())

    def flag(self, key: str, default: bool = False) -> bool:
        value = self.values.get(key)
        if value is None:
            return default
        if (flag := as_flag(value)) is None:
            raise self.wrong(key, "true or false")
        return flag

    def count(self, key: str, most: int = 10**6, least: int = 1) -> int | None:
        value = self.values.get(key)
        if value is None:
            return None
        digits = isinstance(value, str) and re.fullmatch(r" *\+?([0-9]{1,9})(\.0*)? *", value)
        if not digits or not least <= int(digits[1]) <= most:
            raise self.wrong(key, f"a whole number from {least} to {most:,}")
        return int(digits[1])

    def table(self, key: str) -> "Fields":
        value = self.values.get(key)
        if not isinstance(value, Fields | None):
            raise self.wrong(key, "a mapping")
        return value or Fields(self.file, self.line_of(key))

    def entries(self, key: str) -> list[Any]:
        value = self.values.get(key)
        if not isinstance(value, list | None):
            raise self.wrong(key, "a list")
        return value or []

    def under(self, top: "Fields") -> "Fields":
        """These fields, with whatever `top` says."""
        return Fields(top.file, top.line, self.values | top.values, self.lines | top.lines)

    def besides(self, known: frozenset[str]) -> dict[str, Any]:
        return {key: plain(value) for key, value in self.values.items() if key not in known}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def as_flag(value: Any) -> bool | None:
    return _FLAGS.get(value.lower()) if isinstance(value, str) else None


def plain(value: Any) -> Any:
    """The value as dicts, lists and text."""
    if isinstance(value, Fields):
        return {key: plain(each) for key, each in value.values.items()}
    return [plain(each) for each in value] if isinstance(value, list) else value


@dataclass
class _Node:
    value: Any
    line: int
    anchor: str | None = None
    size: int = _NODE_SIZE
    depth: int = 0
    children: list["_Node"] = field(default_factory=list)


class Loader:
    """Reads the files of one pipeline, which share one limit on what aliases may expand to."""

    def __init__(self) -> None:
        self._expanded = 0

    def load(self, text: str, file: str) -> Any:
        """Fields, a list, text, or None for a file with nothing in it."""
        try:
            return self._compose(text, file)
        except yaml.MarkedYAMLError as error:
            mark, began = error.problem_mark, error.context_mark
            cause = f"not valid YAML: {error.problem}"
            if began and error.context:
                cause += f", {error.context} from line {began.line + 1}"
            raise error_at(file, mark.line + 1 if mark else 1, f"{cause}.") from None
        except yaml.reader.ReaderError as error:
            line = text.count("\n", 0, max(0, text.find(chr(error.character)))) + 1
            raise error_at(file, line, f"not valid YAML: {error.reason}.") from None

    def _compose(self, text: str, file: str) -> Any:
        anchors: dict[str, _Node] = {}
        stack = [_Node([], 1)]
        for event in yaml.parse(text, _LOADER):
            line = event.start_mark.line + 1 if event.start_mark else 1
            if (tag := getattr(event, "tag", None)) and not _PLAIN_TAG.fullmatch(tag):
                raise error_at(file, line, f"the tag {tag[:60]} is not allowed.")
            if isinstance(event, yaml.ScalarEvent):
                is_null = not event.style and event.value in _NULLS
                node = _Node(None if is_null else event.value, line, event.anchor)
                node.size += len(event.value)
                self._expanded += node.size
            elif isinstance(event, yaml.AliasEvent):
                if (named := anchors.get(event.anchor or "")) is None:
                    raise error_at(file, line, f"*{event.anchor} names no anchor that ends above.")
                node = _Node(named.value, line, None, named.size, named.depth)
                self._expanded += node.size
            elif isinstance(event, yaml.CollectionStartEvent):
                is_list = isinstance(event, yaml.SequenceStartEvent)
                stack.append(_Node([] if is_list else Fields(file, line), line, event.anchor))
                if len(stack) > MAX_DEPTH:
                    raise error_at(file, line, f"nested more than {MAX_DEPTH} deep.")
                continue
            elif isinstance(event, yaml.CollectionEndEvent):
                node = _filled(stack.pop())
                self._expanded += _NODE_SIZE
            else:
                continue
            if self._expanded > MAX_EXPANDED or node.depth > MAX_DEPTH:
                limits = f"{MAX_EXPANDED // 10**6} MB or {MAX_DEPTH} levels"
                raise error_at(file, line, f"with aliases expanded, past the limit of {limits}.")
            if node.anchor:
                anchors[node.anchor] = node
            stack[-1].children.append(node)
        documents = [node for node in stack[0].children if node.value is not None]
        if len(documents) > 1:
            raise error_at(file, documents[1].line, "a second YAML document. Keep one a file.")
        return documents[0].value if documents else None


def _filled(node: _Node) -> _Node:
    children, node.children = node.children, []
    node.size += sum(child.size for child in children)
    node.depth = 1 + max((child.depth for child in children), default=0)
    if isinstance(node.value, list):
        node.value += [child.value for child in children]
        return node
    fields, merged = node.value, []
    for key, child in zip(children[::2], children[1::2], strict=True):
        if not isinstance(key.value, str):
            cause = "a field's name must be text. A value that starts with {{ needs quotes."
            raise error_at(fields.file, key.line, cause)
        if key.value == "<<":
            merged += as_list(child.value)
        elif key.value in fields:
            cause = f'duplicate key "{key.value}", first on line {fields.lines[key.value]}.'
            raise error_at(fields.file, key.line, cause)
        else:
            fields.values[key.value], fields.lines[key.value] = child.value, key.line
    for base in merged:
        if not isinstance(base, Fields):
            raise fields.error("<< must name a mapping, or a list of mappings.")
        fields.values, fields.lines = base.values | fields.values, base.lines | fields.lines
    return node
