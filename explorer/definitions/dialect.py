"""What a CI service's way of writing pipelines must provide. Each lives with its provider."""

import posixpath
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

from explorer.definitions.trees import Tree
from explorer.definitions.trigger import Trigger
from explorer.definitions.yaml_nodes import Loader, Node

if TYPE_CHECKING:
    from explorer.definitions.definition import Definition
    from explorer.definitions.patching.draft import Patcher

Patterns = tuple[str, ...]  # globs, of which the last that fits decides
# What a newer run does to an older one. With `queues` it waits, and with `duplicates` a pull
# request's run also cancels that of the push to its branch.
Cancels = Literal["nothing", "queues", "superseded", "duplicates", "unknown"]


@dataclass(eq=False)
class DefinitionSource:
    """What a user named: a file or a folder among a repository's files. Each is parsed once."""

    name: str  # as it was given
    tree: Tree
    start: str  # the path in `tree`; blank for its top
    devices: Path | None = None  # the user's table of queues, for a dialect that names devices
    unsharded: Collection[str] = ()  # steps of which each job is to be a step of its own
    texts: dict[str, str] = field(default_factory=dict)  # each file read, as messages call it
    paths: dict[str, str] = field(default_factory=dict)  # in `tree`, of each of those
    _documents: dict[str, Node | None] = field(default_factory=dict)
    _loader: Loader = field(default_factory=Loader)

    def first(self, entries: Iterable[str]) -> str | None:
        """The file that was named, or else the first of `entries` in the folder that was."""
        paths = (self.start, *(posixpath.join(self.start, entry) for entry in entries))
        return next(filter(self.tree.has, paths), None)

    def document(self, path: str) -> Node | None:
        """None for a file with nothing in it."""
        if path not in self._documents:
            file = self.tree.name(path)
            self.texts[file], self.paths[file] = self.tree.read(path), path
            self._documents[path] = self._loader.load(self.texts[file], file)
        return self._documents[path]


class Verdict(NamedTuple):
    runs: bool
    reason: str
    holds_others: bool = False  # a blocked step does; a skipped one counts as passed
    is_certain: bool = True  # if not, it rests on something that a trigger does not say

    @property
    def surely_runs(self) -> bool:
        return self.runs and self.is_certain


class Gating(NamedTuple):
    """What decides whether a step runs, beyond the trigger itself. No patterns let all through."""

    pipeline_paths: Patterns = ()  # a changed file must match these for the build to start
    paths: Patterns | None = ()  # and these for the step to run; None if no patterns can say it
    cancels: Cancels = "nothing"
    rests_on: Hashable = None  # whatever else does, which only a build can tell


class Condition(Protocol):
    """Something that a step asks of a trigger. Its `str` is how it is shown and compared."""

    def holds(self, trigger: Trigger) -> bool | None:
        """None where it rests on something that a trigger does not say."""

    def example_paths(self) -> Mapping[str, str]:
        """Each of its patterns of paths, by a file that it fits."""


class SelectionRules(ABC):
    """Which steps of one definition a trigger runs. It is asked about many triggers."""

    mirror_paths: Sequence[str] = ()  # the files whose change sets off every mirror

    @abstractmethod
    def verdicts(self, trigger: Trigger) -> dict[str, Verdict]:
        """Each step's own verdict by key, whatever becomes of the steps that it needs."""

    @abstractmethod
    def gating(self, key: str, trigger: Trigger) -> Gating:
        """Of a step that the trigger may run."""

    def foresees(self, key: str, trigger: Trigger) -> bool:
        """Whether the step's verdict holds for every build of the trigger, however it goes."""
        return True

    def named_triggers(self) -> Sequence[Trigger]:
        """Where no file says what starts a build: those that conditions tell from the rest."""
        return ()

    def runs_all(self, file: str) -> bool:
        """Whether a change to `file` sets off every step."""
        return False

    def run_all_paths(self) -> Iterable[str]:
        """An example of each kind of file that `runs_all` has a rule about."""
        return ()


@dataclass(frozen=True, eq=False)
class Dialect:
    home: str  # the folder of a repository that holds its files
    entries: Sequence[str]  # the files, or "folders/", that give it away, below what is named
    required: str  # what its files must have, for the message about one that no dialect reads
    recognises: Callable[[DefinitionSource], bool]  # whether that is written in it, well or not
    read: Callable[[DefinitionSource], "Definition"]
    rules: Callable[["Definition"], SelectionRules]
    patcher: "Patcher"
    needs_trigger: bool = False  # whether a change to no file in particular runs next to nothing
    has_automatic_sharding: bool = False
    step_word: str = "step"  # what its users call one
