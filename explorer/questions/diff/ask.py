"""From the arguments and the store to the result."""

from collections.abc import Iterable
from pathlib import Path

from explorer.definitions.changes import compare
from explorer.definitions.pricing import Forecast
from explorer.definitions.trigger import Trigger
from explorer.definitions.work import to_assume, work_of
from explorer.providers.reading import read
from explorer.questions import definitions as lookup
from explorer.questions.diff.result import DiffResult
from explorer.questions.workspace import Workspace
from explorer.render.result import Result


def answer(
    space: Workspace,
    old: str | Path,
    new: str | Path,
    *,
    changed: str | Iterable[str] = (),
    nightly: bool = False,
    only: str | Iterable[str] = (),
    run_all: bool = False,
    branch: str | None = None,
    pipeline: str | None = None,
    devices: str | Path | None = None,
    repository: str | Path = ".",
) -> Result:
    before, after = (read(side, devices, repository) for side in (old, new))
    files, keys = lookup.changed_files(changed), lookup.keys_of([before, after], only)
    trigger = Trigger(files, nightly, keys, run_all, branch or None)
    comparison = compare(before, after, None if trigger == Trigger() else trigger)
    steps = [*before.jobs.values(), *after.jobs.values()]
    if not (records := lookup.priced_by(space, steps, pipeline)):
        return DiffResult(comparison, {})
    on_trunk = comparison.selections[0].trigger.on_trunk
    work, assumed = work_of(comparison, records), to_assume(comparison, records)
    was = Forecast(before, records, on_trunk)
    now = Forecast(after, records, on_trunk, work, assumed)
    others = was.on_other_branch(), now.on_other_branch()
    return DiffResult(comparison, {on_trunk: (was, now), not on_trunk: others})
