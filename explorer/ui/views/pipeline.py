"""What a change to the pipeline's definition adds, removes and costs."""

import streamlit as st

from explorer.questions import catalog
from explorer.ui import controls, definitions, navigation, state, visit, widgets

VIEWS = {
    "change": "A change",
    "steps": "What runs",
    "paths": "Costly paths",
    "audit": "Audit",
    "enroll": "Enroll",
}
LINKED_STEPS = 3


space, page = state.space(), visit.view().pages.pipeline
top, row = st.container(), controls.row()
usual = definitions.usual(row)
views = dict(VIEWS)
if usual.after is None and state.is_read_only():
    del views["change"]
page.show = page.show or ("change" if usual.after else "steps")
shown = controls.segments(row, "Show", page, "show", views)

if shown == "change":
    old, new = definitions.pair(top, row, usual)
else:
    old = new = definitions.single(row, usual)

trigger = definitions.trigger(row, new, shown == "change") if shown in ("change", "steps") else {}

is_borrowed = definitions.is_demo(new) and not space.is_synthetic()
ci = state.demo() if is_borrowed else state.ci()
if shown == "enroll":
    typed = controls.text(row, "Steps", page, "steps", placeholder="All that would gain", width=280)
    result = ci.enroll(*definitions.words(typed), definition=new)
elif shown == "change":
    result = ci.diff(old, new, **trigger)
elif shown == "steps":
    result = ci.steps(new, **trigger)
else:
    result = ci.paths(new) if shown == "paths" else ci.audit(new)

widgets.headline(result, top)
if is_borrowed:
    how = "Name your own above to price them from your store."
    if state.is_read_only():
        how = "Whoever starts the app can give it the team's own."
    st.info(f"These are the demo's definitions and builds. {how}", icon=":material/info:")
widgets.answer(result, f"pipeline-{shown}")

data = result.to_dict()
if data["pipeline"] and not is_borrowed:
    rows = data.get("rows") or sorted(
        data.get("steps", ()), key=lambda each: -(each["wall_seconds"] or 0)
    )
    named = [(each.get("pipeline") or data["pipeline"], each.get("step")) for each in rows]
    linked = [
        (pipeline, step)
        for pipeline, step in dict.fromkeys(named)
        if pipeline in space.pipeline_names() and step in catalog.predictable_steps(space, pipeline)
    ]
    with st.container(horizontal=True):
        for pipeline, step in linked[:LINKED_STEPS]:
            navigation.step_link(step, pipeline=pipeline)
        navigation.link("spend", "Where the money goes", navigation.draft(data["pipeline"]))
