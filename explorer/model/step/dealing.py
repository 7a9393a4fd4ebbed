"""Which of today's shards has each test, where the reports may not say."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import Literal

from explorer.model.splitting.splitters import split
from explorer.model.splitting.suite import Suite
from explorer.model.step.profile import Profile
from explorer.model.step.timings import Timings

NOISE = 0.1  # of the work: a difference between jobs and tests that needs no other cause

Dealt = Literal["hash", "order"]
Shards = tuple[int, ...]  # each case's, from 0


def dealt_today(timings: Timings, today: Profile) -> tuple[Shards, Dealt | None]:
    """As reported, else by a guess that agrees with the jobs' times, and which guess that is.

    The reports of a sharded run come one after another, whatever split its tests. Those of any
    other run are split as pytest-shard would.
    """
    suite, own_jobs = timings.suite, timings.reports[0].finished_jobs
    if timings.shards and max(timings.shards) + 1 == today.shards:
        return timings.shards, None
    if today.shards == 1:
        return (0,) * len(suite.cases), None
    is_own = len(own_jobs) == today.shards
    works = _less_setup(own_jobs if is_own else today.runs[-1].shard_seconds, suite)
    guesses: list[tuple[Shards, Dealt]] = [(_by_hash(suite, today.shards), "hash")]
    if not timings.shards:  # the order of a run that names other shards is not the reports'
        guesses.insert(0 if is_own else 1, (_in_order(suite, works), "order"))
    return min(guesses, key=lambda guess: max(NOISE, _misfit(suite, guess[0], works)))


def works_of(suite: Suite, shards: Sequence[int], count: int = 0) -> list[float]:
    return [sum(suite.part(cases)) for cases in suite.dealt(shards, count or max(shards) + 1)]


def _less_setup(jobs: Sequence[float], suite: Suite) -> list[float]:
    """Each job's part of the tests' time, if all pay the same for the rest."""
    tested = sum(suite.part(suite.cases))
    setup = min(max(0.0, (sum(jobs) - tested) / len(jobs)), *jobs)
    work = sum(jobs) - setup * len(jobs)
    return [tested * ((job - setup) / work if work else 1 / len(jobs)) for job in jobs]


def _by_hash(suite: Suite, count: int) -> Shards:
    by_hash = split(suite, count, "hash").shards
    indexes = {test: index for index, shard in enumerate(by_hash) for test in shard.tests}
    return tuple(indexes[case.id] for case in suite.cases)


def _in_order(suite: Suite, works: Sequence[float]) -> Shards:
    """Each shard has the next tests that fill it, up to the end of a file if one is near."""
    cases = suite.cases
    starts = list(accumulate((case.seconds for case in cases), initial=0.0))
    pace = starts[-1] / (sum(works) or 1.0)  # which leaves out the shared fixtures
    new_files = [at for at in range(1, len(cases)) if cases[at].file != cases[at - 1].file]

    def cut(seconds: float) -> int:
        near = [at for at in new_files if abs(starts[at] - seconds) <= NOISE * pace * min(works)]
        after = min(bisect_right(starts, seconds), len(cases))
        return min(near or (after - 1, after), key=lambda at: abs(starts[at] - seconds))

    cuts = sorted(cut(end * pace) for end in accumulate(works[:-1]))
    return tuple(bisect_right(cuts, at) for at in range(len(cases)))


def _misfit(suite: Suite, shards: Shards, works: Sequence[float]) -> float:
    """How far the worst shard is from its job, as a share of the longest."""
    pairs = zip(sorted(works_of(suite, shards, len(works))), sorted(works), strict=True)
    return max(abs(ours - theirs) for ours, theirs in pairs) / (max(works) or 1.0)
