"""From two definitions, through a scenario and the forecast, to the answer."""

from collections.abc import Sequence
from dataclasses import replace as replaced
from typing import TYPE_CHECKING, Annotated

from explorer.core.durations import format_duration
from explorer.core.errors import ExplorerError
from explorer.definitions.changes import DefinitionDiff, StepDiff
from explorer.definitions.definition import Definition
from explorer.definitions.records import Records
from explorer.definitions.scenarios import Edits, edits_of
from explorer.definitions.split_problems import SplitProblem, new_problems
from explorer.definitions.trigger import Trigger
from explorer.model.forecast.forecast import Forecast
from explorer.model.forecast.outcome import Outcome
from explorer.providers.reading import read
from explorer.questions import definitions, options
from explorer.questions.definition_forecasts import Priced, of_edit
from explorer.questions.diff import rows, words
from explorer.questions.diff.rows import ChangeRow, Diff, DiffSide, Overrun, TriggerRow
from explorer.questions.options import File, Option, question
from explorer.questions.workspace import Workspace
from explorer.render import definition_words, forecasts
from explorer.render.definition_rows import together, totals_of
from explorer.render.result import Result
from explorer.render.rows import table_of
from explorer.render.totals import compared_figures
from explorer.render.view import BarChart, Figure
from explorer.render.words import command

if TYPE_CHECKING:
    import polars as pl

    from explorer.render.style import Chart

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
    result, priced = _answer(space, sides, records, trigger, repository)
    fails = (fail_on_lost_tests or fail_on_doubt) and result.data.lost_tests
    is_doubted = fail_on_doubt and (result.data.cannot_tell or result.data.split_problems)
    result = replaced(result, exit_code=1 if fails or is_doubted else 0)
    if record is None:
        return result
    from explorer.questions.verify import recording  # slow to import, and seldom needed

    return recording.record(space, record, result, _only_forecast(priced), replace=replace)


def compared(
    space: Workspace, old: Definition, new: Definition, pipeline: str | None = None
) -> tuple[Result[Diff], Priced | None]:
    """What `diff` says of two definitions that have been read, and its forecasts."""
    return _answer(space, *definitions.with_history(space, [old, new], pipeline), None, ".")


def _answer(
    space: Workspace,
    sides: Sequence[Definition],
    records: Records | None,
    trigger: Trigger | None,
    repository: File,
) -> tuple[Result[Diff], Priced | None]:
    comparison = DefinitionDiff(
        sides[0], sides[1], trigger, records.default_branch if records else None
    )
    records = records if records and records.has_current else None
    edits = edits_of(comparison, records)
    priced = of_edit(space, comparison, records, edits, repository) if records else None
    builds = _builds(comparison, priced, trigger) if priced else []
    problems = new_problems(comparison, records)
    data = _data(comparison, edits, priced, builds, problems, trigger)
    moving = [row for row in data.triggers if row.started or row.stopped][:MOST_TRIGGERS]

    def draw() -> list["Chart"]:
        from explorer.questions.diff.charts import charts  # Altair is slow to import

        return charts(data, priced, builds)

    result = Result(
        words.headline(comparison, data, builds),
        data,
        subject=f"{comparison.old.name} → {comparison.new.name}",
        figures=_figures(data, builds),
        tables=[table_of(TriggerRow, moving, "Triggers", detail=True)],
        warnings=list(dict.fromkeys(words.warnings(comparison, edits, data, problems, priced))),
        notes=list(words.notes(comparison, data, priced)),
        pipelines=list(priced.forecasts) if priced else [],
        changes=rows.change_lines(data.rows),
        bar_chart=_bar_chart(data) if builds and data.rows else None,
        draw=draw,
        own_frame=lambda: _frame(data.rows),
        files={".toml": lambda: data.scenario},
        next_command=command("steps", comparison.new.name),
    )
    return result, priced


def _builds(comparison: DefinitionDiff, priced: Priced, trigger: Trigger | None) -> list[Forecast]:
    """The forecasts that the figures of a build come from, all for one trigger."""
    if trigger is None:
        main, *others = priced.forecasts.values()
        alike = (each for each in others if each.history.today.builds.on(main.trigger).any())
        return [main, *(each.on(main.trigger) for each in alike)]
    selection = comparison.selections[0]
    before = [comparison.old.jobs[key] for key in selection.before]
    return priced.of_builds(trigger, before, [comparison.new.jobs[key] for key in selection.after])


def _data(
    comparison: DefinitionDiff,
    edits: Edits,
    priced: Priced | None,
    builds: Sequence[Forecast],
    problems: Sequence[SplitProblem],
    trigger: Trigger | None,
) -> Diff:
    changes, months = comparison.changes, list(priced.forecasts.values()) if priced else []
    before = _side([each.before for each in builds], [each.before for each in months])
    after = _side([each.after for each in builds], [each.after for each in months])
    name = definition_words.trigger_name(trigger or comparison.selections[0].trigger)
    if builds and not trigger:
        name = definition_words.build_of(builds[0].trigger, comparison.default_branch)
    pipelines = list(priced.forecasts if priced else edits.scenarios)
    changed_rows = [rows.change_row(comparison, change, priced) for change in changes]
    overruns = (_overrun(change, priced) for change in changes if priced)

    def keys(kind: str) -> list[str]:
        return [change.step.key for change in changes if change.kind == kind]

    def targets(verdict: str) -> list[str]:
        return list(dict.fromkeys(x.target for x in comparison.losses if x.verdict == verdict))

    return Diff(
        pipeline=pipelines[0] if priced else None,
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
        split_problems=[rows.SplitProblemRow(key=p.step.key, problem=p.kind) for p in problems],
        timeouts=sorted(filter(None, overruns), key=lambda each: -each.wall_seconds),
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


def _overrun(change: StepDiff, priced: Priced) -> Overrun | None:
    """If the change brings it about or makes it worse."""
    old, new, limit = change.old, change.new, change.step.timeout_seconds
    if not new or not limit or not (after := priced.prediction(new, "after")):
        return None
    before, seconds = old and priced.prediction(old, "before"), after.wall.expected
    if old and before and before.wall.expected / (old.timeout_seconds or 1e9) >= seconds / limit:
        return None
    # The range of a step that is a mere guess would pass most timeouts.
    if seconds <= limit and (after.wall.high <= limit or after.basis == "assumed"):
        return None
    return Overrun(
        key=new.key, wall_seconds=seconds, timeout_seconds=limit, is_expected=seconds > limit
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


def _only_forecast(priced: Priced | None) -> Forecast:
    if not priced:
        raise ExplorerError("There is nothing to record: the store has no run of these steps.")
    if len(priced.forecasts) > 1:
        raise ExplorerError(
            f"A prediction is recorded for one pipeline, and this changes {len(priced.forecasts)}: "
            f"{', '.join(priced.forecasts)}. Name one with --pipeline."
        )
    return next(iter(priced.forecasts.values()))
