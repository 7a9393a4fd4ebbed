"""ClickHouse's own client, talking HTTP to ClickHouse's own engine."""

import base64
import json
import random
import re
from pathlib import Path

import pytest

import explorer
from explorer import ExplorerError
from tests.providers.examples import at, github_job
from tests.providers.sync import servers
from tests.stores import select

session = pytest.importorskip("chdb.session")
pytest.importorskip("clickhouse_connect")

DAY = 86_400
TABLES = {
    "jobs": """build UInt32, step LowCardinality(String), queue String, branch String,
        state Enum8('passed' = 1, 'failed' = 2), created_at DateTime('Asia/Tokyo'),
        duration_seconds Decimal(10, 2), log String""",
    "tests": """build UInt32, step String, test String, outcome String, seconds Nullable(Float64),
        shared String, message String, position UInt32, stdout String""",
}


@pytest.fixture(scope="module")
def engine():
    with session.Session() as running:
        yield running


@pytest.fixture
def house(engine, start, monkeypatch):
    monkeypatch.setenv("CLICKHOUSE_USER", "reader")
    monkeypatch.setenv("CLICKHOUSE_PASSWORD", servers.TOKEN)
    monkeypatch.delenv("CLICKHOUSE_DATABASE", raising=False)
    for name, columns in TABLES.items():
        engine.query(f"CREATE OR REPLACE TABLE {name} ({columns}) ENGINE MergeTree ORDER BY build")

    def answer(request):
        signed = "Basic " + base64.b64encode(f"reader:{servers.TOKEN}".encode()).decode()
        if request.headers.get("authorization") != signed:
            said = b"Code: 516. DB::Exception: Authentication failed. (AUTHENTICATION_FAILED)"
            return 403, said, {"X-ClickHouse-Exception-Code": 516}
        query = request.get("query", "") + request.body.decode()
        query, form = re.fullmatch(r"(.*?)(?:\s+FORMAT (\w+))?\s*", query, re.S).groups()
        try:
            return 200, engine.query(query, form or "TabSeparated").bytes(), {}
        except RuntimeError as error:
            return 400, str(error).encode(), {"X-ClickHouse-Exception-Code": 1}

    def insert(table, rows):
        lines = "\n".join(map(json.dumps, rows))
        best = "SETTINGS date_time_input_format = 'best_effort'"
        engine.query(f"INSERT INTO {table} {best} FORMAT JSONEachRow {lines}")

    server = start(servers.Server)
    server.service, server.answer, server.insert = "clickhouse", answer, insert
    return server


def history(builds):
    """Every third build is main's. Build 1 has a failure, and the last a test that ran twice."""
    rng, jobs, tests = random.Random(3), [], []
    for build in builds:
        where = {"build": build, "step": "Unit"}
        times = [round(rng.uniform(20, 30) * (n + 1), 2) for n in range(8)]
        jobs.append(
            where
            | {"queue": "gpu_1_queue", "branch": "fix" if build % 3 else "main", "state": "passed"}
            | {"created_at": at(build * DAY), "duration_seconds": round(190 + sum(times), 2)}
        )
        for n, seconds in enumerate(times):
            test = where | {"test": f"t/test_{7 - n}.py::test_it", "position": n}
            test |= {"seconds": seconds, "outcome": "passed", "shared": "model=40" * (n < 3)}
            if (build, n) == (builds[-1], 5):
                tests.append(test | {"outcome": "failed", "seconds": 9, "message": "again"})
            tests.append(test | ({"outcome": "failed"} if (build, n) == (1, 0) else {}))
    return jobs, tests


def test_what_ifs_equal_those_of_a_local_import(house, sync, ci, write, tmp_path):
    jobs, tests = history(range(1, 61))
    house.insert("jobs", jobs)
    house.insert("tests", tests)
    assert sync(house, "jobs")["jobs"] == 31  # the 30 days up to the newest
    result = sync(house, "jobs", tests="tests", since=at(0))
    # Of 481 rows: 12 runs of main and 12 of pull requests, 8 tests each, and the old failure.
    assert (result["jobs"], result["tests"]) == (60, 24 * 8 + 1)
    local = explorer.open(tmp_path / "local.duckdb")
    local.add(write("jobs.csv", jobs), write("tests.csv", tests))
    for ask in (
        lambda store: store.summary(by="build"),
        lambda store: store.shards("Unit", shards=range(1, 6)),
        lambda store: store.shards("Unit", shards=range(1, 6), splitter="chunks"),
        lambda store: store.plan("Unit", shards=3),
        lambda store: store.sql(
            "SELECT test, seconds, rerun_seconds FROM tests WHERE outcome = 'flaky'"
        ),
    ):
        assert ask(ci).to_dict() == ask(local).to_dict()


def test_the_server_applies_the_window_and_a_second_sync_reads_only_recent_days(
    house, sync, stored
):
    jobs, tests = history(range(1, 31))
    house.insert("jobs", jobs[:20])
    house.insert("tests", tests)
    result = sync(house, "jobs", tests="tests", since=at(16 * DAY))
    assert (result["jobs"], result["tests"]) == (5, 40)
    house.insert("jobs", jobs[20:])
    assert sync(house, "jobs", tests="tests")["jobs"] == 14
    assert stored()[:2] == (15, 15)


def test_a_query_gives_other_columns_their_names(house, sync, ci):
    query = """
        SELECT 7 AS Build, concat('100% {a} ', toString(number + 1)) AS job, 'success' AS state,
            toDateTime('2026-03-01 10:00:00', 'UTC') + number * 86400 AS started_at,
            started_at + 90 AS finished_at, toDateTime(0) AS runnable_at, ['lint'] AS depends_on
        FROM numbers(2); """
    tests = "SELECT 'a.py::t' AS test, number * 2 AS seconds FROM numbers(3)"
    sync(house, query, tests=tests, pipeline="torch", since="2026-03-02")
    found = ci.sql(
        "SELECT pipeline, step, shard, duration_seconds, wait_seconds FROM jobs ORDER BY 3"
    )
    assert found.frame().rows() == [("torch", "100% {a}", n, 90, None) for n in (1, 2)]
    assert select(ci, "SELECT seconds FROM tests").rows() == [(2,)]


def test_an_empty_table_says_so(house, sync):
    assert "so nothing was stored" in sync(house, "jobs", tests="tests")["headline"]


@pytest.mark.parametrize(
    ("jobs", "tests", "message"),
    [
        ("nope", None, "ClickHouse at 127.0.0.1: .*nope"),
        ("SELECT 1 AS a", None, "no column step or job"),
        ("jobs", "jobs", "tests have no column test"),
        ("DROP TABLE jobs", None, "a table, such as ci.jobs, or a SELECT"),
        ("SELECT 'a' AS step, -1 AS duration_seconds", None, "jobs, row 1: duration_seconds"),
        ("jobs", "SELECT 'a' AS test, throwIf(number = 1) AS seconds FROM numbers(2)", "throwIf"),
    ],
)
def test_a_mistake_is_one_message_and_stores_nothing(house, sync, tmp_path, jobs, tests, message):
    house.insert("jobs", history([1])[0])
    with pytest.raises(ExplorerError, match=message):
        sync(house, jobs, tests=tests)
    assert not (tmp_path / "store.duckdb").exists()


def test_a_wrong_password_names_its_variable(house, sync, monkeypatch):
    monkeypatch.setenv("CLICKHOUSE_PASSWORD", "wrong-one")
    with pytest.raises(ExplorerError, match="CLICKHOUSE_PASSWORD is wrong"):
        sync(house, "jobs")


@pytest.mark.parametrize(
    "answer", [(200, b"<html>Sign in</html>", {}), (502, b"", {}), servers.DROP]
)
def test_a_server_that_is_not_clickhouse_is_one_message(house, sync, answer):
    house.fault = lambda request: answer
    with pytest.raises(ExplorerError, match=r"127\.0\.0\.1"):
        sync(house, "jobs")


def test_the_manuals_query_counts_a_reruns_copies_once(house, engine, sync, stored):
    manual = (Path(__file__).parents[3] / "docs/reference/sync.md").read_text()
    engine.query("""
        CREATE OR REPLACE TABLE workflow_job (
            id UInt64, workflow_name String, run_id UInt64, head_branch String, name String,
            labels Array(String), run_attempt UInt8, conclusion String, status String,
            started_at DateTime('UTC'), completed_at DateTime('UTC')
        ) ENGINE ReplacingMergeTree ORDER BY id""")
    first = [github_job("a", 240), github_job("b", 600, conclusion="failure")]
    jobs = [*first, first[0] | {"run_attempt": 2}, github_job("b", 500, 2_000, attempt=2)]
    house.insert("workflow_job", [job | {"id": number} for number, job in enumerate(jobs)])
    sync(house, re.search(r'sync clickhouse "(.*?)"', manual, re.S)[1])
    assert stored() == (1, 3, 1_340)
