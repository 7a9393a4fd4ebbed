"""What to do first."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from explorer.cli.common import question

if TYPE_CHECKING:
    from explorer import Explorer, Result

commands = typer.Typer()


@commands.command()
@question()
def advise(
    ci: "Explorer",
    top: Annotated[int, typer.Option(metavar="N", help="The most changes to list.")] = 5,
    goal: Annotated[str, typer.Option(metavar="cost|time", help="What to rank them by.")] = "cost",
    pipeline: Annotated[str | None, typer.Option(metavar="NAME", help="Default: all.")] = None,
    definition: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="The pipeline's files, for what they say already."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the changes as one scenario.")
    ] = None,
) -> "Result":
    """The few changes to make first, each with its saving and what it gives up."""
    result = ci.advise(top=top, goal=goal, pipeline=pipeline, definition=definition)
    if out:
        typer.echo(f"Wrote {result.scenario.save(out)}{result._scenario_contents()}.", err=True)
    return result
