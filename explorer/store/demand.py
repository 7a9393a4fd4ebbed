"""The jobs of all pipelines that asked for an agent lately."""

from datetime import datetime

import numpy as np

from explorer.core.durations import DAYS_A_MONTH
from explorer.model.fleet.demand import Demand
from explorer.store.database import Connection
from explorer.store.duck import literal

# A job that was cut short, or has not ended, would take as long as its step usually does.
_DEMAND = f"""
WITH asked AS (
    SELECT pipeline, step, queue, agent, state, duration_seconds, epoch(created_at) AS created,
        epoch(started_at) AS began, epoch(finished_at) AS ended,
        coalesce(began - wait_seconds, epoch(runnable_at)) AS runnable
    FROM jobs
    WHERE runnable < {{until}} AND coalesce(state, '') NOT IN ('skipped', 'blocked')
        AND (began IS NOT NULL OR state = 'waiting' OR state = 'canceled' AND ended > runnable)
    QUALIFY runnable >= max(runnable) OVER () - {DAYS_A_MONTH} * 86400
),
timed AS (
    SELECT *, if(state = 'canceled', NULL, duration_seconds) AS whole,
        coalesce(
            median(whole) OVER (PARTITION BY pipeline, step, queue),
            median(whole) OVER (PARTITION BY queue)
        ) AS usual,
        lead(began) OVER (PARTITION BY agent ORDER BY began) - began AS until_next
    FROM asked
)
SELECT pipeline, step, queue, coalesce(agent, '') AS agent, coalesce(created, runnable) AS created,
    runnable, coalesce(began, 'nan') AS start,
    CASE WHEN whole IS NOT NULL THEN whole
        WHEN state = 'canceled' THEN greatest(usual, duration_seconds)
        ELSE least(usual, if(agent IS NULL, NULL, until_next)) END AS seconds,
    if(state = 'canceled', coalesce(ended, began + duration_seconds, 'inf'), 'inf') AS cancelled
FROM timed WHERE seconds > 0 ORDER BY runnable, start, queue, step, seconds"""


def latest(con: Connection, until: datetime | None = None) -> Demand:
    """Those of the store's last month whose waits are on record."""
    limit = f"epoch({literal(str(until))}::TIMESTAMP)" if until else "'inf'"
    columns = con.sql(_DEMAND.format(until=limit)).fetchnumpy()
    return Demand(**{name: np.asarray(column) for name, column in columns.items()})


def usual_waits(con: Connection) -> dict[str, float]:
    """Each queue's median wait, which a table may give without any start time."""
    query = "SELECT queue, median(wait_seconds) FROM job_records WHERE wait_seconds >= 0 GROUP BY 1"
    return dict(con.sql(query).fetchall())
