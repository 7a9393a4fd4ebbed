"""The shards page. A slider reruns it, and Streamlit reads a page's own file again on each run."""

from collections import Counter
from functools import partial

import streamlit as st

from explorer import Scenario
from explorer.core.changes import Change, StepChange
from explorer.core.errors import ExplorerError
from explorer.core.names import UNKNOWN_QUEUE, display
from explorer.questions import drop, one_step, plan
from explorer.questions.predictors import timed_steps
from explorer.render.result import Result
from explorer.ui import (
    basket,
    follow_ups,
    navigation,
    pickers,
    prices,
    step_options,
    stores,
    tables,
    typed,
    visit,
    widgets,
)
from explorer.ui.controls import Controls
from explorer.ui.view_state import StepOptions

MOST_SHARDS = 16
MOST_CHOICES = 300
BUDGET = "Wall-time budget"
PANELS = OPTIONS, PLAN, DROP = "Options", "Plan and splitters", "Drop tests"


def show() -> None:
    space, page, head = stores.space(), visit.view().pages.shards, widgets.Head()
    pipeline = pickers.pipeline(head, step=page.step)
    step, options = _pick_step(head)
    is_timed = step in timed_steps(space, pipeline)
    Controls(head.box, options).slider("shards", "Shards", MOST_SHARDS, "Best", width=135)
    head.minutes("budget", BUDGET, placeholder="such as 20", width=170)
    with head.box:
        step_options.popovers(options, is_timed)
    step_options.chips(options)
    for queue in filter(None, [*options.queue, options.on]):
        if not pickers.known_queue(queue):
            _add_queue(head, queue)

    # The controls below the charts come first, since what they hold may be refused.
    above, panel = st.container(), OPTIONS
    if is_timed:
        tabs = Controls(st.container())
        panel = tabs.segments("panel", "Details", PANELS, label_visibility="collapsed")
    dropped = _tests_to_drop(step, options) if panel == DROP else []
    asked = step_options.keywords(options, is_timed)
    asked |= {"pipeline": pipeline, "budget": typed.seconds(page.budget, BUDGET), "compare": False}
    ask = partial(stores.ci().shards, step, **asked)
    result = ask()
    head.headline(result)
    with above, widgets.picture(result, "shards"):
        if space.step_index().has_jobs(pipeline, step):
            _scenario_buttons(step, result.scenario_change)
            follow_ups.record(ask)
        queues = result.shown.queue, result.today.queue
        unpriced = [q for q in queues if q != UNKNOWN_QUEUE and not space.prices().is_priced(q)]
        if unpriced and not stores.is_read_only():
            queue = unpriced[0]
            navigation.link("data", f"Give {queue} a price", tab=prices.TAB, queue=queue)

    with widgets.section():
        if panel == PLAN:
            _plan(result, options)
        elif panel == DROP:
            loss = space.answer(drop.of_shown, result, dropped)
            widgets.lead(loss)
            widgets.picture(loss, "drop")
            widgets.details(loss)
        else:
            widgets.details(result)


def _pick_step(head: widgets.Head) -> tuple[str, StepOptions]:
    """A step that is filled in or respelled keeps the options that its link came with."""
    view = visit.view()
    page, steps = view.pages.shards, pickers.steps(view.pipeline)
    step = pickers.known_step(page.step)
    if page.step and not step:
        view.options.pop(page.step, None)
        page.step = ""
    if not (step or steps):
        head.end("No step of this pipeline has a complete, passed run yet.")
    options = view.options.pop(page.step, StepOptions())
    page.step = step or steps[0]
    view.options[page.step] = options
    offered = steps if page.step in steps else [page.step, *steps]
    return head.select("step", "Step", offered, width=255), options


def _add_queue(head: widgets.Head, queue: str) -> None:
    if stores.is_read_only():
        head.end(f'No queue "{queue}" is known, and this app cannot add one.')
    prices.form(queue)
    head.end(f'"{queue}" is a new queue. Give its price and its cores to compare it.')


def _scenario_buttons(step: str, change: StepChange) -> None:
    held = basket.read().changes if basket.size() else ()
    replaces = any(isinstance(each, StepChange) and each.step == step for each in held)
    follow_ups.add_to_scenario(partial(_with_option, change=change), replaces=replaces)
    follow_ups.patch(lambda: _with_option(Scenario(pipeline=visit.view().pipeline), change))


def _plan(result: Result, options: StepOptions) -> None:
    planned = stores.space().answer(plan.of_shown, result)
    widgets.lead(planned)
    for table in reversed(planned.view.tables):
        tables.show(table)
    buttons = widgets.share(planned, "plan")
    if options.splitter != "even":
        with buttons:
            widgets.download("Download plan.json", planned.json, "plan.json")
        if any(".py" in test for test in _costliest(result.step, options)):
            st.caption("Each job then runs `pytest --ci-plan=plan.json`.")


def _costliest(step: str, options: StepOptions) -> list[str]:
    """The step's commands, files and tests, those that take longest first."""
    space, pipeline = stores.space(), visit.view().pipeline
    predictor, change = one_step.asked(space, step, pipeline, options.from_queue, None)
    fit = predictor.baseline_for(change).fit

    def rank() -> list[str]:
        seconds: Counter[str] = Counter()
        for case in fit.suite.cases if fit else ():
            seconds.update(dict.fromkeys({case.command, case.file, case.id} - {""}, case.seconds))
        return sorted(seconds, key=lambda name: (-seconds[name], name))[:MOST_CHOICES]

    return space.remember(("costliest tests", fit), rank)


def _tests_to_drop(step: str, options: StepOptions) -> list[str]:
    choices, tried = _costliest(step, options), Controls(st.container(), options)
    label, hint = "Tests, files, folders or commands to drop", "Choose some, or type a pattern"
    if picked := tried.several("drop", label, choices, placeholder=hint, accept_new_options=True):
        return picked
    st.caption("Nothing is dropped yet. This is what dropping the longest test would do.")
    return [name for name in choices if "::" in name][:1] or choices[:1]


def _with_option(scenario: Scenario, change: StepChange) -> Scenario:
    """With a whole way to run a step, in place of what it says of the step on that queue."""
    if not change.settings():
        raise ExplorerError(
            f"That is how {display(change.step)} runs today: choose a change first."
        )

    def is_kept(old: Change) -> bool:
        if not isinstance(old, StepChange) or old.step != change.step or old.on:
            return True
        return bool(change.from_queue and old.from_queue and change.from_queue != old.from_queue)

    return scenario.replace(changes=(*filter(is_kept, scenario.changes), change))
