"""How the cells of a table become values, however people spelled them.

A reader sees a sample of its column and returns the expression that parses all of it. A cell that
it cannot parse becomes null, which the table reports with the row.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import polars as pl

from explorer.core.durations import MAX_SECONDS
from explorer.core.shapes import TIME

# The digits after the mark, and the exponent. A commit's short hash may look like 1e12.
_SCIENTIFIC = r"^\d(?:[.,](\d+)[eE]\+?(\d\d?)|[eE]\+(\d\d?))$"

_AMOUNT = r"(\d+(?:[.,]\d+)?)\s*"
_IN_UNITS = (
    rf"^p?(?:{_AMOUNT}d(?:ays?)?[\s,]*)?t?(?:{_AMOUNT}h(?:ours?|rs?)?[\s,]*)?"
    rf"(?:{_AMOUNT}m(?:in(?:ute)?s?)?[\s,]*)?(?:{_AMOUNT}s(?:ec(?:ond)?s?)?\s*)?(?:{_AMOUNT}ms)?$"
)
_ON_A_CLOCK = r"^(?:(\d+) days?,? )?(?:(\d+):)?(\d+):([0-5]\d(?:[.,]\d+)?)$"


DATE_ORDERS = {"day-first": "%d", "month-first": "%m"}  # how their spellings start


class AmbiguousError(Exception):
    """A column can be read in two ways. The arguments are a value, and what to do."""


@dataclass(frozen=True)
class Column:
    cells: pl.Expr
    sample: pl.Series
    decimal_comma: bool  # the file's separator says that a comma may be the decimal mark
    unit_seconds: float = 1  # what a bare number counts, in a column of times
    date_order: str | None = None  # one of DATE_ORDERS


@dataclass(frozen=True)
class Cell:
    parse: Callable[[Column], pl.Expr]
    expected: str
    blanks: tuple[str, ...] = ("null", "none", "nan", "n/a", "na", "-", "\\n", "#n/a")
    adds_up: bool = False  # a row of totals may have a figure here


def _text(column: Column) -> pl.Expr:
    return column.cells.cast(pl.String).str.normalize("NFC")


def _name(column: Column) -> pl.Expr:
    """Text that a spreadsheet may have taken for a number: 5934.0, 5,934 or 5.934E+03."""
    text = _text(column)
    is_scientific = text.str.contains(_SCIENTIFIC)
    digits = pl.when(is_scientific).then(text.str.replace(",", ".")).otherwise(text)
    number = digits.str.replace_all(r"[,\s]", "").cast(pl.Float64, strict=False)
    respelled = text.str.contains(r"^(\d+\.0|\d{1,3}([,\s]\d{3})+)$") | is_scientific
    whole = number.round().cast(pl.Int64, strict=False).cast(pl.String)
    unusable = text.str.contains(r"^#[A-Z#]") | _has_lost_digits(text)
    return pl.when(~unusable).then(pl.when(respelled).then(whole).otherwise(text))


def _has_lost_digits(text: pl.Expr) -> pl.Expr:
    """True of 2.14878E+10, which is what Excel saves of a long whole number."""
    parts = text.str.extract_groups(_SCIENTIFIC).struct
    exponent = pl.coalesce(parts[1], parts[2]).cast(pl.Int32)
    return (parts[0].str.len_chars().fill_null(0) < exponent).fill_null(False)


def are_numbers(sample: pl.Series) -> bool:
    if sample.dtype != pl.String:
        return sample.dtype.is_numeric()
    numbers = sample.str.replace(",", ".").cast(pl.Float64, strict=False)
    return not sample.is_empty() and not numbers.has_nulls()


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
    if column.sample.dtype != pl.Duration:
        number = number * column.unit_seconds
    if column.sample.dtype == pl.String and column.sample.str.contains(r"[:a-zA-Z]").any():
        number = pl.coalesce(number, _spelled_seconds(column))
    return pl.when(number.is_between(0, MAX_SECONDS)).then(number)


def _spelled_seconds(column: Column) -> pl.Expr:
    """`1h 2m 3s`, `PT1H2M3S` or `1:02:03`."""
    sample = column.sample
    two_parts = sample.filter(sample.str.contains(r"^\d+:\d\d$"))
    # Beside 1:02:03 or 21:00.5, the last part is seconds.
    if len(two_parts) and not sample.str.contains(r":\d\d[:.,]").any():
        fix = "It may be hours and minutes, or minutes and seconds. Write 0:21:00, 21m or 1260."
        raise AmbiguousError(two_parts[0], fix)
    text = column.cells.str.to_lowercase()

    def total(pattern: str, units: tuple[float, ...]) -> pl.Expr:
        groups = text.str.extract_groups(pattern).struct
        parts = [
            groups[index].str.replace(",", ".").cast(pl.Float64) * unit
            for index, unit in enumerate(units)
        ]
        return pl.when(pl.coalesce(parts).is_not_null()).then(pl.sum_horizontal(parts))

    in_units = total(_IN_UNITS, (86_400, 3_600, 60, 1, 0.001))
    may_be_thousands = text.str.contains(r"[1-9]\d*,\d{3}(\D|$)")
    return pl.coalesce(
        pl.when(~may_be_thousands).then(in_units), total(_ON_A_CLOCK, (86_400, 3_600, 60, 1))
    )


def _percent(column: Column) -> pl.Expr:
    text = column.cells.cast(pl.String).str.strip_chars_end("% ").str.replace(",", ".")
    number = text.cast(pl.Float64, strict=False)
    return pl.when(number.is_between(0, 100)).then(number)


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
_SHORT_YEARS = (
    *("%d/%m/%y", "%m/%d/%y", "%d.%m.%y", "%d-%b-%y", "%d %B %y"),
    *("%d-%m-%y", "%m-%d-%y", "%y-%m-%d"),
)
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
    if are_numbers(column.sample):
        return _counted_moment(column)
    sample = column.sample.to_frame("at").select(
        _tidy_time(pl.col("at")).unique(maintain_order=True)
    )
    start = DATE_ORDERS.get(column.date_order or "", "")
    ordered = (
        day
        for day in (*_DAY_OR_MONTH_FIRST, *_SHORT_YEARS)
        if day.startswith(start) or "%b" in day.lower()
    )
    fits: list[tuple[pl.Series, list[str]]] = []  # what a day's spellings read, and which they are
    for day in (*_YEAR_FIRST, *ordered):
        tried = sample.select(_parse_time(pl.col("at"), day + c).alias(day + c) for c in _CLOCKS)
        readings = tried.select(pl.coalesce(pl.all())).to_series()
        fits.append((readings, [each.name for each in tried if each.count()]))
        if day in _YEAR_FIRST and not readings.has_nulls():
            break
    best, fitting = max(fits, key=lambda fit: fit[0].count())
    if any(each.count() == best.count() and not each.equals(best) for each, _ in fits):
        fix = "Write dates year first, as 2026-03-11 06:00:00, or say which with --date-order."
        raise AmbiguousError(column.sample[0], fix)
    spellings = dict.fromkeys([*fitting, *(_YEAR_FIRST[0] + clock for clock in _CLOCKS[:2])])
    return pl.coalesce(_parse_time(_tidy_time(column.cells), s) for s in spellings)


def _counted_moment(column: Column) -> pl.Expr:
    """A count since 1970, or a spreadsheet's days since 1899. Its size tells the unit."""
    text = column.cells.cast(pl.String)
    count = text.str.replace(",", ".").cast(pl.Float64, strict=False)
    if column.sample.dtype == pl.String:
        count = pl.when(~_has_lost_digits(text)).then(count)
    readings = [count / 10**digits for digits in (0, 3, 6, 9)]
    readings.append(((count - 25_569) * 86_400).round(3))
    years_1990_to_2200 = (631_152_000, 7_258_118_400)
    seconds = pl.coalesce(pl.when(s.is_between(*years_1990_to_2200)).then(s) for s in readings)
    return (seconds * 1e6).round().cast(pl.Int64).cast(TIME)


def _list(column: Column) -> pl.Expr:
    if column.sample.dtype == pl.List:
        return column.cells
    names = pl.element().str.strip_chars()
    return _text(column).str.split("|").list.eval(names.filter(names != ""))


TEXT = Cell(_text, "text", blanks=())
NAME = Cell(
    _name,
    "a name or a number with all its digits. A spreadsheet loses those of a long number, so export "
    "it again, and open the column as text",
)
SECONDS = Cell(
    _seconds, "a time such as 90, 1m 30s or 0:01:30, not negative and at most a year", adds_up=True
)
COUNT = replace(whole(0), adds_up=True)
PERCENT = Cell(_percent, "a number from 0 to 100", adds_up=True)
MOMENT = Cell(_moment, "a date and time such as 2026-03-11T06:00:00Z")
LIST = Cell(_list, "names with | between them", blanks=())
FLAG = one_of(
    dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True)
    | dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), False),
    "true or false",
)
