"""Putting history in, and looking at it as it is."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from explorer.cli.common import Pipeline, question

if TYPE_CHECKING:
    from explorer import Explorer, Result

commands = typer.Typer()

_Fill = Annotated[str | None, typer.Option(metavar="NAME", help="For files that do not say.")]


@commands.command("import")
@question(picture=False, writes=True)
def import_(
    ci: "Explorer",
    paths: Annotated[list[Path], typer.Argument(help="Files or folders; a file may be gzipped.")],
    pipeline: _Fill = None,
    step: _Fill = None,
    queue: _Fill = None,
    build: _Fill = None,
) -> "Result":
    """Add builds, jobs or test timings to the store."""
    return ci.add(*paths, pipeline=pipeline, step=step, queue=queue, build=build)


@commands.command()
@question()
def summary(
    ci: "Explorer",
    pipeline: Pipeline = None,
    build: Annotated[str | None, typer.Option(metavar="N", help="Only this build.")] = None,
    by: Annotated[str, typer.Option(metavar="step|queue|build|week")] = "step",
) -> "Result":
    """Where machine time and money went."""
    return ci.summary(pipeline=pipeline, build=build, by=by)


@commands.command()
@question(picture=False)
def sql(ci: "Explorer", query: Annotated[str, typer.Argument(help="One SELECT.")]) -> "Result":
    """Query builds, jobs, steps and tests, read-only."""
    return ci.sql(query)


@commands.command()
@question(picture=False)
def export(ci: "Explorer", folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> "Result":
    """Write the store as Parquet that import reads back."""
    return ci.export(folder)
