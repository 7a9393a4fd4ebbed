"""Planning a step's shards from its tests."""

import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from explorer.api import reported, suites
from explorer.api import shards as sweeping
from explorer.api.workspace import Questions, Workspace
from explorer.errors import ExplorerError
from explorer.model import checking, recommend
from explorer.model.options import Overrides, place
from explorer.model.planner import Planner
from explorer.model.split import vllm_shards
from explorer.model.timings import Report
from explorer.report.check import CheckResult
from explorer.report.drop import DropResult
from explorer.report.plan import PlanResult
from explorer.report.result import Result
from explorer.store import catalog, runs
from explorer.store import timings as stored


class PlanQuestions(Questions):
    def plan(
        self,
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
        """Put each of a step's tests on a shard. Saved as .json, it is the pytest plugin's plan.

        Without `shards`, the count is the one recommended for `budget`.
        """
        space = self._space
        of = sweeping.subject(space, step, pipeline, from_queue, setup)
        budget_seconds, book = sweeping.seconds(budget, "The budget"), space.prices()
        if of.fit is None and not suites.is_even(splitter):
            raise suites.no_timings(of.today.step, "so there is nothing to place")
        planner = suites.planner(space, of, splitter or "optimal", unit)
        overrides = suites.overrides(of, planner, splitter)
        placement = place(of.fleet, of.today, of.today.queue, overrides)
        if shards is None and planner and planner.splitter == "vllm":
            shards = vllm_shards(planner.suite, planner.fit.setup.seconds)
        counts = sweeping.counts(shards, of.today.shards, None)
        option = recommend.on_one_queue(list(map(placement.option, counts)), budget_seconds)
        return PlanResult(
            of.pipeline,
            placement,
            place(of.fleet, of.today, of.today.queue, overrides.as_it_runs()).option(
                of.today.shards
            ),
            option,
            planner,
            sweeping.side_by_side(space, of, planner, option, overrides),
            budget_seconds,
            sweeping.timeout_seconds(of, timeout),
            book,
            space.is_synthetic(of.pipeline),
        )

    def drop(
        self,
        step: str,
        tests: str | Iterable[str],
        *,
        pipeline: str | None = None,
        from_queue: str | None = None,
        setup: str | float | None = None,
    ) -> Result:
        """What a step saves without some `tests`, and which of them then run nowhere.

        Each is a test, function, class, file, folder, glob or command.
        """
        space = self._space
        of = sweeping.subject(space, step, pipeline, from_queue, setup)
        patterns = [tests] if isinstance(tests, str) else list(tests)
        planner = suites.planner(space, of, drop_tests=patterns) if patterns else None
        if planner is None:
            raise ExplorerError("Name at least one test, file or command to drop.")
        today = of.today
        without = planner.overrides(Overrides(of.given_setup), resplit=False)
        before, after = (
            place(of.fleet, today, today.queue, overrides).option(today.shards)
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
            space.is_synthetic(of.pipeline),
        )

    def check(
        self,
        step: str,
        *,
        build: str | int | None = None,
        against: str | int | None = None,
        plan: str | Path | None = None,
        pipeline: str | None = None,
        setup: str | float | None = None,
    ) -> Result:
        """Whether a sharded `build` ran the same tests as `against`, in the time predicted.

        By default they are the step's latest run and the latest unsharded one before it.
        """
        from explorer.sources import plan_file

        space = self._space
        pipeline, step = reported.find(space, step, pipeline)
        where = reported.by_step(space).get((pipeline, step))
        if where is None:
            raise suites.no_timings(step, "so there is nothing to compare")
        named = [None if b is None else _number(space, pipeline, b) for b in (build, against)]
        older = [n for b in named if b for n in space.ask(catalog.builds_named, b)["build_id"]]
        found = space.ask(stored.reports, pipeline, step, where.sources, (*where.builds, *older))
        after, before = _pair([report for report in found if report.lists_tests], step, *named)
        with tempfile.TemporaryDirectory(prefix="ci-explorer-") as scratch:
            planned = plan_file.load(Path(plan).expanduser(), Path(scratch)) if plan else None
        with space.store.read() as con:
            rows = stored.results(con, where.sources, [after, before])
        checked = checking.check(rows, before, after, planned, sweeping.seconds(setup, "The setup"))
        return CheckResult(pipeline, step, checked, plan is not None, space.is_synthetic(pipeline))


def _number(space: Workspace, pipeline: str, build: str | int) -> str:
    """As the store has it, where it is given as `#12` or `ci-12`."""
    name = str(build).removeprefix("#")
    found = space.ask(catalog.builds_named, name)["build"]
    return name if name in found else name.removeprefix(f"{pipeline}-")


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


def _pair(
    reports: list[Report], step: str, build: str | None, against: str | None
) -> tuple[Report, Report]:
    """Of reports newest first, the one to check and the one to hold it against."""

    def named(wanted: str) -> Report:
        for report in reports:
            if report.build == wanted:
                return report
        known = ", ".join(list(dict.fromkeys(report.build for report in reports))[:5]) or "none"
        raise ExplorerError(f'Build {wanted} has no list of "{step}"\'s tests. These do: {known}.')

    if build is not None and build == against:
        raise ExplorerError("--build and --against are the same build. Name two.")
    others = [report for report in reports if report.build != against]
    after = named(build) if build else next(iter(others), None)
    others = [report for report in reports if after and report.build != after.build]
    if after is None or not others:
        raise ExplorerError(
            f'A check needs two runs of "{step}". Import the unsharded run\'s report, then the '
            "reports of all shards in one go."
        )
    if against:
        return after, named(against)
    later = reports[: reports.index(after)]
    return after, min(
        others,
        key=lambda r: (
            r.gap() is not None,
            max(r.job_shards or 1, len(r.shards)) > 1,
            not r.trunk,
            r in later,
            r.failed,
        ),
    )
