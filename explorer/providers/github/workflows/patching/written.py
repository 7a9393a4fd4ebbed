"""A job and its matrix as they are written in a workflow, to be edited."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from explorer.core.names import slug
from explorer.definitions.conditions import amended, conjuncts
from explorer.definitions.definition import DefinedStep
from explorer.definitions.patching.cells import cell_named, is_product, new_values, values_of_only
from explorer.definitions.patching.draft import Draft
from explorer.definitions.patching.edits import SHARED, UnsafeEditError
from explorer.definitions.patching.yaml_data import Scalar, append, insert, put, styled
from explorer.definitions.yaml_models import as_list, mapped
from explorer.providers.github.workflows import behaviour
from explorer.providers.github.workflows.behaviour import STATUS, ancestors, guards, needs_of
from explorer.providers.github.workflows.rules import job_condition, levels_of
from explorer.providers.github.workflows.values import to_text, unquoted
from explorer.providers.github.workflows.workflow import flattened

HEAD = ("runs-on", "needs", "name")  # a new field follows one of these

_COMPUTED = "its matrix is computed when the workflow runs"
_ADJUSTMENTS = ("include", "exclude")


@dataclass(frozen=True)
class WrittenJob:
    draft: Draft
    jobs: dict[str, Any]  # of its workflow
    id: str
    depth: int  # how many jobs call it
    steps: Sequence[DefinedStep]  # all that it makes

    @cached_property
    def asked(self) -> list[DefinedStep]:
        """Those of its steps that the edit is of."""
        return [step for step in self.steps if step in self.draft.steps]

    @property
    def fields(self) -> dict[str, Any]:
        fields: dict[str, Any] = self.jobs[self.id]
        return fields

    @property
    def actions(self) -> list[Any]:
        """Its `steps`, also those that run in parallel."""
        return list(flattened(self.fields.get("steps") or ()))

    @property
    def is_whole(self) -> bool:
        return len(self.asked) == len(self.steps)

    @property
    def matrix(self) -> "Matrix":
        return Matrix(self)

    def require_whole(self) -> "WrittenJob":
        if not self.is_whole:
            raise UnsafeEditError(SHARED)
        return self

    def add_need(self, need: str) -> None:
        set_needs(self.fields, [*needs_of(self.jobs, self.id), need])

    def rename_uploads(self, suffix: str) -> None:
        """GitHub refuses an artifact's name twice."""
        for action in filter(behaviour.is_upload, self.actions):
            if isinstance(action.get("with"), dict):
                action["with"].setdefault("name", "artifact")
                append(action["with"], "name", f"-{suffix}")

    def insert_before(self, name: str, job: dict[str, Any]) -> None:
        insert(self.jobs, list(self.jobs).index(self.id), name, job)

    def copied(self, label: str, name: str) -> "WrittenJob":
        """Just after the job, with an id that is made from `label`."""
        copy = replace(self, id=new_id(self.jobs, label))
        put(self.jobs, copy.id, deepcopy(self.fields), [self.id])
        set_name(copy.fields, copy.id, name)
        return copy

    def set_apart(self) -> "WrittenJob":
        """The cells that the edit is of, as a job of their own under the same names."""
        if self.is_whole:
            return self
        if self.depth:
            raise UnsafeEditError(SHARED)
        if "outputs" in self.fields or f"needs.{self.id}." in str(self.jobs):
            raise UnsafeEditError(f"it must leave its matrix, and needs.{self.id} would miss it")
        own = self.copied(self.asked[0].label[:50], self.fields.get("name") or self.id)
        own.matrix.keep_only_asked()
        self.matrix.remove_asked()
        redirect_needs(self.jobs, self.id, [self.id, own.id])
        # actionlint refuses to read a value that no cell has. A fixed name would show the blank.
        read = re.findall(r"matrix\.([\w-]+)", str(own.fields))
        lacking = [name for name in read if f"'{name}'" not in str(own.fields["strategy"])]
        if "matrix." in str(own.fields.get("name")):
            for entry in own.matrix.listed("include"):
                entry.update(dict.fromkeys(lacking, ""))
        self.draft.documents.apart.update(self.asked)
        self.draft.notes.append(f"it leaves its matrix for a job of its own, {own.id}")
        return replace(own, steps=self.asked)


class Matrix:
    def __init__(self, job: WrittenJob) -> None:
        strategy = job.fields.get("strategy")
        data = strategy.get("matrix") if isinstance(strategy, dict) else None
        if strategy is None:
            raise UnsafeEditError("its matrix is that of the job that calls its workflow")
        if not isinstance(data, dict):
            raise UnsafeEditError(_COMPUTED)
        self.job, self.data = job, data

    @property
    def axes(self) -> list[str]:
        return [name for name in self.data if name not in _ADJUSTMENTS]

    def listed(self, name: str) -> list[Any]:
        if isinstance(given := self.data.get(name) or [], list):
            return given
        raise UnsafeEditError(_COMPUTED)

    def cells_of(self, step: DefinedStep) -> list[dict[str, Any]]:
        """The values that name each of its shards."""
        return [run.levels[self.job.depth].cell.shown for run in job_condition(step).shards]

    def entries_of(self, step: DefinedStep) -> list[Any]:
        """Those of `include` that make it, if any do."""
        cells = self.cells_of(step)
        return [entry for entry in self.listed("include") if _value_of(entry) in cells]

    def written(self, step: DefinedStep) -> dict[str, Any]:
        """Its value on each axis but the shards', as the axis has it."""
        cell = self.cells_of(step)[0]
        return {
            axis: next((each for each in self.listed(axis) if _value_of(each) == value), value)
            for axis, value in cell.items()
            if axis not in step.shard_axes
        }

    def add(self, name: str, entries: Sequence[Any]) -> None:
        if entries:
            self.data[name] = [*self.listed(name), *entries]

    def drop(self, name: str, is_gone: Callable[[Any], bool]) -> None:
        put(self.data, name, [each for each in self.listed(name) if not is_gone(each)] or None)

    def entries_of_asked(self) -> list[Any]:
        """Those of `include` that make the cells that the edit is of, or extend only such cells."""
        chosen, others = self._of_axes()
        return [entry for step in self.job.asked for entry in self.entries_of(step)] + [
            entry
            for entry in self.listed("include")
            if self._extends(entry, chosen) and not self._extends(entry, others)
        ]

    def remove_asked(self, where: str = "") -> None:
        """Under any trigger, or only `where` a condition holds."""
        included, (chosen, others) = self.entries_of_asked(), self._of_axes()
        cells = [self.written(step) for step in chosen]
        only = values_of_only(cells, [self.written(step) for step in others]) if cells else None
        if only:
            axis, values = only
            cells = [{axis: value} for value in values]
            entries = (entry for name in _ADJUSTMENTS for entry in self.listed(name))
            may_be_named = any(not isinstance(e, dict) or e.get(axis) in values for e in entries)
            if others and not where and not may_be_named:
                self.drop(axis, values.__contains__)
                cells = []
        self.drop("include", lambda entry: any(entry is each for each in included))
        self.add("exclude", [self._only_where(cell, where) if where else cell for cell in cells])

    def keep_only_asked(self) -> None:
        """As entries of `include`, unless an axis can be narrowed to them."""
        steps = self.job.asked
        cells = [self.written(step) for step in steps]
        if any(map(self.entries_of, steps)) or not is_product(cells):
            entries = [entry for step in steps for entry in self._as_entries(step)]
            self.data.clear()
            self.data["include"] = entries
            return
        self.drop("include", lambda entry: not self._extends(entry, steps))
        self.data.pop("exclude", None)
        for axis in cells[0]:
            self.data[axis] = [v for v in self.listed(axis) if any(c[axis] is v for c in cells)]

    def add_cells(self, names: Sequence[str], likes: Sequence[DefinedStep]) -> None:
        cells = list(map(cell_named, names, likes))
        axes = {axis: self.listed(axis) for axis in self.axes if axis not in likes[0].shard_axes}
        if not any(map(self.entries_of, likes)) and (found := new_values(cells, axes)):
            axis, values = found
            self.add(axis, [styled(value, axes[axis][-1]) for value in values])
            return
        for cell, like in zip(cells, likes, strict=True):
            changed = {name: value for name, value in cell.items() if value != like.cell[name]}
            self.add("include", [dict(entry) | changed for entry in self._as_entries(like)])

    def _of_axes(self) -> tuple[list[DefinedStep], list[DefinedStep]]:
        """The cells that the axes make: those that the edit is of, and the others."""
        made, asked = [step for step in self.job.steps if not self.entries_of(step)], self.job.asked
        return [step for step in made if step in asked], [s for s in made if s not in asked]

    def _as_entries(self, step: DefinedStep) -> list[Any]:
        """Those that `include` has for it, or would need to make it."""
        values = self.written(step)
        for entry in (entry for entry in self.listed("include") if self._extends(entry, [step])):
            values |= {name: value for name, value in entry.items() if name not in self.axes}
        shards = [{name: to_text(value) for name, value in c.items()} for c in self.cells_of(step)]
        return self.entries_of(step) or [shard | values for shard in shards]

    def _extends(self, entry: Any, steps: Sequence[DefinedStep]) -> bool:
        """Whether an entry of `include` adds its values to any of these cells."""
        if not isinstance(entry, dict):
            raise UnsafeEditError(_COMPUTED)
        wanted = {axis: _value_of(entry[axis]) for axis in entry.keys() & self.axes}
        cells = (self.cells_of(step)[0] for step in steps)
        return any(all(cell.get(axis) == wanted[axis] for axis in wanted) for cell in cells)

    def _only_where(self, cell: dict[str, Any], condition: str) -> dict[str, Any]:
        """An entry of `exclude` that has a blank value, and so matches nothing, elsewhere."""
        for axis, value in cell.items():
            # `&&` cannot give a false value, and a blank one is equal to any that is.
            texts = set(map(to_text, _value_of(self.listed(axis))))
            if isinstance(value, str) and not texts & {"", "0", "false"}:
                return cell | {axis: embedded(f"{condition} && {literal(_value_of(value))} || ''")}
        raise UnsafeEditError("no expression can stand for the values that tell its cell apart")


def path_of(step: DefinedStep) -> tuple[str, ...]:
    """Its workflow, and the id of each job down to its own."""
    return step.workflow, *(level.job.id for level in levels_of(step))


def job_at(draft: Draft, step: DefinedStep, depth: int = -1) -> WrittenJob:
    """The step's own job, or one that calls it."""
    levels = levels_of(step)
    depth %= len(levels)
    path, job = path_of(step)[: depth + 2], levels[depth].job
    steps = [each for each in draft.definition.jobs.values() if each.workflow == step.workflow]
    steps = [s for s in steps if path_of(s)[: depth + 2] == path and s not in draft.documents.apart]
    jobs = draft.documents.top(job.node.location.file)["jobs"]
    if job.id not in jobs or step not in steps:
        raise UnsafeEditError("another change has removed it")
    return WrittenJob(draft, jobs, job.id, depth, steps)


def callers_and_job(draft: Draft, step: DefinedStep) -> list[WrittenJob]:
    return [job_at(draft, step, depth) for depth in range(len(levels_of(step)))]


def job_with_steps(draft: Draft) -> WrittenJob:
    job = job_at(draft, draft.step)
    if "uses" in job.fields:
        raise UnsafeEditError("it calls a workflow of another repository")
    return job


def outermost(draft: Draft) -> list[WrittenJob]:
    """The jobs that make its steps: a caller where it makes no other, so that the workflow that
    it calls stays as it is for its other callers; or else the job whose matrix has them."""
    found: list[WrittenJob] = []
    for step in draft.steps:
        if not any(step in job.asked for job in found):
            chain = callers_and_job(draft, step)
            whole = [job for job in chain if job.is_whole]
            matrices = [job for job in reversed(chain) if "strategy" in job.fields]
            found.append((whole or matrices or chain)[0])
    return found


def whole_jobs(draft: Draft) -> list[WrittenJob]:
    return [job.require_whole() for job in outermost(draft)]


def new_id(ids: Collection[str], name: str) -> str:
    """An id starts with a letter, and is not taken."""
    wanted = re.sub(r"[^\w-]", "-", slug(name), flags=re.ASCII)
    wanted = wanted if wanted[:1].isalpha() else f"job-{wanted}"
    taken = {each.lower() for each in ids}
    numbered = (f"{wanted}-{number}" for number in range(2, len(ids) + 3))
    return next(each for each in (wanted, *numbered) if each not in taken)


def embedded(expression: str) -> str:
    return "${{ " + expression + " }}"


def quoted(text: str) -> str:
    """As a string in an expression."""
    return "'" + text.replace("'", "''") + "'"


def set_needs(job: dict[str, Any], needs: Sequence[str]) -> None:
    needs = list(dict.fromkeys(needs))
    if not needs:
        job.pop("needs", None)
    elif needs != as_list(job.get("needs")):
        is_single = len(needs) == 1 and not isinstance(job.get("needs"), list)
        put(job, "needs", needs[0] if is_single else needs, ("name", "runs-on"))


def amend_if(job: dict[str, Any], added: Sequence[str] = (), lifted: str = "") -> None:
    """Of a job or of one of its steps."""
    old, text = job.get("if"), amended(job.get("if"), added, lifted)
    if not text:
        job.pop("if", None)
    elif conjuncts(text) != conjuncts(old):
        text = embedded(text) if text[0] == "!" or str(old).startswith("${{") else text
        put(job, "if", styled(text, old), ("needs", "name", "runs-on"))


@contextmanager
def keeping_guards(jobs: dict[str, Any], but: Sequence[str] = ()) -> Iterator[None]:
    """A job that a condition no longer reaches through its needs gets that condition itself."""
    before = {name: guards(jobs, name) for name in jobs}
    yield
    for name in sorted(before.keys() & jobs, key=lambda name: (len(ancestors(jobs, name)), name)):
        lost = [each for each in before[name] if each not in (*guards(jobs, name), *but)]
        lost = [e for e in lost if not STATUS.search(e) and not e.startswith("the environment")]
        if lost:
            amend_if(jobs[name], lost)
            read = re.findall(r"needs\.([\w-]+)", " ".join(lost))
            needs = [*as_list(jobs[name].get("needs")), *(each for each in read if each in jobs)]
            set_needs(jobs[name], needs)


def _value_of(data: Any) -> Any:
    """As GitHub reads it, so that `3.10` is 3.1."""
    if isinstance(data, dict | list):
        return mapped(_value_of, data)
    return unquoted(data) if isinstance(data, Scalar) and data.style == "plain" else data


def literal(value: Any) -> str:
    """In an expression."""
    return quoted(value) if isinstance(value, str) else to_text(value)


def redirect_needs(jobs: dict[str, Any], old: str, new: Sequence[str]) -> None:
    for name in jobs:
        if old in (needs := needs_of(jobs, name)):
            stay = [each for need in needs for each in (new if need == old else [need])]
            set_needs(jobs[name], stay)


def set_name(job: dict[str, Any], own_id: str, name: str) -> None:
    """As its first field."""
    if "name" in job:
        job["name"] = name
    elif own_id != name:
        insert(job, 0, "name", name)
