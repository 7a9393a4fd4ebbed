"""Parsing TOML that a person wrote."""

import re
import tomllib
from typing import Any

from explorer.core.errors import ExplorerError

MAX_KEY_PARTS = 32  # tomllib takes time and memory by the square of a dotted key's length
_LONG_KEY = re.compile(
    rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{MAX_KEY_PARTS}}}"""
)


def parse_toml(text: str, source: str) -> dict[str, Any]:
    if long := _LONG_KEY.search(text):
        line = text.count("\n", 0, long.start()) + 1
        raise ExplorerError(f"{source}, line {line}: a key of over {MAX_KEY_PARTS} dotted parts.")
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise ExplorerError(f"{source}: not valid TOML: {error}.") from None
    except (RecursionError, ValueError):
        raise ExplorerError(f"{source}: nested too deeply, or a number is too long.") from None
