"""vLLM's shard planner: whole files, longest first, within a fixed budget for a job."""

import math
import re
from statistics import median

from explorer.model.splitting.problem import Placement, Units, indexes_of, onto_lightest, spread
from explorer.model.splitting.suite import Suite

BUDGET_SECONDS = 1_140
MAX_SETUP_SECONDS = 180
MAX_SHARDS = 10
UNTIMED_FILE_SECONDS = 5.0

_SELECTS_TESTS = re.compile(r"pytest\b.*\s-[mk]")


def vllm(units: Units, shards: int) -> Placement:
    """Its packing for a given count. Shards past its limit stay empty."""
    pieces, weights = _pieces(units)
    return spread(pieces, _pack(weights, min(shards, MAX_SHARDS)))


def vllm_shards(suite: Suite, setup_seconds: float = 0.0) -> int:
    """The count that it chooses: the fewest within budget, else the fewest that are no slower."""
    units = Units.of(suite, "test", setup_seconds)
    _, weights = _pieces(units)
    walls = []
    for shards in range(1, MAX_SHARDS + 1):
        loads = [0.0] * shards
        for shard, weight in zip(_pack(weights, shards), weights, strict=True):
            loads[shard] += weight
        walls.append(max(loads))
    enough = max(_room_seconds(units.setup_seconds), min(walls))
    return next(shards for shards, wall in enumerate(walls, 1) if wall <= enough)


def vllm_shards_untimed(work_seconds: float, setup_seconds: float, tests: float | None) -> int:
    """The count for a step that is known only by its total: the fewest even shards in budget."""
    fewest = math.ceil(work_seconds / _room_seconds(setup_seconds))
    return max(1, min(fewest, MAX_SHARDS, int(tests or MAX_SHARDS)))


def _room_seconds(setup_seconds: float) -> float:
    """What the budget leaves for a job's tests."""
    return BUDGET_SECONDS - min(setup_seconds, MAX_SETUP_SECONDS)


def _pack(weights: list[float], shards: int) -> Placement:
    order = sorted(range(len(weights)), key=weights.__getitem__, reverse=True)
    return onto_lightest(order, weights, shards)


def _pieces(units: Units) -> tuple[list[list[int]], list[float]]:
    """Files, but the functions of one over budget, and the cases of a function over budget."""
    seconds, room = _weights(units), _room_seconds(units.setup_seconds)

    def weight(piece: list[int]) -> float:
        return sum(map(seconds.__getitem__, piece))

    pieces = []
    for file in units.files.values():
        if weight(file) <= room:
            pieces.append(file)
            continue
        for indexes in indexes_of(units.names[unit].partition("[")[0] for unit in file).values():
            function = [file[index] for index in indexes]
            pieces += [function] if weight(function) <= room else [[unit] for unit in function]
    return pieces, [weight(piece) for piece in pieces]


def _weights(units: Units) -> list[float]:
    """Each unit's time, where a file with no timing counts as the median file."""
    cases = units.suite.cases
    seconds = [case.seconds for case in cases]
    if not all(case.timed for case in cases):
        files = units.by_file().members
        timed = [sum(seconds[c] for c in f) for f in files if any(cases[c].timed for c in f)]
        usual = max(median(timed or [0.0]), UNTIMED_FILE_SECONDS)
        for file in files:
            if not any(cases[c].timed for c in file):
                selected = _SELECTS_TESTS.search(cases[file[0]].command)
                for c in file:
                    seconds[c] = (UNTIMED_FILE_SECONDS if selected else usual) / len(file)
    return units.sums(seconds)
