"""Where machine time and money go, and what got slower."""

from collections.abc import Iterable

import streamlit as st

from explorer.questions.shards.ask import ranked_steps
from explorer.ui import navigation, state, widgets

LINKED_STEPS = 3

top = st.container()
controls = widgets.control_row()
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


def what_if_links(steps: Iterable[str]) -> None:
    with st.container(horizontal=True):
        for step in [step for step in dict.fromkeys(steps) if step in predictable][:LINKED_STEPS]:
            navigation.step_link(pipeline, step)


what_if_links(state.ci().summary(pipeline=pipeline).frame()["step"])

st.divider()
slower = state.ci().regressions(pipeline=pipeline)
widgets.headline(slower, st.container())
widgets.answer(slower, "regressions")
what_if_links(slower.frame()["step"])
