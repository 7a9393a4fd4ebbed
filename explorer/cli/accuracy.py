"""The model's own record, and the steps that got slower."""

import typer

commands = typer.Typer()
