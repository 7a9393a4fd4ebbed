"""What can be tried on the open step, and the signs that it has been."""

from typing import Any

import streamlit as st

from explorer.core.changes import MAX_SPEED, MAX_WORKERS, MIN_SPEED, SPLITTERS, UNITS
from explorer.core.durations import format_duration
from explorer.core.errors import ExplorerError
from explorer.model.step import phases
from explorer.questions import one_step
from explorer.render.markdown import escape
from explorer.render.words import listed, plural, shortened
from explorer.ui import controls, pickers, stores, typed, visit, widgets
from explorer.ui.controls import Controls
from explorer.ui.view_state import StepOptions

SETUP, TAKES = "Setup of each job", "It would take"
ROLES = ("repeats", "splits")
TRIGGERS = {"all": "All", "trunk": "Default branch", "pull-requests": "Pull requests"}


def popovers(options: StepOptions, is_timed: bool) -> None:
    for label, icon, fill in (
        ("Queues", "dns", _queues),
        ("Phases", "segment", _phases),
        ("Assumptions", "tune", lambda tried, _: _assumptions(tried, is_timed)),
    ):
        box = controls.lazy_popover(label, icon)
        if box.open:
            with box, widgets.section():
                fill(Controls(box, options), options)


def _queues(tried: Controls, options: StepOptions) -> None:
    space, view = stores.space(), visit.view()
    every = pickers.queues(first=space.queues())
    more: dict[str, Any] = {"placeholder": "Today's, and others that fit"}
    if not stores.is_read_only():
        more |= {"accept_new_options": True, "help": "Type a new name to add a queue."}
    compared = tried.several("queue", "Queues to compare", every, **more)
    offered = list(dict.fromkeys(filter(None, [*(compared or every), options.on])))
    tried.optional("on", "Queue to show", offered, placeholder="Recommended")
    ran_on = list(space.model(view.pipeline).profiles.get(view.pages.shards.step, ()))
    tried.optional("from_queue", "Today's queue", ran_on, placeholder="Where the step last ran")
    label = "Test time on other queues, as a multiple of today's"
    tried.decimal("speed", label, MIN_SPEED, MAX_SPEED, placeholder="As learned, or such as 0.8")
    Controls(tried.box).toggle("with_wait", "Count the wait on every queue")


def _phases(tried: Controls, options: StepOptions) -> None:
    view = visit.view()
    predictor, change = one_step.asked(
        stores.space(), view.pages.shards.step, view.pipeline, options.from_queue, None
    )
    today = predictor.today(change.step, change.from_queue, None)
    times = {phases.SETUP: today.loads[0].setup_seconds} | {p.name: p.seconds for p in today.phases}
    names = {name: f"{shortened(name, 60)} ({format_duration(t)})" for name, t in times.items()}
    st.markdown("**A cache:** what if one phase took less time?")
    tried.optional("phase", "Phase", names, placeholder="None")
    tried.minutes("takes", TAKES, placeholder="such as 1")

    st.markdown("**Roles:** every shard repeats a phase, or the shards split it.")
    for phase in today.phases:
        if not phase.in_setup:
            _role(options, phase.name, names[phase.name], phase.role)


def _role(options: StepOptions, phase: str, label: str, learned: str) -> None:
    def choose(role: str) -> None:
        for each in ROLES:
            others = tuple(name for name in getattr(options, each) if name != phase)
            setattr(options, each, (*others, phase) if each == role != learned else others)

    role = next((each for each in ROLES if phase in getattr(options, each)), learned)
    bound = controls.showing(f"role-{phase}", role, choose)
    st.segmented_control(escape(label), ROLES, default=role, required=True, **bound)


def _assumptions(tried: Controls, is_timed: bool) -> None:
    Controls(tried.box).segments("trigger", "Runs to learn from", TRIGGERS)
    tried.minutes("setup", SETUP, placeholder="As learned")
    label = "Workers: tests that each job runs at once"
    tried.whole("workers", label, MAX_WORKERS, placeholder="As today")
    if is_timed:
        tried.optional("splitter", "Splitter", SPLITTERS, placeholder="The best")
        tried.optional("unit", "What it moves", UNITS, placeholder="Its usual")


def keywords(options: StepOptions, is_timed: bool) -> dict[str, Any]:
    """What has been tried, for `shards`."""
    page, takes = visit.view().pages.shards, typed.seconds(options.takes, TAKES)
    namesakes = ["from_queue", "speed", "workers", "repeats", "splits", "drop"]
    if is_timed:
        namesakes += ["splitter", "unit"]
    return {name: getattr(options, name) for name in namesakes} | {
        "queues": options.queue,
        "show_queue": options.on,
        "show_shards": options.shards,
        "setup": typed.seconds(options.setup, SETUP),
        "takes": {options.phase: takes} if options.phase and takes is not None else None,
        "with_wait": page.with_wait,
        "pull_requests": page.trigger == "pull-requests",
        "branch": _default_branch(visit.view().pipeline) if page.trigger == "trunk" else None,
    }


def _default_branch(pipeline: str) -> str | None:
    for run in reversed(stores.space().history(pipeline).runs):
        if run.trunk:
            return run.branch
    raise ExplorerError(f"Pipeline {pipeline} has no recent passed run on its default branch.")


def chips(options: StepOptions) -> None:
    """A button for each thing that a closed popover would hide, which resets it."""
    page = visit.view().pages.shards
    words = {
        "queue": f"Queues: {listed(options.queue, 3)}",
        "on": f"Shown on {options.on}",
        "from_queue": f"From {options.from_queue}",
        "speed": f"Test time elsewhere × {options.speed or 0:g}",
        "setup": f"Setup: {_with_unit(options.setup)}",
        "workers": plural(options.workers or 0, "worker"),
        "splitter": f"Splitter: {options.splitter}",
        "unit": f"Split by {options.unit}",
        "repeats": f"Repeats: {listed(options.repeats, 3)}",
        "splits": f"Splits: {listed(options.splits, 3)}",
        "drop": f"Without {listed(options.drop, 2)}",
        "takes": f"{options.phase or 'No phase chosen, which'} takes {_with_unit(options.takes)}",
        "trigger": f"Runs: {TRIGGERS.get(page.trigger, 'All').lower()}",
        "with_wait": "Wait counted",
    }
    parts = {name: options if hasattr(options, name) else page for name in words}
    chosen = [name for name, part in parts.items() if part.is_changed(name)]

    def take_out(*names: str) -> None:
        for name in names:
            parts[name].reset(name)
        if "takes" in names:
            options.phase = None

    if not chosen:
        return
    with st.container(horizontal=True, gap="small"):
        for name in chosen:
            controls.chip(shortened(words[name], 90), f"reset-{name}", take_out, name)
        if len(chosen) > 1:
            st.button("Reset all", type="tertiary", on_click=visit.action(take_out, *chosen))


def _with_unit(text: str) -> str:
    return f"{text.strip()} min" if typed.is_number(text) else text
