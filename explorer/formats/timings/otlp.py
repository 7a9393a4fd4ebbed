"""OpenTelemetry spans of commands and tests, as OTLP JSON: one export, or one a line."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from explorer.formats.batches import Row
from explorer.formats.documents import documents, has_keys, objects, seconds, text
from explorer.formats.files import File
from explorer.formats.timings import commands, run
from explorer.formats.timings.table import OUTCOMES

# The first attribute that a job's spans have fills each column.
_ATTRIBUTES = {
    "pipeline": ("buildkite.pipeline.slug", "cicd.pipeline.name"),
    "build": ("buildkite.build.number", "cicd.pipeline.run.id"),
    "job": ("buildkite.job.label", "buildkite.step.key", "cicd.pipeline.task.name"),
    "queue": ("buildkite.agent.queue",),
    "branch": ("buildkite.build.branch",),
    "commit": ("buildkite.build.commit",),
}
_ERROR = (2, "STATUS_CODE_ERROR")


@dataclass(frozen=True)
class _Span:
    name: str
    id: str | None
    parent: str | None
    start: int
    seconds: float | None
    failed: bool
    told: dict[str, str]  # its attributes, over those of its resource

    def first(self, *names: str) -> str | None:
        return next((self.told[name] for name in names if name in self.told), None)


def recognises(file: File) -> bool:
    return has_keys(file, "resourceSpans")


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
    told = {
        column: next(filter(None, (span.first(*names) for span in spans)), None)
        for column, names in _ATTRIBUTES.items()
    }
    return ({**told, **row} for row in commands.rows(list(ran.values()), job_seconds))


def _spans(file: File) -> Iterator[_Span]:
    for document in documents(file):
        exports = document if isinstance(document, list) else [document]
        for export in objects(file, exports, "the export"):
            for resource in objects(file, export.get("resourceSpans"), "resourceSpans"):
                shared = _attributes(file, resource.get("resource"))
                for scope in objects(file, resource.get("scopeSpans"), "scopeSpans"):
                    for span in objects(file, scope.get("spans"), "spans"):
                        yield _span(file, span, shared)


def _span(file: File, span: dict[str, Any], shared: dict[str, str]) -> _Span:
    told, name = {**shared, **_attributes(file, span)}, text(span.get("name")) or ""
    location = f'span "{told.get("test.nodeid", name)}"'
    try:
        start, end = (int(span.get(f"{edge}TimeUnixNano") or 0) for edge in ("start", "end"))
    except (TypeError, ValueError, OverflowError):
        raise file.error("its start and end must be whole nanoseconds.", location) from None
    status = span.get("status")
    return _Span(
        name,
        text(span.get("spanId")),
        text(span.get("parentSpanId")),
        start,
        seconds(file, end - start, location, 10**9) if end else None,
        isinstance(status, dict) and status.get("code") in _ERROR,
        told,
    )


def _attributes(file: File, owner: Any) -> dict[str, str]:
    pairs = objects(file, owner.get("attributes"), "attributes") if isinstance(owner, dict) else []
    return {
        str(pair.get("key")): value
        for pair in pairs
        if isinstance(typed := pair.get("value"), dict)
        and (value := text(typed.get("stringValue", typed.get("intValue"))))
    }
