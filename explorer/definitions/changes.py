"""Two definitions, compared key by key under one trigger or the standard set."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from explorer.definitions import coverage
from explorer.definitions.conditions import Trigger, example_of
from explorer.definitions.definition import DefinedStep, Definition
from explorer.definitions.renames import successors
from explorer.definitions.selection import ROCM_BASE, Selector, clean
from explorer.definitions.shell import DEFAULT_DIR

MAX_PATH_TRIGGERS = 100

NIGHTLY = Trigger(nightly=True)

# A mirror takes these from the generator, not from the YAML, so its standalone twin may differ.
_MIRROR_DEFAULTS = ("label", "timeout_seconds", "depends_on", "num_devices")


@dataclass(frozen=True)
class Change:
    kind: Literal["added", "removed", "changed"]
    old: DefinedStep | None
    new: DefinedStep | None
    fields: Mapping[str, tuple[Any, Any]]  # before and after

    @property
    def step(self) -> DefinedStep:
        return next(step for step in (self.new, self.old) if step)


@dataclass(frozen=True)
class Outcome:
    """The keys that one trigger runs on each side."""

    trigger: Trigger
    before: set[str]
    after: set[str]
    started: list[str]
    stopped: list[str]  # by old key


@dataclass(frozen=True)
class Comparison:
    old: Definition
    new: Definition
    became: Mapping[str, str]
    changes: Sequence[Change]
    elsewhere: Sequence[Change]  # of steps that the given trigger runs on neither side
    standalone: Mapping[str, Mapping[str, tuple[Any, Any]]]  # unchanged, but for these fields
    settings: Mapping[str, tuple[Any, Any]]
    outcomes: Sequence[Outcome]  # the first is the one to price
    losses: Sequence[coverage.Loss]


def compare(old: Definition, new: Definition, trigger: Trigger | None = None) -> Comparison:
    became = successors(old.jobs, new.jobs)
    sides = Selector(old), Selector(new)
    was = {after: before for before, after in became.items()}
    differing = {key: _differences(old.jobs[was[key]], new.jobs[key], became) for key in was}
    standalone = {}
    for key, fields in differing.items():
        if old.jobs[was[key]].mirror_of and not new.jobs[key].mirror_of:
            standalone[key] = {
                name: fields.pop(name) for name in _MIRROR_DEFAULTS if name in fields
            }

    def outcome(each: Trigger) -> Outcome:
        only = [*each.only, *(to[key] for key in each.only for to in (was, became) if key in to)]
        before, after = (side.running(replace(each, only=tuple(only))) for side in sides)
        started = [key for key in new.jobs if key in after and was.get(key) not in before]
        stopped = [key for key in old.jobs if key in before and became.get(key) not in after]
        return Outcome(each, before, after, started, stopped)

    touched = [step for key, step in old.jobs.items() if differing.get(became.get(key, ""), True)]
    touched += [step for key, step in new.jobs.items() if differing.get(key, True)]
    outcomes = [outcome(each) for each in ([trigger] if trigger else _standard(old, new, touched))]
    # A run-all pattern or the ROCm base moves many steps at once, and is reported once.
    for each in outcomes if trigger else outcomes[:2]:
        for keys, runs in (
            (each.started, True),
            ([became.get(k, "") for k in each.stopped], False),
        ):
            for key in keys:
                if key in differing:
                    differing[key].setdefault("runs", (not runs, runs))
    changes = [
        *(Change("added", None, step, {}) for key, step in new.jobs.items() if key not in was),
        *(Change("removed", step, None, {}) for key, step in old.jobs.items() if key not in became),
        *(
            Change("changed", old.jobs[was[key]], step, differing[key])
            for key, step in new.jobs.items()
            if differing.get(key)
        ),
    ]
    before = set().union(*(each.before for each in outcomes))
    after = set().union(*(each.after for each in outcomes))

    def shows(change: Change) -> bool:
        ran = change.old is not None and change.old.key in before
        return not trigger or ran or (change.new is not None and change.new.key in after)

    return Comparison(
        old,
        new,
        became,
        [change for change in changes if shows(change)],
        [change for change in changes if not shows(change)],
        {key: fields for key, fields in standalone.items() if not differing[key]},
        _unequal(_settings(old), _settings(new)),
        outcomes,
        coverage.losses(
            [step for key, step in old.jobs.items() if key in before],
            [step for key, step in new.jobs.items() if key in after],
            became,
            (old.tree, new.tree),
        ),
    )


def own_paths(step: DefinedStep) -> Iterator[str]:
    """A path for each of the step's ways to be set off by a change."""
    yield from (clean(path) for path in step.paths if path[0] != "!")
    for condition in step.conditions:
        if condition.field == "if_changed":
            yield from map(example_of, condition.values)


def pattern_paths(definition: Definition) -> Iterator[str]:
    """A path for each run-all pattern that is plain enough to give one."""
    for pattern in (*definition.run_all, *definition.run_all_except):
        path = re.sub(r"\.[*+]", "x", pattern.pattern.strip("^$")).replace("\\", "")
        if pattern.match(path):
            yield path


def _standard(old: Definition, new: Definition, touched: Sequence[DefinedStep]) -> list[Trigger]:
    """Nightly, run-all, the ROCm base image, and a change to what each touched step depends on."""
    steps = [*old.jobs.values(), *new.jobs.values()]
    paths = [ROCM_BASE] if any(step.mirror_of for step in steps) else []
    paths += sorted(set(pattern_paths(old)) ^ set(pattern_paths(new)))
    sides: dict[str, list[set[str]]] = {}
    for step in touched:
        sides.setdefault(step.key, []).append(set(own_paths(step)))
    paths += sorted(path for each in sides.values() for path in each[0] ^ each[-1])
    paths += [path for step in touched for path in own_paths(step)]
    kept = list(dict.fromkeys(filter(None, paths)))[:MAX_PATH_TRIGGERS]
    return [NIGHTLY, Trigger(run_all=True), *(Trigger(changed=(path,)) for path in kept)]


def _differences(
    old: DefinedStep, new: DefinedStep, became: Mapping[str, str]
) -> dict[str, tuple[Any, Any]]:
    before, after = _fields(old), _fields(new)
    before["depends_on"] = sorted(became.get(key, key) for key in old.depends_on)
    if old.mirror_of and not new.mirror_of:
        for fields in (before, after):  # a standalone step has to spell out what a mirror was given
            implied = (ROCM_BASE, old.own_file, new.own_file)
            fields["triggers"] = [path for path in fields["triggers"] if path not in implied]
    return _unequal(before, after)


def _unequal(before: dict[str, Any], after: dict[str, Any]) -> dict[str, tuple[Any, Any]]:
    return {name: (value, after[name]) for name, value in before.items() if value != after[name]}


def _fields(step: DefinedStep) -> dict[str, Any]:
    return {
        "key": step.key,
        "label": step.name,
        "queue": step.queue,
        "num_devices": step.devices or 1,
        "num_nodes": step.nodes or 1,
        "shards": step.shards,
        "automatic_shard": step.automatic_shard,
        "commands": list(step.commands),
        "working_dir": DEFAULT_DIR if step.working_dir is None else step.working_dir or ".",
        "env": dict(step.env),
        "triggers": sorted({*map(clean, step.paths), *map(str, step.conditions)}),
        "optional": step.optional,
        "depends_on": sorted(step.depends_on),
        "waits": step.waits,
        "soft_fail": step.soft_fail,
        "timeout_seconds": step.timeout_seconds,
        "concurrency": step.concurrency,
    }


def _settings(definition: Definition) -> dict[str, Any]:
    return {
        "run_all_patterns": sorted(pattern.pattern for pattern in definition.run_all),
        "run_all_exclude_patterns": sorted(p.pattern for p in definition.run_all_except),
    }
