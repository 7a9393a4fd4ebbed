"""What a definition says of a stored pipeline's today. Every question that has one asks here."""

import math
from collections import ChainMap
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import islice
from statistics import median_low

from explorer.core.groups import grouped
from explorer.core.scenario import Scenario
from explorer.definitions.absence import absences, possible_makers
from explorer.definitions.definition import DefinedStep, Definition
from explorer.definitions.from_history import is_named_by
from explorer.definitions.gates import Traffic
from explorer.definitions.records import stored_names
from explorer.definitions.unseen import Unseen
from explorer.model.forecast.month import Cap
from explorer.model.forecast.observed import Defined
from explorer.model.step.model import ByQueue
from explorer.questions.forecasts import history_for
from explorer.questions.workspace import Workspace
from explorer.store import catalog, synced, traffic


def by_workflow(
    space: Workspace, definitions: Sequence[Definition], wanted: str | None
) -> dict[str, str]:
    """Each workflow's pipeline: the one synced from its file, or with its name, or with its jobs.

    The one that fits best comes first. Others share its pipeline only if that has builds which
    they alone start. A `wanted` pipeline goes to some workflow, however ill it fits.
    """
    known = space.pipeline_names() if wanted is None else [space.pipeline(wanted)]
    if not known:
        return {}
    stored = {name: set(space.step_index().steps(name, with_jobs=True)) for name in known}
    files = {name: path for (_, path), name in space.ask(synced.definition_pipelines).items()}
    steps = grouped((step.workflow, step) for side in definitions for step in side.jobs.values())
    defined = grouped(each for side in definitions for each in side.pipelines.items())
    fits, starts = [], {}
    for workflow, own in steps.items():
        names = {name for each in defined.get(workflow, ()) for name in each.names}
        starts[workflow] = {on for side in definitions for on in side.occasions([workflow])}
        labels, unnamed = {step.name for step in own}, [s for s in own if s.name_patterns]
        has_own = not names.isdisjoint(space.pipeline_names())
        for pipeline, theirs in stored.items():
            common = len({s.name for s in own if not theirs.isdisjoint((s.name, *s.job_names))})
            is_file = files.get(pipeline) in names
            is_named = is_file or pipeline in names
            if is_named or len(steps) == 1:
                common += sum(any(is_named_by(step, name) for name in theirs) for step in unnamed)
            # Any two workflows may have a job called `build`.
            is_alike = pipeline not in files and 2 * common >= min(len(labels), len(theirs))
            if wanted is not None or (common and (is_named or is_alike)):
                may_share = bool(common) and is_alike and (is_named or not has_own)
                fits.append(((is_file, is_named, common), workflow, pipeline, may_share))
    found: dict[str, str] = {}
    for _, workflow, pipeline, may_share in sorted(fits, key=lambda fit: fit[0], reverse=True):
        others = [starts[other] for other in found if found[other] == pipeline]
        own_starts = starts[workflow] - {"workflow_dispatch"}
        if not others or (
            may_share
            and all(map(own_starts.isdisjoint, others))
            and any(map(Traffic.of(space.history(pipeline).runs).has, own_starts))
        ):
            found.setdefault(workflow, pipeline)
    return found


def defined_by(
    space: Workspace, scenario: Scenario, definitions: Sequence[Definition]
) -> Defined | None:
    """What the first definition says of the scenario's builds. None if it has none of their steps.

    A step that a later definition has is not gone: that edit may have been merged already.
    """
    index, pipeline = space.step_index(), str(scenario.pipeline)
    own = set(islice(by_workflow(space, definitions[:1], pipeline), 1))
    foreign, is_whole = _scope(space, pipeline, definitions[0], own)
    definition, *edited = (each.part(each.pipelines.keys() - foreign) for each in definitions)
    every = stored_names(index, pipeline, definition.jobs.values())
    later = ChainMap(*(stored_names(index, pipeline, each.jobs.values()) for each in edited))
    # Another of its workflows may have made a step too, if it has a job that may be called so.
    candidates = {s: n for s, n in every.items() if n or s.workflow in own or s.name_patterns}
    names = {step: name for step, name in candidates.items() if name}
    if not names:
        return None

    profiles = space.model(pipeline).profiles
    unnamed = set(index.steps(pipeline, with_jobs=True) if is_whole else ()) - set(later.values())
    judged = sorted({*names.values(), *_lately_on_trunk(profiles, unnamed, names.values())})
    makers = {name: possible_makers(name, profiles.get(name, ()), candidates) for name in judged}
    listed = space.ask(traffic.listing, traffic.Choice(pipeline))
    absent, filtered = (tuple(each.items()) for each in absences(definition, makers, listed))
    gone = tuple(name for name, steps in makers.items() if not steps)

    names = {s: s.name for s in candidates if s.cell and not s.name_patterns} | names
    taken = {name for step, name in names.items() if step.workflow in own}
    linked = {s: name for s, name in names.items() if s.workflow in own or name not in taken}
    links = _links(definition, linked)
    today = history_for(space, scenario, links).today
    unseen = Unseen(
        definition,
        today,
        names,
        unnamed={runs.step for runs in today.every()} - {*names.values(), *gone},
        queues=space.all_queues(),
        default_branch=space.ask(catalog.default_branch, (pipeline,)),
    )
    changes = tuple(unseen.changes())
    # In order, so that the longest holds where several steps have one name.
    timeouts = tuple(sorted((n, s.timeout_seconds) for s, n in linked.items() if s.timeout_seconds))
    return links._replace(
        absent=absent, filtered=filtered, timeouts=timeouts, gone=gone, changes=changes
    )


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
