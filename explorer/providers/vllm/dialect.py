"""vLLM's dialect: ci_config.yaml and its job folders, from which it generates Buildkite's."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated

from explorer.core.changes import AUTOMATIC_SPLITTER
from explorer.core.names import MIRROR_PREFIX, key_from_label
from explorer.definitions.definition import DefinedStep, Definition, linked
from explorer.definitions.dialect import DefinitionSource, Dialect
from explorer.definitions.shell import WorkingDir
from explorer.definitions.yaml_models import Entries, Table, Texts, YamlModel, parse, whole_number
from explorer.definitions.yaml_nodes import Node
from explorer.providers.buildkite.dialect import named
from explorer.providers.buildkite.fields import CommandFields, set_fields
from explorer.providers.buildkite.reader import HOME, SHARD_VARIABLE
from explorer.providers.vllm.devices import Devices, is_amd_gpu
from explorer.providers.vllm.patch import NOT_INHERITED, PATCHER
from explorer.providers.vllm.rules import RUN_ALL, RUN_ALL_EXCEPT, VllmRules, obstacle

IMAGE, AMD_IMAGE = "image-build", "image-build-amd"
MAX_FILES = 1_000

_CONFIGS = ("ci_config.yaml", "ci_config.yml")
_ENTRIES = [f"{folder}{name}" for name in _CONFIGS for folder in (f"{HOME}/", "")]
_TOP = WorkingDir(checkout="/vllm-workspace")
# A step that names no folder starts in tests/ in vLLM's image, and at the top on other machines.
_DEFAULT_DIR = replace(_TOP, path="tests", from_top=("tests", HOME))
# The generator passes over any field that it does not know, and so these are all the others.
_OTHER_FIELDS = (
    "no_plugin", "no_gpu", "retry", "agent_tags", "mount_buildkite_agent", "torch_nightly",
    "autorun_on_main", "gpu", "num_gpus",
)  # fmt: skip
# The generator gives a mirror these, so its standalone twin may differ in them.
_GENERATED_FOR_MIRROR = ("label", "timeout_seconds", "depends_on", "num_devices")


class _ConfigFields(YamlModel):
    job_dirs: Texts = ()
    run_all_patterns: Texts = ()
    run_all_exclude_patterns: Texts = ()
    automatic_shard_default: bool = False


class _GroupFields(YamlModel):
    group: str = ""
    depends_on: Texts = ()
    steps: Entries


class _JobFields(CommandFields):
    label: str = ""
    key: str = ""
    device: str = ""
    num_devices: Annotated[int | None, whole_number(0)] = None
    num_nodes: Annotated[int | None, whole_number(0)] = None
    working_dir: str = ""
    source_file_dependencies: Texts = ()
    depends_on: Texts = ()
    optional: bool = False
    soft_fail: bool = False
    automatic_shard: bool = False
    dind: bool = True
    mirror: Table


class _MirrorsFields(YamlModel):
    amd: Table


def _recognises(source: DefinitionSource) -> bool:
    path = source.first(_ENTRIES)
    top = source.document(path) if path else None
    if top is None:
        return False
    return "job_dirs" in top.fields or {"group", "steps"} <= top.fields.keys()


def _read(source: DefinitionSource) -> Definition:
    path = source.first(_ENTRIES) or ""
    top = source.document(path)
    assert top is not None
    if "job_dirs" not in top.fields:
        cause = "a job file of vLLM's dialect. Name the repository or its .buildkite folder."
        raise top.error(cause, "group")
    config = parse(_ConfigFields, top)
    devices, warnings = Devices.load(source.devices), dict[str, str]()
    steps: list[DefinedStep] = []
    for file, in_repository in _job_files(source, path, top, warnings).items():
        if not (node := source.document(file)):
            continue
        if not node.is_mapping:
            raise node.error("a job file must be a mapping with group and steps.")
        group, by_default = parse(_GroupFields, node), config.automatic_shard_default
        steps += _JobFile(node, group, in_repository, devices, by_default, warnings).steps()
    if any(step.key == AMD_IMAGE for step in steps):
        steps = [_on_amd_image(step) if step.make == "amd" else step for step in steps]
    settings = {name: _patterns(top, config, name) for name in (RUN_ALL, RUN_ALL_EXCEPT)}
    return Definition(source, DIALECT, linked(named(steps)), list(warnings.values()), settings)


def _job_files(
    source: DefinitionSource, config_path: str, config: Node, warnings: dict[str, str]
) -> dict[str, str]:
    """Each job file, with its path in the repository: a copy of .buildkite may have any name."""
    tree, home = source.tree, posixpath.dirname(config_path)
    files: dict[str, str] = {}
    for given in parse(_ConfigFields, config).job_dirs:
        folder = posixpath.normpath(given)
        if folder.split("/")[0] in ("", ".."):
            raise config.error(f'job_dirs must stay in the repository; got "{given}".', "job_dirs")
        beside = posixpath.normpath(posixpath.join(home, f"{folder}/".removeprefix(f"{HOME}/")))
        is_home = folder.split("/")[0] == HOME
        actual = beside if is_home or not tree.below(folder) else folder
        found = [
            path
            for path in tree.below(actual)
            if path.lower().endswith((".yaml", ".yml")) and path != config_path and tree.has(path)
        ]
        if not found:
            warnings[folder] = f"{config.location.file}: the job folder {given} has no YAML file."
        files |= {path: f"{folder}/{posixpath.relpath(path, actual)}" for path in found}
    if not 1 <= len(files) <= MAX_FILES:
        cause = f"job_dirs must hold from 1 to {MAX_FILES:,} YAML files; found {len(files):,}."
        raise config.error(cause, "job_dirs")
    return files


def _patterns(node: Node, config: _ConfigFields, name: str) -> list[str]:
    patterns: tuple[str, ...] = getattr(config, name)
    for pattern in patterns:
        try:
            re.compile(pattern)
        except (re.error, RecursionError, OverflowError) as error:
            raise node.error(f'"{pattern}" is not a regular expression: {error}.', name) from None
    return sorted(patterns)


def _on_amd_image(step: DefinedStep) -> DefinedStep:
    needs = tuple(dict.fromkeys([AMD_IMAGE, *(key for key in step.needs if key != IMAGE)]))
    return step if step.key == AMD_IMAGE else replace(step, needs=needs, depends_on=needs)


@dataclass
class _JobFile:
    top: Node
    group: _GroupFields
    path: str  # in the repository
    devices: Devices
    shard_by_default: bool
    warnings: dict[str, str]  # which it adds to

    def steps(self) -> Iterator[DefinedStep]:
        for node in self.top.entries("steps"):
            if not node.is_mapping:
                raise self.top.wrong("steps", "a list of mappings, each with a label")
            step = self._step(node, parse(_JobFields, node))
            yield step
            mirrors = node.get("mirror")
            if mirrors and parse(_MirrorsFields, mirrors).amd and (amd := mirrors.get("amd")):
                yield self._mirror(step, amd)

    def _mirror(self, step: DefinedStep, amd: Node) -> DefinedStep:
        own = parse(_JobFields, amd)
        if not own.device:
            raise amd.error(f'the AMD mirror of "{step.label}" needs a device.')
        label = own.label or f"{MIRROR_PREFIX}{step.label} ({own.device})"
        inherited = {n: value for n, value in step.node.fields.items() if n not in NOT_INHERITED}
        node = amd.with_fields(inherited | amd.fields)
        fixed = {
            "key": f"amd-{step.key}",
            "label": label,
            "commands": own.commands or step.commands,
            "env": {**step.env, **own.env},
            "timeout_in_minutes": own.timeout_in_minutes,  # its own or none, never the step's
        }
        mirror = self._step(node, parse(_JobFields, node).model_copy(update=fixed))
        return replace(
            mirror, label=label, mirror_of=step.key, generated_fields=_GENERATED_FOR_MIRROR
        )

    def _step(self, node: Node, fields: _JobFields) -> DefinedStep:
        label, device = fields.label, fields.device
        if not label:
            raise node.error("a step needs a label.")
        key = fields.key or key_from_label(label)
        queue, trunk_queue = self._queues(node, fields)
        if is_amd_gpu(device) and not label.startswith((MIRROR_PREFIX, ":amd:")):
            label = f"{MIRROR_PREFIX}{label} ({device})"
        depends_on = fields.depends_on or self.group.depends_on
        says_itself = "automatic_shard" in fields.model_fields_set
        others = set_fields(node, _OTHER_FIELDS)
        if not fields.dind:
            others["dind"] = False
        step = DefinedStep(
            key,
            label,
            node,
            group=self.group.group,
            queue=queue,
            trunk_queue=trunk_queue,
            make="amd" if is_amd_gpu(device) else "",
            devices=fields.num_devices,
            nodes=fields.num_nodes,
            shards=fields.parallelism,
            shard_variable=SHARD_VARIABLE,
            automatic_shard=fields.automatic_shard if says_itself else self.shard_by_default,
            commands=fields.commands,
            working_dir=_TOP.enter(fields.working_dir) if fields.working_dir else _DEFAULT_DIR,
            env=fields.env,
            depends_on=depends_on,
            depends_line=(node if fields.depends_on else self.top).line_of("depends_on"),
            needs=depends_on,
            paths=fields.source_file_dependencies,
            own_file=posixpath.normpath(self.path) if self.group.depends_on else "",
            optional=fields.optional,
            soft_fail=fields.soft_fail,
            timeout_seconds=fields.timeout_seconds,
            concurrency=fields.concurrency,
            concurrency_group=fields.concurrency_group,
            holds_other_builds=fields.holds_other_builds,
            other_fields=others,
        )
        if step.automatic_shard and not obstacle(step):
            return replace(step, automatic_splitter=AUTOMATIC_SPLITTER)
        return step

    def _queues(self, node: Node, fields: _JobFields) -> tuple[str, str]:
        """For a pull request, and for the main branch where that differs."""
        if by_label := self.devices.by_label(fields.label, fields.device):
            return by_label
        queue = self.devices.queue(fields.device, fields.num_devices)
        if queue is None:
            cause = (
                f'the device table has no "{fields.device}", so it is taken for the name of a '
                "queue. Add it with --devices."
            )
            self.warnings[fields.device] = str(node.error(cause, "device"))
        return queue or fields.device, ""


DIALECT = Dialect(
    home=HOME,
    entries=_ENTRIES,
    required="`job_dirs` in vLLM's dialect",
    recognises=_recognises,
    read=_read,
    rules=VllmRules,
    patcher=PATCHER,
    needs_trigger=True,
    has_automatic_sharding=True,
)
