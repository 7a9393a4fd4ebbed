"""From builds and a target to the changes that meet it most cheaply."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from explorer.core.changes import StepChange
from explorer.replay.build import Build, Step, span_seconds
from explorer.replay.editor import Editor
from explorer.replay.optimize import frontier
from explorer.replay.optimize.choices import Choice, ChoiceFinder, Rules
from explorer.replay.optimize.replayer import Replayer, step_ends
from explorer.replay.optimize.search import SLACK_SECONDS, Picks, Search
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
    rules: Rules
    assumed_usd_per_hour: float | None


def optimum(workload: Workload, editor: Editor, target_seconds: float, rules: Rules) -> Optimum:
    """The cheapest changes that meet the target; if none do, the cheapest of the fastest.

    Each step gets a list of choices. For one build with agents to spare, the frontier over those
    lists is the answer. Otherwise its points only start a search that replays the real builds.
    """
    finder = ChoiceFinder(workload, editor, rules)
    source_builds, steps = _typical(workload.builds)
    automatic = replace(source_builds[-1], steps=tuple(steps)).without_manual().steps
    choices_by_step = [
        finder.choices_for(source, step, timed=bool(timed.shards))
        for source, step, timed in zip(source_builds, steps, automatic, strict=True)
    ]
    # The median cannot see a step that few builds run, which is no reason to slow it down.
    rare = _rare(steps, workload.builds)
    for position in rare:
        choices = choices_by_step[position]
        longest = max(choices[0].seconds, target_seconds / 2)
        choices_by_step[position] = [choice for choice in choices if choice.seconds <= longest]
    replayer = Replayer(workload, finder, steps, choices_by_step)
    today = replayer.replay((0,) * len(choices_by_step))
    found = _frontier(steps, choices_by_step)
    curve, proven = found.points, found.exact
    is_exact = found.exact and len(workload.builds) == 1 and not workload.agents
    if not is_exact:
        search = Search(choices_by_step, replayer.replay, _replays(workload), target_seconds)
        frontiers = [(curve, STARTS)]
        if rare:
            frontiers.append((_frontier(steps, choices_by_step, 0, rare).points, STARTS))
        for surcharge in _surcharges(choices_by_step):
            frontiers.append((_frontier(steps, choices_by_step, surcharge, rare).points, 4))
        starts = _starts(choices_by_step, frontiers, target_seconds)
        curve, proven = search.run(starts, bounds_hold=len(workload.builds) == 1), search.proven
    goal = max(target_seconds, curve[0][0]) + SLACK_SECONDS
    best = [point for point in curve if point[0] <= goal][-1]
    picks = frontier.picks(best, len(choices_by_step)) if is_exact else best[2]
    timely, saving = _by_purpose(steps, choices_by_step, picks, goal)
    changes = tuple(replayer.change(position, picks[position]) for position in (*timely, *saving))
    return Optimum(
        changes=changes,
        for_time=frozenset(changes[: len(timely)]),
        frontier=[(round(wall, 6), round(cost, 6)) for wall, cost, _ in curve],
        chosen=best[:2] if changes else today,
        today=today,
        proven=proven and not any(map(finder.is_coarse, workload.builds)),
        all_priced=all(workload.book.is_priced(step.queue) for step in steps if step.shards),
        rules=rules,
        assumed_usd_per_hour=workload.book.assumed_usd_per_hour,
    )


def _rare(steps: Sequence[Step], builds: Sequence[Build]) -> set[int]:
    """The positions of the steps that fewer than half of the builds ran."""
    runs = Counter(name for build in builds for name in {s.name for s in build.steps if s.shards})
    return {position for position, step in enumerate(steps) if runs[step.name] < len(builds) / 2}


def _by_purpose(
    steps: Sequence[Step],
    choices_by_step: Sequence[Sequence[Choice]],
    picks: Picks,
    goal_seconds: float,
) -> tuple[list[int], list[int]]:
    """The changed steps that would end too late, the latest first; and those that only save."""
    ends = step_ends(steps, [choices[0].seconds for choices in choices_by_step])
    late = {position for position, end in enumerate(ends) if end > goal_seconds}
    for position in reversed(range(len(steps))):
        if position in late:
            late.update(steps[position].needs)
    timely, saving = [], []
    for position in (position for position, pick in enumerate(picks) if pick):
        old, new = choices_by_step[position][0], choices_by_step[position][picks[position]]
        if new.cost > old.cost or (position in late and new.seconds < old.seconds):
            timely.append((-ends[position], position))
        else:
            saving.append((new.cost - old.cost, position))
    return [position for _, position in sorted(timely)], [
        position for _, position in sorted(saving)
    ]


def _frontier(
    steps: Sequence[Step],
    choices_by_step: Sequence[Sequence[Choice]],
    surcharge: float = 0.0,
    untimed: Collection[int] = (),
) -> frontier.Frontier:
    """With `surcharge` added to the cost of each hour on a queue that has a limit."""
    options = [
        [
            (
                0.0 if position in untimed else c.seconds,
                c.cost + c.tie_break + surcharge * c.limited_hours,
            )
            for c in choices
        ]
        for position, choices in enumerate(choices_by_step)
    ]
    return frontier.frontier(options, [step.needs for step in steps])


def _starts(
    choices_by_step: Sequence[Sequence[Choice]],
    frontiers: Sequence[tuple[frontier.Curve, int]],
    target_seconds: float,
) -> Iterator[Picks]:
    """Points of frontiers that each leave something out, for the search to replay in full."""
    seconds_by_step = ([choice.seconds for choice in choices] for choices in choices_by_step)
    yield tuple(seconds.index(min(seconds)) for seconds in seconds_by_step)
    for curve, count in frontiers:
        # Points short of the target leave room for waits and for noise.
        for share in (1, 0.95, 0.85, 0.7, 0.5):
            within = [point for point in curve if point[0] <= share * target_seconds]
            yield frontier.picks(within[-1] if within else curve[0], len(choices_by_step))
        for point in frontier.thinned(curve, count):
            yield frontier.picks(point, len(choices_by_step))


def _surcharges(choices_by_step: Sequence[Sequence[Choice]]) -> list[float]:
    """Each keeps more work off the limited queues, whose waits the frontier ignores."""
    break_even = []  # the surcharge at which a step leaves its cheapest choice
    for choices in choices_by_step:
        cheapest = min(choices, key=lambda choice: choice.cost)
        lightest = min(choices, key=lambda choice: (choice.limited_hours, choice.cost))
        if (hours_freed := cheapest.limited_hours - lightest.limited_hours) > 0:
            break_even.append((lightest.cost - cheapest.cost) / hours_freed)
    break_even.sort()
    shares = (0.25, 0.5, 0.75, 0.999) if break_even else ()
    return sorted({break_even[int(share * len(break_even))] * 1.001 for share in shares})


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
    source_builds, steps = [], []
    for step in latest.steps:
        runs = alike[step.name, step.queue, len(step.shards)]
        runs.sort(key=lambda run: span_seconds(run[1].shards))
        source, middle = runs[len(runs) // 2]
        source_builds.append(source)
        steps.append(middle._replace(needs=step.needs))
    return source_builds, steps
