"""A definition before and after some edits, step beside step."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from explorer.core import globs
from explorer.core.groups import grouped
from explorer.core.names import unnumbered
from explorer.definitions.behaviour import Behaviour
from explorer.definitions.definition import DefinedStep, Definition
from explorer.definitions.patching.edits import Edit, UnsafeEditError, occasion_of
from explorer.definitions.trigger import PULL_REQUEST, USUAL, Trigger, with_default_branch

NOT_DONE = "the edited file would not do it"

_UNRELATED_FILE = "an/unrelated.file"
_NO_EDIT = Edit()

Family = tuple[str, str]  # the cells of a matrix, or steps of one name


class Side:
    """What one of the two definitions does."""

    def __init__(self, definition: Definition, triggers: Sequence[Trigger]) -> None:
        self.definition, self.jobs = definition, definition.jobs.values()
        self.behaviour = cache(lambda step: definition.dialect.patcher.behaviour(step, definition))
        self.verdicts = {trigger: definition.select(trigger) for trigger in triggers}
        self.waits = waited_for(definition)

    def runs(self, step: DefinedStep, trigger: Trigger) -> bool:
        return self.verdicts[trigger][step.key].runs

    def runs_on(self, step: DefinedStep, occasion: str) -> bool:
        return any(self.runs(step, each) for each in self.verdicts if occasion_of(each) == occasion)


class Pair(NamedTuple):
    """A step that stays."""

    edit: Edit  # a blank one, if nothing is asked of it
    old: DefinedStep
    new: DefinedStep
    before: Behaviour
    after: Behaviour


class Reading:
    """The edits have one key."""

    def __init__(
        self, old: Definition, new: Definition, edits: Sequence[Edit], default_branch: str | None
    ) -> None:
        self.edits, self.key, self.tree = edits, edits[0].key, old.tree
        self.triggers = triggers_of((old, new), edits, default_branch)
        self.old, self.new = Side(old, self.triggers), Side(new, self.triggers)
        self.asked = {step: edit for edit in edits if not edit.add for step in edit.steps}
        self.became = self._paired()
        self.pairs = [
            Pair(self.edit(was), was, now, self.old.behaviour(was), self.new.behaviour(now))
            for was, now in self.became.items()
        ]

    def edit(self, step: DefinedStep) -> Edit:
        return self.asked.get(step, _NO_EDIT)

    def _paired(self) -> dict[DefinedStep, DefinedStep]:
        """By likeness, since a move renames a cell and a removal renumbers its namesakes. A wrong
        pair can only fail the proof."""
        free, became = grouped((family(step), step) for step in self.new.jobs), {}
        staying = [step for step in self.old.jobs if self.edit(step).key != "remove"]
        for step in sorted(staying, key=lambda step: step in self.asked):
            if name := self.edit(step).merge:
                for each in self.new.definition.find(name):
                    if (each.workflow, each.cell) == (step.workflow, step.cell):
                        became[step] = each
            elif found := free.get(family(step)) or _elsewhere(step, free):
                became[step] = max(found, key=partial(_likeness, step))
                free[family(became[step])].remove(became[step])
        return became


def triggers_of(
    definitions: Sequence[Definition], edits: Sequence[Edit], default_branch: str | None
) -> list[Trigger]:
    """One of each kind that either definition or any of the edits tells apart."""
    found = [*USUAL, Trigger(event=PULL_REQUEST, draft=True)]
    found += [t for each in definitions for p in each.pipelines.values() for t in p.triggers]
    found += [Trigger(event="push", branch=name) for name in named_branches(definitions[0])]
    if definitions[0].dialect.needs_trigger:
        found.append(Trigger(event=PULL_REQUEST, run_all=True))
    if any(edit.key == "paths" for edit in edits):
        files = {globs.example_of(pattern) for edit in edits for pattern in edit.paths}
        files |= {p for each in definitions for s in each.jobs.values() for p in s.example_paths()}
        files.add(_UNRELATED_FILE)
        found += [replace(t, changed=(file,)) for t in list(found) for file in sorted(files)]
    return with_default_branch(found, default_branch)


def named_branches(definition: Definition) -> list[str]:
    """Those that a condition in its files compares with."""
    pattern = r"refs/heads/([\w./-]+)'|ref_name *[=!]= *'([\w./-]+)'"
    found = (each for text in definition.texts.values() for each in re.findall(pattern, text))
    return list(dict.fromkeys(full or short for full, short in found))


def family(step: DefinedStep) -> Family:
    return step.workflow, step.matrix_key or unnumbered(step.name)


def ancestors(graph: Mapping[str, Iterable[str]]) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    try:
        for key in TopologicalSorter(graph).static_order():
            found[key] = set(graph[key]).union(*(found[need] for need in graph[key]))
    except CycleError:
        raise UnsafeEditError("the steps would wait for each other") from None
    return found


def waited_for(definition: Definition) -> dict[str, set[str]]:
    return ancestors({key: step.needs for key, step in definition.steps.items()})


def _elsewhere(step: DefinedStep, free: Mapping[Family, list[DefinedStep]]) -> list[DefinedStep]:
    """For a cell that has left its matrix, or a mirror its step."""
    others = (each for steps in free.values() for each in steps if each.workflow == step.workflow)
    if step.cell:
        return [each for each in others if each.cell.items() >= step.cell.items()]
    return [each for each in others if each.key == step.key]


def _likeness(old: DefinedStep, new: DefinedStep) -> tuple[int, ...]:
    values = len(old.cell.items() & new.cell.items())
    same = ("name", "commands", "queue", "shards", "key")
    return values, *(getattr(old, each) == getattr(new, each) for each in same)
