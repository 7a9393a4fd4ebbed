"""The other ways in which a step could run. `optimize` and `advise` both choose among these."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from explorer.core.changes import StepChange
from explorer.core.groups import grouped
from explorer.model import sweep
from explorer.model.forecast.forecast import Forecast
from explorer.model.forecast.runs import Runs, are_side_by_side
from explorer.model.prices import hardware
from explorer.model.step.curve import ShardCurve
from explorer.model.step.prediction import Prediction

# A step with test timings is split at every count, which takes `optimal` seconds.
QUICK_SPLITTER = "longest-first"
MOST_ON_ONE_CORE_SECONDS = 300  # such runners are meant for chores, and may stop a longer job


@dataclass(frozen=True)
class Rules:
    """What the user allows, and what is to be least."""

    objective: str = "cost"  # or "machine"
    max_shards: int = 16
    moves: bool = True
    merges: bool = True
    splitter: str | None = None  # for each step that is sharded anew
    max_changes: int = 10
    keep: frozenset[str] = frozenset()  # steps that stay as they are
    guesses: bool = False  # whether a step may go to another size of machine at an assumed speed


@dataclass(frozen=True, eq=False)
class Option:
    """One way to run a step."""

    placed: "Placed"
    change: StepChange
    prediction: Prediction

    @property
    def wall_seconds(self) -> float:
        return self.prediction.wall.expected

    @property
    def ranking_usd(self) -> float:
        return self.placed.book.ranking_usd(self.prediction.queue, self.prediction.job_seconds)

    def is_within(self, timeout_seconds: float | None) -> bool:
        """A job must stay inside its timeout, unless it is no longer than today's."""
        return self.wall_seconds <= max(timeout_seconds or math.inf, self.placed.today.wall_seconds)


class Placed:
    """A step on one of its queues."""

    def __init__(self, runs: Runs, base: Forecast, rules: Rules) -> None:
        self.runs, self.step, self.queue, self.shards = runs, runs.step, runs.queue, runs.shards
        self._month, self._reshaper, self._rules = base.changed, base.history.reshaper, rules
        self._history = base.history
        self.book, self._model = self._month.book, base.history.predictor.model
        self.profile, self._curve = self._reshaper.profile(runs), cache(self._find_curve)
        # A change of nothing yet. It names the queue only if the step has several.
        has_several = any(each.queue != self.queue for each in self._month.runs[self.step])
        self.change = StepChange(self.step, self.queue if has_several else None)

    @cached_property
    def today(self) -> Option:
        return Option(self, self.change, self._reshaper.prediction(self.runs))

    @cached_property
    def timeout_seconds(self) -> float | None:
        return self._history.timeout_seconds(self.runs)

    def option(self, shards: int | None = None, queue: str | None = None) -> Option:
        """None leaves the count or the queue as it is."""
        splitter = self._splitter if shards else None
        change = replace(self.change, shards=shards, queue=queue, splitter=splitter)
        return Option(self, change, self._curve(queue, bool(shards)).at(shards or self.shards))

    def counts(self) -> list[int]:
        """The shard counts to try. Today's is one, where test timings allow a better split."""
        if self.why_not_sharded():
            return []
        least = 1 if self._rules.merges else self.shards
        counts = list(range(least, max(self.shards, self._rules.max_shards) + 1))
        if self.shards == 1 or not self._has_timings:
            counts.remove(self.shards)
        return counts

    def why_not_sharded(self) -> str | None:
        if self.step in self._rules.keep:
            return "it is to stay as it is"
        curve = self._curve(None, False)
        if not curve.can_split:
            return "it runs no tests that shards could divide"
        return "it is one test" if curve.today.test_count() == 1 else None

    @cached_property
    def moves(self) -> list[Option]:
        """To each queue that `shards` could recommend."""
        return [self.option(queue=queue) for queue in self._queues() if self._may_move(queue)]

    def _may_move(self, queue: str) -> bool:
        curve = self._curve(queue, False)
        objection = sweep.objection(curve, self.book)
        is_other_size = curve.there.is_resized and self.book.is_same_kind(self.queue, queue)
        may_guess = self._rules.guesses and is_other_size
        if objection and not (objection == sweep.SPEED_IS_ASSUMED and may_guess):
            return False
        has_one_core = self.book.of(queue).cores == 1
        return not has_one_core or curve.at(self.shards).wall.expected <= MOST_ON_ONE_CORE_SECONDS

    def _queues(self) -> Iterator[str]:
        """Where it or others of its queue have passed, and the next sizes of machine."""
        step, model, month = self.step, self._model, self._month
        # A step that runs on several kinds of machine in one build is there to test each of them.
        is_everywhere = are_side_by_side(month.runs[step])
        if not self._rules.moves or step in self._rules.keep or is_everywhere:
            return
        if not self.profile or np.mean(self.runs.failed) > 0.5:
            return
        own = model.profiles[self.profile.step]
        twins = model.on_any_runner(step).keys() - own.keys()
        # Where sizes are known, go one size at a time.
        queues = set(self.book.neighbours(self.queue, preferred=model.links))
        if not (queues or twins or hardware.is_tied_to_hardware(step)):
            queues.update(model.links.get(self.queue, ()))
        for queue in sorted({*queues, *own} - twins - month.retired - {self.queue}):
            if self.book.is_priced(queue) and not (queue in own and own[queue].too_fast):
                yield queue

    @cached_property
    def _has_timings(self) -> bool:
        return bool(self.profile and self._curve(None, False).planner)

    @cached_property
    def _splitter(self) -> str | None:
        return self._rules.splitter or (QUICK_SPLITTER if self._has_timings else None)

    def _find_curve(self, queue: str | None, is_split_anew: bool) -> ShardCurve:
        shards, splitter = (self.shards, self._splitter) if is_split_anew else (None, None)
        change = StepChange(self.step, queue=queue, shards=shards, splitter=splitter)
        return self._reshaper.curve(self.runs, change)


def candidates(base: Forecast, rules: Rules) -> list[Placed]:
    """Each step after those that it needs. Of several shard counts, the commonest stands for it."""
    month = base.changed
    forms = grouped(((runs.step, runs.queue), runs) for runs in month.every(month.needs))
    return [Placed(max(reversed(own), key=len), base, rules) for own in forms.values()]
