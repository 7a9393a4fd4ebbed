"""What a month comes to: its typical build, and its bill."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, MutableMapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from explorer.core.durations import DAYS_A_MONTH
from explorer.core.estimate import Basis, Estimate, Spread, weakest
from explorer.core.groups import OnDemand, grouped
from explorer.model.arrays import Floats, Indexes, Names
from explorer.model.forecast import ranges
from explorer.model.forecast.history import History
from explorer.model.forecast.month import Month
from explorer.model.forecast.queueing import demand_of
from explorer.model.forecast.schedule import Schedule, Timeline, Times
from explorer.model.prices.billing import Bill


class StepOutcome(NamedTuple):
    """One step: its usual run where it runs the most, and its month."""

    queue: str
    shards: int
    wall_seconds: float  # the median, of its slowest shard
    wait_seconds: float
    bill: Bill  # of its mean run
    basis: Basis
    runs_a_month: float | None
    monthly: Bill | None


class Spend(NamedTuple):
    """By round and build."""

    machine_seconds: Floats
    priced_usd: Floats


@dataclass(frozen=True, eq=False)
class Outcome:
    """One side of a forecast.

    Wall time is the median of the builds in `rows`, without what people started, and the other
    figures of a build are their means. Those of the month cover all builds.
    """

    history: History
    edited: Month  # as the changes left it: the runs that they did not meet are the very same
    month: Month  # that, with its waits settled
    rows: Indexes
    rounds: int
    scale: float | None  # what makes a month of the builds
    is_simulated: bool  # under the user's limit on agents, a wait needs no record
    paired: "Outcome | None" = None  # it lends its wall time to a build that no longer starts

    @property
    def schedule(self) -> Schedule:
        return self.month.schedule

    def by_round(self, drawn: Floats) -> Floats:
        """One of its month's draws, by round and row."""
        return np.broadcast_to(drawn[..., self.rows], (self.rounds, len(self.rows)))

    @cached_property
    def walls(self) -> Floats:
        walls = self.by_round(self.month.draws(self.rounds).walls)
        if self.paired is None or walls.all():
            return walls
        return np.where(self.month.started[self.rows], walls, self.paired.walls)

    @cached_property
    def median_walls(self) -> Floats:
        """By round."""
        return np.asarray(np.median(self.walls, axis=1).round(6))

    @cached_property
    def wall_seconds(self) -> float:
        """Today's and the median change: where today is predicted too, both sides err together."""
        if not (old := self.paired):
            return float(np.median(self.median_walls))
        return round(old.wall_seconds + float(np.median(self.median_walls - old.median_walls)), 6)

    @cached_property
    def wall(self) -> Estimate:
        """With the range of one build's, as the machine time and the cost have."""
        return self._ranged(self.wall_seconds, self.walls, is_wall=True)

    def _ranged(self, expected: float, drawn: Floats, *, is_wall: bool = False) -> Estimate:
        if self.history.is_chosen:
            return ranges.of_draws(expected, drawn)
        return ranges.of_next_build(expected, drawn, is_wall=is_wall)

    @property
    def wall_p90_seconds(self) -> float:
        return round(float(np.median(np.quantile(self.walls, 0.9, axis=1))), 6)

    @property
    def wall_with_manual_seconds(self) -> float:
        if all(runs.automatic is runs for runs in self.month.every()):
            return self.wall_seconds
        unaided = self.month.draws().walls[0, self.rows]
        whole = np.maximum(self.schedule.walls[self.rows], unaided)
        return round(self.wall_seconds + float(np.median(whole) - np.median(unaided)), 6)

    def meets(self, target_seconds: float) -> bool:
        return self.wall_seconds <= target_seconds + 1e-6

    def chance_within(self, target_seconds: float) -> float:
        """That a build takes no longer: a half or more just where the median is within."""
        share = float(np.mean(self.walls <= target_seconds + 1e-6))
        return max(share, 0.5) if self.meets(target_seconds) else min(share, 0.49)

    @cached_property
    def _mean(self) -> Floats:
        """Each build's part in the mean one."""
        return np.bincount(self.rows, minlength=len(self.month.builds)) / len(self.rows)

    @cached_property
    def times_a_month(self) -> Floats:
        """How often each build comes in a month."""
        return self.month.builds.weight * (self.scale or 0.0) * self.month.traffic

    @cached_property
    def _billed(self) -> tuple[MutableMapping[Times, Bill], MutableMapping[Times, Bill]]:
        """In the mean build and in a month. The trials of a search have most steps in common."""
        if old := self.paired:
            was, now = old.month, self.month
            if was.book is now.book and was.builds is now.builds and was.traffic == now.traffic:
                return old._billed
        return WeakKeyDictionary(), WeakKeyDictionary()

    def _by_queue(self, weights: Floats, known: MutableMapping[Times, Bill]) -> dict[str, Bill]:
        alike = defaultdict(list)
        for times in self.schedule.every():
            bill = known.get(times) or known.setdefault(times, times.bill(self.month.book, weights))
            alike[times.runs.queue].append(bill)
        return {queue: _total(alike[queue]) for queue in sorted(alike)}

    @cached_property
    def bills(self) -> Mapping[str, Bill]:
        """The mean build's, by queue."""
        return self._by_queue(self._mean, self._billed[0])

    @cached_property
    def bill(self) -> Bill:
        return _total(self.bills.values())

    @cached_property
    def monthly_bills(self) -> Mapping[str, Bill]:
        return {} if self.scale is None else self._by_queue(self.times_a_month, self._billed[1])

    @cached_property
    def monthly(self) -> Bill | None:
        return None if self.scale is None else _total(self.monthly_bills.values())

    @cached_property
    def fixed_usd(self) -> float:
        """What the own machines of its queues, and of today's, cost a month, busy or idle."""
        queues = (self.month.queues | self.history.today.queues) - self.month.retired
        return self.month.fleet.monthly_usd(self.month.book, queues)

    @cached_property
    def included_usd(self) -> float:
        """What a plan's included minutes take off the month."""
        if not self.month.book.plan:
            return 0.0
        ours = {queue: bill.priced_usd for queue, bill in self.monthly_bills.items()}
        others = self.history.others_monthly.items()
        theirs = {queue: bill.priced_usd * self.month.traffic for queue, bill in others}
        return self.month.book.included_usd(ours, theirs)

    @property
    def cost_per_month_usd(self) -> float | None:
        if self.monthly is None or self.monthly.cost_usd is None:
            return None
        return round(self.monthly.cost_usd - self.included_usd + self.fixed_usd, 9)

    @property
    def builds_per_day(self) -> float | None:
        started = float(self.times_a_month @ self.month.started)
        return None if self.scale is None else round(started / DAYS_A_MONTH, 9)

    @property
    def machine_seconds_per_day(self) -> float | None:
        return self.monthly.machine_seconds / DAYS_A_MONTH if self.monthly else None

    @cached_property
    def spend(self) -> Spend:
        book, fixed = self.month.book, np.zeros((2, len(self.month.builds)))
        drawn = np.zeros((2, self.rounds, len(self.month.builds)))
        for times in self.schedule.every():
            runs = times.runs
            usd = times.ranking_usd(book) * book.is_priced(runs.queue)
            own = np.array([times.machine_seconds, usd])
            if runs.machine_spread == Spread():
                fixed[:, runs.builds] += own
            else:
                luck = ranges.factors(
                    runs.step, runs.machine_spread, self.rounds, runs.shared_doubt
                )
                drawn[:, :, runs.builds] += own[:, None] * luck[:, None]
        return Spend(*(fixed[:, None] + drawn))

    @cached_property
    def machine(self) -> Estimate:
        return self._ranged(self.bill.machine_seconds, self.spend.machine_seconds[:, self.rows])

    @cached_property
    def cost(self) -> Estimate | None:
        """Dollars on priced queues; None if all machine time is unpriced."""
        if self.bill.cost_usd is None:
            return None
        return self._ranged(self.bill.cost_usd, self.spend.priced_usd[:, self.rows])

    def ranking_usd(self, *, monthly: bool = False) -> float:
        """The mean build's cost or the month's, with unpriced queues at the assumed price."""
        bills, rate = (monthly and self.monthly_bills) or self.bills, self.month.book.ranking_rate
        assumed = sum(bill.unpriced_seconds * rate(queue) for queue, bill in bills.items())
        return _total(bills.values()).priced_usd + assumed / 3600

    @cached_property
    def wait_seconds(self) -> float | None:
        """Of the jobs whose wait is known, as `summary` has it."""
        waits = []
        for times in self.schedule.every():
            has_wait = times.ran & (self.is_simulated | ~times.runs.jobs["untold"])
            if (shares := has_wait * self._mean[times.runs.builds, None, None]).any():
                waits.append(((times.start - times.runnable) * shares).sum())
        is_known = waits and (self.is_simulated or self.history.has_waits)
        return round(float(sum(waits)), 6) if is_known else None

    @cached_property
    def steps(self) -> Mapping[str, StepOutcome]:
        return OnDemand([step for step, times in self.schedule.times.items() if times], self._step)

    def _step(self, step: str) -> StepOutcome:
        blocks = self.schedule.times[step]
        kinds = grouped(((t.runs.queue, t.runs.shards), t.runs) for t in blocks)
        alike = max(kinds.values(), key=lambda kind: sum(map(len, kind)))
        passed = np.concatenate([runs.passed for runs in alike])
        walls = np.concatenate([r.whole.max(axis=1).clip(0, r.timeout) for r in alike])
        waits = np.concatenate([runs.jobs["wait"][:, :, 0].max(axis=1) for runs in alike])
        ran = np.zeros(len(self.month.builds))
        for each in blocks:
            ran[each.runs.builds[each.ran.any(axis=(1, 2))]] = 1
        book, has_month = self.month.book, self.scale is not None
        return StepOutcome(
            alike[0].queue,
            alike[0].shards,
            wall_seconds=float(np.median(walls[passed] if passed.any() else walls)),
            wait_seconds=float(np.median(waits)),
            bill=_total(each.bill(book, ran / max(ran.sum(), 1)) for each in blocks),
            basis=weakest(*(each.runs.basis for each in blocks)),
            runs_a_month=float(ran @ self.times_a_month) if has_month else None,
            monthly=_total(t.bill(book, self.times_a_month) for t in blocks) if has_month else None,
        )

    @cached_property
    def peaks(self) -> dict[str, int]:
        """The most jobs at once on each queue, of these builds alone."""
        return demand_of(self.month, self.month.queues).peaks()

    def critical(self) -> Counter[str]:
        """How long each step is on the critical path of the mean build."""
        draws, needs = self.month.draws(), self.month.needs
        ends = {step: each[0, self.rows] for step, each in draws.ends.items()}

        def latest(steps: Collection[str]) -> Names:
            return np.array(list(steps), object)[np.argmax([ends[step] for step in steps], axis=0)]

        last, held = latest(needs), {}
        for step in reversed(list(needs)):
            if (here := last == step).any():
                held[step] = np.mean((ends[step] - draws.ready[step][..., self.rows]) * here)
                last = np.where(here, latest(needs[step]), last) if needs[step] else last
        return +Counter(held)

    def timeline(self, row: int | None = None, *, manual: bool = False) -> Timeline:
        """One build, or the typical one, job by job. `manual` adds what people started."""
        if row is None:  # the latest whose wall time is nearest to the median
            distance = np.abs(np.median(self.walls, axis=0) - self.wall_seconds)
            row = int(self.rows[::-1][distance[::-1].argmin()])
        schedule = self.schedule if manual else self.unaided
        name = self.month.builds.name[row]
        return Timeline(name, row, schedule, self.month.needs, self.is_simulated)

    @cached_property
    def unaided(self) -> Schedule:
        """The schedule if no person steps in."""
        runs = {step: [each.automatic for each in own] for step, own in self.month.runs.items()}
        return self.month.with_runs(runs).schedule


def _total(bills: Iterable[Bill]) -> Bill:
    """Sums in another order differ in their last digits, which is no difference."""
    total = Bill.total(bills)
    figures = total.machine_seconds, total.priced_usd, total.unpriced_seconds
    seconds, usd, left_out = (round(each, 9) for each in figures)
    return Bill(seconds, usd, left_out, total.has_priced, total.has_unpriced)
