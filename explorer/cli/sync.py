"""Fetching history from a service."""

import typer

commands = typer.Typer()
