"""The month's builds as they would run on today's pipeline.

A step that moved, was resharded, came, went or changed its level counts as it is now in all of
them, and so does a rule on which builds start or are cancelled. Each run keeps its own luck, and a
steady step stays exactly as it was.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import median

import numpy as np

from explorer.core.groups import grouped
from explorer.model import series
from explorer.model.arrays import Indexes, Mask
from explorer.model.forecast.month import Builds, Month
from explorer.model.forecast.runs import (
    CANCELED,
    TIMED_OUT,
    Runs,
    are_side_by_side,
    copied,
    copy_of,
    presence,
    within,
)
from explorer.model.forecast.skips import BY_CHANCE, Skips, has_stopped, is_over

_SETTLED_RUNS = 3  # a pull request may only try a thing out, so it takes so many to show a change
_MINUTE = 60.0
_GRACE_SECONDS = 120.0  # from a newer commit until the build that it cancels has ended
_LATEST_OVERLAPS = 10


def as_today(month: Month, timeouts: Mapping[str, float], skips: Skips) -> Month:
    """`timeouts` has today's, for each step whose timeout has changed."""
    month = _with_todays_traffic(_with_whole_times(month), skips, *overlaps(month))
    steps, whenever = {}, {}
    for name, step in month.runs.items():
        blocks = [_at_todays_level(runs, month.builds, len(month.runs)) for runs in step]
        blocks = [_with_todays_delay(runs) for runs in blocks]
        if name in timeouts:
            blocks = [_hanging_until(runs, timeouts[name]) for runs in blocks]
        if len(blocks) > 1:
            blocks = _in_todays_place(blocks, month)
        by_queue = grouped((runs.queue, runs) for runs in blocks)
        parts = [by_queue[q] for q in sorted(by_queue)] if are_side_by_side(blocks) else [blocks]
        gated, whenever[name] = skips.of(name), tuple(blocks)
        steps[name] = [r for part in parts for r in _as_often_as_today(part, month.builds, gated)]
    return month.with_runs(steps).since(whenever)


def _with_whole_times(month: Month) -> Month:
    """With each cancelled job as long as it would have been, and the moment that cuts it short."""
    cancelled = np.full(len(month.builds), -np.inf)
    for runs in month.every():
        stops = np.where(np.isinf(runs.jobs["stop"]), -np.inf, runs.jobs["stop"]).max(axis=(1, 2))
        cancelled[runs.builds] = np.maximum(cancelled[runs.builds], stops)
    walls = month.schedule.walls
    ended_so = (cancelled >= walls - _MINUTE) & ~month.builds.complete
    builds = replace(month.builds, stop=np.where(ended_so, walls, np.inf))

    def whole(runs: Runs, step: Sequence[Runs]) -> Runs:
        is_cut = np.isfinite(runs.jobs["stop"])
        if not is_cut.any():
            return runs
        model = runs if runs.passed.any() else max(step, key=lambda each: each.passed.sum())
        usual = np.maximum(runs.jobs["seconds"], model.usual.mean())
        return runs.having(seconds=np.where(is_cut, usual, runs.jobs["seconds"]))

    steps = {name: [whole(runs, step) for runs in step] for name, step in month.runs.items()}
    return replace(month, builds=builds).with_runs(steps)


def _with_todays_traffic(month: Month, skips: Skips, cancelled: Mask, ran_on: Mask) -> Month:
    """Without a kind of build that has stopped, and with one that has begun at today's rate."""
    builds = month.builds
    gone, weight = skips.unstarted.copy(), builds.weight.copy()
    for kind in builds.kinds:
        # Scheduled builds go on through a holiday, so they do not show that others have stopped.
        among = kind | ~builds.on("schedule")
        seen, created = kind[among], builds.created[among]
        if is_over(seen, created):
            gone |= kind
        elif is_over(seen[::-1], -created[::-1]):
            own = created[seen]
            whole = np.ptp(builds.created) * len(builds) / (len(builds) - 1)
            weight[kind] = whole * (len(own) - 1) / len(own) / np.ptp(own)
    overlapped, cancels = cancelled | ran_on, np.zeros(len(builds), bool)
    for kind in builds.kinds:
        if is_cancelling(kind, cancelled, ran_on) and has_stopped(ran_on[kind & overlapped]):
            cancels |= kind & ran_on
    month = month.without(month.runs, gone)
    builds = replace(builds, weight=weight, complete=builds.complete & ~gone)
    return replace(month, builds=builds, cancels={None: cancels} if cancels.any() else {})


def overlaps(month: Month, step: str | None = None) -> tuple[Mask, Mask]:
    """The builds in which a newer commit cancelled a step, or any; and those that ran on."""
    newer, ends = month.builds.until_superseded(month.started), month.schedule.walls
    cut = month.cancels.get(None, np.zeros(len(newer), bool)) & (ends >= newer - _GRACE_SECONDS)
    if step is not None:
        ends = np.where(month.has(step), month.schedule.ends.get(step, ends), 0.0)
    for runs in month.every(None if step is None else [step]):
        cut[runs.builds] |= np.isfinite(runs.jobs["stop"]).any(axis=(1, 2))
    return cut & (newer < ends + _GRACE_SECONDS), ~cut & (ends > newer + _GRACE_SECONDS)


def is_cancelling(builds: Mask, cancelled: Mask, ran_on: Mask) -> bool:
    """Whether most of the latest of these builds that a newer commit met were cancelled."""
    latest = np.flatnonzero(builds & (cancelled | ran_on))[-_LATEST_OVERLAPS:]
    return bool(2 * cancelled[latest].sum() > len(latest))


def _at_todays_level(runs: Runs, builds: Builds, steps: int) -> Runs:
    factors = np.ones(len(runs))
    for alike in builds.by_trigger.values():
        rows = alike[runs.builds].nonzero()[0]
        passed = rows[runs.passed[rows]]
        if len(passed) >= 2 * series.SHIFT_RUNS:
            seconds = runs.last["seconds"][passed].sum(axis=1).tolist()
            created = builds.created[runs.builds[passed]].tolist()
            levels = np.array(series.without_spells(series.levels(seconds, steps), created))
            own = levels[np.minimum(np.searchsorted(passed, rows), len(passed) - 1)]
            factors[rows] = np.divide(levels[-1], own, out=np.ones(len(own)), where=own > 0)
    return runs if (factors == 1).all() else runs.lasting(runs.whole * factors[:, None])


def _with_todays_delay(runs: Runs) -> Runs:
    """Without the traces of a dependency that has since come or gone."""
    delays = runs.jobs["delay"][:, :, 0].min(axis=1)
    usual = median(delays[-_SETTLED_RUNS:].tolist())
    is_other = (np.abs(delays - usual) > _MINUTE) & ~runs.jobs["manual"][:, 0, 0]
    if not has_stopped(is_other):
        return runs
    jobs = copy_of(runs.jobs)
    jobs["delay"][is_other, :, 0] += (usual - delays[is_other, None]) * runs.present[is_other, :, 0]
    return replace(runs, jobs=jobs)


def _hanging_until(runs: Runs, timeout: float) -> Runs:
    hung = runs.jobs["state"] == TIMED_OUT
    stopped = replace(runs, timeout=timeout).seconds
    return runs.having(seconds=np.where(hung, stopped, runs.jobs["seconds"]))


def _in_todays_place(blocks: Sequence[Runs], month: Month) -> list[Runs]:
    """With the runs on a queue or at a shard count that the step has left moved to today's."""
    builds = month.builds
    ran = presence(blocks, len(builds)) & builds.finished
    has = {runs: presence([runs], len(builds)) for runs in blocks}
    on_trunk = _successors(has, np.flatnonzero(ran & builds.trunk), settled=1)
    found = []
    moves: dict[Runs, dict[Runs, Mask]] = {runs: {} for runs in blocks}
    for scope in builds.kinds:
        rows = np.flatnonzero(ran & scope)
        successors = _successors(has, rows, 1 if builds.trunk[rows].any() else _SETTLED_RUNS)
        for old, new in on_trunk.items():
            # The default branch leads, unless these builds have gone on without it.
            later = rows[rows > new.builds[0]]
            if len(later) < _SETTLED_RUNS or has[new][later].any():
                successors.pop(new, None)
                successors[old] = new
        for old, new in successors.items():
            moves[old][new] = moves[old].get(new, False) | scope
    for old, targets in moves.items():
        left = np.ones(len(builds), bool)
        for new, scope in targets.items():
            left &= ~scope
            lacking = scope & ~has[new]
            found += [_in_place_of(runs, old, new, month) for runs in within([old], lacking)]
        found += within([old], left)
    return found


def _successors(has: Mapping[Runs, Mask], rows: Indexes, settled: int) -> dict[Runs, Runs]:
    """For each way to run a step that these builds have left, the one that took its place."""
    seen = {runs: own[rows] for runs, own in has.items() if own[rows].any()}
    left: list[Runs] = []
    live: list[Runs] = []
    for runs, own in seen.items():
        first, last = np.flatnonzero(own)[[0, -1]]
        rate, since = own.sum() / (last - first + 1), len(rows) - 1 - last
        is_trial = own.sum() < settled <= len(rows) - own.sum()
        has_left = since >= settled and (1 - rate) ** since < BY_CHANCE
        (left if has_left or is_trial else live).append(runs)
    successors = {}
    for old in left:
        # One that ran beside it is another part of the step, and no successor.
        others = [new for new in live if not (seen[old] & seen[new]).any()]
        if others:
            successors[old] = max(others, key=lambda r: (r.queue == old.queue, seen[r].sum()))
    return successors


def _in_place_of(runs: Runs, old: Runs, new: Runs, month: Month) -> Runs:
    luck = runs.mean_of_shards(runs.whole) / (old.usual.mean() or 1.0)
    usual = new.usual
    if not new.passed.any() and (old.passed.any() or (new.last["state"] == CANCELED).all()):
        usual = np.full(new.shards, old.usual.sum() / new.shards)
    runs = runs.resharded(luck[:, None] * usual)
    return runs if new.queue == old.queue else month.moved(runs, new.queue)


def _as_often_as_today(blocks: Sequence[Runs], builds: Builds, gated: Mask) -> tuple[Runs, ...]:
    """Without a step that some builds have stopped running, and with a new one in older ones."""
    found = within(blocks, ~gated)
    for alike in (*builds.kinds, *builds.by_trigger.values(), builds.draft == 1):
        if not len(rows := (alike & builds.complete).nonzero()[0]):
            continue
        ran = presence(found, len(builds))
        if has_stopped(seen := ran[rows]) and has_stopped(seen[~gated[rows]]):
            found = within(found, ~alike)
        elif seen.sum() >= _SETTLED_RUNS and has_stopped(seen[::-1]):
            since = rows[seen.argmax() :]
            older = np.flatnonzero((alike & builds.whole & ~ran & ~gated)[: since[0]])
            found += copied(found, older, donors=since[~gated[since]])
    return found
