"""The pieces that a splitter places: a suite's tests, or its files."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from explorer.core.errors import ExplorerError
from explorer.model.splitting.problem import TICKS_PER_SECOND, Problem, indexes_of
from explorer.model.splitting.suite import Case, Suite

MAX_SECONDS = 1e12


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
