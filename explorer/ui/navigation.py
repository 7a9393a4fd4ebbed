"""The pages, and links from one question to the next."""

from copy import deepcopy
from pathlib import Path
from typing import Any

import streamlit as st
from streamlit.navigation.page import StreamlitPage

from explorer import Scenario
from explorer.render.markdown import escape
from explorer.render.style import label as short_name
from explorer.ui import basket, visit
from explorer.ui.view_state import BuildPage, encode

_VIEWS = Path(__file__).parent / "views"

TITLES = {
    "shards": "Shards and queues",
    "advice": "Advice",
    "spend": "Spend",
    "fleet": "Fleet",
    "build": "Build",
    "scenario": "Scenario",
    "pipeline": "Pipeline",
    "failures": "Failures",
    "accuracy": "Accuracy",
    "data": "Data",
}
HOME = "shards"


def page(name: str) -> StreamlitPage:
    return st.Page(_VIEWS / f"{name}.py", title=TITLES[name], default=name == HOME)


def link(
    name: str, label: str, pipeline: str = "", scenario: Scenario | None = None, **chosen: Any
) -> None:
    """A link to a page. It takes the whole state along, with what is given here changed.

    `chosen` are choices on that page, and `scenario` takes the open one's place.
    """
    view = deepcopy(visit.view())
    if pipeline and pipeline != view.pipeline:
        view.switch_pipeline(pipeline)
    vars(getattr(view.pages, name)).update(chosen)
    if scenario:
        basket.put(scenario, view=view)
    query = encode(view, name)
    st.page_link(
        page(name), label=escape(label), icon=":material/arrow_forward:", query_params=query
    )


def step_link(step: str, lead_in: str = "What if", pipeline: str = "") -> None:
    """A link to a step's shards and queues."""
    link("shards", f"{lead_in}: {short_name(step, most=80)}", pipeline, step=step)


def build_link(build: str, label: str) -> None:
    link("build", label, **vars(BuildPage(build)))
