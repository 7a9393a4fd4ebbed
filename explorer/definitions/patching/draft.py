"""A definition's files as data that a dialect edits, before the result is proved and kept."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from explorer.core.groups import grouped
from explorer.definitions.behaviour import Behaviour
from explorer.definitions.definition import DefinedStep, Definition
from explorer.definitions.patching.edits import Edit, UnsafeEditError
from explorer.definitions.patching.yaml_data import Entry, editable, is_edited, mappings
from explorer.definitions.patching.yaml_text import rewritten
from explorer.definitions.yaml_nodes import Location, Node


@dataclass
class Documents:
    """What the edits of one round share."""

    definition: Definition  # with the edits that were kept so far
    original: Definition
    default_branch: str | None  # where a history tells it
    # Whole files by their path in the tree, with None for one to delete.
    others: dict[str, str | None] = field(default_factory=dict)
    apart: set[DefinedStep] = field(default_factory=set)  # the cells that have left their matrix
    _data: dict[str, Any] = field(default_factory=dict)

    def top(self, file: str) -> Any:
        if file not in self._data:
            self._data[file] = editable(self._node(file))
        return self._data[file]

    def entry(self, node: Node) -> Entry:
        """The mapping that stands where `node` does, before a dialect filled anything in."""
        for entry in mappings(self.top(node.location.file)):
            if (entry.node.location, entry.node.alias) == (node.location, node.alias):
                return entry
        raise UnsafeEditError("it is not written as a mapping of its own")

    def snapshot(self) -> str:
        """To tell whether an edit changed anything."""
        return repr((self._edited(), self.others))

    def texts(self) -> dict[str, str | None]:
        """By path in the tree."""
        source = self.definition.source
        return {
            source.paths[file]: rewritten(source.texts[file], self._node(file), data)
            for file, data in self._edited().items()
        } | self.others

    def _edited(self) -> dict[str, Any]:
        return {f: data for f, data in self._data.items() if is_edited(self._node(f), data)}

    def _node(self, file: str) -> Node:
        node = self.definition.source.document(self.definition.source.paths[file])
        return node or Node(None, Location(file, 1, 1, 0, 0))  # an empty file


@dataclass
class Draft:
    """One edit in the making."""

    edit: Edit
    documents: Documents
    follow_ups: list[tuple[str, str]] = field(default_factory=list)  # what to do, and a command
    notes: list[str] = field(default_factory=list)

    @property
    def definition(self) -> Definition:
        return self.documents.definition

    @property
    def steps(self) -> Sequence[DefinedStep]:
        return self.edit.steps

    @property
    def step(self) -> DefinedStep:
        return self.edit.steps[0]

    @property
    def top(self) -> Any:
        """Of the file that has its entry."""
        return self.documents.top(self.step.file)

    @property
    def entry(self) -> Entry:
        return self.documents.entry(self.step.node)

    @property
    def other_cells(self) -> list[DefinedStep]:
        """The steps of its matrix that the edit is not of."""
        key, jobs = self.step.matrix_key, self.definition.jobs.values()
        return [step for step in jobs if key and step.matrix_key == key and step not in self.steps]

    def of(self, steps: Iterable[DefinedStep]) -> "Draft":
        """The same for other steps. It shares this one's notes."""
        return replace(self, edit=replace(self.edit, steps=tuple(steps)))

    def by_entry(self) -> list["Draft"]:
        """One for the steps of each YAML entry."""
        entries = grouped((entry_of(self.definition, step), step) for step in self.steps)
        return [self.of(steps) for steps in entries.values()]

    def leave(self, task: str, command: str = "") -> None:
        """Something that a person must still do."""
        self.follow_ups.append((task, command))


Way = Callable[[Draft], None]  # makes a draft's edit, or raises UnsafeEditError


@dataclass(frozen=True)
class Patcher:
    """A dialect's part in a patch."""

    # To make an edit, the neatest first. The first whose result is proved is kept.
    ways: Callable[[Edit], Sequence[Way]]
    behaviour: Callable[[DefinedStep, Definition], Behaviour]
    # Each file that takes artifacts from other builds, with the pattern of their names.
    outside_downloads: Callable[[Definition], Iterable[tuple[str, str]]] = lambda _: ()


def entry_of(definition: Definition, step: DefinedStep) -> tuple[str, int]:
    """Where its YAML starts. A mirror is part of its step's."""
    node = definition.steps.get(step.mirror_of, step).node
    return node.location.file, (node.alias or node.location).start
