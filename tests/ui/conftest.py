import logging

import pytest

import explorer
from explorer.ui.stores import _workspace


@pytest.fixture(autouse=True)
def _no_fault_is_logged(caplog):
    """The app shows a message in place of a traceback, so the log is where a fault appears."""
    yield
    faults = [each for each in caplog.get_records("call") if each.name == "explorer.ui"]
    assert not faults, logging.Formatter().format(faults[0])


def _as_the_app_has_it(store):
    """On the workspace that headless pages use, so that the history is learned once."""
    return explorer.Explorer(_workspace(store, store, None))


@pytest.fixture(scope="session")
def demo(demo_store):
    return _as_the_app_has_it(demo_store)


@pytest.fixture
def reading(built_once, write, monkeypatch):
    """reading(name, jobs) points the app at a store that all tests share, and none may change."""

    def point_at(name, jobs):
        store = built_once(name, lambda path: explorer.open(path).add(write("jobs.csv", jobs)))
        monkeypatch.setenv("CI_EXPLORER_STORE", str(store))
        return _as_the_app_has_it(store)

    return point_at
