"""A plain Buildkite pipeline.yml."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from explorer.core.names import MAX_SHARDS, display, key_from_label
from explorer.definitions.conditions import Condition, conditions_of
from explorer.definitions.definition import MAX_STEPS, DefinedStep, Definition, linked
from explorer.definitions.trees import Tree
from explorer.definitions.yaml_fields import Fields, as_flag, as_list, plain

DEFAULT_QUEUE = "default"
MAX_COMBINATIONS = 1_000

_KEYS = ("key", "identifier", "id")
_GATES = ("wait", "waiter", "block", "manual", "input", "trigger")
_PLACEHOLDER = re.compile(r"\{\{ *matrix(?:\.([\w-]+))? *\}\}")
_KNOWN = frozenset((
    *_KEYS, "label", "name", "command", "commands", "agents", "depends_on", "parallelism", "matrix",
    "env", "soft_fail", "timeout_in_minutes", "concurrency", "skip", "branches", "if", "if_changed",
))  # fmt: skip


def read(name: str, tree: Tree, text: str, top: Fields) -> Definition:
    reader = _Reader(_queue(top) or DEFAULT_QUEUE, plain(top.table("env")))
    reader.taken.update(_given_keys(top))
    reader.sequence(top, _Scope())
    return Definition(name, "buildkite", *linked(reader.steps), tree, {top.file: text})


@dataclass(frozen=True)
class _Scope:
    """What a group hands down to its steps."""

    group: str = ""
    needs: tuple[str, ...] = ()
    depends_on: tuple[str, ...] = ()
    waits: int = 0
    conditions: tuple[Condition, ...] = ()


@dataclass
class _Reader:
    queue: str
    env: dict[str, Any]
    steps: list[DefinedStep] = field(default_factory=list)
    taken: Counter[str] = field(default_factory=Counter)

    def sequence(self, parent: Fields, scope: _Scope) -> list[str]:
        """Read a list of steps. Gives the keys that whatever follows the list must wait for."""
        barrier: list[str] = []  # the latest wait or block
        since: list[str] = []
        waits = 0
        for entry in parent.entries("steps"):
            fields, kind = _kind(entry, parent)
            # With depends_on, even an empty one, a step no longer waits for a wait or a block.
            is_free = "depends_on" in fields
            is_barrier = kind in ("wait", "waiter", "block", "manual")
            before = barrier + since if is_barrier else barrier
            implied = [] if is_free else before
            written = _depends_on(fields)
            inner = _Scope(
                scope.group,
                (*scope.needs, *written, *implied),
                (*scope.depends_on, *written),
                scope.waits + (0 if is_free else waits),
                (*scope.conditions, *conditions_of(fields)),
            )
            if kind == "command":
                since += self._command(fields, inner)
                continue
            gate = self._gate(fields, kind, inner)
            if is_barrier and not is_free:
                barrier, since, waits = [gate], [], waits + 1
            elif is_barrier:
                barrier, waits = [*barrier, gate], waits + 1
            else:
                since.append(gate)
        return barrier + since

    def _gate(self, fields: Fields, kind: str, scope: _Scope) -> str:
        """A wait, a block, or the end of a group; a trigger step takes no machine here."""
        titled = fields.values.get(kind)
        label = titled if isinstance(titled, str) else fields.text("label", "name") or kind
        step = self._base(fields, label, f"({kind})", scope)
        if kind == "group":
            members = self.sequence(fields, replace(scope, group=label))
            step = replace(step, needs=(*step.needs, *members), conditions=())
        is_manual = kind in ("block", "manual", "input")
        self.steps.append(replace(step, kind="block" if is_manual else "wait"))
        return step.key

    def _base(self, fields: Fields, label: str, default_key: str, scope: _Scope) -> DefinedStep:
        key = fields.text(*_KEYS)
        while not key:
            self.taken[default_key] += 1
            count = self.taken[default_key]
            key = default_key if count == 1 else f"{default_key}-{count}"
            key = "" if count > 1 and key in self.taken else key
            self.taken[key] += count > 1
        return DefinedStep(
            key,
            label,
            fields.file,
            fields.line,
            group=scope.group,
            depends_on=scope.depends_on,
            depends_line=fields.line_of("depends_on"),
            needs=scope.needs,
            waits=scope.waits,
            conditions=scope.conditions,
        )

    def _command(self, fields: Fields, scope: _Scope) -> list[str]:
        commands = fields.texts("commands", "command")
        label = fields.text("label", "name") or "".join(commands[:1]).split("\n")[0]
        label = label or fields.text(*_KEYS) or "command"
        minutes = fields.count("timeout_in_minutes", least=0)
        soft_fail = fields.values.get("soft_fail")
        default_key = key_from_label(display(_PLACEHOLDER.sub("", label)) or "matrix")
        step = replace(
            self._base(fields, label, default_key, scope),
            queue=_queue(fields) or self.queue,
            shards=fields.count("parallelism", MAX_SHARDS) or 1,
            commands=commands,
            env=self.env | plain(fields.table("env")),
            soft_fail=bool(soft_fail) and as_flag(soft_fail) is not False,
            timeout_seconds=minutes * 60 if minutes else None,
            concurrency=fields.count("concurrency"),
            unknown=fields.besides(_KNOWN),
        )
        made = [_filled(step, values, fields) for values in _combinations(fields)] or [step]
        self.steps += made
        if len(self.steps) > MAX_STEPS:
            raise fields.error(f"more than {MAX_STEPS:,} steps, which is the limit.")
        return [step.key]


def _kind(entry: Any, parent: Fields) -> tuple[Fields, str]:
    if entry in _GATES:
        return Fields(parent.file, parent.line_of("steps")), entry
    if not isinstance(entry, Fields):
        got = repr(plain(entry))[:60]
        raise parent.error(f'a step must be a mapping or "wait"; got {got}.', "steps")
    kinds = (kind for kind in ("group", *_GATES) if kind in entry or entry.text("type") == kind)
    kind = next(kinds, "group" if "steps" in entry else "command")
    nested = entry.values.get(kind)  # the older form: `- wait: {key: ...}`
    if isinstance(nested, Fields):
        entry = Fields(entry.file, entry.line, entry.values | {kind: None}).under(nested)
    return entry, kind


def _given_keys(parent: Fields) -> Iterator[str]:
    for entry in parent.entries("steps"):
        if isinstance(entry, Fields):
            yield entry.text(*_KEYS)
            yield from _given_keys(entry)


def _depends_on(fields: Fields) -> tuple[str, ...]:
    entries = as_list(fields.values.get("depends_on"))
    keys = [entry.text("step") if isinstance(entry, Fields) else entry for entry in entries]
    if not all(key and isinstance(key, str) for key in keys):
        raise fields.wrong("depends_on", "keys, or mappings with a step")
    return tuple(keys)


def _queue(fields: Fields) -> str:
    if isinstance(agents := fields.values.get("agents"), Fields):
        return agents.text("queue")
    rules = [rule.partition("=") for rule in fields.texts("agents")]
    if not all(equals for _, equals, _ in rules):
        raise fields.wrong("agents", "a mapping, or a list such as [queue=gpu]")
    return next((value.strip() for name, _, value in rules if name.strip() == "queue"), "")


def _combinations(fields: Fields) -> list[dict[str, str]]:
    """The values of each job of a matrix. A matrix of one dimension calls it ""."""
    matrix = fields.values.get("matrix")
    if matrix is None:
        return []
    if not isinstance(matrix, Fields):
        matrix = Fields(fields.file, fields.line_of("matrix"), {"setup": matrix})
    setup = _dimensions(matrix, "setup")
    if not 1 <= math.prod(map(len, setup.values())) <= MAX_COMBINATIONS:
        raise matrix.error(f"a matrix must have from 1 to {MAX_COMBINATIONS:,} combinations.")
    kept = dict.fromkeys(product(*setup.values()), True)
    for adjustment in matrix.entries("adjustments"):
        given = _dimensions(adjustment, "with") if isinstance(adjustment, Fields) else {}
        if given.keys() != setup.keys() or any(len(values) != 1 for values in given.values()):
            raise matrix.wrong("adjustments", "entries whose `with` has a value a dimension")
        skip = adjustment.text("skip")
        kept[tuple(given[name][0] for name in setup)] = not skip or as_flag(skip) is False
    if not any(kept.values()):
        raise matrix.error("every combination of the matrix is skipped. Skip the step instead.")
    return [dict(zip(setup, values, strict=True)) for values, runs in kept.items() if runs]


def _dimensions(fields: Fields, key: str) -> dict[str, list[str]]:
    given = fields.values.get(key)
    named = given.values if isinstance(given, Fields) else {"": given}
    dimensions = {name: as_list(values) for name, values in named.items()}
    if not all(isinstance(value, str) for values in dimensions.values() for value in values):
        raise fields.wrong(key, "a list of values, or a list for each dimension")
    return dimensions


def _filled(step: DefinedStep, values: dict[str, str], fields: Fields) -> DefinedStep:
    def fill(text: str) -> str:
        try:
            return _PLACEHOLDER.sub(lambda found: values[found[1] or ""], text)
        except KeyError as missing:
            raise fields.error(f"the matrix has no dimension {missing}.", "matrix") from None

    return replace(
        step,
        key=f"{step.key}[{','.join(values.values())}]",
        matrix_key=step.key,
        label=fill(step.label),
        queue=fill(step.queue),
        commands=tuple(map(fill, step.commands)),
        env={name: fill(v) if isinstance(v, str) else v for name, v in step.env.items()},
    )
