"""Where machine time and money go, and what got slower."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import streamlit as st

from explorer import Explorer, Result
from explorer.core.durations import format_duration
from explorer.core.names import display
from explorer.model.step import rises
from explorer.model.step.history import Run
from explorer.questions.regressions import went
from explorer.questions.summary import in_words, select, values_of
from explorer.questions.workspace import Workspace
from explorer.render import marks, style
from explorer.render.rows import Row
from explorer.render.words import days, plural, quoted, trigger_builds
from explorer.ui import controls, navigation, pickers, stores, tables, visit, widgets

TIMELINES = ("week", "month", "build")
PULL_REQUESTS = "pull-requests"

space, page, head = stores.space(), visit.view().pages.spend, widgets.Head()
pipeline = pickers.pipeline(head, step=page.step)


def open_step(step: str) -> None:
    page.step = step


def pick_builds() -> dict[str, Any]:
    """The keywords of `summary`."""
    since, until = head.day("since", "Since", width=140), head.day("until", "Until", width=140)
    branches = values_of(space, "branch", pipeline)
    branch = head.optional("branch", "Branch", branches, placeholder="All", width=170)
    events = values_of(space, "event", pipeline)
    triggers = {PULL_REQUESTS: "pull requests"} | {e: e for e in events if e != "pull_request"}
    trigger = head.optional("trigger", "Trigger", triggers, placeholder="All", width=170)
    is_request = trigger == PULL_REQUESTS  # a history that names no events may still tell these
    filters = {"since": since, "until": until, "branch": branch, "pull_requests": is_request}
    return {**filters, "event": None if is_request else trigger}


def among(result: Result) -> Result:
    """A shared card must say which builds it is about, as the page's filters do."""
    return replace(result, headline=f"In builds{words}: {result.headline}") if words else result


def overview() -> None:
    rank = "machine" if page.by in TIMELINES else page.rank
    result = stores.ci().summary(pipeline=pipeline, by=page.by, rank=rank, **filters)
    if page.by != "step":
        head.answer(result, "spend")
        return
    head.headline(result)
    table, steps = result.view.tables[0], result.frame()["step"].to_list()
    by_name = {cells[0]: step for cells, step in zip(table.rows, steps, strict=True)}
    buttons = widgets.picture(result, "spend", lambda name: open_step(by_name.get(name, name)))
    buttons.caption("Click a bar or a row for that step's trend, phases and what-if.")
    tables.show(table, lambda index: open_step(steps[index]))
    widgets.notes(result)
    if steps:  # for a keyboard, and for a step that is far down the table
        head.pick("Open a step", steps, "", open_step, placeholder="Find it", width=220)


def regressions() -> None:
    slower = among(Explorer(part).regressions(pipeline=pipeline))
    widgets.headline(slower)
    widgets.picture(slower, "regressions")
    steps = slower.frame()["step"].to_list()
    tables.show(slower.view.tables[0], lambda index: open_step(steps[index]), name="regressions")
    widgets.notes(slower)


def one_step(step: str) -> None:
    if step not in part.model(pipeline, step).profiles:
        navigation.link("failures", "See what fails, and why")
        head.end(without_a_pass(step))
    trend = among(part.answer(trend_of, step))
    head.headline(trend)
    widgets.charts(trend)
    widgets.notes(trend)

    st.divider()
    what_if = among(Explorer(part).shards(step, pipeline=pipeline, compare=False))
    widgets.headline(what_if)
    with widgets.picture(what_if, "shards"):
        navigation.step_link(step, "What if, from all recent builds" if words else "What if")
    for table in what_if.view.tables[1:-1]:  # its phases; the options are a click away
        tables.show(table)
    widgets.notes(what_if)


def trend_of(space: Workspace, step: str) -> Result:
    """Whether the step's level has shifted, by the rule that `regressions` follows."""
    model = space.model(pipeline, step)
    today, runs = model.today(step), model.runs_of(step)
    lines = rises.lines(runs if today.is_too_fast else rises.sound_runs(model, step))
    steps = len(model.profiles)
    line = max(
        lines, key=lambda own: (own[-1].queue == today.queue, bool(rises.largest_rise(own, steps)))
    )
    if moves := rises.moves(line, steps):
        headline = went(moves[-1])
    else:
        headline = (
            f"{quoted([display(step)])} takes {format_duration(rises.usual_seconds(line))} of "
            f"machine time a run, with no lasting change in {plural(len(line), 'run')}."
        )
    if any(run.trigger != line[0].trigger for run in runs):
        headline = f"On {trigger_builds(line[0].trigger)}, {headline}"
    when = days(runs[0].created_at, runs[-1].created_at)
    return Result(
        headline,
        Row(),
        pipelines=[pipeline],
        notes=[f"Covers {plural(len(runs), 'passed run')}{when}."],
        draw=lambda: [trend_chart(runs)],
    )


def trend_chart(runs: Sequence[Run]) -> style.Chart:
    is_dated = all(run.created_at for run in runs)
    points: marks.Rows = [
        {
            "when": run.created_at.isoformat() if run.created_at and is_dated else number,
            "Runs": f"{trigger_builds(run.trigger)} on {style.label(run.queue, 30)}",
            "seconds": run.machine_seconds,
            "Build": run.build,
            "Shards": run.shards,
            "Machine time": format_duration(run.machine_seconds),
            "Wall time": format_duration(run.wall_seconds),
        }
        for number, run in enumerate(runs, start=1)
    ]
    x = marks.number("x", "when", title="Run")
    if is_dated:
        axis = {"format": "%-d %b", "tickCount": 8}
        x = marks.category("x", "when", type="temporal", title=None, axis=axis)
    y = marks.durations("y", "seconds", "Machine time", max(run.machine_seconds for run in runs))
    key = marks.key(points, "Runs", marks.in_turn((p["Runs"] for p in points), style.SYMBOLS))
    tooltip = marks.tooltip("Build", "Runs", "Shards", "Machine time", "Wall time")
    dots = marks.layer("point", points, x, y, key, tooltip, filled=True, size=45, opacity=0.85)
    return marks.chart(dots, height=240)


def without_a_pass(step: str) -> str:
    name, rows = quoted([display(step)]), stores.ci().summary(pipeline=pipeline, **filters).rows
    if not (spent := next((row for row in rows if row.step == step), None)):
        return f"{name} has no job in the builds{words}."
    time, jobs = format_duration(spent.machine_seconds), plural(spent.jobs, "job")
    return f"{name} used {time} in {jobs}{words} and never passed whole, so it has no trend."


page.step = pickers.known_step(page.step)
if page.step:
    head.box.button("All steps", icon=":material/arrow_back:", on_click=visit.action(open_step, ""))
else:
    if head.segments("by", "Group by", ("step", "queue", "branch", *TIMELINES)) not in TIMELINES:
        head.segments("rank", "Rank by", {"machine": "Machine time", "cost": "Cost"})
    head.box = controls.row()
filters = pick_builds()
chosen = select(space, pipeline, None, **filters)
words = in_words(chosen)
part = space.within(chosen) if words else space
if page.step:
    one_step(page.step)
else:
    overview()
    st.divider()
    regressions()
