"""What a change to the pipeline's definition adds, removes and costs."""

from contextlib import suppress
from typing import Any

import streamlit as st

from explorer import Explorer, ExplorerError, Result
from explorer.questions.definitions import outline
from explorer.ui import definitions, navigation, pickers, stores, typed, visit, widgets
from explorer.ui.definitions import DEMOS

LINKED_STEPS = 3

space, page, head = stores.space(), visit.view().pages.pipeline, widgets.Head()


def is_demo(name: str) -> bool:
    return any(name in pair for pair in DEMOS.values())


def named(field: str, label: str, usual: str | None) -> str:
    if stores.is_read_only():  # a visitor must not name a path on the server
        return ""
    kinds = "A folder such as .github/workflows, a pipeline.yml, or a git revision."
    return head.text(field, label, placeholder=usual, help=kinds, width=200)


def pair(before: str, after: str | None) -> tuple[str, str]:
    """The two definitions to compare. The arguments stand in for empty fields."""
    old, new = named("old", "Before", before), named("new", "After", after)
    if is_demo(before) and bool(old) != bool(new) and not is_demo(old or new):
        head.end(f"Fill in {'After' if old else 'Before'} too, to compare the two.")
    if not (after := new or after):
        head.end("Fill in After with the changed definition, to compare the two.")
    return old or before, after


def trigger(definition: str) -> dict[str, Any]:
    """The keywords of `diff` or `steps`. Workflows start on events; other pipelines do not."""
    if events := outline(definition).events:
        event = head.optional("event", "Event", events, placeholder="The most usual", width=180)
        files = head.text("changed", "Changed files", placeholder="Any", width=240)
        return {"event": event, "changed": typed.words(files)}

    kinds = ["nightly", "run-all", "changed files", "only"]
    if page.show == "change":
        kinds.insert(0, "standard set")
    elif page.trigger == "standard set":
        page.trigger = ""
    kind = head.select("trigger", "Trigger", kinds, width=160)
    if kind not in ("changed files", "only"):
        return {"nightly": kind == "nightly", "run_all": kind == "run-all"}
    name, label = ("only", "Keys") if kind == "only" else ("changed", "Files")
    return {name: typed.words(head.text(name, label, placeholder="with commas between", width=240))}


def links(data: dict[str, Any]) -> None:
    rows = data.get("rows") or sorted(
        data.get("steps", ()), key=lambda each: -(each["wall_seconds"] or 0)
    )
    steps = [(each.get("pipeline") or data["pipeline"], each.get("step")) for each in rows]
    linked = [
        (pipeline, step)
        for pipeline, step in dict.fromkeys(steps)
        if pipeline in space.pipeline_names() and step in pickers.steps(pipeline)
    ]
    with st.container(horizontal=True):
        for pipeline, step in linked[:LINKED_STEPS]:
            navigation.step_link(step, pipeline=pipeline)
        navigation.link("spend", "Where the money goes", data["pipeline"])


if own := definitions.own():
    before, after = own
    current = after or before
else:
    page.example = page.example or definitions.demo_service()
    before, after = DEMOS[head.select("example", "Example", list(DEMOS), width=160)]
    current = before

views = {"change": "A change", "steps": "What runs", "paths": "Costly paths", "audit": "Audit"}
if after is None and stores.is_read_only():
    del views["change"]
    st.caption("This app is read-only and has one definition, so it cannot show a change to it.")
views["enroll"] = "Enroll"
with suppress(ExplorerError):  # the page meets it again, once its controls are drawn
    if not outline(current if stores.is_read_only() else page.new or current).can_enroll:
        del views["enroll"]
page.show = page.show or ("change" if after else "steps")
shown = head.segments("show", "Show", views)

if shown == "change":
    old, new = pair(before, after)
else:
    old = new = named("new", "Definition", current) or current
is_borrowed = is_demo(new) and not space.is_synthetic()
ci = Explorer(stores.demo() if is_borrowed else space)
result: Result
if shown == "enroll":
    chosen = head.text("steps", "Steps", placeholder="All that would gain", width=280)
    result = ci.enroll(*typed.words(chosen), definition=new)
elif shown == "change":
    result = ci.diff(old, new, **trigger(new))
elif shown == "steps":
    result = ci.steps(new, **trigger(new))
else:
    result = ci.paths(new) if shown == "paths" else ci.audit(new)

if is_borrowed:
    how = "Name your own above to price them from your store."
    if stores.is_read_only():
        how = "Whoever starts the app can give it the team's own."
    widgets.message("info", f"These are the demo's definitions and builds. {how}")
head.answer(result, f"pipeline-{shown}")
if result.pipeline and not is_borrowed:
    links(result.to_dict())
