"""A plain Buildkite pipeline.yml."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from explorer.core.names import numbered, step_label
from explorer.definitions.definition import DefinedStep, Definition, linked
from explorer.definitions.dialect import DefinitionSource, Dialect, Gating, SelectionRules, Verdict
from explorer.definitions.trigger import Trigger
from explorer.providers.buildkite.conditions import StepCondition
from explorer.providers.buildkite.patch import PATCHER
from explorer.providers.buildkite.reader import HOME, PipelineReader, pipeline_at

_FILES = ("pipeline.yml", "pipeline.yaml", "pipeline.json")
_USUAL_NAMES = (*_FILES, "buildkite.yml", "buildkite.yaml")
_ENTRIES = (
    *(f"{folder}{name}" for name in _FILES for folder in (f"{HOME}/", "")),
    *("buildkite.yml", "buildkite.yaml", "buildkite/pipeline.yml", "buildkite/pipeline.yaml"),
)
_SHARD_NUMBER = re.compile("%[Nn]")


def named(steps: Iterable[DefinedStep]) -> Iterator[DefinedStep]:
    """With the names that a history has for them. It numbers those of one label and queue."""
    counts: Counter[tuple[str, str, str]] = Counter()
    for step in steps:
        shard = 1 if _SHARD_NUMBER.search(step.label) else None
        name = step_label(step.label, step.queue, shard, step.shards)
        counts[step.kind, name, step.queue] += 1
        yield replace(step, name=numbered(name, counts[step.kind, name, step.queue]))


def _recognises(source: DefinitionSource) -> bool:
    path = source.first(_ENTRIES)
    return path is not None and pipeline_at(source, path) is not None


def _read(source: DefinitionSource) -> Definition:
    path = source.first(_ENTRIES) or ""
    reader = PipelineReader(source)
    reader.read(path)
    # Only a build's first file, if it uploads no other, must have every key that it names.
    is_alone = posixpath.basename(path) in _USUAL_NAMES and not reader.has_uploads
    steps = reader.steps if is_alone else reader.without_outside_needs()
    return Definition(source, DIALECT, linked(named(steps)), [*dict.fromkeys(reader.warnings)])


@dataclass(frozen=True)
class _Rules(SelectionRules):
    """Each step's own conditions decide: nothing sets off all of them."""

    definition: Definition

    def verdicts(self, trigger: Trigger) -> dict[str, Verdict]:
        return {key: step.by_conditions(trigger) for key, step in self.definition.steps.items()}

    def named_triggers(self) -> list[Trigger]:
        conditions = (each for step in self.definition.steps.values() for each in step.conditions)
        return [t for each in conditions if isinstance(each, StepCondition) for t in each.named]

    def gating(self, key: str, trigger: Trigger) -> Gating:
        conditions = self.definition.steps[key].conditions
        filters = {c.paths for c in conditions if isinstance(c, StepCondition) and c.paths}
        any_change = replace(trigger, run_all=True)
        unknown = frozenset(str(each) for each in conditions if each.holds(any_change) is None)
        paths = None if len(filters) > 1 else next(iter(filters), ())
        return Gating(paths=paths, rests_on=unknown or None)


DIALECT = Dialect(HOME, _ENTRIES, "`steps`", _recognises, _read, _Rules, PATCHER)
