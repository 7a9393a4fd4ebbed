"""What the app was started on. Visitors share one workspace; their choices stay in the URL."""

import argparse
from pathlib import Path

import streamlit as st

from explorer.api import Explorer
from explorer.questions.location import falls_back_on_demo, store_path
from explorer.questions.workspace import Workspace


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--store")
    parser.add_argument("--prices")
    parser.add_argument("--demo", action="store_true")
    parser.add_argument("--read-only", action="store_true")
    return parser.parse_known_args()[0]


def is_read_only() -> bool:
    return bool(_options().read_only)


def space() -> Workspace:
    """What the pages ask: the user's store, or the demo until there is one."""
    options = _options()
    if options.demo or falls_back_on_demo(options.store):
        return _demo(options.prices)
    return own_space()


def own_space() -> Workspace:
    """Where an upload or a sync goes: never the demo, unless that was asked for with --demo."""
    options = _options()
    if options.demo:
        return _demo(options.prices)
    path = store_path(options.store)
    return _workspace(path, path.absolute(), options.prices)


def ci() -> Explorer:
    return Explorer(space())


# No spinner: the server's own thread, which has no page to draw on, may be the first to ask.
@st.cache_resource(show_spinner=False)
def _demo(prices: str | None) -> Workspace:
    return Workspace.demo(prices)


@st.cache_resource(show_spinner=False)
def _workspace(path: Path, absolute: Path, prices: str | None) -> Workspace:
    return Workspace(path, prices)
