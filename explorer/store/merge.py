"""Adding batches to the store.

A build or job that the store already has is merged with its new record field by field: the record
that knows more wins, and the other fills its blanks. So imports can repeat and come in any order.
"""

import tempfile
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from explorer.core import shapes
from explorer.core.errors import ExplorerError
from explorer.core.names import MAX_SHARDS, UNKNOWN_QUEUE
from explorer.store import (
    catalog,
    import_checks,
    journal,
    logged_jobs,
    settings,
    step_names,
    timeouts,
)
from explorer.store.database import Connection, Store, among, has_rows
from explorer.store.duck import literal
from explorer.store.schema import JOB_KEY, TEST_KEY
from explorer.store.staging import Staged, stage

_UNKNOWN = literal(UNKNOWN_QUEUE)

# Finished beats unfinished, the service's record beats a table's, and further on beats earlier.
# Between equals the newer import wins, so that a corrected file corrects the store.
_JOB_RANK = f"""(
    (duration_seconds IS NOT NULL)::INT * 32 + exact::INT * 16
    + coalesce(list_position({list(shapes.JOB_STATES[:4])}, state), (state IS NOT NULL)::INT * 5)
)::BIGINT * 4294967296 + batch"""

_TEST_RANK = "batch::BIGINT * 4294967296 + coalesce(line, 0)"

_FAILED = ("failed", "timed_out")
_SHARD = "build_id, step, queue, shard"

# Times that differ by less are one time, rounded in two ways.
_ROUNDING_SECONDS = 1


@dataclass(frozen=True)
class _Table:
    kind: str
    name: str
    shape: shapes.Shape
    key: tuple[str, ...]  # within a build
    rank: str  # of two records with one key, the higher wins
    seconds: str  # the column that has a record's time


_JOBS = _Table("jobs", "job_records", shapes.JOBS, JOB_KEY, _JOB_RANK, "duration_seconds")
_TESTS = _Table("tests", "test_records", shapes.TESTS, TEST_KEY, _TEST_RANK, "seconds")


@dataclass
class Added:
    """What became of an import's records. Each count is by kind: builds, jobs and tests."""

    held: Counter[str] = field(default_factory=Counter)  # whether or not the store knew them
    new: Counter[str] = field(default_factory=Counter)
    replaced: Counter[str] = field(default_factory=Counter)
    retimed: Counter[str] = field(default_factory=Counter)  # of those: with another duration
    warnings: list[str] = field(default_factory=list)
    pipelines: list[str] = field(default_factory=list)


def add(
    store: Store, batches: Iterable[shapes.Batch], origin: journal.Origin | None = None
) -> Added:
    """Add all of `batches` in one transaction. With no `origin`, it cannot be undone."""
    with tempfile.TemporaryDirectory(prefix="ci-explorer-") as folder:
        staged = stage(batches, Path(folder))
        with store.write() as con:
            return _add_staged(con, staged, origin)


def _add_staged(con: Connection, staged: Staged, origin: journal.Origin | None) -> Added:
    import_id = journal.next_id(con, origin) if origin else None
    added = Added(warnings=list(staged.warnings))
    if staged.builds:  # a sync that found nothing new brings only its progress
        _add_records(con, staged, origin, import_id, added)
    if origin and import_id:
        changed = _changes_what_was_saved(con, staged)
        import_id = journal.enter(con, import_id, origin, changed=changed)
    added.warnings += settings.add(con, import_id, staged.settings)
    settings.add_predictions(con, import_id, staged.predictions)
    return added


def _add_records(
    con: Connection,
    staged: Staged,
    origin: journal.Origin | None,
    import_id: int | None,
    added: Added,
) -> None:
    of_files = origin is not None and origin.of_files
    con.execute(f"CREATE TEMP TABLE incoming AS {staged.builds}")
    added.warnings += import_checks.clear_future_dates(con)
    added.held["jobs"] = import_checks.drop_overlap(con, staged.job_chunks)
    added.pipelines, known = catalog.pipeline_names(con, "incoming"), catalog.pipeline_names(con)
    added.warnings += import_checks.lookalikes(added.pipelines, known)
    if known and import_id and of_files and staged.job_chunks:
        added.warnings += import_checks.corrected_copy(con, staged.job_chunks[0], import_id)
    if known:
        _inherit_default_branch(con)
    _merge_builds(con, import_id, added)
    if added.held["builds"] and origin is None:
        journal.discard(con, "true")  # its old rows no longer fit what is stored
    if staged.job_chunks:
        _note_held(con, "job_records")
    for chunk in staged.job_chunks:
        _merge_jobs(con, chunk, import_id, added)
        if of_files:
            _refuse_too_many_shards(con)
    if staged.logs:
        matched = staged.logs.with_name("matched.parquet")
        added.warnings += logged_jobs.match(con, staged.logs, matched)
        _note_held(con, "job_records")
        _merge_jobs(con, matched, import_id, Added())  # logs add no job, so they are not counted
    timeouts.mark(con, import_id)
    if staged.test_chunks:
        _note_held(con, "test_records")
    for chunk in staged.test_chunks:
        _merge_tests(con, chunk, import_id, added)
    step_names.assign_reports(con)


def _changes_what_was_saved(con: Connection, staged: Staged) -> bool:
    """Whether it brings prices or predictions that the store does not have."""
    prices = staged.settings.get(settings.PRICES)
    if prices is not None and prices != catalog.setting(con, settings.PRICES):
        return True
    return bool(staged.predictions) and not set(staged.predictions).issubset(
        con.execute("FROM predictions").fetchall()
    )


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
    for pipeline, build, step, shards in con.execute(f"""
        SELECT pipeline, build, step, shards FROM merged JOIN touched USING (build_id)
        WHERE imported AND shards > {MAX_SHARDS} LIMIT 1""").fetchall():
        raise ExplorerError(
            f'"{step}" has {shards:,} shards in build {build} of {pipeline}, over the limit of '
            f"{MAX_SHARDS:,}. If those are separate runs, give each its own build."
        )


def _best(shape: shapes.Shape, *, but: Iterable[str]) -> str:
    """For each column, the value of the best-ranked record that has one."""
    skipped = {"pipeline", "build", *but}
    return ", ".join(f'arg_max("{c}", rank) AS "{c}"' for c in shape if c not in skipped)


def _merge_builds(con: Connection, import_id: int | None, added: Added) -> None:
    # A retry reopens a finished build, so the later state's blank finish must win too.
    rank = "state IS NOT NULL, as_of NULLS FIRST, state IS DISTINCT FROM 'running', batch"
    columns = _columns(shapes.BUILDS)
    con.execute(f"""
        CREATE TEMP TABLE stored_builds AS
        FROM build_records SEMI JOIN incoming USING (pipeline, build);
        CREATE TEMP TABLE touched AS
        WITH records AS (
            SELECT *, row_number() OVER (ORDER BY {rank}, line DESC) AS rank
            FROM (FROM incoming UNION ALL BY NAME SELECT *, -1 AS batch FROM stored_builds)
        ),
        merged AS (
            SELECT pipeline, build, max(build_id) AS build_id, min((batch, line)) AS arrival,
                arg_max_null(finished_at, rank) AS finished_at,
                {_best(shapes.BUILDS, but=["finished_at"])}
            FROM records GROUP BY pipeline, build
        )
        SELECT * EXCLUDE (arrival) REPLACE (coalesce(
            build_id,
            (SELECT coalesce(max(build_id), 0) FROM build_records) + row_number() OVER (
                PARTITION BY build_id IS NULL
                ORDER BY created_at, try_cast(build AS BIGINT), arrival, pipeline, build
            )
        ) AS build_id) FROM merged""")
    earlier = "stored_builds" if has_rows(con, "stored_builds") else None
    same = f"EXCEPT SELECT {columns} FROM {earlier}" if earlier else ""
    con.execute(f"CREATE TEMP TABLE changed AS SELECT {columns} FROM touched {same}")
    _replace(con, "build_records", earlier, "changed", import_id)
    [(held, stored, changed)] = con.execute("""
        SELECT count(*), (SELECT count(*) FROM stored_builds), (SELECT count(*) FROM changed)
        FROM touched""").fetchall()
    added.held["builds"], added.new["builds"] = held, held - stored
    added.replaced["builds"] = changed - added.new["builds"]


def _replace(
    con: Connection, table: str, stored: str | None, rows: str, import_id: int | None
) -> None:
    """Give the builds in `changed` their new `rows`, in place of any that are `stored`."""
    journal.keep_rows(con, import_id, table, "changed", stored)
    if stored:
        replaced = among(con, f"(FROM changed SEMI JOIN {stored} USING (build_id))")
        con.execute(f"DELETE FROM {table} WHERE {replaced}")
    order = "build_id" if table == "build_records" else "build_id, step"
    con.execute(f"""
        INSERT INTO {table} BY NAME
        FROM {rows} WHERE build_id IN (SELECT build_id FROM changed) ORDER BY {order}""")


def _columns(shape: shapes.Shape, *, but: Iterable[str] = ()) -> str:
    return ", ".join(f'"{name}"' for name in ("build_id", *shape) if name not in but)


def _note_held(con: Connection, table: str) -> None:
    """Which touched builds have rows already, so that chunks of the others need not look."""
    con.execute(f"""
        CREATE OR REPLACE TEMP TABLE held AS
        SELECT DISTINCT build_id FROM {table} WHERE {among(con, "touched")}""")


def _merge_jobs(con: Connection, chunk: Path, import_id: int | None, added: Added) -> None:
    _arrive(con, chunk, f"coalesce(queue, {_UNKNOWN}) AS queue, exact IS TRUE AS exact")
    if has_rows(con, "overlap"):
        con.execute("DELETE FROM merged WHERE (batch, line) IN (SELECT (batch, line) FROM overlap)")
    _number_jobs(con)
    stored = _merge(con, _JOBS, added)
    _drop_copies(con)
    if stored:
        _drop_renamed(con)
    step_names.note_jobs(con, "merged JOIN touched USING (build_id)")
    _write_merged(con, _JOBS, stored, import_id, added)


def _drop_copies(con: Connection) -> None:
    """Drop from `merged` each job that GitHub copied into a re-run with its old times."""
    if not has_rows(con, "touched WHERE service = 'github'"):
        return
    con.execute("""
        DELETE FROM merged WHERE rowid IN (
            SELECT rowid FROM merged
            WHERE exact AND duration_seconds > 0
                AND build_id IN (SELECT build_id FROM touched WHERE service = 'github')
            QUALIFY attempt > min(attempt) OVER (
                PARTITION BY build_id, step, queue, shard, started_at, finished_at
            )
        )""")


def _drop_renamed(con: Connection) -> None:
    """Drop from `merged` a service's job that has now come again under another step or queue.

    That happens where an earlier import could tell less of its name, or kept a run's label.
    """
    con.execute("""
        DELETE FROM merged WHERE rowid IN (
            SELECT earlier.rowid FROM merged earlier JOIN merged later
            USING (build_id, attempt, started_at, finished_at, exact)
            WHERE exact AND NOT earlier.imported AND later.is_new
                AND earlier.job IN (later.job, '(unnamed)')
                AND (earlier.queue = later.queue OR contains(earlier.queue || later.queue, '*'))
        )""")


def _number_jobs(con: Connection) -> None:
    """Jobs of one step are its shards, unless one repeats a job that did not pass."""
    if not has_rows(con, "merged WHERE shard IS NULL OR shards IS NULL OR attempt IS NULL"):
        return
    if not has_rows(con, "merged GROUP BY batch, build_id, step, queue HAVING count(*) > 1"):
        con.execute("""
            UPDATE merged SET shard = coalesce(shard, 1), shards = coalesce(shards, shard, 1),
                attempt = coalesce(attempt, 1)""")
        return
    one_step = "PARTITION BY batch, build_id, step, queue"
    con.execute(f"""
        UPDATE merged SET shard = told.shard, shards = told.shards, attempt = told.attempt FROM (
            WITH ordered AS (
                SELECT rowid AS id, batch, line, build_id, step, queue, started_at, shard, shards,
                    attempt, row_number() OVER step AS nth,
                    shard IS NULL AND (
                        nth = 1 OR job IS DISTINCT FROM lag(job) OVER step
                        OR (attempt IS NULL AND lag(state) OVER step = 'passed')
                    ) AS is_next_shard
                FROM merged WINDOW step AS (
                    {one_step}, shard IS NULL ORDER BY length(job), job, started_at, line
                )
            ),
            sharded AS (
                SELECT * REPLACE (coalesce(
                    shard, count(*) FILTER (is_next_shard) OVER ({one_step} ORDER BY nth)
                ) AS shard) FROM ordered
            )
            SELECT id, shard, coalesce(shards, max(shard) OVER ({one_step})) AS shards,
                coalesce(
                    attempt, row_number() OVER ({one_step}, shard ORDER BY started_at, line)
                ) AS attempt
            FROM sharded
        ) told WHERE merged.rowid = told.id""")


def _join_shards(con: Connection) -> None:
    """Alone in its table, `test (2)` passes for a step. Its build's other jobs tell its shard."""
    if has_rows(con, "merged GROUP BY build_id, job HAVING min(shards) = 1 AND max(shards) > 1"):
        con.execute("""
            UPDATE merged m SET step = told.step, shard = told.shard, shards = told.shards
            FROM merged told WHERE (m.build_id, m.job) = (told.build_id, told.job)
                AND m.step = m.job AND told.step <> told.job AND m.shards = 1 AND told.shards > 1
                AND NOT m.exact""")


def _number_retries(con: Connection) -> None:
    """A job that starts after the same job has failed is a retry, whichever file has it.

    With the same state and length, it is that very job in another time zone.
    """
    rivals = f"merged GROUP BY {_SHARD}, attempt HAVING min(started_at) < max(started_at)"
    if not has_rows(con, rivals):
        return
    tries = f"WINDOW tries AS (PARTITION BY {_SHARD} ORDER BY started_at)"
    con.execute(f"""
        UPDATE merged SET attempt = told.attempt FROM (
            SELECT id, 1 + count(*) FILTER (is_retry) OVER tries AS attempt FROM (
                SELECT rowid AS id, {_SHARD}, started_at,
                    lag(state) OVER tries IN {_FAILED}
                    AND started_at >= lag(finished_at) OVER tries
                    AND (state <> lag(state) OVER tries OR {_ROUNDING_SECONDS}
                        < abs(duration_seconds - lag(duration_seconds) OVER tries)) AS is_retry
                FROM merged WHERE started_at IS NOT NULL {tries}
            ) {tries}
        ) told WHERE merged.rowid = told.id AND merged.attempt < told.attempt""")


def _merge_tests(con: Connection, chunk: Path, import_id: int | None, added: Added) -> None:
    blanks = f"""coalesce(queue, {_UNKNOWN}) AS queue, coalesce(attempt, 1) AS attempt,
        coalesce("position", line) AS "position", coalesce(command, '') AS command,
        coalesce(kind, 'test') AS kind"""
    _arrive(con, chunk, blanks)
    stored = _merge(con, _TESTS, added)
    step_names.note_reports(con, "merged JOIN touched USING (build_id)")
    _write_merged(con, _TESTS, stored, import_id, added)


def _arrive(con: Connection, chunk: Path, blanks: str) -> None:
    """Start `merged` with the chunk's rows, their `blanks` filled."""
    con.execute(f"""
        CREATE OR REPLACE TEMP TABLE merged AS
        SELECT build_id, r.* EXCLUDE (pipeline, build) REPLACE ({blanks}),
            true AS imported, true AS is_new, NULL::DOUBLE AS first_seconds
        FROM read_parquet({literal(chunk)}, hive_partitioning = false) r
        JOIN (SELECT pipeline, build, build_id FROM touched) USING (pipeline, build)""")


def _merge(con: Connection, table: _Table, added: Added) -> str | None:
    """Merge `merged` with its builds' stored rows. Gives the name of a copy of those, if any."""
    stored = None
    if has_rows(con, shared := "(FROM held SEMI JOIN merged USING (build_id))"):
        stored = "stored"
        con.execute(f"""
            CREATE OR REPLACE TEMP TABLE stored AS FROM {table.name} WHERE {among(con, shared)};
            INSERT INTO merged BY NAME
            SELECT *, -1 AS batch, false AS imported, false AS is_new FROM stored""")
    if table is _JOBS:
        _join_shards(con)
    # A record that names no queue is on its step's queue, where that is only one.
    if has_rows(con, f"merged HAVING bool_or(queue = {_UNKNOWN}) AND bool_or(queue <> {_UNKNOWN})"):
        con.execute(f"""
            UPDATE merged SET queue = known.queue FROM (
                SELECT build_id, step, min(queue) AS queue FROM merged WHERE queue <> {_UNKNOWN}
                GROUP BY build_id, step HAVING min(queue) = max(queue)
            ) known WHERE merged.queue = {_UNKNOWN}
                AND merged.build_id = known.build_id AND merged.step = known.step""")
    key = ", ".join(("build_id", *table.key))
    # Most imports have one record of each job, and choosing the best of one is slow.
    if has_rows(con, f"merged GROUP BY {key} HAVING count(*) > 1"):
        if table is _JOBS:
            _number_retries(con)
        con.execute(f"""
            CREATE OR REPLACE TEMP TABLE merged AS
            SELECT {key}, {_best(table.shape, but=table.key)},
                bool_or(imported) AS imported, bool_and(is_new) AS is_new,
                if(min(batch) < max(batch), arg_min({table.seconds}, batch), NULL) AS first_seconds
            FROM (SELECT *, {table.rank} AS rank FROM merged) GROUP BY ALL""")
    [(held,)] = con.execute("SELECT count(*) FROM merged WHERE imported").fetchall()
    added.held[table.kind] += held
    return stored


def _write_merged(
    con: Connection, table: _Table, stored: str | None, import_id: int | None, added: Added
) -> None:
    """Store `merged`. A build that it does not change is left alone, and out of the journal."""
    columns = _columns(table.shape, but=("pipeline", "build"))
    changes = "SELECT build_id, is_new FROM merged WHERE is_new"
    if stored:
        changes += f""" UNION ALL SELECT build_id, false FROM (
            SELECT {columns} FROM merged WHERE NOT is_new EXCEPT SELECT {columns} FROM {stored})"""
    con.execute(f"""
        CREATE OR REPLACE TEMP TABLE changed AS
        SELECT build_id, count(*) FILTER (is_new) AS new, count(*) FILTER (NOT is_new) AS replaced
        FROM ({changes}) GROUP BY build_id""")
    _replace(con, table.name, stored, f"(SELECT {columns} FROM merged)", import_id)
    [(new, replaced, retimed)] = con.execute(f"""
        SELECT coalesce(sum(new), 0), coalesce(sum(replaced), 0), (
            SELECT count(*) FROM merged
            WHERE abs({table.seconds} - first_seconds) > {_ROUNDING_SECONDS}
        ) FROM changed""").fetchall()
    added.new[table.kind] += new
    added.replaced[table.kind] += replaced
    added.retimed[table.kind] += retimed
