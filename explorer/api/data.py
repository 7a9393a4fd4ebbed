"""Putting history in, and looking at it as it is."""

import os
import tempfile
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

from explorer.api.workspace import Questions, Workspace
from explorer.arguments import flattened
from explorer.errors import ExplorerError
from explorer.report.plain import Moved, Rows
from explorer.report.result import Result
from explorer.report.summary import Summary
from explorer.shapes import Defaults
from explorer.store import adhoc, export, spend


class DataQuestions(Questions):
    def add(
        self,
        *paths: str | Path,
        pipeline: str | None = None,
        step: str | None = None,
        queue: str | None = None,
        build: str | int | None = None,
    ) -> Result:
        """Import files and folders, all or none. The keywords fill in what a file does not say."""
        from explorer.sources.files import expand

        if not (paths := flattened(paths)):
            raise ExplorerError("Give at least one file or folder to import.")
        for path in paths:
            if not isinstance(path, str | os.PathLike):
                kind = type(path).__name__
                raise ExplorerError(f"add takes paths; got a {kind}. Save it as CSV or Parquet.")
        files = [(file, str(file)) for path in paths for file in expand(Path(path).expanduser())]
        defaults = Defaults(pipeline, step, queue, None if build is None else str(build))
        return add_files(self._space, files, defaults)

    def summary(
        self, *, pipeline: str | None = None, build: str | int | None = None, by: str = "step"
    ) -> Result:
        """Machine time, wait and cost by `step`, `queue`, `build` or `week`."""
        space, by = self._space, by.lower()
        if by not in spend.GROUPS:
            raise ExplorerError(f'by must be one of {", ".join(spend.GROUPS)}; got "{by}".')
        space.require_data()
        if build is not None:
            pipeline, build = space.build(build, pipeline)
        elif pipeline is not None:
            pipeline = space.pipeline(pipeline)

        def compute() -> Summary:
            book, synthetic = space.prices(), space.is_synthetic(pipeline)
            builds = space.ask(spend.build_walls, pipeline, build)
            if builds.is_empty():
                raise ExplorerError("There are only test timings here, and no jobs to add up.")
            with space.store.read() as con:
                rows = spend.spend(con, book, by, pipeline, build)
            return Summary(by, spend.GROUPS[by], rows, builds, book, synthetic)

        return space.remember(("summary", by, pipeline, build), compute)

    def sql(self, query: str) -> Result:
        """One read-only SELECT over `builds`, `jobs`, `steps` and `tests`."""
        self._space.require_data()
        synthetic = self._space.is_synthetic()
        with self._space.store.read() as con:
            return Rows(adhoc.select(con, query), synthetic)

    def export(self, folder: str | Path) -> Result:
        """Write the whole store as Parquet files, which `add` reads back."""
        self._space.require_data()
        with self._space.store.read() as con:
            counts = export.export(con, Path(folder).expanduser())
        del counts["settings"]
        return Moved("Exported", counts, f"to {folder}")


def add_files(space: Workspace, files: Iterable[tuple[Path, str]], defaults: Defaults) -> Result:
    """Import each path, which messages call by the name beside it."""
    from explorer.sources import formats
    from explorer.sources.files import open_file

    with tempfile.TemporaryDirectory(prefix="ci-explorer-") as scratch:
        opened = (open_file(path, Path(scratch), name) for path, name in files)
        added = space.add(formats.read(opened, defaults))
    return Moved("Imported", asdict(added), f"into {space.name}")
