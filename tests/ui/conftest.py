import logging

import pytest

import explorer


@pytest.fixture(autouse=True)
def _no_fault_is_logged(caplog):
    """The app shows a message in place of a traceback, so the log is where a fault appears."""
    yield
    faults = [each for each in caplog.get_records("call") if each.name == "explorer.ui"]
    assert not faults, logging.Formatter().format(faults[0])


@pytest.fixture(scope="session")
def demo(demo_store):
    """On the workspace that headless pages use, so that neither learns the history again."""
    from explorer.ui.stores import _workspace

    return explorer.Explorer(_workspace(demo_store, demo_store, None))
