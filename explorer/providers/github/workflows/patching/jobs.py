"""Edits to a workflow's jobs as wholes: which there are, and their needs, limits and runners."""

import json
import posixpath
import re
from collections.abc import Sequence
from copy import deepcopy
from typing import Any

from explorer.definitions.conditions import all_of, bracketed
from explorer.definitions.definition import DefinedStep
from explorer.definitions.patching.cells import values_of_only
from explorer.definitions.patching.draft import Draft
from explorer.definitions.patching.edits import Edit, UnsafeEditError
from explorer.definitions.patching.yaml_data import edit_texts, put, shared_start
from explorer.definitions.yaml_models import as_list
from explorer.providers.github.workflows.behaviour import ancestors, needs_of
from explorer.providers.github.workflows.expressions import EMBEDDED
from explorer.providers.github.workflows.patching import written
from explorer.providers.github.workflows.patching.gates import WrittenEvents
from explorer.providers.github.workflows.patching.written import WrittenJob, embedded, quoted
from explorer.providers.github.workflows.rules import levels_of
from explorer.providers.github.workflows.values import mapping_at

_OWN_TO_A_JOB = ("name", "needs", "steps", "timeout-minutes", "outputs")
_FOR_A_BUILD = ("needs", "if", "runs-on", "container", "permissions", "env", "defaults")
_LEAVES_WORKSPACE = re.compile(r"docker|podman|install|GITHUB_(ENV|PATH|OUTPUT)|~/|\$HOME|/tmp/")


def set_timeout(draft: Draft) -> None:
    job = written.job_with_steps(draft)
    given = re.fullmatch(r"\$\{\{ *matrix\.([\w-]+) *\}\}", str(job.fields.get("timeout-minutes")))
    if job.is_whole or not given:
        put(job.set_apart().fields, "timeout-minutes", draft.edit.minutes, written.HEAD)
        return
    for entry in (entry for step in job.asked for entry in job.matrix.entries_of(step)):
        entry[given[1]] = draft.edit.minutes


def set_max_parallel(draft: Draft) -> None:
    strategy = written.job_at(draft, draft.step).require_whole().fields.get("strategy")
    if isinstance(strategy, dict):
        put(strategy, "max-parallel", draft.edit.max_parallel or None, ["fail-fast"])
    elif draft.edit.max_parallel:
        raise UnsafeEditError("it has no matrix of its own to cap")


def set_needs(draft: Draft) -> None:
    for job in map(WrittenJob.set_apart, written.outermost(draft)):
        scope = written.path_of(job.steps[0])[: job.depth + 1]
        paths = map(written.path_of, draft.edit.needs)
        needs = [path[len(scope)] for path in paths if path[: len(scope)] == scope]
        with written.keeping_guards(job.jobs):
            written.set_needs(job.fields, needs)


def remove(draft: Draft) -> None:
    """The jobs that need it come to need what it did."""
    for job in written.outermost(draft):
        if not job.is_whole:
            job.matrix.remove_asked()
        elif len(job.jobs) == 1:
            _delete_workflow(draft, job)
        else:
            with written.keeping_guards(job.jobs):
                written.redirect_needs(job.jobs, job.id, needs_of(job.jobs, job.id))
                del job.jobs[job.id]


def _delete_workflow(draft: Draft, job: WrittenJob) -> None:
    """GitHub refuses one that has no job."""
    workflow, tree = levels_of(job.steps[0])[job.depth].workflow, draft.definition.tree
    if "workflow_call" in workflow.events:
        raise UnsafeEditError("it is the only job of a workflow that others may call")
    for path in tree.within(posixpath.dirname(workflow.path)):
        text = tree.read(path) if path.endswith((".yml", ".yaml")) else ""
        if path != workflow.path and "workflow_run" in text and workflow.name in text:
            raise UnsafeEditError(f"it is the only job of a workflow that starts {path}")
    draft.documents.others[workflow.path] = None
    draft.notes.append("it was its workflow's only job, so the file goes")


def add(draft: Draft) -> None:
    job = written.job_at(draft, draft.step)
    if draft.step.cell:
        job.matrix.add_cells(draft.edit.add, draft.steps)
        return
    for name in reversed(draft.edit.add):
        copy = job.copied(name, name)
        copy.rename_uploads(copy.id)


def merge(draft: Draft) -> None:
    """Their steps one after another, with those that they all start with only once."""
    first, *rest = members = written.whole_jobs(draft)
    jobs, ids = first.jobs, [job.id for job in members]
    if any(job.jobs is not jobs or "uses" in job.fields for job in members):
        raise UnsafeEditError("they are not all jobs with steps in one file")
    for job in rest:
        for name in sorted({*first.fields, *job.fields} - {*_OWN_TO_A_JOB}):
            if first.fields.get(name) != job.fields.get(name):
                raise UnsafeEditError(f"{first.id} and {job.id} differ in their `{name}`")
    members.sort(key=lambda job: len(set(ancestors(jobs, job.id)) & set(ids)))
    merged, steps = deepcopy(first.fields), list[Any]()
    for job in members:
        own = job.fields.get("steps") or []
        steps += own[shared_start(map(_unnamed, steps), map(_unnamed, own)) :]
    step_ids = [str(step["id"]) for step in steps if "id" in step]
    if len(set(step_ids)) < len(step_ids):
        raise UnsafeEditError("two of their steps have the same id")
    merged["steps"] = steps
    outputs: dict[str, Any] = {}
    for job in members:
        for name, value in mapping_at(job.fields, "outputs").items():
            if outputs.setdefault(name, value) != value:
                raise UnsafeEditError(f"two of them have an output called {name}")
    put(merged, "outputs", outputs or None, written.HEAD)
    limits = [str(job.fields.get("timeout-minutes")) for job in members]
    total = sum(map(int, limits)) if all(map(str.isdecimal, limits)) else None
    put(merged, "timeout-minutes", total)
    written.set_needs(merged, [n for each in ids for n in needs_of(jobs, each) if n not in ids])
    own_id = written.new_id(jobs.keys() - ids, draft.edit.merge)
    with written.keeping_guards(jobs):
        for each in ids:
            written.redirect_needs(jobs, each, [own_id])
        put(jobs, own_id, merged, [first.id])
        for each in set(ids) - {own_id}:
            del jobs[each]
    written.set_name(merged, own_id, draft.edit.merge)
    draft.notes.append("they share one workspace, and the first to fail stops the rest")


def build_once(draft: Draft) -> None:
    """A new job runs the steps up to that one, and hands its workspace on."""
    job, phase = written.job_at(draft, draft.step).require_whole(), draft.edit.build_once
    steps = job.fields.get("steps") or []
    index = _step_index(steps, phase)
    script = str(steps[index].get("run") or "")
    if not script or "id" in steps[index] or _LEAVES_WORKSPACE.search(script):
        raise UnsafeEditError(f'"{phase}" may leave more than files in the workspace')
    if len({step.queue for step in job.steps}) > 1:
        raise UnsafeEditError("its jobs run on several kinds of runner, which cannot share a build")
    name = written.new_id(job.jobs, phase)
    archive, shell = f'"$RUNNER_TEMP/{name}.tar"', {"shell": "bash"}
    defaults = [each.get("defaults") for each in (job.fields, draft.top)]
    if "working-directory" in str(defaults):
        shell["working-directory"] = "."
    build = {field: deepcopy(job.fields[field]) for field in _FOR_A_BUILD if field in job.fields}
    if "matrix" in str(build["runs-on"]):
        build["runs-on"] = draft.step.queue
    download = {"name": name, "path": "${{ runner.temp }}"}
    upload = {"name": name, "path": f"{download['path']}/{name}.tar", "retention-days": 1}
    build["steps"] = [
        *deepcopy(steps[: index + 1]),
        # An artifact alone would lose file modes and times.
        {"run": f"tar -cf - --exclude=./.git . > {archive}", **shell},
        {"uses": "actions/upload-artifact@v4", "with": upload},
    ]
    steps[index : index + 1] = [
        {"uses": "actions/download-artifact@v4", "with": download},
        {"run": f"tar -xf - < {archive}", **shell},
    ]
    job.insert_before(name, build)
    job.add_need(name)
    draft.notes.append(f"{name} hands on the whole workspace; packing less would save time")


def _step_index(steps: Sequence[Any], phase: str) -> int:
    """GitHub calls a step that has no name after its first line."""
    titles = (step.get("name") or f"Run {step.get('run') or step.get('uses')}" for step in steps)
    names = [str(title).partition("\n")[0].lower() for title in titles]
    found = [index for index, name in enumerate(names) if name == phase.lower()]
    found = found or [index for index, name in enumerate(names) if phase.lower() in name]
    if len(found) != 1:
        raise UnsafeEditError(f'{len(found) or "none"} of its steps are called "{phase}"')
    return found[0]


def _unnamed(step: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in step.items() if name != "name"}


def relabel_job(draft: Draft) -> None:
    """In the job and in those that call it: as a value, and wherever an expression names it."""
    for job in written.callers_and_job(draft, draft.step):
        for step in draft.steps:
            _relabel(job.fields, step, draft.edit)
        axes, queue = mapping_at(job.fields, "strategy", "matrix"), draft.edit.queue
        if any(as_list(each).count(queue) > 1 for each in axes.values()):
            raise UnsafeEditError(f"its matrix would have {queue} twice")


def relabel_cells(draft: Draft) -> None:
    """Only in the entries of its matrix that are its own."""
    jobs = written.callers_and_job(draft, draft.step)
    for matrix in (job.matrix for job in jobs if "strategy" in job.fields):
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
    conditions = [WrittenEvents(draft).only(edit.on)] if edit.on else []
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
        " && ".join(f"matrix.{name} == {written.literal(value)}" for name, value in cell.items())
        for cell in asked
    )


def _values(step: DefinedStep) -> dict[str, Any]:
    """The scalars of its cell, by their paths in the `matrix` context."""
    found, pending = {}, list(levels_of(step)[-1].cell.shown.items())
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
