"""What the services' job logs have in common: lines, sections, and the output of `pytest -v`."""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

import polars as pl

from explorer.core.durations import MAX_SECONDS
from explorer.formats.batches import Row
from explorer.formats.files import File
from explorer.formats.timings import commands, run
from explorer.formats.timings.table import OUTCOMES

_WORD = r"(PASSED|FAILED|SKIPPED|ERROR|XFAIL|XPASS|RERUN)"
_NODE = r"([^\s:]+\.py::[^\s\[]+(?:\[.*?\](?= |$))?)"
_STARTS = re.compile(_NODE)
_ENDS = re.compile(rf"{_WORD}(?: \(.*\))?(?: +\[[ \d/%]+\])?$")
_OF_WORKER = re.compile(rf"\[(gw\d+)\](?: \[[ \d/%]+\])? {_WORD} {_NODE}")
_DURATION = re.compile(rf"(\d{{1,7}}\.\d+)s (?:setup|call|teardown) +{_NODE}")
_SUMMARY = re.compile(rf"(?:FAILED|ERROR) {_NODE}(?: - (.*))?")
_HEADING = re.compile(r"={3,} (.+) ={3,}$")
_CLOSING = re.compile(r"FAILURES|ERRORS|PASSES|summary|slowest|durations|\bin [\d.]+ ?s")

MAX_BYTES = 500 * 10**6
MAX_LINE_LENGTH = 4_096  # a longer line is read in pieces


class PytestOutput:
    """pytest names a test as it starts, so a test lasts from its line's stamp to the next's."""

    def __init__(self) -> None:
        self._tries: list[Row] = []
        self._since: float | None = None  # when the last of `_tries` began, while it runs
        self._is_summing_up = False
        self._workers: dict[str, float] = {}  # when each of xdist's last reported
        self._first_start: float | None = None
        self._printed: dict[str, float] = {}  # by --durations
        self._failures: dict[str, str | None] = {}

    @property
    def is_running(self) -> bool:
        return self._since is not None or bool(self._workers)

    def read(self, now: float, line: str) -> None:
        if heading := _HEADING.match(line):
            if heading[1] == "test session starts" or _CLOSING.search(heading[1]):
                self._stop(now)
                self._is_summing_up = heading[1] != "test session starts"
                self._workers, self._first_start = {}, None
        elif found := _SUMMARY.match(line):
            self._failures[found[1]] = run.first_line(found[2] or "")
        elif found := _DURATION.match(line):
            self._printed[found[2]] = self._printed.get(found[2], 0.0) + float(found[1])
        elif not self._is_summing_up:
            self._progress(now, line)

    def _progress(self, now: float, line: str) -> None:
        if found := _OF_WORKER.match(line):
            since = self._workers.get(found[1], self._first_start or now)
            self._workers[found[1]] = now
            outcome = OUTCOMES[found[2].lower()]
            self._tries.append({"test": found[3], "outcome": outcome, "seconds": now - since})
            self._since = None
            return
        if started := _STARTS.match(line):
            self._stop(now)
            self._first_start = self._first_start or now
            self._tries.append({"test": started[1], "outcome": None})
            self._since = now
        if self._since is not None and (ended := _ENDS.search(line[-300:])):
            self._tries[-1]["outcome"] = OUTCOMES[ended[1].lower()]

    def _stop(self, now: float) -> None:
        if self._since is not None:
            self._tries[-1]["seconds"], self._since = now - self._since, None

    def tests(self, end: float) -> list[Row]:
        if self._since is not None and self._tries[-1]["outcome"] is None:
            self._tries[-1] |= {"outcome": "failed", "message": "The test did not finish."}
        self._stop(end)
        # xdist names a test twice: as it is handed out, and with its result.
        ended = {row["test"] for row in self._tries if row["outcome"]}
        rows = [row for row in self._tries if row["outcome"] or row["test"] not in ended]
        last = {row["test"]: row for row in rows}
        for test in {**self._printed, **self._failures}:
            if test not in last:
                last[test] = {"test": test, "outcome": "passed"}
                rows.append(last[test])
        for test, seconds in self._printed.items():
            last[test]["seconds"] = seconds
        for test, message in self._failures.items():
            last[test] |= {"outcome": "failed", "message": message}
        return rows


@dataclass(kw_only=True)
class Section(commands.Command):
    """It lasts until the next one starts."""

    start: float
    number: int | None = None  # as vLLM's generator counts its commands
    output: PytestOutput = field(default_factory=PytestOutput)


def lines(file: File) -> Iterator[str]:
    with _opened(file) as stream:
        yield from iter(partial(stream.readline, MAX_LINE_LENGTH), "")


def epoch_seconds(file: File, moment: str) -> float:
    try:
        return datetime.fromisoformat(moment).timestamp()
    except ValueError:
        raise file.error(f'"{moment}" is not a time.') from None


def rows(
    file: File, sections: Sequence[Section], end: float, *, failed: bool, gap: str | None
) -> pl.LazyFrame:
    if not sections:
        return run.frame([])
    if end - sections[0].start > MAX_SECONDS:
        raise file.error("its time stamps span more than a year.")
    until = end
    for section in reversed(sections):
        section.seconds, section.tests = until - section.start, section.output.tests(until)
        section.is_own |= bool(section.tests)
        until = section.start
    # Commands before the first tests prepare them, unless commands are numbered.
    first = next((index for index, section in enumerate(sections) if section.tests), 0)
    for section in sections[:first]:
        section.prepares = section.number is None
    if own := [section for section in sections if section.is_own]:
        own[-1].failed = failed
    return run.frame(commands.rows(sections, end - sections[0].start, gap))


def _opened(file: File) -> io.TextIOBase:
    if file.path.stat().st_size > MAX_BYTES:
        raise file.error(f"over the limit of {MAX_BYTES // 10**6} MB for a log.")
    if not file.head.lstrip().startswith("{"):
        return file.path.open(encoding="utf-8-sig", errors="replace")
    # Imported here, so that files of other formats do not wait for pydantic to load.
    from explorer.formats.json_fields import Text, parsed

    reply = {"content": next(file.documents()).get("content") or ""}
    return io.StringIO(parsed(dict[str, Text], reply, file.name)["content"], newline=None)
