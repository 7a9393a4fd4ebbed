"""What does dropping these tests save, and what is then not tested?"""

from dataclasses import replace
from typing import Annotated

from explorer.core.changes import StepChange
from explorer.core.durations import format_duration
from explorer.core.errors import ExplorerError
from explorer.core.names import display
from explorer.model.step.planner import Planner
from explorer.model.step.predictor import Predictor
from explorer.questions import one_step, options
from explorer.questions.options import Many, Option, question
from explorer.questions.shards import Shards
from explorer.questions.workspace import Workspace
from explorer.render import forecasts, step_notes
from explorer.render.result import Result
from explorer.render.rows import About, Column, Row, Seconds, Usd
from explorer.render.words import billing, listed, money, plural, quoted
from explorer.store import timings as stored


def _fate(row: "DroppedTest") -> str:
    others = listed([display(step) for step in row.still_run_by], 3)
    return others or ("skipped today" if row.skipped else "nowhere")


class DroppedTest(Row):
    test: Annotated[str, Column("Dropped")]
    file: str
    command: str | None
    seconds: Annotated[Seconds, Column("Time")]
    skipped: bool
    still_run_by: Annotated[list[str], Column("Still runs in", _fate)]


class Run(Row):
    wall_seconds: Seconds
    machine_seconds: Seconds
    cost_usd: Usd | None


class Drop(Row):
    pipeline: str
    step: str
    before: Run
    after: Run
    saved: Run
    runs_a_month: float | None
    lost_tests: Annotated[list[str], About("Those that no step's latest timings have.")]
    freed_setups: Annotated[list[str], About("The shared fixtures that no test needs any more.")]
    rows: Annotated[list[DroppedTest], Column()]


@question("predict")
def drop(
    space: Workspace,
    step: options.Step,
    tests: Annotated[str | Many[str], Option("Tests, files, folders, globs or commands.")],
    *,
    pipeline: options.Pipeline = None,
    from_queue: options.FromQueue = None,
    setup: options.Setup = None,
) -> Result[Drop]:
    """What dropping tests saves, and what is then not tested."""
    predictor, change = one_step.asked(space, step, pipeline, from_queue, setup, drop=tests)
    return _dropping(space, predictor, change)


def of_shown(space: Workspace, shown: Result[Shards], tests: list[str]) -> Result[Drop]:
    """On top of the option that an answer of `shards` is about."""
    change = replace(shown.scenario_change, drop_tests=tuple(tests))
    return _dropping(space, shown.sweep.predictor, change)


def _dropping(space: Workspace, predictor: Predictor, change: StepChange) -> Result[Drop]:
    """Both sides have all else that the change says."""
    pipeline, book = predictor.model.pipeline, predictor.book
    whole = replace(change, drop_tests=())
    before, after = predictor.predict(whole), predictor.predict(change)
    if not (change.drop_tests and (planner := after.planner)):
        raise ExplorerError("Name at least one test, file or command to drop.")
    old, new = (Run(**one_step.figures(each, book)) for each in (before, after))
    rows, month = _rows(space, pipeline, planner), one_step.in_builds(space, pipeline, [change])
    needed = {name for case in planner.suite.cases for name in case.needs}
    data = Drop(
        pipeline=pipeline,
        step=change.step,
        before=old,
        after=new,
        saved=Run(
            wall_seconds=old.wall_seconds - new.wall_seconds,
            machine_seconds=old.machine_seconds - new.machine_seconds,
            cost_usd=None if old.cost_usd is None else old.cost_usd - (new.cost_usd or 0.0),
        ),
        runs_a_month=month.before.steps[change.step].runs_a_month if month else None,
        lost_tests=sorted({row.test for row in rows if not (row.skipped or row.still_run_by)}),
        freed_setups=sorted({n for case in planner.dropped.cases for n in case.needs} - needed),
        rows=rows,
    )
    notes = [forecasts.sentence(month)] if month and not whole.alters_jobs else []
    if data.freed_setups:
        names = quoted(map(step_notes.short, data.freed_setups))
        notes.append(f"No test that is left needs the shared fixture {names}.")
    split = "The other tests stay on their shards."
    if change.shards or change.splitter:
        how = f", {step_notes.how(planner)}" if after.shards > 1 else ""
        split = f"With them and without, the step is {plural(after.shards, 'shard')}{how}."
    notes.append(f"{split} Only steps with test timings are searched for the dropped ones.")
    warnings = [*step_notes.warnings(after), *step_notes.coverage_warnings(planner.fit)]
    if not planner.suite.cases and not planner.fit.untimed_seconds:
        warnings.append("No test is left: remove the step to save its setup too.")
    return one_step.before_and_after(
        _headline(data, planner, after.shards if change.shards else None),
        data,
        before,
        after,
        book,
        subject=f"Pipeline {pipeline} · dropping tests",
        warnings=warnings,
        notes=[*notes, step_notes.timings(planner.fit), *billing([after.queue], book)],
        next_command=one_step.plan_command(pipeline, replace(change, shards=after.shards)),
    )


def _rows(space: Workspace, pipeline: str, planner: Planner) -> list[DroppedTest]:
    elsewhere = space.remember(("elsewhere", planner), lambda: _elsewhere(space, pipeline, planner))
    gone = [case for case in planner.fit.suite.cases if case in planner.dropped.cases]
    return [
        DroppedTest(
            test=case.id,
            file=case.file,
            command=case.command or None,
            seconds=case.seconds,
            skipped=case.id in planner.fit.timings.skipped,
            still_run_by=sorted(elsewhere.get(case.id, ())),
        )
        for case in sorted(gone, key=lambda case: -case.seconds)
    ]


def _elsewhere(space: Workspace, pipeline: str, planner: Planner) -> dict[str, set[str]]:
    """For each dropped test, the steps whose latest timings have it, this one included."""
    step, gone = planner.fit.today.step, {case.id for case in planner.dropped.cases}
    found = {test: {step} for test in gone & {case.id for case in planner.suite.cases}}
    latest = {
        other: where.builds[0]
        for (owner, other), where in space.ask(stored.by_step).items()
        if owner == pipeline and other != step and where.timed
    }
    with space.store.read() as con:
        for test, other in stored.steps_running(con, pipeline, latest, sorted(gone)):
            found.setdefault(test, set()).add(other)
    return found


def _headline(data: Drop, planner: Planner, shards: int | None) -> str:
    saved, lost = data.saved, len(data.lost_tests)
    what = plural(len(data.rows), "test") if data.rows else "that command"
    if len(data.rows) == 1:
        what = step_notes.short(data.rows[0].test, (c.id for c in planner.fit.suite.cases))
    step = quoted([display(data.step)]) + (f" as {plural(shards, 'shard')}" if shards else "")
    price = "" if saved.cost_usd is None else f" ({money(saved.cost_usd)})"
    loss = f"{plural(lost, 'test')} would run nowhere" if lost else "nothing goes untested"
    return (
        f"Dropping {what} from {step} saves {format_duration(saved.wall_seconds)} of wall time "
        f"and {format_duration(saved.machine_seconds)} of machine time{price} a run; {loss}."
    )
