"""What a step takes today on one queue."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from statistics import median

from explorer.predict import setups
from explorer.predict.history import Run
from explorer.predict.level import WINDOW, level, misses
from explorer.predict.setups import Setup
from explorer.predict.too_fast import TooFast

SETTLED_RUNS = 3  # this many too-fast runs in a row are what the step now does


@dataclass(frozen=True)
class Profile:
    step: str
    queue: str
    runs: tuple[Run, ...]  # those behind the figures, oldest first
    shard_seconds: tuple[float, ...]  # slowest first
    setup: Setup
    misses: tuple[float, ...]  # of the level, on the step's earlier runs
    sound_runs: tuple[Run, ...]  # all that may be compared with another queue's
    too_fast: TooFast | None  # if the latest run was
    is_too_fast: bool  # the figures themselves come from too-fast runs

    @property
    def shards(self) -> int:
        return len(self.shard_seconds)

    @property
    def wall_seconds(self) -> float:
        return self.shard_seconds[0]

    @property
    def machine_seconds(self) -> float:
        return sum(self.shard_seconds)

    def work_seconds(self, setup_seconds: float) -> float:
        return max(0.0, self.machine_seconds - self.shards * setup_seconds)

    def test_count(self) -> float | None:
        """How many tests make up the step, if the reported ones account for its time."""
        counts = [run.tests_passed for run in self.runs if run.tests_passed]
        timed = [run.test_seconds for run in self.runs if run.test_seconds is not None]
        if counts and timed and median(timed) >= 0.8 * self.work_seconds(self.setup.seconds):
            return counts[-1]
        return None


def profile_of(
    runs: Sequence[Run], queue_setup: Setup | None, flags: Mapping[Run, TooFast]
) -> Profile:
    """From one step's runs on one queue, oldest first."""
    sound = [run for run in runs if run not in flags] if flags else list(runs)
    suspects = list(takewhile(flags.__contains__, reversed(runs)))[::-1]
    is_too_fast = len(suspects) >= SETTLED_RUNS or not sound
    usable = suspects if is_too_fast else sound
    usable = list(takewhile(lambda run: run.shards == usable[-1].shards, reversed(usable)))[::-1]
    recent = usable[-WINDOW:]
    ranks = zip(*(sorted(run.shard_seconds, reverse=True) for run in recent), strict=True)
    shard_seconds = tuple(sorted(map(level, ranks), reverse=True))
    return Profile(
        step=runs[-1].step,
        queue=runs[-1].queue,
        runs=tuple(recent),
        shard_seconds=shard_seconds,
        setup=setups.of_step(recent, queue_setup).at_most(shard_seconds[-1]),
        misses=tuple(misses([run.wall_seconds for run in usable[-4 * WINDOW :]])),
        sound_runs=tuple(sound),
        too_fast=flags.get(runs[-1]),
        is_too_fast=is_too_fast,
    )
