"""Whose failure it is, and what failures cost."""

from contextlib import suppress

import polars as pl
import streamlit as st

from explorer import ExplorerError
from explorer.questions.triage.ask import latest_builds, usual_build
from explorer.questions.waste.ask import USUAL_DAYS
from explorer.render.markdown import escape
from explorer.render.result import view_of
from explorer.ui import navigation, state, verdicts, widgets

TRIAGE, WASTE = "My PR or main?", "Waste"
LINKED_STEPS = 3

top = st.container()
controls = widgets.control_row()
pipeline = widgets.pipeline(controls)
question = controls.segmented_control(
    "Question",
    [TRIAGE, WASTE],
    default=TRIAGE,
    required=True,
    key="question",
    bind="query-params",
)

if question == TRIAGE:
    space = state.space()
    latest = latest_builds(space, pipeline)
    usual = usual_build(space, pipeline)
    listed = [usual, *latest.filter("failed")["build"], *latest["build"]]
    # A link may name a build that is older than those listed.
    if linked := st.query_params.get("build"):
        with suppress(ExplorerError):
            listed.append(space.build(linked, pipeline)[1])
    build = controls.selectbox(
        "Build", list(dict.fromkeys(listed)), key="build", bind="query-params", width=180
    )
    result = state.ci().triage(build, pipeline=pipeline)
    widgets.headline(result, top)
    controls.caption(escape(view_of(result).subject), width="content")
    verdicts.answer(result)
    navigation.link("build", f"The timeline of build {build}", pipeline=pipeline, build=build)
else:
    days = controls.segmented_control(
        "Days",
        [7, 30, USUAL_DAYS],
        default=USUAL_DAYS,
        required=True,
        key="days",
        bind="query-params",
    )
    result = state.ci().waste(pipeline=pipeline, days=days)
    widgets.headline(result, top)
    widgets.answer(result, "waste")
    with st.container(horizontal=True):
        for step in result.frame().filter(pl.col("kind") == "setup")["step"][:LINKED_STEPS]:
            navigation.step_link(pipeline, step, "Fewer shards")
        navigation.link("spend", "All spend", pipeline=pipeline)
