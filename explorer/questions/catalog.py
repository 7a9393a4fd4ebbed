"""What a user may choose from, in the order that a front end should offer it."""

from explorer.core.changes import SPLITTERS, UNITS
from explorer.core.names import MAX_SHARDS
from explorer.questions.shards.ask import ranked_steps
from explorer.questions.workspace import Workspace

__all__ = ["MAX_SHARDS", "SPLITTERS", "UNITS", "queues", "steps_with_jobs"]


def queues(space: Workspace, first: list[str]) -> list[str]:
    """The queues that have run jobs or have a price, led by those in `first`."""
    known = {*space.queues(), *space.prices().queues}
    return sorted(known, key=lambda queue: (queue not in first, queue))


def steps_with_jobs(space: Workspace, pipeline: str) -> list[str]:
    """The steps that a scenario can change, led by those that most need it."""
    steps = space.step_index().steps(pipeline, with_jobs=True)
    ranked = [step for step in ranked_steps(space, pipeline) if step in steps]
    return list(dict.fromkeys([*ranked, *steps]))
