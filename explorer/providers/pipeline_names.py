"""The pipeline of a build that names the file which defines it, as a GitHub run does.

One file is one pipeline, whatever its runs are called, and a name that is in the store stays.
"""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePosixPath

from explorer.core.groups import grouped
from explorer.core.names import DEFAULT_PIPELINE, slug
from explorer.core.shapes import Batch
from explorer.formats.batches import BuildRows, Row, batch_of
from explorer.store import catalog, synced
from explorer.store.database import Store


class PipelineNames:
    """For one import or sync. It remembers what it chose, which is not in the store yet."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._chosen: dict[tuple[str, str], str] = {}
        self._public: dict[str, bool] = {}

    def batch_of(self, builds: list[BuildRows], origin: str | None = None) -> Batch:
        """The builds in their pipelines, with the settings that say why. A sync has an `origin`."""
        rows = [build.row for build in builds]
        if runs := [row for row in rows if row.get("service") == "github"]:
            self._assign(runs, origin)
        settings = self._claim(rows, origin) if origin else {}
        settings |= {synced.PIPELINE_OF + ":".join(f): name for f, name in self._chosen.items()}
        settings |= {synced.PUBLIC + r: json.dumps(told) for r, told in self._public.items()}
        return replace(batch_of(builds) if builds else Batch(), settings=settings)

    def _assign(self, runs: list[Row], origin: str | None) -> None:
        with self._store.read() as con:
            known = synced.definition_pipelines(con) | self._chosen
            pipelines, owners = catalog.pipeline_names(con), synced.owners(con)
            stored = synced.github_runs(con, [run["build"] for run in runs])
        kept = {run["build"]: _kept(run, stored.get(run["build"], [])) for run in runs}
        for file, of_file in _by_file(runs):
            if file not in known:
                name = _first_name(file[1], of_file, kept, pipelines)
                repository, path = file
                taken = {(other, its) for (other, _), its in known.items()}
                of_others = {its for other, its in taken if other not in (repository, "")}
                is_renamed = origin is not None and owners.get(name) == origin
                if repository and name in of_others and not is_renamed:
                    name = f"{origin or repository}: {name}"
                if (repository, name) in taken:  # two of its files have the same `name:`
                    name = f"{name} ({PurePosixPath(path).name})"
                known[file] = self._chosen[file] = name
            for run in of_file:
                run["pipeline"] = known[file]
        for run in runs:
            run["pipeline"] = kept[run["build"]] or run["pipeline"]
        told = (run for run in runs if run.get("is_public") is not None)
        for run in sorted(told, key=lambda run: run["as_of"]):
            self._public[run["repository"]] = run["is_public"]

    def _claim(self, builds: list[Row], origin: str) -> dict[str, str]:
        """Two repositories may each have a pipeline called CI. The first keeps the plain name.

        Gives the setting that says so.
        """
        with self._store.read() as con:
            owners = synced.owners(con)
        for build in builds:
            pipeline = build["pipeline"] or DEFAULT_PIPELINE
            if owners.setdefault(pipeline, origin) != origin:
                build["pipeline"] = longer = f"{origin}: {pipeline}"
                own = [file for file, name in self._chosen.items() if name == pipeline]
                self._chosen |= dict.fromkeys(own, longer)
        return {synced.OWNERS: json.dumps(owners)}


def _by_file(runs: list[Row]) -> list[tuple[tuple[str, str], list[Row]]]:
    """Each file's runs, the newest first."""
    named = [run for run in runs if run.get("definition")]
    named.sort(key=lambda run: run["created_at"], reverse=True)
    return sorted(grouped(((run["repository"], run["definition"]), run) for run in named).items())


def _kept(run: Row, stored: list[Row]) -> str | None:
    """The pipeline that has this run already. Another instance's run may have the same id."""
    for each in stored:
        if all(run[key] == each[key] for key in ("commit", "url") if run.get(key) and each[key]):
            return str(each["pipeline"])
    return None


def _first_name(
    path: str, runs: list[Row], kept: Mapping[str, str | None], pipelines: list[str]
) -> str:
    """The workflow's name where its runs give it away, and otherwise its file's."""
    stem = PurePosixPath(path).stem
    if named := [run for run in runs if run["pipeline"] and not run.get("may_be_title")]:
        return str(kept[named[0]["build"]] or named[0]["pipeline"])
    # A scheduled or manual run with no title of its own has the workflow's name as its title.
    titles = {run["pipeline"] for run in runs}
    title = runs[0]["pipeline"]
    if not title or len(titles) > 1:
        return stem
    is_name = len(runs) > 1 or runs[0].get("event") == "schedule" or slug(title) == slug(stem)
    return str(title) if is_name or title in pipelines else stem
