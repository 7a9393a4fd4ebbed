"""A YAML mapping checked by a pydantic model, with the file and line of a mistake."""

from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
)

from explorer.core.errors import ExplorerError
from explorer.definitions.yaml_nodes import Node

MAX_COUNT = 10**6


class YamlModel(BaseModel):
    """A field's description is what a message says it must be. Unknown fields are passed over."""

    model_config = ConfigDict(frozen=True, str_strip_whitespace=True, defer_build=True)


_Model = TypeVar("_Model", bound=YamlModel)


def as_list(value: Any) -> list[Any]:
    """One value stands for a list of it, and a blank entry for nothing."""
    values = value if isinstance(value, list | tuple) else [value]
    return [each for each in values if each is not None]


def whole_number(least: int, most: int = MAX_COUNT) -> Any:
    return Field(ge=least, le=most, description=f"a whole number from {least} to {most:,}")


Text = Annotated[str, Field(description="text")]
Texts = Annotated[
    tuple[str, ...],
    BeforeValidator(as_list),
    AfterValidator(lambda texts: tuple(filter(None, texts))),
    Field(description="text or a list of texts"),
]
Flag = Annotated[bool, Field(description="true or false")]
Table = Annotated[dict[str, Any], Field(default_factory=dict, description="a mapping")]
Entries = Annotated[list[Any], Field(default_factory=list, description="a list")]


def parse(model: type[_Model], node: Node) -> _Model:
    """The mapping at `node` as a `model`. A blank field counts as an absent one."""
    given = {name: value for name, value in node.data.items() if value is not None}
    try:
        return model.model_validate(given)
    except ValidationError as error:
        raise _explained(model, node, str(error.errors()[0]["loc"][0])) from None


def _explained(model: type[YamlModel], node: Node, name: str) -> ExplorerError:
    for own_name, field in model.model_fields.items():
        if name not in getattr(field.validation_alias, "choices", [field.alias or own_name]):
            continue
        mappings = [entry for entry in node.entries(name) if entry.is_mapping]
        if mappings and field.annotation == tuple[str, ...]:
            return mappings[0].error(
                f'an entry of {name} holds ": ", so it needs quotes around it.'
            )
        if field.description:
            return node.wrong(name, field.description)
    return node.wrong(name, "of another type")
