"""What a change to a pipeline's definition adds, removes, stops testing and costs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace as replaced
from typing import TYPE_CHECKING, Annotated

from explorer.core.durations import format_duration
from explorer.core.errors import ExplorerError
from explorer.definitions.changes import DefinitionDiff
from explorer.model.forecast.forecast import Forecast
from explorer.model.prices.billing import Bill
from explorer.providers.reading import read
from explorer.questions import definitions, options
from explorer.questions.definition_forecasts import Priced, StepFigures, of_edit, totals_of
from explorer.questions.diff_rows import (
    ChangeRow,
    Diff,
    TriggerRow,
    change_lines,
    data_of,
    described,
)
from explorer.questions.options import File, Option, question
from explorer.questions.workspace import Workspace
from explorer.render import definition_words, forecast_notes, forecasts
from explorer.render.definition_charts import Bar, counted, paired
from explorer.render.definition_words import about
from explorer.render.result import Result
from explorer.render.rows import table_of
from explorer.render.style import Chart
from explorer.render.totals import compared_figures, price_phrase
from explorer.render.view import BarChart, Figure
from explorer.render.words import command, listed, money, more_or_less, plural, quoted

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
    builds = _builds(comparison, priced)
    data = data_of(comparison, priced, builds)
    moving = [row for row in data.triggers if row.started or row.stopped][:MOST_TRIGGERS]
    fails = (fail_on_lost_tests or fail_on_doubt) and data.lost_tests
    is_doubted = fail_on_doubt and (data.cannot_tell or data.split_problems)
    result = Result(
        _headline(comparison, data, builds),
        data,
        subject=f"{comparison.old.name} → {comparison.new.name}",
        figures=_figures(data, builds),
        tables=[table_of(TriggerRow, moving, "Triggers", detail=True)],
        warnings=list(dict.fromkeys(_warnings(comparison, priced, data))),
        notes=list(_notes(comparison, priced, data)),
        pipelines=list(priced.forecasts),
        step_word=comparison.new.dialect.step_word,
        changes=change_lines(data.rows),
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


def _builds(comparison: DefinitionDiff, priced: Priced) -> list[Forecast]:
    """The forecasts that the figures of a build come from, all for one trigger."""
    if priced.forecasts and not comparison.trigger:
        main, *others = priced.forecasts.values()
        alike = (each for each in others if each.history.today.builds.on(main.trigger).any())
        return [main, *(each.on(main.trigger) for each in alike)]
    first = comparison.selections[0]
    return priced.of_builds(first.trigger, first.before.values(), first.after.values())


def _headline(comparison: DefinitionDiff, data: Diff, builds: Sequence[Forecast]) -> str:
    noun = comparison.new.dialect.step_word
    kinds = {"adds": data.added, "removes": data.removed, "changes": data.changed}
    counts = [(verb, len(keys)) for verb, keys in kinds.items() if keys]
    if not (counts or comparison.settings or comparison.triggering):
        return f"No {noun} changes{f' for {data.trigger}' if comparison.elsewhere else ''}."
    done = [f"{verb} {plural(count, noun)}" for verb, count in counts[:1]]
    done += [f"{verb} {count:,}" for verb, count in counts[1:]]
    moves = [change.step.queue for change in comparison.changes if "queue" in change.fields]
    if len(set(moves)) == 1:
        done[-1] += f" ({len(moves):,} moved to {moves[0]})"
    if comparison.triggering:
        done.append(f"edits {plural(len(comparison.triggering), 'trigger step')}")
    done = done or ["changes the run-all patterns"]
    if data.lost_tests:
        done.append(f"loses {plural(len(data.lost_tests), 'test target')}")
    # What a build that cannot pass would cost is no answer.
    if late := next((t for t in data.timeouts if t.is_expected and not t.is_so_today), None):
        name = definition_words.names(comparison.new, [late.key])
        limit, wall = map(format_duration, (late.timeout_seconds, late.wall_seconds))
        words = f"{name} would pass its timeout of {limit}: a job takes {wall}"
        return f"This {listed(done)}, but {words}."
    if not builds:
        return f"This {listed(done)}."
    effect = forecasts.effect(builds[0]) if len(builds) == 1 else _effect_of_several(data)
    return f"This {listed(done)}: {data.trigger} {effect}{forecast_notes.but_late(*builds)}."


def _effect_of_several(data: Diff) -> str:
    before, after = data.before, data.after
    was, now = (format_duration(side.wall_seconds) for side in (before, after))
    parts = [f"stays at {now}" if was == now else f"goes from {was} to {now}"]
    prices = [price_phrase(totals_of(before), totals_of(after), "build")]
    if before.cost_per_month_usd is not None and after.cost_per_month_usd is not None:
        extra = after.cost_per_month_usd - before.cost_per_month_usd
        if money(abs(extra)) != money(0):
            month = f"{more_or_less(extra, money)} a month"
            prices = [f"for {month}" if "same" in prices[0] else f"{prices[0]} and {month}"]
    if not data.not_priced:
        return ", ".join(parts + prices)
    parts += [each for each in prices if "same" not in each]
    count = len({(each.step, each.edit) for each in data.not_priced})
    return f"{', '.join(parts)}; {plural(count, 'edit')} {'is' if count == 1 else 'are'} not priced"


def _warnings(comparison: DefinitionDiff, priced: Priced, data: Diff) -> Iterator[str]:
    new = comparison.new
    if lost := data.lost_tests:
        yield f"No job runs {quoted(map(definition_words.short, lost), 3)} any more."
    yield from (each.words for each in data.split_problems)
    if unsure := data.cannot_tell:
        yield f"Cannot tell if {plural(len(unsure), 'test target')} will still run in full."
    for each in priced.forecasts.values():
        yield from forecast_notes.warnings(each)
    if records := priced.records:
        done = [step.key for step in comparison.placed if records.runs_as_defined(step)]
        text = "Recent builds have this change already, so it saves nothing for"
        yield from about(text, new, done, 3)
        yield from definition_words.too_fast(new, records, data.added + data.changed)
    else:
        yield from forecast_notes.required_check(priced.edits.scenarios[""].changes)
    if data.added:
        verdicts = new.select(comparison.selections[0].trigger)
        yield from definition_words.uncertain(new, {key: verdicts[key] for key in data.added})
    alone = [new.jobs[key] for key in comparison.standalone]
    for path in comparison.old.rules.mirror_paths:
        if keys := [step.key for step in alone if step.optional or path not in step.paths]:
            yield f"{path} sets off every mirror, but no longer {quoted(keys, 3)}."
    yield from new.warnings


def _notes(comparison: DefinitionDiff, priced: Priced, data: Diff) -> Iterator[str]:
    new = comparison.new
    if comparison.settings:
        yield f"Settings: {described(comparison.settings)}."
    if alone := comparison.standalone:
        told = [f"{key} ({described(fields)})" if fields else key for key, fields in alone.items()]
        yield f"Standalone now, and otherwise the same: {listed(told)}."
    if data.not_triggered:
        yield f"Also different, but not run by this trigger: {quoted(data.not_triggered)}."
    if not priced.pipeline:
        yield definition_words.NO_STORE
        return
    if len(priced.forecasts) > 1:
        for name, found in priced.forecasts.items():
            yield f'In "{name}", {forecasts.subject(found)} {forecasts.effect(found)}.'
            if name != priced.pipeline:
                yield from forecast_notes.left_out(found.history)
    guessed = [row.key for row in data.rows if row.after and row.after.basis == "assumed"]
    yield from about("No run shows what these will take, so it is assumed", new, guessed)
    split_anew = (new.jobs[row.key].sharding for row in data.rows if row.split_by and row.after)
    for each in dict.fromkeys(sharding for sharding in split_anew if not sharding.is_exact):
        yield (
            f"The shards of {each.tool} are predicted with the nearest splitter, "
            f"{each.splitter} by {each.unit}, which may give a job other tests."
        )
    yield from definition_words.from_history(new, data.added + data.changed)
    yield from forecast_notes.notes(priced.forecasts[priced.pipeline])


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
        return [forecasts.chart(builds[0])]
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
