"""What a price book's TOML may say."""

from pydantic import Field

from explorer.core.validation import Count, Name, Number, Seconds, Text, TomlTable


class QueueTable(TomlTable):
    usd_per_hour: Number | None = None
    devices: Count | None = None
    vendor: Text | None = None
    agents: Count | None = None
    round_up_to: Seconds | None = None


class PriceFile(TomlTable):
    assumed_usd_per_hour: Number | None = None
    queues: dict[Name, QueueTable] = Field(default_factory=dict)
