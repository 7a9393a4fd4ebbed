"""The pydantic types of JSON that a program wrote. Unknown keys are ignored, and null is absent."""

from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PlainValidator, model_validator

from explorer.core.durations import MAX_SECONDS
from explorer.core.validation import must_be, validated, wrong

T = TypeVar("T")


class JsonObject(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        if not isinstance(given, dict) or None not in given.values():
            return given
        return {key: value for key, value in given.items() if value is not None}


def parsed(schema: type[T], value: object, location: str) -> T:
    """`value` as `schema`, or an error that names the location, the key and the cause."""
    return validated(schema, value, location, mapping="an object")


def text(value: object) -> str | None:
    """Blank text is none. Ids come as text from one service and as numbers from the next."""
    if type(value) not in (str, int):
        raise wrong("text or a whole number")
    # JSON can spell half of a surrogate pair, which UTF-8 cannot.
    return str(value).encode(errors="replace").decode().strip() or None


def _not_blank(value: str | None) -> str:
    if value is None:
        raise wrong("text that is not blank")
    return value


NOT_BLANK = AfterValidator(_not_blank)
_A_TIME = must_be("a number, not negative and at most a year")

Text = Annotated[str | None, PlainValidator(text)]
RequiredText = Annotated[str, PlainValidator(text), NOT_BLANK]
Seconds = Annotated[float | None, Field(strict=True, ge=0, le=MAX_SECONDS), _A_TIME]
Milliseconds = Annotated[float | None, Field(strict=True, ge=0, le=MAX_SECONDS * 1000), _A_TIME]
