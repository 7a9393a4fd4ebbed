"""Whose failure it is, and what failures cost."""

import typer

commands = typer.Typer()
