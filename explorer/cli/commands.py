"""The commands: `app`, and one for each question, which is made from its signature."""

import inspect
import os
import shutil
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperGroup

from explorer import ExplorerError
from explorer.cli.parameters import Demo, Prices, Store, Where, typed_parameters
from explorer.questions import registry
from explorer.questions.options import Progress

if TYPE_CHECKING:
    from explorer import Explorer, Result

_TASKS = {
    "history": "Bring in history",
    "find": "Find what to change",
    "predict": "Predict a change",
    "ship": "Put it in a pull request",
    "check": "Check afterwards",
    None: "Browse",
}


class Commands(TyperGroup):
    """Makes only the command that is run."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list({**self.commands, **_outlines()})

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name in _outlines():
            return _command(cmd_name, _outlines()[cmd_name])
        return self.commands.get(cmd_name)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        lines: dict[str | None, list[tuple[str, str]]] = {task: [] for task in _TASKS}
        for name in sorted(self.list_commands(ctx)):
            if outline := _outlines().get(name):
                summary = (inspect.getdoc(outline) or "").splitlines()[0]
                lines[outline.command.task].append((name, summary))
            else:
                lines[None].append((name, self.commands[name].help or ""))
        for task, title in _TASKS.items():
            if lines[task]:
                with formatter.section(title):
                    formatter.write_dl([(f"{name:<11}", text) for name, text in lines[task]])


@cache
def _outlines() -> dict[str, Any]:
    outlines: list[Any] = [entry.outline() for entry in registry.entries().values()]
    return {each.command.name or each.__name__: each for each in outlines if each.command.task}


def serve(
    context: typer.Context,
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Default: 8501, or the next free.")
    ] = None,
    read_only: Annotated[
        bool, typer.Option("--read-only", help="For a team: no upload, sync or price edits.")
    ] = False,
    writable: Annotated[
        bool, typer.Option("--writable", help="Allow those although it listens beyond loopback.")
    ] = False,
    definition: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="The pipeline's definition, for the pages that need one."),
    ] = None,
    store: Store = None,
    prices: Prices = None,
    demo: Demo = False,
) -> None:
    """Open the app in a browser."""
    where = Where.of(context, store, prices, demo)
    given = {"store": where.store, "prices": where.prices, "definition": definition}
    switches = {"demo": where.demo, "read-only": read_only, "writable": writable}
    flags = [f"--{name}={value}" for name, value in given.items() if value is not None]
    flags += [f"--{name}" for name, is_on in switches.items() if is_on]
    server = [f"--server.port={port}"] if port else []
    # Without -P, Python would import from the current folder first.
    os.execv(sys.executable, [sys.executable, "-P", "-m", "explorer.ui", *server, "--", *flags])


def _shared(
    context: typer.Context,
    *,
    store: Store = None,
    prices: Prices = None,
    demo: Demo = False,
    json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print Markdown.")] = False,
    explain: Annotated[bool, typer.Option("--explain", help="Print every row and note.")] = False,
    png: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the card.")] = None,
) -> None:
    """The flags that every question gains."""


def _command(name: str, outline: Any) -> Any:
    typed = typed_parameters(inspect.signature(outline))

    def run(context: typer.Context, **given: Any) -> None:
        where = Where.of(context, given["store"], given["prices"], given["demo"])
        if given["json"] and given["markdown"]:
            raise ExplorerError("Give --json or --markdown, not both.")
        values = {each.parameter.name: each.value(given[each.parameter.name]) for each in typed}
        with _cleaning_up_on_sigterm():
            result = _ask(where.open(writes=outline.command.writes), outline, values)
        result = replace(result, next_command=where.for_same_store(result.next_command))
        _give(result, given["json"], given["markdown"], given["explain"], given.get("png"))
        raise typer.Exit(result.exit_code)

    context, *shared = inspect.signature(_shared).parameters.values()
    shared = [each for each in shared if each.name != "png" or outline.command.card]
    own = [each.for_typer() for each in typed]
    vars(run)["__signature__"] = inspect.Signature([context, *own, *shared])
    run.__annotations__ = {each.name: each.annotation for each in (context, *own, *shared)}
    single = typer.Typer(add_completion=False, rich_markup_mode=None)
    single.command(name, help=(inspect.getdoc(outline) or "").split("\n\n")[0])(run)
    return typer.main.get_command(single)


def _ask(ci: "Explorer", outline: Any, values: dict[str, Any]) -> "Result":
    starred = values.pop(inspect.getfullargspec(outline).varargs or "", ())
    with _progress_bar(Progress in outline.__annotations__.values()) as progress:
        result = getattr(ci, outline.__name__)(*starred, **values, **progress)
    return _confirmed(result) if result.pending else result


@contextmanager
def _cleaning_up_on_sigterm() -> Iterator[None]:
    """By default the signal ends Python at once, which leaves temporary folders behind."""

    def stop(number: int, _frame: object) -> None:
        signal.signal(number, signal.SIG_IGN)  # a second one must not cut the cleaning short
        sys.exit(128 + number)

    before = signal.signal(signal.SIGTERM, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def say(line: str) -> None:
    """On standard error, with no character that a terminal would obey."""
    from explorer.render.words import one_line

    typer.echo(one_line(line), err=True)


def _confirmed(announced: "Result") -> "Result":
    for line in (announced.headline, *announced.notes):
        say(line)
    typer.echo("Go ahead? [y/N] ", err=True, nl=False)  # `input` would prompt into the JSON
    reply = sys.stdin.readline()
    if not reply:
        typer.echo(err=True)
        raise ExplorerError("No answer came, so nothing was changed. Give --yes to go ahead.")
    if reply.strip().lower() not in ("y", "yes"):
        raise typer.Abort
    return announced.confirm()


@contextmanager
def _progress_bar(is_wanted: bool) -> Iterator[dict[str, Callable[[float], None]]]:
    """The keyword that shows progress: on a terminal only, and gone when the answer comes."""
    if not (is_wanted and sys.stderr.isatty()):
        yield {}
        return
    from rich.console import Console
    from rich.progress import Progress as Bar

    with Bar(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Working", total=1)
        yield {"progress": lambda share: bar.update(task, completed=share)}


def _give(
    result: "Result", as_json: bool, as_markdown: bool, explain: bool, png: Path | None
) -> None:
    """The answer goes to standard output, and all else to standard error."""
    from explorer.core.files import write_file

    if png:
        write_file(png, result.png())
        typer.echo(f"Wrote {png}.", err=True)
    if as_markdown:
        typer.echo(result.markdown(), nl=False)
    elif as_json:
        typer.echo(result.json())
        for warning in result.warnings:
            say(f"Warning: {warning}")
    else:
        _print(result, explain or result.unabridged)


def _print(result: "Result", is_whole: bool) -> None:
    from explorer.render import terminal  # JSON and Markdown need no Rich, which is slow to import

    if result.output is not None:
        sys.stdout.flush()
        sys.stdout.buffer.write(result.output.encode())  # as bytes, which keeps each line's ending
        sys.stdout.buffer.flush()
    width = shutil.get_terminal_size((terminal.WIDTH, 0)).columns
    for block in terminal.blocks(result.view, width, is_whole=is_whole):
        is_aside = block.kind == "warning" or result.output is not None
        style = {"headline": {"bold": True}, "warning": {"fg": "yellow"}, "note": {"dim": True}}
        typer.secho(block.text, err=is_aside, **style.get(block.kind, {}))  # type: ignore[arg-type]
