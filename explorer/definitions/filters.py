"""pytest's -k and -m expressions, compared by logic alone."""

import re
from collections.abc import Sequence
from functools import lru_cache

MAX_TERMS = 16
MAX_TOKENS = 400

Filter = tuple[str, str]  # the -k and the -m expression, either of which may be blank
Term = tuple[str, str]  # "k" or "m", and a word

_OPERATORS = ("and", "or", "not", "(", ")")
_TOKEN = re.compile(r"\w+\(\w+ *=[^()]*\)|[()]|[^\s()]+")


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
        wanted, kept = table.picked(old) & table.possible(), 0
        for each in new:
            kept |= table.picked(each)
    except (IndexError, KeyError, ValueError):
        return "some"
    return "all" if not wanted & ~kept else "some" if wanted & kept else "none"


def _tokens(kind: str, expression: str) -> list[str]:
    words = _TOKEN.findall(expression)
    return [word.lower() for word in words] if kind == "k" else words


def _terms(each: Filter) -> set[Term]:
    pairs = zip("km", each, strict=True)
    return {(k, word) for k, text in pairs for word in _tokens(k, text) if word not in _OPERATORS}


class _TruthTable:
    """A truth table. A set of its rows is an integer with a bit for each."""

    def __init__(self, terms: Sequence[Term]) -> None:
        self._all = (1 << 2 ** len(terms)) - 1
        self._rows = {term: self._all // ((1 << 2**i) + 1) for i, term in enumerate(terms)}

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
        rows = self._all
        for kind, expression in zip("km", each, strict=True):
            if tokens := _tokens(kind, expression)[::-1]:
                if len(tokens) > MAX_TOKENS or tokens.count("(") > MAX_TOKENS // 4:
                    raise ValueError(expression)
                rows &= self._either(kind, tokens)
                if tokens:
                    raise ValueError(expression)
        return rows

    def _either(self, kind: str, tokens: list[str]) -> int:
        rows, both = 0, self._one(kind, tokens)
        while tokens and tokens[-1] in ("and", "or"):
            if tokens.pop() == "or":
                rows, both = rows | both, self._all
            both &= self._one(kind, tokens)
        return rows | both

    def _one(self, kind: str, tokens: list[str]) -> int:
        token = tokens.pop()
        if token == "not":
            return self._all & ~self._one(kind, tokens)
        if token != "(":
            return self._rows[kind, token]
        rows = self._either(kind, tokens)
        if tokens.pop() != ")":
            raise ValueError(token)
        return rows
