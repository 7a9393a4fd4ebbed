"""Where each step's test reports are in the store."""

from dataclasses import dataclass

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
        index = space.ask(stored.index).sort("build_id", "name")
        found = {}
        for owner, rows in index.partition_by("step_pipeline", "step", as_dict=True).items():
            names = rows.select("pipeline", "name", "shard").unique(maintain_order=True)
            sources = tuple(Source(*name) for name in names.iter_rows())
            found[owner] = Reported(sources, stored.latest_builds(rows), rows["timed"].any())
        return found

    return space.remember("reported tests", compute)


def find(space: Workspace, wanted: str, pipeline: str | None) -> tuple[str, str]:
    return space.step(wanted, pipeline)
