"""Typed reading of TOML that a person wrote, with errors that name the entry."""

import math
import re
import tomllib
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from explorer.core.durations import parse_duration
from explorer.core.errors import ExplorerError, suggest

MAX_KEY_PARTS = 32  # tomllib takes time and memory by the square of a dotted key's length
_LONG_KEY = re.compile(
    rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{MAX_KEY_PARTS}}}"""
)


@dataclass(frozen=True)
class Fields:
    """One TOML table. A getter gives None for a key that is not there."""

    values: dict[str, Any]
    place: str

    @classmethod
    def parse(cls, text: str, name: str) -> "Fields":
        if long := _LONG_KEY.search(text):
            line = text.count("\n", 0, long.start()) + 1
            raise ExplorerError(f"{name}, line {line}: a key of over {MAX_KEY_PARTS} dotted parts.")
        try:
            return cls(tomllib.loads(text), name)
        except tomllib.TOMLDecodeError as error:
            raise ExplorerError(f"{name}: not valid TOML: {error}.") from None
        except (RecursionError, ValueError):
            raise ExplorerError(f"{name}: nested too deeply, or a number is too long.") from None

    def only(self, known: Collection[str]) -> "Fields":
        """The same table with its keys in lower case, once each is found to be known."""
        values = {key.lower().replace("-", "_"): value for key, value in self.values.items()}
        if len(values) < len(self.values):
            raise ExplorerError(f"{self.place}: a key is there twice, in two spellings.")
        for key in values:
            if key not in known:
                raise ExplorerError(f'{self.place}: unknown key "{key}". {suggest(key, known)}')
        return Fields(values, self.place)

    def wrong(self, key: str, expected: str) -> ExplorerError:
        got = repr(self.values[key])[:80]
        return ExplorerError(f"{self.place}: {key} must be {expected}; got {got}.")

    def table(self, key: str) -> "Fields":
        value = self.values.get(key, {})
        if not isinstance(value, dict):
            raise self.wrong(key, "a table")
        return Fields(value, f"{self.place}, {key}")

    def text(self, key: str) -> str | None:
        value = self.values.get(key)
        if value is not None and not (isinstance(value, str) and value.strip()):
            raise self.wrong(key, "text in quotes, and not blank")
        return value and value.strip()

    def number(self, key: str) -> float | None:
        value = self.values.get(key)
        if value is None:
            return None
        if type(value) not in (int, float) or not 0 <= value < 1e15 or math.isnan(value):
            raise self.wrong(key, "a number, 0 or more, without quotes")
        return float(value)

    def count(self, key: str, most: int = 10**9 - 1) -> int | None:
        value = self.values.get(key)
        if value is None:
            return None
        if type(value) not in (int, float) or not 1 <= value <= most or value != int(value):
            raise self.wrong(key, f"a whole number from 1 to {most:,}, without quotes")
        return int(value)

    def duration(self, key: str) -> float | None:
        value = self.values.get(key)
        return None if value is None else parse_duration(value, f"{self.place}: {key}")


def quoted(text: str) -> str:
    """Text as a TOML string."""
    escaped = (c if c.isprintable() and c not in '"\\' else f"\\U{ord(c):08x}" for c in text)
    return '"' + "".join(escaped).replace("\\U00000022", '\\"') + '"'
