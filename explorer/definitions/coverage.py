"""The tests that some job ran before a change, and none runs after it."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain
from operator import attrgetter
from typing import Literal

from explorer.core.groups import grouped
from explorer.definitions.definition import DefinedStep, Definition
from explorer.definitions.reach import Gap, Reach
from explorer.definitions.targets import Target, targets
from explorer.model.prices.hardware import of_queue

_MAY_BE_SHARDED = re.compile("shard|split|partition|pytest|jest|vitest|playwright|nextest")
_WHAT_RUNS = attrgetter("commands", "working_dir", "test_actions", "queue")
_ORDER = ("lost", "cannot_tell", "lost_hardware", "deleted")


@dataclass(frozen=True)
class Loss:
    verdict: Literal["lost", "cannot_tell", "lost_hardware", "deleted"]
    target: str
    detail: str = ""
    hardware: str = ""
    steps: tuple[str, ...] = ()  # the keys that ran it


def hardware(queue: str) -> str:
    """The chip that a queue's name gives away, or else the queue."""
    return of_queue(queue).chip or queue


def targets_of(step: DefinedStep) -> list[Target]:
    found = [target for each in targets(step.commands, step.working_dir) for target in each]
    return found + [Target("opaque", action) for action in step.test_actions]


def losses(
    old: Sequence[DefinedStep],
    new: Sequence[DefinedStep],
    heirs: Mapping[DefinedStep, DefinedStep],
    definitions: tuple[Definition, Definition],
) -> list[Loss]:
    """From the steps that run before and after. `heirs` gives what an old step became."""
    running = set(new)
    kept = (step for step in old if heirs.get(step) in running)
    same = {step: heirs[step] for step in kept if _WHAT_RUNS(step) == _WHAT_RUNS(heirs[step])}
    tree = definitions[1].tree
    on_kind = grouped((hardware(step.queue), target) for step in new for target in targets_of(step))
    kinds = {kind: Reach(found, tree) for kind, found in on_kind.items()}
    gaps = cache(Reach(chain(*on_kind.values()), tree).gaps)
    unread = _unread(old, new, heirs)
    found: list[tuple[Loss, str]] = []
    for step in (step for step in old if step not in same):
        for target in targets_of(step):
            lost = [_judged(gap, unread[step], definitions) for gap in gaps(target)]
            if not lost and target.kind != "opaque":
                lost = list(_hardware_losses(target, hardware(step.queue), kinds))
            found += [(loss, step.key) for loss in lost]
    was = {after: before for before, after in heirs.items()}
    sides = _beside_an_edit(old, new, same)
    before, after = map(_missing_shards, sides, definitions)
    for run, (missing, steps) in after.items():
        if run not in before or before[run][0] != missing:
            found += [(Loss("lost", f"{missing} of {run[0]}"), was.get(s, s).key) for s in steps]
    told = (replace(loss, steps=(*dict.fromkeys(keys),)) for loss, keys in grouped(found).items())
    return sorted(told, key=lambda loss: (_ORDER.index(loss.verdict), loss.target))


def _beside_an_edit(
    old: Sequence[DefinedStep], new: Sequence[DefinedStep], same: Mapping[DefinedStep, DefinedStep]
) -> Iterator[list[DefinedStep]]:
    """Each side's steps that differ, and those that test the same and may hold other shards."""
    untouched = set()
    for step, heir in same.items():
        if (heir.node.data, heir.env) == (step.node.data, step.env):
            untouched |= {step, heir}
    tested = {target for s in (*old, *new) if s not in untouched for target in targets_of(s)}
    for side in (old, new):
        yield [s for s in side if s not in untouched or tested.intersection(targets_of(s))]


def _missing_shards(
    steps: Sequence[DefinedStep], definition: Definition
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


def _unread(
    old: Sequence[DefinedStep], new: Sequence[DefinedStep], heirs: Mapping[DefinedStep, DefinedStep]
) -> dict[DefinedStep, Target | None]:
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


def _judged(gap: Gap, unread: Target | None, definitions: tuple[Definition, Definition]) -> Loss:
    target = gap.target
    name, file = str(target), target.path.partition("::")[0]
    if target.kind in ("pytest", "script") and file and _is_deleted(file, *definitions):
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
