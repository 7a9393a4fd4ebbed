"""Test results and timings. One reader takes them all, since one import is one run."""

from collections.abc import Iterator, Sequence
from importlib import import_module
from types import ModuleType

import polars as pl

from explorer.core.shapes import Batch, Defaults, conform
from explorer.formats.batches import Row
from explorer.formats.files import File
from explorer.formats.timings import buildkite_log, durations, gitlab_log, junit, run, table

NAME = (
    "tests as CSV, Parquet or JSON Lines (columns test, and seconds or outcome); JUnit XML; "
    "pytest-split durations; Knapsack's report; vLLM timings; OTLP JSON spans; Buildkite and "
    "GitLab job logs"
)

# The readers of JSON, by the keys that mark it. They load pydantic, so they wait until needed.
_BY_KEYS = {"resourceSpans": "otlp", "files observedMs": "vllm", "files stepKey": "vllm"}
_READERS = (junit, buildkite_log, gitlab_log, table, durations)
_JOB_KEY = ("pipeline", "build", "step", "queue", "shard", "attempt")


def recognises(file: File) -> bool:
    return _reader(file) is not None


def read(files: Sequence[File], defaults: Defaults) -> Iterator[Batch]:
    reports = _reports(files)
    if all(report.head(1).collect().is_empty() for report in reports):
        raise files[0].error("it holds no test.")
    yield run.batch(reports, defaults, files)


def of_job(files: Sequence[File], job: Row) -> Batch:
    """One job's reports, or its log. A file that is neither is passed over.

    A log also gives the job's setup and phases, in a record that fills blanks of the service's own.
    """
    told = {name: pl.lit(job.get(name), run.ROWS[name]) for name in _JOB_KEY}
    reports = [conform(report, run.ROWS).with_columns(**told) for report in _reports(files)]
    if not reports:
        return Batch()
    logged = pl.concat(reports).filter(kind=run.JOB).tail(1).collect()
    jobs = None if logged.is_empty() else logged.select(*told, "phases", "setup_seconds")
    return Batch(jobs=jobs, tests=run.batch(reports, Defaults(), files).tests)


def _reader(file: File) -> ModuleType | None:
    for keys, name in _BY_KEYS.items():
        if file.has_keys(*keys.split()):
            return import_module(f"{__name__}.{name}")
    return next((reader for reader in _READERS if reader.recognises(file)), None)


def _reports(files: Sequence[File]) -> list[pl.LazyFrame]:
    """The rows of each file that has a reader, in order. JUnit's are read together."""
    of_junit = iter(junit.rows([file for file in files if junit.recognises(file)]))
    known = [(reader, file) for file in files if (reader := _reader(file))]
    return [next(of_junit) if reader is junit else reader.rows(file) for reader, file in known]
