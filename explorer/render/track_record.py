"""How each kind of prediction for one step has fared, for the foot of its card.

docs/model/accuracy.md has the method. A test holds the figures to what the benchmarks give.
"""

from typing import NamedTuple

from explorer.model.prices.prices import PriceBook
from explorer.model.priors import SCORES
from explorer.model.step.prediction import Prediction
from explorer.render.words import percent


class TrackRecord(NamedTuple):
    cases: int
    what: str
    median_error: float
    in_range: int | None

    def __str__(self) -> str:
        text = f"{self.cases} {self.what}, median error {percent(self.median_error)}"
        return text if self.in_range is None else f"{text}, {self.in_range} inside the 80% range"


_CHANGES = {
    "shards": "shard changes",
    "cores": "changes of cores",
    "workers": "changes of workers",
    "arm": "moves to ARM",
    "hardware": "moves to other machines",
    "cache": "caches",
}
PUBLISHED = {
    lever: TrackRecord(cases, f"published {_CHANGES[lever]}", median_error, in_range)
    for lever, (cases, median_error, in_range) in SCORES.items()
}
TIMED_SHARDS = TrackRecord(6, "sharded runs of real suites planned from timings", 0.05, None)
LEARNED_MOVES = TrackRecord(30, "of vLLM's moves to a queue that other steps had tried", 0.21, 23)
ASSUMED_MOVES = TrackRecord(30, "of vLLM's moves, most to an untried queue", 0.30, 24)


def of_step(after: Prediction, book: PriceBook) -> str:
    told, records = after.assumptions, []
    if told.unit and after.shards > 1:
        records.append(TIMED_SHARDS)
    elif told.imbalance:
        records.append(PUBLISHED["shards"])
    if told.workers and told.workers.used > 1:
        records.append(PUBLISHED["workers"])
    if told.speed and told.speed.by_phase:
        records.append(PUBLISHED["cores"])
    elif told.speed and told.speed.basis != "assumed":
        records.append(LEARNED_MOVES)
    elif told.speed and told.speed.is_unknown:  # a speed that the user gave has no record
        lever = "arm" if book.is_other_architecture(after.from_queue, after.queue) else "hardware"
        records.append(ASSUMED_MOVES if book.of(after.queue).devices else PUBLISHED[lever])
    if after.change.cache and after.basis == "assumed":
        records.append(PUBLISHED["cache"])
    if records:
        return f"Track record: {'; '.join(map(str, records))}."
    if after.basis == "measured":
        return (
            "Track record: this has run exactly so, and backtest scores such figures on your store."
        )
    return "Track record: none for this kind of change. It is arithmetic on today's runs."
