"""A view's table as a grid, in which figures are numbers and so sort by value."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import polars as pl
import streamlit as st

from explorer.core.number import Number, Range
from explorer.render.markdown import escape
from explorer.render.view import Table
from explorer.render.words import one_line
from explorer.ui import controls

VISIBLE_ROWS = 16
LONG_NAME = 36

_TIME_FORMATS = {"s": (1, "%{},.1f s"), "min": (60, "%{},.1f min"), "h": (3600, "%{},.2f h")}

Column = tuple[pl.Series, Any]  # with its settings


def show(table: Table, on_row: Callable[[int], object] | None = None, name: str = "") -> None:
    """`on_row` is given the index of a row that is clicked. `name` tells two such apart."""
    if not table.rows:
        return
    if table.title:
        st.markdown(f"**{escape(table.title)}**")
    columns: list[Column] = []
    for index, cells in enumerate(zip(*table.rows, strict=True)):
        if index and set(cells) <= {"", "unknown"}:
            continue
        if index in table.text_columns:
            columns.append(_text(table.header[index], cells, "left"))
        else:
            columns += _figures(table.header[index], cells)
    if max(len(row[0]) for row in table.rows) > LONG_NAME:
        columns[0][1]["width"] = 250  # it grows where there is room, and leaves a phone a figure
    # The grid keeps a column's width by its name, also when another table takes this one's place.
    named = {f"{index} {column[1]['label']}": column for index, column in enumerate(columns)}
    st.dataframe(
        # Any other way to an Arrow table, and any other kind of table, imports pandas.
        pl.DataFrame({name: cells for name, (cells, _) in named.items()}).to_arrow(),
        column_config={name: settings for name, (_, settings) in named.items()},
        hide_index=True,
        placeholder="",
        height=35 * (min(len(table.rows), VISIBLE_ROWS) + 1) + 3,
        selection_mode="single-cell",
        **(controls.clicks(f"rows-{name}", "cells", lambda at: on_row(at[0])) if on_row else {}),
    )


def _figures(title: str, cells: Sequence[str]) -> list[Column]:
    """A range gets a column for each end, and words such as "unpriced" get one of their own."""
    if any(cells) and all(isinstance(cell, Range) for cell in cells if cell):
        lows, highs = ([getattr(cell, end, "") for cell in cells] for end in ("low", "high"))
        return _figures(f"{title}: from", lows) + _figures("to", highs)
    cells = list(map(_counted, cells))
    units = {getattr(cell, "unit", "") for cell in cells if cell}
    values = [getattr(cell, "value", None) for cell in cells]
    sizes = [abs(value) for value in values if value is not None]
    if len(units) != 1 or not sizes:
        return [_text(title, cells, "right")]
    sign = "+" if any(cell.startswith("+") for cell in cells) else ""
    divisor, pattern = _format(units.pop(), sizes)
    numbers, step = pl.Series(values, dtype=pl.Float64) / divisor, None
    if pattern == "dollar" and max(sizes) < 0.1:
        numbers, step = numbers.round(3), 0.001  # the grid cuts a value off at its step
    settings = st.column_config.NumberColumn(title or " ", format=pattern.format(sign), step=step)
    if any(remarks := list(map(_remark, cells, values))):
        return [(numbers, settings), _text("", remarks, "left")]
    return [(numbers, settings)]


def _text(title: str, cells: Sequence[str], alignment: Any) -> Column:
    texts = pl.Series([one_line(cell) for cell in cells], dtype=pl.String)
    # The grid fits a column to most of its cells, which would cut off a remark on a few rows.
    width = None if title else min(24 + 7 * max(map(len, cells)), 400)
    return texts, st.column_config.TextColumn(title or " ", width=width, alignment=alignment)


def _counted(cell: str) -> str:
    """Plain text that holds a count, as a figure."""
    if isinstance(cell, Number) or not re.fullmatch(r"\d[\d,]*", cell):
        return cell
    return Number(cell, float(cell.replace(",", "")))


def _remark(cell: str, value: float | None) -> str:
    """What a cell says that its number does not."""
    if value is None:
        return cell
    _, plus, rest = cell.partition(" + ")
    return f"+ {rest}" if plus else ""


def _format(unit: str, sizes: list[float]) -> tuple[float, str]:
    """What to divide a column's values by, and their printf pattern, with `{}` for a plus sign."""
    if unit == "seconds":
        return _TIME_FORMATS["s" if max(sizes) < 120 else "min" if max(sizes) < 4 * 3600 else "h"]
    if unit == "usd":
        return 1, "dollar"
    if unit == "share":
        return 0.01, "%{},.1f%%"
    return 1, "%{},d" if all(size == int(size) for size in sizes) else "plain"
