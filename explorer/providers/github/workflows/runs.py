"""The jobs that a workflow has under one trigger, and which of them run if none fails."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from explorer.definitions.definition import MAX_STEPS
from explorer.definitions.dialect import Verdict
from explorer.providers.github.queues import queue_of
from explorer.providers.github.workflows import strategy
from explorer.providers.github.workflows.expressions import (
    STATUS_FUNCTIONS,
    contexts_in,
    evaluate,
    filled,
    filled_text,
)
from explorer.providers.github.workflows.strategy import Cell
from explorer.providers.github.workflows.values import (
    UNKNOWN,
    Partial,
    Unknown,
    leaves,
    to_text,
    truth,
)
from explorer.providers.github.workflows.workflow import Job, Workflow

MAX_NAME = 100  # GitHub cuts a job's name there

RUNS = Verdict(True, "always runs")


class Level(NamedTuple):
    """One cell of one job. A job of a called workflow has its callers' before its own."""

    workflow: Workflow
    job: Job
    cell: Cell
    strategy: Partial  # the context
    id: str  # the job's id with the cell's values, which no other cell of the job has
    name: str
    queue: str


class JobRun(NamedTuple):
    levels: tuple[Level, ...]
    verdict: Verdict

    @property
    def id(self) -> str:
        return " / ".join(level.id for level in self.levels)

    @property
    def name(self) -> str:
        """As GitHub's API gives it."""
        return " / ".join(level.name for level in self.levels)


@dataclass
class Expander:
    """For one workflow, under any number of triggers."""

    _fixed: dict[Job, list[Level]] = field(default_factory=dict)
    _count: int = 0

    def runs(self, workflow: Workflow, context: Partial, start: Verdict) -> list[JobRun]:
        """`context` has `github` and `inputs`."""
        self._count = 0
        return list(self._runs(workflow, context, (), start))

    def _runs(
        self, workflow: Workflow, outer: Partial, callers: tuple[Level, ...], start: Verdict
    ) -> Iterator[JobRun]:
        decided = _decide(workflow, outer, start)
        for job in workflow.jobs.values():
            verdict, context = decided[job.id]
            for level in self._levels(workflow, job, context):
                self._count += 1
                if self._count > MAX_STEPS:
                    raise job.node.error(f"more than {MAX_STEPS:,} jobs, which is the limit.")
                own = verdict
                if verdict.runs and not level.cell.is_certain:
                    own = _unsure("its matrix's exclude")
                if job.called:
                    inner = Partial(outer, inputs=inputs_of(level, context))
                    yield from self._runs(job.called, inner, (*callers, level), own)
                else:
                    yield JobRun((*callers, level), own)

    def _levels(self, workflow: Workflow, job: Job, context: Partial) -> list[Level]:
        if job.is_computed:
            return list(_levels(workflow, job, context))
        if job not in self._fixed:
            self._fixed[job] = list(_levels(workflow, job, context))
        return self._fixed[job]


def inputs_of(level: Level, context: Partial) -> dict[str, Any]:
    """What a calling job gives to its workflow."""
    called = level.job.called
    event = called.events.by_name.get("workflow_call") if called else None
    context = Partial(context, matrix=level.cell.values, strategy=level.strategy)
    defaults = filled(dict(event.inputs), context) if event else {}
    given = filled(level.job.fields.get("with"), context)
    inputs = defaults | given if isinstance(given, dict) else defaults
    return {name.lower(): value for name, value in inputs.items()}


def shown_values(shown: dict[str, Any]) -> list[str]:
    return list(filter(None, map(to_text, leaves(shown))))


def with_values(base: str, shown: dict[str, Any]) -> str:
    values = shown_values(shown)
    return f"{base} ({', '.join(values)})" if values else base


def cut(name: str) -> str:
    return name if len(name) <= MAX_NAME or "${{" in name else name[: MAX_NAME - 3] + "..."


def _decide(
    workflow: Workflow, outer: Partial, start: Verdict
) -> dict[str, tuple[Verdict, Partial]]:
    """Each job's verdict, and what its expressions see."""
    found: dict[str, tuple[Verdict, Partial]] = {}
    # A skip passes down the whole chain, even through a job that runs in spite of it.
    skipped: dict[str, str] = {}
    unsure: dict[str, str] = {}
    for job in map(workflow.jobs.__getitem__, workflow.order):
        context = Partial(outer, needs={need: _result(found[need][0]) for need in job.needs})
        after_skip = next(filter(None, map(skipped.get, job.needs)), "")
        after_unsure = next(filter(None, map(unsure.get, job.needs)), "")
        verdict = _verdict(job, context, after_skip, after_unsure) if start.runs else start
        skipped[job.id] = after_skip or ("" if verdict.runs else job.id)
        unsure[job.id] = after_unsure or ("" if verdict.is_certain else job.id)
        if verdict.runs and (verdict is RUNS or not start.is_certain):
            verdict = start
        found[job.id] = verdict, context
    return found


def _result(verdict: Verdict) -> dict[str, Any]:
    if not verdict.runs:
        return {"result": "skipped", "outputs": {}}
    return {"result": "success" if verdict.is_certain else UNKNOWN, "outputs": UNKNOWN}


def _verdict(job: Job, context: Partial, after_skip: str, after_unsure: str) -> Verdict:
    if job.condition is None:
        return _unsure(job.condition_text)
    is_plain = "if" not in job.fields or not job.condition.mentions("call") & STATUS_FUNCTIONS
    if is_plain and after_skip:
        return Verdict(False, f"needs {after_skip}, which is skipped")
    holds: bool | None = True
    if "if" in job.fields:
        success = UNKNOWN if after_unsure and not after_skip else not after_skip
        status = {"success()": success, "always()": True, "failure()": False, "cancelled()": False}
        holds = truth(evaluate(job.condition, Partial(context | status)))
    if holds is None:
        return _unsure(job.condition_text)
    if not holds:
        return Verdict(False, f"skipped by {job.condition_text}")
    if is_plain and after_unsure:
        return Verdict(True, f"taken to run; cannot tell if {after_unsure} does", is_certain=False)
    return Verdict(True, f"allowed by {job.condition_text}") if job.condition_text else RUNS


def _unsure(cause: str) -> Verdict:
    return Verdict(True, f"taken to run; cannot tell from {cause}", is_certain=False)


def _levels(workflow: Workflow, job: Job, context: Partial) -> Iterator[Level]:
    written = job.fields.get("strategy")
    told = filled(written, context)
    matrix = told.get("matrix") if isinstance(told, dict) else told
    cells = [strategy.NO_MATRIX]
    if node := job.node.get("strategy"):
        is_computed = bool(contexts_in(written))
        if matrix is not None or (is_computed and "matrix" in node.fields):
            cells = strategy.cells(matrix, node, is_computed=is_computed)
    is_counted = not any(isinstance(v, Unknown) for cell in cells for v in cell.shown.values())
    seen: dict[str, int] = {}
    for index, cell in enumerate(cells):
        about = Partial({"job-index": index, "job-total": len(cells)} if is_counted else {})
        if isinstance(told, dict):
            about["max-parallel"] = told.get("max-parallel")
        inner = Partial(context, matrix=cell.values, strategy=about)
        name = filled_text(job.fields.get("name"), inner).strip() or job.id
        if not job.names_its_cells:
            name = cut(with_values(name, cell.shown))
        key = with_values(job.id, cell.shown)
        seen[key] = seen.get(key, 0) + 1
        if seen[key] > 1:
            key += f" #{seen[key]}"
        yield Level(workflow, job, cell, about, key, name, _queue(job, inner))


def _queue(job: Job, context: Partial) -> str:
    """As a history has it. What only a run can tell stays in it as `${{ ... }}`."""
    if "runs-on" not in job.fields:
        return ""
    github = Partial(context["github"], run_id="*", run_number="*", run_attempt="*", sha="*")
    given, group = filled(job.fields["runs-on"], Partial(context, github=github)), None
    if isinstance(given, dict):
        group = re.sub("^(organization|enterprise)/", "", to_text(given.get("group")))
        given = given.get("labels")
    return queue_of(filter(None, map(to_text, leaves(given))), group)
