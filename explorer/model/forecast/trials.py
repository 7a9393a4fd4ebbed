"""Many candidates on one history, each for little more than the steps that it changes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from explorer.core.changes import Change
from explorer.core.scenario import Scenario
from explorer.model.arrays import Floats
from explorer.model.forecast.edits import Editor
from explorer.model.forecast.forecast import forecast
from explorer.model.forecast.history import History
from explorer.model.forecast.outcome import Outcome
from explorer.model.prices.billing import Bill

_KEPT = 32


class Trials:
    """Changes on top of a scenario, with the figures that `forecast` gives for them."""

    def __init__(
        self,
        history: History,
        scenario: Scenario = Scenario(),  # noqa: B008 (frozen)
        trigger: str | None = None,
        *,
        queueing: bool = True,
    ) -> None:
        self.history, self._queueing = history, queueing
        self.base = forecast(history, scenario, trigger=trigger)
        self._outcome = lru_cache(_KEPT)(self._try)

    def outcome(self, changes: Sequence[Change] = ()) -> Outcome:
        """Each of its figures is worked out only when it is asked for."""
        return self._outcome(tuple(changes))

    def _try(self, changes: tuple[Change, ...]) -> Outcome:
        month, editor = self.base.changed, Editor(self.history, changes)
        for change in changes:
            month = editor.apply(month, change)
        return self.base.outcome(month, queueing=self._queueing)

    def wall_seconds(self, changes: Sequence[Change] = ()) -> float:
        return self.outcome(changes).wall_seconds

    def bill(self, changes: Sequence[Change] = ()) -> Bill:
        return self.outcome(changes).bill

    def ranking_usd(self, changes: Sequence[Change] = ()) -> float:
        """The mean build's cost, with unpriced queues at the price book's assumed price."""
        found = self.outcome(changes)
        rate = found.month.book.ranking_rate
        assumed = sum(bill.unpriced_seconds * rate(queue) for queue, bill in found.bills.items())
        return found.bill.priced_usd + assumed / 3600

    def starts(self, changes: Sequence[Change] = ()) -> dict[str, Floats]:
        """When all that each step needs has ended, by round and build."""
        found = self.outcome(changes)
        return {step: found.by_round(each) for step, each in found.draws.ready.items()}

    def ends(self, changes: Sequence[Change] = ()) -> dict[str, Floats]:
        found = self.outcome(changes)
        return {step: found.by_round(each) for step, each in found.draws.ends.items()}

    def critical(self, changes: Sequence[Change] = ()) -> Counter[str]:
        """How long each step is on the critical path of the mean build."""
        found = replace(self.outcome(changes), rounds=1)
        month, draws = found.month, found.draws
        ready = {step: found.by_round(each) for step, each in draws.ready.items()}
        ends = {step: found.by_round(each) for step, each in draws.ends.items()}
        steps = list(month.needs)
        last = np.array(steps, object)[np.argmax([ends[step] for step in steps], axis=0)]
        held: dict[str, float] = {}
        for step in reversed(steps):
            if (here := last == step).any():
                held[step] = float(np.mean((ends[step] - ready[step]) * here))
                if needs := month.needs[step]:
                    latest = np.argmax([ends[need] for need in needs], axis=0)
                    last = np.where(here, np.array(needs, object)[latest], last)
        return +Counter(held)
