"""How long jobs take to pass, and which of them timed out.

GitHub ends a job at its time limit as cancelled. Such a job timed out if it reached a limit that is
known. Otherwise the sign is a round length that repeats, with nothing else to explain it.
"""

from typing import NamedTuple

from explorer.core.groups import grouped
from explorer.model.timeouts import Passes
from explorer.store import journal
from explorer.store.database import Connection
from explorer.store.runs import RECENT

DEFAULT_LIMIT_SECONDS = 6 * 3_600
CLOCK_SLACK_SECONDS = 2
LOOK_BACK_DAYS = 14  # for a longer job that passed, which shows that there was no such limit
CANCEL_SECONDS = 120  # from a newer run's start, or a sibling's failure, to the end that it causes

_FIND = f"""
CREATE OR REPLACE TEMP TABLE timeouts AS
WITH runs AS (
    FROM build_records WHERE service = 'github' AND pipeline IN (SELECT pipeline FROM touched)
),
ended AS (
    SELECT j.*, pipeline, branch, runs.created_at FROM job_records j JOIN runs USING (build_id)
    WHERE exact AND duration_seconds IS NOT NULL
),
canceled AS (
    SELECT *, duration_seconds + {CLOCK_SLACK_SECONDS} AS seconds,
        floor(seconds / 60) * 60 AS limit_seconds
    FROM ended WHERE state IN ('canceled', 'timed_out') AND failure_reason IS NULL
),
passes AS (
    SELECT pipeline, step, started_at::DATE AS day, max(duration_seconds) AS longest
    FROM ended WHERE state = 'passed' GROUP BY ALL
),
unexplained AS (
    SELECT c.* FROM canceled c
    ASOF LEFT JOIN runs newer ON (newer.pipeline, newer.branch) = (c.pipeline, c.branch)
        AND newer.created_at <= c.finished_at
    WHERE limit_seconds > 0 AND NOT coalesce(
        newer.created_at > greatest(c.created_at, c.finished_at - to_seconds({CANCEL_SECONDS})),
        false
    ) AND NOT EXISTS (
        FROM ended sibling WHERE sibling.build_id = c.build_id AND sibling.state = 'failed'
            AND c.finished_at - sibling.finished_at
                BETWEEN to_seconds(0) AND to_seconds({CANCEL_SECONDS})
    ) AND NOT EXISTS (
        FROM passes p WHERE (p.pipeline, p.step) = (c.pipeline, c.step)
            AND c.started_at::DATE - p.day BETWEEN 0 AND {LOOK_BACK_DAYS}
            AND p.longest > c.limit_seconds + 60
    )
),
repeated AS (
    -- The rounder the limit, the fewer builds it takes to believe it.
    FROM unexplained
    QUALIFY count(DISTINCT build_id) OVER (PARTITION BY pipeline, step, limit_seconds) >= CASE
        WHEN limit_seconds = {DEFAULT_LIMIT_SECONDS} THEN 1
        WHEN limit_seconds % 300 = 0 THEN 2 ELSE 3 END
)
SELECT DISTINCT build_id, step, queue, shard, attempt FROM (
    FROM repeated UNION ALL BY NAME FROM canceled WHERE seconds >= timeout_seconds
) WHERE state = 'canceled'"""


def mark(con: Connection, import_id: int | None) -> None:
    """In the pipelines just `touched`. A new timeout may be what shows an older one to be one."""
    if not con.sql("""
        FROM touched WHERE service = 'github' AND (state = 'canceled' OR build_id IN (
            SELECT build_id FROM job_records WHERE state IN ('canceled', 'timed_out')
        )) LIMIT 1""").fetchall():
        return
    con.execute(_FIND)
    journal.keep_rows(con, import_id, "job_records", "timeouts", "job_records")
    con.execute("""
        UPDATE job_records SET state = 'timed_out'
        WHERE (build_id, step, queue, shard, attempt) IN (FROM timeouts);
        -- A run that a timeout ended is cancelled too, though nobody cancelled it.
        CREATE OR REPLACE TEMP TABLE failed_runs AS
        SELECT build_id FROM build_records WHERE service = 'github' AND state = 'canceled'
            AND build_id IN (SELECT build_id FROM job_records WHERE state = 'timed_out')""")
    journal.keep_rows(con, import_id, "build_records", "failed_runs", "build_records")
    con.execute("UPDATE build_records SET state = 'failed' WHERE build_id IN (FROM failed_runs)")


def passes(con: Connection, pipeline: str) -> dict[str, list[Passes]]:
    """By step, from every build that the store has: one slow pass a month is what matters."""
    query = """
        SELECT step, queue, shards, count(DISTINCT build_id), max(duration_seconds) FROM jobs
        WHERE pipeline = ? AND state = 'passed' AND duration_seconds IS NOT NULL
        GROUP BY ALL ORDER BY ALL"""
    rows = con.execute(query, [pipeline]).fetchall()
    return grouped((row[0], Passes(*row)) for row in rows)


class Endings(NamedTuple):
    queues: list[str]
    timed_out: int
    canceled_seconds: list[float]

    def stopped_at(self, timeout_seconds: float) -> int:
        return self.timed_out + sum(each >= timeout_seconds for each in self.canceled_seconds)


def endings(con: Connection, pipeline: str) -> dict[str, Endings]:
    """For each step that ran to an end in a recent build."""
    query = f"""
        SELECT step, list(DISTINCT queue), count(*) FILTER (state = 'timed_out'),
            coalesce(list(duration_seconds) FILTER (state = 'canceled'), [])
        FROM jobs WHERE build_id IN (SELECT build_id FROM {RECENT}) AND duration_seconds IS NOT NULL
        GROUP BY ALL"""
    rows = con.execute(query, {"pipeline": pipeline}).fetchall()
    return {step: Endings(*rest) for step, *rest in rows}
