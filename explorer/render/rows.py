"""Typed rows. One declaration gives the JSON, the frame, the table and the keys in the manual."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from types import NoneType, UnionType
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    Literal,
    Union,
    dataclass_transform,
    get_args,
    get_origin,
    get_type_hints,
)

from explorer.core.durations import format_duration
from explorer.core.estimate import Estimate
from explorer.core.names import display
from explorer.core.number import Number
from explorer.core.scenario import Scenario
from explorer.model.prices.billing import Bill
from explorer.render.view import Table
from explorer.render.words import day, listed, money, percent

if TYPE_CHECKING:  # Polars is slow to import, and many answers do not need it.
    import polars as pl


@dataclass(frozen=True)
class Unit:
    """How a value reads in a table."""

    show: Callable[[Any], str]


Seconds = Annotated[float, Unit(format_duration)]
Usd = Annotated[float, Unit(money)]
Share = Annotated[float, Unit(percent)]
StepName = Annotated[str, Unit(display)]


@dataclass(frozen=True)
class Column:
    """Shows a field in the table. On a list of rows, it shows them as a table of that title."""

    title: str = ""
    show: Callable[[Any], str] | None = None  # from the whole row, in place of the field's unit
    detail: bool = False  # the terminal shows it only with --explain


@dataclass(frozen=True)
class About:
    """What a key means, for the manual."""

    text: str


class Internal:
    """Marks a field that the app or another question reads. It is in no JSON, frame or table."""


@dataclass_transform(frozen_default=True, kw_only_default=True)
class Row:
    """Subclasses are frozen dataclasses whose fields are given by keyword."""

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, kw_only=True)(cls)


@dataclass(frozen=True)
class Key:
    """One field of a row."""

    field: str
    kind: Any  # its type, less `| None` and marks
    marks: tuple[Any, ...]

    @property
    def name(self) -> str:
        return self.field.removesuffix("_")

    @property
    def row_type(self) -> type[Row] | None:
        """Of a list of rows."""
        item = get_args(self.kind)[0] if _is_list(self.kind) else None
        return item if is_row(item) else None

    def marked(self, mark: type) -> list[Any]:
        return [each for each in self.marks if isinstance(each, mark)]


def is_row(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Row)


_KEYS: dict[type[Row], list[Key]] = {}  # mypy does not take a class for `cache`'s key


def keys_of(row_type: type[Row]) -> list[Key]:
    if row_type not in _KEYS:
        hints = get_type_hints(row_type, include_extras=True)
        keys = [Key(field, *_unwrapped(hint)) for field, hint in hints.items()]
        _KEYS[row_type] = [key for key in keys if Internal not in key.marks]
    return _KEYS[row_type]


def _unwrapped(hint: Any) -> tuple[Any, tuple[Any, ...]]:
    if get_origin(hint) is Annotated:
        kind, marks = _unwrapped(hint.__origin__)
        return kind, (*marks, *hint.__metadata__)
    if get_origin(hint) in (Union, UnionType):
        return _unwrapped(next(each for each in get_args(hint) if each is not NoneType))
    return hint, ()


def _is_list(kind: Any) -> bool:
    return get_origin(kind) in (list, tuple, Sequence)


def range_keys(name: str, unit: str, found: Estimate | None) -> dict[str, Any]:
    """The fields in which a row gives a figure with its range."""
    ends = {"": "expected", "_low": "low", "_high": "high"}
    return {f"{name}{key}_{unit}": getattr(found, end, None) for key, end in ends.items()}


def time_keys(wall: Estimate, machine: Estimate) -> dict[str, Any]:
    return range_keys("wall", "seconds", wall) | range_keys("machine", "seconds", machine)


def bill_keys(bill: Bill) -> dict[str, Any]:
    """The fields in which a row gives what some jobs come to."""
    return {key: getattr(bill, key) for key in ("machine_seconds", "cost_usd", "unpriced_seconds")}


def plain(value: Any) -> Any:
    """As dicts, lists and scalars."""
    if isinstance(value, Row):
        return {key.name: plain(getattr(value, key.field)) for key in keys_of(type(value))}
    if isinstance(value, Mapping):
        return {name: plain(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if isinstance(value, Scenario):
        return value.toml()
    return value.item() if hasattr(value, "item") else value  # one of NumPy's numbers


def frame_of(row_type: type[Row], rows: Sequence[Row]) -> "pl.DataFrame":
    """Its columns have their declared types, even with no rows."""
    import polars as pl

    schema = {key.name: _data_type(key.kind) for key in keys_of(row_type)}
    return pl.DataFrame(plain(rows), schema=schema, infer_schema_length=None)


def _data_type(kind: Any) -> Any:
    """None leaves it to Polars."""
    import polars as pl

    if is_row(kind):
        fields = {key.name: _data_type(key.kind) for key in keys_of(kind)}
        return pl.Struct(fields) if all(fields.values()) else None
    if _is_list(kind):
        item = _data_type(_unwrapped(get_args(kind)[0])[0])
        return item and pl.List(item)
    if get_origin(kind) is Literal or kind is Scenario:
        return pl.String
    scalars = {str: pl.String, float: pl.Float64, int: pl.Int64, bool: pl.Boolean}
    return {**scalars, datetime: pl.Datetime}.get(kind)


def table_of(
    row_type: type[Row], rows: Sequence[Row], title: str = "", *, detail: bool = False
) -> Table:
    """A column that is blank in every row is left out."""
    shown, columns = [], []
    for key in keys_of(row_type):
        for column in key.marked(Column):
            cells = [_cell(row, key, column) for row in rows]
            if any(cells) or not rows:
                shown.append((key, column))
                columns.append(cells)
    return Table(
        header=[column.title for _, column in shown],
        rows=list(zip(*columns, strict=True)),
        text_columns=tuple(i for i, (key, _) in enumerate(shown) if key.kind not in (int, float)),
        title=title,
        detail_columns=tuple(i for i, (_, column) in enumerate(shown) if column.detail),
        detail=detail,
    )


def _cell(row: Row, key: Key, column: Column) -> str:
    value = getattr(row, key.field)
    if column.show:
        return column.show(row)
    if units := key.marked(Unit):
        return "" if value is None and key.kind is str else units[-1].show(value)
    if value is None or value is False:
        return ""
    if value is True:
        return "yes"
    if isinstance(value, datetime):
        return day(value)
    if isinstance(value, list | tuple):
        return listed([str(each) for each in value], 3)
    return value if isinstance(value, str) else Number(f"{round(value, 1):,.10g}", value)
