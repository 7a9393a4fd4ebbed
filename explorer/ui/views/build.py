"""One build's timeline: waits, retries and the critical path."""

import streamlit as st

from explorer.questions.build.ask import build_names
from explorer.questions.shards.ask import ranked_steps
from explorer.ui import navigation, state, widgets

top = st.container()
controls = widgets.control_row()
pipeline = widgets.pipeline(controls)
names = build_names(state.space(), pipeline, st.query_params.get("build"))
if not names:
    st.subheader("No build of this pipeline has a finished job yet.", anchor=False)
    st.stop()

build = controls.selectbox("Build", names, key="build", bind="query-params", width=170)
observed = state.ci().build(build, pipeline=pipeline).to_dict()
suggested = observed["suggested_agents"]
queue = controls.selectbox(
    "Limit the agents of",
    list(suggested),
    index=None,
    placeholder="No queue",
    key="queue",
    bind="query-params",
    width=260,
)
count = controls.number_input(
    "Agents",
    1,
    100_000,
    value=None,
    placeholder=f"{suggested[queue]}, its peak" if queue else "As observed",
    disabled=queue is None,
    key="agents",
    bind="query-params",
    width=170,
)
manual = False
if any(row["manual"] for row in observed["rows"]):
    manual = controls.toggle("Draw manual retries", key="manual", bind="query-params")

agents = {queue: count or suggested[queue]} if queue else {}
result = state.ci().build(build, pipeline=pipeline, agents=agents, manual=manual)
widgets.headline(result, top)
widgets.answer(result, f"build-{build}")

predictable = set(ranked_steps(state.space(), pipeline))
path = sorted(observed["critical_path"], key=lambda job: job["start_seconds"] - job["end_seconds"])
with st.container(horizontal=True):
    if longest := next((job["step"] for job in path if job["step"] in predictable), None):
        navigation.step_link(pipeline, longest)
    navigation.link("scenario", "Try changes on this build", pipeline=pipeline, build=build)
    if any(row["state"] in ("failed", "timed_out") for row in observed["rows"]):
        navigation.link("failures", "Why did it fail?", pipeline=pipeline, build=build)
