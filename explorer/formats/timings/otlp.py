"""OpenTelemetry spans of commands and tests, as OTLP JSON: one export, or one a line."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import polars as pl

from explorer.core.durations import MAX_SECONDS
from explorer.formats.batches import Row
from explorer.formats.files import File
from explorer.formats.timings import commands, run
from explorer.formats.timings.table import OUTCOMES

if TYPE_CHECKING:
    from explorer.formats.timings.schema import ExportedSpan

MAX_DEPTH = 100

# The first attribute that a job's spans have fills each column.
_ATTRIBUTES = {
    "pipeline": ("buildkite.pipeline.slug", "buildkite.pipeline", "cicd.pipeline.name"),
    "build": ("buildkite.build.number", "buildkite.build_number", "cicd.pipeline.run.id"),
    "job": (
        "buildkite.job.label",
        "buildkite.job_label",
        "buildkite.step.key",
        "cicd.pipeline.task.name",
    ),
    "queue": ("buildkite.agent.queue", "buildkite.queue"),
    "branch": ("buildkite.build.branch", "buildkite.branch"),
    "commit": ("buildkite.build.commit",),
}
_JOB = ("buildkite.job.id", "buildkite.job_id", *_ATTRIBUTES["job"])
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

    @property
    def test(self) -> str | None:
        return self.first("test.nodeid", "test.case.name")

    @property
    def is_command(self) -> bool:
        return self.name == "ci.command" or self.first("ci.span.kind") == "command"

    def first(self, *names: str) -> str | None:
        return next((self.attributes[name] for name in names if name in self.attributes), None)


def recognises(file: File) -> bool:
    return file.has_keys("resourceSpans")


def rows(file: File) -> pl.LazyFrame:
    jobs: dict[tuple[str | None, ...], list[_Span]] = {}
    # An exporter that tries again delivers a span twice.
    spans = {(s.id or n, s.name, s.start): s for n, s in enumerate(_spans(file))}
    by_id = {span.id: span for span in spans.values() if span.id}
    for span in sorted(spans.values(), key=lambda span: span.start):
        jobs.setdefault(_job_key(span, by_id), []).append(span)
    return run.frame(row for job in jobs.values() for row in _job(job))


def _job_key(span: _Span, by_id: dict[str, _Span]) -> tuple[str | None, ...]:
    """A span that names no job is of the job that its nearest ancestor names."""
    for _ in range(MAX_DEPTH):
        if span.first(*_JOB) or span.parent not in by_id:
            break
        span = by_id[span.parent]
    return span.first(*_JOB), span.first(*_ATTRIBUTES["build"])


def _job(spans: list[_Span]) -> Iterator[Row]:
    whole = _job_span(spans)
    ran = _commands(spans)
    found = commands.rows(ran, whole.seconds if whole else None, None)
    if whole and whole.id and not any(command.label for command in ran):
        parts = [span for span in spans if span.parent == whole.id and not span.test]
        found = [row for row in found if row.get("kind") != run.JOB]
        phases = [commands.Command(part.name, part.seconds) for part in parts]
        found.append(commands.job_row(phases, whole.seconds, None))
    of_job = {
        column: next(filter(None, (span.first(*names) for span in spans)), None)
        for column, names in _ATTRIBUTES.items()
    }
    return ({**of_job, **row} for row in found)


def _job_span(spans: list[_Span]) -> _Span | None:
    """Buildkite names it. An agent, or another service, makes it the root of the job's spans."""
    if named := [span for span in spans if span.name == "buildkite.job"]:
        return named[0]
    ids = {span.id for span in spans}
    roots = [span for span in spans if span.parent is None or span.parent not in ids]
    if len(roots) != 1 or roots[0].test or roots[0].is_command:
        return None
    return roots[0] if roots[0].id and roots[0].first(*_JOB) else None


def _commands(spans: list[_Span]) -> list[commands.Command]:
    ran: dict[str | None, commands.Command] = {}
    for span in spans:
        if span.is_command:
            label = span.first("ci.command.label") or f"command {len(ran) + 1}"
            ran[span.id] = commands.Command(label, span.seconds, failed=span.failed)
    for span in spans:
        if span.test:
            said = (span.first("test.outcome", "test.case.result.status") or "").lower()
            outcome = OUTCOMES.get(said, "failed" if span.failed else None)
            row = {"test": span.test, "file": span.first("test.file"), "outcome": outcome}
            command = ran.setdefault(span.parent, commands.Command(None))
            command.tests.append({**row, "seconds": span.seconds})
    return list(ran.values())


def _spans(file: File) -> Iterator[_Span]:
    # Imported here, so that files of other formats do not wait for pydantic to load.
    from explorer.formats.json_fields import parsed
    from explorer.formats.timings.schema import TraceExport

    for entry in file.entries():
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
