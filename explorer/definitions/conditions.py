"""What sets a build off, and Buildkite's conditions on it: skip, branches, if and if_changed."""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache

from explorer.definitions.yaml_fields import Fields, as_flag

TRUNKS = ("main", "master")
MAX_WILDCARDS = 6  # each one multiplies the time that a failed match takes

_COMPARISON = re.compile(r"""([\w.]+) *([=!])= *(?:"([^"]*)"|'([^']*)'|([\w.]+))""")
_GLOB_TOKEN = re.compile(r"\\.|(?<![^/{,])\*\*/|\*\*+|\[\^?[^\]]+\]|.", re.DOTALL)
_GLOB_MEANING = {"**/": "(?:.*/)?", "*": "[^/]*", "?": "[^/]", "{": "(?:", "}": ")"}


@dataclass(frozen=True)
class Trigger:
    """A nightly build of the main branch, or else a pull request."""

    changed: tuple[str, ...] = ()
    nightly: bool = False
    only: tuple[str, ...] = ()
    run_all: bool = False
    branch: str | None = None

    @property
    def on_trunk(self) -> bool:
        return self.branch in TRUNKS if self.branch else self.nightly


@dataclass(frozen=True)
class Condition:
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
            if trigger.nightly or trigger.run_all or not trigger.changed:
                return True
            return any(
                any(_glob(glob).fullmatch(file) for glob in self.values)
                and not any(_glob(glob).fullmatch(file) for glob in self.excluded)
                for file in trigger.changed
            )
        return False  # skip


def conditions_of(fields: Fields) -> tuple[Condition, ...]:
    found = []
    if (skip := fields.text("skip")) and as_flag(skip) is not False:
        found.append(Condition("skip", (skip,)))
    if branches := " ".join(fields.texts("branches")).split():
        wanted = tuple(name for name in branches if name[0] != "!")
        found.append(Condition("branches", wanted, tuple(b[1:] for b in branches if b[0] == "!")))
    if expression := fields.text("if"):
        found.append(Condition("if", (" ".join(expression.split()),)))
    if isinstance(changed := fields.values.get("if_changed"), Fields):
        globs = changed.texts("include"), changed.texts("exclude")
    else:
        globs = fields.texts("if_changed"), ()
    for glob in (*globs[0], *globs[1]):
        try:
            _glob(glob)
        except (re.error, RecursionError):
            expected = f"globs with matching braces and at most {MAX_WILDCARDS} wildcards"
            raise fields.wrong("if_changed", expected) from None
    return (*found, Condition("if_changed", *globs)) if globs[0] else tuple(found)


def example_of(glob: str) -> str:
    """A path that the glob matches, as a rule."""
    while (simpler := re.sub(r"\{([^{},]*)[^{}]*\}", r"\1", glob)) != glob:
        glob = simpler
    return re.sub(r"\[(\w)[^\]]*\]", r"\1", re.sub(r"\*+|\?", "x", glob))


@lru_cache(maxsize=4096)
def _glob(glob: str) -> re.Pattern[str]:
    parts, braces, wildcards = [], 0, [0]
    for token in _GLOB_TOKEN.findall(glob):
        braces += (token == "{") - (token == "}")
        if token == "," and braces:
            parts.append("|")
            wildcards.append(0)
        elif token[0] == "[" and len(token) > 1:
            negated = token[1] == "^"
            parts.append(f"[{'^' * negated}{re.escape(token[1 + negated : -1])}]")
        else:
            wildcards[-1] += token[0] == "*"
            literal = ".*" if token.startswith("**") else re.escape(token[-1])
            parts.append(_GLOB_MEANING.get(token, literal))
    if max(wildcards) > MAX_WILDCARDS or glob.count("{") > MAX_WILDCARDS:
        raise re.error("too many wildcards")
    return re.compile("".join(parts))


def _branches(trigger: Trigger) -> tuple[str, ...]:
    return (trigger.branch,) if trigger.branch else TRUNKS if trigger.nightly else ("a-change",)


def _evaluate(expression: str, trigger: Trigger) -> bool | None:
    """Comparisons joined by && and ||. One that is not understood is unknown, not false."""
    if "(" in expression and re.search(r"(?<![\w])\(", expression):
        return None
    alternatives = []
    for alternative in expression.split("||"):
        terms = [_compare(term.strip(), trigger) for term in alternative.split("&&")]
        alternatives.append(False if False in terms else None if None in terms else True)
    return True if True in alternatives else None if None in alternatives else False


def _compare(term: str, trigger: Trigger) -> bool | None:
    if not (match := _COMPARISON.fullmatch(term)):
        return {"true": True, "false": False}.get(term)
    value = match[3] or match[4] or match[5]
    if match[1] == "build.branch" and match[5] in (None, "pipeline.default_branch"):
        equal = trigger.on_trunk if match[5] else value in _branches(trigger)
    elif match[1] == "build.source" and not match[5]:
        equal = value == ("schedule" if trigger.nightly else "webhook")
    elif match[1] == "build.pull_request.id" and value == "null":
        equal = trigger.on_trunk
    elif match[1] == "build.tag" and value == "null":
        equal = True
    else:
        return None
    return equal == (match[2] == "=")
