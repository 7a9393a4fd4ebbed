import threading
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest

import explorer
from explorer.questions import cache
from explorer.store import catalog, database, duck, lock


@pytest.fixture
def add(write):
    def add_build(ci, number):
        return ci.add(write(f"{number}.csv", f"build,step,duration_seconds\n{number},Unit,600\n"))

    return add_build


def builds(space):
    with space.store.read() as con:
        return catalog.latest_builds(con, "default", 9)


def test_a_question_opens_the_store_once_and_then_lets_go(ci, add, monkeypatch):
    add(ci, 1)
    opened, attach = [], database._attach
    monkeypatch.setattr(duck, "IDLE_SECONDS", 600)
    monkeypatch.setattr(database, "_attach", lambda *args: opened.append(attach(*args)))
    explorer.open().shards("Unit")
    assert len(opened) == 1
    monkeypatch.setattr(lock, "WAIT_SECONDS", 0)
    with lock.locked(ci._space.store._beside("lock"), write=True):
        duckdb.connect(ci._space.store.path).close()


def test_a_long_question_keeps_no_writer_waiting(ci, add):
    add(ci, 1)
    with ci._space.store.one_connection():
        assert builds(ci._space) == ["1"]
        with ThreadPoolExecutor(1) as pool:
            pool.submit(add, explorer.open(), 2).result()
        assert builds(ci._space) == ["2", "1"]


def test_a_question_sees_its_own_write_and_outlives_a_user_s_sql(ci, add, monkeypatch):
    monkeypatch.setattr(duck, "IDLE_SECONDS", 600)
    with ci._space.store.one_connection():
        assert builds(ci._space) == []
        add(ci, 1)
        assert ci.sql("SELECT count(*) FROM jobs").frame().item() == 1
        add(ci, 2)  # which reads files, as a user's SQL may not
        assert builds(ci._space) == ["2", "1"]


def test_threads_ask_one_workspace_at_the_same_time(ci, add):
    add(ci, 1)
    together = threading.Barrier(3, timeout=60)

    def ask(number):
        with ci._space.store.one_connection(), ci._space.store.read() as con:
            con.execute(f"CREATE TEMP TABLE mine AS SELECT {number}, count(*) FROM jobs")
            together.wait()
            return con.sql("FROM mine").fetchall()[0]

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(ask, range(3))) == [(0, 1), (1, 1), (2, 1)]


def test_a_store_that_stays_busy_says_so(ci, add, monkeypatch):
    add(ci, 1)
    monkeypatch.setattr(lock, "WAIT_SECONDS", 0)
    monkeypatch.setattr(lock, "_TRY_SECONDS", 0.01)
    with (
        lock.locked(ci._space.store._beside("lock"), write=True),
        pytest.raises(explorer.ExplorerError, match="has been busy"),
    ):
        explorer.open().summary()


def test_the_cache_forgets_what_was_used_longest_ago_and_all_when_the_store_changes(monkeypatch):
    monkeypatch.setattr(cache, "MAX_ENTRIES", 2)
    revision, computed = [1], []
    kept = cache.Cache(lambda: revision[0])

    def get(keys):
        for key in keys:
            kept.get(key, lambda key=key: computed.append(key))

    get("abacab")
    revision[0] = 2
    get("b")
    assert "".join(computed) == "abcbb"
