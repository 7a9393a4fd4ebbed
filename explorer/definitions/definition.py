"""One model for every dialect of pipeline definition."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any, Literal

from explorer.core.errors import ExplorerError, suggest
from explorer.definitions.dialect import Condition, DefinitionSource, Dialect, SelectionRules
from explorer.definitions.sharding import Sharding, sharding_of
from explorer.definitions.shell import WorkingDir
from explorer.definitions.trees import Tree
from explorer.definitions.yaml_nodes import Node, error_at
from explorer.runners.hardware import of_queue
from explorer.store.step_index import Found, StepIndex

MAX_STEPS = 5_000


@dataclass(frozen=True, eq=False)
class DefinedStep:
    """A `job` runs on a machine. A `wait` passes once its needs do; a `block` needs a person."""

    key: str
    label: str
    node: Node  # as written, with the fields that are not read and the location of each
    kind: Literal["job", "wait", "block"] = "job"
    name: str = ""  # in a history; the dialect gives it when the steps are linked
    group: str = ""
    queue: str = ""
    trunk_queue: str = ""  # where it differs on the main branch
    devices: int | None = None
    nodes: int | None = None
    shards: int = 1
    shard_variable: str = ""  # what tells a job which of the shards it is
    automatic_shard: bool = False  # as asked for
    automatic_splitter: str | None = None  # what then picks the shards, if the step allows it
    commands: tuple[str, ...] = ()
    working_dir: WorkingDir = field(default_factory=WorkingDir)
    env: Mapping[str, Any] = field(default_factory=dict)
    depends_on: tuple[str, ...] = ()  # as written
    depends_line: int = 0
    needs: tuple[str, ...] = ()  # by key, with the waits and blocks that stand before it
    waits: int = 0  # how many of those there are
    paths: tuple[str, ...] = ()  # a change below one sets it off; "!" excludes
    own_file: str = ""  # as does a change to this
    conditions: tuple[Condition, ...] = ()
    optional: bool = False
    soft_fail: bool = False
    timeout_seconds: float | None = None
    concurrency: int | None = None
    mirror_of: str = ""
    matrix_key: str = ""  # of the step that it is one combination of
    generated_fields: tuple[str, ...] = ()  # those of a mirror that are not taken from the YAML

    @property
    def file(self) -> str:
        return self.node.location.file

    @property
    def line(self) -> int:
        return self.node.location.line

    @cached_property
    def sharding(self) -> Sharding:
        if self.automatic_splitter:
            return Sharding("split", "automatic sharding", self.automatic_splitter, "test")
        return sharding_of(self.commands, self.working_dir, self.env, self.shard_variable)

    @property
    def is_on_amd(self) -> bool:
        """Steps are mirrored there, so the same commands on AMD and elsewhere are two steps."""
        return of_queue(self.queue).vendor == "amd"

    def example_paths(self) -> Iterator[str]:
        """A path for each of the step's ways to be set off by a change."""
        yield from (clean(path) for path in self.paths if path[0] != "!")
        for condition in self.conditions:
            yield from condition.example_paths()

    def queue_on(self, trunk: bool) -> str:
        return self.trunk_queue if trunk and self.trunk_queue else self.queue

    def error(self, cause: str, line: int = 0) -> ExplorerError:
        return error_at(self.file, line or self.line, cause)


@dataclass(frozen=True, eq=False)
class Definition:
    name: str  # as the user gave it
    dialect: Dialect
    steps: Mapping[str, DefinedStep]  # by key, as written
    order: Sequence[str]  # each key after all that it needs
    tree: Tree
    texts: Mapping[str, str]  # each file that was read
    settings: Mapping[str, list[str]]  # of the whole pipeline, for the dialect's rules
    warnings: tuple[str, ...]

    @classmethod
    def linked(
        cls,
        source: DefinitionSource,
        dialect: Dialect,
        steps: Iterable[DefinedStep],
        settings: Mapping[str, list[str]] | None = None,
        warnings: Iterable[str] = (),
    ) -> "Definition":
        """The definition with `steps`, once their keys and dependencies are found sound."""
        by_key = _by_key(replace(step, name=dialect.job_name(step)) for step in steps)
        return cls(
            source.name,
            dialect,
            by_key,
            _order(by_key),
            source.tree,
            source.texts,
            settings or {},
            tuple(warnings),
        )

    @cached_property
    def rules(self) -> SelectionRules:
        return self.dialect.rules(self)

    @cached_property
    def jobs(self) -> dict[str, DefinedStep]:
        return {key: step for key, step in self.steps.items() if step.kind == "job"}

    @cached_property
    def index(self) -> StepIndex:
        names = {key: (step.label, step.name) for key, step in self.jobs.items()}
        return StepIndex.of(names, self.name)

    def find(self, name: str) -> list[DefinedStep]:
        """The step that a key or label means, all of a matrix, or none. `index` can say why."""
        if name in self.steps:
            return [self.steps[name]]
        if name and (matrix := [step for step in self.jobs.values() if step.matrix_key == name]):
            return matrix
        found = self.index.find(name)
        return [self.jobs[found.step]] if isinstance(found, Found) else []


def clean(path: str) -> str:
    return path.removeprefix("./").rstrip("/")


def _by_key(steps: Iterable[DefinedStep]) -> dict[str, DefinedStep]:
    """A step that needs a matrix comes back needing each of its combinations."""
    by_key: dict[str, DefinedStep] = {}
    matrices: dict[str, list[str]] = {}
    for step in steps:
        if first := by_key.get(step.key):
            raise step.error(
                f'duplicate key "{step.key}", first in {first.file}, line {first.line}.'
            )
        if len(by_key) >= MAX_STEPS:
            raise step.error(f"more than {MAX_STEPS:,} steps, which is the limit.")
        by_key[step.key] = step
        if step.matrix_key:
            matrices.setdefault(step.matrix_key, []).append(step.key)
    for step in by_key.values():
        needs = [key for name in step.needs for key in matrices.get(name, [name])]
        if unknown := next((key for key in needs if key not in by_key), None):
            nearest = suggest(unknown, (key for key, s in by_key.items() if s.kind == "job"))
            cause = f'"{step.label}" depends on "{unknown}", which is no step\'s key. {nearest}'
            raise step.error(cause, step.depends_line)
        if matrices:
            by_key[step.key] = replace(step, needs=tuple(needs))
    return by_key


def _order(by_key: Mapping[str, DefinedStep]) -> list[str]:
    try:
        order = TopologicalSorter({key: step.needs for key, step in by_key.items()}).static_order()
        return list(order)
    except CycleError as error:
        cycle = [by_key[key] for key in reversed(error.args[1])]
        path = " -> ".join(step.key if step.kind == "job" else step.label for step in cycle[:20])
        culprit = next((step for step in cycle if step.depends_on), cycle[0])
        raise culprit.error(f"a dependency cycle: {path}.", culprit.depends_line) from None
