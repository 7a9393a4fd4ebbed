"""A view as lines of text: short enough for one screen, unless the whole is asked for."""

import io
import textwrap
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from explorer.render.view import MAX_NOTES, Figure, Table, View
from explorer.render.words import SYNTHETIC, listed, one_line, plural

WIDTH = 100
MAX_LINES = 30
MAX_ROWS = 12
MAX_SIDE_ROWS = 3  # of each table after the first


class Block(NamedTuple):
    kind: Literal["headline", "body", "warning", "note"]
    text: str


def blocks(view: View, width: int, *, is_whole: bool) -> list[Block]:
    if is_whole:
        return list(_blocks(view, width, ""))
    for rows in range(MAX_ROWS, 0, -1):
        short, left_out = _abridged(view, rows)
        shown = list(_blocks(short, width, left_out))
        if sum(block.text.count("\n") + 1 for block in shown) <= MAX_LINES:
            break
    return shown


def _abridged(view: View, rows: int) -> tuple[View, str]:
    """With at most so many rows in its main list, and a sentence on what that leaves out."""
    tables: list[Table] = []
    for table in view.tables:
        if table.rows and not table.detail:
            is_main = not (tables or view.changes)
            tables.append(_cut(table, rows if is_main else min(rows, MAX_SIDE_ROWS)))
    warnings = view.warnings[:MAX_NOTES]
    notes = view.notes[: MAX_NOTES - len(warnings)]
    short = replace(
        view,
        figures=[figure for figure in view.figures if not figure.in_headline],
        tables=tables,
        changes=view.changes[:rows],
        warnings=warnings,
        notes=notes,
        track_record="",
    )
    counts = {
        "more row": _row_count(view) - _row_count(short),
        "more warning": len(view.warnings) - len(warnings),
        "more note": len(view.notes) + bool(view.track_record) - len(notes),
    }
    more = listed([plural(count, noun) for noun, count in counts.items() if count])
    return short, more and f"--explain gives {more}."


def _row_count(view: View) -> int:
    return len(view.changes) + sum(len(table.rows) for table in view.tables)


def _cut(table: Table, rows: int) -> Table:
    kept = [i for i in range(len(table.header)) if i not in table.detail_columns]
    return Table(
        [table.header[i] for i in kept],
        [[row[i] for i in kept] for row in table.rows[:rows]],
        tuple(new for new, old in enumerate(kept) if old in table.text_columns),
        table.title,
    )


def _blocks(view: View, width: int, left_out: str) -> Iterator[Block]:
    def wrapped(text: str, indent: str = "") -> str:
        return textwrap.fill(
            one_line(text),
            width,
            initial_indent=indent,
            subsequent_indent=indent * 2,
            break_on_hyphens=False,
            break_long_words=False,
        )

    yield Block("headline", wrapped(view.headline))
    if view.synthetic:
        yield Block("note", SYNTHETIC)
    changes = [_line(each.name, each.what, each.effect) for each in view.changes]
    for lines in (list(map(_figure_line, view.figures)), changes):
        if lines:
            yield Block("body", "\n" + "\n".join(wrapped(line, "  ") for line in lines))
    for table in view.tables:
        if table.rows:
            title = [wrapped(table.title)] if table.title else []
            yield Block("body", "\n".join(["", *title, _drawn(table, width)]))
    notes = [note for note in (*view.notes, view.track_record, left_out) if note]
    if view.warnings or notes or view.next_command:
        yield Block("body", "")
    for warning in view.warnings:
        yield Block("warning", wrapped(f"Warning: {warning}"))
    for note in notes:
        yield Block("note", wrapped(note))
    if view.next_command:  # on one line, so that it can be pasted
        yield Block("body", f"Next: {one_line(view.next_command)}")


def _figure_line(figure: Figure) -> str:
    value = f"{figure.before} -> {figure.value}" if figure.before else figure.value
    return _line(figure.label, value, "; ".join(filter(None, (figure.change, figure.detail))))


def _line(name: str, said: str, aside: str) -> str:
    return f"{name}: {said} ({aside})" if aside else f"{name}: {said}"


def _drawn(table: Table, width: int) -> str:
    drawn = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, name in enumerate(table.header):
        is_text = index in table.text_columns
        drawn.add_column(
            Text(one_line(name)), justify="left" if is_text else "right", overflow="fold"
        )
    for row in table.rows:
        drawn.add_row(*(Text(one_line(cell)) for cell in row))
    text = io.StringIO()
    Console(file=text, width=width, color_system=None).print(drawn)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())
