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


class _Log:
    """Sections nest. A moment belongs to the innermost one that is open."""

    def __init__(self, file: File) -> None:
        self.sections: list[log.Section] = []
        self.open: list[str] = []
        self.now = 0.0
        self.failed = False
        self._file = file
        self._is_stamped = False

    def read(self, line: str) -> None:
        if stamp := _STAMP.match(line):
            self._is_stamped = True
            self.now = max(self.now, log.epoch_seconds(self._file, stamp[1]))
            line = line[stamp.end() :]
        line = _ESCAPES.sub("", line).strip()
        self.failed |= line.startswith("ERROR: Job failed")
        if marker := _MARKER.search(line):
            if not self._is_stamped:
                self.now = max(self.now, float(marker[2]))
            self._mark(marker[3], starts=marker[1] == "start")
        elif self._is_stamped and self.open:
            self._read_output(line)

    def _mark(self, name: str, *, starts: bool) -> None:
        if starts:
            if len(self.open) >= MAX_DEPTH:
                raise self._file.error(f"its sections are nested more than {MAX_DEPTH} deep.")
            self.open.append(name)
        elif name in self.open:  # any that were left open inside it end too
            del self.open[self.open.index(name) :]
        else:
            return
        if self.sections and self.open and self.sections[-1].output.is_running:
            return
        label = _BY_RESULT.sub("", self.open[-1]) if self.open else None
        is_command = bool(self.open) and _SCRIPT.fullmatch(self.open[0]) is not None
        self.sections.append(log.Section(label, self.now, is_command))

    def _read_output(self, line: str) -> None:
        last = self.sections[-1]
        if last.is_command and len(self.open) == 1 and line.startswith("$ "):
            command = line[2:].removesuffix(" # collapsed multi-line command")
            self.sections.append(log.Section(command, self.now, is_command=True))
        else:
            last.output.read(self.now, line)


def rows(file: File) -> pl.LazyFrame:
    found = _Log(file)
    for line in log.lines(file):
        found.read(line)
    gap = "its log stops before the job's end" if found.open else None
    return log.rows(file, found.sections, found.now, failed=found.failed, gap=gap)
