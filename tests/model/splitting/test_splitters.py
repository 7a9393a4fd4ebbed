import json
import math
from dataclasses import replace

import pytest

from explorer.core.changes import SPLITTERS
from explorer.core.errors import ExplorerError
from explorer.model.splitting.splitters import split
from explorer.model.splitting.suite import Case, Suite


def seconds(result):
    return [shard.seconds for shard in result.shards]


def floor_of(result):
    floor = result.floor
    return *floor.tests, floor.test_seconds, floor.shared_seconds, floor.seconds


def test_more_hashed_shards_can_be_slower():
    times = {"a": 60, "b": 10, "c": 10, "d": 50}
    suite = Suite(tuple(Case(f"test_k.py::test_{n}", "test_k.py", t) for n, t in times.items()))
    assert [split(suite, n, "hash").wall_seconds for n in (2, 3, 4)] == [120, 70, 110]


def test_chunks_can_leave_a_shard_empty_where_optimal_does_not(suite_of):
    suite = suite_of(10, 10, 10, 90)
    chunks, optimal = split(suite, 2, "chunks"), split(suite, 2)
    assert (seconds(chunks), chunks.empty_shards) == ([120, 0], (2,))
    assert (sorted(seconds(optimal)), optimal.empty_shards) == ([30, 90], ())


def test_an_empty_shard_still_pays_setup(suite_of):
    result = split(suite_of(10, 10, 10, 90), 2, "chunks", setup_seconds=7)
    assert (result.wall_seconds, result.machine_seconds) == (127, 134)


def test_each_shard_pays_a_shared_set_up_once(suite_of):
    suite = suite_of((20, "model"), (20, "model"), model=100)
    one, two = split(suite, 1), split(suite, 2)
    assert (one.wall_seconds, one.machine_seconds) == (140, 140)
    assert (two.wall_seconds, two.machine_seconds) == (120, 240)
    parts = [(shard.test_seconds, shard.shared_seconds, shard.shared) for shard in two.shards]
    assert parts == [(20, 100, ("model",))] * 2


def test_optimal_keeps_the_users_of_a_model_together(suite_of):
    tests = [(t, "A") for t in (100, 95, 60, 55)] + [(t, "B") for t in (90, 85, 70, 65)]
    suite = suite_of(*tests, A=300, B=300)
    assert split(suite, 2, "longest-first").wall_seconds == 910
    best = split(suite, 2)
    assert (best.wall_seconds, best.lower_bound_seconds, best.proven_optimal) == (610, 610, True)


def test_three_shards_bring_extended_pooling_within_budget(suite_of):
    suite = suite_of(*[(t, "load") for t in (400, 290, 360, 330, 450, 240)], load=240)
    one, two, three = (split(suite, n, unit="file", setup_seconds=180) for n in (1, 2, 3))
    assert (one.wall_seconds, one.machine_seconds) == (2490, 2490)
    assert two.wall_seconds > 1140
    assert (three.wall_seconds, three.machine_seconds) == (1110, 3330)
    assert not three.at_floor


def test_one_long_evaluation_sets_the_floor(suite_of):
    one, two, five = (split(suite_of(1100, 5), n, setup_seconds=180) for n in (1, 2, 5))
    assert (one.wall_seconds, two.wall_seconds, five.wall_seconds) == (1285, 1280, 1280)
    assert two.machine_seconds - one.machine_seconds == 180
    assert floor_of(two) == ("test_0.py::test", 1100, 0, 1100)
    assert one.at_floor and two.at_floor


def test_the_floor_counts_the_set_ups_that_a_unit_needs(suite_of):
    result = split(suite_of(50, (10, "db"), db=45), 2, unit="file")
    assert floor_of(result) == ("test_1.py", 10, 45, 55)


def test_even_is_the_unsharded_time_over_the_count(suite_of):
    result = split(suite_of((2000, "db"), db=250), 3, "even", setup_seconds=450)
    assert (result.wall_seconds, result.machine_seconds) == (1200, 3600)
    assert (result.empty_shards, result.proven_optimal, result.at_floor) == ((), False, False)


def test_round_robin_deals_in_order(suite_of):
    assert seconds(split(suite_of(1, 2, 4, 8, 16), 2, "round-robin")) == [21, 10]


def test_a_split_by_file_lists_paths_and_keeps_cases_in_order():
    ids = ["a.py::one", "b.py::one", "a.py::two", "c.py::one"]
    suite = Suite(tuple(Case(id, "", 10) for id in ids))
    first, second = split(suite, 2, "round-robin", "file").shards
    assert (first.tests, second.tests) == (("a.py", "c.py"), ("b.py",))
    assert [case.id for case in first.cases] == ["a.py::one", "a.py::two", "c.py::one"]


@pytest.mark.parametrize("splitter", SPLITTERS[:-1])
def test_a_test_that_two_commands_run_stays_on_one_shard(splitter):
    case = Case("a.py::t", "a.py", 10, command="pytest a.py")
    result = split(Suite((case, replace(case, command="FAST=1 pytest a.py"))), 2, splitter)
    assert sorted((s.tests, s.seconds) for s in result.shards) == [((), 0), (("a.py::t",), 20)]


@pytest.mark.parametrize("splitter", SPLITTERS)
def test_a_suite_with_no_tests_takes_only_setup(splitter):
    result = split(Suite(()), 2, splitter, setup_seconds=5)
    assert (result.wall_seconds, result.machine_seconds, result.floor) == (5, 10, None)


def test_a_set_up_with_no_time_or_no_user_costs_nothing(suite_of):
    assert split(suite_of((10, "untimed"), unused=99), 1).wall_seconds == 10


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((0,), "from 1 to 1,000; got 0"),
        ((1001,), "from 1 to 1,000; got 1001"),
        ((2, "optimum"), 'Did you mean "optimal"'),
        ((2, "hash", "files"), 'Did you mean "file"'),
    ],
)
def test_a_bad_argument_says_what_is_allowed(suite_of, arguments, message):
    with pytest.raises(ExplorerError, match=message):
        split(suite_of(1), *arguments)


@pytest.mark.parametrize("time", [-1, math.nan, math.inf])
def test_an_impossible_time_names_its_test(suite_of, time):
    with pytest.raises(ExplorerError, match=r'"test_1\.py::test" takes'):
        split(suite_of(1, time), 2)


@pytest.mark.parametrize(
    ("name", "shards", "ratios"),
    [
        ("sbi", 4, [1.313, 1.365, 1.000, 1.551]),
        ("sbi", 8, [1.645, 1.690, 1.000, 3.101]),
        ("mlcg", 8, [1.587, 1.340, 1.011, 2.369]),
        ("mlcg", 12, [2.445, 1.972, 1.014, 3.486]),
    ],
)
def test_real_durations_give_the_known_slowest_shards(shared, name, shards, ratios):
    durations = json.loads((shared / f"durations/{name}.test_durations").read_text())
    suite = Suite(tuple(Case(id, id.split("::")[0], time) for id, time in durations.items()))
    ideal = max(sum(durations.values()) / shards, *durations.values())
    ways = [("hash",), ("chunks",), ("longest-first",), ("longest-first", "file")]
    walls = [split(suite, shards, *way).wall_seconds for way in ways]
    assert [round(wall / ideal, 3) for wall in walls] == ratios
    assert ideal - 1e-6 <= split(suite, shards).wall_seconds <= min(walls)


def test_contiguous_ranges_have_equally_many_tests_and_the_first_get_the_rest(suite_of):
    assert seconds(split(suite_of(1, 2, 4, 8, 16), 3, "contiguous")) == [3, 12, 16]


def test_a_file_goes_to_the_range_that_holds_its_first_test():
    ids = ["a::1", "a::2", "a::3", "a::4", "b::1", "c::1"]
    shards = split(Suite(tuple(Case(name, "", 1) for name in ids)), 3, "contiguous", "file").shards
    assert [shard.tests for shard in shards] == [("a",), (), ("b", "c")]
