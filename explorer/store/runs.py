"""The runs that the model learns from."""

from itertools import chain
from typing import Any

from explorer.model.series import WINDOW
from explorer.model.step.history import History, Run
from explorer.store.catalog import NEWEST_FIRST
from explorer.store.database import Connection
from explorer.store.spend import Selection

# A fixed window keeps a question as quick on ten million jobs as on ten thousand. Trunk has its
# own, or a day of pull requests would push out the steps that only run at night.
RECENT_BUILDS = 500
RECENT_TRUNK_BUILDS = 200
PULL_REQUEST_RUNS = 60  # of a step on a queue

RECENT = f"""(
    (FROM builds WHERE pipeline = $pipeline ORDER BY {NEWEST_FIRST} LIMIT {RECENT_BUILDS})
    UNION
    (FROM builds WHERE pipeline = $pipeline AND trunk
     ORDER BY {NEWEST_FIRST} LIMIT {RECENT_TRUNK_BUILDS})
)"""

_RUNS = """
WITH chosen AS (
    SELECT build_id, build, created_at, trunk, branch, event,
        -row_number() OVER (ORDER BY {order}) AS position
    FROM {builds}
),
last_attempts AS (
    SELECT build_id, s.step, queue, shard, shards, state, duration_seconds, setup_seconds,
        test_seconds, tests_passed, timeout_seconds, phases, cache_hit_percent
    FROM job_records j JOIN steps s ON s.pipeline = $pipeline AND s.label = j.step
    WHERE build_id IN (SELECT build_id FROM chosen) AND ($step IS NULL OR s.step = $step)
    QUALIFY attempt = max(attempt) OVER (PARTITION BY build_id, j.step, queue, shard)
),
complete AS (
    SELECT build_id, step, queue, list(duration_seconds ORDER BY shard) AS shard_seconds,
        median(setup_seconds) AS setup_seconds,
        CASE WHEN count(test_seconds) = count(*) THEN sum(test_seconds ORDER BY shard) END
            AS test_seconds,
        CASE WHEN count(tests_passed) = count(*) THEN sum(tests_passed)::INT END AS tests_passed,
        max(timeout_seconds) AS timeout_seconds,
        list(phases ORDER BY shard) FILTER (len(phases) > 0) AS phases,
        avg(cache_hit_percent) / 100 AS cache_hit_share
    FROM last_attempts GROUP BY ALL
    HAVING count(*) FILTER (state = 'passed' AND duration_seconds IS NOT NULL) = max(shards)
        AND count(*) = max(shards)
)
SELECT step, queue, build, position, created_at, trunk, shard_seconds, setup_seconds, test_seconds,
    tests_passed, timeout_seconds, branch, phases, event, cache_hit_share
FROM complete JOIN chosen USING (build_id)
QUALIFY row_number() OVER (PARTITION BY step, queue, trunk ORDER BY position DESC)
    <= CASE WHEN trunk THEN {on_trunk} ELSE {kept} END
    -- Its first runs on a queue are those that compare with its last on the one before.
    OR row_number() OVER (PARTITION BY step, queue, trunk ORDER BY position) <= {first}
    AND min(queue) OVER (PARTITION BY step) < max(queue) OVER (PARTITION BY step)
ORDER BY position, step, queue
"""


def history(
    con: Connection, pipeline: str, old_step: str | None = None, chosen: Selection | None = None
) -> History:
    """The complete, passed runs of recent builds; for `old_step`, its runs of any age too."""
    builds = chosen.sql if chosen else "builds"
    runs = _runs(con, RECENT.replace("FROM builds", f"FROM {builds}"), pipeline, None)
    if old_step is not None:
        every_build = f"{builds} WHERE pipeline = $pipeline"
        older = _runs(con, every_build, pipeline, old_step)
        runs = older + [run for run in runs if run.step != old_step]
    return History(pipeline, tuple(runs))


def _runs(con: Connection, builds: str, pipeline: str, step: str | None) -> list[Run]:
    query = _RUNS.format(
        order=NEWEST_FIRST,
        builds=builds,
        kept=PULL_REQUEST_RUNS,
        first=WINDOW,
        on_trunk=RECENT_TRUNK_BUILDS,
    )
    rows = con.execute(query, {"pipeline": pipeline, "step": step}).fetchall()
    return [
        Run(*row[:6], tuple(row[6]), *row[7:12], _mean_phases(row[12]), *row[13:])  # type: ignore[call-arg]
        for row in rows
    ]


def _mean_phases(jobs: list[list[dict[str, Any]]] | None) -> tuple[tuple[str, float, bool], ...]:
    """Each phase's time in the mean job, of those shards whose phases are known."""
    if not jobs:
        return ()
    seconds: dict[tuple[str, bool], float] = {}
    for phase in chain.from_iterable(jobs):
        key = phase["name"], bool(phase["in_setup"])
        seconds[key] = seconds.get(key, 0.0) + (phase["seconds"] or 0.0) / len(jobs)
    return tuple((name, mean, in_setup) for (name, in_setup), mean in seconds.items())
