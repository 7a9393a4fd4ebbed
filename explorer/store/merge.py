"""Adding batches to the store.

A build or job that the store already has is merged with its new record field by field: the record
that knows more wins, and the other fills its blanks. So imports can repeat and come in any order.
"""

import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import duckdb
from polars.exceptions import PolarsError

from explorer.core import shapes
from explorer.core.duck import literal
from explorer.core.errors import ExplorerError
from explorer.store.database import Connection, Store
from explorer.store.staging import stage
from explorer.store.step_names import assign_reports
from explorer.store.synced import drop_copies

_UNKNOWN = literal(shapes.UNKNOWN_QUEUE)

_JOB_KEY = ("step", "queue", "shard", "attempt")
_TEST_KEY = ("step", "queue", "attempt", "command", "kind", "test")

# Finished beats unfinished, the service's record beats a table's, and further on beats earlier.
# Between equals the newer import wins, so that a corrected file corrects the store.
_JOB_RANK = f"""(
    (duration_seconds IS NOT NULL)::INT * 32 + exact::INT * 16
    + coalesce(list_position({list(shapes.JOB_STATES[:4])}, state), (state IS NOT NULL)::INT * 5)
)::BIGINT * 4294967296 + batch"""

# This tells a step's latest label. Builds with no date stand long ago, in the order of their
# numbers, and those with no number after them, in the order of their import.
_BUILD_TIME = """coalesce(created_at, make_timestamp(if(
    try_cast(build AS BIGINT) BETWEEN 0 AND 1e14, try_cast(build AS BIGINT), 1e14::BIGINT + build_id
)))"""


@dataclass(frozen=True)
class Added:
    """How much an import held, whether or not the store already knew it."""

    builds: int
    jobs: int
    tests: int
    warnings: tuple[str, ...] = ()


def add(store: Store, batches: Iterable[shapes.Batch]) -> Added:
    """Add all of `batches` in one transaction."""
    with tempfile.TemporaryDirectory(prefix="ci-explorer-") as folder:
        try:
            staged = stage(batches, Path(folder))
        except (OSError, duckdb.IOException, PolarsError) as error:
            raise ExplorerError(
                f"Cannot prepare the import: {error}. Nothing was changed."
            ) from None
        with store.write() as con:
            builds = _merge_builds(con, staged.builds)
            if staged.job_chunks:
                _note_held(con, "job_records")
            jobs = sum(_merge_jobs(con, chunk) for chunk in staged.job_chunks)
            if staged.test_chunks:
                _note_held(con, "test_records")
            tests = sum(_merge_tests(con, chunk) for chunk in staged.test_chunks)
            assign_reports(con)
            _save_settings(con, staged.settings)
            for name, recorded_at, content in staged.predictions:
                con.execute("DELETE FROM predictions WHERE name = ?", [name])
                con.execute(
                    "INSERT INTO predictions VALUES (?, ?, ?)", [name, recorded_at, content]
                )
    return Added(builds, jobs, tests, tuple(staged.warnings))


def _save_settings(con: Connection, values: Mapping[str, str]) -> None:
    if not values:
        return
    con.execute("DELETE FROM settings WHERE name IN (SELECT unnest(?::VARCHAR[]))", [list(values)])
    con.execute(
        "INSERT INTO settings SELECT unnest(?::VARCHAR[]), unnest(?::VARCHAR[])",
        [list(values), list(values.values())],
    )


def _best(shape: shapes.Shape, rank: str, *, but: Iterable[str]) -> str:
    """For each column, the value of the best-ranked record that has one."""
    skipped = {"pipeline", "build", *but}
    return ", ".join(f'arg_max("{c}", {rank}) AS "{c}"' for c in shape if c not in skipped)


def _merge_builds(con: Connection, file: Path) -> int:
    # A retry reopens a finished build, so the later state's blank finish must win too.
    rank = (
        "(state IS NOT NULL, coalesce(as_of, '-infinity'), state IS DISTINCT FROM 'running', batch)"
    )
    con.execute(f"""
        CREATE TEMP TABLE touched AS
        WITH incoming AS (FROM read_parquet({literal(file)})),
        records AS (
            FROM incoming UNION ALL BY NAME
            SELECT *, -1 AS batch FROM build_records SEMI JOIN incoming USING (pipeline, build)
        ),
        merged AS (
            SELECT pipeline, build, max(build_id) AS build_id, min((batch, line)) AS arrival,
                arg_max_null(finished_at, {rank}) AS finished_at,
                {_best(shapes.BUILDS, rank, but=["finished_at"])}
            FROM records GROUP BY pipeline, build
        )
        SELECT * EXCLUDE (arrival) REPLACE (coalesce(
            build_id,
            (SELECT coalesce(max(build_id), 0) FROM build_records) + row_number() OVER (
                PARTITION BY build_id IS NULL
                ORDER BY created_at, try_cast(build AS BIGINT), arrival, pipeline, build
            )
        ) AS build_id) FROM merged""")
    con.execute("DELETE FROM build_records WHERE build_id IN (SELECT build_id FROM touched)")
    con.execute("INSERT INTO build_records BY NAME FROM touched ORDER BY build_id")
    return int(con.sql("SELECT count(*) FROM touched").fetchall()[0][0])


def _note_held(con: Connection, table: str) -> None:
    """Which touched builds have rows already, so that chunks of the others need not look."""
    con.execute(f"""
        CREATE OR REPLACE TEMP TABLE held AS
        SELECT DISTINCT build_id FROM {table} WHERE {_among(con, "touched")}""")


def _among(con: Connection, builds: str) -> str:
    """A condition on build_id, with the bounds spelled out for the zone maps."""
    [(low, high)] = con.sql(f"SELECT min(build_id), max(build_id) FROM {builds}").fetchall()
    if low is None:
        return "false"
    return f"build_id BETWEEN {low} AND {high} AND build_id IN (SELECT build_id FROM {builds})"


def _merge_jobs(con: Connection, chunk: Path) -> int:
    one_step = "PARTITION BY batch, build_id, step, queue"
    incoming = f"""
        WITH unnumbered AS (
            -- Jobs of one step are its shards, unless one repeats a job that did not pass.
            SELECT *, row_number() OVER step AS nth, row_number() OVER step = 1
                OR job IS DISTINCT FROM lag(job) OVER step
                OR (attempt IS NULL AND lag(state) OVER step = 'passed') AS is_next_shard
            FROM arrived WHERE shard IS NULL
            WINDOW step AS ({one_step} ORDER BY length(job), job, started_at, line)
        ),
        sharded AS (
            SELECT * REPLACE (coalesce(queue, {_UNKNOWN}) AS queue, coalesce(exact, false) AS exact)
            FROM (
                FROM arrived WHERE shard IS NOT NULL UNION ALL BY NAME
                SELECT * EXCLUDE (nth, is_next_shard, shard),
                    count(*) FILTER (is_next_shard) OVER ({one_step} ORDER BY nth) AS shard
                FROM unnumbered
            )
        )
        SELECT * REPLACE (
            coalesce(shards, max(shard) OVER ({one_step})) AS shards,
            coalesce(attempt, row_number() OVER (
                {one_step}, shard ORDER BY started_at, line
            )) AS attempt
        ) FROM sharded"""
    count = _merge(con, "job_records", shapes.JOBS, chunk, incoming, _JOB_KEY, _JOB_RANK)
    drop_copies(con)
    con.execute(f"""
        CREATE OR REPLACE TEMP TABLE seen AS
        SELECT pipeline, job, label, step_key, bool_or(shared_key) AS shared_key,
            max(last_seen) AS last_seen,
            if(count(shard) = count(*) AND min(shard) = max(shard), min(shard), NULL) AS shard
        FROM (
            SELECT pipeline, coalesce(job, step) AS job, step AS label, step_key,
                if(shards > 1, shard, NULL) AS shard,
                step_key IS NOT NULL AND min(step) OVER one_key <> max(step) OVER one_key
                    AS shared_key,
                {_BUILD_TIME} AS last_seen
            FROM merged JOIN touched USING (build_id)
            WINDOW one_key AS (PARTITION BY build_id, step_key)
            UNION ALL BY NAME FROM job_names
        ) GROUP BY ALL;
        DELETE FROM job_names;
        INSERT INTO job_names BY NAME FROM seen""")
    return count


def _merge_tests(con: Connection, chunk: Path) -> int:
    incoming = f"""
        SELECT * REPLACE (
            coalesce(queue, {_UNKNOWN}) AS queue, coalesce(attempt, 1) AS attempt,
            coalesce(command, '') AS command, coalesce(kind, 'test') AS kind,
            coalesce("position", line) AS "position"
        ) FROM arrived"""
    rank = "batch::BIGINT * 4294967296 + coalesce(line, 0)"
    count = _merge(con, "test_records", shapes.TESTS, chunk, incoming, _TEST_KEY, rank)
    con.execute("""
        INSERT INTO report_names (pipeline, name)
        SELECT pipeline, step FROM merged JOIN touched USING (build_id)
        EXCEPT SELECT pipeline, name FROM report_names""")
    return count


def _merge(
    con: Connection,
    table: str,
    shape: shapes.Shape,
    chunk: Path,
    incoming: str,
    key: tuple[str, ...],
    rank: str,
) -> int:
    """Replace the rows of the chunk's builds by their merge with the chunk, left in `merged`."""
    con.execute(f"""
        CREATE OR REPLACE TEMP TABLE arrived AS
        SELECT build_id, r.* EXCLUDE (pipeline, build)
        FROM read_parquet({literal(chunk)}, hive_partitioning = false) r
        JOIN touched USING (pipeline, build)""")
    same_builds = _among(con, "(FROM held SEMI JOIN arrived USING (build_id))")
    con.execute(f"""
        CREATE OR REPLACE TEMP TABLE merged AS
        WITH records AS (
            ({incoming}) UNION ALL BY NAME SELECT *, -1 AS batch FROM {table} WHERE {same_builds}
        ),
        -- A record that names no queue is on its step's queue, where that is only one.
        only_queue AS (
            SELECT build_id, step, min(queue) AS only FROM records WHERE queue <> {_UNKNOWN}
            GROUP BY build_id, step HAVING min(queue) = max(queue)
        ),
        with_queue AS (
            SELECT records.* REPLACE (coalesce(only_queue.only, queue) AS queue), {rank} AS rank
            FROM records LEFT JOIN only_queue USING (build_id, step)
        )
        SELECT build_id, {", ".join(key)}, {_best(shape, "rank", but=key)},
            max(batch) >= 0 AS imported
        FROM with_queue GROUP BY ALL;
        DELETE FROM {table} WHERE {same_builds};
        INSERT INTO {table} BY NAME
        SELECT * EXCLUDE (imported) FROM merged ORDER BY build_id, step""")
    return int(con.sql("SELECT count(*) FROM merged WHERE imported").fetchall()[0][0])
