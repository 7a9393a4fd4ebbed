"""The Parquet files that `export` writes. They are already in the store's shape."""

from collections.abc import Iterator, Sequence

import polars as pl

from explorer.core.shapes import EXPORT_MARK, Batch, Defaults
from explorer.formats.files import File
from explorer.formats.tables import explained

NAME = "the Parquet files of `export`"


def _kind(file: File) -> str | None:
    with explained(file):
        return pl.read_parquet_metadata(file.path).get(EXPORT_MARK) if file.is_parquet else None


def recognises(file: File) -> bool:
    return _kind(file) in ("builds", "jobs", "tests", "predictions", "settings")


def read(files: Sequence[File], defaults: Defaults) -> Iterator[Batch]:
    for file in files:
        kind, rows = str(_kind(file)), pl.scan_parquet(file.path, glob=False)
        if kind == "settings":
            yield Batch(settings=dict(rows.select("name", "value").collect().iter_rows()))
        else:
            yield Batch(**{kind: rows})  # type: ignore[arg-type]
