"""A result in the terminal. The answer goes to standard output, and all else to standard error."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from explorer.render.result import Result, view_of, write_png
from explorer.render.view import Table, View
from explorer.render.words import SYNTHETIC, one_line

if TYPE_CHECKING:  # JSON and Markdown need no Rich, which is slow to import.
    from rich.table import Table as RichTable

PIPED_WIDTH = 240


def give(result: Result, *, as_json: bool, as_markdown: bool, png: Path | None) -> None:
    view = view_of(result)
    if png:
        write_png(result, png)
        typer.echo(f"Wrote {png}.", err=True)
    if as_json:
        typer.echo(result.json())
    elif as_markdown:
        typer.echo(result.markdown(), nl=False)
    else:
        _print(view)
    if not as_markdown:  # which holds its warnings
        for warning in view.warnings:
            typer.echo(f"Warning: {one_line(warning)}", err=True)


def _print(view: View) -> None:
    from rich.console import Console
    from rich.text import Text

    console = Console(width=None if sys.stdout.isatty() else PIPED_WIDTH)

    def say(text: str, style: str = "") -> None:
        console.print(Text(one_line(text), style), soft_wrap=True)

    say(view.headline, "bold")
    if view.synthetic:
        say(SYNTHETIC, "yellow")
    if view.figures:
        say("")
    for figure in view.figures:
        value = f"{figure.before} -> {figure.value}" if figure.before else figure.value
        extra = "; ".join(filter(None, (figure.change, figure.detail)))
        say(f"  {figure.label}: {value}" + (f" ({extra})" if extra else ""))
    if view.changes:
        say("")
    for line in view.changes:
        say(f"  {line.name}: {line.what}" + (f" ({line.effect})" if line.effect else ""))
    for table in view.tables:
        if table.rows:
            say("")
            if table.title:
                say(table.title, "bold")
            console.print(_table(table))
    if view.notes:
        say("")
    for note in view.notes:
        say(note, "dim")
    if view.track_record:
        say(view.track_record, "dim")


def _table(table: Table) -> "RichTable":
    from rich import box
    from rich.table import Table as RichTable
    from rich.text import Text

    drawn = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, name in enumerate(table.header):
        is_text = index in table.text_columns
        drawn.add_column(
            Text(one_line(name)), justify="left" if is_text else "right", overflow="fold"
        )
    for row in table.rows:
        drawn.add_row(*(Text(one_line(cell)) for cell in row))
    return drawn
