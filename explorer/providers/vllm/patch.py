"""Edits to the job files of vLLM's generator.

A mirror inherits most of its step's fields. Where only one of the two is to change, the mirror is
given the field for itself.
"""

from copy import deepcopy
from dataclasses import replace
from typing import Any

from explorer.core.changes import AUTOMATIC_SPLITTER
from explorer.definitions.definition import DefinedStep
from explorer.definitions.patching.draft import Draft
from explorer.definitions.patching.edits import UnsafeEditError
from explorer.definitions.patching.yaml_data import put
from explorer.providers.buildkite import patch as buildkite
from explorer.providers.buildkite.patch import NAME_FIELDS
from explorer.providers.vllm.devices import Devices, is_amd_gpu
from explorer.providers.vllm.rules import ROCM_BASE, obstacle

NOT_INHERITED = ("no_plugin", "dind", "agent_tags", "retry")  # by a mirror from its step

_DEFAULTS = {"parallelism": 1, "optional": False, "automatic_shard": False}


def _patch(whole: Draft) -> None:
    for draft in whole.by_entry():
        entry = _Entry(draft)
        match draft.edit.key:
            case "queue" if not draft.edit.on:
                for step in draft.steps:
                    _set_device(draft, entry.amd if step.mirror_of else entry.own, step)
            case "timeout":
                for step in draft.steps:
                    buildkite.patch_step(draft, entry.amd if step.mirror_of else entry.own)
            case "remove":
                entry.remove()
            case "add" if not draft.step.mirror_of:
                buildkite.add_copies(draft, entry.own)
            case _:
                entry.set_inherited()


PATCHER = replace(buildkite.PATCHER, ways=lambda _: [_patch])


def _edit_fields(draft: Draft, fields: dict[str, Any]) -> None:
    step, edit = draft.step, draft.edit
    if edit.splitter == AUTOMATIC_SPLITTER:
        if reason := obstacle(step):
            raise UnsafeEditError(f"vLLM's planner cannot shard it: {reason}")
        if not step.automatic_shard:
            put(fields, "automatic_shard", True, NAME_FIELDS)
        if edit.shards > 1:
            draft.notes.append(f"vLLM's planner picks the shards, which need not be {edit.shards}")
    elif edit.key in ("shards", "workers") and step.automatic_splitter:
        raise UnsafeEditError("vLLM's planner picks its shards. Turn automatic_shard off first")
    elif edit.shards > 1 and (step.nodes or 1) > 1:
        raise UnsafeEditError("it runs on several nodes")
    elif edit.key in ("shards", "workers", "needs", "max_parallel"):
        buildkite.patch_step(draft, fields)
    elif (edit.key, edit.on) == ("remove_on", "pull_request") or edit.only_on == ("nightly",):
        put(fields, "optional", True, NAME_FIELDS)
        draft.notes.append("an optional step runs nightly, or when it is unblocked")
    else:
        raise UnsafeEditError("vLLM's format has no field for that")


class _Entry:
    """A step and its mirror, either or both of which the edit is of."""

    def __init__(self, draft: Draft) -> None:
        jobs = draft.definition.jobs
        self._draft = draft
        self.step = jobs.get(draft.step.mirror_of, draft.step)
        self.mirror = next((s for s in jobs.values() if s.mirror_of == self.step.key), None)
        self.own = draft.documents.entry(self.step.node)
        self.amd: dict[str, Any] = self.own["mirror"]["amd"] if self.mirror else {}

    def set_inherited(self) -> None:
        """Each is edited as if it stood alone, and the mirror is given what it cannot inherit."""
        draft, mirrored = self._draft, {**deepcopy(self.own), **deepcopy(self.amd)}
        for step, fields in ((self.step, self.own), (self.mirror, mirrored)):
            if step and step in draft.steps:
                _edit_fields(draft.of([step]), fields)
        if not self.mirror:
            return
        for name in reversed({**_DEFAULTS, **self.own, **mirrored}):
            wanted = mirrored.get(name, _DEFAULTS.get(name))
            has = self.amd.get(name, self.own.get(name, _DEFAULTS.get(name)))
            if name not in ("mirror", "key") and wanted is not None and str(wanted) != str(has):
                put(self.amd, name, wanted, ["device"])

    def remove(self) -> None:
        draft = self._draft
        if self.step not in draft.steps:
            del self.own["mirror"]
        elif self.mirror and self.mirror not in draft.steps:
            self._leave_only_mirror(self.mirror)
        else:
            buildkite.delete(draft, self.own)

    def _leave_only_mirror(self, mirror: DefinedStep) -> None:
        """The mirror becomes a step of its own, under the same key."""
        for name in ("mirror", "timeout_in_minutes", *NOT_INHERITED):
            self.own.pop(name, None)
        env = (self.own.get("env") or {}) | (self.amd.get("env") or {})
        self.own.update(self.amd | ({"env": env} if env else {}))
        put(self.own, "key", mirror.key, NAME_FIELDS)
        reason = f'its mirror "{mirror.name}" is now a step, so list the file that set it off'
        self._draft.leave(reason, f"source_file_dependencies:\n  - {ROCM_BASE}")


def _set_device(draft: Draft, fields: dict[str, Any], step: DefinedStep) -> None:
    devices, queue = Devices.load(draft.definition.source.devices), draft.edit.queue
    if devices.by_label(step.label, fields.get("device") or ""):
        raise UnsafeEditError("the generator picks its queue by its label")
    if is_amd_gpu(queue) != is_amd_gpu(step.queue):
        raise UnsafeEditError("AMD's queues run another image. Use a mirror to run a step there")
    if device := devices.device(queue):
        put(fields, "device", device, NAME_FIELDS)
    elif devices.queue("", step.devices) == queue:
        fields.pop("device", None)
    elif counts := [count for count, each in devices.num_devices.items() if each == queue]:
        wanted = " or ".join(counts).replace("other", "1")
        reason = f"a step gets {queue} only with num_devices of {wanted}, which its tests must suit"
        raise UnsafeEditError(reason)
    else:
        raise UnsafeEditError(f"no device gives the queue {queue}. Add one with --devices")
