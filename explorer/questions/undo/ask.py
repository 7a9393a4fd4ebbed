"""From the arguments and the store to the result."""

from explorer.core.errors import ExplorerError
from explorer.questions.removals import Removed
from explorer.questions.workspace import Workspace
from explorer.render.words import day
from explorer.store import journal, removal


def answer(space: Workspace, *, yes: bool = False) -> Removed:
    """Without `yes` nothing changes: the result says what will go, and `confirm()` does it."""
    with space.store.read() as con:
        entries = journal.entries(con)
        if not entries:
            raise ExplorerError(
                f"There is no import or sync to undo in {space.name}. A store keeps the last "
                f"{journal.IMPORTS_KEPT}; `ci-explorer forget` removes builds of any age."
            )
        latest = entries[0]
        announced = removal.of_import(con, latest.import_id)
    action = f"Undoing the {latest.description}"
    when = f"It was made on {day(latest.imported_at)} at {latest.imported_at:%H:%M} UTC."
    before = [f"The one before it is the {entry.description}." for entry in entries[1:2]]

    def carry_out() -> Removed:
        with space.write() as con:
            if journal.entries(con)[:1] != [latest]:
                raise ExplorerError(
                    f"The {latest.description} is no longer the latest, so nothing was undone."
                )
            return Removed(action, removal.undo(con, latest.import_id), (when, *before))

    return carry_out() if yes else Removed(action, announced, (when, *before), carry_out)


def can_undo(space: Workspace) -> bool:
    return bool(space.ask(journal.entries))
