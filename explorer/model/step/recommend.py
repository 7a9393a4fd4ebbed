"""Which option to choose."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from explorer.model.fleet.resharding import StepWaits
from explorer.model.prices.prices import PriceBook
from explorer.model.step.curve import ShardCurve
from explorer.model.step.prediction import Prediction

NEAR_BEST = 1.05
KNEE = 0.05  # of the wall time with the fewest shards: what one more shard must be worth

SPEED_IS_ASSUMED = "its speed is only assumed"


@dataclass(frozen=True)
class Goal:
    """What an option is chosen by."""

    budget_seconds: float | None = None
    waits: Callable[[Prediction], StepWaits | None] = field(default=lambda _: None)
    waits_on: frozenset[str] = frozenset()  # the queues whose waits count

    def wait_seconds(self, option: Prediction) -> float:
        waits = self.waits(option) if option.queue in self.waits_on else None
        return waits.own_seconds if waits else 0.0

    def seconds(self, option: Prediction) -> float:
        return option.wall.expected + self.wait_seconds(option)

    def is_met(self, option: Prediction) -> bool:
        budget = self.budget_seconds
        return budget is not None and self.seconds(option) <= budget + 1e-6

    def best_count(self, options: Sequence[Prediction]) -> Prediction:
        """Of options on one queue, in order of their shard counts."""
        if self.budget_seconds is not None:
            return self._quick_enough(options)[0]
        # The knee: a shard must save more wall time than it adds machine time, and a bit.
        margin = KNEE * options[0].wall.expected
        return min(options, key=lambda o: self.seconds(o) + o.machine.expected + margin * o.shards)

    def best_queue(self, options: Sequence[Prediction], today: str, book: PriceBook) -> Prediction:
        """Of each queue's best option: the cheapest in budget, else among the fastest.

        A machine that may lack the memory comes after all the others.
        """
        if self.budget_seconds is not None:
            options = self._quick_enough(options)
        safe = [option for option in options if not option.assumptions.less_memory]
        return min(
            safe or options,
            key=lambda o: (book.ranking_usd(o.queue, o.job_seconds), o.queue != today, o.queue),
        )

    def _quick_enough(self, options: Sequence[Prediction]) -> list[Prediction]:
        """Those in budget; if there are none, those about as quick as the quickest."""
        near_best = Goal(min(map(self.seconds, options)) * NEAR_BEST, self.waits, self.waits_on)
        return list(filter(self.is_met, options)) or list(filter(near_best.is_met, options))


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
