"""A step's fitted tests, less those that a user drops, under one splitter."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import translate
from functools import cached_property, lru_cache
from heapq import heapreplace

from explorer.core.errors import ExplorerError, suggest
from explorer.model.splitting.splitters import split
from explorer.model.splitting.suite import Case, Part, Shard, Split, Suite
from explorer.model.step.baseline import Fit

_SPLITS_KEPT = 80
MAX_PATTERNS = 1_000
_MOST_SUGGESTED = 5_000
_SHORTEST_CUT = 60  # logs cut a command's text short


class Planner:
    """It remembers its splits, since a search takes far longer than the rest of an answer."""

    def __init__(self, fit: Fit, splitter: str, unit: str, drop: Sequence[str] = ()) -> None:
        self.fit, self.splitter, self.unit = fit, splitter, unit
        self.dropped = _dropped(fit.suite, fit.timings.setups, drop) if drop else Dropped()
        self.suite = replace(fit.suite, cases=self._kept(fit.suite.cases))
        self.split = lru_cache(_SPLITS_KEPT)(self._split)
        self.parts = lru_cache(_SPLITS_KEPT)(self._parts_of)

    def _kept(self, cases: Sequence[Case]) -> tuple[Case, ...]:
        return tuple(case for case in cases if case not in self.dropped.cases)

    def _split(self, shards: int) -> Split:
        return split(self.suite, shards, self.splitter, self.unit, self.fit.setup.seconds)

    def _parts_of(self, shards: int) -> list[Part]:
        return [(s.shared_seconds, self._test_seconds(s)) for s in self.split(shards).shards]

    def _test_seconds(self, shard: Shard) -> float:
        """Workers shorten a shard, but not its longest test."""
        if not self.fit.overlapping:
            return shard.test_seconds
        return max(shard.test_seconds, self._longest(shard.cases))

    @cached_property
    def longest_test_seconds(self) -> float:
        return self._longest(self.suite.cases)

    def _longest(self, cases: Sequence[Case]) -> float:
        fit, longest = self.fit, max((case.seconds for case in cases), default=0.0)
        if fit.overlapping:  # their times were scaled down to fit the job
            return min(longest / fit.scale, fit.today.wall_seconds - fit.setup.seconds)
        return longest

    @cached_property
    def _held_today(self) -> list[list[Case]]:
        return self.fit.suite.dealt(self.fit.shards, self.fit.today.shards)

    @cached_property
    def _today(self) -> list[tuple[Part, Part]]:
        """Today's shards, the slowest first, with the dropped tests and without."""
        part = self.suite.part
        pairs = ((part(cases), part(self._kept(cases))) for cases in self._held_today)
        return sorted(pairs, key=lambda pair: -sum(pair[0]))

    @property
    def shared_today(self) -> list[float]:
        return [shared for (shared, _), _ in self._today]

    def as_it_runs(self) -> list[Part]:
        """Today's jobs, less what the dropped tests take in each."""
        fit, parts = self.fit, []
        for job, (old, new) in zip(fit.today.shard_seconds, self._today, strict=True):
            work = max(0.0, job - fit.setup.seconds - (sum(old) - sum(new)))
            parts.append((min(new[0], work), max(0.0, work - new[0])))
        return parts

    def worker_shares(self, shards: int | None, workers: int) -> list[float]:
        """Each shard's test time with so many workers, as a multiple of its time as it runs now.

        A free worker takes the next test, as in pytest-xdist. None stands for today's shards.
        """
        if shards is None:
            held = sorted(map(self._kept, self._held_today), key=lambda c: -self.suite.part(c)[1])
        else:
            held = [shard.cases for shard in self.split(shards).shards]
        today_workers = 1 / self.fit.scale if self.fit.overlapping else 1.0
        shares = []
        for cases in held:
            busy_until = [0.0] * min(workers, len(cases))
            for case in cases:
                heapreplace(busy_until, busy_until[0] + case.seconds)
            total = sum(busy_until)
            shares.append(today_workers * (max(busy_until) / total if total else 1 / workers))
        return shares


class FixedPlanner(Planner):
    """Each test stays on the shard that it is given, as in a run that has happened."""

    def __init__(self, fit: Fit, shards: Sequence[Sequence[Case]]) -> None:
        super().__init__(fit, "as run", "test")
        known = {case.id: case for case in fit.suite.cases}
        self._held = [[known.get(case.id, case) for case in cases] for cases in shards]

    def _parts_of(self, shards: int) -> list[Part]:
        return [self.suite.part(cases) for cases in self._held]


@dataclass(frozen=True)
class Dropped:
    cases: frozenset[Case] = frozenset()
    setup_seconds: float = 0.0  # of each job, for commands that go altogether


def _dropped(suite: Suite, setups: Mapping[str, float], patterns: Iterable[str]) -> Dropped:
    """A pattern is a command, a test, a function, a class, a file, a folder or a glob."""
    patterns = list(dict.fromkeys(patterns))
    if len(patterns) > MAX_PATTERNS:
        raise ExplorerError(f"Drop at most {MAX_PATTERNS:,} names at once; use a glob for more.")
    commands = {case.command for case in suite.cases} | set(setups)
    cases: set[Case] = set()
    gone: set[str] = set()
    for pattern in patterns:
        named = {command for command in commands if command and _is_command(pattern, command)}
        found = [case for case in suite.cases if case.command in named] if named else None
        cases.update(_matching(suite, pattern) if found is None else found)
        gone |= named
    gone |= {case.command for case in cases}
    gone -= {"", *(case.command for case in suite.cases if case not in cases)}
    return Dropped(frozenset(cases), sum(setups.get(command, 0.0) for command in sorted(gone)))


def _is_command(pattern: str, command: str) -> bool:
    typed, known = (" ".join(re.sub(r"""['"$]""", "", text).split()) for text in (pattern, command))
    return typed == known or (len(known) >= _SHORTEST_CUT and typed.startswith(known))


def _matching(suite: Suite, pattern: str) -> list[Case]:
    for matches in _readings(pattern.strip()):
        if found := [case for case in suite.cases if matches(case)]:
            return found
    if re.search(r"\bpytest\s", pattern):
        if re.search(r"\s(-[km]|--ignore|--deselect)", pattern):
            raise ExplorerError(
                f'No timings name the command "{pattern}", and its filters cannot be applied '
                "here. Name the tests or files that it runs."
            )
        words = pattern.partition("pytest")[2].split()
        paths = [w.strip("'\"") for w in words if w[0] != "-" and re.search(r"/|\.py", w)]
        if paths:
            return [case for path in paths for case in _matching(suite, path)]
    names = {name for case in suite.cases for name in (case.file, case.command) if name}
    names |= {case.id for case in suite.cases[:_MOST_SUGGESTED]}
    raise ExplorerError(f'No test, file or command "{pattern}". {suggest(pattern[:200], names)}')


def _readings(pattern: str) -> Iterable[Callable[[Case], object]]:
    """The closest reading first: as written, as the end of a longer name, from a higher root."""
    name = pattern.removeprefix("./").rstrip("/")
    if not name:
        return
    yield _under(name)
    if "*" in name or "?" in name:
        glob = re.compile(translate("*" + name.replace("[", "[[]")))
        yield lambda case: glob.match(case.id) or glob.match(case.file)
    inside = re.compile(rf"(?:/|::){re.escape(name)}(?:$|::|\[|/)")
    yield lambda case: inside.search(case.id) or inside.search(f"/{case.file}")
    path, mark, rest = name.partition("::")
    parts = path.split("/")[-32:]
    for start in range(1, len(parts)):
        yield _under("/".join(parts[start:]) + mark + rest)


def _under(name: str) -> Callable[[Case], bool]:
    below = tuple(name + mark for mark in ("::", "[", "/"))
    return lambda case: name in (case.id, case.file) or case.id.startswith(below)
