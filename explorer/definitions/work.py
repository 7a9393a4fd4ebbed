"""What an edit changes in the work of a step's jobs: their tests, workers, shards and caches."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from explorer.core.changes import NO_SPLITTER, StepChange
from explorer.core.estimate import Basis
from explorer.definitions.changes import DefinitionDiff, Unpriced, likeness
from explorer.definitions.definition import DefinedStep
from explorer.definitions.reach import Reach
from explorer.definitions.records import Records, split_problem
from explorer.definitions.runner_calls import SHARD_FLAGS, workers_of
from explorer.definitions.targets import Parts, Target, parts_of, targets
from explorer.model.splitting.suite import Case, Suite
from explorer.model.step import caches, naming
from explorer.model.step.baseline import Baseline
from explorer.model.step.phases import SETUP

SCRIPT_SPLITTER = "hash"  # a script that splits is not taken to know how long each test takes
UNTIMED = "no run tells what that does to its time"

Command = tuple[Target, ...]  # by what it tests, so that a new -v changes nothing

_VALUE = r"""(?:\$\{\{.*?\}\}|\$\(\(.*?\)\)|[^\s)])+"""
# What only says how the tests are dealt out, over shards or over workers.
_DEALING = re.compile(
    r"(?: --)? +(?:-n ?|(?:--(?:numprocesses|dist|workers|maxWorkers|test-threads)"
    rf"|{'|'.join(SHARD_FLAGS)})[ =]){_VALUE}"
    r"| (?:pytest-(?:xdist|split|shard)|ci-explorer)\b\S*"
)
_INSTALLS_NOTHING = re.compile(r"^.*\bpip3? install(?: -\S+)*(?: && |\n|$)", re.MULTILINE)
_ALL_CORES = re.compile(r"pytest\b.* (?:-n ?|--numprocesses[ =])(?:auto|logical)\b")
_CACHES_BUILDS = re.compile(r"ccache|rust-cache|gradle|bazel|turbo|build|target|cache-from", re.I)
_COMPILES_FIRST = re.compile(r"\bcargo (?:check|clippy|doc)|\bgo vet")
_INSTANT = re.compile(r"(?:(?:echo|exit|printf|pwd|true|mkdir)\b[^\n;&|`(]*\n?)+")
ARTIFACTS = re.compile(r"(?:up|down)load-artifact|^tar ")
# Fields that other parts of the comparison read, or that bear on no time.
_READ_ELSEWHERE = frozenset((
    "key", "label", "queue", "queue by event", "runs-on", "shards", "automatic_shard", "triggers",
    "runs", "paths", "optional", "block", "depends_on", "waits", "timeout_seconds", "concurrency",
    "concurrency_group", "workflow concurrency", "path filters", "outputs", "permissions",
    "workflow permissions", "secrets", "commands",
))  # fmt: skip


class _Share(NamedTuple):
    """The tests of `source`, so many times over."""

    source: DefinedStep
    share: float = 1.0
    is_guess: bool = False  # by counting commands, for want of test timings


@dataclass
class Works:
    comparison: DefinitionDiff
    records: Records | None
    unpriced: list[Unpriced]  # which it adds to
    bases: dict[DefinedStep, Basis] = field(default_factory=dict)  # the best that each can have

    def changed(
        self,
        blank: StepChange,
        old: DefinedStep,
        new: DefinedStep,
        fields: Collection[str],
        moved: Collection[str],
    ) -> StepChange:
        """Of a step on both sides. Another job has taken on, or given it, the `moved` commands."""
        edit = self._dealt(old, new, blank)
        is_dealt = edit != blank or old.sharding != new.sharding
        before, after = (_plain(step, new, old, is_dealt=is_dealt) for step in (old, new))
        lost, gained = _only_in(before, after, moved), _only_in(after, before, moved)
        unread = _unread(fields, before, after, has_moved=bool(moved))
        share = self._own_share(old, new) if is_dealt else 1.0
        is_guess = False
        if baseline := self.baseline(old):
            times: dict[str, float] = {}
            # A command that is not understood, such as `make test`, may run the tests that go.
            is_readable = (lost or gained) and not (moved or (lost and _are_opaque(gained, new)))
            if self._has_landed:
                lost = gained = unread = []
            elif lost and not gained and (phases := timed_phases(old, lost, baseline)):
                times, lost = dict.fromkeys(phases, 0.0), []
            elif is_readable and (by_tests := self._of(before, after)):
                share, is_guess = share * by_tests.share, by_tests.is_guess
                lost, gained = ([c for c in own if not _tests([c], old)] for own in (lost, gained))
            if "cache" in unread and "cache" not in old.other_fields:
                edit = replace(edit, cache=_cached(new, baseline))
                unread = [name for name in unread if name != "cache" or not edit.cache]
            edit = replace(edit, phase_times=tuple((_scaled(baseline, share) | times).items()))
        if lost or gained:
            unread.append("commands")
        self.unpriced += [Unpriced(new, name, UNTIMED) for name in unread]
        is_unsure = edit.shards and split_problem(new, self.records) not in (None, "not_split")
        if is_guess or is_unsure or edit.cache:
            self.bases[new] = "assumed"
        elif unread or edit != blank:
            self.bases[new] = "estimated"
        return edit

    def added(self, step: DefinedStep, name: str) -> StepChange | None:
        """A new step: like its own past, the nearest cell of its matrix, the steps whose commands
        it runs, or its queue's median step. None if it is like nothing."""
        records = self.records
        edit = with_split(StepChange(name, add=True, queue=step.queue), step, records)
        if not records:
            return edit
        if records.current_name(step) or (records.profile(step) and records.names[step] == name):
            return replace(edit, like=name)
        if cell := self._nearest_cell(step):
            edit = replace(edit, workers=self._dealt(cell, step, edit).workers)
            share: _Share | None = _Share(cell, self._own_share(cell, step))
        else:
            mirrored = self.comparison.old.jobs.get(step.mirror_of)
            share = _Share(mirrored, is_guess=True) if mirrored else self._of(None, step)
        self.bases[step] = "assumed"
        baseline = self.baseline(share.source) if share else None
        pipeline_of = records.pipeline_of
        if not share or not baseline or pipeline_of(share.source) != pipeline_of(step):
            return None if _is_a_chore(step) else edit
        if not share.is_guess:
            self.bases[step] = "estimated"
        if step.shards == share.source.shards and not step.automatic_splitter:
            edit = replace(edit, shards=None, splitter=None, unit=None)
        if self.comparison.has_namesake(share.source):
            edit = replace(edit, from_queue=baseline.profile.queue)
        times = _scaled(baseline, share.share)
        return replace(edit, like=baseline.profile.step, phase_times=tuple(times.items()))

    def _dealt(self, old: DefinedStep, new: DefinedStep, edit: StepChange) -> StepChange:
        """With the shards, the splitter and the workers that differ."""
        if (workers := self._workers(new)) != self._workers(old):
            edit = replace(edit, workers=workers or 1)
        was, now = (with_split(edit, step, self.records) for step in (old, new))
        return edit if was == now else now

    def _workers(self, step: DefinedStep) -> int | None:
        if self.records and any(map(_ALL_CORES.search, step.commands)):
            return self.records.predictor_of(step).book.most_workers(step.queue)
        return workers_of(step.commands)

    def _own_share(self, old: DefinedStep, new: DefinedStep) -> float:
        """Where each job ran all the tests, or runs one shard by its number."""
        if self.records and self.records.is_unsplit(old):
            return 1 / old.shards
        if old.sharding.kind == new.sharding.kind == "none" and old.shards == new.shards:
            return (old.sharding.total or 1) / (new.sharding.total or 1)
        return 1.0

    def baseline(self, step: DefinedStep) -> Baseline | None:
        return self.records.baseline(step) if self.records else None

    def _nearest_cell(self, step: DefinedStep) -> DefinedStep | None:
        """Of its own matrix, which may have been one step, or else one that does just the same."""
        old = self.comparison.old.jobs.values()
        alike = [c for c in old if (c.matrix_key or c.key) == step.matrix_key]
        alike = alike or [
            c for c in old if (c.queue, c.commands) == (step.queue, step.commands) and c.commands
        ]
        cells = list(filter(self.baseline, alike))

        def nearness(cell: DefinedStep) -> tuple[float, int]:
            return likeness(cell.queue, step.queue), len(cell.cell.items() & step.cell.items())

        return max(reversed(cells), key=nearness, default=None)

    @cached_property
    def _donors(self) -> dict[tuple[str, Command], DefinedStep]:
        """The step that has run each command, on each make of hardware."""
        steps = reversed(self.comparison.old.jobs.values())
        timed = (step for step in steps if self.baseline(step))
        return {(s.make, command): s for s in timed for command in _tests(s.commands, s)}

    @cached_property
    def _has_landed(self) -> bool:
        """Whether main's latest runs are of the new definition, going by what it adds and moves."""
        assert self.records is not None
        votes = [self.records.runs_as_defined(step) for step in self.comparison.placed]
        return 2 * sum(votes) > len(votes)

    def _of(self, old: DefinedStep | None, new: DefinedStep) -> _Share | None:
        """The new step's tests, from the steps that ran them. None if that tells nothing."""
        had = _tests(old.commands, old) if old else []
        own = self.comparison.old.jobs[old.key] if old else None
        by_source: dict[DefinedStep | None, list[Command]] = {own: []} if own else {}
        for command in _tests(new.commands, new):
            donor = None if command in had else self._donors.get((new.make, command))
            by_source.setdefault(donor or own, []).append(command)
        unknown = by_source.pop(None, [])
        shares = [self._kept(step, kept) for step, kept in by_source.items() if step]
        seconds = [each.splitting_seconds for s in shares if (each := self.baseline(s.source))]
        if not shares or not seconds[0]:
            return None
        total = sum(s.share * each for s, each in zip(shares, seconds, strict=True))
        total *= 1 + len(unknown) / max(1, sum(map(len, by_source.values())))
        is_guess = bool(unknown) or any(each.is_guess for each in shares)
        if old and total == seconds[0]:
            return None
        return _Share(shares[0].source, total / seconds[0], is_guess)

    def _kept(self, step: DefinedStep, commands: Sequence[Command]) -> _Share:
        """What `commands` take, as a share of what the step's own do."""
        own, baseline = _tests(step.commands, step), self.baseline(step)
        if not own or not baseline or Counter(own) == Counter(commands):
            return _Share(step)
        fit = baseline.fit
        if fit and fit.stands_for_step and (lost := _lost_seconds(fit.suite, own, commands)):
            return _Share(step, max(0.0, 1 - lost / (baseline.splitting_seconds or lost)))
        return _Share(step, len(commands) / len(own), is_guess=len(commands) != len(own))


def with_split(edit: StepChange, step: DefinedStep, records: Records | None) -> StepChange:
    """With the shards and the splitter that the definition gives the step."""
    if step.automatic_splitter:
        return replace(edit, splitter=step.automatic_splitter)
    if step.shards == 1:
        return replace(edit, shards=1)
    if split_problem(step, records) == "not_split":
        return replace(edit, shards=step.shards, splitter=NO_SPLITTER)
    splitter = step.sharding.splitter or SCRIPT_SPLITTER
    return replace(edit, shards=step.shards, splitter=splitter, unit=step.sharding.unit)


def timed_phases(
    step: DefinedStep, commands: Collection[str], baseline: Baseline
) -> dict[str, float]:
    """The phases that time these commands of the step. Empty unless each has its own."""
    recorded = {_loose(phase.name): phase for phase in baseline.phases if phase.is_recorded}
    names = dict(zip(step.commands, map(_loose, step.phase_names), strict=False))
    wanted = [names.get(command, "") for command in commands]
    if any(name not in recorded or [*names.values()].count(name) > 1 for name in wanted):
        return {}
    return {recorded[name].name: recorded[name].seconds for name in wanted}


def _loose(phase: str) -> str:
    return phase.casefold().replace("_", " ")


def _plain(step: DefinedStep, new: DefinedStep, old: DefinedStep, *, is_dealt: bool) -> DefinedStep:
    """Less what only follows from the cell's runner, or from how its tests are dealt out."""
    runners = {step.cell[axis] for axis in step.runner_axes if axis in step.cell}
    variables = {old.shard_variable, new.shard_variable, "strategy.job-"} - {""}

    def plain(text: str) -> str:
        for runner in filter(None, runners if old.queue != new.queue else ()):
            text = text.replace(runner, "")
        if not is_dealt:
            return text
        text = _INSTALLS_NOTHING.sub("", _DEALING.sub("", text))
        words = re.findall(_VALUE, text)
        return " ".join(word for word in words if not any(each in word for each in variables))

    others = dict(step.other_fields)
    if is_dealt:
        others.pop("fail-fast", None)
        others["actions"] = [e for e in others.get("actions", ()) if not ARTIFACTS.search(e)]
    others["step settings"] = sorted(e.rpartition(" (")[0] for e in others.get("step settings", ()))
    commands = (plain(each) for each in step.commands if not _INSTANT.fullmatch(each))
    return replace(
        step,
        commands=tuple(filter(None, commands)),
        env={n: text for n, value in step.env.items() if (text := plain(f" {value}").strip())},
        other_fields={name: plain(str(value)) for name, value in others.items()},
    )


def _only_in(step: DefinedStep, other: DefinedStep, moved: Collection[str]) -> list[str]:
    """Its commands that the other lacks, but for those that moved and what hands them over."""
    own = (Counter(step.commands) - Counter(other.commands)).elements()
    return [each for each in own if each not in moved and not (moved and ARTIFACTS.search(each))]


def _unread(
    fields: Collection[str], before: DefinedStep, after: DefinedStep, *, has_moved: bool
) -> list[str]:
    """The edited fields that may bear on its time, and still differ once both sides are plain."""
    explained = set(_READ_ELSEWHERE)
    if has_moved:
        explained |= {"actions", "step settings", "env", "cache"}
    if "queue" in fields:
        explained |= {name for name in fields if name.startswith("num_")}
    was, now = ({"fail-fast": None, **s.other_fields, "env": s.env} for s in (before, after))
    explained |= {name for name in (*was, *now) if was.get(name) == now.get(name)}
    return [name for name in fields if name not in explained]


def _is_a_chore(step: DefinedStep) -> bool:
    """Whether it only tells or reports, and so takes far less than a usual step."""
    has_work = any(targets(step.commands, step.working_dir)) or step.test_actions
    is_written = step.commands or "actions" in step.other_fields
    return "outputs" in step.other_fields or bool(is_written and not has_work)


def _cached(step: DefinedStep, baseline: Baseline) -> tuple[str, ...]:
    """The phases that the step's cache is for. One of packages does not shorten a compiler's."""
    profile, is_of_builds = baseline.profile, _CACHES_BUILDS.search(str(step.other_fields["cache"]))
    names = caches.cacheable(profile)
    names = [name for name in names if name != SETUP] or names
    if is_of_builds:  # `cargo clippy` and its like compile, whatever their names say
        recorded = (phase.name for phase in baseline.phases if phase.is_recorded)
        names += filter(_COMPILES_FIRST.search, recorded)
    else:
        names = [name for name in names if naming.kind_of_phase(name) != "compile"]
    return tuple(dict.fromkeys(names))


def _scaled(baseline: Baseline, share: float) -> dict[str, float]:
    """The phases that run tests, if `share` changes them."""
    phases = (phase for phase in baseline.phases if phase.role == "splits" and share != 1)
    return {phase.name: round(phase.seconds * share, 3) for phase in phases}


def _tests(commands: Sequence[str], step: DefinedStep) -> list[Command]:
    """The commands that are known to run tests."""
    found = targets(tuple(commands), step.working_dir)
    return [command for command in found if any(each.kind != "opaque" for each in command)]


def _are_opaque(commands: Sequence[str], step: DefinedStep) -> bool:
    """Whether they run something, but no known tests."""
    return any(targets(tuple(commands), step.working_dir)) and not _tests(commands, step)


def _lost_seconds(suite: Suite, old: Sequence[Command], new: Sequence[Command]) -> float:
    """The time of the tests that `new` runs less often, and of the fixtures that only they need."""
    before, after = (Reach(t for command in side for t in command) for side in (old, new))
    # A report's ids start at the repository's top, or at the folder of the tests.
    roots = sorted({(), *(target.parts[:1] for command in old for target in command)})
    lost, dropped, needed = 0.0, set[str](), set[str]()
    for case in suite.cases:
        count = _times_run(before, case, roots)
        kept = _times_run(after, case, roots) / count if count else 1
        lost += case.seconds * max(0, 1 - kept)
        (needed if kept else dropped).update(case.needs)
    return lost + sum(suite.shared_seconds.get(name, 0) for name in dropped - needed)


def _times_run(reach: Reach, case: Case, roots: Sequence[Parts]) -> int:
    return max(len(reach.runs((*root, *parts_of(case.id)))) for root in roots)
