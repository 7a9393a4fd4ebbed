"""The search for the cheapest plan that meets the target, or else for the knee of the curve."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product

from explorer.core.changes import StepChange
from explorer.model.forecast.forecast import Forecast
from explorer.model.optimize.candidates import Placed, Rules
from explorer.model.optimize.frontier import Curve, pareto
from explorer.model.optimize.plans import FEW_STEPS, Picks, Plans, change_count, with_pick

SLACK_SECONDS = 1e-6
# At the knee, 1% of today's wall time is worth 2% of today's cost, and a change must gain 0.25%.
WALL_WORTH, CHANGE_WORTH = 2.0, 0.0025
MOST_PLANS = 1_300  # up to so many, all are tried
MOST_WORK = 60_000  # steps timed by the forecast, which is a few seconds

_AIM_FACTOR, _MOST_AIMS, _MOST_IDLE_AIMS = 0.88, 40, 3
_NEAR_TARGET, _MOST_REACHES = 1.3, 5
_LATEST_STEPS = 6  # those that are tried quicker, one at a time
_CLEARLY = 0.2  # a saving that is too large to be the rough figures' error
_CURVE_PLANS = 32
_SAME_COST = 1e-5  # more than any tie-break
_LISTING = 0.2  # of the progress


@dataclass(frozen=True)
class Optimum:
    for_time: tuple[StepChange, ...]  # those on the longest paths first
    for_savings: tuple[StepChange, ...]  # the largest first
    frontier: Sequence[tuple[float, float]]  # wall seconds and cost, fastest first
    is_proven: bool
    is_cut_short: bool  # the search ran out of work before it had checked every change
    changes_needed: int | None  # where only the limit on changes keeps the target out of reach
    rules: Rules
    candidates: Sequence[Placed]

    @property
    def changes(self) -> tuple[StepChange, ...]:
        return self.for_time + self.for_savings

    @property
    def is_at_limit(self) -> bool:
        """Whether the wall time wants more changes than are allowed."""
        return bool(self.changes_needed) or len(self.for_time) == self.rules.max_changes


def optimum(
    base: Forecast, target_seconds: float, rules: Rules, progress: Callable[[float], None]
) -> Optimum:
    """The cheapest changes that meet the target; if none are found, the knee of the curve."""
    plans = Plans(base, rules, target_seconds, lambda share: progress(_LISTING * share))
    search = _Search(plans, target_seconds)
    search.run(lambda share: progress(_LISTING + (1 - _LISTING) * share))
    return search.result()


class _Search:
    """It holds one plan, `picks`, and takes any other that ranks better."""

    def __init__(self, plans: Plans, target_seconds: float) -> None:
        self._plans, self._choices, self.point = plans, plans.choices, plans.point
        self._target, self._max_changes = target_seconds + SLACK_SECONDS, plans.rules.max_changes
        self.picks = self._unchanged = (0,) * len(plans.choices)
        self.is_proven = math.prod(map(len, plans.choices)) <= MOST_PLANS
        self.is_cut_short = False
        self.today = self.point(self.picks)

    def result(self) -> Optimum:
        plans, picks = self._plans, self.picks
        goal = max(self._target, self.point(picks)[0] + SLACK_SECONDS)
        timely, saving = {}, {}
        for row in _changed_rows(picks):
            today, chosen = self._choices[row][0], self._choices[row][picks[row]]
            is_needed = chosen.seconds < today.seconds and self._wall_without(row) > goal
            if is_needed or chosen.cost >= today.cost:
                timely[chosen.change] = -plans.today_paths[row]
            else:
                saving[chosen.change] = chosen.cost - today.cost
        needed = self._changes_needed()  # before the curve, which has the plans that this tries
        return Optimum(
            for_time=tuple(sorted(timely, key=timely.__getitem__)),
            for_savings=tuple(sorted(saving, key=saving.__getitem__)),
            frontier=[(round(wall, 6), round(cost, 6)) for wall, cost, _ in self.curve()],
            is_proven=self.is_proven,
            is_cut_short=self.is_cut_short,
            changes_needed=needed,
            rules=plans.rules,
            candidates=plans.placed,
        )

    def _wall_without(self, row: int) -> float:
        """With one step as it is today; only roughly, where no work is left for a forecast."""
        if self.is_cut_short:
            return self._plans.today_paths[row]
        return self.point(with_pick(self.picks, row, 0))[0]

    def curve(self) -> Curve:
        """The least that each wall time cost, among the plans that were tried."""
        tried = self._plans.tried.items()
        return pareto((*point, picks) for picks, point in tried if self._is_allowed(picks))

    def meets(self, picks: Picks) -> bool:
        return self.point(picks)[0] <= self._target

    def run(self, progress: Callable[[float], None]) -> None:
        if self.is_proven:
            self._try_all(progress)
            return
        aim = self._aim_lower()
        progress(0.3)
        if not self.meets(self.picks):
            self._try(self._reaching(self.curve()[0][2], self._max_changes))
        if not self.meets(self.picks):
            self._try(self._unlimited)
        if not self.meets(self.picks):
            self._settle(savings=False)
            self._hasten()
        progress(0.5)
        self._settle(savings=False)
        progress(0.7)
        self._settle(savings=True)
        if self.meets(self.picks) and len(self.picks) <= FEW_STEPS:
            self._start_elsewhere(aim)

    def _changes_needed(self) -> int | None:
        """How many changes a plan has that meets the target, where the limit allows too few."""
        if self.meets(self.picks) or len(self.picks) <= self._max_changes:
            return None
        picks = self._unlimited
        return change_count(picks) if self.meets(picks) and not self._is_allowed(picks) else None

    @cached_property
    def _unlimited(self) -> Picks:
        """The plan for the target with any number of changes, or the last that was tried for it."""
        for factor in (1, _AIM_FACTOR**0.5, _AIM_FACTOR):
            picks = self._reaching(self._plans.within(factor * self._target), len(self.picks))
            if self.meets(picks) or self.point(picks)[0] > _NEAR_TARGET * self._target:
                break
        return picks

    def _reaching(self, picks: Picks, most_changes: int) -> Picks:
        """The plan with its late steps made quicker at any price, in case that meets the target.

        The forecast tells which are late, since the usual times know nothing of new waits.
        """
        for _ in range(_MOST_REACHES):
            if self.meets(picks) or self.point(picks)[0] > _NEAR_TARGET * self._target:
                break
            start = picks
            for row, late in self._plans.lateness(picks, self._target).items():
                now = self._choices[row][picks[row]].seconds
                quicker = self._quicker(picks, row)
                enough = [each for each in quicker if each[0] <= now - late] or quicker[:1]
                if enough and (picks[row] or change_count(picks) < most_changes):
                    picks = with_pick(picks, row, enough[-1][2])
            if picks == start:
                break
        return picks

    def _try_all(self, progress: Callable[[float], None]) -> None:
        """The cheapest first. Once one meets the target, a few of the rest fill in the curve."""

        @cache
        def added_cost(picks: Picks) -> float:
            alone = (with_pick(self._unchanged, row, picks[row]) for row in _changed_rows(picks))
            return math.fsum(self.point(each)[1] - self.today[1] for each in alone)

        every = product(*(range(len(choices)) for choices in self._choices))
        plans = sorted(filter(self._is_allowed, every), key=added_cost)
        for done, picks in enumerate(plans):
            is_dearer = added_cost(picks) > added_cost(self.picks) + _SAME_COST
            is_for_curve = done % (1 + len(plans) // _CURVE_PLANS) == 0
            if is_for_curve or not (is_dearer and self.meets(self.picks)):
                if self._has_worked(1):
                    self.is_proven, self.is_cut_short = False, True
                    return
                self._try(picks)
            progress(done / len(plans))

    def _has_worked(self, share: float) -> bool:
        return self._plans.work > share * MOST_WORK

    def _is_allowed(self, picks: Picks) -> bool:
        return change_count(picks) <= self._max_changes

    def _rank(self, picks: Picks) -> tuple[int, float]:
        """First plans that meet the target, then others, and last those slower than today."""
        wall, cost = self.point(picks)
        cost += sum(self._choices[row][pick].tie_break for row, pick in enumerate(picks) if pick)
        if wall <= self._target:
            return 0, cost
        today_wall, today_cost = self.today
        worth = WALL_WORTH * wall / (today_wall or 1) + CHANGE_WORTH * change_count(picks)
        # Where shards cost nothing, their machine time stands in, or any gain would be worth them.
        worth += sum(self._choices[row][pick].free_share for row, pick in enumerate(picks))
        return 1 if wall <= today_wall + SLACK_SECONDS else 2, worth + cost / (today_cost or 1)

    def _try(self, picks: Picks) -> bool:
        """Whether it is the best so far."""
        if not self._is_allowed(picks) or self._rank(picks) >= self._rank(self.picks):
            return False
        self.picks = picks
        return True

    def _aim_lower(self) -> float:
        """Plan for ever shorter times, until the forecast meets the target or stops gaining."""
        aim, quickest, idle = max(self.today[0], self._target), self.today[0], 0
        for _ in range(_MOST_AIMS):
            if self.meets(self.picks) or idle >= _MOST_IDLE_AIMS:
                break
            lower = aim * _AIM_FACTOR
            aim = self._target if lower < self._target < aim else lower
            picks = self._trimmed(self._plans.within(aim))
            self._try(picks)
            wall = self.point(picks)[0]
            # Typical times may be far below the median build's, and early aims then change nothing.
            if wall < 0.99 * quickest:
                idle = 0
            elif any(picks):
                idle += 1
            quickest = min(quickest, wall)
        return aim

    def _start_elsewhere(self, aim: float) -> None:
        """One step at a time cannot trade time between two, so other starts may end better."""
        for factor, savings in product((1 / _AIM_FACTOR, 1, _AIM_FACTOR), (False, True)):
            if self._has_worked(0.5):
                return
            start = self._trimmed(self._plans.within(aim * factor, savings=savings))
            if start not in self._plans.tried and self.meets(start):
                best, self.picks = self.picks, start
                self._settle(savings=True)
                self._try(best)

    def _trimmed(self, picks: Picks) -> Picks:
        """With no more changes than are allowed: those on the longest paths."""
        changed = sorted(_changed_rows(picks), key=lambda row: -self._plans.today_paths[row])
        kept = set(changed[: self._max_changes])
        return tuple(pick if row in kept else 0 for row, pick in enumerate(picks))

    def _hasten(self) -> None:
        """Make the steps that end last quicker, while that pays."""
        start = None
        while start != self.picks and not self.meets(self.picks) and not self._has_worked(0.5):
            start = self.picks
            paths = self._plans.longest_paths(self._plans.seconds(start))
            for row in sorted(range(len(paths)), key=lambda row: -paths[row])[:_LATEST_STEPS]:
                for _, _, pick in reversed(self._quicker(self.picks, row)[-2:]):
                    self._try(with_pick(self.picks, row, pick))

    def _settle(self, *, savings: bool) -> None:
        """Cheapen one step at a time, the largest saving first, until none can be."""

        def most_saved(row: int) -> float:
            choices = self._choices[row]
            return choices[self.picks[row]].cost - min(choice.cost for choice in choices)

        start = None
        while start != self.picks:
            start = self.picks
            for row in sorted(range(len(start)), key=most_saved, reverse=True):
                # Half of the work is kept for the savings.
                if self._has_worked(1 if savings else 0.5):
                    self.is_cut_short = savings
                    return
                while any(self._try(with_pick(self.picks, row, p)) for p in self._smaller(row)):
                    pass
                if savings and (self.picks[row] or change_count(self.picks) < self._max_changes):
                    self._save_on(row)

    def _save_on(self, row: int) -> None:
        now = self._choices[row][self.picks[row]]
        # Short of the target a change has a price of its own, which a small saving cannot pay.
        is_new = not (self.picks[row] or self.meets(self.picks))
        most = now.cost - CHANGE_WORTH * self.today[1] if is_new else now.cost
        cheaper = [pick for _, cost, pick in self._plans.curve_of(row) if cost < most]
        # Short of the target, a saving may not slow the build down.
        limit = max(self._target, self.point(self.picks)[0])
        for pick in cheaper[-1:] + cheaper[:-1]:
            plan = with_pick(self.picks, row, pick)
            if is_quick := self.point(plan)[0] <= limit:
                self._try(plan)
            # If the cheapest will do, no other is needed. If another is too slow, so are the rest.
            if is_quick == (pick == cheaper[-1]):
                return

    def _smaller(self, row: int) -> Iterable[int]:
        """The step's change dropped, or with a shard fewer, or with only one of its two parts."""
        choices = self._choices[row]
        now, today = choices[self.picks[row]], choices[0].jobs
        is_plain_saving = now.cost < (1 - _CLEARLY) * choices[0].cost and now.jobs <= today
        if not self.picks[row] or (is_plain_saving and now.seconds <= choices[0].seconds):
            return []
        picks = {(each.change.shards, each.change.queue): pick for pick, each in enumerate(choices)}
        wanted = [(None, None), (now.jobs - 1, now.change.queue), (now.change.shards, None)]
        if now.jobs - 1 <= today:
            wanted.append((None, now.change.queue))
        return [picks[key] for key in wanted if key in picks and picks[key] != self.picks[row]]

    def _quicker(self, picks: Picks, row: int) -> Curve:
        now = self._choices[row][picks[row]].seconds
        return [point for point in self._plans.curve_of(row) if point[0] < now]


def _changed_rows(picks: Picks) -> list[int]:
    return [row for row, pick in enumerate(picks) if pick]
