"""The split with the least wall time, then the least machine time, with shared fixtures counted.

Effort is counted in steps and never read off a clock, so a suite always gets the same split.
"""

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator
from functools import partial
from math import inf, log
from random import Random

from explorer.core.groups import grouped
from explorer.model.splitting.problem import (
    Layout,
    Needs,
    Placement,
    Problem,
    Units,
    indexes_of,
    spread,
)
from explorer.model.splitting.proofs import exact, lower_bound

Splitter = Callable[[Units, int], Placement]

_ALWAYS_EXACT = 14  # units
_OFTEN_EXACT = 20
_SELDOM_EXACT = 40
_UNBUNDLED = 100
_BUNDLES_A_SHARD = 30
_MINOR = 1 / 1_000  # of the wall time: a cheaper fixture is not worth keeping its users together
_COMPARED_WITH_FILES = 10_000

# A million steps take about two seconds.
_SEARCH_STEPS, _SEARCH_STEPS_A_UNIT, _SEARCH_STEPS_A_SETUP = 150_000, 2_000, 6_000
_EXACT_STEPS = ((_ALWAYS_EXACT, inf), (_OFTEN_EXACT, 300_000), (_SELDOM_EXACT, 50_000))

_FIRST_FINE, _LAST_FINE = 3, 100
_FIRST_MARGIN = 0.05  # how far under the best wall time the target starts
_FIRST_HEAT = 0.003  # as a part of the wall time
_LAST_STRETCH = 0.1  # the part of the work that goes to machine time alone
_FEW_USERS, _MANY_USERS = 12, 36
_CLOSE_ENOUGH = 1.0001
_BALANCE_STEPS = 100_000


def optimal(units: Units, shards: int, rivals: Collection[Splitter]) -> tuple[Placement, int]:
    """A split that none of `rivals` beats, and a lower bound on any split's wall time."""
    problem = units.problem.simplified()
    if shards == 1 or not problem.ticks:
        return [0] * len(problem.ticks), problem.total
    bound = lower_bound(problem, shards)
    score = partial(problem.score, shards=shards)
    least, best = min((score(p), p) for p in (rival(units, shards) for rival in rivals))

    if len(best) > _ALWAYS_EXACT and not _close_enough(least, problem, bound):
        found = _searched(problem, shards, bound)
        best = found if score(found) < least else best
    best = _balance(problem, shards, best)

    # Whole files are a split by test too, and now and then one that the search has missed.
    if _ALWAYS_EXACT < len(best) <= _COMPARED_WITH_FILES and len(units.files) < len(best):
        files = units.by_file()
        if (lower_bound(files.problem.simplified(), shards), problem.total) < score(best):
            whole = spread(list(units.files.values()), optimal(files, shards, rivals)[0])
            best = min(best, whole, key=score)

    if len(best) <= _SELDOM_EXACT:
        steps = next(steps for most, steps in _EXACT_STEPS if len(best) <= most)
        best, proven = exact(problem, shards, best, bound, steps)
        best = _balance(problem, shards, best)
        if proven:
            bound, _ = score(best)
    return _fill_empty(problem, shards, best), bound


def _searched(problem: Problem, shards: int, bound: int) -> Placement:
    count = len(problem.ticks)
    # The search decides where shared fixtures go, so a suite with few needs little of it.
    for_setups = _SEARCH_STEPS_A_SETUP * max(2, len(problem.costs))
    steps = min(_SEARCH_STEPS, _SEARCH_STEPS_A_UNIT * count, for_setups)
    steps = steps * min(max(shards, 16), 128) // 16  # each unit is priced on every shard
    if count <= _UNBUNDLED:
        return _Search(problem, shards, bound, steps).run()
    groups = _bundles(problem, bound, grain=bound // _BUNDLES_A_SHARD)
    return spread(groups, _Search(problem.merged(groups).simplified(), shards, bound, steps).run())


def _bundles(problem: Problem, wall: int, grain: int) -> list[list[int]]:
    """Units that need the same costly fixtures, joined up to about `grain`, so that the search has
    few pieces however large the suite."""
    pieces: dict[Needs, list[tuple[list[int], int]]] = {}
    # In this order, kinds that share their costliest fixtures are neighbours.
    for needs in sorted(problem.kinds):
        major = tuple(need for need in needs if problem.costs[need] >= wall * _MINOR)
        units, minor = problem.kinds[needs], problem.cost(needs[len(major) :])
        ticks = sum(map(problem.ticks.__getitem__, units))
        if ticks <= grain:
            pieces.setdefault(major, []).append((units, ticks + minor))
        else:
            longest_first = sorted(units, key=problem.ticks.__getitem__, reverse=True)
            pieces.setdefault(major, []).extend(([u], problem.ticks[u]) for u in longest_first)
    groups: list[list[int]] = []
    for alike in pieces.values():
        room = -1
        for units, ticks in alike:
            if ticks > room:
                groups.append([])
                room = grain
            groups[-1] += units
            room -= ticks
    return groups


def _close_enough(score: tuple[int, int], problem: Problem, bound: int) -> bool:
    wall, machine = score
    return wall <= bound * _CLOSE_ENOUGH and machine <= problem.total * _CLOSE_ENOUGH


class _Search:
    """Takes out the users of a few fixtures, puts them back well, and keeps what helps.

    A split is judged by its machine time plus a fine on every tick over a target wall time, which
    is set just under the best so far. As the work runs out, the fine rises, the target closes in on
    the best, and a step that makes things worse is less often kept (simulated annealing).
    """

    def __init__(self, problem: Problem, shards: int, bound: int, work: int) -> None:
        self.problem, self.shards, self.bound = problem, shards, bound
        self.work = self.all_work = work
        # Of a generator's methods, only this one gives the same numbers in every Python version.
        self.random = Random(0).random
        uses = ((need, unit) for unit, needs in enumerate(problem.needs) for need in needs)
        self.needed_by = grouped(uses)
        self.layout = min(self._first_tries(), key=Layout.score)
        self.best, self.best_score = self.layout.placement[:], self.layout.score()

    def run(self) -> Placement:
        """The best split found in `work` steps."""
        while self.work > 0 and not _close_enough(self.best_score, self.problem, self.bound):
            self._step(left=self.work / self.all_work)
        return self.best

    def _step(self, left: float) -> None:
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


def _balance(problem: Problem, shards: int, placement: Placement) -> Placement:
    """A split with no more wall or machine time, whose shards are closer to each other.

    It trades only units that need no new fixture where they go.
    """
    layout = Layout(problem, shards, placement)
    loads = layout.loads
    held: list[set[int]] = [set() for _ in loads]
    for unit, shard in enumerate(placement):
        held[shard].add(unit)
    settled: set[tuple[int, int, int, int]] = set()
    work = _BALANCE_STEPS
    while work > 0:
        order = sorted(range(shards), key=loads.__getitem__)
        pairs = ((order[h], light) for h in reversed(range(shards)) for light in order[:h])
        for heavy, light in pairs:
            work -= 1
            if (state := (heavy, light, loads[heavy], loads[light])) in settled:
                continue
            work -= 10 + len(held[heavy]) + len(held[light])
            if _trade(layout, held, heavy, light) or work <= 0:
                break
            settled.add(state)
        else:
            break
    return layout.placement


def _fill_empty(problem: Problem, shards: int, placement: Placement) -> Placement:
    """Hands empty shards the groups of units that share nothing with the rest of their shard."""
    if len(set(placement)) >= min(shards, len(placement)):
        return placement
    leaders: dict[tuple[int, int], tuple[int, int]] = {}  # of each fixture on each shard

    def leader(key: tuple[int, int]) -> tuple[int, int]:
        while (above := leaders.setdefault(key, key)) != key:
            leaders[key] = leaders[above]
            key = above
        return key

    for shard, needs in dict.fromkeys(zip(placement, problem.needs, strict=True)):
        for need in needs[1:]:
            leaders[leader((shard, need))] = leader((shard, needs[0]))
    units = enumerate(zip(placement, problem.needs, strict=True))
    linked = indexes_of(leader((shard, needs[0])) if needs else n for n, (shard, needs) in units)
    groups = list(linked.values())
    # Such a group takes its fixtures with it, so they count as its own time.
    apart = Problem(problem.merged(groups).alone, [()] * len(groups), [])
    return spread(groups, _balance(apart, shards, [placement[group[0]] for group in groups]))


def _trade(layout: Layout, held: list[set[int]], heavy: int, light: int) -> bool:
    """Moves what fits in half the gap, or else makes the swap that comes closest to it."""
    ticks, loads = layout.problem.ticks, layout.loads
    gap = loads[heavy] - loads[light]

    def move(unit: int, source: int, target: int) -> None:
        layout.move(unit, target)
        held[source].remove(unit)
        held[target].add(unit)

    offered = _free_to_go(layout, held[heavy], light)
    for unit in reversed(offered):
        if 0 < 2 * ticks[unit] <= loads[heavy] - loads[light]:
            move(unit, heavy, light)
    if loads[heavy] - loads[light] != gap:
        return True
    wanted: list[int | None] = [None, *_free_to_go(layout, held[light], heavy)]
    sizes = [0 if unit is None else ticks[unit] for unit in wanted]
    best, least = None, gap
    for unit in offered:
        near = bisect_left(sizes, ticks[unit] - gap // 2)
        for index in range(max(near - 1, 0), min(near + 1, len(sizes))):
            if (left := abs(gap - 2 * (ticks[unit] - sizes[index]))) < least:
                best, least = (unit, wanted[index]), left
    if best is None:
        return False
    move(best[0], heavy, light)
    if best[1] is not None:
        move(best[1], light, heavy)
    return True


def _free_to_go(layout: Layout, units: set[int], shard: int) -> list[int]:
    """The units whose fixtures `shard` already pays for, shortest first."""
    problem = layout.problem
    kinds: set[Needs] = set(map(problem.needs.__getitem__, units))
    paid = {needs for needs in kinds if all(shard in layout.users[need] for need in needs)}
    free = sorted(unit for unit in units if problem.needs[unit] in paid)
    return sorted(free, key=problem.ticks.__getitem__)
