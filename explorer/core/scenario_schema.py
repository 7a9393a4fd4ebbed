"""What a scenario's TOML may say. The methods of `Scenario` pass their arguments through it too."""

from collections.abc import Collection
from dataclasses import fields
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from explorer.core import globs
from explorer.core.changes import (
    MAX_SPEED,
    MAX_WORKERS,
    MIN_SPEED,
    NO_SPLITTER,
    OCCASIONS,
    SPLITTERS,
    UNITS,
    Change,
    Gate,
    Merge,
    Retirement,
    StepChange,
)
from explorer.core.errors import ExplorerError, suggest
from explorer.core.names import MAX_SHARDS
from explorer.core.validation import (
    Count,
    Flag,
    Name,
    Number,
    Seconds,
    Text,
    TomlTable,
    count_up_to,
    must_be,
    wrong,
)

MAX_BUILDS = 200
MAX_TRAFFIC = 100

_QUEUE_KEYS = {"retire_queue", "move_to"}
_MERGE_KEYS = {"merge", "into"}
_GATE_KEYS = {each.name for each in fields(Gate)} - {"step", "on"}
_STEP_KEYS = {each.name for each in fields(StepChange)} - {"step", "add", "phase_times"}


def _one_of(known: Collection[str]) -> AfterValidator:
    def check(given: str, info: ValidationInfo) -> str:
        for word in known:
            if word.replace("_", "-") == given.lower().replace("_", "-"):
                return word
        raise ValueError(f'no {info.field_name} "{given}". {suggest(given.lower(), known)}')

    return AfterValidator(check)


def _within(least: float, most: float) -> AfterValidator:
    """0 itself is never allowed."""

    def check(number: float) -> float:
        if not number or not least <= number <= most:
            start = f"at least {least}" if least else "above 0"
            raise wrong(f"{start} and at most {most:,}")
        return number

    return AfterValidator(check)


def _readable(patterns: tuple[str, ...]) -> tuple[str, ...]:
    try:
        for pattern in patterns:
            globs.compiled(pattern.removeprefix("!"))
    except ExplorerError as error:
        raise ValueError(str(error)) from None
    return patterns


_ONE_OR_MORE = BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
_Texts = Annotated[tuple[Text, ...], _ONE_OR_MORE]
_Phases = Annotated[_Texts, must_be("a list of phases, each in quotes")]
_Tests = Annotated[_Texts, must_be("a list of tests, files or folders, each in quotes")]
_Steps = Annotated[_Texts, must_be("a list of steps, each in quotes")]
_Paths = Annotated[_Texts, must_be("a list of patterns, each in quotes"), AfterValidator(_readable)]
_Occasions = Annotated[
    tuple[Annotated[Text, _one_of(OCCASIONS)], ...],
    Field(min_length=1),
    _ONE_OR_MORE,
    must_be(f"a list of one or more of {', '.join(OCCASIONS)}"),
]
_Cap = Annotated[
    int, Field(strict=True, ge=0, le=10**6), must_be("a whole number, or 0 to lift the cap")
]
_Timeout = Annotated[Seconds, Field(gt=0), must_be("longer than 0, like 90 (seconds) or 1h30m")]
_BuildName = Annotated[Text, BeforeValidator(lambda name: str(name) if type(name) is int else name)]


class ChangeTable(TomlTable):
    """One `[[change]]`: of a step, a new step, the whole pipeline, some steps or a queue."""

    step: Text | None = None
    from_queue: Text | None = None
    shards: Annotated[int, count_up_to(MAX_SHARDS)] | None = None
    queue: Text | None = None
    splitter: Annotated[Text, _one_of((*SPLITTERS, NO_SPLITTER))] | None = None
    unit: Annotated[Text, _one_of(UNITS)] | None = None
    setup: Seconds | None = None
    speed: Annotated[Number, _within(MIN_SPEED, MAX_SPEED)] | None = None
    drop_tests: _Tests = ()
    remove: Flag = False
    workers: Annotated[int, count_up_to(MAX_WORKERS)] | None = None
    phase: Text | None = None
    takes: Seconds | None = None
    cache: _Phases = ()
    repeats: _Phases = ()
    splits: _Phases = ()
    timeout: _Timeout | None = None
    needs: _Steps | None = None
    max_parallel: _Cap | None = None
    build_once: Text | None = None
    paths: _Paths | None = None
    paths_ignore: _Paths | None = None
    skip_drafts: Flag | None = None
    skip_duplicates: Flag | None = None
    cancel_superseded: Flag | None = None
    only_on: _Occasions | None = None
    merge: _Steps = ()
    into: Text | None = None
    add: Text | None = None
    like: Text | None = None
    on: Text | None = None
    retire_queue: Text | None = None
    move_to: Text | None = None

    @model_validator(mode="after")
    def _is_one_change(self) -> Self:
        given = self.model_fields_set - {"on"}
        if self.retire_queue:
            _refuse_others(given, _QUEUE_KEYS, "retire_queue, which takes only move_to and on")
        elif given & _MERGE_KEYS:
            _refuse_others(given, _MERGE_KEYS, "merge, which takes only into and on")
            if not (self.merge and self.into):
                raise ValueError(
                    'merge and into go together, as in merge = ["a", "b"], into = "c".'
                )
        elif not (self.step or self.add) and not (given and given <= _GATE_KEYS):
            raise ValueError("it names no step, and no retire_queue. Add one.")
        elif self.add and (self.step or self.remove):
            raise ValueError("add names a new step, and goes with neither step nor remove.")
        elif self.like and not self.add:
            raise ValueError("like goes with add, which names the new step.")
        elif (self.phase is None) != (self.takes is None):
            raise ValueError('phase and takes go together, as in phase = "Install", takes = "1m".')
        elif self.speed and not self.queue:
            raise ValueError("speed must go with a queue to move to.")
        elif self.move_to:
            raise ValueError("move_to goes with retire_queue. A step takes queue.")
        elif self.from_queue and given & _GATE_KEYS:
            raise ValueError(f"{min(given & _GATE_KEYS)} is for a whole step. Drop from_queue.")
        elif not self.as_changes():
            raise ValueError(
                f'it says nothing of "{self.step}". Give shards, queue, workers, phase, timeout, '
                "paths, needs, drop_tests or remove."
            )
        return self

    def as_changes(self) -> list[Change]:
        """An entry may say both how a step runs and when."""
        if self.retire_queue:
            return [Retirement(self.retire_queue, self.move_to, self.on)]
        if self.into:
            return [Merge(self.merge, self.into, self.on)]
        step = self.step or self.add
        how = StepChange(
            step=step or "",
            add=self.add is not None,
            phase_times=((self.phase, self.takes or 0.0),) if self.phase else (),
            **{key: getattr(self, key) for key in _STEP_KEYS},
        )
        when = Gate(step, on=self.on, **{key: getattr(self, key) for key in _GATE_KEYS})
        changes: list[Change] = []
        if how.add or how.settings() or "remove" in self.model_fields_set:
            changes.append(how)
        if when.settings():
            changes.append(when)
        return changes


def _refuse_others(given: set[str], allowed: set[str], owner: str) -> None:
    if others := given - allowed:
        raise ValueError(
            f"{min(others)} does not go with {owner}. Give it a [[change]] of its own."
        )


def _is_a_list(changes: Any) -> Any:
    if not isinstance(changes, list):
        raise wrong("a list of tables, each under [[change]]")
    return changes


class ScenarioFile(TomlTable):
    title: Text | None = None
    pipeline: Text | None = None
    build: _BuildName | None = None
    branch: Text | None = None
    last: Annotated[Count, _within(1, MAX_BUILDS)] | None = None
    builds_per_day: Number | None = None
    traffic: Annotated[Number, _within(0, MAX_TRAFFIC)] | None = None
    change: Annotated[tuple[ChangeTable, ...], BeforeValidator(_is_a_list)] = ()
    agents: dict[Name, Count] = Field({}, serialization_alias="agent_limits")
    prices: dict[Name, Number] = Field({}, serialization_alias="queue_prices")
