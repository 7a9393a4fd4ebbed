"""The files behind the paths that a user gives."""

import gzip
import os
import re
import shutil
import tempfile
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from explorer.core.errors import ExplorerError

if TYPE_CHECKING:
    from explorer.core.shapes import Batch, Defaults

MAX_FILE_BYTES = 20 * 10**9
MAX_PACKED_RATIO = 200  # real history packs some 10 to 40 times
ALWAYS_UNPACKED_BYTES = 50 * 10**6
HEAD_BYTES = 64 * 1024

# In a folder, any other file is passed over.
DATA_SUFFIXES = (
    *(".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".parquet"),
    *(".xml", ".log", ".test_durations"),
)


@dataclass(frozen=True)
class File:
    """One input, unpacked."""

    name: str  # as the user knows it, for messages
    path: Path
    head: str  # its start, to recognise the format by
    scratch: Path  # a folder that lasts until the import ends
    warnings: list[str] = field(default_factory=list, compare=False)

    @cached_property
    def keys(self) -> frozenset[str]:
        """The keys near its start, at any depth, if it is JSON."""
        is_json = self.head.lstrip().startswith(("{", "["))
        return frozenset(re.findall(r'"(\w+)"\s*:', self.head) if is_json else ())

    def has_keys(self, *keys: str) -> bool:
        return self.keys.issuperset(keys)

    def error(self, cause: str, location: str = "") -> ExplorerError:
        return ExplorerError(self._message(cause, location))

    def warn(self, cause: str, location: str = "") -> None:
        """Have the import's report say what is missing or doubtful in a file that is stored."""
        self.warnings.append(self._message(cause, location))

    def _message(self, cause: str, location: str) -> str:
        where = f"{self.name}, {location}" if location else self.name
        return f"{where}: {cause}"

    def scratch_file(self, suffix: str) -> Path:
        return _new_file(self.scratch, suffix)


class Format(Protocol):
    """What a module that reads one kind of file offers."""

    NAME: str  # in the list of what can be imported

    def recognises(self, file: File) -> bool: ...

    def read(self, files: Sequence[File], defaults: "Defaults") -> Iterator["Batch"]: ...


def expand(path: Path) -> Iterator[Path]:
    """The file itself, or the data files anywhere below a folder."""
    if not path.is_dir():
        yield path
        return
    found = [
        file
        for file in sorted(path.rglob("*"))
        if file.name.lower().removesuffix(".gz").endswith(DATA_SUFFIXES)
        and file.is_file()
        and not file.name.startswith("._")
        and not any(part.startswith(".") for part in file.relative_to(path).parts[:-1])
    ]
    if not found:
        raise ExplorerError(f"{path}: the folder has no file ending in {', '.join(DATA_SUFFIXES)}.")
    yield from found


def open_file(path: Path, scratch: Path, name: str | None = None) -> File:
    name = name or str(path)
    try:
        if path.exists() and not path.is_file():
            raise ExplorerError(f"{name}: not a regular file. Save it to one first.")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ExplorerError(
                f"{name}: over the limit of {MAX_FILE_BYTES // 10**9} GB. Split it."
            )
        if name.lower().endswith(".gz"):
            path = _unpacked(path, scratch, name)
        with path.open("rb") as stream:
            start = stream.read(HEAD_BYTES)
            if start.startswith((BOM_UTF8 + b"[", BOM_UTF8 + b"{")):  # JSON readers refuse a BOM
                stream.seek(len(BOM_UTF8))
                with (path := _new_file(scratch, "")).open("wb") as plain:
                    shutil.copyfileobj(stream, plain)
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or f"it is cut off or damaged ({error})"
        raise ExplorerError(f"{name}: cannot read it: {cause}.") from None
    head = start.decode("utf-8-sig", errors="replace")
    if not head.strip():
        raise ExplorerError(f"{name}: the file is empty.")
    return File(name, path, head, scratch)


def _unpacked(path: Path, scratch: Path, name: str) -> Path:
    limit = min(MAX_FILE_BYTES, max(ALWAYS_UNPACKED_BYTES, path.stat().st_size * MAX_PACKED_RATIO))
    target = _new_file(scratch, "")
    with gzip.open(path) as packed, target.open("wb") as plain:
        while block := packed.read(2**20):
            plain.write(block)
            if plain.tell() > limit:
                raise ExplorerError(
                    f"{name}: it unpacks to more than {limit // 10**6:,} MB, the limit for its "
                    "size. If it is what you meant, unpack it yourself."
                )
    return target


def _new_file(folder: Path, suffix: str) -> Path:
    handle, name = tempfile.mkstemp(suffix, dir=folder)
    os.close(handle)
    return Path(name)
