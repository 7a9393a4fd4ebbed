"""The table that gives a step of vLLM's dialect its queue."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from explorer.core.bundled import DATA
from explorer.core.files import read_text
from explorer.core.toml_fields import Fields

_TABLES = ("devices", "num_devices", "docker")


@dataclass(frozen=True)
class Devices:
    devices: dict[str, str]
    num_devices: dict[str, str]
    docker: dict[str, str]

    @classmethod
    def load(cls, override: Path | None = None) -> "Devices":
        tables: dict[str, dict[str, str]] = {name: {} for name in _TABLES}
        for path in filter(None, (DATA / "devices.toml", override)):
            fields = Fields.parse(read_text(path), str(path)).only(_TABLES)
            for name, known in tables.items():
                table = fields.table(name)
                if name == "docker" and known:
                    table = table.only(known)
                given = {key.lower(): table.text(key) or "" for key in table.values}
                tables[name] = given | {k: v for k, v in known.items() if k not in given}
        return cls(**tables)

    def queue(self, device: str, count: int | None) -> str | None:
        """None for a device that the table does not have."""
        if not (device := device.lower()):
            return self.num_devices.get(str(count), self.num_devices["other"])
        patterns = (queue for name, queue in self.devices.items() if fnmatchcase(device, name))
        queue = self.devices.get(device) or next(patterns, None)
        return queue and queue.replace("{device}", device)

    def image_queues(self, label: str) -> tuple[str, str]:
        """For a pull request, and for the main branch."""
        kind = "arm64_" if "arm64" in label else ""
        return self.docker[f"{kind}premerge"], self.docker[f"{kind}postmerge"]
