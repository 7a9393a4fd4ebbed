"""A Buildkite job's log: its stamps time each section, and each test of `pytest -v`."""

import re
from collections.abc import Iterator

import polars as pl

from explorer.formats.files import File
from explorer.formats.timings import log

_STAMP = re.compile(r"\x1b_bk;t=(\d{1,15})\x07|^\[(\d{4}-\d\d-\d\dT[\d:.]{8,18}Z)\] ")
_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\x1b_bk;[^\x07\x1b]*\x07|^\[\d{4}-[\d:.T-]+Z\] ")
_SECTION = re.compile(r"(---|\+\+\+|~~~) (.+)")
_NUMBERED = re.compile(r"(?::\w+: )?Command \((\d{1,4})/(\d{1,4})\)(, file \d+/\d+)?: (.*)")
_COMMAND_HOOK = re.compile(r"Running (commands?|script|batch script|(.* )?command hook)$")
_AGENTS = re.compile(
    r"Running .* hook$|Preparing (working directory|plugins)|Uploading artifacts|Cleaning pipeline"
)
# Go's results and the heads of a diff begin as sections do.
_NO_HEADING = re.compile(r"(PASS|FAIL|SKIP|BENCH): |[ab]/|/dev/null|(?i:expected|actual)$")


def recognises(file: File) -> bool:
    if file.has_keys("content"):  # the REST reply
        return "_bk;t=" in file.head
    if file.head.lstrip().startswith(("{", "<")):
        return False
    dated = re.search(r"(?m)^\[\d{4}-[\d:.T-]+Z\] (---|\+\+\+|~~~) ", file.head)
    return re.search(r"(?m)^\x1b_bk;t=", file.head) is not None or dated is not None


def rows(file: File) -> pl.LazyFrame:
    sections: list[log.Section] = []
    now, expected, failed = 0.0, 0, False
    for now, line in _lines(file):
        sections = sections or [log.Section(None, start=now, is_own=False)]
        last = sections[-1]
        failed |= line.startswith("🚨 Error: The command")
        opened = _SECTION.match(line)
        if not opened or _NO_HEADING.match(opened[2]):
            last.output.read(now, line)
        elif numbered := _NUMBERED.match(opened[2]):
            expected = int(numbered[2])
            if int(numbered[1]) != last.number:
                sections.append(_numbered(numbered, now))
        elif opened[1] == "~~~" or _COMMAND_HOOK.match(opened[2]):
            sections.append(log.Section(opened[2], start=now, is_own=False))
        elif last.number is None and not last.output.is_running:
            sections.append(log.Section(opened[2], start=now))
    _mark_commands(sections)
    seen = len({section.number for section in sections} - {None})
    gap = f"its log has {seen} of {expected} commands" if seen < expected else None
    return log.rows(file, sections, now, failed=failed, gap=gap)


def _numbered(heading: re.Match[str], now: float) -> log.Section:
    number = int(heading[1])
    if heading[3]:  # it runs file by file, and each shard has other files
        return log.Section(f"Command {number}", start=now, number=number, phase="Tests")
    return log.Section(heading[4], start=now, number=number)


def _mark_commands(sections: list[log.Section]) -> None:
    """The numbered sections, else those within the command hook, else any but `~~~` ones."""
    if any(section.number is not None for section in sections):
        for section in sections:
            section.is_own = section.number is not None
    elif any(_COMMAND_HOOK.match(section.label or "") for section in sections):
        is_within = False
        for section in sections:
            if _COMMAND_HOOK.match(section.label or ""):
                is_within = True
            elif _AGENTS.match(section.label or ""):
                is_within = False
            section.is_own = is_within


def _lines(file: File) -> Iterator[tuple[float, str]]:
    """Each line from the first stamp on, with the moment that it began."""
    now = None
    for line in log.lines(file):
        if stamp := _STAMP.search(line):
            at = int(stamp[1]) / 1e3 if stamp[1] else log.epoch_seconds(file, stamp[2])
            now = at if now is None else max(now, at)
        if now is not None:
            yield now, _ESCAPES.sub("", line).strip()
