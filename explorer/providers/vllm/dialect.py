"""vLLM's dialect: ci_config.yaml and its job folders."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from explorer.core.names import MAX_SHARDS, MIRROR_PREFIX, key_from_label
from explorer.definitions.definition import DefinedStep, Definition, linked
from explorer.definitions.shell import from_top
from explorer.definitions.trees import Tree
from explorer.definitions.yaml_fields import Fields, Loader, error_at, plain
from explorer.providers.vllm.devices import Devices

CONFIG = "ci_config.yaml"
HOME = ".buildkite"
IMAGE, AMD_IMAGE = "image-build", "image-build-amd"
MAX_FILES = 1_000

_AMD_GPU = re.compile(r"mi\d", re.IGNORECASE)
_KNOWN = frozenset((
    "label", "key", "device", "num_devices", "num_nodes", "working_dir", "commands", "command",
    "source_file_dependencies", "depends_on", "optional", "soft_fail", "parallelism",
    "concurrency", "timeout_in_minutes", "automatic_shard", "mirror", "env",
))  # fmt: skip


def read(name: str, tree: Tree, config_path: str, config: Fields, devices: Devices) -> Definition:
    reader = _Reader(devices, config.flag("automatic_shard_default"))
    files = _job_files(tree, config_path, config, reader.warnings)
    texts, loader, steps = {}, Loader(), list[DefinedStep]()
    for path, path_in_repository in files.items():
        file = tree.name(path)
        texts[file] = tree.read(path)
        group = loader.load(texts[file], file)
        if not isinstance(group, Fields | None):
            raise error_at(file, 1, "a job file must be a mapping with group and steps.")
        steps += reader.group(group, path_in_repository) if group else ()
    if any(step.key == AMD_IMAGE for step in steps):
        steps = [_on_amd_image(step) if step.key in reader.on_amd else step for step in steps]
    return Definition(
        name,
        "vllm",
        *linked(steps),
        tree,
        texts,
        _patterns(config, "run_all_patterns"),
        _patterns(config, "run_all_exclude_patterns"),
        tuple(reader.warnings.values()),
    )


def _job_files(
    tree: Tree, config_path: str, config: Fields, warnings: dict[str, str]
) -> dict[str, str]:
    """Each job file, with its path in the repository: a copy of .buildkite may have any name."""
    home, files = posixpath.dirname(config_path), dict[str, str]()
    for given in config.texts("job_dirs"):
        folder = posixpath.normpath(given)
        if folder.split("/")[0] in ("", ".."):
            raise config.error(f'job_dirs must stay in the repository; got "{given}".', "job_dirs")
        beside = posixpath.normpath(posixpath.join(home, f"{folder}/".removeprefix(f"{HOME}/")))
        is_home = folder.split("/")[0] == HOME
        place = beside if is_home or not tree.below(folder) else folder
        found = [
            path
            for path in tree.below(place)
            if path.lower().endswith((".yaml", ".yml")) and path != config_path and tree.has(path)
        ]
        if not found:
            warnings[folder] = f"{config.file}: the job folder {given} has no YAML file."
        files |= {path: f"{folder}/{posixpath.relpath(path, place)}" for path in found}
    if not 1 <= len(files) <= MAX_FILES:
        cause = f"job_dirs must hold from 1 to {MAX_FILES:,} YAML files; found {len(files):,}."
        raise config.error(cause, "job_dirs")
    return files


def _patterns(config: Fields, key: str) -> tuple[re.Pattern[str], ...]:
    try:
        return tuple(map(re.compile, config.texts(key)))
    except (re.error, RecursionError, OverflowError) as error:
        pattern = getattr(error, "pattern", "")
        raise config.error(f'"{pattern}" is not a regular expression: {error}.', key) from None


def _on_amd_image(step: DefinedStep) -> DefinedStep:
    needs = tuple(dict.fromkeys([AMD_IMAGE, *(key for key in step.needs if key != IMAGE)]))
    return step if step.key == AMD_IMAGE else replace(step, needs=needs, depends_on=needs)


@dataclass
class _Reader:
    devices: Devices
    shard_by_default: bool
    warnings: dict[str, str] = field(default_factory=dict)
    on_amd: set[str] = field(default_factory=set)

    def group(self, group: Fields, path: str) -> Iterator[DefinedStep]:
        for fields in group.entries("steps"):
            if not isinstance(fields, Fields):
                raise group.wrong("steps", "a list of mappings, each with a label")
            step = self._step(fields, group, path)
            yield step
            if (amd := fields.table("mirror").table("amd")).values:
                yield self._mirror(step, fields, amd, group, path)

    def _mirror(
        self, step: DefinedStep, fields: Fields, amd: Fields, group: Fields, path: str
    ) -> DefinedStep:
        if not (device := amd.text("device")):
            raise amd.error(f'the AMD mirror of "{step.label}" needs a device.')
        # The generator gives a mirror its own timeout or none, never the step's.
        defaults = {"timeout_in_minutes": None, "commands": list(step.commands)}
        fixed = {
            "key": f"amd-{step.key}",
            "label": amd.text("label") or f"{MIRROR_PREFIX}{step.label} ({device})",
        }
        merged = fields.under(Fields(amd.file, amd.line, defaults | amd.values | fixed, amd.lines))
        mirror = self._step(merged, group, path)
        env = {**step.env, **mirror.env}
        return replace(mirror, label=fixed["label"], env=env, mirror_of=step.key)

    def _step(self, fields: Fields, group: Fields, path: str) -> DefinedStep:
        if not (label := fields.text("label")):
            raise fields.error("a step needs a label.")
        key = fields.text("key") or key_from_label(label)
        device, count = fields.text("device"), fields.count("num_devices", least=0)
        queue, trunk_queue = self.devices.queue(device, count), ""
        if label.startswith(":docker:"):
            queue, trunk_queue = self.devices.image_queues(label)
        elif queue is None:
            self.warnings[device] = (
                f"{fields.file}, line {fields.line_of('device')}: the device table has no "
                f'"{device}", so it is taken for the name of a queue. Add it with --devices.'
            )
        if _AMD_GPU.match(device):
            self.on_amd.add(key)
            if not label.startswith((MIRROR_PREFIX, ":amd:")):
                label = f"{MIRROR_PREFIX}{label} ({device})"
        source = fields if fields.texts("depends_on") else group
        depends_on = source.texts("depends_on")
        folder = fields.text("working_dir")
        minutes = fields.count("timeout_in_minutes", least=0)
        return DefinedStep(
            key,
            label,
            fields.file,
            fields.line,
            group=group.text("group"),
            queue=queue or device,
            trunk_queue=trunk_queue,
            devices=count,
            nodes=fields.count("num_nodes", least=0),
            shards=fields.count("parallelism", MAX_SHARDS) or 1,
            automatic_shard=fields.flag("automatic_shard", self.shard_by_default),
            commands=fields.texts("commands", "command"),
            working_dir=from_top("", folder) if folder else None,
            env=plain(fields.table("env")),
            depends_on=depends_on,
            depends_line=source.line_of("depends_on"),
            needs=depends_on,
            paths=fields.texts("source_file_dependencies"),
            own_file=posixpath.normpath(path) if group.texts("depends_on") else "",
            optional=fields.flag("optional"),
            soft_fail=fields.flag("soft_fail"),
            timeout_seconds=minutes * 60 if minutes else None,
            concurrency=fields.count("concurrency"),
            unknown=fields.besides(_KNOWN),
        )
