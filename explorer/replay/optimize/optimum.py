"""From builds and a target to the changes that meet it most cheaply."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from explorer.core.changes import StepChange
from explorer.replay.build import Build, Step, span_seconds
from explorer.replay.editor import Editor
from explorer.replay.optimize import frontier
from explorer.replay.optimize.choices import Choice, ChoiceFinder, Rules
from explorer.replay.optimize.replayer import Replayer, step_ends
from explorer.replay.optimize.search import SLACK_SECONDS, Picks, Search
from explorer.replay.optimize.starts import frontier_of, starts
from explorer.replay.outcome import Workload

LATEST_BUILDS = 5  # the pipeline's shape today is that of the largest of these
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
        finder.choices_for(source, step, automatic=bool(own.shards))
        for source, step, own in zip(source_builds, steps, automatic, strict=True)
    ]
    # The median cannot see a step that few builds run, which is no reason to slow it down.
    rare = _rare(steps, workload.builds)
    for position in rare:
        choices = choices_by_step[position]
        longest = max(choices[0].seconds, target_seconds / 2)
        choices_by_step[position] = [choice for choice in choices if choice.seconds <= longest]
    replayer = Replayer(workload, finder, steps, choices_by_step)
    today = replayer.replay((0,) * len(choices_by_step))
    found = frontier_of(steps, choices_by_step)
    curve, proven = found.points, found.exact
    is_exact = found.exact and len(workload.builds) == 1 and not workload.limits
    if not is_exact:
        search = Search(choices_by_step, replayer.replay, _replay_budget(workload), target_seconds)
        first_picks = starts(steps, choices_by_step, curve, rare, target_seconds)
        curve = search.run(first_picks, bounds_hold=len(workload.builds) == 1)
        proven = search.proven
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
    timely, saving = {}, {}
    for position, (choices, pick) in enumerate(zip(choices_by_step, picks, strict=True)):
        if not pick:
            continue
        old, new = choices[0], choices[pick]
        if new.cost > old.cost or (position in late and new.seconds < old.seconds):
            timely[position] = -ends[position]
        else:
            saving[position] = new.cost - old.cost
    return sorted(timely, key=timely.__getitem__), sorted(saving, key=saving.__getitem__)


def _replay_budget(workload: Workload) -> int:
    """Small builds get enough to be searched through; large ones stay quick."""
    builds = (*workload.builds, *workload.others)
    jobs = sum(len(shard) for build in builds for step in build.steps for shard in step.shards)
    # With no limit on agents, a replay is only a longest path.
    alone, among_others = (100, 300) if workload.limits else (4_000, 1_000)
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
