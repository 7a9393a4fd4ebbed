"""The search, where the frontier is only a guide: with limits on agents, or over several builds."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from heapq import heappop, heappush
from itertools import product

from explorer.replay.optimize.choices import Choice
from explorer.replay.optimize.frontier import Curve, pareto, thinned

Picks = tuple[int, ...]  # for each step, the index of one of its choices; 0 leaves it as it is

SLACK_SECONDS = 1e-6


class _OutOfReplaysError(Exception):
    """The search has had all the replays that it may."""


class Search:
    def __init__(
        self,
        choices_by_step: Sequence[Sequence[Choice]],
        replay: Callable[[Picks], tuple[float, float]],
        replays: int,
        target_seconds: float,
    ) -> None:
        self._choices_by_step, self._replay, self._replays = choices_by_step, replay, replays
        self._target = target_seconds + SLACK_SECONDS
        self._seen: dict[Picks, tuple[float, float]] = {}
        self._best: Picks = (0,) * len(choices_by_step)
        self.proven = False

    def run(self, starts: Iterable[Picks], *, bounds_hold: bool) -> Curve:
        """The best that was seen. With `bounds_hold`, no step is quicker than its choice says."""
        with suppress(_OutOfReplaysError):
            self._try(self._best)
            if math.prod(map(len, self._choices_by_step)) <= self._replays:
                for picks in product(*(range(len(choices)) for choices in self._choices_by_step)):
                    self._try(picks)
                self.proven = True
            else:
                for picks in starts:
                    self._try(picks)
                while self._improve():
                    pass
                if bounds_hold:
                    self._cheapest_first()
        return pareto((wall, cost, picks) for picks, (wall, cost) in self._seen.items())

    def _rank(self, picks: Picks) -> tuple[float, float]:
        wall, cost = self._seen[picks]
        return max(wall, self._target), cost

    def _try(self, picks: Picks) -> bool:
        """Whether it is the best so far."""
        if picks not in self._seen:
            if len(self._seen) >= self._replays:
                raise _OutOfReplaysError
            self._seen[picks] = self._replay(picks)
        better = self._rank(picks) < self._rank(self._best)
        if better:
            self._best = picks
        return better

    def _improve(self) -> bool:
        """Change one step at a time: the dearest first, or the longest while over the target."""
        start = self._best
        late = self._seen[start][0] > self._target
        now = [choices[pick] for choices, pick in zip(self._choices_by_step, start, strict=True)]
        savings = [
            picked.cost - min(choice.cost for choice in choices)
            for picked, choices in zip(now, self._choices_by_step, strict=True)
        ]
        for step in sorted(range(len(now)), key=lambda step: -savings[step]):
            self._cheapen(step)
        if not late:
            return self._best != start
        for step in sorted(range(len(now)), key=lambda step: -now[step].seconds):
            choices = self._choices_by_step[step]
            quicker = [
                (c.seconds, c.cost, i)
                for i, c in enumerate(choices)
                if c.seconds < now[step].seconds
            ]
            for _, _, pick in thinned(pareto(quicker), 3):
                self._try(self._with(step, pick))
        return self._best != start

    def _cheapen(self, step: int) -> None:
        choices = self._choices_by_step[step]
        costs = [choice.cost + choice.tie_break for choice in choices]
        cheaper = [pick for pick in range(len(choices)) if costs[pick] < costs[self._best[step]]]
        curve = pareto((choices[pick].seconds, costs[pick], pick) for pick in cheaper)
        # If the quickest of the cheaper choices is too slow, so are the rest.
        for _, _, pick in curve:
            if not self._try(self._with(step, pick)):
                return

    def _with(self, step: int, pick: int) -> Picks:
        return (*self._best[:step], pick, *self._best[step + 1 :])

    def _cheapest_first(self) -> None:
        """Try all in order of cost, until one meets the target: it is then the optimum."""
        goal = self._rank(self._best)[0]
        orders = [
            sorted(
                (c.cost + c.tie_break, pick) for pick, c in enumerate(choices) if c.seconds <= goal
            )
            for choices in self._choices_by_step
        ]
        heap = [(sum(order[0][0] for order in orders), (0,) * len(orders), 0)]
        while heap:
            cost, ranks, first = heappop(heap)
            picks = tuple(order[rank][1] for order, rank in zip(orders, ranks, strict=True))
            self._try(picks)
            if self._seen[picks][0] <= self._target:
                break
            for step in range(first, len(orders)):
                order, rank = orders[step], ranks[step]
                if rank + 1 < len(order):
                    more = order[rank + 1][0] - order[rank][0]
                    heappush(
                        heap, (cost + more, (*ranks[:step], rank + 1, *ranks[step + 1 :]), step)
                    )
        self.proven = True
