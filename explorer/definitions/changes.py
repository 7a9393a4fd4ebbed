"""Two definitions, compared key by key under one trigger or the standard set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from explorer.definitions import coverage
from explorer.definitions.definition import DefinedStep, Definition, clean
from explorer.definitions.renames import successors
from explorer.definitions.selection import running
from explorer.definitions.trigger import Trigger

MAX_PATH_TRIGGERS = 100

NIGHTLY = Trigger(nightly=True)


@dataclass(frozen=True)
class StepDiff:
    kind: Literal["added", "removed", "changed"]
    old: DefinedStep | None
    new: DefinedStep | None
    fields: Mapping[str, tuple[Any, Any]]  # before and after

    @property
    def step(self) -> DefinedStep:
        return next(step for step in (self.new, self.old) if step)


@dataclass(frozen=True)
class TriggerDiff:
    """The keys that one trigger runs on each side."""

    trigger: Trigger
    before: set[str]
    after: set[str]
    started: list[str]
    stopped: list[str]  # by old key


@dataclass(frozen=True)
class DefinitionDiff:
    old: Definition
    new: Definition
    became: Mapping[str, str]
    changes: Sequence[StepDiff]
    elsewhere: Sequence[StepDiff]  # of steps that the given trigger runs on neither side
    standalone: Mapping[str, Mapping[str, tuple[Any, Any]]]  # unchanged, but for these fields
    settings: Mapping[str, tuple[Any, Any]]
    selections: Sequence[TriggerDiff]  # the first is the one to price
    losses: Sequence[coverage.Loss]


def compare(old: Definition, new: Definition, trigger: Trigger | None = None) -> DefinitionDiff:
    became = successors(old.jobs, new.jobs)
    was = {after: before for before, after in became.items()}
    differing = {
        key: _differences(old.jobs[was[key]], new.jobs[key], became, old.rules.mirror_paths)
        for key in was
    }
    standalone = {}
    for key, fields in differing.items():
        if old.jobs[was[key]].mirror_of and not new.jobs[key].mirror_of:
            standalone[key] = {
                name: fields.pop(name)
                for name in old.jobs[was[key]].generated_fields
                if name in fields
            }

    def selection(each: Trigger) -> TriggerDiff:
        only = [*each.only, *(to[key] for key in each.only for to in (was, became) if key in to)]
        before, after = (running(side, replace(each, only=tuple(only))) for side in (old, new))
        started = [key for key in new.jobs if key in after and was.get(key) not in before]
        stopped = [key for key in old.jobs if key in before and became.get(key) not in after]
        return TriggerDiff(each, before, after, started, stopped)

    touched = [step for key, step in old.jobs.items() if differing.get(became.get(key, ""), True)]
    touched += [step for key, step in new.jobs.items() if differing.get(key, True)]
    selections = [
        selection(each) for each in ([trigger] if trigger else _standard(old, new, touched))
    ]
    # A path that sets off every step or mirror moves many at once, and is reported once.
    for each in selections if trigger else selections[:2]:
        for keys, runs in (
            (each.started, True),
            ([became.get(k, "") for k in each.stopped], False),
        ):
            for key in keys:
                if key in differing:
                    differing[key].setdefault("runs", (not runs, runs))
    changes = [
        *(StepDiff("added", None, step, {}) for key, step in new.jobs.items() if key not in was),
        *(
            StepDiff("removed", step, None, {})
            for key, step in old.jobs.items()
            if key not in became
        ),
        *(
            StepDiff("changed", old.jobs[was[key]], step, differing[key])
            for key, step in new.jobs.items()
            if differing.get(key)
        ),
    ]
    before = set().union(*(each.before for each in selections))
    after = set().union(*(each.after for each in selections))

    def shows(change: StepDiff) -> bool:
        ran = change.old is not None and change.old.key in before
        return not trigger or ran or (change.new is not None and change.new.key in after)

    return DefinitionDiff(
        old,
        new,
        became,
        [change for change in changes if shows(change)],
        [change for change in changes if not shows(change)],
        {key: fields for key, fields in standalone.items() if not differing[key]},
        _changed_settings(old, new),
        selections,
        coverage.losses(
            [step for key, step in old.jobs.items() if key in before],
            [step for key, step in new.jobs.items() if key in after],
            became,
            (old, new),
        ),
    )


def _standard(old: Definition, new: Definition, touched: Sequence[DefinedStep]) -> list[Trigger]:
    """Nightly, run-all, what sets off mirrors, and a change to what each touched step needs."""
    paths = [*old.rules.mirror_paths, *new.rules.mirror_paths]
    paths += sorted(set(old.rules.run_all_paths()) ^ set(new.rules.run_all_paths()))
    sides: dict[str, list[set[str]]] = {}
    for step in touched:
        sides.setdefault(step.key, []).append(set(step.example_paths()))
    paths += sorted(path for each in sides.values() for path in each[0] ^ each[-1])
    paths += [path for step in touched for path in step.example_paths()]
    kept = list(dict.fromkeys(filter(None, paths)))[:MAX_PATH_TRIGGERS]
    return [NIGHTLY, Trigger(run_all=True), *(Trigger(changed=(path,)) for path in kept)]


def _differences(
    old: DefinedStep, new: DefinedStep, became: Mapping[str, str], mirror_paths: Sequence[str]
) -> dict[str, tuple[Any, Any]]:
    before, after = _fields(old), _fields(new)
    before["depends_on"] = sorted(became.get(key, key) for key in old.depends_on)
    if old.mirror_of and not new.mirror_of:
        for fields in (before, after):  # a standalone step has to spell out what a mirror was given
            implied = (*mirror_paths, old.own_file, new.own_file)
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
        "working_dir": step.working_dir.path or ".",
        "env": dict(step.env),
        "triggers": sorted({*map(clean, step.paths), *map(str, step.conditions)}),
        "optional": step.optional,
        "depends_on": sorted(step.depends_on),
        "waits": step.waits,
        "soft_fail": step.soft_fail,
        "timeout_seconds": step.timeout_seconds,
        "concurrency": step.concurrency,
    }


def _changed_settings(old: Definition, new: Definition) -> dict[str, tuple[Any, Any]]:
    unset: dict[str, list[str]] = {name: [] for name in (*old.settings, *new.settings)}
    return _unequal({**unset, **old.settings}, {**unset, **new.settings})
