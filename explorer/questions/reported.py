"""Which step each name in the test reports means."""

import re
from dataclasses import dataclass

import polars as pl

from explorer.core.errors import ExplorerError
from explorer.core.names import find_step
from explorer.core.shapes import DEFAULT_PIPELINE
from explorer.questions.workspace import Workspace
from explorer.store import timings as stored
from explorer.store.timings import Source


@dataclass(frozen=True)
class Reported:
    """Where a step's tests are in the store."""

    sources: tuple[Source, ...]
    builds: tuple[int, ...]
    timed: bool


def by_step(space: Workspace) -> dict[tuple[str, str], Reported]:
    """By pipeline and step."""

    def compute() -> dict[tuple[str, str], Reported]:
        index, jobs = space.ask(stored.index)
        held: dict[tuple[str, str], dict[Source, pl.DataFrame]] = {}
        spelled: dict[tuple[str, str], tuple[str, str]] = {}
        by_name = index.sort("build_id", "name").partition_by("pipeline", "name", as_dict=True)
        for (pipeline, name), rows in by_name.items():
            owner, shard = _owner(space, jobs, pipeline, name)
            if owner[1] not in space.step_names(owner[0]):  # --step Unit, then --step unit
                owner = spelled.setdefault((owner[0], owner[1].casefold()), owner)
            held.setdefault(owner, {})[Source(pipeline, name, shard)] = rows
        found = {}
        for owner, parts in held.items():
            rows = pl.concat(parts.values())
            found[owner] = Reported(tuple(parts), stored.latest_builds(rows), rows["timed"].any())
        return found

    return space.remember("reported tests", compute)


def _owner(
    space: Workspace, jobs: dict[tuple[str, str], str], pipeline: str, name: str
) -> tuple[tuple[str, str], int | None]:
    """The step that a report means, and its shard if it names a job.

    A report that names no pipeline belongs to the only one that has such a step.
    """

    def within(pipeline: str) -> list[tuple[tuple[str, str], int | None]]:
        steps = space.step_names(pipeline)
        if name not in steps and (step := jobs.get((pipeline, name))):
            number = re.match(r"\W*(?:shard )?(\d{1,4})\b", name.rpartition(step)[2])
            return [((pipeline, step), int(number[1]) if number and step in name else None)]
        try:
            return [((pipeline, find_step(name, steps, pipeline)), None)]
        except ExplorerError:
            return []

    found = within(pipeline)
    if not found and pipeline == DEFAULT_PIPELINE:
        found = [owner for other in space.pipelines()["pipeline"] for owner in within(other)]
    return found[0] if len(found) == 1 else ((pipeline, name), None)


def find(space: Workspace, wanted: str, pipeline: str | None) -> tuple[str, str]:
    """As Workspace.step, which knows only the steps that have had a job."""
    if not isinstance(wanted, str):
        raise ExplorerError(f"A step is given by its key or label; got {wanted!r:.60}.")
    space.require_data()
    try:
        return space.step(wanted, pipeline)
    except ExplorerError as error:
        miss = error
    steps: dict[str, dict[str, tuple[str, ...]]] = {}
    for owner, step in by_step(space):
        if step not in space.step_names(owner) and owner == space.pipeline(pipeline or owner):
            steps.setdefault(owner, {})[step] = ()
    found = []
    for owner, names in steps.items():
        try:
            found.append((owner, find_step(wanted, names, owner)))
        except ExplorerError as error:
            miss = error if str(miss).endswith("none.") or "Did you mean" in str(error) else miss
    if len(found) > 1:
        both = " and ".join(sorted(owner for owner, _ in found))
        raise ExplorerError(f'"{wanted}" is a step of {both}. Name one with --pipeline.')
    if not found or "--pipeline" in str(miss):
        raise miss
    return found[0]
