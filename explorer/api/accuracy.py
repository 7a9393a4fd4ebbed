"""The model's own record, and the steps that got slower."""

from functools import partial

from explorer.api import worlds
from explorer.api.workspace import Questions, Workspace
from explorer.model import backtest, regressions
from explorer.model.backtest_builds import build_trials
from explorer.report.backtest import Backtest
from explorer.report.regressions import Regressions
from explorer.report.result import Result
from explorer.store import runs


class AccuracyQuestions(Questions):
    def backtest(self, *, pipeline: str | None = None) -> Result:
        """Predict the store's own past from what was known then, for one pipeline or all."""
        space = self._space
        space.require_data()
        only = None if pipeline is None else space.pipeline(pipeline)
        trials = {
            name: space.remember(("trials", name), partial(_trials, space, name))
            for name in ([only] if only else sorted(space.pipelines()["pipeline"]))
        }
        return Backtest(trials, space.is_synthetic(only))

    def regressions(self, *, pipeline: str | None = None) -> Result:
        """The steps that got slower and stayed so, and what that costs a month."""
        space = self._space
        name = space.pipeline(pipeline)
        found = space.remember(("regressions", name), lambda: regressions.find(space.fleet(name)))
        rates = space.ask(runs.runs_a_month, name)
        return Regressions(name, found, rates, space.prices(), space.is_synthetic(name))


def _trials(space: Workspace, pipeline: str) -> list[backtest.Trial]:
    history = space.history(pipeline)
    known = backtest.known_before(history)
    builds = worlds.recent(space, pipeline, backtest.MAX_BUILDS)
    return backtest.step_trials(history, known) + build_trials(history, known, builds)
