"""One build, job by job."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from explorer.core.groups import grouped
from explorer.core.names import display
from explorer.model.forecast.month import Month
from explorer.model.forecast.runs import STATES
from explorer.model.forecast.schedule import Schedule, Times


class Bar(NamedTuple):
    """When a job waited and ran, in seconds from its build's creation."""

    step: str
    queue: str
    shard: int  # from 1, as is the attempt
    attempt: int
    shards: int
    state: str
    manual: bool
    runnable: float
    start: float
    end: float

    @property
    def name(self) -> tuple[str, str, int, int]:
        return self.step, self.queue, self.shard, self.attempt

    @property
    def label(self) -> str:
        return display(self.step) + (f" {self.shard}/{self.shards}" if self.shards > 1 else "")

    @property
    def attempt_suffix(self) -> str:
        return f", attempt {self.attempt}" if self.attempt > 1 else ""

    @property
    def wait_seconds(self) -> float:
        return round(self.start - self.runnable, 6)

    @property
    def seconds(self) -> float:
        return round(self.end - self.start, 6)


class Timeline(NamedTuple):
    build: str
    bars: list[Bar]  # a step's together, and the steps in the order that they were runnable
    critical_path: list[Bar]  # the job that ended last, after those that it followed

    @property
    def wall_seconds(self) -> float:
        return self.critical_path[-1].end if self.critical_path else 0.0


def timeline(month: Month, schedule: Schedule, row: int) -> Timeline:
    by_step = grouped((bar.step, bar) for times in schedule.every() for bar in _bars(times, row))
    path: list[Bar] = []
    before = list(by_step)
    while before:
        step = max(reversed(before), key=lambda each: schedule.ends[each][row])
        if step in by_step:
            last = max(by_step[step], key=lambda bar: bar.end)
            path[:0] = [bar for bar in by_step[step] if bar.name[:3] == last.name[:3]]
        before = list(month.needs[step])
    steps = sorted(by_step.values(), key=lambda bars: (bars[0].runnable, bars[0].start))
    return Timeline(month.builds.name[row], [bar for bars in steps for bar in bars], path)


def _bars(times: Times, row: int) -> Iterator[Bar]:
    runs = times.runs
    for run in np.flatnonzero(runs.builds == row):
        for shard, attempt in np.argwhere(times.ran[run]).tolist():
            at = run, shard, attempt
            job = runs.jobs[at]
            state = "timed_out" if runs.seconds[at] < job["seconds"] else STATES[job["state"]]
            moments = times.runnable[at], times.start[at], times.end[at]
            place = runs.step, runs.queue, shard + 1, attempt + 1, runs.shards
            yield Bar(*place, state, bool(job["manual"]), *(round(float(m), 6) for m in moments))
