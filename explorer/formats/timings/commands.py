"""A job's time, divided among its tests, its other commands and its setup, and into phases."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from explorer.core.names import display
from explorer.formats.batches import Row
from explorer.formats.timings import run

MAX_PHASES = 100
MAX_NAME_LENGTH = 120

# Every shard would repeat these.
_PREPARES = re.compile(
    r"\(?(?:\w+=\S* +)*(?:sudo +)?(?:"
    r"(?:export|unset|set|cd|source|echo|mkdir|apt|apt-get|git|wget|curl|nvidia-smi|amd-smi)\b"
    r"|(?:uv +|python3? +-m +)?pip3? +(?:un)?install\b|uv +sync|npm +(?:ci|install)|docker +pull"
    r"|(?:yarn|pnpm|bundle|poetry|composer) +install\b|go +mod +download|apk +add"
    r"|:docker: (?:Pulling|Logging in|Cleaning up))"
)
_RUNS_TESTS = re.compile(r"(?:&&|;) *(?:\w+=\S* +)*(?:pytest|python3?|bash|torchrun)\b")

# These leave a phase's name altogether, since a step that is not sharded does not have them.
_OF_SHARD = re.compile(
    r"""
    \ --?(?:shard|shard[-_]?(?:id|index|count)|(?:num|total)[-_]shards|splits|group|partition
        |ci[-_](?:shard|node[-_](?:index|total)))[=\ ]["']?(?:\w+:)?[\d$%][^\s"']*["']?
    | [\ ,:-]{0,3}[(\[]?\b(?:shard|node|part|partition|chunk)\ \#?\d+(?:\ ?(?:/|of)\ ?\d+)?[)\]]?
    | \ [(\[]?\d+\ ?(?:/|of)\ ?\d+[)\]]?(?!\S)
    """,
    re.VERBOSE | re.IGNORECASE,
)
_OF_RUN = re.compile(
    r"""(?<![^\W_])(?:
        [0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}  # a job's id
        | \d{4}-\d\d-\d\d(?:[T\ ][\d:.]{5,18}Z?)? | \d\d:\d\d:\d\d
        | (?=[a-f]{0,63}\d)[0-9a-f]{7,64}  # a commit or a digest
        | \d{1,6}(?:\.\d+)?m?s
        | (?<!\d\.)\d+(?!\.\d)  # a count or a serial number, but no version
    )(?![^\W_])""",
    re.VERBOSE,
)


@dataclass
class Command:
    label: str | None
    seconds: float | None = None
    tests: list[Row] = field(default_factory=list)
    failed: bool = False
    prepares: bool = False
    is_own: bool = True  # else the agent's work, such as the checkout, which is only a phase
    phase: str | None = None  # where that is not named after the label

    @property
    def test_seconds(self) -> float | None:
        timed = [test["seconds"] for test in self.tests if test.get("seconds") is not None]
        return sum(timed) if timed else None

    @property
    def is_setup(self) -> bool:
        if self.test_seconds is not None:
            return False
        label = self.label or ""
        installs = _PREPARES.match(label) is not None and not _RUNS_TESTS.search(label)
        return installs or self.prepares or not self.is_own


def setup_row(seconds: float, command: str | None = None, gap: str | None = None) -> Row:
    """Setup that goes with a command or, with none, with the job. `gap` says what is missing."""
    row = {"kind": "setup", "test": "(setup)", "command": command, "message": gap}
    return {**row, "seconds": max(0.0, seconds)}


def rows(commands: Sequence[Command], job_seconds: float | None, gap: str | None) -> list[Row]:
    """The rows of a job's tests, commands and setup, and last that of the job itself."""
    if not commands:
        return []
    own = [command for command in commands if command.is_own]
    found = [row for command in own for row in _command_rows(command)]
    setup_seconds = None
    if own and job_seconds is not None:
        found.append(setup_row(job_seconds - sum(map(_seconds, own)), gap=gap))
        setup_seconds = sum(row["seconds"] for row in found if row.get("kind") == "setup")
    return [*found, job_row(commands, job_seconds, setup_seconds)]


def job_row(commands: Sequence[Command], seconds: float | None, setup_seconds: float | None) -> Row:
    return {
        "kind": run.JOB,
        "duration_seconds": seconds,
        "setup_seconds": setup_seconds,
        "phases": _phases(commands, knows_setup=setup_seconds is not None),
    }


def _seconds(command: Command) -> float:
    if command.label is None or command.seconds is None:
        return command.test_seconds or 0.0
    return command.seconds


def _command_rows(command: Command) -> Iterator[Row]:
    """What a command takes beyond its tests, such as collecting them, is setup."""
    label, seconds = command.label, command.seconds
    yield from ({**test, "command": label} for test in command.tests)
    if label is None or seconds is None:
        return
    if command.is_setup or command.test_seconds is not None:
        yield setup_row(seconds - (command.test_seconds or 0.0), label)
    else:
        outcome = "failed" if command.failed else "passed"
        row = {"kind": "command", "test": label, "file": label, "command": label}
        yield {**row, "seconds": seconds, "outcome": outcome}


def _phases(commands: Sequence[Command], *, knows_setup: bool) -> list[Row] | None:
    """Commands of one name are one phase. Those outside the setup add up to the rest of the job."""
    phases: dict[tuple[str, bool], float] = {}
    for command in commands:
        heading = command.phase or command.label
        if not heading or not command.seconds:
            continue
        seconds = command.seconds
        if command.test_seconds is not None:
            seconds = min(seconds, command.test_seconds)
        key = (phase_name(heading), knows_setup and command.is_setup)
        phases[key] = phases.get(key, 0.0) + seconds
    # A script may open a section for each of its thousands of tests.
    longest = set(sorted(phases, key=lambda key: -phases[key])[:MAX_PHASES])
    return [
        {"name": name, "seconds": seconds, "in_setup": in_setup}
        for (name, in_setup), seconds in phases.items()
        if (name, in_setup) in longest
    ] or None


def phase_name(heading: str) -> str:
    """The same in every run: without its shard, and with * for each id, date and count."""
    name = _OF_SHARD.sub("", display(heading[: 10 * MAX_NAME_LENGTH]))
    return _OF_RUN.sub("*", name).strip()[:MAX_NAME_LENGTH] or heading[:MAX_NAME_LENGTH]
