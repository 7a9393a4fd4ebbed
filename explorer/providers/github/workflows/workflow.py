"""A workflow file as it is written, with the local workflows that it calls."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any

from explorer.core import globs
from explorer.core.errors import suggest
from explorer.definitions.dialect import DefinitionSource, Patterns
from explorer.definitions.yaml_models import as_list
from explorer.definitions.yaml_nodes import Node
from explorer.providers.github.workflows.events import Events, events_of
from explorer.providers.github.workflows.expressions import Term, condition, contexts_in, filled
from explorer.providers.github.workflows.path_actions import Output, is_filter, outputs_of
from explorer.providers.github.workflows.values import Partial, mapping_at, to_text, typed

HOME = ".github/workflows"
MAX_LEVELS, MAX_CALLED = 10, 50  # GitHub's limits

_OWN_REPOSITORY = re.compile(r"github\.(repository(?:_owner)?) *[=!]= *'([^']+)'")


@dataclass(frozen=True, eq=False)
class Job:
    id: str
    node: Node
    fields: dict[str, Any]  # with their expressions unevaluated
    needs: tuple[str, ...]  # as their own ids are spelled
    called: "Workflow | None"  # None also where the workflow that it uses cannot be seen
    filters: Mapping[str, Mapping[str, Output]]  # what changed files decide, by a step's id

    @cached_property
    def steps(self) -> list[dict[str, Any]]:
        return list(flattened(self.fields.get("steps", ())))

    @cached_property
    def condition(self) -> Term | None:
        return condition(self.fields.get("if", True))

    @cached_property
    def condition_text(self) -> str:
        return "if: " + " ".join(to_text(self.fields["if"]).split()) if "if" in self.fields else ""

    @cached_property
    def exclusions(self) -> object:
        return mapping_at(self.fields, "strategy", "matrix").get("exclude")

    @cached_property
    def may_be_renamed(self) -> bool:
        """Whether a run may give it other cells or names than the usual triggers do."""
        strategy = self.fields.get("strategy")
        if self.exclusions:  # they only take cells away
            strategy = {**mapping_at(strategy, "matrix"), "exclude": None}
        return bool(contexts_in([strategy, self.fields.get("name")]) - {"matrix", "strategy"})

    @cached_property
    def is_computed(self) -> bool:
        """Whether its cells, their names or their runners may differ from run to run."""
        deciding = [self.fields.get(name) for name in ("strategy", "name", "runs-on", "with")]
        return bool(contexts_in(deciding) - {"matrix", "strategy"})

    @cached_property
    def names_its_cells(self) -> bool:
        """If not, GitHub adds each cell's values to the name."""
        return bool(contexts_in(self.fields.get("name")) & {"matrix", "strategy"})


@dataclass(frozen=True, eq=False)
class Workflow:
    path: str
    fields: dict[str, Any]  # but for its jobs
    events: Events
    jobs: dict[str, Job]  # as written
    order: list[str]  # each id after all that it needs
    repository: dict[str, str]  # the `github` context's fields that the file itself gives away
    outputs: dict[str, Any]  # that it gives to a caller, unevaluated
    calls: frozenset[str]  # the paths, at any depth
    levels: int

    @property
    def name(self) -> str:
        return to_text(self.fields.get("name")) or self.path

    @cached_property
    def filters(self) -> list[Patterns]:
        """The patterns of each of its jobs' path filters."""
        jobs = self.jobs.values()
        own = (o.patterns for job in jobs for step in job.filters.values() for o in step.values())
        called = (patterns for job in jobs if job.called for patterns in job.called.filters)
        return list(dict.fromkeys([*own, *called]))

    @cached_property
    def path_patterns(self) -> dict[str, str]:
        """Each pattern of its `on` and of its jobs' filters, by a path that it fits."""
        filters = [*(event.paths for event in self.events.values()), *self.filters]
        named = (each.removeprefix("!") for patterns in filters for each in patterns)
        return {globs.example_of(each): each for each in named if each != "**"}


def flattened(steps: Iterable[Any]) -> Iterator[dict[str, Any]]:
    """A job's steps, with those of each `parallel:` in its place."""
    for step in steps:
        if isinstance(step, dict) and isinstance(step.get("parallel"), list):
            yield from flattened(step["parallel"])
        elif isinstance(step, dict):
            yield step


def concurrency_of(fields: dict[str, Any]) -> dict[str, Any]:
    """That of a workflow or a job, in its long form."""
    written = fields.get("concurrency") or {}
    return written if isinstance(written, dict) else {"group": written}


@dataclass
class WorkflowReader:
    source: DefinitionSource
    warnings: list[str] = field(default_factory=list)
    _read: dict[str, Workflow] = field(default_factory=dict)

    def read(self, path: str, level: int = 1) -> Workflow:
        if path not in self._read:
            self._read[path] = self._workflow(path, level)
        return self._read[path]

    def is_workflow(self, path: str) -> bool:
        top = self.source.document(path)
        return top is not None and "jobs" in top.fields

    def _workflow(self, path: str, level: int) -> Workflow:
        top = self.source.document(path)
        assert top is not None
        listed = top.get("jobs")
        if not listed or not listed.fields:
            raise top.wrong("jobs", "a mapping of at least one job")
        events = events_of(top)
        ids = {name.lower(): name for name in listed.fields}
        fields = {name: typed(node) for name, node in top.fields.items() if name != "jobs"}
        env = mapping_at(fields, "env")
        jobs = {name: self._job(name, listed, ids, env, path, level) for name in listed.fields}
        called = [job.called for job in jobs.values() if job.called]
        calls = frozenset(each for other in called for each in (other.path, *other.calls))
        if len(calls) > MAX_CALLED:
            cause = f"it calls {len(calls)} workflows. GitHub's limit is {MAX_CALLED}."
            raise top.error(cause, "jobs")
        outputs = mapping_at(top.data, "on", "workflow_call", "outputs")
        return Workflow(
            path,
            fields,
            events,
            jobs,
            _order(jobs),
            _own_repository(self.source.texts[top.location.file]),
            {name: each.get("value") for name, each in outputs.items() if isinstance(each, dict)},
            calls,
            1 + max((other.levels for other in called), default=0),
        )

    def _job(
        self, name: str, listed: Node, ids: dict[str, str], env: Any, path: str, level: int
    ) -> Job:
        node = listed.get(name)
        if not node or not (node.get("runs-on") or node.get("uses")):
            raise listed.error(f'the job "{name}" needs runs-on, or uses.', name)
        fields = {key: value for key, value in typed(node).items() if value is not None}
        needs = []
        for need in map(to_text, as_list(fields.get("needs"))):
            if need.lower() not in ids:
                cause = f'"{name}" needs "{need}", which is no job. {suggest(need, ids.values())}'
                raise node.error(cause, "needs")
            needs.append(ids[need.lower()])
        steps = fields.get("steps", [])
        if not isinstance(steps, list) or not all(isinstance(step, dict) for step in steps):
            raise node.wrong("steps", "a list of mappings")
        context = Partial(env=Partial(env | mapping_at(fields, "env")))
        filtering = (s for s in flattened(steps) if is_filter(to_text(s.get("uses"))))
        outputs = {
            to_text(step.get("id")): outputs_of(filled(step, context), self.source.tree)
            for step in filtering
        }
        filters = {step: each for step, each in outputs.items() if each}
        job = Job(name, node, fields, tuple(needs), self._called(node, path, level), filters)
        if job.condition is None:
            self.warnings.append(str(node.error("this `if` is no valid expression.", "if")))
        return job

    def _called(self, job: Node, caller: str, level: int) -> Workflow | None:
        uses = job.data.get("uses")
        if not isinstance(uses, str) or not uses.startswith(("./", "$/")):
            return None
        # GitHub keeps all workflows in one folder, wherever this copy of it lies.
        path = posixpath.join(posixpath.dirname(caller), posixpath.basename(uses))
        if not self.source.tree.has(path) or not self.is_workflow(path):
            self.warnings.append(str(job.error(f"there is no workflow {uses}.", "uses")))
            return None
        if level >= MAX_LEVELS or level + self.read(path, level + 1).levels > MAX_LEVELS:
            cause = f"workflows call each other past GitHub's limit of {MAX_LEVELS} levels."
            raise job.error(cause, "uses")
        return self.read(path)


def _order(jobs: dict[str, Job]) -> list[str]:
    try:
        return list(TopologicalSorter({job.id: job.needs for job in jobs.values()}).static_order())
    except CycleError as error:
        cycle = error.args[1][::-1]
        cause = f"a dependency cycle: {' -> '.join(cycle[:20])}."
        raise jobs[cycle[0]].node.error(cause, "needs") from None


def _own_repository(text: str) -> dict[str, str]:
    """A workflow that tests which repository it is in is taken to be in the one that it names."""
    found: dict[str, str] = {}
    for (name, value), _ in Counter(_OWN_REPOSITORY.findall(text)).most_common():
        found.setdefault(name, value)
    if "repository" in found:
        found.setdefault("repository_owner", found["repository"].partition("/")[0])
    return found
