"""From what a user names, a folder, a file or a git revision, to a definition."""

import os
import posixpath
from pathlib import Path

from explorer.core.bundled import DATA
from explorer.core.errors import ExplorerError
from explorer.definitions.definition import Definition
from explorer.definitions.dialect import DefinitionSource, Dialect
from explorer.definitions.trees import Folder, Revision, Tree, git
from explorer.definitions.yaml_nodes import error_at
from explorer.providers.registry import dialects

DEMOS = {
    "demo:before": DATA / "pipelines/before",
    "demo:after": DATA / "pipelines/after",
    "demo:github-before": DATA / "pipelines/github-before/ci.yml",
    "demo:github-after": DATA / "pipelines/github-after/ci.yml",
}


def read(
    name: str | Path, devices: str | Path | None = None, repository: str | Path = "."
) -> Definition:
    """`name` is a path, or else `REVISION` or `REVISION:PATH` in `repository`."""
    tree, start = _locate(str(name), Path(repository))
    source = DefinitionSource(str(name), tree, start, Path(devices) if devices else None)
    by_file = [dialect for dialect in dialects() if not _is_a_folder(dialect)]
    found = source.first(entry for dialect in by_file for entry in dialect.entries)
    # Most repositories have a folder of workflows, also those whose pipeline is elsewhere.
    by_folder = [
        dialect
        for dialect in dialects()
        if _is_a_folder(dialect) and (not found or found == start or start == dialect.home)
    ]
    for dialect in (*by_file, *by_folder):
        if dialect.recognises(source):
            return dialect.read(source)
    if found:
        required = ", or ".join(dialect.required for dialect in (*reversed(by_file), *by_folder))
        raise error_at(tree.name(found), 1, f"a pipeline needs {required}.")
    usual = " or ".join(dialect.entries[0] for dialect in (*by_file, *by_folder))
    raise ExplorerError(f"{name}: it has no pipeline definition, such as {usual}.")


def nearby() -> tuple[str, str] | None:
    """The last commit and the working folder of the repository that the program was started in."""
    if (top := _repository_top()) is None:
        return None
    is_committed = any(Revision.find(top, f"HEAD:{dialect.home}") for dialect in dialects())
    return "HEAD" if is_committed else str(top), str(top)


def committed(name: str | Path) -> tuple[str, Path | None] | None:
    """A definition on disk as the last commit has it, and its repository if that is elsewhere."""
    tree, start = _locate(str(name), Path())
    if not isinstance(tree, Folder):
        return None
    prefix = (git(tree.top, "rev-parse", "--show-prefix") or b"").decode().strip()
    revision = f"HEAD:{prefix}{start}".rstrip(":/")
    try:
        read(revision, repository=tree.top)
    except ExplorerError:
        return None
    here, there = (git(each, "rev-parse", "--show-toplevel") for each in (Path(), tree.top))
    return revision, None if here == there else tree.top


def _repository_top() -> Path | None:
    """The working folder, or the nearest one above it in the same clone, that has a definition."""
    entries = [entry for dialect in dialects() for entry in dialect.entries]
    up = (git(Path(), "rev-parse", "--show-cdup") or b"").count(b"../")
    for folder in (Path(*[".."] * levels) for levels in range(up + 1)):
        if any(Folder(folder).has(entry) or Folder(folder).within(entry) for entry in entries):
            return folder
    return None


def _is_a_folder(dialect: Dialect) -> bool:
    return dialect.entries[0].endswith("/")


def _locate(name: str, repository: Path) -> tuple[Tree, str]:
    """The repository's files, and the path among them that was named."""
    path = DEMOS.get(name, Path(os.path.expanduser(name)))  # noqa: PTH111 (Path's may raise)
    if name == ".":
        path = _repository_top() or path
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
