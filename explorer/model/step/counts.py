"""What a step's runs at other shard counts show: how much of a job each shard pays again.

Machine time is `shards x repeated + the work that splits`, so each further shard adds what repeats.
But a step is often resharded because its tests grew, and that adds machine time just the same.
Only a large change of count, or several that agree, can tell the two apart.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from explorer.core.estimate import Spread, log_ratio, middle
from explorer.core.groups import grouped
from explorer.model import series
from explorer.model.evidence import Priors, pooled, shrink_spread
from explorer.model.step.history import Run
from explorer.model.step.setups import mean_job, recorded

BY_COUNTS = "by its times at other shard counts"

_WORK_CHANGE = 0.45  # at a reshard, at the end of its 80% range, unless the tests are timed
_TOO_NOISY = 1 / 3  # of a job: a larger error says little more than that some of it repeats
_ALIKE = 0.9  # of a time or a count of tests: what is nearer than this has not changed

Pair = tuple[list[Run], list[Run]]  # at fewer shards, and at more
SecondsOf = Callable[[Run], float | None]  # of a run's mean job, or of a part of it


class Repeated(NamedTuple):
    seconds: float
    error_seconds: float  # to either end of its 80% range
    of_seconds: float  # the time at the fewest shards
    # Its error is less than the prior's. The work either changed or did not, so a figure between
    # the two would be wrong both ways: the surer one is taken, and the other widens the range.
    is_sure: bool = False

    @property
    def is_all(self) -> bool:
        """More shards did not shorten it."""
        return self.seconds >= _ALIKE * self.of_seconds


@dataclass(frozen=True)
class Counts:
    """The runs on either side of each change of count."""

    pairs: tuple[Pair, ...] = ()
    today: Sequence[Run] = ()
    run_noise: Spread = Spread()
    prior_error: float = 0.0  # in the share of a job that repeats

    @staticmethod
    def of(runs: Sequence[Run], today: Sequence[Run], priors: Priors) -> "Counts":
        """From one step's runs on one queue, oldest first."""
        by_count = grouped((run.shards, run) for run in runs).values()
        in_turn = sorted(filter(_is_settled, by_count), key=lambda same: same[-1].position)
        pairs = filter(None, (_either_side(*each) for each in pairwise(in_turn)))
        # A setup that is known by its phases leaves out what the test command installs or compiles.
        is_known = recorded(today) is not None and not today[-1].phases
        in_setup = 0.0 if is_known else priors.setup_share.high - priors.setup_share.low
        prior_error = math.hypot(priors.hidden_share.high, in_setup)
        return Counts(tuple(pairs), today, priors.run_noise, prior_error)

    def repeated(self, seconds_of: SecondsOf) -> Repeated | None:
        """By all the changes together. None if they allow anything from none of it to all."""
        found = [each for pair in self.pairs if (each := self._repeated(pair, seconds_of))]
        if not found:
            return None
        seconds, error = pooled([(each.seconds, each.error_seconds) for each in found])
        longest = max(each.of_seconds for each in found)
        is_sure = error < self.prior_error * longest
        return Repeated(seconds, error, longest, is_sure) if error < longest else None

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
        is_outdated = _ALIKE * seconds > (middle(map(seconds_of, self.today)) or 0.0)
        if error >= _TOO_NOISY * short or is_outdated:
            return None
        is_timed = all(run.test_seconds for runs in pair for run in runs)
        work_change = few * long * (1 - _ALIKE if is_timed else _WORK_CHANGE)
        return Repeated(seconds, math.hypot(error, work_change / (many - few)), long)


def whole_job(run: Run) -> float:
    return run.machine_seconds / run.shards


def _is_settled(runs: Sequence[Run]) -> bool:
    """A pull request's trial is not, however often it ran."""
    changes = {run.build if run.trunk else run.branch or run.build for run in runs}
    return len(changes) >= series.SHIFT_RUNS


def _either_side(earlier: list[Run], later: list[Run]) -> Pair | None:
    """The level that one count ended on and one of the next, if they ran the same tests."""
    # Pull requests may run fewer tests than the default branch, and have fewer shards for that.
    shared = {run.trunk for run in earlier} & {run.trunk for run in later}
    later = [run for run in later if run.trunk in shared and run.position > earlier[0].position]
    earlier = [run for run in earlier if run.trunk in shared]
    if not (_is_settled(earlier) and _is_settled(later)):
        return None
    before = _levels(earlier)[-1][-series.WINDOW :]
    # Flags that were forgotten at first, or tests added since, would pass for repeated work.
    afters = (level[: series.WINDOW] for level in _levels(later))
    if before[0].shards < later[0].shards:
        pair = before, min(afters, key=mean_job)
    else:
        pair = max(afters, key=mean_job), before
    counts = [middle(run.tests_passed for run in runs) for runs in pair]
    times = [middle(run.test_seconds for run in runs) for runs in pair]
    return pair if _are_alike(*counts) and _are_alike(*times) else None


def _levels(runs: list[Run]) -> list[list[Run]]:
    starts = [shift.index for shift in series.shifts([run.machine_seconds for run in runs])]
    return [runs[start:end] for start, end in pairwise([0, *starts, len(runs)])]


def _of_median(times: Sequence[float]) -> float:
    """Its error, as a multiple of one time's."""
    return min(1.0, math.sqrt(math.pi / 2 / len(times)))


def _are_alike(one: float | None, other: float | None) -> bool:
    return not (one and other) or min(one, other) >= _ALIKE * max(one, other)
