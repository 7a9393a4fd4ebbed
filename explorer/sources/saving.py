"""Writing a file that the user named."""

from pathlib import Path

from explorer.errors import ExplorerError


def write_file(path: str | Path, content: bytes) -> Path:
    path = Path(path).expanduser()
    try:
        path.write_bytes(content)
    except OSError as error:
        raise ExplorerError(f"{path}: cannot write it: {error.strerror}.") from None
    return path
