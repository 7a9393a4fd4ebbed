"""Editing the price book."""

from dataclasses import asdict
from typing import Any

import polars as pl
import streamlit as st

from explorer.runners import price_book
from explorer.runners.prices import Price, PriceBook
from explorer.ui import state

_NUMBER = st.column_config.NumberColumn
_COLUMNS = {
    "usd_per_hour": (
        pl.Float64,
        _NUMBER("Dollars an hour", min_value=0, step=0.0001, format="$%.4f"),
    ),
    "devices": (pl.Int64, _NUMBER("Devices", min_value=1, step=1)),
    "vendor": (pl.String, st.column_config.TextColumn("Vendor")),
    "agents": (
        pl.Int64,
        _NUMBER("Agents", min_value=1, step=1, help="A limit, for whole-build what-ifs"),
    ),
    "round_up_seconds": (pl.Float64, _NUMBER("Billing unit in seconds", min_value=0)),
}


def show() -> None:
    space, locked = state.space(), state.is_read_only()
    book = space.prices()
    before = [{"queue": queue, **asdict(book.of(queue))} for queue in space.queues() or book.queues]
    kinds = {"queue": pl.String, **{name: kind for name, (kind, _) in _COLUMNS.items()}}
    edited = st.data_editor(
        pl.DataFrame(before, schema=kinds),
        column_config={"queue": "Queue", **{name: shown for name, (_, shown) in _COLUMNS.items()}},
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
        value=book.assumed_usd_per_hour,
        disabled=locked,
        width=460,
    )
    row = st.container(horizontal=True)
    if not locked and row.button("Save prices", type="primary"):
        saved = space.saved_prices()
        queues = dict(saved.queues)
        for old, new in zip(before, pl.DataFrame(edited, schema=kinds).to_dicts(), strict=True):
            if changed := {name: new[name] for name in _COLUMNS if new[name] != old[name]}:
                queues[old["queue"]] = _with(queues.get(old["queue"], Price()), changed)
        is_new = assumed != book.assumed_usd_per_hour
        space.save_prices(PriceBook(queues, assumed if is_new else saved.assumed_usd_per_hour))
        st.session_state["data-note"] = "Saved the prices."
        st.rerun()
    row.download_button("Download as TOML", price_book.dump(book), "prices.toml", on_click="ignore")


def _with(price: Price, changed: dict[str, Any]) -> Price:
    return Price(**asdict(price) | {name: None if v == "" else v for name, v in changed.items()})
