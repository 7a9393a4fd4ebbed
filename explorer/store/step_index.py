"""Which step a name means. Every question, and SQL, goes by this one rule.

A name is tried as it is written, then in any letter case, then in any punctuation. Each time a
step's label comes first, then its other labels, its jobs' names and its keys. The first of these
that matches decides: one step is found, and several are ambiguous. Last comes a label with the
number of one of its shards.

A name that a user gives may also be a pattern with `*`, or a matrix's name: "test" for
"test (linux, 3.12)" and the other cells.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property

from explorer.core.errors import ExplorerError, suggest
from explorer.core.names import (
    DEFAULT_PIPELINE,
    display,
    key_from_label,
    loose_spelling,
    slug,
    without_mirror_device,
)

_MOST_LISTED = 12


@dataclass(frozen=True)
class Found:
    """`shard` is set where the name was that of one shard's job."""

    pipeline: str
    step: str
    shard: int | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Ambiguous:
    name: str
    candidates: tuple[Found, ...]

    @property
    def message(self) -> str:
        pipelines = sorted({each.pipeline for each in self.candidates})
        if len(pipelines) > 1:
            both = " and ".join(pipelines)
            return f'"{self.name}" is a step of {both}. Name one with --pipeline.'
        steps = " or ".join(f'"{each.step}"' for each in self.candidates[:_MOST_LISTED])
        if len(self.candidates) > _MOST_LISTED:
            steps += f" or {len(self.candidates) - _MOST_LISTED} more"
        return f'"{self.name}" could be {steps} in pipeline {pipelines[0]}. Name one.'


@dataclass(frozen=True)
class Missing:
    name: str
    pipelines: tuple[str, ...]  # that were searched
    known: tuple[str, ...]

    @property
    def message(self) -> str:
        where = f"pipeline {self.pipelines[0]}" if len(self.pipelines) == 1 else "any pipeline"
        return f'No step "{self.name}" in {where}. {suggest(self.name, self.known)}'


@dataclass
class StepNames:
    """All that one step is called."""

    pipeline: str
    step: str
    labels: set[str] = field(default_factory=set)  # former ones, and the names of its test reports
    jobs: dict[str, int | None] = field(default_factory=dict)  # with the shard that each name tells
    keys: set[str] = field(default_factory=set)
    has_jobs: bool = True
    shard_counts: tuple[int, ...] = ()

    def shard_named(self, name: str) -> int | None:
        return self.jobs[name] if name in self.jobs else self.numbered.get(name)

    @cached_property
    def numbered(self) -> dict[str, int]:
        """Each shard as "unit 1" and "unit 1/2", whatever its job is called."""
        return {
            f"{label} {shard}{total}": shard
            for label in self.labels
            for count in self.shard_counts
            for shard in range(1, count + 1)
            for total in ("", f"/{count}")
        }


_Kind = Callable[[StepNames], Iterable[str]]
_Spelling = Callable[[str], str]


def _as_written(name: str) -> str:
    return name


def _any_case(name: str) -> str:
    return " ".join(name.split()).casefold()  # an import folds white space too


_KINDS: tuple[_Kind, ...] = (
    lambda names: [names.step],
    lambda names: names.labels,
    lambda names: names.jobs,
    lambda names: names.keys,
)
_RULES: tuple[tuple[_Spelling, _Kind], ...] = (
    *((spelling, kind) for spelling in (_as_written, _any_case, loose_spelling) for kind in _KINDS),
    (_as_written, lambda names: [key_from_label(names.step)]),
    (loose_spelling, lambda names: names.numbered),
)


class StepIndex:
    """The steps of a store, or of a definition. Safe to share between threads."""

    def __init__(self, steps: Iterable[StepNames]) -> None:
        self._steps: dict[str, dict[str, StepNames]] = {}
        for names in sorted(steps, key=lambda names: (names.pipeline, names.step)):
            self._steps.setdefault(names.pipeline, {})[names.step] = names
        self._tables: dict[tuple[str, _Spelling, _Kind], dict[str, list[Found]]] = {}

    @classmethod
    def of(cls, steps: Mapping[str, Iterable[str]], pipeline: str) -> "StepIndex":
        """From plain names: each step of one pipeline, with the other names that it goes by."""
        return cls(StepNames(pipeline, step, set(others)) for step, others in steps.items())

    def steps(self, pipeline: str, *, with_jobs: bool = False) -> list[str]:
        """Sorted. `with_jobs` leaves out those that only test reports name."""
        known = self._steps.get(pipeline, {})
        return [step for step, names in known.items() if names.has_jobs or not with_jobs]

    def has_jobs(self, pipeline: str, step: str) -> bool:
        names = self._steps.get(pipeline, {}).get(step)
        return names is not None and names.has_jobs

    def keys(self, pipeline: str, step: str) -> list[str]:
        names = self._steps.get(pipeline, {}).get(step)
        return sorted(names.keys) if names else []

    def find(self, name: str, pipeline: str | None = None) -> Found | Ambiguous | Missing:
        """What `name` means in `pipeline`, or in the only pipeline that has such a step."""
        return self._choose(name, pipeline, self._matches)

    def _choose(
        self, name: str, pipeline: str | None, match: Callable[[str, str], list[Found]]
    ) -> Found | Ambiguous | Missing:
        pipelines = tuple(self._steps) if pipeline is None else (pipeline,)
        matches = [found for each in pipelines if (found := match(name, each))]
        certain = [found[0] for found in matches if len(found) == 1]
        with_jobs = [each for each in certain if self.has_jobs(each.pipeline, each.step)]
        candidates = with_jobs or certain or [each for found in matches for each in found]
        if len(candidates) == 1:
            return candidates[0]
        if candidates:
            return Ambiguous(name, tuple(candidates))
        return Missing(name, pipelines, tuple(s for each in pipelines for s in self.steps(each)))

    def require(self, name: str, pipeline: str | None = None) -> Found:
        """As `find`, for a name that a user gave."""
        if not isinstance(name, str):
            raise ExplorerError(f"A step is given by its key or label; got {name!r:.60}.")
        found = self.find(name, pipeline)
        if isinstance(found, Missing) or "*" in name:
            found = self._choose(name, pipeline, self._meant)
        if not isinstance(found, Found):
            raise ExplorerError(found.message)
        return found

    def matching(self, name: str, pipeline: str) -> list[str]:
        """Every step that a user's name, pattern or matrix name stands for."""
        return [found.step for found in self._meant(name, pipeline)]

    def require_all(self, name: str, pipeline: str) -> list[str]:
        """As `matching`, but a name that is missing, or that unrelated steps go by, is an error."""
        steps = self.matching(name, pipeline)
        if steps == [name]:  # which spares a search of every step
            return steps
        is_matrix_key = all(name in self.keys(pipeline, step) for step in steps)
        if steps and (is_matrix_key or set(steps) <= set(self._family(name, pipeline))):
            return steps
        return [self.require(name, pipeline).step]

    def _meant(self, name: str, pipeline: str) -> list[Found]:
        own = self._matches(name, pipeline)
        # Loose spelling drops a pattern's stars, so only a step that has them goes before it.
        if own and ("*" not in name or any("*" in found.step for found in own)):
            return own
        return [Found(pipeline, step) for step in self._family(name, pipeline)]

    def _family(self, name: str, pipeline: str) -> list[str]:
        literal = _any_case(name).replace("[", "[[]").replace("?", "[?]")
        pattern = literal if "*" in name else f"{literal} (*)"
        return [
            step
            for step in self.steps(pipeline, with_jobs=True)
            if any(fnmatchcase(_any_case(label), pattern) for label in (step, display(step)))
        ]

    def dependency(self, name: str, pipeline: str) -> list[str]:
        """The steps that a dependency names: several where it is the key of a matrix."""
        return [found.step for found in self._matches(name, pipeline)]

    def assign_reports(
        self, reports: Iterable[tuple[str, str]]
    ) -> Iterator[tuple[str, str, Found]]:
        """The step that each test report, given by its pipeline and name, belongs to.

        A report that names no pipeline belongs to the only one that has such a step. Reports that
        match no step are steps of their own, one for all the spellings of a name.
        """
        own_steps: dict[tuple[str, str], Found] = {}
        for pipeline, name in sorted(reports):
            found = self.find(name, pipeline)
            if isinstance(found, Missing) and pipeline == DEFAULT_PIPELINE:
                found = self.find(name)
            if not isinstance(found, Found):
                found = own_steps.setdefault((pipeline, slug(name)), Found(pipeline, name))
            yield pipeline, name, found

    def _matches(self, name: str, pipeline: str) -> list[Found]:
        for wanted in dict.fromkeys([name, without_mirror_device(name)]):
            for spelling, kind in _RULES:
                if found := self._table(pipeline, spelling, kind).get(spelling(wanted)):
                    return found
        return []

    def _table(self, pipeline: str, spelling: _Spelling, kind: _Kind) -> dict[str, list[Found]]:
        """Made on first use, since most names are found by the first rule."""
        if (table := self._tables.get((pipeline, spelling, kind))) is None:
            table = {}
            for names in self._steps.get(pipeline, {}).values():
                for name in sorted(kind(names)):
                    shard = None if name == names.step else names.shard_named(name)
                    found = Found(pipeline, names.step, shard)
                    same = table.setdefault(spelling(name), [])
                    if not same or same[-1] != found:
                        same.append(found)
            self._tables[pipeline, spelling, kind] = table
        return table
