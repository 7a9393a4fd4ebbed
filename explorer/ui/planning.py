"""The parts of the shards page that need test timings."""

from dataclasses import dataclass

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from explorer import ExplorerError
from explorer.questions.catalog import SPLITTERS, UNITS
from explorer.questions.drop.ask import costliest_tests
from explorer.render.markdown import escape
from explorer.render.result import Result, view_of
from explorer.ui import state, widgets

MOST_CHOICES = 300
OPTIONS, PLAN, DROP = "Options", "Plan and splitters", "Drop tests"


@dataclass(frozen=True)
class Asked:
    step: str
    pipeline: str
    from_queue: str | None
    setup: str | None
    splitter: str | None
    unit: str | None


def splitter(where: DeltaGenerator) -> str | None:
    """None while it is the default, which leaves partial timings unused."""
    chosen = where.selectbox("Splitter", SPLITTERS, key="splitter", bind="query-params", width=140)
    return None if chosen == "optimal" else chosen


def unit() -> str | None:
    chosen = st.selectbox("What the splitter moves", UNITS[::-1], key="unit", bind="query-params")
    return None if chosen == "test" else chosen


def forget() -> None:
    """One step's tests are not another's."""
    if st.session_state.get("drop"):
        st.session_state["drop"] = []


def answer(asked: Asked, result: Result, shards: int) -> None:
    """As widgets.answer, with a choice of what stands below the charts. Only that is worked out."""
    widgets.picture(result, "shards")
    opened = st.segmented_control(
        "Details",
        (OPTIONS, PLAN, DROP),
        default=OPTIONS,
        required=True,
        label_visibility="collapsed",
        key="panel",
        bind="query-params",
    )
    try:
        if opened == PLAN:
            _plan(asked, shards)
        elif opened == DROP:
            _drop(asked)
        else:
            widgets.table(view_of(result).tables[0])
            widgets.notes(result)
    except ExplorerError as error:
        st.error(escape(str(error)))


def _plan(asked: Asked, shards: int) -> None:
    plan = state.ci().plan(
        asked.step,
        shards=shards,
        pipeline=asked.pipeline,
        from_queue=asked.from_queue,
        setup=asked.setup,
        splitter=asked.splitter,
        unit=asked.unit,
    )
    st.markdown(f"**{escape(plan.headline)}**")
    for table in reversed(view_of(plan).tables):
        widgets.table(table)
    widgets.share(plan, "plan")
    if asked.splitter != "even":
        st.download_button(
            "Download plan.json",
            plan.json,
            "plan.json",
            "application/json",
            on_click="ignore",
            icon=":material/download:",
        )
        st.caption("Each job then runs `pytest --ci-plan=plan.json`.")


def _drop(asked: Asked) -> None:
    choices = costliest_tests(
        state.space(), asked.step, asked.pipeline, asked.from_queue, MOST_CHOICES
    )
    picked = st.multiselect(
        "Tests, files, folders or commands to drop",
        choices,
        placeholder="The longest test, until you choose or type others",
        accept_new_options=True,
        key="drop",
        bind="query-params",
    )
    longest = [name for name in choices if "::" in name][:1] or choices[:1]
    dropped = state.ci().drop(
        asked.step,
        picked or longest,
        pipeline=asked.pipeline,
        from_queue=asked.from_queue,
        setup=asked.setup,
    )
    st.markdown(f"**{escape(dropped.headline)}**")
    widgets.answer(dropped, "drop")
