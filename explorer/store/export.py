"""The whole store as Parquet."""

import tempfile
from pathlib import Path

import duckdb

from explorer.core import shapes
from explorer.core.duck import literal
from explorer.core.errors import ExplorerError
from explorer.store.database import Connection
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


def export(con: Connection, folder: Path) -> dict[str, int]:
    """Write a file a table, and give each one's rows. Older files stay until all are written."""
    counts = {}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as partial:
            for name, query in _TABLES.items():
                [(counts[name],)] = con.execute(f"""
                    COPY ({query}) TO {literal(Path(partial, f"{name}.parquet"))}
                    (FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE 50000,
                     KV_METADATA {{{shapes.EXPORT_MARK}: '{name}'}})""").fetchall()
            for file in Path(partial).iterdir():
                file.replace(folder / file.name)
    except (OSError, duckdb.IOException) as error:
        cause = getattr(error, "strerror", None) or error
        raise ExplorerError(f"{folder}: cannot export there: {cause}.") from None
    return counts
