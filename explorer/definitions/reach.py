"""Whether a set of test targets still runs all that another target ran, by path, -k and -m."""

import ast
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import lru_cache, reduce
from operator import and_, or_
from typing import NamedTuple

from explorer.core.groups import grouped
from explorer.definitions.targets import Parts, Target, inside, parts_of
from explorer.definitions.trees import Tree

MAX_TERMS = 16
MAX_TOKENS = 400

Filter = tuple[str, str]  # the -k and the -m expression, either of which may be blank
Term = tuple[str, str]  # "k" or "m", and a word

_OPERATORS = ("and", "or", "not", "(", ")")
_TOKEN = re.compile(r"\w+\(\w+ *=[^()]*\)|[()]|[^\s()]+")
_TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py")
# pytest's own norecursedirs, and a name that would be taken for a pattern.
_PASSED_OVER = re.compile(r"/(\.[^/]*|[^/]*\.egg|build|dist|node_modules|venv)/|[*?]")


class Gap(NamedTuple):
    target: Target
    uncertainty: str = ""  # why it cannot be told; blank where the target is surely not run


class Reach:
    """What `targets` run together. With the test files in `tree`, folders can be settled too."""

    def __init__(self, targets: Iterable[Target], tree: Tree | None = None) -> None:
        self._tree = tree
        self._all = dict.fromkeys(targets)
        self._scripts = {target.path: target for target in self._all if target.kind == "script"}
        self._suites = {target.runner: target for target in self._all if target.kind == "suite"}
        collecting = (target for target in self._all if target.kind == "pytest")
        self._at = grouped((_fixed(target.parts), target) for target in collecting)
        self._prefixes = sorted(self._at)

    def gaps(self, old: Target) -> list[Gap]:
        """The parts of `old` that are not run, or may not be."""
        if old in self._all:
            return []
        if old.kind == "opaque":
            return [Gap(old, "what this command runs is not known")]
        if old.kind == "suite":
            other = self._suites.get(old.runner)
            return [Gap(old, f"{other} may not run the same tests" if other else "")]
        above = self._above(old.parts)
        if old.kind == "script":
            if other := self._scripts.get(old.path):
                was, now = (" ".join(t.arguments) or "no arguments" for t in (old, other))
                return [Gap(old, f"it ran with {was}, and now runs with {now}")]
            if _TEST_FILE.fullmatch(old.parts[-1]) and any(_runs(t, old.parts) for t in above):
                return [Gap(old, "pytest now collects it, but nothing runs it as a script")]
            return [Gap(old)]
        cuts = {path for target in above for path in target.ignored if _runs(old, parts_of(path))}
        return [
            gap
            for path in sorted({old.path, *cuts})
            for gap in self._piece(replace(old, path=path, ignored=(*old.ignored, *cuts - {path})))
        ]

    def runs(self, parts: Parts) -> list[Target]:
        """The targets that take in this file or test, before any -k or -m."""
        return [target for target in self._above(parts) if _runs(target, parts)]

    def _above(self, parts: Parts) -> list[Target]:
        return [target for end in range(len(parts) + 1) for target in self._at.get(parts[:end], ())]

    def _below(self, old: Target) -> Iterator[Target]:
        fixed = _fixed(old.parts)
        for prefix in self._prefixes[bisect_left(self._prefixes, fixed) :]:
            if prefix[: len(fixed)] != fixed:
                break
            for target in self._at[prefix]:
                is_apart = _kept(old, target) == "none"
                if target.parts != old.parts and not is_apart and _may_meet(old, target):
                    yield target

    def _piece(self, old: Target) -> list[Gap]:
        """For a target of which the others ignore either all or nothing, globs apart."""
        old = replace(old, ignored=inside(old.path, old.ignored))
        over = self.runs(old.parts)
        is_folder = ".py" not in old.path or "*" in old.path
        whole = [t for t in over if not is_folder or set(t.ignored_globs) <= set(old.ignored_globs)]
        alike = [target for target in whole if target.options == old.options]
        if _kept(old, *alike) == "all":
            return []
        below = next(self._below(old), None)
        if is_folder and (below or whole != over) and (files := self._files(old)):
            return [gap for file in files for gap in self._piece(replace(old, path=file))]
        if _kept(old, *over) != "none":
            other = next(t for t in over if _kept(old, t) != "none")
            globs = "".join(f" --ignore-glob={glob}" for glob in other.ignored_globs)
            return [Gap(old, f"it is now run as {other}{globs}, which may pick fewer tests")]
        return [Gap(old, f"only parts of it are now named, such as {below}" if below else "")]

    def _files(self, old: Target) -> list[str]:
        folder = "/".join(_fixed(old.parts))
        found = self._tree.below(folder) if self._tree else []
        tests = (file for file in found if _TEST_FILE.fullmatch(file.rpartition("/")[2]))
        collected = (file for file in tests if not _PASSED_OVER.search(f"/{file[len(folder) :]}"))
        return [file for file in collected if _runs(old, parts_of(file))]


def _kept(old: Target, *others: Target) -> str:
    """Going by their -k and -m alone."""
    filters = {(each.keywords, each.markers) for each in others}
    return share_kept((old.keywords, old.markers), tuple(sorted(filters)))


def _is_wild(part: str) -> bool:
    return not part.startswith("::") and ("*" in part or "?" in part)


def _fixed(parts: Parts) -> Parts:
    """Those before any wildcard."""
    return parts[: next((i for i, part in enumerate(parts) if _is_wild(part)), len(parts))]


def _matches(pattern: str, part: str) -> bool:
    return pattern == part or (_is_wild(pattern) and fnmatchcase(part, pattern))


def _holds(outer: Parts, inner: Parts) -> bool:
    return len(outer) <= len(inner) and all(map(_matches, outer, inner))


def _ignores(target: Target, parts: Parts) -> bool:
    if any(_holds(parts_of(path), parts) for path in target.ignored):
        return True
    files = [part for part in parts if not part.startswith("::")]
    # pytest ignores nothing that it was given by name.
    paths = ["/".join(files[:end]) for end in range(len(target.parts) + 1, len(files) + 1)]
    return any(fnmatchcase(path, glob) for glob in target.ignored_globs for path in paths)


def _runs(target: Target, parts: Parts) -> bool:
    return _holds(target.parts, parts) and not _ignores(target, parts)


def _may_meet(old: Target, other: Target) -> bool:
    pairs = zip(old.parts, other.parts, strict=False)
    agree = all(_matches(a, b) or _matches(b, a) or (_is_wild(a) and _is_wild(b)) for a, b in pairs)
    is_narrower = len(other.parts) > len(old.parts) or not _holds(other.parts, old.parts)
    return agree and is_narrower and not _ignores(old, other.parts)


@lru_cache(maxsize=4096)
def share_kept(old: Filter, new: tuple[Filter, ...]) -> str:
    """Of the tests that `old` picks, whether `new` together pick "all", "none" or maybe "some"."""
    if old in new or ("", "") in new:
        return "all"
    if not new:
        return "none"
    terms = sorted({term for each in (old, *new) for term in _terms(each)})
    if len(terms) > MAX_TERMS:
        return "some"
    table = _TruthTable(terms)
    try:
        wanted, kept = table.picked(old) & table.possible(), reduce(or_, map(table.picked, new))
    except (SyntaxError, ValueError):
        return "some"
    return "all" if not wanted & ~kept else "some" if wanted & kept else "none"


def _tokens(kind: str, expression: str) -> list[str]:
    words = _TOKEN.findall(expression)
    return [word.lower() for word in words] if kind == "k" else words


def _terms(each: Filter) -> set[Term]:
    pairs = zip("km", each, strict=True)
    return {(k, word) for k, text in pairs for word in _tokens(k, text) if word not in _OPERATORS}


class _TruthTable:
    """Compares -k and -m by logic alone. A set of its rows is an integer with a bit for each."""

    def __init__(self, terms: Sequence[Term]) -> None:
        self._all = (1 << 2 ** len(terms)) - 1
        self._rows = {term: self._all // ((1 << 2**i) + 1) for i, term in enumerate(terms)}
        self._names = {term: f"term{i}" for i, term in enumerate(terms)}
        self._named = {self._names[term]: rows for term, rows in self._rows.items()}

    def possible(self) -> int:
        """A name with `test_eagle3` in it has `eagle` in it, and `gpu(n=2)` is a `gpu` marker."""
        rows = self._all
        for (kind, word), having in self._rows.items():
            for (other_kind, other), implied in self._rows.items():
                follows = other in word if kind == "k" else word.startswith(f"{other}(")
                if kind == other_kind and follows:
                    rows &= ~having | implied
        return rows

    def picked(self, each: Filter) -> int:
        """The expressions are Python's, once each word is a name."""
        rows = self._all
        for kind, expression in zip("km", each, strict=True):
            tokens = _tokens(kind, expression)
            if len(tokens) > MAX_TOKENS or tokens.count("(") > MAX_TOKENS // 4:
                raise ValueError(expression)
            if tokens:
                words = (self._names.get((kind, word), word) for word in tokens)
                rows &= self._where(ast.parse(" ".join(words), mode="eval").body)
        return rows

    def _where(self, node: ast.expr) -> int:
        match node:
            case ast.Name(name):
                return self._named[name]
            case ast.UnaryOp(operand=operand):
                return self._all & ~self._where(operand)
            case ast.BoolOp(operator, operands):
                combine = or_ if isinstance(operator, ast.Or) else and_
                return reduce(combine, map(self._where, operands))
        raise ValueError(node)
