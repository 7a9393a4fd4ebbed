"""What names tell: the kind of work that a step or a phase does, and which steps are related."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Literal, NamedTuple

from explorer.core.names import MIRROR_PREFIX

# `transfer` waits on a disk or a network. `other` is work that is no test, such as a lint.
Kind = Literal["tests", "compile", "transfer", "other", "unknown"]

_CELL = re.compile(r"(.+?) \(([^()]+)\)( / .+)?")  # such as `test (linux, 3.12)`


def _words(alternatives: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{alternatives})(?![a-z])")


_TESTS = _words(
    r"(?:py|c|nex|vi|unit|doc|go|j)?test(?:s|ing|sum)?|r?specs?|e2e|evals?|jest|mocha|tox|nox"
    r"|cypress|playwright|phpunit|suites?|make check"
)
_NO_TESTS = re.compile(r"\b(?:no|without|skip)[ _-]?tests?\b|--no-run\b|--collect-only\b")
_COMPILES = _words(r"build(?:s|ing)?|compil(?:e|ing|ation)|c?make|ninja|tsc|wheels?|link")
_PROVIDES = r"check ?out|cache|install\w*|dependencies|toolchain|set[ _-]?up|npm ci|uv sync"
_TRANSFERS = _words(
    rf"{_PROVIDES}|clone|fetch|pull|push|(?:down|up)load(?:ing)?|caching|restore|deps|log ?in"
    r"|publish|deploy|artifacts?|bootstrap"
)
_OTHER = _words(
    r"lint(?:s|ing|er)?|clippy|tidy|format(?:ting)?|(?:rust|go)?fmt|ruff|flake8|eslint|prettier"
    r"|mypy|type[ _-]?check|pre-commit|codeql|docs|documentation|package|release|image|docker"
)
_KINDS: tuple[tuple[re.Pattern[str], Kind], ...] = (
    (_TESTS, "tests"),
    (_OTHER, "other"),
    (_COMPILES, "compile"),
    (_TRANSFERS, "transfer"),
)
_PREPARES = _words(rf"{_PROVIDES}|^(?:run )?(?:set|load|enable|support|use|get|log ?in)(?:ing)?")


def _verbs(alternatives: str) -> re.Pattern[str]:
    """At the start of a name, or after a tool that takes one verb."""
    tool = r"(?:p?npm|yarn|bun|cargo|go|dotnet|swift|bazel|docker(?:[ -]compose)?) (?:run )?"
    target = r"make (?=[a-z]+[_-])"  # `make clean test` has two
    return re.compile(rf"\W*(?:run\W+)?(?:{tool}|{target})?(?:{alternatives})(?![a-z])")


# In a phase's name the first verb decides: `Upload test results` runs no test.
_CHORE = _verbs(
    r"actions(?=/)|set[ _-]?up|init\w*|prepar\w*|configur\w*|restor\w*|sav\w*|(?:down|up)load\w*"
    r"|(?:fetch|pull|start|wait|free|publish)(?:ing)?|push|stop|clean\w*|install\w*|cache|post"
    r"|report|collect|merge|store|archive|check ?out|complete job"
)
_INSTALL_COMMAND = re.compile(r"\b(?:pip3?|npm|pnpm|yarn|apt(?:-get)?|playwright|cargo) install\b")
# These name the tests only as what their work is for.
_FOR_TESTS: tuple[tuple[re.Pattern[str], Kind], ...] = (
    (_verbs(r"(?:re|pre)?(?:build|compil(?:e|ing))|building|link"), "compile"),
    (_verbs(r"seed(?:ing)?|(?:migrat|creat)(?:e|ing)|generat(?:e|ing)(?!.*coverage)"), "other"),
    (_verbs(r"lint|format|reset|drop|delete|remove|tear ?down|copy|extract|unpack|list"), "other"),
    (_verbs(r"(?:load|get|set|enable|use) (?:\w+ )?test (?:data\w*|db|fixtures|images?)"), "other"),
    (re.compile(r".*\b(?:test|e2e) (?:set ?up|clean ?up|results|reports?|summary)$"), "other"),
)
# Where a second verb starts: in `Build and test`, but not in `Build unit and e2e tests`.
_AND = r"(?:[ _-](?:and|then)[ _-]| [&+/] |, )"
_NEXT_VERB = re.compile(rf"&&|;|{_AND}(?=run|execute|test\b)|(?:(?<=^build)|(?<=^compile)){_AND}")
# What GitLab's and Buildkite's runners call a job's whole script.
_WHOLE_SCRIPT = re.compile(
    r"(?:step|build)_script|command|running (?:commands|(?:batch )?script|.*command hook)"
)


@lru_cache(maxsize=8192)
def kind_of_step(name: str) -> Kind:
    name = name.lower()
    if _NO_TESTS.search(name):
        return "compile"
    for pattern, kind in _KINDS:
        if pattern.search(name):
            return kind
    return "unknown"


@lru_cache(maxsize=8192)
def kind_of_phase(name: str) -> Kind:
    if is_whole_script(name):
        return "unknown"
    name = name.lower()
    if any(_kind_by_verb(part) == "tests" for part in _NEXT_VERB.split(name)):
        return "tests"
    return _kind_by_verb(name)


def _kind_by_verb(name: str) -> Kind:
    if _CHORE.match(name) or _INSTALL_COMMAND.search(name):
        return "transfer"
    kind = kind_of_step(name)
    if kind == "tests":
        return next((other for verb, other in _FOR_TESTS if verb.match(name)), kind)
    return kind


@lru_cache(maxsize=8192)
def prepares(phase: str) -> bool:
    """Whether it only serves the job's own work, as a checkout or an install does."""
    name = phase.lower()
    return kind_of_phase(phase) != "tests" and bool(_CHORE.match(name) or _PREPARES.search(name))


def is_whole_script(phase: str) -> bool:
    return bool(_WHOLE_SCRIPT.fullmatch(phase.lower()))


class MatrixCell(NamedTuple):
    matrix: tuple[str, str, int]  # the name before the values, after them, and how many there are
    values: tuple[str, ...]


def mirrored_by(step: str) -> str | None:
    return step.removeprefix(MIRROR_PREFIX) if step.startswith(MIRROR_PREFIX) else None


def cell_of(step: str) -> MatrixCell | None:
    if not (found := _CELL.fullmatch(step)):
        return None
    values = tuple(found[2].split(", "))
    return MatrixCell((found[1], found[3] or "", len(values)), values)


def on_other_runners(queues: Mapping[str, Iterable[str]]) -> list[list[str]]:
    """Groups of cells that differ only in their runner. `queues` has those of each step.

    A value tells the runner if it is the queue's name. In a matrix of several axes it also does
    if each of its values has one queue, and no other axis is like that.
    """
    matrices: dict[tuple[str, str, int], dict[str, MatrixCell]] = {}
    for step in queues:
        if cell := cell_of(step):
            matrices.setdefault(cell.matrix, {})[step] = cell
    groups: dict[MatrixCell, list[str]] = {}
    for cells in matrices.values():
        axis = _runner_axis({cell: set(queues[step]) for step, cell in cells.items()})
        if axis is None:
            continue
        for step, cell in cells.items():
            others = cell.values[:axis] + cell.values[axis + 1 :]
            groups.setdefault(MatrixCell(cell.matrix, others), []).append(step)
    return [steps for steps in groups.values() if len(steps) > 1]


def _runner_axis(queues: Mapping[MatrixCell, set[str]]) -> int | None:
    axes = range(len(next(iter(queues)).values))
    telling = []
    for axis in axes:
        if all(cell.values[axis] in own for cell, own in queues.items()):
            return axis
        pairs = {(cell.values[axis], queue) for cell, own in queues.items() for queue in own}
        values, used = {value for value, _ in pairs}, {queue for _, queue in pairs}
        if len(pairs) == len(values) == len(used) > 1:
            telling.append(axis)
    # With one axis, `Kernels (A100)` and `Kernels (H100)` may well run different tests.
    return telling[0] if len(telling) == 1 and len(axes) > 1 else None


def nearest_cells(step: str, known: Iterable[str]) -> list[str]:
    """The cells of the step's matrix that have the most values in common with it."""
    cell = cell_of(step)
    if cell is None:
        return []
    in_common = {
        name: sum(ours == theirs for ours, theirs in zip(cell.values, other.values, strict=True))
        for name in known
        if (other := cell_of(name)) and other.matrix == cell.matrix
    }
    most = max(in_common.values(), default=0)
    return [name for name, count in in_common.items() if count == most]
