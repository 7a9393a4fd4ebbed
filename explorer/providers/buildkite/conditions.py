"""Buildkite's conditions on a step: skip, branches, if and if_changed."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from explorer.core import globs
from explorer.core.errors import ExplorerError
from explorer.definitions.conditions import parsed
from explorer.definitions.dialect import Patterns
from explorer.definitions.trigger import (
    MERGE_QUEUE,
    OTHER_BRANCH,
    PULL_REQUEST,
    TAGS,
    TRUNKS,
    Trigger,
)
from explorer.definitions.yaml_models import parse
from explorer.definitions.yaml_nodes import Node
from explorer.providers.buildkite.fields import IfChangedFields, StepFields, is_set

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
_BRANCH_NAMED = re.compile(r"""build\.branch *[=!]= *["']([^"']+)""")
# What starts a build with no webhook. A history has these as its builds' events.
_SOURCES = ("schedule", "ui", "api", "trigger_job")
# The builds that an `if` tells from the usual ones, by a pattern for its text.
_TOLD_APART = {
    r"build\.tag": Trigger(event="push", branch=f"{TAGS}v1.0.0"),
    r"build\.merge_queue": Trigger(event=MERGE_QUEUE),
    **{f"""build\\.source *[=!]= *["']{name}""": Trigger(event=name) for name in _SOURCES[1:]},
}
_LITERALS = {"true": True, "false": False, "null": None}


@dataclass(frozen=True)
class StepCondition:
    text: str
    holds: Callable[[Trigger], bool | None]
    paths: Patterns = ()  # of `if_changed`
    named: tuple[Trigger, ...] = ()  # an example of each branch or unusual build that it names

    def __str__(self) -> str:
        return self.text

    def example_paths(self) -> dict[str, str]:
        return {globs.example_of(each): each for each in self.paths if each[0] != "!"}


def may_upload(label: str) -> StepCondition:
    """That of the steps in a file that a command uploads only in some cases."""
    return StepCondition(f'the command of "{label}", which may upload it', lambda _: None)


def conditions_of(node: Node, fields: StepFields) -> Iterator[StepCondition]:
    if is_set(fields.skip):
        yield StepCondition(f"skip: {fields.skip}", lambda _: False)
    if branches := sorted(" ".join(fields.branches).split(), key=lambda name: name[0] == "!"):
        named = _pushes(each.removeprefix("!").replace("*", "x") for each in branches)
        text = " ".join(branches)
        yield StepCondition(f"branches: {text}", partial(_is_on, branches), named=named)
    if fields.expression:
        text = " ".join(_IF_COMMENT.sub("", fields.expression).split())
        tree = parsed(text, _GRAMMAR) if text.count("(") + text.count("!") <= MAX_NESTING else None
        named = _pushes(_BRANCH_NAMED.findall(text))
        named += tuple(each for pattern, each in _TOLD_APART.items() if re.search(pattern, text))
        yield StepCondition(f"if: {text}", partial(_evaluate, tree), named=named)
    if paths := _if_changed(node):
        yield StepCondition(f"if_changed: {' '.join(paths)}", partial(_has_changed, paths), paths)


def _pushes(branches: Iterable[str]) -> tuple[Trigger, ...]:
    return tuple(Trigger(event="push", branch=name) for name in branches if name)


def _if_changed(node: Node) -> Patterns:
    if not (changed := node.get("if_changed")):
        return ()
    long_form = changed if changed.is_mapping else node.with_fields({"if_changed": changed})
    given = parse(IfChangedFields, long_form)
    patterns = (*given.include, *(f"!{each}" for each in given.exclude))
    try:
        for pattern in patterns:
            globs.compiled(pattern)
    except ExplorerError as error:
        raise node.error(f"in if_changed, {error}", "if_changed") from None
    return patterns if given.include else ()


def _has_changed(patterns: Patterns, trigger: Trigger) -> bool | None:
    if trigger.run_all:
        return True
    if not trigger.changed:
        # On the default branch the agent takes the last commit's files, also at night.
        return None if trigger.on_trunk else True
    return any(globs.matches(patterns, file) for file in trigger.changed)


def _is_on(branches: list[str], trigger: Trigger) -> bool:
    """Here `*` is the only wildcard, and it crosses a slash."""
    patterns = [re.sub(r"[\\?\[{(]", r"\\\g<0>", each).replace("*", "**") for each in branches]
    wanted = [each for each in patterns if each[0] != "!"] or ["**"]
    unwanted = [each[1:] for each in patterns if each[0] == "!"]

    def fits(patterns: list[str]) -> bool:
        return any(globs.matches(patterns, branch) for branch in _branches(trigger))

    return fits(wanted) and not fits(unwanted)


def _branches(trigger: Trigger) -> tuple[str, ...]:
    """The names that its branch goes by: both usual ones, for a default branch that is unknown."""
    if trigger.branch and (trigger.kind != PULL_REQUEST or trigger.is_stored):
        return (trigger.branch.removeprefix(TAGS),)
    if not trigger.on_trunk:
        return (OTHER_BRANCH,)
    return (trigger.default_branch,) if trigger.default_branch else TRUNKS


def _evaluate(tree: Any, trigger: Trigger) -> bool | None:
    if tree is None:
        return None
    if tree.data == "compare":
        return _compare(trigger, *tree.children)
    parts = [_evaluate(child, trigger) for child in tree.children]
    if tree.data == "negate":
        return None if parts[0] is None else not parts[0]
    decisive = tree.data == "or"
    if decisive in parts:
        return decisive
    return None if None in parts else not decisive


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
        "build.source": (trigger.kind if trigger.kind in _SOURCES else "webhook",),
        "build.pull_request.id": (1 if is_pull_request else None,),
        "build.pull_request.draft": (trigger.draft if is_pull_request else None,),
        "build.merge_queue.base_branch": (1 if trigger.kind == MERGE_QUEUE else None,),
        "build.tag": _branches(trigger) if (trigger.branch or "").startswith(TAGS) else (None,),
    }
    return known.get(word, ())
