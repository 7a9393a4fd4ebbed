"""The JSON documents in a file."""

import json
import re
from collections.abc import Iterator
from typing import Any

from explorer.core.durations import MAX_SECONDS
from explorer.core.errors import ExplorerError
from explorer.core.files import read_text
from explorer.formats.files import File

MAX_BYTES = 200 * 10**6

_SPACE = re.compile(r"\s*")


def documents(file: File) -> Iterator[Any]:
    """The file's one document, or each of several in a row."""
    if file.path.stat().st_size > MAX_BYTES:
        raise file.error(f"over the limit of {MAX_BYTES // 10**6} MB. Split it.")
    try:
        text = read_text(file.path, MAX_BYTES)
    except ExplorerError as error:  # the path may be that of an unpacked copy
        raise ExplorerError(str(error).replace(str(file.path), file.name, 1)) from None
    decoder, at = json.JSONDecoder(), 0
    while (space := _SPACE.match(text, at)) and space.end() < len(text):
        try:
            document, at = decoder.raw_decode(text, space.end())
        except json.JSONDecodeError as error:
            cause = f"it is cut off or malformed JSON: {error.msg.removesuffix(' at')}."
            raise file.error(cause, f"line {error.lineno}") from None
        except (RecursionError, ValueError):
            raise file.error("it is nested too deeply, or has a number too long.") from None
        yield document


def entries(file: File) -> Iterator[Any]:
    """Each document or, of one that is a list, each entry."""
    for document in documents(file):
        yield from document if isinstance(document, list) else [document]


def objects(file: File, value: Any, location: str) -> list[dict[str, Any]]:
    """A list of objects; an absent one is empty."""
    if value is None:
        return []
    if not isinstance(value, list) or not all(isinstance(each, dict) for each in value):
        raise file.error("it must be a list of objects.", location)
    return value


def text(value: Any) -> str | None:
    if not isinstance(value, str | int):
        return None
    # JSON can spell half of a surrogate pair, which UTF-8 cannot.
    return str(value).encode(errors="replace").decode().strip() or None


def seconds(file: File, value: Any, location: str, per_second: int = 1) -> float | None:
    if value is None:
        return None
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    if not is_number or not 0 <= value <= MAX_SECONDS * per_second:
        cause = f"a time must be a number, not negative and at most a year; got {value!r:.40}."
        raise file.error(cause, location[:200])
    return value / per_second
