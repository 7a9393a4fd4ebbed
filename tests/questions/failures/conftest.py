import pytest

import explorer
from tests.questions.failures.histories import History, load


@pytest.fixture(scope="session")
def _all_histories(request, built_once):
    cases = (item.callspec.params for item in request.session.items if hasattr(item, "callspec"))
    histories = [case["history"] for case in cases if isinstance(case.get("history"), History)]
    for number, each in enumerate(histories):
        each.pipeline = f"p{number}"
    return explorer.open(built_once("failures", lambda path: load(explorer.open(path), *histories)))


@pytest.fixture
def history(request, _all_histories):
    """The History that a test is given, in a store that it may only read."""
    request.param.ci = _all_histories
    return request.param
