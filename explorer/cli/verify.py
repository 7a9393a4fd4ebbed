"""After a change: whether it tested the same, and whether the prediction held."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from explorer.cli.common import Pipeline, Setup, Step, question

if TYPE_CHECKING:
    from explorer import Explorer, Result

commands = typer.Typer()


def _differs(result: "Result", options: dict[str, Any]) -> int:
    return int(options["strict"] and result.to_dict()["same"] is False)


@commands.command()
@question(exit_code=_differs)
def check(
    ci: "Explorer",
    step: Step,
    build: Annotated[
        str | None, typer.Option(metavar="N", help="The run to check. Default: the latest.")
    ] = None,
    against: Annotated[
        str | None,
        typer.Option(metavar="N", help="Default: the run before the change, or main's usual."),
    ] = None,
    plan: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The plan that the shards ran.")
    ] = None,
    pipeline: Pipeline = None,
    setup: Setup = None,
    strict: Annotated[bool, typer.Option("--strict", help="Exit 1 if the tests differ.")] = False,
) -> "Result":
    """Whether a changed run tested the same, and what it took."""
    return ci.check(step, build=build, against=against, plan=plan, pipeline=pipeline, setup=setup)


@commands.command()
@question()
def verify(
    ci: "Explorer",
    name: Annotated[str | None, typer.Argument(help="As given to --record. Default: all.")] = None,
    pipeline: Annotated[str | None, typer.Option(metavar="NAME", help="Default: all.")] = None,
    branch: Annotated[
        str | None, typer.Option(metavar="NAME", help="The branch whose builds have the change.")
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="BUILD", help="The first build that has the change.")
    ] = None,
) -> "Result":
    """Whether a recorded prediction held, in the builds that came after it."""
    return ci.verify(name, pipeline=pipeline, branch=branch, since=since)
