"""Machine time that bought nothing. A job has one kind at most, so no second counts twice."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import numpy as np

from explorer.core.durations import DAYS_A_MONTH
from explorer.core.names import UNKNOWN_QUEUE
from explorer.model.arrays import Columns, Indexes, Mask, Names
from explorer.model.prices.billing import Bill
from explorer.model.prices.prices import PriceBook
from explorer.model.triage.causes import FAULT_REASONS, FAULT_STATUSES, FLAKY_BUILDS
from explorer.store import reports
from explorer.store.catalog import NEWEST_FIRST
from explorer.store.database import Connection
from explorer.store.duck import relation
from explorer.store.spend import JOB_COST, register_prices

MOST_BUILDS = 2_000  # of a pipeline; main's latest are read besides, to see how long a step is red
LONG_DAYS = 13  # from the first to the last of two weeks of nightly runs
LONG_RUNS = 3
LONG_UNDATED_RUNS = 10
INCIDENT_JOBS, INCIDENT_STEPS = 5, 3
INCIDENT_SECONDS = 300

_BUILDS = f"""
CREATE TEMP TABLE scope AS
WITH placed AS (
    SELECT *, row_number() OVER (ORDER BY {NEWEST_FIRST}) AS age,
        row_number() OVER (PARTITION BY trunk ORDER BY {NEWEST_FIRST}) AS own_age,
        coalesce(created_at >= max(created_at) OVER () - to_days($days), true) AS is_recent,
        CASE WHEN NOT trunk AND NOT coalesce(lead("commit") OVER pushes = "commit", false)
            THEN lead(created_at) OVER pushes END AS superseded_at,
        event = 'push' AND NOT trunk AND "commit" IS NOT NULL
            AND bool_or(event = 'pull_request') OVER (PARTITION BY "commit") AS is_duplicate
    FROM builds WHERE pipeline = $pipeline
    WINDOW pushes AS (
        PARTITION BY event, branch, pull_request ORDER BY created_at, number, build_id
    )
)
SELECT build_id, build, trunk, created_at, state AS build_state, superseded_at, is_duplicate,
    -age AS position, is_recent AND age <= {MOST_BUILDS} AS counted
FROM placed WHERE counted OR (trunk AND own_age <= {MOST_BUILDS})"""

_JOBS = f"""
CREATE TEMP TABLE spent AS
SELECT scope.*, s.step, queue, shard, shards, attempt, state, soft_failed, duration_seconds,
    setup_seconds, test_seconds, tests_failed, j.step AS label,
    sum(coalesce(wait_seconds, 0) + duration_seconds) OVER (shard_of ORDER BY attempt)
        AS ended_after_seconds,
    coalesce(finished_at, created_at + to_seconds(ended_after_seconds)) AS ended_at,
    state IN ('failed', 'timed_out') AS failed,
    state = 'failed' AND coalesce(
        exit_status IN {tuple(FAULT_STATUSES)} OR lower(failure_reason) IN {FAULT_REASONS}, false
    ) AS fault,
    attempt < max(attempt) OVER shard_of AS retried,
    arg_max(state, attempt) OVER shard_of = 'passed' AS ends_well
FROM job_records j JOIN scope USING (build_id)
JOIN steps s ON s.pipeline = $pipeline AND s.label = j.step
WINDOW shard_of AS (PARTITION BY build_id, j.step, queue, shard)
QUALIFY duration_seconds IS NOT NULL"""

# Most of the jobs that end on one queue within minutes fail, with no failed test. A commit that
# does not compile looks the same, except that its retries fail too.
_INCIDENTS = f"""
CREATE TEMP TABLE incidents AS
WITH with_failed_tests AS (
    SELECT build_id, step, attempt FROM results WHERE outcome = 'failed'
),
endings AS (
    SELECT *,
        -- Builds with no date are taken to be a year apart.
        coalesce(epoch(ended_at), position * 365 * 86400 + ended_after_seconds) AS moment,
        state = 'failed' AND coalesce(tests_failed, 0) = 0 AND NOT EXISTS (
            FROM with_failed_tests t
            WHERE (t.build_id, t.step, t.attempt) = (j.build_id, j.step, j.attempt)
        ) AS unexplained
    FROM spent j WHERE failed OR (state = 'passed' AND attempt = 1)
),
crowded AS (
    FROM endings
    WINDOW nearby AS (PARTITION BY queue ORDER BY moment
        RANGE BETWEEN {INCIDENT_SECONDS} PRECEDING AND {INCIDENT_SECONDS} FOLLOWING)
    QUALIFY unexplained AND count(*) FILTER (unexplained) OVER nearby
        >= greatest({INCIDENT_JOBS}, count(*) OVER nearby / 2)
),
numbered AS (
    SELECT *, count(*) FILTER (gap > {INCIDENT_SECONDS}) OVER (PARTITION BY queue ORDER BY moment)
        AS incident
    FROM (
        SELECT *, moment - lag(moment) OVER (PARTITION BY queue ORDER BY moment) AS gap FROM crowded
    )
)
SELECT build_id, label, queue, shard, attempt, incident FROM numbered
WINDOW together AS (PARTITION BY queue, incident)
QUALIFY count(DISTINCT step) OVER together >= {INCIDENT_STEPS}
    AND count(*) FILTER (ends_well OR fault) OVER together >= count(*) OVER together / 2"""

_JUDGED = f"""
CREATE TEMP TABLE parts AS
WITH jobs AS (
    SELECT * REPLACE (fault OR incident IS NOT NULL AS fault)
    FROM spent LEFT JOIN incidents USING (build_id, label, queue, shard, attempt)
),
main_runs AS (
    SELECT step, queue, position, build, created_at, bool_or(failed) AS red
    FROM jobs WHERE trunk AND NOT retried AND NOT fault GROUP BY ALL
    HAVING bool_or(failed) OR bool_and(state = 'passed')
),
-- A spell is a row of failures, with the pass that ends it.
spells AS (
    SELECT step, queue, min(position) AS first_position, arg_min(build, position) AS since_build,
        max(position) FILTER (NOT red) AS mended_position,
        any_value(build) FILTER (NOT red) AS mended_build
    FROM (
        SELECT *, count(*) FILTER (NOT red) OVER (PARTITION BY step, queue ORDER BY position DESC)
            AS spell
        FROM main_runs
    ) GROUP BY step, queue, spell
    HAVING count(*) FILTER (red) >= {LONG_RUNS} AND coalesce(
        max(created_at) FILTER (red) - min(created_at) >= INTERVAL '{LONG_DAYS * 24 - 1} hours',
        count(*) FILTER (red) >= {LONG_UNDATED_RUNS}
    )
),
flaky AS (
    SELECT step FROM jobs WHERE counted AND state = 'failed' AND ends_well AND NOT fault
    GROUP BY step HAVING count(DISTINCT build_id) >= {FLAKY_BUILDS}
),
reruns AS (
    SELECT build_id, step, queue AS on_queue, coalesce(shard, 1) AS shard, attempt,
        sum(rerun_seconds) AS seconds
    FROM results WHERE rerun_seconds > 0 GROUP BY ALL
),
job_reruns AS (
    SELECT build_id, step, queue, shard, attempt, sum(seconds) AS rerun_seconds FROM (
        SELECT r.*, min(j.queue) AS queue FROM reruns r JOIN spent j
        USING (build_id, step, shard, attempt)
        WHERE on_queue IN (j.queue, '{UNKNOWN_QUEUE}') GROUP BY ALL
    ) GROUP BY ALL
),
judged AS (
    SELECT j.*, since_build, mended_build, coalesce(rerun_seconds, 0) AS rerun_seconds,
        least(duration_seconds, coalesce(setup_seconds, least(
            known_setup_seconds,
            if(test_seconds <= duration_seconds, duration_seconds - test_seconds, NULL)
        ), 0)) AS own_setup_seconds,
        CASE WHEN is_duplicate THEN 'duplicate'
            WHEN state = 'canceled' OR build_state = 'canceled' THEN 'canceled'
            WHEN ended_at > superseded_at THEN 'superseded'
            WHEN incident IS NOT NULL THEN 'incident'
            WHEN state = 'timed_out' THEN 'timeout'
            WHEN failed AND NOT ends_well AND NOT fault AND since_build IS NOT NULL
                THEN if(soft_failed, 'soft_failing', 'failing')
            WHEN failed AND ends_well AND NOT fault AND j.step IN (FROM flaky) THEN 'flaky'
            WHEN retried THEN 'retry' END AS whole_kind,
        -- One shard's setup has to be paid.
        shards > 1 AND state = 'passed' AND row_number() OVER (
            PARTITION BY j.build_id, j.step, j.queue
            ORDER BY retried, duration_seconds DESC, j.shard
        ) > 1 AS is_extra
    FROM jobs j LEFT JOIN known_setups USING (step, queue)
    LEFT JOIN job_reruns USING (build_id, step, queue, shard, attempt)
    LEFT JOIN spells p ON (p.step, p.queue) = (j.step, j.queue) AND j.position >= first_position
        AND j.position < coalesce(mended_position, 0)
    WHERE counted
)
SELECT *, CASE WHEN whole_kind IS NOT NULL THEN whole_kind
        WHEN is_extra AND own_setup_seconds > duration_seconds / 2 THEN 'setup'
        WHEN rerun_seconds > 0 THEN 'flaky' END AS kind,
    CASE WHEN whole_kind IS NOT NULL THEN duration_seconds
        WHEN kind = 'setup' THEN own_setup_seconds
        ELSE least(rerun_seconds, duration_seconds) END AS seconds,
    if(whole_kind IS NULL, usd_per_hour / 3600 * seconds, {JOB_COST}) AS usd
FROM judged LEFT JOIN prices USING (queue)"""

# An incident is one row, whatever steps it met, and so are all the duplicate builds.
_GROUPS = """
SELECT kind, list(DISTINCT step ORDER BY step) AS steps, fsum(seconds) AS machine_seconds,
    fsum(usd) AS cost_usd,
    coalesce(fsum(seconds) FILTER (usd IS NULL), 0) AS unpriced_seconds, count(*) AS jobs,
    count(DISTINCT build_id) AS builds, arg_max(build, position) AS last_build,
    count(*) FILTER (fault) AS faults, count(*) FILTER (ends_well) AS recovered,
    list(DISTINCT queue ORDER BY queue) AS queues, arg_max(shards, position) AS shards,
    fsum(duration_seconds) AS job_seconds,
    fsum(least(seconds, epoch(ended_at - superseded_at))) AS late_seconds,
    -- A spell that is still going on comes before one that was mended.
    arg_max_null(since_build, (mended_build IS NULL, position, queue)) AS since_build,
    arg_max_null(mended_build, (mended_build IS NULL, position, queue)) AS mended_build
FROM parts WHERE kind IS NOT NULL AND seconds > 0
GROUP BY kind, CASE kind
    WHEN 'incident' THEN (queue, incident) WHEN 'duplicate' THEN ('', 0) ELSE (step, 0) END"""

_EACH_JOB = """
SELECT position, build_id, step, coalesce(kind, '') AS kind,
    coalesce(state = 'passed', false) AS passed,
    coalesce(NOT (trunk OR retried OR fault) AND (failed OR state = 'passed'), false) AS is_verdict,
    coalesce(failed AND since_build IS NULL, false) AS is_caught
FROM parts ORDER BY position, step, queue, shard, attempt"""

_TOTALS = """
SELECT (SELECT count(*) FROM scope WHERE counted) AS builds,
    (SELECT count(*) FROM scope WHERE counted AND trunk) AS trunk_builds,
    min(created_at) AS first_at, max(created_at) AS last_at,
    coalesce(fsum(duration_seconds), 0) AS machine_seconds
FROM spent WHERE counted"""


class Group(NamedTuple):
    """The wasted jobs of one kind and step."""

    kind: str
    steps: list[str]
    machine_seconds: float
    cost_usd: float | None
    unpriced_seconds: float
    jobs: int
    builds: int
    last_build: str
    faults: int  # jobs that lost their machine
    recovered: int  # jobs whose last attempt passed
    queues: list[str]
    shards: int
    job_seconds: float  # of the whole jobs, where only a part is waste
    late_seconds: float | None  # of superseded jobs, the part after the newer commit
    since_build: str | None  # where the default branch has failed the step for weeks
    mended_build: str | None

    @property
    def bill(self) -> Bill:
        usd, unpriced = self.cost_usd, self.unpriced_seconds
        return Bill(self.machine_seconds, usd or 0.0, unpriced, usd is not None, unpriced > 0)


@dataclass(frozen=True, eq=False)
class JudgedJobs(Columns):
    """Every finished one, oldest first."""

    position: Indexes
    build_id: Indexes
    step: Names
    kind: Names  # of waste, or blank
    passed: Mask
    is_verdict: Mask  # off the default branch, it was the last attempt and did not lose its machine
    is_caught: Mask  # it failed, and the default branch has not been failing it too


@dataclass(frozen=True, eq=False)
class Judged:
    """A pipeline's recent jobs."""

    groups: list[Group]
    jobs: JudgedJobs
    builds: int
    trunk_builds: int
    first_at: datetime | None
    last_at: datetime | None
    machine_seconds: float


def judged(
    con: Connection,
    book: PriceBook,
    pipeline: str,
    days: int,
    setups: Mapping[tuple[str, str], float],
) -> Judged:
    """Over the `days` up to the pipeline's latest build. `setups` are by step and queue."""
    register_prices(con, book)
    rows = ((*key, seconds) for key, seconds in setups.items())
    known = relation(rows, step="TEXT", queue="TEXT", known_setup_seconds="DOUBLE")
    con.execute(f"CREATE TEMP TABLE known_setups AS FROM {known}")
    con.execute(_BUILDS, {"pipeline": pipeline, "days": days})
    con.execute(_JOBS, {"pipeline": pipeline})
    results = reports.tests_by_attempt(con, "build_id IN (SELECT build_id FROM scope)")
    con.execute(f"""
        CREATE TEMP TABLE results AS
        SELECT build_id, step, queue, shard, attempt, outcome, rerun_seconds FROM {results}
        WHERE outcome = 'failed' OR rerun_seconds > 0""")
    con.execute(_INCIDENTS)
    con.execute(_JUDGED)
    groups = [Group(*row) for row in con.execute(_GROUPS).fetchall()]
    jobs = JudgedJobs(*map(np.asarray, con.execute(_EACH_JOB).fetchnumpy().values()))
    found = Judged(groups, jobs, *con.execute(_TOTALS).fetchall()[0])
    for table in ("known_setups", "scope", "spent", "results", "incidents", "parts"):
        con.execute(f"DROP TABLE {table}")
    return found


def most_failed_test(con: Connection, step: str, builds: tuple[int, ...]) -> tuple[str, int]:
    """The test that went wrong in the most of these builds, and in how many."""
    results = reports.tests(con, f"build_id IN (SELECT unnest('{list(map(int, builds))}'::INT[]))")
    query = f"""
        SELECT test, count(DISTINCT build_id) AS builds FROM {results}
        WHERE step = ? AND (outcome IN ('failed', 'flaky') OR rerun_seconds > 0)
        GROUP BY test ORDER BY builds DESC, test LIMIT 1"""
    rows = con.execute(query, [step]).fetchall()
    return rows[0] if rows else ("", 0)


def recent_seconds(con: Connection) -> list[tuple[str, str, float]]:
    """The machine time of each pipeline on each queue, in the store's last month."""
    return con.sql(f"""
        WITH recent AS (
            FROM builds
            QUALIFY coalesce(created_at >= max(created_at) OVER () - to_days({DAYS_A_MONTH}), true)
        )
        SELECT pipeline, queue, sum(duration_seconds) FROM job_records JOIN recent USING (build_id)
        WHERE duration_seconds IS NOT NULL GROUP BY ALL ORDER BY ALL""").fetchall()
