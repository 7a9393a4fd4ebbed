"""A pipeline's builds, job by job, for the forecast."""

from datetime import datetime
from typing import NamedTuple

import numpy as np

from explorer.core.durations import DAYS_A_MONTH
from explorer.model.arrays import Indexes, Mask, Names
from explorer.model.forecast.month import Builds
from explorer.model.forecast.observed import JobColumns, Recorded
from explorer.model.forecast.runs import STATES, Needs
from explorer.store.catalog import NEWEST_FIRST
from explorer.store.database import Connection
from explorer.store.step_index import StepIndex

UNDATED_BUILDS = 200  # they stand for a month where no build has a date
LISTED_BUILDS = 500
_LINKED_BUILDS = 12  # those near the chosen ones that tell what steps wait for


class Choice(NamedTuple):
    """One build, the `last` few complete ones, all `since` a moment, or else the latest month's."""

    pipeline: str
    build: str | None = None
    branch: str | None = None
    last: int | None = None
    until: datetime | None = None
    since: datetime | None = None


# A table of jobs may lack the trigger that the service gave for the pipeline's other builds.
_BUILDS = f"""
WITH own AS (
    SELECT *, row_number() OVER (ORDER BY {NEWEST_FIRST}) AS age, coalesce(
        event, mode(event) OVER (PARTITION BY trunk), if(trunk, 'push', 'pull_request')
    ) AS trigger,
        $branch IS NULL OR coalesce(branch = $branch, false) AS is_wanted
    FROM builds WHERE pipeline = $pipeline AND ($until IS NULL OR created_at < $until)
),
near AS (
    SELECT *, coalesce(
        created_at >= $since::TIMESTAMP,
        created_at > max(created_at) FILTER (is_wanted) OVER () - INTERVAL {DAYS_A_MONTH} DAY,
        count(created_at) OVER () < 2 AND age <= {UNDATED_BUILDS}
    ) AS in_month FROM own
    QUALIFY in_month OR sum(is_wanted::INT) OVER (ORDER BY age) <= {LISTED_BUILDS} OR build = $build
),
ran AS (
    SELECT build_id, bool_or(state IN ('waiting', 'running')) AS is_open,
        bool_or(state = 'canceled' AND attempt = last_attempt) AS is_cut_short,
        count(depends_on[1]) > 0 AS has_needs, count(started_at) > 0 AS has_starts
    FROM (
        SELECT *, max(attempt) OVER (PARTITION BY build_id, step, queue, shard) AS last_attempt
        FROM job_records WHERE build_id IN (SELECT build_id FROM near)
    )
    GROUP BY ALL HAVING count(duration_seconds) > 0
)
SELECT build_id AS ids, is_wanted, in_month AND is_wanted AS in_month,
    has_needs, has_starts, event IS NOT NULL AS has_event, coalesce(branch, '') AS branch,
    build AS name, trigger, trunk,
    coalesce(epoch(created_at), 'nan') AS created, coalesce(draft::DOUBLE, 'nan') AS draft,
    coalesce('#' || pull_request, branch, '') AS ref, coalesce("commit", '') AS "commit",
    NOT coalesce(state = 'running', is_open, false) AS finished,
    finished AND NOT coalesce(
        state = 'canceled' OR is_cut_short AND state IS DISTINCT FROM 'passed', false
    ) AS complete, changed_files AS files, 'inf'::DOUBLE AS stop, 1::DOUBLE AS weight
FROM near JOIN ran USING (build_id) ORDER BY age DESC
"""

_JOBS = f"""
WITH own AS (
    SELECT j.* EXCLUDE (step, phases), s.step, j.step AS label, position, b.created_at,
        coalesce(started_at, runnable_at + to_microseconds((wait_seconds * 1e6)::BIGINT)) AS began,
        least(b.created_at, min(coalesce(runnable_at, began)) OVER (PARTITION BY build_id)) AS zero
    FROM job_records j JOIN build_records b USING (build_id)
    JOIN {{chosen}} USING (build_id)
    JOIN steps s ON s.pipeline = b.pipeline AND s.label = j.step
    WHERE build_id BETWEEN {{first}} AND {{last}}
        AND (duration_seconds IS NOT NULL OR j.state = 'canceled' AND j.finished_at IS NOT NULL)
),
placed AS (
    SELECT *, dense_rank() OVER (run ORDER BY label, shard) - 1 AS place,
        row_number() OVER (PARTITION BY build_id, label, queue, shard ORDER BY attempt) - 1 AS try
    FROM own WINDOW run AS (PARTITION BY build_id, step, queue)
)
SELECT step, queue, max(greatest(shards, place + 1)) OVER (PARTITION BY build_id, step, queue) AS n,
    position, place, try, greatest(list_position({list(STATES)}, state) - 1, 1),
    coalesce(manual, false), coalesce(priority, 0), coalesce(duration_seconds, 'nan'),
    coalesce(if(duration_seconds IS NULL, epoch(finished_at - runnable_at), wait_seconds), 'nan'),
    coalesce(epoch(if(duration_seconds IS NULL, finished_at, began) - zero), 'nan'),
    coalesce(timeout_seconds, 'nan'), coalesce(soft_failed, false)
FROM placed ORDER BY step, queue, n, position, place, try
"""

# Each step's names, and what it depended on when it last ran for each trigger.
_NEEDS = """
WITH own AS (
    SELECT s.step, [j.step, j.step_key, job] AS names, depends_on, trunk, event, position
    FROM job_records j JOIN builds b USING (build_id)
    JOIN {chosen} USING (build_id)
    JOIN steps s ON s.pipeline = b.pipeline AND s.label = j.step
    WHERE build_id BETWEEN {first} AND {last}
    QUALIFY position = max(position) OVER (PARTITION BY s.step, trunk)
)
SELECT step, list_distinct(flatten(list(names))), list_distinct(flatten(list(depends_on)))
FROM own GROUP BY ALL ORDER BY ALL
"""


class Listing(NamedTuple):
    """A pipeline's recent builds that have a finished job, the oldest first."""

    builds: Builds
    ids: Indexes
    is_wanted: Mask  # of the branch
    in_month: Mask  # of those
    has_needs: Mask  # whether its jobs say what they depend on
    has_starts: Mask
    has_event: Mask  # if not, its trigger is a guess
    branch: Names  # blank where unknown


def listing(con: Connection, choice: Choice) -> Listing:
    params = {name: value for name, value in choice._asdict().items() if name != "last"}
    columns = con.execute(_BUILDS, params).fetchnumpy()
    files = (None if each is None else tuple(each) for each in columns["files"].tolist())
    columns["files"] = np.fromiter(files, object)
    about = [columns.pop(name) for name in Listing._fields[1:]]
    return Listing(Builds(**columns), *about)


def recorded(con: Connection, pipeline: str, listed: Listing, chosen: Mask) -> Recorded:
    """The `chosen` ones of the listed builds, and a few near them that show dependencies."""
    distance = np.abs(np.arange(len(chosen)) - np.flatnonzero(chosen)[-1])
    linked = np.flatnonzero(listed.has_needs | listed.has_starts)
    wanted = chosen.copy()
    wanted[linked[np.argsort(distance[linked], kind="stable")[:_LINKED_BUILDS]]] = True
    columns = con.execute(_of(_JOBS, listed.ids[wanted])).fetchnumpy().values()
    given, unknown = _needs(con, pipeline, listed.ids[chosen & listed.has_needs])
    if not chosen[linked].any():
        given, _ = _needs(con, pipeline, listed.ids[wanted & listed.has_needs])
    jobs = JobColumns(*map(np.asarray, columns))
    builds = listed.builds.standing_for(chosen, listed.in_month | chosen)
    return Recorded(pipeline, builds.take(wanted), jobs, chosen[wanted], given, unknown)


def _of(query: str, ids: Indexes) -> str:
    listed = f"unnest('{ids.tolist()}'::INT[]) AS build_id"
    chosen = f"(SELECT {listed}, unnest(range({len(ids)})) AS position)"
    return query.format(chosen=chosen, first=ids.min(), last=ids.max())


def _needs(con: Connection, pipeline: str, ids: Indexes) -> tuple[Needs, tuple[str, ...]]:
    """By step, with each name as its step's label; and the names that are no step's."""
    rows = con.execute(_of(_NEEDS, ids)).fetchall() if len(ids) else []
    index = StepIndex.of({step: names for step, names, _ in rows}, pipeline)
    wanted = sorted({name for _, _, needs in rows for name in needs or ()})
    steps = {name: index.dependency(name, pipeline) for name in wanted}
    given = {
        step: tuple(sorted({each for name in needs or () for each in steps[name]}))
        for step, _, needs in rows
    }
    return given, tuple(name for name in wanted if not steps[name])


def queues(con: Connection, pipeline: str) -> set[str]:
    query = "SELECT DISTINCT queue FROM job_records JOIN builds USING (build_id) WHERE pipeline = ?"
    return {queue for (queue,) in con.execute(query, [pipeline]).fetchall()}
