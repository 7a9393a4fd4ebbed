import random

import polars as pl
import pytest

import explorer
from explorer.store import staging
from tests.stores import select

EVERYTHING = {
    table: f"SELECT * EXCLUDE (build_id) FROM {table} ORDER BY ALL"
    for table in ("builds", "jobs", "tests")
}


def dump(ci):
    return {table: select(ci, query).rows() for table, query in EVERYTHING.items()}


def some_jobs(seed):
    rng = random.Random(seed)
    return [
        {"build": build, "step": step, "attempt": 1, "duration_seconds": rng.randint(1, 999)}
        for build in range(12)
        for step in "abcde"
    ]


@pytest.mark.parametrize("seed", range(3))
def test_overlapping_files_in_any_order_give_what_one_file_gives(tmp_path, write, seed):
    rng, jobs = random.Random(seed), some_jobs(seed)
    whole, pieces = (explorer.open(tmp_path / name) for name in ("whole", "pieces"))
    whole.add(write("all.csv", jobs))
    rng.shuffle(jobs)
    for part in (jobs[25:], jobs[:30], rng.sample(jobs, 20)):
        pieces.add(write("part.csv", part))
    assert dump(pieces) == dump(whole)


def test_an_import_in_chunks_gives_the_same(tmp_path, write, monkeypatch):
    jobs = some_jobs(0)
    random.Random(0).shuffle(jobs)
    whole, chunked = (explorer.open(tmp_path / name) for name in ("whole", "chunked"))
    whole.add(write("all.csv", jobs))
    monkeypatch.setattr(staging, "ROWS_PER_CHUNK", 16)
    chunked.add(write("all.csv", jobs))
    assert dump(chunked) == dump(whole)


def test_a_corrected_file_corrects_the_store_and_blanks_are_kept(ci, write):
    ci.add(write("a.csv", "build,step,queue,duration_seconds,test_seconds\n1,a,gpu,100,80\n"))
    ci.add(write("a.csv", "build,step,duration_seconds\n1,a,110\n"))
    query = "SELECT queue, duration_seconds, test_seconds FROM jobs"
    assert select(ci, query).rows() == [("gpu", 110, 80)]


def test_one_bad_file_keeps_all_of_an_import_out(ci, write):
    ci.add(write("first.csv", some_jobs(1)))
    before = ci._space.store.path.read_bytes()
    with pytest.raises(explorer.ExplorerError):
        ci.add(write("good.csv", some_jobs(2)), write("bad.csv", "step,duration_seconds\na,-1\n"))
    assert ci._space.store.path.read_bytes() == before


def test_an_open_notebook_sees_another_importers_builds(ci, write):
    ci.add(write("a.csv", "build,step,duration_seconds\n1,a,100\n"))
    assert ci.summary().to_dict()["jobs"] == 1
    explorer.open().add(write("b.csv", "build,step,duration_seconds\n2,a,100\n"))
    assert ci.summary().to_dict()["jobs"] == 2


def test_an_export_is_read_back_whole(demo, ci, tmp_path):
    demo.export(tmp_path / "out")
    ci.add(tmp_path / "out")
    assert dump(ci) == dump(demo)
    assert ci.shards("Language Models").to_dict() == demo.shards("Language Models").to_dict()
    assert pl.read_parquet(tmp_path / "out/jobs.parquet")[
        "duration_seconds"
    ].sum() == pytest.approx(demo.summary().to_dict()["machine_seconds"])


TRIES = [
    "build,step,state,started_at,finished_at\n7,unit," + row
    for row in (
        "failed,2026-03-01T10:00:00Z,2026-03-01T10:10:00Z",
        "failed,2026-03-01T11:00:00Z,2026-03-01T11:05:00Z",
        "passed,2026-03-02T08:00:00Z,2026-03-02T08:20:00Z",
    )
]


@pytest.mark.parametrize("imports", [[(2, 0, 1)], [(2,), (0,), (1, 2)]])
def test_a_retry_in_another_file_is_another_attempt_in_any_order(ci, write, imports):
    for files in imports:
        assert not ci.add(*(write(f"{nth}.csv", TRIES[nth]) for nth in files)).warnings
    attempts = select(ci, "SELECT attempt, state, duration_seconds FROM jobs ORDER BY ALL").rows()
    assert attempts == [(1, "failed", 600), (2, "failed", 300), (3, "passed", 1200)]


@pytest.mark.parametrize("order", [1, -1])
def test_a_shards_retry_in_a_file_of_its_own_is_that_shard(ci, write, order):
    failed, passed = (TRIES[n].replace("step", "job").replace("unit", "unit (2)") for n in (0, 2))
    first = failed + "\n7,unit (1),passed,2026-03-01T10:00:00Z,2026-03-01T10:01:00Z"
    for text in (first, passed)[::order]:
        ci.add(write("a.csv", text))
    jobs = select(ci, "SELECT step, shard, attempt, duration_seconds FROM jobs ORDER BY ALL").rows()
    assert jobs == [("unit", 1, 1, 60), ("unit", 2, 1, 600), ("unit", 2, 2, 1200)]


def test_a_failure_in_another_time_zone_is_no_retry(ci, write):
    ci.add(write("a.csv", TRIES[0]), write("b.csv", TRIES[0].replace("Z", "-02:00")))
    assert select(ci, "SELECT attempt, hour(started_at) FROM jobs").rows() == [(1, 12)]


def test_files_of_one_import_that_disagree_warn_as_two_imports_do(ci, write):
    header = "build,step,duration_seconds\n"
    files = write("a.csv", header + "1,a,60\n1,b,9\n"), write("b.csv", header + "1,a,90\n1,b,9\n")
    [warning] = ci.add(*files).warnings
    assert warning.startswith("This replaced the duration of 1 job.")
