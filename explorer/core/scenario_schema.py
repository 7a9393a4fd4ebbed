"""What a scenario's TOML may say. The methods of `Scenario` pass their arguments through it too."""

from collections.abc import Collection
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from explorer.core.changes import (
    MAX_SPEED,
    MAX_WORKERS,
    MIN_SPEED,
    NO_SPLITTER,
    SPLITTERS,
    UNITS,
    Change,
    Retirement,
    StepChange,
)
from explorer.core.errors import suggest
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

_QUEUE_KEYS = {"retire_queue", "move_to"}
_BY_HAND = {"step", "add", "phase", "takes", *_QUEUE_KEYS}  # not fields of a StepChange as they are


def _one_of(known: Collection[str]) -> AfterValidator:
    def check(given: str, info: ValidationInfo) -> str:
        word = given.lower().replace("_", "-")
        if word not in known:
            raise ValueError(f'no {info.field_name} "{given}". {suggest(word, known)}')
        return word

    return AfterValidator(check)


_ONE_OR_MORE = BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
_Phases = Annotated[tuple[Text, ...], _ONE_OR_MORE, must_be("a list of phases, each in quotes")]
_Tests = Annotated[
    tuple[Text, ...],
    _ONE_OR_MORE,
    must_be("a list of tests, files or folders, each in quotes"),
]
_BuildName = Annotated[Text, BeforeValidator(lambda name: str(name) if type(name) is int else name)]


class ChangeTable(TomlTable):
    """One `[[change]]`: of a step, of a new one, or of a queue that is retired."""

    step: Text | None = None
    from_queue: Text | None = None
    shards: Annotated[int, count_up_to(MAX_SHARDS)] | None = None
    queue: Text | None = None
    splitter: Annotated[Text, _one_of((*SPLITTERS, NO_SPLITTER))] | None = None
    unit: Annotated[Text, _one_of(UNITS)] | None = None
    setup: Seconds | None = None
    speed: Number | None = None
    drop_tests: _Tests = ()
    remove: Flag = False
    workers: Annotated[int, count_up_to(MAX_WORKERS)] | None = None
    phase: Text | None = None
    takes: Seconds | None = None
    repeats: _Phases = ()
    splits: _Phases = ()
    timeout: Seconds | None = None
    add: Text | None = None
    like: Text | None = None
    on: Text | None = None
    retire_queue: Text | None = None
    move_to: Text | None = None

    @field_validator("speed")
    @classmethod
    def _speed_is_of_a_move(cls, speed: float, info: ValidationInfo) -> float:
        if not MIN_SPEED <= speed <= MAX_SPEED or not info.data.get("queue"):
            raise wrong(f"from {MIN_SPEED} to {MAX_SPEED}, and go with a queue to move to")
        return speed

    @field_validator("timeout")
    @classmethod
    def _timeout_is_positive(cls, seconds: float) -> float:
        if not seconds:
            raise wrong("longer than 0")
        return seconds

    @model_validator(mode="after")
    def _is_one_change(self) -> Self:
        if self.retire_queue:
            if others := sorted(self.model_fields_set - _QUEUE_KEYS - {"on"}):
                raise ValueError(
                    f"{others[0]} does not go with retire_queue, which takes only move_to and on. "
                    "Give it a [[change]] of its own."
                )
        elif not (self.step or self.add):
            raise ValueError("it names no step, and no retire_queue. Add one.")
        elif self.add and (self.step or self.remove):
            raise ValueError("add names a new step, and goes with neither step nor remove.")
        elif self.like and not self.add:
            raise ValueError("like goes with add, which names the new step.")
        elif (self.phase is None) != (self.takes is None):
            raise ValueError('phase and takes go together, as in phase = "Install", takes = "1m".')
        elif self.move_to:
            raise ValueError("move_to goes with retire_queue. A step takes queue.")
        elif not (self.add or self._step_change().settings() or "remove" in self.model_fields_set):
            raise ValueError(
                f'it says nothing of "{self.step}". Give shards, queue, workers, phase, timeout, '
                "drop_tests or remove."
            )
        return self

    def as_change(self) -> Change:
        if self.retire_queue:
            return Retirement(self.retire_queue, self.move_to, self.on)
        return self._step_change()

    def _step_change(self) -> StepChange:
        return StepChange(
            step=self.step or self.add or "",
            add=self.add is not None,
            phase_times=((self.phase, self.takes or 0.0),) if self.phase else (),
            **self.model_dump(exclude=_BY_HAND),
        )


class ScenarioFile(TomlTable):
    title: Text | None = None
    pipeline: Text | None = None
    build: _BuildName | None = None
    branch: Text | None = None
    last: Count | None = None
    builds_per_day: Number | None = None
    change: tuple[ChangeTable, ...] = ()
    agents: dict[Name, Count] = Field(default_factory=dict)
    prices: dict[Name, Number] = Field(default_factory=dict)

    @field_validator("last")
    @classmethod
    def _few_enough_builds(cls, last: int) -> int:
        if last > MAX_BUILDS:
            raise wrong(f"at most {MAX_BUILDS}")
        return last

    @field_validator("change", mode="before")
    @classmethod
    def _is_a_list(cls, changes: Any) -> Any:
        if not isinstance(changes, list):
            raise wrong("a list of tables, each under [[change]]")
        return changes
