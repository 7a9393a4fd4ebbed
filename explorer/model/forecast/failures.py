"""A step does not run after one that it needs has failed, so a change of needs moves work."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from explorer.model.arrays import Mask
from explorer.model.forecast import gates
from explorer.model.forecast.history import History
from explorer.model.forecast.month import Month


def followed(
    history: History, old: Month, new: Month, tolerant: Collection[str], gated: str | None = None
) -> Month:
    """The `new` month, with the steps that failures no longer keep out, and less those they do.

    `tolerant` steps run whatever has failed, as do those that were seen to. After a gate, only the
    builds that lost the `gated` step tell how often the others run.
    """
    old, reached = replace(old, builds=new.builds), set[str]()
    for step, needs in new.needs.items():
        is_as_before = (n not in reached and new.runs.get(n) == old.runs.get(n) for n in needs)
        if needs != old.needs.get(step) or not all(is_as_before):
            reached.add(step)
    like = old.has(gated) & ~new.has(gated) if gated else old.started
    before, after, telling = _Failures(old), _Failures(new), new.upstream(reached)
    earlier = old.upstream(telling)
    for step in (step for step in old.needs if step in earlier):
        before.note(old, step, before.ahead_of(step))
    for step in [step for step in new.needs if step in telling]:
        was, now = before.ahead_of(step), after.ahead_of(step)
        if step in tolerant or 2 * (was & old.has(step)).sum() > was.sum():
            now = np.zeros_like(now)
        if step in reached and new.runs.get(step):
            lacking = _as_often(new, step, was & ~now, like & ~was)
            new = gates.filled(history, new, [step], lacking)
            new = new if gated else new.without([step], now & ~was)
        after.note(new, step, now)
    return new


class _Failures:
    """By step, the builds in which it failed for good, or was kept out by a failure."""

    def __init__(self, month: Month) -> None:
        self._needs, self._none = month.needs, np.zeros(len(month.builds), bool)
        self._halts: dict[str, Mask] = {}

    def ahead_of(self, step: str) -> Mask:
        halts = (self._halts[need] for need in self._needs.get(step, ()))
        return np.asarray(np.any([self._none, *halts], axis=0))

    def note(self, month: Month, step: str, ahead: Mask) -> None:
        halts = self._halts[step] = ahead & ~month.has(step)
        for runs in month.every([step]):
            halts[runs.builds] |= runs.halts


def _as_often(month: Month, step: str, freed: Mask, others: Mask) -> Mask:
    """The `freed` builds to add it to, so that it runs there as often as in `others` of a kind."""
    has = month.has(step)
    lacking = freed & ~has
    for kind in month.builds.kinds:
        if (kind & lacking).any() and (kind & others).any():
            more = has[kind & others].mean() * (kind & freed).sum() - has[kind & freed].sum()
            lacking &= ~kind | gates.evenly(kind & lacking, more / (kind & lacking).sum())
    return lacking
