"""Which build and which attempt of a job each test result is of. Every question reads them here.

An import cannot tell, since a report may come before its jobs. It keeps a report that names no
pipeline in the default one, and numbers a test's results in several reports as attempts.

`only` is always a condition on build_id.
"""

from explorer.core.names import DEFAULT_PIPELINE, UNKNOWN_QUEUE
from explorer.store.database import Connection, has_rows
from explorer.store.duck import literal, relation

_DEFAULT = literal(DEFAULT_PIPELINE)
_LOOSE = "report_names WHERE pipeline <> step_pipeline"  # those that named no pipeline
_MAY_BE_ITS = f"""(r.queue = j.queue OR '{UNKNOWN_QUEUE}' IN (r.queue, j.queue))
    AND coalesce(r.shard = j.shard, true)"""  # of a report r and a job j of one step

# A round is the nth results of a job's tests. A rerun has only tests that failed in earlier ones.
# The other rounds are dealt among the job's tries. A job that passed for all its failed tests
# tried again within itself.
_ATTEMPTS = f"""
WITH results AS NOT MATERIALIZED (FROM {{rows}} WHERE kind = 'test' AND outcome IS NOT NULL),
rounds AS (
    SELECT build_id, step, reported_as, queue, shard, attempt,
        bool_or(outcome = 'failed') AS failed,
        (bool_or(attempt > failed_in) IS TRUE)
            AND bool_and((attempt > failed_in) IS TRUE OR outcome = 'skipped') AS is_rerun
    FROM results SEMI JOIN (FROM results WHERE attempt > 1) USING (build_id, step) LEFT JOIN (
        SELECT build_id, reported_as, queue, command, test, min(attempt) AS failed_in
        FROM results WHERE outcome = 'failed' GROUP BY ALL
    ) USING (build_id, reported_as, queue, command, test) GROUP BY ALL
),
with_jobs AS (
    SELECT r.*, max(attempts) AS attempts, bool_and(passed) AS passed
    FROM rounds r JOIN (
        SELECT build_id, step, queue, shard, max(attempt) AS attempts,
            arg_max(state, attempt) = 'passed' AS passed
        FROM jobs WHERE {{only}} GROUP BY ALL
    ) j USING (build_id, step)
    WHERE {_MAY_BE_ITS} GROUP BY ALL
),
counted AS (
    SELECT *, count(*) FILTER (NOT is_rerun) OVER job AS runs,
        count(*) FILTER (NOT is_rerun) OVER (job ORDER BY attempt) AS nth,
        greatest(attempts, if(
            passed AND NOT bool_or(is_rerun) OVER job, 1 + count(*) FILTER (failed) OVER job, 0
        )) AS tries
    FROM with_jobs WINDOW job AS (PARTITION BY build_id, reported_as, queue, shard)
)
SELECT build_id, reported_as, queue, shard, attempt, ceil(nth / ceil(runs / tries))::INT
FROM counted WHERE runs > tries AND NOT is_rerun"""


def in_builds(rows: str) -> str:
    """`rows` have a stored `build_id` and `reported_as`. They gain their step and its build."""
    return f"""(
        SELECT r.* EXCLUDE (build_id), n.step, n.shard AS named_shard,
            home.* REPLACE (n.step_pipeline AS pipeline)
        FROM {rows} r JOIN build_records b USING (build_id)
        JOIN report_names n ON (n.pipeline, n.name) = (b.pipeline, r.reported_as)
        LEFT JOIN build_records own ON (own.pipeline, own.build) = (n.step_pipeline, b.build)
        JOIN store.builds home ON home.build_id = coalesce(own.build_id, b.build_id)
    )"""


def builds(con: Connection) -> str:
    """As the view `builds`. One that only reports name is also in the pipelines of their steps."""
    if not has_rows(con, _LOOSE):
        return "builds"
    held = f"(SELECT DISTINCT build_id, reported_as FROM {_loose_rows('true')})"
    return f"""(FROM builds UNION ALL
        SELECT DISTINCT * EXCLUDE (reported_as, step, named_shard) FROM {in_builds(held)}
        ANTI JOIN build_records USING (pipeline, build))"""


def tests(con: Connection, only: str = "true") -> str:
    """As the view `tests`, with each report in the pipeline of its step."""
    stored = f"(FROM store.tests WHERE {only})"
    if not has_rows(con, _LOOSE):
        return stored
    # A report that was imported again, with its pipeline, counts once.
    return f"""(
        WITH own AS NOT MATERIALIZED (
            FROM {stored} WHERE pipeline <> {_DEFAULT}
                OR reported_as NOT IN (SELECT name FROM {_LOOSE})
        )
        FROM own UNION ALL
        SELECT pipeline, build, step, reported_as, build_id, queue, coalesce(shard, named_shard),
            attempt, command, test, file, kind, "position", outcome, seconds, rerun_seconds,
            message, shared, branch, trunk, created_at
        FROM {in_builds(_loose_rows(only))}
        ANTI JOIN own USING (build_id, step, attempt, command, test) WHERE {only}
    )"""


def tests_by_attempt(con: Connection, only: str) -> str:
    """As `tests`, where all reports of one attempt, as for two databases, have its number."""
    rows = tests(con, only)
    jobs = f"(FROM job_records WHERE {only} AND attempt > 1)"
    later = f"""(FROM {rows} WHERE attempt > 1) r ANTI JOIN {jobs} j
        ON (r.build_id, r.step, r.attempt) = (j.build_id, j.step, j.attempt) AND {_MAY_BE_ITS}"""
    if not has_rows(con, later):  # most have only the attempts of their jobs
        return rows
    if not (found := con.execute(_ATTEMPTS.format(rows=rows, only=only)).fetchall()):
        return rows
    told = relation(
        found, build_id="INT", name="TEXT", queue="TEXT", shard="INT", stored="INT", attempt="INT"
    )
    return f"""(
        SELECT t.* REPLACE (if(kind = 'test', coalesce(a.attempt, t.attempt), t.attempt) AS attempt)
        FROM {rows} t LEFT JOIN {told} a ON t.shard IS NOT DISTINCT FROM a.shard
            AND (t.build_id, reported_as, t.queue, t.attempt) = (a.build_id, name, a.queue, stored)
    )"""


def pipelines_of(con: Connection, build: str | None = None) -> list[str]:
    """Where the reports went that named no pipeline: all, or those of one build."""
    query = f"""
        SELECT DISTINCT step_pipeline FROM {_LOOSE} AND ($1::VARCHAR IS NULL OR name IN (
            SELECT step FROM test_records SEMI JOIN (
                FROM build_records WHERE pipeline = {_DEFAULT} AND build = $1
            ) USING (build_id)
        )) ORDER BY ALL"""
    if not has_rows(con, _LOOSE):
        return []
    return [pipeline for (pipeline,) in con.execute(query, [build]).fetchall()]


def _loose_rows(only: str) -> str:
    return f"""(
        SELECT * RENAME (step AS reported_as) FROM test_records
        WHERE step IN (SELECT name FROM {_LOOSE}) AND build_id IN (
            SELECT build_id FROM build_records WHERE pipeline = {_DEFAULT}
                AND build IN (SELECT build FROM build_records WHERE {only})
        )
    )"""
