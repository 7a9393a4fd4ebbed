"""OpenTelemetry spans of commands and tests, as OTLP JSON: one export, or one a line."""

from collections.abc import Iterator
from typing import Annotated

import polars as pl
from pydantic import Field

from explorer.core.durations import MAX_SECONDS
from explorer.core.groups import grouped
from explorer.core.validation import must_be
from explorer.formats.batches import Row
from explorer.formats.files import File
from explorer.formats.json_fields import JsonObject, Text, parsed
from explorer.formats.timings import commands, run
from explorer.formats.timings.table import OUTCOMES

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

_Nanoseconds = Annotated[int, must_be("whole nanoseconds")]


class _AnyValue(JsonObject):
    text: Text = Field(None, alias="stringValue")
    number: Text = Field(None, alias="intValue")


class _KeyValue(JsonObject):
    key: Text = None
    value: _AnyValue | None = None


class _Attributed(JsonObject):
    attributes: tuple[_KeyValue, ...] = ()

    def texts(self) -> dict[str, str]:
        """The attributes that are text or whole numbers."""
        found = {a.key: a.value.text or a.value.number for a in self.attributes if a.value}
        return {key: text for key, text in found.items() if key and text}


class _Status(JsonObject):
    code: Text = None


class _ExportedSpan(_Attributed):
    name: Text = None
    id: Text = Field(None, alias="spanId")
    parent: Text = Field(None, alias="parentSpanId")
    start: _Nanoseconds = Field(0, alias="startTimeUnixNano")
    end: _Nanoseconds = Field(0, alias="endTimeUnixNano")
    status: _Status = Field(default_factory=_Status)


class _ScopeSpans(JsonObject):
    spans: tuple[_ExportedSpan, ...] = ()


class _ResourceSpans(JsonObject):
    resource: _Attributed = Field(default_factory=_Attributed)
    scopes: tuple[_ScopeSpans, ...] = Field((), alias="scopeSpans")


class _Export(JsonObject):
    resources: tuple[_ResourceSpans, ...] = Field((), alias="resourceSpans")


class _Span:
    """What is kept of an exported span, which is large."""

    def __init__(self, span: _ExportedSpan, of_resource: dict[str, str], file: File) -> None:
        self._attributes = of_resource | span.texts()
        self.name, self.id, self.parent, self.start = span.name, span.id, span.parent, span.start
        self.failed = span.status.code in _ERROR
        self.test = self.first("test.nodeid", "test.case.name")
        self.is_command = span.name == "ci.command" or self.first("ci.span.kind") == "command"
        if span.end and not 0 <= span.end - span.start <= MAX_SECONDS * 10**9:
            location = f'span "{(self.test or self.name or "")[:200]}"'
            raise file.error("it ends before it starts, or over a year after.", location)
        self.seconds = (span.end - span.start) / 10**9 if span.end else None

    def first(self, *names: str) -> str | None:
        return next((self._attributes[name] for name in names if name in self._attributes), None)


def rows(file: File) -> pl.LazyFrame:
    # An exporter that tries again delivers a span twice.
    spans = {(s.id or n, s.name, s.start): s for n, s in enumerate(_spans(file))}
    by_id = {span.id: span for span in spans.values() if span.id}
    in_order = sorted(spans.values(), key=lambda span: span.start)
    jobs = grouped((_job_key(span, by_id), span) for span in in_order)
    return run.frame(row for job in jobs.values() for row in _job(job))


def _spans(file: File) -> Iterator[_Span]:
    for entry in file.entries():
        for resource in parsed(_Export, entry, file.name).resources:
            shared = resource.resource.texts()
            for scope in resource.scopes:
                yield from (_Span(span, shared, file) for span in scope.spans)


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
        phases = [commands.Command(part.name, part.seconds) for part in parts]
        found = [*found[:-1], commands.job_row(phases, whole.seconds, None)]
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
            file = span.first("test.file")
            path = "::".join(filter(None, (file, span.first("test.suite.name")))) or None
            row = {"test": span.test, "file": file, "path": path, "outcome": outcome}
            command = ran.setdefault(span.parent, commands.Command(None))
            command.tests.append({**row, "seconds": span.seconds})
    return list(ran.values())
