"""Putting an answer on a pull request."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from explorer.cli.common import question

if TYPE_CHECKING:
    from explorer import Explorer, Result

commands = typer.Typer()


@commands.command(epilog="Tokens come from the environment, as for sync, and must allow writing.")
@question(picture=False, needs_store=False)
def comment(
    ci: "Explorer",
    service: Annotated[str, typer.Argument(help="One of github, gitlab, buildkite.")],
    target: Annotated[str, typer.Argument(help="OWNER/REPO, GROUP/PROJECT or ORG/PIPELINE.")],
    body_file: Annotated[
        Path, typer.Option(metavar="FILE", help="The Markdown, as --markdown prints it.")
    ],
    pr: Annotated[
        int | None, typer.Option(metavar="N", help="Default: that of the CI job this runs in.")
    ] = None,
    api_url: Annotated[
        str | None, typer.Option(metavar="URL", help="Of a self-hosted instance.")
    ] = None,
    build: Annotated[
        int | None, typer.Option(metavar="N", help="The build to annotate. For buildkite.")
    ] = None,
    card: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A PNG to show. For gitlab, buildkite.")
    ] = None,
    key: Annotated[
        str, typer.Option(metavar="NAME", help="Each key has a comment of its own.")
    ] = "default",
    author: Annotated[
        str | None, typer.Option(metavar="LOGIN", help="Who the token posts as, if it cannot tell.")
    ] = None,
    update_only: Annotated[
        bool, typer.Option("--update-only", help="Post nothing if there is no comment yet.")
    ] = False,
) -> "Result":
    """Post one comment on a pull request, or update it in place."""
    return ci.comment(
        service,
        target,
        pr=pr,
        body_file=body_file,
        api_url=api_url,
        build=build,
        card=card,
        key=key,
        author=author,
        update_only=update_only,
    )
