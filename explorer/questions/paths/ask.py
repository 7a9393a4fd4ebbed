"""From the arguments and the store to the result."""

from pathlib import Path

from explorer.providers.reading import read
from explorer.questions import definitions as lookup
from explorer.questions.paths.result import PathsResult
from explorer.questions.paths.spend import set_off
from explorer.questions.workspace import Workspace
from explorer.render.result import Result


def answer(
    space: Workspace,
    definition: str | Path,
    *,
    pipeline: str | None = None,
    devices: str | Path | None = None,
    repository: str | Path = ".",
) -> Result:
    found = read(definition, devices, repository)
    forecast = lookup.forecast_of(space, found, pipeline, on_trunk=False)
    return PathsResult(found, set_off(found, forecast), forecast)
