"""Recorded predictions as they are stored, and how steps ran on either side of each.

Later releases must read a record, so it holds only text and numbers, and none of the model's
classes. A new key needs a default. Only a key that changes its meaning needs a new version.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Final, Literal, NamedTuple, Self

from pydantic import BaseModel, Field, model_validator

from explorer.core.errors import ExplorerError
from explorer.core.estimate import Estimate
from explorer.core.validation import validated
from explorer.model.step.history import Run
from explorer.store.catalog import NEWEST_FIRST
from explorer.store.database import Connection

VERSION: Final = 1

# On each side of the cutoff, the nearest so many of each way that a step ran.
EARLIER_RUNS, LATER_RUNS = 30, 500
EARLIER_BUILDS = 500  # of the default branch, and as many of the others
LATEST_BUILDS = 1_000

Seconds = Annotated[float, Field(ge=0, lt=1e12)]
Range = tuple[Seconds, Seconds, Seconds]  # expected, and the ends of the 80% range
Total = Literal["wall_seconds", "machine_seconds_per_day", "builds_per_day"]


class SavedPrediction(NamedTuple):
    name: str
    recorded_at: datetime
    content: str  # JSON


class Cutoff(NamedTuple):
    """Tells a pipeline's builds up to some moment from later ones, in any copy of the store."""

    created_at: datetime | None
    number: int | None
    unordered: tuple[str, ...] = ()  # the builds that have neither a time nor a number

    def params(self, **more: object) -> dict[str, object]:
        at, number, unordered = self
        return {"cutoff_at": at, "cutoff_number": number, "cutoff_unordered": unordered, **more}


class RecordedSide(BaseModel):
    """A step before or after its change."""

    queue: str
    job_seconds: tuple[Seconds, ...] = Field(min_length=1)
    setup_seconds: Seconds
    wall_seconds: Range
    machine_seconds: Range
    basis: str

    @property
    def wall(self) -> Estimate:
        return Estimate(*self.wall_seconds)

    @property
    def machine(self) -> Estimate:
        return Estimate(*self.machine_seconds)


class RecordedChange(BaseModel):
    """A new step has no `before`, and a removed one no `after`."""

    step: str
    before: RecordedSide | None
    after: RecordedSide | None
    trunk: bool | None = None  # for the default branch only, or for the others only
    any_shards: bool = False  # the pipeline chooses the count at each run
    allows_for_imbalance: bool = False  # no test timings told how evenly it would split
    words: str = "same queue and shards"  # what changes apart from those two
    assumptions: dict[str, str] = {}  # in words, by the part that each is about

    @property
    def wall(self) -> Estimate:
        return self.after.wall if self.after else Estimate(0.0, 0.0, 0.0)

    @model_validator(mode="after")
    def _has_a_side(self) -> Self:
        if self.before is None and self.after is None:
            raise ValueError("it has neither a before nor an after.")
        return self


class RecordedFigure(BaseModel):
    before: Seconds
    after: Range


class RecordedTotals(BaseModel):
    """What the forecast said of the whole pipeline, and of the changes that retime no step."""

    trigger: str | None  # of the builds that the wall time is about
    branch: str | None = None  # if the forecast was of one branch's builds
    figures: dict[Total, RecordedFigure]
    levers: tuple[str, ...] = ()  # those changes, in words
    skipping: str | None = None  # as a scenario: those that decide which jobs run, or stop them
    reordered: tuple[str, ...] = ()  # the steps that they let start at another time


class Record(BaseModel):
    name: str = Field(exclude=True)  # these two are columns of their own
    recorded_at: datetime = Field(exclude=True)
    version: Literal[1]
    pipeline: str
    latest_created_at: datetime | None  # these three tell the builds that the store had
    latest_number: Annotated[int, Field(ge=-(2**63), lt=2**63)] | None
    unordered_builds: tuple[str, ...] = ()
    changes: tuple[RecordedChange, ...]
    totals: RecordedTotals | None = None

    @property
    def cutoff(self) -> Cutoff:
        return Cutoff(self.latest_created_at, self.latest_number, self.unordered_builds)


class FinishedBuild(NamedTuple):
    build: str
    branch: str | None
    trunk: bool
    created_at: datetime | None
    is_later: bool
    ran: Sequence[tuple[str, str]]  # each step that was asked about, with its queue


@dataclass(frozen=True, kw_only=True, eq=False)
class FinishedRun(Run):
    """A run that passed or failed."""

    is_later: bool
    passed: bool
    wait_seconds: float | None  # of the shard that waited longest
    tests_failed: int | None
    tests_skipped: int | None
    queues: Sequence[str]  # all those on which its build ran the step

    @property
    def way(self) -> tuple[str, int]:
        return self.queue, self.shards


# True for a row of `builds` after the cutoff. Old builds that are imported late are not.
_IS_LATER = """CASE
    WHEN created_at <> $cutoff_at::TIMESTAMP THEN created_at > $cutoff_at::TIMESTAMP
    WHEN number IS NOT NULL AND $cutoff_number::BIGINT IS NOT NULL
        THEN number > $cutoff_number::BIGINT
    WHEN created_at = $cutoff_at::TIMESTAMP THEN false
    ELSE NOT list_contains($cutoff_unordered::VARCHAR[], build) END"""


def cutoff_now(con: Connection, pipeline: str) -> Cutoff:
    query = """
        SELECT max(created_at), max(number),
            list(build ORDER BY build) FILTER (created_at IS NULL AND number IS NULL)
        FROM builds WHERE pipeline = ?"""
    [(created_at, number, unordered)] = con.execute(query, [pipeline]).fetchall()
    return Cutoff(created_at, number, tuple(unordered or ()))


def cutoff_before(con: Connection, pipeline: str, build: str) -> Cutoff | None:
    """The one that makes `build` the first later build; None if it has no time or number."""
    query = """
        SELECT created_at - INTERVAL 1 MICROSECOND, number - 1 FROM builds
        WHERE pipeline = ? AND build = ? AND (created_at IS NOT NULL OR number IS NOT NULL)"""
    rows = con.execute(query, [pipeline, build]).fetchall()
    return Cutoff(*rows[0]) if rows else None


def saved(con: Connection) -> list[SavedPrediction]:
    """The latest first."""
    query = "SELECT name, recorded_at, content FROM predictions ORDER BY recorded_at DESC, name"
    return [SavedPrediction(*row) for row in con.execute(query).fetchall()]


def readable(con: Connection, pipeline: str | None) -> tuple[list[Record], list[str]]:
    """The records of one pipeline or of all, the latest first, and why any could not be read."""
    found, problems = [], []
    for each in saved(con):
        try:
            found.append(read(each))
        except ExplorerError as error:
            problems.append(str(error))
    return [record for record in found if pipeline in (None, record.pipeline)], problems


def read(saved: SavedPrediction) -> Record:
    source = f'The recorded prediction "{saved.name}"'
    try:
        content = {**json.loads(saved.content), **saved._asdict()}
    except (ValueError, TypeError, RecursionError):
        raise ExplorerError(f"{source} is not readable. Record it again, with --replace.") from None
    version = content.get("version")
    if isinstance(version, int) and version > VERSION:
        raise ExplorerError(f"{source} is from a newer version of CI Explorer. Upgrade to read it.")
    return validated(Record, content, source, mapping="an object")


def is_later(con: Connection, pipeline: str, build: str, cutoff: Cutoff) -> bool:
    query = f"FROM builds WHERE pipeline = $pipeline AND build = $build AND {_IS_LATER}"
    return bool(con.execute(query, cutoff.params(pipeline=pipeline, build=build)).fetchall())


_CHOSEN = f"""
chosen AS (
    FROM (
        SELECT build_id, build, branch, trunk, created_at, state, {_IS_LATER} AS is_later,
            -row_number() OVER (ORDER BY {NEWEST_FIRST}) AS position
        FROM builds WHERE pipeline = $pipeline
    )
    QUALIFY is_later OR list_contains($builds::VARCHAR[], build) OR
        row_number() OVER (PARTITION BY is_later, trunk ORDER BY position DESC) <= {EARLIER_BUILDS}
)"""

_TOTALS = "COLUMNS(['test_seconds', 'tests_passed', 'tests_failed', 'tests_skipped'])"
_RUNS = f"""
WITH {_CHOSEN},
last_attempts AS (
    SELECT s.step, j.* EXCLUDE (step)
    FROM job_records j JOIN steps s ON s.pipeline = $pipeline AND s.label = j.step
    WHERE build_id IN (SELECT build_id FROM chosen) AND s.step IN (SELECT unnest($steps))
        AND j.state IS DISTINCT FROM 'skipped' AND j.state IS DISTINCT FROM 'blocked'
    QUALIFY attempt = max(attempt) OVER (PARTITION BY build_id, j.step, queue, shard)
),
runs AS (
    SELECT build_id, step, queue, list(queue) OVER (PARTITION BY build_id, step) AS queues,
        list(duration_seconds ORDER BY shard) AS seconds, max(wait_seconds) AS wait_seconds,
        bool_and(state = 'passed') AS passed, avg(setup_seconds) AS setup_seconds,
        CASE WHEN count({_TOTALS}) = count(*) THEN sum({_TOTALS}) END,
        count(*) = max(shards) AND count(*) = count(duration_seconds)
            FILTER (state IN ('passed', 'failed', 'timed_out')) AS finished
    FROM last_attempts GROUP BY build_id, step, queue
)
SELECT * EXCLUDE (build_id, state, finished) FROM runs JOIN chosen USING (build_id) WHERE finished
QUALIFY list_contains($builds::VARCHAR[], build) OR row_number() OVER (
    PARTITION BY step, queue, len(seconds), trunk, passed, is_later
    ORDER BY if(is_later, position, -position)
) <= if(is_later, {LATER_RUNS}, {EARLIER_RUNS})
ORDER BY position, step, queue"""

# A build that is still running, or was cancelled, may lack a step that its pipeline has.
_BUILDS = f"""
WITH {_CHOSEN},
latest AS (
    FROM chosen WHERE coalesce(state NOT IN ('running', 'canceled'), true)
    QUALIFY row_number() OVER (PARTITION BY is_later, trunk ORDER BY position DESC)
        <= {LATEST_BUILDS}
)
SELECT build, branch, trunk, created_at, is_later, coalesce(list(DISTINCT (s.step, queue)) FILTER (
    s.step IN (SELECT unnest($steps)) AND coalesce(j.state NOT IN ('skipped', 'blocked'), true)
), [])
FROM latest JOIN job_records j USING (build_id)
JOIN steps s ON s.pipeline = $pipeline AND s.label = j.step
WHERE build_id IN (SELECT build_id FROM latest)
GROUP BY build, branch, trunk, created_at, is_later, position
HAVING bool_or(j.state = 'passed') AND NOT bool_or(j.state IN ('waiting', 'running'))
ORDER BY position"""


def finished_runs(
    con: Connection, pipeline: str, steps: Sequence[str], cutoff: Cutoff, *builds: str
) -> list[FinishedRun]:
    """Oldest first. Those of `builds` are among them, however far from the cutoff."""
    found = con.execute(_RUNS, cutoff.params(pipeline=pipeline, steps=steps, builds=builds))
    names = [column[0] for column in found.description]
    rows = [dict(zip(names, row, strict=True)) for row in found.fetchall()]
    return [FinishedRun(shard_seconds=tuple(row.pop("seconds")), **row) for row in rows]


def passed_over(con: Connection, pipeline: str, step: str, build: str) -> list[str]:
    """The builds after `build` whose run of the step is a likelier one to check, the latest first.

    Those are off the default branch or, after one of its builds, they did not pass.
    """
    query = f"""
        WITH placed AS (
            SELECT build_id, build, trunk, row_number() OVER (ORDER BY {NEWEST_FIRST}) AS age
            FROM builds WHERE pipeline = $pipeline
        ),
        later AS (
            SELECT b.*, own.trunk AS is_after_trunk
            FROM placed b JOIN placed own ON own.build = $build AND b.age < own.age
        ),
        last_attempts AS (
            SELECT build_id, state, shards, duration_seconds FROM jobs
            WHERE step = $step AND build_id IN (SELECT build_id FROM later)
            QUALIFY attempt = max(attempt) OVER (PARTITION BY build_id, queue, shard)
        )
        SELECT build FROM later JOIN last_attempts USING (build_id)
        GROUP BY build, age, trunk, is_after_trunk
        HAVING count(duration_seconds) > 0 AND (NOT trunk OR is_after_trunk
            AND NOT (bool_and(state = 'passed') AND count(*) >= max(shards)))
        ORDER BY age"""
    rows = con.execute(query, {"pipeline": pipeline, "step": step, "build": build}).fetchall()
    return [name for (name,) in rows]


def finished_builds(
    con: Connection, pipeline: str, steps: Sequence[str], cutoff: Cutoff
) -> list[FinishedBuild]:
    """Oldest first."""
    params = cutoff.params(pipeline=pipeline, steps=steps, builds=())
    return [FinishedBuild(*row) for row in con.execute(_BUILDS, params).fetchall()]
