"""Taking data out of the store: an import by `undo`, builds by `forget`."""

from collections.abc import Sequence
from dataclasses import dataclass

from explorer.store import journal, step_names, synced
from explorer.store.database import Connection, among
from explorer.store.duck import literal

NOUNS = dict(zip(journal.RECORD_TABLES, ("builds", "jobs", "tests"), strict=True))


@dataclass(frozen=True)
class Removal:
    """The builds, jobs and tests that go, and those that come back as they were."""

    removed: dict[str, int]
    restored: dict[str, int]
    pipelines: list[str]


def of_import(con: Connection, import_id: int) -> Removal:
    removed, restored = {}, {}
    for table, noun in NOUNS.items():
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
    removal = of_import(con, import_id)
    for table in journal.RECORD_TABLES:
        con.execute(f"""
            DELETE FROM {table} WHERE {among(con, _changed(import_id, table))};
            INSERT INTO {table} BY NAME {_old_rows(import_id, table)} ORDER BY build_id""")
    for table, value in journal.NAMED_TABLES.items():
        con.execute(f"""
            CREATE OR REPLACE TEMP TABLE earlier AS
            SELECT kept.* EXCLUDE (import_id, replaced_by)
            FROM old_{table} kept LEFT JOIN {table} stored ON stored.name = kept.name
            WHERE import_id = {import_id} AND stored.{value} IS NOT DISTINCT FROM replaced_by;
            DELETE FROM {table} WHERE name IN (SELECT name FROM earlier);
            INSERT INTO {table} BY NAME FROM earlier WHERE {value} IS NOT NULL""")
    journal.discard(con, f"import_id = {import_id}")
    step_names.rebuild(con, removal.pipelines)
    return removal


def _changed(import_id: int, table: str) -> str:
    return f"(FROM changed_builds WHERE import_id = {import_id} AND table_name = '{table}')"


def _old_rows(import_id: int, table: str) -> str:
    return f"SELECT * EXCLUDE (import_id) FROM old_{table} WHERE import_id = {import_id}"


def of_builds(con: Connection, pipeline: str, builds: Sequence[str] | None) -> Removal:
    """`builds` is None for the whole pipeline."""
    chosen = among(con, _named(pipeline, builds))
    removed = {
        noun: con.execute(f"SELECT count(*) FROM {table} WHERE {chosen}").fetchall()[0][0]
        for table, noun in NOUNS.items()
    }
    return Removal(removed, dict.fromkeys(removed, 0), [pipeline])


def forget(
    con: Connection, pipeline: str, builds: Sequence[str] | None, origin: journal.Origin
) -> Removal:
    """Their rows move to the journal, and the next sync of the pipeline starts afresh."""
    removal, import_id = of_builds(con, pipeline, builds), journal.next_id(con, origin)
    con.execute(f"""
        CREATE TEMP TABLE forgotten AS FROM {_named(pipeline, builds)};
        CREATE TEMP TABLE earlier_settings AS FROM settings""")
    chosen = among(con, "forgotten")
    for table in journal.RECORD_TABLES:
        journal.keep_rows(con, import_id, table, "forgotten", f"(FROM {table} WHERE {chosen})")
        con.execute(f"DELETE FROM {table} WHERE {chosen}")
    synced.forget(con, pipeline, is_whole=builds is None)
    con.execute(f"""
        INSERT INTO old_settings BY NAME
        SELECT {import_id} AS import_id, * FROM (FROM earlier_settings EXCEPT FROM settings)""")
    journal.enter(con, import_id, origin)
    step_names.rebuild(con, [pipeline])
    return removal


def _named(pipeline: str, builds: Sequence[str] | None) -> str:
    only = "" if builds is None else f"AND build IN ({', '.join(map(literal, builds))})"
    return (
        f"(SELECT build_id, build FROM build_records WHERE pipeline = {literal(pipeline)} {only})"
    )
