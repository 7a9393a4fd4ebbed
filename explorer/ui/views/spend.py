"""Where machine time and money go."""

import streamlit as st

from explorer.api.shards import ranked_steps
from explorer.names import display
from explorer.ui import navigation, state, widgets

LINKED_STEPS = 3

top = st.container()
controls = st.container(horizontal=True, vertical_alignment="bottom", gap="medium")
pipeline = widgets.pipeline(controls)
by = controls.segmented_control(
    "Group by",
    ["step", "queue", "week", "build"],
    default="step",
    required=True,
    key="by",
    bind="query-params",
)

result = state.ci().summary(pipeline=pipeline, by=by)
widgets.headline(result, top)
widgets.answer(result, "spend")

predictable = set(ranked_steps(state.space(), pipeline))
costly = [s for s in state.ci().summary(pipeline=pipeline).frame()["step"] if s in predictable]
with st.container(horizontal=True):
    for step in costly[:LINKED_STEPS]:
        navigation.link("shards", f"What if: {display(step)}", pipeline=pipeline, step=step)
