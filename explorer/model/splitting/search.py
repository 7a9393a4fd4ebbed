"""Ruin and recreate: take out the users of a few fixtures, put them back well, keep what helps.

A split is judged by its machine time plus a fine on every tick over a target wall time, which is
set just under the best so far. As the work runs out, the fine rises, the target closes in on the
best, and a step that makes things worse is less often kept (simulated annealing).
"""

from collections.abc import Iterator
from math import inf, log
from random import Random

from explorer.core.groups import grouped
from explorer.model.splitting.problem import Layout, Placement, Problem

_FIRST_FINE, _LAST_FINE = 3, 100
_FIRST_MARGIN = 0.05  # how far under the best wall time the target starts
_FIRST_HEAT = 0.003  # as a part of the wall time
_LAST_STRETCH = 0.1  # the part of the work that goes to machine time alone
_FEW_USERS, _MANY_USERS = 12, 36
_CLOSE_ENOUGH = 1.0001


def search(problem: Problem, shards: int, bound: int, work: int) -> Placement:
    """The best split found in `work` steps. The same arguments give the same split."""
    state = _Search(problem, shards, bound, work)
    while state.work > 0 and not close_enough(state.best_score, problem, bound):
        state.step(left=state.work / work)
    return state.best


def close_enough(score: tuple[int, int], problem: Problem, bound: int) -> bool:
    wall, machine = score
    return wall <= bound * _CLOSE_ENOUGH and machine <= problem.total * _CLOSE_ENOUGH


class _Search:
    def __init__(self, problem: Problem, shards: int, bound: int, work: int) -> None:
        self.problem, self.shards, self.bound, self.work = problem, shards, bound, work
        # Of a generator's methods, only this one gives the same numbers in every Python version.
        self.random = Random(0).random
        uses = ((need, unit) for unit, needs in enumerate(problem.needs) for need in needs)
        self.needed_by = grouped(uses)
        self.layout = min(self._first_tries(), key=Layout.score)
        self.best, self.best_score = self.layout.placement[:], self.layout.score()

    def step(self, left: float) -> None:
        layout, random = self.layout, self.random
        target = self.best_score[0]
        if left > _LAST_STRETCH:
            target = max(self.bound, int(target * (1 - _FIRST_MARGIN * left)))
        fine = _LAST_FINE * (_FIRST_FINE / _LAST_FINE) ** left
        heat = _FIRST_HEAT * fine * target * left * left
        allowed = self._judge(target, fine) - heat * log(1 - random())

        units = self._victims()
        was = [layout.placement[unit] for unit in units]
        for unit in units:
            layout.take(unit)
        whim = fine if random() < 0.5 else 1000 ** random()
        for alike in self._in_some_order(units):
            self._put(layout, alike, target, whim)

        if layout.score() < self.best_score:
            self.best, self.best_score = layout.placement[:], layout.score()
        if self._judge(target, fine) > allowed:
            for unit, shard in zip(units, was, strict=True):
                if layout.placement[unit] != shard:
                    layout.move(unit, shard)
        self.work -= 10 + self.shards // 4 + len(layout.placement) // 50

    def _first_tries(self) -> Iterator[Layout]:
        """Fills the shards up to a target, which each try corrects for the next."""
        kinds, target = self.problem.kinds, self.bound
        # Kinds that share their costliest fixtures are neighbours, and those with none come last.
        order = sorted(kinds, key=lambda needs: (*needs, inf))
        for _ in range(4):
            layout = Layout(self.problem, self.shards)
            for needs in order:
                self._put(layout, kinds[needs], target, _FIRST_FINE + 1)
            yield layout
            if self.work <= 0:
                return
            target = max(self.bound, int(sum(layout.loads) / self.shards * 1.002))

    def _judge(self, target: int, fine: float) -> float:
        loads = self.layout.loads
        return sum(loads) + fine * sum(load - target for load in loads if load > target)

    def _victims(self) -> list[int]:
        """A few units, often one of the slowest shard, most with others that share a fixture."""
        placement, loads, random = self.layout.placement, self.layout.loads, self.random
        seeds = [self._below(len(placement)) for _ in range(2 + self._below(3))]
        if random() < 0.5:
            slowest = loads.index(max(loads))
            held = [unit for unit, shard in enumerate(placement) if shard == slowest]
            seeds[0] = held[self._below(len(held))]
        victims = {*seeds, *(self._below(len(placement)) for _ in range(self._below(6)))}
        for unit in seeds:
            if (needs := self.problem.needs[unit]) and random() < 0.7:
                users = self.needed_by[needs[self._below(len(needs))]]
                if len(users) > _FEW_USERS or random() < 0.5:
                    users = [user for user in users if placement[user] == placement[unit]]
                if len(users) <= _MANY_USERS:
                    victims.update(users)
        return sorted(victims)

    def _in_some_order(self, units: list[int]) -> list[list[int]]:
        """One by one or kind by kind; roughly longest first, or shuffled."""
        alone, random = self.problem.alone, self.random
        how = random()
        if how < 0.3:
            return [[unit] for unit in sorted(units, key=lambda u: -alone[u] * (0.7 + random()))]
        kinds = grouped((self.problem.needs[unit], unit) for unit in units)
        if how < 0.7:
            return sorted(kinds.values(), key=lambda kind: -alone[kind[0]] * (0.3 + random()))
        return sorted(kinds.values(), key=lambda _: random())

    def _put(self, layout: Layout, alike: list[int], target: int, fine: float) -> None:
        """Puts units that have the same needs where each adds least."""
        ticks, needs = self.problem.ticks, self.problem.needs[alike[0]]
        unpaid = layout.unpaid(needs)
        rest = sum(map(ticks.__getitem__, alike))
        for unit in sorted(alike, key=ticks.__getitem__, reverse=True):
            own = ticks[unit]
            best, least = 0, (inf, 0)
            for shard, load in enumerate(layout.loads):
                extra = unpaid[shard]
                room = target - load - extra
                if room < own:
                    price = (extra + fine * min(own - room, own + extra), load)
                elif room >= rest or not extra:
                    price = (extra, room)  # the tightest fit
                else:
                    price = (extra, 2 * target - room)  # the most room for the rest of its kind
                if price < least:
                    best, least = shard, price
            layout.put(unit, best)
            unpaid[best] = 0
            rest -= own
        self.work -= len(alike) * (2 + self.shards // 4 + len(needs) // 4)

    def _below(self, count: int) -> int:
        return int(self.random() * count)
