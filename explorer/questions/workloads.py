"""From a user's choice of builds and names to what the replay needs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import TypeVar

from explorer.core.changes import Change, Retirement, StepChange
from explorer.core.contradictions import refuse_contradictions
from explorer.core.errors import ExplorerError, suggest
from explorer.core.scenario import Scenario
from explorer.questions.predictors import predictor_of
from explorer.questions.workspace import Workspace
from explorer.replay import capacity
from explorer.replay.build import Build
from explorer.replay.editor import Editor
from explorer.replay.engine import wall_seconds
from explorer.replay.outcome import usual_waits
from explorer.replay.timeline import alone, peaks
from explorer.replay.workload import USUAL_BUILDS, Workload
from explorer.store import catalog, replays
from explorer.store.step_index import Found

T = TypeVar("T")


def resolved(space: Workspace, scenario: Scenario) -> Scenario:
    """The scenario with its pipeline, and with each name as the store spells it."""
    space.require_data()
    build, pipeline = scenario._build, scenario._pipeline
    if build is not None:
        pipeline, build = space.build(build, pipeline or _pipeline_of_steps(space, scenario, build))
    else:
        pipeline = space.pipeline(pipeline or _pipeline_of_steps(space, scenario))

    index = space.step_index()
    if not index.steps(pipeline, with_jobs=True):
        raise ExplorerError(
            f"Pipeline {pipeline} has only test timings or empty builds, and no finished job to "
            "replay. Import its jobs, or ask `shards` about one step."
        )
    # A priced queue that nothing has run on is new if steps move to it, and a slip if none do.
    moves = {c.queue if isinstance(c, StepChange) else c.move_to for c in scenario._changes}
    new = {name for name in scenario._prices if name in moves and not _is_known(space, name)}

    def queue(name: str) -> str:
        return name if name in new else space.queue(name)

    def by_queue(table: Mapping[str, T]) -> dict[str, T]:
        spelled = {queue(name): value for name, value in table.items()}
        if len(spelled) < len(table):
            raise ExplorerError("a queue is there twice, in two spellings.")
        return spelled

    def change(old: Change) -> Change:
        if isinstance(old, Retirement):
            return Retirement(space.queue(old.queue), queue(old.move_to) if old.move_to else None)
        return replace(
            old,
            step=index.require(old.step, pipeline).step,
            from_queue=space.queue(old.from_queue) if old.from_queue else None,
            queue=queue(old.queue) if old.queue else None,
        )

    changes, location = [], scenario._source
    try:
        location = f"{scenario._source}, prices"
        prices = by_queue(scenario._prices)
        location = f"{scenario._source}, agents"
        agents = by_queue(scenario._agents)
        for number, old in enumerate(scenario._changes):
            location = scenario._location(number)
            changes.append(change(old))
    except ExplorerError as error:
        raise ExplorerError(f"{location}: {error}") from None
    scenario = scenario._with(
        pipeline=pipeline,
        build=build,
        changes=tuple(changes),
        agents=agents,
        prices=prices,
    )
    refuse_contradictions(scenario)
    return scenario


def _is_known(space: Workspace, queue: str) -> bool:
    return queue.casefold() in map(str.casefold, (*space.queues(), *space.prices().queues))


def _pipeline_of_steps(
    space: Workspace, scenario: Scenario, build: str | None = None
) -> str | None:
    """The one pipeline that has the scenario's steps and queues, unless a build tells it."""
    names = space.pipelines()["pipeline"].to_list()
    if len(names) == 1 or (build and space.ask(catalog.builds_named, build).height <= 1):
        return None
    steps = [change.step for change in scenario._changes if isinstance(change, StepChange)][:20]

    def has(pipeline: str, step: str) -> bool:
        found = space.step_index().find(step, pipeline)
        return isinstance(found, Found) and space.step_index().has_jobs(pipeline, found.step)

    counts = {name: sum(has(name, step) for step in steps) for name in names}
    best = [name for name, count in counts.items() if count == max(counts.values())]
    if len(best) > 1 and (queues := _queues_named(scenario)):
        used = {n: {step.queue for each in recent(space, n) for step in each.steps} for n in best}
        best = [name for name in best if queues <= used[name]]
    return best[0] if len(best) == 1 else None


def _queues_named(scenario: Scenario) -> set[str]:
    return {*scenario._agents, *filter(None, (change.queue for change in scenario._changes))}


def recent(space: Workspace, pipeline: str, count: int = USUAL_BUILDS) -> list[Build]:
    """Builds to learn from; none, if a cycle keeps them from being replayed."""
    try:
        return space.ask(replays.recent, pipeline, count, None)
    except ExplorerError:
        return []


def waits(space: Workspace, pipeline: str) -> dict[str, float]:
    """The usual wait on each queue."""
    return space.remember(("usual waits", pipeline), lambda: usual_waits(recent(space, pipeline)))


def capacities(space: Workspace) -> dict[str, capacity.Capacity]:
    """What history shows of each queue whose jobs have start times and waits."""
    return space.remember(
        "capacities",
        lambda: {queue: capacity.learn(each) for queue, each in space.ask(replays.stays).items()},
    )


def workload(space: Workspace, scenario: Scenario) -> Workload:
    """The builds that a resolved scenario is about, under today's prices and limits."""
    pipeline = str(scenario._pipeline)
    key = pipeline, scenario._build, scenario._branch, scenario._last, frozenset(scenario._agents)
    found = space.remember(("workload", *key), lambda: _with_limits(space, scenario))
    _check_from_queues(scenario, found.builds)
    return found


def mix(space: Workspace, pipeline: str, branch: str | None = None) -> replays.Mix:
    return space.ask(replays.usual, pipeline, USUAL_BUILDS, branch)[1]


def _chosen(space: Workspace, scenario: Scenario) -> Workload:
    pipeline, book, branch = str(scenario._pipeline), space.prices(), scenario._branch
    on = f' on branch "{branch}"' if branch else ""
    subject = f"Pipeline {pipeline} has no build{on} with a"
    if scenario._build is not None:
        found = Workload(space.ask(replays.named, pipeline, scenario._build), book)
        subject = f"Build {scenario._build} of {pipeline} has no"
    elif scenario._last:
        found = Workload(space.ask(replays.recent, pipeline, scenario._last, branch), book)
    else:
        builds, usual = space.ask(replays.usual, pipeline, USUAL_BUILDS, branch)
        found = Workload(builds, book, kind="recent", shares=usual.shares, trigger=usual.commonest)
    if not any(step.shards for build in found.builds for step in build.steps):
        raise ExplorerError(f"{subject} finished job to replay.")
    return found


def _with_limits(space: Workspace, scenario: Scenario) -> Workload:
    found, learned = _chosen(space, scenario), capacities(space)
    agents = {queue: price.agents for queue, price in found.book.queues.items() if price.agents}
    known = {queue: each for queue, each in learned.items() if each.is_full}
    for queue in agents:
        known[queue] = learned.get(queue, capacity.Capacity(1, 0.0, is_full=True))
    limited, given = {*known, *scenario._agents}, {**agents, **scenario._agents}
    others = [
        other
        for other in (overlapping(space, found.builds, given) if limited else ())
        if other.pipeline == scenario._pipeline or any(s.queue in limited for s in other.steps)
    ]
    return replace(found, agents=agents, others=others).with_capacities(known)


def _check_from_queues(scenario: Scenario, builds: Sequence[Build]) -> None:
    for index, change in enumerate(scenario._changes):
        if isinstance(change, StepChange) and change.from_queue:
            queues = {s.queue for build in builds for s in build.steps if s.name == change.step}
            if queues and change.from_queue not in queues:
                raise ExplorerError(
                    f'{scenario._location(index)}: "{change.step}" does not run on '
                    f'"{change.from_queue}". {suggest(change.from_queue, queues)}'
                )


def overlapping(
    space: Workspace, builds: Sequence[Build], agents: Mapping[str, int]
) -> list[Build]:
    """Other builds, of any pipeline, that were under way at the same time as one of these."""

    def span(build: Build, began: datetime) -> tuple[datetime, datetime]:
        seconds = wall_seconds(build)
        if agents:
            seconds = max(seconds, wall_seconds(build, agents))
        return began, began + timedelta(seconds=seconds)

    spans = [span(build, build.created_at) for build in builds if build.created_at]
    if not spans:
        return []
    own = {(build.pipeline, build.name) for build in builds}
    found = []
    for other in space.ask(replays.between, min(spans)[0], max(end for _, end in spans)):
        if other.created_at and (other.pipeline, other.name) not in own:
            start, end = span(other, other.created_at)
            if any(start < its_end and its_start < end for its_start, its_end in spans):
                found.append(other)
    return found


def observed_peaks(space: Workspace, builds: Sequence[Build]) -> dict[str, int]:
    """The most jobs at once on each queue, in these builds and the pipeline's recent ones."""
    every = {(b.pipeline, b.name): b for b in (*recent(space, builds[0].pipeline), *builds)}
    return peaks(map(alone, every.values()))


def editor(space: Workspace, pipeline: str) -> Editor:
    return Editor(predictor_of(space, pipeline), waits(space, pipeline))
