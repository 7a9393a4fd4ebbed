"""From stored jobs to the month whose schedule gives each job the times that it had."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from explorer.core.changes import Gate, StepChange
from explorer.core.groups import grouped
from explorer.model.arrays import Floats, Indexes, Mask, Names
from explorer.model.fleet.pools import Fleet
from explorer.model.forecast import dependencies
from explorer.model.forecast.month import Builds, Cap, Month, in_order
from explorer.model.forecast.runs import CANCELED, Needs, Runs, copy_of, no_jobs, presence, within

Links = Literal["given", "defined", "inferred", "borrowed", "unknown"]

_NEIGHBOURS = 4  # on each side: the builds that tell how many steps a whole one has


class JobColumns(NamedTuple):
    """A row a job, by step, queue, shard count and build. Moments are from the build's creation."""

    step: Names
    queue: Names
    shards: Indexes
    build: Indexes  # its row in the builds
    shard: Indexes  # from 0, as is the attempt
    attempt: Indexes
    state: Indexes  # in STATES
    manual: Mask
    priority: Indexes
    seconds: Floats  # NaN if it was cancelled before it started
    wait: Floats  # NaN where unknown, as in the rest
    start: Floats  # or when it was cancelled, if it never started
    timeout: Floats
    soft_failed: Mask

    def changed_timeouts(self) -> dict[str, float]:
        """Today's, for each step that has had another."""
        rows = np.flatnonzero(~np.isnan(self.timeout))
        rows = rows[np.argsort(self.build[rows], kind="stable")]
        pairs = list(zip(self.step[rows].tolist(), self.timeout[rows].tolist(), strict=True))
        latest = dict(pairs)
        return {step: latest[step] for step, timeout in set(pairs) if timeout != latest[step]}


@dataclass(frozen=True, eq=False)
class Recorded:
    """Some builds of a pipeline, as the store has them."""

    pipeline: str
    builds: Builds  # `complete` says only that one has finished without being cut short
    jobs: JobColumns
    chosen: Mask  # the others only tell what steps wait for
    given: Needs = field(default_factory=dict)  # by the jobs' own depends_on
    unknown_needs: tuple[str, ...] = ()  # named there, but no step


class Defined(NamedTuple):
    """What today's definition says: what each step needs, the caps, and what runs otherwise."""

    needs: tuple[tuple[str, tuple[str, ...]], ...] = ()
    caps: tuple[Cap, ...] = ()
    absent: tuple[tuple[str, frozenset[str]], ...] = ()  # a step, and builds that would skip it
    filtered: tuple[tuple[str, frozenset[str]], ...] = ()  # those that would for their files alone
    timeouts: tuple[tuple[str, float], ...] = ()  # by step
    gone: tuple[str, ...] = ()  # the steps that it would have, if they were still its own
    changes: tuple[StepChange | Gate, ...] = ()  # that it has, and the builds do not show yet


class _Block(NamedTuple):
    runs: Runs
    start: Floats  # as its jobs are laid out
    wait: Floats
    never_started: Mask

    @property
    def end(self) -> Floats:
        return np.asarray(self.start + self.runs.jobs["seconds"])


_Blocks = Mapping[str, Sequence[_Block]]  # by step


def observe(recorded: Recorded, defined: Defined, fleet: Fleet) -> tuple[Month, Links]:
    """The chosen builds, and where their dependencies come from."""
    blocks = grouped((block.runs.step, block) for block in _blocks(recorded, fleet))
    count = len(recorded.builds)
    needs, links = _needs(recorded, blocks, defined)
    caps = (*defined.caps, *_caps(blocks, count, known=dict(defined.needs)))
    runs = _with_leads(blocks, needs, _slots(blocks, caps, count), count)
    steps = np.sum([presence(step, count) for step in runs.values()], axis=0)
    builds = replace(recorded.builds, complete=_complete(recorded.builds, steps))
    rows = np.cumsum(recorded.chosen) - 1
    for name, step in runs.items():
        runs[name] = tuple(replace(r, builds=rows[r.builds]) for r in within(step, recorded.chosen))
    return Month(builds.take(recorded.chosen), runs, needs, fleet=fleet, caps=caps), links


def _blocks(recorded: Recorded, fleet: Fleet) -> Iterator[_Block]:
    rows = recorded.jobs
    runnable = recorded.builds.created[rows.build] + rows.start - rows.wait
    queued = rows.wait - fleet.startups(rows.queue, runnable, rows.wait)
    keys = rows.step, rows.queue, rows.shards
    edges = np.flatnonzero(np.any([key[1:] != key[:-1] for key in keys], axis=0)) + 1
    for own in np.split(np.arange(len(rows.step)), edges):
        builds, run = np.unique(rows.build[own], return_inverse=True)
        shape = len(builds), int(rows.shards[own[0]]), int(rows.attempt[own].max()) + 1
        place = run, rows.shard[own], rows.attempt[own]
        jobs, (start, wait, seconds) = no_jobs(shape), np.full((3, *shape), np.nan)
        start[place], wait[place] = rows.start[own], rows.wait[own]
        seconds[place] = rows.seconds[own]
        jobs["state"][place], jobs["manual"][place] = rows.state[own], rows.manual[own]
        jobs["soft"][place] = rows.soft_failed[own]
        jobs["seconds"], last = np.fmax(seconds, 0.0), own[-1]
        # On a pool that was seen to fill, a wait that is not on record was all for an agent.
        unknown = np.inf if fleet.pool_of(rows.queue[last]).is_learned else 0.0
        jobs["queued"][place] = np.where(np.isnan(queued[own]), unknown, queued[own])
        runs = Runs(rows.step[last], rows.queue[last], builds, jobs, int(rows.priority[last]))
        yield _Block(runs, start, wait, np.isnan(seconds) & (jobs["state"] == CANCELED))


def _needs(recorded: Recorded, blocks: _Blocks, defined: Defined) -> tuple[Needs, Links]:
    jobs = recorded.jobs
    needs: Needs
    links: Links
    if recorded.given:
        needs, links = {step: recorded.given.get(step, ()) for step in blocks}, "given"
    else:
        has_waits = not np.isnan(jobs.wait[~np.isnan(jobs.start)]).all()
        window = dependencies.FOLLOWS_SECONDS if has_waits else dependencies.STARTS_SECONDS
        needs = dependencies.inferred(list(blocks), *_spans(blocks, len(recorded.builds)), window)
        is_timed = not np.isnan(jobs.start[recorded.chosen[jobs.build]]).all()
        links = "inferred" if is_timed else "borrowed" if needs else "unknown"
        queues = {step: own[-1].runs.queue for step, own in blocks.items()}
        needs = {**needs, **dependencies.borrowed(queues, needs)}
    told = dict(defined.needs)
    if told.keys() & needs.keys():
        needs = dependencies.as_defined(needs, told)
        links = "given" if recorded.given else "defined"
    return in_order(needs), links


def _spans(blocks: _Blocks, count: int) -> tuple[Floats, Floats]:
    """When each step became runnable and when it ended, by build."""
    runnable, end = np.full((2, len(blocks), count), np.nan)
    for row, step in enumerate(blocks.values()):
        for block in step:
            builds = block.runs.builds
            counts = ~(block.runs.jobs["manual"] | block.never_started)
            own = np.where(counts, block.start - np.fmax(block.wait, 0.0), np.nan)[:, :, 0]
            runnable[row, builds] = np.fmin(runnable[row, builds], np.fmin.reduce(own, axis=1))
            counts[:, :, 0] = ~block.never_started[:, :, 0]  # what was unblocked may be needed
            last = np.fmax.reduce(np.where(counts, block.end, np.nan), axis=(1, 2))
            end[row, builds] = np.fmax(end[row, builds], last)
    return runnable, end


def _side_by_side(blocks: Sequence[_Block], count: int) -> tuple[Floats, Floats]:
    """The start and the end of each shard of the blocks, with a row for each build."""
    starts, ends = [], []
    for block in blocks:
        runs, (start, end) = block.runs, np.full((2, count, block.runs.shards), np.nan)
        start[runs.builds] = np.where(block.never_started, np.nan, block.start)[:, :, 0]
        end[runs.builds] = np.fmax.reduce(np.where(runs.jobs["manual"], np.nan, block.end), axis=2)
        starts.append(start)
        ends.append(np.where(np.isnan(start), np.nan, end))
    return np.hstack(starts), np.hstack(ends)


def _caps(blocks: _Blocks, count: int, known: Collection[str]) -> Iterator[Cap]:
    """Those of the steps that no definition tells of. On a full queue, it is the agents."""
    matrices = grouped((dependencies.matrix_of(step), step) for step in blocks if step not in known)
    for steps in matrices.values():
        own = [block for step in steps for block in blocks[step]]
        has_queued = any(block.runs.jobs["queued"].any() for block in own)
        if sum(block.runs.shards for block in own) > 1 and not has_queued:
            yield from dependencies.caps_of(tuple(steps), *_side_by_side(own, count))


def _slots(blocks: _Blocks, caps: Sequence[Cap], count: int) -> dict[Runs, Floats]:
    """When a cap let each shard go."""
    found = {}
    for cap in caps:
        if own := [block for step in cap.steps for block in blocks.get(step, ())]:
            free = dependencies.slots_free(*_side_by_side(own, count), cap.most)
            edges = np.cumsum([block.runs.shards for block in own[:-1]], dtype=int)
            for block, its in zip(own, np.hsplit(free, edges), strict=True):
                found[block.runs] = its[block.runs.builds]
    return found


def _with_leads(
    blocks: _Blocks, needs: Needs, slots: Mapping[Runs, Floats], count: int
) -> dict[str, tuple[Runs, ...]]:
    """Each job's delay and wait, from the time between the end of what it follows and its start."""
    is_all_blocked = np.ones(count, bool)
    for runs in (block.runs for step in blocks.values() for block in step):
        starts_unaided = (runs.present & ~runs.jobs["manual"])[:, :, 0].any(axis=1)
        is_all_blocked[runs.builds[starts_unaided]] = False
    # By step and build: its end, its end if no person steps in, and 1 if a person unblocked it.
    ends: dict[str, Floats] = {}
    barriers: dict[tuple[str, ...], Floats] = {(): np.zeros((3, count))}
    found = {}
    for step, its_needs in needs.items():
        if its_needs not in barriers:
            barriers[its_needs] = np.max([ends[need] for need in its_needs], axis=0)
        ready, own = barriers[its_needs], []
        ends[step] = ready.copy()
        for block in blocks.get(step, ()):
            builds, slot = block.runs.builds, slots.get(block.runs, -np.inf)
            runs, end = _lead(block, ready[:, builds], slot, is_all_blocked[builds])
            ends[step][:, builds] = np.maximum(ends[step][:, builds], end)
            own.append(runs)
        if own:
            found[step] = tuple(own)
    return found


def _lead(block: _Block, ready: Floats, slot: Floats | float, let_go: Mask) -> tuple[Runs, Floats]:
    """The block's runs, and their rows of `ends`. `ready` has those of the steps that they need.

    `slot` is when a cap let each shard go, and `let_go` the builds that were all behind a block.
    """
    jobs, present = copy_of(block.runs.jobs), block.runs.present
    after, unaided, is_blocked = ready[:, :, None]
    went_ahead = block.start[:, :, 0] < after - dependencies.CLOCK_SECONDS
    jobs["ahead"][:, :, 0] = np.where(went_ahead, after - unaided, 0.0)
    # A build that is all behind one block would have no wall time, so that block does not count.
    unblocked = jobs["manual"].copy()
    unblocked[let_go, :, 0] = False
    follows_a_person = np.maximum.accumulate(unblocked, axis=2) | (is_blocked > 0)[..., None]
    jobs["by_hand"] = present & follows_a_person
    moment = np.maximum(after - jobs["ahead"][:, :, 0], slot)
    last = np.zeros((2, *moment.shape))
    for attempt in range(jobs.shape[2]):
        job, gap = jobs[:, :, attempt], block.start[:, :, attempt] - moment
        wait = block.wait[:, :, attempt]
        job["untold"] = np.isnan(wait)
        wait = np.where(job["manual"], np.fmax(wait, 0.0), wait)
        job["wait"] = np.fmax(np.fmin(np.maximum(gap, 0.0), wait), 0.0)
        job["delay"] = np.where(np.isnan(gap), 0.0, gap - job["wait"])
        job["queued"] = np.minimum(job["queued"], job["wait"])
        moment = moment + job["delay"] + job["wait"] + job["seconds"]
        job["stop"] = np.where(job["state"] == CANCELED, moment, np.inf)
        last[0] = np.where(present[:, :, attempt], moment, last[0])
        last[1] = np.where(present[:, :, attempt] & ~job["by_hand"], moment, last[1])
    # One that was cancelled while it waited had, on average, as long again to go.
    if (never := block.never_started).any():
        jobs["delay"][never] = np.maximum(jobs["delay"][never], 0.0)
        jobs["queued"][never] += jobs["wait"][never] * (jobs["queued"][never] > 0)
        jobs["wait"][never] *= 2
    jobs["simulated"] = jobs["queued"]
    jobs["stop"][:, :, :-1][present[:, :, 1:]] = np.inf
    blocked_for = np.where(let_go[:, None] & jobs["manual"][:, :, 0], jobs["delay"][:, :, 0], 0.0)
    jobs["delay"][:, :, 0] -= blocked_for
    jobs["ahead"][:, :, 0] -= blocked_for
    is_held = (jobs["by_hand"] | ~present)[:, :, 0].all(axis=1)
    return replace(block.runs, jobs=jobs), np.vstack([last.max(axis=2), is_held])


def _complete(builds: Builds, steps: Indexes) -> Mask:
    """Without those that have under half as many steps as their neighbours."""
    complete = builds.complete.copy()
    for alike in builds.by_trigger.values():
        if len(rows := np.flatnonzero(builds.complete & alike)):
            padded = np.pad(steps[rows].astype(float), _NEIGHBOURS, constant_values=np.nan)
            around = np.sort(sliding_window_view(padded, 2 * _NEIGHBOURS + 1), axis=1)
            middle = (~np.isnan(around)).sum(axis=1) // 2
            complete[rows] = 2 * steps[rows] >= around[np.arange(len(rows)), middle]
    return complete
