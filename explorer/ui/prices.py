"""The price book as a table, and the ways to change it."""

from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

import streamlit as st

from explorer.core.errors import ExplorerError
from explorer.core.files import decode
from explorer.core.number import Number
from explorer.model.prices import price_book
from explorer.model.prices.prices import Price, PriceBook
from explorer.render.markdown import escape
from explorer.render.view import Table
from explorer.render.words import plural
from explorer.ui import controls, pickers, stores, tables, typed, visit, widgets
from explorer.ui.forms import Form, Said

TAB = "Prices and agents"
_LABELS = {
    "usd_per_hour": "Dollars an hour",
    "usd_per_month": "Dollars an agent a month",
    "round_up_seconds": "Billing unit (s)",
    "memory_gb": "Memory in GB",
    "cores": "Cores",
    "devices": "Devices (GPUs)",
    "agents": "Agents, as a limit",
    "arch": "Architecture",
    "vendor": "Device vendor",
}


def show() -> None:
    space, page = stores.space(), visit.view().pages.data
    book, can_edit = space.prices(), not stores.is_read_only()
    own = {*space.queues(), *space.saved_prices().queues, *space.file_prices.queues}
    listed = sorted(own or book.queues, key=lambda queue: (book.is_priced(queue), queue))
    if can_edit:
        _editor(listed)
    header = ("Queue", *_LABELS.values(), "Price from")
    on_row = (lambda row: setattr(page, "queue", listed[row])) if can_edit else None
    tables.show(Table(header, list(map(_row, listed)), (0, 8, 9, 10)), on_row)
    st.caption(
        "A queue with no price is unpriced, never free. What is saved here goes before the "
        "built-in values, and the app's prices file before both."
    )
    widgets.download("Download as TOML", lambda: price_book.dump(book), "prices.toml")
    if can_edit:
        controls.toml_file("Load prices from a TOML file", load)
        _assumed_price()


def _row(queue: str) -> list[str]:
    space = stores.space()
    books = {
        "the prices file": space.file_prices,
        "saved here": space.saved_prices(),
        "built in": space.prices(),
    }
    source = next((name for name, book in books.items() if book.is_priced(queue)), "")
    price = space.prices().of(queue)
    rate, *others = (_cell(getattr(price, name)) for name in _LABELS)
    return [queue, rate or Number("unpriced"), *others, source]


def _cell(value: float | str | None) -> str:
    return value if isinstance(value, str) else Number(typed.as_text(value), value)


def _editor(listed: list[str]) -> None:
    page, row = visit.view().pages.data, controls.Controls(controls.row())
    page.queue = pickers.known_queue(page.queue or listed[0]) or page.queue.strip()
    offered = list(dict.fromkeys([*listed, *pickers.queues(first=listed), page.queue]))
    label = "Queue: choose one, or type a new name"
    queue = row.select("queue", label, offered, accept_new_options=True, width=380)
    if queue in stores.space().saved_prices().queues:
        row.box.button("Forget what was saved for it", on_click=visit.action(_forget, queue))
    form(queue)


def form(queue: str) -> None:
    """Only what is typed is saved, so an edit in another tab is never written over."""
    space = stores.space()
    now, fixed = space.prices().of(queue), space.file_prices.queues.get(queue, Price())

    def save(said: Said) -> None:
        if not said:
            raise ExplorerError(f"Nothing was typed for {queue}, so nothing is saved.")
        _save(PriceBook({queue: Price(**said)}).over, f"Saved {queue}")

    st.markdown(f"**{escape(queue)}**")
    fields = Form(f"price-{queue}")
    for name, label in _LABELS.items():
        shown: dict[str, Any] = {"placeholder": typed.as_text(getattr(now, name)) or "Not known"}
        if getattr(fixed, name) is not None:
            shown |= {"disabled": True, "help": "The app's prices file sets this. Change it there."}
        if name in ("cores", "devices", "agents"):
            fields.whole(name, label, 10_000, **shown)
        elif name == "arch":
            fields.choice(name, label, ("x64", "arm64"), **shown)
        elif name == "vendor":
            fields.text(name, label, **shown)
        else:
            fields.decimal(name, label, 0.1 if name == "memory_gb" else 0, **shown)
    fields.submit_button("Save", save)


def _assumed_price() -> None:
    def save(said: Said) -> None:
        if not said:
            raise ExplorerError("Type the price to assume first.")
        _save(PriceBook(**said).over, "Saved the assumed price")

    assumed = typed.as_text(stores.space().prices().assumed_usd_per_hour)
    fields = Form("assumed-price", assumed, 480, border=False)
    label = "Dollars an hour to assume for each unpriced device, only to rank options"
    fields.decimal("assumed_usd_per_hour", label)
    fields.submit_button("Save the assumed price", save)


def load(content: bytes, name: str) -> None:
    """Save what a file says that is not so already, so that built-in prices stay built in."""
    given, now = price_book.parse(decode(content), name), stores.own().prices()
    if given == PriceBook():
        raise ExplorerError(f"{name}: it holds no prices.")
    news = {}
    for queue, price in given.queues.items():
        old = asdict(now.queues.get(queue, Price()))
        if fields := {k: v for k, v in asdict(price).items() if v not in (None, old[k])}:
            news[queue] = Price(**fields)
    _save(replace(given, queues=news).over, f"Saved new values for {plural(len(news), 'queue')}")


def _save(edit: Callable[[PriceBook], PriceBook], what: str) -> None:
    for warning in stores.own().edit_prices(edit):
        visit.tell("warning", warning)
    stores.tell_saved(what, stores.own())


def _forget(queue: str) -> None:
    def without(saved: PriceBook) -> PriceBook:
        return replace(saved, queues={q: price for q, price in saved.queues.items() if q != queue})

    _save(without, f"Forgot what was saved for {queue}")
