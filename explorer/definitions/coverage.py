"""The tests that some job ran before a change, and none runs after it."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain
from operator import attrgetter
from typing import Literal, get_args

from explorer.core.groups import grouped
from explorer.definitions.changes import DefinitionDiff
from explorer.definitions.definition import DefinedStep, Definition
from explorer.definitions.reach import Gap, Reach
from explorer.definitions.targets import Target, targets
from explorer.model.prices.hardware import of_queue

_MAY_BE_SHARDED = re.compile("shard|split|partition|pytest|jest|vitest|playwright|nextest")
_WHAT_RUNS = attrgetter("commands", "working_dir", "test_actions", "queue")

_Verdict = Literal["lost", "cannot_tell", "lost_hardware", "deleted"]  # the gravest first
_Steps = Sequence[DefinedStep]
_Heirs = Mapping[DefinedStep, DefinedStep]  # what old steps became


@dataclass(frozen=True)
class Loss:
    verdict: _Verdict
    target: str
    detail: str = ""
    hardware: str = ""
    steps: tuple[str, ...] = ()  # the keys that ran it


def _hardware(queue: str) -> str:
    """The chip that a queue's name gives away, or else the queue."""
    return of_queue(queue).chip or queue


def targets_of(step: DefinedStep) -> list[Target]:
    found = [target for each in targets(step.commands, step.working_dir) for target in each]
    return found + [Target("opaque", action) for action in step.test_actions]


def losses(diff: DefinitionDiff) -> list[Loss]:
    """From the steps that any of its triggers runs, before and after."""
    ran = set().union(*(each.before for each in diff.selections))
    runs = set().union(*(each.after for each in diff.selections))
    old = [step for key, step in diff.old.jobs.items() if key in ran]
    new = [step for key, step in diff.new.jobs.items() if key in runs]
    kept = ((step, heir) for step, heir in diff.kept if step.key in ran and heir.key in runs)
    same = {step: heir for step, heir in kept if _WHAT_RUNS(step) == _WHAT_RUNS(heir)}
    found = grouped([*_of_targets(diff, old, new, same), *_of_shards(diff, old, new, same)])
    told = (replace(loss, steps=tuple(dict.fromkeys(keys))) for loss, keys in found.items())
    return sorted(told, key=lambda loss: (get_args(_Verdict).index(loss.verdict), loss.target))


def _of_targets(
    diff: DefinitionDiff, old: _Steps, new: _Steps, same: _Heirs
) -> Iterator[tuple[Loss, str]]:
    on_kind = grouped((_hardware(s.queue), target) for s in new for target in targets_of(s))
    kinds = {kind: Reach(found, diff.new.tree) for kind, found in on_kind.items()}
    gaps = cache(Reach(chain(*on_kind.values()), diff.new.tree).gaps)
    unread = _unread(old, new, dict(diff.kept))
    for step in (step for step in old if step not in same):
        for target in targets_of(step):
            lost = [_judged(gap, unread[step], diff) for gap in gaps(target)]
            if not lost and target.kind != "opaque":
                lost = list(_hardware_losses(target, _hardware(step.queue), kinds))
            yield from ((loss, step.key) for loss in lost)


def _of_shards(
    diff: DefinitionDiff, old: _Steps, new: _Steps, same: _Heirs
) -> Iterator[tuple[Loss, str]]:
    """Among the steps that differ, and those that test the same and may hold other shards."""
    untouched = set()
    for step, heir in same.items():
        if (heir.node.data, heir.env) == (step.node.data, step.env):
            untouched |= {step, heir}
    tested = {target for s in (*old, *new) if s not in untouched for target in targets_of(s)}

    def near(steps: _Steps) -> _Steps:
        return [s for s in steps if s not in untouched or tested.intersection(targets_of(s))]

    before, was = _missing_shards(near(old), diff.old), {heir: step for step, heir in diff.kept}
    for run, (missing, steps) in _missing_shards(near(new), diff.new).items():
        if run not in before or before[run][0] != missing:
            yield from ((Loss("lost", f"{missing} of {run[0]}"), was.get(s, s).key) for s in steps)


def _missing_shards(
    steps: _Steps, definition: Definition
) -> dict[tuple[str, ...], tuple[str, list[DefinedStep]]]:
    """Each command whose shards do not cover their total, with what is missing and its steps."""
    found = {}
    parts = ((run, (part, step)) for step in steps for run, part in _parts(step, definition))
    for run, own in grouped(parts).items():
        ran = {part for part, _ in own}
        # Several steps may share the shards of one command, and any one whole set runs all.
        counts = Counter(total for index, total in ran if 1 <= index <= total)
        total = max(total for _, total in ran)
        if (0, 0) not in ran and not any(count == each for each, count in counts.items()):
            found[run] = f"{total - counts[total]} of {total} shards", [step for _, step in own]
    return found


def _parts(
    step: DefinedStep, definition: Definition
) -> Iterator[tuple[tuple[str, ...], tuple[int, int]]]:
    """What tells each of its test commands from others, with each shard of it that a job runs."""
    if not _MAY_BE_SHARDED.search(f"{step.commands} {step.env}") or step.is_from_history:
        return
    is_followed = False
    for act in definition.dialect.patcher.behaviour(step, definition).acts:
        env = sorted(f"{n}={v}" for n, v in act.env.items() if not re.fullmatch(r"[\d/]+", v))
        for call in act.runner_calls(definition.tree):
            is_followed |= call.part is not None
            command = re.sub(r"\S*(junit|output|report)\S*", "", call.unsplit).strip()
            yield (command, call.call.folder.path, *env), call.part or (1, 1)
    total = step.sharding.total
    if not is_followed and total and step.sharding.kind == "split":  # inside another command
        yield from (((step.name,), (index + 1, total)) for index in range(step.shards))


def _unread(old: _Steps, new: _Steps, heirs: _Heirs) -> dict[DefinedStep, Target | None]:
    """For each old step, a new command that is not understood and may have taken its tests."""
    known = {target for step in old for target in targets_of(step)}
    fresh = {
        step: target
        for step in new
        for target in targets_of(step)
        if target not in known
        and (target.kind in ("opaque", "suite") or target.path.endswith(".sh"))
    }
    kept = set(heirs.values())
    # A step that went may have become a new one, if that one's command at least says "test".
    added = (t for s, t in fresh.items() if s not in kept and "test" in "".join(t.path.split()[:3]))
    heir = next(added, None)
    return {step: fresh.get(heirs[step]) if step in heirs else heir for step in old}


def _judged(gap: Gap, unread: Target | None, diff: DefinitionDiff) -> Loss:
    target = gap.target
    name, file = str(target), target.path.partition("::")[0]
    if target.kind in ("pytest", "script") and file and _is_deleted(file, diff.old, diff.new):
        return Loss("deleted", name, "it is gone from the repository too")
    if gap.uncertainty or unread:
        return Loss("cannot_tell", name, gap.uncertainty or f"the new {unread} may run it")
    detail = f"apart from {', '.join(target.ignored)}" if target.ignored else ""
    return Loss("lost", name, detail)


def _is_deleted(path: str, old: Definition, new: Definition) -> bool:
    before, after = (side.tree.has(path) or side.tree.below(path) for side in (old, new))
    # A copy of the definitions alone lacks the other folders, and may lack its own scripts.
    top = path.split("/")[0]
    is_in_view = top != new.dialect.home.split("/")[0] and new.tree.below(top)
    return bool(before and not after and is_in_view)


def _hardware_losses(target: Target, kind: str, kinds: Mapping[str, Reach]) -> Iterator[Loss]:
    for gap in kinds.get(kind, Reach(())).gaps(target):
        detail = f"perhaps no longer on {kind}" if gap.uncertainty else f"no longer on {kind}"
        if others := [other for other, reach in kinds.items() if not reach.gaps(gap.target)]:
            detail += f"; runs on {', '.join(sorted(others))}"
        yield Loss("lost_hardware", str(gap.target), detail, kind)
