"""Several changes at once, before and after, and the optimiser's proposal."""

import streamlit as st

from explorer import ExplorerError, Scenario
from explorer.questions import catalog, scenario_edits
from explorer.questions.build.ask import build_names
from explorer.questions.whatif.ask import first_scenario
from explorer.questions.whatif.result import WhatIf, WhatIfResult
from explorer.questions.whatif.rows import side_by_side
from explorer.render.markdown import escape
from explorer.ui import navigation, scenario_editor, state, widgets
from explorer.ui.scenario_editor import Slot

RECENT = "Recent builds"

space = state.space()
top = st.container()
controls = st.container(horizontal=True, vertical_alignment="bottom", gap="small")
pipeline = widgets.pipeline(controls)
names = build_names(space, pipeline, st.query_params.get("build"))
if not names:
    st.subheader("No build of this pipeline has a finished job yet.", anchor=False)
    st.stop()

chosen = controls.selectbox("Replay", [RECENT, *names], key="build", bind="query-params", width=160)
build = None if chosen == RECENT else chosen
shown = controls.segmented_control(
    "Scenario", ["A", "B", "C"], default="A", required=True, key="show", bind="query-params"
)
slots = {key.upper(): Slot(key, st.query_params.get(key, "")) for key in "abc"}
if not slots["A"].text:
    slots["A"] = Slot("a", first_scenario(space, pipeline, build).toml())
slot = slots[shown]

today = scenario_edits.replayed(space, Scenario(), pipeline, build)
peaks = dict(today.peaks)
queues = catalog.queues(space, first=list(peaks))
with controls.popover("Change a step", icon=":material/call_split:"):
    scenario_editor.step_form(slot, catalog.steps_with_jobs(space, pipeline), queues)
with controls.popover("Change a queue", icon=":material/dns:"):
    scenario_editor.queue_form(slot, queues, peaks)
with controls.popover("TOML", icon=":material/code:"):
    scenario_editor.toml_form(slot)
if space.is_synthetic(pipeline):
    with controls.popover("Examples"):
        scenario_editor.examples(slot)
scenario_editor.show_problem()


answers: dict[str, WhatIf] = {}
for name, each in slots.items():
    try:
        if each is slot:
            scenario_editor.chips(slot)
        if each is slot or each.text.strip():
            answers[name] = scenario_edits.replayed(space, each.read(), pipeline, build)
    except ExplorerError as error:
        st.error(escape(str(error)))

if len(answers) > 1:
    widgets.table(side_by_side({name: answer.comparison for name, answer in answers.items()}))
if shown in answers:
    result = space.answer(lambda _: WhatIfResult(answers[shown]))
    widgets.headline(result, top)
    widgets.answer(result, "scenario")
    typical = answers[shown].comparison.before.typical.build
    label = f"See the timeline of build {typical.name}"
    navigation.link("build", label, pipeline=typical.pipeline, build=typical.name)

st.divider()
lead = st.container()
asks = widgets.control_row()
target = asks.text_input(
    "Wall-time target",
    placeholder=f"such as {scenario_edits.suggested_target(today)}",
    key="target",
    bind="query-params",
    width=180,
)
objective = asks.segmented_control(
    "Minimise",
    ["cost", "machine"],
    default="cost",
    required=True,
    format_func={"cost": "Dollars", "machine": "Machine time"}.__getitem__,
    key="least",
    bind="query-params",
)
moves = asks.toggle("May move steps", True, key="moves", bind="query-params")
merges = asks.toggle("May merge shards", True, key="merges", bind="query-params")
if not target.strip():
    lead.subheader("Or give a target, and get the cheapest way to meet it.", anchor=False)
    st.stop()

limits = scenario_edits.agent_limits(slot.read()) if shown in answers else {}
best = state.ci().optimize(
    target,
    pipeline=pipeline,
    build=build,
    objective=objective,
    agents=limits,
    moves=moves,
    merges=merges,
)
widgets.headline(best, lead)
asks.button(
    f"Take it as scenario {shown}",
    type="primary",
    on_click=slot.put,
    args=(lambda: scenario_edits.for_any_build(best.scenario),),
)
widgets.answer(best, "optimize")
