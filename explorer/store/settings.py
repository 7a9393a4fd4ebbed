"""What the store keeps by name: saved prices, a sync's progress, and recorded predictions."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from explorer.model.prices import price_book
from explorer.model.prices.prices import Price, PriceBook
from explorer.store import catalog, journal, synced
from explorer.store.database import Connection
from explorer.store.duck import relation

PRICES = "prices"

# The queues whose jobs all ran on machines that another queue pays for by the month.
_ON_PAID_AGENTS = """
    WITH paid AS (SELECT agent FROM job_records WHERE queue IN (SELECT unnest($queues)))
    SELECT queue FROM job_records WHERE agent IS NOT NULL
    GROUP BY queue HAVING bool_and(coalesce(agent IN (FROM paid), false))"""

# On GitLab.com an untagged job takes the default runner, unless the project has one of its own.
_UNTAGGED_ARE_HOSTED = r"""
    SELECT bool_or(starts_with(url, 'https://gitlab.com/'))
        AND bool_and(coalesce(starts_with(url, 'https://gitlab.com/'), true)
            AND coalesce(regexp_matches(agent, 'gitlab\.com|saas-|shared'), true))
    FROM job_records JOIN build_records USING (build_id) WHERE queue = 'untagged' """


def saved_prices(con: Connection, store_name: str) -> PriceBook:
    saved = catalog.setting(con, PRICES)
    return price_book.parse(saved, f"The prices saved in {store_name}") if saved else PriceBook()


def implied_prices(con: Connection, monthly_queues: Sequence[str]) -> PriceBook:
    """What the history itself says of prices. A user's own book overrides it."""
    queues = {}
    if monthly_queues:
        rows = con.execute(_ON_PAID_AGENTS, {"queues": monthly_queues}).fetchall()
        queues = {queue: Price(0.0) for (queue,) in rows}
    if con.execute(_UNTAGGED_ARE_HOSTED).fetchall()[0][0]:
        queues["untagged"] = price_book.built_in().queues["saas-linux-small-amd64"]
    return PriceBook(queues, public_repository=synced.is_public(con))


def save_prices(con: Connection, book: PriceBook) -> None:
    text = price_book.dump(book)
    price_book.parse(text, "Prices")  # never store what could not be read back
    _save(con, None, {PRICES: text})


def add(con: Connection, import_id: int | None, values: Mapping[str, str]) -> list[str]:
    """Imported prices join the saved ones. Gives a warning if they change any."""
    if PRICES not in values:
        _save(con, import_id, values)
        return []
    saved = saved_prices(con, "the store")
    imported = price_book.parse(values[PRICES], "The imported prices")
    joined = imported.over(saved)
    _save(con, import_id, {**values, PRICES: price_book.dump(joined)})
    if joined == saved.over(imported):
        return []
    return ["The imported prices replaced some that were saved here. Undo brings those back."]


def _save(con: Connection, import_id: int | None, values: Mapping[str, str]) -> None:
    if values:
        _replace(con, import_id, "settings", relation(values.items(), name="TEXT", value="TEXT"))


def add_predictions(
    con: Connection, import_id: int | None, predictions: Sequence[tuple[str, datetime, str]]
) -> None:
    if latest := {row[0]: row for row in predictions}:
        rows = relation(latest.values(), name="TEXT", recorded_at="TIMESTAMP", content="TEXT")
        _replace(con, import_id, "predictions", rows)


def _replace(con: Connection, import_id: int | None, table: str, rows: str) -> None:
    con.execute(f"CREATE OR REPLACE TEMP TABLE named AS FROM {rows}")
    journal.keep_named(con, import_id, table, "named")
    con.execute(f"""
        DELETE FROM {table} WHERE name IN (SELECT name FROM named);
        INSERT INTO {table} BY NAME FROM named""")
