"""What more shards or another queue do to one step."""

import streamlit as st

from explorer import Scenario
from explorer.questions import catalog
from explorer.questions.predictors import timed_steps
from explorer.questions.shards.ask import ranked_steps
from explorer.ui import navigation, planning, state, widgets

BEST = "Best"
MOST_SHARDS = 16

top = st.container()
controls = widgets.control_row()
pipeline = widgets.pipeline(controls)
steps = ranked_steps(state.space(), pipeline)
if not steps:
    st.subheader("No step of this pipeline has a complete, passed run yet.", anchor=False)
    st.stop()

step = controls.selectbox(
    "Step", steps, key="step", bind="query-params", on_change=planning.forget, width=290
)
shards = controls.select_slider(
    "Shards",
    [BEST, *map(str, range(1, MOST_SHARDS + 1))],
    key="shards",
    bind="query-params",
    width=200,
)
budget = controls.text_input(
    "Wall-time budget", placeholder="such as 20m", key="budget", bind="query-params", width=130
)
is_timed = step in timed_steps(state.space(), pipeline)
splitter = planning.splitter(controls) if is_timed else None
with controls.popover("Queues and assumptions", icon=":material/tune:"):
    known = state.space().queues()
    queues = st.multiselect(
        "Queues to compare",
        catalog.queues(state.space(), first=known),
        placeholder="Today's, and others that fit",
        key="queue",
        bind="query-params",
    )
    shown_queue = st.selectbox(
        "Queue for the card",
        queues or known,
        index=None,
        placeholder="The recommended one",
        key="on",
        bind="query-params",
    )
    from_queue = st.selectbox(
        "Today's queue",
        list(state.space().model(pipeline).profiles.get(step, ())),
        index=None,
        placeholder="Where the step last ran",
        key="from",
        bind="query-params",
    )
    unit = planning.unit() if is_timed else None
    setup = st.text_input(
        "Setup of each job",
        placeholder="As learned, or such as 4m",
        key="setup",
        bind="query-params",
    )
    speed = st.number_input(
        "Test time on the other queues, as a multiple of today's",
        0.01,
        100.0,
        value=None,
        step=0.05,
        placeholder="As learned, or such as 0.8",
        key="speed",
        bind="query-params",
    )

asked = planning.Asked(step, pipeline, from_queue, setup.strip() or None, splitter, unit)
result = state.ci().shards(
    step,
    pipeline=pipeline,
    from_queue=from_queue,
    queues=queues,
    setup=asked.setup,
    speed=speed,
    budget=budget.strip() or None,
    splitter=splitter,
    unit=unit,
    compare=False,
    show_shards=None if shards == BEST else int(shards),
    show_queue=shown_queue,
)
widgets.headline(result, top)
answered = result.to_dict()
count, queue = answered["shown"]["shards"], answered["shown"]["queue"]
if is_timed:
    planning.answer(asked, result, count)
else:
    widgets.answer(result, "shards")
if state.space().step_index().has_jobs(pipeline, step):
    scenario = Scenario().shard(
        step, count, splitter=splitter, unit=unit, setup=asked.setup, from_queue=from_queue
    )
    if queue != answered["today"]["queue"]:
        scenario = scenario.move(step, queue, speed=speed, from_queue=from_queue)
    navigation.link("scenario", "See it in the whole build", pipeline=pipeline, a=scenario.toml())
