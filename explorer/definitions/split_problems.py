"""Steps whose parallel jobs do not share the tests as their number suggests, or may not."""

from dataclasses import dataclass
from typing import Literal

from explorer.definitions.changes import DefinitionDiff
from explorer.definitions.definition import DefinedStep
from explorer.definitions.records import Records


@dataclass(frozen=True)
class SplitProblem:
    """`partly_split`: only some commands split. `wrong_total`: they name another count."""

    step: DefinedStep
    kind: Literal["not_split", "cannot_tell", "partly_split", "wrong_total"]


def problem_of(step: DefinedStep, records: Records | None) -> SplitProblem | None:
    if step.shards == 1:
        return None
    sharding = step.sharding
    if sharding.kind == "split":
        if sharding.total not in (None, step.shards):
            return SplitProblem(step, "wrong_total")
        return SplitProblem(step, "partly_split") if sharding.command else None
    if records and records.has_split(step):
        return None
    return SplitProblem(step, "not_split" if sharding.kind == "none" else "cannot_tell")


def new_problems(diff: DefinitionDiff, records: Records | None) -> list[SplitProblem]:
    """Those that the change brings about, or that it changes the number of jobs of."""
    found = []
    for change in diff.changes:
        if not change.new or not (problem := problem_of(change.new, records)):
            continue
        before = problem_of(change.old, records) if change.old else None
        if "shards" in change.fields or not before or before.kind != problem.kind:
            found.append(problem)
    return found
