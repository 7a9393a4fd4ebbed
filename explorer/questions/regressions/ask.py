"""From the arguments and the store to the result."""

from explorer.questions.regressions import rises
from explorer.questions.regressions.result import Regressions
from explorer.questions.workspace import Workspace
from explorer.render.result import Result
from explorer.store import runs


def answer(space: Workspace, *, pipeline: str | None = None) -> Result:
    name = space.pipeline(pipeline)
    found = space.remember(("regressions", name), lambda: rises.find(space.model(name)))
    rates = space.ask(runs.runs_a_month, name)
    return Regressions(name, found, rates, space.prices())
