"""How unevenly a step splits when its tests' times are not known.

Deal a step's tests at random to N shards. Each shard's work then scatters about the mean by
lumpiness x sqrt(N), where lumpiness is 1 / sqrt(the number of equal tests that would scatter as
much). The slowest is the highest of N such draws. So one figure serves for every N.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import NormalDist, median

from explorer.core.estimate import Spread, log_ratio
from explorer.predict.profile import Profile

# Four vLLM steps that were split by hash had 0.06, 0.15, 0.21 and 0.26, with their setup left in.
PRIOR = 0.18
_PRIOR_STEPS = 3
_PRIOR_SPREAD = Spread(math.log(4), math.log(2.2))
_OWN_SPREAD = Spread(math.log(2.5), math.log(2))  # one split of a step's tests is one draw


@dataclass(frozen=True)
class Imbalance:
    lumpiness: float
    source: str  # in words, for the reader
    spread: Spread


EVEN = Imbalance(0.0, "shards taken as perfectly even", Spread())
BALANCED = Imbalance(0.04, "shards balanced by timings", Spread(math.log(4), math.log(4)))
# `chunks` does read timings, but in order, and on real suites it is as uneven as a hash.
UNTIMED_SPLITTERS = ("hash", "round-robin", "chunks")


def slowest_share(lumpiness: float, shards: int) -> float:
    """The part of the work that the slowest shard gets."""
    return min(1.0, (1 + lumpiness * _scatter(shards)) / shards)


def _scatter(shards: int) -> float:
    # Blom's approximation of the expected highest of N normal draws.
    return math.sqrt(shards) * NormalDist().inv_cdf((shards - 0.375) / (shards + 0.25))


def _observed(profile: Profile) -> float | None:
    work = profile.work_seconds(profile.setup.seconds)
    if profile.shards == 1 or profile.is_too_fast or not work:
        return None
    slowest = (profile.wall_seconds - profile.setup.seconds) / (work / profile.shards)
    return max(0.0, slowest - 1) / _scatter(profile.shards)


def of_pipeline(profiles: Iterable[Profile]) -> Imbalance:
    """From the steps that are sharded today, with the prior counting as a few more."""
    seen = [lumpiness for p in profiles if (lumpiness := _observed(p)) is not None]
    if not seen:
        return Imbalance(PRIOR, "shards as uneven as splitting by hash tends to be", _PRIOR_SPREAD)
    lumpiness = (len(seen) * median(seen) + _PRIOR_STEPS * PRIOR) / (len(seen) + _PRIOR_STEPS)
    spread = _PRIOR_SPREAD
    if len(seen) >= 10:
        spread = Spread.of_errors([log_ratio(each, lumpiness) for each in seen])
    count = f"{len(seen)} sharded step{'s' * (len(seen) > 1)}"
    return Imbalance(lumpiness, f"shards as uneven as the pipeline's {count}", spread)


def of_step(
    profile: Profile, pipeline: Imbalance, splitter: str | None, unit: str | None
) -> Imbalance:
    if splitter == "even":
        return EVEN
    at_random = _at_random(profile, pipeline)
    # A few large files can defeat a splitter that must keep them whole.
    if splitter in (None, *UNTIMED_SPLITTERS) or unit == "file":
        return at_random
    return min(BALANCED, at_random, key=lambda each: each.lumpiness)


def _at_random(profile: Profile, pipeline: Imbalance) -> Imbalance:
    if (own := _observed(profile)) is not None:
        lumpiness = (2 * own + pipeline.lumpiness) / 3
        return Imbalance(lumpiness, "shards about as uneven as the step's own today", _OWN_SPREAD)
    count = profile.test_count()
    if count and count**-0.5 > pipeline.lumpiness:
        source = f"shards as uneven as {count:.0f} test{'s' * (count > 1)} dealt at random"
        return Imbalance(count**-0.5, source, Spread(math.log(2.5), math.log(1.7)))
    return pipeline
