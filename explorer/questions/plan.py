"""Which tests go on which shard? The answer's JSON is the pytest plugin's plan."""

import shlex
from dataclasses import replace
from typing import Annotated

from explorer.core.changes import SPLITTERS
from explorer.core.durations import format_duration
from explorer.core.errors import ExplorerError, one_of
from explorer.core.estimate import Basis
from explorer.core.files import write_file
from explorer.core.names import display
from explorer.model.step.prediction import Prediction
from explorer.model.step.predictor import DEFAULT_SPLITTER, no_timings
from explorer.model.sweep import Sweep
from explorer.questions import one_step, options
from explorer.questions.one_step import SplitterRow
from explorer.questions.options import File, Many, Option, question
from explorer.questions.shards import Shards
from explorer.questions.workspace import Workspace
from explorer.render import step_notes
from explorer.render.result import Result
from explorer.render.rows import About, Column, Row, Seconds, Usd
from explorer.render.words import billing, listed, plural, quoted


class Shard(Row):
    shard: Annotated[int, Column("Shard"), About("From 1.")]
    tests: Annotated[list[str], Column("Tests or files", lambda row: f"{len(row.tests):,}")]
    setup_seconds: Annotated[
        Seconds,
        Column("Repeated", lambda row: format_duration(row.setup_seconds + row.repeated_seconds)),
    ]
    repeated_seconds: Seconds
    shared_seconds: Annotated[Seconds, Column("Shared fixtures")]
    test_seconds: Annotated[Seconds, Column("Test time")]
    seconds: Annotated[Seconds, Column("Job time"), About("The sum of the four before it.")]
    shared: Annotated[
        list[str],
        Column("Needs", lambda row: listed([step_notes.short(name) for name in row.shared], 3)),
        About("The names of its shared fixtures."),
    ]


class Plan(Row):
    pipeline: str
    step: str
    queue: str
    splitter: str
    unit: str | None
    wall_seconds: Seconds
    wall_low_seconds: Seconds
    wall_high_seconds: Seconds
    machine_seconds: Seconds
    cost_usd: Usd | None
    basis: Basis
    setup_seconds: Seconds
    untimed_seconds: Annotated[Seconds | None, About("Work in the jobs but in no test report.")]
    lower_bound_seconds: Annotated[Seconds, About("No split into so many shards is faster.")]
    proven_optimal: bool
    floor_seconds: Annotated[Seconds | None, About("No number of shards is faster.")]
    shards: Annotated[list[Shard], Column()]
    dropped: Annotated[list[str], About("The tests that no shard runs.")]
    splitters: Annotated[list[SplitterRow], About("Empty for one shard, or over 20,000 tests.")]


@question("ship")
def plan(
    space: Workspace,
    step: options.Step,
    *,
    shards: Annotated[
        int | str | Many[int] | None,
        Option("Default: what `shards` recommends on today's queue.", "N", repeats=False),
    ] = None,
    pipeline: options.Pipeline = None,
    from_queue: options.FromQueue = None,
    setup: options.Setup = None,
    splitter: options.Splitter = None,
    unit: options.SplitUnit = None,
    budget: options.Budget = None,
    timeout: options.Timeout = None,
    drop: options.Drop = (),
    out: Annotated[File | None, Option("Write the plan, for pytest --ci-plan.", "FILE")] = None,
) -> Result[Plan]:
    """Which tests go on which shard.

    Saved as .json, it is the pytest plugin's plan.
    """
    splitter = one_of(splitter or DEFAULT_SPLITTER, SPLITTERS, "splitter")
    predictor, change = one_step.asked(
        space, step, pipeline, from_queue, setup, splitter, unit, drop
    )
    if out is not None and splitter == "even":
        raise ExplorerError("even is an ideal that places no test. For --out, choose another.")
    shards = predictor.splitters_count(change) if shards is None else shards
    found = one_step.swept(space, predictor, [change], shards, budget)
    result = _planned(found, found.recommended, one_step.timeout_seconds(found, timeout))
    if out is None:
        planned = replace(change, shards=found.recommended.shards)
        writing = one_step.plan_command(result.data.pipeline, planned)
        return result if splitter == "even" else replace(result, next_command=writing)
    write_file(out, f"{result.json()}\n".encode())
    return replace(result, next_command=shlex.join(["pytest", f"--ci-plan={out}", "--ci-shard=1"]))


def of_shown(space: Workspace, shown: Result[Shards]) -> Result[Plan]:
    """For the option that an answer of `shards` is about."""
    found, option = shown.sweep, shown.shown.option
    splitter = option.change.splitter or DEFAULT_SPLITTER
    change = replace(option.change, shards=option.shards, splitter=splitter)
    return _planned(found, found.predictor.predict(change), one_step.timeout_seconds(found, None))


def is_placed(option: Prediction) -> bool:
    """Whether the step's own test timings say which shard runs what."""
    return option.planner is not None and not option.planner.fit.borrowed_from


def shards_of(option: Prediction) -> list[Shard]:
    placed = option.split.shards if option.split else None
    return [
        Shard(
            shard=index + 1,
            tests=list(placed[index].tests) if placed else [],
            setup_seconds=load.setup_seconds,
            repeated_seconds=load.repeated_seconds,
            shared_seconds=load.shared_seconds,
            test_seconds=load.test_seconds,
            seconds=load.seconds,
            shared=list(placed[index].shared) if placed else [],
        )
        for index, load in enumerate(option.loads)
    ]


def dropped_by(option: Prediction) -> list[str]:
    """A test that another of the step's commands still runs is not dropped."""
    if not (planner := option.planner):
        return []
    return sorted({c.id for c in planner.dropped.cases} - {c.id for c in planner.suite.cases})


def _planned(found: Sweep, option: Prediction, timeout_seconds: float | None) -> Result[Plan]:
    if not is_placed(option) and option.change.splitter != "even":
        raise no_timings(option.step, "so there is nothing to place")
    predictor, planner, budget_seconds = found.predictor, option.planner, found.goal.budget_seconds
    bound, is_proven = _bound(option)
    data = Plan(
        pipeline=predictor.model.pipeline,
        step=option.step,
        queue=option.queue,
        splitter=planner.splitter if planner else "even",
        unit=planner.unit if planner else None,
        **one_step.figures(option, found.book),
        wall_low_seconds=option.wall.low,
        wall_high_seconds=option.wall.high,
        basis=option.basis,
        setup_seconds=option.loads[0].setup_seconds,
        untimed_seconds=planner.fit.untimed_seconds if planner else None,
        lower_bound_seconds=bound,
        proven_optimal=is_proven,
        floor_seconds=step_notes.floor_of(option).seconds,
        shards=shards_of(option),
        dropped=dropped_by(option),
        splitters=one_step.splitters_side_by_side(predictor, option),
    )
    warnings = list(step_notes.shard_warnings(option, timeout_seconds))
    if budget_seconds is not None and not found.goal.is_met(option):
        warnings.append(f"It misses the {format_duration(budget_seconds)} budget.")
    return one_step.before_and_after(
        _headline(data, option),
        data,
        found.today,
        option,
        found.book,
        budget_seconds,
        subject=f"Pipeline {data.pipeline} · shard plan",
        tables=[one_step.splitters_table(data.splitters, option.shards, data.unit)],
        warnings=warnings,
        notes=[*step_notes.notes(option), *billing([option.queue], found.book)],
    )


def _bound(option: Prediction) -> tuple[float, bool]:
    """The least wall time that any split could have, and whether this one is known to."""
    if not (option.planner and (split := option.split)):
        return option.wall.expected, False
    fit, workers, bound = option.planner.fit, option.assumptions.workers, split.lower_bound_seconds
    if option.queue != fit.today.queue or workers:
        # The bound is in today's times, so carry it over as the slowest shard is.
        fixed, slowest = option.loads[0].fixed_seconds, split.wall_seconds - split.setup_seconds
        share = (bound - split.setup_seconds) / slowest if slowest else 1.0
        bound = fixed + (option.wall.expected - fixed) * share
    is_exact = not (fit.untimed_seconds or fit.overlapping or workers)
    return min(bound, option.wall.expected), split.proven_optimal and is_exact


def _headline(data: Plan, option: Prediction) -> str:
    count, planner, workers = option.shards, option.planner, option.assumptions.workers
    text = f"{quoted([display(data.step)])} takes {format_duration(data.wall_seconds)} as "
    text += plural(count, "shard") + step_notes.on(data.queue)
    if data.dropped:
        text += f", without {plural(len(data.dropped), 'test')}"
    if planner is None or planner.splitter == "even":
        return f"{text}, if its work splits evenly."
    if count > 1:
        text += f", {step_notes.how(planner)}"
    if workers:
        return f"{text}, with {plural(workers.used, 'worker')} in each."
    if reached := step_notes.floor_of(option).reached:
        return f"{text}; {reached}."
    if data.proven_optimal:
        return f"{text}; no split is quicker."
    if data.wall_seconds <= data.lower_bound_seconds * 1.01:
        return f"{text}; no split is over 1% quicker."
    return f"{text}; no split can take less than {format_duration(data.lower_bound_seconds)}."
