"""Jobs as a table: their times, steps and builds, and the rows that are wrong or are no job."""

import hashlib
import re
from collections.abc import Iterator, Sequence

import polars as pl

from explorer.core import shapes
from explorer.core.names import MAX_SHARDS, step_label
from explorer.core.shapes import Batch, Defaults, Shape, conform, seconds_between
from explorer.formats import cells, matrix, tables
from explorer.formats.files import File

NAME = "jobs as CSV, .xlsx, Parquet or JSON Lines (columns step and duration_seconds)"

NEEDS = (
    "A table of jobs needs the columns step (or job) and duration_seconds (or started_at and "
    "finished_at). It may have build, pipeline, queue, state, branch, created_at and shard."
)

MAX_ROWS_WITHOUT_BUILDS = 100_000  # each may become a build, named in memory
MAX_SKEW_SECONDS = 60  # how far the clocks that tell a start and a finish may disagree

CELLS = {
    **dict.fromkeys(("step", "job", "step_key", "pipeline", "queue", "agent"), cells.TEXT),
    **dict.fromkeys(("branch", "default_branch", "commit", "failure_reason", "event"), cells.TEXT),
    **dict.fromkeys(("created_at", "runnable_at", "started_at", "finished_at"), cells.MOMENT),
    **dict.fromkeys(("duration_seconds", "wait_seconds", "setup_seconds"), cells.SECONDS),
    **dict.fromkeys(("test_seconds", "timeout_seconds"), cells.SECONDS),
    **dict.fromkeys(("tests_passed", "tests_failed", "tests_skipped"), cells.COUNT),
    **dict.fromkeys(("shard", "shards"), cells.whole(1, MAX_SHARDS)),
    **dict.fromkeys(("soft_failed", "manual", "draft", "cache_hit"), cells.FLAG),
    **dict.fromkeys(("build", "pull_request"), cells.NAME),
    **dict.fromkeys(("exit_status", "priority"), cells.whole(-(2**31))),
    **dict.fromkeys(("depends_on", "changed_files"), cells.LIST),
    "attempt": cells.whole(1),
    "cache_hit_percent": cells.PERCENT,
    "state": cells.one_of(shapes.STATE_OF, f"one of {', '.join(shapes.JOB_STATES)}"),
}

_OF_BUILD = ("branch", "default_branch", "commit", "pull_request", "event", "draft")
_ROWS: Shape = {
    "row": pl.UInt32,
    "content": pl.UInt64,
    "cache_hit": pl.Boolean,
    **shapes.JOBS,
    **{name: shapes.BUILDS[name] for name in (*_OF_BUILD, "changed_files", "created_at")},
}

_NAMING = ["step", "job", "queue", "shard", "shards"]

ROUNDING_SECONDS = 1  # by which each figure of a table may be off


def recognises(file: File) -> bool:
    """A file that the user named needs less, so that the message can say what it lacks."""
    has = tables.columns(file, CELLS)
    if file.is_found:
        return _has_times(has) and len(has) > 1
    return len(has) > 1 or "step" in has or _has_times(has)


def _has_times(columns: set[str]) -> bool:
    return "duration_seconds" in columns or columns >= {"started_at", "finished_at"}


def read(files: Sequence[File], defaults: Defaults) -> Iterator[Batch]:
    for file in files:
        phases = _phase_columns(tables.header_of(file, CELLS))
        table = tables.read(file, CELLS | dict.fromkeys(phases, cells.SECONDS), of_jobs=True)
        yield from_rows(file, _with_phases(table, phases), defaults)


def _phase_columns(header: tables.Header) -> dict[str, str]:
    """The phase's name, by its column's."""
    found = {}
    for column, written in zip(header.names, map(str.strip, header.written), strict=True):
        if column.startswith("phase_"):
            # Another style, such as PHASE_COMPILE, says nothing of the phase's own spelling.
            name = written if written.startswith("phase_") else column
            found[column] = name.removeprefix("phase_").removesuffix("_seconds")
    return found


def _with_phases(table: pl.LazyFrame, names: dict[str, str]) -> pl.LazyFrame:
    """A blank is a phase of unknown length, so it is left out."""
    if not names:
        return table
    phases = pl.concat_list(
        pl.struct(name=pl.lit(name), seconds=column, in_setup=False)
        for column, name in names.items()
    ).list.filter(pl.element().struct.field("seconds").is_not_null())
    return table.with_columns(phases=pl.when(phases.list.len() > 0).then(phases))


def from_rows(file: File, table: pl.LazyFrame, defaults: Defaults) -> Batch:
    """The batch of a table that has been parsed with CELLS."""
    has = set(table.collect_schema())
    if not has & {"step", "job"} and defaults.step is None:
        raise file.error("no column step or job. Add one, or name the step with --step.")
    if not _has_times(has):
        raise file.error("no column duration_seconds, nor started_at and finished_at. Add either.")
    rows = conform(table, _ROWS)
    has_failed = pl.coalesce("exit_status", "tests_failed") != 0
    rows = rows.with_columns(pl.col("state").fill_null(pl.when(has_failed).then(pl.lit("failed"))))
    if "state" in has:
        no_state = (
            pl.col("state").is_null() & pl.coalesce("duration_seconds", "finished_at").is_not_null()
        )
        tables.warn(file, rows.filter(no_state), "the state is blank, so the job counts as passed.")
    if "content" in has:
        rows = _without_repeats(file, rows, has_builds="build" in has)
    rows = rows.with_columns(
        pl.col("pipeline").fill_null(pl.lit(defaults.pipeline, pl.String)),
        pl.col("queue").fill_null(pl.lit(defaults.queue, pl.String)),
        pl.col("build").fill_null(pl.lit(defaults.build, pl.String)),
        pl.col("state").fill_null("passed"),
        pl.col("cache_hit_percent").fill_null(pl.col("cache_hit") * 100.0),
    )
    rows = _with_steps(_without_subtotals(file, _with_times(rows)), defaults)
    if table.select(pl.len()).collect().item() < tables.SAMPLE_ROWS:
        rows = rows.collect().lazy()  # a small table is worked out once for all the passes below
    _check(file, rows)
    if "phases" in has:
        rows = _without_overlong_phases(file, rows)
    if "build" in has or defaults.build is not None:
        tables.refuse(file, rows.filter(pl.col("build").is_null()), "the build is blank.")
    else:
        cause = f"a table of over {MAX_ROWS_WITHOUT_BUILDS:,} rows needs a column build."
        tables.refuse(file, rows.slice(MAX_ROWS_WITHOUT_BUILDS), cause)
        rows = _with_builds(rows.collect()).lazy()
    _refuse_rivals(file, rows)
    builds = rows.group_by("pipeline", "build", maintain_order=True).agg(
        pl.col(_OF_BUILD).max(),
        pl.col("changed_files").first(ignore_nulls=True),
        created_at=pl.coalesce(pl.col("created_at").min(), pl.col("started_at").min()),
    )
    return Batch(builds=builds, jobs=rows)


def _with_times(rows: pl.LazyFrame) -> pl.LazyFrame:
    def span(name: str) -> pl.Expr:
        return pl.duration(microseconds=(pl.col(name) * 1e6).round().cast(pl.Int64))

    # A job that never ran or has not ended may still carry times; they are not machine time.
    ran = ~pl.col("state").is_in(["skipped", "blocked", "waiting", "running"])
    is_skew = seconds_between("finished_at", "started_at").is_between(0, MAX_SKEW_SECONDS)
    rows = rows.with_columns(
        finished_at=pl.when(is_skew).then("started_at").otherwise("finished_at")
    )
    seconds = pl.coalesce("duration_seconds", seconds_between("started_at", "finished_at"))
    rows = rows.with_columns(duration_seconds=pl.when(ran).then(seconds))
    rows = rows.with_columns(
        pl.col("started_at").fill_null(pl.col("finished_at") - span("duration_seconds")),
        pl.when(ran).then(
            pl.col("finished_at").fill_null(pl.col("started_at") + span("duration_seconds"))
        ),
    )
    return rows.with_columns(
        pl.col("wait_seconds").fill_null(seconds_between("runnable_at", "started_at").clip(0)),
        pl.col("runnable_at").fill_null(pl.col("started_at") - span("wait_seconds")),
    )


def _with_steps(rows: pl.LazyFrame, defaults: Defaults) -> pl.LazyFrame:
    """Fill `step`, and `shard` where only the job's name tells it."""
    rows = rows.with_columns(pl.col("step").fill_null(pl.lit(defaults.step, pl.String)))
    unnumbered = pl.col("shard").is_null() & (pl.col("shards").fill_null(2) > 1)
    jobs = rows.filter(unnumbered).select("job").drop_nulls().unique().collect(engine="streaming")
    names = jobs["job"].to_list()
    told = {job: each for job, each in matrix.steps_and_shards(names).items() if each.shards > 1}
    if numbers := {job: each.shard for job, each in told.items()} | _shard_numbers(names):
        steps = {job: each.step for job, each in told.items()}
        step = pl.col("job").replace_strict(steps, default=None, return_dtype=pl.String)
        shard = pl.col("job").replace_strict(numbers, default=None, return_dtype=pl.Int32)
        is_part = unnumbered & pl.col("step").ne_missing(pl.col("job"))
        rows = rows.with_columns(
            pl.col("step").fill_null(pl.when(is_part).then(step)),
            pl.col("shard").fill_null(pl.when(is_part).then(shard)),
        )
    return with_step(rows)


def with_step(jobs: pl.LazyFrame) -> pl.LazyFrame:
    """`step` as the store knows it: from the job's name, where it is null.

    `shard` must be null, or `shards` 1, for a job that is not a shard.
    """
    names = jobs.select(_NAMING).unique().collect(engine="streaming")
    # Shards that all have one name carry no number: the 2 of "Tests (2 GPUs)" is part of it.
    repeated = pl.col("shard").n_unique().over("job", "queue", "shards") > 1
    numbered = pl.when(~repeated | pl.col("job").str.contains("%[Nn]")).then("shard")
    labels = [_label(*name) for name in names.with_columns(numbered).iter_rows()]
    names = names.with_columns(label=pl.Series(labels, dtype=pl.String))
    joined = jobs.join(
        names.lazy(), on=_NAMING, how="left", nulls_equal=True, maintain_order="left"
    )
    return joined.with_columns(step="label").drop("label")


def _label(
    step: str | None, job: str | None, queue: str | None, shard: int | None, shards: int | None
) -> str | None:
    if step is not None:
        return step_label(step, queue or "")
    if job is None:
        return None
    return step_label(job, queue or "", shard if shards != 1 else None, shards)


def _shard_numbers(jobs: list[str]) -> dict[str, int]:
    """Names that differ only in a last number, which runs from 1 without a gap, are shards."""
    families: dict[tuple[str, str], dict[str, int]] = {}
    for job in jobs:
        if match := re.fullmatch(r"(.*\S) (\d{1,4})(?:/\d+)?( \([\w.-]+\))?", job):
            families.setdefault((match[1], match[3]), {})[job] = int(match[2])
    return {
        job: number
        for family in families.values()
        if 1 < max(family.values()) == len(set(family.values())) and min(family.values()) == 1
        for job, number in family.items()
    }


def _with_builds(rows: pl.DataFrame) -> pl.DataFrame:
    """Builds for a table that names none.

    Rows of one `created_at` are a build. Otherwise a job's next row starts the next build, unless
    it is a retry. The name comes from the content, so that importing again changes nothing.
    """
    job = ("pipeline", "created_at", "step", "job", "queue", "shard")
    after_failure = pl.col("state").shift().is_in(["failed", "timed_out"]).fill_null(False)
    is_retry = (pl.col("attempt") > 1).fill_null(after_failure)
    unnamed_shards = pl.when(pl.col("shard").is_null()).then("shards").fill_null(1)
    rows = rows.with_columns(
        nth=((~is_retry).cum_sum().clip(1).over(job) - 1) // unnamed_shards + 1
    )
    content = pl.concat_str(
        *job, "started_at", "duration_seconds", separator="|", ignore_nulls=True
    )
    groups = rows.group_by("pipeline", "created_at", "nth").agg(
        content=content.sort().str.join("\n")
    )
    names = [
        f"run-{nth:04}-{hashlib.sha256(text.encode()).hexdigest()[:8]}"
        for nth, text in groups.select("nth", "content").iter_rows()
    ]
    groups = groups.drop("content").with_columns(build=pl.Series(names))
    on = ["pipeline", "created_at", "nth"]
    return rows.drop("build").join(groups, on=on, nulls_equal=True, maintain_order="left")


def _without_repeats(file: File, rows: pl.LazyFrame, *, has_builds: bool) -> pl.LazyFrame:
    """Leave out a row that is the same as an earlier one in every cell, if it must be the same job.

    With no build and no time it is the next run. It may also be a retry that failed as the first
    try did, or one of several shards that have no numbers.
    """
    has_time = pl.coalesce("started_at", "finished_at").is_not_null()
    in_one_run = has_time | pl.col("created_at").is_not_null() | pl.lit(has_builds)
    failed = pl.col("state").is_in(["failed", "timed_out"]).fill_null(False)
    may_be_retry = failed & ~has_time & pl.col("attempt").is_null()
    shards = pl.when(pl.col("shard").is_null()).then("shards").fill_null(1)
    candidates = rows.filter(in_one_run & ~may_be_retry).select("row", "content", shards=shards)
    repeats = (
        candidates.filter(pl.col("content").is_duplicated())
        .with_columns(first=pl.col("row").min().over("content"))
        .filter(pl.int_range(pl.len()).over("content") >= pl.col("shards"))
        .collect(engine="streaming")
    )
    if repeats.is_empty():
        return rows
    cause = "the same as row {first}, so it counts once. If they are shards, add a column shard."
    tables.warn(file, repeats.lazy(), cause)
    return rows.filter(~pl.col("row").is_in(repeats["row"].implode()))


def _without_subtotals(file: File, rows: pl.LazyFrame) -> pl.LazyFrame:
    """Leave out a job with a name such as "Total" that takes as long as its build, or the table."""
    is_named = pl.coalesce("job", "step").str.contains(tables.TOTAL).fill_null(False)
    if rows.filter(is_named).head(1).collect(engine="streaming").is_empty():
        return rows
    others = pl.when(~is_named).then("duration_seconds")
    error = (pl.col("duration_seconds") - others.sum()).abs()
    is_sum = error <= ROUNDING_SECONDS * others.count() / 2
    is_total = is_named & (is_sum | is_sum.over("pipeline", "build")).fill_null(False)
    tables.warn(file, rows.filter(is_total), "a row of totals is no job, and was left out.")
    return rows.filter(~is_total)


def _without_overlong_phases(file: File, rows: pl.LazyFrame) -> pl.LazyFrame:
    """Phases that overlap, or are in another unit, would mislead every prediction of their step."""
    phases = pl.col("phases")
    seconds = phases.list.eval(pl.element().struct.field("seconds"))
    total = seconds.list.sum() + pl.col("setup_seconds").fill_null(0)
    allowed = pl.col("duration_seconds") + ROUNDING_SECONDS * (phases.list.len() + 1)
    is_overlong = (total > allowed).fill_null(False)
    overlong = rows.filter(is_overlong).with_columns(
        total=total, longest=phases.list.get(seconds.list.arg_max()).struct.field("name")
    )
    cause = (
        "phase_{longest}, with the setup and any other phase, takes {total:,.0f} s, which is "
        "longer than the job's {duration_seconds:,.0f} s. The job is stored without its phases."
    )
    tables.warn(file, overlong, cause)
    return rows.with_columns(pl.when(~is_overlong).then(phases))


def _check(file: File, rows: pl.LazyFrame) -> None:
    seconds = pl.col("duration_seconds")
    between = (pl.col("finished_at") - pl.col("started_at")).dt.total_seconds()
    causes = {
        "the step is blank": pl.col("step").is_null(),
        "it finishes before it starts, a negative duration": seconds < 0,
        "duration_seconds is far from finished_at less started_at, as if in another unit": (
            (seconds - between).abs() > 120 + between / 2
        ),
        "its shard is higher than its number of shards": pl.col("shard") > pl.col("shards"),
        "setup_seconds is longer than the job": pl.col("setup_seconds") > seconds,
    }
    cause = pl.coalesce(pl.when(wrong).then(pl.lit(text)) for text, wrong in causes.items())
    tables.refuse(file, rows.select("row", cause=cause).drop_nulls("cause"), "{cause}.")
    untimed = seconds.is_null() & pl.col("state").is_in(["passed", "failed", "timed_out"])
    missing = "duration_seconds is missing, so the job is stored but adds no machine time."
    tables.warn(file, rows.filter(untimed), missing)


def _refuse_rivals(file: File, rows: pl.LazyFrame) -> None:
    """Two rows for one attempt would be merged, and one's time lost."""
    key = pl.struct("pipeline", "build", "step", "job", "queue", "shard", "attempt").hash()
    timed = rows.filter(pl.col("attempt").is_not_null(), pl.col("duration_seconds").is_not_null())
    timed = timed.select("row", "duration_seconds", key=key).sort("key", "row")
    rival = (pl.col("key") == pl.col("key").shift()) & (pl.col("duration_seconds").diff() != 0)
    cause = "the same job and attempt as row {other}, with another duration. Number them apart."
    tables.refuse(file, timed.with_columns(other=pl.col("row").shift()).filter(rival), cause)
