"""The gates that a pipeline and its steps have today, as the builds and runs that it lacks show."""

import math
from collections.abc import Iterator
from functools import cached_property
from posixpath import splitext

import numpy as np

from explorer.core.durations import DAY
from explorer.model.arrays import Floats, Indexes, Mask
from explorer.model.forecast.month import Builds, Month

BY_CHANCE = 0.001
_NOT_CHANCE = 1e-5  # builds come in bursts, so their absence must be all the more telling
_SHORTEST_SILENCE = 2 * DAY
_FEWEST_SKIPS = 5
_DEPTHS = 1, 2, 3  # of the folders that a path filter may name


class Skips:
    def __init__(self, month: Month) -> None:
        builds = self._builds = month.builds
        self._ran = {step: month.has(step) for step in month.needs}
        broken = {step: np.zeros(len(builds), bool) for step in month.needs}
        for runs in month.every():
            broken[runs.step][runs.builds[~runs.passed]] = True
        # A build is not `complete` if a gate keeps most of its steps out, but it still tells.
        sound = builds.complete | builds.finished & ~np.any(list(broken.values()), axis=0)
        self._absent = {}
        for step, needs in month.needs.items():
            broken[step] = np.any([broken[each] for each in (step, *needs)], axis=0)
            self._absent[step] = sound & ~self._ran[step] & ~broken[step]

    @cached_property
    def unstarted(self) -> Mask:
        """The builds that the pipeline's own gates no longer start: they leave no later trace."""
        builds, found = self._builds, np.zeros(len(self._builds), bool)
        for gated, among in (
            (builds.draft == 1, builds.on("pull_request") & ~np.isnan(builds.draft)),
            (builds.duplicates, builds.on("pull_request") | builds.duplicates),
        ):
            found |= gated & is_over(gated[among], builds.created[among])
        for rows, areas in self._areas:
            touched = np.bincount(rows, minlength=len(builds))
            sole = np.where(touched == 1, np.bincount(rows, areas, len(builds)), -1)
            for scope in self._filter_scopes(touched > 0):
                is_skipped = np.bincount(areas, (scope & (touched == 1))[rows]) >= _FEWEST_SKIPS
                for area in np.flatnonzero(is_skipped):
                    is_skipped[area] = _are_filtered(builds, sole == area, scope & (touched > 0))
                found |= scope & self._only_in(rows, is_skipped[areas])
        return found

    def by_paths(self, step: str) -> Mask:
        """The builds that the step's path filter keeps it out of."""
        found = np.zeros(len(self._builds), bool)
        if step not in self._absent or self._absent[step].sum() < _FEWEST_SKIPS:
            return found
        for scope in self._filter_scopes(self._absent[step]):
            for gated, choices in self._in_skipped_areas(step, scope):
                found |= gated & self._keeps_out(step, gated, scope, choices)
        return found

    def of(self, step: str) -> Mask:
        """The builds that the step's gates keep it out of: by trigger, draft or changed files."""
        builds, found = self._builds, self.by_paths(step)
        if self._absent[step].sum() < _FEWEST_SKIPS:
            return found
        # An absence that a path filter explains shows no other gate.
        for gated in (*builds.kinds, builds.draft == 1):
            found |= gated & self._keeps_out(step, gated, ~found)
        return found

    def shows(self, step: str | None, gated: Mask, scope: Mask, runs: Mask) -> bool:
        """Whether the gate is there already, and the step `runs` only where it really did."""
        gated, scope, runs = (each[: len(self._builds)] for each in (gated, scope, runs))
        if not (left := gated & scope & runs).any():
            return bool((gated & scope & self.unstarted).any())
        if step not in self._ran or not self._ran[step][left].all():
            return False
        return self._keeps_out(step, gated, scope)

    def _keeps_out(self, step: str, gated: Mask, scope: Mask, choices: int = 1) -> bool:
        """Whether the step has come to skip the `gated` builds, while it goes on in the others.

        A rule that is the best fit of many `choices` needs so much more evidence.
        """
        if np.count_nonzero(gated & scope & self._absent[step]) < _FEWEST_SKIPS:
            return False
        kinds = [kind for kind in self._builds.kinds if (kind & scope & self._ran[step]).any()]
        scope = scope & np.any(kinds, axis=0)
        ran, absent = self._ran[step] & scope, self._absent[step] & scope
        rows, inside = np.arange(len(ran)), np.flatnonzero(ran & gated)
        told = (ran | absent) & (rows >= ran.argmax())
        later = rows > inside.max(initial=-1)
        since = told & later & self._counted
        skips = int((since & gated).sum())
        # Neither its earlier rate in such builds explains that, nor its rate in all builds since.
        rate = len(inside) / ((told & gated & ~later).sum() + 1) if len(inside) else 1.0
        lucky = choices * math.comb((since & absent).sum(), skips)
        is_telling = lucky * round(1 / BY_CHANCE) < math.comb(since.sum(), skips)
        return skips >= _FEWEST_SKIPS and is_telling and bool((1 - rate) ** skips < BY_CHANCE)

    @cached_property
    def _counted(self) -> Mask:
        """A pull request's builds of one day are alike, so they count once."""
        builds = self._builds
        days = enumerate(zip(builds.ref, builds.moments // DAY, strict=True))
        latest = {key if key[0] and not builds.trunk[row] else row: row for row, key in days}
        return np.isin(np.arange(len(builds)), list(latest.values()))

    def _filter_scopes(self, telling: Mask) -> list[Mask]:
        """What a path filter may govern: all the kinds that have such builds, or one of them."""
        telling = telling & (self._builds.on("pull_request") | self._builds.on("push"))
        kinds = [kind for kind in self._builds.kinds if (kind & telling).any()]
        return [np.any(kinds, axis=0), *kinds] if len(kinds) > 1 else kinds

    def _only_in(self, rows: Indexes, is_skipped: Mask) -> Mask:
        """The builds whose areas are all skipped. Both have a row for each area of each build."""
        touched, left = (np.bincount(rows, own, len(self._builds)) for own in (None, ~is_skipped))
        return np.asarray((touched > 0) & (left == 0))

    def _in_skipped_areas(self, step: str, scope: Mask) -> Iterator[tuple[Mask, int]]:
        """The builds that changed only areas which no longer set it off, for each grouping."""
        ran = self._ran[step] & scope
        absent = self._absent[step] & scope & (self._builds.draft != 1)
        for rows, areas in self._areas:
            alone = (ran & (np.bincount(rows, minlength=len(ran)) == 1))[rows]
            last_run = np.full(areas.max() + 1, ran.argmax())
            np.maximum.at(last_run, areas[alone], rows[alone])
            is_skipped = np.bincount(areas, absent[rows] & (rows > last_run[areas])) > 0
            gated = scope & self._only_in(rows, is_skipped[areas])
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


def _are_filtered(builds: Builds, gated: Mask, among: Mask) -> bool:
    """Whether they have ceased, and left a gap. If work has just moved on, others fill it."""
    seen, created = gated[among], builds.created[among]
    if not (is_over(seen, created) and have_ceased(builds, gated, among)):
        return False
    last = np.flatnonzero(seen)[-1]
    rate_with_half = (last - seen.sum() / 2) / (created[last] - created[0])
    return bool((len(seen) - 1 - last) / (created[-1] - created[last]) < rate_with_half)


def has_stopped(seen: Mask, chance: float = BY_CHANCE) -> bool:
    """Whether something has been missing for too long for chance, at the rate that it had."""
    if not len(rows := seen.nonzero()[0]) or seen[-1]:
        return False
    rate = len(rows) / (rows[-1] - rows[0] + 2)
    return bool((len(seen) - 1 - rows[-1]) * math.log(1 - rate) < math.log(chance))


def is_over(seen: Mask, created: Floats) -> bool:
    """Whether builds of a kind have been missing for longer than both their rate and gaps allow."""
    own = created[seen]
    if len(own) < 3 or not np.ptp(own) > _SHORTEST_SILENCE:
        return False
    silence = max(2 * np.diff(own).max(), _SHORTEST_SILENCE)
    return bool(created[-1] - own[-1] > silence) and has_stopped(seen, _NOT_CHANCE)


def have_ceased(builds: Builds, seen: Mask, among: Mask) -> bool:
    """Whether the `seen` builds all came too early for chance, as they do once a rule skips them.

    A pull request's builds are alike, so they count once, and so do the pushes that repeat them.
    """
    if (among & builds.on("pull_request")).any():
        among = among & ~builds.duplicates
    is_repeated = ~builds.trunk & (builds.ref != "")
    latest = {
        (builds.ref[row], seen[row]) if is_repeated[row] else row: row
        for row in np.flatnonzero(among)
    }
    places = np.flatnonzero(seen[sorted(latest.values())])
    drawn = np.arange(len(places))
    return bool(np.prod((places.max(initial=0) + 1 - drawn) / (len(latest) - drawn)) < BY_CHANCE)
