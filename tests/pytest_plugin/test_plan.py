import json
from collections import Counter
from random import Random

import pytest

from explorer.pytest_plugin import plan as plan_module
from explorer.pytest_plugin.plan import Plan


def plan_of(*shards, seconds=None):
    return Plan(list(shards), seconds or [0] * len(shards))


def test_a_file_in_the_plan_takes_all_its_tests():
    assert plan_of(["a.py"], ["b.py"]).shard_of("b.py::TestK::test[x::y]") == (2, True)


def test_a_new_test_joins_its_function_or_else_its_file():
    plan = plan_of(["a.py::f[1]"], ["a.py::g[1]"], ["b.py::f"])
    assert {plan.shard_of(f"a.py::g[new{n}]") for n in range(30)} == {(2, False)}
    assert {plan.shard_of(f"a.py::new{n}")[0] for n in range(30)} == {1, 2}


def test_new_files_are_spread_over_the_shards_that_have_room():
    plan = plan_of(["a.py::long"], ["b.py::t"], ["c.py::t"], seconds=[900, 100, 100])
    counts = Counter(plan.shard_of(f"new.py::t{n}")[0] for n in range(400))
    assert set(counts) == {2, 3}
    assert min(counts.values()) > 160


def test_a_plan_by_file_keeps_a_new_file_whole():
    plan = plan_of(["a.py"], ["b.py"], ["c.py"])
    assert len({plan.shard_of(f"new.py::t{n}") for n in range(30)}) == 1


@pytest.mark.parametrize(
    ("planned", "collected"),
    [
        ("tests/a.py::t", "a.py::t"),
        ("a.py::t", "src/tests/a.py::t"),
        ("./tests/a.py::t", "tests/a.py::t"),
        ("tests\\a.py::t[\\n]", "tests/a.py::t[\\n]"),
    ],
)
def test_a_path_is_matched_under_another_root(planned, collected):
    assert plan_of(["other.py::t"], [planned]).shard_of(collected) == (2, True)


def test_files_of_one_name_are_told_apart_under_another_root():
    plan = plan_of(["tests/a.py::t"], ["tests/unit/a.py::t"], ["tests/b.py::t"])
    assert [plan.shard_of(test) for test in ("a.py::t", "unit/a.py::t")] == [(1, True), (2, True)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_plan_is_read_however_a_shell_saved_it(tmp_path, encoding):
    text = json.dumps({"shards": [{"tests": []}, {"tests": ["é.py"]}]}, indent=1)
    (tmp_path / "plan.json").write_text(text, encoding, newline="\r\n")
    assert Plan.read(tmp_path / "plan.json").shard_of("é.py::t") == (2, True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "No such file"),
        ('{"shards": [', "not JSON .*line 1 column 13"),
        ("[" * 100_000, "not JSON"),
        ('{"a.py::t": 1.5}', 'no list of "shards"'),
        ('{"shards": []}', 'no list of "shards"'),
        ('{"shards": [{"tests": []}, {"tests": [1]}]}', "shard 2 has no list of names"),
        (" " * 2**21, "over 1 MiB"),
    ],
    ids=range(7),
)
def test_a_bad_plan_is_refused_with_its_name_and_the_cause(tmp_path, monkeypatch, text, cause):
    monkeypatch.setattr(plan_module, "MAX_BYTES", 2**20)
    if text is not None:
        (tmp_path / "plan.json").write_text(text)
    with pytest.raises(pytest.UsageError, match=rf"plan\.json: .*{cause}"):
        Plan.read(tmp_path / "plan.json")


def test_any_json_is_refused_or_gives_every_test_a_shard(tmp_path):
    random, path, accepted = Random(0), tmp_path / "plan.json", 0
    names = ["", "::", "/", "a.py", "a.py::t[", "x/a.py::t", "[::]", "\ud800"]
    odd = [None, True, -1, 0.1, 1e308, 10**400, float("nan"), "9", [], {}, [None]]
    for _ in range(300):
        shards = [
            {"tests": random.sample(names, 3), "seconds": random.choice(odd)}
            for _ in range(random.randint(1, 4))
        ]
        if random.random() < 0.3:
            shards[0] = random.choice([random.choice(odd), {"tests": random.choice(odd)}])
        path.write_text(json.dumps({"shards": shards}))
        try:
            plan = Plan.read(path)
        except pytest.UsageError:
            continue
        accepted += 1
        assert all(1 <= plan.shard_of(name)[0] <= len(shards) for name in names)
    assert 150 < accepted < 300
