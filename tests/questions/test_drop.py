import pytest
from pytest import approx

from explorer import ExplorerError, Scenario
from explorer.questions import drop

TESTS = [
    ("pytest unit", "tests/unit/test_a.py::TestA::test_x[1]", 100, "", 1),
    ("pytest unit", "tests/unit/test_a.py::TestA::test_x[2]", 50, "", 2),
    ("pytest unit", "tests/unit/test_a.py::test_xy", 20, "small=30", 2),
    ("pytest 'big' -x", "tests/big/test_b.py::test_b", 400, "large=200|small=30", 1),
]


@pytest.fixture(scope="module")
def unit(read_only):
    """Two jobs with 60 s of setup: one of 60 + 730, one of 60 + 100."""
    where = {"build": 1, "step": "Unit", "queue": "gpu_1_queue"}
    names = ("command", "test", "seconds", "shared", "shard")
    jobs = [{**where, "shard": n, "duration_seconds": s} for n, s in ((1, 790), (2, 160))]
    tests = [{**where, **dict(zip(names, row, strict=True))} for row in TESTS]
    other = {**where, "step": "Nightly", "test": TESTS[1][1], "seconds": 50}
    return read_only("two shards with tests", jobs, [*tests, other])


@pytest.mark.parametrize(
    ("pattern", "wall", "machine"),
    [
        ("tests/unit/test_a.py::TestA::test_x[2]", 0, 50),
        ("test_x", 100, 150),
        ("TestA", 100, 150),
        ("test_xy", 0, 50),
        ("unit/test_a.py", 100, 200),
        ("repo/tests/unit/", 100, 200),
        ("*test_x[1]", 100, 100),
        ("pytest big -x", 630, 630),
        ("pytest -v tests/big", 630, 630),
    ],
)
def test_a_drop_saves_its_tests_and_the_setups_only_they_need(unit, pattern, wall, machine):
    saved = unit.drop("unit", pattern).to_dict()["saved"]
    cost = machine / 3600 * 1.3232
    assert saved == approx({"wall_seconds": wall, "machine_seconds": machine, "cost_usd": cost})


@pytest.fixture(scope="module")
def unnamed(read_only):
    """Four files of 200 s and 60 s of setup, in reports that name no shard."""
    walls = {"Long first": (660, 260), "Short first": (265, 655), "Even": (460, 460)}
    jobs = [
        {"build": 1, "step": step, "shard": shard, "duration_seconds": seconds}
        for step, each in walls.items()
        for shard, seconds in enumerate(each, 1)
    ]
    names = [f"test_{file}.py::test_{n}" for file in "abcd" for n in range(4)]
    tests = [{"build": 1, "step": s, "test": name, "seconds": 50} for s in walls for name in names]
    return read_only("reports with no shard", jobs, tests)


@pytest.mark.parametrize(
    ("step", "file", "wall"),
    [
        ("Long first", "test_d.py", 0),
        ("Long first", "test_a.py", 200),
        ("Short first", "test_a.py", 0),
        ("Even", "test_a.py", 0),
    ],
)
def test_reports_with_no_shard_fill_the_jobs_in_order_and_that_is_said(unnamed, step, file, wall):
    result = unnamed.drop(step, file)
    assert (result.saved.wall_seconds, result.saved.machine_seconds) == approx((wall, 200))
    assert "name no shard" in result.warnings[0]


def test_reports_that_name_their_shards_need_no_guess(unit):
    assert not unit.drop("unit", "test_x").warnings


def test_a_test_that_another_step_runs_is_not_lost(cli, unit):
    answer = cli("drop", "unit", "test_x", "test_b", f"--store={unit._space.name}", "--json").json
    assert answer["lost_tests"] == [TESTS[3][1], TESTS[0][1]]
    assert [row["still_run_by"] for row in answer["rows"]] == [[], [], ["Nightly"]]
    assert answer["freed_setups"] == ["large"]


def test_on_top_of_a_new_split_the_words_are_about_that_split(unit):
    """As one job, test_x takes 150 s off. As today's two, it takes 100 s off the slower."""
    result = unit._space.answer(drop.of_shown, unit.shards("unit", shards=1), ["test_x"])
    assert result.saved.wall_seconds == approx(150)
    assert '"Unit" as 1 shard saves 2 min 30 s' in result.headline
    assert "stay on their shards" not in result.markdown()
    assert "stay on their shards" in unit.drop("unit", "test_x").markdown()


def test_the_month_is_the_forecasts(demo):
    result = demo.drop("Multi-Modal Pooling", "*colpali*")
    scenario = Scenario(pipeline=result.pipeline).drop_tests(result.step, "*colpali*")
    assert result.notes[0].split(", for ")[1].rstrip(".") in demo.whatif(scenario).headline
    assert result.runs_a_month > 0


def test_dropping_everything_leaves_the_setup(unit):
    result = unit.drop("unit", "tests")
    assert result.to_dict()["after"]["machine_seconds"] == approx(120)
    assert "No test is left" in result.markdown() and result.png().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("patterns", "said"),
    [
        (["tests/big/test_c.py"], 'Did you mean "tests/big/test_b.py"'),
        (["pytest tests/unit -k x"], "filters cannot be applied"),
        ([""], "No test, file or command"),
        ([], "at least one"),
    ],
)
def test_a_name_that_matches_nothing_is_refused(unit, patterns, said):
    with pytest.raises(ExplorerError, match=said):
        unit.drop("unit", patterns)
