"""The command line: arguments and printing only. Heavy imports wait until a command runs."""

import atexit
import gc
import os
import sys

import typer

from explorer import ExplorerError
from explorer.cli.commands import Commands, say, serve
from explorer.cli.parameters import Demo, Prices, Store

app = typer.Typer(
    cls=Commands,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("app")(serve)


@app.callback()
def _before(store: Store = None, prices: Prices = None, demo: Demo = False) -> None:
    """What a CI change will do to wall time, machine time and the bill."""


def _start_and_end_quickly() -> None:
    # Typer uses pydantic, whose search for plugins reads every installed package's metadata.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    # NumPy's matrix threads spin while they wait for work that small arrays never give them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects and no garbage, and what is left at exit needs no collecting.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def main() -> None:
    _start_and_end_quickly()
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        app(prog_name="ci-explorer")
    except ExplorerError as error:
        for line in f"Error: {error}".splitlines():
            say(line)
        sys.exit(2)
