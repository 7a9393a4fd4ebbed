"""A service's JSON, saved or live, and the pydantic types of its fields."""

import json
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, Field, PlainValidator

from explorer.core.errors import ExplorerError
from explorer.core.moments import in_utc
from explorer.core.validation import must_be, wrong
from explorer.formats import json_fields
from explorer.formats.files import File

T = TypeVar("T")


@dataclass(frozen=True)
class Reply:
    """One JSON object of a kind that is not known yet, and where it is from."""

    fields: dict[str, Any]
    location: str  # for messages

    def parse(self, schema: type[T]) -> T:
        return json_fields.parsed(schema, self.fields, self.location)

    def under(self, key: str) -> list["Reply"]:
        """The object or objects that it holds under `key`."""
        return list(objects(self.fields.get(key) or [], self.location))

    def has_any(self, *keys: str) -> bool:
        return not self.fields.keys().isdisjoint(keys)


def objects(value: Any, location: str) -> Iterator[Reply]:
    """The object, or the objects of a list or of a list of pages."""
    for page in value if isinstance(value, list) else [value]:
        for item in page if isinstance(page, list) else [page]:
            if not isinstance(item, dict):
                raise ExplorerError(f"{location}: expected an object; got {json.dumps(item)[:60]}.")
            yield Reply(item, f"{location}, id {item['id']!s:.40}" if "id" in item else location)


def saved(file: File) -> Iterator[Reply]:
    """The objects in a file of one reply or many, as `gh api --paginate` writes them."""
    for document in file.documents():
        yield from objects(document, file.name)


def _text(value: object) -> str | None:
    """Names that look the same are the same."""
    if isinstance(value, str) and value.isascii():  # nearly all are, and need no more work
        return value.strip() or None
    text = json_fields.text(value)
    return text and unicodedata.normalize("NFC", text).replace("\xa0", " ")


def _keyword(value: object) -> str | None:
    text = _text(value)
    return text and text.lower()


def _time(value: Any) -> datetime | None:
    if value == "":
        return None
    try:
        moment = in_utc(datetime.fromisoformat(value.replace(" UTC", "Z")))
    except (AttributeError, ValueError, OverflowError):
        raise wrong("a time such as 2026-03-11T06:00:00Z") from None
    return moment if moment.year > 1970 else None  # some clients write a zero for "never"


def _required_time(value: object) -> datetime:
    if (moment := _time(value)) is None:
        raise wrong("a time after 1970")
    return moment


Text = Annotated[str | None, PlainValidator(_text)]
RequiredText = Annotated[str, PlainValidator(_text), json_fields.NOT_BLANK]
Texts = tuple[Text | None, ...]
Keyword = Annotated[str | None, PlainValidator(_keyword)]  # in lower case, such as a status
Time = Annotated[datetime | None, PlainValidator(_time)]
RequiredTime = Annotated[datetime, PlainValidator(_required_time)]
Number = Annotated[float, Field(strict=True, ge=0, allow_inf_nan=False), must_be("a number from 0")]
Seconds = Annotated[
    float,
    Field(strict=True, lt=10**9, allow_inf_nan=False),
    must_be("a number of seconds, under 1,000,000,000"),
    AfterValidator(lambda seconds: max(0.0, seconds)),  # clocks disagree
]
