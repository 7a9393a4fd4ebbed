"""The runs that the model learns from."""

from itertools import chain
from typing import Any

from explorer.model.series import WINDOW
from explorer.model.step.history import Failure, History, Run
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
ended AS (
    SELECT build_id, step, queue, list(duration_seconds ORDER BY shard) AS shard_seconds,
        median(setup_seconds) AS setup_seconds,
        CASE WHEN count(test_seconds) = count(*) THEN sum(test_seconds ORDER BY shard) END
            AS test_seconds,
        CASE WHEN count(tests_passed) = count(*) THEN sum(tests_passed)::INT END AS tests_passed,
        max(timeout_seconds) AS timeout_seconds,
        list(phases ORDER BY shard) FILTER (len(phases) > 0) AS phases,
        avg(cache_hit_percent) / 100 AS cache_hit_share,
        max(state) FILTER (state IN ('canceled', 'failed', 'timed_out')) AS failure
    FROM last_attempts GROUP BY ALL
    HAVING failure IS NOT NULL OR count(*) = max(shards)
        AND count(*) FILTER (state = 'passed' AND duration_seconds IS NOT NULL) = max(shards)
),
placed AS (
    FROM ended JOIN chosen USING (build_id)
    QUALIFY failure IS NULL
        OR position > max(position) FILTER (failure IS NULL) OVER (PARTITION BY step)
)
SELECT step, queue, build, position, created_at, trunk, shard_seconds, setup_seconds, test_seconds,
    tests_passed, timeout_seconds, branch, phases, event, cache_hit_share, failure
FROM placed
WINDOW alike AS (PARTITION BY step, queue, trunk, failure), ran AS (PARTITION BY step, failure)
QUALIFY row_number() OVER (alike ORDER BY position DESC)
    <= CASE WHEN trunk THEN {on_trunk} ELSE {kept} END
    -- Its first runs on a queue are those that compare with its last on the one before.
    OR row_number() OVER (alike ORDER BY position) <= {first}
    AND min(queue) OVER ran < max(queue) OVER ran
ORDER BY position, step, queue
"""


def history(
    con: Connection, pipeline: str, old_step: str | None = None, chosen: Selection | None = None
) -> History:
    """The complete, passed runs of recent builds; for `old_step`, its runs of any age too."""
    builds = chosen.sql if chosen else "builds"
    runs, failures = _runs(con, RECENT.replace("FROM builds", f"FROM {builds}"), pipeline, None)
    if old_step is not None:
        every_build = f"{builds} WHERE pipeline = $pipeline"
        older, since = _runs(con, every_build, pipeline, old_step)
        runs = older + [run for run in runs if run.step != old_step]
        failures = since + [each for each in failures if each.step != old_step]
    return History(pipeline, tuple(runs), tuple(failures))


def _runs(
    con: Connection, builds: str, pipeline: str, step: str | None
) -> tuple[list[Run], list[Failure]]:
    query = _RUNS.format(
        order=NEWEST_FIRST,
        builds=builds,
        kept=PULL_REQUEST_RUNS,
        first=WINDOW,
        on_trunk=RECENT_TRUNK_BUILDS,
    )
    rows = con.execute(query, {"pipeline": pipeline, "step": step}).fetchall()
    runs = [
        Run(*row[:6], tuple(row[6]), *row[7:12], _mean_phases(row[12]), *row[13:15])  # type: ignore[call-arg]
        for row in rows
        if not row[15]
    ]
    failures = [
        Failure(step, build, trunk, branch, state, max(filter(None, times), default=0.0))
        for step, _, build, _, _, trunk, times, *_, branch, _, _, _, state in rows
        if state
    ]
    return runs, failures


def _mean_phases(jobs: list[list[dict[str, Any]]] | None) -> tuple[tuple[str, float, bool], ...]:
    """Each phase's time in the mean job, of those shards whose phases are known."""
    if not jobs:
        return ()
    seconds: dict[tuple[str, bool], float] = {}
    for phase in chain.from_iterable(jobs):
        key = phase["name"], bool(phase["in_setup"])
        seconds[key] = seconds.get(key, 0.0) + (phase["seconds"] or 0.0) / len(jobs)
    return tuple((name, mean, in_setup) for (name, in_setup), mean in seconds.items())
