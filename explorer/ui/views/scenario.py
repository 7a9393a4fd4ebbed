"""Several changes at once, before and after, and the optimiser's proposal."""

from collections import defaultdict
from functools import partial

import streamlit as st

from explorer import ExplorerError, Result, Scenario
from explorer.core.durations import format_duration
from explorer.core.scenario import MAX_CHANGES
from explorer.model.forecast.outcome import Outcome
from explorer.questions.build import build_names
from explorer.questions.whatif import WhatIf
from explorer.render import forecasts
from explorer.render.view import Table
from explorer.render.words import cost, money, plural
from explorer.ui import (
    basket,
    definitions,
    follow_ups,
    navigation,
    pickers,
    scenario_editor,
    stores,
    tables,
    typed,
    visit,
    widgets,
)
from explorer.ui.basket import cleared, on_build, size_of
from explorer.ui.view_state import SLOTS

TARGET = "Wall-time target"
USUAL_TARGET = 0.75  # of today's wall time

space, view, head = stores.space(), visit.view(), widgets.Head()
page = view.pages.scenario


def slot_name(slot: str) -> str:
    held = basket.size(slot)
    return slot if held == 0 else f"{slot} ({held or '!'})"


def replay_on(build: str) -> None:
    basket.put(on_build(basket.own(), build))


def compare(replayed: dict[str, Result[WhatIf]]) -> None:
    """A table for each set of builds, with its own "Today"."""
    groups: dict[str, list[tuple[str, ...]]] = defaultdict(list)
    for slot, result in replayed.items():
        one = result.data.forecast
        if one.months:
            rows = groups[f"On {forecasts.subject(one)} of {one.history.pipeline}"]
            rows[:1] = [("Today", *cells(one.before))]
            title = one.scenario.title or plural(len(one.months), "change")
            rows.append((f"{slot}: {title}", *cells(one.after)))
    times = "Wall time", "90th percentile", "Machine time", "Wait"
    for title, rows in groups.items():
        tables.show(Table(("Scenario", *times, "Cost a build", "Cost a month"), rows, title=title))


def cells(side: Outcome) -> tuple[str, ...]:
    times = side.wall_seconds, side.wall_p90_seconds, side.bill.machine_seconds, side.wait_seconds
    month = money(side.cost_per_month_usd) if side.monthly else ""
    spend = cost(side.bill.cost_usd, side.bill.unpriced_seconds)
    return (*map(format_duration, times), spend, month)


def optimise(own: Scenario, today: WhatIf) -> None:
    """Find the cheapest way to meet a target, on the scenario's builds, prices and limits."""
    row = widgets.Head()
    usual = max(1, round(today.before.wall_seconds * USUAL_TARGET / 60))
    row.minutes("target", TARGET, placeholder=f"such as {usual}", width=190)
    goals, steps = {"cost": "Dollars", "machine": "Machine time"}, today.forecast.before.steps
    search = partial(
        stores.ci().optimize,
        from_=own.replace(changes=()),
        definition=definition,
        objective=row.segments("least", "Minimise", goals),
        max_changes=row.whole("most", "Most changes", MAX_CHANGES, width=130),
        keep=row.several("keep", "Keep as they are", sorted(steps), width=260),
        moves=row.toggle("moves", "May move steps"),
        merges=row.toggle("merges", "May merge shards"),
    )
    if (target := typed.seconds(page.target, TARGET)) is None:
        row.end("Or give a target, and get the cheapest way to meet it.")

    bar, percent = st.empty(), 0

    def show_progress(share: float) -> None:
        nonlocal percent
        if percent < int(100 * share) < 100:
            percent = int(100 * share)
            bar.progress(percent, "Searching")

    try:
        best = search(target, progress=show_progress)
    finally:
        bar.empty()
    with row.answer(best, "optimize"):
        if size_of(best.scenario):
            offer(best.scenario)


def offer(proposal: Scenario) -> None:
    """The proposal goes into an empty scenario. It replaces changes only after a second click."""

    def replace() -> None:
        basket.put(proposal)
        visit.renew("replace")

    if free := basket.free_slot():
        take = visit.action(basket.take, proposal)
        st.button(f"Take it as scenario {free}", icon=":material/playlist_add:", on_click=take)
    if held := basket.size():
        with st.popover(f"Replace scenario {page.show}…", key=visit.key("replace")):
            st.markdown(f"Scenario {page.show} has {plural(held, 'change')}, which it would lose.")
            st.button("Replace them", type="primary", on_click=visit.action(replace))


# The open scenario says which pipeline the page is about, and not the other way round.
if not view.pipeline and space.pipeline_names():
    linked = basket.read() if basket.size() and not page.build else None
    view.pipeline = pickers.likely_pipeline(build=page.build)
    if linked:
        basket.put(basket.located(linked))
if basket.size() is not None:
    basket.put(on_build(basket.read(), page.build) if page.build else basket.read())
page.build = ""

pipeline = pickers.pipeline(head)
if not build_names(space, pipeline):
    head.end("No build of this pipeline has a finished job yet.")
head.segments("show", "Scenario", {slot: slot_name(slot) for slot in SLOTS})
definition = definitions.given_for(pipeline)
ask = partial(stores.ci().whatif, definition=definition)
try:
    space.pipeline(basket.read().pipeline)
    pickers.build(head, basket.read().build or "", replay_on, label="Replay")
    scenario = basket.read()
    today = ask(cleared(scenario)).data
except ExplorerError as error:
    widgets.message("error", str(error))
    st.button("Clear it", on_click=visit.action(view.scenarios.pop, page.show, None))
    scenario_editor.toml_form()
    head.end(f"Scenario {page.show} has a mistake in it.")

scenario_editor.popovers(pipeline, today.suggested_agents)
if size_of(scenario):
    scenario_editor.chips(scenario)
else:
    scenario_editor.suggest(today)

replayed = {}
for slot in SLOTS:
    if slot == page.show or basket.size(slot) != 0:
        with widgets.section():
            replayed[slot] = ask(basket.read(slot))
if page.show not in replayed:
    head.end(f"Scenario {page.show} cannot be replayed as it is.")
if len(replayed) > 1:
    compare(replayed)
with head.answer(replayed[page.show], "scenario"):
    if size_of(scenario):
        follow_ups.patch(basket.read)
        follow_ups.record(partial(ask, scenario))
typical = today.forecast.before.timeline().build
navigation.build_link(typical, f"See the timeline of build {typical}")

st.divider()
optimise(scenario, today)
