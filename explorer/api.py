"""The one object that the notebook, the command line and the app ask."""

import inspect
from functools import wraps
from typing import TYPE_CHECKING, Any

from explorer.core.arguments import checked
from explorer.core.errors import ExplorerError
from explorer.questions import registry
from explorer.questions.workspace import Workspace

# For editors and type checkers, which do not run the loop at the end. `make goldens` writes both
# this list and the one in the class.
if TYPE_CHECKING:
    from explorer.questions.advise.ask import advise
    from explorer.questions.afterwards.backtest import backtest
    from explorer.questions.afterwards.check import check
    from explorer.questions.afterwards.verify import verify
    from explorer.questions.apply import apply
    from explorer.questions.audit import audit
    from explorer.questions.build import build
    from explorer.questions.comment import comment
    from explorer.questions.data import add, export, forget, sql, undo
    from explorer.questions.diff import diff
    from explorer.questions.drop import drop
    from explorer.questions.enroll import enroll
    from explorer.questions.fleet import fleet
    from explorer.questions.optimize import optimize
    from explorer.questions.paths import paths
    from explorer.questions.plan import plan
    from explorer.questions.regressions import regressions
    from explorer.questions.shards import shards
    from explorer.questions.steps import steps
    from explorer.questions.summary import jobs, summary
    from explorer.questions.sync import sync
    from explorer.questions.triage.ask import triage
    from explorer.questions.waste import waste
    from explorer.questions.whatif import whatif


class Explorer:
    """A store to ask questions of. Get one from `explorer.open()` or `explorer.demo()`."""

    def __init__(self, space: Workspace) -> None:
        if not isinstance(space, Workspace):
            raise ExplorerError("Get an Explorer from explorer.open(store) or explorer.demo().")
        self._space = space

    def __repr__(self) -> str:
        return f"<Explorer on {self._space.name}>"

    if TYPE_CHECKING:
        add = add
        advise = advise
        apply = apply
        audit = audit
        backtest = backtest
        build = build
        check = check
        comment = comment
        diff = diff
        drop = drop
        enroll = enroll
        export = export
        fleet = fleet
        forget = forget
        jobs = jobs
        optimize = optimize
        paths = paths
        plan = plan
        regressions = regressions
        shards = shards
        sql = sql
        steps = steps
        summary = summary
        sync = sync
        triage = triage
        undo = undo
        verify = verify
        waste = waste
        whatif = whatif


class _Method:
    """A question as a method. Its module is imported on first use."""

    def __init__(self, entry: registry.Entry) -> None:
        self._entry = entry

    def __get__(self, instance: Explorer | None, owner: type) -> Any:
        ask = checked(self._entry.load())

        @wraps(ask)
        def method(self: Explorer, *args: Any, **kwargs: Any) -> Any:
            return self._space.answer(ask, *args, **kwargs)

        signature = inspect.signature(ask)
        space, *others = signature.parameters.values()
        first = space.replace(name="self", annotation=space.empty)
        vars(method)["__signature__"] = signature.replace(parameters=[first, *others])
        setattr(owner, self._entry.name, method)
        return method.__get__(instance, owner)


for _entry in registry.entries().values():
    setattr(Explorer, _entry.name, _Method(_entry))
