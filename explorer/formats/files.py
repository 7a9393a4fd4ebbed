"""One input file, unpacked and in UTF-8."""

import gzip
import json
import os
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

from explorer.core.errors import ExplorerError
from explorer.core.files import cause_of, decode
from explorer.core.shapes import Batch, Defaults
from explorer.formats.batches import BuildRows

MAX_FILE_BYTES = 20 * 10**9
MAX_PACKED_RATIO = 200  # real history packs some 10 to 40 times
ALWAYS_UNPACKED_BYTES = 50 * 10**6
MAX_DECODED_BYTES = 50 * 10**6  # decoding is done in memory, so a larger file must be UTF-8
MAX_JSON_BYTES = 200 * 10**6
MAX_MEMBERS = 20_000  # of an archive
HEAD_BYTES = 64 * 1024

_NOT_SPACE = re.compile(r"\S")
_ZIP_STARTS = ("PK\x03\x04", "PK\x05\x06")
_BINARY_STARTS = (b"PAR1", *(start.encode() for start in _ZIP_STARTS))


class EmptyFileError(ExplorerError):
    pass


@dataclass(frozen=True)
class File:
    """One input, unpacked."""

    name: str  # as the user knows it, for messages
    path: Path
    head: str  # its start, to recognise the format by
    scratch: Path  # a folder that lasts until the import ends
    is_found: bool = False  # in a folder or an archive, and not named by the user
    has_stray_bytes: bool = False  # of no declared encoding, so read as Windows-1252
    date_order: str | None = None  # as the user gave it, for dates that read in two ways
    warnings: list[str] = field(default_factory=list, compare=False)
    unread_columns: list[str] = field(default_factory=list, compare=False)

    @property
    def is_zip(self) -> bool:
        return self.head.startswith(_ZIP_STARTS)

    @property
    def is_parquet(self) -> bool:
        return self.head.startswith("PAR1")

    @property
    def is_json(self) -> bool:
        return self.head.lstrip().startswith(("{", "["))

    @cached_property
    def keys(self) -> frozenset[str]:
        """The keys near its start, at any depth, if it is JSON."""
        return frozenset(re.findall(r'"(\w+)"\s*:', self.head) if self.is_json else ())

    def has_keys(self, *keys: str) -> bool:
        return self.keys.issuperset(keys)

    def mentions(self, *keys: str) -> bool:
        """Whether it has the keys, and is no table of jobs."""
        return self.has_keys(*keys) and not self.has_keys("duration_seconds")

    def documents(self) -> Iterator[Any]:
        """Its one JSON document, or each of several in a row."""
        if self.path.stat().st_size > MAX_JSON_BYTES:
            raise self.error(f"over the limit of {MAX_JSON_BYTES // 10**6} MB. Split it.")
        text = decode(self.path.read_bytes())
        decoder, end = json.JSONDecoder(), 0
        while following := _NOT_SPACE.search(text, end):
            try:
                document, end = decoder.raw_decode(text, following.start())
            except json.JSONDecodeError as error:
                cause = f"it is cut off or malformed JSON: {error.msg.removesuffix(' at')}."
                raise self.error(cause, f"line {error.lineno}") from None
            except (RecursionError, ValueError):
                raise self.error("it is nested too deeply, or has a number too long.") from None
            yield document

    def entries(self) -> Iterator[Any]:
        """Each document or, of one that is a list, each entry."""
        for document in self.documents():
            yield from document if isinstance(document, list) else [document]

    @contextmanager
    def as_zip(self) -> Iterator[zipfile.ZipFile]:
        try:
            with zipfile.ZipFile(self.path) as packed:
                if sum(not member.is_dir() for member in packed.infolist()) > MAX_MEMBERS:
                    raise self.error(f"it holds over {MAX_MEMBERS:,} files, the limit. Split it.")
                yield packed
        except (zipfile.BadZipFile, zlib.error, EOFError, ValueError) as error:
            raise self.error(f"the archive is cut off or damaged ({error}).") from None
        except RuntimeError:  # a password, or a rare kind of compression
            cause = "it needs a password or another program. Unpack it yourself."
            raise self.error(cause) from None
        except OSError as error:
            raise self.error(f"cannot unpack it: {cause_of(error)}.") from None

    def error(self, cause: str, location: str = "") -> ExplorerError:
        return ExplorerError(self._message(cause, location))

    def warn(self, cause: str, location: str = "") -> None:
        """Have the import's report say what is missing or doubtful in a file that is stored."""
        self.warnings.append(self._message(cause, location))

    def _message(self, cause: str, location: str) -> str:
        where = f"{self.name}, {location}" if location else self.name
        return f"{where}: {cause}"


class Format(Protocol):
    """What a module that reads one kind of file offers."""

    @property
    def NAME(self) -> str: ...  # in the list of what can be imported

    def recognises(self, file: File) -> bool: ...

    def read(self, files: Sequence[File], defaults: Defaults) -> Iterator[Batch | list[BuildRows]]:
        """A batch at a time. Builds that come as rows may yet be put into another pipeline."""


def open_file(
    path: Path, scratch: Path, name: str | None = None, *, is_found: bool = False
) -> File:
    name, has_stray_bytes = name or str(path), False
    try:
        if path.exists() and not path.is_file():
            raise ExplorerError(f"{name}: not a regular file. Save it to one first.")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ExplorerError(
                f"{name}: over the limit of {MAX_FILE_BYTES // 10**9} GB. Split it."
            )
        if name.lower().endswith(".gz"):
            path = _unpacked(path, scratch, name)
        if path.stat().st_size <= MAX_DECODED_BYTES and not _start(path).startswith(_BINARY_STARTS):
            path, has_stray_bytes = _in_utf8(path, scratch)
        start = _start(path)
    except (LookupError, UnicodeError) as error:
        raise ExplorerError(f"{name}: cannot read it: {cause_of(error)}.") from None
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or f"it is cut off or damaged ({error})"
        raise ExplorerError(f"{name}: cannot read it: {cause}.") from None
    head = start.decode(errors="replace")
    if not head.strip():
        raise EmptyFileError(f"{name}: the file is empty.")
    return File(name, path, head, scratch, is_found, has_stray_bytes)


def _start(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(HEAD_BYTES)


def _in_utf8(path: Path, scratch: Path) -> tuple[Path, bool]:
    """The file in plain UTF-8, and whether it had stray bytes."""
    raw = path.read_bytes()
    if (content := decode(raw).encode(errors="replace")) == raw:
        return path, False
    (target := new_file(scratch)).write_bytes(content)
    return target, content != decode(raw, errors="replace").encode()


def check_unpacked(size: int, packed: Path, name: str) -> None:
    if size > (limit := unpacked_limit(packed)):
        raise ExplorerError(
            f"{name}: it unpacks to more than {limit // 10**6:,} MB, the limit for its size. "
            "If it is what you meant, unpack it yourself."
        )


def unpacked_limit(packed: Path) -> int:
    """The most bytes that a compressed file may unpack to."""
    return min(MAX_FILE_BYTES, max(ALWAYS_UNPACKED_BYTES, packed.stat().st_size * MAX_PACKED_RATIO))


def _unpacked(path: Path, scratch: Path, name: str) -> Path:
    target = new_file(scratch)
    with gzip.open(path) as packed, target.open("wb") as plain:
        while block := packed.read(2**20):
            plain.write(block)
            check_unpacked(plain.tell(), path, name)
    return target


def extracted(packed: zipfile.ZipFile, member: zipfile.ZipInfo, folder: Path) -> Path:
    """Its name is never used as a path. zipfile reads no more than the size that it declares."""
    path = new_file(folder)
    with packed.open(member) as source, path.open("wb") as target:
        shutil.copyfileobj(source, target)
    return path


def new_file(folder: Path, suffix: str = "") -> Path:
    handle, name = tempfile.mkstemp(suffix, dir=folder)
    os.close(handle)
    return Path(name)
