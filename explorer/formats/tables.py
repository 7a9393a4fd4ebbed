"""CSV, Parquet and JSON Lines as one kind of thing: named columns and numbered rows."""

import csv
import json
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import polars as pl

from explorer.formats.cells import AmbiguousError, Cell, Column, are_numbers
from explorer.formats.columns import Match, matches, normal
from explorer.formats.files import File, new_file

SEPARATORS = ",;\t|"
TITLE_LINES = 50  # how far down the header may be
SAMPLE_ROWS = 20_000
MAX_COLUMNS = 1_000

TOTAL = r"(?i)^\W*((grand|sub)[ -]?)?(totals?|sum|average|gesamt|summe)( time| \(.*\))?\W*$"

_SPILL = "cell past the last column"
_PARSED = "parsed "  # and a column's name

# What text in another encoding turns into, when it is read as Windows-1252.
_NOT_WESTERN = r"""(?x)
    [\xa0-\xff\u0152-\u0192\u2013-\u2122]{4}
    | (^|\P{L}) [À-ÿ]{2,} (\P{L}|$)  # a word with no plain letter
    | \p{L} [¡-©«-³¶-¹»-¿\u2018“”„•™\u203a€--·] \p{L}  # a sign inside a word
    | [\u201aƒ\u02c6\u02dc†‡‰\u2039\ufffd]  # most Japanese characters start with one of these
    | [A-Za-z\xa1-\xff] [^\p{Latin}\p{Common}\p{Inherited}]  # bytes that are UTF-8 by chance
"""


@dataclass(frozen=True)
class Header:
    written: list[str]
    separator: str = ""  # of a CSV file
    line: int = 0

    @cached_property
    def names(self) -> list[str]:
        return [normal(name) for name in self.written]


def columns(file: File, known: Collection[str]) -> set[str]:
    """Those of the `known` columns that the file has, under any usual name."""
    return set(matches(header_of(file, known).names, known))


def header_of(file: File, known: Collection[str] = ()) -> Header:
    if file.is_parquet:
        with explained(file):
            return Header(list(pl.read_parquet_schema(file.path)))
    if first := re.match(r"\s*(?:\[\s*)?(?=\{)", file.head):
        with suppress(ValueError, RecursionError):
            return Header(list(json.JSONDecoder().raw_decode(file.head, first.end())[0]))
    if first or file.head.lstrip().startswith("<"):
        return Header([])
    return _csv_header(file.head, frozenset(known))


@lru_cache(maxsize=8)
def _csv_header(head: str, known: frozenset[str]) -> Header:
    """The first line, and the separator, that give the most of the `known` columns."""
    candidates = []
    for number, line in enumerate(re.split(r"\r\n|\r|\n", head)[:TITLE_LINES], start=1):
        for separator in [each for each in SEPARATORS if each in line] or SEPARATORS[0]:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            candidates.append(Header(cells[:MAX_COLUMNS], separator, number))
    return max(candidates, key=lambda each: (len(matches(each.names, known)), any(each.written)))


def read(file: File, cells: Mapping[str, Cell], *, of_jobs: bool = False) -> pl.LazyFrame:
    """The columns of `cells` that the file has, parsed, and `row`. A bad cell is an error.

    A table `of_jobs` loses its rows of totals, and gains `content`: a hash of the whole row.
    """
    with explained(file):
        header = header_of(file, cells)
        whole = _scan(file, header)
        found = matches(whole.collect_schema().names(), cells)
        _check_header(file, header, found)
        cells = {name: cell for name, cell in cells.items() if name in found}
        extras = {
            "is_total": _is_total(whole, cells, found) if of_jobs else pl.lit(False),
            "content": pl.struct(pl.exclude("row", _SPILL)).hash() if of_jobs else pl.lit(None),
            "spill": pl.col(_SPILL) if header.separator else pl.lit(None, pl.String),
        }
        raw = whole.select("row", *_cleaned(whole, cells, found), **extras)
        raw = raw.filter(pl.any_horizontal(pl.col(*cells).is_not_null()))
        if file.has_stray_bytes:
            _check_western(file, raw)
        head = raw.head(SAMPLE_ROWS).collect()
        sample, is_small = head.filter(~pl.col("is_total")), head.height < SAMPLE_ROWS
        if sample.is_empty():
            raise file.error("it has a header but no rows.")
        table = (head.lazy() if is_small else raw).with_columns(
            _parser(file, header, sample[name], cell, found[name]).alias(_PARSED + name)
            for name, cell in cells.items()
        )
        overlong = pl.col("spill").str.strip_chars() != ""
        problem = pl.coalesce(
            pl.when(overlong).then(pl.lit("more cells than the header has")),
            *(_problem(sample[name], cell, found[name]) for name, cell in cells.items()),
        )
        parsed = {name: _PARSED + name for name in cells}
        table = table.select("row", "is_total", "content", problem=problem, **parsed)
        # Parsed once and parked, since the callers make several passes.
        if is_small:
            table = table.collect().lazy()
        else:
            parked = new_file(file.scratch, ".parquet")
            table.sink_parquet(parked, compression="lz4", row_group_size=50_000)
            table = pl.scan_parquet(parked, glob=False)
        if header.separator:
            _refuse_short_rows(file, header)
    warn(file, table.filter("is_total"), "a row of totals is no job, and was left out.")
    table = table.filter(~pl.col("is_total"))
    refuse(file, table.drop_nulls("problem"), "{problem}.")
    return table.drop("problem", "is_total") if of_jobs else table.select("row", *parsed)


def refuse(file: File, rows: pl.LazyFrame, cause: str) -> None:
    """Raise for the first of `rows`, if there are any. `cause` may name the row's {columns}."""
    for row in rows.head(1).collect(engine="streaming").iter_rows(named=True):
        raise file.error(cause.format(**row), f"row {row['row']}")


def warn(file: File, rows: pl.LazyFrame, cause: str) -> None:
    """As `refuse`, with one warning for all of them."""
    if count := rows.select(pl.len()).collect(engine="streaming").item():
        row = rows.head(1).collect(engine="streaming").row(0, named=True)
        more = f" and {count - 1:,} more" if count > 1 else ""
        file.warn(cause.format(**row), f"row {row['row']}{more}")


def _check_western(file: File, raw: pl.LazyFrame) -> None:
    """A table cannot declare Windows-1252, so the cells that are read must look like it."""
    texts = raw.select("row", pl.selectors.string()).unpivot(index="row", value_name="text")
    text = pl.col("text")
    texts = texts.filter(text.str.contains(r"[^\x00-\x7f]")).sort("row").collect().lazy()
    cause = (
        "its encoding cannot be told: it is not UTF-8, and as Windows-1252 the {variable} reads "
        '"{text:.60}". Save it as UTF-8 ("CSV UTF-8" in Excel) or as .xlsx.'
    )
    refuse(file, texts.filter(text.str.contains(_NOT_WESTERN)), cause)
    cause = (
        'it is not UTF-8, so it was read as Windows-1252, as in "{text:.60}". If that is wrong, '
        "run `ci-explorer undo`, save it as UTF-8 and import it again."
    )
    warn(file, texts.unique("row", maintain_order=True), cause)


def _check_header(file: File, header: Header, found: Mapping[str, Match]) -> None:
    used = {name for match in found.values() for name in match.names}
    for name, written in zip(header.names, header.written, strict=True):
        if name in used and header.names.count(name) > 1:
            raise file.error(f"the column {name} is there twice. Keep one.")
        if name and name not in used:
            file.unread_columns.append(written.strip())


def _scan(file: File, header: Header) -> pl.LazyFrame:
    if header.separator:
        return _scan_csv(file, header)
    if file.is_parquet:
        table = pl.scan_parquet(file.path, glob=False)
    elif file.head.lstrip().startswith("["):
        table = pl.read_json(file.path, infer_schema_length=None).lazy()
    else:
        table = pl.scan_ndjson(file.path.open("rb"), infer_schema_length=None)
    indexes = {normal(name): index for index, name in enumerate(table.collect_schema())}
    kept = (pl.nth(index).alias(name) for name, index in indexes.items() if name != "row")
    return table.select(kept).with_row_index("row", offset=1)


def _scan_csv(file: File, header: Header) -> pl.LazyFrame:
    names = [
        name if name != "row" and header.names.index(name) == index else f"column {index}"
        for index, name in enumerate(header.names)
    ]
    rows = _below_header(file, header, [*names, _SPILL], separator=header.separator)
    # Files that were joined end to end repeat their header.
    is_header = pl.all_horizontal(
        pl.col(name).str.strip_chars(" \ufeff").fill_null("") == written.strip()
        for name, written in list(zip(names, header.written, strict=True))[:3]
    )
    return rows.filter(~is_header)


def _below_header(file: File, header: Header, names: list[str], **dialect: Any) -> pl.LazyFrame:
    return pl.scan_csv(
        file.path,
        has_header=False,
        skip_lines=header.line,
        eol_char="\n" if "\n" in file.head else "\r",
        schema=dict.fromkeys(names, pl.String),
        missing_columns="insert",
        extra_columns="ignore",
        truncate_ragged_lines=True,
        raise_if_empty=False,
        glob=False,
        **dialect,
    ).with_row_index("row", offset=header.line + 1)


def _refuse_short_rows(file: File, header: Header) -> None:
    """Polars fills a short row up at its end, though the missing cell may be any of them."""
    needed = max(index for index, name in enumerate(header.names, start=1) if name)
    lines = _below_header(file, header, ["line"], separator="\0", quote_char=None)
    line = pl.col("line").fill_null("")
    odd_quotes = line.str.count_matches('"', literal=True) % 2
    is_whole_row = (odd_quotes == 0) & (odd_quotes.cum_sum() % 2 == 0)
    count = (
        line.str.replace_all('"[^"]*"', "").str.count_matches(header.separator, literal=True) + 1
    )
    short = lines.with_columns(count=count).filter(is_whole_row & (pl.col("count") < needed))
    first_cell = line.str.strip_chars(f'{header.separator} \t\r"').str.split(header.separator)
    first_cell = first_cell.list.first()
    cause = (
        f"it has {{count}} of the header's {needed} cells, so one is missing or the file is cut "
        "off. Leave an unknown cell empty, with its separator."
    )
    refuse(file, short.filter(first_cell != "", ~first_cell.str.contains(TOTAL)), cause)


def _is_total(
    whole: pl.LazyFrame, cells: Mapping[str, Cell], found: Mapping[str, Match]
) -> pl.Expr:
    """A row whose only text, apart from its figures, is a word such as "Total"."""
    figures = {found[name].names[0] for name, cell in cells.items() if cell.adds_up}
    known = {name for match in found.values() for name in match.names}
    kinds = whole.collect_schema()
    # The word may also stand in a first column that is not read.
    first = kinds.names()[1]
    texts = [
        pl.col(name).cast(pl.String)
        for name, kind in kinds.items()
        if name in (known | {first}) - figures and not kind.is_nested() and kind != pl.Duration
    ]
    return pl.concat_str(pl.lit(""), *texts, ignore_nulls=True).str.contains(TOTAL)


def _cleaned(
    whole: pl.LazyFrame, cells: Mapping[str, Cell], found: Mapping[str, Match]
) -> Iterator[pl.Expr]:
    kinds = whole.collect_schema()
    for name, cell in cells.items():
        values = []
        for source in found[name].names:
            value = pl.col(source)
            if kinds[source] == pl.String:
                value = value.str.strip_chars()
                blank = (
                    value.str.to_lowercase().is_in(cell.blanks) if cell.blanks else pl.lit(False)
                )
                value = pl.when((value != "") & ~blank).then(value)
            elif kinds[source].is_float():
                value = value.fill_nan(None)
            values.append(value)
        yield pl.coalesce(values).alias(name)


def _parser(file: File, header: Header, sample: pl.Series, cell: Cell, match: Match) -> pl.Expr:
    location, values = f"column {match.names[0]}", sample.drop_nulls()
    if match.unit_seconds is None and are_numbers(values):
        file.warn("its name tells no unit, so it was read as seconds.", location)
    decimal_comma, unit = header.separator == ";", match.unit_seconds or 1
    column = Column(pl.col(sample.name), values, decimal_comma, unit, file.date_order)
    try:
        return cell.parse(column)
    except AmbiguousError as error:
        value, fix = error.args
        raise file.error(f'"{value}" can be read in two ways. {fix}', location) from None


def _problem(sample: pl.Series, cell: Cell, match: Match) -> pl.Expr:
    given, parsed = pl.col(sample.name), pl.col(_PARSED + sample.name)
    is_printable = not sample.dtype.is_nested() and sample.dtype != pl.Duration
    shown = given.cast(pl.String).str.head(60) if is_printable else pl.lit(str(sample.dtype))
    bad = pl.when(given.is_not_null() & parsed.is_null()).then(shown)
    return pl.lit(f'{" or ".join(match.names)} must be {cell.expected}; got "') + bad + pl.lit('"')


@contextmanager
def explained(file: File) -> Iterator[None]:
    """Turn what Polars says of a bad file into a message that names it."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).splitlines()[0][:200]
        raise file.error(f"it is cut off or malformed: {cause}") from None
