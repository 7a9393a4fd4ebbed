"""GitHub Actions: one workflow file, or all of a repository's, and the ways to edit them."""

import posixpath
from collections import Counter
from collections.abc import Sequence

from explorer.core.errors import ExplorerError
from explorer.definitions.definition import DefinedPipeline, DefinedStep, Definition, linked
from explorer.definitions.dialect import DefinitionSource, Dialect
from explorer.definitions.patching.draft import Patcher, Way
from explorer.definitions.patching.edits import Key
from explorer.definitions.trigger import TRUNKS
from explorer.providers.github.workflows import behaviour
from explorer.providers.github.workflows.defined_steps import steps_of
from explorer.providers.github.workflows.patching import gates, jobs, shards
from explorer.providers.github.workflows.rules import WorkflowRules
from explorer.providers.github.workflows.runs import WorkflowRuns
from explorer.providers.github.workflows.workflow import HOME, Workflow, WorkflowReader

MAX_JOBS = 50_000  # of all workflows together

_WAYS: dict[Key | None, list[Way]] = {
    "shards": [shards.set_shards],
    "workers": [shards.set_workers],
    "queue": [jobs.relabel_job, jobs.relabel_cells, jobs.set_runs_on],
    "timeout": [jobs.set_timeout],
    "max_parallel": [jobs.set_max_parallel],
    "needs": [jobs.set_needs],
    "remove": [jobs.remove],
    "add": [jobs.add],
    "merge": [jobs.merge],
    "build_once": [jobs.build_once],
    "remove_on": [gates.remove_on],
    "cancel_superseded": [gates.cancel_on_any_branch, gates.cancel_on_pull_requests],
    "skip_duplicates": [gates.skip_duplicates],
    "skip_drafts": [gates.skip_drafts],
    "paths": [gates.set_paths],
    "only_on": [gates.only_on],
}

_PATCHER = Patcher(
    lambda edit: _WAYS[edit.key],
    lambda step, _: behaviour.of_step(step),
    behaviour.outside_downloads,
)


def _recognises(source: DefinitionSource) -> bool:
    try:
        return any(map(WorkflowReader(source).is_workflow, _files(source)))
    except ExplorerError:
        return True


def _read(source: DefinitionSource) -> Definition:
    """GitHub runs each file alone, so a broken one is left out while any other is sound."""
    reader, broken = WorkflowReader(source), dict[str, str]()
    workflows = []
    for path in _files(source):
        try:
            if reader.is_workflow(path):
                workflows.append(reader.read(path))
            else:
                file = source.tree.name(path)
                reader.warnings.append(f"{file} has no jobs, so it is left out.")
        except ExplorerError as error:
            broken[path] = str(error)
    called = {path for workflow in workflows for path in workflow.calls}
    default_branch = _default_branch(workflows)
    steps: list[DefinedStep] = []
    pipelines: dict[str, DefinedPipeline] = {}
    for workflow in workflows:
        if workflow.path in called and set(workflow.events) == {"workflow_call"}:
            continue
        runs = WorkflowRuns(workflow, default_branch)
        file = posixpath.basename(workflow.path)
        stem = posixpath.splitext(file)[0]
        # Two copies of one file are compared job by job, whatever they are called.
        name = "" if workflow.path == source.start else file if stem in pipelines else stem
        try:
            steps += steps_of(runs, name, source.unsharded)
        except ExplorerError as error:
            broken[workflow.path] = str(error)
            continue
        pipelines[name] = DefinedPipeline(
            (f"{HOME}/{file}", file, workflow.name, stem),
            tuple(runs.triggers),
            workflow.events.scheduled_a_month(),
            workflow.path_patterns,
        )
        if len(steps) > MAX_JOBS:
            cause = f"more than {MAX_JOBS:,} jobs in all, which is the limit"
            raise ExplorerError(f"{source.tree.name(workflow.path)}: {cause}.")
    starts = (trigger.kind for each in pipelines.values() for trigger in each.triggers)
    if broken and not set(starts) - {"workflow_call"}:
        raise ExplorerError(next(iter(broken.values())))
    warnings = [f"{error} That workflow is left out." for error in dict.fromkeys(broken.values())]
    warnings += reader.warnings
    return Definition(source, DIALECT, linked(steps), warnings, pipelines=pipelines, broken=broken)


def _files(source: DefinitionSource) -> list[str]:
    """The file that was named, or those of the folder of workflows at or below what was."""
    if source.tree.has(source.start):
        return [source.start]
    for below in (HOME, "workflows", ""):
        folder = posixpath.join(source.start, below).rstrip("/")
        files = [path for path in source.tree.within(folder) if path.endswith((".yml", ".yaml"))]
        if files:
            return files
    return []


def _default_branch(workflows: Sequence[Workflow]) -> str:
    """`main` or `master` if a filter names one, or else the branch that most of them name."""
    named = Counter(
        branch
        for workflow in workflows
        for event in workflow.events.values()
        for branch in event.filters.get("branches", ())
        if not set(branch) & set("*?+[!")
    )
    likely = [branch for branch, _ in named.most_common()]
    trunks = [branch for branch in likely if branch in TRUNKS]
    return (trunks or likely or TRUNKS)[0]


DIALECT = Dialect(
    HOME, [f"{HOME}/"], "`jobs`", _recognises, _read, WorkflowRules, _PATCHER, step_word="job"
)
