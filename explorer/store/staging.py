"""Batches, checked and written to disk before the store is locked."""

import errno
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import duckdb
import polars as pl

from explorer.core import shapes
from explorer.core.errors import ExplorerError
from explorer.core.names import DEFAULT_PIPELINE, UNPRINTABLE
from explorer.store.duck import connection, literal

ROWS_PER_CHUNK = 250_000

_SHAPES = {"builds": shapes.BUILDS, "jobs": shapes.JOBS, "tests": shapes.TESTS, "logs": shapes.JOBS}
_NAMES = {"pipeline", "step", "job", "queue", "agent", "branch"}


@dataclass
class Staged:
    """Parquet files. A chunk holds whole builds and is small enough to merge in memory."""

    # A query: their records, and a bare one for each that a job or test names. Blank for no rows.
    builds: str = ""
    job_chunks: list[Path] = field(default_factory=list)
    test_chunks: list[Path] = field(default_factory=list)
    logs: Path | None = None
    settings: dict[str, str] = field(default_factory=dict)
    predictions: list[tuple[str, datetime, str]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def stage(batches: Iterable[shapes.Batch], folder: Path) -> Staged:
    """Read every batch to its end, so that a bad file is found before anything is written."""
    try:
        return _stage(batches, folder)
    except (ExplorerError, OSError, duckdb.IOException, pl.exceptions.PolarsError) as error:
        # Each reader unpacks into the temporary folder, and would blame its own file.
        if any(os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EDQUOT)):
            raise ExplorerError(
                f"The temporary folder {folder.parent} is full, so nothing was changed. "
                "Make room there, or set TMPDIR to another folder."
            ) from None
        if isinstance(error, ExplorerError):
            raise
        raise ExplorerError(f"Cannot prepare the import: {error}. Nothing was changed.") from None


def _stage(batches: Iterable[shapes.Batch], folder: Path) -> Staged:
    staged, kinds = Staged(), set()
    for number, batch in enumerate(batches, start=1):
        staged.settings |= batch.settings
        staged.warnings += batch.warnings
        if batch.predictions is not None:
            predictions = shapes.conform(batch.predictions, shapes.PREDICTIONS)
            staged.predictions += predictions.collect().rows()
        for kind in _SHAPES:
            if (frame := getattr(batch, kind)) is not None:
                _write(frame, kind, number, folder)
                kinds.add(kind)
    if not kinds:
        return staged
    if "builds" not in kinds:
        _write(pl.DataFrame(schema=shapes.BUILDS), "builds", 0, folder)
    named = [
        f"SELECT DISTINCT pipeline, build, batch FROM {_rows(kind, folder)}"
        for kind in sorted(kinds - {"builds"})
    ]
    staged.builds = " UNION ALL BY NAME ".join([f"FROM {_rows('builds', folder)}", *named])
    staged.job_chunks = _chunks("jobs", staged.builds, folder)
    staged.test_chunks = _chunks("tests", staged.builds, folder)
    staged.logs = folder / "logs-*.parquet" if "logs" in kinds else None
    return staged


def _rows(kind: str, folder: Path) -> str:
    return f"read_parquet({literal(folder / f'{kind}-*.parquet')})"


def _write(frame: shapes.Frame, kind: str, batch: int, folder: Path) -> None:
    rows = shapes.conform(frame, _SHAPES[kind]).with_row_index("line")
    if kind == "builds":
        rows = rows.with_columns(pl.col("event").replace(shapes.EVENTS))
    rows = rows.with_columns(_printable(pl.col(_NAMES & _SHAPES[kind].keys())))
    if kind == "jobs":
        rows = rows.with_columns(pl.col("depends_on").list.eval(_printable(pl.element())))
    rows.with_columns(
        pl.col("pipeline").fill_null(DEFAULT_PIPELINE), batch=pl.lit(batch)
    ).sink_parquet(folder / f"{kind}-{batch}.parquet", compression="lz4", row_group_size=50_000)


def _printable(names: pl.Expr) -> pl.Expr:
    return names.str.replace_all(UNPRINTABLE, "").str.strip_chars()


def _chunks(kind: str, builds: str, folder: Path) -> list[Path]:
    files = list(folder.glob(f"{kind}-*.parquet"))
    count = pl.scan_parquet(files, glob=False).select(pl.len()).collect().item() if files else 0
    if count <= ROWS_PER_CHUNK:
        return [folder / f"{kind}-*.parquet"] if count else []
    rows = _rows(kind, folder)
    with connection() as con:
        con.execute(f"""
            SET preserve_insertion_order = false;
            COPY (
                WITH sizes AS (SELECT pipeline, build, count(*) AS size FROM {rows} GROUP BY ALL),
                times AS (
                    SELECT pipeline, build, min(created_at) AS created_at FROM ({builds})
                    GROUP BY ALL
                ),
                chunks AS (
                    SELECT pipeline, build, (sum(size) OVER (
                        ORDER BY created_at, try_cast(build AS BIGINT), pipeline, build
                    ) // {ROWS_PER_CHUNK})::INTEGER AS chunk
                    FROM sizes JOIN times USING (pipeline, build)
                )
                FROM {rows} JOIN chunks USING (pipeline, build)
            ) TO {literal(folder / kind)}
            (FORMAT parquet, PARTITION_BY chunk, ROW_GROUP_SIZE 20000)""")
    parts = sorted((folder / kind).iterdir(), key=lambda part: int(part.name.split("=")[1]))
    return [part / "*.parquet" for part in parts]
