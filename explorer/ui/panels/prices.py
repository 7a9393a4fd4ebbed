"""The price book, and a form to change it."""

import streamlit as st

from explorer.questions import catalog, price_edits
from explorer.ui import controls, price_form, state, tables, visit
from explorer.ui.forms import Form


def show() -> None:
    space, page = state.space(), visit.view().pages.data
    listed = price_edits.listed_queues(space)
    if state.is_read_only():
        tables.show(price_edits.table(space, listed))
    else:
        _editor(listed)
        tables.show(
            price_edits.table(space, listed), lambda row: setattr(page, "queue", listed[row])
        )
    st.caption(
        "A queue with no price is unpriced, never free. What is saved here goes before the "
        "built-in values, and the app's prices file before both."
    )
    if not state.is_read_only():
        _assumed_price()
    st.download_button(
        "Download as TOML",
        lambda: price_edits.as_toml(space),
        "prices.toml",
        on_click="ignore",
        icon=":material/download:",
    )


def _editor(listed: list[str]) -> None:
    space, page, row = state.space(), visit.view().pages.data, controls.row()
    page.queue = catalog.spelled_queue(space, page.queue or listed[0])
    queue = controls.select(
        row,
        "Queue: choose one, or type a new name",
        page,
        "queue",
        list(dict.fromkeys([*listed, *catalog.queues(space, first=listed), page.queue])),
        accept_new_options=True,
        width=380,
    )
    if queue in space.saved_prices().queues:
        row.button("Forget what was saved for it", on_click=visit.action(_forget, queue))
    price_form.show(queue)


def _forget(queue: str) -> None:
    price_edits.forget(state.own_space(), queue)
    price_form.saved(f"Forgot what was saved for {queue}")


def _assumed_price() -> None:
    space, form = state.space(), Form("assumed-price")

    def save() -> None:
        price_edits.save_assumed(state.own_space(), form["price"])
        price_form.saved("Saved the assumed price")

    with st.form(form.key, border=False), controls.row():
        st.number_input(
            "Dollars an hour to assume for each unpriced device, only to rank options",
            0.0,
            1e6,
            None,
            placeholder=price_edits.as_text(space.prices().assumed_usd_per_hour),
            key=form.field("price"),
            width=480,
        )
        form.submit_button("Save the assumed price", save)
