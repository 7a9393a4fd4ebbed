"""Checking a user's data with pydantic, and wording what is wrong with it.

Importing pydantic slows start-up, so import this module only where such data is read.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    TypeAdapter,
    ValidationError,
    WrapValidator,
    model_validator,
)
from pydantic_core import ErrorDetails, PydanticCustomError

from explorer.core.durations import DURATION_FORMS, parse_duration
from explorer.core.errors import ExplorerError, suggest

T = TypeVar("T")

_MAPPING_ERRORS = ("dict_type", "model_type", "model_attributes_type", "dataclass_type")
_EXPECTED = {
    "list_type": "a list",
    "tuple_type": "a list",
    "string_type": "text",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
    "int_type": "a whole number",
    "int_parsing": "a whole number",
    "int_from_float": "a whole number",
    "float_type": "a number",
    "float_parsing": "a number",
}


def validated(schema: type[T], data: object, source: str, *, mapping: str = "a table") -> T:
    """`data` as `schema`, or an ExplorerError that names the source, the entry and the cause.

    `mapping` is the format's word for keys with values: a table, an object, a mapping.
    """
    try:
        checked: T = _adapter(schema).validate_python(data)  # type: ignore[arg-type]
    except ValidationError as error:
        raise ExplorerError(message(error.errors()[0], source, mapping)) from None
    return checked


@cache
def _adapter(schema: type) -> TypeAdapter[Any]:
    return TypeAdapter(schema)


def message(error: ErrorDetails, source: str, mapping: str = "a table") -> str:
    """`s.toml, change 2: shards must be a whole number from 1 to 1,000; got 0.`"""
    path, kind, context = _path(error["loc"]), error["type"], error.get("ctx", {})
    if kind == "value_error":  # a validator's own sentence, which follows its table's location
        table = path if isinstance(error["input"], dict) else path[:-1]
        return f"{', '.join([source, *table])}: {context['error']}"
    location = ", ".join([source, *path[:-1]])
    key = path[-1] if path else "it"
    if kind == "missing":
        return f'{location}: it has no "{key}".'
    got = repr(error["input"])[:80]
    expected = mapping if kind in _MAPPING_ERRORS else context.get("expected", _EXPECTED.get(kind))
    if expected is None:
        return f"{location}: {key}: {error['msg']}; got {got}."
    return f"{location}: {key} must be {expected}; got {got}."


def _path(location: Sequence[str | int]) -> list[str]:
    """("change", 1, "shards") as ["change 2", "shards"]: people count from 1."""
    path: list[str] = []
    for part in location:
        if isinstance(part, str):
            path.append(part)
        else:
            path.append(f"{path.pop() if path else 'entry'} {part + 1}")
    return path


def wrong(expected: str) -> PydanticCustomError:
    """For a field's validator to raise. It reads `KEY must be EXPECTED; got VALUE.`"""
    return PydanticCustomError("must_be", "must be {expected}", {"expected": expected})


def must_be(expected: str) -> WrapValidator:
    """Last in an `Annotated`: the words for any failure of the checks before it."""

    def check(value: Any, checks: Callable[[Any], Any]) -> Any:
        try:
            return checks(value)
        except (ValidationError, ExplorerError):
            raise wrong(expected) from None

    return WrapValidator(check)


def count_up_to(most: int) -> WrapValidator:
    """For `Annotated[int, ...]`. It takes 3.0 for 3, but neither "3" nor true."""

    def check(value: Any, checks: Callable[[Any], int]) -> int:
        if type(value) not in (int, float) or not 1 <= value <= most or value % 1:
            raise wrong(f"a whole number from 1 to {most:,}, without quotes")
        return checks(value)

    return WrapValidator(check)


Text = Annotated[
    str,
    StringConstraints(strict=True, strip_whitespace=True, min_length=1),
    must_be("text in quotes, and not blank"),
]
Name = Annotated[str, AfterValidator(str.strip)]  # a key that the user chose, such as a queue
Number = Annotated[
    float, Field(strict=True, ge=0, lt=1e15), must_be("a number, 0 or more, without quotes")
]
Count = Annotated[int, count_up_to(10**9 - 1)]
Flag = Annotated[bool, Field(strict=True), must_be("true or false, without quotes")]
Seconds = Annotated[float, BeforeValidator(lambda v: parse_duration(v)), must_be(DURATION_FORMS)]


class TomlTable(BaseModel):
    """A table that a person typed. Its keys are known, in any letter case and with - for _."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        values = {str(key).lower().replace("-", "_"): value for key, value in given.items()}
        if len(values) < len(given):
            raise ValueError("a key is there twice, in two spellings.")
        for key in values:
            if key not in cls.model_fields:
                raise ValueError(f'unknown key "{key}". {suggest(key, cls.model_fields)}')
        return values
