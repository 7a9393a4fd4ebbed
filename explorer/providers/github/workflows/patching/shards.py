"""Shards and workers of a job."""

import re
from copy import deepcopy
from typing import Any

from explorer.definitions.patching.draft import Draft
from explorer.definitions.patching.edits import UnsafeEditError
from explorer.definitions.patching.runner_flags import Commands, Numbering, Slot
from explorer.definitions.patching.yaml_data import append, edit_texts, mappings, put, styled
from explorer.definitions.runner_calls import runner_calls
from explorer.definitions.sharding import runs_tests
from explorer.definitions.shell import WorkingDir, calls
from explorer.providers.github.workflows.behaviour import run_defaults
from explorer.providers.github.workflows.expressions import contexts_in
from explorer.providers.github.workflows.patching import written
from explorer.providers.github.workflows.patching.written import HEAD, Matrix, WrittenJob, embedded

AXIS = "shard"


def set_workers(draft: Draft) -> None:
    Commands(draft, _slots(written.job_with_steps(draft).set_apart())).set_workers()


def set_shards(draft: Draft) -> None:
    step, count = draft.step, draft.edit.shards
    if count == step.shards == 1:
        return
    job = written.job_with_steps(draft).set_apart()
    commands = Commands(draft, _slots(job))
    tool = commands.new_tool()
    if len(step.shard_axes) > 1:
        raise UnsafeEditError("its shards differ in more than their number")
    axis = step.shard_axes[0] if step.shard_axes else _axis_of_one_shard(job)
    first = tool.first_index if tool else 1
    if axis:
        _renumber(draft, job, axis, tool.first_index if tool else None)
    else:
        _add_axis(job, list(range(first, first + count)))
        _tell_shards_apart(draft, job, first)
    if step.concurrency and "max-parallel" in str(job.fields.get("strategy")):
        draft.notes.append(f"its max-parallel lets only {step.concurrency} of its jobs run at once")
    # Expressions cannot add, so the axis itself starts where the tool counts from.
    commands.split(tool, Numbering(lambda _: embedded(f"matrix.{axis or AXIS}"), str(count)))


def _slots(job: WrittenJob) -> list[Slot]:
    defaults = run_defaults(job.draft.top, job.fields)
    return [
        Slot(step, "run", WorkingDir().enter(str((defaults | step).get("working-directory") or "")))
        for step in job.actions
        if isinstance(step.get("run"), str)
    ]


def _axis_of_one_shard(job: WrittenJob) -> str:
    """What is left of an earlier split, if anything."""
    if f"matrix.{AXIS}" not in str(job.fields):
        return ""
    if len(job.matrix.listed(AXIS)) != 1:
        raise UnsafeEditError(f"its matrix has a value called {AXIS} already")
    return AXIS


def _add_axis(job: WrittenJob, numbers: list[int]) -> None:
    strategy = job.fields.get("strategy")
    if strategy is None:
        # One job ran all its tests whatever failed, and so should its shards.
        put(job.fields, "strategy", {"fail-fast": False, "matrix": {AXIS: numbers}}, HEAD)
    elif isinstance(strategy, dict) and "matrix" not in strategy:
        strategy["matrix"] = {AXIS: numbers}
    else:
        matrix = job.matrix
        own = [entry for step in job.steps for entry in matrix.entries_of(step)]
        if matrix.axes:
            put(matrix.data, AXIS, numbers, matrix.axes[-1:])
        _repeat(matrix, own, AXIS, numbers)


def _repeat(matrix: Matrix, entries: list[Any], axis: str, numbers: list[Any]) -> None:
    """No axis reaches a cell that `include` makes, so it takes an entry for each shard."""
    for entry in entries:
        listed = matrix.listed("include")
        index = next(index for index, each in enumerate(listed) if each is entry)
        entry[axis] = numbers[0]
        listed[index + 1 : index + 1] = [deepcopy(dict(entry)) | {axis: n} for n in numbers[1:]]


def _renumber(draft: Draft, job: WrittenJob, axis: str, first: int | None) -> None:
    matrix, before, count = job.matrix, draft.step.shards, draft.edit.shards
    given = [str(cell.get(axis)) for cell in matrix.cells_of(draft.step)]
    old_first = 0 if any(re.match(r"0(\.0)?($|/)", each) for each in given) else 1
    first = old_first if first is None else first
    numbers: list[Any] = list(range(first, first + count))
    if "/" in given[0]:
        numbers = [f"{number}/{count}" for number in numbers]
    own = [matrix.entries_of(step) for step in job.steps]
    matrix.drop("include", lambda entry: any(entry is e for each in own for e in each[1:]))
    _repeat(matrix, [each[0] for each in own if each], axis, numbers)
    if axis in matrix.axes:
        matrix.data[axis] = numbers
    # The total may be a value of the matrix or a variable, and a step may be for the last shard.
    totals = re.findall(
        r"(?:/|--num-shards|--splits)[ =\"]*\$[{ ]*(?:\w+\.)?([\w-]+)", str(job.fields)
    )
    scopes = [job.fields, draft.top.get("env")]
    for scope in (*mappings(scopes), *matrix.listed("include")):
        for name in scope.keys() & totals:
            if scope[name] in (str(before), [str(before)]):
                scope[name] = [count] if isinstance(scope[name], list) else count
    total = re.compile(rf"(matrix\.{re.escape(axis)} *\}}\}}(?:/| of )){before}\b")
    edit_texts(job.fields, lambda text: total.sub(rf"\g<1>{count}", text))
    ends = {old_first + before - 1: first + count - 1, old_first: first}
    compared = re.compile(rf"(matrix\.{re.escape(axis)} *== *'?)(\d+)\b(?!/)")
    for step in job.actions:
        if isinstance(old := step.get("if"), str):
            new = compared.sub(lambda found: f"{found[1]}{ends.get(int(found[2]), found[2])}", old)
            step["if"] = styled(new, old)


def _tell_shards_apart(draft: Draft, job: WrittenJob, first: int) -> None:
    """GitHub adds a cell's values only to a fixed name, and runs one job of a group at a time."""
    fields, value = job.fields, embedded(f"matrix.{AXIS}")
    if contexts_in(fields.get("name")) & {"matrix", "strategy"}:
        append(fields, "name", f" (shard {value})")
    if isinstance(group := fields.get("concurrency"), dict):
        append(group, "group", f"-{value}")
    elif group:
        append(fields, "concurrency", f"-{value}")
    job.rename_uploads(value)
    for step, _, folder in _slots(job):
        others = any(map(runs_tests, calls((step["run"],), folder)[0]))
        if others and not runner_calls(step["run"], folder, draft.definition.tree):
            written.amend_if(step, [f"matrix.{AXIS} == {first}"])
            draft.notes.append("tests that no flag can split make its first shard take longer")
