"""The variables that Buildkite's agent substitutes when it uploads a pipeline.

A file's own top-level `env` is known, and so are defaults such as `${N:-4}`. The uploading job's
environment is not, so any other variable stays as it is written. So does `$$`, which leaves a
variable for the job's shell.
"""

import re
from collections.abc import Mapping
from dataclasses import replace

from explorer.definitions.yaml_nodes import MAX_EXPANDED, Node

MAX_NESTING = 10

UNSUBSTITUTED = re.compile(r"(?<![$\\])(?:\$\$)*\$\{?(?P<name>[A-Za-z]\w*)")
_TOKEN = re.compile(
    r"\\\\|\\\$|\$\$|\}|\$(?P<plain>[A-Za-z]\w*)"
    r"|\$\{(?P<braced>[A-Za-z]\w*)"
    r"(?:(?P<operator>:-|-|\?)|(?:: *(?P<offset>-?\d{1,9})(?:: *(?P<length>-?\d{1,9}))?)?\})"
)


class Interpolation:
    """For one file. `inherited` is the `env` of the file whose job uploads it."""

    def __init__(self, top: Node, inherited: Mapping[str, object]) -> None:
        self.variables = {name: text for name, text in inherited.items() if isinstance(text, str)}
        self.results: set[str] = set()  # of all the texts that have variables
        self._room = MAX_EXPANDED
        env = top.get("env")
        for name, value in env.fields.items() if env else ():
            if isinstance(value.data, str):
                self.variables[name] = self.applied(value).data

    def applied(self, node: Node) -> Node:
        """The node with its texts substituted. Each keeps its location in the file."""
        if isinstance(node.data, str):
            if "$" not in node.data:
                return node
            text, _ = self._expression(node, 0, 0)
            self.results.add(text)
            return replace(node, data=text)
        if node.is_mapping:
            fields = {name: self.applied(child) for name, child in node.fields.items()}
            is_same = all(fields[name] is child for name, child in node.fields.items())
            return node if is_same else node.with_fields(fields)
        items = [self.applied(item) for item in node.items]
        if all(new is old for new, old in zip(items, node.items, strict=True)):
            return node
        return replace(node, data=[item.data for item in items], items=items)

    def _expression(self, node: Node, position: int, depth: int) -> tuple[str, int]:
        """The text from `position` to its end, or inside braces to the closing one, and where that
        ends."""
        if depth > MAX_NESTING:
            raise node.error(f"variables are nested more than {MAX_NESTING} deep.")
        text, parts = node.data, []
        while token := _TOKEN.search(text, position):
            parts.append(text[position : token.start()])
            position = token.end()
            if token[0] == "}" and depth:
                return "".join(parts), position
            default = None
            if token["operator"]:
                default, position = self._expression(node, position, depth + 1)
            value = self._value(token, default)
            parts.append(text[token.start() : position] if value is None else value)
            self._room -= len(parts[-1])
            if self._room < 0:
                limit = f"{MAX_EXPANDED // 10**6} MB"
                raise node.error(f"with variables substituted, past the limit of {limit}.")
        if depth:
            raise node.error("a ${ is never closed. Write $${ to leave it to the shell.")
        return "".join([*parts, text[position:]]), len(text)

    def _value(self, token: re.Match[str], default: str | None) -> str | None:
        """None where the uploading job's environment decides."""
        name, operator = token["plain"] or token["braced"], token["operator"]
        if not name:
            return None
        value = self.variables.get(name)
        if value is None:
            is_set_by_buildkite = name.startswith("BUILDKITE")
            return None if is_set_by_buildkite or operator == "?" else default
        if operator == ":-" and not value:
            return default
        if token["offset"]:
            value = value[int(token["offset"]) :]
        return value[: int(token["length"])] if token["length"] else value
