import random

import duckdb
import polars as pl
import pytest

from explorer.model.prices.billing import Bill
from explorer.model.prices.prices import Price, PriceBook
from explorer.store.spend import JOB_COST, register_prices

BOOK = PriceBook(
    {"exact": Price(3.6), "minutes": Price(0.6, round_up_seconds=60), "free": Price(0.0)}, 2.0
)


def test_each_job_is_rounded_up_by_itself():
    assert BOOK.bill("minutes", [1, 60, 61]).cost_usd == pytest.approx(0.04)
    assert BOOK.bill("minutes", [1, 60, 61]).machine_seconds == 122


def test_unpriced_is_neither_free_nor_at_the_assumed_price():
    unpriced = BOOK.bill("other", [100])
    assert (unpriced.cost_usd, unpriced.unpriced_seconds) == (None, 100)
    assert (Bill() + unpriced).cost_usd is None
    assert Bill().cost_usd == BOOK.bill("other", []).cost_usd == 0
    assert (BOOK.bill("free", [100]) + unpriced).cost_usd == 0


def test_a_mean_and_a_difference_are_bills():
    change = (BOOK.bill("other", [400]) - BOOK.bill("exact", [1000])) / 2
    assert (change.machine_seconds, change.unpriced_seconds) == (-300, 200)
    assert change.cost_usd == pytest.approx(-0.5)


def test_sql_bills_each_job_as_python_does():
    rng = random.Random(0)
    units = [None, 0, 0.1, 1, 6, 60, 3600]
    book = PriceBook(
        {f"q{i}": Price(rng.uniform(0, 9), round_up_seconds=unit) for i, unit in enumerate(units)}
    )
    # Many lie on a unit's edge, or a float's last digit past it.
    seconds = [rng.randrange(9000) * 0.1 * rng.choice([1, 3, 600]) for _ in range(1500)]
    seconds += [0.0, 60.00000000000001, *(rng.uniform(0, 9000) for _ in range(500))]
    jobs = [(rng.choice([*book.queues, "unpriced"]), each) for each in seconds]
    with duckdb.connect() as con:
        register_prices(con, book)
        frame = pl.DataFrame(jobs, schema=["queue", "duration_seconds"], orient="row")
        con.register("jobs", frame.to_arrow())
        rows = con.sql(
            f"SELECT queue, duration_seconds, {JOB_COST} FROM jobs LEFT JOIN prices USING (queue)"
        ).fetchall()
    assert len(rows) == len(jobs)
    for queue, each, usd in rows:
        assert usd == pytest.approx(book.bill(queue, [each]).cost_usd)
