"""From the arguments and the store to the result."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

from explorer.core.arguments import flattened
from explorer.core.errors import ExplorerError
from explorer.core.shapes import Defaults
from explorer.questions.workspace import Workspace
from explorer.render.plain import Moved
from explorer.render.result import Result


def answer(
    space: Workspace,
    *paths: str | Path,
    pipeline: str | None = None,
    step: str | None = None,
    queue: str | None = None,
    build: str | int | None = None,
) -> Result:
    from explorer.formats.files import expand

    if not (paths := flattened(paths)):
        raise ExplorerError("Give at least one file or folder to import.")
    for path in paths:
        if not isinstance(path, str | os.PathLike):
            kind = type(path).__name__
            raise ExplorerError(f"add takes paths; got a {kind}. Save it as CSV or Parquet.")
    files = [(file, str(file)) for path in paths for file in expand(Path(path).expanduser())]
    defaults = Defaults(pipeline, step, queue, None if build is None else str(build))
    return add_files(space, files, defaults)


def add_files(space: Workspace, files: Iterable[tuple[Path, str]], defaults: Defaults) -> Result:
    """Import each path, which messages call by the name beside it."""
    from explorer.formats.files import open_file
    from explorer.providers import readers

    with tempfile.TemporaryDirectory(prefix="ci-explorer-") as scratch:
        opened = (open_file(path, Path(scratch), name) for path, name in files)
        added = space.add(readers.read(opened, defaults))
    return Moved(
        "Imported",
        {"builds": added.builds, "jobs": added.jobs, "tests": added.tests},
        f"into {space.name}",
    )
