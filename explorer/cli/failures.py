"""Whose failure it is, and what failures cost."""

from typing import TYPE_CHECKING, Annotated

import typer

from explorer.cli.common import Pipeline, question

if TYPE_CHECKING:
    from explorer import Explorer, Result

commands = typer.Typer()


@commands.command()
@question()
def triage(
    ci: "Explorer",
    build: Annotated[
        str | None, typer.Argument(help="Default: the latest pull request with a failure.")
    ] = None,
    pipeline: Pipeline = None,
    test: Annotated[
        str | None, typer.Option(metavar="NAME", help="Does it fail on main too, and since when?")
    ] = None,
) -> "Result":
    """My pull request, or main? A verdict for each failed job and test."""
    return ci.triage(build, pipeline=pipeline, test=test)


@commands.command()
@question()
def waste(
    ci: "Explorer",
    pipeline: Annotated[str | None, typer.Option(metavar="NAME", help="Default: all.")] = None,
    days: Annotated[
        int, typer.Option(metavar="N", help="How far to look back from the latest build.")
    ] = 90,
    top: Annotated[
        int | None, typer.Option(metavar="N", help="Only the largest rows. The table shows 20.")
    ] = None,
) -> "Result":
    """Machine time and money that bought nothing, with what to do."""
    return ci.waste(pipeline=pipeline, days=days, top=top)
