"""The reply of vLLM's timings service: medians for each file of a step, and for some tests."""

from collections.abc import Iterator

import polars as pl
from pydantic import Field

from explorer.formats.batches import Row
from explorer.formats.files import File
from explorer.formats.json_fields import JsonObject, Milliseconds, RequiredText, Text, parsed
from explorer.formats.timings import commands, run


class _TimedTest(JsonObject):
    nodeid: RequiredText
    observed_ms: Milliseconds = Field(None, alias="observedMs")


class _TimedFile(JsonObject):
    file: RequiredText
    command: Text = None
    status: Text = Field(None, alias="timingStatus")
    observed_ms: Milliseconds = Field(None, alias="observedMs")
    tests: tuple[_TimedTest, ...] = ()


class _Reply(JsonObject):
    step: Text = Field(None, alias="stepKey")
    build: Text = Field(None, alias="buildNumber")
    commit: Text = None
    setup_ms: Milliseconds = Field(None, alias="setupMs")
    files: tuple[_TimedFile, ...] = ()


def rows(file: File) -> pl.LazyFrame:
    replies = (parsed(_Reply, entry, file.name) for entry in file.entries())
    return run.frame(
        {"step": reply.step, "build": reply.build, "commit": reply.commit, **row}
        for reply in replies
        for row in _step_rows(reply)
    )


def _step_rows(reply: _Reply) -> Iterator[Row]:
    if reply.files and reply.setup_ms is not None:
        yield commands.setup_row(reply.setup_ms / 1000)
    for entry in reply.files:
        whole = None if entry.observed_ms is None else entry.observed_ms / 1000
        outcome = "skipped" if entry.status == "skip_only" else "passed"
        row = {"command": entry.command, "file": entry.file, "outcome": outcome}
        tests = {test.nodeid: (test.observed_ms or 0.0) / 1000 for test in entry.tests}
        if not (total := sum(tests.values())):
            yield {**row, "kind": "file", "test": entry.file, "seconds": whole}
            continue
        # The tests' medians need not add up to the file's, which is the steadier figure.
        scale = 1.0 if whole is None else whole / total
        yield from ({**row, "test": test, "seconds": time * scale} for test, time in tests.items())
