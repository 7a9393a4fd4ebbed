"""A pipeline's complete, passed runs: all that predictions are made from."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from heapq import nsmallest
from typing import NamedTuple

from explorer.model.series import WINDOW

CURRENT_BUILDS = 10  # a step that passed in none of the latest so many has been retired
_CLOSE = timedelta(days=2)  # steps change, so runs further apart do not compare two queues
_FURTHEST = timedelta(days=8)  # for the nearest two, so that a weekly step still does


class Jobs:
    """The times of a step's jobs, one for each shard."""

    shard_seconds: tuple[float, ...]

    @cached_property
    def shards(self) -> int:
        return len(self.shard_seconds)

    @cached_property
    def machine_seconds(self) -> float:
        return sum(self.shard_seconds)

    @cached_property
    def wall_seconds(self) -> float:
        return max(self.shard_seconds)

    def work_seconds(self, setup_seconds: float) -> float:
        """Machine time less each job's setup."""
        return max(0.0, self.machine_seconds - self.shards * setup_seconds)


@dataclass(frozen=True)
class Run(Jobs):
    """One step in one build on one queue: the last attempt of each of its shards."""

    step: str
    queue: str
    build: str
    position: int  # of the build in its pipeline: a later build has a higher one
    created_at: datetime | None
    trunk: bool
    shard_seconds: tuple[float, ...]
    setup_seconds: float | None = None  # measured, for one job
    test_seconds: float | None = None  # as reported, for all shards
    tests_passed: int | None = None
    timeout_seconds: float | None = None
    branch: str | None = None
    # Each one's name, its time in the mean job, and whether it lies within the setup.
    phases: tuple[tuple[str, float, bool], ...] = ()
    event: str | None = None  # that started its build, as the service calls it
    cache_hit_share: float | None = None  # from 0 to 1

    @property
    def trigger(self) -> str:
        return (self.event or "push") if self.trunk else "pull_request"


class Failure(NamedTuple):
    """A run in which a job failed, timed out or was canceled."""

    step: str
    build: str
    trunk: bool
    branch: str | None
    state: str
    wall_seconds: float


@dataclass(frozen=True)
class History:
    pipeline: str
    runs: tuple[Run, ...]  # oldest first
    failures: tuple[Failure, ...] = ()  # of each step, those since it last passed

    def before(self, position: int) -> "History":
        """What was known before the build at `position`."""
        return History(self.pipeline, tuple(run for run in self.runs if run.position < position))

    def of_branch(self, branch: str) -> "History":
        runs = tuple(run for run in self.runs if run.branch == branch)
        return History(self.pipeline, runs, tuple(f for f in self.failures if f.branch == branch))

    def series(self) -> dict[str, dict[str, list[Run]]]:
        """The runs of each step on each queue."""
        grouped: dict[str, dict[str, list[Run]]] = {}
        for run in self.runs:
            grouped.setdefault(run.step, {}).setdefault(run.queue, []).append(run)
        return grouped


def side_by_side(one: Sequence[Run], other: Sequence[Run]) -> tuple[list[Run], list[Run]] | None:
    """Of a step's runs on two queues, those nearest in time to each other, if any are near."""
    if not one or not other:
        return None
    ours, theirs = _nearest(one, other), _nearest(other, one)
    return (ours, theirs) if ours and theirs else None


def _nearest(runs: Sequence[Run], others: Sequence[Run]) -> list[Run]:
    positions = [run.position for run in others]

    def twin(run: Run) -> Run:
        at = bisect_left(positions, run.position)
        return min(others[max(0, at - 1) : at + 1], key=lambda o: abs(o.position - run.position))

    def time_apart(run: Run) -> timedelta:
        ours, theirs = run.created_at, twin(run).created_at
        return abs(ours - theirs) if ours and theirs else timedelta()

    nearest = nsmallest(WINDOW, reversed(runs), lambda run: abs(run.position - twin(run).position))
    furthest = min(min(map(time_apart, nearest)) + _CLOSE, _FURTHEST)
    return [run for run in nearest if time_apart(run) <= furthest]


def current_from(runs: Iterable[Run]) -> float:
    """The first position among the latest builds of `runs`. With no runs, all are current."""
    return min(sorted({run.position for run in runs})[-CURRENT_BUILDS:], default=float("-inf"))
