"""Starting the app."""

import os
import sys
from typing import Annotated

import typer

from explorer.cli.common import Demo, Prices, Store, Where
from explorer.questions.location import falls_back_on_demo, store_path

commands = typer.Typer()


@commands.command()
def app(
    context: typer.Context,
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Default: 8501, or the next free.")
    ] = None,
    read_only: Annotated[
        bool, typer.Option("--read-only", help="For a team: no upload, sync or price edits.")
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
    if not where.demo:
        _refuse_bad_files(where)
    if definition is not None:
        from explorer.questions.catalog import check_definition

        check_definition(definition)
    command = [sys.executable, "-m", "explorer.ui"]
    if port is not None:
        command.append(f"--server.port={port}")
    command.append("--")
    if where.demo:
        command.append("--demo")
    if read_only:
        command.append("--read-only")
    if definition is not None:
        command.append(f"--definition={definition}")
    if where.store:
        command.append(f"--store={where.store}")
    if where.prices:
        command.append(f"--prices={where.prices}")
    os.execv(sys.executable, command)


def _refuse_bad_files(where: Where) -> None:
    """In the terminal, before a browser opens."""
    if falls_back_on_demo(where.store) and not where.prices:
        return
    from explorer.questions.workspace import Workspace

    Workspace(store_path(where.store), where.prices).pipelines()
