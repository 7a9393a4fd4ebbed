"""From a Buildkite pipeline file, and those that it uploads, to steps."""

import math
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, product
from typing import Any

from explorer.core.errors import ExplorerError
from explorer.core.names import display, key_from_label
from explorer.definitions.definition import MAX_STEPS, DefinedStep
from explorer.definitions.dialect import DefinitionSource
from explorer.definitions.shell import calls
from explorer.definitions.yaml_models import Entries, YamlModel, as_list, mapped, parse
from explorer.definitions.yaml_nodes import Node
from explorer.providers.buildkite.conditions import conditions_of, may_upload
from explorer.providers.buildkite.fields import (
    TIMEOUT_FIELDS,
    CommandFields,
    PipelineFields,
    StepFields,
    agents_of,
    dependency_rules,
    depends_on,
    is_set,
    other_fields,
    plugin_commands,
    set_fields,
)
from explorer.providers.buildkite.interpolation import UNSUBSTITUTED, Interpolation

HOME = ".buildkite"
DEFAULT_QUEUE = "default"
SHARD_VARIABLE = "BUILDKITE_PARALLEL_JOB"
MAX_UPLOADS = 100
MAX_MATRIX_JOBS = 50  # Buildkite's own limit
MAX_SKIPPED = 12  # it allows no more adjustments

_WAITS = ("wait", "waiter")
_BLOCKS = ("block", "manual")
_WITHOUT_MACHINE = (*_WAITS, *_BLOCKS, "input", "trigger")
_OF_A_TRIGGER = ("trigger", "build", "async")
# At the top of a file, these stand for each of its steps.
_STEP_DEFAULTS = ("image", "cache", "secrets", "priority", "checkout")
_BRANCHES = re.compile(r"(?:^|[;\s])(?:if|case|for|while|exit)\s|\|\||[\]]\s*&&|\btest .*&&")
_PLACEHOLDER = re.compile(r"\{\{ *matrix(?:\.([\w-]+))? *\}\}")


def pipeline_at(source: DefinitionSource, path: str) -> Node | None:
    top = source.document(path)
    if top and isinstance(top.data, list):
        return top.with_fields({"steps": top})
    return top if top and "steps" in top.fields else None


@dataclass
class PipelineReader:
    source: DefinitionSource
    steps: list[DefinedStep] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    has_uploads: bool = False
    taken: Counter[str] = field(default_factory=Counter)
    paths: set[str] = field(default_factory=set)
    substituted: set[str] = field(default_factory=set)  # values that an upload's environment sets
    uploaded_by: dict[str, list[str]] = field(default_factory=dict)  # keys, by the uploader's

    def read(self, path: str, **inherited: Any) -> list[str]:
        """Read a file, whose steps get the `inherited` fields. Gives the keys that end it."""
        top = pipeline_at(self.source, path)
        assert top is not None
        self.paths.add(path)
        scope = DefinedStep("", "", top, **inherited)
        interpolation = Interpolation(top, scope.env)
        top = interpolation.applied(top)
        self.substituted |= {text.removeprefix("queue=") for text in interpolation.results}
        self.taken.update(_given_keys(top))
        env = {**scope.env, **parse(PipelineFields, top).env}
        defaults = set_fields(top, _STEP_DEFAULTS) | {"agents": agents_of(top)}
        return self._sequence(top, replace(scope, env=env, other_fields=defaults))

    def without_outside_needs(self) -> list[DefinedStep]:
        """The steps, less their needs of keys that another upload must bring."""
        known = {key for step in self.steps for key in (step.key, step.matrix_key)}
        steps = []
        for step in self.steps:
            for key in step.depends_on:
                if key not in known and key not in self._keys_nearby:
                    self.warnings.append(
                        f'{step.file}: no step that was read has the key "{key}". It is taken to '
                        "come from another upload, and its time is not counted."
                    )
            needs = [key for key in step.needs if key in known]
            # To depend on a step is to depend on the steps that it uploads, too.
            for key in step.depends_on:
                if step.key not in (uploaded := self.uploaded_by.get(key, [])):
                    needs += uploaded
            steps.append(replace(step, needs=tuple(needs)))
        return steps

    @cached_property
    def _keys_nearby(self) -> set[str]:
        """Those of the pipeline files that lie beside the ones that were read, or in their home."""
        folders = {HOME, *map(posixpath.dirname, self.paths)}
        paths = {path for folder in folders for path in self.source.tree.within(folder)}
        unread = sorted(path for path in paths - self.paths if path.endswith((".yml", ".yaml")))
        # A source of their own keeps these files out of the definition's.
        source = DefinitionSource(self.source.name, self.source.tree, self.source.start)
        keys: set[str] = set()
        for path in unread[:MAX_UPLOADS]:
            with suppress(ExplorerError):
                top = pipeline_at(source, path)
                keys.update(_given_keys(top) if top else ())
        return keys

    def _sequence(self, parent: Node, scope: DefinedStep) -> list[str]:
        """Read a list of steps, each of which starts from the `scope` that its file or group hands
        down. Gives the keys that whatever follows the list must wait for."""
        barrier: list[str] = []  # the latest wait or block
        since: list[str] = []
        waits = 0
        past_barrier: dict[str, Any] = {}  # what the waits and blocks so far mean for a step
        for entry in parent.entries("steps"):
            node, kind = _typed(entry)
            fields = parse(StepFields, node)
            # With depends_on, even an empty one, a step no longer waits for a wait or a block.
            is_free = "depends_on" in node.fields
            is_barrier = kind in (*_WAITS, *_BLOCKS)
            before = barrier + since if is_barrier else barrier
            implied = [] if is_free else before
            written = depends_on(node)
            own = dependency_rules(node)
            step = replace(
                scope,
                node=node,
                needs=(*scope.needs, *written, *implied),
                depends_on=(*scope.depends_on, *written),
                depends_line=node.line_of("depends_on"),
                waits=scope.waits + (0 if is_free else waits),
                conditions=(*scope.conditions, *conditions_of(node, fields)),
                other_fields={**scope.other_fields, **({} if is_free else past_barrier), **own},
            )
            if kind == "command":
                since += self._command(step, fields)
            elif not is_barrier:
                since.append(self._without_machine(step, fields, kind))
            else:
                key = self._without_machine(step, fields, kind)
                past_barrier, waits = _barrier_rules(step, kind, past_barrier), waits + 1
                barrier, since = ([*barrier, key], since) if is_free else ([key], [])
        return barrier + since

    def _without_machine(self, step: DefinedStep, fields: StepFields, kind: str) -> str:
        """A wait, a block, a trigger step, or the end of a group."""
        title = step.node.data.get(kind)
        label = title if isinstance(title, str) else fields.label or kind
        key = fields.key or self._new_key(f"({kind})")
        if kind == "group":
            members = self._sequence(step.node, replace(step, group=label))
            step = replace(step, needs=(*step.needs, *members), conditions=())
        step = replace(step, key=key, label=label, env={}, other_fields={})
        if kind == "trigger":
            step = replace(step, kind="trigger", other_fields=set_fields(step.node, _OF_A_TRIGGER))
        else:
            step = replace(step, kind="block" if kind in (*_BLOCKS, "input") else "wait")
        self.steps.append(step)
        return key

    def _command(self, step: DefinedStep, fields: StepFields) -> list[str]:
        """Gives its key, and those of the steps that it uploads."""
        node, handed_down = step.node, dict(step.other_fields)
        job = parse(CommandFields, self._with_known_numbers(node))
        agents = handed_down.pop("agents") | agents_of(node)
        queue = agents.pop("queue", "") or DEFAULT_QUEUE
        first_line = job.commands[0].split("\n")[0] if job.commands else ""
        label = fields.label or first_line or fields.key or "command"
        default_key = key_from_label(display(_PLACEHOLDER.sub("", label)) or "matrix")
        step = replace(
            step,
            key=fields.key or self._new_key(default_key),
            label=label,
            queue=queue,
            shards=job.parallelism,
            is_guessed=not self.substituted.isdisjoint((queue, str(node.data.get("parallelism")))),
            shard_variable=SHARD_VARIABLE,
            commands=(*job.commands, *plugin_commands(node)),
            env={**step.env, **job.env},
            soft_fail=is_set(node.data.get("soft_fail")),
            timeout_seconds=job.timeout_seconds,
            concurrency=job.concurrency,
            concurrency_group=job.concurrency_group,
            holds_other_builds=job.holds_other_builds,
            other_fields=other_fields(node, handed_down, agents),
        )
        self._check_variables(step)
        self.steps += _combinations(step)
        if len(self.steps) > MAX_STEPS:
            raise node.error(f"more than {MAX_STEPS:,} steps, which is the limit.")
        return [step.key, *self._uploads(step)]

    def _with_known_numbers(self, node: Node) -> Node:
        """The step, less each number that only the uploading job's environment can tell."""
        fields = dict(node.fields)
        for name in ("parallelism", "concurrency", *TIMEOUT_FIELDS):
            if isinstance(value := node.data.get(name), str) and UNSUBSTITUTED.search(value):
                del fields[name]
                self._warn(node, name, f"cannot tell {name} from {value}, so it is taken as unset.")
        return node if len(fields) == len(node.fields) else node.with_fields(fields)

    def _check_variables(self, step: DefinedStep) -> None:
        if UNSUBSTITUTED.search(step.queue):
            self._warn(step.node, "agents", f"cannot tell which queue {step.queue} is.")
        names = {found["name"] for text in step.commands for found in UNSUBSTITUTED.finditer(text)}
        if SHARD_VARIABLE in names:
            cause = f"${SHARD_VARIABLE} is substituted at upload, when it is blank."
            self._warn(step.node, "command", f"{cause} Write $${SHARD_VARIABLE}.")

    def _uploads(self, step: DefinedStep) -> list[str]:
        """Read the files that the step uploads. Their steps run after it, where it stands."""
        last: list[str] = []
        first = len(self.steps)
        for path in _uploaded_paths(step):
            self.has_uploads = True
            if path in self.paths:
                continue
            if not self._can_follow(path):
                cause = f'the steps that "{step.label}" uploads are not read, so they are left out.'
                self._warn(step.node, "command", cause)
                continue
            conditions = step.conditions
            if any(map(_BRANCHES.search, step.commands)):
                conditions += (may_upload(step.label),)
            last += self.read(path, needs=(step.key,), conditions=conditions, env=step.env)
        if last:
            self.uploaded_by[step.key] = [each.key for each in self.steps[first:]]
        return last

    def _can_follow(self, path: str) -> bool:
        """Two files with one key are alternatives, of which a build uploads only one."""
        is_in_tree = path.split("/")[0] not in ("", "..") and self.source.tree.has(path)
        if not is_in_tree or len(self.paths) >= MAX_UPLOADS:
            return False
        top = pipeline_at(self.source, path)
        return top is not None and not any(key in self.taken for key in _given_keys(top))

    def _warn(self, node: Node, name: str, cause: str) -> None:
        self.warnings.append(str(node.error(cause, name)))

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


def _uploaded_paths(step: DefinedStep) -> Iterator[str]:
    """From the repository's top. Blank for an upload that names no file, such as from a pipe."""
    if not any("buildkite-agent" in command for command in step.commands):
        return
    for call in chain(*calls(step.commands, step.working_dir)):
        if call.program == "buildkite-agent" and call.words[1:3] == ("pipeline", "upload"):
            files = [word for word in call.words[3:] if not word.startswith("-")]
            yield from [posixpath.normpath(call.folder.resolve(file)) for file in files] or [""]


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
            if key := parse(StepFields, entry).key:
                yield key
            yield from _given_keys(entry)


def _barrier_rules(step: DefinedStep, kind: str, earlier: Mapping[str, Any]) -> dict[str, Any]:
    """What a wait or a block means for the steps after it, apart from their order."""
    rules = {name: value for name, value in earlier.items() if name != "continue_on_failure"}
    if is_set(step.node.data.get("continue_on_failure")):
        rules["continue_on_failure"] = "true"
    if kind in _BLOCKS:
        rules["block"] = " and ".join(map(str, step.conditions)) or "always"
    return rules


def _combinations(step: DefinedStep) -> list[DefinedStep]:
    """A step for each combination of its matrix, or itself if it has none."""
    matrix = step.node.get("matrix")
    if matrix is None:
        return [step]
    if step.shards > 1:
        cause = "Buildkite allows no parallelism with a matrix. Make the shards a dimension of it."
        raise step.node.error(cause, "parallelism")
    if not matrix.is_mapping:
        matrix = matrix.with_fields({"setup": matrix})
    setup = _dimensions(matrix, "setup")
    cells = _cells(matrix, setup).items()
    return [_filled(step, dict(zip(setup, values, strict=True)), given) for values, given in cells]


class _MatrixFields(YamlModel):
    adjustments: Entries


def _cells(matrix: Node, setup: dict[str, list[str]]) -> dict[tuple[str, ...], dict[str, Any]]:
    """The combinations that are not skipped, each with its adjustment."""
    limit = f"a matrix must have from 1 to {MAX_MATRIX_JOBS} jobs, Buildkite's limit."
    if not 1 <= math.prod(map(len, setup.values())) <= MAX_MATRIX_JOBS + MAX_SKIPPED:
        raise matrix.error(limit)
    parse(_MatrixFields, matrix)
    cells: dict[tuple[str, ...], dict[str, Any]] = {each: {} for each in product(*setup.values())}
    for adjustment in matrix.entries("adjustments"):
        given = _dimensions(adjustment, "with") if adjustment.is_mapping else {}
        if given.keys() != setup.keys() or any(len(values) != 1 for values in given.values()):
            raise matrix.wrong("adjustments", "entries whose `with` has a value a dimension")
        combination = tuple(given[name][0] for name in setup)
        cells[combination] = adjustment.data
        if is_set(parse(StepFields, adjustment).skip):
            del cells[combination]
    if not cells:
        raise matrix.error("every combination of the matrix is skipped. Skip the step instead.")
    if len(cells) > MAX_MATRIX_JOBS:
        raise matrix.error(limit)
    return cells


def _dimensions(node: Node, name: str) -> dict[str, list[str]]:
    """A matrix of one dimension gives it no name."""
    given = node.data.get(name)
    named = given if isinstance(given, dict) else {"": given}
    dimensions = {dimension: as_list(values) for dimension, values in named.items()}
    if not all(isinstance(value, str) for values in dimensions.values() for value in values):
        raise node.wrong(name, "a list of values, or a list for each dimension")
    return dimensions


def _filled(step: DefinedStep, cell: dict[str, str], adjustment: dict[str, Any]) -> DefinedStep:
    def fill(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        try:
            return _PLACEHOLDER.sub(lambda found: cell[found[1] or ""], value)
        except KeyError as missing:
            raise step.node.error(f"the matrix has no dimension {missing}.", "matrix") from None

    soft_fail = adjustment.get("soft_fail")
    return replace(
        step,
        key=f"{step.key}[{','.join(cell.values())}]",
        matrix_key=step.key,
        cell=cell,
        label=fill(step.label),
        queue=fill(step.queue),
        commands=tuple(map(fill, step.commands)),
        env=mapped(fill, step.env),
        soft_fail=step.soft_fail if soft_fail is None else is_set(soft_fail),
        other_fields=mapped(fill, step.other_fields),
    )
