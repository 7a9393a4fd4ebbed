"""Did a changed run test the same as an earlier one, and what did it take?"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated

from explorer.core.durations import format_duration
from explorer.core.errors import ExplorerError
from explorer.core.names import display
from explorer.model import series
from explorer.model.prices.prices import PriceBook
from explorer.model.step.predictor import no_timings
from explorer.questions import one_step, options
from explorer.questions.afterwards import by_test
from explorer.questions.afterwards.check_rows import Check, Side, Times, shards
from explorer.questions.afterwards.comparison import Comparison, Runs, moved, warnings
from explorer.questions.options import File, Option, question
from explorer.questions.workspace import Workspace
from explorer.render.result import Result
from explorer.render.style import Chart
from explorer.render.view import BarChart, ChangeLine
from explorer.render.words import billing, command, days, listed
from explorer.store import catalog, records
from explorer.store import timings as stored
from explorer.store.records import FinishedRun


@question("check")
def check(
    space: Workspace,
    step: options.Step,
    *,
    build: Annotated[str | int | None, Option("The run to check, if not the latest.", "N")] = None,
    against: Annotated[
        str | int | None, Option("Default: the run before the change, or main's usual.", "N")
    ] = None,
    plan: Annotated[File | None, Option("The plan that the shards ran.", "FILE")] = None,
    pipeline: options.Pipeline = None,
    setup: options.Setup = None,
    strict: Annotated[bool, Option("Exit 1 if the tests differ, or nothing tells.")] = False,
) -> Result[Check]:
    """Whether a changed run tested the same, and what it took.

    Where the tests are not listed, it holds the build's times and counts against main's usual.
    """
    is_named = pipeline is not None
    pipeline, step = space.step(step, pipeline)
    build, against = (None if b is None else _number(space, pipeline, b) for b in (build, against))
    if build is not None and build == against:
        raise ExplorerError("--build and --against are the same build. Name two.")
    named, reports = set(filter(None, (build, against))), []
    if where := space.ask(stored.by_step).get((pipeline, step)):
        older = [n for b in named for n in space.ask(catalog.builds_named, b)["build_id"]]
        found = space.ask(stored.reports, pipeline, step, (*where.builds, *older))
        reports = [report for report in found if report.lists_tests]
    listing = {report.build for report in reports}
    can_pair = len(listing) > 1 and listing >= named
    if where and (can_pair or plan or setup or not space.step_index().has_jobs(pipeline, step)):
        pair = by_test.pair(reports, step, build, against)
        with space.store.read() as con:
            tests = stored.results(con, pipeline, step, list(pair))
        seconds = one_step.seconds(setup, "The setup")
        result = by_test.answer(space, pipeline, step, tests, pair, plan, seconds)
    elif plan or setup:
        raise no_timings(step, "so a plan or a setup has nothing to apply to")
    else:
        run, usual = _paired(*_runs(space, pipeline, step, build, against))
        result = _by_job(pipeline, run, usual, space.prices())
    then = command("shards", step, *(["--pipeline", pipeline] if is_named else []))
    then = command("verify") if space.ask(records.saved) else then
    return replace(result, exit_code=int(strict and not result.same), next_command=then)


def _number(space: Workspace, pipeline: str, build: str | int) -> str:
    """As the store has it, where it is given as `#12` or `ci-12`."""
    name = str(build).removeprefix("#")
    found = space.ask(catalog.builds_named, name)["build"]
    return name if name in found else name.removeprefix(f"{pipeline}-")


def _runs(
    space: Workspace, pipeline: str, step: str, build: str | None, against: str | None
) -> tuple[Runs, Runs]:
    """The build's, and those to hold it against. By default, it is the latest off main."""
    named, now = tuple(filter(None, (build, against))), space.ask(records.cutoff_now, pipeline)
    runs = space.ask(records.finished_runs, pipeline, (step,), now, *named)
    if build is None:
        if not (others := [run for run in runs if run.build != against]):
            raise ExplorerError(f'A check needs two finished runs of "{step}".')
        build = max(others, key=lambda run: (not run.trunk, run.position)).build
    own = _of_build(runs, step, build)
    if against is not None:
        return own, _of_build(runs, step, against)
    if cutoff := space.ask(records.cutoff_before, pipeline, build):
        runs = space.ask(records.finished_runs, pipeline, (step,), cutoff, build)
    main = [run for run in runs if run.trunk and run.passed and run.build != build]
    if not main:
        raise ExplorerError(
            f'The default branch has no passed run of "{step}" to hold build {build} against. '
            "Name another build with --against."
        )
    return own, [run for run in main if run.position < own[0].position] or main[: series.WINDOW]


def _of_build(runs: Runs, step: str, build: str) -> list[FinishedRun]:
    if found := [run for run in runs if run.build == build]:
        return found
    latest = ", ".join(list(dict.fromkeys(run.build for run in reversed(runs)))[:5]) or "none"
    raise ExplorerError(f'Build {build} has no finished run of "{step}". These do: {latest}.')


def _paired(own: Runs, main: Runs) -> tuple[FinishedRun, Runs]:
    """Of a step that runs on several queues at once: the run that changed, else the longest."""
    latest = [run for run in main if run.position == main[-1].position]
    run = max(own, key=lambda r: (all(r.way != old.way for old in latest), r.wall_seconds))
    twin = max(latest, key=lambda each: (each.queue == run.queue, each.queue not in run.queues))
    alike = [each for each in main if each.way == twin.way]
    return run, alike[series.start_of_level([each.wall_seconds for each in alike]) :]


def _by_job(pipeline: str, run: FinishedRun, usual: Runs, book: PriceBook) -> Result[Check]:
    """By the jobs' times, and their counts of tests."""
    before, after, last = _side(usual, book), _side([run], book), usual[-1]
    data = Check(
        pipeline=pipeline,
        step=run.step,
        same=None,
        before=before,
        after=after,
        predicted=Times.of(()),
        shards=shards((), run.shard_seconds),
    )
    if "passed" in data.counts() or not run.passed:
        data = replace(data, same=run.passed and all(a == b for a, b in data.counts().values()))
    failed = [each.build for each in (run, *usual) if not each.passed]
    stopped = [f"The step failed in build {name}, so it may have stopped early." for name in failed]
    compared = Comparison(usual, [run])
    lost = compared.lost_work(last.setup_seconds or 0.0) if run.passed else ()
    change = moved(last.way, run.way)
    walls = [("Before", before.wall_seconds or 0.0), ("After", run.wall_seconds)]

    def draw() -> list[Chart]:
        from explorer.questions.afterwards.charts import run_by_run  # Altair is slow to import

        return [run_by_run(compared, "This build")]

    return Result(
        _headline(data, run, usual),
        data,
        subject=f"Pipeline {pipeline} · measured before and after",
        figures=[each if run.passed else replace(each, change="") for each in data.figures()],
        tables=[data.count_table("Before")],
        warnings=[*stopped, *warnings(lost)],
        notes=[*_notes(data, run, usual), *billing({last.queue, run.queue}, book)],
        changes=[ChangeLine(display(run.step), change)] if change else [],
        bar_chart=BarChart("Wall time", walls),
        draw=draw,
    )


def _side(runs: Runs, book: PriceBook) -> Side:
    """Times are the usual ones. Counts are the latest, since a suite grows."""
    last, moments = runs[-1], [run.created_at for run in runs]
    counted = next((run for run in reversed(runs) if run.tests_passed is not None), last)
    passed, skipped, failed = counted.tests_passed, counted.tests_skipped, counted.tests_failed
    costs = [c for run in runs if (c := book.cost_usd(run.queue, run.shard_seconds)) is not None]
    return Side(
        build=last.build,
        runs=len(runs),
        queue=last.queue,
        shards=last.shards,
        tests=None if passed is None else passed + (skipped or 0) + (failed or 0),
        passed=passed,
        skipped=skipped,
        failed=failed,
        wall_seconds=series.usual([run.wall_seconds for run in runs], moments),
        machine_seconds=series.usual([run.machine_seconds for run in runs], moments),
        cost_usd=series.usual(costs, moments) if costs else None,
    )


def _headline(data: Check, run: FinishedRun, usual: Runs) -> str:
    took, was = (format_duration(side.wall_seconds) for side in (data.after, data.before))
    last = usual[-1]
    whose = f"{last.branch or 'main'}'s usual" if len(usual) > 1 else f"build {last.build}'s"
    text = (
        f'"{display(run.step)}" {"took" if run.passed else "failed after"} {took} in build '
        f"{run.build}, against {whose} {was}"
    )
    if "passed" not in (counts := data.counts()):
        return f"{text}; no counts tell whether the same tests ran."
    if differ := [f"{name} {a:,} → {b:,}" for name, (a, b) in counts.items() if a != b]:
        return f"{text}; its test counts differ: {listed(differ)}."
    kept = [f"{now:,} {name}" for name, (_, now) in counts.items() if now]
    return f"{text}, with the same test counts ({', '.join(kept) or 'none ran'})."


def _notes(data: Check, run: FinishedRun, usual: Runs) -> Iterator[str]:
    walls, first, last = [each.wall_seconds for each in usual], usual[0], usual[-1]
    if len(usual) > 1:
        is_among = min(walls) <= run.wall_seconds <= max(walls)
        yield (
            f"Its {len(usual)} passed runs before (builds {first.build} to {last.build}"
            f"{days(first.created_at, last.created_at)}) took from {format_duration(min(walls))} "
            f"to {format_duration(max(walls))}{', so the difference may be chance' * is_among}."
        )
    if "passed" in data.counts():
        yield "Only the counts of tests are compared. With test reports of both, each test is."
