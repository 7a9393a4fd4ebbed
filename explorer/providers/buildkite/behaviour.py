"""What each parallel job of a Buildkite step does."""

import re

from explorer.core.names import is_deploy
from explorer.definitions.behaviour import Act, Behaviour, Job
from explorer.definitions.conditions import conjuncts
from explorer.definitions.definition import DefinedStep, Definition
from explorer.definitions.runner_calls import scripts_of
from explorer.definitions.shell import calls
from explorer.providers.buildkite.fields import plugins_of
from explorer.providers.buildkite.reader import SHARD_VARIABLE

COUNT_VARIABLE = f"{SHARD_VARIABLE}_COUNT"

_READS_BOTH = re.compile(rf"(?s)(?=.*{SHARD_VARIABLE}\b)(?=.*{COUNT_VARIABLE})|.*\bbktec\b")
_UPLOADS = re.compile(r"artifact upload|'artifact_paths'|artifacts#.*'upload'")
_DOWNLOADS = re.compile(r"artifact download|artifacts#.*'download'")
_PASSED_ON = re.compile(rf"(, )?'{SHARD_VARIABLE}(_COUNT)?'|(, )?'env(ironment)?': |[][]")
_OF_ITS_PLACE = ("artifact_paths", "block", "continue_on_failure")


def of_step(step: DefinedStep, definition: Definition) -> Behaviour:
    settings = {name: v for name, v in step.other_fields.items() if name not in _OF_ITS_PLACE}
    if "plugins" in settings:  # a split hands the shard's number to a container
        settings["plugins"] = _PASSED_ON.sub("", str(settings["plugins"]))
    guards = {f"block: {step.other_fields['block']}"} if "block" in step.other_fields else set()
    for text in step.condition_texts():
        guards.update(conjuncts(text.removeprefix("if: ")))
    ships = any(
        Act(0, name).deploys or (isinstance(given, dict) and "push" in given)
        for name, given in plugins_of(step.node.data)
    )
    once_only = "every shard would publish through its plugin" if ships else ""
    if "notify" in step.node.fields:
        once_only = "every shard would send its notification"
    return Behaviour(
        jobs=[Job(_acts(step, index)) for index in range(step.shards)],
        settings=repr([sorted(settings.items()), step.paths]),
        guards=frozenset(guards),
        queues=lambda trigger: frozenset([step.queue_on(trigger).lower()]),
        is_deployment=ships or is_deploy(step.key),
        splits_itself=bool(step.automatic_splitter) or _script_splits(step, definition),
        once_only=once_only,
    )


def _acts(step: DefinedStep, index: int) -> tuple[Act, ...]:
    env = {name: str(value) for name, value in step.env.items()}
    if step.shards > 1 or SHARD_VARIABLE in str(step.commands):
        env |= {SHARD_VARIABLE: str(index), COUNT_VARIABLE: str(step.shards)}
    written, acts, folder = str(step.node.data), [], step.working_dir
    uploads, downloads = ("*" if each.search(written) else "" for each in (_UPLOADS, _DOWNLOADS))
    for position, its_calls in enumerate(calls(step.commands, folder)):
        text = step.commands[position]
        if "--ci-plan" in text and "--ci-shard" not in text:  # the plugin asks Buildkite
            text = text.replace("--ci-plan", f"--ci-shard={index + 1}/{step.shards} --ci-plan")
        if its_calls and not re.search(r"\b(cd|pushd) ", text):  # the commands share one shell
            folder = its_calls[0].folder
        acts.append(Act(position, text, folder, "", env, uploads, downloads))
    return tuple(acts)


def _script_splits(step: DefinedStep, definition: Definition) -> bool:
    """Whether a command that may split the tests is given the job's number and their count."""
    texts, tree = [step.sharding.command, *map(str, step.env.values())], definition.tree
    if step.sharding.kind == "split" and step.sharding.total is None:
        # The flags may be out of an edit's reach, as inside `bash -c`.
        is_in_reach = any(call.part for act in _acts(step, 0) for call in act.runner_calls(tree))
        return not is_in_reach and bool(_READS_BOTH.match("\n".join([*texts, *step.commands])))
    if step.sharding.kind != "unknown":
        return False
    for call in calls((step.sharding.command,), step.working_dir)[0]:
        texts += scripts_of(call, tree)
    return bool(_READS_BOTH.match("\n".join(texts)))
