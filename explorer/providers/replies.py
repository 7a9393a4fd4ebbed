"""A service's JSON, saved or live."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from explorer.core.errors import ExplorerError
from explorer.formats.files import File

T = TypeVar("T")


class BadReplyError(ExplorerError):
    """A reply is not what the service documents."""


@dataclass(frozen=True)
class Reply:
    """One JSON object of a kind that is not known yet, and where it is from."""

    fields: dict[str, Any]
    location: str  # for messages

    def parse(self, schema: type[T]) -> T:
        from explorer.formats.json_fields import parsed  # pydantic is slow to load

        try:
            return parsed(schema, self.fields, self.location)
        except ExplorerError as error:
            raise BadReplyError(str(error)) from None

    def under(self, key: str) -> list["Reply"]:
        """The object or objects that it holds under `key`."""
        return objects(self.fields.get(key) or [], self.location)

    def has_any(self, *keys: str) -> bool:
        return not self.fields.keys().isdisjoint(keys)

    def error(self, cause: str) -> ExplorerError:
        return ExplorerError(f"{self.location}: {cause}")


def objects(value: Any, location: str) -> list[Reply]:
    """The object, or the objects of a list or of a list of pages."""
    found = []
    for page in value if isinstance(value, list) else [value]:
        for item in page if isinstance(page, list) else [page]:
            if not isinstance(item, dict):
                raise BadReplyError(f"{location}: expected an object; got {json.dumps(item)[:60]}.")
            where = f"{location}, id {item['id']!s:.40}" if "id" in item else location
            found.append(Reply(item, where))
    return found


def saved(file: File) -> Iterator[Reply]:
    """The objects in a file of one reply or many, as `gh api --paginate` writes them."""
    for document in file.documents():
        yield from objects(document, file.name)


def mentions(file: File, *keys: str) -> bool:
    """Whether the file is JSON with all of `keys` near its start, and no table of jobs."""
    return file.has_keys(*keys) and not file.has_keys("duration_seconds")
