"""A suite as the splitters see it: units of whole ticks, so that sums and comparisons are exact."""

import heapq
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count

from explorer.core.errors import ExplorerError
from explorer.core.groups import K, grouped
from explorer.model.splitting.suite import Case, Suite

TICKS_PER_SECOND = 10**9

Needs = tuple[int, ...]
Placement = list[int]  # each unit's shard, from 0

MAX_SECONDS = 1e12


@dataclass(frozen=True)
class Problem:
    """Units that each take `ticks` and need some fixtures, which each take `costs`.

    A unit's needs ascend, and a costlier fixture has a lower number.
    """

    ticks: Sequence[int]
    needs: Sequence[Needs]
    costs: Sequence[int]

    @cached_property
    def kinds(self) -> dict[Needs, list[int]]:
        """The units that have the same needs."""
        return indexes_of(self.needs)

    @cached_property
    def alone(self) -> list[int]:
        """What each unit takes on a shard of its own."""
        shared = {needs: self.cost(needs) for needs in self.kinds}
        return [ticks + shared[needs] for ticks, needs in zip(self.ticks, self.needs, strict=True)]

    @cached_property
    def total(self) -> int:
        """What one shard takes for everything: the least machine time."""
        return sum(self.ticks) + sum(self.costs[need] for need in set().union(*self.kinds))

    def cost(self, needs: Needs) -> int:
        return sum(map(self.costs.__getitem__, needs))

    def loads(self, placement: Placement, shards: int) -> list[int]:
        """What each shard takes."""
        loads = [0] * shards
        for shard, ticks in zip(placement, self.ticks, strict=True):
            loads[shard] += ticks
        paid: list[set[int]] = [set() for _ in loads]
        for needs, units in self.kinds.items():
            for shard in set(map(placement.__getitem__, units)):
                paid[shard].update(needs)
        return [load + self.cost(tuple(needs)) for load, needs in zip(loads, paid, strict=True)]

    def score(self, placement: Placement, shards: int) -> tuple[int, int]:
        """Wall time, then machine time: the lower the better."""
        loads = self.loads(placement, shards)
        return max(loads), sum(loads)

    def merged(self, groups: Sequence[Sequence[int]]) -> "Problem":
        """The problem in which each group of units stays together."""
        ticks = [sum(map(self.ticks.__getitem__, group)) for group in groups]
        needs = [tuple(sorted(set().union(*{self.needs[u] for u in group}))) for group in groups]
        return Problem(ticks, needs, self.costs)

    def simplified(self) -> "Problem":
        """The same loads with fewer fixtures: one that a single unit needs is part of that unit."""
        users: Counter[int] = Counter()
        for needs, units in self.kinds.items():
            for need in needs:
                users[need] += len(units)
        kept = {
            needs: tuple(need for need in needs if users[need] > 1 and self.costs[need])
            for needs in self.kinds
        }
        if all(before == after for before, after in kept.items()):
            return self
        own = {needs: self.cost(needs) - self.cost(kept[needs]) for needs in kept}
        ticks = [t + own[needs] for t, needs in zip(self.ticks, self.needs, strict=True)]
        return Problem(ticks, [kept[needs] for needs in self.needs], self.costs)


class Layout:
    """A split that is being worked on. It keeps each shard's load right as units come and go."""

    def __init__(self, problem: Problem, shards: int, placement: Placement | None = None) -> None:
        self.problem = problem
        self.placement = [0] * len(problem.ticks)
        self.loads = [0] * shards
        # For each fixture, how many units need it on each shard that pays for it.
        self.users: list[dict[int, int]] = [{} for _ in problem.costs]
        for unit, shard in enumerate(placement or ()):
            self.put(unit, shard)

    def put(self, unit: int, shard: int) -> None:
        problem = self.problem
        added = problem.ticks[unit]
        for need in problem.needs[unit]:
            users = self.users[need]
            if shard in users:
                users[shard] += 1
            else:
                users[shard] = 1
                added += problem.costs[need]
        self.loads[shard] += added
        self.placement[unit] = shard

    def take(self, unit: int) -> None:
        problem, shard = self.problem, self.placement[unit]
        freed = problem.ticks[unit]
        for need in problem.needs[unit]:
            users = self.users[need]
            if users[shard] > 1:
                users[shard] -= 1
            else:
                del users[shard]
                freed += problem.costs[need]
        self.loads[shard] -= freed

    def move(self, unit: int, shard: int) -> None:
        self.take(unit)
        self.put(unit, shard)

    def unpaid(self, needs: Needs) -> list[int]:
        """What each shard would have to add for these fixtures."""
        unpaid = [self.problem.cost(needs)] * len(self.loads)
        for need in needs:
            cost = self.problem.costs[need]
            for shard in self.users[need]:
                unpaid[shard] -= cost
        return unpaid

    def score(self) -> tuple[int, int]:
        return max(self.loads), sum(self.loads)


def indexes_of(keys: Iterable[K]) -> dict[K, list[int]]:
    """The indexes at which each key stands, in the order of first sight."""
    return grouped(zip(keys, count()))


def onto_lightest(order: Iterable[int], weights: Sequence[float], shards: int) -> Placement:
    """Each unit in turn goes to the shard that has least so far."""
    placement = [0] * len(weights)
    heap = [(0.0, shard) for shard in range(shards)]
    for unit in order:
        load, shard = heap[0]
        placement[unit] = shard
        heapq.heapreplace(heap, (load + weights[unit], shard))
    return placement


def spread(groups: Sequence[Sequence[int]], placement: Placement) -> Placement:
    """Each member's shard, given each group's."""
    members = [0] * sum(map(len, groups))
    for group, shard in zip(groups, placement, strict=True):
        for member in group:
            members[member] = shard
    return members


@dataclass(frozen=True)
class Units:
    """A suite cut by `unit`, for jobs that each pay `setup_seconds`."""

    suite: Suite
    unit: str
    setup_seconds: float
    names: Sequence[str]
    members: Sequence[Sequence[int]]  # each unit's cases, by their index in the suite
    by_case: Problem
    shared_names: Sequence[str]  # by the fixture's number in the problem

    @staticmethod
    def of(suite: Suite, unit: str, setup_seconds: float) -> "Units":
        """Cases with the same id are one unit, since a plan file cannot tell them apart."""
        by_case, shared_names = _numbers(suite)
        keys = map(file_of, suite.cases) if unit == "file" else (case.id for case in suite.cases)
        groups = indexes_of(keys)
        members = list(groups.values())
        return Units(suite, unit, setup_seconds, list(groups), members, by_case, shared_names)

    def by_file(self) -> "Units":
        """Each file's units as one."""
        members = [[c for unit in file for c in self.members[unit]] for file in self.files.values()]
        return replace(self, unit="file", names=list(self.files), members=members)

    @cached_property
    def problem(self) -> Problem:
        if len(self.members) == len(self.suite.cases):
            return self.by_case
        return self.by_case.merged(self.members)

    @cached_property
    def files(self) -> dict[str, list[int]]:
        """Each file's units."""
        return indexes_of(file_of(self.suite.cases[cases[0]]) for cases in self.members)

    def sums(self, by_case: list[float]) -> list[float]:
        """Each unit's sum of a figure that is given for each case."""
        if len(self.members) == len(by_case):
            return by_case
        return [sum(map(by_case.__getitem__, cases)) for cases in self.members]


def file_of(case: Case) -> str:
    return case.file or case.id.partition("::")[0]


def _numbers(suite: Suite) -> tuple[Problem, list[str]]:
    kinds = {case.needs for case in suite.cases}
    seconds = {name: suite.shared_seconds.get(name, 0.0) for needs in kinds for name in needs}
    names = sorted(seconds, key=lambda name: (-seconds[name], name))
    number = {name: index for index, name in enumerate(names)}
    numbered = {needs: tuple(sorted({number[name] for name in needs})) for needs in kinds}
    problem = Problem(
        ticks=[_ticks(case.id, case.seconds) for case in suite.cases],
        needs=[numbered[case.needs] for case in suite.cases],
        costs=[_ticks(name, seconds[name]) for name in names],
    )
    return problem, names


def _ticks(name: str, seconds: float) -> int:
    if not 0 <= seconds <= MAX_SECONDS:
        raise ExplorerError(
            f'"{name}" takes {seconds} s. A time must be from 0 to {MAX_SECONDS:g} s to be planned.'
        )
    return round(seconds * TICKS_PER_SECOND)
