"""Undo and forget."""

import random
import subprocess
import sys

import polars as pl
import pytest

import explorer
from explorer import ExplorerError
from explorer.core.shapes import Batch
from explorer.model.prices.prices import Price, PriceBook
from explorer.store import journal
from tests.stores import select

HEADER = "build,step,duration_seconds\n"
TESTS = "build,step,test,seconds\n2,a,t,1\n"
SHOWN = ("builds", "jobs", "tests", "steps", "settings", "predictions", "report_names")


def contents(ci):
    with ci._space.store.read() as con:
        return {name: con.sql(f"FROM {name} ORDER BY ALL").fetchall() for name in SHOWN}


def exported(ci, folder):
    ci.export(folder)
    return {file.name: pl.read_parquet(file).rows() for file in folder.iterdir()}


def durations(ci):
    return select(ci, "SELECT duration_seconds FROM jobs ORDER BY ALL").to_series().to_list()


def some_file(rng, write):
    """Few names, so that files often add to, replace, rename and requeue each other's rows."""
    rows = []
    for build in rng.sample(range(1, 6), 3):
        key = rng.choice(["lint", "unit"])
        row = {"pipeline": rng.choice(["ci", "ci", "docs"]), "build": build}
        row |= {"step": rng.choice([key, key.title()]), "queue": rng.choice(["", "cpu", "gpu"])}
        rows.append(row | {"branch": rng.choice(["", "main", "fix"]), "step_key": key})
    if rng.random() < 0.3:
        tests = [{"test": rng.choice("ab"), "seconds": rng.randint(1, 9)} for _ in rows]
        return write("tests.csv", [row | test for row, test in zip(rows, tests, strict=True)])
    return write("jobs.csv", [row | {"duration_seconds": rng.randint(1, 999)} for row in rows])


@pytest.mark.parametrize("seed", range(2))
def test_any_import_followed_by_undo_leaves_the_store_as_it_was(ci, write, tmp_path, seed):
    rng, earlier = random.Random(seed), []
    ci.add(some_file(rng, write))
    for _ in range(5):
        earlier.append((contents(ci), exported(ci, tmp_path / "out")))
        ci.add(some_file(rng, write))
    while earlier:
        ci.undo(yes=True)
        assert (contents(ci), exported(ci, tmp_path / "out")) == earlier.pop()


def killed_at(statement, *arguments):
    """Run a command that dies without warning at its nth statement, or ends first."""
    script = f"""
import itertools, os, duckdb
count, execute = itertools.count(), duckdb.DuckDBPyConnection.execute
def execute_or_die(con, query, *args):
    result = execute(con, query, *args)
    if "INSERT INTO" in query and next(count) == {statement}:
        os._exit(9)
    return result
duckdb.DuckDBPyConnection.execute = execute_or_die
from explorer.cli import main
main()"""
    return subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True
    ).returncode


@pytest.mark.parametrize("seed", range(2))
def test_a_killed_import_or_undo_changes_nothing(ci, write, seed):
    rng = random.Random(seed)
    ci.add(some_file(rng, write))
    before, file = contents(ci), some_file(rng, write)
    assert killed_at(rng.randrange(1, 6), "import", file) == 9
    assert contents(ci) == before
    ci.add(file)
    after = contents(ci)
    assert killed_at(rng.randrange(6), "undo", "--yes") == 9
    assert contents(ci) == after != before
    ci.undo(yes=True)
    assert contents(ci) == before


def test_undo_says_what_will_go_and_waits_to_be_confirmed(ci, write):
    ci.add(write("a.csv", HEADER + "1,a,10\n1,b,20\n"))
    ci.add(write("b.csv", HEADER + "1,a,11\n2,a,30\n"))
    announced = ci.undo()
    assert announced.headline == (
        "Undoing the import of b.csv will remove 1 build and 1 job, and will restore 1 job."
    )
    assert durations(ci) == [11, 20, 30]
    assert announced.confirm().to_dict()["done"]
    assert durations(ci) == [10, 20]
    with pytest.raises(ExplorerError, match="no longer the latest"):
        announced.confirm()


def test_imports_that_change_nothing_keep_no_rows_and_use_up_no_undo(ci, write, monkeypatch):
    monkeypatch.setattr(journal, "IMPORTS_KEPT", 2)
    for name in ("a.csv", "same.csv", "again.csv"):
        ci.add(write(name, HEADER + "1,a,10\n"))
    assert select(ci, "FROM old_job_records").is_empty()
    removed = "Undoing the import of a.csv removed 1 build and 1 job."
    assert ci.undo(yes=True).headline == removed


def test_undo_takes_back_the_progress_of_later_syncs_that_found_nothing(ci):
    space = ci._space
    with space.one_import("first sync"):
        space.add(one_job(1, bookmark="a"))
    before = contents(ci)
    for progress in ({"bookmark": "b"}, {"bookmark": "c", "etag": "x"}):
        with space.one_import("sync"):
            space.add(one_job(2, **progress))
    with space.one_import("sync"):
        pass
    ci.undo(yes=True)
    assert contents(ci) == before


def test_only_the_latest_imports_can_be_undone(ci, write, monkeypatch):
    monkeypatch.setattr(journal, "IMPORTS_KEPT", 2)
    for seconds in (1, 2, 3):
        ci.add(write("a.csv", f"{HEADER}1,a,{seconds}\n"))
    ci.undo(yes=True)
    ci.undo(yes=True)
    with pytest.raises(ExplorerError, match="no import or sync to undo"):
        ci.undo(yes=True)
    assert durations(ci) == [1]


def one_job(seconds, **settings):
    jobs = pl.DataFrame(
        [{"build": "1", "step": "a", "state": "passed", "duration_seconds": seconds}]
    )
    return [Batch(jobs=jobs, settings=settings)]


def test_several_transactions_are_one_undo_unless_another_writer_comes_between(ci, write):
    ci.add(write("a.csv", HEADER + "1,a,1\n"))
    before, space = contents(ci), ci._space
    with space.one_import("sync"):
        space.add(one_job(2, bookmark="a"))
        space.add(one_job(3, bookmark="b"))
        explorer.open().add(write("a.csv", HEADER + "1,a,4\n"))
        space.add(one_job(5, bookmark="c"))
    for seconds in (4, 3, 1):
        ci.undo(yes=True)
        assert durations(ci) == [seconds]
    assert contents(ci) == before


def test_undo_takes_back_imported_prices_and_predictions_but_not_later_ones(ci, write, tmp_path):
    def price(space, queue, usd):
        space.edit_prices(lambda saved: PriceBook({queue: Price(usd)}).over(saved))

    def record(space, name):
        row = {"name": name, "recorded_at": pl.Series(["2026-03-01"]).str.to_datetime()[0]}
        space.add([Batch(predictions=pl.DataFrame([row | {"content": "{}"}]))])

    other = explorer.open(tmp_path / "other.duckdb")
    other.add(write("a.csv", HEADER + "1,a,1\n"))
    price(other._space, "gpu", 9.0)
    record(other._space, "theirs")
    other.export(tmp_path / "out")
    price(ci._space, "gpu", 1.0)
    price(ci._space, "cpu", 2.0)
    assert "replaced some" in ci.add(tmp_path / "out").to_dict()["warnings"][0]
    assert ci._space.saved_prices().queues == {"gpu": Price(9.0), "cpu": Price(2.0)}
    record(ci._space, "mine")
    assert [row[0] for row in contents(ci)["predictions"]] == ["mine", "theirs"]
    ci.undo(yes=True)
    assert ci._space.saved_prices().queues == {"gpu": Price(1.0), "cpu": Price(2.0)}
    assert [row[0] for row in contents(ci)["predictions"]] == ["mine"]
    ci.add(tmp_path / "out")
    price(ci._space, "arm", 3.0)
    ci.undo(yes=True)
    assert ci._space.saved_prices().queues["arm"] == Price(3.0)


def test_forgetting_builds_forgets_the_names_that_only_they_had(ci, write):
    ci.add(write("a.csv", "build,step,step_key,duration_seconds\n1,Old,k,10\n2,New,k,20\n2,b,,5\n"))
    ci.add(write("t.csv", "build,step,test,seconds\n1,k,t,1\n2,b,t,2\n"))
    announced = ci.forget(pipeline="default", build=2)
    assert announced.headline == (
        'Forgetting build 2 of "default" will remove 1 build, 2 jobs and 1 test result.'
    )
    assert durations(ci) == [5, 10, 20]
    announced.confirm()
    assert select(ci, "SELECT step FROM steps").rows() == [("Old",)]
    assert select(ci, "SELECT name, step FROM report_names").rows() == [("k", "Old")]


@pytest.mark.parametrize("build", [None, 2])
def test_undo_takes_a_forget_back_even_after_a_new_build_took_its_place(ci, write, build):
    ci.add(write("a.csv", HEADER + "1,a,10\n2,a,20\n"), write("t.csv", TESTS))
    with ci._space.one_import("sync"):
        ci._space.add([Batch(settings={"sync GitHub default": "bookmark"})])
    before = contents(ci)
    ci.forget(pipeline="default", build=build, yes=True)
    assert contents(ci)["settings"] == []  # so the next sync fetches the builds again
    ci.add(write("b.csv", HEADER + "3,b,30\n"))
    ci.undo(yes=True)
    undone = ci.undo(yes=True)
    assert contents(ci) == before
    assert (undone.restored.jobs, undone.pipelines) == (1 if build else 2, ["default"])


def test_names_that_differ_in_case_are_told_apart(ci, write):
    ci.add(write("a.csv", HEADER + "1,a,10\n"), pipeline="ci")
    with pytest.raises(ExplorerError, match=r'No pipeline "CI"\. Did you mean "ci"'):
        ci.forget(pipeline="CI", yes=True)
    [warning] = ci.add(write("b.csv", HEADER + "7,b,20\n"), pipeline="CI").warnings
    assert warning.startswith('"CI" and "ci" are two pipelines')
    ci.forget(pipeline="CI", yes=True)
    assert durations(ci) == [10]


def test_forgetting_a_pipeline_leaves_the_others_and_a_wrong_name_forgets_nothing(ci, write):
    ci.add(write("a.csv", f"pipeline,{HEADER}ci,1,a,10\nit's,1,a,20\n"))
    for wrong, message in (([1, 7], "No build 7"), ([], "empty")):
        with pytest.raises(ExplorerError, match=message):
            ci.forget(pipeline="ci", build=wrong, yes=True)
    ci.forget(pipeline="it's", yes=True)
    assert (durations(ci), ci._space.pipeline_names()) == ([10], ["ci"])


@pytest.mark.parametrize("command", [["undo"], ["forget", "--pipeline", "default"]])
def test_the_commands_ask_first(ci, cli, write, monkeypatch, command):
    ci.add(write("a.csv", HEADER + "1,a,10\n"))
    for reply, code, builds in (("", 2, 1), ("n\n", 1, 1), ("y\n", 0, 0)):
        with write("reply", reply).open() as typed:
            monkeypatch.setattr(sys, "stdin", typed)
            ran = cli(*command, "--json")
        assert "will remove 1 build and 1 job" in ran.err
        assert (ran.code, len(contents(ci)["builds"])) == (code, builds)
    assert ran.json["jobs"] == 1
