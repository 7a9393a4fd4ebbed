"""From the arguments and the store to the result."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice

from explorer.core.changes import MAX_SPEED, MIN_SPEED, SPLITTERS
from explorer.core.durations import parse_duration
from explorer.core.errors import ExplorerError
from explorer.core.names import MAX_SHARDS
from explorer.predict import recommend
from explorer.predict.history import current_from
from explorer.predict.options import Option, Overrides, place
from explorer.predict.planner import Planner
from explorer.questions import reported, suites
from explorer.questions.shards.result import ShardsResult
from explorer.questions.shards.sweep import Sweep, suggested_queues, sweep
from explorer.questions.workspace import Workspace
from explorer.render.result import Result
from explorer.render.timings_notes import Compared

USUAL_SHARDS = 8
MAX_COUNTS = 64
MAX_QUEUES = 8
MAX_COMPARED_TESTS = 20_000


def answer(
    space: Workspace,
    step: str,
    *,
    pipeline: str | None = None,
    from_queue: str | None = None,
    queues: str | Iterable[str] = (),
    shards: int | str | Iterable[int] | None = None,
    setup: str | float | None = None,
    speed: float | Mapping[str, float] | None = None,
    budget: str | float | None = None,
    splitter: str | None = None,
    unit: str | None = None,
    timeout: str | float | None = None,
    compare: bool = True,
    show_shards: int | None = None,
    show_queue: str | None = None,
) -> Result:
    of = subject(space, step, pipeline, from_queue, setup)
    model, today, book = of.model, of.today, space.prices()

    def queue_of(name: str) -> str:
        return today.queue if name.casefold() == today.queue.casefold() else space.queue(name)

    asked = [queue_of(q) for q in ([queues] if isinstance(queues, str) else queues)]
    named = [space.queue(q) for q in speed] if isinstance(speed, Mapping) else []
    shown = [queue_of(show_queue)] if show_queue else []
    asked = list(dict.fromkeys([*(asked or suggested_queues(model, today, book)), *named, *shown]))
    if len(asked) > MAX_QUEUES:
        raise ExplorerError(f"Compare at most {MAX_QUEUES} queues at once; got {len(asked)}.")
    planner = suites.planner(space, of, splitter, unit)
    speeds = _speeds(space, speed, [queue for queue in asked if queue != today.queue])
    overrides = replace(suites.overrides(of, planner, splitter), speeds=speeds)
    tried = counts(shards, today.shards, show_shards)
    found = sweep(model, today, book, asked, tried, seconds(budget, "The budget"), overrides)
    chosen = _chosen(found, shown[0] if shown else found.recommended.queue, show_shards)
    return ShardsResult(
        of.pipeline,
        found,
        chosen,
        book,
        of.fit,
        planner,
        side_by_side(space, of, planner, chosen, overrides) if compare else {},
        timeout_seconds(of, timeout),
    )


def subject(
    space: Workspace, step: str, pipeline: str | None, queue: str | None, setup: str | float | None
) -> suites.Subject:
    """The step that a user means, as it runs today."""
    pipeline, step = reported.find(space, step, pipeline)
    if queue and step in space.step_names(pipeline):
        queue = space.queue(queue)
    return suites.subject(space, pipeline, step, queue or None, seconds(setup, "The setup"))


def seconds(duration: str | float | None, what: str) -> float | None:
    return None if duration is None else parse_duration(duration, what)


def timeout_seconds(of: suites.Subject, given: str | float | None) -> float | None:
    return seconds(given, "The timeout") or of.today.runs[-1].timeout_seconds


def side_by_side(
    space: Workspace,
    of: suites.Subject,
    planner: Planner | None,
    option: Option,
    overrides: Overrides,
) -> Compared:
    """Each real splitter with the option's shards, on its queue."""
    if planner is None or option.shards == 1 or len(planner.suite.cases) > MAX_COMPARED_TESTS:
        return {}
    compared = {}
    for name in SPLITTERS:
        if name != "even" and (other := suites.planner(space, of, name, planner.unit)):
            placement = place(of.model, of.today, option.queue, other.overrides(overrides))
            compared[name] = placement.option(option.shards), other.split(option.shards)
    return compared


def counts(shards: int | str | Iterable[int] | None, today: int, shown: int | None) -> list[int]:
    shards = _typed(shards) if isinstance(shards, str) else shards
    if shards is None:
        top = max(USUAL_SHARDS, min(today + 2, MAX_SHARDS))
        tried = [*range(1, top + 1, math.ceil(top / (MAX_COUNTS - 1))), today]
    else:
        tried = list(islice(shards, MAX_COUNTS + 1)) if isinstance(shards, Iterable) else [shards]
    if not 1 <= len(tried) <= MAX_COUNTS:
        raise ExplorerError(f"Give from 1 to {MAX_COUNTS} shard counts to compare.")
    tried += [] if shown is None else [shown]
    for count in tried:
        if not hasattr(count, "__index__") or not 1 <= count <= MAX_SHARDS:
            raise ExplorerError(f"Shards must be from 1 to {MAX_SHARDS:,}; got {count!r}.")
    return [int(count) for count in tried]


def _typed(text: str) -> Iterator[int]:
    for part in text.split(","):
        match = re.fullmatch(r" *([0-9]{1,9})(?: *[-–] *([0-9]{1,9}))? *", part)
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise ExplorerError(f'--shards must be like 3, 1-8 or 2,4,6; got "{text}".')
        yield from range(int(match[1]), int(match[2] or match[1]) + 1)


def _speeds(
    space: Workspace, speed: float | Mapping[str, float] | None, others: list[str]
) -> dict[str, float]:
    if speed is None:
        return {}
    given = speed if isinstance(speed, Mapping) else dict.fromkeys(others, speed)
    speeds = {space.queue(queue): factor for queue, factor in given.items()}
    if not speeds or not set(speeds) <= set(others):
        raise ExplorerError("A speed is relative to today's queue, so give it for another queue.")
    for factor in speeds.values():
        if not isinstance(factor, int | float) or not MIN_SPEED <= factor <= MAX_SPEED:
            raise ExplorerError(
                f"A speed must be from {MIN_SPEED} to {MAX_SPEED}, where 0.5 halves the test "
                f"time; got {factor}."
            )
    return speeds


def _chosen(found: Sweep, queue: str, shards: int | None) -> Option:
    there = [option for option in found.options if option.queue == queue]
    if shards is None:
        return recommend.on_one_queue(there, found.budget_seconds)
    return next(option for option in there if option.shards == shards)


def ranked_steps(space: Workspace, pipeline: str) -> list[str]:
    """The steps that can be predicted. Current, priced and slow ones come first."""

    def rank() -> list[str]:
        model, priced = space.model(pipeline), space.prices().is_priced
        profiles = [model.today(step) for step in model.profiles]
        lately = current_from(space.history(pipeline).runs)
        profiles.sort(
            key=lambda p: (p.runs[-1].position < lately, not priced(p.queue), -p.wall_seconds)
        )
        only_tests = [s for s in suites.timed_steps(space, pipeline) if s not in model.profiles]
        return [profile.step for profile in profiles] + only_tests

    return space.remember(("ranked steps", pipeline), rank)
