"""A command for each question, made from its signature."""

import inspect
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
from explorer.cli.parameters import typed_parameters
from explorer.cli.where import Demo, Prices, Store, Where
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
        from explorer.cli.printing import give

        where = Where.of(context, given["store"], given["prices"], given["demo"])
        if given["json"] and given["markdown"]:
            raise ExplorerError("Give --json or --markdown, not both.")
        values = {each.parameter.name: each.value(given[each.parameter.name]) for each in typed}
        with _cleaning_up_on_sigterm():
            result = _ask(where.open(writes=outline.command.writes), outline, values)
        result = replace(result, next_command=where.for_same_store(result.next_command))
        give(result, given["json"], given["markdown"], given["explain"], given.get("png"))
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


def _confirmed(announced: "Result") -> "Result":
    from explorer.render.words import one_line

    for line in (announced.headline, *announced.notes):
        typer.echo(one_line(line), err=True)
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
