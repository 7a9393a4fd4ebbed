"""What the questions about definitions need of a workspace."""

import posixpath
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from explorer.core.errors import ExplorerError
from explorer.core.names import MIRROR_PREFIX
from explorer.definitions import enrollment
from explorer.definitions.conditions import Trigger
from explorer.definitions.definition import DefinedStep, Definition
from explorer.definitions.eligibility import obstacle
from explorer.definitions.enrollment import Enrollment, Planning
from explorer.definitions.pricing import Forecast
from explorer.definitions.records import Names, Records, Timed
from explorer.definitions.trees import Revision
from explorer.providers.reading import has_definition, read
from explorer.providers.vllm.devices import Devices
from explorer.questions import suites, workloads
from explorer.questions.workspace import Workspace

MAX_CHANGED = 50_000
RIVALS = 3  # the pipelines whose queues are compared, of those with the most steps in common


def texts(given: str | Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else [str(each) for each in given]


def trigger_of(
    definitions: Sequence[Definition],
    changed: str | Iterable[str],
    only: str | Iterable[str],
    nightly: bool,
    run_all: bool,
    branch: str | None,
) -> Trigger:
    files = [line.strip() for each in texts(changed) for line in each.splitlines() if line.strip()]
    if len(files) > MAX_CHANGED:
        raise ExplorerError(f"Give at most {MAX_CHANGED:,} changed files; got {len(files):,}.")
    # A folder keeps its slash, which a run-all pattern may need.
    paths = (posixpath.normpath(f.replace("\\", "/")) + "/" * f.endswith("/") for f in files)
    keys = (key for wanted in texts(only) for key in _keys(definitions, wanted))
    return Trigger(
        tuple(dict.fromkeys(paths)), nightly, tuple(dict.fromkeys(keys)), run_all, branch or None
    )


def _keys(definitions: Sequence[Definition], wanted: str) -> list[str]:
    found, misses = [], []
    for definition in definitions:
        try:
            found += [step.key for step in definition.find(wanted)]
        except ExplorerError as miss:
            misses.append(miss)
    if not found:
        raise misses[-1]
    return found


def pipeline_of(space: Workspace, steps: Sequence[DefinedStep], wanted: str | None) -> str | None:
    """The one that was named, else the one that has run the most of `steps` on their queues."""
    if wanted is not None:
        return space.pipeline(wanted)
    found = {
        pipeline: [(name, step) for step in steps if (name := names.of(step))]
        for pipeline in space.pipelines()["pipeline"]
        for names in [Names(space.step_names(pipeline))]
    }
    rivals = sorted(filter(found.get, found), key=lambda pipeline: -len(found[pipeline]))[:RIVALS]

    def on_own_queue(pipeline: str) -> int:
        profiles = space.model(pipeline).profiles
        return sum(step.queue in profiles.get(name, ()) for name, step in found[pipeline])

    return max(rivals, key=on_own_queue, default=None)


def records_of(space: Workspace, pipeline: str) -> Records:
    return Records(
        space.model(pipeline),
        Names(space.step_names(pipeline)),
        space.prices(),
        workloads.waits(space, pipeline),
        lambda step, queue: _timed(space, pipeline, step, queue, None),
    )


def priced_by(space: Workspace, steps: Sequence[DefinedStep], wanted: str | None) -> Records | None:
    """None where the store has no passed run of any of the steps."""
    pipeline = pipeline_of(space, steps, wanted)
    records = records_of(space, pipeline) if pipeline else None
    return records if records and any(map(records.profile, steps)) else None


def _timed(
    space: Workspace, pipeline: str, step: str, queue: str | None, setup: float | None
) -> Timed | None:
    """The step's own timings; for a mirror that has none, its step's, stretched to fit."""
    original = step.removeprefix(MIRROR_PREFIX)
    if suites.suite_of(space, pipeline, step):
        of = suites.subject(space, pipeline, step, queue, setup)
        if of.fit:
            overrides = suites.overrides_for(
                space, pipeline, of.today, splitter="vllm", setup_seconds=setup
            )
            return Timed(of.fit.suite, of.fit.setup.seconds, overrides)
    if original == step or not (theirs := _timed(space, pipeline, original, None, setup)):
        return None
    mirror = suites.subject(space, pipeline, step, queue, setup).today
    own_setup = mirror.setup.seconds if setup is None else setup
    work = suites.subject(space, pipeline, original).today.work_seconds(theirs.setup_seconds)
    return theirs.scaled(mirror.work_seconds(own_setup) / work, own_setup) if work else None


def enrolled(
    space: Workspace,
    pipeline: str,
    step: str,
    defined: tuple[Definition, DefinedStep] | None,
    setup: float | None,
) -> Enrollment:
    """What becomes of a step of the store, which `defined` may tell more about."""
    barred = obstacle(defined[1]) if defined else None

    def planning(name: str) -> Planning:
        of = suites.subject(space, pipeline, name, None, setup)
        if barred:
            return Planning.unchanged(of.today)
        timed = _timed(space, pipeline, name, None, setup)
        return enrollment.planned(of.model, of.today, timed, setup)

    known, mirror = space.step_names(pipeline), None
    names: list[str | None] = [name for name in [MIRROR_PREFIX + step] if name in known]
    if defined:
        mirrors = (each for each in defined[0].jobs.values() if each.mirror_of == defined[1].key)
        names = [Names(known).of(each) for each in mirrors]
    elif not names:  # one with a label of its own is still known by its key
        keys = {f"amd-{key}" for key in known.get(step, ())}
        names = [name for name, others in known.items() if keys.intersection(others)]
    if names and names[0] in space.model(pipeline).profiles:
        with suppress(ExplorerError):  # a setup that was given may not fit the mirror
            mirror = planning(str(names[0]))
    return Enrollment(step, planning(step), mirror, bool(names), barred)


def nearby() -> tuple[str, str] | None:
    """The last commit and the working folder, if the program was started in a repository."""
    if not has_definition(Path()):
        return None
    return "HEAD" if Revision.find(Path(), "HEAD:.buildkite") else ".", "."


def read_definition(
    source: str | Path, devices: str | Path | None, repository: str | Path
) -> Definition:
    return read(source, Devices.load(Path(devices) if devices else None), Path(repository))


def forecast_of(
    space: Workspace, definition: Definition, pipeline: str | None, on_trunk: bool
) -> Forecast | None:
    records = priced_by(space, list(definition.jobs.values()), pipeline)
    return Forecast(definition, records, on_trunk, {}) if records else None
