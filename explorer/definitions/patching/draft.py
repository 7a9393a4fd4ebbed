"""The changes that a dialect makes for one edit, before they are checked and kept."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from explorer.definitions.definition import DefinedStep, Definition
from explorer.definitions.patching.yaml_text import Splice, YamlText
from explorer.definitions.yaml_nodes import Node


@dataclass
class Draft:
    original: Definition  # before any edit
    definition: Definition  # with the edits so far
    steps: Sequence[DefinedStep]  # of one entry: a step, cells of a matrix, or it and its mirror
    yaml: YamlText  # of their file
    splices: list[Splice] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)  # others to write, by path in the tree
    scripts: dict[str, str] = field(default_factory=dict)  # each edited command, by its old text
    follow_ups: list[tuple[str, str]] = field(default_factory=list)  # what to do, and its snippet
    notes: list[str] = field(default_factory=list)

    @property
    def step(self) -> DefinedStep:
        return self.steps[0]

    @property
    def node(self) -> Node:
        """The entry as it is written."""
        return self.yaml.written(self.step.node)

    @property
    def cells(self) -> list[DefinedStep]:
        """All the steps of the matrix, whether or not the edit is of them."""
        key = self.step.matrix_key
        jobs = self.definition.jobs.values()
        return [step for step in jobs if step.matrix_key == key] if key else [self.step]

    @property
    def is_whole_entry(self) -> bool:
        return len(self.steps) == len(self.cells)
