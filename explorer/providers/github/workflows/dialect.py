"""GitHub Actions: one workflow file, or all of a repository's."""

import posixpath
from collections import Counter
from collections.abc import Sequence

from explorer.core.errors import ExplorerError
from explorer.definitions.definition import DefinedPipeline, DefinedStep, Definition, linked
from explorer.definitions.dialect import DefinitionSource, Dialect
from explorer.definitions.trigger import TRUNKS
from explorer.providers.github.workflows.defined_steps import steps_of
from explorer.providers.github.workflows.patching.patcher import PATCHER
from explorer.providers.github.workflows.rules import WorkflowRules
from explorer.providers.github.workflows.runs import WorkflowRuns
from explorer.providers.github.workflows.workflow import HOME, Workflow, WorkflowReader

MAX_JOBS = 50_000  # of all workflows together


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
        if workflow.path in called and set(workflow.events.by_name) == {"workflow_call"}:
            continue
        runs = WorkflowRuns(workflow, default_branch)
        file = posixpath.basename(workflow.path)
        stem = posixpath.splitext(file)[0]
        # Two copies of one file are compared job by job, whatever they are called.
        name = "" if workflow.path == source.start else file if stem in pipelines else stem
        try:
            steps += steps_of(runs, name)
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
        for event in workflow.events.by_name.values()
        for branch in event.filters.get("branches", ())
        if not set(branch) & set("*?+[!")
    )
    likely = [branch for branch, _ in named.most_common()]
    return next((branch for branch in likely if branch in TRUNKS), [*likely, TRUNKS[0]][0])


DIALECT = Dialect(HOME, [f"{HOME}/"], "`jobs`", _recognises, _read, WorkflowRules, PATCHER)
