"""The patched files, as a unified diff and written all or none."""

import codecs
import difflib
import os
import re
import shutil
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory

from explorer.core.errors import ExplorerError
from explorer.definitions.patching.patched import Patched
from explorer.definitions.trees import Folder

_BOM = "\ufeff"
_LINE = re.compile(r"[^\n]*\n|[^\n]+")  # as git has them: only a line feed ends one


@dataclass(frozen=True)
class FileChange:
    name: str  # in the patch, from the top of the git repository
    path: Path | None  # None for a file of a revision
    old: str | None  # None for a new file
    new: str | None  # None for a deleted one


def changes_of(patched: Patched) -> list[FileChange]:
    tree, changes = patched.original.tree, []
    for name, new in sorted(patched.files.items()):
        old = tree.read(name) if tree.has(name) else None
        if old == new:
            continue
        if not isinstance(tree, Folder):
            changes.append(FileChange(name, None, old, new))
            continue
        path = Path(tree.name(name)).resolve()
        top = Path(tree.name("")).resolve()
        if not path.is_relative_to(top):
            raise ExplorerError(f"{tree.name(name)}: a link that leaves {top}.")
        if old is not None and path.read_bytes().startswith(codecs.BOM_UTF8):
            old, new = _BOM + old, new and _BOM + new
        top = next((each for each in (top, *top.parents) if (each / ".git").exists()), top)
        changes.append(FileChange(path.relative_to(top).as_posix(), path, old, new))
    return changes


def unified(changes: Sequence[FileChange]) -> str:
    """In the form that `git apply` takes."""
    return "".join(line for change in changes for line in _diff(change))


def _diff(change: FileChange) -> Iterator[str]:
    old, new = _quoted(f"a/{change.name}"), _quoted(f"b/{change.name}")
    yield f"diff --git {old} {new}\n"
    if change.old is None:
        yield "new file mode 100644\n"
        old = "/dev/null"
    if change.new is None:
        yield "deleted file mode 100644\n"
        new = "/dev/null"
    before, after = (_LINE.findall(text or "") for text in (change.old, change.new))
    landmarks = _unique(before) & _unique(after)
    before, after = _by_section(before, landmarks), _by_section(after, landmarks)
    for line in difflib.unified_diff(before, after, old, new):
        yield re.sub(r"\0\d+\0", "", line, count=1)
        if not line.endswith("\n"):
            yield "\n\\ No newline at end of file\n"


def _unique(lines: Sequence[str]) -> set[str]:
    return {line for line, count in Counter(lines).items() if count == 1}


def _by_section(lines: Sequence[str], landmarks: set[str]) -> list[str]:
    """Among steps that look alike, difflib pairs the wrong lines. So each is marked with how many
    of the lines that stand once in both texts it follows."""
    sections = accumulate(int(line in landmarks) for line in lines)
    return [f"\0{section}\0{line}" for section, line in zip(sections, lines, strict=True)]


def _quoted(name: str) -> str:
    if not re.search(r'[\s"\\]', name):
        return name
    return '"' + re.sub(r'[\x00-\x1f"\\]', lambda found: f"\\{ord(found[0]):03o}", name) + '"'


def write(changes: Mapping[Path, FileChange]) -> None:
    """Each new text is first written beside its file, so that a full disk changes nothing."""
    scratch: dict[Path, Path] = {}
    try:
        with ExitStack() as cleanup, ExitStack() as undo:
            for path, change in changes.items():
                for folder in reversed([each for each in path.parents if not each.exists()]):
                    folder.mkdir()
                    undo.callback(shutil.rmtree, folder)
                own = TemporaryDirectory(prefix=".", dir=path.parent, ignore_cleanup_errors=True)
                scratch[path] = Path(cleanup.enter_context(own))
                (scratch[path] / "new").write_bytes((change.new or "").encode())
                if change.old is not None:
                    _require_unchanged(path, change.old)
                    shutil.copy2(path, scratch[path] / "old")
                    shutil.copymode(path, scratch[path] / "new")
            for path, change in changes.items():
                if change.new is None:
                    path.unlink()
                else:
                    (scratch[path] / "new").replace(path)
                backup = scratch[path] / "old"
                undo.callback(partial(backup.replace, path) if backup.exists() else path.unlink)
            undo.pop_all()
    except OSError as error:
        cause = f"{path}: cannot write it: {error.strerror}. No file was changed."
        raise ExplorerError(cause) from None


def _require_unchanged(path: Path, old: str) -> None:
    if not os.access(path, os.W_OK):
        raise ExplorerError(f"{path}: it is read-only. No file was changed.")
    if path.read_bytes() != old.encode():
        raise ExplorerError(f"{path}: it has changed since it was read. No file was changed.")
