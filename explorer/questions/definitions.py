"""What the questions about definitions need of a workspace."""

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from explorer.core.errors import ExplorerError
from explorer.core.scenario import Scenario
from explorer.definitions.changes import numbered_by_build, told_apart
from explorer.definitions.definition import DefinedStep, Definition
from explorer.definitions.from_history import completed
from explorer.definitions.records import Records, stored_name
from explorer.definitions.trigger import PULL_REQUEST, TRUNKS, Trigger
from explorer.providers import reading
from explorer.questions.predictors import predictor_of
from explorer.questions.workspace import Workspace
from explorer.store import catalog

MAX_CHANGED = 50_000
RIVALS = 3  # the pipelines whose queues are compared, of those with the most steps in common


class Outline(NamedTuple):
    """What can be asked of a definition."""

    events: list[str]  # that start its workflows, the most usual first
    can_enroll: bool


def outline(name: str) -> Outline:
    definition = reading.read(name)
    triggers = [each for workflow in definition.pipelines.values() for each in workflow.triggers]
    events = dict.fromkeys(each.kind for each in sorted(triggers, key=Trigger.rank))
    return Outline(list(events), definition.dialect.has_automatic_sharding)


def defines(space: Workspace, name: str, pipeline: str) -> bool:
    """Whether a definition has any of the pipeline's steps."""
    return any(stored_name(space.step_index(), pipeline, s) for s in _jobs([reading.read(name)]))


def nearby() -> tuple[str, str] | None:
    """The last commit and the working folder of the repository that the app was started in."""
    return reading.nearby()


def _changed_files(given: str | Iterable[str | Path]) -> tuple[str, ...]:
    """Paths as git has them, from a list or from lines of text."""
    lines = [line.strip() for each in _texts(given) for line in each.splitlines()]
    files = [line.replace("\\", "/") for line in lines if line]
    if len(files) > MAX_CHANGED:
        raise ExplorerError(f"Give at most {MAX_CHANGED:,} changed files; got {len(files):,}.")
    # A folder keeps its slash, which a run-all pattern may need.
    paths = (posixpath.normpath(file) + ("/" if file.endswith("/") else "") for file in files)
    return tuple(dict.fromkeys(paths))


def _keys_of(definitions: Sequence[Definition], names: str | Iterable[str]) -> tuple[str, ...]:
    """The keys that `names` mean. Each must be a step of at least one of the definitions."""
    keys: list[str] = []
    for name in _texts(names):
        found = [step for definition in definitions for step in definition.find(name)]
        if not found:
            definitions[-1].index.require(name)
        keys += [step.key for step in found]
    return tuple(dict.fromkeys(keys))


def trigger_of(
    definitions: Sequence[Definition],
    records: Records | None,
    changed: str | Iterable[str | Path] = (),
    nightly: bool = False,
    only: str | Iterable[str] = (),
    run_all: bool = False,
    branch: str | None = None,
    event: str | None = None,
) -> Trigger:
    """With no event, branch or night named, workflows get the most usual event that starts one."""
    kind, _, activity = (event or "").strip().lower().partition(":")
    if event and not re.fullmatch(r"\w{1,40}", kind):
        raise ExplorerError(f"The event is a word such as pull_request or push; got {event!r:.60}.")
    kind = PULL_REQUEST if kind == "pull_request_target" else kind
    if nightly and kind not in ("", "schedule"):
        raise ExplorerError(f"A nightly build's event is schedule, not {kind}. Give one of them.")
    keys = _keys_of(definitions, only)
    is_nightly = nightly or kind == "schedule"
    trigger = Trigger(
        _changed_files(changed), is_nightly, keys, run_all, branch or None, kind, activity
    )
    pipelines = {name: each for side in definitions for name, each in side.pipelines.items()}
    trigger = replace(trigger, default_branch=records.default_branch if records else None)
    if not pipelines:
        trunk = branch or trigger.default_branch or TRUNKS[0]
        return replace(trigger, branch=trunk) if kind and trigger.on_trunk else trigger
    if kind or nightly or branch:
        return replace(trigger, event=trigger.kind)
    named = {side.jobs[key].workflow for side in definitions for key in keys if key in side.jobs}
    examples = (each for name in named or pipelines for each in pipelines[name].triggers)
    usual = min(examples, key=Trigger.rank, default=Trigger(event=PULL_REQUEST))
    given = replace(usual, changed=trigger.changed, only=keys, run_all=run_all)
    return replace(given, default_branch=trigger.default_branch)


def _texts(given: str | Iterable[str | Path]) -> list[str]:
    return [given] if isinstance(given, str) else [str(each) for each in given]


def pipeline_of(space: Workspace, steps: Sequence[DefinedStep], wanted: str | None) -> str | None:
    """The one that was named, else the one that has run the most of `steps` on their queues."""
    if wanted is not None:
        return space.pipeline(wanted)
    known: dict[str, list[tuple[str, DefinedStep]]] = {}
    for pipeline in space.pipeline_names():
        index = space.step_index()
        for step in steps:
            if name := stored_name(index, pipeline, step):
                known.setdefault(pipeline, []).append((name, step))
    rivals = sorted(known, key=lambda pipeline: -len(known[pipeline]))[:RIVALS]

    def on_own_queue(pipeline: str) -> int:
        profiles = space.model(pipeline).profiles
        return sum(step.queue in profiles.get(name, ()) for name, step in known[pipeline])

    return max(rivals, key=on_own_queue, default=None)


def with_history(
    space: Workspace, definitions: Sequence[Definition], wanted: str | None
) -> tuple[list[Definition], Records | None]:
    """The definitions with what only a run can tell filled in, and the store's records of them."""
    # They are slow to import, and the app may need none.
    from explorer.questions.defined import by_workflow, defined_by
    from explorer.questions.forecasts import history_of

    found = list(definitions)
    if any(definition.pipelines for definition in found):
        pipelines = by_workflow(space, found, wanted)
        if apart := _kept_apart(space, found, pipelines):
            found = [each.dialect.read(replace(each.source, unsharded=apart)) for each in found]
        found = completed(
            found, lambda name: space.history(pipelines[name]) if name in pipelines else None
        )
    else:
        pipeline = pipeline_of(space, _jobs(found), wanted)
        pipelines = {"": pipeline} if pipeline else {}
    found[0] = numbered_by_build(found[0], partial(_runs, space, pipelines))
    found[1:] = [told_apart(found[0], new, partial(_runs, space, pipelines)) for new in found[1:]]
    if not pipelines:
        return found, None
    default_branch = space.ask(catalog.default_branch, tuple(pipelines.values()))
    defined = cache(lambda pipeline: defined_by(space, Scenario(pipeline=pipeline), found))
    return found, Records(
        found,
        pipelines,
        predictors=cache(partial(predictor_of, space)),
        runs=lambda pipeline: space.history(pipeline).runs,
        defined=defined,
        histories=cache(lambda pipeline: history_of(space, pipeline, defined=defined(pipeline))),
        index=space.step_index(),
        default_branch=default_branch,
    )


def _runs(space: Workspace, pipelines: Mapping[str, str], step: DefinedStep) -> bool:
    """Whether its name has lately run on its queue."""
    from explorer.questions.forecasts import history_of

    pipeline = pipelines.get(step.workflow)
    if not pipeline or not space.step_index().has_jobs(pipeline, step.name):
        return False
    today = history_of(space, pipeline).today
    return any(runs.queue == step.queue for runs in today.every([step.name]))


def _kept_apart(
    space: Workspace, definitions: Sequence[Definition], pipelines: Mapping[str, str]
) -> set[str]:
    """The steps whose shards the store has as steps, as from a table with no `shard` column."""
    return {
        step.name
        for step in _jobs(definitions)
        if step.shards > 1 and (pipeline := pipelines.get(step.workflow))
        if not space.step_index().has_jobs(pipeline, step.name)
        if any(space.step_index().has_jobs(pipeline, name) for name in step.job_names)
    }


def _jobs(definitions: Sequence[Definition]) -> list[DefinedStep]:
    return [step for definition in definitions for step in definition.jobs.values()]
