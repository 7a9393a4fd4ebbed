"""GitHub Actions: one workflow file, or all of a repository's."""

import posixpath
from collections import Counter
from collections.abc import Sequence

from explorer.core.errors import ExplorerError
from explorer.definitions.definition import DefinedPipeline, DefinedStep, Definition
from explorer.definitions.dialect import DefinitionSource, Dialect, SelectionRules
from explorer.definitions.patching.draft import Draft
from explorer.definitions.patching.edits import Edit
from explorer.definitions.trigger import TRUNKS
from explorer.providers.github.workflows import patch
from explorer.providers.github.workflows.defined_steps import steps_of
from explorer.providers.github.workflows.rules import WorkflowRules, WorkflowRuns
from explorer.providers.github.workflows.workflow import HOME, Workflow, WorkflowReader

MAX_JOBS = 50_000  # of all workflows together


class WorkflowDialect:
    home = HOME
    entries: Sequence[str] = (f"{HOME}/",)
    required = "`jobs`"
    needs_trigger = False
    has_automatic_sharding = False

    def recognises(self, source: DefinitionSource) -> bool:
        return any(map(WorkflowReader(source).is_workflow, _files(source)))

    def read(self, source: DefinitionSource) -> Definition:
        reader = WorkflowReader(source)
        workflows = []
        for path in _files(source):
            if reader.is_workflow(path):
                workflows.append(reader.read(path))
            else:
                reader.warnings.append(f"{source.tree.name(path)} has no jobs, so it is left out.")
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
            pipelines[name] = DefinedPipeline(
                (f"{HOME}/{file}", file, workflow.name, stem),
                tuple(runs.triggers),
                workflow.events.scheduled_a_month(),
                workflow.events.path_patterns,
            )
            steps += steps_of(runs, name, f"{name}/" if name else "")
            if len(steps) > MAX_JOBS:
                cause = f"more than {MAX_JOBS:,} jobs in all, which is the limit"
                raise ExplorerError(f"{source.tree.name(workflow.path)}: {cause}.")
        return Definition.linked(source, self, steps, None, reader.warnings, pipelines)

    def rules(self, definition: Definition) -> SelectionRules:
        return WorkflowRules(definition)

    def job_name(self, step: DefinedStep) -> str:
        return step.name

    def patch(self, draft: Draft, edit: Edit) -> None:
        patch.patch(draft, edit)

    def snippet(self, step: DefinedStep, edit: Edit) -> str:
        return patch.snippet(step, edit)


DIALECT: Dialect = WorkflowDialect()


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
