"""Which steps vLLM's planner can shard by itself."""

import re
from collections.abc import Iterable

from explorer.core.names import MIRROR_PREFIX
from explorer.definitions.definition import DefinedStep
from explorer.definitions.shell import first_word
from explorer.model.splitting.vllm import BUDGET_SECONDS

RULE = "Only plain pytest steps can be enrolled."
AIM = (
    f"vLLM's planner aims at {BUDGET_SECONDS // 60} min a job, and does not see shared fixtures "
    "such as model loads."
)

_SHELL_SYNTAX = re.compile(r"&&|\|\||[;|<>`$\n]")
_SHARD_FLAG = re.compile(r"--(?:num-shards|shard-id)\b")


def is_open(step: DefinedStep) -> bool:
    """Whether it is yet to be enrolled. A mirror is enrolled along with its step."""
    return not (step.mirror_of or step.automatic_shard)


def obstacle(step: DefinedStep) -> str | None:
    """Why the step cannot be enrolled. Commands before the first pytest are setup, and may stay."""
    programs = [first_word(command) for command in step.commands]
    if any(map(_SHARD_FLAG.search, step.commands)):
        return "it has shard flags of its own"
    if step.shards > 1:
        return "it sets parallelism itself"
    if (step.nodes or 1) > 1:
        return "it runs on several nodes"
    if "torchrun" in programs:
        return "it uses torchrun"
    if "pytest" not in programs:
        is_hidden = any("pytest" in command for command in step.commands)
        return "it runs pytest through a shell or script" if is_hidden else "it runs no pytest"
    first = programs.index("pytest")
    for program, command in zip(programs[first:], step.commands[first:], strict=True):
        if syntax := _SHELL_SYNTAX.search(command):
            return f"it uses shell syntax: {syntax[0].strip() or 'several lines'}"
        if program != "pytest":
            return f"it runs {program or 'another command'} after pytest"
    return None


def mirror_names(label: str, keys: Iterable[str]) -> list[str]:
    """What a step's AMD mirror may be called. One with a label of its own is known by its key."""
    return [MIRROR_PREFIX + label, *(f"amd-{key}" for key in keys)]
