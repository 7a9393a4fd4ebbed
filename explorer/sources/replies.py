"""A service's JSON, saved or live, and the builds that are made of it."""

import json
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import polars as pl

from explorer.errors import ExplorerError
from explorer.shapes import BUILDS, JOBS, TESTS, Batch, conform
from explorer.sources.files import File, read_text

MAX_SAVED_BYTES = 200 * 10**6
JOBS_PER_BATCH = 20_000

Row = dict[str, Any]

_BLANKS = re.compile(r"\s*")


@dataclass(frozen=True)
class Reply:
    """One JSON object. A field may be missing or null, but never of the wrong kind."""

    fields: Row
    place: str  # for messages

    def error(self, cause: str) -> ExplorerError:
        return ExplorerError(f"{self.place}: {cause}")

    def _get(self, key: str, kinds: tuple[type, ...], expected: str) -> Any:
        value = self.fields.get(key)
        if value is not None and type(value) not in kinds:
            raise self._wrong(key, expected)
        return value

    def _wrong(self, key: str, expected: str) -> ExplorerError:
        return self.error(f'"{key}" must be {expected}; got {json.dumps(self.fields[key])[:60]}.')

    def text(self, key: str) -> str | None:
        value = self._get(key, (str, int), "text or a whole number")
        if value is None:
            return None
        # JSON can spell half a character, which no table can hold.
        whole = str(value).encode(errors="replace").decode()
        return unicodedata.normalize("NFC", whole).replace("\xa0", " ").strip() or None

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
        return [text for value in values if (text := Reply({key: value}, self.place).text(key))]

    def part(self, key: str) -> "Reply":
        return Reply(self._get(key, (dict,), "an object") or {}, self.place)

    def parts(self, key: str) -> list["Reply"]:
        return objects(self._get(key, (list,), "a list") or [], self.place)


def in_utc(moment: datetime) -> datetime:
    """As the store keeps times. One without a zone is taken to be in UTC."""
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


def seconds_between(start: datetime | None, end: datetime | None) -> float | None:
    return max(0.0, (end - start).total_seconds()) if start and end else None


def objects(value: Any, place: str) -> list[Reply]:
    """The object, or the objects of a list or of a list of pages."""
    found = []
    for page in value if isinstance(value, list) else [value]:
        for item in page if isinstance(page, list) else [page]:
            if not isinstance(item, dict):
                raise ExplorerError(f"{place}: expected an object; got {json.dumps(item)[:60]}.")
            found.append(Reply(item, f"{place}, id {item['id']!s:.40}" if "id" in item else place))
    return found


def saved(file: File) -> Iterator[Reply]:
    """The objects in a file of one reply or many, as `gh api --paginate` writes them."""
    try:
        text = read_text(file.path, MAX_SAVED_BYTES)
    except ExplorerError as error:
        raise ExplorerError(str(error).replace(str(file.path), file.name, 1)) from None
    decoder, at = json.JSONDecoder(), 0
    while (at := _BLANKS.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        try:
            value, at = decoder.raw_decode(text, at)
        except json.JSONDecodeError as error:
            cause = f"it is cut off or not JSON ({error.msg.removesuffix(' at')})."
            raise file.error(cause, f"line {error.lineno}") from None
        except (RecursionError, ValueError):
            raise file.error("it nests too deeply, or holds too long a number.") from None
        yield from objects(value, file.name)


def mentions(file: File, *keys: str) -> bool:
    """Whether the file is JSON with all of `keys` near its start, and no table of jobs."""

    def has(key: str) -> bool:
        return re.search(rf'"{key}"\s*:', file.head) is not None

    is_json = file.head.lstrip().startswith(("{", "["))
    return is_json and all(map(has, keys)) and not has("duration_seconds")


@dataclass(frozen=True)
class Build:
    """One build in the store's shapes. Its jobs and tests take their pipeline and build from it."""

    row: Row
    jobs: list[Row]
    tests: list[pl.DataFrame] = field(default_factory=list)


def batch_of(builds: list[Build]) -> Batch:
    rows, jobs, tests = [], [], []
    for build in builds:
        key = {name: build.row[name] for name in ("pipeline", "build")}
        rows.append(build.row)
        jobs += [job | key for job in build.jobs]
        named = [pl.lit(value, pl.String).alias(name) for name, value in key.items()]
        tests += [conform(frame.with_columns(named), TESTS) for frame in build.tests]
    return Batch(
        builds=pl.DataFrame(rows, schema=BUILDS),
        jobs=pl.DataFrame(jobs, schema=JOBS),
        tests=pl.concat(tests) if tests else None,
    )


def batches_of(builds: Iterable[Build]) -> Iterator[Batch]:
    group: list[Build] = []
    jobs = 0
    for build in builds:
        group.append(build)
        jobs += len(build.jobs)
        if jobs >= JOBS_PER_BATCH:
            yield batch_of(group)
            group, jobs = [], 0
    yield batch_of(group)
