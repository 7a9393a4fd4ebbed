"""Gathers the timings of a run, from xdist's workers too, and writes them as CSV."""

import csv
import os
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from explorer.pytest_plugin.stopwatch import REPORT_KEY, Timing

COLUMNS = ("test", "file", "outcome", "seconds", "rerun_seconds", "shared", "shard", "message")

# A quicker fixture cannot sway a plan, and naming it on every test would swell the file.
MIN_SHARED_SECONDS = 0.005
MAX_MESSAGE_LENGTH = 300


def _is_recording(path: Path) -> bool:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.readline(1_000).strip() in ("", ",".join(COLUMNS))


class Recording:
    def __init__(self, path: Path, shard: int | None) -> None:
        self._path, self._shard = path, shard
        self._draft = path.parent / f".{path.name}.{os.getpid()}.part"
        self._timings: dict[tuple[int, str, str], Timing] = {}  # by position, test and worker
        self._unfinished: dict[str, None] = {}  # tests that failed and have sent no timing yet
        self._note = ""
        # Better to learn now than after the run that the file cannot be written.
        if path.exists() and not path.is_file():
            raise pytest.UsageError(f"--ci-record needs a file's name, and {path} is not a file.")
        try:
            if path.exists() and not _is_recording(path):
                raise pytest.UsageError(
                    f"{path} exists and is not an earlier recording, so --ci-record leaves it as "
                    "it is. Choose another name, or delete it first."
                )
            path.parent.mkdir(parents=True, exist_ok=True)
            self._draft.touch()
            self._draft.unlink()
        except OSError as error:
            raise pytest.UsageError(f"Cannot write {path}: {error.strerror}.") from None

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if sent := getattr(report, REPORT_KEY, None):
            timing = Timing(**sent)
            self._timings[timing.position, timing.test, getattr(report, "worker_id", "")] = timing
            self._unfinished.pop(report.nodeid, None)
        elif report.failed:
            self._unfinished[report.nodeid] = None

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self) -> None:
        rows = list(self._rows())
        if not rows:
            self._note = f"no test ran, so {self._path} was not written"
            return
        try:
            with self._draft.open("w", encoding="utf-8", errors="replace", newline="") as file:
                csv.writer(file, lineterminator="\n").writerows([COLUMNS, *rows])
            self._draft.replace(self._path)
            self._note = f"recorded {len(rows)} tests in {self._path}"
        except OSError as error:
            # The tests' own result stands.
            self._draft.unlink(missing_ok=True)
            print(f"ci-explorer: cannot write {self._path}: {error.strerror}.", file=sys.stderr)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._note:
            terminalreporter.write_line(f"ci-explorer: {self._note}.")

    def _rows(self) -> Iterator[tuple[object, ...]]:
        shared = self._shared_seconds()
        for timing in self._each_once():
            minor = sum(seconds for name, seconds, _ in timing.paid if name not in shared)
            yield (
                timing.test,
                timing.test.partition("::")[0],
                timing.outcome,
                f"{timing.seconds + minor:.6f}",
                f"{timing.rerun_seconds:.6f}" if timing.rerun_seconds else "",
                "|".join(f"{name}={shared[name]:.6f}" for name in timing.needs if name in shared),
                self._shard,
                _cell(timing.message),
            )
        for test in self._unfinished:
            file = test.partition("::")[0]
            yield test, file, "failed", "", "", "", self._shard, "The test did not finish."

    def _each_once(self) -> list[Timing]:
        """xdist's --dist each runs a test on every worker. A failure on any of them stands."""
        chosen: dict[tuple[int, str], Timing] = {}
        for (position, test, _), timing in sorted(self._timings.items()):
            if (position, test) not in chosen or timing.outcome == "failed":
                chosen[position, test] = timing
        return list(chosen.values())

    def _shared_seconds(self) -> dict[str, float]:
        """What each set-up and its teardown take once: the mean, where several workers paid."""
        spent: defaultdict[str, float] = defaultdict(float)
        lives: Counter[str] = Counter()
        for timing in self._timings.values():
            for name, seconds, began in timing.paid:
                spent[name] += seconds
                lives[name] += began
        needed = set().union(*(timing.needs for timing in self._timings.values()))
        means = {name: spent[name] / max(lives[name], 1) for name in needed}
        return {name: mean for name, mean in means.items() if mean >= MIN_SHARED_SECONDS}


def _cell(message: str) -> str:
    """The first line of a message, which a spreadsheet will not take for a formula."""
    line = "".join(message.strip().splitlines()[:1])[:MAX_MESSAGE_LENGTH].replace("\0", "")
    return f"'{line}" if line.startswith(("=", "+", "-", "@")) else line
