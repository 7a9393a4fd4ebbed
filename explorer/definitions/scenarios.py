"""A scenario for each pipeline: from one definition to another."""

import re
from collections import ChainMap
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from os.path import commonprefix
from typing import NamedTuple

from explorer.core.changes import Change, Gate, Merge, StepChange
from explorer.core.durations import DAYS_A_MONTH
from explorer.core.estimate import Basis
from explorer.core.groups import grouped
from explorer.core.names import UNKNOWN_QUEUE
from explorer.core.scenario import Scenario
from explorer.definitions.changes import DefinitionDiff, StepDiff, Unpriced
from explorer.definitions.definition import DefinedStep, Definition
from explorer.definitions.gates import Gates, Pair, Traffic
from explorer.definitions.records import Records
from explorer.definitions.work import ARTIFACTS, Works, timed_phases

NO_RUN = "it has not run in the history's last month"

Edit = StepChange | Gate
_DESPITE_FAILURE = re.compile(r"^(allow|continue)_\w*failure$|\b(always|cancelled|failure)\(\)")

Together = tuple[Change, ...]  # of the steps that share one cap or one build
Moved = dict[DefinedStep, Collection[str]]  # the commands that go to or from a step


class Edits(NamedTuple):
    scenarios: Mapping[str, Scenario] = {}  # by pipeline, which is blank without a history
    names: Mapping[DefinedStep, str] = {}  # in its scenario, of each step that has one
    pipelines: Mapping[DefinedStep, str] = {}  # the one whose builds each step runs in
    unpriced: Sequence[Unpriced] = ()  # what no scenario can say
    bases: Mapping[DefinedStep, Basis] = {}  # the best that a new step's prediction can have
    nights: float = DAYS_A_MONTH  # the builds a month of a schedule that the edit brings in
    tolerant: Collection[str] = ()  # the steps that run although one that they need has failed

    def toml(self, pipeline: str) -> str:
        """With a pattern for the cells that share one entry, since a file has no other way."""
        scenario = self.scenarios[pipeline]
        entries = grouped(zip(scenario.numbers, scenario.changes, strict=True)).values()
        changes = (change for entry in entries for change in _as_one(entry, self.names.values()))
        return scenario.replace(changes=tuple(changes), numbers=()).toml()


def edits_of(comparison: DefinitionDiff, records: Records | None) -> Edits:
    reader = _Reader(comparison, records)
    scenarios = {pipeline: reader.scenario(pipeline) for pipeline in reader.pipelines}
    unpriced, nights = list(dict.fromkeys(reader.unpriced)), reader.nights or DAYS_A_MONTH
    names, bases = reader.names, reader.works.bases
    tolerant = {names[s] for s in reader.new.jobs.values() if s in names and _is_tolerant(s)}
    return Edits(scenarios, names, reader.homes, unpriced, bases, nights, tolerant)


def _is_tolerant(step: DefinedStep) -> bool:
    return any(map(_DESPITE_FAILURE.search, (*step.other_fields, *step.condition_texts())))


class _Reader:
    def __init__(self, comparison: DefinitionDiff, records: Records | None) -> None:
        self.comparison, self.records = comparison, records
        self.old, self.new = comparison.old, comparison.new
        self.unpriced: list[Unpriced] = []
        self.nights: float | None = None
        self.works = Works(comparison, records, self.unpriced)
        self.changes = [*comparison.changes, *comparison.elsewhere]
        before = list(self.old.jobs.values())
        steps = (*before, *self.new.jobs.values())
        self.homes = {step: records.pipeline_of(step) if records else "" for step in steps}
        self.homes |= {new: self.homes[old] for old, new in comparison.kept}
        # Only the pipelines that the edit touches are worth loading; if none, the first.
        touched = [change.step for change in self.changes] or before[:1]
        self.pipelines = list(dict.fromkeys(self.homes[step] for step in touched)) or [""]
        for step in comparison.triggering:
            self.homes[step], why = self.pipelines[0], "the builds that it starts are not read"
            self.unpriced.append(Unpriced(step, "a trigger step", why))
        own = (step for step in before if self.homes[step] in self.pipelines)
        self.names = {step: name for step in own if (name := self._stored(step))}
        for old, new in (pair for pair in comparison.kept if self.homes[pair[0]] in self.pipelines):
            if name := self.names.get(old) or self._stored(new):
                self.names[old] = self.names[new] = name

    def scenario(self, pipeline: str) -> Scenario:
        changes = [change for change in self.changes if self.homes[change.step] == pipeline]
        traffic = Traffic.of(self.records.runs(pipeline)) if self.records else Traffic()
        edited = {step.workflow for c in changes for step in (c.old, c.new) if step}
        gates = Gates(self.comparison, edited, traffic, self.unpriced)
        pairs, is_whole = self._pairs(pipeline, changes)
        moved: Moved = {}
        merges = list(self._merges(changes, moved))
        builds = list(self._builds_once(changes, moved))
        alone: list[Edit] = []
        for change in changes:
            step, name = change.step, self.names.get(change.step)
            if not change.old or (not name and self._is_resumed(change, gates)):
                alone += self._added(step, gates)
            elif name and change.new:
                edits = self._changed(change, change.old, gates, moved.get(step, ()))
                alone += self._in_own_builds(change.old, list(edits), gates)
            elif name:
                removal = StepChange(name, self._from_queue(step), remove=True)
                alone += self._in_own_builds(step, [removal], gates)
            # One that has run, but no longer does, surely saves nothing by going.
            elif change.new or not (self.records and self.records.names[step]):
                self.unpriced.append(Unpriced(step, f"a {change.kind} step", NO_RUN))
        alone += self._needs(gates, changes, moved)
        alone += gates.changes(pairs, is_whole=is_whole)
        alone = list(self._within(edited, pipeline, alone))
        entries = [*merges, *((each,) for each in alone), *self._caps(changes), *builds]
        distinct = enumerate(dict.fromkeys(entries), start=1)
        numbered = [(number, change) for number, entry in distinct for change in entry]
        return Scenario(
            pipeline=pipeline or None,
            traffic=self._schedule(pairs, traffic),
            changes=tuple(change for _, change in numbered),
            numbers=tuple(number for number, _ in numbered),
            most_changes=len(numbered),
            source=f"The edit to {self.new.name}",
        )

    def _within(self, edited: set[str], pipeline: str, changes: list[Edit]) -> Iterator[Edit]:
        """Kept to the edited workflows' builds, where another has a job of the same name."""
        others = (step for step in self.old.jobs.values() if step.workflow not in edited)
        shared = {self.names.get(step, "") for step in others if self.homes[step] == pipeline}
        occasions = sorted(self.old.occasions(edited) | self.new.occasions(edited))
        for change in changes:
            is_wider = change.step in shared and not change.on
            yield from (replace(change, on=on) for on in occasions) if is_wider else [change]

    def _in_own_builds(
        self, old: DefinedStep, edits: list[StepChange], gates: Gates
    ) -> list[StepChange]:
        """Where namesakes run at other times, under the name that it has on each occasion."""
        namesakes = next((steps for steps in self.old.namesakes if old in steps), None)
        if not (namesakes and edits and self.records):
            return edits
        found = []
        for on, place in gates.places(old, namesakes).items():
            name = self.names[old]
            if self._without(name, self.homes[old], [on]):
                name = self.names.get(namesakes[place], name)
            found += [replace(each, step=name, on=on) for each in edits if each.on in (None, on)]
        return found

    def _stored(self, step: DefinedStep) -> str | None:
        return self.records.current_name(step) if self.records else step.name

    def _from_queue(self, step: DefinedStep) -> str | None:
        return step.queue if self.comparison.has_namesake(step) else None

    def _pairs(self, pipeline: str, changes: Sequence[StepDiff]) -> tuple[list[Pair], bool]:
        """The kept steps that may run at other times, and whether they are the whole pipeline."""
        named = ((old, new) for old, new in self.comparison.kept if new in self.names)
        own = [(old, new) for old, new in named if self.homes[old] == pipeline]
        # In a workflow, a job's edit bears on those that need it.
        edited = {(c.old or c.step).workflow if self.new.pipelines else c.step.key for c in changes}
        rules = grouped((self.names[new], (_when(old), _when(new))) for old, new in own)
        unlike = {name for name, each in rules.items() if len(set(each)) > 1}
        pairs = [
            Pair(self.names[new], old, new, old.queue if self.names[new] in unlike else None)
            for old, new in own
            if self.comparison.settings or {old.workflow, new.key} & edited
        ]
        is_moved = any(old.workflow != new.workflow for old, new in own)
        return pairs, len(pairs) == len(own) > 0 and not is_moved

    def _changed(
        self, change: StepDiff, old: DefinedStep, gates: Gates, moved: Collection[str]
    ) -> Iterator[StepChange]:
        new, name = change.step, self.names[change.step]
        blank = StepChange(name, self._from_queue(old))
        edit = self.works.changed(blank, old, new, change.fields, moved)
        if "timeout_seconds" in change.fields and not moved:
            edit = replace(edit, timeout=new.timeout_seconds)
            if not new.timeout_seconds:
                why = "nothing tells how long a hung job would run"
                self.unpriced.append(Unpriced(new, "no timeout", why, may_save=False))
        queues = {
            occasion: [step.queue_on(trigger) for step in (old, new)]
            for occasion, trigger in gates.occasions(Pair(name, None, new)).items()
        }
        moves = {occasion: now for occasion, (was, now) in queues.items() if was != now}
        if UNKNOWN_QUEUE in moves.values() or (not moves and "runs-on" in change.fields):
            if new.queue == UNKNOWN_QUEUE:
                why = "only a build can tell which runner that is"
                self.unpriced.append(Unpriced(new, "runs-on", why))
        elif len(moves) == len(queues) and len(set(moves.values())) == 1:
            edit = replace(edit, queue=min(moves.values()))
        else:
            yield from (replace(blank, queue=queue, on=on) for on, queue in moves.items())
        if edit != blank:
            yield edit

    def _is_resumed(self, change: StepDiff, gates: Gates) -> bool:
        """Whether it was switched off, and no longer is."""
        return bool(change.new) and gates.starts(Pair("", change.old, change.step))

    def _added(self, step: DefinedStep, gates: Gates) -> list[Edit]:
        own = (self.records and self.records.names[step]) or step.name
        name = self._stored(step) or (step.key if own in self.names.values() else own)
        if self.records and self.records.runs_as_defined(step):
            self.names[step] = name  # it has been merged, and is part of today
            return []
        pair, added = Pair(name, None, step), self.works.added(step, name)
        why = self._obstacle(step) or (None if added else "nothing like it has run")
        limits = None if why else gates.of_new(pair)
        if not added or limits is None:  # it gets no name, so that no other change names it
            why = why or "the store has no build that would run it"
            self.unpriced.append(Unpriced(step, "a new step", why, may_save=False))
            return []
        self.names[step] = name
        if "nightly" in gates.occasions(pair) and step.workflow in self.new.pipelines:
            self.nights = self.new.pipelines[step.workflow].scheduled_a_month
        # It goes into the builds that have its like, which some of its triggers may never run.
        beyond = self._without(added.like, self.homes[step], gates.occasions(pair))
        return [*(replace(added, on=occasion) for occasion in beyond), added, *limits]

    def _without(self, name: str | None, pipeline: str, occasions: Iterable[str]) -> list[str]:
        """Those of the occasions that have builds, but none with this stored step."""
        if not (self.records and name):
            return []
        today = self.records.histories(pipeline).today
        builds = {each: today.builds.on(each) & today.builds.complete for each in occasions}
        return [
            each for each, own in builds.items() if own.any() and not today.has(name)[own].any()
        ]

    def _obstacle(self, step: DefinedStep) -> str | None:
        """Why a new step cannot be planned."""
        if step.queue == UNKNOWN_QUEUE and not step.is_queue_known:
            return "only a build can tell its runner"
        if step.name_patterns and not step.is_from_history:
            return "only a build can tell its jobs"
        if not (records := self.records) or self._stored(step):
            return None
        if self.new.pipelines:
            is_idle = step.workflow in self.old.pipelines and step.workflow not in records.pipelines
            return "the store has no run of its workflow" if is_idle else None
        there = [each for each in self.old.jobs.values() if each.queue == step.queue]
        is_dead = there and not any(map(records.profile, there))
        return "no step has run on its queue" if is_dead else None

    def _merges(self, changes: list[StepDiff], moved: Moved) -> Iterator[Together]:
        """Steps that go, and whose last command another now runs. They leave `changes`."""
        if not any(change.kind == "removed" for change in changes):
            return
        for heir in [change for change in changes if change.new and change.new.shards == 1]:
            gained = set(_doings(heir.step)) - set(_doings(heir.old) if heir.old else ())
            gone = [
                change
                for change in changes
                if change.kind == "removed" and change.step in self.names
                if change.step.queue == heir.step.queue and change.step.shards == 1
                if gained & set(_doings(change.step)[-1:])
            ]
            members = [each.old for each in (heir, *gone) if each.old and each.old in self.names]
            if len(members) < 2 or not gone:
                continue
            yield (Merge(tuple(self.names[s] for s in members), heir.step.name),)
            self.names |= dict.fromkeys((*members, heir.step), heir.step.name)
            brought = {command for step in members for command in step.commands}
            if set(heir.step.commands) - brought:
                self.unpriced.append(Unpriced(heir.step, "commands", "they are new to the job"))
            moved[heir.step] = brought
            changes[:] = [each for each in changes if each is not heir and each not in gone]

    def _builds_once(self, changes: list[StepDiff], moved: Moved) -> Iterator[Together]:
        """A new step that runs a timed command for those that need it. It leaves `changes`."""
        kept = [(change.old, change.new) for change in changes if change.old and change.new]
        for builder in [change for change in changes if change.kind == "added"]:
            found, step = [], builder.step
            for old, new in kept:
                if step.key not in new.needs or not (baseline := self.works.baseline(old)):
                    continue
                lost = set(old.commands) - set(new.commands)
                given = lost & set(step.commands)
                if not given and "upload-artifact" in str(step.other_fields):
                    given = lost  # it builds them with a command of its own
                timed = {each: timed_phases(old, [each], baseline) for each in given}
                if phases := dict(ChainMap(*timed.values())):
                    longest = max(sorted(phases), key=phases.__getitem__)
                    found.append(StepChange(self.names[new], build_once=longest))
                    moved[new] = [each for each in given if longest in timed[each]]
            if found:
                yield tuple(found)
                known = {command for each in self.old.jobs.values() for command in each.commands}
                if not all(map(ARTIFACTS.search, set(step.commands) - known)):
                    why = "it is taken to build what the others did, in the same time"
                    self.unpriced.append(Unpriced(step, "commands", why, may_save=False))
                changes.remove(builder)

    def _needs(self, gates: Gates, changes: list[StepDiff], moved: Moved) -> Iterator[StepChange]:
        """Of the new steps, and of those that now wait for more or for less."""
        steps = [*(change.new for change in changes if change.new), *moved]
        kept = {self.names[step] for step in self.new.jobs.values() if step in self.names}
        names = {step: name for step, name in self.names.items() if name in kept}
        before, after = _waits(gates.old, names), _waits(gates.new, names)
        for name in filter(None, map(names.get, steps)):
            if before.get(name) == after[name]:
                continue
            if name not in before or _all_of(name, before) != _all_of(name, after):
                yield StepChange(name, needs=tuple(sorted(after[name])))

    def _caps(self, changes: Sequence[StepDiff]) -> Iterator[Together]:
        """Each group of steps whose limit on jobs at once is another now, or that a step joins."""
        named = (change for change in changes if change.new in self.names)
        edited = {c.step: c.old for c in named if _limit(c.old) != _limit(c.new)}
        for new, old in edited.items():
            if new.holds_other_builds or (old and old.holds_other_builds):
                why = "the jobs of other builds wait in its group too"
                self.unpriced.append(Unpriced(new, "concurrency", why, may_save=False))
        before, after = (_held_together(side) for side in (self.old, self.new))
        for steps in after.values():
            if edited.keys() & steps:
                own = [self.names[step] for step in steps if step in self.names]
                yield tuple(StepChange(name, max_parallel=steps[0].concurrency) for name in own)
        freed = {old: new for new, old in edited.items() if _limit(new) not in after}
        for steps in before.values():
            if own := [self.names[freed[step]] for step in steps if step in freed]:
                yield tuple(StepChange(name, max_parallel=0) for name in own)

    def _schedule(self, pairs: Sequence[Pair], traffic: Traffic) -> float | None:
        """The traffic of a pipeline that only a schedule starts, if that is edited."""
        if not (self.old.pipelines and self.new.pipelines):
            return None
        for _, old, new, _ in pairs:
            was = self.old.pipelines[(old or new).workflow].scheduled_a_month
            now = self.new.pipelines[new.workflow].scheduled_a_month
            if now and not was:
                self.nights = now
            elif now and was and now != was:
                if set(traffic.occasions or ()) - {"workflow_dispatch"} == {"nightly"}:
                    return now / was
                why = f"it fires {now:.0f} times a month in place of {was:.0f}"
                self.unpriced.append(Unpriced(new, "the schedule", why))
        return None


def _as_one(entry: list[Change], known: Iterable[str]) -> list[Change]:
    """The same change of several steps, as one with a pattern if that fits just those."""
    steps = [change for change in entry if isinstance(change, StepChange)]
    if len(steps) < 2 or len({replace(each, step="") for each in steps}) > 1:
        return entry
    pattern = commonprefix([each.step for each in steps]) + "*"  # noqa: RUF071 (names, not paths)
    fitting = {name for name in known if fnmatchcase(name, pattern)}
    return [replace(steps[0], step=pattern)] if fitting == {s.step for s in steps} else entry


def _when(step: DefinedStep) -> tuple[object, ...]:
    return *step.condition_texts(), *step.paths, step.optional


def _limit(step: DefinedStep | None) -> tuple[int, str] | None:
    """How many jobs of which group run at once."""
    if not step or not step.concurrency:
        return None
    return step.concurrency, step.concurrency_group or step.key


def _held_together(definition: Definition) -> dict[tuple[int, str], list[DefinedStep]]:
    """The steps under each limit that several of one build's jobs share."""
    groups = grouped((limit, s) for s in definition.jobs.values() if (limit := _limit(s)))
    return {limit: own for limit, own in groups.items() if sum(s.shards for s in own) > 1}


def _doings(step: DefinedStep) -> Sequence[str]:
    """Its actions, and then its commands."""
    actions = [each for each in step.other_fields.get("actions", ()) if " " not in each]
    return [*actions, *step.commands]


def _waits(definition: Definition, names: Mapping[DefinedStep, str]) -> dict[str, set[str]]:
    """By name, which merged steps share."""
    found = grouped((names[step], waits) for step, waits in definition.nearest_needs(names))
    return {name: set().union(*each) for name, each in found.items()}


def _all_of(name: str, waits: Mapping[str, set[str]]) -> set[str]:
    """All that a step waits for, however indirectly."""
    found, pending = set[str](), [name]
    while pending:
        fresh = waits.get(pending.pop(), set()) - found
        found |= fresh
        pending += fresh
    return found
