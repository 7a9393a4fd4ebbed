"""Which steps and queues have really run, for the audit of a pipeline's definition."""

from typing import NamedTuple

from explorer.store.catalog import NEWEST_FIRST
from explorer.store.database import Connection
from explorer.store.runs import RECENT, RECENT_BUILDS


class Endings(NamedTuple):
    timed_out: int
    canceled_seconds: list[float]  # GitHub reports a job that timed out as cancelled


def steps(con: Connection, pipeline: str) -> dict[str, Endings]:
    """For each step that ran to an end in a recent build."""
    query = f"""
        SELECT s.step, count(*) FILTER (state = 'timed_out'),
            coalesce(list(duration_seconds) FILTER (state = 'canceled'), [])
        FROM job_records j JOIN steps s ON s.pipeline = $pipeline AND s.label = j.step
        WHERE build_id IN (SELECT build_id FROM {RECENT}) AND duration_seconds IS NOT NULL
        GROUP BY ALL"""
    rows = con.sql(query, params={"pipeline": pipeline}).fetchall()
    return {step: Endings(timed_out, canceled) for step, timed_out, canceled in rows}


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
