"""The table that gives a step of vLLM's dialect its queue."""

from fnmatch import fnmatchcase
from pathlib import Path

from pydantic import Field

from explorer.core.bundled import DATA
from explorer.core.files import read_text
from explorer.core.toml import parse_toml
from explorer.core.validation import Name, Text, TomlTable, validated
from explorer.model.prices.hardware import of_queue

_AMD_BUILDER = "amd_cpu"  # the one device that the generator looks at before the label


def is_amd_gpu(name: str) -> bool:
    """Of a device or a queue."""
    hardware = of_queue(name)
    return hardware.vendor == "amd" and hardware.chip is not None


class _DockerTable(TomlTable):
    premerge: Text = ""
    postmerge: Text = ""
    arm64_premerge: Text = ""
    arm64_postmerge: Text = ""


class Devices(TomlTable):
    devices: dict[Name, Text] = Field(default_factory=dict)
    num_devices: dict[Name, Text] = Field(default_factory=dict)
    labels: dict[Name, Text] = Field(default_factory=dict)
    docker: _DockerTable = Field(default_factory=_DockerTable)

    @classmethod
    def load(cls, override: Path | None = None) -> "Devices":
        tables: dict[str, dict[str, str]] = {name: {} for name in cls.model_fields}
        # The user's entries come first, so that their patterns are tried before the built-in ones.
        for path in filter(None, (override, DATA / "devices.toml")):
            file = validated(cls, parse_toml(read_text(path), str(path)), str(path))
            for name, entries in file.model_dump(exclude_unset=True).items():
                for key, queue in entries.items():
                    tables[name].setdefault(key.lower(), queue)
        return cls.model_validate(tables)

    def queue(self, device: str, count: int | None) -> str | None:
        """None for a device that the table does not have."""
        if not (device := device.lower()):
            return self.num_devices.get(str(count), self.num_devices["other"])
        patterns = (queue for name, queue in self.devices.items() if fnmatchcase(device, name))
        queue = self.devices.get(device) or next(patterns, None)
        return queue.replace("{device}", device) if queue else None

    def device(self, queue: str) -> str | None:
        """The `device` that puts a step on `queue`; None if the table has none."""
        for name, template in self.devices.items():
            before, is_pattern, after = template.partition("{device}")
            device = queue.removeprefix(before).removesuffix(after) if is_pattern else name
            if self.queue(device, None) == queue and not set(device) & set("*?["):
                return device
        return None

    def by_label(self, label: str, device: str) -> tuple[str, str] | None:
        """The queue that a label decides, for a pull request and, if it differs, for main."""
        if device == _AMD_BUILDER:
            return None
        if queue := self.labels.get(label.lower()):
            return queue, ""
        if not label.startswith(":docker:"):
            return None
        if "arm64" in label:  # the generator's own test
            return self.docker.arm64_premerge, self.docker.arm64_postmerge
        return self.docker.premerge, self.docker.postmerge
