"""What a month's invoice has besides usage: a plan's included minutes, and own machines."""

from calendar import monthrange
from datetime import date
from typing import NamedTuple

import polars as pl

from explorer.questions.pools import fleet_of
from explorer.questions.workspace import Workspace
from explorer.store import spend
from explorer.store.spend import Selection


class Extras(NamedTuple):
    month: str
    included_usd: float
    fixed_usd: float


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
