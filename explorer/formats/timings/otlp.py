"""OpenTelemetry spans of commands and tests, as OTLP JSON: one export, or one a line."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import polars as pl

from explorer.core.durations import MAX_SECONDS
from explorer.formats.batches import Row
from explorer.formats.documents import entries
from explorer.formats.files import File
from explorer.formats.timings import commands, run
from explorer.formats.timings.table import OUTCOMES

if TYPE_CHECKING:
    from explorer.formats.timings.schema import ExportedSpan

# The first attribute that a job's spans have fills each column.
_ATTRIBUTES = {
    "pipeline": ("buildkite.pipeline.slug", "cicd.pipeline.name"),
    "build": ("buildkite.build.number", "cicd.pipeline.run.id"),
    "job": ("buildkite.job.label", "buildkite.step.key", "cicd.pipeline.task.name"),
    "queue": ("buildkite.agent.queue",),
    "branch": ("buildkite.build.branch",),
    "commit": ("buildkite.build.commit",),
}
_ERROR = ("2", "STATUS_CODE_ERROR")


@dataclass(frozen=True)
class _Span:
    name: str
    id: str | None
    parent: str | None
    start: int
    seconds: float | None
    failed: bool
    attributes: dict[str, str]  # its own, over those of its resource

    def first(self, *names: str) -> str | None:
        return next((self.attributes[name] for name in names if name in self.attributes), None)


def recognises(file: File) -> bool:
    return file.has_keys("resourceSpans")


def rows(file: File) -> pl.LazyFrame:
    jobs: dict[tuple[str | None, ...], list[_Span]] = {}
    # An exporter that tries again delivers a span twice.
    spans = {(s.id or n, s.name, s.start): s for n, s in enumerate(_spans(file))}
    for span in sorted(spans.values(), key=lambda span: span.start):
        job = span.first("buildkite.job.id", *_ATTRIBUTES["job"])
        jobs.setdefault((job, span.first(*_ATTRIBUTES["build"])), []).append(span)
    return run.frame(row for job in jobs.values() for row in _job(job))


def _job(spans: list[_Span]) -> Iterator[Row]:
    ran: dict[str | None, commands.Command] = {}
    for span in spans:
        if span.name == "ci.command" or span.first("ci.span.kind") == "command":
            label = span.first("ci.command.label") or f"command {len(ran) + 1}"
            ran[span.id] = commands.Command(label, span.seconds, failed=span.failed)
    for span in spans:
        if test := span.first("test.nodeid", "test.case.name"):
            said = (span.first("test.outcome", "test.case.result.status") or "").lower()
            outcome = OUTCOMES.get(said, "failed" if span.failed else None)
            row = {"test": test, "file": span.first("test.file"), "outcome": outcome}
            command = ran.setdefault(span.parent, commands.Command(None))
            command.tests.append({**row, "seconds": span.seconds})
    job_seconds = next((span.seconds for span in spans if span.name == "buildkite.job"), None)
    of_job = {
        column: next(filter(None, (span.first(*names) for span in spans)), None)
        for column, names in _ATTRIBUTES.items()
    }
    return ({**of_job, **row} for row in commands.rows(list(ran.values()), job_seconds))


def _spans(file: File) -> Iterator[_Span]:
    # Imported here, so that files of other formats do not wait for pydantic to load.
    from explorer.formats.json_fields import parsed
    from explorer.formats.timings.schema import TraceExport

    for entry in entries(file):
        for resource in parsed(TraceExport, entry, file.name).resources:
            shared = resource.resource.texts()
            for scope in resource.scopes:
                yield from (_span(file, span, shared) for span in scope.spans)


def _span(file: File, span: ExportedSpan, shared: dict[str, str]) -> _Span:
    attributes, name = shared | span.texts(), span.name or ""
    seconds = None
    if span.end:
        if not 0 <= span.end - span.start <= MAX_SECONDS * 10**9:
            location = f'span "{attributes.get("test.nodeid", name)[:200]}"'
            raise file.error("it ends before it starts, or over a year after.", location)
        seconds = (span.end - span.start) / 10**9
    failed = span.status.code in _ERROR
    return _Span(name, span.id, span.parent, span.start, seconds, failed, attributes)
