"""The few changes to make first. Each opens as a scenario."""

import streamlit as st

from explorer.ui import basket, definitions, navigation, pickers, stores, widgets
from explorer.ui.wording import shown

head = widgets.Head()
pipeline = pickers.pipeline(head)
goal = head.segments("goal", "Cut", {"cost": "Cost", "time": "Wall time"})
most = head.segments("top", "Changes", [5, 10])
with st.spinner("Trying changes on the recent builds"):
    definition = definitions.given_for(pipeline)
    result = stores.ci().advise(top=most, goal=goal, pipeline=pipeline, definition=definition)
head.headline(result)
widgets.overview(result, "advice")

for number, advice in enumerate(result.rows, 1):
    with st.container(border=True):
        badge = " :orange-badge[Loses coverage]" if advice.loses_coverage else ""
        st.markdown(f"**{number}\\. {shown(advice.title)}**{badge}")
        figures = {"Saves a month": advice.saving, "Wall time": advice.wall, "Basis": advice.basis}
        st.markdown(shown(" · ".join(f"{k}: {v}" for k, v in figures.items() if v)))
        evidence, gives_up = shown(advice.evidence), shown(advice.gives_up)
        st.caption(f"{evidence}  \n**Gives up:** {gives_up}")
        if slot := basket.free_slot():
            label = f"Open as scenario {slot}"
            navigation.link("scenario", label, scenario=advice.scenario, show=slot)
        else:
            navigation.link("scenario", "Clear scenario A, B or C to open this one")

if result.noticed:
    st.markdown("**Also noticed**, with no edit that mends it")
for finding in result.noticed:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(shown(finding.evidence), width="content")
        navigation.step_link(finding.steps[0], "See the step")

widgets.share(result, "advice")
widgets.notes(result)
