"""The price book as a table to edit."""

from dataclasses import asdict, replace

import polars as pl

from explorer.questions.workspace import Workspace
from explorer.runners import price_book
from explorer.runners.prices import Price, PriceBook

_COLUMNS = {
    "queue": pl.String,
    "usd_per_hour": pl.Float64,
    "devices": pl.Int64,
    "vendor": pl.String,
    "agents": pl.Int64,
    "round_up_seconds": pl.Float64,
}


def table(space: Workspace) -> pl.DataFrame:
    """A row for each queue in use; in an empty store, for each in the book."""
    book = space.prices()
    rows = [{"queue": queue, **asdict(book.of(queue))} for queue in space.queues() or book.queues]
    return pl.DataFrame(rows, schema=_COLUMNS)


def save(
    space: Workspace, before: pl.DataFrame, after: pl.DataFrame, assumed_usd_per_hour: float | None
) -> None:
    """Keep only the cells that were edited, so that the others follow the built-in book."""
    saved = space.saved_prices()
    queues = dict(saved.queues)
    edited = pl.DataFrame(after, schema=_COLUMNS).with_columns(pl.col("vendor").replace("", None))
    for old, new in zip(before.to_dicts(), edited.to_dicts(), strict=True):
        if changed := {name: value for name, value in new.items() if value != old[name]}:
            queues[old["queue"]] = replace(queues.get(old["queue"], Price()), **changed)
    if assumed_usd_per_hour == space.prices().assumed_usd_per_hour:
        assumed_usd_per_hour = saved.assumed_usd_per_hour
    space.save_prices(PriceBook(queues, assumed_usd_per_hour))


def as_toml(space: Workspace) -> str:
    return price_book.dump(space.prices())
