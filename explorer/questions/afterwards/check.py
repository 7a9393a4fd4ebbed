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
from explorer.questions.afterwards import by_test, comparison
from explorer.questions.afterwards.charts import run_by_run
from explorer.questions.afterwards.comparison import (
    OUTCOMES,
    Check,
    Comparison,
    Runs,
    Shard,
    Side,
    Times,
)
from explorer.questions.options import File, Option, question
from explorer.questions.workspace import Workspace
from explorer.render.result import Result
from explorer.render.rows import table_of
from explorer.render.view import ChangeLine, Table
from explorer.render.words import billing, command, days, listed, plural
from explorer.store import catalog, records
from explorer.store import timings as stored
from explorer.store.records import FinishedRun

MAX_SHOWN = 200  # differences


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
        seconds = one_step.seconds(setup, "The setup")
        data, warnings, notes = by_test.compared(space, pipeline, step, pair, plan, seconds)
        result = replace(_result(data), warnings=warnings, notes=notes)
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
        shards=Shard.each_of((), run.shard_seconds),
    )
    if "passed" in data.counts() or not run.passed:
        data = replace(data, same=run.passed and all(a == b for a, b in data.counts().values()))
    failed = [each.build for each in (run, *usual) if not each.passed]
    stopped = [f"The step failed in build {name}, so it may have stopped early." for name in failed]
    compared = Comparison(usual, [run])
    lost = compared.lost_work(last.setup_seconds or 0.0) if run.passed else ()
    change = comparison.moved(last.way, run.way)

    whose = f"{last.branch or 'main'}'s usual" if len(usual) > 1 else f"build {last.build}'s"
    return replace(
        _result(data, whose, passed=run.passed),
        warnings=[*stopped, *comparison.warnings(lost)],
        notes=[*_notes(data, run, usual), *billing({last.queue, run.queue}, book)],
        changes=[ChangeLine(display(run.step), change)] if change else [],
        bar_chart=data.sides("wall_seconds").bar_chart("Wall time"),
        draw=lambda: [run_by_run(compared, "This build")],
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


def _result(data: Check, whose: str = "", *, passed: bool = True) -> Result[Check]:
    """Its time is held against the prediction, or else against `whose` time before."""
    before, predicted, took = data.sides("wall_seconds")
    run = f"in build {data.after.build}" if passed else f"failed in build {data.after.build}, and"
    headline = f'"{display(data.step)}" {run} {_tests(data)}'
    if (count := data.after.shards) and (predicted or whose):
        sharded = f"as {count} shards " if count > 1 else ""
        headline += f"; {sharded}it took {format_duration(took)}, "
        if predicted:
            headline += f"where {format_duration(predicted)} was predicted"
        else:
            headline += f"against {whose} {format_duration(before)}"
    figures = comparison.figures(*map(data.sides, ("wall_seconds", "machine_seconds", "cost_usd")))
    shards = data.shards if data.lists_tests else []
    return Result(
        f"{headline}.",
        data,
        subject=f"Pipeline {data.pipeline} · measured before and after",
        figures=[each if passed else replace(each, change="") for each in figures],
        tables=[_differences(data), _counts(data), table_of(Shard, shards)],
    )


def _tests(data: Check) -> str:
    """Whether the same tests ran, to follow the name of the run."""
    counts = data.counts()
    earlier = "before" if data.before.runs > 1 else f"build {data.before.build}"
    kinds = {
        "missing": data.missing,
        "new": data.added,
        "run more than once": data.repeated,
        "with another outcome": data.changed,
    }
    if found := [f"{plural(len(tests), 'test')} {kind}" for kind, tests in kinds.items() if tests]:
        return f"differs from {earlier}: {listed(found)}"
    kept = ", ".join(f"{now:,} {name}" for name, (_, now) in counts.items() if now)
    if data.lists_tests:
        text = f"ran the same {plural(data.after.tests or 0, 'test')} as {earlier}"
        text += f" ({kept})" if kept else ""
        return text if data.same else f"{text}, as far as incomplete reports tell"
    if "passed" not in counts:
        return "has no counts that tell whether the same tests ran"
    if differ := [f"{name} {a:,} → {b:,}" for name, (a, b) in counts.items() if a != b]:
        return f"differs in its test counts: {listed(differ)}"
    return f"has the same test counts as {earlier} ({kept or 'none ran'})"


def _counts(data: Check) -> Table:
    rows = [
        (name.capitalize(), f"{was:,}", f"{now:,}", "same" if was == now else f"{now - was:+,}")
        for name, (was, now) in data.counts(("tests", *OUTCOMES)).items()
    ]
    earlier = "Before" if data.before.runs > 1 else f"Build {data.before.build}"
    return Table(("", earlier, f"Build {data.after.build}", ""), rows)


def _differences(data: Check) -> Table:
    rows = [
        *((test, "did not run") for test in data.missing),
        *((each.test, f"{each.before}, now {each.after}") for each in data.changed),
        *((test, "ran more than once") for test in data.repeated),
        *((test, "new") for test in data.added),
    ]
    title = f"The first {MAX_SHOWN} differences" if len(rows) > MAX_SHOWN else "Differences"
    return Table(("Test", "What"), rows[:MAX_SHOWN], (0, 1), title)


def _notes(data: Check, run: FinishedRun, usual: Runs) -> Iterator[str]:
    walls, first, last = [each.wall_seconds for each in usual], usual[0], usual[-1]
    if len(usual) > 1:
        is_among = min(walls) <= run.wall_seconds <= max(walls)
        doubt = ", so the difference may be chance" if is_among else ""
        yield (
            f"Its {len(usual)} passed runs before (builds {first.build} to {last.build}"
            f"{days(first.created_at, last.created_at)}) took from {format_duration(min(walls))} "
            f"to {format_duration(max(walls))}{doubt}."
        )
    if "passed" in data.counts():
        yield "Only the counts of tests are compared. With test reports of both, each test is."
