"""The table of splitters, and the one function that runs any of them."""

from explorer.core.changes import SPLITTERS, UNITS
from explorer.core.errors import ExplorerError, one_of
from explorer.core.names import MAX_SHARDS
from explorer.model.splitting import classic
from explorer.model.splitting.bound import lower_bound
from explorer.model.splitting.optimal import Splitter, optimal
from explorer.model.splitting.problem import TICKS_PER_SECOND, indexes_of
from explorer.model.splitting.suite import Shard, Split, Suite
from explorer.model.splitting.units import Units
from explorer.model.splitting.vllm import vllm

# `optimal` starts from the best of these, so a new line here can never beat it.
_RIVALS: dict[str, Splitter] = {
    "longest-first": classic.longest_first,
    "chunks": classic.chunks,
    "contiguous": classic.contiguous,
    "hash": classic.by_hash,
    "round-robin": classic.round_robin,
    "vllm": vllm,
}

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
