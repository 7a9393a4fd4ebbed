"""Which option to choose."""

from collections.abc import Mapping, Sequence

from explorer.predict.curve import ShardCurve
from explorer.predict.prediction import Prediction
from explorer.runners.prices import PriceBook

NEAR_BEST = 1.05
KNEE = 0.05  # of the wall time with the fewest shards: what one more shard must be worth


def meets(option: Prediction, budget_seconds: float) -> bool:
    return option.wall.expected <= budget_seconds + 1e-6


def on_one_queue(options: Sequence[Prediction], budget_seconds: float | None) -> Prediction:
    """Of options on one queue, in order of their shard counts."""
    if budget_seconds is None:
        # The knee: a shard must save more wall time than it adds machine time, and a bit.
        toll = KNEE * options[0].wall.expected
        return min(options, key=lambda o: o.wall.expected + o.machine.expected + toll * o.shards)
    return _quick_enough(options, budget_seconds)[0]


def _quick_enough(options: Sequence[Prediction], budget_seconds: float) -> list[Prediction]:
    """Those in budget; if there are none, those about as quick as the quickest."""
    fastest = min(options, key=lambda option: option.wall.expected)
    enough = budget_seconds if meets(fastest, budget_seconds) else fastest.wall.expected * NEAR_BEST
    return [option for option in options if meets(option, enough)]


def objection(curve: ShardCurve, book: PriceBook) -> str | None:
    """Why this queue is shown but never recommended, if that is so."""
    today, queue = curve.today, curve.queue
    if queue == today.queue:
        return None
    if misfit := book.misfit(today.step, today.queue, queue):
        return misfit
    if not book.is_priced(queue):
        return "it has no price"
    if curve.speed and curve.speed.basis == "assumed":
        return "its speed is only assumed"
    return None


def among_queues(
    best: Mapping[str, Prediction], today_queue: str, book: PriceBook, budget_seconds: float | None
) -> Prediction:
    """Of each eligible queue's best option: the cheapest in budget, else among the fastest."""
    options = list(best.values())
    if budget_seconds is not None:
        options = _quick_enough(options, budget_seconds)
    return min(
        options,
        key=lambda o: (book.ranking_usd(o.queue, o.job_seconds), o.queue != today_queue, o.queue),
    )
