"""How a parameter is learned: a step's own runs, shrunk to its pipeline's, and then to a prior."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from explorer.core.estimate import Estimate, Spread

PRIOR_CASES = 2  # what is believed beforehand weighs as much as so many cases
OWN_CASES = 4  # an observation of the step itself, in cases of other steps


def shrink(seen: float, cases: float, prior: float) -> float:
    """What so many cases showed, pulled towards the prior while they are few."""
    return prior + (seen - prior) * cases / (cases + PRIOR_CASES)


def shrink_estimate(seen: Estimate, cases: float, prior: Estimate) -> Estimate:
    return Estimate(
        shrink(seen.expected, cases, prior.expected),
        shrink(seen.low, cases, prior.low),
        shrink(seen.high, cases, prior.high),
    )


def shrink_spread(seen: Spread, cases: float, prior: Spread) -> Spread:
    return Spread(shrink(seen.down, cases, prior.down), shrink(seen.up, cases, prior.up))


def pooled(seen: Sequence[tuple[float, float]]) -> tuple[float, float]:
    """One value and its error, from several of a step's own with theirs.

    Where they agree better than their errors allow for, those were too large.
    """
    weights = [error**-2 for _, error in seen]
    mean = fmean([value for value, _ in seen], weights)
    # One that is far less sure than the others would agree with anything, so it hardly counts.
    checks = sum(weights) ** 2 / sum(weight**2 for weight in weights) - 1
    misses = sum(((value - mean) / error) ** 2 for value, error in seen)
    scatter = math.sqrt(misses / max(1, len(seen) - 1))
    return mean, shrink(scatter, OWN_CASES * checks, 1.0) / math.sqrt(sum(weights))


@dataclass(frozen=True)
class Priors:
    """What is assumed where a store has no evidence, each with its 80% range."""

    # These are fitted to published changes, and their values are in priors.py.
    setup_share: Estimate  # of a job whose setup nothing shows
    most_setup_seconds: float  # of such a job, however long it is
    hidden_share: Estimate  # of a test command, that each shard pays again
    lumpiness: Estimate  # of shards dealt without timings: see step/imbalance.py
    balanced_lumpiness: Estimate  # of shards dealt by timings
    parallel_share: Estimate  # of a job's work that more cores divide, on at most four
    worker_share: Estimate  # of a suite that more workers divide
    cached_share: Estimate  # of a phase's time, that is left with a cache
    other_hardware: Spread  # in a job's time, on another kind of machine of the same size
    step_scatter: Spread  # in what steps gain from one move

    # Published changes time whole jobs once, and so say nothing of these.
    compile_share: Estimate = Estimate(0.9, 0.5, 1.0)  # as parallel_share
    run_noise: Spread = Spread(0.1, 0.13)  # between one step's runs


class Score(NamedTuple):
    """How predictions fared on cases that they were not fitted to."""

    cases: int
    median_error: float
    in_range: int
