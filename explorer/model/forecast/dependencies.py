"""What a pipeline's steps wait for, as the times of its builds show it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from statistics import mode

import numpy as np

from explorer.core.groups import grouped
from explorer.model.arrays import Floats
from explorer.model.forecast.month import Cap, in_order
from explorer.model.forecast.runs import Needs
from explorer.model.step import naming

# A job that became runnable this soon after another's end waited for it. Where only its start is
# on record, it had to find an agent too. Clocks round, so it may even seem to come just before.
FOLLOWS_SECONDS, STARTS_SECONDS, CLOCK_SECONDS = 10.0, 60.0, 1.0
_LATEST_RUNS = 20
_FEWEST_SIGNS = 3  # of something that older builds contradict, or that could be chance


def matrix_of(step: str) -> str:
    cell = naming.cell_of(step)
    return cell.matrix[0] + cell.matrix[1] if cell else step


def inferred(steps: Sequence[str], runnable: Floats, end: Floats, window: float) -> Needs:
    """A step needs those that end just as it becomes runnable, and that it never overtakes.

    Of several, it is the one that it follows most often. The moments are by step and build, and
    NaN where unknown. Steps with none are left out.
    """
    matrices = np.unique([matrix_of(step) for step in steps], return_inverse=True)[1]
    parents: dict[int, list[int]] = {}
    for row in range(len(steps)):
        builds = np.flatnonzero(~np.isnan(runnable[row]))[-_LATEST_RUNS:]
        if len(builds):
            gaps = runnable[row, builds] - end[:, builds]
            is_earlier = ~(runnable[:, builds] >= runnable[row, builds])
            may_follow = is_earlier & (matrices != matrices[row])[:, None]
            parents[row] = _followed(gaps, may_follow, window)
    _add_fan_ins(parents, runnable, end)
    order = {row: n for n, row in enumerate(_without_cycles(parents))}
    return {
        steps[row]: tuple(steps[need] for need in sorted(needs) if order[need] < order[row])
        for row, needs in parents.items()
    }


def _followed(gaps: Floats, may_follow: np.ndarray, window: float) -> list[int]:
    """The fewest steps that explain when one became runnable. `gaps` are from their ends."""
    follows = may_follow & (gaps >= -CLOCK_SECONDS) & (gaps <= window)
    rows = np.flatnonzero(follows.any(axis=1))
    gaps, follows = gaps[rows], follows[rows]
    overtakes = gaps < -CLOCK_SECONDS
    since = ~np.maximum.accumulate(overtakes[:, ::-1], axis=1)[:, ::-1]  # it last overtook
    signs, both_ran = (follows & since).sum(axis=1), ~np.isnan(gaps)
    is_new = (signs >= _FEWEST_SIGNS) & (2 * signs > (both_ran & since).sum(axis=1))
    is_mostly = overtakes.sum(axis=1) <= follows.sum(axis=1) // 10
    follows &= (is_mostly | is_new)[:, None]
    nearness = np.where(follows, np.where(gaps < 0, window, gaps), 0.0).sum(axis=1)
    found = []
    while follows.any():
        best = np.lexsort((nearness, -follows.sum(axis=1)))[0]
        found.append(int(rows[best]))
        follows &= ~follows[best]
    return found


def _add_fan_ins(parents: dict[int, list[int]], runnable: Floats, end: Floats) -> None:
    """Where a few steps follow many that have all ended, they need them all: the times show only
    the last one."""
    followers = grouped((frozenset(needs), row) for row, needs in parents.items())
    needed = {need for needs in parents.values() for need in needs}
    for shared, rows in followers.items():
        builds = np.flatnonzero(~np.isnan(runnable[rows]).all(axis=0))[-_LATEST_RUNS:]
        moment = np.fmin.reduce(runnable[rows][:, builds], axis=0)
        earlier = runnable[:, builds] < moment - CLOCK_SECONDS
        earlier[rows] = False
        overtaken = (earlier & (end[:, builds] > moment + CLOCK_SECONDS)).any(axis=0)
        if shared and overtaken.sum() <= len(builds) // 4:  # as in a build that was cancelled
            earlier &= ~overtaken
            ended = set(np.flatnonzero(earlier.any(axis=1)).tolist()) - needed | shared
            if len(ended) > len(rows):
                parents.update({row: list(ended) for row in rows})


def _without_cycles(parents: Mapping[int, Collection[int]]) -> Iterator[int]:
    """Each step after its needs, except where builds disagree on which of two comes first."""
    seen: set[int] = set()
    stack = [(row, False) for row in parents]
    while stack:
        row, is_done = stack.pop()
        if is_done:
            yield row
        elif row not in seen:
            seen.add(row)
            stack += [(row, True), *((need, False) for need in parents.get(row, ()))]


def borrowed(queues: Mapping[str, str], known: Needs) -> Needs:
    """For each step that nothing is known of, what most steps of its queue need."""
    by_queue = grouped((queues[step], needs) for step, needs in known.items())
    anywhere = list(known.values()) or [()]
    needed = {need for needs in known.values() for need in needs}
    return {
        step: () if step in needed else mode(by_queue.get(queue, anywhere))
        for step, queue in queues.items()
        if step not in known
    }


def as_defined(seen: Needs, defined: Needs) -> Needs:
    """What comes before all that the definition knows stays, such as the job that uploads it."""
    outside: set[str] = set()
    for step, needs in in_order({**seen, **dict.fromkeys(defined, ())}).items():
        if step not in defined and outside.issuperset(needs):
            outside.add(step)
    kept = {step: [need for need in seen.get(step, ()) if need in outside] for step in defined}
    return {**seen, **{step: (*kept[step], *defined[step]) for step in defined}}


def slots_free(starts: Floats, ends: Floats, most: int) -> Floats:
    """When a cap let each job go, or 0 for the first ones. A row holds one build's jobs."""
    turns = starts.argsort(axis=1, kind="stable").argsort(axis=1)
    free = np.take_along_axis(np.sort(ends, axis=1), np.maximum(turns - most, 0), axis=1)
    return np.where((turns >= most) & (free <= starts + CLOCK_SECONDS), free, 0.0)


def caps_of(steps: tuple[str, ...], starts: Floats, ends: Floats) -> list[Cap]:
    """One, if a matrix's jobs show it: the same few go first, and each other follows an end."""
    latest = np.flatnonzero((~np.isnan(starts)).sum(axis=1) > 1)[-_FEWEST_SIGNS:]
    starts, ends = starts[latest], ends[latest]
    first = (starts < np.fmin.reduce(ends, axis=1, keepdims=True) - CLOCK_SECONDS).sum(axis=1)
    if len(set(first)) != 1 or not (most := int(first[0])):
        return []
    gaps = np.sort(starts, axis=1)[:, most:] - np.sort(ends, axis=1)[:, :-most]
    gaps = gaps[~np.isnan(gaps)]
    follows = (gaps >= -CLOCK_SECONDS) & (gaps <= STARTS_SECONDS)
    return [Cap(steps, most)] if len(gaps) >= _FEWEST_SIGNS and follows.all() else []
