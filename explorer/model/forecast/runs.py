"""A step's jobs in many builds, as arrays."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from explorer.core.changes import StepChange
from explorer.core.estimate import Basis, Spread
from explorer.model.arrays import Floats, Indexes, Mask
from explorer.model.step.prediction import Prediction

Jobs = NDArray[np.void]
Needs = Mapping[str, tuple[str, ...]]
RunsByStep = Mapping[str, tuple["Runs", ...]]

STATES = ("absent", "passed", "failed", "timed_out", "canceled")
ABSENT, PASSED, FAILED, TIMED_OUT, CANCELED = range(len(STATES))

# Once what it needs has ended, a job is `held`, then has its `delay`, its `wait` and its `seconds`.
JOB = np.dtype(
    [
        ("held", float),  # by a cap on parallel jobs
        ("delay", float),  # until it is runnable
        ("ahead", float),  # how long before a person's retry of what it needs it went on
        ("wait", float),
        ("queued", float),  # the part of the wait that was for a free agent
        ("simulated", float),  # that part, as the queue simulator has it today
        ("seconds", float),  # if nothing cuts it short
        ("stop", float),  # when it is cancelled, from its build's creation
        ("state", np.int8),
        ("untold", bool),  # its wait is not on record, so all the time before its start stands in
        ("soft", bool),  # it failed, but that holds nothing up
        ("manual", bool),  # a person retried or unblocked it
        ("by_hand", bool),  # it is manual, or follows a job that is
    ],
    align=True,
)
STOPPING_SECONDS = 60.0  # how far from its timeout a job that hung may end


def no_jobs(shape: tuple[int, ...]) -> Jobs:
    jobs = np.zeros(shape, JOB)
    jobs["stop"] = np.inf
    return jobs


def copy_of(jobs: Jobs) -> Jobs:
    """NumPy's `take` moves whole records. Its `copy` and its indexing go field by field."""
    return jobs.take(np.arange(len(jobs)), axis=0)


@dataclass(frozen=True, eq=False)
class Runs:
    """One step on one queue, in the builds where it has one number of shards."""

    step: str
    queue: str
    builds: Indexes  # in order
    jobs: Jobs  # by run, shard and attempt
    priority: int = 0
    timeout: float | None = None  # one that is yet to be applied to `jobs`
    change: StepChange | None = None  # all that has been done to it, of the step that it once was
    prediction: Prediction | None = None  # of that
    usual_before: Floats | None = None  # as `usual` was before that
    basis: Basis = "measured"
    wall_spread: Spread = Spread()
    machine_spread: Spread = Spread()
    shared_doubt: float = 0.0  # the part of their variance that all steps on its new queue share

    def __len__(self) -> int:
        return len(self.builds)

    @property
    def shards(self) -> int:
        return int(self.jobs.shape[1])

    @property
    def origin(self) -> StepChange:
        """The step and the queue that its jobs really ran as, with what has been done since."""
        return self.change or StepChange(self.step, self.queue)

    def is_from(self, queue: str | None) -> bool:
        """Whether it is on that queue, or has been moved from there. None is any queue."""
        return queue in (None, self.queue, self.origin.from_queue)

    def take(self, rows: Mask | Indexes) -> "Runs":
        rows = np.arange(len(self))[rows]
        return replace(self, builds=self.builds[rows], jobs=self.jobs.take(rows, axis=0))

    def having(self, **fields: object) -> "Runs":
        """With other values in some fields of its jobs."""
        jobs = copy_of(self.jobs)
        for name, values in fields.items():
            jobs[name] = np.where(self.present, values, jobs[name])  # type: ignore[call-overload]
        return replace(self, jobs=jobs)

    @cached_property
    def present(self) -> Mask:
        return np.asarray(self.jobs["state"] != ABSENT)

    @cached_property
    def seconds(self) -> Floats:
        """Each job's, under the timeout. One that hung goes on until then."""
        seconds = self.jobs["seconds"]
        if self.timeout is None:
            return seconds
        hung = self.jobs["state"] == TIMED_OUT
        is_its_own = hung & (abs(seconds - self.timeout) <= STOPPING_SECONDS)
        stopped = np.where(hung, self.timeout, np.minimum(seconds, self.timeout))
        return np.where(is_its_own, seconds, stopped)

    @cached_property
    def last(self) -> Jobs:
        """Each shard's last attempt."""
        if self.jobs.shape[2] == 1:
            return self.jobs[:, :, 0]
        firsts = np.arange(self.jobs.size).reshape(self.jobs.shape)[:, :, 0]
        return self.jobs.take(firsts + np.maximum(self.present.sum(axis=2) - 1, 0))

    @cached_property
    def passed(self) -> Mask:
        return np.asarray((self.last["state"] == PASSED).all(axis=1))

    @cached_property
    def failed(self) -> Mask:
        state = self.last["state"]
        return np.asarray(((state == FAILED) | (state == TIMED_OUT)).any(axis=1))

    @property
    def halts(self) -> Mask:
        """Where it failed so that what needs it does not run."""
        return np.asarray(self.failed & ~self.last["soft"].any(axis=1))

    @cached_property
    def usual(self) -> Floats:
        """The median time of its slowest shard, its next slowest, and so on."""
        ended = self.passed if self.passed.any() else self.failed
        seconds = self.last["seconds"][ended] if ended.any() else self.last["seconds"]
        return np.asarray(np.median(np.sort(seconds, axis=1)[:, ::-1], axis=0))

    @cached_property
    def whole(self) -> Floats:
        """What each shard takes when it runs to its end, as far as its attempts tell."""
        ended = np.where(self.jobs["state"] == TIMED_OUT, 0.0, self.jobs["seconds"]).max(axis=2)
        if (only_hung := (ended == 0) & (self.last["state"] == TIMED_OUT)).any():
            ended[only_hung] = self.usual.mean()
        return np.where(self.last["state"] == PASSED, self.last["seconds"], ended)

    def mean_of_shards(self, values: Floats) -> Floats:
        """For each run, over the shards that it has."""
        there = self.present[:, :, 0]
        return np.asarray((values * there).sum(axis=1) / np.maximum(there.sum(axis=1), 1))

    @cached_property
    def automatic(self) -> "Runs":
        """The machine's own part: without what a person retried or unblocked."""
        if not (self.jobs["by_hand"].any() or self.jobs["ahead"].any()):
            return self
        jobs = copy_of(self.jobs)
        jobs[self.jobs["by_hand"]], jobs["ahead"] = no_jobs(()), 0.0
        return replace(self, jobs=jobs)

    @cached_property
    def unaided(self) -> tuple[Floats, Floats, Floats]:
        """For each shard of that: all its delays and waits, the rest of its time, and its stop."""
        jobs, seconds = self.automatic.jobs, self.automatic.seconds
        lead, work = jobs["delay"] + jobs["wait"], jobs["held"] + seconds
        return lead.sum(axis=2), work.sum(axis=2), jobs["stop"].min(axis=2)

    def lasting(self, seconds: Floats) -> "Runs":
        """With another whole time for each shard. Retries shrink with it, and hangs do not."""
        factor = np.divide(seconds, self.whole, out=np.ones_like(seconds), where=self.whole > 0)
        scaled = self.jobs["seconds"] * factor[:, :, None]
        hung = self.jobs["state"] == TIMED_OUT
        return self.having(seconds=np.where(hung, self.jobs["seconds"], scaled))

    def resharded(self, seconds: Floats) -> "Runs":
        """As so many shards as `seconds` has columns, the longest first.

        They take after today's, the most retried first. A further one waits as one of those did,
        and passes at once.
        """
        ranks = np.lexsort((-self.whole, -self.present.sum(axis=2)))
        models = ranks[:, np.arange(seconds.shape[1]) % self.shards]
        shards = self.jobs.reshape(-1, self.jobs.shape[2])
        jobs = shards.take(models + self.shards * np.arange(len(self))[:, None], axis=0)
        jobs[:, self.shards :, 1:] = no_jobs(())
        further = jobs[:, self.shards :, 0]
        further["state"][(further["state"] == FAILED) | (further["state"] == TIMED_OUT)] = PASSED
        return replace(self, jobs=jobs).lasting(seconds)


def presence(blocks: Iterable[Runs], builds: int) -> Mask:
    """The builds that have any of these runs."""
    found = np.zeros(builds, bool)
    for runs in blocks:
        found[runs.builds] = True
    return found


def are_side_by_side(blocks: Sequence[Runs]) -> bool:
    """Whether some build has more than one of these."""
    return len(blocks) > 1 and np.bincount(np.concatenate([r.builds for r in blocks])).max() > 1


def within(blocks: Iterable[Runs], builds: Mask) -> tuple[Runs, ...]:
    """Those of the runs that are in these builds."""
    kept = ((runs, builds[runs.builds].nonzero()[0]) for runs in blocks)
    return tuple(r if len(rows) == len(r) else r.take(rows) for r, rows in kept if len(rows))


def copied(blocks: Sequence[Runs], to: Indexes, donors: Indexes | None = None) -> tuple[Runs, ...]:
    """A step's runs in builds that lack it: those of other builds, taken in turn."""
    if donors is None:
        every = np.unique(np.concatenate([runs.builds for runs in blocks]))
        unusual = [runs.builds[(runs.last["state"] == CANCELED).any(axis=1)] for runs in blocks]
        unusual += [runs.builds[~runs.present[:, :, 0].all(axis=1)] for runs in blocks]
        ended = np.setdiff1d(every, np.concatenate(unusual))
        donors = ended if len(ended) else every
    wanted, copies = np.resize(donors, len(to)), []
    for runs in blocks:
        has = np.isin(wanted, runs.builds)
        if has.any():
            copy = runs.take(np.searchsorted(runs.builds, wanted[has]))
            copies.append(replace(copy, builds=to[has]).having(stop=np.inf, ahead=0.0))
    return tuple(copies)
