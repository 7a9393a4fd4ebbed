"""Price books as TOML."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import tomli_w

from explorer.core.bundled import DATA
from explorer.core.durations import parse_duration
from explorer.core.files import read_text
from explorer.core.toml import parse_toml
from explorer.runners.prices import Price, PriceBook

CATALOGUE = DATA / "prices.toml"


@cache
def built_in() -> PriceBook:
    """A test validates the catalogue, so that start-up need not import pydantic."""
    return _book(parse_toml(read_text(CATALOGUE), str(CATALOGUE)))


def load(path: Path) -> PriceBook:
    return parse(read_text(path), str(path))


def parse(text: str, source: str) -> PriceBook:
    if not (document := parse_toml(text, source)):
        return PriceBook()

    from explorer.core.validation import validated
    from explorer.runners.price_schema import PriceFile

    return _book(validated(PriceFile, document, source).model_dump(exclude_none=True))


def _book(document: Mapping[str, Any]) -> PriceBook:
    queues = {queue: _price(entry) for queue, entry in document["queues"].items()}
    return PriceBook(queues, document.get("assumed_usd_per_hour"))


def _price(entry: Mapping[str, Any]) -> Price:
    return Price(
        usd_per_hour=entry.get("usd_per_hour"),
        devices=entry.get("devices"),
        vendor=entry["vendor"].lower() if "vendor" in entry else None,
        agents=entry.get("agents"),
        round_up_seconds=parse_duration(entry["round_up_to"]) if "round_up_to" in entry else None,
    )


def dump(book: PriceBook) -> str:
    """The TOML that `parse` reads back as `book`."""
    document: dict[str, Any] = {}
    if book.assumed_usd_per_hour is not None:
        document["assumed_usd_per_hour"] = book.assumed_usd_per_hour
    for queue, price in sorted(book.queues.items()):
        entry = {
            "usd_per_hour": price.usd_per_hour,
            "devices": price.devices,
            "vendor": price.vendor,
            "agents": price.agents,
            "round_up_to": price.round_up_seconds,
        }
        given = {key: value for key, value in entry.items() if value is not None}
        document.setdefault("queues", {})[queue] = given
    return tomli_w.dumps(document)
