"""A plain Buildkite pipeline.yml."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from explorer.core.names import display, key_from_label, step_label
from explorer.definitions.definition import MAX_STEPS, DefinedStep, Definition
from explorer.definitions.dialect import (
    Condition,
    DefinitionSource,
    Dialect,
    SelectionRules,
    Verdict,
)
from explorer.definitions.selection import by_conditions
from explorer.definitions.trigger import Trigger
from explorer.definitions.yaml_models import as_list, parse
from explorer.definitions.yaml_nodes import Node
from explorer.providers.buildkite import matrix
from explorer.providers.buildkite.conditions import conditions_of
from explorer.providers.buildkite.fields import (
    AgentFields,
    CommandFields,
    PipelineFields,
    ShortFormFields,
    StepFields,
    is_set,
)

HOME = ".buildkite"
DEFAULT_QUEUE = "default"
SHARD_VARIABLE = "BUILDKITE_PARALLEL_JOB"

_FILES = ("pipeline.yml", "pipeline.yaml", "pipeline.json")
_WAITS = ("wait", "waiter")
_BLOCKS = ("block", "manual")
_WITHOUT_MACHINE = (*_WAITS, *_BLOCKS, "input", "trigger")
_SHARD_NUMBER = re.compile("%[Nn]")


class BuildkiteDialect:
    home = HOME
    entries: Sequence[str] = (
        *(f"{folder}{name}" for name in _FILES for folder in (f"{HOME}/", "")),
        "buildkite.yml",
        "buildkite.yaml",
        "buildkite/pipeline.yml",
        "buildkite/pipeline.yaml",
    )
    required = "`steps`"
    needs_trigger = False
    has_automatic_sharding = False

    def recognises(self, source: DefinitionSource) -> bool:
        return self._pipeline(source) is not None

    def read(self, source: DefinitionSource) -> Definition:
        top = self._pipeline(source)
        assert top is not None
        reader = _PipelineReader(_queue(top) or DEFAULT_QUEUE, parse(PipelineFields, top).env)
        reader.taken.update(_given_keys(top))
        reader.sequence(top, _Scope())
        return Definition.linked(source, self, reader.steps)

    def rules(self, definition: Definition) -> SelectionRules:
        return _ConditionRules(definition)

    def job_name(self, step: DefinedStep) -> str:
        shard = 1 if _SHARD_NUMBER.search(step.label) else None
        return step_label(step.label, step.queue, shard, step.shards)

    def _pipeline(self, source: DefinitionSource) -> Node | None:
        path = source.first(self.entries)
        top = source.document(path) if path else None
        if top and isinstance(top.data, list):
            return top.with_fields({"steps": top})
        return top if top and "steps" in top.fields else None


DIALECT: Dialect = BuildkiteDialect()


@dataclass(frozen=True)
class _ConditionRules:
    """Each step's own conditions decide: nothing sets off all of them."""

    definition: Definition
    mirror_paths: Sequence[str] = ()

    def verdicts(self, trigger: Trigger) -> dict[str, Verdict]:
        return {key: by_conditions(step, trigger) for key, step in self.definition.steps.items()}

    def runs_all(self, file: str) -> bool:
        return False

    def run_all_paths(self) -> Iterable[str]:
        return ()


@dataclass(frozen=True)
class _Scope:
    """What a group hands down to its steps."""

    group: str = ""
    needs: tuple[str, ...] = ()
    depends_on: tuple[str, ...] = ()
    waits: int = 0
    conditions: tuple[Condition, ...] = ()


@dataclass
class _PipelineReader:
    queue: str
    env: dict[str, Any]
    steps: list[DefinedStep] = field(default_factory=list)
    taken: Counter[str] = field(default_factory=Counter)

    def sequence(self, parent: Node, scope: _Scope) -> list[str]:
        """Read a list of steps. Gives the keys that whatever follows the list must wait for."""
        barrier: list[str] = []  # the latest wait or block
        since: list[str] = []
        waits = 0
        for entry in parent.entries("steps"):
            node, kind = _typed(entry)
            fields = parse(StepFields, node)
            # With depends_on, even an empty one, a step no longer waits for a wait or a block.
            is_free = "depends_on" in node.fields
            is_barrier = kind in (*_WAITS, *_BLOCKS)
            before = barrier + since if is_barrier else barrier
            implied = [] if is_free else before
            written = _depends_on(node)
            inner = _Scope(
                scope.group,
                (*scope.needs, *written, *implied),
                (*scope.depends_on, *written),
                scope.waits + (0 if is_free else waits),
                (*scope.conditions, *conditions_of(node, fields)),
            )
            if kind == "command":
                since.append(self._command(node, fields, inner))
                continue
            key = self._without_machine(node, fields, kind, inner)
            if is_barrier and not is_free:
                barrier, since, waits = [key], [], waits + 1
            elif is_barrier:
                barrier, waits = [*barrier, key], waits + 1
            else:
                since.append(key)
        return barrier + since

    def _without_machine(self, node: Node, fields: StepFields, kind: str, scope: _Scope) -> str:
        """A wait, a block, a trigger step, or the end of a group."""
        title = node.data.get(kind)
        label = title if isinstance(title, str) else fields.label or kind
        step = _step(node, fields.key or self._new_key(f"({kind})"), label, scope)
        if kind == "group":
            members = self.sequence(node, replace(scope, group=label))
            step = replace(step, needs=(*step.needs, *members), conditions=())
        self.steps.append(replace(step, kind="block" if kind in (*_BLOCKS, "input") else "wait"))
        return step.key

    def _command(self, node: Node, fields: StepFields, scope: _Scope) -> str:
        job = parse(CommandFields, node)
        first_line = job.commands[0].split("\n")[0] if job.commands else ""
        label = fields.label or first_line or fields.key or "command"
        default_key = key_from_label(display(matrix.PLACEHOLDER.sub("", label)) or "matrix")
        step = replace(
            _step(node, fields.key or self._new_key(default_key), label, scope),
            queue=_queue(node) or self.queue,
            shards=job.parallelism,
            shard_variable=SHARD_VARIABLE,
            commands=job.commands,
            env=self.env | job.env,
            soft_fail=is_set(node.data.get("soft_fail")),
            timeout_seconds=job.timeout_seconds,
            concurrency=job.concurrency,
        )
        self.steps += matrix.expanded(step)
        if len(self.steps) > MAX_STEPS:
            raise node.error(f"more than {MAX_STEPS:,} steps, which is the limit.")
        return step.key

    def _new_key(self, wanted: str) -> str:
        """`wanted`, or else `wanted-2`, `wanted-3` and so on."""
        while True:
            self.taken[wanted] += 1
            if self.taken[wanted] == 1:
                return wanted
            numbered = f"{wanted}-{self.taken[wanted]}"
            if numbered not in self.taken:
                self.taken[numbered] = 1
                return numbered


def _step(node: Node, key: str, label: str, scope: _Scope) -> DefinedStep:
    return DefinedStep(
        key,
        label,
        node,
        group=scope.group,
        depends_on=scope.depends_on,
        depends_line=node.line_of("depends_on"),
        needs=scope.needs,
        waits=scope.waits,
        conditions=scope.conditions,
    )


def _typed(entry: Node) -> tuple[Node, str]:
    """An entry of `steps` as a mapping, and its type."""
    if entry.data in _WITHOUT_MACHINE:
        return entry.with_fields({}), entry.data
    if not entry.is_mapping:
        raise entry.error(f'a step must be a mapping or "wait"; got {repr(entry.data)[:60]}.')
    named = (*entry.fields, entry.data.get("type"))
    otherwise = "group" if "steps" in entry.fields else "command"
    kind = next((kind for kind in ("group", *_WITHOUT_MACHINE) if kind in named), otherwise)
    nested = entry.get(kind)
    if nested and nested.is_mapping:  # the older form: `- wait: {key: ...}`
        outer = {name: value for name, value in entry.fields.items() if name != kind}
        return nested.with_fields(outer | nested.fields), kind
    return entry, kind


def _given_keys(parent: Node) -> Iterator[str]:
    for entry in parent.entries("steps"):
        if entry.is_mapping:
            yield parse(StepFields, entry).key
            yield from _given_keys(entry)


def _depends_on(node: Node) -> tuple[str, ...]:
    entries = as_list(node.data.get("depends_on"))
    keys = [entry.get("step") if isinstance(entry, dict) else entry for entry in entries]
    if not all(key and isinstance(key, str) for key in keys):
        raise node.wrong("depends_on", "keys, or mappings with a step")
    return tuple(map(str, keys))


def _queue(node: Node) -> str:
    agents = node.get("agents")
    if agents is None:
        return ""
    if agents.is_mapping:
        return parse(AgentFields, agents).queue
    written = parse(ShortFormFields, node.with_fields({"agents": agents})).agents
    rules = [rule.partition("=") for rule in written]
    if not all(equals for _, equals, _ in rules):
        raise node.wrong("agents", "a mapping, or a list such as [queue=gpu]")
    return next((value.strip() for name, _, value in rules if name.strip() == "queue"), "")
