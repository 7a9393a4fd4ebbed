"""Buildkite's conditions on a step: skip, branches, if and if_changed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from explorer.core import globs
from explorer.core.errors import ExplorerError
from explorer.definitions.grammars import parsed
from explorer.definitions.trigger import MERGE_QUEUE, OTHER_BRANCH, PULL_REQUEST, TRUNKS, Trigger
from explorer.definitions.yaml_models import parse
from explorer.definitions.yaml_nodes import Node
from explorer.providers.buildkite.fields import IfChangedFields, ShortFormFields, StepFields, is_set

MAX_NESTING = 50

_GRAMMAR = r"""
?or: and ("||" and)*
?and: single ("&&" single)*
?single: "!" single -> negate
    | "(" or ")"
    | value (OPERATOR value)? -> compare
?value: NAME | TEXT | REGEX
    | NAME "(" TEXT ")" -> call
    | "[" (TEXT ("," TEXT)*)? "]" -> array
OPERATOR.2: "==" | "!=" | "=~" | "!~" | /includes\b/
NAME: /[\w.]+/
TEXT: /"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'/
REGEX: /\/(?:[^\/\\]|\\.)+\/i?/
%ignore /\s+/
"""
_IF_COMMENT = re.compile(r"(?:^|(?<=\s))//.*")
_LITERALS = {"true": True, "false": False, "null": None}


@dataclass(frozen=True)
class StepCondition:
    field: str
    values: tuple[str, ...]  # of patterns, those that start with "!" come last and exclude

    def __str__(self) -> str:
        return f"{self.field}: {' '.join(self.values)}"

    @property
    def is_of_paths(self) -> bool:
        return self.field == "if_changed"

    def holds(self, trigger: Trigger) -> bool | None:
        """None where it rests on something that a trigger does not say."""
        if self.field == "if":
            tree = _tree(self.values[0])
            return None if tree is None else _evaluate(tree, trigger)
        if self.field == "branches":
            # Here `*` is the only wildcard, and it crosses a slash.
            patterns = [re.sub(r"[\\?\[{(]", r"\\\g<0>", each) for each in self.values]
            patterns = [each.replace("*", "**") for each in patterns]
            if patterns[0].startswith("!"):
                patterns.insert(0, "**")
            return any(globs.matches(patterns, branch) for branch in _branches(trigger))
        if self.is_of_paths:
            if trigger.run_all:
                return True
            if not trigger.changed:
                # On the default branch the agent takes the last commit's files, also at night.
                return None if trigger.on_trunk else True
            return any(globs.matches(self.values, file) for file in trigger.changed)
        return False  # skip

    def example_paths(self) -> dict[str, str]:
        wanted = (each for each in self.values if self.is_of_paths and each[0] != "!")
        return {globs.example_of(each): each for each in wanted}


@dataclass(frozen=True)
class MayUpload:
    """The condition of the steps in a file that a command uploads only in some cases."""

    label: str

    def __str__(self) -> str:
        return f'the command of "{self.label}", which may upload it'

    def holds(self, trigger: Trigger) -> bool | None:
        return None

    def example_paths(self) -> dict[str, str]:
        return {}


def conditions_of(node: Node, fields: StepFields) -> Iterator[StepCondition]:
    if is_set(fields.skip):
        yield StepCondition("skip", (fields.skip,))
    if branches := " ".join(fields.branches).split():
        yield StepCondition("branches", tuple(sorted(branches, key=lambda name: name[0] == "!")))
    if fields.expression:
        yield StepCondition("if", (" ".join(_IF_COMMENT.sub("", fields.expression).split()),))
    if changed := node.get("if_changed"):
        yield from _if_changed(node, changed)


def _if_changed(node: Node, changed: Node) -> Iterator[StepCondition]:
    if changed.is_mapping:
        given = parse(IfChangedFields, changed)
    else:
        listed = parse(ShortFormFields, node.with_fields({"if_changed": changed}))
        given = IfChangedFields(include=listed.if_changed)
    patterns = (*filter(None, given.include), *(f"!{each}" for each in given.exclude))
    try:
        for pattern in patterns:
            globs.compiled(pattern)
    except ExplorerError as error:
        raise node.error(f"in if_changed, {error}", "if_changed") from None
    if any(given.include):
        yield StepCondition("if_changed", patterns)


def _branches(trigger: Trigger) -> tuple[str, ...]:
    if trigger.branch and trigger.kind != PULL_REQUEST:
        return (trigger.branch,)
    if not trigger.on_trunk:
        return (OTHER_BRANCH,)
    return (trigger.default_branch,) if trigger.default_branch else TRUNKS


@lru_cache(maxsize=16_384)
def _tree(text: str) -> Any:
    return parsed(text, _GRAMMAR) if text.count("(") + text.count("!") <= MAX_NESTING else None


def _evaluate(tree: Any, trigger: Trigger) -> bool | None:
    if tree.data == "compare":
        return _compare(trigger, *tree.children)
    parts = [_evaluate(child, trigger) for child in tree.children]
    if tree.data == "negate":
        return None if parts[0] is None else not parts[0]
    decisive = tree.data == "or"
    return decisive if decisive in parts else None if None in parts else not decisive


def _compare(trigger: Trigger, left: Any, operator: Any = "==", right: Any = "true") -> bool | None:
    if operator not in ("==", "!=") or not isinstance(left, str) or not isinstance(right, str):
        return None
    if {left, right} == {"build.branch", "pipeline.default_branch"}:
        return trigger.on_trunk == (operator == "==")
    values, others = _values(left, trigger), _values(right, trigger)
    if not values or not others:
        return None
    return any(value in others for value in values) == (operator == "==")


def _values(word: str, trigger: Trigger) -> tuple[Any, ...]:
    """What a literal or a variable may be. Nothing, where the trigger does not say."""
    if word[0] in "\"'":
        return (word[1:-1],)
    if word in _LITERALS:
        return (_LITERALS[word],)
    is_pull_request = trigger.kind == PULL_REQUEST
    known: dict[str, tuple[Any, ...]] = {
        "build.branch": _branches(trigger),
        "build.source": ("schedule" if trigger.kind == "schedule" else "webhook",),
        "build.pull_request.id": (1 if is_pull_request else None,),
        "build.pull_request.draft": (trigger.draft if is_pull_request else None,),
        "build.merge_queue.base_branch": (1 if trigger.kind == MERGE_QUEUE else None,),
        "build.tag": (None,),
    }
    return known.get(word, ())
