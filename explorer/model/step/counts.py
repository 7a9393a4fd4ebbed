"""What a step's runs at two shard counts show: how much of a job each shard pays again.

Machine time is `shards x repeated + the work that splits`, so each further shard adds what repeats.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from explorer.core.estimate import Spread, log_ratio, middle
from explorer.core.groups import grouped
from explorer.model.evidence import shrink_spread
from explorer.model.step.history import Run, side_by_side

BY_COUNTS = "by its times at other shard counts"

_TELLING = 1 / 3  # of a job: a larger error says little more than that some of it repeats
_ALIKE = 0.9  # of a time or a count of tests: what is nearer than this has not changed

Pair = tuple[list[Run], list[Run]]  # at fewer shards, and at more
SecondsOf = Callable[[Run], float | None]  # of a run's mean job, or of a part of it


class Repeated(NamedTuple):
    seconds: float
    error_seconds: float  # to either end of its 80% range
    is_all: bool  # more shards did not shorten it


@dataclass(frozen=True)
class Counts:
    """The runs on either side of each change of count. Those further off may have other tests."""

    pairs: tuple[Pair, ...] = ()
    run_noise: Spread = Spread()

    @staticmethod
    def of(runs: Sequence[Run], run_noise: Spread) -> "Counts":
        """From one step's runs on one queue, oldest first."""
        by_count = grouped((run.shards, run) for run in runs)
        pairs = []
        for one, other in pairwise(sorted(by_count.values(), key=lambda same: same[-1].position)):
            near = side_by_side(*sorted((one, other), key=lambda same: same[0].shards))
            if near and _has_same_tests(near):
                pairs.append(near)
        return Counts(tuple(pairs), run_noise)

    def repeated(self, seconds_of: SecondsOf) -> Repeated | None:
        """By the change that tells it best, if any does."""
        found = filter(None, (self._repeated(pair, seconds_of) for pair in reversed(self.pairs)))
        return min(found, key=lambda each: each.error_seconds, default=None)

    def _repeated(self, pair: Pair, seconds_of: SecondsOf) -> Repeated | None:
        sides = [[time for run in runs if (time := seconds_of(run)) is not None] for runs in pair]
        if not all(sides):
            return None
        few, many = (runs[0].shards for runs in pair)
        long, short = map(median, sides)
        slope = (many * short - few * long) / (many - few)
        seconds = min(max(slope, 0.0), short)

        misses = [log_ratio(time, median(side)) for side in sides for time in side]
        noise = shrink_spread(Spread.of_errors(misses), len(misses) - 2, self.run_noise)
        errors = few * long * _of_median(sides[0]), many * short * _of_median(sides[1])
        error = (noise.down + noise.up) / 2 * math.hypot(*errors) / (many - few)
        error += abs(slope - seconds)  # no split explains that, so the work itself has changed
        if error >= _TELLING * short:
            return None
        return Repeated(seconds, error, seconds >= min(short - error, _ALIKE * long))


def whole_job(run: Run) -> float:
    return run.machine_seconds / run.shards


def _of_median(times: Sequence[float]) -> float:
    """Its error, as a multiple of one time's."""
    return min(1.0, math.sqrt(math.pi / 2 / len(times)))


def _has_same_tests(pair: Pair) -> bool:
    one, other = (middle(run.tests_passed for run in runs) for runs in pair)
    return not (one and other) or min(one, other) >= _ALIKE * max(one, other)
