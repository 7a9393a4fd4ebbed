"""Our copies of the splitters in common use, against the packages themselves."""

import subprocess
import sys
from dataclasses import dataclass, replace
from json import dumps

import pytest
from pytest_shard.pytest_shard import filter_items_by_shard
from pytest_split.algorithms import Algorithms

from explorer.model.splitting.splitters import split
from explorer.model.splitting.suite import Case, Suite

ALGORITHMS = {"chunks": "duration_based_chunks", "longest-first": "least_duration"}


@dataclass
class Item:
    nodeid: str

    def __str__(self):
        return f"<Function {self.nodeid.split('::')[-1]}>"


def ours(suite, shards, splitter):
    return [list(shard.tests) for shard in split(suite, shards, splitter).shards]


@pytest.mark.parametrize("seed", range(10))
def test_hash_is_pytest_shard(random_suite, seed):
    suite, shards = random_suite(seed, 60), 2 + seed
    suite = Suite((*suite.cases, Case("é.py::test[日本語]", "é.py", 1)))
    items = [Item(case.id) for case in suite.cases]
    theirs = [filter_items_by_shard(items, shard, shards) for shard in range(shards)]
    assert ours(suite, shards, "hash") == [[item.nodeid for item in group] for group in theirs]


@pytest.mark.parametrize("splitter", ALGORITHMS)
@pytest.mark.parametrize("seed", range(20))
def test_it_is_pytest_split_with_ties_and_untimed_tests(random_suite, splitter, seed):
    cases, shards = random_suite(seed, 60).cases, 2 + seed % 7
    suite = Suite(tuple(replace(case, timed=n % 11 != seed) for n, case in enumerate(cases)))
    durations = {case.id: case.seconds for case in suite.cases if case.timed}
    algorithm = Algorithms[ALGORITHMS[splitter]].value
    theirs = algorithm(shards, [Item(case.id) for case in cases], durations)
    assert ours(suite, shards, splitter) == [[i.nodeid for i in g.selected] for g in theirs]


def test_chunks_places_tests_that_take_no_time_after_the_last_share(suite_of):
    shards = split(suite_of(5, 5, 0, 0), 2, "chunks").shards
    assert [len(shard.cases) for shard in shards] == [1, 3]


@pytest.mark.parametrize("splitter", ["hash", *ALGORITHMS])
@pytest.mark.slow
def test_a_real_pytest_run_selects_the_same_tests(tmp_path, splitter):
    (tmp_path / "pytest.ini").touch()
    (tmp_path / "test_a.py").write_text(
        "import pytest\n"
        "def test_z(): pass\n"
        "@pytest.mark.parametrize('n', ['x::y', 1, 10])\n"
        "def test_m(n): pass\n"
        "class TestK:\n"
        "    def test_b(self): pass\n"
    )
    (tmp_path / "test_b.py").write_text("def test_a(): pass\ndef test_m(): pass\n")
    names = ["test_z", "test_m[x::y]", "test_m[1]", "test_m[10]", "TestK::test_b"]
    ids = [f"test_a.py::{name}" for name in names] + ["test_b.py::test_a", "test_b.py::test_m"]
    (tmp_path / ".test_durations").write_text(dumps(dict.fromkeys(ids, 1.0)))
    flags = ["--num-shards=3", "--shard-id=1"]
    if splitter in ALGORITHMS:
        flags = ["--splits=3", "--group=2", f"--splitting-algorithm={ALGORITHMS[splitter]}"]
    plugin = "pytest_split.plugin" if splitter in ALGORITHMS else "pytest_shard.pytest_shard"
    flags += ["--disable-plugin-autoload", "-p", plugin]
    command = [sys.executable, "-m", "pytest", "--collect-only", "-q", *flags]
    listed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    theirs = [line for line in listed.stdout.splitlines() if line in ids]
    assert theirs == ours(Suite(tuple(Case(id, "", 1.0) for id in ids)), 3, splitter)[1] != []
