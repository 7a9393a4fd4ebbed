"""What the app was started on. Visitors share one workspace; their choices stay in the URL."""

import argparse
import sys
from functools import cache
from pathlib import Path

import streamlit as st

from explorer.api import Explorer
from explorer.questions.location import falls_back_on_demo, is_named, store_path
from explorer.questions.workspace import Workspace


def _options() -> argparse.Namespace:
    return _parsed(tuple(sys.argv[1:]))


@cache
def _parsed(arguments: tuple[str, ...]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--store")
    parser.add_argument("--prices")
    parser.add_argument("--definition")
    parser.add_argument("--demo", action="store_true")
    parser.add_argument("--read-only", action="store_true")
    return parser.parse_known_args(arguments)[0]


def is_read_only() -> bool:
    return bool(_options().read_only)


def definition() -> str | None:
    """The team's own pipeline definition, if the app was started with one."""
    given: str | None = _options().definition
    return given


def space() -> Workspace:
    """What the pages ask: the user's store, or the demo until the default store has builds."""
    options = _options()
    if options.demo or falls_back_on_demo(options.store):
        return _demo(options.prices)
    own = own_space()
    if is_named(options.store) or own.pipeline_names():
        return own
    # The store may hold prices, which were saved before any import.
    demo = _demo(options.prices)
    if demo.saved_prices() != own.saved_prices():
        demo.edit_prices(lambda _: own.saved_prices())
    return demo


def own_space() -> Workspace:
    """Where an upload or a sync goes: never the demo, unless that was asked for with --demo."""
    options = _options()
    if options.demo:
        return _demo(options.prices)
    path = store_path(options.store)
    return _workspace(path, path.absolute(), options.prices)


def ci() -> Explorer:
    return Explorer(space())


def demo() -> Explorer:
    return Explorer(_demo(_options().prices))


# No spinner: the server's own thread, which has no page to draw on, may be the first to ask.
@st.cache_resource(show_spinner=False)
def _demo(prices: str | None) -> Workspace:
    return Workspace.demo(prices)


@cache  # Streamlit's own would hash the paths again at each of a run's many calls
def _workspace(path: Path, absolute: Path, prices: str | None) -> Workspace:
    return Workspace(path, prices)
