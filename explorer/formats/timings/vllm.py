"""The reply of vLLM's timings service: medians for each file of a step, and for some tests."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from explorer.formats.documents import documents, has_keys, objects, seconds, text
from explorer.formats.files import File
from explorer.formats.timings import commands, run


def recognises(file: File) -> bool:
    return has_keys(file, "files") and (has_keys(file, "observedMs") or has_keys(file, "stepKey"))


def rows(file: File) -> pl.LazyFrame:
    found = []
    for document in documents(file):
        replies = document if isinstance(document, list) else [document]
        for reply in objects(file, replies, "the reply"):
            run_of = {"step": "stepKey", "build": "buildNumber", "commit": "commit"}
            told = {name: text(reply.get(key)) for name, key in run_of.items()}
            found += [{**told, **row} for row in _reply(file, reply)]
    return run.frame(found)


def _reply(file: File, reply: dict[str, Any]) -> Iterator[dict[str, Any]]:
    entries = objects(file, reply.get("files"), "files")
    setup = seconds(file, reply.get("setupMs"), "setupMs", 1000)
    if entries and setup is not None:
        yield commands.setup_row(setup)
    for number, entry in enumerate(entries, 1):
        if (path := text(entry.get("file"))) is None:
            raise file.error('it has no "file".', f"entry {number} of files")
        whole = seconds(file, entry.get("observedMs"), path, 1000)
        outcome = "skipped" if entry.get("timingStatus") == "skip_only" else "passed"
        row = {"command": text(entry.get("command")), "file": path, "outcome": outcome}
        tests = {
            text(test.get("nodeid")): seconds(file, test.get("observedMs"), path, 1000) or 0.0
            for test in objects(file, entry.get("tests"), f"the tests of {path}")
        }
        if None in tests:
            raise file.error('a test has no "nodeid".', path)
        if not (total := sum(tests.values())):
            yield {**row, "kind": "file", "test": path, "seconds": whole}
            continue
        # The tests' medians need not add up to the file's, which is the steadier figure.
        scale = 1.0 if whole is None else whole / total
        yield from ({**row, "test": test, "seconds": time * scale} for test, time in tests.items())
