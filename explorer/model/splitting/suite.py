"""A step's tests, as the splitters take them and as they hand them back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from explorer.core.groups import grouped

Part = tuple[float, float]  # what a shard takes for its shared fixtures, and for its tests


@dataclass(frozen=True, slots=True)
class Case:
    """One test. Its time leaves out the shared fixtures that it needs."""

    id: str
    file: str
    seconds: float
    needs: tuple[str, ...] = ()
    command: str = ""
    timed: bool = True  # False where `seconds` is a guess; other tools make guesses of their own


@dataclass(frozen=True)
class Suite:
    """A step's tests in the order that they run, and what each shared fixture takes."""

    cases: tuple[Case, ...]
    shared_seconds: Mapping[str, float] = field(default_factory=dict)

    def scaled(self, factor: float) -> "Suite":
        if factor == 1:
            return self
        return Suite(
            tuple(replace(case, seconds=case.seconds * factor) for case in self.cases),
            {name: seconds * factor for name, seconds in self.shared_seconds.items()},
        )

    def dealt(self, shards: Sequence[int], count: int) -> list[list[Case]]:
        """Each shard's cases, given each case's shard."""
        held = grouped(zip(shards, self.cases, strict=True))
        return [held.get(shard, []) for shard in range(count)]

    def part(self, cases: Sequence[Case]) -> Part:
        needs = sorted({name for case in cases for name in case.needs})
        shared = sum(self.shared_seconds.get(name, 0.0) for name in needs)
        return float(shared), float(sum(case.seconds for case in cases))


@dataclass(frozen=True)
class Shard:
    """One job's part of a suite. Its times leave out the job's setup."""

    cases: tuple[Case, ...]  # in the suite's order
    tests: tuple[str, ...]  # as a plan file lists them: node ids, or paths when split by file
    shared: tuple[str, ...]  # the shared fixtures that it pays for
    test_seconds: float
    shared_seconds: float
    seconds: float


@dataclass(frozen=True)
class Split:
    """A suite divided among shards. Wall, machine time and bound include each job's setup."""

    splitter: str
    unit: str
    shards: tuple[Shard, ...]
    setup_seconds: float
    lower_bound_seconds: float  # no split by this unit into this many shards has less wall time
    proven_optimal: bool  # the wall time is the least that there is
    floor: Shard | None  # the longest unit on a shard of its own: no shard count beats it

    @property
    def wall_seconds(self) -> float:
        return self.setup_seconds + max(shard.seconds for shard in self.shards)

    @property
    def machine_seconds(self) -> float:
        """An empty shard is still a job, and pays setup."""
        return sum(self.setup_seconds + shard.seconds for shard in self.shards)

    @property
    def empty_shards(self) -> tuple[int, ...]:
        """The shards, counted from 1, that have nothing to run."""
        shards = enumerate(self.shards, 1)
        return tuple(number for number, shard in shards if not (shard.cases or shard.seconds))

    @property
    def at_floor(self) -> bool:
        """Whether one test or file sets the wall time, to within 1%: more shards cannot help."""
        slowest = max(shard.seconds for shard in self.shards)
        return self.floor is not None and self.floor.seconds <= slowest <= self.floor.seconds * 1.01
