import pytest

from explorer import ExplorerError
from explorer.model.prices.prices import Price, PriceBook
from explorer.store import adhoc
from explorer.store.database import Store


def test_a_select_is_answered_in_types_that_json_can_hold(demo):
    query = "SELECT sum(1), INTERVAL 3 MINUTE, 1.5, 'nan'::DOUBLE, DATE '2026-01-02' AS d;"
    assert '"d": "2026-01-02"' in demo.sql(query).json()
    assert list(demo.sql(query).to_dict()["rows"][0].values())[:4] == [1, 180, 1.5, None]


def test_a_date_that_python_cannot_hold_is_null(demo):
    assert demo.sql("SELECT 'infinity'::TIMESTAMP AS t").to_dict()["rows"] == [{"t": None}]


@pytest.mark.parametrize(
    "query",
    ["DELETE FROM job_records", "SELECT 1; SELECT 2", "", "COPY jobs TO 'out.csv'",
     "ATTACH 'other.db'", "SET enable_external_access = true", "CREATE TEMP TABLE t AS SELECT 1"],
)  # fmt: skip
def test_only_one_select_is_run(demo, query):
    with pytest.raises(ExplorerError, match="exactly one SELECT"):
        demo.sql(query)


@pytest.mark.parametrize("reader", ["read_text('{}')", "read_csv('{}')", "glob('{}')", "'{}'"])
def test_a_query_cannot_read_files(demo, write, reader):
    with pytest.raises(ExplorerError, match="The query failed"):
        demo.sql("FROM " + reader.format(write("secret.csv", "a\n1\n")))


def test_a_write_cannot_hide_inside_a_select(demo, tmp_path):
    with pytest.raises(ExplorerError):
        demo.sql(f"FROM query('COPY jobs TO ''{tmp_path}/out.csv''')")
    assert not (tmp_path / "out.csv").exists()


def test_an_endless_query_is_stopped(demo, monkeypatch):
    monkeypatch.setattr(adhoc, "MAX_SECONDS", 0.2)
    with pytest.raises(ExplorerError, match="stopped after"):
        demo.sql("SELECT sum(hash(range)) FROM range(1000000000000000)")


def test_a_huge_answer_is_refused(demo):
    with pytest.raises(ExplorerError, match="Add a LIMIT"):
        demo.sql("FROM range(1000000000)")


def test_a_visitors_query_runs_apart_and_is_held_to_its_memory(demo_store):
    store, book = Store(demo_store), PriceBook({"gpu_1_queue": Price(3600.0)})
    assert adhoc.select_in_a_process(store, "SELECT 'é' AS a", book).rows() == [("é",)]
    query = "SELECT bool_and(cost_usd = duration_seconds) FROM jobs WHERE queue = 'gpu_1_queue'"
    assert adhoc.select_in_a_process(store, query, book).item() is True
    with pytest.raises(ExplorerError, match="exactly one SELECT"):
        adhoc.select_in_a_process(store, "DROP TABLE job_records", book)
    with pytest.raises(ExplorerError, match="The query was stopped"):
        adhoc.select_in_a_process(store, "SELECT repeat('x', 1500000000)", book)
