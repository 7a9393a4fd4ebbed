"""Shards against queues for one step: every option, and the one to take."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from math import inf, isclose

from explorer.core.changes import StepChange
from explorer.model.fleet.dispatch import StepWaits
from explorer.model.prices.prices import PriceBook
from explorer.model.step import caches
from explorer.model.step.baseline import Baseline
from explorer.model.step.curve import ShardCurve
from explorer.model.step.prediction import Prediction
from explorer.model.step.predictor import Predictor

MAX_SUGGESTED_QUEUES = 4
MOST_SEARCHED_SHARDS = 64
WORTH_CACHING = 0.05  # of the wall time
NEAR_BEST = 1.05
NOTABLY_SLOWER = 1.02
KNEE = 0.05  # of the wall time with the fewest shards: what one more shard must be worth

SPEED_IS_ASSUMED = "its speed is only assumed"


@dataclass(frozen=True)
class Goal:
    """What an option is chosen by."""

    budget_seconds: float | None = None
    waits: Callable[[Prediction], StepWaits | None] = field(default=lambda _: None)
    waits_on: frozenset[str] = frozenset()  # the queues whose waits count
    today_seconds: float = inf  # with its wait: the time to keep to, if there is no budget

    def wait_seconds(self, option: Prediction) -> float:
        waits = self.waits(option) if option.queue in self.waits_on else None
        return waits.own_seconds if waits else 0.0

    def seconds(self, option: Prediction) -> float:
        return option.wall.expected + self.wait_seconds(option)

    def is_met(self, option: Prediction) -> bool:
        budget = self.budget_seconds
        return budget is not None and self.seconds(option) <= budget + 1e-6

    def is_slower(self, option: Prediction) -> bool:
        return self.seconds(option) > self.today_seconds * NOTABLY_SLOWER

    def best_count(self, options: Sequence[Prediction]) -> Prediction:
        """Of options on one queue, in order of their shard counts."""
        quick = self._quick_enough(options)
        if self.budget_seconds is not None:
            return quick[0]
        # The knee: a shard must save more wall time than it adds machine time, and a bit.
        margin = KNEE * options[0].wall.expected
        return min(quick, key=lambda o: self.seconds(o) + o.machine.expected + margin * o.shards)

    def best_queue(self, options: Sequence[Prediction], today: str, book: PriceBook) -> Prediction:
        """Of each queue's best option: the cheapest that is quick enough.

        A machine that may lack the memory comes after all the others.
        """
        options = self._quick_enough(options)
        safe = [option for option in options if not option.assumptions.less_memory]
        return min(
            safe or options,
            key=lambda o: (book.ranking_usd(o.queue, o.job_seconds), o.queue != today, o.queue),
        )

    def _quick_enough(self, options: Sequence[Prediction]) -> list[Prediction]:
        """Those in budget; if there are none, those about as quick as the quickest.

        With no budget, those that are no slower than today, unless all of them are.
        """
        if self.budget_seconds is None:
            return [option for option in options if not self.is_slower(option)] or list(options)
        near_best = replace(self, budget_seconds=min(map(self.seconds, options)) * NEAR_BEST)
        return list(filter(self.is_met, options)) or list(filter(near_best.is_met, options))


class Sweep:
    """`changes` are of one step, one for each queue. Each is tried at the ascending `shards`."""

    def __init__(
        self,
        predictor: Predictor,
        changes: Sequence[StepChange],
        shards: Sequence[int],
        goal: Goal,
        has_default_counts: bool = False,
        named: Sequence[str] = (),  # the queues that the user asked about
    ) -> None:
        self.predictor, self.book = predictor, predictor.book
        self.has_default_counts, self.named = has_default_counts, named
        self.curves: dict[str, ShardCurve] = {}  # by queue
        self.options: list[Prediction] = []  # by queue, then by shards
        for change in changes:
            curve = predictor.curve(replace(change, shards=shards[0]))
            found = [curve.at(count) for count in shards]
            if has_default_counts and not any(map(goal.is_met, found)):
                found += _beyond(curve, shards[-1], goal)
            self.curves[curve.queue] = curve
            self.options += found
        self.baseline = predictor.baseline_for(changes[0])
        as_it_runs = predictor.curve(StepChange(changes[0].step), self.baseline)
        self.today = as_it_runs.at(self.baseline.profile.shards)
        self.goal = replace(goal, today_seconds=goal.seconds(self.today))
        self.best_on = cache(self._best_on)

    def on(self, queue: str) -> list[Prediction]:
        return [option for option in self.options if option.queue == queue]

    def is_today(self, option: Prediction) -> bool:
        """Today's count on today's queue is not today if it has workers, a cache or a new split."""
        today, change = self.today, option.change
        if (option.queue, option.shards) != (today.queue, today.shards):
            return False
        if change.drop_tests or change.phase_times or option.assumptions.workers_used > 1:
            return False
        return isclose(option.wall.expected, today.wall.expected, rel_tol=0.005)

    def change_of(self, option: Prediction) -> StepChange:
        """What a scenario needs to give the same figures. It leaves out what stays as it is."""
        curve = self.curves[option.queue]
        keeps_split = curve.keeps_split(option.shards) and option.shards == self.today.shards
        return replace(
            curve.change,
            shards=None if keeps_split or self.is_today(option) else option.shards,
            queue=None if option.queue == self.today.queue else option.queue,
        )

    def _best_on(self, queue: str) -> Prediction:
        """A step that may run no tests is sharded only for someone who asks for a time or count."""
        curve, options = self.curves[queue], self.on(queue)
        is_asked = self.goal.budget_seconds is not None or not self.has_default_counts
        if curve.can_split or (curve.may_split and is_asked):
            return self.goal.best_count(options)
        return options[0]

    @cached_property
    def objections(self) -> dict[str, str]:
        """Why a queue is shown but not advised."""
        found = {q: objection(curve, self.book) for q, curve in self.curves.items()}
        return {queue: why for queue, why in found.items() if why}

    @cached_property
    def recommended(self) -> Prediction:
        # If only queues that are not advised were asked for, the best of those is the answer.
        advised = [queue for queue in self.curves if queue not in self.objections]
        best = [self.best_on(queue) for queue in advised or self.curves]
        if not any(map(self.goal.is_met, best)):
            # A machine of another size may be worth a try, if all against it is that it is untried.
            untried = [queue for queue, why in self.objections.items() if why == SPEED_IS_ASSUMED]
            sizes = [self.best_on(q) for q in untried if self.curves[q].there.is_resized]
            best += filter(self.goal.is_met, sizes)
        return self._best_of(best)

    def is_advice(self, option: Prediction) -> bool:
        """The only option is no recommendation."""
        return option is self.recommended and len(self.options) > 1

    def would_win(self, queue: str) -> bool:
        """Whether it would be recommended, but for what speaks against it."""
        rival = self.best_on(queue)
        safe = replace(rival, assumptions=replace(rival.assumptions, less_memory=None))
        return rival is not self.recommended and self._best_of([self.recommended, safe]) is safe

    def _best_of(self, options: list[Prediction]) -> Prediction:
        return self.goal.best_queue(options, self.today.queue, self.book)

    @cached_property
    def others(self) -> list[Prediction]:
        """Workers and caches, for someone who has asked about nothing in particular."""
        asked = self.options[0].change
        if self.named or not self.has_default_counts or asked.workers or asked.phase_times:
            return []
        return [*self._worker_options(), *self.cache_options()]

    def _worker_options(self) -> list[Prediction]:
        """A worker for each core of each queue, where timings show tests running one at a time."""
        fit, book = self.baseline.fit, self.book
        if fit is None or fit.overlapping or not fit.stands_for_step:
            return []
        return [
            self.predictor.predict(replace(curve.change, shards=None, splitter=None, workers=cores))
            for queue, curve in self.curves.items()
            if (cores := book.of(queue).cores) and cores > 1 and not book.of(queue).devices
        ]

    @cached_property
    def cache_hit_rates(self) -> dict[str, float | None]:
        """Of each phase that a cache could shorten; None where it has no cache yet."""
        profile = self.baseline.profile
        rates = {name: caches.cached(profile, name).hit_rate for name in caches.cacheable(profile)}
        if caches.has_cache(profile):  # a cache that always hits leaves no sign in its phase
            return {name: rate for name, rate in rates.items() if rate is not None}
        return rates

    def cache_options(self) -> Iterator[Prediction]:
        """Today's jobs with each long phase taken from a cache."""
        change = replace(self.curves[self.today.queue].change, shards=None, splitter=None)
        for phase in self.cache_hit_rates:
            option = self.predictor.predict(replace(change, cache=(phase,)))
            if option.wall.expected < (1 - WORTH_CACHING) * self.today.wall.expected:
                yield option


def objection(curve: ShardCurve, book: PriceBook) -> str | None:
    """Why this queue is shown but not recommended, if that is so."""
    today, queue, speed = curve.today, curve.queue, curve.there.speed
    if queue == today.queue:
        return None
    has_run_there = curve.anchor.queue == queue
    is_tried_port = has_run_there and book.is_other_architecture(today.queue, queue)
    if not is_tried_port and (misfit := book.misfit(today.step, today.queue, queue)):
        return misfit
    if not book.is_priced(queue):
        return "it has no price"
    if curve.there.less_memory:
        return str(curve.there.less_memory)
    if speed and speed.basis == "assumed":
        return SPEED_IS_ASSUMED
    return None


def _beyond(curve: ShardCurve, tried: int, goal: Goal) -> list[Prediction]:
    """The first count above those tried that meets the budget, and the one after it."""
    budget = goal.budget_seconds
    if budget is None or not curve.may_split or least_wall_seconds(curve) > budget:
        return []
    [whole] = curve.loads(1)
    for count in range(tried + 1, MOST_SEARCHED_SHARDS + 1):
        # A search for a split is slow, and none beats an equal share of the tests.
        ideal = whole.fixed_seconds + whole.test_seconds / count
        if ideal <= budget and (option := curve.at(count)).wall.expected <= budget + 1e-6:
            # If its wait breaks the budget, more jobs would only wait longer.
            return [option, curve.at(count + 1)] if goal.is_met(option) else []
    return []


def least_wall_seconds(curve: ShardCurve) -> float:
    """What no count of shards beats on this queue: all that repeats, and the longest test."""
    [whole], planner = curve.loads(1), curve.planner
    if not planner or planner.splitter == "even" or not (floor := planner.split(1).floor):
        return whole.fixed_seconds
    # Times on another queue stand to today's as those of the whole suite do.
    timed = planner.split(1).shards[0].seconds + planner.fit.untimed_seconds
    pace = (whole.shared_seconds + whole.test_seconds) / timed if timed else 1.0
    return whole.fixed_seconds + floor.seconds * pace


def suggested_queues(baseline: Baseline, book: PriceBook) -> list[str]:
    """Today's queue; a larger, a smaller and an ARM one; and those of known speed that fit."""
    model, today = baseline.model, baseline.profile
    linked, ran_on = model.links.get(today.queue, {}), model.on_any_runner(today.step)
    known = sorted(
        (queue for queue in {*ran_on, *linked} if not book.misfit(today.step, today.queue, queue)),
        key=lambda queue: (queue not in ran_on, -len(linked.get(queue, ())), queue),
    )
    neighbours = book.neighbours(today.queue, preferred=ran_on)
    if neighbours:  # other steps' runs then link it to every size
        known = [queue for queue in known if queue in ran_on]
    return list(dict.fromkeys([today.queue, *neighbours, *known]))[:MAX_SUGGESTED_QUEUES]
