"""The fields of a Buildkite pipeline that bear on what runs."""

from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import AliasChoices, Field

from explorer.core.names import MAX_SHARDS
from explorer.definitions.yaml_models import Entries, Table, Texts, YamlModel, whole_number
from explorer.definitions.yaml_nodes import Node

# Each field's name, and then its aliases.
COMMAND_FIELDS = ("commands", "command")
AGENT_FIELDS = ("agents", "agent_query_rules")
TIMEOUT_FIELDS = ("timeout_in_minutes", "timeout")


def is_set(value: Any) -> bool:
    """For a field that takes a flag or else a reason, such as `skip`."""
    if isinstance(value, str):
        return value.lower() not in ("", "false", "no", "off")
    return bool(value)


def set_fields(node: Node, names: Iterable[str]) -> dict[str, Any]:
    """Those of the fields that say more than leaving them out would."""
    values = {name: node.data.get(name) for name in names}
    return {name: each for name, each in values.items() if each not in (None, "", "false", [], {})}


class CommandFields(YamlModel):
    """What a step that runs on a machine has, here and in the formats that generate Buildkite's."""

    commands: Texts = Field((), validation_alias=AliasChoices(*COMMAND_FIELDS))
    env: Table
    parallelism: Annotated[int, whole_number(1, MAX_SHARDS)] = 1
    concurrency: Annotated[int | None, whole_number(1)] = None
    concurrency_group: str = ""
    timeout_in_minutes: Annotated[int, whole_number(0)] = Field(
        0, validation_alias=AliasChoices(*TIMEOUT_FIELDS)
    )

    @property
    def timeout_seconds(self) -> float | None:
        return self.timeout_in_minutes * 60 or None


class StepFields(YamlModel):
    """What a step of any type may have."""

    type: str = ""
    key: str = Field("", validation_alias=AliasChoices("key", "identifier", "id"))
    label: str = Field("", validation_alias=AliasChoices("label", "name"))
    skip: str = ""
    branches: Texts = Field((), validation_alias=AliasChoices("branches", "branch_configuration"))
    expression: str = Field("", alias="if")
    steps: Entries


class PipelineFields(YamlModel):
    env: Table
    steps: Entries


class AgentFields(YamlModel):
    queue: str = ""


class IfChangedFields(YamlModel):
    include: Texts = Field((), validation_alias=AliasChoices("include", "if_changed"))
    exclude: Texts = ()


class ShortFormFields(YamlModel):
    """For agents that are written as a list."""

    agents: Texts = Field((), validation_alias=AliasChoices(*AGENT_FIELDS))


class MatrixFields(YamlModel):
    adjustments: Entries
