"""Where machine time and money go, and what got slower."""

from dataclasses import replace
from typing import Any

import streamlit as st

from explorer import Explorer, Result
from explorer.core.durations import format_duration
from explorer.core.names import display
from explorer.questions import selection
from explorer.questions.trend import trend as trend_of
from explorer.render.words import plural, quoted
from explorer.ui import charts, controls, navigation, pickers, stores, tables, visit, widgets

TIMELINES = ("week", "month", "build")
PULL_REQUESTS = "pull-requests"

space, page, head = stores.space(), visit.view().pages.spend, widgets.Head()
pipeline = pickers.pipeline(head, step=page.step)


def open_step(step: str) -> None:
    page.step = step


def pick_builds() -> dict[str, Any]:
    """The keywords of `summary`."""
    since, until = head.day("since", "Since", width=140), head.day("until", "Until", width=140)
    branches = selection.values_of(space, "branch", pipeline)
    branch = head.optional("branch", "Branch", branches, placeholder="All", width=170)
    events = selection.values_of(space, "event", pipeline)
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
    trend = among(part.answer(trend_of, step, pipeline))
    head.headline(trend)
    charts.show(trend)
    widgets.notes(trend)

    st.divider()
    what_if = among(Explorer(part).shards(step, pipeline=pipeline, compare=False))
    widgets.headline(what_if)
    with widgets.picture(what_if, "shards"):
        navigation.step_link(step, "What if, from all recent builds" if words else "What if")
    for table in what_if.view.tables[1:-1]:  # its phases; the options are a click away
        tables.show(table)
    widgets.notes(what_if)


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
chosen = selection.select(space, pipeline, None, **filters)
words = selection.in_words(chosen)
part = space.within(chosen) if words else space
if page.step:
    one_step(page.step)
else:
    overview()
    st.divider()
    regressions()
