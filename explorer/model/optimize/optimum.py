"""From builds and a target to the changes that meet it most cheaply."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import median

from explorer.model.optimize import frontier
from explorer.model.optimize.menu import Choice, Menus, Rules
from explorer.model.optimize.search import SLACK_SECONDS, Picks, Search
from explorer.model.replay.build import Build, Step, span_seconds
from explorer.model.replay.editor import Editor
from explorer.model.replay.outcome import World
from explorer.model.scenario import StepChange

LATEST_BUILDS = 5  # the pipeline's shape today is that of the largest of these
STARTS = 24
FEWEST_REPLAYS, MOST_REPLAYS = 120, 6_000
QUICK_REPLAYS = 1_000  # with no limit on agents, a replay is only a longest path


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
    world: World, editor: Editor, target_seconds: float, rules: Rules, splitters: Mapping[str, str]
) -> Optimum:
    """The cheapest changes that meet the target; if none do, the cheapest of the fastest."""
    counts = (Counter(step.name for step in build.steps if step.shards) for build in world.builds)
    twins = frozenset(name for count in counts for name, times in count.items() if times > 1)
    maker = Menus(editor, world.book, frozenset(world.agents), twins, rules, splitters)
    homes, steps = _typical(world.builds)
    own = replace(homes[-1], steps=tuple(steps)).unaided().steps if steps else ()
    menus = [
        maker.menu(home, step, timed=bool(timed.shards))
        for home, step, timed in zip(homes, steps, own, strict=True)
    ]
    found = _frontier(steps, menus, 0.0)
    trial = _Trial(world, maker, steps, menus)
    curve, proven = found.points, found.exact
    is_exact = len(world.builds) == 1 and not world.agents
    if not is_exact:
        search = Search(menus, trial.replay, _replays(world), target_seconds)
        points = [*_near(curve, target_seconds), *frontier.thinned(curve, STARTS)]
        for rent in _rents(menus):
            points += _near(_frontier(steps, menus, rent).points, target_seconds)
        starts = (frontier.picks(point, len(menus)) for point in points)
        curve, proven = search.run(starts, bounds_hold=len(world.builds) == 1), search.proven
    goal = max(target_seconds, curve[0][0]) + SLACK_SECONDS
    best = [point for point in curve if point[0] <= goal][-1]
    picks = frontier.picks(best, len(menus)) if is_exact else best[2]
    ends = _ends(steps, [menu[0].seconds for menu in menus])
    changed = sorted((place for place, pick in enumerate(picks) if pick), key=lambda p: -ends[p])
    # A change that pays for itself is for time all the same, if the step would end too late.
    timely = [
        place
        for place in changed
        if menus[place][picks[place]].cost > menus[place][0].cost
        or (ends[place] > goal and menus[place][picks[place]].seconds < menus[place][0].seconds)
    ]
    changes = {place: trial.change(place, picks[place]) for place in (*timely, *changed)}
    today = trial.replay((0,) * len(menus))
    return Optimum(
        changes=tuple(changes.values()),
        for_time=frozenset(changes[place] for place in timely),
        frontier=[(round(wall, 6), round(cost, 6)) for wall, cost, _ in curve],
        chosen=best[:2] if changes else today,
        today=today,
        proven=proven,
        all_priced=all(world.book.is_priced(step.queue) for step in steps if step.shards),
        maker=maker,
    )


def _frontier(
    steps: Sequence[Step], menus: Sequence[Sequence[Choice]], rent: float
) -> frontier.Frontier:
    """With `rent` added to the cost of each hour on a queue that has a limit."""
    options = [
        [(c.seconds, c.cost + c.toll + rent * c.limited_hours) for c in menu] for menu in menus
    ]
    return frontier.frontier(options, [step.needs for step in steps])


def _rents(menus: Sequence[Sequence[Choice]]) -> list[float]:
    """Rents that each keep more work off the limited queues, whose waits the frontier ignores."""
    turning = sorted(
        (least.cost - cheapest.cost) / (cheapest.limited_hours - least.limited_hours)
        for menu in menus
        for cheapest in [min(menu, key=lambda c: c.cost)]
        for least in [min(menu, key=lambda c: (c.limited_hours, c.cost))]
        if cheapest.limited_hours > least.limited_hours
    )
    shares = (0.2, 0.4, 0.6, 0.8, 0.999) if turning else ()
    return sorted({turning[int(share * len(turning))] * 1.001 for share in shares})


def _near(curve: frontier.Curve, target_seconds: float) -> list[frontier.Point]:
    """The points that meet the target, and shorter ones that leave room for waits and noise."""
    return [
        max(
            (p for p in curve if p[0] <= share * target_seconds),
            key=lambda p: p[0],
            default=curve[0],
        )
        for share in (1, 0.9, 0.75, 0.55)
    ]


def _replays(world: World) -> int:
    """Small builds get enough to be searched through; large ones stay quick."""
    builds = (*world.builds, *world.others)
    jobs = sum(len(shard) for build in builds for step in build.steps for shard in step.shards)
    fewest = FEWEST_REPLAYS if world.agents else QUICK_REPLAYS
    return min(MOST_REPLAYS, max(fewest, 4_000_000 // max(1, jobs) ** 2))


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


def _ends(steps: Sequence[Step], seconds: Sequence[float]) -> list[float]:
    ends: list[float] = []
    ready: dict[tuple[int, ...], float] = {(): 0.0}
    for step, own in zip(steps, seconds, strict=True):
        if step.needs not in ready:
            ready[step.needs] = max(ends[need] for need in step.needs)
        ends.append(ready[step.needs] + own)
    return ends


class _Trial:
    """Replays the real builds under one pick a step, and changes only what the last left."""

    def __init__(
        self, world: World, maker: Menus, steps: Sequence[Step], menus: list[list[Choice]]
    ) -> None:
        self._world, self._maker, self._typical, self._menus = world, maker, steps, menus
        self._builds = [*world.builds, *world.others]
        self._picks: Picks = (0,) * len(menus)
        self._steps = [list(build.steps) for build in self._builds]
        self._timed = [[bool(s.shards) for s in build.unaided().steps] for build in self._builds]
        self._seconds = [[0.0] * len(build.steps) for build in self._builds]
        self._costs = [[0.0] * len(build.steps) for build in self._builds]
        self._known: dict[tuple[int, int, int], tuple[Step, float, float]] = {}
        self._spots: dict[tuple[str, str | None], list[tuple[int, int]]] = {}
        for index, build in enumerate(self._builds):
            for place, step in enumerate(build.steps):
                self._put(index, place, 0, None)
                if step.shards and build.pipeline == world.builds[0].pipeline:
                    self._spots.setdefault(self._key(step), []).append((index, place))

    def _key(self, step: Step) -> tuple[str, str | None]:
        return step.name, step.queue if step.name in self._maker.twins else None

    def change(self, place: int, option: int) -> StepChange:
        choice = self._menus[place][option]
        return self._maker.change(self._typical[place], choice.shards, choice.queue)

    def _put(self, index: int, place: int, option: int, change: StepChange | None) -> None:
        if (index, place, option) not in self._known:
            build = self._builds[index]
            step = build.steps[place]
            if change:
                step = self._maker.editor.apply(build, step, change, ranges=False)
            timed = self._timed[index][place]
            price = self._maker.price(step.queue, step.shards, timed=timed)
            self._known[index, place, option] = (step, *price)
        self._steps[index][place], self._seconds[index][place], self._costs[index][place] = (
            self._known[index, place, option]
        )

    def replay(self, picks: Picks) -> tuple[float, float]:
        """The median wall time and the mean cost."""
        for typical, (old, new) in enumerate(zip(self._picks, picks, strict=True)):
            if old != new:
                change = self.change(typical, new)
                for index, place in self._spots.get((change.step, change.from_queue), ()):
                    self._put(index, place, new, change)
        self._picks = picks
        count = len(self._world.builds)
        if self._world.agents:
            builds = [
                replace(build, steps=tuple(steps))
                for build, steps in zip(self._builds, self._steps, strict=True)
            ]
            walls = replace(self._world, builds=builds[:count], others=builds[count:]).walls()
        else:
            walls = [max(_ends(self._steps[i], self._seconds[i]), default=0) for i in range(count)]
        tolls = sum(menu[pick].toll for menu, pick in zip(self._menus, picks, strict=True) if pick)
        return round(median(walls), 6), sum(map(sum, self._costs[:count])) / count + tolls
