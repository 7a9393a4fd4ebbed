"""From the arguments and the store to the result."""

from pathlib import Path

from explorer.providers.reading import read
from explorer.questions import definitions as lookup
from explorer.questions.audit import queries
from explorer.questions.audit.findings import Activity, audit
from explorer.questions.audit.result import AuditResult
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
    steps = list(found.jobs.values())
    if not (name := lookup.pipeline_of(space, steps, pipeline)):
        return AuditResult(audit(found, None), None)
    records = lookup.records_of(space, name, steps)
    seen = Activity(records, space.ask(queries.steps, name), space.ask(queries.queues, name))
    return AuditResult(audit(found, seen), records)
