"""Changes to the text of a YAML file, which leave its comments, quoting and order alone."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import yaml

from explorer.definitions.patching.edits import UnsafeEditError
from explorer.definitions.yaml_nodes import Location, Node

_PLAIN = re.compile(r"[\w$./(][^\n]*(?<![\s:])")
_FLOW_SIGNS = re.compile(r"[,\[\]{}]")
_ANCHOR = re.compile(r"&\S+\s+")


class Splice(NamedTuple):
    """`text` in place of the characters from `start` up to `end`."""

    start: int
    end: int
    text: str


class Verbatim(str):
    """A value that is written without quotes, such as a number that was read as text."""


def spliced(text: str, splices: Iterable[Splice]) -> str:
    """Insertions at one position keep their order."""
    parts, position = [], 0
    for splice in sorted(splices, key=lambda each: (each.start, each.end)):
        if splice.start < position:
            raise UnsafeEditError("two of its edits fall on the same text")
        parts += [text[position : splice.start], splice.text]
        position = splice.end
    return "".join([*parts, text[position:]])


def line_origins(
    text: str, splices: Iterable[Splice], old: Sequence[int | None]
) -> list[int | None]:
    """For each line of the spliced text, what `old` says of it, or None if a splice touched it."""
    origins: list[int | None] = []
    position = line = 0
    is_touched = False  # the line that is being put together
    for splice in (*sorted(splices, key=lambda each: each[:2]), Splice(len(text), len(text), "")):
        for _ in range(text.count("\n", position, splice.start)):
            origins.append(None if is_touched else old[line])
            line, is_touched = line + 1, False
        line += text.count("\n", splice.start, splice.end)
        origins += [None] * splice.text.count("\n")
        written = text[max(0, splice.start - 1) : splice.start] + splice.text
        is_touched = not (written.endswith("\n") and text.endswith("\n", 0, splice.end))
        position = splice.end
    return [*origins, None]


def as_written(node: Node) -> Any:
    """A node's data, such that writing it gives each scalar the type that it had."""
    if node.is_mapping:
        return {name: as_written(child) for name, child in node.fields.items()}
    if isinstance(node.data, list):
        return [as_written(item) for item in node.items]
    if node.style == "plain" and re.fullmatch(r"[\w.+-]+", node.data or ""):
        return Verbatim(node.data)
    return node.data


def as_yaml(value: dict[str, Any] | list[Any]) -> str:
    """For a snippet."""
    return "\n".join(YamlText("", Node(None, Location("", 1, 1, 0, 0)))._block(value))


class YamlText:
    """One file. Its methods give splices, and raise `UnsafeEditError` for a shared value."""

    def __init__(self, text: str, top: Node) -> None:
        self.text, self.top = text, top
        self.newline = "\r\n" if "\r\n" in text else "\n"
        self._is_json = top.location.file.endswith(".json")

    def written(self, node: Node) -> Node:
        """The mapping that stands where `node` does, before a dialect filled anything in."""
        found = self._mappings.get(node.location.start)
        if found is None:
            raise UnsafeEditError("it is not written as a mapping of its own")
        return found

    def set_field(
        self, mapping: Node, name: str, value: Any, after: Sequence[str] = ()
    ) -> list[Splice]:
        """A new field follows the first of `after` that the mapping has, or else its last."""
        self._require_own(mapping)
        own = self._own_fields(mapping)
        if name in own:
            return self._replace_field(mapping, own[name], value)
        if not own:
            raise UnsafeEditError("all of it comes from an anchor")
        previous = next((own[each] for each in after if each in own), [*own.values()][-1])
        if mapping.style == "flow":
            end = _span(previous).end
            entry = f"{self._scalar(name, True)}: {self._inline(value, True)}"
            return [Splice(end, end, self._flow_separator(_key(previous)) + entry)]
        key = _key(previous)
        return [self._lines_after(key, self._block({name: value}), key.column - 1)]

    def remove_field(self, mapping: Node, name: str) -> list[Splice]:
        self._require_own(mapping)
        if name not in mapping.fields:
            return []
        own = self._own_fields(mapping)
        if name not in own:
            raise _shared(mapping.fields[name])
        key, end = _key(own[name]), _span(own[name]).end
        if mapping.style == "flow":
            return [self._flow_removal(key.start, end)]
        start, end = self._line_start(key.start), self._entry_end(key)
        if not self.text[start : key.start].strip():
            return [Splice(start, end, "")]
        # It shares its line with a dash, which the next field takes over.
        following = re.compile(r"\s*").match(self.text, end)
        assert following is not None
        return [Splice(key.start, following.end(), "")]

    def replace_value(self, node: Node, value: Any) -> list[Splice]:
        """Of a scalar, an alias or a flow collection. Text keeps the quotes that it has."""
        if not node.alias:
            self._require_own(node)
        span = _span(node)
        start = span.start
        if not node.alias and (anchor := _ANCHOR.match(self.text, start)) and node.anchor:
            start = anchor.end()
        if node.style in ("literal", "folded") and not node.alias:
            end = start + len(self.text[start : span.end].rstrip())
            return [Splice(start, end, self._inline(value, False))]
        text = self._inline(value, self._is_in_flow(span))
        if isinstance(value, str) and node.style == "single":
            text = "'" + value.replace("'", "''") + "'"
        elif isinstance(value, str) and node.style == "double":
            text = json.dumps(value, ensure_ascii=False)
        return [Splice(start, span.end, text)]

    def append_items(self, items: Node, values: Sequence[Any]) -> list[Splice]:
        self._require_own(items)
        if not items.items:
            return self.replace_value(items, list(values))
        last = items.items[-1]
        if items.style != "flow":
            dash = self._dash(last)
            lines = self._block([self._quoted_like(last, value) for value in values])
            return [self._lines_after(dash, lines, dash.column - 1)]
        separator, end = self._flow_separator(_span(last)), _span(last).end
        texts = (self._inline(self._quoted_like(last, value), True) for value in values)
        return [Splice(end, end, "".join(separator + text for text in texts))]

    def remove_items(self, items: Node, gone: Sequence[Node]) -> list[Splice]:
        """A comment directly above an item goes with it. One item at least must stay."""
        self._require_own(items)
        starts = {_span(item).start for item in gone}
        if items.style != "flow":
            return _merged(self._block_removal(self._dash(item)) for item in gone)
        spans = [_span(item) for item in items.items]
        last_kept = max(index for index, span in enumerate(spans) if span.start not in starts)
        splices = [
            Splice(span.start, spans[index + 1].start, "")
            for index, span in enumerate(spans[:last_kept])
            if span.start in starts
        ]
        return [*splices, Splice(spans[last_kept].end, spans[-1].end, "")]

    def remove_entry(self, mapping: Node, name: str) -> list[Splice]:
        """As `remove_field`, with the comment directly above it and a blank line."""
        if mapping.style == "flow":
            return self.remove_field(mapping, name)
        self._require_own(mapping)
        return [self._block_removal(_key(mapping.fields[name]))]

    def copy(self, node: Node, splices: Sequence[Splice]) -> list[Splice]:
        """A copy of a list's item or a mapping's field below it, with `splices` made in it."""
        self._require_own(node)
        if self._is_in_flow(node.location):
            raise UnsafeEditError("it is written in flow style")
        head = node.key or self._dash(node)
        start, end = self._line_start(head.start), self._entry_end(head)
        moved = [Splice(each.start - start, each.end - start, each.text) for each in splices]
        text = spliced(self.text[start:end], moved)
        if re.search(r"[:-] +&\w", text):
            raise UnsafeEditError("it defines an anchor, which a copy would define again")
        gap = self.newline if self._is_blank_before(start) else ""
        return [Splice(end, end, self._line_break_at(end) + gap + text)]

    def unwrap(self, mapping: Node, name: str, inner: Node, first: Mapping[str, Any]) -> Splice:
        """The fields of `first` and those of `inner`, in place of the field `name` around it."""
        self._require_own(inner)
        key = _key(mapping.fields[name])
        start = self._line_start(key.start)
        if "flow" in (mapping.style, inner.style) or self.text[start : key.start].strip():
            raise UnsafeEditError(f"its {name} is not written on lines of its own")
        inner_key, indent = _key(inner), " " * (key.column - 1)
        body = self.text[self._line_end(inner_key.start) : self._entry_end(inner_key)]
        extra = min(_key(field).column for field in inner.fields.values()) - key.column
        lines = "".join(f"{indent}{line}{self.newline}" for line in self._block(dict(first)))
        return Splice(start, self._entry_end(key), lines + re.sub(rf"(?m)^ {{{extra}}}", "", body))

    def edit_text(self, node: Node, changes: Sequence[Splice]) -> list[Splice]:
        """`changes` are in the scalar's value. Each ends after a character that is no space."""
        if not changes:
            return []
        self._require_own(node)
        needs_quotes = node.style == "plain" and self._is_in_flow(node.location)
        if needs_quotes and any(_FLOW_SIGNS.search(change.text) for change in changes):
            return self.replace_value(node, spliced(node.data, changes))
        spans = self._character_spans(node)
        splices = []
        for change in changes:
            start = spans[change.start][0] if change.start in spans else None
            if start is None or change.start == change.end:
                start = spans[change.start - 1][1]
            text = change.text
            if node.style == "double":
                text = json.dumps(text, ensure_ascii=False)[1:-1]
            elif node.style == "single":
                text = text.replace("'", "''")
            splices.append(Splice(start, spans[change.end - 1][1], text))
        return splices

    def _character_spans(self, node: Node) -> dict[int, tuple[int, int]]:
        """Where the file has each character of a scalar's value, white space apart."""
        position = node.location.start
        if node.anchor and (anchor := _ANCHOR.match(self.text, position)):
            position = anchor.end()
        if node.style in ("literal", "folded"):
            position = self._line_end(position)
        elif node.style != "plain":
            position += 1
        gaps = re.compile(r"(?:\s|\\[nrt \r\n])*" if node.style == "double" else r"\s*")
        spans = {}
        for index, character in enumerate(node.data):
            if character.isspace():
                continue
            gap = gaps.match(self.text, position)
            assert gap is not None
            start = gap.end()
            forms = [character]
            if node.style == "double":
                forms.insert(0, f"\\{character}")
            elif node.style == "single" and character == "'":
                forms = ["''"]
            form = next((form for form in forms if self.text.startswith(form, start)), None)
            if form is None:
                raise UnsafeEditError("its command is written with escapes or a tag")
            position = start + len(form)
            spans[index] = start, position
        return spans

    def _replace_field(self, mapping: Node, field: Node, value: Any) -> list[Splice]:
        if field.data is not None and (field.style != "block" or field.alias):
            return self.replace_value(field, value)
        self._require_own(field)
        key = _key(field)
        name = self.text[key.start : key.end]
        if mapping.style == "flow":
            return [Splice(key.start, _span(field).end, f"{name}: {self._inline(value, True)}")]
        if field.items and value and isinstance(value, list):
            indent = " " * (self._dash(field.items[0]).column - key.column)
            lines = [f"{name}:", *(indent + line for line in self._block(value))]
        else:
            lines = self._block({Verbatim(name): value})
        end = len(self.text[: self._entry_end(key)].rstrip("\r\n"))
        return [Splice(key.start, end, (self.newline + " " * (key.column - 1)).join(lines))]

    def _require_own(self, node: Node) -> None:
        if node.via or node.anchor in self._used_anchors:
            raise _shared(node)

    def _own_fields(self, mapping: Node) -> dict[str, Node]:
        own = {name: field for name, field in mapping.fields.items() if field.via != "merge"}
        return dict(sorted(own.items(), key=lambda item: _key(item[1]).start))

    @cached_property
    def _used_anchors(self) -> set[str]:
        return set(re.findall(r"(?<![^\s\[,{])\*([^\s,\[\]{}]+)", self.text))

    @cached_property
    def _mappings(self) -> dict[int, Node]:
        return {node.location.start: node for node in _nodes(self.top) if node.is_mapping}

    @cached_property
    def _flow_values(self) -> set[int]:
        children = (
            child
            for node in _nodes(self.top)
            if node.style == "flow"
            for child in (*node.items, *node.fields.values())
        )
        return {_span(child).start for child in children}

    def _is_in_flow(self, location: Location) -> bool:
        return location.start in self._flow_values

    def _line_start(self, position: int) -> int:
        return self.text.rfind("\n", 0, position) + 1

    def _line_end(self, position: int) -> int:
        return self.text.find("\n", position) + 1 or len(self.text)

    def _line_break_at(self, position: int) -> str:
        """What a last line that lacks its line break needs, before another can follow."""
        return "" if self.text[position - 1] == "\n" else self.newline

    def _is_blank_before(self, start: int) -> bool:
        return start > 0 and not self.text[self._line_start(start - 1) : start].strip()

    def _dash(self, item: Node) -> Location:
        span = _span(item)
        position = span.start
        while position:
            start = self._line_start(position - 1)
            if dash := re.match(r" *-(?=\s|$)", self.text[start:position]):
                return span._replace(column=dash.end(), start=start + dash.end() - 1)
            position = start
        raise UnsafeEditError("its list is written in an unusual way")

    def _entry_end(self, head: Location) -> int:
        """The end of the last line of a field or an item, which starts at its key or its dash."""
        indent, is_item = head.column - 1, self.text[head.start] == "-"
        end = position = self._line_end(head.start)
        while position < len(self.text):
            line = self.text[position : self._line_end(position)]
            position += len(line)
            content, depth = line.strip(), len(line) - len(line.lstrip(" "))
            # A field's list, and the bracket that closes its value, may stand at its own indent.
            goes_on = depth == indent and re.match(
                r"[\]}]" if is_item else r"-( |$)|[\]}]", content
            )
            if content and (depth > indent or goes_on):
                end = position
            elif content and not content.startswith("#"):
                break
        return end

    def _lines_after(self, head: Location, lines: Sequence[str], indent: int) -> Splice:
        end = self._entry_end(head)
        text = self.newline.join(" " * indent + line for line in lines)
        before = self._line_break_at(end)
        return Splice(end, end, before + text if before else text + self.newline)

    def _block_removal(self, head: Location) -> Splice:
        start, end = self._line_start(head.start), self._entry_end(head)
        for anchor in self._used_anchors & set(re.findall(r"&(\S+)", self.text[start:end])):
            if f"*{anchor}" in self.text[end:]:
                raise UnsafeEditError(f"it defines the anchor &{anchor}, which others use")
        comment, top = " " * (head.column - 1) + "#", start
        while top and self.text.startswith(comment, self._line_start(top - 1)):
            top = self._line_start(top - 1)
        if self._is_blank_before(top):
            return Splice(self._line_start(top - 1), end, "")
        if end < len(self.text) and self._is_blank_before(self._line_end(end)):
            end = self._line_end(end)
        # With no blank line above it, a comment may be about more than this entry.
        return Splice(start, end, "")

    def _flow_removal(self, start: int, end: int) -> Splice:
        if comma := re.compile(r"\s*,\s*").match(self.text, end):
            return Splice(start, comma.end(), "")
        return Splice(len(self.text[:start].rstrip().removesuffix(",")), end, "")

    def _flow_separator(self, previous: Location) -> str:
        indent = self.text[self._line_start(previous.start) : previous.start]
        return ", " if indent.strip() else f",{self.newline}{indent}"

    def _quoted_like(self, sibling: Node, value: Any) -> Any:
        if not isinstance(value, str) or sibling.style not in ("single", "double"):
            return value
        if sibling.style == "single":
            return Verbatim("'" + value.replace("'", "''") + "'")
        return Verbatim(json.dumps(value, ensure_ascii=False))

    def _block(self, value: dict[str, Any] | list[Any]) -> list[str]:
        """As lines. Mappings and lists of them get lines of their own, and numbers stay inline."""
        lines = []
        if isinstance(value, list):
            for item in value:
                first, *rest = self._block(item) if isinstance(item, dict) else [self._inline(item)]
                lines += [f"- {first}", *(f"  {line}" for line in rest)]
            return lines
        for name, child in value.items():
            is_list = isinstance(child, list) and not all(isinstance(each, int) for each in child)
            if is_list or isinstance(child, dict):
                lines += [f"{name}:", *(f"  {line}" for line in self._block(child))]
            else:
                lines.append(f"{name}: {self._inline(child)}")
        return lines

    def _inline(self, value: Any, in_flow: bool = False) -> str:
        if isinstance(value, list):
            return f"[{', '.join(self._inline(each, True) for each in value)}]"
        if isinstance(value, dict):
            pairs = (f"{self._scalar(k, True)}: {self._inline(v, True)}" for k, v in value.items())
            return f"{{{', '.join(pairs)}}}"
        return self._scalar(value, in_flow)

    def _scalar(self, value: Any, in_flow: bool) -> str:
        if isinstance(value, Verbatim):
            return value
        if isinstance(value, str) and not self._is_json and _can_be_plain(value, in_flow):
            return value
        return json.dumps(value, ensure_ascii=False)


def _can_be_plain(text: str, in_flow: bool) -> bool:
    if not _PLAIN.fullmatch(text) or ": " in text or " #" in text or not text.isprintable():
        return False
    if in_flow and _FLOW_SIGNS.search(text):
        return False
    tag = yaml.resolver.Resolver().resolve(yaml.ScalarNode, text, (True, False))
    return bool(tag == yaml.resolver.BaseResolver.DEFAULT_SCALAR_TAG)


def _nodes(node: Node) -> Iterator[Node]:
    """Each where it is written, and so not through an alias."""
    yield node
    for child in (*node.items, *node.fields.values()):
        if not child.via:
            yield from _nodes(node._inside(child))


def _span(node: Node) -> Location:
    return node.alias or node.location


def _key(field: Node) -> Location:
    assert field.key is not None
    return field.key


def _shared(node: Node) -> UnsafeEditError:
    return UnsafeEditError(f"it is written in the anchor &{node.anchor}, which others may share")


def _merged(removals: Iterable[Splice]) -> list[Splice]:
    """Neighbours may each claim the blank line between them."""
    merged: list[Splice] = []
    for removal in sorted(removals):
        if merged and removal.start <= merged[-1].end:
            removal = removal._replace(start=merged.pop().start)
        merged.append(removal)
    return merged
