"""Edits to a workflow's jobs as wholes: their limits and needs, and which jobs there are."""

import posixpath
import re
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

from explorer.definitions.patching.draft import Draft
from explorer.definitions.patching.edits import SHARED, UnsafeEditError
from explorer.definitions.patching.yaml_data import insert, put, shared_start
from explorer.providers.github.workflows.behaviour import ancestors, needs_of, shards_of
from explorer.providers.github.workflows.patching import written
from explorer.providers.github.workflows.patching.matrix import Matrix
from explorer.providers.github.workflows.patching.written import HEAD, WrittenJob, job_at, new_id

_OWN_TO_A_JOB = ("name", "needs", "steps", "timeout-minutes", "outputs")
_FOR_A_BUILD = ("needs", "if", "runs-on", "container", "permissions", "env", "defaults")
_LEAVES_WORKSPACE = re.compile(r"docker|podman|install|GITHUB_(ENV|PATH|OUTPUT)|~/|\$HOME|/tmp/")


def set_timeout(draft: Draft) -> None:
    job = written.job_with_steps(draft)
    given = re.fullmatch(r"\$\{\{ *matrix\.([\w-]+) *\}\}", str(job.fields.get("timeout-minutes")))
    if job.is_whole or not given:
        put(set_apart(draft, job).fields, "timeout-minutes", draft.edit.minutes, HEAD)
        return
    for entry in (entry for step in job.asked for entry in Matrix(job).entries_of(step)):
        entry[given[1]] = draft.edit.minutes


def set_max_parallel(draft: Draft) -> None:
    strategy = job_at(draft, draft.step).require_whole().fields.get("strategy")
    if count := draft.edit.max_parallel:
        if not isinstance(strategy, dict):
            raise UnsafeEditError("it has no matrix of its own to cap")
        put(strategy, "max-parallel", count, ["fail-fast"])
    elif isinstance(strategy, dict):
        strategy.pop("max-parallel", None)


def set_needs(draft: Draft) -> None:
    for job in (set_apart(draft, each) for each in written.outermost(draft)):
        scope = written.path_of(job.steps[0])[: job.depth + 1]
        paths = map(written.path_of, draft.edit.needs)
        needs = [path[len(scope)] for path in paths if path[: len(scope)] == scope]
        with written.keeping_guards(job.jobs):
            written.set_needs(job.fields, needs)


def remove(draft: Draft) -> None:
    """The jobs that need it come to need what it did."""
    for job in written.outermost(draft):
        if not job.is_whole:
            Matrix(job).remove(job.asked)
        elif len(job.jobs) == 1:
            _delete_workflow(draft, job)
        else:
            with written.keeping_guards(job.jobs):
                _redirect(job.jobs, job.id, needs_of(job.jobs, job.id))
                del job.jobs[job.id]


def _delete_workflow(draft: Draft, job: WrittenJob) -> None:
    """GitHub refuses one that has no job."""
    workflow, tree = shards_of(job.steps[0])[0][job.depth].workflow, draft.definition.tree
    if "workflow_call" in workflow.events.by_name:
        raise UnsafeEditError("it is the only job of a workflow that others may call")
    for path in tree.within(posixpath.dirname(workflow.path)):
        text = tree.read(path) if path.endswith((".yml", ".yaml")) else ""
        if path != workflow.path and "workflow_run" in text and workflow.name in text:
            raise UnsafeEditError(f"it is the only job of a workflow that starts {path}")
    draft.documents.others[workflow.path] = None
    draft.notes.append("it was its workflow's only job, so the file goes")


def add(draft: Draft) -> None:
    job = job_at(draft, draft.step)
    if draft.step.cell:
        Matrix(job).add_cells(draft.edit.add, draft.steps)
        return
    for name in reversed(draft.edit.add):
        copy = _copy(job, name, name)
        copy.rename_uploads(copy.id)


def _copy(job: WrittenJob, label: str, name: str) -> WrittenJob:
    """Just after the job, with an id that is made from `label`."""
    copy = replace(job, id=new_id(job.jobs, label))
    put(job.jobs, copy.id, deepcopy(job.fields), [job.id])
    _name(copy.fields, copy.id, name)
    return copy


def set_apart(draft: Draft, job: WrittenJob) -> WrittenJob:
    """The cells that an edit is of, as a job of their own under the same names."""
    if job.is_whole:
        return job
    if job.depth:
        raise UnsafeEditError(SHARED)
    if "outputs" in job.fields or f"needs.{job.id}." in str(job.jobs):
        raise UnsafeEditError(f"it must leave its matrix, and needs.{job.id} would miss it")
    own = _copy(job, job.asked[0].label[:50], job.fields.get("name") or job.id)
    Matrix(own).keep_only(job.asked)
    Matrix(job).remove(job.asked)
    _redirect(job.jobs, job.id, [job.id, own.id])
    # actionlint refuses to read a value that no cell has. A fixed name would show the blank.
    read = re.findall(r"matrix\.([\w-]+)", str(own.fields))
    lacking = [name for name in read if f"'{name}'" not in str(own.fields["strategy"])]
    if "matrix." in str(own.fields.get("name")):
        for entry in Matrix(own).listed("include"):
            entry.update(dict.fromkeys(lacking, ""))
    draft.documents.apart.update(job.asked)
    draft.notes.append(f"it leaves its matrix for a job of its own, {own.id}")
    return replace(own, steps=job.asked)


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
    step_ids = [step["id"] for step in steps if "id" in step]
    if len(set(step_ids)) < len(step_ids):
        raise UnsafeEditError("two of their steps have the same id")
    merged["steps"] = steps
    if outputs := {n: v for job in members for n, v in (job.fields.get("outputs") or {}).items()}:
        put(merged, "outputs", outputs, HEAD)
    limits = [str(job.fields.get("timeout-minutes")) for job in members]
    if all(map(str.isdecimal, limits)):
        merged["timeout-minutes"] = sum(map(int, limits))
    else:
        merged.pop("timeout-minutes", None)
    written.set_needs(merged, [n for each in ids for n in needs_of(jobs, each) if n not in ids])
    own_id = new_id(jobs.keys() - ids, draft.edit.merge)
    with written.keeping_guards(jobs):
        for each in ids:
            _redirect(jobs, each, [own_id])
        put(jobs, own_id, merged, [first.id])
        for each in set(ids) - {own_id}:
            del jobs[each]
    _name(merged, own_id, draft.edit.merge)
    draft.notes.append("they share one workspace, and the first to fail stops the rest")


def build_once(draft: Draft) -> None:
    """A new job runs the steps up to that one, and hands its workspace on."""
    job, phase = job_at(draft, draft.step).require_whole(), draft.edit.build_once
    steps = job.fields.get("steps") or []
    index = _step_index(steps, phase)
    script = str(steps[index].get("run") or "")
    if not script or "id" in steps[index] or _LEAVES_WORKSPACE.search(script):
        raise UnsafeEditError(f'"{phase}" may leave more than files in the workspace')
    if len({step.queue for step in job.steps}) > 1:
        raise UnsafeEditError("its jobs run on several kinds of runner, which cannot share a build")
    name = new_id(job.jobs, phase)
    archive, shell = f'"$RUNNER_TEMP/{name}.tar"', {"shell": "bash"}
    defaults = [each.get("defaults") for each in (job.fields, draft.documents.top(draft.step.file))]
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


def _redirect(jobs: dict[str, Any], old: str, new: Sequence[str]) -> None:
    for name in jobs:
        if old in (needs := needs_of(jobs, name)):
            stay = [each for need in needs for each in (new if need == old else [need])]
            written.set_needs(jobs[name], stay)


def _name(job: dict[str, Any], own_id: str, name: str) -> None:
    """As its first field."""
    if "name" in job:
        job["name"] = name
    elif own_id != name:
        insert(job, 0, "name", name)


def _unnamed(step: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in step.items() if name != "name"}
