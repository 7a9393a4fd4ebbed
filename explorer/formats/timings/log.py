"""What the services' job logs have in common: lines, and the sections that they fall into."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

import polars as pl

from explorer.core.durations import MAX_SECONDS
from explorer.formats.files import File
from explorer.formats.timings import commands, run
from explorer.formats.timings.pytest_output import PytestOutput

MAX_BYTES = 500 * 10**6
MAX_LINE_LENGTH = 4_096  # a longer line is read in pieces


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
