"""A step's test timings, for every question that can use them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

import polars as pl

from explorer.api.workspace import Workspace
from explorer.errors import ExplorerError, one_of
from explorer.model import fit as fitting
from explorer.model.dropping import Dropped, dropped
from explorer.model.fit import Fit
from explorer.model.fleet import Fleet
from explorer.model.options import Overrides
from explorer.model.planner import Planner
from explorer.model.profile import Profile
from explorer.model.split import SPLITTERS, UNITS
from explorer.model.suite import Suite
from explorer.model.timings import choose
from explorer.model.weights import Timings, weigh
from explorer.names import find_step
from explorer.shapes import DEFAULT_PIPELINE
from explorer.store import timings as stored
from explorer.store.timings import Source


@dataclass(frozen=True)
class Reported:
    """Where a step's tests are in the store."""

    sources: tuple[Source, ...]
    builds: tuple[int, ...]
    timed: bool


@dataclass(frozen=True)
class Subject:
    """A step as it runs today, by its jobs, its tests or both."""

    pipeline: str
    fleet: Fleet
    today: Profile
    fit: Fit | None
    given_setup: float | None


def reported(space: Workspace) -> dict[tuple[str, str], Reported]:
    """By pipeline and step."""

    def compute() -> dict[tuple[str, str], Reported]:
        index, jobs = space.ask(stored.index)
        held: dict[tuple[str, str], dict[Source, pl.DataFrame]] = {}
        spelled: dict[tuple[str, str], tuple[str, str]] = {}
        by_name = index.sort("build_id", "name").partition_by("pipeline", "name", as_dict=True)
        for (pipeline, name), rows in by_name.items():
            owner, shard = _owner(space, jobs, pipeline, name)
            if owner[1] not in space.step_names(owner[0]):  # --step Unit, then --step unit
                owner = spelled.setdefault((owner[0], owner[1].casefold()), owner)
            held.setdefault(owner, {})[Source(pipeline, name, shard)] = rows
        found = {}
        for owner, parts in held.items():
            rows = pl.concat(parts.values())
            found[owner] = Reported(tuple(parts), stored.latest_builds(rows), rows["timed"].any())
        return found

    return space.remember("reported tests", compute)


def _owner(
    space: Workspace, jobs: dict[tuple[str, str], str], pipeline: str, name: str
) -> tuple[tuple[str, str], int | None]:
    """The step that a report means, and its shard if it names a job.

    A report that names no pipeline belongs to the only one that has such a step.
    """

    def within(pipeline: str) -> list[tuple[tuple[str, str], int | None]]:
        steps = space.step_names(pipeline)
        if name not in steps and (step := jobs.get((pipeline, name))):
            number = re.match(r"\W*(?:shard )?(\d{1,4})\b", name.rpartition(step)[2])
            return [((pipeline, step), int(number[1]) if number and step in name else None)]
        try:
            return [((pipeline, find_step(name, steps, pipeline)), None)]
        except ExplorerError:
            return []

    found = within(pipeline)
    if not found and pipeline == DEFAULT_PIPELINE:
        found = [owner for other in space.pipelines()["pipeline"] for owner in within(other)]
    return found[0] if len(found) == 1 else ((pipeline, name), None)


def timed_steps(space: Workspace, pipeline: str) -> list[str]:
    held = reported(space).items()
    return sorted(step for (owner, step), where in held if owner == pipeline and where.timed)


def find(space: Workspace, wanted: str, pipeline: str | None) -> tuple[str, str]:
    """As Workspace.step, which knows only the steps that have had a job."""
    space.require_data()
    try:
        return space.step(wanted, pipeline)
    except ExplorerError as error:
        miss = error
    steps: dict[str, dict[str, tuple[str, ...]]] = {}
    for owner, step in reported(space):
        if step not in space.step_names(owner) and owner == space.pipeline(pipeline or owner):
            steps.setdefault(owner, {})[step] = ()
    found = []
    for owner, names in steps.items():
        try:
            found.append((owner, find_step(wanted, names, owner)))
        except ExplorerError as error:
            miss = error if str(miss).endswith("none.") or "Did you mean" in str(error) else miss
    if len(found) > 1:
        both = " and ".join(sorted(owner for owner, _ in found))
        raise ExplorerError(f'"{wanted}" is a step of {both}. Name one with --pipeline.')
    if not found or "--pipeline" in str(miss):
        raise miss
    return found[0]


def _timings(
    space: Workspace, pipeline: str, step: str, queue: str | None, shards: int | None
) -> Timings | None:
    where = reported(space).get((pipeline, step))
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
        fleet = space.fleet(pipeline, step if step in space.step_names(pipeline) else None)
        if step not in fleet.profiles and (alone := _timings(space, pipeline, step, queue, None)):
            only = fitting.without_jobs(alone, step, setup_seconds)
            profiles = {**fleet.profiles, step: {only.today.queue: only.today}}
            fleet = replace(fleet, profiles=profiles)
            return Subject(pipeline, fleet, fleet.today(step, queue), only, setup_seconds)
        if step not in space.step_names(pipeline):
            raise no_timings(step, "no jobs either")
        today = fleet.today(step, queue)
        timings = _timings(space, pipeline, step, today.queue, today.shards)
        fit = fitting.to_jobs(timings, fleet, today, setup_seconds) if timings else None
        return Subject(pipeline, fleet, today, fit, setup_seconds)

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
    where = reported(space).get((pipeline, step))
    if where is None or not where.timed:
        return None
    try:
        fit = subject(space, pipeline, step).fit
    except ExplorerError:  # nothing passed, and no report lists its tests
        return None
    return fit.suite if fit and fit.stands_for_step else None
