"""Reading and writing a file that the user named."""

import codecs
import hashlib
import json
import os
import re
from contextlib import suppress
from pathlib import Path

from explorer.core.errors import ExplorerError

MAX_OUTPUT_BYTES = 10**9  # no file of ours is larger

_MARKS = {codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
_DECLARATION = re.compile(rb"""\s*<\?xml[^>]*?encoding=["'](?!utf)([\w.-]+)""", re.IGNORECASE)
_WINDOWS = "ci-explorer-windows-1252"


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error(_WINDOWS, _as_windows_1252)


def decode(content: bytes, errors: str = _WINDOWS) -> str:
    """Text in the encoding that it declares, or else UTF-8. A stray byte is Windows-1252.

    Raises LookupError or UnicodeError if the declared encoding is not one for text files.
    """
    declared = _DECLARATION.match(content)
    encoding = declared[1].decode() if declared else _MARKS.get(content[:2], "utf-8-sig")
    return content.decode(encoding, errors)


def read_bytes(path: Path, max_bytes: int) -> bytes:
    try:
        with path.expanduser().open("rb") as stream:
            content = stream.read(max_bytes + 1)
    except OSError as error:
        raise ExplorerError(f"{path}: cannot read it: {cause_of(error)}.") from None
    if len(content) > max_bytes:
        raise ExplorerError(f"{path}: over the limit of {max_bytes / 10**6:g} MB.")
    return content


def read_text(path: Path, max_bytes: int = 10**6) -> str:
    """A small file that a person typed, such as a price book."""
    try:
        return decode(read_bytes(path, max_bytes))
    except (LookupError, UnicodeError) as error:
        raise ExplorerError(f"{path}: cannot read it: {error}.") from None


def cause_of(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)


def write_file(path: str | Path, content: bytes, *, is_edit: bool = False) -> Path:
    """Write an output. Unless it `is_edit` of that very file, it replaces only an earlier output.

    A card and JSON show that they are ours. A table, a scenario or Markdown could be a person's
    own, so each gets a receipt, which no longer fits once the file has been edited.
    """
    path, form = Path(path).expanduser(), _form(content)
    try:
        old = b""
        if path.is_file():
            with path.open("rb") as stream:
                old = stream.read(MAX_OUTPUT_BYTES)
        is_ours = old in (b"", content) or (_form(old) == form if form else _has_receipt(path, old))
        if not is_ours and not is_edit:
            raise not_replaced(path, "an unedited earlier output")
        path.write_bytes(content)
    except OSError as error:
        raise ExplorerError(f"{path}: cannot write it: {error.strerror}.") from None
    if is_ours and not form:
        with suppress(OSError, RuntimeError):  # without a receipt, the file is only safer
            _receipt(path).parent.mkdir(parents=True, exist_ok=True)
            _receipt(path).write_text(_digest(content))
    return path


def _form(content: bytes) -> object:
    """What all of our cards, or all of our JSON, have in common. None for anything else."""
    if content.startswith(b"\x89PNG"):
        # A screenshot may be as wide, but has other chunks or another compressor.
        width, chunks, compressor = content[16:20], content[33:54], content[58:72]
        return width, chunks, compressor
    with suppress(ValueError, RecursionError, AttributeError):
        if {"headline", "synthetic"} <= json.loads(content).keys():
            return "JSON"
    return None


def _has_receipt(path: Path, content: bytes) -> bool:
    with suppress(OSError, RuntimeError):
        return _receipt(path).read_text() == _digest(content)
    return False


def _receipt(path: Path) -> Path:
    """Raises RuntimeError for a user with no home folder."""
    cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(cache, "ci-explorer", "outputs", _digest(bytes(path.resolve())))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def not_replaced(path: Path, expected: str) -> ExplorerError:
    return ExplorerError(
        f"{path} exists and is not {expected}, so it was left as it is. "
        "Choose another name, or delete it first."
    )
