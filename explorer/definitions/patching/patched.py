"""A definition with edits made to it. Each is kept only if reading the result bears it out."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from explorer.core.errors import ExplorerError
from explorer.definitions.definition import DefinedStep, Definition
from explorer.definitions.dialect import DefinitionSource
from explorer.definitions.patching.draft import Draft
from explorer.definitions.patching.edits import (
    Add,
    ByHand,
    Edit,
    Remove,
    SetQueue,
    SetShards,
    SetTimeout,
    UnsafeEditError,
    described,
)
from explorer.definitions.patching.yaml_text import Splice, YamlText, line_origins, spliced
from explorer.definitions.trees import Tree


@dataclass(frozen=True, eq=False)
class Request:
    steps: tuple[DefinedStep, ...]  # of one entry
    edit: Edit

    @property
    def names(self) -> tuple[str, ...]:
        return self.edit.names if isinstance(self.edit, Add) else tuple(s.name for s in self.steps)


class _Overlay(Tree):
    """A tree with some of its files replaced."""

    def __init__(self, tree: Tree, files: Mapping[str, str]) -> None:
        self._tree, self._files = tree, files

    def name(self, path: str) -> str:
        return self._tree.name(path)

    def has(self, path: str) -> bool:
        return path in self._files or self._tree.has(path)

    def below(self, folder: str) -> list[str]:
        return self._tree.below(folder)

    def within(self, folder: str) -> list[str]:
        return self._tree.within(folder)

    def read(self, path: str) -> str:
        return self._files[path] if path in self._files else self._tree.read(path)


def entry_of(definition: Definition, step: DefinedStep) -> tuple[str, int]:
    """Where its YAML starts. A mirror is part of its step's."""
    location = definition.steps.get(step.mirror_of, step).node.location
    return location.file, location.start


class Patched:
    def __init__(self, definition: Definition) -> None:
        self.original = self.definition = definition
        self.files: dict[str, str] = {}  # the new texts, by path in the tree
        self.origins: dict[str, list[int | None]] = {}  # of their lines, in the original texts
        self.done: list[Request] = []
        self.by_hand: list[ByHand] = []
        self.notes: dict[str, list[str]] = {}  # each with the steps that it is about

    def apply(self, requests: Sequence[Request]) -> None:
        """In order. Reading is the slow part, so edits of different entries share one reading."""
        pending = list(requests)
        while pending:
            drafts, pending = self._next_drafts(pending)
            if drafts and (reason := self._keep(drafts)):
                if len(drafts) == 1:
                    self._leave(next(iter(drafts)), UnsafeEditError(reason))
                else:
                    together = list(drafts)
                    self.apply(together[: len(together) // 2])
                    self.apply(together[len(together) // 2 :])

    def _next_drafts(self, pending: list[Request]) -> tuple[dict[Request, Draft], list[Request]]:
        """The edits that can be made at once, and those that must wait for them."""
        definition, source = self.definition, self.definition.source
        starts: dict[str, list[int]] = {}
        for file, start in sorted({entry_of(definition, s) for s in definition.steps.values()}):
            starts.setdefault(file, []).append(start)
        texts: dict[str, YamlText] = {}
        drafts: dict[Request, Draft] = {}
        later: list[Request] = []
        taken: set[tuple[str, int]] = set()
        for request in pending:
            steps = [definition.jobs[s.key] for s in request.steps if s.key in definition.jobs]
            if len(steps) < len(request.steps):
                self._leave(request, UnsafeEditError("another change has renamed or removed it"))
                continue
            file, start = entry_of(definition, steps[0])
            # A removal also edits the steps that depend on it, and may leave a group empty.
            is_removal = isinstance(request.edit, Remove)
            claimed = {(file, each) for each in starts[file]} if is_removal else {(file, start)}
            if claimed & taken:
                later.append(request)
                taken.add((file, start))
                continue
            if file not in texts:
                top = source.document(source.paths[file])
                assert top is not None
                texts[file] = YamlText(definition.texts[file], top)
            # A reusable workflow's job is there once for each caller, and is edited once.
            matrix_key = min((step.matrix_key for step in steps), key=len)
            steps = [step for step in steps if step.matrix_key == matrix_key]
            draft = Draft(self.original, definition, steps, texts[file])
            try:
                definition.dialect.patch(draft, request.edit)
            except UnsafeEditError as error:
                self._leave(request, error)
                continue
            taken |= claimed
            drafts[request] = draft
        return drafts, later

    def _keep(self, drafts: Mapping[Request, Draft]) -> str | None:
        """Why the drafts cannot be kept, if they cannot."""
        old, files = self.definition, dict(self.files)
        by_file: dict[str, list[Splice]] = {}
        for draft in drafts.values():
            by_file.setdefault(draft.step.file, []).extend(draft.splices)
            files |= draft.files
        try:
            for file, splices in by_file.items():
                files[old.source.paths[file]] = spliced(old.texts[file], splices)
            tree = _Overlay(self.original.tree, files)
            source = DefinitionSource(old.name, tree, old.source.start, old.source.devices)
            new = old.dialect.read(source)
        except UnsafeEditError as error:
            return error.reason
        except ExplorerError as error:
            return f"the edited file would be refused: {str(error).rstrip('.')}"
        if reason := _unwanted(old, new, drafts):
            return reason
        self.definition, self.files = new, files
        for file, splices in by_file.items():
            text, path = old.texts[file], old.source.paths[file]
            before = self.origins.get(path, range(text.count("\n") + 1))
            self.origins[path] = line_origins(text, splices, before)
        for request, draft in drafts.items():
            if draft.splices or draft.files:
                self.done.append(request)
            for note in draft.notes:
                self.notes.setdefault(note, []).extend(request.names)
            for reason, snippet in draft.follow_ups:
                left = _by_hand(request, reason, snippet)
                self.by_hand.append(replace(left, is_patched=True))
        return None

    def _leave(self, request: Request, error: UnsafeEditError) -> None:
        snippet = error.snippet or self.definition.dialect.snippet(request.steps[0], request.edit)
        self.by_hand.append(_by_hand(request, error.reason, snippet))


def _by_hand(request: Request, reason: str, snippet: str) -> ByHand:
    step = request.steps[0]
    return ByHand(
        ", ".join(request.names), described(request.edit), reason, snippet, step.file, step.line
    )


def _unwanted(old: Definition, new: Definition, drafts: Mapping[Request, Draft]) -> str | None:
    edited = {
        step.key
        for request in drafts
        if not isinstance(request.edit, Add)
        for step in request.steps
    }
    # A workflow that calls the edited one runs the very same jobs.
    workflows = {entry_of(old, draft.step): draft.step.workflow for draft in drafts.values()}
    edited |= {
        key
        for key, step in old.jobs.items()
        if workflows.get(entry_of(old, step), step.workflow) != step.workflow
    }
    # Keys are no guide: those that are made from a label shift when a namesake goes.
    after = Counter(map(_outline, new.jobs.values()))
    for key, step in old.jobs.items():
        if key not in edited:
            after[_outline(step)] -= 1
            if after[_outline(step)] < 0:
                return f'the same lines also define "{step.name}", which would change too'
    for request in drafts:
        if not _has_happened(request, new):
            return "the edited file would not do it"
    return None


def _outline(step: DefinedStep) -> str:
    conditions = [str(condition) for condition in step.conditions]
    how = (step.queue, step.shards, step.automatic_shard, step.timeout_seconds, step.optional)
    return repr((step.name, how, step.commands, step.env, conditions, step.soft_fail))


def _has_happened(request: Request, new: Definition) -> bool:
    steps = [new.jobs[step.key] for step in request.steps if step.key in new.jobs]
    match request.edit:
        case SetShards(count=count):
            return all(step.automatic_splitter or step.shards == count for step in steps)
        case SetQueue(queue=queue, on=None):
            return all(step.queue.casefold() == queue.casefold() for step in steps)
        case SetTimeout(minutes=minutes):
            return all(step.timeout_seconds == minutes * 60 for step in steps)
        case Add(names=names):
            return all(new.find(name) for name in names)
    return True
