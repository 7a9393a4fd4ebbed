"""From the arguments and the store to the result."""

from explorer.predict import recommend
from explorer.predict.options import place
from explorer.predict.splitting import vllm_shards
from explorer.questions import suites
from explorer.questions.plan.result import PlanResult
from explorer.questions.shards import ask as sweeping
from explorer.questions.workspace import Workspace
from explorer.render.result import Result


def answer(
    space: Workspace,
    step: str,
    *,
    shards: int | None = None,
    pipeline: str | None = None,
    from_queue: str | None = None,
    setup: str | float | None = None,
    splitter: str | None = None,
    unit: str | None = None,
    budget: str | float | None = None,
    timeout: str | float | None = None,
) -> Result:
    of = sweeping.subject(space, step, pipeline, from_queue, setup)
    budget_seconds, book = sweeping.seconds(budget, "The budget"), space.prices()
    if of.fit is None and not suites.is_even(splitter):
        raise suites.no_timings(of.today.step, "so there is nothing to place")
    planner = suites.planner(space, of, splitter or "optimal", unit)
    overrides = suites.overrides(of, planner, splitter)
    placement = place(of.model, of.today, of.today.queue, overrides)
    if shards is None and planner and planner.splitter == "vllm":
        shards = vllm_shards(planner.suite, planner.fit.setup.seconds)
    counts = sweeping.counts(shards, of.today.shards, None)
    option = recommend.on_one_queue(list(map(placement.option, counts)), budget_seconds)
    return PlanResult(
        of.pipeline,
        placement,
        place(of.model, of.today, of.today.queue, overrides.as_it_runs()).option(of.today.shards),
        option,
        planner,
        sweeping.side_by_side(space, of, planner, option, overrides),
        budget_seconds,
        sweeping.timeout_seconds(of, timeout),
        book,
    )
