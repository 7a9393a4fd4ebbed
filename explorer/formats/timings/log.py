"""A Buildkite job's log: its stamps time the setup, each command, and each test of `pytest -v`."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

import polars as pl

from explorer.core.durations import MAX_SECONDS
from explorer.formats.documents import documents
from explorer.formats.files import File
from explorer.formats.timings import commands, run
from explorer.formats.timings.pytest_output import PytestOutput

MAX_BYTES = 500 * 10**6
MAX_LINE_LENGTH = 4_096  # a longer line is read in pieces

_STAMP = re.compile(r"\x1b_bk;t=(\d{1,15})\x07|^\[(\d{4}-\d\d-\d\dT[\d:.]{8,18}Z)\] ")
_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\x1b_bk;[^\x07\x1b]*\x07|^\[\d{4}-[\d:.T-]+Z\] ")
_SECTION = re.compile(r"(---|\+\+\+|~~~) (.+)")
_NUMBERED = re.compile(r"(?::\w+: )?Command \((\d{1,4})/(\d{1,4})\)(, file \d+/\d+)?: (.*)")
_COMMAND_PHASE = re.compile(r"Running (commands?|script|batch script|.*\bcommand hook)$")


def recognises(file: File) -> bool:
    if file.has_keys("content"):  # the REST reply
        return "_bk;t=" in file.head
    if file.head.lstrip().startswith(("{", "<")):
        return False
    dated = re.search(r"(?m)^\[\d{4}-[\d:.T-]+Z\] (---|\+\+\+|~~~) ", file.head)
    return re.search(r"(?m)^\x1b_bk;t=", file.head) is not None or dated is not None


@dataclass
class _Section:
    label: str | None  # None outside the job's commands
    start: float
    number: int | None = None  # as vLLM's generator counts its commands
    output: PytestOutput = field(default_factory=PytestOutput)


def rows(file: File) -> pl.LazyFrame:
    sections: list[_Section] = []
    now, expected, failed = 0.0, 0, False
    for now, line in _lines(file):
        sections = sections or [_Section(None, now)]
        last = sections[-1]
        failed |= line.startswith("🚨 Error: The command")
        if not (opened := _SECTION.match(line)):
            last.output.read(now, line)
        elif numbered := _NUMBERED.match(opened[2]):
            expected = int(numbered[2])
            if int(numbered[1]) != last.number:
                label = f"Command {numbered[1]}" if numbered[3] else numbered[4]
                sections.append(_Section(label, now, int(numbered[1])))
        elif _COMMAND_PHASE.match(opened[2]) or opened[1] == "~~~":
            sections.append(_Section(opened[2] if _COMMAND_PHASE.match(opened[2]) else None, now))
        elif last.number is None and not last.output.is_running:
            sections.append(_Section(opened[2], now))
    if not sections:
        return run.frame([])
    if now - sections[0].start > MAX_SECONDS:
        raise file.error("its time stamps span more than a year.")
    ran = _commands(sections, now, failed)
    seen = len({section.number for section in sections} - {None})
    gap = f"its log has {seen} of {expected} commands" if seen < expected else None
    return run.frame(commands.rows(ran, now - sections[0].start, gap))


def _commands(sections: list[_Section], end: float, failed: bool) -> list[commands.Command]:
    """Where commands are numbered, no other section is one. Else those around the tests prepare."""
    ends = [*(section.start for section in sections[1:]), end]
    tests = [section.output.tests(until) for section, until in zip(sections, ends, strict=True)]
    is_numbered = any(section.number is not None for section in sections)
    first = next((index for index, found in enumerate(tests) if found), 0)
    ran = []
    for index, (section, until, found) in enumerate(zip(sections, ends, tests, strict=True)):
        if found or (section.number is not None if is_numbered else section.label):
            prepares = not is_numbered and index < first
            ran.append(
                commands.Command(section.label, until - section.start, found, False, prepares)
            )
    if ran and failed:
        ran[-1].failed = True
    return ran


def _lines(file: File) -> Iterator[tuple[float, str]]:
    """Each line from the first stamp on, with the moment that it began."""
    now = None
    with _opened(file) as stream:
        for line in iter(partial(stream.readline, MAX_LINE_LENGTH), ""):
            if stamp := _STAMP.search(line):
                try:
                    at = int(stamp[1]) / 1e3 if stamp[1] else _epoch_seconds(stamp[2])
                except ValueError:
                    raise file.error(f'"{stamp[2]}" is not a time.') from None
                now = at if now is None else max(now, at)
            if now is not None:
                yield now, _ESCAPES.sub("", line).strip()


def _epoch_seconds(moment: str) -> float:
    return datetime.fromisoformat(moment).timestamp()


def _opened(file: File) -> io.TextIOBase:
    if file.path.stat().st_size > MAX_BYTES:
        raise file.error(f"over the limit of {MAX_BYTES // 10**6} MB for a log.")
    if not file.head.lstrip().startswith("{"):
        return file.path.open(encoding="utf-8-sig", errors="replace")
    # Imported here, so that files of other formats do not wait for pydantic to load.
    from explorer.formats.json_fields import parsed
    from explorer.formats.timings.schema import LogReply

    reply = parsed(LogReply, next(documents(file)), file.name)
    return io.StringIO(reply.content, newline=None)
