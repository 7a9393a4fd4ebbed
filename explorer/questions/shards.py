"""What if this step ran as so many shards, on that queue, with workers or with a cache?"""

import dataclasses
from collections.abc import Mapping
from typing import Annotated

from explorer.core.changes import MAX_SPEED, MAX_WORKERS, MIN_SPEED, StepChange
from explorer.core.durations import format_duration, parse_duration
from explorer.core.errors import ExplorerError, suggest
from explorer.core.estimate import Basis
from explorer.core.number import Range
from explorer.core.scenario import Scenario
from explorer.model.step.prediction import Prediction
from explorer.model.step.predictor import Predictor
from explorer.model.sweep import Sweep, suggested_queues
from explorer.questions import one_step, options
from explorer.questions.one_step import SplitterRow, texts
from explorer.questions.options import Duration, File, Many, Option, question
from explorer.questions.predictors import predictor_of
from explorer.questions.workspace import Workspace
from explorer.render import shard_charts, step_notes, sweep_words
from explorer.render.result import Result
from explorer.render.rows import About, Column, Internal, Row, Seconds, Usd, table_of, time_keys
from explorer.render.view import Table
from explorer.render.words import command, flags

MAX_QUEUES = 8
NEAR_COUNTS = 2  # on other queues, the chart has the counts that are so near the chosen one


def _range(row: "OptionRow") -> str:
    """In one unit, so that a row fits on one line."""
    low, high = row.wall_low_seconds, row.wall_high_seconds
    unit, size = ("min", 60) if high < 3 * 3600 else ("h", 3600)
    if high < 60:
        unit, size = "s", 1
    digits = 0 if unit != "h" and 2 <= round(low / size) < round(high / size) else 1
    text = f"{low / size:.{digits}f} to {high / size:.{digits}f} {unit}"
    return Range(text, format_duration(low), format_duration(high))


def _time(seconds: float | None) -> str:
    return "" if seconds is None else format_duration(seconds)


class OptionRow(Row):
    queue: Annotated[str, Column("Queue")]
    shards: Annotated[int, Column("Shards")]
    wall_seconds: Annotated[Seconds, Column("Wall time"), Column("80% range", _range)]
    wall_low_seconds: Seconds
    wall_high_seconds: Seconds
    wait_seconds: Annotated[
        Seconds | None,
        Column("Wait", lambda row: _time(row.wait_seconds if row.wait_counts else None)),
        About("How much later than its wall time the step ends."),
    ]
    wait_counts: Annotated[bool, About("Towards the budget and the recommendation.")]
    others_wait_seconds: Annotated[
        Seconds | None,
        Column("Others wait", lambda row: _time(row.others_wait_seconds), detail=True),
        About("The mean wait of the other jobs on a full pool."),
    ]
    machine_seconds: Annotated[Seconds, Column("Machine time")]
    machine_low_seconds: Seconds
    machine_high_seconds: Seconds
    cost_usd: Annotated[Usd | None, Column("Cost")]
    setup_seconds: Seconds
    basis: Annotated[Basis, Column("Basis", detail=True)]
    workers: int | None
    remark: Annotated[str, Column("")]
    option: Annotated[Prediction, Internal]


class PhaseRow(Row):
    name: Annotated[str, Column("Phase")]
    seconds: Annotated[Seconds, Column("Time a job")]
    role: Annotated[str, Column("With shards"), About("`repeats` or `splits`.")]
    reason: Annotated[str, Column("Why")]


class Shards(Row):
    pipeline: str
    step: str
    budget_seconds: Seconds | None
    recommended_shards: int
    recommended_queue: str
    options: list[OptionRow]
    today: OptionRow
    shown: Annotated[OptionRow, About("The option that the headline is about.")]
    scenario: Annotated[Scenario, About("That option as TOML, for `whatif` and `apply`.")]
    worker_options: Annotated[list[OptionRow], About("A worker a core. Never recommended.")]
    cache_options: Annotated[list[OptionRow], About("A long phase cached. Never recommended.")]
    phases: Annotated[list[PhaseRow], About("Today's job from start to end.")]
    splitter: Annotated[str | None, About("How tests were divided, if that is known.")]
    unit: str | None
    floor_seconds: Annotated[Seconds | None, About("As for `plan`, for the option shown.")]
    splitters: Annotated[list[SplitterRow], About("Likewise.")]
    sweep: Annotated[Sweep, Internal]
    scenario_change: Annotated[StepChange, Internal]


@question("predict")
def shards(
    space: Workspace,
    step: options.Step,
    *,
    pipeline: options.Pipeline = None,
    from_queue: options.FromQueue = None,
    queues: Annotated[str | Many[str], Option("A queue to try.", "QUEUE", flag="--queue")] = (),
    shards: Annotated[
        int | str | Many[int] | None,
        Option("3, 1-8 or 2,4,6. Default: 1-8, or more to meet a budget.", "COUNTS", repeats=False),
    ] = None,
    setup: options.Setup = None,
    speed: Annotated[
        float | Mapping[str, float] | None,
        Option("Test time on another queue, as a multiple of today's.", "[QUEUE=]X"),
    ] = None,
    budget: options.Budget = None,
    splitter: options.Splitter = None,
    unit: options.SplitUnit = None,
    timeout: options.Timeout = None,
    workers: Annotated[int | None, Option("Tests at once in a job, as pytest -n.", "N")] = None,
    repeats: Annotated[str | Many[str], Option("A phase that every shard pays.", "PHASE")] = (),
    splits: Annotated[str | Many[str], Option("A phase that shards divide.", "PHASE")] = (),
    takes: Annotated[
        Mapping[str, Duration] | None,
        Option("What a phase, or setup, would take with a cache.", "PHASE=TIME"),
    ] = None,
    drop: options.Drop = (),
    branch: options.Branch = None,
    pull_requests: options.PullRequests = False,
    with_wait: Annotated[bool, Option("Count waits on every queue, not only full ones.")] = False,
    out: Annotated[File | None, Option("Write the option as a scenario.", "FILE")] = None,
    record: options.Record = None,
    replace: options.Replace = False,
    compare: bool = True,
    show_shards: int | None = None,
    show_queue: str | None = None,
) -> Result[Shards]:
    """What more shards or another queue do to a step.

    The headline and the card are about the recommendation, or about `show_shards` and
    `show_queue`. With test timings, `compare` sets the splitters side by side for it.
    """
    predictor, change = one_step.asked(
        space, step, pipeline, from_queue, setup, splitter, unit, drop
    )
    predictor = _for_trigger(space, predictor, change.step, branch, pull_requests)
    if workers is not None and not 1 <= workers <= MAX_WORKERS:
        raise ExplorerError(f"Workers must be from 1 to {MAX_WORKERS:,}; got {workers}.")
    times = [(name, parse_duration(t, f"The time of {name}")) for name, t in (takes or {}).items()]
    change = dataclasses.replace(change, repeats=texts(repeats), splits=texts(splits))
    change = dataclasses.replace(change, workers=workers, phase_times=tuple(times))
    baseline = predictor.baseline_for(change)
    today = baseline.profile

    def spelled(queue: str) -> str:
        return today.queue if queue.casefold() == today.queue.casefold() else space.queue(queue)

    named = [spelled(queue) for queue in texts(queues)]
    # A cache is a question of its own, which other machines and counts would only cloud.
    if takes and not named and shards is None and budget is None:
        named, shards = [today.queue], today.shards
    shown_queue = spelled(show_queue) if show_queue else None
    tried = [*(named or suggested_queues(baseline, predictor.book)), *filter(None, [shown_queue])]
    changes = _on_queues(space, change, tried, today.queue, speed)
    found = one_step.swept(
        space,
        predictor,
        changes,
        shards,
        budget,
        named=named,
        also=show_shards,
        with_wait=with_wait,
    )
    chosen = found.best_on(shown_queue or found.recommended.queue)
    chosen = next((each for each in found.on(chosen.queue) if each.shards == show_shards), chosen)
    result = _result(found, chosen, timeout, compare)
    result = dataclasses.replace(result, next_command=_next_command(result.data, pipeline, out))
    if record is None:
        return result
    from explorer.questions.afterwards import recording  # slow to import, and seldom needed

    said = recording.OneStep(found.today, chosen, baseline.model.trunk)
    return recording.record(space, record, result, said, replace=replace)


def _for_trigger(
    space: Workspace, pooled: Predictor, step: str, branch: str | None, pull_requests: bool
) -> Predictor:
    pipeline = pooled.model.pipeline
    if branch is not None and pull_requests:
        raise ExplorerError("Give --branch or --pull-requests, not both.")
    if branch is None:
        return predictor_of(space, pipeline, trunk=False) if pull_requests else pooled
    runs = space.history(pipeline).runs
    if any(run.trunk and run.branch == branch for run in runs):
        return predictor_of(space, pipeline, trunk=True)
    branches = {run.branch for run in runs if run.step == step and run.branch}
    if branch not in branches:
        raise ExplorerError(
            f'"{step}" has no recent passed run on branch "{branch}". {suggest(branch, branches)}'
        )
    return predictor_of(space, pipeline, branch=branch)


def _on_queues(
    space: Workspace,
    change: StepChange,
    queues: list[str],
    today: str,
    speed: float | Mapping[str, float] | None,
) -> list[StepChange]:
    """The change on each of the queues, and on any other that is given a speed."""
    if isinstance(speed, Mapping):
        speeds = {space.queue(queue): factor for queue, factor in speed.items()}
    else:
        speeds = {queue: speed for queue in queues if queue != today and speed is not None}
    if speed is not None and (not speeds or today in speeds):
        raise ExplorerError("A speed is relative to today's queue, so give it for another queue.")
    for factor in speeds.values():
        if not MIN_SPEED <= factor <= MAX_SPEED:
            raise ExplorerError(
                f"A speed must be from {MIN_SPEED} to {MAX_SPEED}, where 0.5 halves the test "
                f"time; got {factor}."
            )
    queues = list(dict.fromkeys([*queues, *speeds]))
    if len(queues) > MAX_QUEUES:
        raise ExplorerError(f"Compare at most {MAX_QUEUES} queues at once; got {len(queues)}.")
    return [dataclasses.replace(change, queue=queue, speed=speeds.get(queue)) for queue in queues]


def _result(
    found: Sweep, chosen: Prediction, timeout: Duration | None, compare: bool
) -> Result[Shards]:
    today, planner = found.today, chosen.planner
    pipeline, change = found.baseline.model.pipeline, found.change_of(chosen)
    rows = [_row(found, option, sweep_words.remark(found, option)) for option in found.options]
    others = [_row(found, option, sweep_words.other(found, option)) for option in found.others]
    data = Shards(
        pipeline=pipeline,
        step=today.step,
        budget_seconds=found.goal.budget_seconds,
        recommended_shards=found.recommended.shards,
        recommended_queue=found.recommended.queue,
        options=rows,
        today=_row(found, today, "today"),
        shown=next(row for row in rows if row.option is chosen),
        scenario=Scenario(pipeline=pipeline, changes=(change,) if change.alters_jobs else ()),
        worker_options=[row for row in others if row.workers],
        cache_options=[row for row in others if not row.workers],
        phases=[
            PhaseRow(name=p.name, seconds=p.seconds, role=p.role, reason=step_notes.reason(p))
            for p in step_notes.job_phases(today)
        ],
        splitter=planner.splitter if planner else chosen.assumptions.splitter,
        unit=planner.unit if planner else None,
        floor_seconds=step_notes.floor_of(chosen).seconds,
        splitters=one_step.splitters_side_by_side(found.predictor, chosen) if compare else [],
        sweep=found,
        scenario_change=change,
    )
    drawn = [row for row in rows if _is_drawn(data, row)]
    result = one_step.before_and_after(
        sweep_words.headline(found, chosen),
        data,
        today,
        chosen,
        found.book,
        found.goal.budget_seconds,
        subject=f"Pipeline {pipeline} · shards and queues",
        tables=_tables(data, drawn),
        warnings=sweep_words.warnings(found, chosen, one_step.timeout_seconds(found, timeout)),
        notes=sweep_words.notes(found, chosen),
        files={".toml": data.scenario.toml},
    )
    points = [row.option for row in drawn]
    return dataclasses.replace(
        result,
        figures=[dataclasses.replace(figure, in_headline=True) for figure in result.figures],
        draw=lambda: [shard_charts.options(found, points, chosen), *result.draw()],
    )


def _row(found: Sweep, option: Prediction, remark: str) -> OptionRow:
    workers, waits = option.assumptions.workers, found.goal.waits(option)
    return OptionRow(
        queue=option.queue,
        shards=option.shards,
        **time_keys(option.wall, option.machine),
        wait_seconds=waits.own_seconds if waits else None,
        wait_counts=option.queue in found.goal.waits_on,
        others_wait_seconds=waits.others_seconds if waits else None,
        cost_usd=option.cost_usd(found.book),
        setup_seconds=option.loads[0].setup_seconds,
        basis=option.basis,
        workers=workers.used if workers else None,
        remark=remark,
        option=option,
    )


def _is_drawn(data: Shards, row: OptionRow) -> bool:
    """Counts that were not asked for are thinned out."""
    found, shown = data.sweep, data.shown
    is_near = row.queue == shown.queue or abs(row.shards - shown.shards) <= NEAR_COUNTS
    return row is shown or _stays(found, row) or (is_near and found.curves[row.queue].may_split)


def _stays(found: Sweep, row: OptionRow) -> bool:
    """Whether it was asked for, or is today's, or its queue's best."""
    is_best = row.option is found.best_on(row.queue)
    return not found.has_default_counts or is_best or found.is_today(row.option)


def _tables(data: Shards, drawn: list[OptionRow]) -> list[Table]:
    """Today, the chosen option with its neighbours and each queue's best; then all the others."""
    found, shown = data.sweep, data.shown

    def is_near(row: OptionRow) -> bool:
        return row.queue == shown.queue and abs(row.shards - shown.shards) <= NEAR_COUNTS

    main = [row for row in drawn if is_near(row) or _stays(found, row)]
    today = [] if any("today" in row.remark for row in main) else [data.today]
    others = [row for row in data.options if row not in main]
    tables = [table_of(OptionRow, [*today, *main, *data.worker_options, *data.cache_options])]
    if any(phase.is_recorded for phase in found.today.phases):
        least = step_notes.NOTABLE_PHASE / 4 * data.today.wall_seconds
        phases = [phase for phase in data.phases if phase.seconds >= least]
        tables.append(table_of(PhaseRow, phases, "Phases today", detail=True))
    tables.append(one_step.splitters_table(data.splitters, shown.shards, data.unit))
    return [*tables, table_of(OptionRow, others, "Other options", detail=True)]


def _next_command(data: Shards, pipeline: str | None, out: File | None) -> str:
    """Write the option as a scenario, or say how to."""
    change = data.scenario_change
    if out is not None:
        if not change.alters_jobs:
            raise ExplorerError(f"{out} is not written: this is how the step runs today.")
        return command("whatif", data.scenario.save(out))
    if not change.alters_jobs:
        mostly_waits = data.sweep.goal.wait_seconds(data.shown.option) > data.shown.wall_seconds
        return command("fleet", f"--queue={data.shown.queue}") if mostly_waits else ""
    given = flags(
        queue=data.shown.queue,
        shards=data.shown.shards,
        pipeline=pipeline,
        speed=change.speed,
        workers=change.workers,
        repeats=change.repeats,
        splits=change.splits,
        takes=tuple(f"{phase}={seconds:g}" for phase, seconds in change.phase_times),
    )
    return command("shards", data.step, *given, *one_step.flags_of(change), "--out=change.toml")
