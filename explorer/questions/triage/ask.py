"""From the arguments and the store to the result."""

import polars as pl

from explorer.questions.triage import queries
from explorer.questions.triage.result import Triage
from explorer.questions.triage.verdicts import judge
from explorer.questions.workspace import Workspace
from explorer.render.result import Result

LISTED_BUILDS = 300


def answer(
    space: Workspace, build: str | int | None = None, *, pipeline: str | None = None
) -> Result:
    if build is None:
        pipeline = space.pipeline(pipeline)
        build = usual_build(space, pipeline)
    where, name = space.build(build, pipeline)

    def compute() -> Triage:
        with space.store.read() as con:
            evidence = queries.evidence(con, where, name)
        return Triage(evidence, judge(evidence), space.prices())

    return space.remember(("triage", where, name), compute)


def latest_builds(space: Workspace, pipeline: str) -> pl.DataFrame:
    return space.ask(queries.latest_builds, pipeline, LISTED_BUILDS)


def usual_build(space: Workspace, pipeline: str) -> str:
    """The latest pull request with a failure, else the latest such build, else the latest."""
    ranks = (~pl.col("failed"), pl.col("trunk") | ~pl.col("failed"))
    return str(latest_builds(space, pipeline).sort(ranks, maintain_order=True)["build"][0])
