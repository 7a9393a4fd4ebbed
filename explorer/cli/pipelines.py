"""Pipeline definitions, and what a change to them does."""

import typer

commands = typer.Typer()
