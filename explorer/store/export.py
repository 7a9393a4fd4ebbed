"""The whole store as Parquet."""

import hashlib
import tempfile
from pathlib import Path

import duckdb
import polars as pl

from explorer.core import shapes
from explorer.core.errors import ExplorerError
from explorer.core.files import cause_of, not_replaced
from explorer.store.database import Connection
from explorer.store.duck import literal
from explorer.store.schema import JOB_KEY, TEST_KEY

_OF_BUILD = """
    SELECT pipeline, build, r.* EXCLUDE (build_id) FROM {} r JOIN build_records USING (build_id)
    ORDER BY build_id, {}"""
_TABLES = {
    "builds": "SELECT * EXCLUDE (build_id) FROM build_records ORDER BY build_id",
    "jobs": _OF_BUILD.format("job_records", ", ".join(JOB_KEY)),
    "tests": _OF_BUILD.format("test_records", ", ".join(TEST_KEY)),
    "predictions": "FROM predictions ORDER BY name",
    "settings": "FROM settings WHERE NOT starts_with(name, 'sync ') ORDER BY name",
}
_IDENTITY = {
    "builds": "pipeline, build",
    "jobs": "pipeline, build, step",
    "tests": "pipeline, build, step",
    "predictions": "name",
}
_SOURCE = "ci_explorer_store"  # the Parquet metadata key with a hash of the store's path


def export(con: Connection, store: Path, folder: Path) -> dict[str, int]:
    """Write a file a table, and give each one's rows. Older files stay until all are written."""
    counts = {}
    source = hashlib.sha256(bytes(store.resolve())).hexdigest()[:16]
    try:
        _check_earlier(con, folder, source)
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as partial:
            for name, query in _TABLES.items():
                marks = {shapes.EXPORT_MARK: name, _SOURCE: source}
                [(counts[name],)] = con.execute(f"""
                    COPY ({query}) TO {literal(Path(partial, f"{name}.parquet"))}
                    (FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE 50000,
                     KV_METADATA {marks})""").fetchall()
            for file in Path(partial).iterdir():
                file.replace(folder / file.name)
    except (OSError, duckdb.IOException) as error:
        raise ExplorerError(f"{folder}: cannot export there: {cause_of(error)}.") from None
    return counts


def _check_earlier(con: Connection, folder: Path, source: str) -> None:
    """Refuse to replace anything but an earlier export of this store.

    The store has all that such an export has. If it is the very file that wrote the export, some
    builds in common are enough, since others may have been forgotten since.
    """
    for name in _TABLES:
        if not (file := folder / f"{name}.parquet").exists():
            continue
        try:
            marks = pl.read_parquet_metadata(file)
        except pl.exceptions.PolarsError:
            marks = {}
        if marks.get(shapes.EXPORT_MARK) != name:
            raise not_replaced(file, "an export")
        if name in _IDENTITY:
            same = _IDENTITY[name]
            [(held, lost)] = con.execute(f"""
                WITH earlier AS (SELECT DISTINCT {same} FROM read_parquet({literal(file)}))
                SELECT (SELECT count(*) FROM earlier), count(*)
                FROM (FROM earlier EXCEPT SELECT {same} FROM ({_TABLES[name]}))""").fetchall()
            is_own = marks.get(_SOURCE) == source and (name != "builds" or lost < held)
            if lost and not is_own:
                raise not_replaced(folder, f"an export of this store (it has other {name})")
