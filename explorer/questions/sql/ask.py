"""From the arguments and the store to the result."""

from explorer.questions.workspace import Workspace
from explorer.render.plain import Rows
from explorer.render.result import Result
from explorer.store import adhoc


def answer(space: Workspace, query: str) -> Result:
    space.require_data()
    pipelines = space.pipelines()["pipeline"].to_list()
    with space.store.read() as con:
        return Rows(adhoc.select(con, query), pipelines)
