"""Putting history in, and looking at it as it is."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from explorer import ExplorerError
from explorer.cli.common import Pipeline, question

if TYPE_CHECKING:
    from explorer import Explorer, Result
    from explorer.questions.removals import Removed

commands = typer.Typer()

_Fill = Annotated[str | None, typer.Option(metavar="NAME", help="For files that do not say.")]
_Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]


@commands.command("import")
@question(picture=False, writes=True)
def import_(
    ci: "Explorer",
    paths: Annotated[list[Path], typer.Argument(help="Files, folders or .zip and .gz archives.")],
    pipeline: _Fill = None,
    step: _Fill = None,
    queue: _Fill = None,
    build: _Fill = None,
    default_branch: Annotated[
        str | None, typer.Option(metavar="NAME", help="If it is not main or master.")
    ] = None,
) -> "Result":
    """Add builds, jobs or test timings to the store."""
    return ci.add(
        *paths,
        pipeline=pipeline,
        step=step,
        queue=queue,
        build=build,
        default_branch=default_branch,
    )


@commands.command()
@question(picture=False, writes=True)
def undo(ci: "Explorer", yes: _Yes = False) -> "Result":
    """Take back the last import or sync."""
    return ci.undo(yes=True) if yes else _ask_first(ci.undo())


@commands.command()
@question(picture=False, writes=True)
def forget(
    ci: "Explorer",
    pipeline: Annotated[str, typer.Option(metavar="NAME", help="All of it, without --build.")],
    build: Annotated[
        list[str] | None, typer.Option(metavar="N", help="Only this build. May be repeated.")
    ] = None,
    yes: _Yes = False,
) -> "Result":
    """Remove builds, or a whole pipeline, for good."""
    result = ci.forget(pipeline=pipeline, build=build or None, yes=yes)
    return result if yes else _ask_first(result)


def _ask_first(announced: "Removed") -> "Result":
    from explorer.render.words import one_line

    for line in (announced.headline, *announced.to_dict()["notes"]):
        typer.echo(one_line(line), err=True)
    typer.echo("Go ahead? [y/N] ", err=True, nl=False)  # `input` would prompt into the JSON
    reply = sys.stdin.readline()
    if not reply:
        typer.echo(err=True)
        raise ExplorerError("No answer came, so nothing was changed. Give --yes to go ahead.")
    if reply.strip().lower() not in ("y", "yes"):
        raise typer.Abort
    return announced.confirm()


@commands.command()
@question()
def summary(
    ci: "Explorer",
    pipeline: Pipeline = None,
    build: Annotated[str | None, typer.Option(metavar="N", help="Only this build.")] = None,
    by: Annotated[str, typer.Option(metavar="step|queue|build|week|branch")] = "step",
    rank: Annotated[str, typer.Option(metavar="machine|cost")] = "machine",
    since: Annotated[
        str | None, typer.Option(metavar="DATE", help="2026-03-11, or an age such as 30d.")
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="DATE", help="The last day that counts.")
    ] = None,
    branch: Annotated[str | None, typer.Option(metavar="NAME", help="Only this branch.")] = None,
    pull_requests: Annotated[
        bool, typer.Option("--pull-requests", help="Only pull requests.")
    ] = False,
    event: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this trigger, such as schedule.")
    ] = None,
) -> "Result":
    """Where machine time and money went."""
    return ci.summary(
        pipeline=pipeline,
        build=build,
        by=by,
        rank=rank,
        since=since,
        until=until,
        branch=branch,
        pull_requests=pull_requests,
        event=event,
    )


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
