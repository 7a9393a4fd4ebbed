"""What would these changes do to a build, and to the month?"""

from collections import Counter
from typing import Annotated

from explorer.core.durations import format_duration
from explorer.core.scenario import Scenario
from explorer.model.forecast.forecast import Forecast
from explorer.model.forecast.outcome import Outcome
from explorer.questions import forecasts, options
from explorer.questions.options import question
from explorer.questions.under_definition import forecast_under
from explorer.questions.workspace import Workspace
from explorer.render import effects, forecast_notes, step_notes
from explorer.render import forecasts as told
from explorer.render.effects import EffectRow
from explorer.render.result import Result
from explorer.render.rows import About, Column, Internal, Row, Usd
from explorer.render.view import BarChart, Table
from explorer.render.words import arrow, command, cost, plural, trigger_builds


class WhatIf(Row):
    title: str | None
    pipeline: str
    builds: Annotated[list[str], About("The complete builds behind the figures of a build.")]
    builds_per_day: Annotated[float | None, About("Today's, of all triggers.")]
    trigger: Annotated[str | None, About("The one that those builds have; null for any.")]
    before: told.Side
    after: told.Side
    difference: told.Difference
    break_even_usd_per_hour: Annotated[
        Usd | None, About("The price of the unpriced time at which the bill stays the same.")
    ]
    rows: Annotated[list[EffectRow], Column("Each change, on top of those above it", detail=True)]
    not_priced: Annotated[list[told.NotPricedRow], About("Changes that history cannot price.")]
    suggested_agents: Annotated[dict[str, int], About("The most jobs seen at once on a queue.")]
    forecast: Annotated[Forecast, Internal]


@question("predict")
def whatif(
    space: Workspace,
    scenario: options.ScenarioFile,
    *,
    build: options.Build = None,
    pipeline: options.Pipeline = None,
    branch: options.Branch = None,
    last: options.Last = None,
    builds_per_day: options.BuildsPerDay = None,
    definition: options.Definition = None,
    record: options.Record = None,
    replace: options.Replace = False,
) -> Result[WhatIf]:
    """What a scenario does to a build and to the month."""
    asked = forecasts.with_options(
        scenario if isinstance(scenario, Scenario) else Scenario.load(scenario),
        build=build,
        pipeline=pipeline,
        branch=branch,
        last=last,
        builds_per_day=builds_per_day,
    )
    found = forecast_under(space, asked, definition)
    is_saved = not isinstance(scenario, Scenario)
    result = answer(found, command("apply", scenario, definition or ".") if is_saved else "")
    if record is None:
        return result
    from explorer.questions.afterwards import recording  # slow to import, and seldom needed

    return recording.record(space, record, result, found, replace=replace)


def answer(found: Forecast, next_command: str = "") -> Result[WhatIf]:
    history, rows = found.history, effects.rows(found)
    change = told.build_change(found.before, found.after)
    data = WhatIf(
        title=found.scenario.title,
        pipeline=history.pipeline,
        builds=found.builds,
        builds_per_day=found.before.builds_per_day,
        trigger=found.trigger,
        before=told.side(found.before),
        after=told.side(found.after),
        difference=told.difference(found),
        break_even_usd_per_hour=change.break_even_usd_per_hour,
        rows=rows,
        not_priced=told.not_priced(found),
        suggested_agents={queue: history.peaks[queue] for queue in sorted(history.today.queues)},
        forecast=found,
    )

    walls = [("Before", found.before.wall_seconds), ("After", found.after.wall_seconds)]
    return Result(
        _headline(found),
        data,
        subject=f"Pipeline {history.pipeline} · {found.scenario.title or 'what if'}",
        figures=told.figures(found),
        tables=[_by_trigger(found)],
        warnings=forecast_notes.warnings(found),
        notes=forecast_notes.notes(found),
        changes=effects.change_lines(found, rows),
        track_record=_track_record(found),
        bar_chart=BarChart("Wall time of a build", walls),
        draw=lambda: [told.chart(found)],
        next_command=next_command if rows else "",
    )


def _headline(found: Forecast) -> str:
    if not found.months:
        wall = format_duration(found.before.wall_seconds)
        return f"With no changes, {told.subject(found)} takes {wall}."
    headline = f"With {effects.clause(found)}, {told.subject(found)} {told.effect(found)}"
    # One step's removal is said already.
    is_said = len(found.months) == 1 and hasattr(found.months[0][0], "step")
    if found.lost_steps and not is_said:
        headline += f", but no longer runs {plural(len(found.lost_steps), 'step')}"
    elif late := forecast_notes.but_late(found):
        headline += late
    elif all(effect.is_so_already for effect in found.effects):
        headline += ": that is how it runs today"
    return f"{headline}."


def _by_trigger(found: Forecast) -> Table:
    """With the figures that the headline has no room for."""

    def cells(side: Outcome) -> tuple[str, ...]:
        times = side.wall_seconds, side.wall_p90_seconds, side.wait_seconds
        spend = cost(side.bill.cost_usd, side.bill.unpriced_seconds)
        return (*map(format_duration, (*times, side.bill.machine_seconds)), spend)

    builds, rows = found.history.today.builds, []
    for trigger, count in Counter(sorted(builds.trigger[builds.complete])).most_common():
        one = found if trigger == found.trigger else found.on(trigger)
        old, is_left = cells(one.before), found.changed.started[one.before.rows].any()
        new = cells(one.after) if is_left else ("none",) * len(old)
        rows.append((trigger_builds(trigger).capitalize(), f"{count:,}", *map(arrow, old, new)))
    header = "Trigger", "Builds", "Wall time", "90th percentile", "Wait", "Machine time", "Cost"
    return Table(header, rows, title="By trigger", detail=True)


def _track_record(found: Forecast) -> str:
    """How predictions like that of the largest change have fared."""
    predicted = (effect for effect in found.effects if effect.prediction)
    largest = max(predicted, key=lambda effect: abs(effect.wall_change_seconds), default=None)
    if not (largest and largest.new and largest.new.prediction):
        return ""
    return step_notes.track_record(largest.new.prediction, found.history.predictor.book)
