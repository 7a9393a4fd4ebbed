"""Where machine time and money went."""

import polars as pl

from explorer.runners.billing import JOB_COST_SQL
from explorer.runners.prices import PriceBook
from explorer.store.database import Connection

GROUPS = {
    "step": ("pipeline", "step"),
    "queue": ("queue",),
    "build": ("pipeline", "build"),
    "week": ("week",),
}


def register_prices(con: Connection, book: PriceBook) -> None:
    """Make the price book a table called `prices`, for this connection."""
    rows = [(queue, p.usd_per_hour, p.round_up_seconds) for queue, p in book.queues.items()]
    columns = {"queue": pl.String, "usd_per_hour": pl.Float64, "round_up_seconds": pl.Float64}
    con.register("prices", pl.DataFrame(rows, schema=columns, orient="row").to_arrow())


def spend(
    con: Connection, book: PriceBook, by: str, pipeline: str | None, build: str | None
) -> pl.DataFrame:
    """Finished jobs, failed and retried ones too, summed for each of `by` on each queue."""
    register_prices(con, book)
    keys = ", ".join(dict.fromkeys((*GROUPS[by], "queue")))
    return con.sql(
        f"""
        SELECT {keys}, count(duration_seconds) AS jobs, count(*) FILTER (attempt > 1) AS retried,
            coalesce(fsum(duration_seconds), 0) AS machine_seconds,
            fsum(wait_seconds) FILTER (duration_seconds IS NOT NULL) AS wait_seconds,
            fsum({JOB_COST_SQL}) AS cost_usd,
            coalesce(fsum(duration_seconds) FILTER (usd_per_hour IS NULL), 0) AS unpriced_seconds
        FROM (SELECT *, date_trunc('week', created_at)::DATE AS week FROM jobs)
        LEFT JOIN prices USING (queue)
        WHERE (duration_seconds IS NOT NULL OR attempt > 1) {_only(pipeline, build)}
        GROUP BY ALL ORDER BY ALL""",
        params=[value for value in (pipeline, build) if value is not None],
    ).pl()


def build_walls(con: Connection, pipeline: str | None, build: str | None) -> pl.DataFrame:
    """Each build's wall time, also without the jobs that a person started. Null if unfinished."""
    return con.sql(
        f"""
        WITH ends AS (
            SELECT build_id, min(coalesce(runnable_at, started_at)) AS first_at,
                max(finished_at) AS last_at,
                max(finished_at) FILTER (manual IS NOT true) AS last_automatic_at,
                bool_or(j.state IN ('waiting', 'running')) AS open,
                bool_and(finished_at IS NOT NULL OR duration_seconds IS NULL) AS timed
            FROM job_records j WHERE build_id IN (
                SELECT build_id FROM builds WHERE true {_only(pipeline, build)}
            ) GROUP BY ALL
        ),
        walls AS (
            SELECT *, CASE WHEN timed AND NOT coalesce(state = 'running', open, false)
                THEN epoch(coalesce(created_at, first_at)) END AS began
            FROM builds JOIN ends USING (build_id)
        )
        SELECT pipeline, build, created_at, state, trunk, epoch(last_at) - began AS wall_seconds,
            epoch(last_automatic_at) - began AS unaided_wall_seconds
        FROM walls""",
        params=[value for value in (pipeline, build) if value is not None],
    ).pl()


def _only(pipeline: str | None, build: str | None) -> str:
    given = (("pipeline", pipeline), ("build", build))
    return "".join(f" AND {column} = ?" for column, value in given if value is not None)
