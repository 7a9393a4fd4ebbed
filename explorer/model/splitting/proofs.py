"""What can be proven: a wall time that no split beats, and the best split of a few units."""

from collections import Counter
from itertools import accumulate
from math import gcd, inf

from explorer.model.splitting.problem import Placement, Problem


def lower_bound(problem: Problem, shards: int) -> int:
    """A wall time that no split can beat."""
    if not problem.ticks:
        return 0
    bound = max(max(problem.alone), _crowded(problem, shards))
    bound = _with_repeats(problem, shards, bound)
    # Every load is a sum of these times, so a multiple of their common divisor.
    step = gcd(*problem.ticks, *problem.costs) or 1
    return _divide_up(bound, step) * step


def _crowded(problem: Problem, shards: int) -> int:
    """Of the longest k x shards + 1 units, some shard holds k + 1."""
    sums = [0, *accumulate(sorted(problem.ticks, reverse=True))]
    ends = enumerate(range(1, len(sums), shards), 1)
    everywhere = set.intersection(*map(set, problem.kinds))
    return max(sums[end] - sums[end - held] for held, end in ends) + problem.cost(tuple(everywhere))


def _with_repeats(problem: Problem, shards: int, least: int) -> int:
    """The least wall time, from `least` up, that leaves room for the fixtures that it repeats.

    The shorter the wall time, the more shards the users of a fixture must be spread over.
    """
    work: Counter[int] = Counter()
    along: dict[int, set[int]] = {}  # the fixtures that every user of this one needs
    for needs, units in problem.kinds.items():
        ticks, together = sum(map(problem.ticks.__getitem__, units)), set(needs)
        for need in needs:
            work[need] += ticks
            along[need] = along.get(need, together) & together
    least = max(least, _divide_up(problem.total, shards))
    paid = {need: problem.cost(tuple(others)) for need, others in along.items()}
    repeated = [need for need in work if work[need] + paid[need] > least]

    def has_room(wall: int) -> bool:
        copies = {need: _divide_up(work[need], wall - paid[need]) for need in repeated}
        again = sum(problem.costs[need] * (count - 1) for need, count in copies.items())
        return max(copies.values(), default=1) <= shards and problem.total + again <= shards * wall

    most = problem.total
    while least < most:
        middle = (least + most) // 2
        least, most = (least, middle) if has_room(middle) else (middle + 1, most)
    return least


def _divide_up(amount: int, by: int) -> int:
    return -(-amount // by)


def exact(
    problem: Problem, shards: int, start: Placement, bound: int, work: float
) -> tuple[Placement, bool]:
    """The best split found from `start` within `work` steps, and whether its wall time is least."""
    tree = _Tree(problem, min(shards, len(start)), start, work)
    wall, _ = problem.score(start, shards)
    while wall > bound and tree.find(wall - 1, inf):
        wall, _ = problem.score(tree.best, shards)
    proven = tree.work > 0
    while tree.find(wall, problem.score(tree.best, shards)[1] - 1):
        pass
    return tree.best, proven


class _Tree:
    """Branch and bound, placing the longest units first. Sets of fixtures are bit masks."""

    def __init__(self, problem: Problem, shards: int, best: Placement, work: float) -> None:
        self.best, self.work, self.shards = best, work, shards
        self.order = sorted(
            range(len(best)), key=lambda unit: (-problem.alone[unit], problem.needs[unit])
        )
        self.ticks = [problem.ticks[unit] for unit in self.order]
        self.masks = [sum(1 << need for need in problem.needs[unit]) for unit in self.order]
        self.shortest_from = [*accumulate(reversed(self.ticks), min)][::-1]
        self.problem = problem
        self.prices: dict[int, int] = {}

    def price(self, mask: int) -> int:
        if mask not in self.prices:
            costs = self.problem.costs
            self.prices[mask] = sum(costs[n] for n in range(mask.bit_length()) if mask >> n & 1)
        return self.prices[mask]

    def find(self, wall: int, machine: float) -> bool:
        """Whether a split within both limits was found. If so, it is `best`."""
        loads, paid, chosen = [0] * self.shards, [0] * self.shards, [0] * len(self.order)
        ticks, masks, price, total = self.ticks, self.masks, self.price, self.problem.total

        def put(depth: int, anywhere: int, least: int) -> bool:
            # `least` is the machine time if no more fixtures are repeated.
            if least > machine:
                return False
            if depth == len(ticks):
                return True
            self.work -= self.shards
            shortest = self.shortest_from[depth]
            usable = sum(load if wall - load < shortest else wall for load in loads)
            if self.work <= 0 or least > usable:
                return False
            own, mask = ticks[depth], masks[depth]
            first_time = price(mask & ~anywhere)
            # Swapping two units that are alike, or two shards that are, changes nothing.
            twin = depth and (own, mask) == (ticks[depth - 1], masks[depth - 1])
            tried = set()
            for shard in range(chosen[depth - 1] if twin else 0, self.shards):
                state = load, has = loads[shard], paid[shard]
                extra = price(mask & ~has)
                if load + own + extra > wall or state in tried:
                    continue
                tried.add(state)
                loads[shard], paid[shard], chosen[depth] = load + own + extra, has | mask, shard
                if put(depth + 1, anywhere | mask, least + extra - first_time):
                    return True
                loads[shard], paid[shard] = state
            return False

        if not put(0, 0, total):
            return False
        self.best = [shard for _, shard in sorted(zip(self.order, chosen, strict=True))]
        return True
