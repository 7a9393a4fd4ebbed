"""What can be asked of a dialect's patcher."""

from dataclasses import dataclass, field
from typing import Literal

from explorer.definitions.definition import DefinedStep
from explorer.definitions.trigger import MERGE_QUEUE, PULL_REQUEST, TAGS, Trigger

SHARED = "the other cells of its matrix share it. Make it a job of its own"
SECOND_STEP = "for one trigger, that takes a second step with an `if`"

# As in a scenario. `remove_on` is a removal for one trigger.
Key = Literal[
    "add", "merge", "needs", "remove", "remove_on", "workers", "timeout", "shards", "max_parallel",
    "build_once", "queue", "only_on", "skip_duplicates", "paths", "skip_drafts",
    "cancel_superseded",
]  # fmt: skip

# The triggers that a gate can be written for, since it bears on no other.
_IMPLIED = {
    "skip_drafts": (PULL_REQUEST,),
    "skip_duplicates": ("push", "other_branch"),
    "cancel_superseded": (PULL_REQUEST,),
}


@dataclass(frozen=True)
class Edit:
    """One key of a scenario, whose value is in the field of that name.

    It is for steps that share one YAML entry or, if it is a gate or a merge, one pipeline.
    """

    key: Key | None = None
    words: str = field(default="", compare=False)  # what a user is told that it does
    on: str | None = None  # the one trigger that it is for
    steps: tuple[DefinedStep, ...] = ()
    pipeline: str = ""  # its name, if the edit is of all of it

    add: tuple[str, ...] = ()  # a name for each of `steps`, which the new one is like
    merge: str = ""  # the name of the one job
    needs: tuple[DefinedStep, ...] = ()
    workers: int = 0
    timeout: float = 0  # seconds, in whole minutes
    shards: int = 0
    splitter: str | None = None  # of the shards, if the scenario names one
    plan: str | None = None  # the text of their plan file, where test timings give one
    max_parallel: int = 0  # 0 for no cap
    build_once: str = ""
    queue: str = ""
    from_queue: str | None = None  # the one that it replaces, where a build chooses among several
    only_on: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()  # of which the last that fits decides. None for no filter
    skip_drafts: bool = False
    skip_duplicates: bool = False
    lone_pushes: int = 0  # those of the history, off the default branch, that were no duplicates
    cancel_superseded: bool = False

    @property
    def names(self) -> tuple[str, ...]:
        """Of what it is about."""
        if self.pipeline:
            return (self.pipeline,)
        return self.add or tuple(step.name for step in self.steps)

    @property
    def minutes(self) -> int:
        return round(self.timeout / 60)

    @property
    def takes_second_step(self) -> bool:
        """Whether it is for one trigger, though a definition can only say it of all."""
        if not self.on or self.key in ("remove_on", "queue", "paths"):
            return False
        return self.on not in _IMPLIED.get(self.key or "", ())


class UnsafeEditError(Exception):
    """An edit that cannot be written, or not proved right. Its text says why."""


def occasion_of(trigger: Trigger) -> str | None:
    """As `only_on` names it. None for a tag, a manual run and the like, which it leaves alone."""
    is_usual = trigger.kind in (PULL_REQUEST, "push", "schedule", MERGE_QUEUE)
    is_tag = trigger.kind == "push" and (trigger.branch or "").startswith(TAGS)
    return trigger.occasion if is_usual and not is_tag else None


def is_on(trigger: Trigger, on: str | None) -> bool:
    return on is None or on in (trigger.kind, occasion_of(trigger))
