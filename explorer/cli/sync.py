"""Fetching history from a service."""

from typing import TYPE_CHECKING, Annotated

import typer

from explorer.cli.common import question
from explorer.questions.sync.services import services, taking

if TYPE_CHECKING:
    from explorer import Explorer, Result

commands = typer.Typer()

_SERVICE = f"One of {', '.join(services())}."
_TARGET = "; ".join(f"{name}: {service.target}" for name, service in services().items()) + "."
_TOKENS = ", ".join(service.token_variables[0] for service in services().values())
_SINCE = "A date, or an age such as 30d. Default: as last time, or all there is."


def _only(option: str, text: str) -> str:
    return f"{text} For {', '.join(taking(option))}."


@commands.command(epilog=f"Tokens come from the environment: {_TOKENS}.")
@question(picture=False, writes=True)
def sync(
    ci: "Explorer",
    service: Annotated[str, typer.Argument(help=_SERVICE)],
    target: Annotated[str, typer.Argument(help=_TARGET)],
    since: Annotated[str | None, typer.Option(metavar="WHEN", help=_SINCE)] = None,
    api_url: Annotated[
        str | None, typer.Option(metavar="URL", help="Of a self-hosted instance.")
    ] = None,
    junit: Annotated[
        bool, typer.Option("--junit", help=_only("junit", "Also fetch JUnit reports."))
    ] = False,
    logs: Annotated[
        bool, typer.Option("--logs", help=_only("logs", "Also read job logs."))
    ] = False,
    tests: Annotated[
        str | None,
        typer.Option(metavar="TABLE", help=_only("tests", "The table or query of tests.")),
    ] = None,
    pipeline: Annotated[
        str | None,
        typer.Option(metavar="NAME", help=_only("pipeline", "Of the rows that name none.")),
    ] = None,
    max_builds: Annotated[
        int | None,
        typer.Option(metavar="N", help=_only("max_builds", "Stop after so many new builds.")),
    ] = None,
    workers: Annotated[int, typer.Option(metavar="N", help="Requests at a time.")] = 8,
) -> "Result":
    """Fetch new and changed builds from a CI service."""
    return ci.sync(
        service,
        target,
        since=since,
        api_url=api_url,
        junit=junit,
        logs=logs,
        tests=tests,
        pipeline=pipeline,
        max_builds=max_builds,
        workers=workers,
    )
