"""Edits to the job files of vLLM's generator.

A mirror inherits most of its step's fields. Where only one of the two is to change, the mirror is
given the field for itself.
"""

from dataclasses import replace
from typing import Any

from explorer.definitions.definition import DefinedStep
from explorer.definitions.patching.draft import Draft
from explorer.definitions.patching.edits import (
    Add,
    Edit,
    Remove,
    SetQueue,
    SetShards,
    SetTimeout,
    SetWorkers,
    UnsafeEditError,
)
from explorer.definitions.patching.yaml_text import as_yaml
from explorer.definitions.yaml_nodes import Node
from explorer.providers.buildkite import patch as buildkite
from explorer.providers.buildkite.patch import NAME_FIELDS
from explorer.providers.vllm.devices import Devices, is_amd_gpu
from explorer.providers.vllm.eligibility import obstacle
from explorer.providers.vllm.rules import ROCM_BASE

NOT_INHERITED = ("no_plugin", "dind", "agent_tags", "retry")  # by a mirror from its step


def patch(draft: Draft, edit: Edit) -> None:
    entry = _Entry(draft)
    match edit:
        case SetShards() | SetWorkers():
            entry.set_commands(edit)
        case SetTimeout(minutes=minutes):
            for step in draft.steps:
                buildkite.set_timeout(draft, entry.node_of(step), minutes)
        case SetQueue(on=None, queue=queue):
            for step in draft.steps:
                _set_device(draft, entry, step, queue)
        case Remove(on=None):
            entry.remove()
        case Remove(on="pull_request"):
            entry.set_inherited("optional", True, entry.mirror and entry.mirror.optional)
            draft.notes.append("an optional step runs nightly, or when it is unblocked")
        case Add(names=names) if not draft.step.mirror_of:
            buildkite.add_copies(draft, entry.node, names)
        case _:
            raise UnsafeEditError("vLLM's format has no field for that")


def snippet(step: DefinedStep, edit: Edit) -> str:
    match edit:
        case SetShards(splitter="vllm"):
            return "automatic_shard: true"
        case SetQueue(queue=queue):
            return as_yaml({"device": Devices.load().device(queue) or queue})
        case Remove():
            return "optional: true  # or delete the step"
    return buildkite.snippet(step, edit)


class _Entry:
    """A step and its mirror, either or both of which the edit is of."""

    def __init__(self, draft: Draft) -> None:
        jobs = draft.definition.jobs
        self._draft, self._yaml = draft, draft.yaml
        self.step = jobs.get(draft.step.mirror_of, draft.step)
        self.mirror = next((s for s in jobs.values() if s.mirror_of == self.step.key), None)
        self.node = draft.yaml.written(self.step.node)
        self._edits_step, self._edits_mirror = self.step in draft.steps, self.mirror in draft.steps

    @property
    def amd(self) -> Node:
        mirrors = self.node.get("mirror")
        amd = mirrors.get("amd") if mirrors else None
        assert amd is not None
        return amd

    def node_of(self, step: DefinedStep) -> Node:
        return self.amd if step.mirror_of else self.node

    def set_inherited(self, name: str, value: Any, mirror_value: Any) -> None:
        """`mirror_value` is what the mirror has now."""
        if self._edits_step:
            self._draft.splices += self._yaml.set_field(self.node, name, value, NAME_FIELDS)
        if self._edits_mirror:
            self._set_on_mirror(name, value)
        elif self.mirror and name not in self.amd.fields and mirror_value != value:
            self._set_on_mirror(name, mirror_value)

    def set_commands(self, edit: SetShards | SetWorkers) -> None:
        if isinstance(edit, SetShards) and edit.splitter == "vllm":
            self._enroll(edit)
            return
        if self._edits_step:
            self._set_own_commands(self.step, self.node, edit)
        if self.mirror is None:
            return
        has_commands = bool(self.amd.get("commands"))
        if not self._edits_mirror:
            changes_commands = any(old != new for old, new in self._draft.scripts.items())
            self._keep_mirror(edit, changes_commands and not has_commands)
        elif has_commands:
            self._set_own_commands(self.mirror, self.amd, edit)
        elif self._edits_step:
            if isinstance(edit, SetShards) and "parallelism" in self.amd.fields:
                self._set_on_mirror("parallelism", edit.count)
        else:
            self._give_mirror_commands(edit)

    def remove(self) -> None:
        draft = self._draft
        keys = {step.key for step in draft.steps}
        if needing := [s.name for s in draft.definition.jobs.values() if keys & set(s.needs)]:
            raise UnsafeEditError(f'"{needing[0]}" depends on it')
        if not self._edits_step:
            draft.splices += self._yaml.remove_field(self.node, "mirror")
        elif self.mirror and not self._edits_mirror:
            self._leave_only_mirror(self.mirror)
        else:
            top = self._yaml.top
            steps = top.get("steps")
            assert steps is not None
            if len(steps.items) == 1:
                draft.splices += self._yaml.set_field(top, "steps", [])
            else:
                draft.splices += self._yaml.remove_items(steps, [self.node])

    def _set_own_commands(
        self, step: DefinedStep, node: Node, edit: SetShards | SetWorkers
    ) -> None:
        draft = replace(self._draft, steps=[step])  # which shares its lists
        if isinstance(edit, SetWorkers):
            if step.automatic_splitter:
                raise UnsafeEditError("vLLM's planner does not shard a step that has workers")
            buildkite.commands_of(draft, node).set_workers(edit.count)
            return
        if step.automatic_splitter:
            raise UnsafeEditError("vLLM's planner picks its shards. Turn automatic_shard off first")
        if (step.nodes or 1) > 1 and edit.count != 1:
            raise UnsafeEditError("it runs on several nodes")
        buildkite.set_shards(draft, node, edit)

    def _keep_mirror(self, edit: SetShards | SetWorkers, needs_commands: bool) -> None:
        assert self.mirror is not None
        is_recounted = isinstance(edit, SetShards) and edit.count != self.mirror.shards
        if is_recounted and "parallelism" not in self.amd.fields:
            self._set_on_mirror("parallelism", self.mirror.shards)
            self._draft.notes.append("its AMD mirror is kept as it runs today")
        if needs_commands:
            self._set_on_mirror("commands", list(self.mirror.commands))

    def _give_mirror_commands(self, edit: SetShards | SetWorkers) -> None:
        """Edit the step's commands as if they were the mirror's, and write the outcome there."""
        assert self.mirror is not None
        scratch = replace(self._draft, steps=[self.mirror], splices=[], scripts={})
        if isinstance(edit, SetWorkers):
            buildkite.commands_of(scratch, self.node).set_workers(edit.count)
        else:
            buildkite.set_shards(scratch, self.node, edit)
            self._set_on_mirror("parallelism", edit.count)
        edited = {old.strip(): new.strip() for old, new in scratch.scripts.items() if old != new}
        if edited:
            self._set_on_mirror(
                "commands", [edited.get(each, each) for each in self.mirror.commands]
            )

    def _enroll(self, edit: SetShards) -> None:
        for step in self._draft.steps:
            if reason := obstacle(step):
                raise UnsafeEditError(f"vLLM's planner cannot shard it: {reason}")
        if not all(step.automatic_shard for step in self._draft.steps):
            self.set_inherited("automatic_shard", True, self.mirror and self.mirror.automatic_shard)
        if edit.count:
            self._draft.notes.append(
                f"vLLM's planner picks the shards, which need not be {edit.count}"
            )

    def _leave_only_mirror(self, mirror: DefinedStep) -> None:
        """The mirror becomes a step of its own, under the same key."""
        draft, amd = self._draft, self.amd
        if "env" in amd.fields and "env" in self.node.fields:
            raise UnsafeEditError("its AMD mirror must become a step, with the `env` of both")
        first: dict[str, Any] = {}
        if "key" in self.node.fields:
            draft.splices += self._yaml.set_field(self.node, "key", mirror.key)
        else:
            first["key"] = mirror.key
        for name in dict.fromkeys((*amd.fields, *NOT_INHERITED, "timeout_in_minutes")):
            draft.splices += self._yaml.remove_field(self.node, name)
        draft.splices.append(self._yaml.unwrap(self.node, "mirror", amd, first))
        reason = f'its mirror "{mirror.name}" is now a step, so list the file that set it off'
        draft.follow_ups.append((reason, as_yaml({"source_file_dependencies": [ROCM_BASE]})))

    def _set_on_mirror(self, name: str, value: Any) -> None:
        self._draft.splices += self._yaml.set_field(self.amd, name, value, ["device"])


def _set_device(draft: Draft, entry: _Entry, step: DefinedStep, queue: str) -> None:
    devices, node = Devices.load(draft.definition.source.devices), entry.node_of(step)
    if step.queue == queue:
        return
    if devices.by_label(step.label, node.data.get("device") or ""):
        raise UnsafeEditError("the generator picks its queue by its label")
    if is_amd_gpu(queue) != is_amd_gpu(step.queue):
        raise UnsafeEditError("AMD's queues run another image. Use a mirror to run a step there")
    if device := devices.device(queue):
        draft.splices += draft.yaml.set_field(node, "device", device, NAME_FIELDS)
    elif devices.queue("", step.devices) == queue:
        draft.splices += draft.yaml.remove_field(node, "device")
    elif counts := [count for count, each in devices.num_devices.items() if each == queue]:
        wanted = " or ".join(counts).replace("other", "1")
        reason = f"a step gets {queue} only with num_devices of {wanted}, which its tests must suit"
        raise UnsafeEditError(reason, f"num_devices: {wanted.split()[0]}  # and no device")
    else:
        raise UnsafeEditError(f"no device gives the queue {queue}. Add one with --devices")
