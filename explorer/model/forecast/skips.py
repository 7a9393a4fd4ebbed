"""The gates that steps have today, as the builds that lack them show it."""

import math
from collections.abc import Iterator
from functools import cached_property
from posixpath import splitext

import numpy as np

from explorer.model.arrays import Indexes, Mask
from explorer.model.forecast.month import Month
from explorer.model.forecast.runs import presence

BY_CHANCE = 0.001
_FEWEST_SKIPS = 5
_DEPTHS = 1, 2, 3  # of the folders that a path filter may name


class Skips:
    def __init__(self, month: Month) -> None:
        builds = self._builds = month.builds
        self._ran = {step: month.has(step) for step in month.needs}
        broken = {
            step: presence((r.take(~r.passed) for r in month.every([step])), len(builds))
            for step in month.needs
        }
        # A build is not `complete` if a gate keeps most of its steps out, but it still tells.
        sound = builds.complete | builds.finished & ~np.any(list(broken.values()), axis=0)
        self._absent = {}
        for step, needs in month.needs.items():
            broken[step] = np.any([broken[each] for each in (step, *needs)], axis=0)
            self._absent[step] = sound & ~self._ran[step] & ~broken[step]

    def of(self, step: str) -> Mask:
        """The builds that the step's gates keep it out of: by trigger, draft or changed files."""
        builds, found = self._builds, np.zeros(len(self._builds), bool)
        if self._absent[step].sum() < _FEWEST_SKIPS:
            return found
        is_filtered = builds.on("pull_request") | builds.on("push")
        kinds = [kind for kind in builds.kinds if (kind & is_filtered & self._absent[step]).any()]
        for scope in (np.any(kinds, axis=0), *kinds) if kinds else ():
            for gated, choices in self._in_skipped_areas(step, scope):
                found |= gated & self._keeps_out(step, gated, scope, choices)
        # An absence that a path filter explains shows no other gate.
        for gated in (*builds.kinds, builds.draft == 1):
            found |= gated & self._keeps_out(step, gated, ~found)
        return found

    def shows(self, step: str | None, gated: Mask, scope: Mask, runs: Mask) -> bool:
        """Whether the step has this gate already, and `runs` there only where it really did."""
        if step not in self._ran:
            return False
        gated, scope, runs = (each[: len(self._builds)] for each in (gated, scope, runs))
        left = gated & scope & runs
        return bool(left.any() and self._ran[step][left].all()) and self._keeps_out(
            step, gated, scope
        )

    def _keeps_out(self, step: str, gated: Mask, scope: Mask, choices: int = 1) -> bool:
        """Whether the step has come to skip the `gated` builds, while it goes on in the others.

        A rule that is the best fit of many `choices` needs so much more evidence.
        """
        kinds = [kind for kind in self._builds.kinds if (kind & scope & self._ran[step]).any()]
        scope = scope & np.any(kinds, axis=0)
        ran, absent = self._ran[step] & scope, self._absent[step] & scope
        rows, inside = np.arange(len(ran)), np.flatnonzero(ran & gated)
        told = (ran | absent) & (rows >= ran.argmax())
        later = rows > inside.max(initial=-1)
        since = told & later & self._counted
        skips = int((since & gated).sum())
        if skips < _FEWEST_SKIPS:
            return False
        # Neither its earlier rate in such builds explains that, nor its rate in all builds since.
        rate = len(inside) / ((told & gated & ~later).sum() + 1) if len(inside) else 1.0
        lucky = choices * math.comb((since & absent).sum(), skips)
        is_telling = lucky * round(1 / BY_CHANCE) < math.comb(since.sum(), skips)
        return is_telling and bool((1 - rate) ** skips < BY_CHANCE)

    @cached_property
    def _counted(self) -> Mask:
        """A pull request's builds of one day are alike, so they count once."""
        builds = self._builds
        days = enumerate(zip(builds.ref, builds.moments // 86_400, strict=True))
        latest = {key if key[0] and not builds.trunk[row] else row: row for row, key in days}
        return np.isin(np.arange(len(builds)), list(latest.values()))

    def _in_skipped_areas(self, step: str, scope: Mask) -> Iterator[tuple[Mask, int]]:
        """The builds that changed only areas which no longer set it off, for each grouping."""
        ran = self._ran[step] & scope
        absent = self._absent[step] & scope & (self._builds.draft != 1)
        for rows, areas in self._areas:
            touched = np.bincount(rows, minlength=len(ran))
            alone = (ran & (touched == 1))[rows]
            last_run = np.full(areas.max() + 1, ran.argmax())
            np.maximum.at(last_run, areas[alone], rows[alone])
            is_skipped = np.bincount(areas, absent[rows] & (rows > last_run[areas])) > 0
            gated = scope & (touched > 0) & (np.bincount(rows, ~is_skipped[areas], len(ran)) == 0)
            yield gated, math.comb(len(is_skipped), is_skipped.sum())

    @cached_property
    def _areas(self) -> list[tuple[Indexes, Indexes]]:
        """Each build with each area that it changed, for each way to group files into areas."""
        found = []
        for depth in (*_DEPTHS, None):
            changes = enumerate(self._builds.files)
            pairs = {(row, _area(file, depth)) for row, files in changes for file in files or ()}
            if pairs:
                rows, areas = zip(*pairs, strict=True)
                found.append((np.array(rows), np.unique(areas, return_inverse=True)[1]))
        return found


def _area(file: str, depth: int | None) -> str:
    """Its folder at that depth, or with None its ending; the file itself if it has none."""
    return ("/".join(file.split("/")[:-1][:depth]) if depth else splitext(file)[1]) or file
