"""One build's timeline: waits, retries and the critical path."""

from contextlib import suppress
from functools import partial

import streamlit as st

from explorer import ExplorerError
from explorer.questions.build import build_names
from explorer.ui import basket, definitions, follow_ups, navigation, pickers, stores, visit, widgets
from explorer.ui.view_state import FailuresPage

page, head = visit.view().pages.build, widgets.Head()
pipeline = pickers.pipeline(head, build=page.build)
if not (names := build_names(stores.space(), pipeline)):
    head.end("No build of this pipeline has a finished job yet.")
choose = partial(setattr, page, "build")
build = page.build = pickers.build(head, page.build, choose, usual=lambda: names[0])

definition = definitions.given_for(pipeline)
ask = partial(stores.ci().build, build, pipeline=pipeline, definition=definition)
observed = ask()
peaks = observed.suggested_agents
queue = head.optional("queue", "Limit the agents of", [*peaks], placeholder="No queue", width=220)
peak = f"{peaks[queue]}, its peak" if queue else "As observed"
count = head.whole("agents", "Agents", 100_000, placeholder=peak, disabled=not queue, width=170)
has_manual = any(job.manual for job in observed.rows)
manual = has_manual and head.toggle("manual", "Draw manual retries")
agents = {queue: count or peaks[queue]} if queue else {}
result = ask(agents=agents, manual=manual) if agents or manual else observed
with head.answer(result, f"build-{build}"):
    if queue:
        limit = queue, agents[queue]
        follow_ups.add_to_scenario(lambda own: basket.on_build(own.agents(*limit), build))

longest = max(result.critical_path, key=lambda job: job.bar.end - job.bar.runnable).step
with st.container(horizontal=True):
    if longest in pickers.steps(pipeline):
        navigation.step_link(longest)
    with suppress(ExplorerError):  # no scenario is free for this pipeline
        trying = basket.on_build(basket.own(), build)
        navigation.link("scenario", "Try changes on this build", scenario=trying)
    if any(job.state in ("failed", "timed_out") for job in observed.rows):
        navigation.link("failures", "Why did it fail?", **vars(FailuresPage(build=build)))
