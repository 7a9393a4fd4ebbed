"""Batches, checked and parked on disk before the store is locked."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from explorer.core import shapes
from explorer.core.duck import literal
from explorer.store.connections import Connection, connection

ROWS_PER_CHUNK = 250_000

_SHAPES = {"builds": shapes.BUILDS, "jobs": shapes.JOBS, "tests": shapes.TESTS}


@dataclass(frozen=True)
class Staged:
    """Parquet files. A chunk holds whole builds and is small enough to merge in memory."""

    builds: Path
    job_chunks: list[Path]
    test_chunks: list[Path]
    settings: dict[str, str]


def stage(batches: Iterable[shapes.Batch], folder: Path) -> Staged:
    """Read every batch to its end, so that a bad file is found before anything is written."""
    settings: dict[str, str] = {}
    for kind, shape in _SHAPES.items():
        _park(pl.DataFrame(schema=shape), kind, 0, folder)
    for number, batch in enumerate(batches, start=1):
        settings |= batch.settings
        for kind in _SHAPES:
            if (frame := getattr(batch, kind)) is not None:
                _park(frame, kind, number, folder)
    with connection() as con:
        con.execute("SET preserve_insertion_order = false")
        for kind in _SHAPES:
            files = literal(folder / f"{kind}-*.parquet")
            con.execute(f"CREATE TEMP VIEW {kind} AS FROM read_parquet({files})")
        con.execute("""
            CREATE TEMP TABLE every_build AS
            FROM builds UNION ALL BY NAME
            SELECT DISTINCT pipeline, build, batch FROM jobs UNION ALL BY NAME
            SELECT DISTINCT pipeline, build, batch FROM tests""")
        con.execute(f"COPY every_build TO {literal(folder / 'every-build.parquet')}")
        jobs, tests = (_chunks(con, kind, folder) for kind in ("jobs", "tests"))
    return Staged(folder / "every-build.parquet", jobs, tests, settings)


def _park(frame: shapes.Frame, kind: str, batch: int, folder: Path) -> None:
    rows = shapes.conform(frame, _SHAPES[kind]).with_row_index("line")
    rows.with_columns(
        pl.col("pipeline").fill_null(shapes.DEFAULT_PIPELINE), batch=pl.lit(batch)
    ).sink_parquet(folder / f"{kind}-{batch}.parquet", compression="lz4", row_group_size=50_000)


def _chunks(con: Connection, kind: str, folder: Path) -> list[Path]:
    [(rows,)] = con.sql(f"SELECT count(*) FROM {kind}").fetchall()
    if rows <= ROWS_PER_CHUNK:
        return [folder / f"{kind}-*.parquet"] if rows else []
    con.execute(f"""
        COPY (
            WITH sizes AS (SELECT pipeline, build, count(*) AS size FROM {kind} GROUP BY ALL),
            times AS (
                SELECT pipeline, build, min(created_at) AS created_at FROM every_build GROUP BY ALL
            ),
            chunks AS (
                SELECT pipeline, build, (sum(size) OVER (
                    ORDER BY created_at, try_cast(build AS BIGINT), pipeline, build
                ) // {ROWS_PER_CHUNK})::INTEGER AS chunk
                FROM sizes JOIN times USING (pipeline, build)
            )
            FROM {kind} JOIN chunks USING (pipeline, build)
        ) TO {literal(folder / kind)} (FORMAT parquet, PARTITION_BY chunk, ROW_GROUP_SIZE 20000)""")
    parts = sorted((folder / kind).iterdir(), key=lambda part: int(part.name.split("=")[1]))
    return [part / "*.parquet" for part in parts]
