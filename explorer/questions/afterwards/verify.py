"""Did the recorded predictions hold, in the builds that came after them?"""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Annotated, get_args

from explorer.core.durations import format_duration
from explorer.core.errors import ExplorerError, suggest
from explorer.core.names import display
from explorer.model.series import SHIFT_RUNS
from explorer.questions.afterwards import charts, comparison, steps
from explorer.questions.afterwards.comparison import Status, Verdict, status_of
from explorer.questions.afterwards.steps import Landed, StepOutcome
from explorer.questions.afterwards.totals import LABELS, TotalRow, TotalsOutcome
from explorer.questions.options import Option, question
from explorer.questions.workspace import Workspace
from explorer.render.result import Result
from explorer.render.rows import Column, Row, table_of
from explorer.render.style import Chart
from explorer.render.view import ChangeLine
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


class _Judged:
    """One record: the outcome of each of its steps, its verdicts, and the pipeline's totals."""

    def __init__(self, space: Workspace, record: Record, landed: Landed) -> None:
        self.record = record
        self.steps = sorted(steps.of_record(space, record, landed), key=_worst_first)
        self.rows = [each.verdict() for each in self.steps]
        self.totals: list[TotalRow] = []
        if record.totals and record.totals.figures:
            whole = TotalsOutcome(space, record, self.steps, landed)
            self.totals = whole.rows
            if record.totals.levers:
                self.rows.insert(0, whole.verdict())


def _judged(space: Workspace, record: Record, landed: Landed) -> _Judged:
    return space.remember(("verified", record.name, landed), lambda: _Judged(space, record, landed))


def _overlap(space: Workspace, own: _Judged) -> Iterator[str]:
    """A note on the other recorded changes to its pipeline that only later builds have."""
    record, made = own.record, {(row.step, row.change) for row in own.rows}
    known, _ = space.ask(records.readable, record.pipeline)
    others = (_judged(space, other, Landed()) for other in known if other.name != record.name)
    new = (row for other in others for row in other.rows if (row.step, row.change) not in made)
    is_later = partial(space.ask, records.is_later, record.pipeline)
    if names := {r.name for r in new if r.first_build and is_later(r.first_build, record.cutoff)}:
        yield (
            f'The whole pipeline\'s figures for "{record.name}" also hold '
            f"{quoted(sorted(names), 3)}, which landed after it was recorded."
        )


def _answer(
    space: Workspace, found: Sequence[Record], problems: list[str], landed: Landed
) -> Result[Verification]:
    judged = [_judged(space, record, landed) for record in found]
    rows = [row for each in judged for row in each.rows]
    wholes = [row for each in judged for row in each.totals]
    outcomes = [outcome for each in judged for outcome in each.steps]
    missed = (each for each in judged if any(row.status == "missed" for row in each.totals))
    overlaps = [note for each in missed for note in _overlap(space, each)]
    pipelines = list(dict.fromkeys(record.pipeline for record in found))
    # Records may overlap, so the figures of several have no sum.
    figures = comparison.figures(outcomes, is_part=len(rows) > 1) if len(found) == 1 else []
    measured = [row.shown() for row in wholes if row.actual is not None and len(found) == 1]
    then = "backtest" if any(row.runs for row in rows) else "sync"
    return Result(
        _headline(rows, outcomes),
        Verification(rows=rows, totals=wholes),
        subject=f"Pipeline {listed(pipelines)} · predicted beside measured" if found else "",
        figures=figures or measured,
        tables=[table_of(TotalRow, wholes, "The whole pipeline", detail=not measured)],
        warnings=[*problems, *comparison.warnings(outcomes)],
        notes=[*overlaps, *_notes(rows, outcomes), *comparison.notes(outcomes, space.prices())],
        pipelines=pipelines,
        changes=[_line(row, len(found), len(rows)) for row in rows],
        bar_chart=rows[0].sides.bar_chart(_title(rows[0])) if len(rows) == 1 else None,
        draw=lambda: _charts(rows, outcomes),
        next_command=command(then if rows else "advise"),
    )


def _worst_first(outcome: StepOutcome) -> tuple[int, float]:
    off = abs((outcome.after.wall_seconds or 0) - outcome.change.wall.expected)
    return get_args(Status).index(outcome.status), -off


def _headline(rows: Sequence[Verdict], outcomes: Sequence[StepOutcome]) -> str:
    if not rows:
        return "No prediction is recorded yet. Give --record NAME to shards, whatif or diff."
    name, names = rows[0].name, {row.name for row in rows}
    if len(rows) == 1:
        return f'"{name}" {_outcome(rows[0], outcomes)}.'
    counts = Counter(row.status for row in rows)
    parts = [f"{counts[status]:,} {status}" for status in ("held", "missed") if counts[status]]
    if waiting := counts["waiting"]:
        parts.append(f"{waiting:,} {'is' if waiting == 1 else 'are'} waiting")
    whose = f'"{name}"' if len(names) == 1 else plural(len(names), "recorded prediction")
    return f"Of the {len(rows):,} changes in {whose}, {listed(parts)}."


def _outcome(row: Verdict, outcomes: Sequence[StepOutcome]) -> str:
    step = f'"{row.label}"'
    if row.status == "waiting":
        return f"is waiting for {step}: {row.why}" if row.step else f"is waiting: {row.why}"
    if row.step and not row.predicted_seconds:
        return f"held: {step} is gone from {plural(row.runs, 'build')}"
    if row.step:
        seen = f"{step} {outcomes[0].took()}"
    else:
        was, now = map(format_duration, (row.before_seconds, row.actual_seconds))
        seen = f"{LABELS[row.figure].lower()} went from {was} to {now}, "
        seen += comparison.foreseen(row.predicted_seconds, row.predicted)
    return f"{row.status}: {seen}; {row.why}" if row.why else f"{row.status}: {seen}"


def _notes(rows: Sequence[Verdict], outcomes: Sequence[StepOutcome]) -> Iterator[str]:
    held = (row for row in rows if row.status == "held")
    if weak := [r.label for r in held if status_of(r.before_seconds, r.predicted, 0) == "held"]:
        yield f"The time before is in the range too, so a hold proves little: {quoted(weak, 3)}."
    if tried := [row.label for row in rows if row.runs and not row.on_default_branch and row.step]:
        yield f"Not seen on the default branch, only on others: {quoted(tried, 3)}."
    if few := [display(each.step) for each in outcomes if 0 < len(each.runs) < SHIFT_RUNS]:
        yield f"With under {SHIFT_RUNS} runs, the verdict may still turn: {quoted(few, 3)}."
    if inferred := [display(each.step) for each in outcomes if each.is_inferred]:
        yield (
            f"No job shows the change to {quoted(inferred, 3)}, so it is taken to land where the "
            "time shifts. One that did little stays waiting: give --since or --branch."
        )
    if len(outcomes) == 1 and outcomes[0].runs and (after := outcomes[0].change.after):
        assumed = dict(outcomes[0].change.assumptions)
        source = assumed.get("setup", "as recorded")
        assumed["setup"] = f"{format_duration(after.setup_seconds)} of setup ({source})"
        yield f"The prediction (basis: {after.basis}) rested on {'; '.join(assumed.values())}."


def _title(row: Verdict) -> str:
    return "Wall time" if row.step else LABELS[row.figure]


def _charts(rows: Sequence[Verdict], outcomes: Sequence[StepOutcome]) -> list[Chart]:
    """Of the only change, else of the steps that are left, else of the pipeline's main figure."""
    if len(rows) == 1 and outcomes and outcomes[0].runs:
        return [charts.run_by_run(outcomes[0], f"Measured, {rows[0].status}")]
    shown = [row for row in rows if row.step and row.predicted_seconds]
    shown = sorted(shown, key=lambda row: row.status == "waiting")
    shown = shown or [row for row in rows if not row.step][:1]
    return [charts.side_by_side(shown, _title(shown[0]))] if shown else []


def _line(row: Verdict, names: int, changes: int) -> ChangeLine:
    """The only change has its verdict in the headline."""
    effect = f"missed on {row.cause}" if row.status == "missed" and row.cause else row.status
    if row.actual_seconds:
        took = format_duration(row.actual_seconds)
        period = " a day" if row.figure.endswith("day") else ""
        effect += f": {took}{period}, predicted {span(row.predicted)}"
    effect += f"; {row.why}" if row.why and row.status != "missed" else ""
    name = f'{row.label} in "{row.name}"' if names > 1 else row.label
    return ChangeLine(name, row.change, effect if changes > 1 else "")
