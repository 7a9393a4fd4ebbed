"""Which builds start, and which steps they run: paths, drafts, duplicates, triggers, cancelling."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from explorer.core import globs
from explorer.core.changes import Change, Gate
from explorer.core.durations import DAY, DAYS_A_MONTH
from explorer.model.arrays import Mask
from explorer.model.forecast.history import SAMPLE, Files, History
from explorer.model.forecast.month import EVENT_OF, Builds, Month, Remark
from explorer.model.forecast.runs import Runs, copied, within
from explorer.model.forecast.skips import have_ceased
from explorer.model.forecast.today import is_cancelling, overlaps
from explorer.model.prices.billing import Bill

_GOVERNED = ("pull_request", "push", "merge_group", "schedule")  # a build by hand always runs
_SAMPLED = "the store has only a sample of the builds"


def apply(
    history: History, month: Month, gate: Gate, changes: Sequence[Change], nights: float
) -> Month:
    """`gate` is one of the `changes`."""
    keeper = _Keeper(history, gate, list(month.runs) if gate.step is None else [gate.step])
    if gate.only_on is not None:
        month = keeper.only_on(month, gate.only_on, nights)
    if gate.paths is not None or gate.paths_ignore is not None:
        month = keeper.paths(month, gate.with_whole_filter(changes))
    if gate.skip_drafts is not None:
        month = keeper.drafts(month)
    if gate.skip_duplicates is not None:
        month = keeper.duplicates(month)
    if gate.cancel_superseded is not None:
        month = keeper.cancelling(month) if gate.cancel_superseded else keeper.letting_run(month)
    return month


def filled(history: History, month: Month, steps: Sequence[str], scope: Mask) -> Month:
    """With the steps in each of these builds, as they ran in others."""
    new: list[Runs] = []
    for step in steps:
        lacking = np.flatnonzero(scope & ~month.has(step))
        if len(lacking) and (models := month.runs.get(step) or history.today.runs.get(step)):
            new += copied(models, lacking)
    return month.adding(new)


@dataclass(frozen=True)
class _Keeper:
    history: History
    gate: Gate
    steps: list[str]  # that it governs

    def _scope(self, month: Month, *triggers: str) -> Mask:
        return month.builds.on(self.gate.on) & np.isin(month.builds.trigger, triggers)

    def _skip(self, month: Month, edit: str, scope: Mask, skips: Mask, known: Mask) -> Month:
        """Without the builds that it `skips`, and the same share of those where that is unknown."""
        step, history = self.gate.step, self.history
        is_so = history.skips.shows(step, skips, scope & known, month.has(step))
        scope = scope & month.has(step)
        unknown, known = scope & ~known, scope & known
        skipped = known & skips
        if not history.is_chosen and (is_so or have_ceased(month.builds, skipped, known)):
            return month.remarking(Remark("already_so", step, detail=edit))
        # The pull request's build of a duplicate's commit shows the same failures.
        if skipped.any() and edit != "skip_duplicates":
            counts = int((month.failures(self.steps) & skipped).sum()), int(skipped.sum())
            month = month.remarking(Remark("missed_failures", step, *counts, edit))
        if unknown.any() and known.any():
            month = self._guess(month, edit, unknown, scope, skipped.sum() / known.sum())
        return month.without(self.steps, skipped)

    def _guess(self, month: Month, source: str, unknown: Mask, scope: Mask, share: float) -> Month:
        remark = Remark("guessed", self.gate.step, int(unknown.sum()), int(scope.sum()), source)
        return month.without(self.steps, evenly(unknown, share)).remarking(remark)

    def _lift(self, month: Month, edit: str, scope: Mask) -> Month:
        """So that the step runs in all of these builds. Whole builds that never were leave none."""
        builds, step = month.builds, self.gate.step
        if step is None:
            why = "the history does not hold the builds that were skipped"
            return month.unpriced(None, edit, why)
        ran_on = np.isin(builds.trigger, list(set(builds.trigger[month.has(step)])))
        return filled(self.history, month, [step], scope & ran_on & builds.whole & month.started)

    def _unknown(self, month: Month, edit: str, why: str, scope: Mask) -> Month:
        """An edit that could save, at the most, all that it governs."""
        times, scale = month.schedule.times, self.history.scale()
        bill = Bill.total(t.bill(month.book, scope) for s in self.steps for t in times.get(s, ()))
        most = scale * bill.priced_usd if scale and not bill.has_unpriced else None
        return month.unpriced(self.gate.step, edit, why, most)

    def paths(self, month: Month, whole: Gate) -> Month:
        """The `whole` filter takes the place of today's."""
        gate, scope = self.gate, self._scope(month, "pull_request", "push")
        files, is_filter = month.builds.files, gate.paths or gate.paths_ignore
        known = np.array([each is not None for each in files])
        changes = list(files[known]) or list(self.history.recent_changes)
        # A filter that takes another's place must not count as lifting that one alone.
        if () in (gate.paths, gate.paths_ignore) and whole == gate and (changes or not is_filter):
            month = self._lift(month, "lifting a path filter", scope & self._open(month))
        month = self._widened(month, whole, scope & self._open(month))
        if not is_filter:
            return month
        edit, skips = "paths" if gate.paths else "paths_ignore", _skipping(gate)
        ran = scope & month.has(gate.step)
        if (known & ran).any() or not ran.any():
            month = self._skip(month, edit, scope, np.array(list(map(skips, files))), known)
        elif changes:
            share = float(np.mean(list(map(skips, changes))))
            source = edit if known.any() else "recent changes"
            month = self._guess(month, source, ran, ran, share)
        else:
            return self._unknown(month, edit, "no build's changed files are known", ran)
        return month.remarking(*self._typos(changes))

    def _open(self, month: Month) -> Mask:
        """The builds that no other gate keeps it out of: it runs in some that are like them."""
        builds, has = month.builds, month.has(self.gate.step)
        sorts = 2 * (builds.draft == 1) + builds.duplicates
        found = np.zeros(len(builds), bool)
        for kind in builds.kinds:
            found |= kind & np.isin(sorts, sorts[kind & has])
        return found

    def _widened(self, month: Month, whole: Gate, scope: Mask) -> Month:
        """With the step in the builds that today's filter keeps it out of, and the new lets in."""
        builds, step, skips = month.builds, self.gate.step, _skipping(whole)
        today = self.history.today
        names = self.history.filtered(step) if step else set(today.builds.name[~today.started])
        each = zip(builds.name, builds.files, strict=True)
        gained = scope & np.array([name in names and not skips(files) for name, files in each])
        if not gained.any():
            return month
        if step is None:
            return self._lift(month, "lifting a path filter", gained)
        halted = month.failures(month.upstream([step]) - {step})
        return filled(self.history, month, [step], gained & month.started & ~halted)

    def _typos(self, changes: Sequence[Files]) -> Iterator[Remark]:
        files = {file for each in changes for file in each}
        for pattern in (*(self.gate.paths or ()), *(self.gate.paths_ignore or ())):
            own = [pattern.removeprefix("!")]
            if files and not any(globs.matches(own, file) for file in files):
                yield Remark("no_match", self.gate.step, 0, len(files), pattern)

    def drafts(self, month: Month) -> Month:
        scope, draft = self._scope(month, "pull_request"), month.builds.draft
        known = ~np.isnan(draft)
        if scope.any() and not (known & scope).any():
            why = "the history does not say which pull requests were drafts"
            if not self.gate.skip_drafts:
                return month.unpriced(self.gate.step, "running on drafts", why)
            return self._unknown(month, "skip_drafts", why, scope)
        if self.gate.skip_drafts:
            return self._skip(month, "skip_drafts", scope, draft == 1, known)
        return self._resume(month, "running on drafts", scope & (draft == 1))

    def _resume(self, month: Month, edit: str, builds: Mask) -> Month:
        is_so = (builds & month.has(self.gate.step)).any()
        return month if is_so else self._lift(month, edit, builds)

    def duplicates(self, month: Month) -> Month:
        builds = month.builds
        scope, known = self._scope(month, "push") & ~builds.trunk, builds.commit != ""
        if not self.gate.skip_duplicates:
            return self._resume(month, "building pushes twice", scope & builds.duplicates)
        is_told = (known & builds.on("pull_request")).any() and (known & scope).any()
        if scope.any() and builds.on("pull_request").any() and not is_told:
            why = "the history does not say which commit each build was of"
            return self._unknown(month, "skip_duplicates", why, scope)
        if self.history.stored_share < SAMPLE and scope.any():
            return self._unknown(month, "skip_duplicates", _SAMPLED, scope)
        return self._skip(month, "skip_duplicates", scope, builds.duplicates, known)

    def only_on(self, month: Month, occasions: Sequence[str], nights: float) -> Month:
        steps, source = [step for step in self.steps if month.runs.get(step)], month
        for occasion in occasions if steps else ():
            scope = month.builds.on(occasion) & month.builds.on(self.gate.on)
            if occasion in EVENT_OF and not month.builds.on(occasion).any():
                month = self._with_new_builds(month, occasion, nights)
                scope = month.builds.on(occasion)
            if not month.builds.on(occasion).any():
                if not self.history.is_chosen and occasion == "pull_request":
                    why = "the history has no pull request to go by"
                    month = month.unpriced(self.gate.step, "running on pull requests", why)
            elif not (scope & month.has(self.gate.step)).any():
                month = self._starting(month, source, steps, scope)
        wanted = np.any([month.builds.on(each) for each in occasions], axis=0)
        return month.without(self.steps, self._scope(month, *_GOVERNED) & ~wanted)

    def _starting(self, month: Month, source: Month, steps: Sequence[str], scope: Mask) -> Month:
        """With the steps, and what they need, in builds that had none of them."""
        if self.gate.step is not None:
            upstream = month.upstream(steps)
            needed = [s for s in month.needs if s in upstream and not (scope & month.has(s)).any()]
            return filled(self.history, month, [s for s in needed if month.runs.get(s)], scope)
        whole = source.builds.complete & source.started
        choices = whole & source.builds.trunk, whole, source.started
        donors = np.flatnonzero(next(each for each in choices if each.any()))
        rows = np.flatnonzero(scope)
        return month.adding(r for step in steps for r in copied(month.runs[step], rows, donors))

    def _with_new_builds(self, month: Month, occasion: str, nights: float) -> Month:
        """One each night, or one for each change that is merged."""
        builds, scale = month.builds, self.history.scale()
        if occasion == "nightly":
            count = nights / scale if scale else 1.0
            first = np.floor(np.fmin.reduce(builds.created) / DAY + 1) * DAY
            created = first + np.arange(max(1, round(count))) * DAY * DAYS_A_MONTH / nights
        else:
            merged = builds.on("default_branch")
            latest = np.isinf(builds.until_superseded(builds.on("pull_request")))
            created = builds.created[merged if merged.any() else builds.on("pull_request") & latest]
            count = len(created)
        if not len(created):
            why = "the history shows no merged change"
            return month.unpriced(self.gate.step, "running in a merge queue", why)
        names = [f"{occasion} {number}" for number in range(1, len(created) + 1)]
        event, weight, trunk = EVENT_OF[occasion], count / len(created), occasion == "nightly"
        new = Builds.made_up(names, event, created=created, weight=weight, trunk=trunk)
        cancels = {step: np.pad(mask, (0, len(names))) for step, mask in month.cancels.items()}
        remark = Remark("new_builds", None, round(count * (scale or 1)), detail=occasion)
        return replace(month, builds=builds.followed_by(new), cancels=cancels).remarking(remark)

    def cancelling(self, month: Month) -> Month:
        builds, step = month.builds, self.gate.step
        scope = builds.on(self.gate.on) & (builds.trunk == (self.gate.on == "default_branch"))
        known = (builds.ref != "") & (builds.created > 0)
        if (scope & month.has(step)).any() and not (scope & known).any():
            why = "the history does not say when each build began, and on which branch"
            return self._unknown(month, "cancel_superseded", why, scope)
        if self.history.stored_share < SAMPLE:
            return self._unknown(month, "cancel_superseded", _SAMPLED, scope)
        cancelled, ran_on = overlaps(month, self.gate.step)
        for alike in builds.by_trigger.values():
            if is_cancelling(scope & alike, cancelled, ran_on):
                scope = scope & ~alike
                month = month.remarking(Remark("already_so", step, detail="cancel_superseded"))
        cancelled = month.cancels.get(step, False) | scope
        return replace(month, cancels={**month.cancels, step: cancelled})

    def letting_run(self, month: Month) -> Month:
        """The builds that a newer commit cancelled run to their end, with all their usual steps."""
        builds = month.builds
        freed = overlaps(month, self.gate.step)[0] & builds.on(self.gate.on)
        if not freed.any():
            return month
        uncut = [runs.having(stop=np.inf) for runs in within(month.every(self.steps), freed)]
        month = month.without(self.steps, freed).adding(uncut)
        cancels = {step: rule & ~freed for step, rule in month.cancels.items()}
        unstopped = replace(builds, stop=np.where(freed, np.inf, builds.stop))
        month = replace(month, builds=unstopped, cancels=cancels)
        for alike in builds.by_trigger.values():
            whole = alike & builds.complete
            usual = [s for s in self.steps if 2 * (month.has(s) & whole).sum() > whole.sum()]
            month = filled(self.history, month, usual, freed & alike)
        return month


def _skipping(gate: Gate) -> Callable[[Files | None], bool]:
    """Whether a change to some files sets nothing off."""

    @cache
    def counts(file: str) -> bool:
        is_wanted = not gate.paths or globs.matches(gate.paths, file)
        return is_wanted and not globs.matches(gate.paths_ignore or (), file)

    return lambda files: not any(map(counts, files or ()))


def evenly(among: Mask, share: float) -> Mask:
    """That share of these builds, spread evenly."""
    return np.asarray(np.diff(np.floor(among.cumsum() * share + 0.5), prepend=0) > 0)
