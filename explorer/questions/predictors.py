"""A pipeline's predictor, fed from the store."""

from functools import partial

from explorer.model.step.model import Model
from explorer.model.step.predictor import Predictor
from explorer.model.step.timings import Timings, choose
from explorer.questions.workspace import Workspace
from explorer.store import runs
from explorer.store import timings as stored


def predictor_of(
    space: Workspace, pipeline: str, trunk: bool | None = None, branch: str | None = None
) -> Predictor:
    """For the triggers as they occur, unless one is named.

    With `trunk`, a step whose times differ takes the default branch's, or with False the pull
    requests'. With `branch`, only that branch's runs count.
    """

    def learn(step: str | None = None) -> Model:
        if trunk is None and branch is None:
            return space.model(pipeline, step)
        history = space.ask(runs.history, pipeline, step) if step else space.history(pipeline)
        return Model(history.of_branch(branch) if branch else history, trunk)

    def make() -> Predictor:
        return Predictor(learn(), space.prices(), partial(_timings, space, pipeline), learn)

    return space.remember(("predictor", pipeline, trunk, branch), make)


def timed_steps(space: Workspace, pipeline: str) -> list[str]:
    """The steps that have test timings."""
    held = space.ask(stored.by_step).items()
    return sorted(step for (owner, step), where in held if owner == pipeline and where.timed)


def _timings(
    space: Workspace, pipeline: str, step: str, queue: str | None, shards: int | None
) -> Timings | None:
    where = space.ask(stored.by_step).get((pipeline, step))
    if where is None or not where.timed:
        return None

    def compute() -> Timings | None:
        reports = space.ask(stored.reports, pipeline, step, where.builds)
        if not (chosen := choose(reports, queue, shards)):
            return None
        with space.store.read() as con:
            rows = stored.results(con, pipeline, step, chosen)
        from explorer.model.step.weights import weigh  # needs Polars, which is slow to import

        return weigh(rows, chosen)

    return space.remember(("timings", pipeline, step, queue, shards), compute)
