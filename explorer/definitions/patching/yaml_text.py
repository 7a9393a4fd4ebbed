"""The least change to a YAML file's text that gives its edited data.

Comments, quoting, order and line endings stay. A value that came from an anchor is written out
where it changes, so that the anchor's other users keep theirs.
"""

import json
import math
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import Any, NamedTuple

import yaml

from explorer.definitions.patching.edits import UnsafeEditError
from explorer.definitions.patching.yaml_data import Entry, Scalar, as_read, in_quotes, is_edited
from explorer.definitions.splices import Splice, spliced
from explorer.definitions.yaml_nodes import Location, Node

_ANCHOR = re.compile(r"&(\S+)\s+")
_COMMENT = re.compile(r" +#[^\r\n]*")
_ANCHOR_OR_ALIAS = re.compile(r"[:-] +[&*]\w")


def rewritten(text: str, top: Node, data: Any) -> str:
    """`text`, which was read as `top`, changed so that it reads as `data`."""
    return spliced(text, _Writer(text, top.location.file.endswith(".json")).value(top, data))


class _Part(NamedTuple):
    """A field of a mapping or an item of a list, as it was and as it is to be."""

    old: Node | None
    name: str | None
    new: Any
    stays: bool = True
    is_renamed: bool = False


class _Writer:
    """Its methods give splices, in the order of the file."""

    def __init__(self, text: str, is_json: bool) -> None:
        self._text, self._is_json = text, is_json
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._orphans: set[str] = set()  # anchors that have gone, for their next alias to take on

    def value(self, node: Node, new: Any, in_flow: bool = False) -> list[Splice]:
        is_changed = is_edited(node, new)
        if node.alias or not (is_changed or (self._orphans and node.data)):
            return []
        splices = []
        if is_changed and node.anchor and f"*{node.anchor}" in self._text:
            self._orphans.add(node.anchor)
            start = node.location.start
            end = start + len(node.anchor) + 1
            start, end = (start, end + 1) if self._text[end] == " " else (start - 1, end)
            splices.append(Splice(start, end, ""))
        if not isinstance(node.data, dict | list):
            return splices + self._scalar_edits(node, new, in_flow) if is_changed else []
        parts = _fields(node, new) if node.is_mapping else _items(node, new)
        edits = self._flow_edits if node.style == "flow" else self._block_edits
        return splices + list(edits(parts))

    def _can_edit(self, node: Node, new: Any) -> bool:
        """If not, it is written anew."""
        is_same = not is_edited(node, new)
        if node.alias:
            return is_same and node.anchor not in self._orphans
        if isinstance(node.data, dict | list):
            return is_same or (isinstance(new, type(node.data)) and bool(new and node.data))
        if node.style in ("literal", "folded") and not is_same:
            return isinstance(new, str) and bool(set(new.split()) & set(node.data.split()))
        return is_same or (node.data is not None and not isinstance(new, dict | list | None))

    def _anew(self, part: _Part) -> str:
        """The anchor that a part takes on as it is written anew, if any."""
        if part.old and part.old.alias and not is_edited(part.old, part.new):
            self._orphans.discard(str(part.old.anchor))
            return f"&{part.old.anchor}"
        return ""

    def _block_edits(self, parts: Sequence[_Part]) -> Iterator[Splice]:
        first = self._head(next(part.old for part in parts if part.old))
        indent, position = first.column - 1, self._line_start(first.start)
        is_after_dash = bool(self._text[position : first.start].strip())
        for part in parts:
            if part.old is None:
                if is_after_dash and position < first.start:
                    position = self._entry_end(first)
                text = self._newline.join(_indented(self._lines(part.name, part.new), indent))
                is_last = position and self._text[position - 1] != "\n"
                gap = self._newline if self._is_set_apart(parts) else ""
                if position <= first.start:
                    text += self._newline + gap
                else:
                    text = self._newline + gap + text if is_last else gap + text + self._newline
                yield Splice(position, position, text)
                continue
            head = self._head(part.old)
            position = self._entry_end(head)
            if part.stays and not part.is_renamed and self._can_edit(part.old, part.new):
                yield from self.value(part.old, part.new)
                continue
            self._orphans.update(_ANCHOR.findall(self._text[head.start : position]))
            if part.stays:
                is_flow = part.old.style == "flow" and not part.old.alias and _is_flat(part.new)
                lines = self._lines(part.name, part.new, self._anew(part), is_flow)
                end = len(self._text[:position].rstrip("\r\n"))
                yield Splice(head.start, end, self._newline.join(_indented(lines, indent)).lstrip())
            elif is_after_dash and head == first:  # the next field takes over the dash
                yield Splice(head.start, len(self._text) - len(self._text[position:].lstrip()), "")
            else:
                yield self._removal(head)

    def _flow_edits(self, parts: Sequence[_Part]) -> Iterator[Splice]:
        first = next(part.old for part in parts if part.old)
        position = (first.key or _span(first)).start
        indent = self._text[self._line_start(position) : position]
        comma = ", " if indent.strip() else f",{self._newline}{indent}"
        is_leading, has_met_old = True, False  # no comma belongs before a leading part
        for part in parts:
            old, name = part.old, "" if part.name is None else f"{self._scalar(part.name, True)}:"
            start, end = ((old.key or _span(old)).start, _span(old).end) if old else (position,) * 2
            if old and is_leading and has_met_old:  # the comma after those that went
                yield Splice(position, start, "")
            if not part.stays:
                yield Splice(position, end, "")
            elif old and not part.is_renamed and self._can_edit(old, part.new):
                yield from self.value(old, part.new, True)
            else:
                words = name, self._anew(part), self._inline(part.new, True)
                text = " ".join(filter(None, words))
                if not old and not is_leading:
                    text = comma + text
                elif not old and not has_met_old:
                    text += comma
                yield Splice(start, end, text)
            is_leading &= not (part.stays and (old or has_met_old))
            has_met_old |= old is not None
            position = end

    def _scalar_edits(self, node: Node, new: Any, in_flow: bool) -> list[Splice]:
        start, end = node.location.start, node.location.end
        if node.anchor and (anchor := _ANCHOR.match(self._text, start)):
            start = anchor.end()
        is_block = node.style in ("literal", "folded")
        if is_block or (node.style == "plain" and "\n" in self._text[start:end]):
            return self._word_edits(self._line_end(start) if is_block else start, end, str(new))
        if type(new) is str and node.style != "plain":  # it has no style of its own
            new = in_quotes(new, node.style)
        comment = self._comment(new) if self._text[end : end + 1] in "\r\n" else ""
        return [Splice(start, end, self._scalar(new, in_flow) + comment)]

    def _comment(self, value: Any) -> str:
        end = value.end if isinstance(value, Scalar) else None
        found = _COMMENT.match(self._text, end) if end else None
        return found[0] if found else ""

    def _word_edits(self, start: int, end: int, new: str) -> list[Splice]:
        """Of text on several lines, which keeps its line breaks."""
        old, words = list(re.compile(r"\S+").finditer(self._text, start, end)), new.split()
        matcher = SequenceMatcher(None, [word[0] for word in old], words, autojunk=False)
        splices = []
        for kind, first, last, new_first, new_last in matcher.get_opcodes():
            text = " ".join(words[new_first:new_last])
            if kind == "replace":
                splices.append(Splice(old[first].start(), old[last - 1].end(), text))
            elif kind != "equal" and first:
                text = text and f" {text}"
                splices.append(Splice(old[first - 1].end(), old[last - 1].end(), text))
            elif kind != "equal":
                splices.append(Splice(old[0].start(), old[last].start(), text and f"{text} "))
        return splices

    def _removal(self, head: Location) -> Splice:
        """With the comment directly above it, and a blank line."""
        start, end = self._line_start(head.start), self._entry_end(head)
        comment, top = " " * (head.column - 1) + "#", start
        while top and self._text.startswith(comment, self._line_start(top - 1)):
            top = self._line_start(top - 1)
        is_whole_entry = self._text.count("\n", start, end) > 1
        if is_whole_entry and self._is_blank_before(top):
            return Splice(self._line_start(top - 1), end, "")
        is_first = self._text[:top].rstrip().endswith(":")
        if is_first and end < len(self._text) and self._is_blank_before(self._line_end(end)):
            end = self._line_end(end)
        # With no blank line above it, a comment may be about more than this entry.
        return Splice(start, end, "")

    def _is_set_apart(self, parts: Sequence[_Part]) -> bool:
        """Whether these are entries such as jobs, with a blank line between them."""
        olds = [part.old for part in parts if part.old]
        start = self._line_start(self._head(olds[-1]).start)
        return all(old.is_mapping for old in olds) and self._is_blank_before(start)

    def _line_start(self, position: int) -> int:
        return self._text.rfind("\n", 0, position) + 1

    def _line_end(self, position: int) -> int:
        return self._text.find("\n", position) + 1 or len(self._text)

    def _is_blank_before(self, start: int) -> bool:
        return start > 0 and not self._text[self._line_start(start - 1) : start].strip()

    def _head(self, node: Node) -> Location:
        """Of a field its name, and of an item its dash."""
        if node.key:
            return node.key
        span = _span(node)
        position = span.start
        while position:
            start = self._line_start(position - 1)
            if dash := re.match(r" *-(?=\s|$)", self._text[start:position]):
                return span._replace(column=dash.end(), start=start + dash.end() - 1)
            position = start
        raise UnsafeEditError("its list is written in an unusual way")

    def _entry_end(self, head: Location) -> int:
        """The end of the last line of a field or an item."""
        indent, is_item = head.column - 1, self._text[head.start] == "-"
        # A field's list, and the bracket that closes its value, may stand at its own indent.
        goes_on = r"[\]}]" if is_item else r"-( |$)|[\]}]"
        end = position = self._line_end(head.start)
        while position < len(self._text):
            line = self._text[position : self._line_end(position)]
            position += len(line)
            content, depth = line.strip(), len(line) - len(line.lstrip(" "))
            if content and (depth > indent or (depth == indent and re.match(goes_on, content))):
                end = position
            elif content and not content.startswith("#"):
                break
        return end

    def _lines(
        self, name: str | None, value: Any, anchor: str = "", is_flow: bool = False
    ) -> list[str]:
        """A field, or without a name an item, in block style. Numbers stay on one line."""
        head = f"{'-' if name is None else f'{name}:'} {anchor}".rstrip()
        if isinstance(value, str) and "\n" in value.strip():
            style = "|" if value.endswith("\n") else "|-"
            return [f"{head} {style}", *_indented(value.splitlines(), 2)]
        is_numbers = isinstance(value, list) and all(isinstance(each, int) for each in value)
        if value is None:
            return [head]
        if is_flow or is_numbers or not isinstance(value, dict | list) or not value:
            return [f"{head} {self._inline(value)}{self._comment(value)}"]
        if isinstance(value, list):
            body = [line for item in value for line in self._lines(None, item)]
        else:
            body = [line for key in value for line in self._field_lines(value, key)]
        if head == "-":
            return [f"- {body[0]}", *_indented(body[1:], 2)]
        return [head, *_indented(body, 2)]

    def _field_lines(self, mapping: dict[str, Any], name: str) -> list[str]:
        """One that is only moved or copied keeps its text, with the comments in it."""
        read = mapping.node if isinstance(mapping, Entry) else None
        old = read.fields.get(name) if read and read.style == "block" else None
        if old and old.key and not is_edited(old, mapping[name]):
            text = self._text[old.key.start : self._entry_end(old.key)]
            if not _ANCHOR_OR_ALIAS.search(text):
                padded = " " * (old.key.column - 1) + text.replace("\r\n", "\n")
                return textwrap.dedent(padded).splitlines()
        return self._lines(name, mapping[name])

    def _inline(self, value: Any, in_flow: bool = False) -> str:
        if isinstance(value, list):
            return f"[{', '.join(self._inline(each, True) for each in value)}]"
        if isinstance(value, dict):
            pairs = (f"{self._scalar(k, True)}: {self._inline(v, True)}" for k, v in value.items())
            return f"{{{', '.join(pairs)}}}"
        return self._scalar(value, in_flow)

    def _scalar(self, value: Any, in_flow: bool) -> str:
        style = value.style if isinstance(value, Scalar) else ""
        if style == "single" and "\n" not in value:
            return "'" + value.replace("'", "''") + "'"
        if style == "plain" and re.fullmatch(r"[\w.+-]+", value):
            return str(value)
        may_be_plain = isinstance(value, str) and style != "double" and not self._is_json
        if may_be_plain and _can_be_plain(str(value), in_flow):
            return str(value)
        return json.dumps(value, ensure_ascii=False)


def _fields(node: Node, new: dict[str, Any]) -> list[_Part]:
    """Those that are written here, each new one after the field that it follows in `new`."""
    if any(old.via == "merge" and name not in new for name, old in node.fields.items()):
        raise UnsafeEditError("the field comes from an anchor, which others may share")
    own = {name: old for name, old in node.fields.items() if old.via != "merge"}
    if not own:
        raise UnsafeEditError("all of it comes from an anchor")
    added: dict[str | None, list[_Part]] = {}
    # Merged fields come first in the data, wherever the file has its `<<`.
    previous = None if len(own) == len(node.fields) else [*own][-1]
    for name, value in new.items():
        if name in own:
            previous = name
        elif name not in node.fields or is_edited(node.fields[name], value):
            added.setdefault(previous, []).append(_Part(None, name, value))
    parts = added.get(None, [])
    for name, old in sorted(own.items(), key=lambda item: item[1].key or item[1].location):
        if name not in new and parts and parts[-1].old is None:
            parts[-1] = parts[-1]._replace(old=old, is_renamed=True)
        else:
            parts += [_Part(old, name, new.get(name), name in new), *added.get(name, [])]
    return parts


def _items(node: Node, new: list[Any]) -> list[_Part]:
    olds = [each if each.is_mapping else repr(each.data) for each in node.items]
    news = [each.node if isinstance(each, Entry) else repr(as_read(each)) for each in new]
    matcher, parts = SequenceMatcher(None, olds, news, autojunk=False), []
    for _, first, last, new_first, new_last in matcher.get_opcodes():
        gone, come = node.items[first:last], new[new_first:new_last]
        if len(gone) == len(come):
            parts += [_Part(old, None, value) for old, value in zip(gone, come, strict=True)]
        else:
            parts += [_Part(old, None, None, stays=False) for old in gone]
            parts += [_Part(None, None, value) for value in come]
    return parts


def _is_flat(value: Any) -> bool:
    return isinstance(value, list) and not any(isinstance(each, dict) for each in value)


def _indented(lines: Iterable[str], indent: int) -> list[str]:
    return [" " * indent + line if line else line for line in lines]


def _can_be_plain(text: str, in_flow: bool) -> bool:
    written = yaml.safe_dump([text], default_flow_style=in_flow, allow_unicode=True, width=math.inf)
    return written in (f"- {text}\n", f"[{text}]\n")


def _span(node: Node) -> Location:
    return node.alias or node.location
