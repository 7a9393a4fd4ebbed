"""From builds and a target to the changes that meet it most cheaply."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from explorer.core.changes import StepChange
from explorer.replay.build import Build, Step, span_seconds
from explorer.replay.editor import Editor
from explorer.replay.optimize import frontier
from explorer.replay.optimize.choices import Choice, Menus, Rules
from explorer.replay.optimize.search import SLACK_SECONDS, Picks, Search
from explorer.replay.optimize.trial import Trial, step_ends
from explorer.replay.outcome import Workload

LATEST_BUILDS = 5  # the pipeline's shape today is that of the largest of these
STARTS = 16
MOST_REPLAYS = 6_000


@dataclass(frozen=True)
class Optimum:
    changes: tuple[StepChange, ...]  # those for time, then those that only save
    for_time: frozenset[StepChange]
    frontier: Sequence[tuple[float, float]]  # wall seconds and cost, fastest first
    chosen: tuple[float, float]
    today: tuple[float, float]
    proven: bool
    all_priced: bool
    maker: Menus


def optimum(
    workload: Workload,
    editor: Editor,
    target_seconds: float,
    rules: Rules,
    splitters: Mapping[str, str],
) -> Optimum:
    """The cheapest changes that meet the target; if none do, the cheapest of the fastest."""
    counts = [
        Counter(step.name for step in build.steps if step.shards) for build in workload.builds
    ]
    twins = frozenset(name for count in counts for name, times in count.items() if times > 1)
    maker = Menus(editor, workload.book, frozenset(workload.agents), twins, rules, splitters)
    homes, steps = _typical(workload.builds)
    own = replace(homes[-1], steps=tuple(steps)).without_manual().steps
    menus = [
        maker.menu(home, step, timed=bool(timed.shards))
        for home, step, timed in zip(homes, steps, own, strict=True)
    ]
    # The median cannot see a step that few builds run, which is no reason to slow it down.
    rare = {p for p, s in enumerate(steps) if sum(s.name in c for c in counts) < len(counts) / 2}
    for place in rare:
        longest = max(menus[place][0].seconds, target_seconds / 2)
        menus[place] = [choice for choice in menus[place] if choice.seconds <= longest]
    trial = Trial(workload, maker, steps, menus)
    today = trial.replay((0,) * len(menus))
    found = _frontier(steps, menus)
    curve, proven = found.points, found.exact
    if not (is_exact := found.exact and len(workload.builds) == 1 and not workload.agents):
        search = Search(menus, trial.replay, _replays(workload), target_seconds)
        guides = [(curve, STARTS)]
        guides += [(_frontier(steps, menus, 0, rare).points, STARTS)] if rare else []
        guides += [(_frontier(steps, menus, rent, rare).points, 4) for rent in _rents(menus)]
        starts = _starts(menus, guides, target_seconds)
        curve, proven = search.run(starts, bounds_hold=len(workload.builds) == 1), search.proven
    goal = max(target_seconds, curve[0][0]) + SLACK_SECONDS
    best = [point for point in curve if point[0] <= goal][-1]
    picks = frontier.picks(best, len(menus)) if is_exact else best[2]
    timely, saving = _by_purpose(steps, menus, picks, goal)
    changes = tuple(trial.change(place, picks[place]) for place in (*timely, *saving))
    return Optimum(
        changes=changes,
        for_time=frozenset(changes[: len(timely)]),
        frontier=[(round(wall, 6), round(cost, 6)) for wall, cost, _ in curve],
        chosen=best[:2] if changes else today,
        today=today,
        proven=proven and not any(map(maker.is_coarse, workload.builds)),
        all_priced=all(workload.book.is_priced(step.queue) for step in steps if step.shards),
        maker=maker,
    )


def _by_purpose(
    steps: Sequence[Step], menus: Sequence[Sequence[Choice]], picks: Picks, goal_seconds: float
) -> tuple[list[int], list[int]]:
    """The changed steps that would end too late, the latest first; and those that only save."""
    ends = step_ends(steps, [menu[0].seconds for menu in menus])
    late = {place for place, end in enumerate(ends) if end > goal_seconds}
    for place in reversed(range(len(steps))):
        if place in late:
            late.update(steps[place].needs)
    timely, saving = [], []
    for place in (place for place, pick in enumerate(picks) if pick):
        old, new = menus[place][0], menus[place][picks[place]]
        if new.cost > old.cost or (place in late and new.seconds < old.seconds):
            timely.append((-ends[place], place))
        else:
            saving.append((new.cost - old.cost, place))
    return [place for _, place in sorted(timely)], [place for _, place in sorted(saving)]


def _frontier(
    steps: Sequence[Step],
    menus: Sequence[Sequence[Choice]],
    rent: float = 0.0,
    untimed: Collection[int] = (),
) -> frontier.Frontier:
    """With `rent` added to the cost of each hour on a queue that has a limit."""
    options = [
        [
            (0.0 if place in untimed else c.seconds, c.cost + c.toll + rent * c.limited_hours)
            for c in menu
        ]
        for place, menu in enumerate(menus)
    ]
    return frontier.frontier(options, [step.needs for step in steps])


def _starts(
    menus: Sequence[Sequence[Choice]],
    guides: Sequence[tuple[frontier.Curve, int]],
    target_seconds: float,
) -> Iterator[Picks]:
    """Points of frontiers that each leave something out, for the search to replay in full."""
    yield tuple(min(range(len(m)), key=[c.seconds for c in m].__getitem__) for m in menus)
    for curve, count in guides:
        # Points short of the target leave room for waits and for noise.
        for share in (1, 0.95, 0.85, 0.7, 0.5):
            within = [point for point in curve if point[0] <= share * target_seconds]
            yield frontier.picks(within[-1] if within else curve[0], len(menus))
        for point in frontier.thinned(curve, count):
            yield frontier.picks(point, len(menus))


def _rents(menus: Sequence[Sequence[Choice]]) -> list[float]:
    """Rents that each keep more work off the limited queues, whose waits the frontier ignores."""
    turning = sorted(
        (least.cost - cheapest.cost) / (cheapest.limited_hours - least.limited_hours)
        for menu in menus
        for cheapest in [min(menu, key=lambda c: c.cost)]
        for least in [min(menu, key=lambda c: (c.limited_hours, c.cost))]
        if cheapest.limited_hours > least.limited_hours
    )
    shares = (0.25, 0.5, 0.75, 0.999) if turning else ()
    return sorted({turning[int(share * len(turning))] * 1.001 for share in shares})


def _replays(workload: Workload) -> int:
    """Small builds get enough to be searched through; large ones stay quick."""
    builds = (*workload.builds, *workload.others)
    jobs = sum(len(shard) for build in builds for step in build.steps for shard in step.shards)
    # With no limit on agents, a replay is only a longest path.
    alone, among_others = (100, 300) if workload.agents else (4_000, 1_000)
    fewest = alone if len(workload.builds) == 1 else among_others
    return min(MOST_REPLAYS, max(fewest, 4_000_000 // jobs**2))


def _typical(builds: Sequence[Build]) -> tuple[list[Build], list[Step]]:
    """Today's steps, each as in the build where it took its median time, and those builds."""
    latest = max(
        reversed(builds[-LATEST_BUILDS:]), key=lambda b: sum(bool(s.shards) for s in b.steps)
    )
    alike: dict[tuple[str, str, int], list[tuple[Build, Step]]] = {}
    for build in builds:
        for step in build.steps:
            alike.setdefault((step.name, step.queue, len(step.shards)), []).append((build, step))
    homes, steps = [], []
    for step in latest.steps:
        runs = alike[step.name, step.queue, len(step.shards)]
        runs.sort(key=lambda run: span_seconds(run[1].shards))
        home, middle = runs[len(runs) // 2]
        homes.append(home)
        steps.append(middle._replace(needs=step.needs))
    return homes, steps
