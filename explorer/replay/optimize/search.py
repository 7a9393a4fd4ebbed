"""The search, where the frontier is only a guide: with limits on agents, or over several builds."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from heapq import heappop, heappush
from itertools import product

from explorer.replay.optimize.choices import Choice
from explorer.replay.optimize.frontier import Curve, pareto, thinned

Picks = tuple[int, ...]

SLACK_SECONDS = 1e-6


class _SpentError(Exception):
    """The search has had all the replays that it may."""


class Search:
    def __init__(
        self,
        menus: Sequence[Sequence[Choice]],
        replay: Callable[[Picks], tuple[float, float]],
        replays: int,
        target_seconds: float,
    ) -> None:
        self._menus, self._replay, self._replays = menus, replay, replays
        self._target = target_seconds + SLACK_SECONDS
        self._seen: dict[Picks, tuple[float, float]] = {}
        self._best: Picks = (0,) * len(menus)
        self.proven = False

    def run(self, starts: Iterable[Picks], *, bounds_hold: bool) -> Curve:
        """The best that was seen. With `bounds_hold`, no step is quicker than its menu says."""
        with suppress(_SpentError):
            self._try(self._best)
            if math.prod(map(len, self._menus)) <= self._replays:
                for picks in product(*(range(len(menu)) for menu in self._menus)):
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
                raise _SpentError
            self._seen[picks] = self._replay(picks)
        better = self._rank(picks) < self._rank(self._best)
        if better:
            self._best = picks
        return better

    def _improve(self) -> bool:
        """Change one step at a time: the dearest first, or the longest while over the target."""
        start = self._best
        late = self._seen[start][0] > self._target
        now = [menu[pick] for menu, pick in zip(self._menus, start, strict=True)]
        savings = [n.cost - min(c.cost for c in m) for n, m in zip(now, self._menus, strict=True)]
        for step in sorted(range(len(now)), key=lambda step: -savings[step]):
            self._cheapen(step)
        for step in sorted(range(len(now)), key=lambda step: -now[step].seconds) if late else ():
            menu = self._menus[step]
            quicker = [
                (c.seconds, c.cost, i) for i, c in enumerate(menu) if c.seconds < now[step].seconds
            ]
            for _, _, option in thinned(pareto(quicker), 3):
                self._try(self._with(step, option))
        return self._best != start

    def _cheapen(self, step: int) -> None:
        menu = self._menus[step]
        worth = [choice.cost + choice.toll for choice in menu]
        cheaper = [option for option in range(len(menu)) if worth[option] < worth[self._best[step]]]
        curve = pareto((menu[option].seconds, worth[option], option) for option in cheaper)
        # If the quickest of the cheaper options is too slow, so are the rest.
        for _, _, option in curve:
            if not self._try(self._with(step, option)):
                return

    def _with(self, step: int, option: int) -> Picks:
        return (*self._best[:step], option, *self._best[step + 1 :])

    def _cheapest_first(self) -> None:
        """Try all in order of cost, until one meets the target: it is then the optimum."""
        goal = self._rank(self._best)[0]
        orders = [
            sorted((c.cost + c.toll, option) for option, c in enumerate(menu) if c.seconds <= goal)
            for menu in self._menus
        ]
        heap = [(sum(order[0][0] for order in orders), (0,) * len(orders), 0)]
        while heap:
            cost, places, first = heappop(heap)
            picks = tuple(order[place][1] for order, place in zip(orders, places, strict=True))
            self._try(picks)
            if self._seen[picks][0] <= self._target:
                break
            for step in range(first, len(orders)):
                order, place = orders[step], places[step]
                if place + 1 < len(order):
                    more = order[place + 1][0] - order[place][0]
                    heappush(
                        heap, (cost + more, (*places[:step], place + 1, *places[step + 1 :]), step)
                    )
        self.proven = True
