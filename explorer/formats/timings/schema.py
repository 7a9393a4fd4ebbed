"""The fields that are read of timings in JSON.

Import this only once such a file is to be read, since pydantic is slow to load.
"""

from typing import Annotated

from pydantic import Field

from explorer.core.validation import must_be
from explorer.formats.json_fields import JsonObject, Milliseconds, RequiredText, Text

# vLLM's timings service.


class _TimedTest(JsonObject):
    nodeid: RequiredText
    observed_ms: Milliseconds = Field(None, alias="observedMs")


class _TimedFile(JsonObject):
    file: RequiredText
    command: Text = None
    status: Text = Field(None, alias="timingStatus")
    observed_ms: Milliseconds = Field(None, alias="observedMs")
    tests: tuple[_TimedTest, ...] = ()


class TimedStep(JsonObject):
    step: Text = Field(None, alias="stepKey")
    build: Text = Field(None, alias="buildNumber")
    commit: Text = None
    setup_ms: Milliseconds = Field(None, alias="setupMs")
    files: tuple[_TimedFile, ...] = ()


# OpenTelemetry's OTLP JSON.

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


class ExportedSpan(_Attributed):
    name: Text = None
    id: Text = Field(None, alias="spanId")
    parent: Text = Field(None, alias="parentSpanId")
    start: _Nanoseconds = Field(0, alias="startTimeUnixNano")
    end: _Nanoseconds = Field(0, alias="endTimeUnixNano")
    status: _Status = Field(default_factory=_Status)


class _ScopeSpans(JsonObject):
    spans: tuple[ExportedSpan, ...] = ()


class _ResourceSpans(JsonObject):
    resource: _Attributed = Field(default_factory=_Attributed)
    scopes: tuple[_ScopeSpans, ...] = Field((), alias="scopeSpans")


class TraceExport(JsonObject):
    resources: tuple[_ResourceSpans, ...] = Field((), alias="resourceSpans")


# Buildkite's reply with a job's log.


class LogReply(JsonObject):
    content: Text = None
