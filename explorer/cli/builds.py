"""What-ifs on whole builds."""

import typer

commands = typer.Typer()
