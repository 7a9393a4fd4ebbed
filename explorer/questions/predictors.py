"""A pipeline's predictor, fed from the store."""

from functools import partial

from explorer.predict.predictor import Predictor
from explorer.predict.timings import Timings, choose
from explorer.questions import reported
from explorer.questions.workspace import Workspace
from explorer.store import timings as stored


def predictor_of(space: Workspace, pipeline: str) -> Predictor:
    def make() -> Predictor:
        timings = partial(_timings, space, pipeline)
        return Predictor(space.model(pipeline), timings, partial(space.model, pipeline))

    return space.remember(("predictor", pipeline), make)


def timed_steps(space: Workspace, pipeline: str) -> list[str]:
    """The steps that have test timings."""
    held = reported.by_step(space).items()
    return sorted(step for (owner, step), where in held if owner == pipeline and where.timed)


def _timings(
    space: Workspace, pipeline: str, step: str, queue: str | None, shards: int | None
) -> Timings | None:
    where = reported.by_step(space).get((pipeline, step))
    if where is None or not where.timed:
        return None

    def compute() -> Timings | None:
        reports = space.ask(stored.reports, pipeline, step, where.sources, where.builds)
        if not (chosen := choose(reports, queue, shards)):
            return None
        with space.store.read() as con:
            rows = stored.results(con, where.sources, chosen)
        from explorer.predict.weights import weigh  # needs Polars, which is slow to import

        return weigh(rows, chosen)

    return space.remember(("timings", pipeline, step, queue, shards), compute)
