"""One model for every dialect of pipeline definition."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any, Literal

from explorer.core.errors import ExplorerError, suggest
from explorer.core.names import find_step, step_label
from explorer.definitions.conditions import Condition
from explorer.definitions.trees import Tree
from explorer.definitions.yaml_fields import error_at

MAX_STEPS = 5_000

_SHARD_NUMBER = re.compile("%[Nn]")


@dataclass(frozen=True, eq=False)
class DefinedStep:
    """A `job` runs on a machine. A `wait` passes once its needs do; a `block` needs a person."""

    key: str
    label: str
    file: str  # as a message calls it
    line: int
    kind: Literal["job", "wait", "block"] = "job"
    group: str = ""
    queue: str = ""
    trunk_queue: str = ""  # where it differs on the main branch
    devices: int | None = None
    nodes: int | None = None
    shards: int = 1
    automatic_shard: bool = False
    commands: tuple[str, ...] = ()
    working_dir: str | None = ""  # from the repository's top; None for vLLM's default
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
    unknown: Mapping[str, Any] = field(default_factory=dict)  # fields kept and ignored

    @cached_property
    def name(self) -> str:
        """What the store calls it: the label less its shard number and its device."""
        shard = 1 if _SHARD_NUMBER.search(self.label) else None
        return step_label(self.label, self.queue, shard, self.shards)

    def queue_on(self, trunk: bool) -> str:
        return self.trunk_queue if trunk and self.trunk_queue else self.queue

    def error(self, cause: str, line: int = 0) -> ExplorerError:
        return error_at(self.file, line or self.line, cause)


@dataclass(frozen=True, eq=False)
class Definition:
    name: str  # as the user gave it
    dialect: Literal["vllm", "buildkite"]
    steps: Mapping[str, DefinedStep]  # by key, as written
    order: Sequence[str]  # each key after all that it needs
    tree: Tree
    texts: Mapping[str, str]  # each file that was read
    run_all: tuple[re.Pattern[str], ...] = ()
    run_all_except: tuple[re.Pattern[str], ...] = ()
    warnings: tuple[str, ...] = ()

    @cached_property
    def jobs(self) -> dict[str, DefinedStep]:
        return {key: step for key, step in self.steps.items() if step.kind == "job"}

    def find(self, wanted: str) -> list[DefinedStep]:
        """The step that a key or label means; several for a matrix or a group."""
        if wanted in self.steps:
            return [self.steps[wanted]]
        if matrix := [step for step in self.jobs.values() if step.matrix_key == wanted != ""]:
            return matrix
        names = {key: (step.label, step.name) for key, step in self.jobs.items()}
        return [self.jobs[find_step(wanted, names, self.name)]]


def linked(steps: Iterable[DefinedStep]) -> tuple[dict[str, DefinedStep], list[str]]:
    """The steps by key and an order to run them in, once keys and dependencies are found sound."""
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
    try:
        order = TopologicalSorter({key: step.needs for key, step in by_key.items()}).static_order()
        return by_key, list(order)
    except CycleError as error:
        cycle = [by_key[key] for key in reversed(error.args[1])]
        path = " -> ".join(step.key if step.kind == "job" else step.label for step in cycle[:20])
        culprit = next((step for step in cycle if step.depends_on), cycle[0])
        raise culprit.error(f"a dependency cycle: {path}.", culprit.depends_line) from None
