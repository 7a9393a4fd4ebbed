"""CSV, Parquet and JSON Lines as one kind of thing: named columns and numbered rows."""

import csv
import json
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import polars as pl

from explorer.formats.cells import AmbiguousError, Cell, Column
from explorer.formats.files import File

SEPARATORS = ",;\t|"
TITLE_LINES = 50  # how far down the header may be
SAMPLE_ROWS = 20_000
MAX_COLUMNS = 1_000

_SPILL = "cell past the last column"


@dataclass(frozen=True)
class _Header:
    names: list[str]
    separator: str = ""  # of a CSV file
    line: int = 0


def columns(file: File, known: Collection[str]) -> set[str]:
    """Those of the `known` columns that the file has: none, if it is no table."""
    with explained(file):
        return set(_header(file, known).names) & set(known)


def columns_like(file: File, known: Collection[str], prefix: str) -> list[str]:
    """The file's columns that start with `prefix`, in its order."""
    with explained(file):
        return [name for name in _header(file, known).names if name.startswith(prefix)]


def read(file: File, cells: Mapping[str, Cell]) -> pl.LazyFrame:
    """The columns of `cells` that the file has, parsed, and `row`. A bad cell is an error."""
    with explained(file):
        header = _header(file, cells)
        for name in cells:
            if header.names.count(name) > 1:
                raise file.error(f"the column {name} is there twice. Keep one.")
        raw = _scan(file, header)
        cells = {name: cell for name, cell in cells.items() if name in raw.collect_schema()}
        spill = [_SPILL] if header.separator else []
        raw = raw.select("row", *_cleaned(raw, cells), *spill)
        raw = raw.filter(pl.any_horizontal(pl.col(*cells).is_not_null()))
        sample = raw.head(SAMPLE_ROWS).collect()
        if sample.is_empty():
            raise file.error("it has a header but no rows.")
        parsed = {name: _parser(file, header, sample, name, cell) for name, cell in cells.items()}
        problems = [_problem(raw, name, cells[name], parsed[name]) for name in cells]
        if header.separator:
            overlong = pl.col(_SPILL).str.strip_chars() != ""
            problems.insert(0, pl.when(overlong).then(pl.lit("more cells than the header has")))
        # Parsed once and parked, since the callers make several passes.
        parked = file.scratch_file(".parquet")
        raw.select("row", problem=pl.coalesce(problems), **parsed).sink_parquet(
            parked, compression="lz4", row_group_size=50_000
        )
    table = pl.scan_parquet(parked, glob=False)
    refuse(file, table, pl.col("problem").is_not_null(), "{problem}.")
    return table.drop("problem")


def refuse(file: File, table: pl.LazyFrame, wrong: pl.Expr, cause: str) -> None:
    """Raise for the first row that is `wrong`. `cause` may name the row's {columns}."""
    for row in table.filter(wrong).head(1).collect(engine="streaming").iter_rows(named=True):
        raise file.error(cause.format(**row), f"row {row['row']}")


def _normal(name: str) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name.strip())
    return "_".join(re.findall(r"[^\W_]+", words.lower()))


def _header(file: File, known: Collection[str]) -> _Header:
    if file.head.startswith("PAR1"):
        return _Header([_normal(name) for name in pl.read_parquet_schema(file.path)])
    if first := re.match(r"\s*(?:\[\s*)?(?=\{)", file.head):
        try:
            record, _ = json.JSONDecoder().raw_decode(file.head, first.end())
        except (ValueError, RecursionError):
            return _Header([])
        return _Header([_normal(name) for name in record])
    if file.head.lstrip().startswith("<"):
        return _Header([])
    candidates = [
        _Header([_normal(name) for name in _split(line, separator)], separator, number)
        for number, line in enumerate(re.split(r"\r\n|\r|\n", file.head)[:TITLE_LINES], start=1)
        for separator in SEPARATORS
    ]
    return max(candidates, key=lambda header: len(set(header.names) & set(known)))


def _split(line: str, separator: str) -> list[str]:
    cells = csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True)
    return next(cells, [])[:MAX_COLUMNS]


def _scan(file: File, header: _Header) -> pl.LazyFrame:
    if header.separator:
        return _scan_csv(file, header)
    if file.head.startswith("PAR1"):
        table = pl.scan_parquet(file.path, glob=False)
    elif file.head.lstrip().startswith("["):
        table = pl.read_json(file.path, infer_schema_length=None).lazy()
    else:
        table = pl.scan_ndjson(file.path.open("rb"), infer_schema_length=None)
    names = {_normal(name): name for name in table.collect_schema() if _normal(name) != "row"}
    kept = (pl.nth(table.collect_schema().names().index(n)).alias(k) for k, n in names.items())
    return table.select(kept).with_row_index("row", offset=1)


def _scan_csv(file: File, header: _Header) -> pl.LazyFrame:
    _refuse_cut_off(file, header)
    names = [
        name if name != "row" and header.names.index(name) == index else f"column {index}"
        for index, name in enumerate(header.names)
    ]
    return pl.scan_csv(
        file.path,
        has_header=False,
        skip_lines=header.line,
        separator=header.separator,
        eol_char="\n" if "\n" in file.head else "\r",
        schema=dict.fromkeys([*names, _SPILL], pl.String),
        missing_columns="insert",
        extra_columns="ignore",
        truncate_ragged_lines=True,
        raise_if_empty=False,
        glob=False,
    ).with_row_index("row", offset=header.line + 1)


def _refuse_cut_off(file: File, header: _Header) -> None:
    with file.path.open("rb") as stream:
        stream.seek(max(0, file.path.stat().st_size - 100_000))
        last = re.split(r"[\r\n]", stream.read().decode(errors="replace"))[-1]
    needed = len("\0".join(header.names).rstrip("\0").split("\0"))
    if last.strip() and len(_split(last, header.separator)) < needed and last.count('"') % 2 == 0:
        raise file.error("the last row has fewer cells than the header, so the file looks cut off.")


def _cleaned(raw: pl.LazyFrame, cells: Mapping[str, Cell]) -> Iterator[pl.Expr]:
    kinds = raw.collect_schema()
    for name, cell in cells.items():
        value = pl.col(name)
        if kinds[name] == pl.String:
            value = value.str.strip_chars()
            blank = value.str.to_lowercase().is_in(cell.blanks) if cell.blanks else pl.lit(False)
            value = pl.when((value != "") & ~blank).then(value)
        elif kinds[name].is_float():
            value = value.fill_nan(None)
        yield value.alias(name)


def _parser(file: File, header: _Header, sample: pl.DataFrame, name: str, cell: Cell) -> pl.Expr:
    try:
        return cell.parse(Column(pl.col(name), sample[name].drop_nulls(), header.separator == ";"))
    except AmbiguousError as error:
        value, fix = error.args
        raise file.error(f'"{value}" can be read in two ways. {fix}', f"column {name}") from None


def _problem(raw: pl.LazyFrame, name: str, cell: Cell, parsed: pl.Expr) -> pl.Expr:
    nested = raw.collect_schema()[name].is_nested()
    shown = pl.lit("a list") if nested else pl.col(name).cast(pl.String).str.head(60)
    bad = pl.when(pl.col(name).is_not_null() & parsed.is_null()).then(shown)
    return pl.lit(f'{name} must be {cell.expected}; got "') + bad + pl.lit('"')


@contextmanager
def explained(file: File) -> Iterator[None]:
    """Turn what Polars says of a bad file into a message that names it."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).splitlines()[0][:200]
        if "utf-8" in cause.lower() or "utf8" in cause.lower():
            raise file.error("not UTF-8 text. From a spreadsheet, save it as CSV UTF-8.") from None
        raise file.error(f"it is cut off or malformed: {cause}") from None
