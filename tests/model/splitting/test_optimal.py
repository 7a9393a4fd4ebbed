import os
import pickle
import subprocess
import sys
from random import Random

import pytest

from explorer.core.changes import SPLITTERS, UNITS
from explorer.model.splitting.problem import Units
from explorer.model.splitting.proofs import lower_bound
from explorer.model.splitting.splitters import split
from explorer.model.splitting.suite import Case, Suite

PLACING = [name for name in SPLITTERS if name != "even"]


def load(suite, cases):
    needs = {name for case in cases for name in case.needs}
    return sum(case.seconds for case in cases) + sum(suite.shared_seconds[name] for name in needs)


def partitions(units, most):
    """Every way to divide the units into at most so many groups."""
    if not units:
        yield []
        return
    for rest in partitions(units[1:], most):
        for place in range(len(rest)):
            yield [*rest[:place], rest[place] + units[0], *rest[place + 1 :]]
        if len(rest) < most:
            yield [*rest, units[0]]


def brute_force(suite, shards, unit):
    units = {}
    for case in suite.cases:
        units.setdefault(case.file if unit == "file" else case.id, []).append(case)
    loads = ([load(suite, g) for g in groups] for groups in partitions([*units.values()], shards))
    return min((round(max(each), 7), sum(each)) for each in loads)


@pytest.mark.parametrize("seed", range(120))
def test_optimal_equals_brute_force_in_wall_then_machine_time(random_suite, seed):
    unit, shards = UNITS[seed % 2], 1 + seed % 5
    suite = random_suite(seed, Random(seed).randint(1, 14 if unit == "file" else 8))
    wall, machine = brute_force(suite, shards, unit)
    best = split(suite, shards, unit=unit)
    assert (best.wall_seconds, best.machine_seconds) == pytest.approx((wall, machine), abs=1e-6)
    assert best.proven_optimal
    assert best.lower_bound_seconds == pytest.approx(wall, abs=1e-6)
    # Any other splitter reports the bound that needs no search.
    assert split(suite, shards, "hash", unit).lower_bound_seconds <= wall + 1e-6


@pytest.mark.parametrize("seed", range(24))
def test_each_test_is_placed_once_and_bound_and_splitters_are_in_order(random_suite, seed):
    unit, shards, tests = UNITS[seed % 2], 2 + seed % 7, (15, 30, 150)[seed % 3]
    suite = random_suite(seed, tests)
    place = {case: n for n, case in enumerate(suite.cases)}
    results = [split(suite, shards, name, unit, setup_seconds=30) for name in PLACING]
    best = results[0]
    for result in results:
        held = [[place[case] for case in shard.cases] for shard in result.shards]
        assert sorted(n for shard in held for n in shard) == list(range(tests))
        assert held == [sorted(shard) for shard in held]
        loads = [load(suite, shard.cases) for shard in result.shards]
        assert [shard.seconds for shard in result.shards] == pytest.approx(loads)
        assert result.lower_bound_seconds <= best.wall_seconds <= result.wall_seconds
        if result.wall_seconds == best.wall_seconds:
            assert best.machine_seconds <= result.machine_seconds + 1e-6
        met = result.wall_seconds - result.lower_bound_seconds < 1e-6
        assert result.proven_optimal == met


@pytest.mark.parametrize("seed", range(4))
def test_by_test_is_never_worse_than_by_file(random_suite, seed):
    suite = random_suite(seed, 24)
    assert split(suite, 3).wall_seconds <= split(suite, 3, unit="file").wall_seconds


@pytest.mark.parametrize("tests_a_model", [5, 400])
def test_it_comes_within_a_hundredth_of_a_planted_split(tests_a_model):
    # Each of 6 shards can hold two models of 100 s with all their tests, and take 1,000 s.
    random, cases = Random(1), []
    for shard in range(6):
        first = random.uniform(200, 600)
        for model, work in ((f"{shard}a", first), (f"{shard}b", 800 - first)):
            parts = [random.expovariate(1) for _ in range(tests_a_model)]
            times = [work * part / sum(parts) for part in parts]
            cases += [Case(f"a.py::t[{model}{n}]", "", t, (model,)) for n, t in enumerate(times)]
    random.shuffle(cases)
    best = split(Suite(tuple(cases), {case.needs[0]: 100 for case in cases}), 6)
    assert best.lower_bound_seconds == pytest.approx(1000)
    assert best.wall_seconds < 1010


def test_a_spare_shard_stays_empty_rather_than_repeat_a_set_up(suite_of):
    best = split(suite_of(500, (10, "db"), (10, "db"), db=100), 3)
    assert sorted(shard.seconds for shard in best.shards) == [0, 120, 500]


def test_a_spare_shard_is_used_where_that_is_free(suite_of):
    best = split(suite_of(500, (1, "A"), (1, "A"), (2, "B"), (2, "B"), A=10, B=10), 3)
    assert sorted(shard.seconds for shard in best.shards) == [12, 14, 500]


def test_the_bound_counts_a_set_up_that_must_be_repeated(suite_of):
    # A's users cannot fit one shard, so 200 s of tests and 2 x 10 s go on two shards.
    problem = Units.of(suite_of(*[(1, "A")] * 150, *[1] * 50, A=10), "test", 0).problem
    assert lower_bound(problem, 2) == 110 * 10**9


def test_the_bound_knows_that_two_of_three_tests_share_a_shard(suite_of):
    assert split(suite_of(10, 11, 12), 2, "hash").lower_bound_seconds == 21


@pytest.mark.slow
def test_another_process_gets_the_same_split(random_suite):
    suite = random_suite(5, 60)
    assert len(suite.shared_seconds) > 1
    program = (
        "import pickle, sys; from explorer.model.splitting.splitters import split;"
        "pickle.dump(split(pickle.load(sys.stdin.buffer), 4), sys.stdout.buffer)"
    )
    other = subprocess.check_output(
        [sys.executable, "-c", program],
        input=pickle.dumps(suite),
        env=os.environ | {"PYTHONHASHSEED": "7"},
    )
    assert pickle.loads(other) == split(suite, 4)
