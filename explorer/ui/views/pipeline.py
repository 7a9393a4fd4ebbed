"""What a change to the pipeline's definition adds, removes and costs."""

from typing import Any

import streamlit as st

import explorer
from explorer.api import Explorer
from explorer.questions.definitions import nearby
from explorer.questions.shards.ask import ranked_steps
from explorer.ui import navigation, state, widgets

DEMO = ("demo:before", "demo:after")
LINKED_STEPS = 3


@st.cache_resource(show_spinner="Generating the demo")
def _demo() -> Explorer:
    return explorer.demo()


def _words(text: str) -> list[str]:
    return [word.strip() for word in text.split(",") if word.strip()]


top = st.container()
controls = widgets.control_row()
view = controls.segmented_control(
    "Show",
    ["change", "steps", "paths", "audit", "enroll"],
    default="change",
    required=True,
    key="show",
    bind="query-params",
)

space = state.space()
old, new = DEMO
if not state.is_read_only():  # a visitor must not name a path on the server
    old, new = (None if space.is_demo else nearby()) or DEMO
    forms = "A folder, a pipeline.yml, or a git revision such as origin/main."
    box: dict[str, Any] = {"help": forms, "bind": "query-params", "width": 200}
    if view == "change":
        old = controls.text_input("Before", placeholder=old, key="old", **box).strip() or old
    label = "After" if view == "change" else "Definition"
    usual = old if new in DEMO and view != "change" else new
    new = controls.text_input(label, placeholder=usual, key="new", **box).strip() or usual
elif view != "change":
    new = old

trigger: dict[str, Any] = {}
if view in ("change", "steps"):
    kinds = ["nightly", "run-all", "changed files", "only"]
    if view == "change":
        kinds.insert(0, "standard set")
    kind = controls.selectbox("Trigger", kinds, key="trigger", bind="query-params", width=160)
    trigger = {"nightly": kind == "nightly", "run_all": kind == "run-all"}
    if kind in ("changed files", "only"):
        name, label = ("only", "Keys") if kind == "only" else ("changed", "Files")
        typed = controls.text_input(
            label, placeholder="with commas between", key=name, bind="query-params", width=240
        )
        trigger[name] = _words(typed)

is_demo = new in DEMO
ci = _demo() if is_demo and not space.is_synthetic() else state.ci()
if view == "enroll":
    typed = controls.text_input(
        "Steps", placeholder="All that would gain", key="steps", bind="query-params", width=280
    )
    result = ci.enroll(*_words(typed), definition=new)
elif view == "change":
    result = ci.diff(old, new, **trigger)
elif view == "steps":
    result = ci.steps(new, **trigger)
else:
    result = ci.paths(new) if view == "paths" else ci.audit(new)

widgets.headline(result, top)
if is_demo and not space.is_synthetic():
    how = "" if state.is_read_only() else " Name your own above to price them from your store."
    st.info(f"These are the demo's definitions and builds.{how}", icon=":material/info:")
widgets.answer(result, f"pipeline-{view}")

data = result.to_dict()
if data["pipeline"] and (not is_demo or space.is_synthetic()):
    known = set(ranked_steps(space, data["pipeline"]))
    rows = data.get("rows") or sorted(
        data.get("steps", ()), key=lambda r: -(r["wall_seconds"] or 0)
    )
    steps = [row["step"] for row in rows if row.get("step") in known]
    with st.container(horizontal=True):
        for step in steps[:LINKED_STEPS]:
            navigation.step_link(data["pipeline"], step)
        navigation.link("spend", "Where the money goes", pipeline=data["pipeline"])
