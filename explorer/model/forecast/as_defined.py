"""Today as a definition has it, where the builds do not show that yet."""

from dataclasses import replace
from functools import reduce

from explorer.core.changes import Gate, StepChange
from explorer.core.scenario import Scenario
from explorer.model.forecast.edits import Editor
from explorer.model.forecast.history import History
from explorer.model.forecast.month import Month
from explorer.model.forecast.observed import Defined
from explorer.model.forecast.runs import within
from explorer.model.forecast.today import overlaps


def as_defined(history: History, defined: Defined) -> History:
    """Builds that are chosen stay as they ran."""
    if history.is_chosen:
        return history
    seen = history.as_seen or history.today
    start = replace(history.today, runs=seen.runs, cancels=seen.cancels)
    month = reduce(Editor(replace(history, today=start)).apply, defined.changes, start)
    # A new cell that is no longer predicted keeps its name, since a scenario may have it.
    runs = {**dict.fromkeys(history.today.runs, ()), **month.runs}
    today = replace(start, runs=runs, cancels=month.cancels)
    predicted = tuple(each for each in defined.changes if _matters(each, today))
    return replace(history, today=today, as_seen=seen, predicted=predicted).under(defined)


def less_undone(history: History, scenario: Scenario, changed: Month) -> History:
    """Without the definition's changes that the scenario takes back to what the builds show.

    That cannot be told from an edit which has been merged since, and such an edit saves nothing.
    """
    seen, changes = history.as_seen or history.today, history.defined.changes
    kept = tuple(each for each in changes if not _is_undone(each, scenario, seen, changed))
    return (
        history if kept == changes else as_defined(history, history.defined._replace(changes=kept))
    )


def _matters(change: StepChange | Gate, today: Month) -> bool:
    """Cancelling does only if it stops builds that have run on."""
    if not isinstance(change, Gate):
        return True
    cancelled = today.cancels.get(change.step, False) & today.builds.on(change.on)
    return bool((cancelled & overlaps(replace(today, cancels={}), change.step)[1]).any())


def _is_undone(change: StepChange | Gate, scenario: Scenario, seen: Month, changed: Month) -> bool:
    if isinstance(change, Gate):
        lifted = (
            c for c in scenario.changes if isinstance(c, Gate) and c.cancel_superseded is False
        )
        return any(c.step in (None, change.step) and c.on in (None, change.on) for c in lifted)
    scope = changed.builds.on(change.on)
    was, now = (within(month.every([change.step]), scope) for month in (seen, changed))
    if change.add:  # unless more goes with it: the whole step, or its matrix or its builds
        beside = None if change.like == change.step else change.like
        return not now and bool(changed.has(change.like).any() and changed.has(beside)[scope].any())
    if change.queue:
        return bool(now) and {runs.queue for runs in now} <= {runs.queue for runs in was}
    return bool(now) and {runs.shards for runs in now} <= {runs.shards for runs in was}
