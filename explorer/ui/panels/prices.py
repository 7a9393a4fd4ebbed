"""Editing the price book."""

import polars as pl
import streamlit as st

from explorer.questions import price_edits
from explorer.ui import state

_NUMBER = st.column_config.NumberColumn
_COLUMNS = {
    "queue": st.column_config.TextColumn("Queue"),
    "usd_per_hour": _NUMBER("Dollars an hour", min_value=0, step=0.0001, format="$%.4f"),
    "devices": _NUMBER("Devices", min_value=1, step=1),
    "vendor": st.column_config.TextColumn("Vendor"),
    "agents": _NUMBER("Agents", min_value=1, step=1, help="A limit, for whole-build what-ifs"),
    "round_up_seconds": _NUMBER("Billing unit in seconds", min_value=0),
}


def show() -> None:
    space, locked = state.space(), state.is_read_only()
    before = price_edits.table(space)
    edited = st.data_editor(
        before,
        column_config=_COLUMNS,
        disabled=True if locked else ["queue"],
        hide_index=True,
        placeholder="",
    )
    st.caption(
        "A queue with no price is unpriced, never free. A blank cell takes the built-in value. "
        "Saved edits stay in the store; a --prices file overrides them."
    )
    assumed = st.number_input(
        "Dollars an hour to assume for each unpriced device, only to rank options",
        min_value=0.0,
        value=space.prices().assumed_usd_per_hour,
        disabled=locked,
        width=460,
    )
    row = st.container(horizontal=True)
    if not locked and row.button("Save prices", type="primary"):
        price_edits.save(space, before, pl.DataFrame(edited), assumed)
        st.session_state["data-note"] = "Saved the prices."
        st.rerun()
    row.download_button(
        "Download as TOML", price_edits.as_toml(space), "prices.toml", on_click="ignore"
    )
