"""Builds that were put together row by row, as batches for the store."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import polars as pl

from explorer.core.shapes import BUILDS, JOBS, TESTS, Batch, conform

JOBS_PER_BATCH = 20_000

Row = dict[str, Any]


@dataclass(frozen=True)
class BuildRows:
    """One build in the store's shapes. Its jobs and tests take their pipeline and build from it."""

    row: Row
    jobs: list[Row]
    tests: list[pl.DataFrame] = field(default_factory=list)
    unavailable_files: list[str] = field(default_factory=list)  # a later sync may get them

    def ended_since(self, moment: datetime = datetime.min) -> list[Row]:
        ran = (job for job in self.jobs if job["duration_seconds"] is not None)
        return [job for job in ran if job["finished_at"] and job["finished_at"] >= moment]


def batch_of(builds: list[BuildRows]) -> Batch:
    rows, jobs, tests = [], [], []
    for build in builds:
        key = {name: build.row[name] for name in ("pipeline", "build")}
        rows.append(build.row)
        jobs += [job | key for job in build.jobs]
        named = [pl.lit(value, pl.String).alias(name) for name, value in key.items()]
        tests += [conform(frame.with_columns(named), TESTS) for frame in build.tests]
    return Batch(
        builds=pl.DataFrame(rows, schema=BUILDS),
        jobs=pl.DataFrame(jobs, schema=JOBS),
        tests=pl.concat(tests) if tests else None,
    )


def in_batches(builds: Iterable[BuildRows]) -> Iterator[list[BuildRows]]:
    group: list[BuildRows] = []
    jobs = 0
    for build in builds:
        group.append(build)
        jobs += len(build.jobs)
        if jobs >= JOBS_PER_BATCH:
            yield group
            group, jobs = [], 0
    yield group
