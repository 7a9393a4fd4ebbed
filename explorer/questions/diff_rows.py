"""The data of a comparison of two definitions: a row for each step, trigger and lost test."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Annotated, Any, Literal

from explorer.core.durations import format_duration
from explorer.core.groups import grouped
from explorer.definitions.changes import DefinitionDiff, StepDiff, TriggerDiff
from explorer.definitions.coverage import losses, targets_of
from explorer.definitions.definition import DefinedStep
from explorer.definitions.records import Records, split_problem
from explorer.model.forecast.forecast import Forecast
from explorer.questions.definition_forecasts import Priced, Spend, StepFigures, When
from explorer.render import forecasts
from explorer.render.definition_words import (
    build_of,
    sentence,
    short,
    split_warning,
    step_name,
    trigger_name,
)
from explorer.render.forecasts import Difference, NotPricedRow, Side
from explorer.render.rows import About, Column, Internal, Row, Seconds, Unit
from explorer.render.view import ChangeLine
from explorer.render.words import arrow, listed, money, plural, shortened, signed

MAX_QUEUE = 28  # characters

Fields = dict[str, dict[str, Any]]  # by name: its value `before` and `after`


def _both(figure: str, show: Callable[[float | None], str], row: Any) -> str:
    """A row's figure before and after."""
    sides = [s if s and s.machine_seconds is not None else None for s in (row.before, row.after)]
    texts = (show(getattr(side, figure)) if side else "none" for side in sides)
    return arrow(*texts) if any(sides) else ""


_WALL = Column("Wall time", show=partial(_both, "wall_seconds", format_duration))
_MACHINE = Column(
    "Machine time", show=partial(_both, "machine_seconds", format_duration), detail=True
)
_COST = Column("Cost", show=partial(_both, "cost_usd", money))


class ChangeRow(Row):
    shown_as: Annotated[str, Internal]
    key: Annotated[str, Column("Step", show=lambda row: row.shown_as)]
    label: str
    step: str
    pipeline: str | None
    change: Literal["added", "removed", "changed"]
    what: Annotated[str, Column("Change")]
    fields: Annotated[Fields, About("Each that differs, `before` and `after`.")]
    splitter: Annotated[str | None, About("Or `none`, or `unknown`. Null for one job.")]
    unit: str | None
    split_by: Annotated[str | None, About("The tool that divides its tests.")]
    before: StepFigures | None
    after: Annotated[StepFigures | None, _WALL, _MACHINE, _COST]

    @property
    def difference_seconds(self) -> float:
        before, after = (each.machine_seconds if each else 0 for each in (self.before, self.after))
        return abs(after - before)

    @property
    def runs_otherwise(self) -> bool:
        is_moved = self.before and self.after and "queue" in self.fields
        return bool(is_moved or self.difference_seconds)

    @property
    def is_resharded(self) -> bool:
        return bool(self.before and self.after and self.before.shards != self.after.shards)

    def line(self) -> ChangeLine:
        """For the card."""
        before, after = (side.cost_usd if side else 0.0 for side in (self.before, self.after))
        extra = "" if before is None or after is None else signed(after - before, money, "usd")
        wall = _both("wall_seconds", format_duration, self)
        return ChangeLine(self.shown_as, self.what, ", ".join(filter(None, (wall, extra))))


class LossRow(Row):
    target: Annotated[str, Unit(short), Column("Tests")]
    verdict: Annotated[str, Unit(lambda verdict: verdict.replace("_", " ")), Column("Verdict")]
    steps: Annotated[Sequence[str], Column("Ran in")]
    detail: Annotated[str, Unit(lambda text: short(text, 160)), Column("Detail", detail=True)]
    hardware: str


class TriggerRow(Row):
    trigger: Annotated[str, Unit(sentence), Column("Trigger")]
    started: Annotated[list[str], Column("Starts")]
    stopped: Annotated[list[str], Column("Stops")]
    before: Spend
    after: Annotated[
        Spend,
        _MACHINE,
        _COST,
        About("Its mean build, or one run of each step if the store has none."),
    ]


class Rename(Row):
    from_: str
    to: str


class SplitProblemRow(Row):
    key: str
    problem: str
    words: Annotated[str, Internal]


class Overrun(Row):
    key: str
    wall_seconds: Seconds
    timeout_seconds: Seconds
    is_expected: Annotated[bool, About("If not, only its slower jobs, or the top of its range.")]
    is_so_today: Annotated[bool, About("Its jobs run past it without the change too.")]


class DiffSide(Side):
    unpriced_seconds_per_month: Seconds | None


class Diff(Row):
    pipeline: str | None
    trigger: Annotated[str, About("That the figures of a build are for.")]
    before: DiffSide
    after: DiffSide
    difference: Annotated[Difference | None, About("Null over several pipelines.")]
    not_priced: list[NotPricedRow]
    scenario: Annotated[str, About("The edit to `pipeline`, as TOML for `whatif`.")]
    scenarios: Annotated[dict[str, str], About("The same for each pipeline that it touches.")]
    rows: Annotated[list[ChangeRow], Column("Steps", detail=True)]
    added: list[str]
    removed: list[str]
    changed: list[str]
    renamed: list[Rename]
    now_standalone: Annotated[list[str], About("Mirrors that became steps of their own.")]
    not_triggered: Annotated[list[str], About("Changed steps that the trigger leaves out.")]
    lost_tests: list[str]
    cannot_tell: list[str]
    lost_hardware: list[str]
    coverage: Annotated[list[LossRow], Column("Tests that may not run")]
    split_problems: list[SplitProblemRow]
    timeouts: Annotated[list[Overrun], About("Steps that would or may pass their timeout.")]
    triggers: list[TriggerRow]
    settings: Annotated[Fields, About("Those of the whole pipeline that differ.")]


def data_of(comparison: DefinitionDiff, priced: Priced, builds: Sequence[Forecast]) -> Diff:
    changes, edits, months = comparison.changes, priced.edits, priced.forecasts.values()
    name = trigger_name(comparison.selections[0].trigger)
    if builds and not comparison.trigger:
        name = build_of(builds[0].trigger, comparison.default_branch)
    pipelines = list(priced.forecasts or edits.scenarios)
    coverage = losses(comparison)
    changed_rows = [_change_row(comparison, change, priced) for change in changes]
    keys = grouped((change.kind, change.step.key) for change in changes)
    targets = grouped(dict.fromkeys((loss.verdict, loss.target) for loss in coverage))
    return Diff(
        pipeline=priced.pipeline,
        trigger=name,
        before=_side(priced, builds, "before"),
        after=_side(priced, builds, "after"),
        difference=forecasts.difference(builds[0]) if len(builds) == len(months) == 1 else None,
        not_priced=[row for each in months for row in forecasts.not_priced(each)],
        scenario=edits.toml(pipelines[0]),
        scenarios={each: edits.toml(each) for each in pipelines if each},
        rows=sorted(changed_rows, key=lambda row: -row.difference_seconds),
        added=keys.get("added", []),
        removed=keys.get("removed", []),
        changed=keys.get("changed", []),
        renamed=[
            Rename(from_=change.old.key, to=change.step.key)
            for change in changes
            if change.old and change.fields.keys() & {"key", "label"}
        ],
        now_standalone=list(comparison.standalone),
        not_triggered=[change.step.key for change in comparison.elsewhere],
        lost_tests=targets.get("lost", []),
        cannot_tell=targets.get("cannot_tell", []),
        lost_hardware=targets.get("lost_hardware", []),
        coverage=[LossRow(**vars(loss)) for loss in coverage],
        split_problems=list(_split_problems(changes, priced.records)),
        timeouts=list(_overruns(comparison, priced)),
        triggers=[_trigger_row(each, priced) for each in comparison.selections],
        settings=_fields_of(comparison.settings),
    )


def _side(priced: Priced, builds: Sequence[Forecast], when: When) -> DiffSide:
    bills = [bill for each in priced.forecasts.values() if (bill := getattr(each, when).monthly)]
    unpriced = sum(bill.unpriced_seconds for bill in bills) if bills else None
    return DiffSide(**vars(priced.side(builds, when)), unpriced_seconds_per_month=unpriced)


def _split_problems(
    changes: Sequence[StepDiff], records: Records | None
) -> Iterator[SplitProblemRow]:
    """Those that the change brings about, or that it changes the number of jobs of."""
    for change in changes:
        old, new = change.old, change.new
        if not new or not (problem := split_problem(new, records)):
            continue
        if not old or "shards" in change.fields or split_problem(old, records) != problem:
            words = split_warning(new, problem)
            yield SplitProblemRow(key=new.key, problem=problem, words=words)


def change_lines(rows: Sequence[ChangeRow]) -> list[ChangeLine]:
    """One edit that leaves the runs of several steps as they are is said once."""
    alike = grouped(((row.what, row.key if row.runs_otherwise else ""), row) for row in rows)
    return [
        ChangeLine(listed([row.shown_as for row in each], 1), what) if each[1:] else each[0].line()
        for (what, _), each in alike.items()
    ]


def _fields_of(fields: Mapping[str, tuple[Any, Any]]) -> Fields:
    return {name: {"before": old, "after": new} for name, (old, new) in fields.items()}


def _change_row(comparison: DefinitionDiff, change: StepDiff, priced: Priced) -> ChangeRow:
    step, (ran, runs) = change.step, comparison.selection_of(change).has(change)
    before = priced.figures(change.old, "before") if ran and change.old else None
    after = priced.figures(step, "after") if runs else None
    splitter, unit, tool = _split(step, priced.records)
    what = _what(comparison, change)
    if "automatic_shard" in change.fields and before and after:
        what += f", as {plural(after.shards, 'shard')}"
    elif splitter and (not change.old or change.fields.keys() & {"shards", "commands", "env"}):
        unsplit = "not split" if splitter == "none" else "may not be split"
        what += f"; split by {tool}" if tool else f"; {unsplit}"
    side = comparison.new if change.new else comparison.old
    return ChangeRow(
        shown_as=step_name(side, step.key),
        key=step.key,
        label=step.label,
        step=step.name,
        pipeline=priced.pipeline_of(step),
        change=change.kind,
        what=what,
        fields=_fields_of(change.fields),
        splitter=splitter,
        unit=unit,
        split_by=tool,
        before=before,
        after=after,
    )


def _trigger_row(each: TriggerDiff, priced: Priced) -> TriggerRow:
    before, after = priced.bills_on(each.trigger, each.before.values(), each.after.values())
    return TriggerRow(
        trigger=trigger_name(each.trigger),
        started=each.started,
        stopped=each.stopped,
        before=priced.spend(before),
        after=priced.spend(after),
    )


def _overruns(comparison: DefinitionDiff, priced: Priced) -> Iterator[Overrun]:
    edits, steps = priced.edits, [change.new for change in comparison.changes if change.new]
    keys = {(edits.pipelines.get(step), edits.names.get(step)): step.key for step in steps}
    for pipeline, found in priced.forecasts.items():
        for each in found.overruns:
            yield Overrun(
                key=keys.get((pipeline, each.step), each.step),
                wall_seconds=each.wall_seconds,
                timeout_seconds=each.timeout_seconds,
                is_expected=each.wall_seconds > each.timeout_seconds,
                is_so_today=each.cause == "today",
            )


def _split(step: DefinedStep, records: Records | None) -> tuple[str | None, str | None, str | None]:
    """The splitter, its unit, and the tool."""
    sharding = step.sharding
    if step.shards == 1 and not step.automatic_splitter:
        return None, None, None
    if sharding.kind == "split":
        return sharding.splitter, sharding.unit, sharding.tool
    if records and records.has_split(step):
        return "unknown", None, "its own commands"
    return sharding.kind, None, None


def _what(comparison: DefinitionDiff, change: StepDiff) -> str:
    if not change.old or not change.new:
        selection, where = comparison.selection_of(change), f"on {change.step.queue}"
        if selection is not comparison.selections[0]:
            where += f", for {trigger_name(selection.trigger)}"
        return f"{change.kind}, {where}"
    # A cell's key and name hold its runner, and a condition is told best by what it does.
    implied = {"key", "label"} if change.new.runner_axes and "queue" in change.fields else set()
    if when := _when(comparison, change):
        implied |= {"runs", "triggers"}
    if "shards" in change.fields and targets_of(change.old) == targets_of(change.new):
        implied |= {"commands", "key"}  # they differ in the count of shards
    said = described({name: each for name, each in change.fields.items() if name not in implied})
    return short("; ".join(filter(None, (when, said))), 240)


def _when(comparison: DefinitionDiff, change: StepDiff) -> str:
    """`stops running on a pull request`, where the sides were compared event by event."""
    starts, stops = list[str](), list[str]()
    for each in comparison.selections:
        ran, runs = each.has(change)
        if each.trigger.event and not each.trigger.changed and ran != runs:
            (starts if runs else stops).append(trigger_name(each.trigger))
    told = (("starts to run", starts), ("stops running", stops))
    return "; ".join(f"{verb} on {listed(on, 2)}" for verb, on in told if on)


def described(fields: Mapping[str, tuple[Any, Any]]) -> str:
    """`queue gpu_1_queue → h200_18gb; commands − pytest a.py`."""
    return "; ".join(_field(name, *values) for name, values in fields.items())


def _field(name: str, old: Any, new: Any) -> str:
    if name == "runs":
        return "starts to run" if new else "stops running"
    if name == "env":
        return f"env {listed([n for n in {**old, **new} if old.get(n) != new.get(n)], 3)}"
    if name == "queue":  # long labels differ at their end
        old, new = (shortened(queue, MAX_QUEUE, tail=MAX_QUEUE - 1) for queue in (old, new))
    if name == "timeout_seconds":
        name = "timeout"
        old, new = (format_duration(seconds) if seconds else None for seconds in (old, new))
    if _are_texts(old) and _are_texts(new) and (old or new):
        old, new = old or [], new or []
        parts = [
            f"{sign} {listed([short(item, 70) for item in only], 2)}"
            for sign, ours, theirs in (("−", old, set(new)), ("+", new, set(old)))
            if (only := [item for item in ours if item not in theirs])
        ]
        return f"{name} {' '.join(parts) or 'reordered or repeated'}"
    if isinstance(old, dict | list) or isinstance(new, dict | list) or "${{" in f"{old}{new}":
        return f"{name} {'added' if old is None else 'removed' if new is None else 'changed'}"
    if isinstance(new, bool):
        return f"{name} {'on' if new else 'off'}"
    return f"{name} {'none' if old is None else old} → {'none' if new is None else new}"


def _are_texts(value: Any) -> bool:
    return value is None or (isinstance(value, list) and all(isinstance(v, str) for v in value))
