"""The jobs of all pipelines that asked for an agent lately."""

from datetime import datetime

import numpy as np

from explorer.core.durations import DAYS_A_MONTH
from explorer.model.fleet.demand import Demand
from explorer.store.database import Connection
from explorer.store.duck import literal

# A job that was cut short, or has not ended, would take as long as its step usually does.
_DEMAND = f"""
WITH asked_ever AS NOT MATERIALIZED (
    SELECT pipeline, step, queue, agent, state, duration_seconds, epoch(created_at) AS created,
        epoch(started_at) AS began, epoch(finished_at) AS ended,
        coalesce(began - wait_seconds, epoch(runnable_at)) AS runnable
    FROM jobs
    WHERE runnable < {{until}} AND coalesce(state, '') NOT IN ('skipped', 'blocked')
        AND (began IS NOT NULL OR state = 'waiting' OR state = 'canceled' AND ended > runnable)
),
asked AS NOT MATERIALIZED (
    FROM asked_ever
    WHERE runnable >= (SELECT max(runnable) FROM asked_ever) - {DAYS_A_MONTH} * 86400
),
timed AS (
    SELECT *, if(state = 'canceled', NULL, duration_seconds) AS whole,
        coalesce(
            median(whole) OVER (PARTITION BY pipeline, step, queue),
            median(whole) OVER (PARTITION BY queue)
        ) AS usual,
        lead(began) OVER (PARTITION BY agent ORDER BY began) - began AS until_next
    FROM asked WHERE {{on_queues}}
)
SELECT pipeline, step, queue, coalesce(agent, '') AS agent, coalesce(created, runnable) AS created,
    runnable, coalesce(began, 'nan') AS start,
    CASE WHEN whole IS NOT NULL THEN whole
        WHEN state = 'canceled' THEN greatest(usual, duration_seconds)
        ELSE least(usual, if(agent IS NULL, NULL, until_next)) END AS seconds,
    if(state = 'canceled', coalesce(ended, began + duration_seconds, 'inf'), 'inf') AS cancelled
FROM timed WHERE seconds > 0 ORDER BY runnable, start, queue, step, seconds"""


def latest(
    con: Connection, until: datetime | None = None, queues: frozenset[str] | None = None
) -> Demand:
    """Those of the store's last month whose waits are on record, on all queues or on some."""
    limit = f"epoch({literal(str(until))}::TIMESTAMP)" if until else "'inf'"
    on_queues = "true" if queues is None else f"queue IN ({', '.join(map(literal, queues))})"
    return _demand(con, _DEMAND.format(until=limit, on_queues=on_queues))


def untimed(con: Connection, first: float, last: float) -> Demand:
    """Those that have no start on record, as if runnable when their build began."""
    query = f"""
        SELECT pipeline, step, queue, '' AS agent, epoch(created_at) AS created,
            created AS runnable, created + coalesce(wait_seconds, 0) AS start,
            duration_seconds AS seconds, 'inf'::DOUBLE AS cancelled
        FROM job_records JOIN build_records USING (build_id)
        WHERE created BETWEEN {literal(str(first))} AND {literal(str(last))}
            AND started_at IS NULL AND runnable_at IS NULL AND duration_seconds > 0
        ORDER BY ALL"""
    return _demand(con, query)


def _demand(con: Connection, query: str) -> Demand:
    return Demand(*map(np.asarray, con.execute(query).fetchnumpy().values()))


def linked_queues(
    con: Connection, pipeline: str, step: str, queues: frozenset[str]
) -> frozenset[str]:
    """These queues, those that the step has run on, and all that share agents with any of them."""
    query = f"""
        WITH RECURSIVE served AS (SELECT DISTINCT agent, queue FROM job_records),
        linked(queue) AS (
            SELECT unnest([{", ".join(map(literal, queues))}])
            UNION SELECT queue FROM jobs
            WHERE pipeline = {literal(pipeline)} AND step = {literal(step)}
            UNION SELECT other.queue
            FROM linked JOIN served USING (queue) JOIN served other USING (agent)
        )
        FROM linked"""
    return frozenset(queue for (queue,) in con.execute(query).fetchall())


def usual_waits(con: Connection) -> dict[str, float]:
    """Each queue's median wait, which a table may give without any start time."""
    query = "SELECT queue, median(wait_seconds) FROM job_records WHERE wait_seconds >= 0 GROUP BY 1"
    return dict(con.execute(query).fetchall())
