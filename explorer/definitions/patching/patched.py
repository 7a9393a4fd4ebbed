"""A definition with edits made to it. Each is kept only if its result is proved right."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby

from explorer.core.changes import AUTOMATIC_SPLITTER
from explorer.core.errors import ExplorerError
from explorer.definitions.definition import DefinedStep, Definition
from explorer.definitions.dialect import DefinitionSource
from explorer.definitions.patching.draft import Documents, Draft, Way, entry_of
from explorer.definitions.patching.edits import SECOND_STEP, Edit, UnsafeEditError
from explorer.definitions.patching.proof import prove
from explorer.definitions.patching.yaml_data import is_edited
from explorer.definitions.trees import Tree

# These leave a job's work as it is, so a workflow that calls the edited one may get them too.
_OF_AN_ENTRY = ("shards", "workers", "timeout", "queue")


@dataclass(frozen=True)
class ByHand:
    """What is left to do: a whole change, or something that a patched one needs."""

    step: str
    change: str
    reason: str
    snippet: str = ""
    file: str | None = None
    line: int | None = None
    patched: bool = False


@dataclass
class _Overlay(Tree):
    """A tree with some of its files replaced or deleted."""

    tree: Tree
    files: Mapping[str, str | None]

    def name(self, path: str) -> str:
        return self.tree.name(path)

    def has(self, path: str) -> bool:
        return self.files[path] is not None if path in self.files else self.tree.has(path)

    def below(self, folder: str) -> list[str]:
        return [path for path in self.tree.below(folder) if self.files.get(path, True)]

    def within(self, folder: str) -> list[str]:
        return [path for path in self.tree.within(folder) if self.files.get(path, True)]

    def read(self, path: str) -> str:
        return self.files.get(path) or self.tree.read(path)


class Patched:
    def __init__(self, definition: Definition, default_branch: str | None = None) -> None:
        self.original = self.definition = definition
        self.files: dict[str, str | None] = {}  # the new texts, by path in the tree
        self.done: list[Edit] = []
        self.by_hand: list[ByHand] = []
        self.notes: dict[str, list[str]] = {}  # each with the steps that it is about
        self._default_branch = default_branch
        self._became: dict[DefinedStep, DefinedStep] = {}  # across each round that was kept

    def apply(self, edits: Iterable[Edit]) -> None:
        """In order. Reading back is the slow part, so edits of one key are tried together."""
        for _, alike in groupby(edits, lambda edit: edit.key):
            self._apply_together(list(alike))

    def leave(self, edit: Edit, reason: str, snippet: str = "", *, patched: bool = False) -> None:
        names, words, step = ", ".join(edit.names), edit.words, edit.steps[0]
        for index, each in enumerate(self.by_hand):
            if patched and (each.change, each.reason, each.snippet) == (words, reason, snippet):
                self.by_hand[index] = replace(each, step=f"{each.step}, {names}")  # it is done once
                return
        self.by_hand.append(ByHand(names, words, reason, snippet, step.file, step.line, patched))

    def _apply_together(self, edits: Sequence[Edit]) -> None:
        ways = self.definition.dialect.patcher.ways(edits[0])
        if len(edits) == 1:
            for way in ways:
                try:
                    self._keep(edits, way)
                    return
                except UnsafeEditError as error:
                    reason = str(error)
            self.leave(edits[0], reason)
            return
        steps = [step for edit in edits for step in edit.steps]
        if len(set(steps)) == len(steps):
            with suppress(UnsafeEditError):
                self._keep(edits, ways[0])
                return
        self._apply_together(edits[: len(edits) // 2])
        self._apply_together(edits[len(edits) // 2 :])

    def _keep(self, edits: Sequence[Edit], way: Way) -> None:
        documents = Documents(self.definition, self.original, self._default_branch)
        drafts = [Draft(self._current(edit), documents) for edit in edits]
        made, snapshot = [], documents.snapshot()
        for edit, draft in zip(edits, drafts, strict=True):
            # An earlier edit may have parted the cells of one entry.
            for each in draft.by_entry() if edit.key in _OF_AN_ENTRY else [draft]:
                way(each)
            before, snapshot = snapshot, documents.snapshot()
            if snapshot != before:
                made.append((edit, draft))
        files = self.files | documents.texts()
        new, asked = self._read_back(files), list(map(_with_callers, drafts))
        self._became |= prove(self.definition, new, asked, self._default_branch)
        self.definition, self.files = new, files
        for edit, draft in made:
            self._record(edit, draft)

    def _current(self, edit: Edit) -> Edit:
        """With its steps as the earlier edits have left them."""
        if edit.takes_second_step:
            raise UnsafeEditError(SECOND_STEP)
        if edit.splitter == AUTOMATIC_SPLITTER and not self.original.dialect.has_automatic_sharding:
            raise UnsafeEditError(f"this kind of pipeline has no {AUTOMATIC_SPLITTER} splitter")
        steps = self._now(edit.steps)
        if not steps:
            raise UnsafeEditError("another change has removed it")
        if edit.pipeline:
            steps = [s for s in self.definition.jobs.values() if s.workflow == steps[0].workflow]
        if not edit.add:  # where several may be like one
            steps = list(dict.fromkeys(steps))
        return replace(edit, steps=tuple(steps), needs=tuple(self._now(edit.needs)))

    def _now(self, steps: Iterable[DefinedStep]) -> list[DefinedStep]:
        """What steps of any earlier round have become, unless they are gone."""
        found = []
        for step in steps:
            while step in self._became:
                step = self._became[step]
            if self.definition.steps.get(step.key) is step:
                found.append(step)
        return found

    def _read_back(self, files: Mapping[str, str | None]) -> Definition:
        old = self.original
        tree = _Overlay(old.tree, files)
        source = DefinitionSource(old.name, tree, old.source.start, old.source.devices)
        try:
            new = old.dialect.read(source)
            if broken := new.broken.keys() - old.broken.keys():
                raise ExplorerError(new.broken[min(broken)])
        except ExplorerError as error:
            cause = str(error).rstrip(".")
            raise UnsafeEditError(f"the edited file would be refused: {cause}") from None
        return new

    def _record(self, edit: Edit, draft: Draft) -> None:
        names = {name for step in self.definition.jobs.values() for name in step.job_names}
        if any(name not in names for step in draft.steps for name in step.job_names):
            draft.notes.append("a job's name changes or goes, so update any required check")
        if edit.add and not draft.step.cell:
            draft.leave(f'it is a copy of "{draft.step.name}". Give it its own commands')
        self.done.append(edit)
        for note in draft.notes:
            self.notes.setdefault(note, []).extend(edit.names)
        for task, command in dict.fromkeys(draft.follow_ups):
            self.leave(edit, task, command, patched=True)


def _with_callers(draft: Draft) -> Edit:
    """Its edit, also of the steps that other workflows make of the edited entry."""
    old, edit, first = draft.definition, draft.edit, draft.step
    # If the entry is as it was, the edit was made in the job that calls its workflow.
    if not (
        edit.key in _OF_AN_ENTRY and old.pipelines and is_edited(draft.entry.node, draft.entry)
    ):
        return edit
    cells = [step.cell for step in edit.steps]
    twins = [
        step
        for step in old.jobs.values()
        if step.workflow != first.workflow
        and entry_of(old, step) == entry_of(old, first)
        and (step.cell in cells or not draft.other_cells)
    ]
    for workflow in dict.fromkeys(step.group for step in twins):
        draft.notes.append(f'the workflow "{workflow}" runs the same job, which changes there too')
    return replace(edit, steps=(*edit.steps, *twins))
