"""The controls that change a scenario. Its TOML lives in the URL, and nowhere else."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import streamlit as st

from explorer.core.bundled import DATA
from explorer.core.changes import SPLITTERS, Retirement
from explorer.core.errors import ExplorerError
from explorer.core.names import MAX_SHARDS, display
from explorer.core.scenario import Scenario, parse, proposal_of, scenario_of
from explorer.questions.whatif.rows import said
from explorer.render.markdown import escape
from explorer.render.words import money, plural
from explorer.ui import state

MOST_CHIPS = 8

_PROBLEM = "scenario-problem"


@dataclass(frozen=True)
class Slot:
    """One of the scenarios on the page."""

    key: str  # in the URL
    text: str

    def read(self) -> Scenario:
        return parse(self.text, f"Scenario {self.key.upper()}")

    def put(self, make: Callable[[], Scenario]) -> None:
        """For a widget's callback, which has no place on the page to show an error."""
        try:
            st.query_params[self.key] = make().toml() or "\n"
        except ExplorerError as error:
            st.session_state[_PROBLEM] = str(error)


def show_problem() -> None:
    if problem := st.session_state.pop(_PROBLEM, None):
        st.error(escape(problem))


def chips(slot: Slot) -> None:
    """A button for each entry, which takes it out."""
    entries = list(_entries(slot.read()))
    many = len(entries) > MOST_CHIPS
    place = st.expander(plural(len(entries), "change")) if many else st.container()
    with place, st.container(horizontal=True, gap="small"):
        for index, (label, without) in enumerate(entries):
            st.button(
                escape(label),
                key=f"undo-{index}",
                icon=":material/close:",
                help="Take this change out",
                on_click=slot.put,
                args=(without,),
            )


def _entries(scenario: Scenario) -> Iterator[tuple[str, Callable[[], Scenario]]]:
    own = proposal_of(scenario)

    def without(field: str, key: str | int) -> Scenario:
        if isinstance(key, int):
            return scenario_of(replace(own, changes=own.changes[:key] + own.changes[key + 1 :]))
        kept = {queue: value for queue, value in getattr(own, field).items() if queue != key}
        return scenario_of(replace(own, **{field: kept}))  # type: ignore[arg-type]

    for queue, count in own.agents.items():
        yield f"{queue}: {plural(count, 'agent')}", partial(without, "agents", queue)
    for queue, rate in own.prices.items():
        yield f"{queue}: {money(rate)} an hour", partial(without, "prices", queue)
    for index, change in enumerate(own.changes):
        if isinstance(change, Retirement):
            label = f"{change.queue}: retired" + f", to {change.move_to}" * bool(change.move_to)
        else:
            label = f"{display(change.step)}: {said(change)}"
        yield label, partial(without, "changes", index)


def step_form(slot: Slot, steps: list[str], queues: list[str]) -> None:
    def add() -> Scenario:
        scenario, step, form = _without_step(slot.read(), st.session_state["new-step"]), *_form()
        if form["remove"]:
            return scenario.remove(step, from_queue=form["from"])
        if not (form["shards"] or form["queue"] or form["tests"].strip()):
            raise ExplorerError("Give the step a shard count, a queue or tests to drop.")
        if form["shards"]:
            how = {"splitter": form["splitter"], "from_queue": form["from"]}
            scenario = scenario.shard(step, form["shards"], **how)
        if form["queue"]:
            scenario = scenario.move(step, form["queue"], from_queue=form["from"])
        if tests := [line for line in form["tests"].splitlines() if line.strip()]:
            scenario = scenario.drop_tests(step, *tests, from_queue=form["from"])
        return scenario

    with st.form("step-form", border=False, clear_on_submit=True):
        st.selectbox("Step", steps, key="new-step")
        left, right = st.columns(2)
        left.number_input("Shards", 1, MAX_SHARDS, None, placeholder="As today", key="new-shards")
        right.selectbox("Splitter", SPLITTERS, None, placeholder="The best", key="new-splitter")
        left.selectbox("Move to", queues, None, placeholder="Stay", key="new-queue")
        right.selectbox("Only where it is on", queues, None, placeholder="Any", key="new-from")
        st.text_area("Drop tests, files or folders, one a line", height=68, key="new-tests")
        st.checkbox("Remove the step", key="new-remove")
        st.form_submit_button("Change the step", type="primary", on_click=slot.put, args=(add,))


def _form() -> tuple[str, dict[str, Any]]:
    fields = ("shards", "splitter", "queue", "from", "tests", "remove")
    return st.session_state["new-step"], {name: st.session_state[f"new-{name}"] for name in fields}


def _without_step(scenario: Scenario, step: str) -> Scenario:
    """Less what the form is about to say anew, which would be a contradiction."""
    own, form = proposal_of(scenario), _form()[1]
    kept = [
        change
        for change in own.changes
        if isinstance(change, Retirement)
        or (change.step, change.from_queue) != (step, form["from"])
        or not (
            form["remove"]
            or change.remove
            or (change.shards and form["shards"])
            or (change.queue and form["queue"])
        )
    ]
    return scenario_of(replace(own, changes=tuple(kept)))


def queue_form(slot: Slot, queues: list[str], peaks: dict[str, int]) -> None:
    queue = st.selectbox("Queue", queues, key="queue-name")

    def add() -> Scenario:
        scenario, form = slot.read(), st.session_state
        if form["queue-agents"]:
            scenario = scenario.agents(queue, form["queue-agents"])
        if form["queue-price"] is not None:
            scenario = scenario.price(queue, form["queue-price"])
        if form["queue-retire"] or form["queue-to"]:
            scenario = scenario.retire(queue, form["queue-to"])
        return scenario

    with st.form("queue-form", border=False, clear_on_submit=True):
        left, right = st.columns(2)
        peak = f"Peak: {peaks[queue]}" if queue in peaks else "No limit"
        left.number_input("Agents", 1, 100_000, None, placeholder=peak, key="queue-agents")
        price = money(state.space().prices().of(queue).usd_per_hour)
        right.number_input("Dollars an hour", 0.0, 1e6, None, placeholder=price, key="queue-price")
        st.checkbox("Retire the queue", key="queue-retire")
        st.selectbox("Its steps move to", queues, None, placeholder="Nowhere", key="queue-to")
        st.form_submit_button("Change the queue", type="primary", on_click=slot.put, args=(add,))


def toml_form(slot: Slot) -> None:
    box = f"toml-{hash(slot)}"

    def typed() -> None:
        st.query_params[slot.key] = st.session_state[box] or "\n"

    def uploaded() -> Scenario:
        file = st.session_state["toml-file"]
        try:
            return parse(file.getvalue().decode("utf-8-sig"), file.name) if file else slot.read()
        except UnicodeDecodeError:
            raise ExplorerError(f"{file.name}: not UTF-8 text. Save it as UTF-8.") from None

    with st.form("toml-form", border=False):
        st.text_area("The scenario as TOML", slot.text, height=240, key=box)
        st.form_submit_button("Apply", type="primary", on_click=typed)
    st.download_button(
        "Save scenario.toml",
        slot.text,
        "scenario.toml",
        icon=":material/download:",
        on_click="ignore",
    )
    st.file_uploader(
        "Load a file",
        "toml",
        key="toml-file",
        max_upload_size=1,
        on_change=slot.put,
        args=(uploaded,),
    )


def examples(slot: Slot) -> None:
    for path in sorted((DATA / "scenarios").glob("*.toml")):
        example = Scenario.load(path)
        title = escape(proposal_of(example).title or path.stem)
        st.button(title, type="tertiary", on_click=slot.put, args=(partial(Scenario.load, path),))
