"""A GitLab job's raw log: its sections and, where each line has a time stamp, its commands."""

import re

import polars as pl

from explorer.formats.files import File
from explorer.formats.timings import log

MAX_DEPTH = 100

# The stream's number and kind follow the time. A + continues the line before.
_STAMP = re.compile(r"(\d{4}-\d\d-\d\dT[\d:.]{8,18}Z) [0-9a-f]{2}[OE][ +]?")
_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
# Output with no line break at its end comes before a marker. A return always follows it.
_MARKER = re.compile(r"section_(start|end):(\d{1,12}):([\w.-]+)(\[[^\]]*\])?$")
_FIRST_MARKER = re.compile(rf"(?m)(^|\r|\x1b\[0K|^{_STAMP.pattern})section_start:\d+:[\w.-]")
_SCRIPT = re.compile(r"step_\w+|build_script")
_BY_RESULT = re.compile(r"_on_(success|failure)$")


def recognises(file: File) -> bool:
    is_text = not file.head.lstrip().startswith(("{", "<"))
    return is_text and _FIRST_MARKER.search(file.head) is not None


def rows(file: File) -> pl.LazyFrame:
    """Sections nest. A moment belongs to the innermost one that is open."""
    sections: list[log.Section] = []
    nested: list[str] = []
    now, is_stamped, failed = 0.0, False, False
    for line in log.lines(file):
        if stamp := _STAMP.match(line):
            now, is_stamped = max(now, log.epoch_seconds(file, stamp[1])), True
        line = _ESCAPES.sub("", line[stamp.end() :] if stamp else line).strip()
        failed |= line.startswith("ERROR: Job failed")
        if marker := _MARKER.search(line):
            now = now if is_stamped else max(now, float(marker[2]))
            if marker[1] == "start":
                nested.append(marker[3])
            elif marker[3] in nested:  # any that were left open inside it end too
                del nested[nested.index(marker[3]) :]
            else:
                continue
            if len(nested) > MAX_DEPTH:
                raise file.error(f"its sections are nested more than {MAX_DEPTH} deep.")
            if not (sections and nested and sections[-1].output.is_running):
                sections.append(_innermost(nested, now))
        elif is_stamped and len(nested) == 1 and sections[-1].is_own and line.startswith("$ "):
            command = line[2:].removesuffix(" # collapsed multi-line command")
            sections.append(log.Section(command, start=now))
        elif is_stamped and nested:
            sections[-1].output.read(now, line)
    gap = "its log stops before the job's end" if nested else None
    return log.rows(file, sections, now, failed=failed, gap=gap)


def _innermost(nested: list[str], now: float) -> log.Section:
    if not nested:
        return log.Section(None, start=now, is_own=False)
    is_script = _SCRIPT.fullmatch(nested[0]) is not None
    return log.Section(_BY_RESULT.sub("", nested[-1]), start=now, is_own=is_script)
