"""What the questions about definitions need of a workspace."""

import posixpath
from collections.abc import Iterable, Sequence

from explorer.core.errors import ExplorerError
from explorer.definitions.definition import DefinedStep, Definition
from explorer.definitions.pricing import Forecast
from explorer.definitions.records import Records, stored_name
from explorer.providers.reading import nearby
from explorer.questions import workloads
from explorer.questions.predictors import predictor_of
from explorer.questions.workspace import Workspace

__all__ = [
    "changed_files",
    "forecast_of",
    "keys_of",
    "nearby",
    "pipeline_of",
    "priced_by",
    "records_of",
]

MAX_CHANGED = 50_000
RIVALS = 3  # the pipelines whose queues are compared, of those with the most steps in common


def changed_files(given: str | Iterable[str]) -> tuple[str, ...]:
    """Paths as git has them, from a list or from lines of text."""
    lines = [line.strip() for each in _texts(given) for line in each.splitlines()]
    files = [line.replace("\\", "/") for line in lines if line]
    if len(files) > MAX_CHANGED:
        raise ExplorerError(f"Give at most {MAX_CHANGED:,} changed files; got {len(files):,}.")
    # A folder keeps its slash, which a run-all pattern may need.
    paths = (posixpath.normpath(file) + ("/" if file.endswith("/") else "") for file in files)
    return tuple(dict.fromkeys(paths))


def keys_of(definitions: Sequence[Definition], names: str | Iterable[str]) -> tuple[str, ...]:
    """The keys that `names` mean. Each must be a step of at least one of the definitions."""
    keys: list[str] = []
    for name in _texts(names):
        found = [step for definition in definitions for step in definition.find(name)]
        if not found:
            definitions[-1].index.require(name)
        keys += [step.key for step in found]
    return tuple(dict.fromkeys(keys))


def _texts(given: str | Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else [str(each) for each in given]


def pipeline_of(space: Workspace, steps: Sequence[DefinedStep], wanted: str | None) -> str | None:
    """The one that was named, else the one that has run the most of `steps` on their queues."""
    if wanted is not None:
        return space.pipeline(wanted)
    known: dict[str, list[tuple[str, DefinedStep]]] = {}
    for pipeline in space.pipelines()["pipeline"]:
        index = space.step_index()
        for step in steps:
            if name := stored_name(index, pipeline, step):
                known.setdefault(pipeline, []).append((name, step))
    rivals = sorted(known, key=lambda pipeline: -len(known[pipeline]))[:RIVALS]

    def on_own_queue(pipeline: str) -> int:
        profiles = space.model(pipeline).profiles
        return sum(step.queue in profiles.get(name, ()) for name, step in known[pipeline])

    return max(rivals, key=on_own_queue, default=None)


def records_of(space: Workspace, pipeline: str, steps: Sequence[DefinedStep]) -> Records:
    predictor, waits = predictor_of(space, pipeline), workloads.waits(space, pipeline)
    return Records(steps, predictor, space.step_index(), space.prices(), waits)


def priced_by(space: Workspace, steps: Sequence[DefinedStep], wanted: str | None) -> Records | None:
    """None where the store has no passed run of any of the steps."""
    pipeline = pipeline_of(space, steps, wanted)
    records = records_of(space, pipeline, steps) if pipeline else None
    return records if records and any(map(records.profile, steps)) else None


def forecast_of(
    space: Workspace, definition: Definition, pipeline: str | None, on_trunk: bool
) -> Forecast | None:
    records = priced_by(space, list(definition.jobs.values()), pipeline)
    return Forecast(definition, records, on_trunk) if records else None
