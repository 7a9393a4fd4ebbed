"""Whose failure it is, and what failures cost."""

from functools import partial

import polars as pl
import streamlit as st

from explorer.questions.triage.ask import usual_build
from explorer.render.result import Result
from explorer.ui import controls, navigation, pickers, state, verdicts, visit, widgets

TRIAGE, TEST, WASTE = "My PR or main?", "One test", "Waste"
LINKED_STEPS = 3
WASTE_ROWS = 1_000  # the table scrolls

page = visit.view().pages.failures
top, row = st.container(), controls.row()
pipeline = pickers.pipeline(top, row, build=page.build)

question = controls.segments(row, "Question", page, "question", [TRIAGE, TEST, WASTE])
result: Result
if question == TRIAGE:
    usual = partial(usual_build, state.space(), pipeline)
    page.build = pickers.build(top, row, page.build, partial(setattr, page, "build"), usual=usual)
    result = state.ci().triage(page.build, pipeline=pipeline)
    widgets.headline(result, top)
    verdicts.answer(result)
    navigation.build_link(page.build, f"The timeline of build {page.build}")
elif question == TEST:
    test = controls.text(row, "Test", page, "test", placeholder="Its name, or a part", width=400)
    if not test:
        widgets.end(top, "Name a test, to see whether it is broken or flaky on the default branch.")
    result = state.ci().triage(pipeline=pipeline, test=test)
    widgets.headline(result, top)
    widgets.answer(result, "test")
else:
    days = controls.segments(row, "Days", page, "days", [7, 30, 90])
    result = state.ci().waste(pipeline=pipeline, days=days, top=WASTE_ROWS)
    widgets.headline(result, top)
    widgets.answer(result, "waste")
    with st.container(horizontal=True):
        for step in result.frame().filter(pl.col("kind") == "setup")["step"][:LINKED_STEPS]:
            navigation.step_link(step, "Fewer shards")
        navigation.link("spend", "All spend")
