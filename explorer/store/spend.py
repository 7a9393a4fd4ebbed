"""Where machine time and money went."""

from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from explorer.model.prices.billing import BILLED_SECONDS_SQL, JOB_COST_SQL
from explorer.model.prices.prices import PriceBook
from explorer.store.database import Connection, among
from explorer.store.duck import frame, literal, relation

if TYPE_CHECKING:
    import polars as pl

GROUPS = {
    "step": ("pipeline", "step"),
    "queue": ("queue",),
    "build": ("pipeline", "build"),
    "week": ("week",),
    "month": ("month",),
    "branch": ("branch",),
}

# The view `jobs` with each job's cost. It needs `register_prices`.
PRICED_JOBS = f"""
    SELECT j.*, {JOB_COST_SQL} AS cost_usd FROM store.main.jobs j LEFT JOIN prices USING (queue)"""

# Where a source does not tell the trigger, a build off the default branch is taken for one.
IS_PULL_REQUEST = "(pull_request IS NOT NULL OR coalesce(event = 'pull_request', NOT trunk))"


@dataclass(frozen=True)
class Selection:
    """Which builds a question covers. None stands for any."""

    pipeline: str | None = None
    build: str | None = None
    branch: str | None = None
    event: str | None = None
    pull_requests: bool = False
    since: datetime | None = None
    before: datetime | None = None

    @property
    def sql(self) -> str:
        """The chosen rows of `builds`, as a relation."""
        tests = {
            "pipeline =": self.pipeline,
            "build =": self.build,
            "branch =": self.branch,
            "event =": self.event,
            "created_at >=": self.since,
            "created_at <": self.before,
        }
        conditions = [f"{test} {literal(str(v))}" for test, v in tests.items() if v is not None]
        if self.pull_requests:
            conditions.append(IS_PULL_REQUEST)
        return f"(FROM builds WHERE {' AND '.join(conditions) or 'true'})"


def register_prices(con: Connection, book: PriceBook) -> None:
    """Make the price book a table called `prices`, for this connection."""
    rows = [(q, book.of(q).usd_per_hour, book.of(q).round_up_seconds) for q in book.queues]
    prices = relation(rows, queue="TEXT", usd_per_hour="DOUBLE", round_up_seconds="DOUBLE")
    con.execute(f"CREATE OR REPLACE TEMP TABLE prices AS FROM {prices}")


def jobs(con: Connection, book: PriceBook, chosen: Selection) -> "pl.DataFrame":
    register_prices(con, book)
    query = f"""
        FROM ({PRICED_JOBS}) WHERE {among(con, chosen.sql)}
        ORDER BY created_at, build_id, step, queue, shard, attempt"""
    return frame(con.sql(query))


def spend(con: Connection, book: PriceBook, by: str, chosen: Selection) -> "pl.DataFrame":
    """Finished jobs, failed and retried ones too, summed for each of `by`, queue and month."""
    register_prices(con, book)
    keys = ", ".join(dict.fromkeys((*GROUPS[by], "queue", "month")))
    query = f"""
        SELECT {keys}, count(duration_seconds) AS jobs, count(*) FILTER (attempt > 1) AS retried,
            coalesce(fsum(duration_seconds), 0) AS machine_seconds,
            fsum(wait_seconds) FILTER (duration_seconds IS NOT NULL) AS wait_seconds,
            fsum(cost_usd) AS cost_usd,
            coalesce(fsum(duration_seconds) FILTER (cost_usd IS NULL), 0) AS unpriced_seconds,
            coalesce(fsum({BILLED_SECONDS_SQL}), 0) / 60 AS billed_minutes
        FROM (
            SELECT *, {JOB_COST_SQL} AS cost_usd, date_trunc('week', created_at)::DATE AS week,
                date_trunc('month', coalesce(started_at, created_at)) AS month
            FROM jobs LEFT JOIN prices USING (queue)
        )
        WHERE (duration_seconds IS NOT NULL OR attempt > 1) AND {among(con, chosen.sql)}
        GROUP BY ALL"""
    in_words = f"SELECT * REPLACE (strftime(month, '%Y-%m') AS month) FROM ({query}) ORDER BY ALL"
    return frame(con.sql(in_words))


def build_walls(con: Connection, chosen: Selection) -> "pl.DataFrame":
    query = f"""
        SELECT pipeline, build, created_at, state, trunk, wall_seconds, wall_with_manual_seconds,
            wall_seconds AS unaided_wall_seconds
        FROM builds JOIN ({_walls(among(con, chosen.sql))}) USING (build_id)"""
    return frame(con.sql(query))


def _walls(condition: str) -> str:
    """Each build's wall time, null while it runs. A job is set off by the last to end before it."""
    return f"""
        WITH RECURSIVE own AS (
            SELECT build_id, state, manual, duration_seconds, finished_at,
                coalesce(runnable_at, started_at) AS runnable_at
            FROM store.main.job_records WHERE {condition}
        ),
        touched AS (FROM own WHERE build_id IN (SELECT build_id FROM own WHERE manual)),
        causes AS MATERIALIZED (
            SELECT j.build_id, j.finished_at, earlier.finished_at AS cause
            FROM touched j ASOF JOIN touched earlier ON j.build_id = earlier.build_id
                AND j.runnable_at + INTERVAL 1 SECOND >= earlier.finished_at
        ),
        by_hand AS (
            SELECT build_id, finished_at FROM touched WHERE manual
            UNION
            SELECT c.build_id, c.finished_at FROM causes c
            JOIN by_hand h ON (h.build_id, h.finished_at) = (c.build_id, c.cause)
        ),
        ends AS (
            SELECT own.build_id, min(runnable_at) AS first_at, max(own.finished_at) AS last_at,
                max(own.finished_at) FILTER (by_hand.build_id IS NULL) AS last_automatic_at,
                bool_or(state IN ('waiting', 'running')) AS open,
                bool_and(own.finished_at IS NOT NULL OR duration_seconds IS NULL) AS timed
            FROM own LEFT JOIN by_hand USING (build_id, finished_at) GROUP BY ALL
        )
        SELECT build_id, epoch(last_at - began) AS wall_with_manual_seconds,
            epoch(coalesce(last_automatic_at, last_at - (first_at - began)) - began) AS wall_seconds
        FROM (
            SELECT *, CASE WHEN timed AND NOT coalesce(state = 'running', open, false)
                THEN coalesce(created_at, first_at) END AS began
            FROM store.main.build_records JOIN ends USING (build_id)
        )"""


# The view `builds` with each build's wall time.
TIMED_BUILDS = f"""
    SELECT b.*, wall_seconds
    FROM store.main.builds b LEFT JOIN ({_walls("true")}) USING (build_id)"""


def undated_builds(con: Connection, chosen: Selection) -> int:
    query = f"SELECT count(*) FROM {chosen.sql} WHERE created_at IS NULL"
    return int(con.sql(query).fetchall()[0][0])


def values_of(con: Connection, column: str, pipeline: str | None) -> list[str]:
    """The branches or events that builds have had, the most frequent first."""
    rows = con.sql(f"""
        SELECT {column} FROM {Selection(pipeline).sql} WHERE {column} IS NOT NULL
        GROUP BY {column} ORDER BY count(*) DESC, {column}""").fetchall()
    return [value for (value,) in rows]
