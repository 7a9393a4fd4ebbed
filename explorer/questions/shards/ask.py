"""From the arguments and the store to the result."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from explorer.core.changes import MAX_SPEED, MIN_SPEED
from explorer.core.errors import ExplorerError
from explorer.predict import recommend
from explorer.predict.history import current_from
from explorer.predict.prediction import Prediction
from explorer.questions import one_step
from explorer.questions.predictors import timed_steps
from explorer.questions.shards.result import ShardsResult
from explorer.questions.shards.sweep import Sweep, suggested_queues, sweep
from explorer.questions.workspace import Workspace
from explorer.render.result import Result
from explorer.render.timings_notes import Compared

MAX_QUEUES = 8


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
    predictor, change = one_step.asked(space, step, pipeline, from_queue, setup)
    baseline = predictor.baseline(change.step, change.from_queue, change.setup)
    model, today, book = baseline.model, baseline.profile, space.prices()

    def queue_of(name: str) -> str:
        return today.queue if name.casefold() == today.queue.casefold() else space.queue(name)

    asked = [queue_of(q) for q in ([queues] if isinstance(queues, str) else queues)]
    named = [space.queue(q) for q in speed] if isinstance(speed, Mapping) else []
    shown = [queue_of(show_queue)] if show_queue else []
    asked = list(dict.fromkeys([*(asked or suggested_queues(model, today, book)), *named, *shown]))
    if len(asked) > MAX_QUEUES:
        raise ExplorerError(f"Compare at most {MAX_QUEUES} queues at once; got {len(asked)}.")
    change = replace(change, splitter=splitter, unit=unit)
    speeds = _speeds(space, speed, [queue for queue in asked if queue != today.queue])
    changes = {queue: replace(change, queue=queue, speed=speeds.get(queue)) for queue in asked}
    tried = one_step.counts(shards, today.shards, show_shards)
    budget_seconds = one_step.seconds(budget, "The budget")
    found = sweep(predictor, list(changes.values()), tried, book, budget_seconds)
    chosen = _chosen(found, shown[0] if shown else found.recommended.queue, show_shards)
    compared: Compared = {}
    if compare:
        shown_change = replace(changes[chosen.queue], shards=chosen.shards)
        compared = one_step.splitters_side_by_side(predictor, shown_change)
    return ShardsResult(
        model.pipeline,
        found,
        chosen,
        book,
        baseline.fit,
        found.curves[chosen.queue].planner,
        compared,
        one_step.timeout_seconds(today, timeout),
    )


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


def _chosen(found: Sweep, queue: str, shards: int | None) -> Prediction:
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
        only_tests = [s for s in timed_steps(space, pipeline) if s not in model.profiles]
        return [profile.step for profile in profiles] + only_tests

    return space.remember(("ranked steps", pipeline), rank)
