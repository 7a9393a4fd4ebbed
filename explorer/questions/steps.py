"""Which steps a trigger runs and why, and what that build takes."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated

from explorer.core.durations import format_duration
from explorer.core.names import display
from explorer.definitions.definition import DefinedStep, Definition
from explorer.definitions.dialect import Verdict
from explorer.definitions.records import split_problem
from explorer.definitions.trigger import Trigger
from explorer.model.forecast.forecast import Forecast
from explorer.providers.reading import read
from explorer.questions import definitions, options
from explorer.questions.definition_forecasts import Priced, Time, totals_of, unedited
from explorer.questions.options import question
from explorer.questions.workspace import Workspace
from explorer.render import definition_words, forecast_notes
from explorer.render.definition_charts import counted, ranked
from explorer.render.definition_words import NO_STORE
from explorer.render.forecasts import Side
from explorer.render.result import Result
from explorer.render.rows import About, Column, Internal, Row, Unit, Usd, table_of
from explorer.render.style import Chart
from explorer.render.totals import compared_figures
from explorer.render.view import Figure
from explorer.render.words import command, money, plural, quoted

Short = Annotated[str, Unit(lambda text: definition_words.short(text, 48))]


class StepRow(Row):
    shown_as: Annotated[str, Internal]
    key: Annotated[str, Column("Step", show=lambda row: row.shown_as)]
    label: str
    queue: Annotated[Short, Column("Queue", detail=True)]
    shards: Annotated[int, Column("Shards", detail=True)]
    runs: bool
    reason: Annotated[Short, Column("Why")]
    is_certain: Annotated[bool, About("Whether the definition alone tells that it runs.")]
    step: Annotated[str, About("Its name in the store.")]
    jobs: Annotated[list[str], About("For a workflow, the name of each shard's job.")]
    pipeline: str | None
    group: str
    mirror_of: str | None
    automatic_shard: bool
    wall_seconds: Annotated[Time, Column("Wall time")]
    machine_seconds: Annotated[Time, Column("Machine time", detail=True)]
    cost_usd: Annotated[Usd | None, Column("Cost", lambda r: money(r.cost_usd) if r.basis else "")]
    basis: Annotated[str | None, Column("Basis", detail=True)]


class Steps(Side):
    trigger: Annotated[str, About("In words.")]
    pipeline: str | None
    steps: list[StepRow]


@question("ship")
def steps(
    space: Workspace,
    definition: options.DefinitionArgument,
    *,
    changed: options.Changed = (),
    nightly: options.Nightly = False,
    only: options.Only = (),
    run_all: options.RunAll = False,
    branch: options.TriggerBranch = None,
    event: options.TriggerEvent = None,
    pipeline: options.Pipeline = None,
    devices: options.Devices = None,
    repository: options.Repository = ".",
) -> Result[Steps]:
    """Which steps a trigger runs, why, and at what cost."""
    written = read(definition, devices, repository)
    [found], records = definitions.with_history(space, [written], pipeline)
    trigger = definitions.trigger_of(
        [found], records, changed, nightly, only, run_all, branch, event
    )
    verdicts = found.select(trigger)
    running = {key: found.jobs[key] for key, verdict in verdicts.items() if verdict.runs}
    priced = unedited(records)
    known = [step for step in running.values() if priced.outcome(step, "before")]
    builds = priced.of_builds(trigger, known, known)
    build = priced.side(builds, "before")
    rows = [_row(found, step, verdicts[key], trigger, priced) for key, step in found.jobs.items()]
    costliest = sorted(rows, key=lambda row: -(row.machine_seconds or 0))
    runs, skipped = ([row for row in costliest if row.runs is each] for each in (True, False))
    name = definition_words.trigger_name(trigger)
    notes = list(_notes(builds)) if priced.forecasts else [NO_STORE]
    if trigger == Trigger(default_branch=trigger.default_branch) and found.dialect.needs_trigger:
        notes.insert(0, "No trigger was given. Try --changed FILE, --nightly or --only KEY.")
    return Result(
        _headline(
            name, len(runs), plural(len(rows), found.dialect.step_word), build if builds else None
        ),
        Steps(**vars(build), trigger=name, pipeline=priced.pipeline, steps=rows),
        subject=f"{found.name} · steps",
        figures=_figures(build) if builds else (),
        tables=[
            table_of(StepRow, runs, "Runs"),
            table_of(StepRow, skipped, "Does not run", detail=bool(runs)),
        ],
        warnings=list(_warnings(found, verdicts, priced)),
        notes=notes + definition_words.from_history(found, running),
        pipelines=list(priced.forecasts),
        step_word=found.dialect.step_word,
        draw=lambda: _charts(runs),
        next_command=command("paths", definition),
    )


def _row(
    found: Definition, step: DefinedStep, verdict: Verdict, trigger: Trigger, priced: Priced
) -> StepRow:
    figures = priced.figures(step, "before")
    return StepRow(
        shown_as=definition_words.step_name(found, step.key),
        key=step.key,
        label=step.label,
        queue=step.queue_on(trigger),
        shards=figures.shards if figures and step.automatic_splitter else step.shards,
        runs=verdict.runs,
        reason=verdict.reason,
        is_certain=verdict.is_certain,
        step=step.name,
        jobs=list(step.job_names),
        pipeline=priced.pipeline_of(step),
        group=step.group,
        mirror_of=step.mirror_of or None,
        automatic_shard=step.automatic_shard,
        wall_seconds=figures.wall_seconds if figures else None,
        machine_seconds=figures.machine_seconds if figures else None,
        cost_usd=figures.cost_usd if figures else None,
        basis=figures.basis if figures else None,
    )


def _headline(trigger: str, count: int, steps: str, build: Side | None) -> str:
    text = f"{definition_words.sentence(trigger)} runs {count:,} of {steps}"
    if not build:
        return f"{text}."
    price = definition_words.spent(build.machine_seconds, build.cost_usd, build.unpriced_seconds)
    return f"{text} in {format_duration(build.wall_seconds)}, for {price}."


def _figures(build: Side) -> list[Figure]:
    both = compared_figures(totals_of(build), totals_of(build), "build")
    return [Figure(each.label, each.value, detail=each.detail, in_headline=True) for each in both]


def _notes(builds: Sequence[Forecast]) -> Iterator[str]:
    for each in builds:
        yield from forecast_notes.left_out(each.history)
        if others := quoted(map(display, each.history.unnamed), 3):
            yield f"Not defined here, but in the month, since they may still run: {others}."
    yield from map(forecast_notes.builds_note, builds[:1])


def _warnings(found: Definition, verdicts: Mapping[str, Verdict], priced: Priced) -> Iterator[str]:
    running = {key: found.jobs[key] for key, verdict in verdicts.items() if verdict.runs}
    yield from found.warnings
    for step in running.values():
        # Only what is certain: most scripts that run as several jobs do split.
        if (problem := split_problem(step, priced.records)) in ("not_split", "wrong_total"):
            yield definition_words.split_warning(step, problem)
    if priced.records:
        ran = {key: priced.prediction(step, "before") for key, step in running.items()}
        missing = [key for key in ran if not ran[key]]
        text = f"The figures leave out {plural(len(missing), 'step')} with no recent run"
        yield from definition_words.about(text, found, missing)
        elsewhere = [key for key, p in ran.items() if p and not running[key].may_run_on([p.queue])]
        text = "Counted on the queue that they have run on, which is not the definition's"
        yield from definition_words.about(text, found, elsewhere)
        yield from definition_words.too_fast(found, priced.records, running)
    yield from definition_words.uncertain(found, verdicts)


def _charts(rows: Sequence[StepRow]) -> list[Chart]:
    times = ((row.shown_as, row.machine_seconds, money(row.cost_usd)) for row in rows)
    queues = Counter(row.queue for row in rows).most_common()
    by_time = ranked(times, "The steps that take the most")
    return by_time or counted(queues, "Steps that run, by queue")
