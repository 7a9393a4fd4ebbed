"""Which jobs there are, what each runs and after what. Each check gives its flaws."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import product

from explorer.definitions.behaviour import Act
from explorer.definitions.definition import DefinedStep, Definition
from explorer.definitions.patching.edits import Edit, UnsafeEditError
from explorer.definitions.patching.proof import artifacts, shards, triggers
from explorer.definitions.patching.proof.reading import NOT_DONE, Pair, Reading, Side, ancestors
from explorer.definitions.runner_calls import workers_of
from explorer.definitions.trees import Tree

# The conditions that a gate may take away from the steps that it is asked of.
_LIFTABLE: dict[str | None, str] = {
    "skip_drafts": r"\.draft",
    "skip_duplicates": r"event_name",
    "only_on": r"event_name|github\.ref|build\.(branch|source|pull_request\.id|merge_queue)",
    "paths": r"\.outputs\.|if_changed",
}


def prove(
    old: Definition, new: Definition, edits: Sequence[Edit], default_branch: str | None
) -> dict[DefinedStep, DefinedStep]:
    """What each step has become, or `UnsafeEditError` with the first flaw."""
    reading = Reading(old, new, edits, default_branch)
    if flaw := next(_flaws(reading), None):
        raise UnsafeEditError(flaw)
    return reading.became


def _flaws(reading: Reading) -> Iterator[str]:
    """A cause comes before its effects."""
    yield from _comings_and_goings(reading)
    for pair in reading.pairs:
        for each in sorted({*pair.after.unmet_reads} - {*pair.before.unmet_reads}):
            yield f'"{pair.old.name}" would still read {each}, and get nothing'
    for trigger, pair in product(reading.triggers, reading.pairs):
        yield from (f'"{pair.old.name}" {flaw}' for flaw in triggers.flaws(reading, pair, trigger))
    for pair in reading.pairs:
        yield from (f'"{pair.old.name}" would {flaw}' for flaw in _settings(reading, pair))
        yield from shards.flaws(pair, reading.tree) if pair.edit.shards else _work(reading, pair)
    yield from _order(reading)
    yield from artifacts.flaws(reading)
    before = _groups(reading.old)
    for (workflow, group), count in _groups(reading.new).items():
        if count > max(1, before[workflow, group]):
            yield f'its jobs would share the concurrency group "{group}", and cancel each other'


def _comings_and_goings(reading: Reading) -> Iterator[str]:
    for step in reading.old.jobs:
        if step not in reading.became and reading.edit(step).key != "remove":
            yield NOT_DONE if step in reading.asked else f'"{step.name}" would go too'
    new, known = reading.new, set(reading.became.values())
    named = [name for edit in reading.edits for name in edit.names]
    extra = [step for step in new.jobs if step not in known]
    extra = [step for step in extra if any(new.runs(step, each) for each in reading.triggers)]
    if reading.key == "add":
        if len(extra) != len(named) or not all(map(new.definition.find, named)):
            yield NOT_DONE
        return
    for step in extra:
        if reading.key not in ("paths", "build_once"):
            yield NOT_DONE if step.name in named else f'it would add a job, "{step.name}"'
        if any(act.has_side_effect(reading.tree) for act in new.behaviour(step).acts):
            yield f'"{step.name}" would repeat something that has a side effect'


def _settings(reading: Reading, pair: Pair) -> Iterator[str]:
    edit, old, new, before, after = pair
    # Conditions are compared as written too, since no trigger can settle one such as `vars.X`.
    for guard in sorted(before.guards - after.guards):
        if not (edit.key in _LIFTABLE and re.search(_LIFTABLE[edit.key], guard)):
            yield f"no longer be held back by {guard}"
    if reading.key not in _LIFTABLE and not any(each.on for each in reading.edits):
        yield from (f"be held back by {guard}" for guard in sorted(after.guards - before.guards))
    if (before.settings, old.soft_fail) != (after.settings, new.soft_fail):
        yield "get other settings"
    # Merged jobs add theirs up, and a runner may have a limit of its own.
    timeout = edit.timeout or old.timeout_seconds
    if timeout != new.timeout_seconds and edit.key not in ("merge", "queue"):
        yield "not have the timeout that it should"
    cap = (edit.max_parallel or None) if edit.key == "max_parallel" else old.concurrency
    if cap != new.concurrency and reading.key not in ("shards", "cancel_superseded"):
        yield "not have the cap on parallel jobs that it should"


def _work(reading: Reading, pair: Pair) -> Iterator[str]:
    """Its jobs run the commands that they did, but for what the edit is about."""
    edit, old, was, now = pair.edit, pair.old, pair.before.acts, pair.after.acts
    if old.shards != pair.new.shards:
        yield f'"{old.name}" would run as {pair.new.shards} jobs'
    if edit.build_once:
        yield from _not_built_once(reading, pair)
        return
    if edit.workers:
        if (workers_of([act.text for act in now if act.folder]) or 1) != edit.workers:
            yield NOT_DONE
        was, now = ([_without_workers(act, reading.tree) for act in acts] for acts in (was, now))
    if edit.queue:  # commands may name their runner
        labels = {old.queue, *old.queue_choices.values(), edit.queue}
        was, now = ([_without(labels, act) for act in acts] for acts in (was, now))
    if missing := _missing(was, now):
        yield f'"{old.name}" would not run "{missing[0].title}" as it does now'
    elif len(now) > len(was) and not (edit.merge or reading.key == "paths"):
        yield f'"{old.name}" would also run "{_missing(now, was)[0].title}"'


def _missing(acts: Sequence[Act], others: Sequence[Act]) -> list[Act]:
    """Those that `others` lacks, or has in another order."""

    def essence(act: Act) -> tuple[object, ...]:
        return act.text.strip(), act.folder, act.settings, act.env

    remaining, found = list(map(essence, others)), []
    for act in acts:
        if essence(act) in remaining:
            del remaining[: remaining.index(essence(act)) + 1]
        else:
            found.append(act)
    return found


def _not_built_once(reading: Reading, pair: Pair) -> Iterator[str]:
    old, new = reading.old.definition, reading.new.definition
    made = [new.jobs[key] for key in pair.new.needs if key not in old.steps]
    built = [act for step in made for act in reading.new.behaviour(step).acts]
    for was, now in zip(pair.before.jobs, pair.after.jobs, strict=True):
        moved = _missing(was.acts, now.acts)
        if len(moved) != 1:
            yield NOT_DONE
        elif _missing(was.acts[: was.acts.index(moved[0]) + 1], built):
            yield f'"{pair.edit.build_once}" or a step before it differs among its jobs'


def _without(labels: Iterable[str], act: Act) -> Act:
    named = re.compile("|".join(map(re.escape, sorted(labels, key=len, reverse=True))), re.I)
    env = {name: named.sub("", value) for name, value in act.env.items()}
    return replace(act, text=named.sub("", act.text), env=env)


def _without_workers(act: Act, tree: Tree) -> Act:
    text = act.script
    for call in act.runner_calls(tree):
        text = text.replace(call.text, call.serial)
    return replace(act, text=text)


def _order(reading: Reading) -> Iterator[str]:
    # What is gone, and a wait, stays in the graph under a key that no new step has.
    keys = {key: f"\0{key}" for key in reading.old.definition.steps}
    keys |= {old.key: new.key for old, new in reading.became.items()}
    graph: dict[str, set[str]] = {}
    for step in reading.old.definition.steps.values():
        edit, own = reading.edit(step), keys[step.key]
        needs = [need.key for need in edit.needs] if edit.key == "needs" else step.needs
        graph.setdefault(own, set()).update({keys[need] for need in needs} - {own})
    wanted, found = ancestors(graph), reading.new.waits
    names = {new.key: old.name for old, new in reading.became.items()}
    for key, name in names.items():
        for other in sorted((wanted[key] - found[key]) & names.keys()):
            yield f'"{name}" would no longer wait for "{names[other]}"'
        if reading.key != "paths":  # which waits for the job that has the filter
            for other in sorted((found[key] - wanted[key]) & names.keys()):
                yield f'"{name}" would wait for "{names[other]}"'


def _groups(side: Side) -> Counter[tuple[str, str]]:
    """The jobs in each concurrency group of each workflow."""
    jobs = ((step.workflow, job) for step in side.jobs for job in side.behaviour(step).jobs)
    return Counter((workflow, job.group) for workflow, job in jobs if job.group)
