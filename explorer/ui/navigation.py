"""The pages, and links from one question to the next."""

from pathlib import Path

import streamlit as st
from streamlit.navigation.page import StreamlitPage

from explorer.render.markdown import escape
from explorer.render.style import label as short_name

_VIEWS = Path(__file__).parent / "views"

TITLES = {
    "shards": "Shards and queues",
    "spend": "Spend",
    "build": "Build",
    "scenario": "Scenario",
    "pipeline": "Pipeline",
    "failures": "Failures",
    "accuracy": "Accuracy",
    "data": "Data",
}


def pages() -> list[StreamlitPage]:
    return [page(name) for name in TITLES]


def page(name: str) -> StreamlitPage:
    return st.Page(_VIEWS / f"{name}.py", title=TITLES[name], default=name == "shards")


def link(name: str, label: str, **state: str) -> None:
    """A link to another page, opened on the widget values in `state`."""
    st.page_link(
        page(name), label=escape(label), icon=":material/arrow_forward:", query_params=state
    )


def step_link(pipeline: str, step: str, lead_in: str = "What if") -> None:
    """A link to a step's shards and queues."""
    link("shards", f"{lead_in}: {short_name(step, most=80)}", pipeline=pipeline, step=step)
