"""Which of a repository's jobs a trigger runs, and what may yet skip or cancel them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from explorer.core import globs
from explorer.core.groups import grouped
from explorer.definitions.definition import DefinedStep, Definition
from explorer.definitions.dialect import Cancels, Gating, Patterns, SelectionRules, Verdict
from explorer.definitions.trigger import OTHER_BRANCH, PULL_REQUEST, Trigger
from explorer.providers.github.workflows.events import Event
from explorer.providers.github.workflows.expressions import filled, filled_text, read_by
from explorer.providers.github.workflows.runs import JobRun, Jobs, Level, WorkflowRuns
from explorer.providers.github.workflows.values import Partial, truth
from explorer.providers.github.workflows.workflow import Job, concurrency_of

_NOT_IN_MATRIX = Verdict(False, "not in the matrix for this trigger")
_STRONGEST_FIRST: tuple[Cancels, ...] = ("unknown", "duplicates", "superseded", "queues")

# What a build's trigger and changed files decide. Verdicts that read more are for the usual run,
# in which no job fails, and rest on guesses such as the repository's name.
_OF_THE_TRIGGER = globs.compiled(
    "{github.{event_name,ref,ref_name,ref_type,base_ref,event.action,event.pull_request.draft},"
    "needs.*.outputs.*}"
)


@dataclass(eq=False)
class JobCondition:
    """The jobs that a history takes for one step. They are its one condition: that its workflow
    starts, has them, and does not skip them."""

    runs: WorkflowRuns
    name: str
    shards: list[JobRun]  # under the first trigger that has them
    other_shards: Collection[str] = ()  # the ids of those that it has only under other triggers
    queues: dict[str, str] = field(default_factory=dict)  # by event

    def __str__(self) -> str:
        on = map(str, self.runs.workflow.events.values())
        own = (level.job.condition_text for level in self.shards[0].levels)
        return "\n".join([*on, *filter(None, own)])

    def holds(self, trigger: Trigger) -> bool | None:
        verdict = self.verdict(self.runs.under(trigger))
        return verdict.runs if verdict.is_certain else None

    def example_paths(self) -> Mapping[str, str]:
        return self.runs.workflow.path_patterns

    def verdict(self, jobs: Jobs | str) -> Verdict:
        if isinstance(jobs, str):
            return Verdict(False, jobs)
        is_there = all(run.id in jobs and jobs[run.id].name == run.name for run in self.shards)
        if not is_there or any(each in jobs for each in self.other_shards):
            return _NOT_IN_MATRIX
        return jobs[self.shards[0].id].verdict


def job_condition(step: DefinedStep) -> JobCondition:
    [own] = step.conditions
    assert isinstance(own, JobCondition)
    return own


def levels_of(step: DefinedStep) -> tuple[Level, ...]:
    """The jobs that call it and then its own, as its first shard has them."""
    return job_condition(step).shards[0].levels


class WorkflowRules(SelectionRules):
    def __init__(self, definition: Definition) -> None:
        self._definition = definition
        self._conditions = {key: job_condition(step) for key, step in definition.jobs.items()}
        self._keys = grouped((each.runs, key) for key, each in self._conditions.items())
        self._known: dict[tuple[WorkflowRuns, int | str], dict[str, Verdict]] = {}

    def verdicts(self, trigger: Trigger) -> dict[str, Verdict]:
        found: dict[str, Verdict] = {}
        for runs, keys in self._keys.items():
            jobs = runs.under(trigger)
            case = runs, jobs if isinstance(jobs, str) else id(jobs)  # many triggers share one
            if case not in self._known:
                self._known[case] = {key: self._conditions[key].verdict(jobs) for key in keys}
            found |= self._known[case]
        return found

    def foresees(self, key: str, trigger: Trigger) -> bool:
        runs = self._conditions[key].runs
        return key in self._foreseeable or isinstance(runs.started_by(trigger), str)

    @cached_property
    def _foreseeable(self) -> set[str]:
        """The jobs for which the trigger alone decides, as it does for all that they need."""
        found: set[str] = set()
        for key in self._definition.order:
            step = self._definition.steps[key]
            is_plain = all(_is_foreseeable(level.job) for level in levels_of(step))
            if is_plain and found.issuperset(step.needs):
                found.add(key)
        return found

    def gating(self, key: str, trigger: Trigger) -> Gating:
        runs, job = self._conditions[key].runs, self._conditions[key].shards[0].id
        trigger = replace(trigger, default_branch=trigger.default_branch or runs.default_branch)
        event, filters = runs.started_by(trigger), runs.workflow.filters
        assert not isinstance(event, str)

        def runs_if(*matched: Patterns) -> bool:
            return runs.jobs(event, trigger, matched)[job].verdict.runs

        enough = [each for each in filters if runs_if(each)]
        if runs_if():
            paths: Patterns | None = () if enough == filters else None
        else:
            needs_several = runs_if(*(each for each in filters if each not in enough))
            paths = None if needs_several else _union(enough)
        run = runs.jobs(event, trigger, filters)[job]
        found = {
            _cancelling(group, level, event, trigger)
            for level in run.levels
            for group in map(concurrency_of, (level.workflow.fields, level.job.fields))
            if group
        }
        cancels: Cancels = next((each for each in _STRONGEST_FIRST if each in found), "nothing")
        return Gating(event.paths, paths, cancels, run.rests_on | event.narrowing or None)


def _is_foreseeable(job: Job) -> bool:
    if job.condition is None or job.may_be_renamed:
        return False
    return all(map(_OF_THE_TRIGGER.fullmatch, job.condition.reads() | read_by(job.exclusions)))


def _union(filters: Sequence[Patterns]) -> Patterns | None:
    """What matches any of them. None where one's exclusions would cut into another."""
    excluding = [each for each in filters if any(pattern[0] == "!" for pattern in each)]
    plain = (pattern for each in filters if each not in excluding for pattern in each)
    if not filters or len(excluding) > 1:
        return None
    return *next(iter(excluding), ()), *dict.fromkeys(plain)


def _cancelling(
    concurrency: Mapping[str, object], level: Level, event: Event, trigger: Trigger
) -> Cancels:
    """By trying the group's name on a later commit, and on another pull request."""

    def name(event: Event, trigger: Trigger, change: int, commit: int) -> str:
        context = _context(level, event, trigger, change, commit)
        return filled_text(concurrency.get("group"), context).lower()

    own = name(event, trigger, 1, 1)
    if own != name(event, trigger, 1, 2):
        return "nothing"
    if trigger.kind == PULL_REQUEST and own == name(event, trigger, 2, 2):
        return "unknown"  # unrelated changes hold or cancel each other
    context = _context(level, event, trigger, 1, 1)
    cancels = truth(filled(concurrency.get("cancel-in-progress"), context))
    if not cancels:
        return "unknown" if cancels is None else "queues"
    pull_request = replace(trigger, event=PULL_REQUEST, branch=None)
    if trigger.branch == OTHER_BRANCH and own == name(Event(PULL_REQUEST), pull_request, 1, 2):
        return "duplicates"
    return "superseded"


def _context(level: Level, event: Event, trigger: Trigger, change: int, commit: int) -> Partial:
    """Of one run for one commit of a branch or a pull request."""
    github = Partial(event.context(trigger, trigger.default_branch or ""))
    github |= dict.fromkeys(("sha", "run_id", "run_number"), str(commit))
    payload = Partial(github.get("event", {}), number=None, issue=None, after=str(commit))
    if trigger.kind == PULL_REQUEST:
        branch = OTHER_BRANCH if change == 1 else str(change)
        head = Partial(ref=branch, label=branch, sha=str(commit))
        own = dict.fromkeys(("number", "id"), float(change))
        payload |= {**own, "pull_request": Partial(payload["pull_request"], head=head, **own)}
        github["head_ref"] = branch
        if event.name == PULL_REQUEST:
            github |= {"ref": f"refs/pull/{change}/merge", "ref_name": f"{change}/merge"}
    github |= {"event": payload, "workflow": level.workflow.name, "job": level.job.id}
    github["ref_protected"] = trigger.on_trunk
    return Partial(github=github, matrix=level.cell.values)
