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


def _one_of(known: Collection[str]) -> AfterValidator:
    def check(given: str, info: ValidationInfo) -> str:
        word = given.lower().replace("_", "-")
        if word not in known:
            raise ValueError(f'no {info.field_name} "{given}". {suggest(word, known)}')
        return word

    return AfterValidator(check)


_Tests = Annotated[
    tuple[Text, ...],
    BeforeValidator(lambda tests: [tests] if isinstance(tests, str) else tests),
    must_be("a list of tests, files or folders, each in quotes"),
]
_BuildName = Annotated[Text, BeforeValidator(lambda name: str(name) if type(name) is int else name)]


class ChangeTable(TomlTable):
    """One `[[change]]`: of a step, or of a queue that is retired."""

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
    retire_queue: Text | None = None
    move_to: Text | None = None

    @field_validator("speed")
    @classmethod
    def _speed_is_of_a_move(cls, speed: float, info: ValidationInfo) -> float:
        if not MIN_SPEED <= speed <= MAX_SPEED or not info.data.get("queue"):
            raise wrong(f"from {MIN_SPEED} to {MAX_SPEED}, and go with a queue to move to")
        return speed

    @model_validator(mode="after")
    def _is_one_change(self) -> Self:
        if self.retire_queue:
            if others := sorted(self.model_fields_set - _QUEUE_KEYS):
                raise ValueError(
                    f"{others[0]} does not go with retire_queue, which takes only move_to. "
                    "Give it a [[change]] of its own."
                )
        elif not self.step:
            raise ValueError("it names no step, and no retire_queue. Add one.")
        elif self.move_to:
            raise ValueError("move_to goes with retire_queue. A step takes queue.")
        elif not self._step_change().settings() and "remove" not in self.model_fields_set:
            raise ValueError(
                f'it says nothing of "{self.step}". Give shards, queue, drop_tests or remove.'
            )
        return self

    def as_change(self) -> Change:
        if self.retire_queue:
            return Retirement(self.retire_queue, self.move_to)
        return self._step_change()

    def _step_change(self) -> StepChange:
        return StepChange(**self.model_dump(exclude=_QUEUE_KEYS))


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
