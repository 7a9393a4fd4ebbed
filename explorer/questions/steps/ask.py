"""From the arguments and the store to the result."""

from collections.abc import Iterable
from pathlib import Path

from explorer.definitions.selection import select
from explorer.definitions.trigger import Trigger
from explorer.providers.reading import read
from explorer.questions import definitions as lookup
from explorer.questions.steps.result import StepsResult
from explorer.questions.workspace import Workspace
from explorer.render.result import Result


def answer(
    space: Workspace,
    definition: str | Path,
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
    found = read(definition, devices, repository)
    files, keys = lookup.changed_files(changed), lookup.keys_of([found], only)
    trigger = Trigger(files, nightly, keys, run_all, branch or None)
    forecast = lookup.forecast_of(space, found, pipeline, trigger.on_trunk)
    return StepsResult(found, trigger, select(found, trigger), forecast)
