"""The test results that steps are planned from."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from explorer.core.names import UNKNOWN_QUEUE
from explorer.model.step.timings import RUNS_READ, Report
from explorer.store.catalog import NEWEST_FIRST
from explorer.store.database import Connection
from explorer.store.duck import frame
from explorer.store.reports import in_builds, tests, tests_by_attempt
from explorer.store.runs import RECENT_BUILDS, RECENT_TRUNK_BUILDS

if TYPE_CHECKING:  # a step that has no test reports is answered without Polars
    import polars as pl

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
stored AS (
    SELECT build_id, step AS reported_as, count(seconds) > 0 AS timed FROM test_records
    WHERE build_id IN (SELECT build_id FROM recent) GROUP BY ALL
),
held AS {in_builds("stored")},
latest AS (
    SELECT *, row_number() OVER (
        PARTITION BY pipeline, step, timed, trunk ORDER BY {_NEWEST_REPORT_FIRST}
    ) AS age
    FROM (
        SELECT pipeline, step, build_id, trunk, created_at, bool_or(timed) AS timed,
            {_LAST_NUMBER.format("PARTITION BY pipeline, step")}
        FROM held GROUP BY pipeline, step, build_id, trunk, created_at, number
    ) QUALIFY age <= {RUNS_READ}
)
SELECT pipeline, step, list(build_id ORDER BY timed DESC, trunk DESC, age), bool_or(timed)
FROM latest GROUP BY ALL ORDER BY pipeline, step"""

_REPORTS = f"""
WITH told AS (
    SELECT build, queue, build_id, try_cast(build AS BIGINT) AS number,
        max(created_at) AS created_at, bool_and(trunk) AS trunk,
        count(DISTINCT test) FILTER (kind <> 'setup') AS tests,
        count(seconds) FILTER (kind <> 'setup') > 0 AS timed,
        count(*) FILTER (outcome = 'passed') > 0 AS passes,
        count(*) FILTER (outcome = 'failed') > 0 AS failures,
        list(DISTINCT shard) FILTER (shard IS NOT NULL) AS shards,
        max(message) FILTER (kind = 'setup') AS gap
    FROM {{rows}} WHERE pipeline = $pipeline AND step = $step GROUP BY build, queue, build_id
),
ran AS (
    SELECT build, queue, max(shards) AS job_shards, list(state ORDER BY shard) AS states,
        list(duration_seconds ORDER BY shard) AS times,
        count(*) OVER (PARTITION BY build) = 1 AS is_only_queue
    FROM (
        FROM jobs WHERE pipeline = $pipeline AND step = $step
            AND build_id IN (SELECT build_id FROM told)
        QUALIFY attempt = max(attempt) OVER (PARTITION BY build_id, queue, shard)
    ) GROUP BY build, queue
)
SELECT t.build, build_id, t.queue, shards, states, times, gap, job_shards,
    coalesce(r.queue, t.queue), created_at, trunk, tests, timed, passes, failures
FROM (SELECT *, {_LAST_NUMBER.format("")} FROM told) t LEFT JOIN ran r ON t.build = r.build
    AND (t.queue = r.queue OR t.queue = '{UNKNOWN_QUEUE}' AND is_only_queue)
ORDER BY {_NEWEST_REPORT_FIRST}, t.queue"""


class Reported(NamedTuple):
    """The builds that have a step's tests, the latest timed one on trunk first.

    Runs of only failures, or of pull requests, push out no others.
    """

    builds: tuple[int, ...]
    timed: bool


def by_step(con: Connection) -> dict[tuple[str, str], Reported]:
    """What recent builds reported, by pipeline and step."""
    rows = con.execute(_BY_STEP).fetchall()
    return {(pipeline, step): Reported(tuple(ids), timed) for pipeline, step, ids, timed in rows}


def _only(builds: Iterable[int]) -> str:
    return f"build_id IN ({', '.join(map(str, builds)) or 'NULL'})"


def reports(con: Connection, pipeline: str, step: str, builds: tuple[int, ...]) -> list[Report]:
    """What each of these builds reported of a step on each queue, newest first."""
    query = _REPORTS.format(rows=tests(con, _only(builds)))
    rows = con.execute(query, {"pipeline": pipeline, "step": step}).fetchall()
    return [
        Report(
            build,
            (build_id, queue),
            *facts,
            shards=tuple(sorted(shards or ())),
            log_gap=gap,
            job_shards=job_shards,
            job_states=tuple(states or ()),
            job_seconds=tuple(times or ()),
        )  # type: ignore[misc]
        for build, build_id, queue, shards, states, times, gap, job_shards, *facts in rows
    ]


def results(con: Connection, pipeline: str, step: str, chosen: Sequence[Report]) -> "pl.DataFrame":
    """The rows of these reports. `run` is a report's index among them."""
    runs = [
        {"build_id": report.key[0], "queue": report.key[1], "run": index}
        for index, report in enumerate(chosen)
    ]
    query = f"""
        SELECT run, shard, attempt, command, test, file, kind, "position", outcome, seconds,
            rerun_seconds, shared
        FROM {tests_by_attempt(con, _only(report.key[0] for report in chosen))}
        JOIN (SELECT unnest($runs, recursive := true)) USING (build_id, queue)
        WHERE pipeline = $pipeline AND step = $step"""
    return frame(con.sql(query, params={"pipeline": pipeline, "step": step, "runs": runs}))


def steps_running(
    con: Connection, pipeline: str, builds: Mapping[str, int], names: list[str]
) -> list[tuple[str, str]]:
    """Each of these tests with each step that ran it, in the build that is given for that step."""
    query = f"""
        SELECT DISTINCT test, step, build_id FROM {tests(con, _only(builds.values()))}
        WHERE test IN (SELECT unnest(from_json($tests, '["VARCHAR"]')))
            AND pipeline = $pipeline AND outcome IS DISTINCT FROM 'skipped'"""
    rows = con.execute(query, {"pipeline": pipeline, "tests": json.dumps(names)}).fetchall()
    return [(test, step) for test, step, build_id in rows if builds.get(step) == build_id]
