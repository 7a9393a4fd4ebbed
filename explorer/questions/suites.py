"""A step's test timings, for every question that can use them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from explorer.core.changes import SPLITTERS, UNITS
from explorer.core.errors import ExplorerError, one_of
from explorer.predict import fit as fitting
from explorer.predict.dropping import Dropped, dropped
from explorer.predict.fit import Fit
from explorer.predict.model import Model
from explorer.predict.options import Overrides
from explorer.predict.planner import Planner
from explorer.predict.profile import Profile
from explorer.predict.suite import Suite
from explorer.predict.timings import choose
from explorer.predict.weights import Timings, weigh
from explorer.questions import reported
from explorer.questions.workspace import Workspace
from explorer.store import timings as stored


@dataclass(frozen=True)
class Subject:
    """A step as it runs today, by its jobs, its tests or both."""

    pipeline: str
    model: Model
    today: Profile
    fit: Fit | None
    given_setup: float | None


def timed_steps(space: Workspace, pipeline: str) -> list[str]:
    held = reported.by_step(space).items()
    return sorted(step for (owner, step), where in held if owner == pipeline and where.timed)


def _timings(
    space: Workspace, pipeline: str, step: str, queue: str | None, shards: int | None
) -> Timings | None:
    where = reported.by_step(space).get((pipeline, step))
    if where is None or not where.timed:
        return None

    def compute() -> Timings | None:
        reports = space.ask(stored.reports, pipeline, step, where.sources, where.builds)
        if not (chosen := choose(reports, queue, shards)):
            return None
        with space.store.read() as con:
            rows = stored.results(con, where.sources, chosen)
        return weigh(rows, chosen)

    return space.remember(("timings", pipeline, step, queue, shards), compute)


def subject(
    space: Workspace,
    pipeline: str,
    step: str,
    queue: str | None = None,
    setup_seconds: float | None = None,
) -> Subject:
    """The step on `queue`, or where it last ran. Both are names as the store has them."""

    def compute() -> Subject:
        model = space.model(pipeline, step if step in space.step_names(pipeline) else None)
        if step not in model.profiles and (alone := _timings(space, pipeline, step, queue, None)):
            only = fitting.without_jobs(alone, step, setup_seconds)
            profiles = {**model.profiles, step: {only.today.queue: only.today}}
            model = replace(model, profiles=profiles)
            return Subject(pipeline, model, model.today(step, queue), only, setup_seconds)
        if step not in space.step_names(pipeline):
            raise no_timings(step, "no jobs either")
        today = model.today(step, queue)
        timings = _timings(space, pipeline, step, today.queue, today.shards)
        fit = fitting.to_jobs(timings, model, today, setup_seconds) if timings else None
        return Subject(pipeline, model, today, fit, setup_seconds)

    return space.remember(("subject", pipeline, step, queue, setup_seconds), compute)


def no_timings(step: str, consequence: str) -> ExplorerError:
    return ExplorerError(
        f'"{step}" has no test timings, and {consequence}. Import some with '
        "`ci-explorer import REPORT --step STEP`."
    )


def planner(
    space: Workspace,
    of: Subject,
    splitter: str | None = None,
    unit: str | None = None,
    drop_tests: Iterable[str] = (),
) -> Planner | None:
    """None where job totals must do: without timings, or with ones that are only of a part."""
    splitter = None if splitter is None else one_of(splitter, SPLITTERS, "splitter")
    unit = None if unit is None else one_of(unit, UNITS, "unit")
    patterns, step, fit = tuple(drop_tests), of.today.step, of.fit
    if fit is None:
        if patterns:
            raise no_timings(step, "so nothing tells what a dropped test takes")
        if splitter != "even" and (splitter or unit):
            raise no_timings(step, "so the splitter can only be even")
        return None
    if not (fit.stands_for_step or splitter or unit or patterns):
        return None

    def compute() -> Planner:
        gone = dropped(fit.suite, fit.timings.setups, patterns) if patterns else Dropped()
        return Planner(fit, splitter or "optimal", unit or "test", gone)

    return space.remember(
        ("planner", fit, splitter or "optimal", unit or "test", patterns), compute
    )


def overrides_for(
    space: Workspace,
    pipeline: str,
    today: Profile,
    *,
    splitter: str | None = None,
    unit: str | None = None,
    setup_seconds: float | None = None,
    drop_tests: Iterable[str] = (),
    resplit: bool = True,
) -> Overrides:
    """For `place(fleet, today, queue, overrides)`, from test timings where there are any.

    Without `resplit` the step keeps today's shards, and only today's count may be asked for.
    """
    patterns = tuple(drop_tests)
    if not resplit and not patterns:
        return Overrides(setup_seconds)
    of = subject(space, pipeline, today.step, today.queue, setup_seconds)
    return overrides(of, planner(space, of, splitter, unit, patterns), splitter, resplit=resplit)


def overrides(
    of: Subject, found: Planner | None, splitter: str | None, *, resplit: bool = True
) -> Overrides:
    plain = Overrides(of.given_setup, even=resplit and is_even(splitter))
    return found.overrides(plain, resplit=resplit) if found else plain


def is_even(splitter: str | None) -> bool:
    return splitter is not None and one_of(splitter, SPLITTERS, "splitter") == "even"


def suite_of(space: Workspace, pipeline: str, step: str) -> Suite | None:
    """The step's tests with their times on today's queue, unless they are known to be a part."""
    where = reported.by_step(space).get((pipeline, step))
    if where is None or not where.timed:
        return None
    try:
        fit = subject(space, pipeline, step).fit
    except ExplorerError:  # nothing passed, and no report lists its tests
        return None
    return fit.suite if fit and fit.stands_for_step else None
