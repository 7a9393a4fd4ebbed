"""The patterns of branch, tag and path filters, which are not those of a shell."""

import re
from collections.abc import Sequence
from functools import lru_cache

MAX_REPEATS = 8  # each one multiplies the time that a failed match takes

_TOKEN = re.compile(r"\\.|(?<![^/])\*\*/|\*\*+|\[[\w-]+\]|.", re.DOTALL)
_WILDCARDS = {"**/": "(?:.*/)?", "*": "[^/]*"}


def admits(patterns: Sequence[str], name: str) -> bool:
    """The last pattern that matches decides, and one that starts with `!` says no."""
    for pattern in reversed(patterns):
        if compiled(pattern.removeprefix("!")).fullmatch(name):
            return not pattern.startswith("!")
    return False


@lru_cache(maxsize=8192)
def compiled(pattern: str) -> re.Pattern[str]:
    """`?` and `+` repeat the character before them."""
    parts: list[str] = []
    repeats, can_repeat = 0, False
    for token in _TOKEN.findall(pattern):
        is_wildcard = token[0] == "*"
        is_repeat = token in "?+" and can_repeat
        if is_wildcard:
            parts.append(_WILDCARDS.get(token, ".*"))
        elif is_repeat or (token[0] == "[" and len(token) > 1):
            parts.append(token)
        else:
            parts.append(re.escape(token[-1]))
        can_repeat = not (is_wildcard or is_repeat)
        if not can_repeat:
            repeats += 1
    if repeats > MAX_REPEATS:
        raise re.error(f"more than {MAX_REPEATS} wildcards")
    return re.compile("".join(parts), re.DOTALL)


def example_of(pattern: str) -> str:
    """A name that the pattern matches."""
    parts: list[str] = []
    for token in _TOKEN.findall(pattern.removeprefix("!")):
        if token[0] == "*":
            parts.append("" if token == "**/" else "x")
        elif token[0] == "[" and len(token) > 1:
            parts.append(token[1])
        elif token not in "?+" or not parts:
            parts.append(token[-1])
    return "".join(parts)
