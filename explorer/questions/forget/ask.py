"""From the arguments and the store to the result."""

from collections.abc import Iterable

from explorer.core.errors import ExplorerError
from explorer.questions.removals import Removed
from explorer.questions.workspace import Workspace
from explorer.render.words import listed
from explorer.store import removal


def answer(
    space: Workspace,
    *,
    pipeline: str,
    build: str | int | Iterable[str | int] | None = None,
    yes: bool = False,
) -> Removed:
    """Without `yes` nothing changes: the result says what will go, and `confirm()` does it."""
    pipeline = space.pipeline(pipeline)
    builds, action = None, f"Forgetting the whole pipeline {pipeline}"
    if build is not None:
        wanted = [build] if isinstance(build, str | int) else build
        builds = list(dict.fromkeys(space.build(each, pipeline)[1] for each in wanted))
        if not builds:  # an empty selection must never mean everything
            raise ExplorerError("The list of builds is empty. Leave it out to forget the pipeline.")
        noun = "build" if len(builds) == 1 else "builds"
        action = f"Forgetting {noun} {listed(builds)} of {pipeline}"
    with space.store.read() as con:
        announced = removal.of_builds(con, pipeline, builds)
    notes = ("Undo does not bring back what is forgotten.",)

    def carry_out() -> Removed:
        with space.write() as con:
            if not yes and removal.of_builds(con, pipeline, builds) != announced:
                raise ExplorerError("The store has changed meanwhile, so nothing was forgotten.")
            return Removed(action, removal.forget(con, pipeline, builds), notes)

    return carry_out() if yes else Removed(action, announced, notes, carry_out)
