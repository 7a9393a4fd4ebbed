"""Test results and timings. One reader takes them all, since one import is one run."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Protocol

import polars as pl

from explorer.core.shapes import Batch, Defaults
from explorer.formats.files import File
from explorer.formats.timings import (
    buildkite_log,
    durations,
    gitlab_log,
    junit,
    otlp,
    run,
    table,
    vllm,
)
from explorer.formats.timings.table import CELLS

__all__ = ["CELLS", "NAME", "StoredJob", "from_rows", "of_job", "read", "recognises"]

NAME = (
    "tests as CSV, Parquet or JSON Lines (columns test, and seconds or outcome); JUnit XML; "
    "pytest-split durations; Knapsack's report; vLLM timings; OTLP JSON spans; Buildkite and "
    "GitLab job logs"
)


class _TimingsReader(Protocol):
    def recognises(self, file: File) -> bool: ...

    def rows(self, file: File) -> pl.LazyFrame: ...


_OF_JOBS: tuple[_TimingsReader, ...] = (otlp, buildkite_log, gitlab_log)
_READERS: tuple[_TimingsReader, ...] = (otlp, vllm, buildkite_log, gitlab_log, table, durations)


@dataclass(frozen=True)
class StoredJob:
    """The job that a report or a log came from, named as in the store."""

    pipeline: str
    build: str
    step: str
    queue: str | None = None
    shard: int | None = None
    attempt: int = 1


def recognises(file: File) -> bool:
    return junit.recognises(file) or any(reader.recognises(file) for reader in _READERS)


def read(files: Sequence[File], defaults: Defaults) -> Iterator[Batch]:
    reports = _reports(files)
    rows = run.joined(reports)
    if rows.head(1).collect().is_empty():
        raise files[0].error("it holds no test.")
    of_jobs = [
        report
        for report, file in zip(reports, files, strict=True)
        if any(reader.recognises(file) for reader in _OF_JOBS)
    ]
    yield replace(run.batch(rows, defaults, files), logs=run.logged_jobs(of_jobs, defaults))


def from_rows(file: File, rows: pl.LazyFrame, defaults: Defaults) -> Batch:
    """The batch of a table that has been parsed with CELLS."""
    return run.batch(run.joined([table.checked(file, rows)]), defaults, [file])


def of_job(files: Sequence[File], job: StoredJob) -> Batch:
    """One job's reports, or its log. A file that is neither is passed over.

    A log also gives the job's setup and phases, in a record that fills blanks of the service's own.
    """
    reports = _reports([file for file in files if recognises(file)])
    if not reports:
        return Batch()
    told = {name: pl.lit(value, run.ROWS[name]) for name, value in asdict(job).items()}
    rows = run.joined(reports).with_columns(**told).collect()
    logged = rows.filter(kind=run.JOB).tail(1)
    jobs = None if logged.is_empty() else logged.select(*told, "phases", "setup_seconds")
    return Batch(jobs=jobs, tests=run.batch(rows.lazy(), Defaults(), files).tests)


def _reports(files: Sequence[File]) -> list[pl.LazyFrame]:
    """Each file's rows, in the files' order."""
    of_junit = iter(junit.rows([file for file in files if junit.recognises(file)]))
    return [next(of_junit) if junit.recognises(file) else _rows(file) for file in files]


def _rows(file: File) -> pl.LazyFrame:
    return next(reader for reader in _READERS if reader.recognises(file)).rows(file)
