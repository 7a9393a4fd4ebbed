"""Rows of a job table that are wrong, or are no job of their own."""

import polars as pl

from explorer.formats import tables
from explorer.formats.files import File

ROUNDING_SECONDS = 1  # by which each figure of a table may be off


def without_repeats(file: File, rows: pl.LazyFrame, *, has_builds: bool) -> pl.LazyFrame:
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
    tables.warn(file, repeats.lazy(), pl.lit(True), cause)
    return rows.filter(~pl.col("row").is_in(repeats["row"].implode()))


def without_subtotals(file: File, rows: pl.LazyFrame) -> pl.LazyFrame:
    """Leave out a job with a name such as "Total" that takes as long as its build, or the table."""
    is_named = pl.coalesce("job", "step").str.contains(tables.TOTAL).fill_null(False)
    if rows.filter(is_named).head(1).collect(engine="streaming").is_empty():
        return rows
    others = pl.when(~is_named).then("duration_seconds")
    error = (pl.col("duration_seconds") - others.sum()).abs()
    is_sum = error <= ROUNDING_SECONDS * others.count() / 2
    is_total = is_named & (is_sum | is_sum.over("pipeline", "build")).fill_null(False)
    tables.warn(file, rows, is_total, "a row of totals is no job, and was left out.")
    return rows.filter(~is_total)


def without_overlong_phases(file: File, rows: pl.LazyFrame) -> pl.LazyFrame:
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
    tables.warn(file, overlong, pl.lit(True), cause)
    return rows.with_columns(pl.when(~is_overlong).then(phases))


def check(file: File, rows: pl.LazyFrame) -> None:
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
    found = rows.select("row", cause=cause)
    tables.refuse(file, found, pl.col("cause").is_not_null(), "{cause}.")
    untimed = seconds.is_null() & pl.col("state").is_in(["passed", "failed", "timed_out"])
    missing = "duration_seconds is missing, so the job is stored but adds no machine time."
    tables.warn(file, rows, untimed, missing)


def refuse_rivals(file: File, rows: pl.LazyFrame) -> None:
    """Two rows for one attempt would be merged, and one's time lost."""
    key = pl.struct("pipeline", "build", "step", "job", "queue", "shard", "attempt").hash()
    timed = rows.filter(pl.col("attempt").is_not_null(), pl.col("duration_seconds").is_not_null())
    timed = timed.select("row", "duration_seconds", key=key).sort("key", "row")
    rival = (pl.col("key") == pl.col("key").shift()) & (pl.col("duration_seconds").diff() != 0)
    cause = "the same job and attempt as row {other}, with another duration. Number them apart."
    tables.refuse(file, timed.with_columns(other=pl.col("row").shift()), rival, cause)
