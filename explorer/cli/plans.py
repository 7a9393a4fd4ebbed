"""Planning a step's shards from its tests."""

import typer

commands = typer.Typer()
