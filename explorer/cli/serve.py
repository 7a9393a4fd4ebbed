"""Starting the app."""

import os
import re
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from explorer.cli.common import Demo, Prices, Store, Where
from explorer.core.bundled import DATA

commands = typer.Typer()

_SCRIPT = Path(__file__).parent.parent / "ui" / "main.py"


@commands.command()
def app(
    context: typer.Context,
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Default: 8501, or the next free.")
    ] = None,
    read_only: Annotated[
        bool, typer.Option("--read-only", help="For a team: no upload, sync or price edits.")
    ] = False,
    store: Store = None,
    prices: Prices = None,
    demo: Demo = False,
) -> None:
    """Open the app in a browser."""
    where = Where.of(context, store, prices, demo)
    if not where.demo:
        from explorer.questions.workspace import Workspace, store_path

        Workspace(store_path(where.store), where.prices).pipelines()  # refuse a bad file here
    settings = tomllib.loads((DATA / "streamlit.toml").read_text("utf-8"))
    command = [sys.executable, "-m", "streamlit", "run", str(_SCRIPT), *_flags(settings)]
    command += [f"--server.port={port}"] * (port is not None)
    command += ["--", *["--demo"] * where.demo, *["--read-only"] * read_only]
    command += [
        f"--{name}={path}" for name in ("store", "prices") if (path := getattr(where, name))
    ]
    os.execv(sys.executable, command)


def _flags(settings: dict[str, Any], prefix: str = "") -> Iterator[str]:
    """An installed package has no .streamlit folder. The environment still has the last word."""
    for key, value in settings.items():
        name = prefix + key
        if isinstance(value, dict):
            yield from _flags(value, f"{name}.")
        elif "STREAMLIT_" + re.sub(r"\.|(?=[A-Z])", "_", name).upper() not in os.environ:
            yield f"--{name}={value}"
