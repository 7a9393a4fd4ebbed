"""The tests that some job ran before a change, and none runs after it."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

from explorer.definitions.definition import DefinedStep
from explorer.definitions.reach import Gap, Reach
from explorer.definitions.shell import Target, targets
from explorer.definitions.trees import Tree

_CHIP = re.compile(r"(?<![a-z])(?:mi\d{3}|g?[abh]\d00)(?!\d)")
_ORDER = ("lost", "cannot_tell", "lost_hardware", "deleted")


@dataclass(frozen=True)
class Loss:
    verdict: Literal["lost", "cannot_tell", "lost_hardware", "deleted"]
    target: str
    steps: tuple[str, ...]  # the keys that ran it
    detail: str = ""
    hardware: str = ""


def hardware(queue: str) -> str:
    """The chip that a queue's name gives away, or else the queue."""
    chip = _CHIP.search(queue.lower())
    return chip[0].upper() if chip else queue


def targets_of(step: DefinedStep) -> list[Target]:
    return [target for each in targets(step.commands, step.working_dir) for target in each]


def losses(
    old: Sequence[DefinedStep],
    new: Sequence[DefinedStep],
    became: Mapping[str, str],
    trees: tuple[Tree, Tree],
) -> list[Loss]:
    """From the steps that run before and after. `became` gives an old key's new one."""
    tree = trees[1]
    on_kind: dict[str, list[Target]] = {}
    for step in new:
        on_kind.setdefault(hardware(step.queue), []).extend(targets_of(step))
    kinds = {kind: Reach(found, tree) for kind, found in on_kind.items()}
    gaps = cache(Reach((target for found in on_kind.values() for target in found), tree).gaps)
    unread = _unread(old, new, became)
    found: dict[Loss, list[str]] = {}
    for step in old:
        kind = hardware(step.queue)
        for target in targets_of(step):
            each = [_judged(gap, unread.get(step.key), trees) for gap in gaps(target)]
            if not each and target.kind != "opaque":
                each = list(_hardware_losses(target, kind, kinds))
            for loss in each:
                found.setdefault(loss, []).append(step.key)
    ordered = sorted(found, key=lambda loss: (_ORDER.index(loss.verdict), loss.target))
    return [replace(loss, steps=tuple(dict.fromkeys(found[loss]))) for loss in ordered]


def _unread(
    old: Iterable[DefinedStep], new: Iterable[DefinedStep], became: Mapping[str, str]
) -> dict[str, Target]:
    """For each old step, a new command that is not understood and may have taken its tests."""
    known = {target for step in old for target in targets_of(step)}
    fresh = {
        step.key: target
        for step in new
        for target in targets_of(step)
        if target not in known and (target.kind == "opaque" or target.path.endswith(".sh"))
    }
    kept = set(became.values())
    # A step that went may have become a new one, if that one's command at least says "test".
    added = (t for k, t in fresh.items() if k not in kept and "test" in "".join(t.path.split()[:3]))
    heir = next(added, None)
    found = {step.key: fresh.get(became[step.key]) if step.key in became else heir for step in old}
    return {key: target for key, target in found.items() if target}


def _judged(gap: Gap, unread: Target | None, trees: tuple[Tree, Tree]) -> Loss:
    target = gap.target
    name, file = str(target), target.path.partition("::")[0]
    if target.kind != "opaque" and file:
        before, after = (tree.has(file) or bool(tree.below(file)) for tree in trees)
        top = file.split("/")[0]  # absent from a copy of the definitions alone
        if before and not after and top != ".buildkite" and trees[1].below(top):
            return Loss("deleted", name, (), "it is gone from the repository too")
    if gap.doubt or unread:
        return Loss("cannot_tell", name, (), gap.doubt or f"the new {unread} may run it")
    return Loss("lost", name, (), f"apart from {', '.join(target.ignored)}" * bool(target.ignored))


def _hardware_losses(target: Target, kind: str, kinds: Mapping[str, Reach]) -> Iterator[Loss]:
    for gap in kinds.get(kind, Reach(())).gaps(target):
        others = [other for other, reach in kinds.items() if not reach.gaps(gap.target)]
        detail = f"{'perhaps ' * bool(gap.doubt)}no longer on {kind}"
        detail += f"; runs on {', '.join(sorted(others))}" * bool(others)
        yield Loss("lost_hardware", str(gap.target), (), detail, kind)
