"""The fields of a Buildkite pipeline that bear on what runs, its plugins among them."""

import shlex
from collections.abc import Iterable, Iterator
from typing import Annotated, Any

from pydantic import AliasChoices, Field

from explorer.core.names import MAX_SHARDS
from explorer.definitions.yaml_models import (
    Entries,
    Table,
    Texts,
    YamlModel,
    as_list,
    parse,
    whole_number,
)
from explorer.definitions.yaml_nodes import Node

# Each field's name, and then its aliases.
KEY_FIELDS = ("key", "identifier", "id")
LABEL_FIELDS = ("label", "name")
COMMAND_FIELDS = ("commands", "command")
AGENT_FIELDS = ("agents", "agent_query_rules")
TIMEOUT_FIELDS = ("timeout_in_minutes", "timeout")
OF_THE_BUILD = "BUILDKITE_BUILD_"  # starts the variables that keep a concurrency group to one build
# These run the step in a container, which gets only the variables that it is given.
CONTAINER_PLUGINS = ("docker", "docker-compose")

# The fields of a command step that the model has, and those that bear on nothing that runs.
_KNOWN_FIELDS = frozenset((
    *KEY_FIELDS, *LABEL_FIELDS, *COMMAND_FIELDS, *AGENT_FIELDS, *TIMEOUT_FIELDS, "type", "skip",
    "branches", "branch_configuration", "if", "if_changed", "depends_on", "env", "parallelism",
    "matrix", "concurrency", "concurrency_group", "soft_fail", "notify", "signature",
))  # fmt: skip
_PLUGIN_COMMAND_FIELDS = ("command", "commands", "script")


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

    @property
    def holds_other_builds(self) -> bool:
        return bool(self.concurrency) and OF_THE_BUILD not in self.concurrency_group


class StepFields(YamlModel):
    """What a step of any type may have."""

    type: str = ""
    key: str = Field("", validation_alias=AliasChoices(*KEY_FIELDS))
    label: str = Field("", validation_alias=AliasChoices(*LABEL_FIELDS))
    skip: str = ""
    branches: Texts = Field((), validation_alias=AliasChoices("branches", "branch_configuration"))
    expression: str = Field("", alias="if")
    steps: Entries


class PipelineFields(YamlModel):
    env: Table
    steps: Entries


class _AgentFields(YamlModel):
    queue: str = ""


class IfChangedFields(YamlModel):
    include: Texts = Field((), validation_alias=AliasChoices("include", "if_changed"))
    exclude: Texts = ()


class _ShortFormFields(YamlModel):
    """For agents that are written as a list."""

    agents: Texts = Field((), validation_alias=AliasChoices(*AGENT_FIELDS))


def depends_on(node: Node) -> tuple[str, ...]:
    entries = as_list(node.data.get("depends_on"))
    keys = [entry.get("step") if isinstance(entry, dict) else entry for entry in entries]
    if not all(key and isinstance(key, str) for key in keys):
        raise node.wrong("depends_on", "keys, or mappings with a step")
    return tuple(map(str, keys))


def dependency_rules(node: Node) -> dict[str, Any]:
    """What lets a step, or the steps of a group, run although a dependency failed."""
    entries = [entry for entry in as_list(node.data.get("depends_on")) if isinstance(entry, dict)]
    may_fail = sorted(entry["step"] for entry in entries if is_set(entry.get("allow_failure")))
    rules: dict[str, Any] = {"allow_failure": may_fail} if may_fail else {}
    if is_set(node.data.get("allow_dependency_failure")):
        rules["allow_dependency_failure"] = "true"
    return rules


def agents_of(node: Node) -> dict[str, str]:
    """The tags that an agent must have, its queue among them."""
    if not (name := next(filter(node.get, AGENT_FIELDS), None)):
        return {}
    agents = node.fields[name]
    if agents.is_mapping:
        tags = {tag: str(value) for tag, value in agents.data.items() if value is not None}
        if "queue" in tags:
            tags["queue"] = parse(_AgentFields, agents).queue
        return tags
    written = parse(_ShortFormFields, node.with_fields({name: agents})).agents
    rules = [rule.partition("=") for rule in written]
    if not all(equals for _, equals, _ in rules):
        raise node.wrong(name, "a mapping, or a list such as [queue=gpu]")
    return {tag.strip(): value.strip() for tag, _, value in rules}


def other_fields(node: Node, handed_down: dict[str, Any], agents: dict[str, str]) -> dict[str, Any]:
    """Those that the model has no place for, with cache plugins under `cache`, not `plugins`."""
    found = handed_down | set_fields(node, (n for n in node.fields if n not in _KNOWN_FIELDS))
    plugins = as_list(found.get("plugins"))
    if caches := [each for each in plugins if "cache" in str(each).partition(":")[0]]:
        found["plugins"] = [each for each in plugins if each not in caches]
        found["cache"] = [*as_list(found.get("cache")), *caches]
    found["agents"] = agents
    if isinstance(node.data.get("soft_fail"), list):
        found["soft_fail statuses"] = node.data["soft_fail"]
    return {name: value for name, value in found.items() if value}


def plugins_of(step: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each plugin's short name, such as `docker`, with its settings."""
    for entry in as_list(step.get("plugins")):
        sources = entry if isinstance(entry, dict) else {str(entry): None}
        for source, settings in sources.items():
            name = source.partition("#")[0].rstrip("/").rpartition("/")[2]
            yield name.removesuffix(".git").removesuffix("-buildkite-plugin"), settings


def plugin_commands(step: Node) -> tuple[str, ...]:
    found: list[str] = []
    for name, settings in plugins_of(step.data):
        if name in CONTAINER_PLUGINS and isinstance(settings, dict):
            found += _container_command(settings.get("entrypoint"), settings.get("command"))
        elif name != "monorepo-diff":  # its commands are those of steps that it may upload
            found += _commands_within(settings)
    return tuple(found)


def _container_command(program: Any, arguments: Any) -> list[str]:
    """A list is the words of one command, and text is a command line."""
    if not (words := [word for word in as_list(arguments) if isinstance(word, str)]):
        return []
    start = [word for word in as_list(program) if isinstance(word, str) and word]
    line = shlex.join(words) if isinstance(arguments, list) and len(words) > 1 else words[0]
    if start[-1:] == ["-c"]:
        return [" ".join(words)]
    return [" ".join([*start, line])]


def _commands_within(settings: Any) -> Iterator[str]:
    if isinstance(settings, list):
        for entry in settings:
            yield from _commands_within(entry)
    elif isinstance(settings, dict):
        for name, value in settings.items():
            if name == "containers":  # of a Kubernetes pod
                for container in as_list(value):
                    yield from _pod_command(container)
            elif name in _PLUGIN_COMMAND_FIELDS:
                yield from (text for text in as_list(value) if isinstance(text, str))
            else:
                yield from _commands_within(value)


def _pod_command(container: Any) -> list[str]:
    if not isinstance(container, dict):
        return []
    words = [*as_list(container.get("command")), *as_list(container.get("args"))]
    if "-c" in words[:2]:
        words = words[words.index("-c") + 1 :]
    line = " ".join(word for word in words if isinstance(word, str))
    return [line] if line else []
