"""Conditions in any service's spelling: parsed by a grammar, or taken apart and joined as text."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any

_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|&&|\|\||[()]""")


@lru_cache(maxsize=256)
def parsed(text: str, grammar: str) -> Any:
    """Lark's tree, from the rule `or`. None if the text does not fit."""
    from lark import LarkError  # slow to import, and many files have no expression

    try:
        return _parser(grammar).parse(text)
    except LarkError:
        return None


@cache
def _parser(grammar: str) -> Any:
    from lark import Lark

    return Lark(grammar, start="or", parser="lalr")


def conjuncts(written: object) -> list[str]:
    """An `if` as the conditions that must all hold, each spelled as it is there."""
    text = " ".join(str(written or "").split())
    if text.startswith("${{") and text.endswith("}}") and text.count("${{") == 1:
        text = text[3:-2].strip()
    outer = _outer_tokens(text)
    if [(token[0], token.start()) for token in outer] == [("(", 0), (")", len(text) - 1)]:
        return conjuncts(text[1:-1])
    cuts = [token for token in outer if token[0] == "&&"]
    if not cuts or any(token[0] == "||" for token in outer):
        return [text] if text else []
    starts, ends = [0, *(cut.end() for cut in cuts)], [*(cut.start() for cut in cuts), len(text)]
    return [each for a, b in zip(starts, ends, strict=True) for each in conjuncts(text[a:b])]


def all_of(conditions: Iterable[str]) -> str:
    parts = list(dict.fromkeys(conditions))
    return " && ".join(map(bracketed, parts) if len(parts) > 1 else parts)


def amended(written: object, added: Iterable[str], lifted: str) -> str:
    """With more conditions, and without any that the pattern `lifted` finds."""
    kept = [each for each in conjuncts(written) if not (lifted and re.search(lifted, each))]
    return all_of([*kept, *added])


def bracketed(condition: str) -> str:
    """Such that `&&` can be put beside it."""
    is_either = any(token[0] == "||" for token in _outer_tokens(condition))
    return f"({condition})" if is_either else condition


def _outer_tokens(text: str) -> list[re.Match[str]]:
    found, depth = [], 0
    for token in _TOKEN.finditer(text):
        depth -= token[0] == ")"
        if depth == 0:
            found.append(token)
        depth += token[0] == "("
    return found
