"""Pipeline definitions, and what a change to them does.

A definition is a repository, its .buildkite folder, a pipeline.yml, or a git revision as `REV` or
`REV:PATH`. `devices` is a TOML file that overrides the table of devices and their queues.
"""

from collections.abc import Iterable
from pathlib import Path

from explorer.api import definitions as lookup
from explorer.api import reported
from explorer.api.workspace import Questions, Workspace
from explorer.arguments import flattened
from explorer.durations import parse_duration
from explorer.errors import ExplorerError
from explorer.model.history import current_from
from explorer.names import MIRROR_PREFIX
from explorer.pipeline.audit import Activity, audit
from explorer.pipeline.changes import compare
from explorer.pipeline.conditions import Trigger
from explorer.pipeline.definition import Definition
from explorer.pipeline.devices import Devices
from explorer.pipeline.enrollment import Enrollment
from explorer.pipeline.paths import set_off
from explorer.pipeline.pricing import Forecast
from explorer.pipeline.reading import read
from explorer.pipeline.records import Names
from explorer.pipeline.selection import Selector
from explorer.pipeline.work import to_assume, work_of
from explorer.report.pipeline.audit import AuditResult
from explorer.report.pipeline.diff import DiffResult
from explorer.report.pipeline.enroll import EnrollResult
from explorer.report.pipeline.paths import PathsResult
from explorer.report.pipeline.steps import StepsResult
from explorer.report.result import Result
from explorer.store import activity


class PipelineQuestions(Questions):
    def steps(
        self,
        definition: str | Path,
        *,
        changed: str | Iterable[str] = (),
        nightly: bool = False,
        only: str | Iterable[str] = (),
        run_all: bool = False,
        branch: str | None = None,
        pipeline: str | None = None,
        devices: str | Path | None = None,
        repository: str | Path = ".",
    ) -> Result:
        """Which steps a trigger runs and why, with the build's time and cost."""
        found = _read(definition, devices, repository)
        trigger = lookup.trigger_of([found], changed, only, nightly, run_all, branch)
        forecast = _forecast(self._space, found, pipeline, trigger.on_trunk)
        return StepsResult(found, trigger, Selector(found).select(trigger), forecast)

    def paths(
        self,
        definition: str | Path,
        *,
        pipeline: str | None = None,
        devices: str | Path | None = None,
        repository: str | Path = ".",
    ) -> Result:
        """The source paths whose change sets off the most spend."""
        found = _read(definition, devices, repository)
        forecast = _forecast(self._space, found, pipeline, on_trunk=False)
        return PathsResult(found, set_off(found, forecast), forecast)

    def diff(
        self,
        old: str | Path,
        new: str | Path,
        *,
        changed: str | Iterable[str] = (),
        nightly: bool = False,
        only: str | Iterable[str] = (),
        run_all: bool = False,
        branch: str | None = None,
        pipeline: str | None = None,
        devices: str | Path | None = None,
        repository: str | Path = ".",
    ) -> Result:
        """What `new` adds, removes, changes and stops testing, and what that costs.

        With no trigger they are compared under a standard set, and priced as a nightly build.
        """
        before, after = (_read(side, devices, repository) for side in (old, new))
        trigger = lookup.trigger_of([before, after], changed, only, nightly, run_all, branch)
        comparison = compare(before, after, None if trigger == Trigger() else trigger)
        steps = [*before.jobs.values(), *after.jobs.values()]
        if not (records := lookup.priced_by(self._space, steps, pipeline)):
            return DiffResult(comparison, {})
        on_trunk = comparison.outcomes[0].trigger.on_trunk
        work, assumed = work_of(comparison, records), to_assume(comparison, records)
        was = Forecast(before, records, on_trunk, {})
        now = Forecast(after, records, on_trunk, work, assumed)
        others = was.on_other_branch(), now.on_other_branch()
        return DiffResult(comparison, {on_trunk: (was, now), not on_trunk: others})

    def audit(
        self,
        definition: str | Path,
        *,
        pipeline: str | None = None,
        devices: str | Path | None = None,
        repository: str | Path = ".",
    ) -> Result:
        """Steps and queues that never run, commands switched off, bad timeouts, and enrollment."""
        space, found = self._space, _read(definition, devices, repository)
        if not (name := lookup.pipeline_of(space, list(found.jobs.values()), pipeline)):
            return AuditResult(audit(found, None), None)
        records = lookup.records_of(space, name)
        seen = Activity(records, space.ask(activity.steps, name), space.ask(activity.queues, name))
        return AuditResult(audit(found, seen), records)

    def enroll(
        self,
        *steps: str,
        definition: str | Path | None = None,
        setup: str | float | None = None,
        pipeline: str | None = None,
        devices: str | Path | None = None,
        repository: str | Path = ".",
    ) -> Result:
        """What vLLM's automatic sharding would make of `steps`, or of all that would gain.

        `definition` tells which steps are eligible, and which are enrolled already.
        """
        space, steps = self._space, flattened(steps)
        space.require_data()
        found = None if definition is None else _read(definition, devices, repository)
        seconds = None if setup is None else parse_duration(setup, "The setup")
        if found:
            pipeline = lookup.pipeline_of(space, list(found.jobs.values()), pipeline)
        name = _shared_pipeline(space, steps, pipeline)
        names = Names(space.step_names(name))
        defined = {names.of(s): (found, s) for s in found.jobs.values()} if found else {}

        def one(step: str) -> Enrollment:
            return lookup.enrolled(space, name, step, defined.get(step), seconds)

        if steps:
            by_key = {step.key: stored for stored, (_, step) in defined.items()}
            wanted = (reported.find(space, by_key.get(step) or step, name)[1] for step in steps)
            rows = [one(step) for step in dict.fromkeys(wanted)]
        else:
            open_to_it = {
                n for n, (_, s) in defined.items() if not (s.mirror_of or s.automatic_shard)
            }
            whole = _unsharded(space, name, seconds or 0, is_defined=bool(found))
            rows = [one(step) for step in whole if not found or step in open_to_it]
            rows = sorted((r for r in rows if r.own.gains), key=lambda row: -max(row.own.before))
        return EnrollResult(rows, lookup.records_of(space, name), bool(found))


def _read(source: str | Path, devices: str | Path | None, repository: str | Path) -> Definition:
    return read(source, Devices.load(Path(devices) if devices else None), Path(repository))


def _forecast(
    space: Workspace, definition: Definition, pipeline: str | None, on_trunk: bool
) -> Forecast | None:
    records = lookup.priced_by(space, list(definition.jobs.values()), pipeline)
    return Forecast(definition, records, on_trunk, {}) if records else None


def _shared_pipeline(space: Workspace, steps: Iterable[str], pipeline: str | None) -> str:
    """The pipeline that was named, else that of the first step that only one pipeline has."""
    misses = []
    for step in () if pipeline else steps:
        try:
            return reported.find(space, step, None)[0]
        except ExplorerError as miss:
            misses.append(miss)
    if misses:
        raise misses[0]
    return space.pipeline(pipeline)


def _unsharded(
    space: Workspace, pipeline: str, least_seconds: float, is_defined: bool
) -> list[str]:
    """The steps that run as one job today, mirrors apart."""
    fleet = space.fleet(pipeline)
    lately = current_from(run for run in space.history(pipeline).runs if run.trunk)
    return [
        today.step
        for today in map(fleet.today, fleet.profiles)
        if today.shards == 1
        and today.wall_seconds > least_seconds
        and (is_defined or not today.step.startswith(MIRROR_PREFIX))
        and (is_defined or today.runs[-1].place >= lately)
    ]
