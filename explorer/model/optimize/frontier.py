"""The exact trade of cost against wall time, where no job lacks an agent.

Each step has a curve: its options that no other beats on both time and cost. Two curves side by
side, or one after the other, make one. Where the graph is not built of those two alone, a first
step is fixed at each of its points in turn, which frees the steps that it holds together.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from operator import itemgetter
from typing import Any, NamedTuple

from explorer.core.groups import grouped

# Past these, curves are thinned. The more steps a graph has, the less each may take.
MAX_PAIRS = 300_000
MAX_BRANCHES = 15_000

# Seconds, cost, and how it is reached: None, a pick, other points, or curves side by side.
Point = tuple[float, float, Any]
Curve = list[Point]  # fastest first, and so dearest first

_SECONDS = itemgetter(0)


class _Pick(NamedTuple):
    step: int
    option: int


class _Beside(NamedTuple):
    curves: Sequence[Curve]


def frontier(
    options: Sequence[Sequence[tuple[float, float]]], needs: Sequence[Iterable[int]]
) -> Curve:
    """From each step's seconds and cost by option. A step needs only steps before it."""
    steps = max(1, len(options))
    graph = _Graph(max(1_000, MAX_PAIRS // steps))
    for step, (choices, direct) in enumerate(zip(options, _direct(needs), strict=True)):
        graph.add(pareto((s, c, _Pick(step, i)) for i, (s, c) in enumerate(choices)), direct)
    return graph.solve(MAX_BRANCHES / steps**1.5)


def picks(point: Point, steps: int) -> tuple[int, ...]:
    """The option of each step that a point of the frontier stands for."""
    chosen, open_points = [0] * steps, [point]
    while open_points:
        seconds, _, how = open_points.pop()
        if isinstance(how, _Pick):
            chosen[how.step] = how.option
        elif isinstance(how, _Beside):
            open_points += [c[bisect_right(c, seconds, key=_SECONDS) - 1] for c in how.curves]
        elif how:
            open_points += how
    return tuple(chosen)


def pareto(points: Iterable[Point]) -> Curve:
    kept: Curve = []
    for point in sorted(points, key=itemgetter(0, 1)):
        if not kept or point[1] < kept[-1][1]:
            kept.append(point)
    return kept


def _thinned(curve: Curve, most: int) -> Curve:
    """At most so many points, evenly spread along the curve, from the fastest to the cheapest."""
    if len(curve) <= most:
        return curve
    (fastest, dearest, _), (slowest, cheapest, _) = curve[0], curve[-1]
    along = [
        (seconds - fastest) / (slowest - fastest) + (dearest - cost) / ((dearest - cheapest) or 1)
        for seconds, cost, _ in curve
    ]
    positions = (bisect_left(along, along[-1] * (i / max(1, most - 1))) for i in range(most))
    return [curve[position] for position in dict.fromkeys(positions)]


def _direct(needs: Sequence[Iterable[int]]) -> list[frozenset[int]]:
    """Each step's needs, less those that its other needs imply."""
    ancestors: list[int] = []  # a bit a step
    known: dict[tuple[int, ...], tuple[int, frozenset[int]]] = {}
    direct = []
    for each in map(tuple, needs):
        if each not in known:
            implied = 0
            for need in each:
                implied |= ancestors[need]
            own = frozenset(need for need in each if not implied >> need & 1)
            known[each] = implied | sum(1 << need for need in own), own
        ancestors.append(known[each][0])
        direct.append(known[each][1])
    return direct


def _beside(curves: Sequence[Curve]) -> Curve:
    fastest = max(curve[0][0] for curve in curves)
    cost = sum(curve[0][1] for curve in curves)
    savings = sorted(
        (curve[i][0], curve[i - 1][1] - curve[i][1])
        for curve in curves
        for i in range(1, len(curve))
    )
    how = _Beside(curves)
    merged: Curve = [(fastest, cost, how)]
    for seconds, saving in savings:
        cost -= saving
        if seconds <= merged[-1][0]:
            merged[-1] = (merged[-1][0], cost, how)
        else:
            merged.append((seconds, cost, how))
    return merged


@dataclass
class _Graph:
    most_pairs: int  # of points, when two curves in a row are joined
    curves: dict[int, Curve] = field(default_factory=dict)
    before: dict[int, set[int]] = field(default_factory=dict)
    after: dict[int, set[int]] = field(default_factory=dict)
    count: int = 0

    def add(self, curve: Curve, needs: Iterable[int] = ()) -> int:
        node, self.count = self.count, self.count + 1
        self.curves[node], self.before[node], self.after[node] = curve, set(needs), set()
        for need in self.before[node]:
            self.after[need].add(node)
        return node

    def drop(self, node: int) -> Curve:
        for other in self.before.pop(node):
            self.after[other].remove(node)
        for other in self.after.pop(node):
            self.before[other].remove(node)
        return self.curves.pop(node)

    def fix(self, node: int, point: Point) -> None:
        """Give each step after a first one its own copy of it, at no cost."""
        followers = sorted(self.after[node])
        self.drop(node)
        self.add([point])
        for follower in followers:
            copy = self.add([(point[0], 0.0, None)])
            self.after[copy].add(follower)
            self.before[follower].add(copy)

    def copy(self) -> "_Graph":
        before = {node: set(nodes) for node, nodes in self.before.items()}
        after = {node: set(nodes) for node, nodes in self.after.items()}
        return replace(self, curves=dict(self.curves), before=before, after=after)

    def solve(self, branches: float) -> Curve:
        while True:
            while self._join_beside() | self._join_in_a_row():
                pass
            if len(self.curves) <= 1:
                return next(iter(self.curves.values()), [(0.0, 0.0, None)])
            firsts = [n for n in self.curves if not self.before[n] and len(self.after[n]) > 1]
            node = min(firsts, key=lambda n: len(self.curves[n]))
            points = _thinned(self.curves[node], max(1, int(branches)))
            if len(points) == 1:
                self.fix(node, points[0])
                continue
            found = []
            for point in points:
                branch = self.copy()
                branch.fix(node, point)
                found += branch.solve(branches / len(points))
            return pareto(found)

    def _join_beside(self) -> bool:
        count, before, after = len(self.curves), self.before, self.after
        parallel = grouped(((frozenset(before[n]), frozenset(after[n])), n) for n in self.curves)
        for first, *others in parallel.values():
            if others:
                self.curves[first] = _beside([self.curves[first], *map(self.drop, others)])
        return len(self.curves) < count

    def _join_in_a_row(self) -> bool:
        count = len(self.curves)
        for node in list(self.curves):
            if len(self.before[node]) == 1:
                [first] = self.before[node]
                if len(self.after[first]) == 1:
                    followers = set(self.after[node])
                    self.curves[first] = self._in_a_row(self.curves[first], self.drop(node))
                    self.after[first] = followers
                    for follower in followers:
                        self.before[follower].add(first)
        return len(self.curves) < count

    def _in_a_row(self, one: Curve, other: Curve) -> Curve:
        short, long = sorted((one, other), key=len)
        short = _thinned(short, math.isqrt(self.most_pairs))
        long = _thinned(long, self.most_pairs // len(short) if len(short) > 1 else len(long))
        return pareto((a[0] + b[0], a[1] + b[1], (a, b)) for a in short for b in long)
