"""How long each push to a pull request took to go green."""

from typing import NamedTuple

from explorer.store.database import Connection
from explorer.store.spend import IS_PULL_REQUEST, Selection

# Without a commit, a branch's builds this close together are one push's, until a pipeline repeats.
_ONE_PUSH = "INTERVAL 10 MINUTE"
_SHARD = "build_id, step, queue, shard"

_PUSHES = f"""
WITH requested AS (
    SELECT *, coalesce(pull_request, branch, 'build ' || build_id) AS change,
        created_at - lag(created_at) OVER (PARTITION BY change ORDER BY created_at) AS gap
    FROM builds WHERE {IS_PULL_REQUEST} AND created_at IS NOT NULL
),
bursts AS (
    SELECT *,
        count(*) FILTER (gap > {_ONE_PUSH}) OVER (PARTITION BY change ORDER BY created_at) AS burst
    FROM requested
),
pushed AS (
    SELECT build_id, pipeline, state, created_at, coalesce("commit", concat_ws(' ', change, burst,
        row_number() OVER (PARTITION BY change, burst, pipeline ORDER BY created_at))) AS push,
        build_id IN (SELECT build_id FROM chosen) AS is_chosen
    FROM bursts
),
tries AS NOT MATERIALIZED (
    SELECT *, state IS NULL OR state = 'passed' OR soft_failed IS true AS ok FROM job_records
    WHERE coalesce(state, '') NOT IN ('skipped', 'blocked') AND build_id IN (
        SELECT build_id FROM pushed QUALIFY bool_or(is_chosen) OVER (PARTITION BY push)
    )
),
-- Few jobs are tried twice, and grouping all the others by shard too would take most of the time.
retries AS (FROM tries WHERE attempt > 1),
-- A flake is a job that failed and then passed. It was due when its first attempt would have.
retried AS (
    SELECT build_id, step, max(finished_at) AS ended, min(runnable_at) AS runnable,
        arg_max(ok, attempt) AS passed,
        passed AND bool_or(state IN ('failed', 'timed_out')) AND count(*) > 1 AS flaked,
        if(flaked, min(started_at) + arg_max(finished_at - started_at, attempt), ended) AS due
    FROM tries SEMI JOIN retries USING ({_SHARD}) GROUP BY {_SHARD}
),
mended AS (
    SELECT build_id, max(ended) AS mended_at, max(due) AS mended_due, list(DISTINCT step) AS flaky
    FROM retried WHERE flaked GROUP BY build_id
),
ends AS (
    SELECT build_id, max(ended) AS ended, bool_and(passed) AS all_passed,
        max(if(runnable >= mended_at, ended - (mended_at - mended_due), due)) AS due
    FROM (
        SELECT build_id, ended, runnable, passed, due FROM retried
        UNION ALL
        SELECT build_id, finished_at, runnable_at, ok, finished_at
        FROM tries ANTI JOIN retries USING ({_SHARD})
    ) LEFT JOIN mended USING (build_id) GROUP BY build_id
),
ran AS (
    SELECT *, coalesce(state = 'passed', all_passed) AS passed,
        coalesce(state = 'failed', NOT all_passed) AS failed
    FROM pushed JOIN ends USING (build_id) LEFT JOIN mended USING (build_id)
),
-- A pipeline is green with its first build that passed, which a failed one may have preceded.
pipelines AS (
    SELECT push, min(created_at) AS pushed_at, min(ended) FILTER (passed) AS ended,
        least(min(due) FILTER (passed), min(created_at) FILTER (failed)
            + arg_min(due - created_at, ended) FILTER (passed)) AS due,
        arg_min(flaky, ended) FILTER (passed) AS flaky, bool_or(is_chosen) AS is_chosen
    FROM ran GROUP BY push, pipeline
)
SELECT strftime(min(pushed_at), '%Y-%m'),
    if(count(ended) = count(*), epoch(max(ended) - min(pushed_at)), NULL),
    epoch(max(ended) - least(max(due), max(ended))), flatten(list(flaky))
FROM pipelines GROUP BY push HAVING bool_or(is_chosen) ORDER BY min(pushed_at), push"""


class Push(NamedTuple):
    month: str
    green_seconds: float | None  # None if one of its pipelines never passed
    flaky_seconds: float  # the part of that which reruns added
    flaky_steps: list[str]


def pushes(con: Connection, chosen: Selection) -> list[Push]:
    """Those that have one of the chosen builds, each with the builds of all its pipelines."""
    rows = con.execute(f"WITH chosen AS {chosen.sql} FROM ({_PUSHES})").fetchall()
    return [Push(*row) for row in rows]
