"""Did the recorded predictions hold, in the builds that came after them?"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, NamedTuple, get_args

from explorer.core.durations import format_duration
from explorer.core.errors import ExplorerError, suggest
from explorer.core.names import display
from explorer.model.series import SHIFT_RUNS
from explorer.questions.afterwards import charts, comparison, steps
from explorer.questions.afterwards.comparison import Sides, Status, Verdict, status_of
from explorer.questions.afterwards.steps import Landed, StepOutcome
from explorer.questions.afterwards.totals import LABELS, TotalRow, TotalsOutcome
from explorer.questions.options import Option, question
from explorer.questions.workspace import Workspace
from explorer.render.result import Result
from explorer.render.rows import Column, Row, table_of
from explorer.render.style import Chart
from explorer.render.view import ChangeLine, Figure
from explorer.render.words import command, listed, plural, quoted, span
from explorer.store import records
from explorer.store.records import Record
from explorer.store.spend import values_of


class Verification(Row):
    rows: Annotated[list[Verdict], Column(detail=True)]
    totals: list[TotalRow]


@question("check")
def verify(
    space: Workspace,
    name: Annotated[str | None, Option("As given to --record. Default: all.")] = None,
    *,
    pipeline: Annotated[str | None, Option("Default: all.", "NAME")] = None,
    branch: Annotated[str | None, Option("The branch that has the change.", "NAME")] = None,
    since: Annotated[str | int | None, Option("The first build that has it.", "BUILD")] = None,
) -> Result[Verification]:
    """Whether a recorded prediction held in later builds."""
    space.require_data()
    only = None if pipeline is None else space.pipeline(pipeline)
    if name is None:
        if branch is not None or since is not None:
            raise ExplorerError("A branch or a first build is for one prediction: give its name.")
        return _answer(space, *space.ask(records.readable, only), Landed())
    saved = {each.name: each for each in space.ask(records.saved)}
    if (wanted := saved.get(name.strip())) is None:
        raise ExplorerError(f'No prediction is recorded as "{name}". {suggest(name, saved)}')
    record = records.read(wanted)
    if only not in (None, record.pipeline):
        raise ExplorerError(f'"{name}" is about pipeline {record.pipeline}, not {only}.')
    if branch is not None and branch not in space.ask(values_of, "branch", record.pipeline):
        raise ExplorerError(f'The store has no build of branch "{branch}" in {record.pipeline}.')
    landed = Landed(branch, None if since is None else _just_before(space, record, since))
    return _answer(space, [record], [], landed)


def _just_before(space: Workspace, record: Record, wanted: str | int) -> records.Cutoff:
    """The cutoff that makes a build the first later one."""
    pipeline, build = space.build(wanted, record.pipeline)
    if not space.ask(records.is_later, pipeline, build, record.cutoff):
        raise ExplorerError(
            f"Build {build} is no newer than the prediction, so it cannot test it. "
            "Name the first build that has the change."
        )
    if (cutoff := space.ask(records.cutoff_before, pipeline, build)) is None:
        raise ExplorerError(f"Build {build} has no time or number to tell the later ones by.")
    return cutoff._replace(unordered=record.unordered_builds)


class _Judged(NamedTuple):
    rows: list[Verdict]
    totals: list[TotalRow]
    steps: list[StepOutcome]


def _judged(space: Workspace, record: Record, landed: Landed) -> _Judged:
    def compute() -> _Judged:
        own = sorted(steps.of_record(space, record, landed), key=_worst_first)
        rows = [each.verdict(space.prices()) for each in own]
        if not record.totals or not record.totals.figures:
            return _Judged(rows, [], own)
        whole = TotalsOutcome(space, record, record.totals, own, landed)
        return _Judged([whole.verdict(), *rows] if record.totals.levers else rows, whole.rows, own)

    return space.remember(("verified", record.name, landed), compute)


def _landed_since(space: Workspace, record: Record, own: list[Verdict]) -> list[str]:
    """The other recorded changes to its pipeline that only later builds have."""
    known, _ = space.ask(records.readable, record.pipeline)
    others = (other for other in known if other.name != record.name)
    rows = (row for other in others for row in _judged(space, other, Landed()).rows)
    made = {(row.step, row.change) for row in own}
    later = {
        row.name
        for row in rows
        if row.first_build
        and (row.step, row.change) not in made
        and space.ask(records.is_later, record.pipeline, row.first_build, record.cutoff)
    }
    return sorted(later)


def _answer(
    space: Workspace, found: Sequence[Record], problems: list[str], landed: Landed
) -> Result[Verification]:
    rows: list[Verdict] = []
    wholes: list[TotalRow] = []
    outcomes: list[StepOutcome] = []
    notes: list[str] = []
    for record in found:
        own = _judged(space, record, landed)
        rows += own.rows
        wholes += own.totals
        outcomes += own.steps
        is_missed = any(row.status == "missed" for row in own.totals)
        if is_missed and (others := _landed_since(space, record, own.rows)):
            notes.append(
                f'The whole pipeline\'s figures for "{record.name}" also hold {quoted(others, 3)}, '
                "which landed after it was recorded."
            )
    pipelines = list(dict.fromkeys(record.pipeline for record in found))
    is_measured = len(found) == 1 and any(row.actual is not None for row in wholes)
    troubles = (trouble for each in outcomes for trouble in each.troubles())
    then = "backtest" if any(row.runs for row in rows) else "sync"
    return Result(
        _headline(rows),
        Verification(rows=rows, totals=wholes),
        subject=f"Pipeline {listed(pipelines)} · predicted beside measured" if found else "",
        figures=_figures(rows, wholes) if len(found) == 1 else [],
        tables=[table_of(TotalRow, wholes, "The whole pipeline", detail=not is_measured)],
        warnings=[*problems, *comparison.warnings(troubles)],
        notes=[*notes, *_notes(rows, outcomes)],
        pipelines=pipelines,
        changes=[_line(row, is_named=len(found) > 1) for row in rows],
        bar_chart=rows[0].sides("seconds").bar_chart(_title(rows[0])) if len(rows) == 1 else None,
        draw=lambda: _charts(rows, outcomes),
        next_command=command(then if rows else "advise"),
    )


def _worst_first(outcome: StepOutcome) -> tuple[int, float]:
    off = abs((outcome.actual_seconds or 0) - outcome.change.wall.expected)
    return get_args(Status).index(outcome.status), -off


def _headline(rows: Sequence[Verdict]) -> str:
    if not rows:
        return "No prediction is recorded yet. Give --record NAME to shards, whatif or diff."
    name, names = rows[0].name, {row.name for row in rows}
    if len(rows) == 1:
        return f'"{name}" {_outcome(rows[0])}.'
    counts = Counter(row.status for row in rows)
    parts = [f"{counts[status]:,} {status}" for status in ("held", "missed") if counts[status]]
    if waiting := counts["waiting"]:
        parts.append(f"{waiting:,} {'is' if waiting == 1 else 'are'} waiting")
    whose = f'"{name}"' if len(names) == 1 else plural(len(names), "recorded prediction")
    return f"Of the {len(rows):,} changes in {whose}, {listed(parts)}."


def _outcome(row: Verdict) -> str:
    step, actual = f'"{row.label}"', format_duration(row.actual_seconds)
    if row.status == "waiting":
        return f"is waiting for {step}: {row.why}" if row.step else f"is waiting: {row.why}"
    if row.step and not row.predicted_seconds:
        return f"held: {step} is gone from {plural(row.runs, 'build')}"
    if row.step:
        seen = f"{step} took {actual} over {plural(row.runs, 'run')}"
    else:
        was = format_duration(row.before_seconds)
        seen = f"{LABELS[row.figure].lower()} went from {was} to {actual}"
    foreseen = f"{format_duration(row.predicted_seconds)} ({span(row.predicted)})"
    text = f"{row.status}: {seen}, where {foreseen} was predicted"
    return f"{text}; {row.why}" if row.why else text


def _notes(rows: Sequence[Verdict], outcomes: Sequence[StepOutcome]) -> Iterator[str]:
    if len(rows) > 1:  # the headline has no room for a reason
        first = {row.status: row for row in reversed(rows) if row.why}
        for row in filter(None, (first.get("missed"), first.get("waiting"))):
            yield f'"{display(row.step or row.name)}": {row.why}.'
    for row in rows:
        was_in_range = status_of(row.before_seconds, row.predicted, 0) == "held"
        if not row.step and row.status == "held" and was_in_range:
            label = LABELS[row.figure]
            yield f"{label} varies by more than the change was to move it, so this proves little."
    if tried := [row.label for row in rows if row.runs and not row.on_default_branch and row.step]:
        yield f"Not seen on the default branch, only on others: {quoted(tried, 3)}."
    if few := [display(each.change.step) for each in outcomes if 0 < len(each.runs) < SHIFT_RUNS]:
        yield f"With under {SHIFT_RUNS} runs, the verdict may still turn: {quoted(few, 3)}."
    if inferred := [display(each.change.step) for each in outcomes if each.is_inferred]:
        yield (
            f"No job shows the change to {quoted(inferred, 3)}, so it is taken to land where the "
            "time shifts. One that did little stays waiting: give --since or --branch."
        )
    if len(outcomes) == 1 and outcomes[0].runs and (after := outcomes[0].change.after):
        assumed = dict(outcomes[0].change.assumptions)
        source = assumed.get("setup", "as recorded")
        assumed["setup"] = f"{format_duration(after.setup_seconds)} of setup ({source})"
        yield f"The prediction was {after.basis}, with {'; '.join(assumed.values())}."


def _figures(rows: Sequence[Verdict], wholes: Sequence[TotalRow]) -> list[Figure]:
    """Of the steps that have landed, or else of the pipeline, which has a table too."""
    landed = [row for row in rows if row.step and row.runs]
    if not landed:
        return [_total_figure(row) for row in wholes if row.actual is not None]

    def summed(key: str) -> Sides:
        sides = zip(*(row.sides(key) for row in landed), strict=True)
        return Sides(*(None if None in values else sum(values) for values in sides))

    wall = summed("seconds") if len(landed) == 1 else Sides()
    return comparison.figures(wall, summed("machine_seconds"), summed("cost_usd"))


def _total_figure(row: TotalRow) -> Figure:
    sides = Sides(row.before, row.predicted, row.actual)
    return replace(sides.figure(LABELS[row.figure], row.show), in_headline=True)


def _title(row: Verdict) -> str:
    return "Wall time" if row.step else LABELS[row.figure]


def _charts(rows: Sequence[Verdict], outcomes: Sequence[StepOutcome]) -> list[Chart]:
    """Of the steps that are left, or else of the pipeline's main figure."""
    left = [each for each in outcomes if each.change.after]
    if len(left) == 1 and (one := left[0]).runs:
        return [charts.run_by_run(one, f"Measured, {one.status}", one.change.wall)]
    shown = [row for row in rows if row.step and row.predicted_seconds]
    shown = sorted(shown, key=lambda row: row.status == "waiting")
    shown = shown or [row for row in rows if not row.step][:1]
    return [charts.side_by_side(shown, _title(shown[0]))] if shown else []


def _line(row: Verdict, *, is_named: bool) -> ChangeLine:
    effect: str = row.status
    if row.actual_seconds:
        took, foreseen = map(format_duration, (row.actual_seconds, row.predicted_seconds))
        period = " a day" if row.figure.endswith("day") else ""
        effect += f": {took}{period}, predicted {foreseen}"
    return ChangeLine(f'{row.label} in "{row.name}"' if is_named else row.label, row.change, effect)
