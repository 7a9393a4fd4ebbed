"""How unevenly a step splits when its tests' times are not known.

Deal a step's tests at random to N shards. Each shard's work then scatters about the mean by
lumpiness x sqrt(N), where lumpiness is 1 / sqrt(the number of equal tests that would scatter as
much). The slowest is the highest of N such draws. So one figure serves for every N.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from statistics import NormalDist

from explorer.core.changes import StepChange
from explorer.core.estimate import Estimate
from explorer.model.evidence import OWN_CASES, Priors, shrink_estimate
from explorer.model.step.profile import Profile

# `chunks` does read timings, but in order, and on real suites it is as uneven as a hash.
UNTIMED_SPLITTERS = ("hash", "round-robin", "contiguous", "chunks")


@dataclass(frozen=True)
class Imbalance:
    lumpiness: Estimate
    source: str  # in words, for the reader


EVEN = Imbalance(Estimate(0.0, 0.0, 0.0), "perfectly even shards")


def slowest_share(lumpiness: float, shards: int) -> float:
    """The part of the work that the slowest shard gets."""
    return min(1.0, (1 + lumpiness * _scatter(shards)) / shards)


@cache
def _scatter(shards: int) -> float:
    # Blom's approximation of the expected highest of N normal draws.
    return math.sqrt(shards) * NormalDist().inv_cdf((shards - 0.375) / (shards + 0.25))


def lumpiness_of(shard_seconds: Sequence[float], repeated_seconds: float) -> float | None:
    """What one split shows, where each of its shards paid `repeated_seconds` before its tests."""
    shards = len(shard_seconds)
    mean = sum(shard_seconds) / shards - repeated_seconds
    if shards == 1 or mean < 1e-6:
        return None
    return max(0.0, (max(shard_seconds) - repeated_seconds) / mean - 1) / _scatter(shards)


def _observed(profile: Profile, repeated_seconds: float) -> float | None:
    return None if profile.is_too_fast else lumpiness_of(profile.shard_seconds, repeated_seconds)


def of_pipeline(profiles: Iterable[Profile], priors: Priors) -> Imbalance:
    """From the steps that are sharded today."""
    observed = (_observed(profile, profile.setup.seconds) for profile in profiles)
    seen = [each for each in observed if each is not None]
    if not seen:
        return Imbalance(priors.lumpiness, "shards as uneven as published splits were")
    count = "1 sharded step" if len(seen) == 1 else f"{len(seen)} sharded steps"
    lumpiness = shrink_estimate(Estimate.of(seen), len(seen), priors.lumpiness)
    return Imbalance(lumpiness, f"shards as uneven as the pipeline's {count}")


def of_step(
    profile: Profile,
    repeated_seconds: float,
    pipeline: Imbalance,
    change: StepChange,
    priors: Priors,
) -> Imbalance:
    """`repeated_seconds` is the part of each job that no splitter divides."""
    if change.splitter == "even":
        return EVEN
    at_random = _at_random(profile, repeated_seconds, pipeline)
    # A few large files can defeat a splitter that must keep them whole.
    if change.splitter in (None, *UNTIMED_SPLITTERS) or change.unit == "file":
        return at_random
    balanced = Imbalance(priors.balanced_lumpiness, "shards balanced by their splitter")
    return min(balanced, at_random, key=lambda each: each.lumpiness.expected)


def _at_random(profile: Profile, repeated_seconds: float, pipeline: Imbalance) -> Imbalance:
    usual = pipeline.lumpiness
    if (own := _observed(profile, repeated_seconds)) is not None:
        lumpiness = shrink_estimate(Estimate.of([own]), OWN_CASES, usual)
        return Imbalance(lumpiness, "shards about as uneven as the step's own today")
    count = profile.test_count()
    if count and count**-0.5 > usual.expected:
        tests = "1 test" if count == 1 else f"{count:.0f} tests"
        source = f"shards as uneven as {tests} dealt at random"
        return Imbalance(Estimate(count**-0.5, usual.low, max(usual.high, count**-0.5)), source)
    return pipeline
