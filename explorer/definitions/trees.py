"""The files of a repository: a folder on disk, or a git revision."""

import os
import posixpath
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Iterable
from pathlib import Path

from explorer.core.errors import ExplorerError
from explorer.core.files import decode, read_text
from explorer.core.programs import output_of

MAX_FILE_BYTES = 5 * 10**6


class Tree(ABC):
    """Paths have `/` between their parts, and start at the tree's top."""

    @abstractmethod
    def name(self, path: str) -> str:
        """The file as a message calls it."""

    @abstractmethod
    def has(self, path: str) -> bool:
        """Whether it is a file."""

    @abstractmethod
    def below(self, folder: str) -> list[str]:
        """The files at any depth, in order."""

    def within(self, folder: str) -> list[str]:
        """The files that lie directly in it, in order."""
        return [path for path in self.below(folder) if path.rpartition("/")[0] == folder]

    @abstractmethod
    def read(self, path: str) -> str: ...


class Folder(Tree):
    def __init__(self, top: Path) -> None:
        self.top = top

    def name(self, path: str) -> str:
        return str(self.top / path)

    def has(self, path: str) -> bool:
        return os.path.isfile(self.top / path)  # noqa: PTH113 (never raises, unlike Path's)

    def below(self, folder: str) -> list[str]:
        if "\0" in folder or folder.startswith("/"):
            return []
        return sorted(
            (Path(parent) / name).relative_to(self.top).as_posix()
            for parent, _, names in os.walk(self.top / folder)
            for name in names
        )

    def within(self, folder: str) -> list[str]:
        _, _, names = next(os.walk(self.top / folder), ("", [], []))
        return sorted(posixpath.join(folder, name) for name in names)

    def read(self, path: str) -> str:
        # A pull request's link must not put a file from elsewhere into a message.
        if not (self.top / path).resolve().is_relative_to(self.top.resolve()):
            raise ExplorerError(f"{self.name(path)}: a link that leaves {self.top}.")
        return read_text(self.top / path, MAX_FILE_BYTES)


class Revision(Tree):
    def __init__(self, repository: Path, revision: str, listing: bytes) -> None:
        self._repository, self._revision = repository, revision
        self._blobs: dict[str, tuple[str, int]] = {}
        for entry in listing.decode(errors="replace").split("\0")[:-1]:
            about, _, path = entry.partition("\t")
            _, kind, blob, size = about.split()
            if kind == "blob" and size.isdigit():
                self._blobs[path] = blob, int(size)
        self._paths = sorted(self._blobs)

    @classmethod
    def find(cls, repository: Path, revision: str) -> "Revision | None":
        listing = git(repository, "ls-tree", "-rlz", "--full-tree", "--end-of-options", revision)
        return None if listing is None else cls(repository, revision, listing)

    def name(self, path: str) -> str:
        return f"{self._revision}:{path}"

    def has(self, path: str) -> bool:
        return path in self._blobs

    def below(self, folder: str) -> list[str]:
        if folder in ("", "."):
            return self._paths
        first, last = (bisect_left(self._paths, folder + end) for end in "/0")  # "0" follows "/"
        return self._paths[first:last]

    def read(self, path: str) -> str:
        blob, size = self._blobs[path]
        if size > MAX_FILE_BYTES:
            raise ExplorerError(
                f"{self.name(path)}: over the limit of {MAX_FILE_BYTES / 1e6:g} MB."
            )
        if (content := git(self._repository, "cat-file", "blob", blob)) is None:
            raise ExplorerError(f"{self.name(path)}: git cannot read it.")
        try:
            return decode(content)
        except (LookupError, UnicodeError) as error:
            raise ExplorerError(f"{self.name(path)}: cannot read it: {error}.") from None


def git(folder: Path, *arguments: str, lines: Iterable[str] = ()) -> bytes | None:
    """What git prints, given `lines` as its input. None if it fails, as outside a clone."""
    given = "".join(f"{line}\n" for line in lines).encode()
    # A partial clone would fetch each commit that it is asked about and lacks.
    env = {"GIT_NO_LAZY_FETCH": "1"} if given else None
    try:
        return output_of("git", *arguments, folder=folder, given=given, env=env)
    except ExplorerError:
        return None
