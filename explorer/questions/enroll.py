"""What would vLLM's automatic sharding make of these steps?"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, NamedTuple

from explorer.core.arguments import flattened
from explorer.core.changes import AUTOMATIC_SPLITTER, StepChange
from explorer.core.durations import format_duration
from explorer.core.estimate import Basis
from explorer.core.names import display
from explorer.definitions.definition import DefinedStep
from explorer.definitions.records import stored_names
from explorer.model.prices.prices import PriceBook
from explorer.model.splitting import vllm
from explorer.model.step import naming
from explorer.model.step.history import current_from
from explorer.model.step.prediction import Prediction
from explorer.model.step.predictor import Predictor
from explorer.model.sweep import Goal, Sweep
from explorer.providers.reading import read
from explorer.providers.vllm import rules
from explorer.questions import one_step, options
from explorer.questions.definitions import pipeline_of
from explorer.questions.options import File, Many, Option, question
from explorer.questions.predictors import predictor_of
from explorer.questions.workspace import Workspace
from explorer.render import forecasts
from explorer.render.definition_charts import paired
from explorer.render.result import Result
from explorer.render.rows import About, Column, Internal, Row, Seconds, StepName, Usd, time_keys
from explorer.render.style import Chart
from explorer.render.totals import Times, Totals, compared_figures, price_phrase
from explorer.render.words import arrow, billing, command, money, plural, quoted, span
from explorer.store.step_index import Found

WORTHWHILE = 0.1  # the share of its wall time that a step must gain


class Pair(NamedTuple):
    """A step or its mirror, as it runs and as the planner would run it."""

    before: Prediction
    after: Prediction  # `before` itself, if it stays as it is

    @property
    def gains(self) -> bool:
        return self.after.wall.expected <= (1 - WORTHWHILE) * self.before.wall.expected


class Side(Times):
    wall_seconds: Annotated[Seconds, About("The slowest job.")]
    cost_usd: Usd | None
    unpriced_seconds: Seconds


class Mirror(Row):
    queue: str
    basis: Basis
    before: Side
    after: Side


def _times(row: "Enrolled", key: str) -> str:
    return arrow(*(format_duration(getattr(side, key)) for side in (row.before, row.after)))


class Enrolled(Row):
    step: Annotated[StepName, Column("Step")]
    shards: Annotated[int, Column("Shards")]
    mirror_shards: Annotated[int | None, Column("Mirror's")]
    queue: str
    before: Side
    after: Annotated[
        Side,
        Column("Wall time", lambda row: _times(row, "wall_seconds")),
        Column("80% range", lambda row: span(row.pairs[0].after.wall), detail=True),
        Column("Machine time", lambda row: _times(row, "machine_seconds"), detail=True),
        Column("Cost", lambda row: arrow(money(row.before.cost_usd), money(row.after.cost_usd))),
    ]
    basis: Annotated[Basis, Column("Basis", detail=True)]
    not_eligible: Annotated[str | None, About("Why it cannot be enrolled.")]
    mirror: Annotated[Mirror | None, About("Its AMD mirror, if that has a passed run.")]
    pairs: Annotated[list[Pair], Internal]  # its own, and then its mirror's


class Enrollment(Row):
    pipeline: str
    rows: Annotated[list[Enrolled], Column()]
    before: Annotated[Side, About("One run of each of the steps and their mirrors.")]
    after: Side


@question("predict")
def enroll(
    space: Workspace,
    *steps: Annotated[str | Many[str], Option("Default: all that would gain.", "[STEP]...")],
    definition: Annotated[File | None, Option("The YAML, to check eligibility by.", "DIR")] = None,
    setup: options.Setup = None,
    pipeline: options.Pipeline = None,
    devices: options.Devices = None,
    repository: options.Repository = ".",
) -> Result[Enrollment]:
    """What vLLM's automatic sharding would make of steps."""
    space.require_data()
    wanted, setup_seconds = flattened(steps), one_step.seconds(setup, "The setup")
    jobs = [] if definition is None else list(read(definition, devices, repository).jobs.values())
    pipeline = pipeline_of(space, jobs, pipeline) if jobs else pipeline
    pipeline = _shared_pipeline(space, wanted, pipeline)
    predictor = predictor_of(space, pipeline)
    stored = stored_names(space.step_index(), pipeline, jobs)
    defined = {name: step for step, name in stored.items() if name}

    def enrolled(name: str) -> Enrolled:
        if step := defined.get(name):
            mirrors = (stored[each] or each.name for each in jobs if each.mirror_of == step.key)
            mirror, barred = next(mirrors, None), rules.obstacle(step)
        else:
            mirror, barred = _mirror(space, pipeline, name), None
        return _enrolled(predictor, name, mirror, barred, setup_seconds)

    if wanted:
        by_key = {step.key: name for name, step in defined.items()}
        names = (space.step(by_key.get(step, step), pipeline)[1] for step in wanted)
        rows = [enrolled(name) for name in dict.fromkeys(names)]
    else:
        candidates = _unsharded(space, pipeline, defined if jobs else None, setup_seconds or 0)
        rows = [row for row in map(enrolled, candidates) if row.pairs[0].gains]
        rows.sort(key=lambda row: -row.before.wall_seconds)

    pairs, book = [pair for row in rows for pair in row.pairs], predictor.book
    changed = [pair for pair in pairs if pair.after is not pair.before]
    automatic = [replace(pair.after.change, shards=None) for pair in changed]
    month = one_step.in_builds(space, pipeline, automatic)
    notes = [forecasts.sentence(month)] if month else []
    if not jobs:
        notes.append(f"{rules.ELIGIBILITY} Check that with --definition.")
    before, after = _totals(pairs, book)
    return Result(
        _headline(rows, changed, book),
        Enrollment(pipeline=pipeline, rows=rows, before=_side(before), after=_side(after)),
        subject=f"Pipeline {pipeline} · automatic sharding, with mirrors",
        figures=compared_figures(before, after, "run", "Slowest job") if rows else (),
        warnings=list(_warnings(rows)),
        notes=[*notes, *_notes(rows), *billing((pair.after.queue for pair in pairs), book)],
        draw=lambda: _chart(pairs),
        next_command=command("shards", rows[0].step, f"--pipeline={pipeline}") if rows else "",
    )


def _shared_pipeline(space: Workspace, steps: Sequence[str], pipeline: str | None) -> str:
    """The pipeline that was named, else that of the first step that only one pipeline has."""
    if pipeline or not steps:
        return space.pipeline(pipeline)
    index = space.step_index()
    certain = (found for found in map(index.find, steps) if isinstance(found, Found))
    return (next(certain, None) or index.require(steps[0])).pipeline


def _mirror(space: Workspace, pipeline: str, step: str) -> str | None:
    index = space.step_index()
    for name in rules.mirror_names(step, index.keys(pipeline, step)):
        if isinstance(found := index.find(name, pipeline), Found) and found.step != step:
            return found.step
    return None


def _unsharded(
    space: Workspace, pipeline: str, defined: dict[str, DefinedStep] | None, least_seconds: float
) -> Iterator[str]:
    """The steps that run as one job, are no mirrors, and are defined or have run lately."""
    model = space.model(pipeline)
    lately = current_from(run for run in space.history(pipeline).runs if run.trunk)
    for each in map(model.today, model.profiles):
        if defined is None:
            is_open = not naming.mirrored_by(each.step) and each.runs[-1].position >= lately
        else:
            is_open = each.step in defined and rules.is_open(defined[each.step])
        if is_open and each.shards == 1 and each.wall_seconds > least_seconds:
            yield each.step


def _enrolled(
    predictor: Predictor, step: str, mirror: str | None, barred: str | None, setup: float | None
) -> Enrolled:
    """`mirror` is the name of the step's mirror, which need not have run."""

    def pair(name: str) -> Pair:
        """What `shards --splitter vllm` answers for the count that the planner picks."""
        change = StepChange(name, splitter=AUTOMATIC_SPLITTER, setup=setup)
        count = predictor.splitters_count(change) or 1
        found = Sweep(predictor, [change], [count], Goal())
        stays = barred or count == found.today.shards == 1
        return Pair(found.today, found.today if stays else found.recommended)

    def described(each: Pair) -> Mirror:
        before, after = map(_side, _totals([each], predictor.book))
        return Mirror(queue=each.after.queue, basis=each.after.basis, before=before, after=after)

    own, twin, model = pair(step), None, predictor.model
    mirror_shards = 1 if mirror else None
    # A setup that was given for the step may be longer than its mirror's whole job.
    if mirror and mirror in model.profiles and model.today(mirror).wall_seconds >= (setup or 0):
        twin = pair(mirror)
        mirror_shards = twin.after.shards
    return Enrolled(
        step=step,
        shards=own.after.shards,
        mirror_shards=mirror_shards,
        **vars(described(own)),
        not_eligible=barred,
        mirror=described(twin) if twin else None,
        pairs=[own, twin] if twin else [own],
    )


def _totals(pairs: Sequence[Pair], book: PriceBook) -> tuple[Totals, Totals]:
    before, after = [pair.before for pair in pairs], [pair.after for pair in pairs]
    return Totals.of_steps(before, book), Totals.of_steps(after, book)


def _side(totals: Totals) -> Side:
    return Side(
        **time_keys(totals.wall, totals.machine),
        cost_usd=totals.cost.expected if totals.cost and totals.machine.expected else None,
        unpriced_seconds=sum(totals.unpriced.values()),
    )


def _headline(rows: list[Enrolled], changed: list[Pair], book: PriceBook) -> str:
    if not rows:
        return "No step would gain from automatic sharding."
    name = quoted([display(rows[0].step)]) if len(rows) == 1 else plural(len(rows), "step")
    if not changed:
        return f"Enrolling {name} changes nothing: the jobs stay as they are."
    before, after = _totals(changed, book)
    was, now = (format_duration(side.wall.expected) for side in (before, after))
    is_all = len(changed) == sum(len(row.pairs) for row in rows)
    slowest = "the slowest job" if is_all else "the slowest job that it splits"
    price = price_phrase(before, after, "run")
    return f"Enrolling {name} takes {slowest} from {was} to {now}, {price}."


def _warnings(rows: list[Enrolled]) -> Iterator[str]:
    for row in rows:
        name, own = quoted([display(row.step)]), row.pairs[0]
        if row.not_eligible:
            yield f"{name} cannot be enrolled: {row.not_eligible}."
        elif own.after.shards > own.before.shards and not own.gains:
            saved = format_duration(max(0, row.before.wall_seconds - row.after.wall_seconds))
            extra = format_duration(row.after.machine_seconds - row.before.machine_seconds)
            yield f"{name} is better left as it is: shards save {saved} and add {extra}."


def _notes(rows: list[Enrolled]) -> Iterator[str]:
    whole = [row for row in rows if row.shards == 1 and not row.not_eligible]
    planned = [pair.after for row in rows for pair in row.pairs]
    steps = {
        "Left whole, as the planner finds no faster split": [
            row.step for row in whole if row.after.wall_seconds > vllm.BUDGET_SECONDS
        ],
        "With no test timings, nearly even shards are assumed": [
            each.step for each in planned if each.assumptions.imbalance
        ],
        "A mirror with no test timings uses its step's": [
            step for each in planned if each.planner and (step := each.planner.fit.borrowed_from)
        ],
        "A mirror with no passed run stays one job": [
            row.step for row in rows if row.mirror_shards and not row.mirror
        ],
    }
    yield from (f"{why}: {quoted(map(display, its), 1)}." for why, its in steps.items() if its)
    yield f"{rules.PLANNER_AIM} A row's figures leave out its mirror."


def _chart(pairs: list[Pair]) -> list[Chart]:
    def bar(step: Prediction) -> tuple[float, str]:
        seconds = step.wall.expected
        return seconds, f"{format_duration(seconds)}, {plural(step.shards, 'shard')}"

    bars = [(pair.before.step, [bar(pair.before), bar(pair.after)]) for pair in pairs]
    return paired(bars, "Each step's slowest job", "Wall time")
