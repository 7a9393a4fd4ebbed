"""Which steps and queues have really run, for the audit of a pipeline's definition."""

from explorer.store.catalog import NEWEST_FIRST
from explorer.store.database import Connection
from explorer.store.runs import RECENT, RECENT_BUILDS


def steps(con: Connection, pipeline: str) -> dict[str, int]:
    """For each step that ran to an end in a recent build, how many of its jobs timed out."""
    query = f"""
        SELECT s.step, count(*) FILTER (state = 'timed_out')
        FROM job_records j JOIN steps s ON s.pipeline = $pipeline AND s.label = j.step
        WHERE build_id IN (SELECT build_id FROM {RECENT}) AND duration_seconds IS NOT NULL
        GROUP BY ALL"""
    return dict(con.sql(query, params={"pipeline": pipeline}).fetchall())


def queues(con: Connection, pipeline: str) -> set[str]:
    """The queues that a job ran to an end on, in a recent build of this or any other pipeline."""
    query = f"""
        SELECT DISTINCT queue FROM job_records WHERE duration_seconds IS NOT NULL AND build_id IN (
            SELECT build_id FROM {RECENT} UNION (
                SELECT build_id FROM builds QUALIFY
                row_number() OVER (PARTITION BY pipeline ORDER BY {NEWEST_FIRST}) <= {RECENT_BUILDS}
            )
        )"""
    return {queue for (queue,) in con.sql(query, params={"pipeline": pipeline}).fetchall()}
