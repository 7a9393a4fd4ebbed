import gzip
import json
from datetime import UTC, datetime

import polars as pl
import pytest

from explorer import ExplorerError
from tests.stores import select

CLEAN = """build,step,queue,state,created_at,duration_seconds
7,Unit,gpu,passed,2026-03-14T06:00:00Z,1308.5
7,Lint,cpu,failed,2026-03-14T06:00:00Z,12
"""
COLUMNS = "build, step, queue, state, created_at, duration_seconds"
MOMENT = datetime(2026, 3, 14, 6)
EXPECTED = [
    ("7", "Lint", "cpu", "failed", MOMENT, 12),
    ("7", "Unit", "gpu", "passed", MOMENT, 1308.5),
]


def rows(ci, columns=COLUMNS):
    return select(ci, f"SELECT {columns} FROM jobs ORDER BY ALL").rows()


def dated(spelling):
    return CLEAN.replace("2026-03-14T06:00:00Z", spelling)


AS_SAVED = {
    "clean": CLEAN,
    "excel": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "semicolons and a decimal comma": CLEAN.replace(",", ";").replace("1308.5", "1.308,5"),
    "tabs": CLEAN.replace(",", "\t"),
    "a title": "Nightly jobs, exported\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n7,Lint", "\n\n,,,,,\n7,Lint") + "\n\n",
    "words in the header": CLEAN.replace("duration_seconds", "Duration (seconds)").replace(
        "step", "STEP"
    ),
    "other state words": CLEAN.replace("passed", "SUCCESS").replace("failed", "Failure"),
    "thousands": CLEAN.replace("1308.5", '"1,308.5"').replace("\n7,", "\n7.0,"),
    "an offset": dated("2026-03-14 11:30:00+05:30"),
    "day first": dated("14/03/2026 06:00"),
    "month first": dated("3/14/2026 6:00:00 AM"),
    "a month's name": dated("14 Mar 2026 06:00:00 UTC"),
    "points": dated("14.03.2026 06:00"),
}


@pytest.mark.parametrize("text", AS_SAVED.values(), ids=AS_SAVED)
def test_a_file_as_people_save_it_gives_the_clean_result(table_rows, text):
    assert sorted(table_rows(text, *COLUMNS.split(", "))) == EXPECTED


def test_parquet_json_lines_and_gzip_give_the_same(ci, write, tmp_path):
    table = pl.read_csv(CLEAN.encode())
    typed = table.with_columns(created_at=pl.lit(MOMENT.replace(tzinfo=UTC)))
    typed.write_parquet(tmp_path / "a.parquet")
    lines = "\n".join(map(json.dumps, table.to_dicts()))
    for file in (
        tmp_path / "a.parquet",
        write("b.jsonl", lines),
        write("c.csv.gz", gzip.compress(CLEAN.encode())),
    ):
        assert ci.add(file).to_dict()["jobs"] == 2
        assert rows(ci) == EXPECTED


HEADER = "step,duration_seconds"
BAD = {
    "": "the file is empty",
    f"{HEADER}\n": "a header but no rows",
    "name,age\nAda,36\n": "it lacks the needed columns",
    "step,queue\na,gpu\n": "no column duration_seconds",
    "queue,duration_seconds\ngpu,5\n": "no column step or job",
    f"{HEADER}\na,5\nb,-5\n": 'row 3: duration_seconds must be .* got "-5"',
    f"{HEADER}\na,soon\n": 'row 2: duration_seconds must be .* got "soon"',
    f"{HEADER}\na,inf\n": "row 2: duration_seconds must be",
    f"{HEADER}\na,5\nb, c,5\n": "row 3: more cells than the header",
    f"{HEADER}\na,5\nb": "cut off",
    f'{HEADER}\na,5\n"b,6\nc,7\n': "cut off or malformed",
    f"{HEADER},step\na,5,b\n": "the column step is there twice",
    f'{HEADER}\na,"1,308"\n': '"1,308" can be read in two ways',
    f"{HEADER},created_at\na,5,01/02/2026\n": '"01/02/2026" can be read in two ways',
    f"{HEADER},shard\na,5,0\n": "row 2: shard must be a whole number from 1",
    f"{HEADER},shard,shards\na,5,3,2\n": "row 2: its shard is higher",
    f"{HEADER},state\na,5,purple\n": "row 2: state must be one of",
    f"{HEADER},setup_seconds\na,5,6\n": "row 2: setup_seconds is longer than the job",
    f"{HEADER},build,attempt\na,5,1,1\na,6,1,1\n": "row 3: the same job and attempt as row 2",
    f"{HEADER},started_at,finished_at\na,60,2026-01-01 10:00,2026-01-01 11:00\n": "another unit",
    "step,started_at,finished_at\na,2026-01-02,2026-01-01\n": "row 2: .*negative duration",
}


@pytest.mark.parametrize(("text", "message"), BAD.items())
def test_a_bad_file_is_refused_with_its_place_and_cause(ci, write, text, message):
    with pytest.raises(ExplorerError, match=f"jobs.csv.*{message}"):
        ci.add(write("jobs.csv", text))


def test_a_file_that_unpacks_out_of_all_proportion_is_refused(ci, write):
    bomb = gzip.compress(CLEAN.encode()) + gzip.compress(b"\n" * 10**6) * 60
    with pytest.raises(ExplorerError, match="unpacks to more than 50 MB"):
        ci.add(write("jobs.csv.gz", bomb))


def test_a_very_long_table_must_name_its_builds(ci, write):
    with pytest.raises(ExplorerError, match="over 100,000 rows needs a column build"):
        ci.add(write("jobs.csv", f"{HEADER}\n" + "a,1\n" * 100_001))


def test_the_duration_may_come_from_start_and_finish(table_rows):
    text = "job,started_at,finished_at\na,2026-01-01T23:59:00Z,2026-01-02T01:01:30+01:00\n"
    assert table_rows(text, "step", "duration_seconds") == [("a", 150)]


def test_a_skipped_job_that_ends_before_it_starts_is_no_time(ci, write):
    text = "job,state,started_at,finished_at\na,passed,2026-01-01 00:00:00,2026-01-01 00:04:50\n"
    ci.add(write("jobs.csv", text + "b,skipped,2026-01-01 00:00:01,2026-01-01 00:00:00\n"))
    assert ci.summary().to_dict()["machine_seconds"] == 290


def test_numbered_jobs_are_shards_only_when_they_count_from_one(ci, write):
    ci.add(write("jobs.csv", "job,duration_seconds\nT 1,5\nT 2,6\nNode 18,7\nNode 20,8\n"))
    assert rows(ci, "step, shard, shards") == [
        ("Node 18", 1, 1),
        ("Node 20", 1, 1),
        ("T", 1, 2),
        ("T", 2, 2),
    ]


def test_without_builds_a_repeat_is_the_next_run_unless_it_follows_a_failure(ci, write):
    text = f"{HEADER},state\na,10,passed\na,20,failed\na,30,passed\n"
    for more in ("", "", "a,40,passed\n"):
        ci.add(write("jobs.csv", text + more))
    assert rows(ci, "duration_seconds, attempt") == [(10, 1), (20, 1), (30, 2), (40, 1)]
    assert ci.summary().to_dict()["builds"] == 3


@pytest.mark.parametrize("columns", ["build", "shards"])
def test_a_repeat_in_one_run_is_a_shard_unless_it_follows_a_failure(ci, write, columns):
    jobs = "a,10,passed,3\na,20,failed,3\na,30,passed,3\na,40,passed,3\n"
    ci.add(write("jobs.csv", f"{HEADER},state,{columns}\n{jobs}"))
    found = rows(ci, "duration_seconds, shard, attempt, shards")
    assert found == [(10, 1, 1, 3), (20, 2, 1, 3), (30, 2, 2, 3), (40, 3, 1, 3)]


def test_flags_fill_only_what_the_file_leaves_out(ci, write):
    file = write("jobs.csv", f"{HEADER},queue\na,5,gpu\nb,5,\n")
    ci.add(file, pipeline="p", queue="cpu", build=9, step="unused")
    assert rows(ci, "pipeline, build, step, queue") == [
        ("p", "9", "a", "gpu"),
        ("p", "9", "b", "cpu"),
    ]


def test_with_no_state_a_job_that_exited_badly_or_failed_tests_has_failed(ci, write):
    text = "a,1,\nb,0,3\nc,,3\nd,,0\ne,,\n".replace("\n", ",60\n")
    ci.add(write("a.csv", "step,exit_status,tests_failed,duration_seconds\n" + text))
    failed = [step for step, state in rows(ci, "step, state") if state == "failed"]
    assert failed == ["a", "c"]


def test_a_tables_job_names_tell_shards_as_a_services_do(ci, write):
    expected = {
        "e2e (ubuntu, 1, 2)": ("e2e (ubuntu)", 1, 2),
        "e2e (ubuntu, 2, 2)": ("e2e (ubuntu)", 2, 2),
        "node (18)": ("node (18)", 1, 1),
        "node (20)": ("node (20)", 1, 1),
        "test (0)": ("test", 1, 2),
        "test (1)": ("test", 2, 2),
    }
    ci.add(write("a.csv", [{"build": 1, "job": job, "duration_seconds": 9} for job in expected]))
    assert {job: tuple(rest) for job, *rest in rows(ci, "job, step, shard, shards")} == expected
