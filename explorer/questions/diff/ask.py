"""From two definitions, through a scenario and the forecast, to the answer."""

from collections.abc import Sequence
from dataclasses import replace as replaced
from typing import TYPE_CHECKING, Annotated

from explorer.core.durations import format_duration
from explorer.core.errors import ExplorerError
from explorer.definitions.changes import DefinitionDiff
from explorer.definitions.split_problems import new_problems
from explorer.definitions.trigger import Trigger
from explorer.model.forecast.forecast import Forecast
from explorer.model.forecast.outcome import Outcome
from explorer.model.prices.billing import Bill
from explorer.providers.reading import read
from explorer.questions import definitions, options
from explorer.questions.definition_forecasts import Priced, of_edit
from explorer.questions.diff import rows, words
from explorer.questions.diff.rows import ChangeRow, Diff, DiffSide, TriggerRow
from explorer.questions.options import File, Option, question
from explorer.questions.workspace import Workspace
from explorer.render import definition_words, forecasts
from explorer.render.definition_charts import Bar, counted, paired
from explorer.render.definition_rows import StepFigures, together, totals_of
from explorer.render.definition_words import split_warning
from explorer.render.result import Result
from explorer.render.rows import table_of
from explorer.render.style import Chart
from explorer.render.totals import compared_figures
from explorer.render.view import BarChart, Figure
from explorer.render.words import command, money

if TYPE_CHECKING:
    import polars as pl

MOST_TRIGGERS = 10


@question("ship")
def diff(
    space: Workspace,
    old: options.DefinitionArgument,
    new: Annotated[File, Option("The same, after the change.")],
    *,
    changed: options.Changed = (),
    nightly: options.Nightly = False,
    only: options.Only = (),
    run_all: options.RunAll = False,
    branch: options.TriggerBranch = None,
    event: options.TriggerEvent = None,
    record: options.Record = None,
    replace: options.Replace = False,
    fail_on_lost_tests: Annotated[bool, Option("Exit 1 if a test surely loses its job.")] = False,
    fail_on_doubt: Annotated[
        bool, Option("Exit 1 if a test may lose its job, or shards may not split.")
    ] = False,
    pipeline: options.Pipeline = None,
    devices: options.Devices = None,
    repository: options.Repository = ".",
) -> Result[Diff]:
    """What a change to the CI YAML adds, removes and costs."""
    written = [read(side, devices, repository) for side in (old, new)]
    sides, records = definitions.with_history(space, written, pipeline)
    trigger = None
    if changed or nightly or only or run_all or branch or event:
        trigger = definitions.trigger_of(
            sides, records, changed, nightly, only, run_all, branch, event
        )
    comparison, priced = of_edit(space, sides, records, trigger, repository)
    builds = _builds(comparison, priced, trigger)
    data = _data(comparison, priced, builds, trigger)
    moving = [row for row in data.triggers if row.started or row.stopped][:MOST_TRIGGERS]
    fails = (fail_on_lost_tests or fail_on_doubt) and data.lost_tests
    is_doubted = fail_on_doubt and (data.cannot_tell or data.split_problems)
    result = Result(
        words.headline(comparison, data, builds),
        data,
        subject=f"{comparison.old.name} → {comparison.new.name}",
        figures=_figures(data, builds),
        tables=[table_of(TriggerRow, moving, "Triggers", detail=True)],
        warnings=list(dict.fromkeys(words.warnings(comparison, priced, data))),
        notes=list(words.notes(comparison, priced, data)),
        pipelines=list(priced.forecasts),
        changes=rows.change_lines(data.rows),
        bar_chart=_bar_chart(data) if builds and data.rows else None,
        draw=lambda: _charts(data, priced, builds),
        own_frame=lambda: _frame(data.rows),
        files={".toml": lambda: data.scenario},
        exit_code=1 if fails or is_doubted else 0,
        next_command=command("steps", comparison.new.name),
    )
    if record is None:
        return result
    from explorer.questions.afterwards import recording  # slow to import, and seldom needed

    return recording.record(space, record, result, _only_forecast(priced), replace=replace)


def _builds(comparison: DefinitionDiff, priced: Priced, trigger: Trigger | None) -> list[Forecast]:
    """The forecasts that the figures of a build come from, all for one trigger."""
    if priced.forecasts and trigger is None:
        main, *others = priced.forecasts.values()
        alike = (each for each in others if each.history.today.builds.on(main.trigger).any())
        return [main, *(each.on(main.trigger) for each in alike)]
    first = comparison.selections[0]
    return priced.of_builds(trigger or first.trigger, *rows.running(comparison, first))


def _data(
    comparison: DefinitionDiff, priced: Priced, builds: Sequence[Forecast], trigger: Trigger | None
) -> Diff:
    changes, edits, months = comparison.changes, priced.edits, priced.forecasts.values()
    before = _side([each.before for each in builds], [each.before for each in months])
    after = _side([each.after for each in builds], [each.after for each in months])
    name = definition_words.trigger_name(trigger or comparison.selections[0].trigger)
    if builds and not trigger:
        name = definition_words.build_of(builds[0].trigger, comparison.default_branch)
    pipelines = list(priced.forecasts or edits.scenarios)
    changed_rows = [rows.change_row(comparison, change, priced) for change in changes]

    def keys(kind: str) -> list[str]:
        return [change.step.key for change in changes if change.kind == kind]

    def targets(verdict: str) -> list[str]:
        return list(dict.fromkeys(x.target for x in comparison.losses if x.verdict == verdict))

    return Diff(
        pipeline=priced.pipeline,
        trigger=name,
        before=before,
        after=after,
        difference=forecasts.difference(builds[0]) if len(builds) == len(months) == 1 else None,
        not_priced=[row for each in months for row in forecasts.not_priced(each)],
        scenario=edits.toml(pipelines[0]),
        scenarios={each: edits.toml(each) for each in pipelines if each},
        rows=sorted(changed_rows, key=lambda row: -row.difference_seconds),
        added=keys("added"),
        removed=keys("removed"),
        changed=keys("changed"),
        renamed=[
            rows.Rename(from_=change.old.key, to=change.step.key)
            for change in changes
            if change.old and change.fields.keys() & {"key", "label"}
        ],
        now_standalone=list(comparison.standalone),
        not_triggered=[change.step.key for change in comparison.elsewhere],
        lost_tests=targets("lost"),
        cannot_tell=targets("cannot_tell"),
        lost_hardware=targets("lost_hardware"),
        coverage=[rows.LossRow(**vars(loss)) for loss in comparison.losses],
        split_problems=[
            rows.SplitProblemRow(key=each.step.key, problem=each.kind, words=split_warning(each))
            for each in new_problems(comparison, priced.records)
        ],
        timeouts=rows.overruns(comparison, priced),
        triggers=[rows.trigger_row(comparison, each, priced) for each in comparison.selections],
        settings=rows.fields_of(comparison.settings),
    )


def _side(builds: Sequence[Outcome], months: Sequence[Outcome]) -> DiffSide:
    """The month covers all triggers, whichever one the build is of."""
    bills = [each.monthly for each in months if each.monthly]
    return DiffSide(
        **vars(replaced(together(builds), cost_per_month_usd=together(months).cost_per_month_usd)),
        unpriced_seconds_per_month=sum(bill.unpriced_seconds for bill in bills) if bills else None,
    )


def _figures(data: Diff, builds: Sequence[Forecast]) -> list[Figure]:
    if len(builds) == 1:
        return forecasts.figures(builds[0])
    if not builds:
        return []
    shown = compared_figures(totals_of(data.before), totals_of(data.after), "build")
    return [replaced(each, change="") for each in shown] if data.not_priced else shown


def _bar_chart(data: Diff) -> BarChart:
    sides = {"Before": data.before, "After": data.after}
    if format_duration(data.before.wall_seconds) != format_duration(data.after.wall_seconds):
        return BarChart("Wall time", [(name, side.wall_seconds) for name, side in sides.items()])
    return BarChart("Machine time", [(name, side.machine_seconds) for name, side in sides.items()])


def _charts(data: Diff, priced: Priced, builds: Sequence[Forecast]) -> list[Chart]:
    """Of what the edit changes: steps' runs, how often they run, or else when."""
    from explorer.render import forecast_charts  # Altair is slow to import

    if differing := [row for row in data.rows if row.runs_otherwise]:
        pairs = [(row.shown_as, [_bar(row.before), _bar(row.after)]) for row in differing]
        if not any(row.is_resharded for row in differing):
            return paired(pairs, "The steps that change the most", "Machine time")
        walls = [(row.shown_as, [_wall(row.before), _wall(row.after)]) for row in differing]
        beside = paired(pairs, "What it costs", "Machine time", named=False)
        return paired(walls, "How long each step takes", "Wall time") + beside
    if months := _months(priced):
        return paired(months, "What the steps take a month", "Machine time")
    if builds and data.rows:
        return [forecast_charts.last_steps(builds[0].before, builds[0].after)]
    counts = {"Added": data.added, "Removed": data.removed, "Changed": data.changed}
    return (
        counted(((name, len(keys)) for name, keys in counts.items()), "Steps") if data.rows else []
    )


def _months(priced: Priced) -> list[tuple[str, list[Bar]]]:
    """Of each step whose month differs, the largest difference first."""
    found = []
    for each in priced.forecasts.values():
        sides = each.before.steps, each.after.steps
        for step in {**sides[0], **sides[1]}:
            old, new = (_bar(side[step].monthly if step in side else None) for side in sides)
            if old != new:
                found.append((-abs(new[0] - old[0]), step, [old, new]))
    return [(step, bars) for _, step, bars in sorted(found)]


def _bar(spent: StepFigures | Bill | None) -> Bar:
    if not spent or not spent.machine_seconds:
        return 0.0, "none"
    seconds = spent.machine_seconds
    return seconds, f"{format_duration(seconds)}, {money(spent.cost_usd)}"


def _wall(side: StepFigures | None) -> Bar:
    if side is None:
        return 0.0, "none"
    shards = f", {side.shards} shards" if side.shards > 1 else ""
    return side.wall_seconds, format_duration(side.wall_seconds) + shards


def _frame(changes: Sequence[ChangeRow]) -> "pl.DataFrame":
    import polars as pl

    texts = {name: [getattr(row, name) for row in changes] for name in ("key", "change", "what")}
    figures = {
        f"{name}_{when}": [getattr(getattr(row, when), name, None) for row in changes]
        for name in ("wall_seconds", "machine_seconds", "cost_usd")
        for when in ("before", "after")
    }
    schema = dict.fromkeys(texts, pl.String()) | dict.fromkeys(figures, pl.Float64())
    return pl.DataFrame(texts | figures, schema)


def _only_forecast(priced: Priced) -> Forecast:
    if not priced.forecasts:
        raise ExplorerError("There is nothing to record: the store has no run of these steps.")
    if len(priced.forecasts) > 1:
        raise ExplorerError(
            f"A prediction is recorded for one pipeline, and this changes {len(priced.forecasts)}: "
            f"{', '.join(priced.forecasts)}. Name one with --pipeline."
        )
    return next(iter(priced.forecasts.values()))
