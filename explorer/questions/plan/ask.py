"""From the arguments and the store to the result."""

from collections.abc import Iterable
from dataclasses import replace

from explorer.core.changes import SPLITTERS
from explorer.core.errors import one_of
from explorer.predict import recommend
from explorer.predict.predictor import DEFAULT_SPLITTER, no_timings
from explorer.questions import one_step
from explorer.questions.plan.result import PlanResult
from explorer.questions.workspace import Workspace
from explorer.render.result import Result


def answer(
    space: Workspace,
    step: str,
    *,
    shards: int | str | Iterable[int] | None = None,
    pipeline: str | None = None,
    from_queue: str | None = None,
    setup: str | float | None = None,
    splitter: str | None = None,
    unit: str | None = None,
    budget: str | float | None = None,
    timeout: str | float | None = None,
) -> Result:
    predictor, change = one_step.asked(space, step, pipeline, from_queue, setup)
    baseline = predictor.baseline(change.step, change.from_queue, change.setup)
    today, budget_seconds = baseline.profile, one_step.seconds(budget, "The budget")
    change = replace(change, splitter=splitter or DEFAULT_SPLITTER, unit=unit)
    curve = predictor.curve(change)
    change = curve.change
    if (baseline.fit is None or baseline.fit.borrowed_from) and change.splitter != "even":
        raise no_timings(today.step, "so there is nothing to place")
    if shards is None and change.splitter == "vllm":
        shards = predictor.shard_count(change)
    options = [curve.at(count) for count in one_step.counts(shards, today.shards, None)]
    chosen = recommend.on_one_queue(options, budget_seconds)
    return PlanResult(
        baseline.model.pipeline,
        curve,
        predictor.today(change.step, change.from_queue, change.setup),
        chosen,
        curve.planner,
        one_step.splitters_side_by_side(predictor, replace(change, shards=chosen.shards)),
        budget_seconds,
        one_step.timeout_seconds(today, timeout),
        space.prices(),
    )


def is_even(splitter: str | None) -> bool:
    """`even` is an ideal that places no test, so it gives no plan to run."""
    return splitter is not None and one_of(splitter, SPLITTERS, "splitter") == "even"
