"""What-ifs on whole builds."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from explorer import ExplorerError
from explorer.cli.common import Pipeline, question
from explorer.cli.shards import Record

if TYPE_CHECKING:
    from explorer import Explorer, Result

commands = typer.Typer()

Build = Annotated[
    str | None, typer.Option(metavar="N", help="Replay this build, not the recent ones.")
]
Branch = Annotated[str | None, typer.Option(metavar="NAME", help="Only this branch's builds.")]
Last = Annotated[int | None, typer.Option(metavar="N", help="How many recent builds. Default: 20.")]
Rate = Annotated[
    float | None, typer.Option(metavar="N", help="For the cost a month. Default: as in the store.")
]
Definition = Annotated[
    str | None, typer.Option(metavar="DIR", help="The pipeline's files, for its dependencies.")
]
Agents = Annotated[
    list[str] | None,
    typer.Option(metavar="QUEUE=N", help="Limit a queue and simulate its waits; repeat for more."),
]


@commands.command()
@question()
def build(
    ci: "Explorer",
    build: Annotated[str | None, typer.Argument(help="Default: the latest finished one.")] = None,
    pipeline: Pipeline = None,
    agents: Agents = None,
    manual: Annotated[
        bool, typer.Option("--manual", help="Also draw what people retried or unblocked.")
    ] = False,
    definition: Definition = None,
) -> "Result":
    """One build's timeline: waits, retries and the critical path."""
    return ci.build(
        build, pipeline=pipeline, agents=agent_limits(agents), manual=manual, definition=definition
    )


@commands.command()
@question()
def whatif(
    ci: "Explorer",
    scenario: Annotated[Path, typer.Argument(help="A scenario, as TOML.")],
    build: Build = None,
    pipeline: Pipeline = None,
    branch: Branch = None,
    last: Last = None,
    builds_per_day: Rate = None,
    definition: Definition = None,
    record: Record = None,
) -> "Result":
    """What a scenario does to the whole build."""
    return ci.whatif(
        scenario,
        build=build,
        pipeline=pipeline,
        branch=branch,
        last=last,
        builds_per_day=builds_per_day,
        definition=definition,
        record=record,
    )


def agent_limits(given: list[str] | None) -> dict[str, int]:
    limits = {}
    for text in given or ():
        queue, _, count = text.rpartition("=")
        if not (queue and count.isdecimal() and len(count) < 9 and int(count)):
            raise ExplorerError(f'--agents must be like gpu_1_queue=40, from 1; got "{text}".')
        limits[queue] = int(count)
    return limits
