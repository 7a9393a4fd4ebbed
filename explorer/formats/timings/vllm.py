"""The reply of vLLM's timings service: medians for each file of a step, and for some tests."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import polars as pl

from explorer.formats.batches import Row
from explorer.formats.files import File
from explorer.formats.timings import commands, run

if TYPE_CHECKING:
    from explorer.formats.timings.schema import TimedStep


def recognises(file: File) -> bool:
    return file.has_keys("files", "observedMs") or file.has_keys("files", "stepKey")


def rows(file: File) -> pl.LazyFrame:
    # Imported here, so that files of other formats do not wait for pydantic to load.
    from explorer.formats.json_fields import parsed
    from explorer.formats.timings.schema import TimedStep

    found = []
    for entry in file.entries():
        reply = parsed(TimedStep, entry, file.name)
        of_run = {"step": reply.step, "build": reply.build, "commit": reply.commit}
        found += [{**of_run, **row} for row in _step_rows(reply)]
    return run.frame(found)


def _step_rows(reply: TimedStep) -> Iterator[Row]:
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
