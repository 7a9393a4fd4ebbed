import logging

import pytest


@pytest.fixture(autouse=True)
def _no_fault_is_logged(caplog):
    """The app shows a message in place of a traceback, so the log is where a fault appears."""
    yield
    faults = [each for each in caplog.get_records("call") if each.name == "explorer.ui"]
    assert not faults, logging.Formatter().format(faults[0])
