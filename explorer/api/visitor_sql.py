"""SQL from the app, where one visitor's query must not harm the others."""

from explorer.api.workspace import Workspace
from explorer.report.plain import Rows
from explorer.report.result import Result
from explorer.store import adhoc_process


def select(space: Workspace, query: str) -> Result:
    return Rows(adhoc_process.select(space.store, query), space.is_synthetic())
