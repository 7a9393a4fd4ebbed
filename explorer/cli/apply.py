"""A scenario as a patch."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import explorer
from explorer import ExplorerError
from explorer.cli.common import Demo, Pipeline, Prices, Store, Where
from explorer.cli.pipelines import Definition, Devices, Repository

if TYPE_CHECKING:
    from explorer.questions.apply.result import ApplyResult

commands = typer.Typer()


@commands.command()
def apply(
    context: typer.Context,
    scenario: Annotated[Path, typer.Argument(help="A scenario's TOML file.")],
    definition: Definition,
    write: Annotated[bool, typer.Option("--write", help="Edit the files, all or none.")] = False,
    pipeline: Pipeline = None,
    devices: Devices = None,
    repository: Repository = Path(),
    store: Store = None,
    prices: Prices = None,
    demo: Demo = False,
    json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print Markdown.")] = False,
) -> None:
    """Print a scenario as a patch of the pipeline's definition, or make the edit."""
    from explorer.cli.printing import give

    if json and markdown:
        raise ExplorerError("Give --json or --markdown, not both.")
    where = Where.of(context, store, prices, demo)
    ci = where.open(writes=False) if where.demo else explorer.open(where.store, prices=where.prices)
    result = ci.apply(
        scenario, definition, write=write, pipeline=pipeline, devices=devices, repository=repository
    )
    if json or markdown:
        give(result, as_json=json, as_markdown=markdown, png=None)
    else:
        _print(result, is_written=write)


def _print(result: "ApplyResult", *, is_written: bool) -> None:
    """Standard output holds the patch alone, so that it can be piped to `git apply`."""
    from explorer.render.result import view_of
    from explorer.render.words import one_line

    def say(text: str) -> None:
        typer.echo(one_line(text), err=not is_written)

    if not is_written:
        sys.stdout.flush()
        sys.stdout.buffer.write(result.patch.encode())  # as bytes, which keeps each line's ending
        sys.stdout.buffer.flush()
    say(result.headline)
    for each in result.by_hand:
        location = f" ({each['file']}, line {each['line']})" if each["file"] else ""
        start = "Also by hand" if each["patched"] else "Not patched"
        say("")
        say(f"{start}: {each['step']}, {each['change']}{location}: {each['reason']}.")
        for line in each["snippet"].splitlines():
            say(f"    {line}")
    view = view_of(result)
    for note in view.notes:
        say(note)
    for warning in view.warnings:
        typer.echo(f"Warning: {one_line(warning)}", err=True)
