"""Faults. benchmarks/faults.py does the same at size, and at many more moments."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest

import explorer
from tests.stores import select

JOBS_A_BUILD = 50


def build(write, number):
    jobs = [{"build": number, "step": f"s{n}", "duration_seconds": 10} for n in range(JOBS_A_BUILD)]
    return write(f"{number}.csv", jobs)


@pytest.fixture
def one_build(filled_once, write):
    return filled_once("one build", lambda ci: ci.add(build(write, 1)))


def jobs(ci):
    return select(ci, "SELECT count(*) FROM jobs").item()


def import_in_a_process(file, sabotage):
    script = f"import os, explorer, explorer.store.merge as merge\n{sabotage}\n"
    script += "from explorer.cli import main; main()"
    return subprocess.run(
        [sys.executable, "-c", script, "import", file], capture_output=True, text=True
    )


KILL_BEFORE_COMMIT = "merge.settings.add_predictions = lambda *_: os._exit(9)"


@pytest.mark.usefixtures("one_build")
def test_a_killed_import_leaves_nothing_and_holds_no_lock(ci, write):
    assert import_in_a_process(build(write, 2), KILL_BEFORE_COMMIT).returncode == 9
    assert jobs(ci) == JOBS_A_BUILD
    ci.add(build(write, 2))
    assert jobs(ci) == 2 * JOBS_A_BUILD


def test_a_killed_first_import_leaves_no_store(ci, write):
    assert import_in_a_process(build(write, 1), KILL_BEFORE_COMMIT).returncode == 9
    assert not ci._space.store.path.exists()
    ci.add(build(write, 1))
    assert jobs(ci) == JOBS_A_BUILD


@pytest.mark.usefixtures("one_build")
def test_a_write_that_finds_no_room_says_so_and_changes_nothing(ci, write):
    no_room = """
import resource, signal
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
merge.settings.add_predictions = lambda *_: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"""
    ran = import_in_a_process(build(write, 2), no_room)
    assert (ran.returncode, "Cannot write the store" in ran.stderr) == (2, True)
    assert jobs(ci) == JOBS_A_BUILD


def test_readers_see_each_of_two_writers_imports_whole_or_not_at_all(ci, write):
    ci.add(build(write, 0))
    files = [build(write, number) for number in range(1, 5)]
    with ThreadPoolExecutor(5) as pool:
        work = [pool.submit(import_in_a_process, files[0], "")]
        work += [pool.submit(explorer.open().add, file) for file in files[1:]]
        seen = list(pool.map(lambda _: jobs(explorer.open()), range(20)))
    assert all(each.result() for each in work)
    assert {count % JOBS_A_BUILD for count in seen} == {0}
    assert jobs(ci) == 5 * JOBS_A_BUILD


DAMAGE = {
    "text": lambda content: b"step,duration_seconds\n" * 1000,
    "empty": lambda content: b"",
    "cut off": lambda content: content[:20_000],
    "overwritten": lambda content: content[:12_288] + b"\xff" * (len(content) - 12_288),
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
@pytest.mark.usefixtures("one_build")
def test_a_damaged_store_is_reported_and_never_overwritten(ci, write, damage):
    path = ci._space.store.path
    path.write_bytes(damaged := damage(path.read_bytes()))
    for use in (ci.summary, lambda: ci.add(build(write, 2))):
        with pytest.raises(explorer.ExplorerError, match="damaged"):
            use()
    assert path.read_bytes() == damaged


def test_somebody_elses_database_is_left_alone(ci, write):
    with duckdb.connect(ci._space.store.path) as con:
        con.execute("CREATE TABLE accounts (id INTEGER)")
    with pytest.raises(explorer.ExplorerError, match="not a CI Explorer store"):
        ci.add(build(write, 1))


@pytest.mark.usefixtures("one_build")
def test_a_damaged_lock_file_is_not_blamed_on_the_store(ci, write):
    lock = write("store.duckdb.lock", "not a lock\n" * 100)
    with pytest.raises(explorer.ExplorerError, match=r"lock file .*\.lock.*Delete it"):
        jobs(explorer.open())
    lock.unlink()
    assert jobs(explorer.open()) == JOBS_A_BUILD


def test_a_terminated_import_leaves_no_temporary_folder(write, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    terminate = "merge.settings.add_predictions = lambda *_: os.kill(os.getpid(), 15)"
    assert import_in_a_process(build(write, 1), terminate).returncode == 143
    assert list(scratch.iterdir()) == []
