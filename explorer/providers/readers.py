"""Which reader takes a file."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import polars as pl

from explorer.core.errors import ExplorerError
from explorer.core.shapes import Batch, Defaults
from explorer.formats import exported, job_table, tables, timings
from explorer.formats.batches import batch_of
from explorer.formats.files import File, Format
from explorer.providers import registry
from explorer.providers.pipeline_names import PipelineNames

PassOver = Callable[[File, str | None], None]  # takes the file, and what it is if that is known

_INSTEAD = (
    "Fetch the jobs with `ci-explorer sync github OWNER/REPO`, or save a run with "
    "`gh api --paginate 'repos/OWNER/REPO/actions/runs/ID/jobs?filter=all'`."
)

# Exports that look like job history, each by two of its columns.
_SUMMARIES = {
    ("sku", "quantity"): "GitHub's billing usage report, which sums minutes by day",
    ("product", "multiplier"): "GitHub's billing usage report, which sums minutes by day",
    ("avg_run_time", "failure_rate"): "GitHub's Actions performance metrics, which are averages",
    ("avg_run_time", "job_runs"): "GitHub's Actions performance metrics, which are averages",
    ("avg_run_time", "workflow_runs"): "GitHub's Actions performance metrics, which are averages",
    ("total_minutes", "job_runs"): "GitHub's Actions usage metrics, which are sums",
    ("total_minutes", "workflow_runs"): "GitHub's Actions usage metrics, which are sums",
}


def read(
    files: Iterable[File],
    defaults: Defaults,
    pass_over: PassOver | None = None,
    names: PipelineNames | None = None,
) -> Iterator[Batch]:
    """Every file's batches. Files of one format are read together, which is quicker.

    A file of no known format is refused, unless it was found in a folder or an archive.
    """
    # The first that recognises a file reads it. A table of jobs needs the least, so it is last.
    formats: list[Format] = [exported, timings, *registry.formats(), job_table]
    groups: dict[Format, list[File]] = {}
    for file in files:
        reader = next((each for each in formats if each.recognises(file)), None)
        cause = _summary(file) if reader in (None, job_table) else None
        if reader and not cause:
            groups.setdefault(reader, []).append(file)
        elif file.is_found and pass_over:
            pass_over(file, cause)
        else:
            raise file.error(cause or _unknown(file, formats))
    for reader, group in groups.items():
        for batch in reader.read(group, defaults):
            if isinstance(batch, list):
                batch = names.batch_of(batch) if names else batch_of(batch)
            if defaults.default_branch is not None and batch.builds is not None:
                branch = pl.lit(defaults.default_branch)
                batch = replace(batch, builds=batch.builds.with_columns(default_branch=branch))
            yield batch
        yield Batch(warnings=[warning for file in group for warning in file.warnings])


def _summary(file: File) -> str | None:
    """Of one of GitHub's exports that have no single jobs: what it is, and what to fetch."""
    is_of_runs = file.has_keys("workflowName") or file.has_keys("databaseId", "displayTitle")
    if is_of_runs and not file.keys & {"jobs", "job", "step"}:
        what = "a list of whole runs, as `gh run list --json` writes it"
    else:
        has = tables.columns(file, {name for pair in _SUMMARIES for name in pair})
        what = next((text for pair, text in _SUMMARIES.items() if has.issuperset(pair)), "")
    return f"this is {what}. It has no single jobs. {_INSTEAD}" if what else None


def _unknown(file: File, formats: list[Format]) -> str:
    if "\0" in file.head[:200] and not file.is_parquet:
        return "not text, Parquet, .xlsx or .zip. From a spreadsheet, save it as .xlsx or CSV."
    if not file.is_json and len(columns := tables.header_of(file).written) > 1:
        has = ", ".join(name.strip()[:40] for name in columns[:12])
        return (
            f"it lacks the needed columns. {job_table.NEEDS} A table of tests needs test, and "
            f"seconds or outcome. This one has: {has}."
        )
    known = "; ".join(reader.NAME for reader in formats)
    return f"not a format that can be imported, or cut off. The formats are: {known}."


def into(batches: Iterable[Batch], pipeline: str) -> Iterator[Batch]:
    """The batches with everything in one pipeline, whichever they name."""
    named: dict[str, str] = {}  # by build
    for batch in batches:
        frames = {kind: getattr(batch, kind) for kind in ("builds", "jobs", "tests", "logs")}
        frames = {kind: frame.lazy() for kind, frame in frames.items() if frame is not None}
        if "builds" in frames:
            for its, build in frames["builds"].select("pipeline", "build").collect().iter_rows():
                if its not in (None, pipeline) and named.setdefault(build, its) != its:
                    raise ExplorerError(
                        f'"{named[build]}" and "{its}" each have a build {build}, so they cannot '
                        f'both go into "{pipeline}". Import them apart, or keep their names.'
                    )
        moved = {kind: f.with_columns(pipeline=pl.lit(pipeline)) for kind, f in frames.items()}
        yield replace(batch, **moved)
