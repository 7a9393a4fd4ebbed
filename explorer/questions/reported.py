"""Where each step's test reports are in the store."""

from explorer.questions.workspace import Workspace
from explorer.store import timings


def by_step(space: Workspace) -> dict[tuple[str, str], timings.Reported]:
    """By pipeline and step."""
    return space.ask(timings.by_step)
