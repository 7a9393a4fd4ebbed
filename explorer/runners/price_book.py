"""Price books as TOML."""

from functools import cache
from pathlib import Path

from explorer.core.bundled import DATA
from explorer.core.files import read_text
from explorer.core.toml_fields import Fields, quoted
from explorer.runners.prices import Price, PriceBook


@cache
def built_in() -> PriceBook:
    return load(DATA / "prices.toml")


def load(path: Path) -> PriceBook:
    return parse(read_text(path), str(path))


def parse(text: str, name: str) -> PriceBook:
    top = Fields.parse(text, name).only(["queues", "assumed_usd_per_hour"])
    queues = top.table("queues")
    return PriceBook(
        {queue.strip(): _price(queues.table(queue)) for queue in queues.values},
        top.number("assumed_usd_per_hour"),
    )


def _price(entry: Fields) -> Price:
    entry = entry.only(["usd_per_hour", "devices", "vendor", "agents", "round_up_to"])
    vendor = entry.text("vendor")
    return Price(
        usd_per_hour=entry.number("usd_per_hour"),
        devices=entry.count("devices"),
        vendor=vendor and vendor.lower(),
        agents=entry.count("agents"),
        round_up_seconds=entry.duration("round_up_to"),
    )


def dump(book: PriceBook) -> str:
    """The TOML that `parse` reads back as `book`."""
    assumed = book.assumed_usd_per_hour
    lines = [] if assumed is None else [f"assumed_usd_per_hour = {assumed!r}", ""]
    for queue, price in sorted(book.queues.items()):
        entry = {
            "usd_per_hour": price.usd_per_hour,
            "devices": price.devices,
            "vendor": price.vendor and quoted(price.vendor),
            "agents": price.agents,
            "round_up_to": price.round_up_seconds,
        }
        lines.append(f"[queues.{quoted(queue)}]")
        lines += [f"{key} = {value}" for key, value in entry.items() if value is not None] + [""]
    return "\n".join(lines)
