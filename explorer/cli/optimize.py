"""The cheapest changes that meet a wall time."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from explorer.cli.builds import Agents, Branch, Build, Definition, Last, Rate, agent_limits
from explorer.cli.common import Pipeline, question

if TYPE_CHECKING:
    from explorer import Explorer, Result

commands = typer.Typer()


@commands.command()
@question()
def optimize(
    ci: "Explorer",
    target: Annotated[str, typer.Option(metavar="TIME", help="The wall time to meet: 45m, 1h.")],
    build: Build = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the proposal as a scenario.")
    ] = None,
    pipeline: Pipeline = None,
    branch: Branch = None,
    last: Last = None,
    builds_per_day: Rate = None,
    objective: Annotated[
        str, typer.Option(metavar="cost|machine", help="What to minimise.")
    ] = "cost",
    assumed_price: Annotated[
        float | None, typer.Option(metavar="USD", help="An hour a device, to rank unpriced queues.")
    ] = None,
    agents: Agents = None,
    max_shards: Annotated[int, typer.Option(metavar="N", help="The most shards of a step.")] = 16,
    splitter: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Default: longest-first, for steps with test timings."),
    ] = None,
    moves: Annotated[bool, typer.Option(help="Whether steps may change queue.")] = True,
    merges: Annotated[bool, typer.Option(help="Whether steps may get fewer shards.")] = True,
    max_changes: Annotated[
        int | None, typer.Option(metavar="N", help="The most steps to change. Default: any number.")
    ] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="STEP", help="Leave a step or a pattern as it is; repeat for more."),
    ] = None,
    definition: Definition = None,
    from_: Annotated[
        Path | None, typer.Option("--from", metavar="FILE", help="A scenario to build on.")
    ] = None,
) -> "Result":
    """The cheapest changes that meet a wall-time target."""
    with _progress_bar() as progress:
        result = ci.optimize(
            target,
            build=build,
            pipeline=pipeline,
            branch=branch,
            last=last,
            builds_per_day=builds_per_day,
            objective=objective,
            assumed_price=assumed_price,
            agents=agent_limits(agents),
            max_shards=max_shards,
            splitter=splitter,
            moves=moves,
            merges=merges,
            max_changes=max_changes,
            keep=keep or (),
            definition=definition,
            from_=from_,
            progress=progress,
        )
    if out:
        typer.echo(f"Wrote {result.scenario.save(out)}.", err=True)
    return result


@contextmanager
def _progress_bar() -> Iterator[Callable[[float], None] | None]:
    """On a terminal only, and gone when the answer comes."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Searching", total=1)
        yield lambda share: bar.update(task, completed=share)
