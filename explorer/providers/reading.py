"""From what a user names, a folder, a file or a git revision, to a definition."""

import os
import posixpath
from pathlib import Path

from explorer.core.bundled import DATA
from explorer.core.errors import ExplorerError
from explorer.definitions.definition import Definition
from explorer.definitions.dialect import DefinitionSource
from explorer.definitions.trees import Folder, Revision, Tree
from explorer.definitions.yaml_nodes import error_at
from explorer.providers.registry import dialects

DEMOS = {f"demo:{side}": DATA / "pipelines" / side for side in ("before", "after")}


def read(
    name: str | Path, devices: str | Path | None = None, repository: str | Path = "."
) -> Definition:
    """`name` is a path, or else `REVISION` or `REVISION:PATH` in `repository`."""
    tree, start = _locate(str(name), Path(repository))
    source = DefinitionSource(str(name), tree, start, Path(devices) if devices else None)
    for dialect in dialects():
        if dialect.recognises(source):
            return dialect.read(source)
    if path := source.first(entry for dialect in dialects() for entry in dialect.entries):
        required = ", or ".join(dialect.required for dialect in reversed(dialects()))
        raise error_at(tree.name(path), 1, f"a pipeline needs {required}.")
    usual = " or ".join(dialect.entries[0] for dialect in dialects())
    raise ExplorerError(f"{name}: it has no pipeline definition, such as {usual}.")


def nearby() -> tuple[str, str] | None:
    """The last commit and the working folder, if the program was started in a repository."""
    for dialect in dialects():
        if any(map(Folder(Path()).has, dialect.entries)):
            is_committed = Revision.find(Path(), f"HEAD:{dialect.home}") is not None
            return "HEAD" if is_committed else ".", "."
    return None


def _locate(name: str, repository: Path) -> tuple[Tree, str]:
    """The repository's files, and the path among them that was named."""
    path = DEMOS.get(name, Path(os.path.expanduser(name)))  # noqa: PTH111 (Path's may raise)
    if name and os.path.exists(path):  # noqa: PTH110 (as may this)
        folder, start = (path, "") if path.is_dir() else (path.parent, path.name)
        for home in (dialect.home for dialect in dialects()):
            if top := _above(folder, home) or _above(folder.resolve(), home):
                return Folder(top), posixpath.join(home, start).rstrip("/")
        return Folder(folder), start
    revision, _, start = name.partition(":")
    if not (tree := Revision.find(repository, revision)):
        raise ExplorerError(
            f"{name}: no such file or folder, and no git revision in {repository.absolute()}."
        )
    return tree, start.removeprefix("./").strip("/")


def _above(folder: Path, home: str) -> Path | None:
    """The repository's top, if `folder` is a dialect's `home` in it."""
    parts = Path(home).parts
    return folder.parents[len(parts) - 1] if folder.parts[-len(parts) :] == parts else None
