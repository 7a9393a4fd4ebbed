"""Shards against queues for one step."""

from typing import TYPE_CHECKING, Annotated

import typer

from explorer import ExplorerError
from explorer.cli.common import Pipeline, Setup, Step, question

if TYPE_CHECKING:
    from explorer import Explorer, Result

commands = typer.Typer()

Splitter = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="optimal, longest-first, chunks, hash, round-robin, vllm, even or none.",
    ),
]
Unit = Annotated[str | None, typer.Option(metavar="file|test", help="What a splitter moves.")]
FromQueue = Annotated[
    str | None, typer.Option(metavar="QUEUE", help="Default: where the step last ran.")
]
Budget = Annotated[
    str | None, typer.Option(metavar="TIME", help="The wall time to meet: 19m, 1h30m.")
]
Record = Annotated[
    str | None, typer.Option(metavar="NAME", help="Keep this prediction, for verify.")
]
Timeout = Annotated[
    str | None, typer.Option(metavar="TIME", help="Each job's limit. Default: as last seen.")
]


@commands.command()
@question()
def shards(
    ci: "Explorer",
    step: Step,
    pipeline: Pipeline = None,
    from_queue: FromQueue = None,
    queue: Annotated[
        list[str] | None,
        typer.Option("--queue", metavar="QUEUE", help="A queue to try; repeat for more."),
    ] = None,
    shards: Annotated[
        str | None, typer.Option(metavar="COUNTS", help="3, 1-8 or 2,4,6. Default: 1-8.")
    ] = None,
    setup: Setup = None,
    speed: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[QUEUE=]X", help="Test time on another queue, as a multiple of today's."
        ),
    ] = None,
    budget: Budget = None,
    splitter: Splitter = None,
    unit: Unit = None,
    timeout: Timeout = None,
    workers: Annotated[
        int | None, typer.Option(metavar="N", help="Tests at once in each job, as with pytest -n.")
    ] = None,
    repeats: Annotated[
        list[str] | None, typer.Option(metavar="PHASE", help="A phase that every shard pays.")
    ] = None,
    splits: Annotated[
        list[str] | None, typer.Option(metavar="PHASE", help="A phase that shards divide.")
    ] = None,
    takes: Annotated[
        list[str] | None,
        typer.Option(metavar="PHASE=TIME", help="What a phase, or setup, would take with a cache."),
    ] = None,
    drop: Annotated[
        list[str] | None, typer.Option(metavar="TEST", help="A test, file or glob to leave out.")
    ] = None,
    branch: Annotated[
        str | None, typer.Option(metavar="NAME", help="Answer for this branch's builds.")
    ] = None,
    pull_requests: Annotated[
        bool, typer.Option("--pull-requests", help="Answer for pull requests' builds.")
    ] = False,
    with_wait: Annotated[
        bool, typer.Option("--with-wait", help="Rank by wall time plus the wait for a machine.")
    ] = False,
    record: Record = None,
) -> "Result":
    """What more shards or another queue do to a step."""
    return ci.shards(
        step,
        pipeline=pipeline,
        from_queue=from_queue,
        queues=queue or (),
        shards=shards,
        setup=setup,
        speed=_speed(speed or []),
        budget=budget,
        splitter=splitter,
        unit=unit,
        timeout=timeout,
        workers=workers,
        repeats=repeats or (),
        splits=splits or (),
        takes=dict(map(_phase_time, takes or ())),
        drop=drop or (),
        branch=branch,
        pull_requests=pull_requests,
        with_wait=with_wait,
        record=record,
    )


def _speed(given: list[str]) -> float | dict[str, float] | None:
    try:
        speeds = {queue: float(x) for queue, _, x in (text.rpartition("=") for text in given)}
    except ValueError:
        raise ExplorerError(f"--speed must be like 0.8 or h200=0.8; got {given}.") from None
    if "" in speeds and len(speeds) > 1:
        raise ExplorerError("Give one --speed for all queues, or one for each as QUEUE=0.8.")
    return speeds.get("", speeds or None)


def _phase_time(text: str) -> tuple[str, str]:
    phase, _, time = text.rpartition("=")
    if not phase.strip():
        raise ExplorerError(f'--takes must be like Install=1m or setup=30s; got "{text}".')
    return phase.strip(), time
