"""A YAML mapping checked by a pydantic model, with the file and line of a mistake."""

from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    WrapValidator,
)
from pydantic_core import ErrorDetails

from explorer.core.errors import ExplorerError
from explorer.core.validation import message, must_be, wrong
from explorer.definitions.yaml_nodes import Node

MAX_COUNT = 10**6

_TEXTS = "text or a list of texts"


class YamlModel(BaseModel):
    """Scalars arrive as text. Fields that the model does not have are passed over."""

    model_config = ConfigDict(frozen=True, str_strip_whitespace=True, defer_build=True)


_Model = TypeVar("_Model", bound=YamlModel)


def as_list(value: Any) -> list[Any]:
    """One value stands for a list of it, and a blank entry for nothing."""
    values = value if isinstance(value, list | tuple) else [value]
    return [each for each in values if each is not None]


def mapped(function: Callable[[Any], Any], value: Any) -> Any:
    """A copy with `function` applied to each scalar in it, at any depth."""
    if isinstance(value, dict):
        return {name: mapped(function, each) for name, each in value.items()}
    if isinstance(value, list):
        return [mapped(function, each) for each in value]
    return function(value)


def whole_number(least: int, most: int = MAX_COUNT) -> WrapValidator:
    """For `Annotated[int, ...]`."""

    def check(value: Any, to_int: Callable[[Any], int]) -> int:
        with suppress(ValidationError):
            if least <= (number := to_int(value)) <= most:
                return number
        raise wrong(f"a whole number from {least} to {most:,}")

    return WrapValidator(check)


Texts = Annotated[
    tuple[str, ...],
    BeforeValidator(as_list),
    AfterValidator(lambda texts: tuple(filter(None, texts))),
    must_be(_TEXTS),
]
Table = Annotated[dict[str, Any], Field(default_factory=dict)]
Entries = Annotated[list[Any], Field(default_factory=list)]


def parse(model: type[_Model], node: Node) -> _Model:
    """The mapping at `node` as a `model`. A blank field counts as an absent one."""
    given = {name: value for name, value in node.data.items() if value is not None}
    try:
        return model.model_validate(given)
    except ValidationError as error:
        raise _explained(error.errors()[0], node) from None


def _explained(error: ErrorDetails, node: Node) -> ExplorerError:
    name = str(error["loc"][0])
    mappings = [entry for entry in node.entries(name) if entry.is_mapping]
    if mappings and error.get("ctx", {}).get("expected") == _TEXTS:
        return mappings[0].error(f'an entry of {name} holds ": ", so it needs quotes around it.')
    where = f"{node.location.file}, line {node.line_of(name)}"
    return ExplorerError(message(error, where, "a mapping"))
