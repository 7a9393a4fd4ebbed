"""YAML as nodes that know where they stand in their file, for messages and for patches.

Scalars stay text until a model asks for a number or a flag, so a label `3.10` or `no` is kept.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import yaml
from yaml.composer import Composer
from yaml.resolver import BaseResolver

from explorer.core.errors import ExplorerError

MAX_DEPTH = 40
MAX_EXPANDED = 20 * 10**6  # characters, once every alias is written out
_NODE_SIZE = 20  # what a value counts for besides its text

_PARSER = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader
_NULLS = ("", "~", "null", "Null", "NULL")
_PLAIN_TAG = re.compile(r"!|tag:yaml\.org,2002:(str|int|float|bool|null|seq|map|merge)")

Style = Literal["plain", "single", "double", "literal", "folded", "block", "flow"]
_SCALAR_STYLES: dict[str, Style] = {"'": "single", '"': "double", "|": "literal", ">": "folded"}


def error_at(file: str, line: int, cause: str) -> ExplorerError:
    return ExplorerError(f"{file}, line {line}: {cause}")


class Location(NamedTuple):
    """Lines and columns count from 1. `text[start:end]` is the source, with quotes and anchor."""

    file: str
    line: int
    column: int
    start: int
    end: int

    def error(self, cause: str) -> ExplorerError:
        return error_at(self.file, self.line, cause)


@dataclass(eq=False, slots=True)
class Node:
    """A value. One that came through an alias or a merge is located where it was written."""

    data: Any  # as dicts, lists, text and None
    location: Location
    style: Style = "plain"
    items: Sequence["Node"] = ()  # of a list
    fields: dict[str, "Node"] = field(default_factory=dict)  # of a mapping, merged ones included
    key: Location | None = None  # of the field's name, if it is the value of one
    anchor: str | None = None  # its own, or that of a value around it: others may use it
    via: Literal["alias", "merge"] | None = None  # how it, or a value around it, came here
    alias: Location | None = None  # of the `*name` that stands for it
    size: int = _NODE_SIZE  # with aliases expanded
    depth: int = 0

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.data, dict)

    @property
    def line(self) -> int:
        return (self.key or self.location).line

    def get(self, name: str) -> "Node | None":
        """The value of a field; None if it is absent or blank."""
        child = self.fields.get(name)
        return None if child is None or child.data is None else self._inside(child)

    def entries(self, name: str) -> list["Node"]:
        """The entries of a field that is a list."""
        child = self.get(name)
        return [child._inside(item) for item in child.items] if child else []

    def line_of(self, name: str) -> int:
        return self.fields[name].line if name in self.fields else self.location.line

    def error(self, cause: str, name: str = "") -> ExplorerError:
        """An error at the field `name`, or else at this value."""
        return error_at(self.location.file, self.line_of(name), cause)

    def wrong(self, name: str, expected: str) -> ExplorerError:
        got = repr(self.data.get(name))[:80]
        return self.error(f"{name} must be {expected}; got {got}.", name)

    def with_fields(self, fields: dict[str, "Node"]) -> "Node":
        """A mapping at this location that has `fields`."""
        data = {name: child.data for name, child in fields.items()}
        return replace(self, data=data, fields=fields, items=())

    def _inside(self, child: "Node") -> "Node":
        if not (self.via or self.anchor):
            return child
        return replace(child, via=child.via or self.via, anchor=child.anchor or self.anchor)


class Loader:
    """Reads the files of one pipeline, which share one limit on what aliases may expand to."""

    def __init__(self) -> None:
        self._expanded = 0

    def load(self, text: str, file: str) -> Node | None:
        """None for a file with nothing in it."""
        documents = []
        try:
            composer = _LocatingComposer(text, file, self._expanded)
            while composer.check_node():
                document: Any = composer.get_node()
                if document.data is not None:
                    documents.append(document)
        except yaml.MarkedYAMLError as error:
            found, began = error.problem_mark, error.context_mark
            cause = f"not valid YAML: {error.problem}"
            if began and error.context:
                cause += f", {error.context} from line {began.line + 1}"
            raise error_at(file, found.line + 1 if found else 1, f"{cause}.") from None
        except yaml.reader.ReaderError as error:
            line = text.count("\n", 0, max(0, text.find(chr(error.character)))) + 1
            raise error_at(file, line, f"not valid YAML: {error.reason}.") from None
        self._expanded = composer.expanded
        if len(documents) > 1:
            raise documents[1].error("a second YAML document. Keep one a file.")
        return documents[0] if documents else None


class _LocatingComposer(Composer, BaseResolver):
    """PyYAML's composer on libyaml's events.

    Its C composer is not used: that one loses where an alias stands, refuses an anchor that is
    defined again, which YAML allows, and overflows the stack on deep nesting.
    """

    def __init__(self, text: str, file: str, expanded: int) -> None:
        Composer.__init__(self)
        BaseResolver.__init__(self)
        parser: Any = _PARSER(text)
        self.check_event, self.peek_event = parser.check_event, parser.peek_event
        self.get_event = parser.get_event
        self.expanded = expanded
        self._file = file
        self._depth = 0
        self._anchored: dict[str, Node] = {}

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.peek_event()
        if isinstance(event, yaml.AliasEvent):
            node = self._alias()
        else:
            if event.tag and not _PLAIN_TAG.fullmatch(event.tag):
                raise self._locate(event).error(f"the tag {event.tag[:60]} is not allowed.")
            node = self._scalar() if isinstance(event, yaml.ScalarEvent) else self._collection()
            if event.anchor:
                node.anchor = event.anchor
                self._anchored[event.anchor] = node
        if self.expanded > MAX_EXPANDED or node.depth > MAX_DEPTH:
            limits = f"{MAX_EXPANDED // 10**6} MB or {MAX_DEPTH} levels"
            raise self._locate(event).error(f"with aliases expanded, past the limit of {limits}.")
        return node

    def _locate(self, part: Any) -> Location:
        start = part.start_mark
        return Location(
            self._file, start.line + 1, start.column + 1, start.index, part.end_mark.index
        )

    def _alias(self) -> Node:
        event = self.get_event()
        location = self._locate(event)
        if event.anchor not in self._anchored:
            raise location.error(f"*{event.anchor} names no anchor that ends above.")
        node = replace(self._anchored[event.anchor], key=None, via="alias", alias=location)
        self.expanded += node.size
        return node

    def _scalar(self) -> Node:
        event = self.get_event()
        is_null = not event.style and event.value in _NULLS
        style = _SCALAR_STYLES.get(event.style, "plain")
        size = _NODE_SIZE + len(event.value)
        self.expanded += size
        return Node(None if is_null else event.value, self._locate(event), style, size=size)

    def _collection(self) -> Node:
        event = self.peek_event()
        self._depth += 1
        if self._depth >= MAX_DEPTH:
            raise self._locate(event).error(f"nested more than {MAX_DEPTH} deep.")
        no_anchor: Any = None  # anchors are kept here, once their value has ended
        composed: Any
        if isinstance(event, yaml.SequenceStartEvent):
            composed = self.compose_sequence_node(no_anchor)
            children = composed.value
            node = Node([item.data for item in children], self._locate(composed), items=children)
        else:
            composed = self.compose_mapping_node(no_anchor)
            children = [child for pair in composed.value for child in pair]
            fields = _fields(composed.value)
            data = {name: child.data for name, child in fields.items()}
            node = Node(data, self._locate(composed), fields=fields)
        self._depth -= 1
        self.expanded += _NODE_SIZE
        node.style = "flow" if composed.flow_style else "block"
        node.size += sum(child.size for child in children)
        node.depth = 1 + max((child.depth for child in children), default=0)
        return node


def _fields(pairs: list[tuple[Node, Node]]) -> dict[str, Node]:
    fields: dict[str, Node] = {}
    merged: list[Node] = []
    for key, value in pairs:
        value.key = key.alias or key.location
        if not isinstance(key.data, str):
            raise key.error(
                "a field's name must be text. A value that starts with {{ needs quotes."
            )
        if key.data == "<<":
            bases = value.items if isinstance(value.data, list) else [value]
            if value.data is not None and not all(base.is_mapping for base in bases):
                raise key.error("<< must name a mapping, or a list of mappings.")
            merged += bases
        elif key.data in fields:
            raise key.error(f'duplicate key "{key.data}", first on line {fields[key.data].line}.')
        else:
            fields[key.data] = value
    for base in merged:
        inherited = {
            name: replace(child, via="merge", anchor=child.anchor or base.anchor)
            for name, child in base.fields.items()
        }
        fields = inherited | fields
    return fields
