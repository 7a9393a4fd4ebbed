"""Putting history into the store, taking it out again, and querying it."""

import shlex
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import polars as pl

from explorer.core.errors import ExplorerError, suggest
from explorer.core.names import DEFAULT_PIPELINE
from explorer.core.number import Number
from explorer.core.shapes import Defaults
from explorer.formats.job_table import NEEDS
from explorer.questions.options import DataFrame, File, Fill, Many, Option, Yes, question
from explorer.questions.workspace import Workspace
from explorer.render.result import Result
from explorer.render.rows import About, Row, plain
from explorer.render.view import Table
from explorer.render.words import command, day, listed, plural, quoted
from explorer.store import adhoc, journal, reports
from explorer.store.database import Connection
from explorer.store.export import export as write_export
from explorer.store.merge import Added

MOST_WARNINGS = 20
MOST_NAMES = 12
MOST_ROWS = 1_000


class Counts(Row):
    builds: int = 0
    jobs: int = 0
    tests: int = 0

    def __str__(self) -> str:
        """`2 builds and 9 jobs`; nothing if all are 0."""
        counts = {"build": self.builds, "job": self.jobs, "test result": self.tests}
        return listed([plural(count, noun) for noun, count in counts.items() if count])


class Imported(Counts):
    added: Annotated[Counts, About("Of all that the files held, those that were new.")]
    replaced: Annotated[Counts, About("Those that changed a stored record.")]
    pipelines: list[str]
    ignored_columns: list[str]
    ignored_files: list[str]


class Removed(Counts):
    restored: Annotated[Counts, About("Those that come back as they were. The others go.")]
    pipelines: list[str]
    done: Annotated[bool, About("False for a result that only says what would change.")]


class Selected(Row):
    rows: Annotated[Any, About("The query's rows, each with its columns as keys.")]


@question("history", name="import", card=False, writes=True)
def add(
    space: Workspace,
    *paths: Annotated[
        File | DataFrame | Many[File | DataFrame],
        Option("Files, folders or .zip and .gz archives.", required=True),
    ],
    pipeline: Fill = None,
    step: Fill = None,
    queue: Fill = None,
    build: Annotated[str | int | None, Option("For files that do not say.", "N")] = None,
    default_branch: Annotated[str | None, Option("If it is not main or master.", "NAME")] = None,
    into: Annotated[str | None, Option("The pipeline, whatever the files say.", "NAME")] = None,
    date_order: Annotated[
        str | None, Option("For dates such as 03/04/2026.", "day-first|month-first")
    ] = None,
) -> Result[Imported]:
    """Add builds, jobs or test timings to the store.

    It takes files, folders, and Polars or pandas frames, and stores all of them or none.
    """
    given = [item for each in paths for item in (each if isinstance(each, list) else [each])]
    if not given:
        raise ExplorerError("Give at least one file or folder to import.")
    sources: list[tuple[object, str]] = [
        (Path(each).expanduser(), str(each)) if isinstance(each, File) else (each, "a data frame")
        for each in given
    ]
    number = None if build is None else str(build)
    defaults = Defaults(pipeline, step, queue, number, default_branch)
    return _add(space, sources, defaults, into, date_order)


def upload_hint() -> str:
    return f"{NEEDS} A pipeline that you type here wins over the file's own."


def add_uploads(
    space: Workspace,
    uploads: Iterable[tuple[str, memoryview]],
    date_order: str | None = None,
    **typed: str | None,
) -> Result[Imported]:
    """Import each name's content. `typed` has keywords of `add`; a pipeline wins over the files."""
    sources: list[tuple[object, str]] = [(content, name) for name, content in uploads]
    return _add(space, sources, Defaults(**typed), typed.get("pipeline"), date_order)


def _add(
    space: Workspace,
    sources: list[tuple[object, str]],
    defaults: Defaults,
    into: str | None,
    date_order: str | None,
) -> Result[Imported]:
    from explorer.formats.inputs import Inputs  # the readers are slow to import
    from explorer.providers import pipeline_names, readers

    if into is not None and not (into := into.strip()):
        raise ExplorerError("--into needs the name of a pipeline.")
    description = "import of " + listed([Path(name).name or name for _, name in sources], 3)
    with (
        tempfile.TemporaryDirectory(prefix="ci-explorer-") as scratch,
        space.one_import(description, of_files=True),
    ):
        inputs = Inputs(sources, Path(scratch), date_order)
        names = None if into else pipeline_names.PipelineNames(space.store)
        batches = readers.read(inputs, defaults, inputs.pass_over, names)
        added = space.add(readers.into(batches, into) if into else batches)
    data = Imported(
        **added.held,
        added=Counts(**added.new),
        replaced=Counts(**added.replaced),
        pipelines=added.pipelines,
        ignored_columns=inputs.unread_columns(),
        ignored_files=inputs.unread_files,
    )
    noun = "pipeline" if len(data.pipelines) == 1 else "pipelines"
    where = f"{noun} {quoted(data.pipelines, 3)} of " if data.pipelines else ""
    notes = _import_notes(data, known=Counts(**(added.held - added.new - added.replaced)))
    is_loose = data.tests and DEFAULT_PIPELINE in data.pipelines
    if homes := space.ask(reports.pipelines_of) if is_loose else []:
        notes.append(f"Reports with no pipeline count for that of their step: {quoted(homes, 3)}.")
    return Result(
        f"Imported {str(data) or 'nothing'} into {where}{space.name}.",
        data,
        warnings=_import_warnings(added, inputs.warnings, None if into else defaults.pipeline),
        notes=notes,
        pipelines=data.pipelines,
        own_frame=lambda: pl.DataFrame([plain(Counts(**added.held))]),
        unabridged=True,
        next_command=command("summary") if data.jobs else "",
    )


def _import_warnings(added: Added, of_inputs: list[str], pipeline: str | None) -> list[str]:
    warnings = []
    if retimed := str(Counts(**added.retimed)):
        warnings.append(
            f"This replaced the duration of {retimed}. If it is no correction, run "
            "`ci-explorer undo`, and import it with another --build, or --into another pipeline."
        )
    if pipeline is not None and pipeline not in added.pipelines:
        warnings.append(
            "--pipeline was not used, since the files name their own. To overrule them, run "
            f"`ci-explorer undo` and import them with --into {shlex.quote(pipeline)}."
        )
    warnings += dict.fromkeys([*of_inputs, *added.warnings])
    if more := len(warnings[MOST_WARNINGS:]):
        warnings[MOST_WARNINGS:] = [f"And {plural(more, 'more warning')}."]
    return warnings


def _import_notes(data: Imported, known: Counts) -> list[str]:
    """Where everything was new, the headline has said it all."""
    parts = {"Added": data.added, "Replaced": data.replaced, "The store already had": known}
    said = {verb: f"{verb} {counts}." for verb, counts in parts.items() if str(counts)}
    notes = [" ".join(said.values())] if said.keys() - {"Added"} else []
    if list(said) == ["The store already had"]:
        notes = ["The store already had all of it."]
    for noun, names in (("column", data.ignored_columns), ("file", data.ignored_files)):
        if names:
            notes.append(f"Passed over {plural(len(names), noun)}: {listed(names, MOST_NAMES)}.")
    return notes


@question("history", card=False, writes=True)
def undo(space: Workspace, *, yes: Yes = False) -> Result[Removed]:
    """Take back the last import, sync or forget.

    Without `yes` nothing changes: the result says what will, and its `confirm()` does that.
    """
    with space.store.read() as con:
        entries = journal.entries(con)
        if not entries:
            raise ExplorerError(
                f"There is no import or sync to undo in {space.name}. A store keeps the last "
                f"{journal.IMPORTS_KEPT}; `ci-explorer forget` removes builds of any age."
            )
        latest = entries[0]
        announced = journal.to_undo(con, latest.import_id)

    def carry_out(con: Connection) -> journal.Removal:
        if journal.entries(con)[:1] != [latest]:
            raise ExplorerError(
                f"The {latest.description} is no longer the latest, so nothing was undone."
            )
        return journal.undo(con, latest.import_id)

    notes = [f"It was made on {day(latest.imported_at)} at {latest.imported_at:%H:%M} UTC."]
    notes += [f"The one before it is the {entry.description}." for entry in entries[1:2]]
    return _announce(space, f"Undoing the {latest.description}", announced, notes, carry_out, yes)


def can_undo(space: Workspace) -> bool:
    return bool(space.ask(journal.entries))


@question("history", card=False, writes=True)
def forget(
    space: Workspace,
    *,
    pipeline: Annotated[str, Option("Its exact name. All of it goes, without --build.", "NAME")],
    build: Annotated[str | int | Many[str | int] | None, Option("Only this build.", "N")] = None,
    yes: Yes = False,
) -> Result[Removed]:
    """Remove builds, or a whole pipeline.

    Without `yes` nothing changes: the result says what will go, and its `confirm()` does that.
    """
    space.require_data()
    if pipeline not in (known := space.pipeline_names()):
        raise ExplorerError(f'No pipeline "{pipeline}". {suggest(pipeline, known)}')
    builds, what = None, f'the whole pipeline "{pipeline}"'
    if build is not None:
        wanted = [build] if isinstance(build, str | int) else build
        builds = list(dict.fromkeys(space.build(each, pipeline)[1] for each in wanted))
        if not builds:  # an empty selection must never mean everything
            raise ExplorerError("The list of builds is empty. Leave it out to forget the pipeline.")
        what = f'{"build" if len(builds) == 1 else "builds"} {listed(builds)} of "{pipeline}"'
    with space.store.read() as con:
        announced = journal.to_forget(con, pipeline, builds)

    def carry_out(con: Connection) -> journal.Removal:
        if not yes and journal.to_forget(con, pipeline, builds) != announced:
            raise ExplorerError("The store has changed meanwhile, so nothing was forgotten.")
        return journal.forget(con, pipeline, builds, journal.Origin(f"removal of {what}"))

    notes = ["`ci-explorer undo` takes this back."]
    return _announce(space, f"Forgetting {what}", announced, notes, carry_out, yes)


def _announce(
    space: Workspace,
    action: str,
    announced: journal.Removal,
    notes: list[str],
    carry_out: Callable[[Connection], journal.Removal],
    yes: bool,
) -> Result[Removed]:
    def confirm() -> Result[Removed]:
        with space.write() as con:
            return _removed(action, carry_out(con), notes, done=True)

    told = _removed(action, announced, [*notes, "Nothing has been changed yet."], done=False)
    return confirm() if yes else replace(told, pending=confirm)


def _removed(action: str, of: journal.Removal, notes: list[str], *, done: bool) -> Result[Removed]:
    removed, restored = Counts(**of.removed), Counts(**of.restored)
    effects = [
        f"{verb}d {counts}" if done else f"will {verb} {counts}"
        for verb, counts in (("remove", removed), ("restore", restored))
        if str(counts)
    ]
    effect = ", and ".join(effects) or f"{'changed' if done else 'will change'} no build"
    if len(of.pipelines) > 1:
        notes = [f"The pipelines are {quoted(of.pipelines)}.", *notes]
    rows = [
        {"kind": kind, "removed": count, "restored": of.restored[kind]}
        for kind, count in of.removed.items()
    ]
    return Result(
        f"{action} {effect}.",
        Removed(**of.removed, restored=restored, pipelines=of.pipelines, done=done),
        notes=notes,
        pipelines=of.pipelines,
        own_frame=lambda: pl.DataFrame(rows),
    )


@question("history", card=False)
def export(
    space: Workspace, folder: Annotated[File, Option("New, or an earlier export.", "DIR")]
) -> Result[Counts]:
    """Write the store as Parquet that import reads back."""
    space.require_data()
    with space.store.read() as con:
        rows = write_export(con, space.store.path, Path(folder).expanduser())
    counts = Counts(builds=rows["builds"], jobs=rows["jobs"], tests=rows["tests"])
    return Result(
        f"Exported {counts} to {folder}.",
        counts,
        pipelines=space.pipeline_names(),
        next_command=command("import", folder, "--store", "copy.duckdb"),
    )


@question("history", card=False)
def sql(space: Workspace, query: Annotated[str, Option("One SELECT.")]) -> Result[Selected]:
    """Query builds, jobs, steps and tests, read-only."""
    space.require_data()
    book = space.prices()
    with space.store.read_isolated() as con:
        rows = adhoc.select(con, query, book)
    return _selected(space, rows)


def visitors_sql(space: Workspace, query: str) -> Result[Selected]:
    """As `sql`, for the app, where one visitor's query must not harm the others."""
    return _selected(space, adhoc.select_in_a_process(space.store, query, space.prices()))


def _selected(space: Workspace, rows: pl.DataFrame) -> Result[Selected]:
    cells = [tuple(map(_cell, row)) for row in rows.head(MOST_ROWS).iter_rows()]
    text = tuple(i for i, kind in enumerate(rows.dtypes) if not kind.is_numeric())
    cut = f"The first {MOST_ROWS:,} are shown; the JSON and the frame have all."
    floats = pl.selectors.float()
    return Result(
        f"{plural(rows.height, 'row')}.",
        Selected(rows=rows.with_columns(pl.when(floats.is_finite()).then(floats)).to_dicts()),
        tables=[Table(rows.columns, cells, text)],
        notes=[cut] if rows.height > MOST_ROWS else [],
        pipelines=space.pipeline_names(),
        own_frame=lambda: rows,
        unabridged=True,
    )


def _cell(value: Any) -> str:
    if type(value) in (int, float):
        return Number(str(round(value, 4)), value)
    return "" if value is None else str(value)
