"""One browser tab: its view state, kept in step with the URL, and what it has yet to be told."""

import logging
import threading
from collections import Counter
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Literal

import streamlit as st

from explorer import ExplorerError
from explorer.render.result import Result
from explorer.ui.view_state import Query, ViewState, decode, encode

Tone = Literal["success", "info", "warning", "error"]


@dataclass
class Visit:
    view: ViewState = field(default_factory=ViewState)
    page: str = ""
    query: Query = field(default_factory=dict)  # as last written
    has_acted: bool = False  # since the last run began
    acting: threading.Lock = field(default_factory=threading.Lock)  # the next run waits for it
    messages: list[tuple[Tone, str]] = field(default_factory=list)
    versions: Counter[str] = field(default_factory=Counter)  # of widgets, by name
    worded: dict[str, tuple[object, str]] = field(default_factory=dict)  # each widget's last value
    notices_read: int = 0
    removal: Result | None = None  # that waits for a yes


# Once a later click has come, any use of Streamlit's session state ends the run part way.
_CURRENT: ContextVar[Visit] = ContextVar("visit")
current = _CURRENT.get


def view() -> ViewState:
    return current().view


def begin(page: str) -> Visit:
    """Take the state from the URL, if the visitor came by a link, a reload or Back.

    The bar's links carry no query, and a click may be sent before the browser has the last URL. In
    both cases the state in hand is the newer one.
    """
    visit: Visit = st.session_state.setdefault("visit", Visit())
    _CURRENT.set(visit)
    with visit.acting:
        if page != visit.page:
            visit.page, visit.removal = page, None
        if visit.has_acted:
            save()
            visit.has_acted = False
        elif _query() not in ({}, visit.query):
            visit.view, problems = decode(_query(), page)
            visit.messages += [("warning", problem) for problem in problems]
    return visit


def save() -> None:
    """Write the state into the URL."""
    visit = current()
    visit.query = encode(visit.view, visit.page)
    if visit.query != _query():
        st.query_params.from_dict(visit.query)


def _query() -> Query:
    return {key: st.query_params.get_all(key) for key in st.query_params}


def action(change: Callable[..., object], *args: Any) -> Callable[[], None]:
    """A widget's callback. All go through here, so that the state and the URL follow."""
    visit = current()

    def act() -> None:
        _CURRENT.set(visit)
        with visit.acting:
            visit.has_acted = True
            try:
                change(*args)
            except Exception as error:
                tell("error", explained(error))

    return act


def explained(error: Exception) -> str:
    """What to show for an error. A traceback goes only to the log."""
    if isinstance(error, ExplorerError):
        return str(error)
    logging.getLogger("explorer.ui").exception("A fault in the app")
    return (
        "CI Explorer met a fault of its own here. Go back, or choose something else. "
        "The details are in the terminal that the app runs in."
    )


def tell(tone: Tone, text: str) -> None:
    """Show this once, at the top of the page."""
    if (tone, text) not in current().messages:
        current().messages.append((tone, text))


def key(name: str) -> str:
    """The key of a widget or form, until it is renewed."""
    return f"{name}-{current().versions[name]}"


def renew(name: str) -> None:
    """Have the browser forget what a widget or form holds."""
    current().versions[name] += 1
