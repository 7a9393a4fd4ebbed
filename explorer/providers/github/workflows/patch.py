"""Edits to a job of a GitHub workflow."""

import re
from collections.abc import Iterator
from typing import Any

from explorer.core.changes import NO_SPLITTER
from explorer.core.names import slug
from explorer.definitions.definition import DefinedStep
from explorer.definitions.patching.draft import Draft
from explorer.definitions.patching.edits import (
    Add,
    Edit,
    Remove,
    SetQueue,
    SetShards,
    SetTimeout,
    SetWorkers,
    UnsafeEditError,
)
from explorer.definitions.patching.runner_flags import Commands, Numbering
from explorer.definitions.patching.yaml_text import Splice, as_yaml
from explorer.definitions.shell import WorkingDir
from explorer.definitions.yaml_models import as_list
from explorer.definitions.yaml_nodes import Node
from explorer.providers.github.workflows import patch_matrix
from explorer.providers.github.workflows.patch_matrix import WrittenMatrix

SHARD_AXIS = "shard"

_HEAD = ("runs-on", "needs", "name")  # a new field follows one of these
_FROM_MATRIX = re.compile(r"\$\{\{\s*matrix\.([\w-]+)\s*\}\}")
_RUNS_ANYWAY = re.compile(r"always\(\)|!\s*cancelled\(\)")


def patch(draft: Draft, edit: Edit) -> None:
    step = draft.step
    if "uses" in draft.node.fields and not isinstance(edit, Remove | Add):
        raise UnsafeEditError("it calls a workflow of another repository")
    if step.name_patterns and not draft.is_whole_entry:
        raise UnsafeEditError("its matrix is computed when the workflow runs")
    match edit:
        case Add() if step.cell:
            patch_matrix.add_cells(draft, edit.names)
        case Add():
            _add_jobs(draft, edit.names)
        case SetQueue():
            _set_runner(draft, edit)
        case Remove(on=on) if not draft.is_whole_entry:
            patch_matrix.remove_cells(draft, on)
        case _ if not draft.is_whole_entry:
            raise UnsafeEditError(
                "the other cells of its matrix share it. Make it a job of its own"
            )
        case Remove(on=None):
            _remove(draft)
        case Remove(on=str(on)):
            _skip_on(draft, on)
        case SetShards():
            _set_shards(draft, edit)
        case SetWorkers(count=count):
            _commands(draft).set_workers(count)
        case SetTimeout(minutes=minutes):
            draft.splices += draft.yaml.set_field(draft.node, "timeout-minutes", minutes, _HEAD)


def snippet(step: DefinedStep, edit: Edit) -> str:
    match edit:
        case SetShards(count=count):
            matrix = f"strategy:\n  matrix:\n    shard: {list(range(1, (count or 1) + 1))}"
            hint = f"--shard=${{{{ matrix.shard }}}}/{count}"
            return f"{matrix}\n# The tests must split by matrix.shard, as with {hint}"
        case SetWorkers(count=count):
            return f"pytest -n {count}  # or your runner's flag for workers"
        case SetTimeout(minutes=minutes):
            return f"timeout-minutes: {minutes}"
        case SetQueue(queue=queue):
            return as_yaml({"runs-on": queue})
        case Remove(on=on) if step.cell and not on:
            return as_yaml({"exclude": [dict(step.cell)]})
        case Remove(on=on):
            return f"if: github.event_name != {patch_matrix.quoted(on)}" if on else "if: false"
        case Add(names=names):
            return "\n".join(f'# A job like "{step.name}", called "{name}"' for name in names)


def _commands(draft: Draft) -> Commands:
    default = ""
    for scope in (draft.yaml.top, draft.node):
        defaults = scope.data.get("defaults")
        if isinstance(defaults, dict) and isinstance(defaults.get("run"), dict):
            default = defaults["run"].get("working-directory") or default
    scripts, folders = [], []
    for step in draft.node.entries("steps"):
        run = step.get("run")
        if run and isinstance(run.data, str):
            scripts.append([run])
            folders.append(WorkingDir().enter(str(step.data.get("working-directory") or default)))
    return Commands(draft, scripts, folders)


def _set_shards(draft: Draft, edit: SetShards) -> None:
    step, count, commands = draft.step, edit.count, _commands(draft)
    if count is None or edit.splitter == "vllm":
        raise UnsafeEditError("only vLLM's generator has the vllm splitter")
    tool = commands.new_tool(edit)
    if count == step.shards and (count == 1 or not tool):
        if commands.has_shard_flags and step.sharding.tool == "a CI Explorer plan":
            commands.recount(edit, _numbering(SHARD_AXIS, count))
        return
    if step.shards > 1:
        _reshard(draft, edit, commands)
        return
    if not tool and edit.splitter != NO_SPLITTER:
        raise commands.no_runner("")
    if f"matrix.{SHARD_AXIS}" in str(draft.node.data):
        raise UnsafeEditError(f"its matrix has a value called {SHARD_AXIS} already")
    first = tool.first_index if tool else 1
    patch_matrix.add_axis(draft, SHARD_AXIS, list(range(first, first + count)), _HEAD)
    if tool:
        commands.split(edit, tool, _numbering(SHARD_AXIS, count))
    _tell_shards_apart(draft)
    draft.notes.append("its jobs get new names, which a required status check must follow")


def _numbering(axis: str, count: int) -> Numbering:
    """Expressions cannot add, so the axis itself starts where the tool counts from."""
    follows_count = re.compile(r"strategy\.job-total|matrix\.")
    return Numbering(lambda _: f"${{{{ matrix.{axis} }}}}", str(count), follows_count)


def _reshard(draft: Draft, edit: SetShards, commands: Commands) -> None:
    step, text, count = draft.step, draft.yaml, edit.count or 1
    matrix = WrittenMatrix.of(draft)
    axis = step.shard_axes[0] if len(step.shard_axes) == 1 else ""
    if axis not in matrix.axes or any(axis in entry.fields for entry in matrix.adjustments):
        raise UnsafeEditError("its shards are not one plain list in its matrix")
    values = matrix.axes[axis]
    tool = commands.new_tool(edit)
    if not commands.has_shard_flags:
        raise (
            commands.no_runner("")
            if not commands.calls
            else UnsafeEditError("its test command has no shard flags that are known here")
        )
    first = 0 if re.match("0(?![0-9])", str(values.data[0])) else 1
    numbers: list[Any] = list(range(first, first + count))
    if tool:
        numbers = list(range(tool.first_index, tool.first_index + count))
        commands.split(edit, tool, _numbering(axis, count))
    else:
        commands.recount(edit, _numbering(axis, count))
        if "/" in str(values.data[0]):
            numbers = [f"{number}/{count}" for number in numbers]
    if count == 1:
        draft.notes.append("its shard axis stays, with one value")
    draft.splices += text.set_field(matrix.node, axis, numbers)
    for name, total in matrix.axes.items():
        is_total = re.search("total|count|shards|splits|groups", name, re.IGNORECASE)
        if is_total and total.data == [str(step.shards)]:
            draft.splices += text.replace_value(total.items[0], count)
    if name_node := draft.node.get("name"):
        totals = re.finditer(rf"\}}\}}(?:/| of )({step.shards})\b", name_node.data)
        changes = [Splice(*found.span(1), str(count)) for found in totals]
        draft.splices += text.edit_text(name_node, changes)


def _tell_shards_apart(draft: Draft) -> None:
    """GitHub adds a cell's values only to a fixed name, and refuses an artifact's name twice."""
    value = f"${{{{ matrix.{SHARD_AXIS} }}}}"
    name = draft.node.get("name")
    if name and "${{" in name.data:
        _append(draft, name, f" (shard {value})")
    for step in draft.node.entries("steps"):
        if str(step.data.get("uses")).startswith("actions/upload-artifact"):
            given = step.get("with")
            if given and (artifact := given.get("name")):
                _append(draft, artifact, f"-{value}")
            elif given:
                draft.splices += draft.yaml.set_field(given, "name", f"artifact-{value}")
            if "download-artifact" in draft.yaml.text:
                reason = "each shard now uploads its own artifact, so download them by a pattern"
                draft.follow_ups.append((reason, "pattern: NAME-*\nmerge-multiple: true"))
    if draft.node.get("outputs"):
        draft.notes.append("its outputs will be those of whichever shard ends last")


def _append(draft: Draft, scalar: Node, text: str) -> None:
    end = len(scalar.data.rstrip())
    draft.splices += draft.yaml.edit_text(scalar, [Splice(end, end, text)])


def _set_runner(draft: Draft, edit: SetQueue) -> None:
    runs_on = draft.node.get("runs-on")
    written = runs_on.data if runs_on else None
    axis = _FROM_MATRIX.fullmatch(written.strip()) if isinstance(written, str) else None
    if axis and not edit.on:
        patch_matrix.move_cells(draft, axis[1], edit.queue)
        return
    if isinstance(written, dict) or "${{" in str(written):
        raise UnsafeEditError("its runs-on is an expression or a group")
    if not draft.is_whole_entry:
        raise UnsafeEditError("the other cells of its matrix share its runs-on")
    value: Any = edit.queue.split(",") if "," in edit.queue else edit.queue
    if edit.on:
        if not isinstance(written, str) or not isinstance(value, str):
            raise UnsafeEditError("its runs-on is a list of labels")
        on, new, old = map(patch_matrix.quoted, (edit.on, value, written))
        value = f"${{{{ github.event_name == {on} && {new} || {old} }}}}"
    elif isinstance(value, str) and "self-hosted" in as_list(written)[:-1]:
        draft.notes.append(f"{value} replaces all its labels. Keep self-hosted if it needs that")
    draft.splices += draft.yaml.set_field(draft.node, "runs-on", value)


def _jobs(draft: Draft) -> tuple[Node, str]:
    """The workflow's jobs, and the id of the one that is edited."""
    jobs = draft.yaml.top.get("jobs")
    assert jobs is not None
    start = draft.node.location.start
    return jobs, next(name for name, job in jobs.fields.items() if job.location.start == start)


def _dependents(jobs: Node, job_id: str) -> Iterator[tuple[str, Node]]:
    for name in jobs.fields:
        job = jobs.get(name)
        if job and job_id in as_list(job.data.get("needs")):
            yield name, job


def _remove(draft: Draft) -> None:
    """The jobs that need it come to need what it did."""
    (jobs, job_id), text = _jobs(draft), draft.yaml
    if len(jobs.fields) == 1:
        raise UnsafeEditError("it is its workflow's only job", f"git rm {draft.step.file}")
    if re.search(rf"\b(needs|jobs)(\.|\[')\s*{re.escape(job_id)}(?![\w-])", text.text):
        raise UnsafeEditError("an expression reads its result or its outputs")
    draft.splices += text.remove_entry(jobs, job_id)
    for _, job in _dependents(jobs, job_id):
        kept = [need for need in as_list(job.data["needs"]) if need != job_id]
        added = [need for need in as_list(draft.node.data.get("needs")) if need not in kept]
        listed = job.get("needs")
        if listed and kept and not added:
            gone = [item for item in listed.items if item.data == job_id]
            draft.splices += text.remove_items(listed, gone)
        elif needs := kept + added:
            is_single = len(needs) == 1 and isinstance(job.data["needs"], str)
            draft.splices += text.set_field(job, "needs", needs[0] if is_single else needs)
        else:
            draft.splices += text.remove_field(job, "needs")
    if any(_dependents(jobs, job_id)):
        draft.notes.append("the jobs that needed it must not need what it made")


def _skip_on(draft: Draft, event: str) -> None:
    jobs, job_id = _jobs(draft)
    for name, job in _dependents(jobs, job_id):
        if not _RUNS_ANYWAY.search(str(job.data.get("if"))):
            raise UnsafeEditError(f"the job {name} needs it, and would be skipped with it")
        draft.notes.append(f"the job {name} must take its being skipped for a pass")
    condition = f"github.event_name != {patch_matrix.quoted(event)}"
    if existing := draft.node.get("if"):
        old = " ".join(existing.data.split())
        is_wrapped = old.startswith("${{") and old.endswith("}}")
        old = old[3:-2].strip() if is_wrapped else old
        condition = f"({old}) && {condition}" if "||" in old else f"{old} && {condition}"
        condition = f"${{{{ {condition} }}}}" if is_wrapped else condition
    draft.splices += draft.yaml.set_field(draft.node, "if", condition, ("needs", "name", "runs-on"))


def _add_jobs(draft: Draft, names: tuple[str, ...]) -> None:
    jobs, job_id = _jobs(draft)
    job, text = jobs.get(job_id), draft.yaml
    assert job is not None and job.key is not None
    for name in names:
        new_id = re.sub(r"[^\w-]", "-", slug(name), flags=re.ASCII)
        splices = [Splice(job.key.start, job.key.end, new_id)]
        if new_id != name or "name" in job.fields:
            splices += text.set_field(job, "name", name, _HEAD)
        draft.splices += text.copy(job, splices)
    reason = f'it is a copy of "{draft.step.name}". Give it its own commands'
    draft.follow_ups.append((reason, "\n".join(draft.step.commands)))
