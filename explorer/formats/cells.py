"""How the cells of a table become values, however people spelled them.

A reader sees a sample of its column and returns the expression that parses all of it. A cell that
it cannot parse becomes null, which the table reports with the row.
"""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from explorer.core.durations import MAX_SECONDS
from explorer.core.shapes import TIME


class AmbiguousError(Exception):
    """A column can be read in two ways. The arguments are a value, and what to do."""


@dataclass(frozen=True)
class Column:
    cells: pl.Expr
    sample: pl.Series
    decimal_comma: bool  # the file's separator says that a comma may be the decimal mark


@dataclass(frozen=True)
class Cell:
    parse: Callable[[Column], pl.Expr]
    expected: str
    blanks: tuple[str, ...] = ("null", "none", "nan", "n/a", "na", "-", "\\n")


def _text(column: Column) -> pl.Expr:
    return column.cells.cast(pl.String).str.normalize("NFC")


def _name(column: Column) -> pl.Expr:
    """Text that a spreadsheet may have taken for a number: 5934.0, 5,934 or 5.934E+03."""
    text = _text(column)
    number = text.str.replace_all(r"[,\s]", "").cast(pl.Float64, strict=False)
    respelled = text.str.contains(r"^(\d+\.0|\d{1,3}([,\s]\d{3})+|\d\.\d+[eE]\+?\d\d?)$")
    whole = number.round().cast(pl.Int64, strict=False).cast(pl.String)
    spreadsheet_error = text.str.contains(r"^#[A-Z]")
    return pl.when(respelled).then(whole).when(~spreadsheet_error).then(text)


def _number(column: Column) -> pl.Expr:
    if column.sample.dtype == pl.Duration:
        return column.cells.dt.total_microseconds() / 1e6
    if column.sample.dtype.is_numeric():
        return column.cells.cast(pl.Float64)
    sample = column.sample.cast(pl.String).str.replace_all(r"\s", "")
    text = column.cells.cast(pl.String).str.replace_all(r"(\d)\s(\d{3})", "$1$2")
    # A mark before exactly three digits may group thousands; anywhere else it is the decimal mark.
    comma = sample.str.contains(r",(\d{1,2}|\d{4,})$|^0,|\d{4},|\..*,").any()
    point = sample.str.contains(r"\.(\d{1,2}|\d{4,})$|^0\.|\d{4}\.|,.*\.|[eE]").any()
    unclear = sample.filter(sample.str.contains(r"[.,]" if column.decimal_comma else ","))
    if not comma and not point and len(unclear):
        raise AmbiguousError(unclear[0], "Write numbers without a thousands separator.")
    group, mark = (r"\.", ",") if comma and not point else (",", r"\.")
    grouped = text.str.contains(rf"^\d{{1,3}}({group}\d{{3}})+({mark}\d*)?$")
    text = pl.when(grouped).then(text.str.replace_all(group, "")).otherwise(text)
    return text.str.replace(mark, ".").cast(pl.Float64, strict=False)


def _seconds(column: Column) -> pl.Expr:
    number = _number(column)
    return pl.when(number.is_between(0, MAX_SECONDS)).then(number)


def whole(low: int, high: int = 2**31 - 1) -> Cell:
    def parse(column: Column) -> pl.Expr:
        number = _number(column)
        fits = number.is_between(low, high) & (number == number.round())
        return pl.when(fits).then(number).cast(pl.Int32, strict=False)

    limit = f" to {high:,}" if high < 2**31 - 1 else ""
    return Cell(parse, f"a whole number from {low}{limit}" if low >= 0 else "a whole number")


def one_of(meanings: dict[str, str] | dict[str, bool], expected: str) -> Cell:
    def parse(column: Column) -> pl.Expr:
        word = column.cells.cast(pl.String).str.to_lowercase().str.replace_all(r"[ -]", "_")
        return word.replace_strict(meanings, default=None)

    return Cell(parse, expected)


_YEAR_FIRST = ("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %B %Y", "%d-%b-%Y", "%B %d %Y")
_DAY_OR_MONTH_FIRST = ("%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y")
_CLOCKS = (
    " %H:%M:%S%.f%#z",
    " %H:%M:%S%.f",
    " %H:%M%#z",
    " %H:%M",
    " %I:%M:%S %p",
    " %I:%M %p",
    "",
)


def _tidy_time(cells: pl.Expr) -> pl.Expr:
    text = cells.cast(pl.String).str.replace(r"(\d)[Tt](\d)", "$1 $2").str.replace_all(",", "")
    return text.str.replace(r" ?(?:UTC|GMT|[Zz])$", "").str.replace(r" ([+-]\d\d:?\d\d)$", "$1")


def _parse_time(text: pl.Expr, spelling: str) -> pl.Expr:
    moment = text.str.to_datetime(spelling, time_unit="us", time_zone="UTC", strict=False)
    return pl.when(moment.dt.year().is_between(1990, 2200)).then(moment.dt.replace_time_zone(None))


def _moment(column: Column) -> pl.Expr:
    kind = column.sample.dtype
    if isinstance(kind, pl.Datetime) and kind.time_zone:
        return column.cells.dt.convert_time_zone("UTC").dt.replace_time_zone(None).cast(TIME)
    if kind.is_temporal():
        return column.cells.cast(TIME)
    sample = column.sample.to_frame("at").select(
        _tidy_time(pl.col("at")).unique(maintain_order=True)
    )
    fits: dict[str, pl.DataFrame] = {}
    for day in (*_YEAR_FIRST, *_DAY_OR_MONTH_FIRST):
        tried = sample.select(_parse_time(pl.col("at"), day + c).alias(day + c) for c in _CLOCKS)
        fits[day] = tried.select(c for c in tried if c.count())
        if day in _YEAR_FIRST and _readings(fits[day]).count() == sample.height:
            break
    most = max(_readings(tried).count() for tried in fits.values())
    best, *rivals = (tried for tried in fits.values() if _readings(tried).count() == most)
    if most and any(not _readings(rival).equals(_readings(best)) for rival in rivals):
        raise AmbiguousError(column.sample[0], "Write dates year first, as 2026-03-11 06:00:00.")
    spellings = dict.fromkeys([*best.columns, *(_YEAR_FIRST[0] + clock for clock in _CLOCKS[:2])])
    return pl.coalesce(_parse_time(_tidy_time(column.cells), s) for s in spellings)


def _readings(tried: pl.DataFrame) -> pl.Series:
    return tried.select(pl.coalesce(pl.all())).to_series() if tried.width else pl.Series()


def _list(column: Column) -> pl.Expr:
    if column.sample.dtype == pl.List:
        return column.cells
    names = pl.element().str.strip_chars()
    return _text(column).str.split("|").list.eval(names.filter(names != ""))


TEXT = Cell(_text, "text", blanks=())
NAME = Cell(_name, "a name or number")
SECONDS = Cell(_seconds, "a number of seconds, not negative and at most a year")
COUNT = whole(0)
MOMENT = Cell(_moment, "a date and time such as 2026-03-11T06:00:00Z")
LIST = Cell(_list, "names with | between them", blanks=())
FLAG = one_of(
    dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True)
    | dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), False),
    "true or false",
)
