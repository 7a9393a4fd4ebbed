"""The controls that change a scenario. Its TOML lives in the URL, and nowhere else."""

from collections.abc import Callable
from dataclasses import dataclass

import streamlit as st

from explorer import ExplorerError, Scenario
from explorer.questions import scenario_edits
from explorer.questions.catalog import MAX_SHARDS, SPLITTERS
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
        return scenario_edits.read(self.text, f"Scenario {self.key.upper()}")

    def put(self, make: Callable[[], Scenario]) -> None:
        """For a widget's callback, which has nowhere on the page to show an error."""
        try:
            st.query_params[self.key] = make().toml() or "\n"
        except ExplorerError as error:
            st.session_state[_PROBLEM] = str(error)


def show_problem() -> None:
    if problem := st.session_state.pop(_PROBLEM, None):
        st.error(escape(problem))


def chips(slot: Slot) -> None:
    """A button for each entry, which takes it out."""
    entries = list(scenario_edits.entries(slot.read()))
    many = len(entries) > MOST_CHIPS
    box = st.expander(plural(len(entries), "change")) if many else st.container()
    with box, st.container(horizontal=True, gap="small"):
        for index, (label, without) in enumerate(entries):
            st.button(
                escape(label),
                key=f"undo-{index}",
                icon=":material/close:",
                help="Take this change out",
                on_click=slot.put,
                args=(without,),
            )


def step_form(slot: Slot, steps: list[str], queues: list[str]) -> None:
    def add() -> Scenario:
        fields = ("step", "shards", "splitter", "queue", "from", "tests", "remove")
        form = {name: st.session_state[f"new-{name}"] for name in fields}
        step = form["step"]
        scenario = scenario_edits.without_contradictions(
            slot.read(),
            step,
            form["from"],
            removes=form["remove"],
            shards=bool(form["shards"]),
            moves=bool(form["queue"]),
        )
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
        return scenario_edits.read(file.getvalue(), file.name) if file else slot.read()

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
    for title, example in scenario_edits.examples().items():
        st.button(escape(title), type="tertiary", on_click=slot.put, args=(lambda e=example: e,))
