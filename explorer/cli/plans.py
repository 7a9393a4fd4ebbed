"""Planning a step's shards from its tests."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from explorer import ExplorerError
from explorer.cli.common import Pipeline, Setup, Step, question
from explorer.cli.shards import Budget, FromQueue, Splitter, Timeout, Unit

if TYPE_CHECKING:
    from explorer import Explorer, Result

commands = typer.Typer()


@commands.command()
@question()
def plan(
    ci: "Explorer",
    step: Step,
    shards: Annotated[
        int | None, typer.Option(metavar="N", help="Default: the recommended count.")
    ] = None,
    pipeline: Pipeline = None,
    from_queue: FromQueue = None,
    setup: Setup = None,
    splitter: Splitter = None,
    unit: Unit = None,
    budget: Budget = None,
    timeout: Timeout = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the plan, for pytest --ci-plan.")
    ] = None,
) -> "Result":
    """Which tests go on which shard."""
    from explorer.questions.plan.ask import is_even
    from explorer.render.result import write_json

    if out and is_even(splitter):
        raise ExplorerError("even is an ideal that places no test. For --out, choose another.")
    result = ci.plan(
        step,
        shards=shards,
        pipeline=pipeline,
        from_queue=from_queue,
        setup=setup,
        splitter=splitter,
        unit=unit,
        budget=budget,
        timeout=timeout,
    )
    if out:
        write_json(result, out)
        typer.echo(f"Wrote {out}.", err=True)
    return result


@commands.command()
@question()
def drop(
    ci: "Explorer",
    step: Step,
    tests: Annotated[list[str], typer.Argument(help="Tests, files, folders, globs or commands.")],
    pipeline: Pipeline = None,
    from_queue: FromQueue = None,
    setup: Setup = None,
) -> "Result":
    """What dropping tests saves, and what is then not tested."""
    return ci.drop(step, tests, pipeline=pipeline, from_queue=from_queue, setup=setup)
