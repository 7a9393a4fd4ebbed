"""The test results that steps are planned from."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from explorer.core.names import UNKNOWN_QUEUE
from explorer.model.step.timings import RUNS_READ, Report
from explorer.store.catalog import NEWEST_FIRST
from explorer.store.database import Connection
from explorer.store.duck import frame
from explorer.store.runs import RECENT_BUILDS, RECENT_TRUNK_BUILDS

if TYPE_CHECKING:  # a step that has no test reports is answered without Polars
    import polars as pl


@dataclass(frozen=True)
class Source:
    """A name under which some of a step's tests were reported, and the shard that it tells."""

    pipeline: str
    name: str
    shard: int | None = None


@dataclass(frozen=True)
class Reported:
    """Where a step's tests are in the store.

    `builds` has the latest timed one on trunk first. Runs of only failures, or of pull requests,
    push out no others.
    """

    sources: tuple[Source, ...]
    builds: tuple[int, ...]
    timed: bool


# A build with no number comes right after those that the store had when it was imported.
_LAST_NUMBER = "coalesce(number, max(number) OVER ({} ORDER BY build_id), -1) AS last_number"
_NEWEST_REPORT_FIRST = "last_number DESC, created_at DESC NULLS FIRST, build_id DESC"

_BY_STEP = f"""
WITH recent AS (
    FROM builds QUALIFY row_number() OVER (
        PARTITION BY pipeline ORDER BY {NEWEST_FIRST}
    ) <= {RECENT_BUILDS} OR trunk AND row_number() OVER (
        PARTITION BY pipeline, trunk ORDER BY {NEWEST_FIRST}
    ) <= {RECENT_TRUNK_BUILDS}
),
held AS (
    FROM (
        SELECT build_id, step AS name, count(seconds) > 0 AS timed FROM test_records
        WHERE build_id IN (SELECT build_id FROM recent) GROUP BY ALL
    ) JOIN recent USING (build_id) JOIN report_names USING (pipeline, name)
),
sources AS (
    SELECT step_pipeline, step, list((pipeline, name, shard) ORDER BY first_id, name) AS sources
    FROM (
        SELECT step_pipeline, step, pipeline, name, shard, min(build_id) AS first_id
        FROM held GROUP BY ALL
    ) GROUP BY ALL
),
latest AS (
    SELECT *, row_number() OVER (
        PARTITION BY step_pipeline, step, timed, trunk ORDER BY {_NEWEST_REPORT_FIRST}
    ) AS age
    FROM (
        SELECT step_pipeline, step, build_id, trunk, created_at, bool_or(timed) AS timed,
            {_LAST_NUMBER.format("PARTITION BY step_pipeline, step")}
        FROM held GROUP BY step_pipeline, step, build_id, trunk, created_at, number
    ) QUALIFY age <= {RUNS_READ}
)
SELECT step_pipeline, step, any_value(sources), list(build_id ORDER BY timed DESC, trunk DESC, age),
    bool_or(timed)
FROM latest JOIN sources USING (step_pipeline, step) GROUP BY ALL ORDER BY step_pipeline, step"""


def by_step(con: Connection) -> dict[tuple[str, str], Reported]:
    """What recent builds reported, by pipeline and step."""
    return {
        (pipeline, step): Reported(tuple(Source(*each) for each in sources), tuple(builds), timed)
        for pipeline, step, sources, builds, timed in con.sql(_BY_STEP).fetchall()
    }


_ROWS = """(
    SELECT t.* REPLACE (coalesce(t.shard, named.shard) AS shard), b.build, b.trunk, b.number,
        b.created_at
    FROM test_records t JOIN builds b USING (build_id)
    JOIN (SELECT unnest($pipelines) AS pipeline, unnest($names) AS name,
        unnest($shards::INTEGER[]) AS shard) named
        ON named.pipeline = b.pipeline AND named.name = t.step
    WHERE t.build_id IN ({builds})
)"""


def _rows_of(sources: tuple[Source, ...], builds: tuple[int, ...]) -> tuple[str, dict[str, object]]:
    return _ROWS.format(builds=", ".join(map(str, builds)) or "NULL"), {
        "pipelines": [source.pipeline for source in sources],
        "names": [source.name for source in sources],
        "shards": [source.shard for source in sources],
    }


def reports(
    con: Connection, pipeline: str, step: str, sources: tuple[Source, ...], builds: tuple[int, ...]
) -> list[Report]:
    """What each of these builds reported of a step on each queue, newest first."""
    rows, params = _rows_of(sources, builds)
    query = f"""
        SELECT *, {_LAST_NUMBER.format("")} FROM (
            SELECT build, queue, max(build_id) AS build_id, list(DISTINCT build_id) AS build_ids,
                max(number) AS number, max(created_at) AS created_at, bool_and(trunk) AS trunk,
                count(DISTINCT test) FILTER (kind <> 'setup') AS tests,
                count(seconds) FILTER (kind <> 'setup') > 0 AS timed,
                count(*) FILTER (outcome = 'passed') > 0 AS passes,
                count(*) FILTER (outcome = 'failed') > 0 AS failures,
                coalesce(list(DISTINCT shard) FILTER (shard IS NOT NULL), []) AS shards,
                max(message) FILTER (kind = 'setup') AS gap
            FROM {rows} GROUP BY build, queue
        ) ORDER BY {_NEWEST_REPORT_FIRST}, queue"""
    found = frame(con.sql(query, params=params))
    jobs = _jobs(con, pipeline, step, found["build"].to_list())
    return [_report(row, jobs) for row in found.iter_rows(named=True)]


def _jobs(con: Connection, pipeline: str, step: str, builds: list[str]) -> pl.DataFrame:
    query = """
        SELECT build, queue, shard, shards, state, duration_seconds FROM jobs
        WHERE pipeline = $pipeline AND step = $step AND build_id IN (
            SELECT build_id FROM builds WHERE pipeline = $pipeline AND build IN $builds::VARCHAR[]
        )
        QUALIFY attempt = max(attempt) OVER (PARTITION BY build_id, queue, shard) ORDER BY shard"""
    return frame(con.sql(query, params={"pipeline": pipeline, "step": step, "builds": builds}))


def _report(row: dict[str, Any], jobs: pl.DataFrame) -> Report:
    jobs, queue = jobs.filter(build=row["build"]), row["queue"]
    if queue == UNKNOWN_QUEUE and jobs["queue"].n_unique() == 1:
        queue = jobs["queue"][0]
    jobs = jobs.filter(queue=queue)
    return Report(
        build=row["build"],
        key=(tuple(sorted(row["build_ids"])), row["queue"]),
        queue=queue,
        created_at=row["created_at"],
        trunk=row["trunk"],
        tests=row["tests"],
        timed=row["timed"],
        passes=row["passes"],
        failures=row["failures"],
        shards=tuple(sorted(row["shards"])),
        log_gap=row["gap"],
        job_shards=max(jobs["shards"], default=None),
        job_states=tuple(jobs["state"]),
        job_seconds=tuple(jobs["duration_seconds"]),
    )


def results(con: Connection, sources: tuple[Source, ...], chosen: list[Report]) -> pl.DataFrame:
    """The rows of these reports. `run` is a report's index among them."""
    runs = [
        {"build_id": build_id, "queue": report.key[1], "run": index}
        for index, report in enumerate(chosen)
        for build_id in report.key[0]
    ]
    rows, params = _rows_of(sources, tuple(build for each in chosen for build in each.key[0]))
    query = f"""
        SELECT run, shard, attempt, command, test, file, kind, "position", outcome, seconds,
            rerun_seconds, shared
        FROM {rows} JOIN (SELECT unnest($runs, recursive := true)) USING (build_id, queue)"""
    return frame(con.sql(query, params={**params, "runs": runs}))


def ran_under(
    con: Connection, builds: tuple[int, ...], tests: list[str]
) -> list[tuple[int, str, list[str]]]:
    """Those of `tests` that these builds ran, by build and by the name that reported them."""
    query = f"""
        SELECT build_id, step, list(DISTINCT test) FROM test_records
        WHERE build_id IN ({", ".join(map(str, builds)) or "NULL"})
            AND test IN (SELECT unnest(from_json(?, '["VARCHAR"]')))
            AND outcome IS DISTINCT FROM 'skipped' GROUP BY ALL"""
    return con.sql(query, params=[json.dumps(tests)]).fetchall()
