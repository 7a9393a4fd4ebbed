"""From the arguments and the store to the result."""

from explorer.core.errors import ExplorerError
from explorer.questions.summary.result import Summary
from explorer.questions.workspace import Workspace
from explorer.render.result import Result
from explorer.store import spend


def answer(
    space: Workspace,
    *,
    pipeline: str | None = None,
    build: str | int | None = None,
    by: str = "step",
) -> Result:
    by = by.lower()
    if by not in spend.GROUPS:
        raise ExplorerError(f'by must be one of {", ".join(spend.GROUPS)}; got "{by}".')
    space.require_data()
    if build is not None:
        pipeline, build = space.build(build, pipeline)
    elif pipeline is not None:
        pipeline = space.pipeline(pipeline)

    def compute() -> Summary:
        book = space.prices()
        builds = space.ask(spend.build_walls, pipeline, build)
        if builds.is_empty():
            raise ExplorerError("There are only test timings here, and no jobs to add up.")
        with space.store.read() as con:
            rows = spend.spend(con, book, by, pipeline, build)
        return Summary(by, spend.GROUPS[by], rows, builds, book)

    return space.remember(("summary", by, pipeline, build), compute)
