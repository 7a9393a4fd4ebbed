"""One model for every dialect of pipeline definition, and which of its steps a trigger runs."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any, Literal

from explorer.core.errors import ExplorerError, suggest
from explorer.core.groups import grouped
from explorer.core.names import UNKNOWN_QUEUE, unnumbered
from explorer.definitions.dialect import (
    Condition,
    DefinitionSource,
    Dialect,
    SelectionRules,
    Verdict,
)
from explorer.definitions.sharding import Sharding, sharding_of
from explorer.definitions.shell import WorkingDir
from explorer.definitions.trees import Tree
from explorer.definitions.trigger import Trigger
from explorer.definitions.yaml_nodes import Node, error_at
from explorer.store.step_index import Found, StepIndex

MAX_STEPS = 5_000  # of one pipeline


@dataclass(frozen=True, eq=False)
class DefinedStep:
    """A `job` runs on a machine. A `wait` passes once its needs do; a `block` needs a person, and a
    `trigger` starts a build of another pipeline."""

    key: str
    label: str
    node: Node  # as written, with the fields that are not read and the location of each
    kind: Literal["job", "wait", "block", "trigger"] = "job"
    name: str = ""  # in a history: what the service calls its jobs, less the shard number
    group: str = ""
    queue: str = ""
    trunk_queue: str = ""  # where it differs on the main branch
    event_queues: Mapping[str, str] = field(default_factory=dict)  # where it differs by event
    is_queue_known: bool = True  # if not, only a history can tell it
    # Then the queue, or the expression for it, by how each of the tests in its expression goes.
    queue_choices: Mapping[frozenset[tuple[Any, bool]], str] = field(default_factory=dict)
    devices: int | None = None
    nodes: int | None = None
    shards: int = 1
    is_guessed: bool = False  # its queue or its jobs rest on a default that a build may not use
    shard_variable: str = ""  # what tells a job which of the shards it is
    automatic_shard: bool = False  # as asked for
    automatic_splitter: str | None = None  # what then picks the shards, if the step allows it
    commands: tuple[str, ...] = ()
    phase_names: tuple[str, ...] = ()  # of each command, where a history times them one by one
    test_actions: tuple[str, ...] = ()  # what it uses whose name suggests tests, unseen here
    working_dir: WorkingDir = field(default_factory=WorkingDir)
    env: Mapping[str, Any] = field(default_factory=dict)
    depends_on: tuple[str, ...] = ()  # as written
    depends_line: int = 0
    needs: tuple[str, ...] = ()  # by key, with the waits and blocks that stand before it
    waits: int = 0  # how many of those there are
    paths: tuple[str, ...] = ()  # a change below one sets it off; "!" excludes
    own_file: str = ""  # as does a change to this
    conditions: tuple[Condition, ...] = ()
    optional: bool = False
    soft_fail: bool = False
    timeout_seconds: float | None = None
    concurrency: int | None = None  # the most jobs at once, of the step or of its group
    concurrency_group: str = ""
    holds_other_builds: bool = False  # their jobs count towards that limit too
    mirror_of: str = ""
    make: str = ""  # of its hardware, where the same commands on another make are another step
    matrix_key: str = ""  # of the step that it is one combination of
    cell: Mapping[str, str] = field(default_factory=dict)  # its values in that matrix
    runner_axes: tuple[str, ...] = ()  # those of the matrix's axes that choose the queue
    shard_axes: tuple[str, ...] = ()  # and those that count its shards, which `cell` lacks
    workflow: str = ""  # its key in the definition's `pipelines`
    job_names: tuple[str, ...] = ()  # the service's for each shard, where the file tells them
    other_names: tuple[str, ...] = ()  # that a history may have for it
    name_patterns: tuple[str, ...] = ()  # if it stands for jobs that only a history can name
    is_from_history: bool = False  # it is one of those
    may_be_renamed: bool = False  # by a run, to a name that is not known here
    # Whatever else bears on what runs or on whether it fails the build, as plain JSON values.
    other_fields: Mapping[str, Any] = field(default_factory=dict)
    generated_fields: tuple[str, ...] = ()  # those of a mirror that are not taken from the YAML

    @property
    def file(self) -> str:
        return self.node.location.file

    @property
    def line(self) -> int:
        return self.node.location.line

    @cached_property
    def sharding(self) -> Sharding:
        if self.automatic_splitter:
            return Sharding("split", "automatic sharding", self.automatic_splitter, "test")
        return sharding_of(self.commands, self.working_dir, self.env, self.shard_variable)

    @property
    def matrix_names(self) -> tuple[str, ...]:
        """What its whole matrix is called."""
        if not self.matrix_key:
            return ()
        in_workflow = self.matrix_key.removeprefix(f"{self.workflow}/")
        return self.matrix_key, in_workflow, self.label.partition(" (")[0]

    def example_paths(self) -> dict[str, str]:
        """A path for each way to set the step off, with the pattern that it is an example of."""
        own = dict.fromkeys((clean(path) for path in self.paths if path[0] != "!"), "")
        return own | {k: v for each in self.conditions for k, v in each.example_paths().items()}

    def condition_texts(self) -> list[str]:
        """Each line of each of its conditions."""
        return [line for condition in self.conditions for line in str(condition).split("\n")]

    def queue_on(self, trigger: Trigger) -> str:
        usual = self.trunk_queue if trigger.on_trunk and self.trunk_queue else self.queue
        return self.event_queues.get(trigger.kind, usual)

    @property
    def queues(self) -> set[str]:
        """Under any trigger."""
        return {self.queue, self.trunk_queue or self.queue, *self.event_queues.values()}

    def may_run_on(self, queues: Collection[str]) -> bool:
        own = self.queues
        if self.queue_choices:
            own = {*self.queue_choices.values(), *self.event_queues.values()}
        is_unknown = any(queue == UNKNOWN_QUEUE or "${{" in queue for queue in (*own, *queues))
        return is_unknown or not own.isdisjoint(queues)

    def by_conditions(self, trigger: Trigger) -> Verdict:
        reason, is_certain = "always runs", True
        for condition in self.conditions:
            holds = condition.holds(trigger)
            if holds is False:
                return Verdict(False, f"skipped by {condition}")
            if holds is None:
                reason, is_certain = f"taken to run; cannot tell from {condition}", False
            elif reason == "always runs":
                reason = f"allowed by {condition}"
        blocks = self.kind == "block" and is_certain
        return Verdict(not blocks, reason, blocks, is_certain)

    def error(self, cause: str, line: int = 0) -> ExplorerError:
        return error_at(self.file, line or self.line, cause)


@dataclass(frozen=True)
class DefinedPipeline:
    """One of a definition's pipelines, where each says for itself what starts it."""

    names: tuple[str, ...]  # that a history may have for it, the surest first
    triggers: tuple[Trigger, ...]  # an example of each kind that starts it, the most usual first
    scheduled_a_month: float | None
    path_patterns: Mapping[str, str]  # of its filters, by an example of each


@dataclass(frozen=True, eq=False)
class Definition:
    source: DefinitionSource
    dialect: Dialect
    steps: Mapping[str, DefinedStep]  # as `linked` gives them
    warnings: Sequence[str] = ()
    settings: Mapping[str, list[str]] = field(default_factory=dict)  # for the dialect's rules
    pipelines: Mapping[str, DefinedPipeline] = field(default_factory=dict)
    broken: Mapping[str, str] = field(default_factory=dict)  # the error of each file left out

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def tree(self) -> Tree:
        return self.source.tree

    @property
    def texts(self) -> Mapping[str, str]:
        return self.source.texts

    def with_steps(self, steps: Iterable[DefinedStep]) -> "Definition":
        return replace(self, steps=linked(steps))

    def renamed(self, names: Mapping[str, str]) -> "Definition":
        """With these names, by key."""
        steps = {
            key: replace(self.steps[key], name=name, other_names=())
            for key, name in names.items()
            if name != self.steps[key].name
        }
        return self.with_steps({**self.steps, **steps}.values()) if steps else self

    def part(self, workflows: Collection[str]) -> "Definition":
        """With the steps of just these, if it has workflows."""
        steps = (step for step in self.steps.values() if step.workflow in workflows)
        return self.with_steps(steps) if self.pipelines else self

    def occasions(self, workflows: Iterable[str]) -> set[str]:
        """Those on which any of these starts."""
        own = filter(None, map(self.pipelines.get, workflows))
        return {trigger.occasion for each in own for trigger in each.triggers}

    @cached_property
    def order(self) -> list[str]:
        """Each key after all that it needs."""
        return _order(self.steps)

    @cached_property
    def rules(self) -> SelectionRules:
        return self.dialect.rules(self)

    @cached_property
    def jobs(self) -> dict[str, DefinedStep]:
        return {key: step for key, step in self.steps.items() if step.kind == "job"}

    @cached_property
    def namesakes(self) -> list[list[DefinedStep]]:
        """The steps of one label and queue, where their conditions differ."""
        alike = grouped(((s.workflow, unnumbered(s.name), s.queue), s) for s in self.jobs.values())
        several = (steps for steps in alike.values() if len(steps) > 1)
        return [steps for steps in several if len({(*s.condition_texts(),) for s in steps}) > 1]

    @cached_property
    def index(self) -> StepIndex:
        names = {key: (step.label, step.name) for key, step in self.jobs.items()}
        return StepIndex.of(names, self.name)

    def nearest_needs(
        self, names: Mapping[DefinedStep, str]
    ) -> Iterator[tuple[DefinedStep, set[str]]]:
        """Each step that has a name, with those of the nearest such steps that it waits for."""
        nearest: dict[str, set[str]] = {}
        for key in self.order:
            step = self.steps[key]
            nearest[key] = {name for need in step.needs for name in nearest[need]}
            if name := names.get(step):
                yield step, nearest[key] - {name}
                nearest[key] = {name}

    def find(self, name: str) -> list[DefinedStep]:
        """The steps that a key, a label, a matrix's name or a pattern means. `index` can say why
        there are none."""
        if name in self.steps:
            return [self.steps[name]]
        jobs = self.jobs.values()
        if name and (matrix := [step for step in jobs if name in step.matrix_names]):
            return matrix
        if isinstance(found := self.index.find(name), Found):
            return [self.jobs[found.step]]
        if "*" not in name and "?" not in name:
            return []
        pattern = name.replace("[", "[[]").casefold()
        return [
            step
            for step in jobs
            if any(fnmatchcase(each.casefold(), pattern) for each in (step.key, step.label))
        ]

    def running(self, trigger: Trigger) -> dict[str, DefinedStep]:
        return {key: self.jobs[key] for key, each in self.select(trigger).items() if each.runs}

    def barred(self, trigger: Trigger) -> set[str]:
        """The jobs that a condition surely skips. A person may still start one that is blocked."""
        if self.pipelines:
            skipped = (key for key, each in self.rules.verdicts(trigger).items() if not each.runs)
            return {key for key in skipped if self.rules.foresees(key, trigger)}
        return {key for key, step in self.jobs.items() if not step.by_conditions(trigger).runs}

    def select(self, trigger: Trigger) -> dict[str, Verdict]:
        """A verdict for each job, in the order written: by the rules, and then by its needs."""
        own = self._asked_for(trigger) if trigger.only else self.rules.verdicts(trigger)
        holding = {key for key, verdict in own.items() if verdict.holds_others}
        for key, holder in self._behind(holding):
            if own[key].runs and holder.kind == "block":
                own[key] = Verdict(False, f'behind the manual block "{holder.label}"')
            elif own[key].runs:
                own[key] = Verdict(False, f"waits for {holder.key}, which is blocked")
        unsure = {k for k, s in self.steps.items() if s.kind == "block" and not own[k].is_certain}
        for key, block in self._behind(unsure):
            if own[key].runs:
                reason = f'taken to run; cannot tell if the block "{block.label}" applies'
                own[key] = Verdict(True, reason, is_certain=False)
        return {key: own[key] for key in self.jobs}

    def _behind(self, keys: set[str]) -> Iterator[tuple[str, DefinedStep]]:
        """Each other step that waits for one of `keys`, however indirectly, with that one."""
        found = {key: self.steps[key] for key in keys}
        for key in self.order if keys else ():
            holders = [found[need] for need in self.steps[key].needs if need in found]
            if holders and key not in keys:
                found[key] = holders[0]
                yield key, holders[0]

    def _asked_for(self, trigger: Trigger) -> dict[str, Verdict]:
        """The steps of its `only`, and those that they need."""
        reasons = {key: "asked for" for key in trigger.only if key in self.steps}
        pending = list(reasons)
        while pending:
            step = self.steps[pending.pop()]
            reason = f"needed by {step.key}" if step.kind == "job" else reasons[step.key]
            for key in step.needs:
                if key not in reasons:
                    reasons[key] = reason
                    pending.append(key)
        verdicts = dict.fromkeys(self.steps, Verdict(False, "not among the keys asked for"))
        for key, reason in reasons.items():
            own = self.steps[key].by_conditions(trigger)
            verdicts[key] = Verdict(True, reason) if own.runs else own
        return verdicts


def clean(path: str) -> str:
    return path.removeprefix("./").rstrip("/")


def linked(steps: Iterable[DefinedStep]) -> dict[str, DefinedStep]:
    """By key, with their needs checked. A need of a matrix becomes one of each of its cells."""
    by_key: dict[str, DefinedStep] = {}
    counts: Counter[str] = Counter()
    for step in steps:
        if first := by_key.get(step.key):
            raise step.error(
                f'duplicate key "{step.key}", first in {first.file}, line {first.line}.'
            )
        counts[step.workflow] += 1
        if counts[step.workflow] > MAX_STEPS:
            raise step.error(f"more than {MAX_STEPS:,} steps, which is the limit.")
        by_key[step.key] = step
    matrices = grouped((step.matrix_key, key) for key, step in by_key.items() if step.matrix_key)
    for step in by_key.values():
        needs = tuple(key for name in step.needs for key in matrices.get(name, [name]))
        if unknown := next((key for key in needs if key not in by_key), None):
            nearest = suggest(unknown, (key for key, s in by_key.items() if s.kind == "job"))
            cause = f'"{step.label}" depends on "{unknown}", which is no step\'s key. {nearest}'
            raise step.error(cause, step.depends_line)
        if needs != step.needs:
            by_key[step.key] = replace(step, needs=needs)
    _order(by_key)  # which refuses a cycle
    return by_key


def _order(by_key: Mapping[str, DefinedStep]) -> list[str]:
    try:
        order = TopologicalSorter({key: step.needs for key, step in by_key.items()}).static_order()
        return list(order)
    except CycleError as error:
        cycle = [by_key[key] for key in reversed(error.args[1])]
        path = " -> ".join(step.key if step.kind == "job" else step.label for step in cycle[:20])
        culprit = next((step for step in cycle if step.depends_on), cycle[0])
        raise culprit.error(f"a dependency cycle: {path}.", culprit.depends_line) from None
