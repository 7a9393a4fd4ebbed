"""Whole builds, job by job, for the replay."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import groupby
from statistics import fmean, median
from typing import Any, NamedTuple

from explorer.replay.build import Build
from explorer.replay.capacity import Stay
from explorer.replay.observed import Record, Recorded, observe
from explorer.store.catalog import NEWEST_FIRST
from explorer.store.database import Connection
from explorer.store.runs import RECENT_BUILDS
from explorer.store.step_index import StepIndex

MAX_OVERLAPPING = 300
LONGEST_BUILD = timedelta(days=2)
MONTH = timedelta(days=30)
OTHER_TRIGGER_BUILDS = 5  # enough to tell what the builds of a rarer trigger cost
MOST_STAYS = 2_000  # a queue's latest jobs, which its capacity is learned from
_NEIGHBOURS = 4  # on each side: the builds that tell how many steps a whole one has

# A table of jobs may lack the trigger that the service gave for the pipeline's other builds.
_TRIGGERS = """
    SELECT *, coalesce(
        event, mode(event) OVER (PARTITION BY pipeline, trunk), if(trunk, 'push', 'pull_request')
    ) AS trigger FROM builds"""

_JOBS = """
WITH chosen AS (
    SELECT *, row_number() OVER (ORDER BY {order}) AS age
    FROM ({triggers}) WHERE build_id IN ({ids})
),
timed AS (
    SELECT *, coalesce(started_at, runnable_at + to_microseconds((wait_seconds * 1e6)::BIGINT))
        AS began_at
    FROM job_records WHERE build_id IN ({ids})
)
SELECT b.pipeline, b.build, b.created_at,
    NOT coalesce(b.state = 'running', bool_or(j.state IN ('waiting', 'running')) OVER build, false),
    b.trigger, s.step, queue, shard, coalesce(j.state, 'passed'), coalesce(manual, false),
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
    FROM ({_TRIGGERS} WHERE pipeline = $pipeline) WHERE $branch IS NULL OR branch = $branch
    ORDER BY {NEWEST_FIRST} LIMIT $most
),
ran AS (
    SELECT build_id, bool_or(state IN ('waiting', 'running')) AS open,
        bool_or(state = 'canceled' AND attempt = last_attempt) AS cut_short,
        bool_or(started_at IS NOT NULL OR len(depends_on) > 0) AS linked,
        count(duration_seconds) AS jobs, sum(duration_seconds) AS machine_seconds,
        count(DISTINCT step) FILTER (duration_seconds IS NOT NULL) AS steps
    FROM (
        SELECT *, max(attempt) OVER (PARTITION BY build_id, step, queue, shard) AS last_attempt
        FROM job_records WHERE build_id IN (SELECT build_id FROM latest)
    )
    GROUP BY ALL HAVING jobs > 0
)
SELECT build_id, build, trigger, created_at, coalesce(state = 'running', open, false),
    coalesce(state = 'canceled' OR (cut_short AND state IS DISTINCT FROM 'passed'), false),
    linked, jobs, steps, machine_seconds
FROM latest JOIN ran USING (build_id) ORDER BY {NEWEST_FIRST}
"""


class _Candidate(NamedTuple):
    build_id: int
    build: str
    trigger: str
    created_at: datetime | None
    is_running: bool
    is_cut_short: bool
    is_linked: bool
    jobs: int
    steps: int
    machine_seconds: float


class Mix(NamedTuple):
    """What the builds of the last month were."""

    shares: dict[str, float]  # of the complete builds that they amount to, by trigger
    completeness: float  # the machine time of all builds, over what it would be if all were whole

    @property
    def commonest(self) -> str | None:
        return max(self.shares, key=self.shares.__getitem__, default=None)


def recent(con: Connection, pipeline: str, count: int, branch: str | None = None) -> list[Build]:
    """The latest complete builds, oldest first; if there are none, those begun."""
    whole = _complete(_candidates(con, pipeline, branch, max(RECENT_BUILDS, count)))
    return _builds(con, [each.build_id for each in whole[:count]])


def usual(
    con: Connection, pipeline: str, count: int, branch: str | None
) -> tuple[list[Build], Mix]:
    """The latest `count` complete builds of the commonest trigger, and a few of each other."""
    found = _candidates(con, pipeline, branch, RECENT_BUILDS)
    whole = _complete(found)
    mix = _mix(found, whole)
    ids = []
    for trigger in mix.shares:
        most = count if trigger == mix.commonest else OTHER_TRIGGER_BUILDS
        ids += [each.build_id for each in whole if each.trigger == trigger][:most]
    return _builds(con, ids), mix


def _complete(found: Sequence[_Candidate]) -> list[_Candidate]:
    """Without the running, the cancelled, and those with under half of their neighbours' steps."""
    ended = [each for each in found if not (each.is_running or each.is_cut_short)]
    partial = set()
    for trigger in {each.trigger for each in ended}:
        alike = [each for each in ended if each.trigger == trigger]
        for index, each in enumerate(alike):
            around = alike[max(0, index - _NEIGHBOURS) : index + _NEIGHBOURS + 1]
            if each.steps < median(other.steps for other in around) / 2:
                partial.add(each.build_id)
    return [each for each in ended if each.build_id not in partial] or list(found)


def _mix(found: Sequence[_Candidate], whole: Sequence[_Candidate]) -> Mix:
    """A build that was cut short counts as the part of a whole one that it ran."""
    last = max((each.created_at for each in whole if each.created_at), default=None)
    whole_ids = {each.build_id for each in whole}
    by_trigger: dict[str, list[_Candidate]] = {}
    for each in found:
        is_old = last and each.created_at and last - each.created_at >= MONTH
        if not is_old and (each.build_id in whole_ids or not each.is_running):
            by_trigger.setdefault(each.trigger, []).append(each)
    amounts, builds = {}, 0
    for trigger, alike in by_trigger.items():
        if own := [each.machine_seconds for each in alike if each.build_id in whole_ids]:
            ran = sum(each.machine_seconds for each in alike)
            amounts[trigger] = ran / fmean(own) if any(own) else len(alike)
            builds += len(alike)
    total = sum(amounts.values())
    shares = {trigger: amount / total for trigger, amount in amounts.items()}
    return Mix(shares, round(total / builds, 9) if builds else 1.0)


def names(con: Connection, pipeline: str) -> list[tuple[str, bool]]:
    """Recent builds that can be replayed, newest first: the name, and whether it is complete."""
    found = _candidates(con, pipeline, None, RECENT_BUILDS)
    whole = {each.build_id for each in _complete(found)}
    return [(each.build, each.build_id in whole) for each in found]


def stays(con: Connection) -> dict[str, list[Stay]]:
    """Each queue's latest jobs, of any pipeline, whose start and wait are on record."""
    rows = con.sql(f"""
        SELECT queue, epoch(started_at) - wait_seconds, epoch(started_at),
            epoch(started_at) + duration_seconds
        FROM job_records
        WHERE build_id IN (
            SELECT build_id FROM builds ORDER BY {NEWEST_FIRST} LIMIT {RECENT_BUILDS}
        ) AND started_at IS NOT NULL AND wait_seconds IS NOT NULL AND duration_seconds > 0
        QUALIFY row_number() OVER (PARTITION BY queue ORDER BY started_at DESC) <= {MOST_STAYS}
        ORDER BY ALL""").fetchall()
    return {
        queue: [Stay(*row[1:]) for row in jobs] for queue, jobs in groupby(rows, lambda row: row[0])
    }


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


def _candidates(con: Connection, pipeline: str, branch: str | None, most: int) -> list[_Candidate]:
    params = {"pipeline": pipeline, "branch": branch, "most": most}
    return [_Candidate(*row) for row in con.sql(_CANDIDATES, params=params).fetchall()]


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
    linked = [each for each in found if each.is_linked]
    largest = max((each.jobs for each in linked), default=0)
    chosen = [each.build_id for each in linked if each.jobs >= largest / 2][:1]
    return next(map(observe, _recorded(con, chosen)), None)


def _recorded(con: Connection, ids: Sequence[int]) -> list[Recorded]:
    if not ids:
        return []
    query = _JOBS.format(order=NEWEST_FIRST, triggers=_TRIGGERS, ids=", ".join(map(str, ids)))
    rows = con.sql(query).fetchall()
    return [
        Recorded(*build, records=_records(build[0], list(jobs)))  # type: ignore[misc]
        for build, jobs in groupby(rows, lambda row: row[:5])
    ]


def _records(pipeline: str, rows: list[tuple[Any, ...]]) -> list[Record]:
    """One build's jobs, with each dependency that names one of its steps as that step's label."""
    records = [Record(*row[5:]) for row in rows]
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
