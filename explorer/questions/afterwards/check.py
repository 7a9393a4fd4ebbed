"""Did a changed run test the same as an earlier one, and what did it take?"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Annotated

from explorer.core.durations import format_duration
from explorer.core.errors import ExplorerError
from explorer.core.names import display
from explorer.model import series
from explorer.model.step.predictor import no_timings
from explorer.questions import one_step, options
from explorer.questions.afterwards import by_test, comparison, steps
from explorer.questions.afterwards.by_test import OUTCOMES, Check, Shard
from explorer.questions.afterwards.charts import run_by_run
from explorer.questions.afterwards.comparison import Comparison, Runs, Side
from explorer.questions.options import File, Option, question
from explorer.questions.workspace import Workspace
from explorer.render.result import Result
from explorer.render.rows import table_of
from explorer.render.view import ChangeLine, Table
from explorer.render.words import command, listed, plural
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
    elif plan or setup:
        raise no_timings(step, "so a plan or a setup has nothing to apply to")
    else:
        data, warnings, notes = _by_job(space, pipeline, step, build, against)
    newer = [] if build else space.ask(records.passed_over, pipeline, step, data.after.build)
    if unchecked := [name for name in newer if name != against]:
        warnings.insert(
            0,
            f"Build {unchecked[0]} is newer and was not checked, since its run is not whole or "
            "lists no tests. Name the build that you mean with --build.",
        )
    compared, change = data.compared, comparison.moved(data.before, data.after)
    then = command("shards", step, *(["--pipeline", pipeline] if is_named else []))
    return Result(
        _headline(data),
        data,
        subject=f"Pipeline {pipeline} · measured before and after",
        figures=comparison.figures([compared]),
        tables=_tables(data),
        warnings=[*warnings, *comparison.warnings([compared])],
        notes=[*notes, *comparison.notes([compared], space.prices())],
        changes=[ChangeLine(display(step), change)] if change else [],
        bar_chart=compared.sides("wall_seconds").bar_chart("Wall time") if compared.runs else None,
        draw=lambda: [run_by_run(compared, "This build")] if compared.runs else [],
        exit_code=int(strict and (bool(unchecked) or not data.same)),
        next_command=command("verify") if space.ask(records.saved) else then,
    )


def _number(space: Workspace, pipeline: str, build: str | int) -> str:
    """As the store has it, where it is given as `#12` or `ci-12`."""
    name = str(build).removeprefix("#")
    found = space.ask(catalog.builds_named, name)["build"]
    return name if name in found else name.removeprefix(f"{pipeline}-")


def _by_job(
    space: Workspace, pipeline: str, step: str, build: str | None, against: str | None
) -> tuple[Check, list[str], list[str]]:
    """By the jobs' times and their counts of tests. With its warnings and notes."""
    own, theirs, near = _runs(space, pipeline, step, build, against)
    run, usual = _paired(own, theirs)
    book, typical = space.prices(), partial(series.usual, moments=[r.created_at for r in usual])
    before, after = Side.of_runs(usual, book, typical), Side.of_runs([run], book)
    recorded = steps.behind(space, pipeline, run, usual[-1:])
    predicted = recorded.predicted if recorded else Side()
    compared = Comparison(step, before, after, predicted, usual, [run])
    counts, same, warnings, notes = _counts(compared), None, [], []
    if "passed" in counts or not run.passed:
        same = run.passed and all(was == now for was, now in counts.values())
    if "passed" in counts:
        notes = ["Only the counts of tests are compared. With test reports of both, each test is."]
    others = (r for r in near if not r.trunk and r.branch != run.branch and r.way == usual[-1].way)
    walls = [r.wall_seconds for r in others if r.passed and r.position < run.position]
    if not run.trunk and series.differ(walls, [each.wall_seconds for each in usual]):
        time = format_duration(series.usual(walls))
        warnings = [f"On other branches it usually takes {time}, which is the fairer comparison."]
    return Check.of(pipeline, compared, same=same), warnings, notes


def _runs(
    space: Workspace, pipeline: str, step: str, build: str | None, against: str | None
) -> tuple[Runs, Runs, Runs]:
    """The build's (by default the latest off main), those to hold it against, and all near it."""
    named, now = tuple(filter(None, (build, against))), space.ask(records.cutoff_now, pipeline)
    runs = space.ask(records.finished_runs, pipeline, (step,), now, *named)
    if build is None:
        if not (others := [run for run in runs if run.build != against]):
            raise ExplorerError(f'A check needs two finished runs of "{step}".')
        build = max(others, key=lambda run: (not run.trunk, run.position)).build
    of_build = partial(by_test.of_build, runs[::-1], what=f'finished run of "{step}"')
    own = of_build(build)
    if against is not None:
        return own, of_build(against), ()
    if cutoff := space.ask(records.cutoff_before, pipeline, build):
        runs = space.ask(records.finished_runs, pipeline, (step,), cutoff, build)
    main = [run for run in runs if run.trunk and run.passed and run.build != build]
    if not main:
        raise ExplorerError(
            f'The default branch has no passed run of "{step}" to hold build {build} against. '
            "Name another build with --against."
        )
    return own, [r for r in main if r.position < own[0].position] or main[: series.WINDOW], runs


def _paired(own: Runs, main: Runs) -> tuple[FinishedRun, Runs]:
    """Of a step that runs on several queues at once: the run that changed, else the longest."""
    latest = [run for run in main if run.position == main[-1].position]
    run = max(own, key=lambda r: (all(r.way != old.way for old in latest), r.wall_seconds))
    twin = max(latest, key=lambda each: (each.queue == run.queue, each.queue not in run.queues))
    alike = [each for each in main if each.way == twin.way]
    return run, alike[series.start_of_level([each.wall_seconds for each in alike]) :]


def _counts(compared: Comparison, names: Sequence[str] = OUTCOMES) -> dict[str, tuple[int, int]]:
    """Those that both sides have."""
    pairs = {n: (getattr(compared.before, n), getattr(compared.after, n)) for n in names}
    return {name: pair for name, pair in pairs.items() if None not in pair}


def _headline(data: Check) -> str:
    build, compared = data.after.build, data.compared
    run = f"in build {build}" if compared.passed else f"failed in build {build}, and"
    time = f"; it {compared.took()}" if data.after.shards else ""
    return f'"{display(data.step)}" {run} {_tests(data)}{time}.'


def _tests(data: Check) -> str:
    """Whether the same tests ran, to follow the name of the run."""
    counts = _counts(data.compared)
    earlier = "before" if data.before.runs > 1 else f"build {data.before.build}"
    if found := [f"{plural(len(own), 'test')} {kind}" for kind, own in _differences(data) if own]:
        return f"differs from {earlier}: {listed(found)}"
    kept = ", ".join(f"{now:,} {name}" for name, (_, now) in counts.items() if now)
    if not data.compared.runs:  # but reports, which list the tests
        text = f"ran the same {plural(data.after.tests or 0, 'test')} as {earlier}"
        text += f" ({kept})" if kept else ""
        return text if data.same else f"{text}, as far as incomplete reports tell"
    if "passed" not in counts:
        return "has no counts that tell whether the same tests ran"
    if differ := [f"{name} {a:,} → {b:,}" for name, (a, b) in counts.items() if a != b]:
        return f"differs in its test counts: {listed(differ)}"
    return f"has the same test counts as {earlier} ({kept or 'none ran'})"


def _differences(data: Check) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    """Each kind, with its rows."""
    yield "missing", [(test, "did not run") for test in data.missing]
    yield "with another outcome", [(c.test, f"{c.before}, now {c.after}") for c in data.changed]
    yield "run more than once", [(test, "ran more than once") for test in data.repeated]
    yield "new", [(test, "new") for test in data.added]


def _tables(data: Check) -> list[Table]:
    differences = [row for _, rows in _differences(data) for row in rows]
    title = f"The first {MAX_SHOWN} differences" if len(differences) > MAX_SHOWN else "Differences"
    counts = [
        (name.capitalize(), f"{was:,}", f"{now:,}", "same" if was == now else f"{now - was:+,}")
        for name, (was, now) in _counts(data.compared, ("tests", *OUTCOMES)).items()
    ]
    earlier = "Before" if data.before.runs > 1 else f"Build {data.before.build}"
    return [
        Table(("Test", "What"), differences[:MAX_SHOWN], (0, 1), title),
        Table(("", earlier, f"Build {data.after.build}", ""), counts),
        table_of(Shard, [] if data.compared.runs else data.shards),
    ]
