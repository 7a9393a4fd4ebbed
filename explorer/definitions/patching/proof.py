"""The proof of a patch: read back, it differs from the original by what was asked and no more.

Each check gives its flaws.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import product
from typing import NamedTuple

from explorer.core import globs
from explorer.definitions.behaviour import Act
from explorer.definitions.definition import DefinedStep, Definition
from explorer.definitions.patching.edits import Edit, UnsafeEditError, is_on, occasion_of
from explorer.definitions.patching.reading import NOT_DONE, Pair, Reading, Side, ancestors, family
from explorer.definitions.patching.shard_proof import shard_flaws
from explorer.definitions.runner_calls import workers_of
from explorer.definitions.trees import Tree
from explorer.definitions.trigger import OTHER_BRANCH, PULL_REQUEST, TAGS, USUAL, Trigger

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
        yield from (f'"{pair.old.name}" {flaw}' for flaw in _trigger_flaws(reading, pair, trigger))
    for pair in reading.pairs:
        yield from (f'"{pair.old.name}" would {flaw}' for flaw in _settings(reading, pair))
        yield from shard_flaws(pair, reading.tree) if pair.edit.shards else _work(reading, pair)
    yield from _order(reading)
    yield from _artifact_flaws(reading)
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


def _trigger_flaws(reading: Reading, pair: Pair, trigger: Trigger) -> Iterator[str]:
    """The trigger runs the step if it should, on its queue, and cancels it as it should."""
    was = reading.old.verdicts[trigger][pair.old.key]
    now = reading.new.verdicts[trigger][pair.new.key]
    where = f"on {trigger.event_name}" + "".join(f" that changes {f}" for f in trigger.changed)
    if _should_run(reading, pair, trigger) not in (None, now.runs):
        yield f"would {'run' if now.runs else 'not run'} {where}"
    if now.runs and not was.runs and pair.before.deploys:
        yield f"deploys, and would start to run {where}"
    is_duplicate = was.runs and not now.runs and reading.key == "skip_duplicates"
    if is_duplicate and not reading.old.runs_on(pair.old, PULL_REQUEST):
        yield f"runs {where} but on no pull request, so it is no duplicate"
    if was.runs and now.runs:
        if not pair.edit.key and was.is_certain != now.is_certain:
            yield f"might not run as it does now {where}"
        if not trigger.changed:
            yield from _queue(pair, trigger)
            yield from _cancelling(reading, pair, trigger)


def _should_run(reading: Reading, pair: Pair, trigger: Trigger) -> bool | None:
    """None where the scenario leaves that open."""
    edit, step, occasion = pair.edit, pair.old, occasion_of(trigger)
    ran = reading.old.runs(step, trigger)
    match edit.key:
        case "remove_on":
            return ran and not is_on(trigger, edit.on)
        case "skip_drafts" if trigger.draft:
            return not edit.skip_drafts and reading.old.runs(step, replace(trigger, draft=False))
        case "skip_duplicates" if occasion == "other_branch":
            if not edit.skip_duplicates:
                return ran or None
            if trigger.branch == OTHER_BRANCH or not ran:
                return False
            # A branch that a file names may have no pull request, so a deploy from it stays.
            return pair.before.deploys or None
        case "paths" if trigger.changed:
            return _passes_filter(reading, step, trigger)
        case "only_on" if occasion:
            if occasion not in edit.only_on or reading.old.runs_on(step, occasion):
                return ran and occasion in edit.only_on
            is_usual = replace(trigger, default_branch=None) in USUAL
            return (is_usual and not edit.pipeline) or None
    # A step that starts on a new occasion takes those that it needs with it.
    starting = (other for each in reading.edits if occasion in each.only_on for other in each.steps)
    if any(step.key in reading.old.waits[other.key] for other in starting):
        return ran or None
    return ran


def _passes_filter(reading: Reading, step: DefinedStep, trigger: Trigger) -> bool | None:
    old, edit, plain = reading.old, reading.edit(step), replace(trigger, changed=())
    is_change = trigger.kind in (PULL_REQUEST, "push") and TAGS not in (trigger.branch or "")
    if not is_change and not old.definition.pipelines:
        return None  # Buildkite filters every build, by its last commit if need be
    if not is_change or not is_on(trigger, edit.on) or not old.runs(step, plain):
        return old.runs(step, trigger) or (None if old.runs(step, plain) else False)
    # The filter replaces the pipeline's or the step's, and the other of the two stays.
    gating = old.definition.rules.gating(step.key, plain)
    other = gating.paths if edit.pipeline else gating.pipeline_paths
    if other is None:
        return None
    return all(globs.matches(each or ("**",), trigger.changed[0]) for each in (edit.paths, other))


def _queue(pair: Pair, trigger: Trigger) -> Iterator[str]:
    edit, wanted = pair.edit, pair.before.queues(trigger)
    if edit.queue and is_on(trigger, edit.on):
        labels = ",".join(sorted(edit.queue.lower().split(",")))
        wanted = frozenset(labels if edit.from_queue in (None, each) else each for each in wanted)
    if (found := pair.after.queues(trigger)) != wanted:
        yield f"would run on {' or '.join(sorted(found))}"


def _cancelling(reading: Reading, pair: Pair, trigger: Trigger) -> Iterator[str]:
    was = reading.old.definition.rules.gating(pair.old.key, trigger).cancels
    now = reading.new.definition.rules.gating(pair.new.key, trigger).cancels
    is_cancelled = now in ("superseded", "duplicates")
    if pair.edit.key != "cancel_superseded":
        if was != now:
            yield "would be held or cancelled differently by newer builds"
    elif was != now and pair.before.deploys:
        yield f"deploys on {trigger.event_name}, and must not be cut short or overlap"
    elif was != now and is_cancelled and occasion_of(trigger) not in (PULL_REQUEST, "other_branch"):
        yield f"would be cancelled on {trigger.event_name}"
    elif trigger.kind == PULL_REQUEST and is_cancelled != pair.edit.cancel_superseded:
        yield "has a concurrency group that is not one for each pull request"


class _Upload(NamedTuple):
    step: DefinedStep
    name: str  # "*" where the service tells artifacts apart by their job


def _artifact_flaws(reading: Reading) -> Iterator[str]:
    """Each artifact is uploaded once, and still meets those that download it."""
    old, new = reading.old, reading.new
    had, has = _uploads(old), _uploads(new)
    clashed = {reading.became.get(each.step) for each in _clashes(had)}
    for each in _clashes(has):
        if each.step not in clashed:
            yield f'the artifact "{each.name}" would be uploaded twice'
    if had:
        for file, pattern in old.definition.dialect.patcher.outside_downloads(old.definition):
            yield from (f"{file} downloads {lost}" for lost in _lost(reading, pattern, had, has))
    gone = sorted({each.name for each in had} - {each.name for each in has})
    for _, was, now, _, after in reading.pairs:
        caches = {act.cache for act in after.acts if act.cache}
        if caches and (caches & _caches_before(old, was)) - _caches_before(new, now):
            yield f'"{was.name}" would no longer wait for the job that saves its cache'
        for pattern in sorted({act.downloads for act in after.acts if act.downloads}):
            for on in (trigger for trigger in reading.triggers if new.runs(now, trigger)):
                were = [u for u in had if u.step.key in old.waits[was.key] and old.runs(u.step, on)]
                are = [u for u in has if u.step.key in new.waits[now.key] and new.runs(u.step, on)]
                for lost in _lost(reading, pattern, were, are):
                    yield f'"{was.name}" downloads {lost}'
            for name in gone:  # each is unpacked into a folder of its name
                if fnmatchcase(name, pattern) and any(f"{name}/" in a.text for a in after.acts):
                    yield f'"{was.name}" reads the artifact "{name}", which would be gone'


def _uploads(side: Side) -> list[_Upload]:
    return [_Upload(s, a.uploads) for s in side.jobs for a in side.behaviour(s).acts if a.uploads]


def _caches_before(side: Side, step: DefinedStep) -> set[str]:
    """Those of the steps that it waits for."""
    earlier = (side.definition.steps[key] for key in side.waits[step.key])
    return {act.cache for each in earlier for act in side.behaviour(each).acts}


def _clashes(uploads: Sequence[_Upload]) -> list[_Upload]:
    counts = Counter((step.workflow, name) for step, name in uploads if name != "*")
    return [each for each in uploads if counts[each.step.workflow, each.name] > 1]


def _lost(
    reading: Reading, pattern: str, before: Sequence[_Upload], after: Sequence[_Upload]
) -> Iterator[str]:
    """What one download can no longer count on. A pattern may lose a shard or a cell."""
    sources = {family(step) for step, name in after if fnmatchcase(name, pattern)}
    for step, name in (each for each in before if fnmatchcase(each.name, pattern)):
        heir, what = reading.became.get(step, step), "an artifact" if name == "*" else f'"{name}"'
        if family(heir) not in sources:
            yield f'{what} from "{step.name}", which it would no longer find. Change that first'
        elif heir.shards > step.shards == 1:
            yield f'{what} from "{step.name}", of which each shard would make only a part'
