"""The stores that the app was started on. Visitors share them; their choices stay in the URL."""

import logging
import sys
from functools import cache
from logging.handlers import BufferingHandler
from pathlib import Path

import streamlit as st

from explorer.api import Explorer
from explorer.questions.location import falls_back_on_demo, is_named, store_path
from explorer.questions.workspace import Workspace
from explorer.ui import launch, visit

# What the store has logged, such as an upgrade of its format. Each visitor is told once.
notices = BufferingHandler(sys.maxsize)
logging.getLogger("explorer.store").handlers += [notices, logging.StreamHandler()]


def is_read_only() -> bool:
    """The app has no login, so beyond loopback it writes only if it was told to."""
    given, address = launch.options(), st.get_option("server.address")
    is_exposed = address and not launch.is_loopback(address)
    return bool(given.read_only or (is_exposed and not given.writable))


def space(*, wants_demo: bool | None = None) -> Workspace:
    """What the pages ask: the user's store or, until that has builds, the demo.

    The demo stands in for a named store only if the visitor asks for it.
    """
    options = launch.options()
    if options.demo or falls_back_on_demo(options.store):
        return demo()
    store = own()
    if store.pipeline_names():
        return store
    if is_named(options.store) and not (visit.view().demo if wants_demo is None else wants_demo):
        return store
    saved = store.saved_prices()  # an empty store may hold prices
    if demo().saved_prices() != saved:
        demo().edit_prices(lambda _: saved)
    return demo()


def ci() -> Explorer:
    return Explorer(space())


def own() -> Workspace:
    """Where an upload or a sync goes: never the demo, unless that was asked for with --demo."""
    options = launch.options()
    if options.demo:
        return demo()
    path = store_path(options.store)
    return _workspace(path, path.absolute(), options.prices)


def demo() -> Workspace:
    return _demo(launch.options().prices)


def tell_saved(what: str, into: Workspace) -> None:
    where = "the demo, which lasts until the app stops" if into.is_demo else into.name
    visit.tell("success", f"{what} in {where}.")


# No spinner: the server's own thread, which has no page to draw on, may be the first to ask.
@st.cache_resource(show_spinner=False)
def _demo(prices: str | None) -> Workspace:
    return Workspace.demo(prices)


@cache  # Streamlit's own would hash the paths again at each of a run's many calls
def _workspace(path: Path, absolute: Path, prices: str | None) -> Workspace:
    return Workspace(path, prices)
