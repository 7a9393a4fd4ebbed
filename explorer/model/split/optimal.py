"""The split with the least wall time, then the least machine time, with shared set-ups counted."""

from collections.abc import Iterable
from math import inf

from explorer.model.split.bound import lower_bound
from explorer.model.split.exact import exact
from explorer.model.split.problem import Placement
from explorer.model.split.units import Units


def optimal(units: Units, shards: int, rivals: Iterable[Placement]) -> tuple[Placement, int]:
    problem = units.problem.simplified()
    bound = lower_bound(problem, shards)
    best = min(rivals, key=lambda placement: problem.score(placement, shards))
    if 0 < len(best) <= 40:
        best, proven = exact(problem, shards, best, bound, inf if len(best) <= 12 else 200_000)
        if proven:
            bound = problem.score(best, shards)[0]
    return best, bound
