"""Whose failure it is, and what failures cost."""

import polars as pl

from explorer.api.workspace import Questions, Workspace
from explorer.errors import ExplorerError
from explorer.model.triage.verdicts import judge
from explorer.report.result import Result
from explorer.report.triage import Triage
from explorer.report.waste import WasteResult
from explorer.store import failures, waste

LISTED_BUILDS = 300
USUAL_DAYS = 90
MAX_DAYS = 3_650
# A setup that is in more doubt than this is a guess, and no ground to call a shard wasteful.
_MOST_SETUP_DOUBT = 0.3


class FailureQuestions(Questions):
    def triage(self, build: str | int | None = None, *, pipeline: str | None = None) -> Result:
        """A verdict for each failed job and test of `build`, or of the latest failed PR."""
        space = self._space
        if build is None:
            pipeline = space.pipeline(pipeline)
            build = usual_build(space, pipeline)
        where, name = space.build(build, pipeline)

        def compute() -> Triage:
            with space.store.read() as con:
                dossier = failures.dossier(con, where, name)
            return Triage(dossier, judge(dossier), space.prices(), space.is_synthetic(where))

        return space.remember(("triage", where, name), compute)

    def waste(self, *, pipeline: str | None = None, days: int = USUAL_DAYS) -> Result:
        """Machine time that bought nothing, in the `days` up to each pipeline's latest build."""
        space = self._space
        if not isinstance(days, int) or not 1 <= days <= MAX_DAYS:
            raise ExplorerError(f"Days must be a whole number from 1 to {MAX_DAYS:,}; got {days}.")
        space.require_data()
        only = None if pipeline is None else space.pipeline(pipeline)

        def compute() -> WasteResult:
            names, book = [only] if only else sorted(space.pipelines()["pipeline"]), space.prices()
            setups = {name: _setups(space, name) for name in names}
            with space.store.read() as con:
                found = [waste.waste(con, book, name, days, setups[name]) for name in names]
            rows = pl.concat(each.rows for each in found)
            spent = pl.concat(each.totals for each in found)
            return WasteResult(rows, spent, book, space.is_synthetic(only))

        return space.remember(("waste", only, days), compute)


def latest_builds(space: Workspace, pipeline: str) -> pl.DataFrame:
    return space.ask(failures.latest_builds, pipeline, LISTED_BUILDS)


def usual_build(space: Workspace, pipeline: str) -> str:
    """The latest pull request with a failure, else the latest such build, else the latest."""
    ranks = (~pl.col("failed"), pl.col("trunk") | ~pl.col("failed"))
    return str(latest_builds(space, pipeline).sort(ranks, maintain_order=True)["build"][0])


def _setups(space: Workspace, pipeline: str) -> dict[tuple[str, str], float]:
    return {
        (step, queue): profile.setup.seconds
        for step, queues in space.fleet(pipeline).profiles.items()
        for queue, profile in queues.items()
        if profile.setup.doubt.down <= _MOST_SETUP_DOUBT
    }
