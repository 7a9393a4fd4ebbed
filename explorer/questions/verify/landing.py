"""Which of the later builds have a recorded change.

Nothing here looks at the predicted time: choosing the runs by it would make every prediction hold.
"""

from collections.abc import Sequence

from explorer.questions.verify.queries import FinishedBuild, FinishedRun
from explorer.questions.verify.record import RecordedChange, RecordedSide

MIN_SHIFTED_RUNS = 3
SHIFT_WINDOW = 10
SHIFTED_SHARE = 0.8
MIN_SHIFT = 0.15  # steps often drift by less than this with no change to their definition
BY_CHANCE = 0.05


def shows_in_jobs(change: RecordedChange) -> bool:
    """Whether a job's name, queue or shard count tells. A cache or more workers do not."""
    before, after = change.before, change.after
    if before is None or after is None:
        return True
    return (before.queue, before.shards) != (after.queue, after.shards)


def is_as_recorded(run: FinishedRun, change: RecordedChange) -> bool:
    before, after = change.before, change.after
    if after is None or run.queue != after.queue:
        return False
    if before is not None and before.queue in run.other_queues:
        return False  # the step runs on both queues, so it has not moved
    if change.any_shards and (before is None or run.shards != before.shards):
        return True
    return run.shards == after.shards


def since_the_shift(runs: Sequence[FinishedRun], before: RecordedSide) -> Sequence[FinishedRun]:
    """The runs from where the step's time left its old range and stayed out; none if it has not.

    Other branches may lack the change for long after its merge, so the default branch decides.
    """
    line = [run for run in runs if run.trunk] or runs
    low = min(before.wall.low, before.wall.expected * (1 - MIN_SHIFT))
    high = max(before.wall.high, before.wall.expected * (1 + MIN_SHIFT))
    faster = [run.wall_seconds < low for run in line]
    slower = [run.wall_seconds > high for run in line]
    for start in range(len(line) - MIN_SHIFTED_RUNS + 1):
        for outside in (faster, slower):
            window = outside[start : start + SHIFT_WINDOW]
            if all(window[:MIN_SHIFTED_RUNS]) and sum(window) >= SHIFTED_SHARE * len(window):
                return line[start:]
    return []


def builds_without(
    step: str, queue: str, builds: Sequence[FinishedBuild], *, is_certain: bool
) -> Sequence[FinishedBuild]:
    """The latest builds that lack a removed step; none if a path filter could explain that.

    With `is_certain`, the user has said that the later builds have the change.
    """
    ran_before = [each for each in builds if not each.is_later and (step, queue) in each.ran]
    if not is_certain and any(each.trunk for each in ran_before):
        builds = [each for each in builds if each.trunk]
    # A step that ran on two queues may lose one. On any other queue, it has only moved.
    kept = set(ran_before[-1].ran) - {(step, queue)} if ran_before else set()
    without: list[FinishedBuild] = []
    for build in reversed(builds):
        if not build.is_later or any(pair[0] == step and pair not in kept for pair in build.ran):
            break
        without.insert(0, build)
    earlier = [(step, queue) in each.ran for each in builds if not each.is_later]
    # The share of builds that ran it, kept off 1 by as much as so few builds leave open.
    share = (sum(earlier) + 0.5) / (len(earlier) + 1)
    return without if is_certain or (1 - share) ** len(without) < BY_CHANCE else []
