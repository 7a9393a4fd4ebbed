"""Where machine time and money went, and how long builds and pushes took."""

from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

from explorer.model.prices.prices import PriceBook
from explorer.store.database import Connection, among
from explorer.store.duck import frame, literal, relation

if TYPE_CHECKING:
    import polars as pl

GROUPS = {
    "step": ("pipeline", "step"),
    "queue": ("queue",),
    "build": ("pipeline", "build"),
    "week": ("week",),
    "month": ("month",),
    "branch": ("branch",),
}

# The rule of `billing.billed_seconds`, for a query with `jobs LEFT JOIN prices USING (queue)`.
_BILLED_SECONDS = """CASE WHEN round_up_seconds > 0
    THEN ceil(round(duration_seconds / round_up_seconds, 9)) * round_up_seconds
    ELSE duration_seconds END"""
JOB_COST = f"usd_per_hour / 3600 * {_BILLED_SECONDS}"  # null on an unpriced queue

# The view `jobs` with each job's cost. It needs `register_prices`.
PRICED_JOBS = f"""
    SELECT j.*, {JOB_COST} AS cost_usd FROM store.main.jobs j LEFT JOIN prices USING (queue)"""

# Where a source does not tell the trigger, a build off the default branch is taken for one.
_IS_PULL_REQUEST = "(pull_request IS NOT NULL OR coalesce(event = 'pull_request', NOT trunk))"


@dataclass(frozen=True)
class Selection:
    """Which builds a question covers. None stands for any."""

    pipeline: str | None = None
    build: str | None = None
    branch: str | None = None
    event: str | None = None
    pull_requests: bool = False
    since: datetime | None = None
    before: datetime | None = None

    @property
    def sql(self) -> str:
        """The chosen rows of `builds`, as a relation."""
        tests = {
            "pipeline =": self.pipeline,
            "build =": self.build,
            "branch =": self.branch,
            "event =": self.event,
            "created_at >=": self.since,
            "created_at <": self.before,
        }
        conditions = [f"{test} {literal(str(v))}" for test, v in tests.items() if v is not None]
        if self.pull_requests:
            conditions.append(_IS_PULL_REQUEST)
        return f"(FROM builds WHERE {' AND '.join(conditions) or 'true'})"


def register_prices(con: Connection, book: PriceBook) -> None:
    """Make the price book a table called `prices`, for this connection."""
    rows = [(q, book.of(q).usd_per_hour, book.of(q).round_up_seconds) for q in book.queues]
    prices = relation(rows, queue="TEXT", usd_per_hour="DOUBLE", round_up_seconds="DOUBLE")
    con.execute(f"CREATE OR REPLACE TEMP TABLE prices AS FROM {prices}")


def jobs(con: Connection, book: PriceBook, chosen: Selection) -> "pl.DataFrame":
    register_prices(con, book)
    query = f"""
        FROM ({PRICED_JOBS}) WHERE {among(con, chosen.sql)}
        ORDER BY created_at, build_id, step, queue, shard, attempt"""
    return frame(con.sql(query))


def spend(con: Connection, book: PriceBook, by: str, chosen: Selection) -> "pl.DataFrame":
    """Finished jobs, failed and retried ones too, summed for each of `by`, queue and month."""
    register_prices(con, book)
    keys = ", ".join(dict.fromkeys((*GROUPS[by], "queue", "month")))
    query = f"""
        SELECT {keys}, count(duration_seconds) AS jobs, count(*) FILTER (attempt > 1) AS retried,
            coalesce(fsum(duration_seconds), 0) AS machine_seconds,
            fsum(wait_seconds) FILTER (duration_seconds IS NOT NULL) AS wait_seconds,
            fsum(cost_usd) AS cost_usd,
            coalesce(fsum(duration_seconds) FILTER (cost_usd IS NULL), 0) AS unpriced_seconds,
            coalesce(fsum({_BILLED_SECONDS}), 0) / 60 AS billed_minutes
        FROM (
            SELECT *, {JOB_COST} AS cost_usd, date_trunc('week', created_at)::DATE AS week,
                date_trunc('month', coalesce(started_at, created_at)) AS month
            FROM jobs LEFT JOIN prices USING (queue)
        )
        WHERE (duration_seconds IS NOT NULL OR attempt > 1) AND {among(con, chosen.sql)}
        GROUP BY ALL"""
    in_words = f"SELECT * REPLACE (strftime(month, '%Y-%m') AS month) FROM ({query}) ORDER BY ALL"
    return frame(con.sql(in_words))


def build_walls(con: Connection, chosen: Selection) -> "pl.DataFrame":
    query = f"""
        SELECT pipeline, build, created_at, state, trunk, wall_seconds, wall_with_manual_seconds,
            wall_seconds AS unaided_wall_seconds
        FROM builds JOIN ({_walls(among(con, chosen.sql))}) USING (build_id)"""
    return frame(con.sql(query))


def _walls(condition: str) -> str:
    """Each build's wall time, null while it runs. A job is set off by the last to end before it."""
    return f"""
        WITH RECURSIVE own AS (
            SELECT build_id, state, manual, duration_seconds, finished_at,
                coalesce(runnable_at, started_at) AS runnable_at
            FROM store.main.job_records WHERE {condition}
        ),
        touched AS (FROM own WHERE build_id IN (SELECT build_id FROM own WHERE manual)),
        causes AS MATERIALIZED (
            SELECT j.build_id, j.finished_at, earlier.finished_at AS cause
            FROM touched j ASOF JOIN touched earlier ON j.build_id = earlier.build_id
                AND j.runnable_at + INTERVAL 1 SECOND >= earlier.finished_at
        ),
        by_hand AS (
            SELECT build_id, finished_at FROM touched WHERE manual
            UNION
            SELECT c.build_id, c.finished_at FROM causes c
            JOIN by_hand h ON (h.build_id, h.finished_at) = (c.build_id, c.cause)
        ),
        ends AS (
            SELECT own.build_id, min(runnable_at) AS first_at, max(own.finished_at) AS last_at,
                max(own.finished_at) FILTER (by_hand.build_id IS NULL) AS last_automatic_at,
                bool_or(state IN ('waiting', 'running')) AS open,
                bool_and(own.finished_at IS NOT NULL OR duration_seconds IS NULL) AS timed
            FROM own LEFT JOIN by_hand USING (build_id, finished_at) GROUP BY ALL
        )
        SELECT build_id, epoch(last_at - began) AS wall_with_manual_seconds,
            epoch(coalesce(last_automatic_at, last_at - (first_at - began)) - began) AS wall_seconds
        FROM (
            SELECT *, CASE WHEN timed AND NOT coalesce(state = 'running', open, false)
                THEN coalesce(created_at, first_at) END AS began
            FROM store.main.build_records JOIN ends USING (build_id)
        )"""


# The view `builds` with each build's wall time.
TIMED_BUILDS = f"""
    SELECT b.*, wall_seconds
    FROM store.main.builds b LEFT JOIN ({_walls("true")}) USING (build_id)"""


def undated_builds(con: Connection, chosen: Selection) -> int:
    query = f"SELECT count(*) FROM {chosen.sql} WHERE created_at IS NULL"
    return int(con.sql(query).fetchall()[0][0])


def values_of(con: Connection, column: str, pipeline: str | None) -> list[str]:
    """The branches or events that builds have had, the most frequent first."""
    rows = con.sql(f"""
        SELECT {column} FROM {Selection(pipeline).sql} WHERE {column} IS NOT NULL
        GROUP BY {column} ORDER BY count(*) DESC, {column}""").fetchall()
    return [value for (value,) in rows]


# Without a commit, a branch's builds this close together are one push's, until a pipeline repeats.
_ONE_PUSH = "INTERVAL 10 MINUTE"
_SHARD = "build_id, step, queue, shard"

_PUSHES = f"""
WITH requested AS (
    SELECT *, coalesce(pull_request, branch, 'build ' || build_id) AS change,
        created_at - lag(created_at) OVER (PARTITION BY change ORDER BY created_at) AS gap
    FROM builds WHERE {_IS_PULL_REQUEST} AND created_at IS NOT NULL
),
bursts AS (
    SELECT *,
        count(*) FILTER (gap > {_ONE_PUSH}) OVER (PARTITION BY change ORDER BY created_at) AS burst
    FROM requested
),
pushed AS (
    SELECT build_id, pipeline, state, created_at, coalesce("commit", concat_ws(' ', change, burst,
        row_number() OVER (PARTITION BY change, burst, pipeline ORDER BY created_at))) AS push,
        build_id IN (SELECT build_id FROM chosen) AS is_chosen
    FROM bursts
),
tries AS NOT MATERIALIZED (
    SELECT *, state IS NULL OR state = 'passed' OR soft_failed IS true AS ok FROM job_records
    WHERE coalesce(state, '') NOT IN ('skipped', 'blocked') AND build_id IN (
        SELECT build_id FROM pushed QUALIFY bool_or(is_chosen) OVER (PARTITION BY push)
    )
),
-- Few jobs are tried twice, and grouping all the others by shard too would take most of the time.
retries AS (FROM tries WHERE attempt > 1),
-- A flake is a job that failed and then passed. It was due when its first attempt would have.
retried AS (
    SELECT build_id, step, max(finished_at) AS ended, min(runnable_at) AS runnable,
        arg_max(ok, attempt) AS passed,
        passed AND bool_or(state IN ('failed', 'timed_out')) AND count(*) > 1 AS flaked,
        if(flaked, min(started_at) + arg_max(finished_at - started_at, attempt), ended) AS due
    FROM tries SEMI JOIN retries USING ({_SHARD}) GROUP BY {_SHARD}
),
mended AS (
    SELECT build_id, max(ended) AS mended_at, max(due) AS mended_due, list(DISTINCT step) AS flaky
    FROM retried WHERE flaked GROUP BY build_id
),
ends AS (
    SELECT build_id, max(ended) AS ended, bool_and(passed) AS all_passed,
        max(if(runnable >= mended_at, ended - (mended_at - mended_due), due)) AS due
    FROM (
        SELECT build_id, ended, runnable, passed, due FROM retried
        UNION ALL
        SELECT build_id, finished_at, runnable_at, ok, finished_at
        FROM tries ANTI JOIN retries USING ({_SHARD})
    ) LEFT JOIN mended USING (build_id) GROUP BY build_id
),
ran AS (
    SELECT *, coalesce(state = 'passed', all_passed) AS passed,
        coalesce(state = 'failed', NOT all_passed) AS failed
    FROM pushed JOIN ends USING (build_id) LEFT JOIN mended USING (build_id)
),
-- A pipeline is green with its first build that passed, which a failed one may have preceded.
pipelines AS (
    SELECT push, min(created_at) AS pushed_at, min(ended) FILTER (passed) AS ended,
        least(min(due) FILTER (passed), min(created_at) FILTER (failed)
            + arg_min(due - created_at, ended) FILTER (passed)) AS due,
        arg_min(flaky, ended) FILTER (passed) AS flaky, bool_or(is_chosen) AS is_chosen
    FROM ran GROUP BY push, pipeline
)
SELECT strftime(min(pushed_at), '%Y-%m'),
    if(count(ended) = count(*), epoch(max(ended) - min(pushed_at)), NULL),
    epoch(max(ended) - least(max(due), max(ended))), flatten(list(flaky))
FROM pipelines GROUP BY push HAVING bool_or(is_chosen) ORDER BY min(pushed_at), push"""


class Push(NamedTuple):
    month: str
    green_seconds: float | None  # None if one of its pipelines never passed
    flaky_seconds: float  # the part of that which reruns added
    flaky_steps: list[str]


def pushes(con: Connection, chosen: Selection) -> list[Push]:
    """Those that have one of the chosen builds, each with the builds of all its pipelines."""
    rows = con.execute(f"WITH chosen AS {chosen.sql} FROM ({_PUSHES})").fetchall()
    return [Push(*row) for row in rows]
