"""What a job pays before its first test."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import median

from explorer.core.estimate import Basis, Spread, middle, quantile
from explorer.core.groups import grouped
from explorer.model.evidence import Priors
from explorer.model.series import WINDOW
from explorer.model.step.history import Run

ENOUGH_STEPS = 4
FROM_GAP = "job time less test time"
_GIVEN = "as given"


@dataclass(frozen=True)
class Setup:
    seconds: float
    basis: Basis
    source: str  # in words, for the reader
    spread: Spread = Spread()

    @property
    def is_given(self) -> bool:
        return self.source == _GIVEN

    def at_most(self, seconds: float) -> "Setup":
        return replace(self, seconds=min(self.seconds, seconds))


def given(seconds: float) -> Setup:
    return Setup(seconds, "estimated", _GIVEN)


def measured(seconds: float) -> Setup:
    return Setup(seconds, "measured", "measured", Spread(0.1, 0.1))


def from_gap(seconds: float) -> Setup:
    return Setup(seconds, "measured", FROM_GAP, Spread(0.2, 0.1))


def of_queues(series: Mapping[str, Mapping[str, Sequence[Run]]]) -> dict[str, Setup]:
    """The setup of each queue whose steps give it away."""
    by_queue = grouped(pair for queues in series.values() for pair in queues.items())
    found = {queue: _of_queue(steps) for queue, steps in by_queue.items()}
    return {
        queue: Setup(seconds, "estimated", "from the queue's other steps", Spread(0.3, 0.3))
        for queue, seconds in found.items()
        if seconds is not None
    }


def _of_queue(every_series: list[Sequence[Run]]) -> float | None:
    steps = [runs[-WINDOW:] for runs in every_series]
    if (known := middle(map(recorded, steps))) is not None:
        return known
    gaps = [(gap, mean_job(runs)) for runs in steps if (gap := gap_of(runs)) is not None]
    if len(gaps) < ENOUGH_STEPS:
        return min((gap for gap, job in gaps if gap <= job / 2), default=None)
    # Each gap is an upper bound. Those that are all setup cluster at the bottom.
    low = quantile(sorted(gap for gap, _ in gaps), 0.1)
    return median(gap for gap, _ in gaps if is_near(gap, low))


def of_step(runs: Sequence[Run], queue_setup: Setup | None, priors: Priors) -> Setup:
    """The best that is known of the setup of a step, from its runs on one queue."""
    runs = runs[-WINDOW:]
    job_seconds, gap = mean_job(runs), gap_of(runs)
    if (known := recorded(runs)) is not None:
        setup = measured(known)
    elif queue_setup is None:
        seconds = min(priors.most_setup_seconds, priors.setup_share.expected * job_seconds)
        source = "assumed from published changes"
        setup = Setup(seconds, "assumed", source, priors.setup_share.spread)
    elif gap is not None and is_near(gap, queue_setup.seconds):
        setup = from_gap(gap)
    else:  # a far larger gap means that the test time covers only some of the step's commands
        setup = queue_setup
    return setup.at_most(median(min(run.shard_seconds) for run in runs))


def is_near(gap: float, setup_seconds: float) -> bool:
    return gap <= 1.5 * setup_seconds + 30


def mean_job(runs: Sequence[Run]) -> float:
    return median(run.machine_seconds / run.shards for run in runs)


def recorded(runs: Sequence[Run]) -> float | None:
    return middle(run.setup_seconds for run in runs)


def gap_of(runs: Sequence[Run]) -> float | None:
    """Job time less test time. Tests run by several workers add up to more, and tell nothing."""
    return middle(
        (run.machine_seconds - run.test_seconds) / run.shards
        for run in runs
        if run.test_seconds is not None and run.test_seconds <= run.machine_seconds
    )
