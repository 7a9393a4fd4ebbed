"""From the arguments and the store to the result."""

from collections.abc import Iterable
from dataclasses import replace

from explorer.core.errors import ExplorerError
from explorer.predict.options import Overrides, place
from explorer.predict.planner import Planner
from explorer.questions import reported, suites
from explorer.questions.drop.result import DropResult
from explorer.questions.shards import ask as sweeping
from explorer.questions.workspace import Workspace
from explorer.render.result import Result
from explorer.store import runs
from explorer.store import timings as stored


def answer(
    space: Workspace,
    step: str,
    tests: str | Iterable[str],
    *,
    pipeline: str | None = None,
    from_queue: str | None = None,
    setup: str | float | None = None,
) -> Result:
    of = sweeping.subject(space, step, pipeline, from_queue, setup)
    patterns = [tests] if isinstance(tests, str) else list(tests)
    planner = suites.planner(space, of, drop_tests=patterns) if patterns else None
    if planner is None:
        raise ExplorerError("Name at least one test, file or command to drop.")
    today = of.today
    without = planner.overrides(Overrides(of.given_setup), resplit=False)
    before, after = (
        place(of.model, today, today.queue, overrides).option(today.shards)
        for overrides in (without.as_it_runs(), without)
    )
    return DropResult(
        of.pipeline,
        planner,
        before,
        replace(after, basis="estimated"),
        space.remember(("elsewhere", planner), lambda: _elsewhere(space, of.pipeline, planner)),
        space.ask(runs.runs_a_month, of.pipeline).get((today.step, today.queue)),
        space.prices(),
    )


def _elsewhere(space: Workspace, pipeline: str, planner: Planner) -> dict[str, list[str]]:
    """For each dropped test, the steps whose latest timings have it, this one included."""
    step = planner.fit.today.step
    gone = {case.id for case in planner.dropped.cases}
    found = {test: {step} for test in gone & {case.id for case in planner.suite.cases}}
    latest = {
        (where.builds[0], source.name): other
        for (owner, other), where in reported.by_step(space).items()
        if owner == pipeline and other != step and where.timed
        for source in where.sources
    }
    with space.store.read() as con:
        ran = stored.ran_under(con, tuple({build for build, _ in latest}), sorted(gone))
    for build, name, tests in ran:
        for test in tests if (build, name) in latest else ():
            found.setdefault(test, set()).add(latest[build, name])
    return {test: sorted(steps) for test, steps in found.items()}
