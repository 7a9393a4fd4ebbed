"""The rows of an import's reports, as the store takes them: each test once in each attempt."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import polars as pl

from explorer.core.shapes import BUILDS, JOBS, TESTS, Batch, Defaults, Shape, conform
from explorer.formats.files import File
from explorer.formats.job_table import with_step
from explorer.model.step.timings import DEFAULT_STEP, REPEAT

MAX_MESSAGE_LENGTH = 300
JOB = "job"  # the kind of a row that is no test, and tells what a log or spans show of their job

_OF_BUILD = ("branch", "commit", "created_at")
_OF_JOB = ("duration_seconds", "setup_seconds", "phases")
ROWS: Shape = {
    **TESTS,
    **{name: BUILDS[name] for name in _OF_BUILD},
    "job": pl.String,
    # Only JUnit has these. There, tests of one name that are no reruns are different tests.
    "suite": pl.String,
    "may_be_rerun": pl.Boolean,
    "path": pl.String,  # what tells namesakes apart: a real file, or a span's suite
    **{name: JOBS[name] for name in _OF_JOB},
}
_KEY = ("pipeline", "build", "step", "queue", "attempt", "command", "kind", "test")


def frame(rows: Iterable[Mapping[str, Any]]) -> pl.LazyFrame:
    """Rows that a reader has put together one by one."""
    return pl.DataFrame(list(rows), schema=ROWS).lazy()


def first_line(message: str) -> str | None:
    return message.strip().partition("\n")[0].strip()[:MAX_MESSAGE_LENGTH] or None


def batch(reports: Sequence[pl.LazyFrame], defaults: Defaults, files: Sequence[File]) -> Batch:
    """Its `logs` are those whose build is told: no other job can be found in the store."""
    numbered = [conform(r, ROWS).with_columns(report=pl.lit(n)) for n, r in enumerate(reports)]
    rows = _placed(pl.concat(numbered).drop("position").with_row_index("position"), defaults)
    logs = pl.DataFrame()
    # A table has no phases, and may be too large to read once more for nothing.
    if any("phases" in report.collect_schema() for report in reports):
        logs = rows.drop_nulls(["build", "phases"]).collect()
    rows = rows.with_columns(
        pl.col("kind").fill_null("test"),
        pl.col("build").fill_null(pl.lit(defaults.build or _name_of_run(files))),
        pl.col("file").fill_null(pl.col("test").str.extract(r"^(.+?)::")),
    )
    return Batch(
        builds=rows.group_by("pipeline", "build").agg(pl.col(_OF_BUILD).max()),
        tests=_each_once(rows.filter(pl.col("kind") != JOB)),
        logs=None if logs.is_empty() else logs,
    )


def _placed(rows: pl.LazyFrame, defaults: Defaults) -> pl.LazyFrame:
    """With the step, and with what the user says where a report does not."""
    rows = rows.with_columns(
        pl.col(name).fill_null(pl.lit(getattr(defaults, name), pl.String))
        for name in ("pipeline", "queue", "step", "build")
    )
    # A job's name stays whole unless its shard is told: the store finds its step by that name.
    only_job = pl.col("step").is_null() & pl.col("shard").is_null()
    rows = rows.with_columns(named=pl.when(only_job).then("job"), shards=pl.lit(None, pl.Int32))
    return with_step(rows).with_columns(step=pl.coalesce("named", "step", pl.lit(DEFAULT_STEP)))


def _name_of_run(files: Sequence[File]) -> str:
    """From the content, so that importing again changes nothing."""
    digests = []
    for file in files:
        with file.path.open("rb") as stream:
            digests.append(hashlib.file_digest(stream, "sha256").digest())
    return f"tests-{hashlib.sha256(b''.join(sorted(digests))).hexdigest()[:8]}"


def _each_once(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Few tests come twice, so only those are held in memory."""
    rows = rows.with_columns(key=pl.struct(_KEY).hash())
    keys = rows.select("key").collect(engine="streaming")["key"].sort()
    twice = keys.filter(keys == keys.shift()).unique()
    if twice.is_empty():
        return rows
    is_repeated = pl.col("key").is_in(twice.implode())
    repeats = rows.filter(is_repeated).collect(engine="streaming")
    repeats = _told_apart(_with_reruns(_rerun_reports_joined(_told_apart_by_file(repeats), rows)))
    return pl.concat([rows.filter(~is_repeated), repeats.lazy()], how="diagonal_relaxed")


def _told_apart_by_file(rows: pl.DataFrame) -> pl.DataFrame:
    """Where tests of different paths have one name, each is named with its path."""
    file = pl.col("path")
    # The start of an absolute path may differ from agent to agent.
    is_absolute = file.str.contains(r"^(/|[A-Z]:/)")
    path = pl.when(is_absolute).then(file.str.extract(r"([^/]*/[^/]*)$")).otherwise(file)
    prefix = pl.when(path.drop_nulls().n_unique().over("key") > 1).then(path)
    rows = rows.with_columns(test=pl.concat_str(prefix, "test", separator="::", ignore_nulls=True))
    return rows.with_columns(key=pl.struct(_KEY).hash())


def _rerun_reports_joined(repeats: pl.DataFrame, rows: pl.LazyFrame) -> pl.DataFrame:
    """Within one attempt, a report that has only tests which failed before goes on from there."""
    if repeats["attempt"].is_null().all():
        return repeats
    sizes = dict(rows.group_by("report").len().collect(engine="streaming").iter_rows())
    report = pl.col("report")
    failed_in = pl.when(outcome="failed").then(report).min().over("key")
    repeats = repeats.with_columns(failed_in=pl.when(failed_in < report).then(failed_in))
    is_rerun = pl.col("failed_in").count().over("report") == report.replace_strict(sizes)
    is_rerun &= pl.col("attempt").is_not_null()
    return repeats.with_columns(
        report=pl.when(is_rerun).then("failed_in").otherwise(report),
        may_be_rerun=is_rerun | pl.col("may_be_rerun"),
    ).drop("failed_in")


def _with_reruns(rows: pl.DataFrame) -> pl.DataFrame:
    """Within one report and suite, a test that runs again after it failed is one test."""
    job, outcome = ("key", "report", "shard", "suite"), pl.col("outcome")
    is_rerun = (outcome.shift() == "failed") & (outcome != "skipped")
    is_rerun &= pl.col("may_be_rerun").fill_null(True)
    rows = rows.with_columns(case=(~is_rerun.fill_null(False)).cum_sum().over(job))
    earlier = pl.col("seconds").reverse().slice(1).sum() + pl.col("rerun_seconds").sum()
    merged = ("position", "outcome", "rerun_seconds", "message", "shared")
    cases = rows.group_by(*job, "case").agg(
        pl.exclude(merged).last(),
        pl.col("position", "shared").first(),
        pl.col("message").drop_nulls().first(),
        outcome=pl.when((pl.len() > 1) & (outcome.last() == "passed"))
        .then(pl.lit("flaky"))
        .otherwise(outcome.last()),
        rerun_seconds=pl.when(earlier > 0).then(earlier),
    )
    return cases.drop("case").sort("position")


def _told_apart(rows: pl.DataFrame) -> pl.DataFrame:
    """Any other repeat is a later attempt or, where it cannot be one, a namesake."""

    def nth(*group: str) -> pl.Expr:
        return pl.int_range(1, pl.len() + 1, dtype=pl.Int32).over(group)

    is_known, test = pl.col("attempt").is_not_null(), pl.col("test")
    in_report = pl.when(pl.col("suite").is_not_null()).then(nth("key", "report")).otherwise(1)
    rows = rows.with_columns(twin=pl.when(is_known).then(nth("key")).otherwise(in_report))
    return rows.with_columns(
        pl.col("attempt").fill_null(nth("key", "twin")),
        test=pl.when(pl.col("twin") > 1).then(test + pl.format(REPEAT, "twin")).otherwise(test),
    ).drop("twin")
