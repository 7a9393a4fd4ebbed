"""The jobs that a workflow has under one trigger, and which of them run if none fails."""

import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Mapping
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from explorer.core import globs
from explorer.core.names import numbered
from explorer.definitions.definition import MAX_STEPS
from explorer.definitions.dialect import Patterns, Verdict
from explorer.definitions.trigger import Trigger
from explorer.providers.github.queues import queue_of
from explorer.providers.github.workflows import expressions, strategy, values
from explorer.providers.github.workflows.events import PULL_REQUESTS, Event
from explorer.providers.github.workflows.expressions import Way, filled, filled_text, holds, ways
from explorer.providers.github.workflows.strategy import Cell, cut, with_values
from explorer.providers.github.workflows.values import UNKNOWN, Partial, Unknown, to_text
from explorer.providers.github.workflows.workflow import Job, Workflow

RUNS = Verdict(True, "always runs")

Matched = Collection[Patterns] | None  # the path filters that a change matches, if that is known


class Level(NamedTuple):
    """One cell of one job. A job of a called workflow has its callers' before its own."""

    workflow: Workflow
    job: Job
    cell: Cell
    strategy: Partial  # the context
    id: str  # the job's id with the cell's values, which no other cell of the job has
    name: str
    queue: str  # as a history has it. What only a run can tell stays in it as `${{ ... }}`
    queue_choices: Mapping[Way, str]  # then what it is for each way that the run may go


class JobRun(NamedTuple):
    levels: tuple[Level, ...]
    verdict: Verdict
    rests_on: frozenset[Hashable] = frozenset()  # what only a run can tell of whether it runs

    @property
    def id(self) -> str:
        return " / ".join(level.id for level in self.levels)

    @property
    def name(self) -> str:
        """As GitHub's API gives it."""
        return " / ".join(level.name for level in self.levels)


Jobs = dict[str, JobRun]  # by id


class WorkflowRuns:
    """The jobs of one workflow under each trigger."""

    def __init__(self, workflow: Workflow, default_branch: str) -> None:
        self.workflow = workflow
        self.default_branch = default_branch  # unless a trigger knows better
        self.triggers = workflow.events.triggers(default_branch)
        self.github = Partial(workflow.repository, workflow=workflow.name)  # under any trigger
        self._cells: dict[Job, list[Level]] = {}
        self._jobs: dict[Hashable, Jobs] = {}

    def started_by(self, trigger: Trigger) -> Event | str:
        default_branch = trigger.default_branch or self.default_branch
        return self.workflow.events.started_by(trigger, default_branch)

    def under(self, trigger: Trigger) -> Jobs | str:
        """Its jobs, or why the trigger does not start it."""
        event = self.started_by(trigger)
        if isinstance(event, str):
            return event
        matched = [
            patterns
            for patterns in self.workflow.filters
            if trigger.run_all or any(globs.matches(patterns, file) for file in trigger.changed)
        ]
        return self.jobs(event, trigger, matched if trigger.run_all or trigger.changed else None)

    def under_any(self) -> Jobs:
        """Its jobs with all that a trigger would tell left unknown."""
        return self._expanded(Partial(github=self.github), RUNS, None)

    def jobs(self, event: Event, trigger: Trigger, matched: Matched) -> Jobs:
        default_branch = trigger.default_branch or self.default_branch
        which = frozenset(matched) if matched is not None and self.workflow.filters else None
        branch = trigger.is_stored or trigger.branch  # no expression is told a pull request's own
        key = event.name, branch, trigger.activity, trigger.draft, default_branch, which
        if key not in self._jobs:
            github = Partial(self.github | event.context(trigger, default_branch))
            if trigger.is_stored and self.workflow.events.keys() >= set(PULL_REQUESTS):
                github = Partial(self.github)  # either event may have started it
            context = Partial(github=github, inputs=dict(event.inputs))
            self._jobs[key] = self._expanded(context, Verdict(True, f"on {event.name}"), which)
        return self._jobs[key]

    def _expanded(self, context: Partial, start: Verdict, matched: Matched) -> Jobs:
        runs = self._runs(self.workflow, context, JobRun((), start), matched)
        found = list(islice(runs, MAX_STEPS + 1))
        if len(found) > MAX_STEPS:
            cause = f"more than {MAX_STEPS:,} jobs, which is the limit."
            raise found[-1].levels[-1].job.node.error(cause)
        return {run.id: run for run in found if not run.levels[-1].job.called}

    def _runs(
        self, workflow: Workflow, outer: Partial, caller: JobRun, matched: Matched
    ) -> Iterator[JobRun]:
        """A job that calls a workflow comes before that one's jobs."""
        decisions = _decide(workflow, outer, caller.verdict, matched)
        for job in workflow.jobs.values():
            verdict, rests_on, _ = decisions[job.id]
            # Its cells and their names must not depend on the changed files.
            needs = {need: _result(decisions[need].verdict, UNKNOWN) for need in job.needs}
            context = Partial(outer, needs=needs)
            if job.is_computed or job not in self._cells:
                self._cells[job] = list(_levels(workflow, job, context))
            for level in self._cells[job]:
                is_unsure = verdict.runs and not level.cell.is_certain
                own = _unsure("its matrix's exclude") if is_unsure else verdict
                run = JobRun((*caller.levels, level), own, caller.rests_on | rests_on)
                yield run
                if job.called:
                    in_cell = Partial(context, matrix=level.cell.values, strategy=level.strategy)
                    inner = Partial(outer, inputs=inputs_of(job, in_cell))
                    yield from self._runs(job.called, inner, run, matched)


def inputs_of(job: Job, context: Partial) -> dict[str, Any]:
    """What a calling job gives to its workflow."""
    event = job.called.events.get("workflow_call") if job.called else None
    defaults = filled(dict(event.inputs), context) if event else {}
    given = values.mapping_at(filled(job.fields.get("with"), context))
    return {name.lower(): value for name, value in (defaults | given).items()}


class _Decision(NamedTuple):
    verdict: Verdict
    rests_on: frozenset[Hashable]
    result: dict[str, Any]  # as the jobs that need it see it


def _decide(
    workflow: Workflow, outer: Partial, start: Verdict, matched: Matched
) -> dict[str, _Decision]:
    found: dict[str, _Decision] = {}
    # A skip passes down the whole chain, even through a job that runs in spite of it.
    skipped: dict[str, str] = {}
    unsure: dict[str, str] = {}
    for job in map(workflow.jobs.__getitem__, workflow.order):
        after_skip = next(filter(None, map(skipped.get, job.needs)), "")
        after_unsure = next(filter(None, map(unsure.get, job.needs)), "")
        success = UNKNOWN if after_unsure and not after_skip else not after_skip
        status = expressions.NONE_FAILS | {"success()": success}
        context = Partial(outer | status, needs={need: found[need].result for need in job.needs})
        verdict = _verdict(job, context, after_skip, after_unsure) if start.runs else start
        skipped[job.id] = after_skip or ("" if verdict.runs else job.id)
        unsure[job.id] = after_unsure or ("" if verdict.is_certain else job.id)
        rests_on = frozenset[Hashable]()
        if not verdict.is_certain:
            rests_on = _rests_on(job, context).union(*(found[n].rests_on for n in job.needs))
        if verdict.runs and (verdict is RUNS or not start.is_certain):
            verdict = start
        outputs = UNKNOWN if matched is None else _outputs(job, context, matched)
        found[job.id] = _Decision(verdict, rests_on, _result(verdict, outputs))
    return found


def _result(verdict: Verdict, outputs: Any) -> dict[str, Any]:
    if not verdict.runs:
        return {"result": "skipped", "outputs": {}}
    return {"result": "success" if verdict.is_certain else UNKNOWN, "outputs": outputs}


def _outputs(job: Job, context: Partial, matched: Collection[Patterns]) -> Any:
    """A job's outputs, as far as its path filters decide them."""
    if job.called and job.called.filters:
        inner = _decide(job.called, Partial(github=context["github"]), RUNS, matched)
        jobs = {name: decision.result for name, decision in inner.items()}
        return filled(job.called.outputs, Partial(github=context["github"], jobs=jobs))
    steps = Partial()
    for step in job.steps:
        if outputs := job.filters.get(name := to_text(step.get("id"))):
            runs = holds(step.get("if"), context)
            told = {n: to_text((o.patterns in matched) == o.if_matched) for n, o in outputs.items()}
            steps[name] = {"outputs": {True: Partial(told), False: {}, None: UNKNOWN}[runs]}
    written = job.fields.get("outputs")
    if not steps or not isinstance(written, dict):
        return UNKNOWN
    given = filled(written, Partial(context, steps=steps))
    return {name: v if isinstance(v, Unknown) else to_text(v) for name, v in given.items()}


def _verdict(job: Job, context: Partial, after_skip: str, after_unsure: str) -> Verdict:
    if job.condition is None:
        return _unsure(job.condition_text)
    is_plain = job.condition.reads().isdisjoint(expressions.NONE_FAILS)
    if is_plain and after_skip:
        return Verdict(False, f"needs {after_skip}, which is skipped")
    runs = holds(job.fields.get("if"), context)
    if runs is None:
        return _unsure(job.condition_text)
    if not runs:
        return Verdict(False, f"skipped by {job.condition_text}")
    if is_plain and after_unsure:
        return Verdict(True, f"taken to run; cannot tell if {after_unsure} does", is_certain=False)
    return Verdict(True, f"allowed by {job.condition_text}") if job.condition_text else RUNS


def _rests_on(job: Job, context: Partial) -> frozenset[Hashable]:
    """The ways in which the job's own `if` holds, where that is unknown."""
    if (term := job.condition) is None:
        return frozenset([job.condition_text])
    after_success = Partial(context | {"success()": True})
    found = ways(lambda each: values.truth(expressions.decided(term, each)), after_success)
    holding = frozenset(way for way, runs in found.items() if way and runs)
    return holding if found else frozenset([job.condition_text])


def _unsure(cause: str) -> Verdict:
    return Verdict(True, f"taken to run; cannot tell from {cause}", is_certain=False)


def _levels(workflow: Workflow, job: Job, context: Partial) -> Iterator[Level]:
    written = job.fields.get("strategy")
    told = filled(written, context)
    matrix = told.get("matrix") if isinstance(told, dict) else told
    cells = [strategy.NO_MATRIX]
    if node := job.node.get("strategy"):
        is_computed = bool(expressions.contexts_in(written))
        if matrix is not None or (is_computed and "matrix" in node.fields):
            cells = strategy.cells(matrix, node, is_computed=is_computed)
    is_counted = not any(isinstance(v, Unknown) for cell in cells for v in cell.shown.values())
    seen: Counter[str] = Counter()
    for index, cell in enumerate(cells):
        about = Partial({"job-index": index, "job-total": len(cells)} if is_counted else {})
        if isinstance(told, dict):
            about["max-parallel"] = told.get("max-parallel")
        inner = Partial(context, matrix=cell.values, strategy=about)
        name = filled_text(job.fields.get("name"), inner).strip() or job.id
        if not job.names_its_cells:
            name = cut(with_values(name, cell.shown))
        key = with_values(job.id, cell.shown)
        seen[key] += 1
        queue = _queue(job, inner)
        choices = ways(partial(_queue, job), inner) if "${{" in queue else {}
        yield Level(workflow, job, cell, about, numbered(key, seen[key]), name, queue, choices)


def _queue(job: Job, context: Partial) -> str:
    if "runs-on" not in job.fields:
        return ""
    github = Partial(context["github"], run_id="*", run_number="*", run_attempt="*", sha="*")
    given, group = filled(job.fields["runs-on"], Partial(context, github=github)), None
    if isinstance(given, dict):
        group = re.sub("^(organization|enterprise)/", "", to_text(given.get("group")))
        given = given.get("labels")
    return queue_of(filter(None, map(to_text, values.leaves(given))), group)
