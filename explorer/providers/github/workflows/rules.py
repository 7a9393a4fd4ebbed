"""Which of a repository's jobs a trigger runs."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from explorer.definitions.definition import Definition
from explorer.definitions.dialect import Verdict
from explorer.definitions.trigger import Trigger
from explorer.providers.github.workflows.events import Event
from explorer.providers.github.workflows.runs import RUNS, Expander, JobRun
from explorer.providers.github.workflows.values import Partial
from explorer.providers.github.workflows.workflow import Workflow

_NOT_IN_MATRIX = Verdict(False, "not in the matrix for this trigger")


@dataclass(eq=False)
class WorkflowRuns:
    """The jobs of one workflow under each trigger."""

    workflow: Workflow
    default_branch: str  # unless a trigger knows better
    _expander: Expander = field(default_factory=Expander)
    _runs: dict[tuple[str | None, ...], dict[str, JobRun]] = field(default_factory=dict)

    @cached_property
    def triggers(self) -> list[Trigger]:
        return self.workflow.events.triggers(self.default_branch)

    @cached_property
    def github(self) -> Partial:
        """What the `github` context holds under any trigger."""
        return Partial(self.workflow.repository, workflow=self.workflow.name)

    def under(self, trigger: Trigger) -> dict[str, JobRun] | str:
        """Its jobs by id, or why the trigger does not start it."""
        default_branch = trigger.default_branch or self.default_branch
        event = self.workflow.events.started_by(trigger, default_branch)
        if isinstance(event, str):
            return event
        key = event.name, trigger.branch, trigger.activity, default_branch
        if key not in self._runs:
            self._runs[key] = self._expand(event, trigger, default_branch)
        return self._runs[key]

    def under_any(self) -> dict[str, JobRun]:
        """Its jobs with all that a trigger would tell left unknown."""
        runs = self._expander.runs(self.workflow, Partial(github=self.github), RUNS)
        return {run.id: run for run in runs}

    def _expand(self, event: Event, trigger: Trigger, default_branch: str) -> dict[str, JobRun]:
        github = Partial(self.github | event.context(trigger, default_branch))
        context = Partial(github=github, inputs=dict(event.inputs))
        start = Verdict(True, f"on {event.name}")
        return {run.id: run for run in self._expander.runs(self.workflow, context, start)}


@dataclass(frozen=True, eq=False)
class JobCondition:
    """A step's one condition: that its workflow starts, has this cell, and does not skip it."""

    runs: WorkflowRuns
    shards: Mapping[str, str]  # the name of each, by its id
    other_shards: Collection[str]  # the ids of those that it has only under other triggers
    written: tuple[str, ...]  # the `on` and each `if`

    @property
    def ids(self) -> tuple[str, ...]:
        return tuple(self.shards)

    def __str__(self) -> str:
        return "\n".join(self.written)

    def holds(self, trigger: Trigger) -> bool | None:
        verdict = self.verdict(self.runs.under(trigger))
        return verdict.runs if verdict.is_certain else None

    def example_paths(self) -> Iterator[str]:
        return iter(self.runs.workflow.events.path_patterns)

    def verdict(self, jobs: dict[str, JobRun] | str) -> Verdict:
        if isinstance(jobs, str):
            return Verdict(False, jobs)
        is_there = all(key in jobs and jobs[key].name == name for key, name in self.shards.items())
        if not is_there or any(each in jobs for each in self.other_shards):
            return _NOT_IN_MATRIX
        return jobs[self.ids[0]].verdict


class WorkflowRules:
    mirror_paths: Sequence[str] = ()

    def __init__(self, definition: Definition) -> None:
        self._conditions: dict[WorkflowRuns, dict[str, JobCondition]] = {}
        for key, step in definition.jobs.items():
            [condition] = step.conditions
            assert isinstance(condition, JobCondition)
            self._conditions.setdefault(condition.runs, {})[key] = condition
        self._known: dict[tuple[WorkflowRuns, Trigger | str], dict[str, Verdict]] = {}

    def verdicts(self, trigger: Trigger) -> dict[str, Verdict]:
        found: dict[str, Verdict] = {}
        # The changed files decide whether a workflow starts, and nothing within it.
        any_change = replace(trigger, changed=())
        for runs, conditions in self._conditions.items():
            jobs = runs.under(trigger)
            case = runs, jobs if isinstance(jobs, str) else any_change
            if case not in self._known:
                self._known[case] = {key: each.verdict(jobs) for key, each in conditions.items()}
            found |= self._known[case]
        return found

    def runs_all(self, file: str) -> bool:
        return False

    def run_all_paths(self) -> Iterable[str]:
        return ()
