"""A job as it is written in its workflow, to be edited."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from explorer.core.names import slug
from explorer.definitions.definition import DefinedStep
from explorer.definitions.patching.conditions import amended, conjuncts
from explorer.definitions.patching.draft import Draft
from explorer.definitions.patching.edits import SHARED, UnsafeEditError
from explorer.definitions.patching.yaml_data import append, insert, put, styled
from explorer.definitions.yaml_models import as_list
from explorer.providers.github.workflows import behaviour
from explorer.providers.github.workflows.behaviour import STATUS, ancestors, guards, shards_of
from explorer.providers.github.workflows.workflow import flattened

HEAD = ("runs-on", "needs", "name")  # a new field follows one of these


@dataclass(frozen=True)
class WrittenJob:
    jobs: dict[str, Any]  # of its workflow
    id: str
    depth: int  # how many jobs call it
    steps: Sequence[DefinedStep]  # all that it makes
    asked: Sequence[DefinedStep]  # those of them that the edit is of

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

    def require_whole(self) -> "WrittenJob":
        if not self.is_whole:
            raise UnsafeEditError(SHARED)
        return self

    def add_need(self, need: str) -> None:
        set_needs(self.fields, [*behaviour.needs_of(self.jobs, self.id), need])

    def rename_uploads(self, suffix: str) -> None:
        """GitHub refuses an artifact's name twice."""
        for action in filter(behaviour.is_upload, self.actions):
            if isinstance(action.get("with"), dict):
                action["with"].setdefault("name", "artifact")
                append(action["with"], "name", f"-{suffix}")

    def insert_before(self, name: str, job: dict[str, Any]) -> None:
        insert(self.jobs, list(self.jobs).index(self.id), name, job)


def path_of(step: DefinedStep) -> tuple[str, ...]:
    """Its workflow, and the id of each job down to its own."""
    return step.workflow, *(level.job.id for level in shards_of(step)[0])


def job_at(draft: Draft, step: DefinedStep, depth: int = -1) -> WrittenJob:
    """The step's own job, or one that calls it."""
    levels = shards_of(step)[0]
    depth %= len(levels)
    path, job = path_of(step)[: depth + 2], levels[depth].job
    steps = [each for each in draft.definition.jobs.values() if each.workflow == step.workflow]
    steps = [s for s in steps if path_of(s)[: depth + 2] == path and s not in draft.documents.apart]
    jobs = draft.documents.top(job.node.location.file)["jobs"]
    if job.id not in jobs or step not in steps:
        raise UnsafeEditError("another change has removed it")
    return WrittenJob(jobs, job.id, depth, steps, [each for each in steps if each in draft.steps])


def callers_and_job(draft: Draft, step: DefinedStep) -> list[WrittenJob]:
    return [job_at(draft, step, depth) for depth in range(len(shards_of(step)[0]))]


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
