"""Evens out shards by trading units that need no new fixture where they go."""

from bisect import bisect_left

from explorer.model.splitting.problem import Layout, Needs, Placement, Problem, indexes_of, spread

_STEPS = 100_000


def balance(problem: Problem, shards: int, placement: Placement) -> Placement:
    """A split with no more wall or machine time, whose shards are closer to each other."""
    layout = Layout(problem, shards, placement)
    loads = layout.loads
    held: list[set[int]] = [set() for _ in loads]
    for unit, shard in enumerate(placement):
        held[shard].add(unit)
    settled: set[tuple[int, int, int, int]] = set()
    work = _STEPS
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


def fill_empty(problem: Problem, shards: int, placement: Placement) -> Placement:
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
    return spread(groups, balance(apart, shards, [placement[group[0]] for group in groups]))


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
