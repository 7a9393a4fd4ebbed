"""The splitters in common use, and the one function that runs any splitter."""

from bisect import bisect_right
from hashlib import sha256
from itertools import accumulate, groupby

from explorer.core.changes import SPLITTERS, UNITS
from explorer.core.errors import ExplorerError, one_of
from explorer.core.names import MAX_SHARDS
from explorer.model.splitting.optimal import Splitter, optimal
from explorer.model.splitting.problem import (
    TICKS_PER_SECOND,
    Placement,
    Units,
    indexes_of,
    onto_lightest,
)
from explorer.model.splitting.proofs import lower_bound
from explorer.model.splitting.suite import Shard, Split, Suite
from explorer.model.splitting.vllm import vllm

# Times are rounded to ticks, so a wall time within a microsecond of the bound has met it.
_PROOF_TICKS = TICKS_PER_SECOND // 1_000_000


def split(
    suite: Suite,
    shards: int,
    splitter: str = "optimal",
    unit: str = "test",
    setup_seconds: float = 0.0,
) -> Split:
    """Divide `suite` among `shards` jobs that each pay `setup_seconds` first."""
    splitter, unit = one_of(splitter, SPLITTERS, "splitter"), one_of(unit, UNITS, "unit")
    if not 1 <= shards <= MAX_SHARDS:
        raise ExplorerError(f"The number of shards must be from 1 to {MAX_SHARDS:,}; got {shards}.")
    units = Units.of(suite, unit, setup_seconds)
    if splitter == "even":
        return _even(units, shards)
    if splitter == "optimal":
        placement, bound = optimal(units, shards, _RIVALS.values())
    else:
        placement = _RIVALS[splitter](units, shards)
        bound = lower_bound(units.problem.simplified(), shards)
    held = indexes_of(placement)
    return Split(
        splitter=splitter,
        unit=unit,
        shards=tuple(_shard(units, held.get(shard, [])) for shard in range(shards)),
        setup_seconds=setup_seconds,
        lower_bound_seconds=setup_seconds + bound / TICKS_PER_SECOND,
        proven_optimal=max(units.problem.loads(placement, shards)) - bound < _PROOF_TICKS,
        floor=_floor(units),
    )


def _even(units: Units, shards: int) -> Split:
    """The ideal, which places no test: each shard has the same part of the unsharded time."""
    tests, total = sum(units.problem.ticks), units.problem.total
    shard = Shard((), (), (), *_seconds(tests / shards, (total - tests) / shards))
    setup = units.setup_seconds
    bound = setup + shard.seconds
    return Split("even", units.unit, (shard,) * shards, setup, bound, False, _floor(units))


def _shard(units: Units, indexes: list[int]) -> Shard:
    problem = units.problem
    cases = sorted(case for index in indexes for case in units.members[index])
    needs = tuple(sorted(set().union(*{problem.needs[index] for index in indexes})))
    return Shard(
        tuple(map(units.suite.cases.__getitem__, cases)),
        tuple(map(units.names.__getitem__, indexes)),
        tuple(units.shared_names[need] for need in needs),
        *_seconds(sum(map(problem.ticks.__getitem__, indexes)), problem.cost(needs)),
    )


def _floor(units: Units) -> Shard | None:
    alone = units.problem.alone
    return _shard(units, [alone.index(max(alone))]) if alone else None


def _seconds(tests: float, shared: float) -> tuple[float, float, float]:
    return tests / TICKS_PER_SECOND, shared / TICKS_PER_SECOND, (tests + shared) / TICKS_PER_SECOND


# Each of these decides as its original does, and knows nothing of shared fixtures.


def _by_hash(units: Units, shards: int) -> Placement:
    """pytest-shard."""
    digests = (sha256(name.encode(errors="replace")).digest() for name in units.names)
    return [int.from_bytes(digest, "little") % shards for digest in digests]


def _round_robin(units: Units, shards: int) -> Placement:
    return [index % shards for index in range(len(units.names))]


def _contiguous(units: Units, shards: int) -> Placement:
    """Playwright: ranges of equally many tests. A file goes where its first test falls."""
    counts = [len(cases) for cases in units.members]
    size, longer = divmod(sum(counts), shards)
    ends = list(accumulate(size + (shard < longer) for shard in range(shards)))
    return [bisect_right(ends, first) for first in accumulate(counts, initial=0)][:-1]


def _chunks(units: Units, shards: int) -> Placement:
    """pytest-split's default: the next shard starts once this one has its share."""
    weights = _weights(units)
    share = sum(weights) / shards
    placement = []
    shard, load = 0, 0.0
    for weight in weights:
        # Tests that take no time can follow the last share, where the original fails.
        if load >= share and shard + 1 < shards:
            shard, load = shard + 1, 0.0
        placement.append(shard)
        load += weight
    return placement


def _longest_first(units: Units, shards: int) -> Placement:
    """pytest-split's `least_duration`."""
    weights = _weights(units)
    descending = sorted(range(len(weights)), key=weights.__getitem__, reverse=True)
    order: list[int] = []
    for _, group in groupby(descending, weights.__getitem__):
        tied = list(group)
        if len(tied) > 1:
            tied.sort(key=lambda unit: _printed(units.names[unit]))
        order += tied
    return onto_lightest(order, weights, shards)


def _weights(units: Units) -> list[float]:
    """pytest-split counts a test that it has no time for as the mean test."""
    timed = [case.seconds for case in units.suite.cases if case.timed]
    mean = sum(timed) / len(timed) if timed else 1.0
    return units.sums([case.seconds if case.timed else mean for case in units.suite.cases])


def _printed(node_id: str) -> str:
    """pytest-split breaks ties by how pytest prints a test, `<Function name>`: without its path."""
    path, bracket, parameters = node_id.partition("[")
    return f"{path.rpartition('::')[2]}{bracket}{parameters}>"


# `optimal` starts from the best of these, so a new line here can never beat it.
_RIVALS: dict[str, Splitter] = {
    "longest-first": _longest_first,
    "chunks": _chunks,
    "contiguous": _contiguous,
    "hash": _by_hash,
    "round-robin": _round_robin,
    "vllm": vllm,
}
