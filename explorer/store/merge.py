"""Adding batches to the store.

A build or job that the store already has is merged with its new record field by field: the record
that knows more wins, and the other fills its blanks. So imports can repeat and come in any order.
"""

import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import duckdb
from polars.exceptions import PolarsError

from explorer.core import shapes
from explorer.core.duck import literal
from explorer.core.errors import ExplorerError
from explorer.core.names import MAX_SHARDS
from explorer.store import import_checks, journal, logged_jobs, settings, step_names, timeouts
from explorer.store.database import Connection, Store, among
from explorer.store.schema import JOB_KEY, TEST_KEY
from explorer.store.staging import Staged, stage
from explorer.store.synced import drop_copies, drop_renamed

_UNKNOWN = literal(shapes.UNKNOWN_QUEUE)

# Finished beats unfinished, the service's record beats a table's, and further on beats earlier.
# Between equals the newer import wins, so that a corrected file corrects the store.
_JOB_RANK = f"""(
    (duration_seconds IS NOT NULL)::INT * 32 + exact::INT * 16
    + coalesce(list_position({list(shapes.JOB_STATES[:4])}, state), (state IS NOT NULL)::INT * 5)
)::BIGINT * 4294967296 + batch"""

_TEST_RANK = "batch::BIGINT * 4294967296 + coalesce(line, 0)"

# Times that differ by less are one time, rounded in two ways.
_ROUNDING_SECONDS = 1


@dataclass(frozen=True)
class _Table:
    name: str
    shape: shapes.Shape
    key: tuple[str, ...]  # within a build
    rank: str  # of two records with one key, the higher wins
    seconds: str  # the column that has a record's time


_JOBS = _Table("job_records", shapes.JOBS, JOB_KEY, _JOB_RANK, "duration_seconds")
_TESTS = _Table("test_records", shapes.TESTS, TEST_KEY, _TEST_RANK, "seconds")


@dataclass(frozen=True)
class Tally:
    """What became of the records of one kind. The rest of those held were stored already."""

    held: int = 0
    new: int = 0
    replaced: int = 0
    retimed: int = 0  # of the replaced: those that had another duration

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.held + other.held,
            self.new + other.new,
            self.replaced + other.replaced,
            self.retimed + other.retimed,
        )


@dataclass(frozen=True)
class Added:
    """How much an import held, whether or not the store already knew it."""

    builds: int
    jobs: int
    tests: int
    warnings: tuple[str, ...]
    tallies: dict[str, Tally]  # of builds, jobs and tests


def add(
    store: Store, batches: Iterable[shapes.Batch], origin: journal.Origin | None = None
) -> Added:
    """Add all of `batches` in one transaction. With no `origin`, it cannot be undone."""
    with tempfile.TemporaryDirectory(prefix="ci-explorer-") as folder:
        try:
            staged = stage(batches, Path(folder))
        except (OSError, duckdb.IOException, PolarsError) as error:
            raise ExplorerError(
                f"Cannot prepare the import: {error}. Nothing was changed."
            ) from None
        with store.write() as con:
            return _add_staged(con, staged, origin)


def _add_staged(con: Connection, staged: Staged, origin: journal.Origin | None) -> Added:
    import_id = journal.begin(con, origin) if origin else None
    of_files = origin is not None and origin.of_files
    con.execute(f"CREATE TEMP TABLE incoming AS FROM read_parquet({literal(staged.builds)})")
    warnings = [*staged.warnings, *import_checks.clear_future_dates(con)]
    jobs = Tally(held=import_checks.drop_overlap(con, staged.job_chunks))
    if import_id and of_files and staged.job_chunks:
        warnings += import_checks.corrected_copy(con, staged.job_chunks[0], import_id)
    _inherit_default_branch(con)
    builds, tests = _merge_builds(con, import_id), Tally()
    if builds.held and origin is None:
        journal.discard(con, "true")  # its old rows no longer fit what is stored
    if staged.job_chunks:
        _note_held(con, "job_records")
    for chunk in staged.job_chunks:
        jobs += _merge_jobs(con, chunk, import_id)
        if of_files:
            _refuse_too_many_shards(con)
    if staged.logs:
        matched = staged.logs.with_name("matched.parquet")
        warnings += logged_jobs.match(con, staged.logs, matched)
        _note_held(con, "job_records")
        _merge_jobs(con, matched, import_id)
    timeouts.mark(con, import_id)
    if staged.test_chunks:
        _note_held(con, "test_records")
    for chunk in staged.test_chunks:
        tests += _merge_tests(con, chunk, import_id)
    step_names.assign_reports(con)
    warnings += settings.add(con, import_id, staged.settings)
    settings.add_predictions(con, import_id, staged.predictions)
    tallies = {"builds": builds, "jobs": jobs, "tests": tests}
    return Added(builds.held, jobs.held, tests.held, tuple(warnings), tallies)


def _inherit_default_branch(con: Connection) -> None:
    """An unusual default branch holds for a pipeline's later imports too."""
    con.execute("""
        UPDATE incoming SET default_branch = told.branch FROM (
            SELECT pipeline, arg_max(default_branch, build_id) AS branch FROM build_records
            WHERE pipeline NOT IN (SELECT pipeline FROM incoming WHERE default_branch IS NOT NULL)
            GROUP BY pipeline
        ) told
        WHERE incoming.pipeline = told.pipeline AND told.branch NOT IN ('main', 'master')""")


def _refuse_too_many_shards(con: Connection) -> None:
    for pipeline, build, step, shards in con.sql(f"""
        SELECT pipeline, build, step, shards FROM merged JOIN touched USING (build_id)
        WHERE imported AND shards > {MAX_SHARDS} LIMIT 1""").fetchall():
        raise ExplorerError(
            f'"{step}" has {shards:,} shards in build {build} of {pipeline}, over the limit of '
            f"{MAX_SHARDS:,}. If those are separate runs, give each its own build."
        )


def _best(shape: shapes.Shape, rank: str, *, but: Iterable[str]) -> str:
    """For each column, the value of the best-ranked record that has one."""
    skipped = {"pipeline", "build", *but}
    return ", ".join(f'arg_max("{c}", {rank}) AS "{c}"' for c in shape if c not in skipped)


def _merge_builds(con: Connection, import_id: int | None) -> Tally:
    # A retry reopens a finished build, so the later state's blank finish must win too.
    rank = (
        "(state IS NOT NULL, coalesce(as_of, '-infinity'), state IS DISTINCT FROM 'running', batch)"
    )
    columns = _columns(shapes.BUILDS)
    con.execute(f"""
        CREATE TEMP TABLE stored_builds AS
        FROM build_records SEMI JOIN incoming USING (pipeline, build);
        CREATE TEMP TABLE touched AS
        WITH records AS (FROM incoming UNION ALL BY NAME SELECT *, -1 AS batch FROM stored_builds),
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
        ) AS build_id) FROM merged;
        CREATE TEMP TABLE changed AS
        SELECT {columns} FROM touched EXCEPT SELECT {columns} FROM stored_builds""")
    _replace(con, "build_records", "stored_builds", "changed", import_id)
    [(held, stored, changed)] = con.sql("""
        SELECT count(*), (SELECT count(*) FROM stored_builds), (SELECT count(*) FROM changed)
        FROM touched""").fetchall()
    return Tally(held, new=held - stored, replaced=changed - (held - stored))


def _replace(con: Connection, table: str, stored: str, rows: str, import_id: int | None) -> None:
    """Give the builds in `changed` their new `rows`, in place of those that are `stored`."""
    journal.keep_rows(con, import_id, table, "changed", stored)
    replaced = among(con, f"(FROM changed SEMI JOIN {stored} USING (build_id))")
    order = "build_id" if table == "build_records" else "build_id, step"
    con.execute(f"""
        DELETE FROM {table} WHERE {replaced};
        INSERT INTO {table} BY NAME
        FROM {rows} WHERE build_id IN (SELECT build_id FROM changed) ORDER BY {order}""")


def _columns(shape: shapes.Shape, *, but: Iterable[str] = ()) -> str:
    return ", ".join(f'"{name}"' for name in ("build_id", *shape) if name not in but)


def _note_held(con: Connection, table: str) -> None:
    """Which touched builds have rows already, so that chunks of the others need not look."""
    con.execute(f"""
        CREATE OR REPLACE TEMP TABLE held AS
        SELECT DISTINCT build_id FROM {table} WHERE {among(con, "touched")}""")


def _merge_jobs(con: Connection, chunk: Path, import_id: int | None) -> Tally:
    one_step = "PARTITION BY batch, build_id, step, queue"
    incoming = f"""
        WITH kept AS (FROM arrived ANTI JOIN overlap USING (batch, line)),
        unnumbered AS (
            -- Jobs of one step are its shards, unless one repeats a job that did not pass.
            SELECT *, row_number() OVER step AS nth, row_number() OVER step = 1
                OR job IS DISTINCT FROM lag(job) OVER step
                OR (attempt IS NULL AND lag(state) OVER step = 'passed') AS is_next_shard
            FROM kept WHERE shard IS NULL
            WINDOW step AS ({one_step} ORDER BY length(job), job, started_at, line)
        ),
        sharded AS (
            SELECT * REPLACE (coalesce(queue, {_UNKNOWN}) AS queue, coalesce(exact, false) AS exact)
            FROM (
                FROM kept WHERE shard IS NOT NULL UNION ALL BY NAME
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
    held = _merge(con, _JOBS, chunk, incoming)
    drop_copies(con)
    drop_renamed(con)
    step_names.note_jobs(con, "merged JOIN touched USING (build_id)")
    return _write_merged(con, _JOBS, held, import_id)


def _merge_tests(con: Connection, chunk: Path, import_id: int | None) -> Tally:
    incoming = f"""
        SELECT * REPLACE (
            coalesce(queue, {_UNKNOWN}) AS queue, coalesce(attempt, 1) AS attempt,
            coalesce(command, '') AS command, coalesce(kind, 'test') AS kind,
            coalesce("position", line) AS "position"
        ) FROM arrived"""
    held = _merge(con, _TESTS, chunk, incoming)
    step_names.note_reports(con, "merged JOIN touched USING (build_id)")
    return _write_merged(con, _TESTS, held, import_id)


def _merge(con: Connection, table: _Table, chunk: Path, incoming: str) -> int:
    """Leave the rows of the chunk's builds in `stored`, and their merge with it in `merged`."""
    con.execute(f"""
        CREATE OR REPLACE TEMP TABLE arrived AS
        SELECT build_id, r.* EXCLUDE (pipeline, build)
        FROM read_parquet({literal(chunk)}, hive_partitioning = false) r
        JOIN touched USING (pipeline, build)""")
    same_builds = among(con, "(FROM held SEMI JOIN arrived USING (build_id))")
    con.execute(f"""
        CREATE OR REPLACE TEMP TABLE stored AS FROM {table.name} WHERE {same_builds};
        CREATE OR REPLACE TEMP TABLE merged AS
        WITH records AS (({incoming}) UNION ALL BY NAME SELECT *, -1 AS batch FROM stored),
        -- A record that names no queue is on its step's queue, where that is only one.
        only_queue AS (
            SELECT build_id, step, min(queue) AS only FROM records WHERE queue <> {_UNKNOWN}
            GROUP BY build_id, step HAVING min(queue) = max(queue)
        )
        SELECT records.* REPLACE (coalesce(only_queue.only, queue) AS queue),
            batch >= 0 AS imported, batch >= 0 AS is_new, NULL::DOUBLE AS stored_seconds
        FROM records LEFT JOIN only_queue USING (build_id, step)""")
    key = ", ".join(("build_id", *table.key))
    # Most imports have one record of each job, and choosing the best of one is slow.
    if con.sql(f"SELECT 1 FROM merged GROUP BY {key} HAVING count(*) > 1 LIMIT 1").fetchall():
        con.execute(f"""
            CREATE OR REPLACE TEMP TABLE merged AS
            SELECT {key}, {_best(table.shape, "rank", but=table.key)},
                bool_or(imported) AS imported, bool_and(is_new) AS is_new,
                max({table.seconds}) FILTER (NOT imported) AS stored_seconds
            FROM (SELECT *, {table.rank} AS rank FROM merged) GROUP BY ALL""")
    return int(con.sql("SELECT count(*) FROM merged WHERE imported").fetchall()[0][0])


def _write_merged(con: Connection, table: _Table, held: int, import_id: int | None) -> Tally:
    """Store `merged`. A build that it does not change is left alone, and out of the journal."""
    columns = _columns(table.shape, but=("pipeline", "build"))
    con.execute(f"""
        CREATE OR REPLACE TEMP TABLE changed AS
        WITH replaced AS (
            SELECT {columns} FROM merged WHERE NOT is_new EXCEPT SELECT {columns} FROM stored
        )
        SELECT build_id, count(*) FILTER (is_new) AS new, count(*) FILTER (NOT is_new) AS replaced
        FROM (
            SELECT build_id, is_new FROM merged WHERE is_new
            UNION ALL SELECT build_id, false FROM replaced
        ) GROUP BY build_id""")
    _replace(con, table.name, "stored", f"(SELECT {columns} FROM merged)", import_id)
    [counts] = con.sql(f"""
        SELECT coalesce(sum(new), 0), coalesce(sum(replaced), 0), (
            SELECT count(*) FROM merged
            WHERE abs({table.seconds} - stored_seconds) > {_ROUNDING_SECONDS}
        ) FROM changed""").fetchall()
    return Tally(held, *counts)
