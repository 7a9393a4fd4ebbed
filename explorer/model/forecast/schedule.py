"""When each job starts and ends, given its wait: for all builds at once, a step at a time.

A step is worked out once for the same runs and the same start, so a change costs only the steps
that it reaches.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, reduce
from typing import NamedTuple

import numpy as np

from explorer.core.estimate import Spread
from explorer.core.names import display
from explorer.model.arrays import Floats, Mask
from explorer.model.forecast.ranges import factors
from explorer.model.forecast.runs import STATES, Needs, Runs, RunsByStep
from explorer.model.prices.billing import Bill
from explorer.model.prices.prices import PriceBook

_KEPT_STEPS, _KEPT_MOMENTS = 4_096, 4_000_000
_INSTANT = 1e-6

# When each build is cancelled, as an array's bytes, which can be a key: under None, and under each
# step that has a rule of its own.
Stops = Mapping[str | None, bytes]


@dataclass(frozen=True, eq=False)
class Moments:
    """From each build's creation. It is known by its identity, to be a key."""

    seconds: Floats


@dataclass(frozen=True, eq=False)
class Times:
    """Those of some runs' jobs, from their builds' creation."""

    runs: Runs
    runnable: Floats
    start: Floats
    end: Floats
    ran: Mask  # whether it is there, and started before it was cancelled

    @cached_property
    def seconds(self) -> Floats:
        return np.where(self.ran, (self.end - self.start).round(6), 0.0)

    @cached_property
    def machine_seconds(self) -> Floats:
        return np.asarray(self.seconds.sum(axis=(1, 2)))

    def ranking_usd(self, book: PriceBook) -> Floats:
        """What each run costs: at the assumed price, where its queue has no real one."""
        billed = self.machine_seconds
        if unit := book.of(self.runs.queue).round_up_seconds:
            billed = np.ceil(np.round(self.seconds / unit, 9)).sum(axis=(1, 2)) * unit
        return billed * (book.ranking_rate(self.runs.queue) / 3600)

    def bill(self, book: PriceBook, weights: Floats | Mask) -> Bill:
        """If each build counts so many times."""
        own = weights[self.runs.builds]
        if not own.any():
            return Bill()
        seconds = float(self.machine_seconds @ own)
        if not book.is_priced(self.runs.queue):
            return Bill(seconds, unpriced_seconds=seconds, has_unpriced=True)
        return Bill(seconds, float(self.ranking_usd(book) @ own), has_priced=True)


@dataclass(frozen=True, eq=False)
class Spans:
    """By step, then build. What a prediction's error moves has a row for each round of it."""

    ready: Mapping[str, Floats]  # when all that it needs has ended
    ends: Mapping[str, Floats]

    @cached_property
    def walls(self) -> Floats:
        return np.round(reduce(np.maximum, self.ends.values()), 6)


@dataclass(frozen=True, eq=False)
class Schedule(Spans):
    """A month's jobs, each at its expected time."""

    times: Mapping[str, tuple[Times, ...]]

    def every(self) -> Iterator[Times]:
        return (times for step in self.times.values() for times in step)

    @cached_property
    def machine(self) -> Floats:
        """The machine time of each build."""
        seconds = np.zeros(len(self.walls))
        for times in self.every():
            seconds[times.runs.builds] += times.machine_seconds
        return seconds


class Scheduler:
    """For months of so many `builds`, whose predicted steps are drawn `rounds` times."""

    def __init__(self, builds: int, rounds: int) -> None:
        self._rounds, self._zero = rounds, np.zeros(builds)
        remembered = lru_cache(min(_KEPT_STEPS, _KEPT_MOMENTS // (builds * rounds) + 64))
        self._latest = remembered(self._find_latest)
        self._timed = remembered(_timed)
        self._drawn = remembered(self._draw)

    def schedule(self, needs: Needs, runs: RunsByStep, stops: Stops) -> Schedule:
        times = {}

        def end(step: str, ready: Moments) -> Moments:
            stop = stops.get(step, stops[None])
            times[step], found = self._timed(runs.get(step, ()), ready, stop)
            return found

        return Schedule(*self._walk(needs, end), times)

    def draws(self, needs: Needs, runs: RunsByStep) -> Spans:
        return Spans(*self._walk(needs, lambda step, ready: self._drawn(runs.get(step, ()), ready)))

    def _walk(
        self, needs: Needs, end: Callable[[str, Moments], Moments]
    ) -> tuple[dict[str, Floats], dict[str, Floats]]:
        starts: dict[str, Floats] = {}
        ends: dict[str, Moments] = {}
        latest = cache(lambda steps: self._latest(tuple([ends[step] for step in steps])))
        for step, its_needs in needs.items():
            ready = latest(its_needs)
            starts[step], ends[step] = ready.seconds, end(step, ready)
        return starts, {step: moments.seconds for step, moments in ends.items()}

    def _find_latest(self, each: tuple[Moments, ...]) -> Moments:
        return Moments(reduce(np.maximum, [moments.seconds for moments in each] or [self._zero]))

    def _draw(self, blocks: tuple[Runs, ...], moments: Moments) -> Moments:
        ready = np.atleast_2d(moments.seconds)
        is_drawn = any(runs.wall_spread != Spread() for runs in blocks)
        rounds = self._rounds if is_drawn else len(ready)
        ends = ready.repeat(rounds // len(ready), axis=0)
        for runs in blocks:
            lead, work, stop = runs.unaided
            luck = factors(runs.step, runs.wall_spread, rounds, runs.shared_doubt)[:, None, None]
            shards = ready[:, runs.builds, None] + lead + work * luck
            last = np.minimum(shards, stop).max(axis=2)
            ends[:, runs.builds] = np.maximum(ends[:, runs.builds], last)
        return Moments(ends)


def _timed(
    blocks: tuple[Runs, ...], ready: Moments, stops: bytes
) -> tuple[tuple[Times, ...], Moments]:
    ends, found = ready.seconds.copy(), []
    for runs in blocks:
        jobs = runs.jobs
        spans = jobs["held"] + jobs["delay"] - jobs["ahead"] + jobs["wait"] + runs.seconds
        end = ready.seconds[runs.builds, None, None] + spans.cumsum(axis=2)
        start = end - runs.seconds
        stop = np.minimum(jobs["stop"], np.frombuffer(stops)[runs.builds, None, None])
        end = np.where(runs.present, np.minimum(end, stop), 0.0)
        ran = runs.present & (start < stop - _INSTANT)
        found.append(Times(runs, start - jobs["wait"], start, end, ran))
        ends[runs.builds] = np.maximum(ends[runs.builds], end.max(axis=(1, 2)))
    return tuple(found), Moments(ends)


class Bar(NamedTuple):
    """When a job waited and ran, in seconds from its build's creation."""

    step: str
    queue: str
    shard: int  # from 1, as is the attempt
    attempt: int
    shards: int
    state: str
    manual: bool
    has_wait: bool
    runnable: float  # its start, if its wait is unknown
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
    def known_wait_seconds(self) -> float | None:
        return self.wait_seconds if self.has_wait else None

    @property
    def seconds(self) -> float:
        return round(self.end - self.start, 6)


@dataclass(frozen=True, eq=False)
class Timeline:
    """One build, job by job."""

    build: str
    _row: int
    _schedule: Schedule
    _needs: Needs
    _is_simulated: bool

    @cached_property
    def bars(self) -> list[Bar]:
        """A step's together, and the steps in the order that they were runnable."""
        steps = [bars for step in self._schedule.times if (bars := list(self._bars(step)))]
        steps.sort(key=lambda bars: (bars[0].runnable, bars[0].start))
        return [bar for bars in steps for bar in bars]

    @cached_property
    def critical_path(self) -> list[Bar]:
        """The job that ended last, after those that it followed."""
        row, schedule, path = self._row, self._schedule, list[Bar]()
        before = [t.runs.step for t in schedule.every() if t.ran[t.runs.builds == row].any()]
        while before:
            step = max(reversed(before), key=lambda each: schedule.ends[each][row])
            if bars := list(self._bars(step)):
                last = max(bars, key=lambda bar: bar.end)
                path[:0] = [bar for bar in bars if bar.name[:3] == last.name[:3]]
            before = list(self._needs[step])
        return path

    @property
    def wall_seconds(self) -> float:
        return self.critical_path[-1].end if self.critical_path else 0.0

    def _bars(self, step: str) -> Iterator[Bar]:
        for times in self._schedule.times[step]:
            runs, is_own = times.runs, times.runs.builds[:, None, None] == self._row
            for at in map(tuple, np.argwhere(times.ran & is_own).tolist()):
                job = runs.jobs[at]
                has_wait = self._is_simulated or not job["untold"]
                state = "timed_out" if runs.seconds[at] < job["seconds"] else STATES[job["state"]]
                place = step, runs.queue, at[1] + 1, at[2] + 1, runs.shards
                moments = times.runnable if has_wait else times.start, times.start, times.end
                seconds = (round(float(each[at]), 6) for each in moments)
                yield Bar(*place, state, bool(job["manual"]), has_wait, *seconds)
