"""What an edit changes in when steps run: triggers, paths, drafts and cancelling."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import chain, pairwise
from typing import Any, NamedTuple

from explorer.core import globs
from explorer.core.changes import OCCASIONS, Gate, StepChange
from explorer.core.groups import grouped
from explorer.definitions.changes import ANY_OTHER_FILE, DefinitionDiff, Unpriced
from explorer.definitions.definition import DefinedStep, Definition
from explorer.definitions.dialect import Gating, Patterns
from explorer.definitions.trigger import (
    OF_A_CHANGE,
    OTHER_BRANCH,
    PULL_REQUEST,
    TAGS,
    USUAL,
    Trigger,
    with_default_branch,
)
from explorer.model.step.history import Run

MAX_BRANCHES = 100  # of those that have been built, to try each side on

_LOOKS_LIKE_A_TAG = re.compile(r"v?\d+(\.\d+)+.*")
# A schedule or a merge queue that is set up outside the definition shows only in a condition.
_NAMED_IN_A_CONDITION = {"nightly": "schedule", "merge_queue": "merge_queue"}
_UNUSUAL = Trigger(event="api", branch=OTHER_BRANCH)  # which a list of builds hardly has
_BUILDS = {PULL_REQUEST: "pull requests", "other_branch": "pushes"}
_SHARED = "another step has its name"
_SUPERSEDING = {"superseded", "duplicates"}

Settings = dict[str, Any]  # of a gate


class Pair(NamedTuple):
    """One step before and after, with its name in the history."""

    name: str
    old: DefinedStep | None
    new: DefinedStep
    from_queue: str | None = None  # where another step has its name, and runs at other times


class Traffic(NamedTuple):
    """What has started a pipeline's builds. With no history, anything may have."""

    occasions: Collection[str] | None = None
    pushed: Collection[str] = (OTHER_BRANCH,)  # the branches and tags but the default branch
    crowded: Collection[str] = ()  # the occasions on which a branch has had two builds at once
    has_events: bool = True  # if not, a build is a pull request's unless it is the default branch's
    requested: Collection[str] = ()  # the branches of its pull requests

    @classmethod
    def of(cls, runs: Sequence[Run]) -> "Traffic":
        longest = {run.build: run for run in sorted(runs, key=lambda run: run.wall_seconds)}
        builds = sorted(longest.values(), key=lambda run: run.position)
        by_branch = grouped(((_occasion(run), run.branch), run) for run in builds)
        crowded = {
            occasion
            for (occasion, _), own in by_branch.items()
            for first, second in pairwise(own)
            if first.created_at and second.created_at
            if (second.created_at - first.created_at).total_seconds() < first.wall_seconds
        }
        names = grouped((occasion, name) for occasion, name in by_branch if name)
        pushed, requested = names.get("other_branch", ()), names.get(PULL_REQUEST, ())
        occasions = {occasion for occasion, _ in by_branch}
        return cls(occasions, pushed, crowded, any(run.event for run in runs), requested)

    def has(self, occasion: str) -> bool:
        return self.occasions is None or occasion in self.occasions


def _occasion(run: Run) -> str:
    event = run.event or ("push" if run.trunk else PULL_REQUEST)
    return Trigger(event=event, branch=None if run.trunk else OTHER_BRANCH).occasion


class Gates:
    """Both definitions, tried under each kind of trigger. It adds to `unpriced` as it goes."""

    def __init__(
        self,
        comparison: DefinitionDiff,
        edited: Collection[str],
        traffic: Traffic,
        unpriced: list[Unpriced],
    ) -> None:
        """Of several workflows, only the `edited` ones are tried."""
        self.old, self.new = comparison.old.part(edited), comparison.new.part(edited)
        self._branch, self._traffic, self._unpriced = comparison.default_branch, traffic, unpriced
        self._running = cache(Definition.running)
        self._examples = cache(self._examples_of)

    def changes(self, pairs: Sequence[Pair], *, is_whole: bool) -> Iterator[Gate | StepChange]:
        """What holds for all the steps of a whole pipeline is said of the pipeline."""
        of_steps: dict[Pair, dict[str, Settings]] = {pair: {} for pair in pairs}
        of_pipeline: dict[str, Settings] = {}
        moves = []
        for pair in pairs:
            moves.append(list(self._of_its_own(pair, self._moved(pair))))
            for occasion, trigger in self.occasions(pair).items():
                if not self._traffic.has(occasion):
                    continue
                step, pipeline = self._within(pair, trigger)
                of_steps[pair][occasion] = step if is_whole else step | pipeline
                if is_whole:
                    of_pipeline.setdefault(occasion, {}).update(pipeline)
        _lift_shared(of_steps, of_pipeline)
        unnamed = {tuple(replace(each, step="") for each in own) for own in moves}
        if is_whole and len(unnamed) == 1 and all(isinstance(each, Gate) for each in moves[0]):
            yield from (replace(each, step=None) for each in moves[0] if isinstance(each, Gate))
        else:
            yield from chain(*moves)
        yield from _gates(None, of_pipeline)
        for pair, settings in of_steps.items():
            yield from self._of_its_own(pair, _gates(pair.name, settings))

    def _of_its_own(
        self, pair: Pair, changes: Iterable[Gate | StepChange]
    ) -> Iterator[Gate | StepChange]:
        """Only a removal can be kept to one of the steps that share a name."""
        for change in changes:
            if not pair.from_queue:
                yield change
            elif isinstance(change, StepChange) and change.remove:
                yield replace(change, from_queue=pair.from_queue)
            else:
                self._leave(pair, "when it runs", _SHARED)

    def of_new(self, pair: Pair) -> list[Gate | StepChange] | None:
        """What keeps a new step to the builds that will run it. None if there are none."""
        triggers, traffic = self.occasions(pair), self._traffic
        runs = [each for each in triggers if traffic.has(each) or each in self._set_up(pair)]
        if not runs:
            return None
        found: list[Gate | StepChange] = []
        skipped = set(traffic.occasions or ()) - set(runs)
        if not all(map(traffic.has, runs)):
            found.append(Gate(pair.name, only_on=tuple(each for each in OCCASIONS if each in runs)))
            skipped -= set(OCCASIONS)
        found += [StepChange(pair.name, remove=True, on=occasion) for occasion in sorted(skipped)]
        settings = {}
        for occasion in filter(traffic.has, runs):
            own, of_pipeline = self._within(pair, triggers[occasion])
            own.pop("cancel_superseded", None)
            is_inherited = pair.new.workflow in self.old.pipelines
            settings[occasion] = own if is_inherited else of_pipeline | own
        return [*found, *_gates(pair.name, settings)]

    def occasions(self, pair: Pair) -> dict[str, Trigger]:
        """Those on which the step runs now, each with an example. If one of an occasion's triggers
        ran it, that stands for the occasion."""
        found = {}
        for occasion, triggers in self._triggers(pair).items():
            ran = [trigger for trigger in triggers if self._ran(pair, trigger)]
            if runs := [trigger for trigger in ran[:1] or triggers if self._runs(pair, trigger)]:
                found[occasion] = runs[0]
        return found

    def places(self, step: DefinedStep, namesakes: Sequence[DefinedStep]) -> dict[str, int]:
        """On each occasion that ran an old step, its place among the namesakes that ran too."""
        pair, found = Pair(step.name, step, step), {}
        for occasion, triggers in (self._triggers(pair) | self._real).items():
            keys = {key for each in triggers for key in self._running(self.old, each)}
            ran = [each for each in namesakes if each.key in keys and self._traffic.has(occasion)]
            if step in ran and sum(each.name == step.name for each in ran) > 1:
                self._leave(pair, f"its runs on {occasion.replace('_', ' ')}", _SHARED, occasion)
            elif step in ran:
                found[occasion] = ran.index(step)
        return found

    def starts(self, pair: Pair) -> bool:
        """Whether a step that ran on no occasion now runs on some."""
        triggers = chain(*self._triggers(pair).values())
        return not any(self._ran(pair, each) for each in triggers) and bool(self.occasions(pair))

    def _ran(self, pair: Pair, trigger: Trigger) -> bool:
        return pair.old is not None and pair.old.key in self._running(self.old, trigger)

    def _runs(self, pair: Pair, trigger: Trigger) -> bool:
        return pair.new.key in self._running(self.new, trigger)

    def _triggers(self, pair: Pair) -> dict[str, list[Trigger]]:
        """By occasion: the usual ones, and those that either side's pipeline names."""
        return self._examples((pair.old or pair.new).workflow, pair.new.workflow)

    def _examples_of(self, before: str, after: str) -> dict[str, list[Trigger]]:
        own = self.old.pipelines.get(before), self.new.pipelines.get(after)
        named = (trigger for pipeline in own if pipeline for trigger in pipeline.triggers)
        # Where no file says what starts a build, a person or an API may have started some too.
        others = set(() if any(own) else self._traffic.occasions or ())
        seen = (Trigger(event=name) for name in sorted(others - {t.occasion for t in USUAL}))
        triggers = dict.fromkeys(map(self._of_any_change, (*USUAL, *named, *seen)))
        return grouped((trigger.occasion, trigger) for trigger in triggers)

    def _of_any_change(self, trigger: Trigger) -> Trigger:
        return replace(trigger, run_all=True, default_branch=self._branch)

    def _moved(self, pair: Pair) -> Iterator[Gate | StepChange]:
        """The occasions on which the step starts or stops running."""
        triggers, has = list(chain(*self._triggers(pair).values())), self._traffic.has
        ran = {trigger.occasion for trigger in triggers if self._ran(pair, trigger)}
        runs, leave = set(self.occasions(pair)), partial(self._leave, pair)
        differing = [t for t in triggers if self._ran(pair, t) != self._runs(pair, t)]
        if {trigger.occasion for trigger in differing} - (ran ^ runs) - {"other_branch"}:
            leave("triggers", "the store cannot tell which builds that is")
        if not self._traffic.has_events and not all(map(has, ran - runs)):
            leave("triggers", "the history does not say what started its builds")
        uncounted = self._uncounted(pair, differing)
        for each in sorted(uncounted):
            leave(f"a start on {each}", "the store has no such build to count by", may_save=False)
        is_for_requests = PULL_REQUEST in runs and set(filter(has, ran - runs)) == {"other_branch"}
        # Where a branch's name may decide, what counts is the builds that there have really been.
        for occasion, real in self._real.items():
            were, are = ({t for t in real if does(pair, t)} for does in (self._ran, self._runs))
            if occasion == "other_branch" and PULL_REQUEST in uncounted:
                are |= were  # pull requests would stand in for the pushes
            if occasion == "other_branch" and are < were and is_for_requests:
                yield Gate(pair.name, skip_duplicates=True)
            is_partial = bool(are) and are != were and (bool(were) or len(are) < len(real))
            if is_partial:
                why = "that depends on the name of each one's branch"
                leave(f"which {_BUILDS[occasion]} run it", why, occasion, may_save=bool(were - are))
            ran = ran | {occasion} if were or is_partial else ran - {occasion}
            runs = runs | {occasion} if are else runs - {occasion}
        starts = set(filter(has, runs - ran))
        starts |= {each for each in runs & self._set_up(pair) if not has(each)}
        yield from self._kept_to(pair, runs, starts, set(filter(has, ran - runs)))

    def _uncounted(self, pair: Pair, differing: Sequence[Trigger]) -> set[str]:
        """The occasions of builds that only the edit starts, and the store has none to go by."""
        workflow, found = (pair.old or pair.new).workflow, set()
        pushes = self._real.get("other_branch", ())
        for trigger in (each for each in differing if self._runs(pair, each)):
            is_counted = self._traffic.has(trigger.occasion)
            if trigger.occasion == "other_branch":  # the store may have only other branches' pushes
                ran = (step.workflow for step in self._running(self.old, trigger).values())
                is_counted = workflow in ran or any(
                    self._runs(pair, push) and not self._ran(pair, push) for push in pushes
                )
            if not is_counted:
                found.add(trigger.occasion)
        return found - {*_NAMED_IN_A_CONDITION, "workflow_dispatch"}  # which starts none by itself

    def _kept_to(
        self, pair: Pair, runs: set[str], starts: set[str], stops: set[str]
    ) -> Iterator[Gate | StepChange]:
        """As one `only_on` where that can list the occasions, and else one by one."""
        name, has = pair.name, self._traffic.has
        is_listable = not (pair.from_queue or ("other_branch" in runs and has("other_branch")))
        only_on = tuple(o for o in OCCASIONS if o in runs and (has(o) or o in starts))
        listable = {*OCCASIONS, "other_branch"} if is_listable and only_on else set()
        if (starts | stops) & listable:
            yield Gate(name, only_on=only_on)
        for occasion in sorted(stops - listable):
            yield StepChange(name, remove=True, on=occasion)
        for occasion in sorted(starts - listable):
            if occasion in OCCASIONS:
                yield Gate(name, only_on=(occasion,), on=occasion)
            else:
                yield StepChange(name, add=True, like=name, on=occasion)

    def _leave(
        self, pair: Pair, edit: str, why: str, on: str | None = None, *, may_save: bool = True
    ) -> None:
        self._unpriced.append(Unpriced(pair.new, edit, why, on, may_save))

    def _set_up(self, pair: Pair) -> set[str]:
        """The schedule or the merge queue that the edit takes to exist, whatever the store has.

        A step that merely stops being kept out of them brings in neither.
        """
        if self.new.pipelines:  # a cron surely fires, but `merge_group` waits for a merge queue
            ran = any(self._ran(pair, each) for each in self._triggers(pair)["nightly"])
            is_named = "merge_queue" in self.old.occasions([(pair.old or pair.new).workflow])
            return {name for name, was in (("nightly", ran), ("merge_queue", is_named)) if not was}
        if not pair.old:
            return set()
        return self._listed(self.new, pair.new) - self._listed(self.old, pair.old)

    def _listed(self, side: Definition, step: DefinedStep) -> set[str]:
        """Those that its conditions keep it to by name. One that only excludes lists none."""

        def runs(trigger: Trigger) -> bool:
            return step.key in self._running(side, self._of_any_change(trigger))

        text = " ".join(step.condition_texts())
        named = {occasion for occasion, word in _NAMED_IN_A_CONDITION.items() if word in text}
        found = {each.occasion for each in USUAL if each.occasion in named and runs(each)}
        return set() if found and runs(_UNUSUAL) else found

    @cached_property
    def _real(self) -> dict[str, list[Trigger]]:
        """By occasion, a trigger for each other branch or tag that has been built."""
        pushed = _sample(self._traffic.pushed)
        refs = (TAGS + name if _LOOKS_LIKE_A_TAG.fullmatch(name) else name for name in pushed)
        found = [Trigger(event="push", branch=ref) for ref in refs]
        named = [*self.old.rules.named_triggers(), *self.new.rules.named_triggers()]
        if any(each.branch for each in with_default_branch(named, self._branch)):
            requested = _sample(self._traffic.requested)
            found += [Trigger(event=PULL_REQUEST, branch=n, is_stored=True) for n in requested]
        return grouped((each.occasion, each) for each in map(self._of_any_change, found))

    def _within(self, pair: Pair, trigger: Trigger) -> tuple[Settings, Settings]:
        """Which builds of one trigger run the step: its own settings, and its pipeline's."""
        ran, occasion = self._ran(pair, trigger), trigger.occasion
        before = self.old.rules.gating(pair.old.key, trigger) if pair.old and ran else Gating()
        after = self.new.rules.gating(pair.new.key, trigger)
        leave = partial(self._leave, pair, on=occasion)
        step: Settings = {}
        if before.rests_on != after.rests_on:
            leave("a condition", "only a build can tell whether it holds")
        if before.paths != after.paths and occasion == "merge_queue" and self._traffic.occasions:
            leave("paths in the merge queue", "the files that it tests are not known")
        elif before.paths != after.paths and trigger.kind in (PULL_REQUEST, "push"):
            if before.paths is None or after.paths is None:
                leave("paths", "no list of patterns says when it runs")
            else:
                step |= _paths(before.paths, after.paths)
        was, now = before.pipeline_paths, after.pipeline_paths
        if was != now and _widens(was, now):
            leave("wider paths", "the store lacks the changes that were skipped", may_save=False)
        if trigger.kind == PULL_REQUEST:
            draft = replace(trigger, draft=True)
            skips = not self._runs(pair, draft)
            if skips != (ran and not self._ran(pair, draft)):
                step["skip_drafts"] = skips
        cancelling = {before.cancels, after.cancels}
        if len(cancelling) > 1 and occasion in OF_A_CHANGE:
            if "queues" in cancelling and occasion in self._traffic.crowded:
                edit = f"queueing on {occasion.replace('_', ' ')}"
                leave(edit, "runs of one concurrency group wait for each other")
            if "unknown" in cancelling:
                leave("concurrency", "its group does more than cancel a branch's runs")
            elif cancelling != _SUPERSEDING and cancelling & _SUPERSEDING:
                step["cancel_superseded"] = after.cancels in _SUPERSEDING
            if "duplicates" in cancelling and PULL_REQUEST in self.occasions(pair):
                step["skip_duplicates"] = after.cancels == "duplicates"
        return step, _paths((), now) if now and now != was else {}


def _sample(branches: Collection[str]) -> list[str]:
    return sorted(branches)[:: len(branches) // MAX_BRANCHES + 1]


def _paths(before: Patterns, after: Patterns) -> Settings:
    """The key that is not used lifts the old filter, where that kept out what the new lets in."""
    lifted = {"paths": (), "paths_ignore": ()} if _widens(before, after) else {}
    if len(after) > 1 and after[0] == "**" and after[1].startswith("!"):
        return {**lifted, "paths_ignore": globs.others(after[1:])[1:]}
    return {**lifted, "paths": after}


def _widens(before: Patterns, after: Patterns) -> bool:
    files = [ANY_OTHER_FILE, *map(globs.example_of, (*before, *after))]
    admitted = (file for file in files if not after or globs.matches(after, file))
    return bool(before) and not all(globs.matches(before, file) for file in admitted)


def _lift_shared(
    of_steps: Mapping[Pair, dict[str, Settings]], of_pipeline: dict[str, Settings]
) -> None:
    """Move to the pipeline what all its steps have on an occasion."""
    for occasion, shared in of_pipeline.items():
        each = [settings[occasion] for settings in of_steps.values() if occasion in settings]
        for key in ("skip_drafts", "cancel_superseded", "skip_duplicates"):
            if {settings.get(key) for settings in each} in ({True}, {False}):
                for settings in each:
                    shared[key] = settings.pop(key)


def _gates(step: str | None, by_occasion: Mapping[str, Settings]) -> Iterator[Gate]:
    """With `on` only for a setting that does not hold wherever its key usually applies."""
    usual = {
        "skip_drafts": {PULL_REQUEST},
        "skip_duplicates": {"other_branch"},
        "cancel_superseded": {PULL_REQUEST, "other_branch"},
    }
    gates: dict[str | None, Settings] = {}
    for occasion, settings in by_occasion.items():
        for key, value in settings.items():
            scope = by_occasion.keys() & usual.get(key, OF_A_CHANGE)
            is_general = occasion in scope and all(by_occasion[o].get(key) == value for o in scope)
            gates.setdefault(None if is_general else occasion, {})[key] = value
    for on, settings in gates.items():
        yield Gate(step, on=on, **settings)
