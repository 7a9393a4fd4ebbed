"""Parsing the services' expressions. Lark is slow to import, and many files have none."""

from functools import cache, lru_cache
from typing import Any


@lru_cache(maxsize=256)
def parsed(text: str, grammar: str) -> Any:
    """Lark's tree, from the rule `or`. None if the text does not fit."""
    from lark import LarkError

    try:
        return _parser(grammar).parse(text)
    except LarkError:
        return None


@cache
def _parser(grammar: str) -> Any:
    from lark import Lark

    return Lark(grammar, start="or", parser="lalr")
