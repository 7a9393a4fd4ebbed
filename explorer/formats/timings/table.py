"""Tests as CSV, Parquet or JSON Lines."""

import polars as pl

from explorer.core.durations import MAX_SECONDS
from explorer.core.names import MAX_SHARDS
from explorer.core.shapes import TESTS
from explorer.formats import cells, tables
from explorer.formats.files import File

_SYNONYMS = {
    "passed": "pass success succeeded ok xpassed xpass",
    "failed": "fail failure error errored timed_out timeout rerun",
    "skipped": "skip xfailed xfail ignored disabled pending",
    "flaky": "",
}
OUTCOMES = {word: each for each, words in _SYNONYMS.items() for word in (each, *words.split())}


def _shared(column: cells.Column) -> pl.Expr:
    if column.sample.dtype == pl.List(pl.Struct):
        return column.cells
    return column.cells.cast(pl.String).map_batches(_pairs, TESTS["shared"], is_elementwise=True)


def _pairs(texts: pl.Series) -> pl.Series:
    """Most tests need what their neighbours need, so each distinct cell is parsed once."""
    distinct = texts.unique().to_frame("text")
    pair = pl.element().str.extract_groups(r"^(.*\S)\s*=\s*([^=]*)$")
    number = pair.struct[1].str.replace(r"^(\d+),(\d{1,2}|\d{4,})$", "$1.$2")
    seconds = number.cast(pl.Float64, strict=False)
    parsed = pl.when(seconds.is_between(0, MAX_SECONDS)).then(
        pl.struct(name=pair.struct[0], seconds=seconds)
    )
    listed = cells.LIST.parse(cells.Column(pl.col("text"), distinct["text"], False))
    pairs = listed.list.eval(parsed)
    whole = pl.when(pairs.list.drop_nulls().list.len() == pairs.list.len()).then(pairs)
    known = distinct.with_columns(pairs=whole)
    return texts.to_frame("text").join(known, on="text", how="left", maintain_order="left")["pairs"]


CELLS = {
    **dict.fromkeys(("test", "file", "step", "job", "pipeline", "queue"), cells.TEXT),
    **dict.fromkeys(("command", "message", "branch", "commit"), cells.TEXT),
    **dict.fromkeys(("seconds", "rerun_seconds"), cells.SECONDS),
    "build": cells.NAME,
    "created_at": cells.MOMENT,
    "shard": cells.whole(1, MAX_SHARDS),
    "attempt": cells.whole(1),
    "outcome": cells.one_of(OUTCOMES, f"one of {', '.join(_SYNONYMS)}"),
    "shared": cells.Cell(_shared, "name=seconds pairs with | between them"),
}


def recognises(file: File) -> bool:
    has = tables.columns(file, [*CELLS, "duration_seconds", "started_at"])
    if has & {"seconds", "outcome"}:
        return "test" in has
    # A table of jobs may have a column called test. Any other gets a message from `checked`.
    is_of_jobs = has & {"step", "job"} and has & {"duration_seconds", "started_at"}
    return "test" in has and not is_of_jobs and not file.head.lstrip().startswith(("{", "["))


def rows(file: File) -> pl.LazyFrame:
    table = tables.read(file, CELLS)
    has = set(table.collect_schema())
    if "test" not in has:
        raise file.error("no column test. Add one, with each test's id.")
    if not has & {"seconds", "outcome"}:
        raise file.error("no column seconds or outcome. Add either.")
    test = pl.col("test")
    tables.refuse(file, table.filter(test.is_null()), "the test is blank.")
    is_total = test.str.contains(r"(?i)^(totals?|sum|grand total)$")
    tables.refuse(file, table.filter(is_total), "this is a row of totals, not a test. Remove it.")
    return table.with_columns(path="file") if "file" in has else table
