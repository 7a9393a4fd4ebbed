"""Fetching history from a service."""

from typing import TYPE_CHECKING, Annotated

import typer

from explorer.cli.common import question

if TYPE_CHECKING:
    from explorer import Explorer, Result

commands = typer.Typer()

_TARGET = "ORG/PIPELINE, OWNER/REPO, GROUP/PROJECT, or ClickHouse's table or query of jobs."
_SINCE = "A date, or an age such as 30d. Default: as last time, or all there is."


@commands.command()
@question(picture=False, writes=True)
def sync(
    ci: "Explorer",
    service: Annotated[str, typer.Argument(help="buildkite, github, gitlab or clickhouse.")],
    target: Annotated[str, typer.Argument(help=_TARGET)],
    since: Annotated[str | None, typer.Option(metavar="WHEN", help=_SINCE)] = None,
    api_url: Annotated[
        str | None, typer.Option(metavar="URL", help="Of a self-hosted instance.")
    ] = None,
    junit: Annotated[bool, typer.Option("--junit", help="Also fetch JUnit reports.")] = False,
    logs: Annotated[bool, typer.Option("--logs", help="Buildkite: also read job logs.")] = False,
    tests: Annotated[
        str | None, typer.Option(metavar="TABLE", help="ClickHouse: the table or query of tests.")
    ] = None,
    pipeline: Annotated[
        str | None, typer.Option(metavar="NAME", help="ClickHouse: for rows that name none.")
    ] = None,
    workers: Annotated[int, typer.Option(metavar="N", help="Requests at a time.")] = 8,
) -> "Result":
    """Fetch new and changed builds from a CI service.

    Tokens come from BUILDKITE_API_TOKEN, GITHUB_TOKEN, GITLAB_TOKEN, or CLICKHOUSE_USER and
    CLICKHOUSE_PASSWORD.
    """
    return ci.sync(
        service,
        target,
        since=since,
        api_url=api_url,
        junit=junit,
        logs=logs,
        tests=tests,
        pipeline=pipeline,
        workers=workers,
    )
