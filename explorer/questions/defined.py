"""What a definition says of a stored pipeline's today. Every question that has one asks here."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from statistics import median_low

from explorer.core.errors import ExplorerError
from explorer.core.groups import grouped
from explorer.definitions.absence import absences, possible_makers
from explorer.definitions.definition import DefinedStep, Definition
from explorer.definitions.from_history import is_named_by
from explorer.definitions.records import stored_name
from explorer.model.forecast.month import Cap
from explorer.model.forecast.observed import Defined
from explorer.model.step.model import ByQueue
from explorer.questions.workspace import Workspace
from explorer.store import synced, traffic


def by_workflow(
    space: Workspace, definitions: Sequence[Definition], wanted: str | None
) -> dict[str, str]:
    """Each workflow's pipeline: the one synced from its file, or with its name, or with its jobs.

    A `wanted` pipeline goes to the workflow that fits it best, and the others get none.
    """
    known = space.pipeline_names() if wanted is None else [space.pipeline(wanted)]
    if not known:
        return {}
    stored = {name: set(space.step_index().steps(name, with_jobs=True)) for name in known}
    files = {name: path for (_, path), name in space.ask(synced.definition_pipelines).items()}
    steps = grouped((step.workflow, step) for side in definitions for step in side.jobs.values())
    defined = grouped(each for side in definitions for each in side.pipelines.items())
    fits = []
    for workflow, own in steps.items():
        names = {name for each in defined.get(workflow, ()) for name in each.names}
        labels, unnamed = {step.name for step in own}, [s for s in own if s.name_patterns]
        for pipeline, theirs in stored.items():
            common, is_file = len(labels & theirs), files.get(pipeline) in names
            is_named = is_file or pipeline in names
            if is_named or len(steps) == 1:
                common += sum(any(is_named_by(step, name) for name in theirs) for step in unnamed)
            # Any two workflows may have a job called `build`.
            is_alike = pipeline not in files and 2 * common >= min(len(labels), len(theirs))
            if wanted is not None or (common and (is_named or is_alike)):
                fits.append(((is_file, is_named, common), workflow, pipeline))
    found: dict[str, str] = {}
    for _, workflow, pipeline in sorted(fits, key=lambda fit: fit[0], reverse=True):
        if workflow not in found and pipeline not in found.values():
            found[workflow] = pipeline
    return found


def defined_by(
    space: Workspace, pipeline: str, definition: Definition, edited: Sequence[Definition] = ()
) -> Defined:
    """What the pipeline's steps wait for, their caps, and what does not run.

    A step that an `edited` definition has is not gone: that edit may have been merged already.
    """
    index, own = space.step_index(), set(by_workflow(space, [definition], pipeline))
    foreign, is_whole = _scope(space, pipeline, definition, own)
    definition = definition.part(definition.pipelines.keys() - foreign)
    every = {step: stored_name(index, pipeline, step) for step in definition.jobs.values()}
    stored = _of_pipeline(every, own)
    names = {step: name for step, name in stored.items() if name}
    if not names:
        raise ExplorerError(f"The definition has none of the steps of pipeline {pipeline}.")
    unnamed: set[str] = set()
    if is_whole:
        later = (s for each in edited for s in each.jobs.values() if s.workflow not in foreign)
        unnamed = set(index.steps(pipeline, with_jobs=True))
        unnamed -= {stored_name(index, pipeline, step) for step in later}
    profiles = space.model(pipeline).profiles
    unnamed = _lately_on_trunk(profiles, unnamed, names.values())
    # A namesake in another of its workflows may have made the step too.
    candidates = {step: name for step, name in every.items() if name} | stored
    makers = {
        name: possible_makers(name, profiles.get(name, ()), candidates)
        for name in sorted(unnamed.union(names.values()))
    }
    absent = absences(definition, makers, space.ask(traffic.listing, traffic.Choice(pipeline)))
    gone = tuple(name for name, steps in makers.items() if not steps)
    return _links(definition, names)._replace(absent=tuple(absent.items()), gone=gone)


def _lately_on_trunk(
    profiles: Mapping[str, ByQueue], steps: Iterable[str], defined: Iterable[str]
) -> set[str]:
    """Those that the default branch ran as lately as most of the `defined` ones.

    Any other comes from another branch's definition, such as a release's, and is still paid for.
    """

    def last(step: str) -> float:
        positions = (each.last_on_trunk for each in profiles.get(step, {}).values())
        return max((each for each in positions if each is not None), default=-math.inf)

    usual = [position for position in map(last, defined) if position > -math.inf]
    return {step for step in steps if usual and last(step) >= median_low(usual)}


def _scope(
    space: Workspace, pipeline: str, definition: Definition, own: set[str]
) -> tuple[set[str], bool]:
    """The workflows that are not the pipeline's, and whether the rest must have all its jobs.

    Without workflows, a step may always come from the service's own settings, or from an upload.
    """
    synced_from = space.ask(synced.definition_pipelines).items()
    files = [path for (_, path), name in synced_from if name == pipeline]
    if own & _named_for(definition, files):
        return definition.pipelines.keys() - own, True
    named = _named_for(definition, [pipeline])
    foreign = _named_for(definition, space.pipeline_names()) - named - own
    is_folder = bool(definition.pipelines) and "" not in definition.pipelines
    is_whole = bool(own & named) or (is_folder and not files)
    return foreign, is_whole and not definition.broken


def _named_for(definition: Definition, names: Collection[str]) -> set[str]:
    workflows = definition.pipelines.items()
    return {key for key, workflow in workflows if any(name in names for name in workflow.names)}


def _of_pipeline(
    names: Mapping[DefinedStep, str | None], own: set[str]
) -> dict[DefinedStep, str | None]:
    """The `own` workflow's jobs, and others that the pipeline may hold too."""
    found = {step: name for step, name in names.items() if step.workflow in own}
    taken = set(found.values())  # any two workflows may have a job called `build`
    for step, name in names.items():
        if (name and name not in taken) or (step.name_patterns and not name):
            found[step] = name
    return found


def _links(definition: Definition, names: Mapping[DefinedStep, str]) -> Defined:
    """What each step waits for, through waits and blocks, and their caps."""
    needs: dict[str, tuple[str, ...]] = {}
    caps: dict[str, Cap] = {}
    for step, waits in definition.nearest_needs(names):
        needs[names[step]] = tuple(sorted(waits))
        if step.concurrency:
            group = step.concurrency_group or step.key
            steps = caps[group].steps if group in caps else ()
            caps[group] = Cap((*steps, names[step]), step.concurrency)
    return Defined(tuple(needs.items()), tuple(caps.values()))
