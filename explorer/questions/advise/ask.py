"""From the arguments and the store to the result."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from explorer.core.durations import DAYS_A_MONTH
from explorer.core.errors import ExplorerError, one_of
from explorer.questions.advise import defined, ranking, report
from explorer.questions.advise.advice import Goal
from explorer.questions.advise.result import AdviceResult
from explorer.questions.advise.study import Study
from explorer.questions.workspace import Workspace
from explorer.render.words import listed
from explorer.store.database import Connection

MAX_TOP = 50
MOST_PIPELINES = 10


def answer(
    space: Workspace,
    *,
    top: int = 5,
    goal: str = "cost",
    pipeline: str | None = None,
    definition: str | Path | None = None,
) -> AdviceResult:
    if not 1 <= top <= MAX_TOP:
        raise ExplorerError(f"Top must be a whole number from 1 to {MAX_TOP}; got {top}.")
    aim: Goal = "time" if one_of(goal, ("cost", "time"), "goal") == "time" else "cost"
    space.require_data()
    only = None if pipeline is None else space.pipeline(pipeline)
    if definition is not None:
        return _advise(space, top, aim, only, defined.by_pipeline(space, definition, only))
    # A copy, since a result is labelled after it is made.
    key = "advise", top, aim, only
    return replace(space.remember(key, lambda: _advise(space, top, aim, only, {})))


def _advise(
    space: Workspace,
    top: int,
    goal: Goal,
    only: str | None,
    definitions: Mapping[str, defined.Defined],
) -> AdviceResult:
    names, warnings = [only] if only else [], []
    if not only:
        usd = _recent_usd(space)
        known = [name for name in space.main_pipelines() if not definitions or name in definitions]
        names = sorted(known, key=lambda name: -usd.get(name, 0.0))
        names = ([name for name in names if name in usd] or names)[:MOST_PIPELINES]
        if left_out := [name for name in known if name not in names]:
            warnings.append(
                f"Only the {MOST_PIPELINES} costliest pipelines of the store's last {DAYS_A_MONTH} "
                f"days are looked at, which leaves out {listed(left_out, 3)}. Name one with "
                "--pipeline."
            )
    studies, errors = [], []
    for name in names:
        try:
            studies.append(Study(space, name, goal, definitions.get(name)))
        except ExplorerError as error:
            errors.append(error)
            warnings.append(f"{name} is left out. {error}")
    if not studies:
        raise errors[0]
    return report.result(studies, ranking.best(studies, top), warnings)


def _recent_usd(space: Workspace) -> dict[str, float]:
    usd: dict[str, float] = {}
    for pipeline, queue, seconds in space.ask(_recent_seconds):
        usd[pipeline] = usd.get(pipeline, 0.0) + space.prices().ranking_usd(queue, [seconds])
    return usd


def _recent_seconds(con: Connection) -> list[tuple[str, str, float]]:
    return con.sql(f"""
        WITH recent AS (
            FROM builds
            QUALIFY coalesce(created_at >= max(created_at) OVER () - to_days({DAYS_A_MONTH}), true)
        )
        SELECT pipeline, queue, sum(duration_seconds) FROM job_records JOIN recent USING (build_id)
        WHERE duration_seconds IS NOT NULL GROUP BY ALL ORDER BY ALL""").fetchall()
