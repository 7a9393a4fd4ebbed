"""Two definitions, compared step by step under one trigger or the standard set."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cached_property
from itertools import count
from typing import Any, Literal, NamedTuple

from explorer.core.errors import ExplorerError
from explorer.core.groups import grouped
from explorer.core.names import numbered, unnumbered
from explorer.definitions.definition import DefinedStep, Definition, clean
from explorer.definitions.trigger import (
    MERGE_QUEUE,
    PULL_REQUEST,
    USUAL,
    Trigger,
    with_default_branch,
)

MAX_PATH_TRIGGERS = 100
MAX_EVENT_TRIGGERS = 30
ALIKE_LABELS = 0.75
ANY_OTHER_FILE = "any other file"

Differences = dict[str, tuple[Any, Any]]  # by field: its value before and after
_Traits = Callable[[DefinedStep], Iterable[Hashable]]


class Unpriced(NamedTuple):
    """An edit whose effect no scenario can say."""

    step: DefinedStep
    edit: str
    why: str
    on: str | None = None  # the one trigger whose builds it bears on
    may_save: bool = True  # if not, it only adds work


@dataclass(frozen=True)
class StepDiff:
    kind: Literal["added", "removed", "changed"]
    old: DefinedStep | None
    new: DefinedStep | None
    fields: Differences

    @property
    def step(self) -> DefinedStep:
        return next(step for step in (self.new, self.old) if step)


@dataclass(frozen=True)
class TriggerDiff:
    """The steps that one trigger runs on each side, by key."""

    trigger: Trigger
    before: Mapping[str, DefinedStep]
    after: Mapping[str, DefinedStep]
    started: list[str]
    stopped: list[str]  # by old key

    def has(self, change: StepDiff) -> tuple[bool, bool]:
        """Whether it runs the step before, and after."""
        old, new = change.old, change.new
        return bool(old and old.key in self.before), bool(new and new.key in self.after)

    def shows(self, change: StepDiff) -> bool:
        """Whether a build for this trigger differs by the change."""
        ran, runs = self.has(change)
        return ran != runs or (runs and bool(change.fields.keys() - {"triggers", "runs", "paths"}))


class DefinitionDiff:
    """With a `trigger`, the steps that it runs on neither side are `elsewhere`."""

    def __init__(
        self,
        old: Definition,
        new: Definition,
        trigger: Trigger | None = None,
        default_branch: str | None = None,
    ) -> None:
        _refuse_newly_broken(old, new)
        self.old, self.new, self.trigger, self.default_branch = old, new, trigger, default_branch
        self.settings = _unequal(old.settings, new.settings, absent=[])
        self._names = Counter((step.workflow, step.name) for step in old.jobs.values())
        self.became = _successors(old.jobs, new.jobs)
        self._was = {after: before for before, after in self.became.items()}
        self.kept = [(old.jobs[before], new.jobs[after]) for before, after in self.became.items()]
        self._generated: dict[str, Differences] = {}  # by new key, as is the next
        self._differing = {after.key: self._compared(before, after) for before, after in self.kept}
        self._note_refiltered()
        self.selections = [self._under(trigger)] if trigger else self._under_each()
        # A path that sets off every step or mirror moves many at once, and is reported once.
        for each in self.selections:
            if trigger or not each.trigger.changed:
                self._note_runs(each)
        self.changes, self.elsewhere = list[StepDiff](), list[StepDiff]()
        for change in self._step_diffs():
            is_elsewhere = trigger and not any(self.selections[0].has(change))
            (self.elsewhere if is_elsewhere else self.changes).append(change)
        if not new.dialect.needs_trigger:  # the first is the one to price
            first = next((s for s in self.selections if any(map(s.shows, self.changes))), None)
            self.selections.sort(key=lambda each: each is not first)

    @cached_property
    def standalone(self) -> dict[str, Differences]:
        """The mirrors that became steps of their own, and are unchanged but for these fields."""
        unchanged = (key for key in self.new.jobs if not self._differing.get(key))
        return {key: self._generated[key] for key in unchanged if key in self._generated}

    @cached_property
    def triggering(self) -> list[DefinedStep]:
        """The trigger steps that come, go, or start another build or at other times."""
        old, new = (
            {
                (step.name, str(step.other_fields), *step.condition_texts()): step
                for step in side.steps.values()
                if step.kind == "trigger"
            }
            for side in (self.old, self.new)
        )
        differing = (step for what, step in (old | new).items() if (what in old) != (what in new))
        return list({step.name: step for step in differing}.values())

    @property
    def placed(self) -> list[DefinedStep]:
        """The steps that are new, moved or resharded: the edits that a history can show."""
        return [c.step for c in self.changes if not c.old or c.fields.keys() & {"queue", "shards"}]

    def has_namesake(self, step: DefinedStep) -> bool:
        """Whether several of the old steps have its name: on other queues, or in other builds."""
        return self._names[step.workflow, step.name] > 1

    def selection_of(self, change: StepDiff) -> TriggerDiff:
        """The one to price a step under: the first, unless only another event shows its change."""
        by_event = (each for each in self.selections if each.trigger.event)
        return next((each for each in by_event if each.shows(change)), self.selections[0])

    def _compared(self, old: DefinedStep, new: DefinedStep) -> Differences:
        before, after = _fields(old), _fields(new)
        if not old.job_names:
            before["depends_on"] = sorted(self.became.get(key, key) for key in old.depends_on)
        if None in (old.concurrency, new.concurrency):  # a group means nothing without a limit
            before["concurrency_group"] = after["concurrency_group"]
        if old.mirror_of and not new.mirror_of:  # it has to spell out what a mirror was given
            implied = (*self.old.rules.mirror_paths, old.own_file, new.own_file)
            for fields in (before, after):
                fields["triggers"] = [path for path in fields["triggers"] if path not in implied]
            given = ({n: each.pop(n) for n in old.generated_fields} for each in (before, after))
            self._generated[new.key] = _unequal(*given)
        return _unequal(before, after) | _unequal(old.other_fields, new.other_fields)

    def _note_refiltered(self) -> None:
        """The jobs whose gate, which another job holds, has other patterns on a pull request."""
        trigger = Trigger(event=PULL_REQUEST, run_all=True, default_branch=self.default_branch)
        kept = self.kept if self.old.pipelines else ()
        gated = [pair for pair in kept if all(step.example_paths() for step in pair)]
        if not gated:
            return
        ran, runs = self.old.running(trigger), self.new.running(trigger)
        for before, after in gated:
            if before.key in ran and after.key in runs:
                was = self.old.rules.gating(before.key, trigger).paths
                now = self.new.rules.gating(after.key, trigger).paths
                if was != now:
                    self._differing[after.key]["paths"] = list(was or ()), list(now or ())

    def _note_runs(self, selection: TriggerDiff) -> None:
        for key in self._was.keys() & selection.started:
            self._differing[key].setdefault("runs", (False, True))
        for key in self.became.keys() & selection.stopped:
            self._differing[self.became[key]].setdefault("runs", (True, False))

    def _step_diffs(self) -> Iterator[StepDiff]:
        old, new, was = self.old.jobs, self.new.jobs, self._was
        yield from (StepDiff("added", None, new[key], {}) for key in new if key not in was)
        yield from (StepDiff("removed", old[k], None, {}) for k in old if k not in self.became)
        for key in filter(self._differing.get, new):
            yield StepDiff("changed", old[was[key]], new[key], self._differing[key])

    def _under(self, trigger: Trigger) -> TriggerDiff:
        was, became = self._was, self.became
        renamed = [names[key] for key in trigger.only for names in (was, became) if key in names]
        by_either_key = replace(trigger, only=(*trigger.only, *renamed))
        before, after = self.old.running(by_either_key), self.new.running(by_either_key)
        started = [key for key in after if was.get(key) not in before]
        stopped = [key for key in before if became.get(key) not in after]
        return TriggerDiff(trigger, before, after, started, stopped)

    def _under_each(self) -> list[TriggerDiff]:
        """Under the triggers that may show the change, and a draft's if that differs."""
        same = {step for pair in self.kept if not self._differing[pair[1].key] for step in pair}
        touched = [s for s in (*self.old.jobs.values(), *self.new.jobs.values()) if s not in same]
        if self.old.pipelines or self.new.pipelines:
            events = self._by_event({step.workflow for step in touched})
        elif self.new.dialect.needs_trigger:
            events = [Trigger(nightly=True), Trigger(run_all=True), *self._by_path(touched)]
        else:
            events = [*self._by_condition(), *self._by_path(touched)]
        found = [self._under(replace(each, default_branch=self.default_branch)) for each in events]
        if (first := found[0]).trigger.event == PULL_REQUEST:
            draft = self._under(replace(first.trigger, draft=True))
            if (draft.started, draft.stopped) != (first.started, first.stopped):
                found.append(draft)
        return found

    def _by_event(self, touched: set[str]) -> list[Trigger]:
        """Each kind of event that starts a workflow, and a change to each edited filter's paths."""
        pipelines = [*self.old.pipelines.items(), *self.new.pipelines.items()]
        pipelines.sort(key=lambda pair: pair[0] not in touched)
        found = list(dict.fromkeys(t for _, each in pipelines for t in each.triggers))
        events = sorted(found[:MAX_EVENT_TRIGGERS], key=Trigger.rank)
        events = events or [Trigger(event=PULL_REQUEST)]
        keys = (k for k, fields in self._differing.items() if fields.keys() & {"triggers", "paths"})
        edited = {self.new.jobs[key].workflow for key in keys}
        paths = [path for name, each in pipelines if name in edited for path in each.path_patterns]
        filtered = [e for e in events if e.kind in (PULL_REQUEST, "push") and not e.branch]
        paths = list(dict.fromkeys([ANY_OTHER_FILE, *paths])) if paths else []
        by_path = [replace(each, changed=(path,)) for path in paths for each in filtered]
        return events + by_path[:MAX_PATH_TRIGGERS]

    def _by_condition(self) -> list[Trigger]:
        """The builds that most pipelines have, and those that either side's conditions name."""
        usual = (each for each in USUAL if each.kind != MERGE_QUEUE)
        named = (*self.old.rules.named_triggers(), *self.new.rules.named_triggers())
        return with_default_branch([*usual, *named], self.default_branch)[:MAX_EVENT_TRIGGERS]

    def _by_path(self, touched: Sequence[DefinedStep]) -> list[Trigger]:
        """What sets off mirrors or every step, and a change to what each touched step needs."""
        old, new = self.old.rules, self.new.rules
        paths = [*old.mirror_paths, *new.mirror_paths]
        paths += sorted(set(old.run_all_paths()) ^ set(new.run_all_paths()))
        sides = grouped((step.key, set(step.example_paths())) for step in touched)
        paths += sorted(path for each in sides.values() for path in each[0] ^ each[-1])
        paths += [path for step in touched for path in step.example_paths()]
        kept = list(dict.fromkeys(filter(None, paths)))[:MAX_PATH_TRIGGERS]
        return [Trigger(changed=(path,)) for path in kept]


def _refuse_newly_broken(old: Definition, new: Definition) -> None:
    for path, error in new.broken.items():
        before, after = (side.texts.get(side.tree.name(path)) for side in (old, new))
        if path not in old.broken or before != after:
            raise ExplorerError(error)


def _unequal(old: Mapping[str, Any], new: Mapping[str, Any], absent: Any = None) -> Differences:
    pairs = {name: (old.get(name, absent), new.get(name, absent)) for name in (*old, *new)}
    return {name: (before, after) for name, (before, after) in pairs.items() if before != after}


def _fields(step: DefinedStep) -> dict[str, Any]:
    return {
        "key": step.key,
        "label": step.name,
        "queue": step.queue,
        "queue by event": dict(step.event_queues),
        "num_devices": step.devices or 1,
        "num_nodes": step.nodes or 1,
        "shards": step.shards,
        "automatic_shard": step.automatic_shard,
        "commands": list(step.commands),
        "working_dir": step.working_dir.path or ".",
        "env": dict(step.env),
        "triggers": sorted({*map(clean, step.paths), *step.condition_texts()}),
        "optional": step.optional,
        "depends_on": sorted(step.depends_on),
        "waits": step.waits,
        "soft_fail": step.soft_fail,
        "timeout_seconds": step.timeout_seconds,
        "concurrency": step.concurrency,
        "concurrency_group": step.concurrency_group or None,
    }


def numbered_by_build(
    definition: Definition, is_stored: Callable[[DefinedStep], bool]
) -> Definition:
    """A history numbers the namesakes of one build, so those that never meet have one name.

    One that lists skipped jobs too has numbered them all, and then the last one `is_stored`.
    """
    names: dict[str, str] = {}
    for steps in (each for each in definition.namesakes if not is_stored(each[-1])):
        for index, step in enumerate(steps):
            taken = {names[other.key] for other in steps[:index] if _meet(step, other)}
            names[step.key] = next(each.name for each in steps if each.name not in taken)
    return definition.renamed(names)


def _meet(one: DefinedStep, other: DefinedStep) -> bool:
    """Whether some build surely has the one if it has the other."""
    verdicts = ((one.by_conditions(each), other.by_conditions(each)) for each in USUAL)
    return one.condition_texts() == other.condition_texts() or any(
        a.runs and b.runs and (a.is_certain or b.is_certain) for a, b in verdicts
    )


def told_apart(
    old: Definition, new: Definition, has_run: Callable[[DefinedStep], bool]
) -> Definition:
    """`new`, such that none of its steps takes another's history along with its name.

    Steps of one name are numbered by their order, which an edit may shift. So each keeps its
    number, and a new one takes the next, unless it `has_run` as it is on a queue of its own.
    """
    was = {after: old.jobs[before] for before, after in _successors(old.jobs, new.jobs).items()}
    queues = grouped(((step.workflow, step.name), step.queue) for step in old.jobs.values())
    taken, names = set(queues), {}
    for key, step in new.jobs.items():
        own, plain = (step.workflow, step.name), unnumbered(step.name)
        if key in was:
            names[key] = was[key].name if unnumbered(was[key].name) == plain else step.name
        elif own not in taken or (step.queue not in queues.get(own, ()) and has_run(step)):
            names[key] = step.name
        else:
            numbers = (numbered(plain, number) for number in count(2))
            names[key] = next(name for name in numbers if (step.workflow, name) not in taken)
        taken.add((step.workflow, names[key]))
    return new.renamed(names)


def _successors(old: Mapping[str, DefinedStep], new: Mapping[str, DefinedStep]) -> dict[str, str]:
    """New keys by old key: the same key, else the same label, else the same work.

    Only what tells one step from all others counts: ten steps may all run `make test`.
    """
    became: dict[str, str] = {}

    def take(pairs: Iterable[tuple[str, str]]) -> None:
        if len(became) == min(len(old), len(new)):
            return
        taken = set(became.values())
        for before, after in pairs:
            if before not in became and after not in taken:
                became[before] = after
                taken.add(after)

    def sharing(traits: _Traits, *, if_alike: bool = False) -> Iterator[tuple[str, str]]:
        before, after = _by_own_trait(old, traits), _by_own_trait(new, traits)
        for trait, step in before.items():
            if trait in after and (not if_alike or _alike(step, after[trait])):
                yield step.key, after[trait].key

    # Steps of one label get their keys by their order, so one may have taken another's.
    same = sharing(lambda step: [(step.workflow, unnumbered(step.name), step.queue, step.commands)])
    take(pair for pair in same if pair[0] != pair[1] and (pair[0] in new or pair[1] in old))
    take((key, key) for key in old if key in new)
    take(sharing(lambda step: [(step.workflow, step.name)]))
    take(sharing(lambda step: [step.name]))
    take(sharing(lambda step: [(step.workflow, step.name, step.queue)]))
    take(_by_runner(old, new, became))
    take(sharing(lambda step: [(step.queue, step.commands)] if step.commands else []))
    take(sharing(lambda step: [] if step.mirror_of else [step.commands], if_alike=True))
    take(sharing(lambda step: [(step.queue, each) for each in step.commands], if_alike=True))
    mirrors = {step.mirror_of: key for key, step in new.items() if step.mirror_of}
    mirrored = ((key, became.get(step.mirror_of)) for key, step in old.items())
    take((key, mirrors[step]) for key, step in mirrored if step in mirrors)
    return became


def _by_runner(
    old: Mapping[str, DefinedStep], new: Mapping[str, DefinedStep], became: Mapping[str, str]
) -> list[tuple[str, str]]:
    """A cell of a matrix whose runner value changes is the same step on another queue."""

    def rest(step: DefinedStep) -> Hashable:
        return step.matrix_key, *(e for e in step.cell.items() if e[0] not in step.runner_axes)

    taken = set(became.values())
    free = grouped((rest(s), s) for key, s in new.items() if s.runner_axes and key not in taken)
    scores = {
        (key, other.key): likeness(step.queue, other.queue)
        for key, step in old.items()
        if step.runner_axes and key not in became
        for other in free.get(rest(step), ())
    }
    return sorted(scores, key=lambda pair: -scores[pair])


def _by_own_trait(steps: Mapping[str, DefinedStep], traits: _Traits) -> dict[Hashable, DefinedStep]:
    having = grouped((trait, s) for s in steps.values() for trait in dict.fromkeys(traits(s)))
    return {trait: step for trait, (step, *others) in having.items() if not others}


def _alike(old: DefinedStep, new: DefinedStep) -> bool:
    shared = len(set(old.commands) & set(new.commands))
    if 2 * shared <= max(len(old.commands), len(new.commands)) or old.make != new.make:
        return False
    return likeness(old.name, new.name, 200) >= ALIKE_LABELS


def likeness(one: str, other: str, most_characters: int = 100) -> float:
    return SequenceMatcher(None, one[:most_characters], other[:most_characters]).ratio()
