"""Taking data out again: `undo`, `forget`, and the journal that lets each write be taken back.

An import notes the builds whose rows it changes in a table, and keeps those rows as they were. A
new build has none, so the journal grows with what is replaced and not with the store.
"""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from explorer.core.moments import now
from explorer.store import step_names, synced
from explorer.store.database import Connection, among, has_rows
from explorer.store.duck import literal

IMPORTS_KEPT = 10

RECORD_TABLES = ("build_records", "job_records", "test_records")
NAMED_TABLES = {"settings": "value", "predictions": "content"}  # and the column that a name has
_OLD_TABLES = [f"old_{table}" for table in (*RECORD_TABLES, *NAMED_TABLES)]
_JOURNAL_TABLES = ("imports", "changed_builds", *_OLD_TABLES)
_NOUNS = dict(zip(RECORD_TABLES, ("builds", "jobs", "tests"), strict=True))


@dataclass(frozen=True)
class Origin:
    """One import, sync or removal. Its transactions are undone together."""

    description: str  # such as "import of jobs.csv"
    of_files: bool = False  # a person chose them, and may have chosen wrongly
    token: str = field(default_factory=lambda: uuid.uuid4().hex)


@dataclass(frozen=True)
class Entry:
    import_id: int
    token: str
    description: str
    imported_at: datetime


def entries(con: Connection) -> list[Entry]:
    """The imports that can be undone, the latest first."""
    return [Entry(*row) for row in con.execute("FROM imports ORDER BY import_id DESC").fetchall()]


def next_id(con: Connection, origin: Origin) -> int:
    """The id that this transaction's changes are noted under.

    If another writer came between two transactions of a sync, the rest of the sync is a new entry:
    entries can only be undone in the order in which they were written.
    """
    if not (earlier := entries(con)):
        return 1
    latest = earlier[0]
    return latest.import_id if latest.token == origin.token else latest.import_id + 1


def enter(con: Connection, import_id: int, origin: Origin, *, changed: bool = False) -> int | None:
    """List the import for `undo` if it changed a build or, as `changed` tells, something else.

    Gives the id of the latest entry. What a sync notes of its progress belongs to that one even if
    the sync found nothing, so that the next sync fetches again whatever an undo has taken out.
    """
    earlier = [entry.import_id for entry in entries(con)]
    noted = f"changed_builds WHERE import_id = {import_id}"
    if import_id in earlier or not (changed or has_rows(con, noted)):
        return max(earlier, default=None)
    row = [import_id, origin.token, origin.description, now()]
    con.execute("INSERT INTO imports VALUES (?, ?, ?, ?)", row)
    if len(earlier) >= IMPORTS_KEPT:
        discard(con, f"import_id <= {import_id - IMPORTS_KEPT}")
    return import_id


def discard(con: Connection, condition: str) -> None:
    con.execute("; ".join(f"DELETE FROM {table} WHERE {condition}" for table in _JOURNAL_TABLES))


def keep_rows(
    con: Connection, import_id: int | None, table: str, builds: str, rows: str | None
) -> None:
    """Note that `builds` are about to change in `table`. `rows` has their old rows, if any."""
    if import_id is None:
        return
    first_changed = f"""(
        SELECT build_id FROM {builds} EXCEPT SELECT build_id FROM changed_builds
        WHERE import_id = {import_id} AND table_name = '{table}')"""
    if rows:
        con.execute(f"""
            INSERT INTO old_{table} BY NAME
            SELECT {import_id} AS import_id, * FROM {rows} WHERE build_id IN {first_changed}""")
    con.execute(f"INSERT INTO changed_builds SELECT {import_id}, '{table}', * FROM {first_changed}")


def keep_named(con: Connection, import_id: int | None, table: str, rows: str) -> None:
    """As `keep_rows`, for the `rows` that are about to replace those of their names."""
    if import_id is None:
        return
    value = NAMED_TABLES[table]
    con.execute(f"""
        UPDATE old_{table} kept SET replaced_by = given.{value} FROM {rows} given
        WHERE kept.import_id = {import_id} AND kept.name = given.name;
        INSERT INTO old_{table} BY NAME
        SELECT {import_id} AS import_id, given.name, stored.* EXCLUDE (name),
            given.{value} AS replaced_by
        FROM {rows} given LEFT JOIN {table} stored ON stored.name = given.name
        WHERE given.name NOT IN (SELECT name FROM old_{table} WHERE import_id = {import_id})""")


@dataclass(frozen=True)
class Removal:
    """The builds, jobs and tests that go, and those that come back as they were."""

    removed: dict[str, int]
    restored: dict[str, int]
    pipelines: list[str]


def to_undo(con: Connection, import_id: int) -> Removal:
    removed, restored = {}, {}
    for table, noun in _NOUNS.items():
        now = f"FROM {table} WHERE {among(con, _changed(import_id, table))}"
        [(rows, old_rows, restored[noun])] = con.execute(f"""
            WITH earlier AS ({_old_rows(import_id, table)})
            SELECT (SELECT count(*) {now}), (SELECT count(*) FROM earlier),
                (SELECT count(*) FROM (FROM earlier EXCEPT {now}))""").fetchall()
        removed[noun] = max(0, rows - old_rows)
    pipelines = con.execute(f"""
        SELECT pipeline FROM build_records
        WHERE build_id IN (SELECT build_id FROM changed_builds WHERE import_id = {import_id})
        UNION SELECT pipeline FROM old_build_records WHERE import_id = {import_id}
        ORDER BY pipeline""").fetchall()
    return Removal(removed, restored, [pipeline for (pipeline,) in pipelines])


def undo(con: Connection, import_id: int) -> Removal:
    """Take back the journal's latest entry. A price or a prediction that was saved since stays."""
    removal = to_undo(con, import_id)
    for table in RECORD_TABLES:
        con.execute(f"""
            DELETE FROM {table} WHERE {among(con, _changed(import_id, table))};
            INSERT INTO {table} BY NAME {_old_rows(import_id, table)} ORDER BY build_id""")
    for table, value in NAMED_TABLES.items():
        con.execute(f"""
            CREATE OR REPLACE TEMP TABLE earlier AS
            SELECT kept.* EXCLUDE (import_id, replaced_by)
            FROM old_{table} kept LEFT JOIN {table} stored ON stored.name = kept.name
            WHERE import_id = {import_id} AND stored.{value} IS NOT DISTINCT FROM replaced_by;
            DELETE FROM {table} WHERE name IN (SELECT name FROM earlier);
            INSERT INTO {table} BY NAME FROM earlier WHERE {value} IS NOT NULL""")
    discard(con, f"import_id = {import_id}")
    step_names.rebuild(con, removal.pipelines)
    return removal


def _changed(import_id: int, table: str) -> str:
    return f"(FROM changed_builds WHERE import_id = {import_id} AND table_name = '{table}')"


def _old_rows(import_id: int, table: str) -> str:
    return f"SELECT * EXCLUDE (import_id) FROM old_{table} WHERE import_id = {import_id}"


def to_forget(con: Connection, pipeline: str, builds: Sequence[str] | None) -> Removal:
    """`builds` is None for the whole pipeline."""
    chosen = among(con, _named(pipeline, builds))
    removed = {
        noun: con.execute(f"SELECT count(*) FROM {table} WHERE {chosen}").fetchall()[0][0]
        for table, noun in _NOUNS.items()
    }
    return Removal(removed, dict.fromkeys(removed, 0), [pipeline])


def forget(con: Connection, pipeline: str, builds: Sequence[str] | None, origin: Origin) -> Removal:
    """Their rows move to the journal, and the next sync of the pipeline starts afresh."""
    removal, import_id = to_forget(con, pipeline, builds), next_id(con, origin)
    con.execute(f"""
        CREATE TEMP TABLE forgotten AS FROM {_named(pipeline, builds)};
        CREATE TEMP TABLE earlier_settings AS FROM settings""")
    chosen = among(con, "forgotten")
    for table in RECORD_TABLES:
        keep_rows(con, import_id, table, "forgotten", f"(FROM {table} WHERE {chosen})")
        con.execute(f"DELETE FROM {table} WHERE {chosen}")
    synced.forget(con, pipeline, is_whole=builds is None)
    con.execute(f"""
        INSERT INTO old_settings BY NAME
        SELECT {import_id} AS import_id, * FROM (FROM earlier_settings EXCEPT FROM settings)""")
    enter(con, import_id, origin)
    step_names.rebuild(con, [pipeline])
    return removal


def _named(pipeline: str, builds: Sequence[str] | None) -> str:
    only = "" if builds is None else f"AND build IN ({', '.join(map(literal, builds))})"
    return (
        f"(SELECT build_id, build FROM build_records WHERE pipeline = {literal(pipeline)} {only})"
    )
