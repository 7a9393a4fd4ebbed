"""Moving a job to another runner, wherever its label is written."""

import json
import re
from typing import Any

from explorer.definitions.definition import DefinedStep
from explorer.definitions.patching.cells import values_of_only
from explorer.definitions.patching.conditions import all_of, bracketed
from explorer.definitions.patching.draft import Draft
from explorer.definitions.patching.edits import Edit, UnsafeEditError
from explorer.definitions.patching.yaml_data import edit_texts
from explorer.definitions.yaml_models import as_list
from explorer.providers.github.workflows.behaviour import shards_of
from explorer.providers.github.workflows.grammar import EMBEDDED
from explorer.providers.github.workflows.patching import written
from explorer.providers.github.workflows.patching.events import Events
from explorer.providers.github.workflows.patching.matrix import Matrix, literal
from explorer.providers.github.workflows.patching.written import WrittenJob, embedded, quoted


def relabel_job(draft: Draft) -> None:
    """In the job and in those that call it: as a value, and wherever an expression names it."""
    for job in written.callers_and_job(draft, draft.step):
        for step in draft.steps:
            _relabel(job.fields, step, draft.edit)
        strategy, queue = job.fields.get("strategy"), draft.edit.queue
        axes = strategy.get("matrix") if isinstance(strategy, dict) else None
        if isinstance(axes, dict) and any(as_list(each).count(queue) > 1 for each in axes.values()):
            raise UnsafeEditError(f"its matrix would have {queue} twice")


def relabel_cells(draft: Draft) -> None:
    """Only in the entries of its matrix that are its own."""
    jobs = written.callers_and_job(draft, draft.step)
    for matrix in (Matrix(job) for job in jobs if "strategy" in job.fields):
        for step in draft.steps:
            values = [each for each in matrix.written(step).values() if isinstance(each, dict)]
            _relabel(matrix.entries_of(step) or values, step, draft.edit)


def set_runs_on(draft: Draft) -> None:
    """For some cells or one trigger, as an expression that leaves the rest as it was."""
    job, edit = written.job_with_steps(draft), draft.edit
    if edit.from_queue:
        raise UnsafeEditError(f"no line of its own gives it the runner {edit.from_queue}")
    labels = edit.queue.split(",")
    old, new = job.fields["runs-on"], labels if len(labels) > 1 else edit.queue
    conditions = [Events(draft).only(edit.on)] if edit.on else []
    conditions += [] if job.is_whole else [_is_asked(job)]
    if conditions:
        new = embedded(f"{bracketed(all_of(conditions))} && {_term(new)} || {_term(old)}")
    if "self-hosted" in as_list(old)[:-1] and "self-hosted" not in labels:
        draft.notes.append(f"{edit.queue} replaces all its labels, self-hosted too")
    job.fields["runs-on"] = new


def _relabel(data: Any, step: DefinedStep, edit: Edit) -> None:
    if edit.on or "," in edit.queue:
        raise UnsafeEditError("no one label can say it")
    old = re.escape(edit.from_queue or step.queue)
    label = re.compile(rf"^{old}$|(?<='){old}(?=')", re.IGNORECASE)
    edit_texts(data, lambda text: label.sub(lambda _: edit.queue, text))


def _is_asked(job: WrittenJob) -> str:
    """A condition that holds in just the cells that the edit is of."""
    asked = [_values(step) for step in job.asked]
    others = [_values(step) for step in job.steps if step not in job.asked]
    if only := values_of_only(asked, others):
        asked = [{only[0]: value} for value in only[1]]
    if not all(asked):
        raise UnsafeEditError("no expression tells it from the others that share its runs-on")
    return " || ".join(
        " && ".join(f"matrix.{name} == {literal(value)}" for name, value in cell.items())
        for cell in asked
    )


def _values(step: DefinedStep) -> dict[str, Any]:
    """The scalars of its cell, by their paths in the `matrix` context."""
    found, pending = {}, list(shards_of(step)[0][-1].cell.shown.items())
    for path, value in pending:
        if isinstance(value, dict):
            pending += [(f"{path}.{name}", each) for name, each in value.items()]
        elif isinstance(value, str | float | bool) and path not in step.shard_axes:
            found[path] = value
    return found


def _term(runs_on: Any) -> str:
    if isinstance(runs_on, str) and (whole := EMBEDDED.fullmatch(runs_on.strip())):
        return whole[1].strip()
    if "${{" in str(runs_on):
        raise UnsafeEditError("its runs-on mixes labels and expressions")
    if isinstance(runs_on, str):
        return quoted(runs_on)
    return f"fromJSON({quoted(json.dumps(runs_on))})"
