"""Buildkite's conditions on a step: skip, branches, if and if_changed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache

from explorer.definitions.trigger import OTHER_BRANCH, PULL_REQUEST, TRUNKS, Trigger
from explorer.definitions.yaml_models import parse
from explorer.definitions.yaml_nodes import Node
from explorer.providers.buildkite.fields import IfChangedFields, ShortFormFields, StepFields, is_set

MAX_WILDCARDS = 6  # each one multiplies the time that a failed match takes
MAX_NESTING = 50

# An operator, or a comparison with the texts, regular expressions and calls in it.
_IF_TOKEN = re.compile(
    r"""\s+|&&|\|\||[()]|!(?![=~])"""
    r"""|(?:"[^"]*"|'[^']*'|~ */(?:[^/\\]|\\.)*/|\w\([^()]*\)|(?!&&|\|\|)[^()])+"""
)
_IF_COMMENT = re.compile(r"(?:^|(?<=\s))//.*")
_COMPARISON = re.compile(r"""([\w.]+) *([=!])= *(?:"([^"]*)"|'([^']*)'|([\w.]+))""")
_GLOB_TOKEN = re.compile(r"\\.|(?<![^/{,])\*\*/|\*\*+|\[\^?[^\]]+\]|.", re.DOTALL)
_GLOB_MEANING = {"**/": "(?:.*/)?", "*": "[^/]*", "?": "[^/]", "{": "(?:", "}": ")"}


@dataclass(frozen=True)
class StepCondition:
    field: str
    values: tuple[str, ...]
    excluded: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.field}: {' '.join([*self.values, *(f'!{e}' for e in self.excluded)])}"

    def holds(self, trigger: Trigger) -> bool | None:
        """None where it rests on something that a trigger does not say."""
        if self.field == "if":
            return _evaluate(self.values[0], trigger)
        if self.field == "branches":
            return any(
                (not self.values or any(fnmatchcase(branch, glob) for glob in self.values))
                and not any(fnmatchcase(branch, glob) for glob in self.excluded)
                for branch in _branches(trigger)
            )
        if self.field == "if_changed":
            if trigger.run_all:
                return True
            if not trigger.changed:
                # On the default branch the agent takes the last commit's files, also at night.
                return None if trigger.on_trunk else True
            return any(
                any(_glob(glob).fullmatch(file) for glob in self.values)
                and not any(_glob(glob).fullmatch(file) for glob in self.excluded)
                for file in trigger.changed
            )
        return False  # skip

    def example_paths(self) -> Iterator[str]:
        if self.field == "if_changed":
            yield from map(_example_of, self.values)


def conditions_of(node: Node, fields: StepFields) -> Iterator[StepCondition]:
    if is_set(fields.skip):
        yield StepCondition("skip", (fields.skip,))
    if branches := " ".join(fields.branches).split():
        wanted = tuple(name for name in branches if name[0] != "!")
        excluded = tuple(name[1:] for name in branches if name[0] == "!")
        yield StepCondition("branches", wanted, excluded)
    if fields.expression:
        yield StepCondition("if", (" ".join(_IF_COMMENT.sub("", fields.expression).split()),))
    if changed := node.get("if_changed"):
        yield from _if_changed(node, changed)


def _if_changed(node: Node, changed: Node) -> Iterator[StepCondition]:
    if changed.is_mapping:
        globs = parse(IfChangedFields, changed)
    else:
        listed = parse(ShortFormFields, node.with_fields({"if_changed": changed}))
        globs = IfChangedFields(include=listed.if_changed)
    for glob in (*globs.include, *globs.exclude):
        try:
            _glob(glob)
        except (re.error, RecursionError):
            expected = f"globs with matching braces and at most {MAX_WILDCARDS} wildcards"
            raise node.wrong("if_changed", expected) from None
    if globs.include:
        yield StepCondition("if_changed", globs.include, globs.exclude)


def _example_of(glob: str) -> str:
    """A path that the glob matches, as a rule."""
    while (simpler := re.sub(r"\{([^{},]*)[^{}]*\}", r"\1", glob)) != glob:
        glob = simpler
    return re.sub(r"\[(\w)[^\]]*\]", r"\1", re.sub(r"\*+|\?", "x", glob))


@lru_cache(maxsize=4096)
def _glob(glob: str) -> re.Pattern[str]:
    parts, braces, wildcards = [], 0, [0]
    for token in _GLOB_TOKEN.findall(glob):
        if token == "{":
            braces += 1
        elif token == "}":
            braces -= 1
        if token == "," and braces:
            parts.append("|")
            wildcards.append(0)
        elif token[0] == "[" and len(token) > 1:
            opening = "[^" if token[1] == "^" else "["
            parts.append(f"{opening}{re.escape(token[len(opening) : -1])}]")
        else:
            if token[0] == "*":
                wildcards[-1] += 1
            literal = ".*" if token.startswith("**") else re.escape(token[-1])
            parts.append(_GLOB_MEANING.get(token, literal))
    if max(wildcards) > MAX_WILDCARDS or glob.count("{") > MAX_WILDCARDS:
        raise re.error("too many wildcards")
    return re.compile("".join(parts))


def _branches(trigger: Trigger) -> tuple[str, ...]:
    if trigger.branch:
        return (trigger.branch,)
    if not trigger.on_trunk:
        return (OTHER_BRANCH,)
    return (trigger.default_branch,) if trigger.default_branch else TRUNKS


def _evaluate(expression: str, trigger: Trigger) -> bool | None:
    """Comparisons joined by &&, ||, ! and brackets. One that is not understood is unknown."""
    tokens = [token.strip() for token in _IF_TOKEN.findall(expression) if token.strip()]
    if tokens.count("(") + tokens.count("!") > MAX_NESTING:
        return None
    pending = [*reversed(tokens)]

    def take(token: str) -> bool:
        is_next = pending[-1:] == [token]
        if is_next:
            pending.pop()
        return is_next

    def either() -> bool | None:
        parts = [both()]
        while take("||"):
            parts.append(both())
        return True if True in parts else None if None in parts else False

    def both() -> bool | None:
        parts = [single()]
        while take("&&"):
            parts.append(single())
        return False if False in parts else None if None in parts else True

    def single() -> bool | None:
        if take("!"):
            return None if (holds := single()) is None else not holds
        if take("("):
            holds = either()
            return holds if take(")") else None
        return _compare(pending.pop(), trigger) if pending else None

    holds = either()
    return None if pending else holds


def _compare(term: str, trigger: Trigger) -> bool | None:
    if not (match := _COMPARISON.fullmatch(term)):
        return {"true": True, "false": False}.get(term)
    value = match[3] or match[4] or match[5]
    if match[1] == "build.branch" and match[5] in (None, "pipeline.default_branch"):
        equal = trigger.on_trunk if match[5] else value in _branches(trigger)
    elif match[1] == "build.source" and not match[5]:
        equal = value == ("schedule" if trigger.kind == "schedule" else "webhook")
    elif match[1] == "build.pull_request.id" and value == "null":
        equal = trigger.kind != PULL_REQUEST
    elif match[1] == "build.tag" and value == "null":
        equal = True
    else:
        return None
    return equal == (match[2] == "=")
