"""From the arguments and the store to the result."""

from collections.abc import Iterable
from pathlib import Path

from explorer.core.arguments import flattened
from explorer.core.durations import parse_duration
from explorer.core.errors import ExplorerError
from explorer.core.names import MIRROR_PREFIX
from explorer.definitions.enrollment import Enrollment
from explorer.definitions.records import Names
from explorer.predict.history import current_from
from explorer.questions import definitions as lookup
from explorer.questions import reported
from explorer.questions.enroll.result import EnrollResult
from explorer.questions.workspace import Workspace
from explorer.render.result import Result


def answer(
    space: Workspace,
    *steps: str,
    definition: str | Path | None = None,
    setup: str | float | None = None,
    pipeline: str | None = None,
    devices: str | Path | None = None,
    repository: str | Path = ".",
) -> Result:
    steps = flattened(steps)
    space.require_data()
    found = None if definition is None else lookup.read_definition(definition, devices, repository)
    seconds = None if setup is None else parse_duration(setup, "The setup")
    if found:
        pipeline = lookup.pipeline_of(space, list(found.jobs.values()), pipeline)
    name = _shared_pipeline(space, steps, pipeline)
    names = Names(space.step_names(name))
    defined = {names.of(s): (found, s) for s in found.jobs.values()} if found else {}

    def one(step: str) -> Enrollment:
        return lookup.enrolled(space, name, step, defined.get(step), seconds)

    if steps:
        by_key = {step.key: stored for stored, (_, step) in defined.items()}
        wanted = (reported.find(space, by_key.get(step) or step, name)[1] for step in steps)
        rows = [one(step) for step in dict.fromkeys(wanted)]
    else:
        open_to_it = {n for n, (_, s) in defined.items() if not (s.mirror_of or s.automatic_shard)}
        whole = _unsharded(space, name, seconds or 0, is_defined=bool(found))
        rows = [one(step) for step in whole if not found or step in open_to_it]
        rows = sorted((r for r in rows if r.own.gains), key=lambda row: -max(row.own.before))
    return EnrollResult(rows, lookup.records_of(space, name), bool(found))


def _shared_pipeline(space: Workspace, steps: Iterable[str], pipeline: str | None) -> str:
    """The pipeline that was named, else that of the first step that only one pipeline has."""
    misses = []
    for step in () if pipeline else steps:
        try:
            return reported.find(space, step, None)[0]
        except ExplorerError as miss:
            misses.append(miss)
    if misses:
        raise misses[0]
    return space.pipeline(pipeline)


def _unsharded(
    space: Workspace, pipeline: str, least_seconds: float, is_defined: bool
) -> list[str]:
    """The steps that run as one job today, mirrors apart."""
    model = space.model(pipeline)
    lately = current_from(run for run in space.history(pipeline).runs if run.trunk)
    return [
        today.step
        for today in map(model.today, model.profiles)
        if today.shards == 1
        and today.wall_seconds > least_seconds
        and (is_defined or not today.step.startswith(MIRROR_PREFIX))
        and (is_defined or today.runs[-1].position >= lately)
    ]
