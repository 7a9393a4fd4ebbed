"""Whole builds, job by job, for the replay."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import groupby
from typing import Any

from explorer.replay.build import Build
from explorer.replay.observed import Record, Recorded, observe
from explorer.store.catalog import NEWEST_FIRST
from explorer.store.database import Connection
from explorer.store.runs import RECENT_BUILDS
from explorer.store.step_index import StepIndex

MAX_OVERLAPPING = 300
LONGEST_BUILD = timedelta(days=2)

_JOBS = """
WITH chosen AS (
    SELECT *, row_number() OVER (ORDER BY {order}) AS age
    FROM builds WHERE build_id IN ({ids})
),
timed AS (
    SELECT *, coalesce(started_at, runnable_at + to_microseconds((wait_seconds * 1e6)::BIGINT))
        AS began_at
    FROM job_records WHERE build_id IN ({ids})
)
SELECT b.pipeline, b.build, b.created_at,
    NOT coalesce(b.state = 'running', bool_or(j.state IN ('waiting', 'running')) OVER build, false),
    s.step, queue, shard, coalesce(j.state, 'passed'), coalesce(manual, false),
    coalesce(priority, 0), duration_seconds, wait_seconds,
    epoch(began_at - least(b.created_at, min(coalesce(runnable_at, began_at)) OVER build)),
    depends_on, list_distinct([j.step, j.step_key, job])
FROM timed j JOIN chosen b USING (build_id)
JOIN steps s ON s.pipeline = b.pipeline AND s.label = j.step
WINDOW build AS (PARTITION BY build_id)
ORDER BY age DESC, s.step, queue, j.step, shard, attempt
"""

_CANDIDATES = f"""
WITH latest AS (
    FROM builds WHERE pipeline = $pipeline AND ($branch IS NULL OR branch = $branch)
    ORDER BY {NEWEST_FIRST} LIMIT $most
),
ran AS (
    SELECT build_id, bool_or(state IN ('waiting', 'running')) AS open,
        bool_or(started_at IS NOT NULL OR len(depends_on) > 0) AS linked,
        count(duration_seconds) AS jobs
    FROM job_records WHERE build_id IN (SELECT build_id FROM latest)
    GROUP BY ALL HAVING jobs > 0
)
SELECT build_id, build, NOT coalesce(state IN ('running', 'canceled'), open, false), linked, jobs
FROM latest JOIN ran USING (build_id) ORDER BY {NEWEST_FIRST}
"""


def recent(con: Connection, pipeline: str, count: int, branch: str | None = None) -> list[Build]:
    """The latest builds that ran to their end, oldest first; if there are none, those begun."""
    found = _candidates(con, pipeline, branch, max(RECENT_BUILDS, count))
    whole = [row for row in found if row[2]] or found
    return _builds(con, [row[0] for row in whole[:count]])


def names(con: Connection, pipeline: str) -> list[tuple[str, bool]]:
    """Recent builds that can be replayed, newest first: the name, and whether it is whole."""
    return [row[1:3] for row in _candidates(con, pipeline, None, RECENT_BUILDS)]


def named(con: Connection, pipeline: str, build: str) -> list[Build]:
    """That one build, or none if it has no job."""
    query = "SELECT build_id FROM builds WHERE pipeline = ? AND build = ?"
    return _builds(con, [row[0] for row in con.sql(query, params=[pipeline, build]).fetchall()])


def between(con: Connection, first: datetime, last: datetime) -> list[Build]:
    """The builds of any pipeline that may have been under way between two moments."""
    rows = con.sql(
        f"""
        SELECT build_id FROM builds
        WHERE created_at BETWEEN $earliest AND $last AND coalesce(finished_at >= $first, true)
        ORDER BY greatest(created_at, $first) - least(created_at, $first), build_id
        LIMIT {MAX_OVERLAPPING}""",
        params={"earliest": first - LONGEST_BUILD, "first": first, "last": last},
    ).fetchall()
    return _builds(con, [row[0] for row in rows])


def builds_a_day(con: Connection, pipeline: str, branch: str | None) -> float | None:
    """Over the 30 days up to the latest build. None if the dates span less than a day."""
    [(count, days)] = con.sql(
        """
        WITH dated AS (
            SELECT created_at FROM builds
            WHERE pipeline = $pipeline AND ($branch IS NULL OR branch = $branch)
        )
        SELECT count(*), epoch(max(created_at) - min(created_at)) / 86400 FROM dated
        WHERE created_at >= (SELECT max(created_at) FROM dated) - INTERVAL 30 DAY""",
        params={"pipeline": pipeline, "branch": branch},
    ).fetchall()
    return (count - 1) / days if days and days >= 0.99 else None


def _candidates(
    con: Connection, pipeline: str, branch: str | None, most: int
) -> list[tuple[int, str, bool, bool, int]]:
    params = {"pipeline": pipeline, "branch": branch, "most": most}
    return con.sql(_CANDIDATES, params=params).fetchall()


def _builds(con: Connection, ids: Sequence[int]) -> list[Build]:
    models: dict[str, Build | None] = {}
    builds = []
    for each in _recorded(con, ids):
        told = any(record.depends_on for record in each.records)
        untimed = any(r.started is None and r.seconds is not None for r in each.records)
        if untimed and not told and each.pipeline not in models:
            models[each.pipeline] = _model(con, each.pipeline)
        builds.append(observe(each, models.get(each.pipeline)))
    return builds


def _model(con: Connection, pipeline: str) -> Build | None:
    """The build to take dependencies from: the latest of ordinary size that shows them."""
    found = _candidates(con, pipeline, None, RECENT_BUILDS)
    linked = [row for row in found if row[3]]
    largest = max((row[4] for row in linked), default=0)
    chosen = [row[0] for row in linked if row[4] >= largest / 2][:1]
    return next(map(observe, _recorded(con, chosen)), None)


def _recorded(con: Connection, ids: Sequence[int]) -> list[Recorded]:
    if not ids:
        return []
    rows = con.sql(_JOBS.format(order=NEWEST_FIRST, ids=", ".join(map(str, ids)))).fetchall()
    return [
        Recorded(*build, records=_records(build[0], list(jobs)))  # type: ignore[misc]
        for build, jobs in groupby(rows, lambda row: row[:4])
    ]


def _records(pipeline: str, rows: list[tuple[Any, ...]]) -> list[Record]:
    """One build's jobs, with each dependency that names one of its steps as that step's label."""
    records = [Record(*row[4:]) for row in rows]
    wanted = {name for record in records for name in record.depends_on or ()}
    if not wanted:
        return records
    names: dict[str, set[str]] = {}
    for record in records:
        names.setdefault(record.step, set()).update(record.aliases)
    index = StepIndex.of(names, pipeline)
    steps = {name: index.dependency(name, pipeline) or [name] for name in wanted}
    return [
        record._replace(depends_on=[step for name in record.depends_on for step in steps[name]])
        if record.depends_on
        else record
        for record in records
    ]
