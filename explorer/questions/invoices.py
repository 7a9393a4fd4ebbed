"""A month's invoice: usage by queue, less a plan's included minutes, plus own machines."""

from calendar import monthrange
from collections.abc import Sequence
from datetime import date
from math import fsum
from typing import Annotated, Any, NamedTuple

import polars as pl

from explorer.questions.pools import fleet_of
from explorer.questions.workspace import Workspace
from explorer.render.rows import Column, Row, Usd
from explorer.store import spend
from explorer.store.spend import Selection


class InvoiceLine(Row):
    month: Annotated[str | None, Column("Month")]
    queue: Annotated[str, Column("Queue")]
    billed_minutes: Annotated[float, Column("Billed minutes")]
    usd_per_minute: Annotated[Usd | None, Column("A minute")]
    cost_usd: Annotated[Usd | None, Column("At list price")]


class Extras(NamedTuple):
    month: str
    included_usd: float
    fixed_usd: float


def lines(spent: pl.DataFrame) -> list[InvoiceLine]:
    rate = (pl.col("cost_usd") / pl.col("billed_minutes")).fill_nan(None)
    minutes = pl.col("billed_minutes").round(1)
    rows = spent.select("month", "queue", minutes, "cost_usd", usd_per_minute=rate)
    rows = rows.sort("month", "cost_usd", "billed_minutes", descending=True, nulls_last=True)
    return [InvoiceLine(**row) for row in rows.iter_rows(named=True)]


def invoiced(usage: float | None, extras: Sequence[Extras]) -> dict[str, Any]:
    """The fields in which a row gives what is paid for this usage."""
    included, fixed = fsum(e.included_usd for e in extras), fsum(e.fixed_usd for e in extras)
    cost = max(0.0, (usage or 0.0) - included) + fixed if extras else usage
    return {"cost_usd": cost, "included_usd": included, "fixed_usd": fixed}


def extras(space: Workspace, chosen: Selection, spent: pl.DataFrame) -> list[Extras]:
    """For each month, as the forecast has them. None for some builds picked out of a pipeline's."""
    book = space.prices()
    has_own = any(price.usd_per_month for price in book.queues.values())
    is_whole = chosen == Selection(chosen.pipeline, since=chosen.since, before=chosen.before)
    if not (is_whole and (book.plan or has_own)):
        return []
    with space.store.read() as con:
        whole = spend.spend(con, book, "month", Selection())
    fixed = fleet_of(space).monthly_usd(book, spent["queue"]) if has_own else 0.0
    dates = space.ask(spend.build_walls, chosen)["created_at"].drop_nulls().dt.date().sort()
    found = []
    for month in spent["month"].drop_nulls().unique():
        ours, everyones = (_usd_by_queue(rows.filter(month=month)) for rows in (spent, whole))
        others = {queue: usd - ours.get(queue, 0.0) for queue, usd in everyones.items()}
        covered = _covered(month, dates[0], dates[-1]) if len(dates) else 0.0
        found.append(Extras(month, book.included_usd(ours, others), fixed * covered))
    return found


def _usd_by_queue(rows: pl.DataFrame) -> dict[str, float]:
    return dict(rows.group_by("queue").agg(pl.sum("cost_usd")).iter_rows())


def _covered(month: str, first: date, last: date) -> float:
    """The share of the month's days that lie within the history."""
    start = date.fromisoformat(f"{month}-01")
    length = monthrange(start.year, start.month)[1]
    return max(0, (min(last, start.replace(day=length)) - max(first, start)).days + 1) / length
