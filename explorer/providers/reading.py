"""From what a user names, a folder, a file or a git revision, to a definition."""

import os
import posixpath
from pathlib import Path

from explorer.core.bundled import DATA
from explorer.core.errors import ExplorerError
from explorer.definitions.definition import Definition
from explorer.definitions.trees import Folder, Revision, Tree
from explorer.definitions.yaml_fields import Fields, Loader, error_at
from explorer.providers.buildkite import dialect as buildkite
from explorer.providers.vllm import dialect as vllm
from explorer.providers.vllm.devices import Devices

DEMOS = {f"demo:{side}": DATA / "pipelines" / side for side in ("before", "after")}

_NAMES = (vllm.CONFIG, "ci_config.yml", "pipeline.yml", "pipeline.yaml", "pipeline.json")
_ENTRIES = (
    *(f"{folder}{name}" for name in _NAMES for folder in (f"{vllm.HOME}/", "")),
    *("buildkite.yml", "buildkite.yaml", "buildkite/pipeline.yml", "buildkite/pipeline.yaml"),
)


def read(source: str | Path, devices: Devices, repository: Path = Path()) -> Definition:
    """`source` is a path, or else `REVISION` or `REVISION:PATH` in `repository`."""
    name = str(source)
    tree, start = _locate(name, repository)
    entries = (start, *(posixpath.join(start, entry) for entry in _ENTRIES))
    path = next(filter(tree.has, entries), None)
    if path is None:
        raise ExplorerError(f"{name}: it has no {vllm.CONFIG} or pipeline.yml, nor has .buildkite.")
    file, text = tree.name(path), tree.read(path)
    top = Loader().load(text, file)
    if isinstance(top, list):
        top = Fields(file, 1, {"steps": top})
    if isinstance(top, Fields) and "job_dirs" in top:
        return vllm.read(name, tree, path, top, devices)
    if not isinstance(top, Fields) or "steps" not in top:
        raise error_at(file, 1, "a pipeline needs `steps`, or `job_dirs` in vLLM's dialect.")
    if "group" in top:
        cause = "a job file of vLLM's dialect. Name the repository or its .buildkite folder."
        raise top.error(cause, "group")
    return buildkite.read(name, tree, text, top)


def has_definition(folder: Path) -> bool:
    return any(map(Folder(folder).has, _ENTRIES))


def _locate(name: str, repository: Path) -> tuple[Tree, str]:
    """The repository's files, and the place among them that was named."""
    path = DEMOS.get(name, Path(os.path.expanduser(name)))  # noqa: PTH111 (Path's may raise)
    if name and os.path.exists(path):  # noqa: PTH110 (as may this)
        folder, start = (path, "") if path.is_dir() else (path.parent, path.name)
        if folder.resolve().name == vllm.HOME:
            top = folder.parent if folder.name == vllm.HOME else folder.resolve().parent
            return Folder(top), posixpath.join(vllm.HOME, start).rstrip("/")
        return Folder(folder), start
    revision, _, start = name.partition(":")
    if not (tree := Revision.find(repository, revision)):
        raise ExplorerError(
            f"{name}: no such file or folder, and no git revision in {repository.absolute()}."
        )
    return tree, start.removeprefix("./").strip("/")
