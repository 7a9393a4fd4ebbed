"""How often each trigger starts some pipelines, and how often each step then runs."""

from explorer.core.durations import DAYS_A_MONTH
from explorer.definitions.monthly import StepRate, TriggerRate
from explorer.store.database import Connection

WINDOW_DAYS = 30
LEAST_DAYS = 0.99

# The pipelines share one window, so that one that has stopped running, or runs rarely, is not
# counted at the pace of its last few builds.
_RECENT = f"""
    own AS (FROM builds WHERE pipeline IN (SELECT unnest($pipelines::VARCHAR[]))),
    recent AS (
        SELECT build_id, pipeline, trunk, created_at,
            coalesce(event, CASE WHEN pull_request IS NOT NULL THEN 'pull_request' END) AS event
        FROM own
        WHERE created_at >= (SELECT max(created_at) FROM own) - INTERVAL {WINDOW_DAYS} DAY
    )"""

_PACE = f"""
    WITH {_RECENT}
    SELECT max(builds), epoch(max(last) - min(first)) / 86400 FROM (
        SELECT count(*) AS builds, min(created_at) AS first, max(created_at) AS last
        FROM recent GROUP BY pipeline
    )"""

_RUNS = f"""
    WITH {_RECENT},
    ran AS (
        SELECT r.*, s.step, coalesce(duration_seconds / nullif(
            avg(duration_seconds) FILTER (state = 'passed') OVER alike, 0), 1) / shards AS runs
        FROM job_records j JOIN recent r USING (build_id)
        JOIN steps s ON s.pipeline = r.pipeline AND s.label = j.step
        WHERE duration_seconds IS NOT NULL
        WINDOW alike AS (PARTITION BY r.pipeline, s.step, queue, shards)
    ),
    started AS (SELECT DISTINCT build_id, pipeline, event, trunk, created_at FROM ran),
    added AS (SELECT pipeline, step, min(created_at) AS added_at FROM ran GROUP BY ALL),
    totals AS (SELECT pipeline, event, trunk, step, sum(runs) AS runs FROM ran GROUP BY ALL)
    SELECT t.pipeline, t.event, t.trunk, t.step, any_value(t.runs), count(*),
        count(*) FILTER (b.created_at >= added_at)
    FROM totals t JOIN added USING (pipeline, step)
    JOIN started b ON b.pipeline = t.pipeline AND b.trunk = t.trunk
        AND b.event IS NOT DISTINCT FROM t.event
    GROUP BY ALL ORDER BY ALL"""


def rates(con: Connection, pipelines: tuple[str, ...]) -> list[TriggerRate]:
    """Over the 30 days up to their latest build. Empty if the dates span less than a day."""
    params = {"pipelines": list(pipelines)}
    [(most, days)] = con.sql(_PACE, params=params).fetchall()
    if not days or days < LEAST_DAYS or most < 2:
        return []
    # The days between n builds are n - 1 gaps.
    months = days / DAYS_A_MONTH * most / (most - 1)
    found: dict[tuple[str, str | None, bool], tuple[int, dict[str, StepRate]]] = {}
    rows = con.sql(_RUNS, params=params).fetchall()
    for pipeline, event, trunk, step, runs, builds, since_added in rows:
        _, steps = found.setdefault((pipeline, event, trunk), (builds, {}))
        steps[step] = StepRate(runs / builds, runs / since_added)
    return [TriggerRate(*kind, builds / months, steps) for kind, (builds, steps) in found.items()]
