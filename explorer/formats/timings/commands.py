"""A job's time, divided among its tests, its other commands and its setup."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from explorer.formats.batches import Row

# Every shard would repeat these.
_PREPARES = re.compile(
    r"\(?(?:\w+=\S* +)*(?:sudo +)?(?:"
    r"(?:export|unset|set|cd|source|echo|mkdir|apt|apt-get|git|wget|curl|nvidia-smi|amd-smi)\b"
    r"|(?:uv +|python3? +-m +)?pip3? +(?:un)?install\b|uv +sync|npm +(?:ci|install)|docker +pull)"
)
_RUNS_TESTS = re.compile(r"(?:&&|;) *(?:\w+=\S* +)*(?:pytest|python3?|bash|torchrun)\b")


@dataclass
class Command:
    label: str | None
    seconds: float | None = None
    tests: list[Row] = field(default_factory=list)
    failed: bool = False
    prepares: bool = False


def setup_row(seconds: float, command: str | None = None, gap: str | None = None) -> Row:
    """Setup that goes with a command or, with none, with the job. `gap` says what is missing."""
    row = {"kind": "setup", "test": "(setup)", "command": command, "message": gap}
    return {**row, "seconds": max(0.0, seconds)}


def rows(
    commands: Sequence[Command], job_seconds: float | None, gap: str | None = None
) -> Iterator[Row]:
    """What a command takes beyond its tests, such as collecting them, is setup."""
    inside = 0.0
    for command in commands:
        label, seconds = command.label, command.seconds
        timed = [test["seconds"] for test in command.tests if test.get("seconds") is not None]
        inside += sum(timed) if label is None or seconds is None else seconds
        yield from ({**test, "command": label} for test in command.tests)
        if label is None or seconds is None:
            continue
        prepares = command.prepares or (_PREPARES.match(label) and not _RUNS_TESTS.search(label))
        if timed or prepares:
            yield setup_row(seconds - sum(timed), label)
        else:
            outcome = "failed" if command.failed else "passed"
            row = {"kind": "command", "test": label, "file": label, "command": label}
            yield {**row, "seconds": seconds, "outcome": outcome}
    if commands and job_seconds is not None:
        yield setup_row(job_seconds - inside, gap=gap)
