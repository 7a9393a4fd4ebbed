"""Reading and writing a small file that the user named."""

from pathlib import Path

from explorer.core.errors import ExplorerError


def write_file(path: str | Path, content: bytes) -> Path:
    path = Path(path).expanduser()
    try:
        path.write_bytes(content)
    except OSError as error:
        raise ExplorerError(f"{path}: cannot write it: {error.strerror}.") from None
    return path


def read_text(path: Path, max_bytes: int = 10**6) -> str:
    """A small file that a person typed, such as a price book."""
    try:
        with path.expanduser().open("rb") as stream:
            content = stream.read(max_bytes + 1)
        if len(content) > max_bytes:
            raise ExplorerError(f"{path}: over the limit of {max_bytes / 10**6:g} MB.")
        return content.decode("utf-8-sig")
    except OSError as error:
        raise ExplorerError(f"{path}: cannot read it: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ExplorerError(f"{path}, line {line}: not UTF-8 text. Save it as UTF-8.") from None
