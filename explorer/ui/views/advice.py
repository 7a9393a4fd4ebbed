"""The few changes to make first. Each opens as a scenario, or at its step."""

import streamlit as st

from explorer import Scenario
from explorer.render.result import view_of
from explorer.ui import (
    basket,
    controls,
    definitions,
    navigation,
    pickers,
    state,
    visit,
    widgets,
    wording,
)

GOALS = {"cost": "Cost", "time": "Wall time"}

page = visit.view().pages.advice
top, row = st.container(), controls.row()
pipeline = pickers.pipeline(top, row)
goal = controls.segments(row, "Cut", page, "goal", GOALS)
most = controls.segments(row, "Changes", page, "top", [5, 10])
with st.spinner("Trying changes on the recent builds"):
    result = state.ci().advise(
        top=most, goal=goal, pipeline=pipeline, definition=definitions.given_for(pipeline)
    )
widgets.headline(result, top)
widgets.overview(result, "advice")

for index, advice in enumerate(result.to_dict()["rows"]):
    number, _, cost, wall, basis = view_of(result).tables[0].rows[index]
    with st.container(border=True):
        st.markdown(f"**{number}\\. {wording.shown(advice['title'])}**")
        figures = [f"Cost a month: {cost or 'the same'}", f"Wall time: {wall}", f"Basis: {basis}"]
        if not wall:
            del figures[1]
        st.markdown(wording.shown(" · ".join(figures)))
        evidence, gives_up = wording.shown(advice["evidence"]), wording.shown(advice["gives_up"])
        st.caption(f"{evidence}  \n**Gives up:** {gives_up}")
        if advice["scenario"] and (slot := basket.free_slot()):
            view = navigation.draft()
            basket.put(Scenario.from_toml(advice["scenario"]), slot, view)
            navigation.link("scenario", f"Open as scenario {slot}", view)
        elif advice["scenario"]:
            navigation.link("scenario", "Clear scenario A, B or C to open this one")
        elif advice["kind"] != "superseded":
            navigation.step_link(advice["steps"][0], "See the step")

widgets.share(result, "advice")
widgets.notes(result)
