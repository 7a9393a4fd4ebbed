"""A service's JSON, saved or live, read field by field."""

import json
import math
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from explorer.core.errors import ExplorerError
from explorer.formats import documents
from explorer.formats.files import File
from explorer.providers.times import in_utc


@dataclass(frozen=True)
class Reply:
    """One JSON object. A field may be missing or null, but never of the wrong kind."""

    fields: dict[str, Any]
    location: str  # for messages

    def error(self, cause: str) -> ExplorerError:
        return ExplorerError(f"{self.location}: {cause}")

    def _get(self, key: str, kinds: tuple[type, ...], expected: str) -> Any:
        value = self.fields.get(key)
        if value is not None and type(value) not in kinds:
            raise self._wrong(key, expected)
        return value

    def _wrong(self, key: str, expected: str) -> ExplorerError:
        return self.error(f'"{key}" must be {expected}; got {json.dumps(self.fields[key])[:60]}.')

    def text(self, key: str) -> str | None:
        text = documents.text(self._get(key, (str, int), "text or a whole number"))
        return text and unicodedata.normalize("NFC", text).replace("\xa0", " ")

    def word(self, key: str) -> str | None:
        """A keyword, such as a status."""
        return (self.text(key) or "").lower() or None

    def needed(self, key: str) -> str:
        if (value := self.text(key)) is None:
            raise self.error(f'it has no "{key}".')
        return value

    def number(self, key: str, most: float = math.inf) -> float | None:
        value = self._get(key, (int, float), "a number")
        if value is not None and not 0 <= value < most:
            raise self._wrong(key, f"a number from 0{f' to {most:,.0f}' * (most < math.inf)}")
        return value

    def seconds(self, key: str) -> float | None:
        """Clocks disagree, so a negative one is 0."""
        value = self._get(key, (int, float), "a number of seconds")
        return 0.0 if value is not None and value < 0 else self.number(key, 10**9)

    def time(self, key: str) -> datetime | None:
        if not (value := self._get(key, (str,), "a time")):
            return None
        try:
            moment = in_utc(datetime.fromisoformat(value.replace(" UTC", "Z")))
        except (ValueError, OverflowError):
            raise self._wrong(key, "a time such as 2026-03-11T06:00:00Z") from None
        return moment if moment.year > 1970 else None  # some clients write a zero for "never"

    def texts(self, key: str) -> list[str]:
        values = self._get(key, (list,), "a list") or []
        return [text for value in values if (text := Reply({key: value}, self.location).text(key))]

    def part(self, key: str) -> "Reply":
        return Reply(self._get(key, (dict,), "an object") or {}, self.location)

    def parts(self, key: str) -> list["Reply"]:
        return objects(self._get(key, (list,), "a list") or [], self.location)


def objects(value: Any, location: str) -> list[Reply]:
    """The object, or the objects of a list or of a list of pages."""
    found = []
    for page in value if isinstance(value, list) else [value]:
        for item in page if isinstance(page, list) else [page]:
            if not isinstance(item, dict):
                raise ExplorerError(f"{location}: expected an object; got {json.dumps(item)[:60]}.")
            found.append(
                Reply(item, f"{location}, id {item['id']!s:.40}" if "id" in item else location)
            )
    return found


def saved(file: File) -> Iterator[Reply]:
    """The objects in a file of one reply or many, as `gh api --paginate` writes them."""
    for document in documents.documents(file):
        yield from objects(document, file.name)


def mentions(file: File, *keys: str) -> bool:
    """Whether the file is JSON with all of `keys` near its start, and no table of jobs."""
    return documents.has_keys(file, *keys) and not documents.has_keys(file, "duration_seconds")
