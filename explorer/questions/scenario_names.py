"""From the names in a user's scenario to those of the store."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TypeVar

from explorer.core.changes import (
    TRIGGERS,
    Change,
    Gate,
    Merge,
    Retirement,
    StepChange,
    refuse_contradictions,
)
from explorer.core.errors import ExplorerError
from explorer.core.scenario import Scenario
from explorer.model.forecast.month import EVENT_OF, Month
from explorer.model.step import naming
from explorer.questions.workspace import Workspace
from explorer.store import catalog, traffic
from explorer.store.step_index import StepIndex

T = TypeVar("T")


def with_pipeline(space: Workspace, scenario: Scenario) -> Scenario:
    space.require_data()
    build, pipeline = scenario.build, scenario.pipeline or _pipeline_meant(space, scenario)
    if build is None:
        pipeline = space.pipeline(pipeline)
    else:
        pipeline, build = space.build(build, pipeline)
    if not space.step_index().steps(pipeline, with_jobs=True):
        raise ExplorerError(
            f"Pipeline {pipeline} has only test timings or empty builds, and no finished job to "
            "replay. Import its jobs, or ask `shards` about one step."
        )
    return scenario.replace(pipeline=pipeline, build=build)


def _pipeline_meant(space: Workspace, scenario: Scenario) -> str | None:
    """The one pipeline that has the scenario's steps and queues, unless a build tells it."""
    names, index = space.pipeline_names(), space.step_index()
    if len(names) == 1:
        return None
    if scenario.build and space.ask(catalog.builds_named, scenario.build).height <= 1:
        return None
    steps = [name for change in scenario.changes for name in _steps_named(change)][:20]

    def has(pipeline: str, name: str) -> bool:
        return any(index.has_jobs(pipeline, step) for step in index.matching(name, pipeline))

    counts = {name: sum(has(name, step) for step in steps) for name in names}
    best = [name for name, count in counts.items() if count == max(counts.values())]
    moves = (c for c in scenario.changes if isinstance(c, StepChange | Retirement))
    queues = {*scenario.agent_limits, *(change.queue for change in moves if change.queue)}
    if len(best) > 1 and queues:
        best = [name for name in best if queues <= space.ask(traffic.queues, name)]
    return best[0] if len(best) == 1 else None


def _steps_named(change: Change) -> list[str]:
    if isinstance(change, StepChange):
        return [change.like or change.step]
    if isinstance(change, Merge):
        return list(change.steps)
    return [change.step] if isinstance(change, Gate) and change.step else []


def spelled(space: Workspace, scenario: Scenario, today: Month) -> Scenario:
    """With a change for each step that a pattern matches. A wrong name is refused."""
    speller = _Speller(space, scenario, today)
    changes: list[Change] = []
    numbers, location = [], f"{scenario.source}, prices"
    try:
        prices = speller.by_queue(scenario.queue_prices)
        location = f"{scenario.source}, agents"
        agents = speller.by_queue(scenario.agent_limits)
        for position, given in enumerate(scenario.changes):
            location = scenario.location(position)
            for change in speller.changes(given):
                changes.append(change)
                numbers.append(scenario.number(position))
    except ExplorerError as error:
        raise ExplorerError(f"{location}: {error}") from None
    scenario = scenario.replace(
        changes=tuple(changes), numbers=tuple(numbers), agent_limits=agents, queue_prices=prices
    )
    refuse_contradictions(scenario)
    return scenario


class _Speller:
    def __init__(self, space: Workspace, scenario: Scenario, today: Month) -> None:
        self._space, self._today = space, today
        self._pipeline, self._index = str(scenario.pipeline), space.step_index()
        self._made: dict[str, str | None] = {}  # each new step, and the one that it is like
        self._planned = {s: None for s in today.runs if not self._index.has_jobs(self._pipeline, s)}
        # A priced queue that nothing has run on is new if steps move to it, and a slip if none do.
        moves = {c.queue for c in scenario.changes if isinstance(c, StepChange)}
        moves |= {c.move_to for c in scenario.changes if isinstance(c, Retirement)}
        known = {queue.casefold() for queue in space.all_queues()} if scenario.queue_prices else ()
        self._new = {q for q in scenario.queue_prices if q in moves and q.casefold() not in known}

    def _queue(self, name: str | None) -> str | None:
        return name if name is None or name in self._new else self._space.queue(name)

    def by_queue(self, table: Mapping[str, T]) -> dict[str, T]:
        found = {str(self._queue(name)): value for name, value in table.items()}
        if len(found) < len(table):
            raise ExplorerError("a queue is there twice, in two spellings.")
        return found

    def changes(self, change: Change) -> Iterator[Change]:
        on = self._trigger(change.on) if change.on else None
        if isinstance(change, Retirement):
            yield Retirement(self._space.queue(change.queue), self._queue(change.move_to), on)
        elif isinstance(change, Merge):
            steps = dict.fromkeys(step for name in change.steps for step in self._steps(name))
            if len(steps) < 2:
                raise ExplorerError("merge needs two steps or more.")
            self._made[change.into] = None
            yield Merge(tuple(steps), change.into, on)
        elif isinstance(change, Gate):
            named = self._steps(change.step) if change.step else [None]
            yield from (replace(change, step=step, on=on) for step in named)
        else:
            yield from self._step_changes(replace(change, on=on))

    def _step_changes(self, change: StepChange) -> Iterator[StepChange]:
        needs = change.needs and tuple(step for name in change.needs for step in self._steps(name))
        source = self._space.queue(change.from_queue) if change.from_queue else None
        change = replace(change, from_queue=source, queue=self._queue(change.queue), needs=needs)
        if not change.add:
            yield from (replace(change, step=step) for step in self._steps(change.step, source))
            return
        stored = {
            step.casefold(): step for step in self._index.steps(self._pipeline, with_jobs=True)
        }
        change = replace(change, step=stored.get(change.step.casefold(), change.step))
        like = self._like(change)
        if change.like and change.like.casefold() == change.step.casefold():
            yield replace(change, step=str(like), like=like)
            return
        if self._made.setdefault(change.step, like) != like:
            raise ExplorerError(f'"{change.step}" is added twice, like two steps. Keep one.')
        yield replace(change, like=like)

    def _like(self, change: StepChange) -> str | None:
        stored, name = self._index.steps(self._pipeline, with_jobs=True), change.step.casefold()
        running = [step for step in stored if self._today.runs.get(step)]
        is_itself = change.on and change.like and change.like.casefold() == name
        if not is_itself and name in map(str.casefold, running):
            raise ExplorerError(
                f'"{change.step}" is a step of {self._pipeline} already. Give a new name.'
            )
        if change.like in self._made:
            return change.like
        if change.like:
            return self._index.require(change.like, self._pipeline).step
        if change.step in stored:
            return None  # it has gone, and comes back as it was
        if cells := naming.nearest_cells(change.step, running):
            return cells[-1]
        if change.queue:
            return None
        raise ExplorerError(
            f'Nothing tells what "{change.step}" would take. Name a step with like.'
        )

    def _steps(self, name: str, queue: str | None = None) -> list[str]:
        """The steps that a name stands for. Of several, those that still run."""
        pipeline, index = self._pipeline, self._index
        unstored = StepIndex.of(dict.fromkeys(self._made | self._planned, ()), pipeline)
        new = unstored.matching(name, pipeline)
        if new and not index.matching(name, pipeline):
            return new
        steps = index.require_all(name, pipeline)
        if len(steps) > 1:
            running = [r.step for r in self._today.every(steps) if queue in (None, r.queue)]
            steps = list(dict.fromkeys(running)) or steps
        return steps if steps == [name] else list(dict.fromkeys(steps + new))

    def _trigger(self, given: str) -> str:
        word = given.lower().replace("-", "_").replace(" ", "_")
        known = {*TRIGGERS, *self._today.builds.by_trigger}
        if word in (*known, *EVENT_OF, *EVENT_OF.values(), "default_branch", "other_branch"):
            return word
        from explorer.core.shapes import EVENTS  # needs Polars, which is slow to import

        if word not in EVENTS:
            raise ExplorerError(f'on must be one of {", ".join(sorted(known))}; got "{given}".')
        return EVENTS[word]
