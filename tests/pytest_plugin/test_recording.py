import pytest

from explorer.pytest_plugin import stopwatch

# The projects here spend hours on a clock of their own, so that load on the machine is lost in it.
CLOCK = """
    import time
    from explorer.pytest_plugin import stopwatch

    stopwatch.now = lambda: time.perf_counter() + stopwatch.now.hours * 3600
    stopwatch.now.hours = 0
"""
SPEND = """
    import pytest
    from explorer.pytest_plugin import stopwatch

    def spend(hours):
        stopwatch.now.hours += hours
"""


@pytest.fixture
def timed(project, monkeypatch):
    monkeypatch.setattr(stopwatch, "now", stopwatch.now)  # to be put back
    project.write("conftest.py", CLOCK)
    return lambda name, text: project.write(name, SPEND + text)


def hours(rows):
    """Each test's own hours, and those of its shared fixtures."""
    return {
        name: (
            round(float(row["seconds"]) / 3600),
            {key: round(value / 3600) for key, value in row["shared"].items() if value > 1800},
        )
        for name, row in rows.items()
    }


@pytest.mark.parametrize("xdist", [(), ("-p", "xdist", "-n2")])
def test_fixtures_of_every_wide_scope_are_shared_with_their_teardown(project, timed, xdist):
    project.write("pkg/__init__.py", "")
    timed(
        "pkg/conftest.py",
        """
    @pytest.fixture(scope="session")
    def server():
        spend(100); yield; spend(20)

    @pytest.fixture(scope="package")
    def schema(server):
        spend(50); yield; spend(5)

    @pytest.fixture(scope="module")
    def rows(request):
        spend(30); request.addfinalizer(lambda: spend(3))

    @pytest.fixture(scope="class")
    def cursor():
        spend(10)

    @pytest.fixture
    def own():
        spend(2); yield; spend(1)
    """,
    )
    timed(
        "pkg/test_a.py",
        """
    def test_first(schema, own): spend(4)
    def test_plain(): spend(1)
    def test_outside_a_class(cursor): pass

    class TestK:
        def test_one(self, cursor, rows): spend(6)
        def test_two(self, cursor): spend(7)
    """,
    )
    timed("pkg/test_b.py", "\n    def test_last(server, rows): spend(8)")
    cursor = {"pkg/test_a.py::TestK::cursor": 10}
    assert list(hours(project.record(*xdist)).items()) == [
        ("test_first", (7, {"pkg::server": 120, "pkg::schema": 55})),
        ("test_plain", (1, {})),
        ("test_outside_a_class", (10, {})),
        ("test_one", (6, cursor | {"pkg/test_a.py::rows": 33})),
        ("test_two", (7, cursor)),
        ("test_last", (8, {"pkg::server": 120, "pkg/test_b.py::rows": 33})),
    ]


@pytest.mark.parametrize("xdist", [(), ("-p", "xdist", "-n2")])
def test_each_parameter_is_a_set_up_of_its_own_as_is_what_builds_on_it(project, timed, xdist):
    timed(
        "test_a.py",
        """
    @pytest.fixture(scope="module", params=["small", "large"])
    def model(request):
        spend(len(request.param) + 10 * (request.param == "large")); yield; spend(1)

    @pytest.fixture(scope="module")
    def engine(model):
        spend(3)

    def test_x(engine): spend(1)
    def test_y(model): spend(2)
    """,
    )
    small, large = {"test_a.py::model[small]": 6}, {"test_a.py::model[large]": 16}
    assert hours(project.record(*xdist)) == {
        "test_x[small]": (1, small | {"test_a.py::engine[small]": 3}),
        "test_y[small]": (2, small),
        "test_x[large]": (1, large | {"test_a.py::engine[large]": 3}),
        "test_y[large]": (2, large),
    }


def test_a_set_up_that_pytest_repeats_is_counted_each_time(project, timed):
    timed(
        "test_a.py",
        """
    @pytest.fixture(scope="module")
    def model(request): spend(10)

    def using(value): return pytest.mark.parametrize("model", [value], indirect=True, ids=["m"])

    @using({"a|b": "c=d"})
    def test_x(model): pass
    @using({"a|b": "e"})
    def test_y(model): pass
    @using({"a|b": "c=d"})
    def test_z(model): pass
    """,
    )
    [x], [y], [z] = (shared.items() for _, shared in hours(project.record()).values())
    assert x[0] != y[0]
    assert (x[1], y[1], z) == (10, 10, (f"{x[0]}#2", 10))


def test_fixtures_fetched_by_name_overridden_or_from_unittest_are_shared(project, timed):
    timed(
        "test_a.py",
        """
    import unittest

    @pytest.fixture(scope="module")
    def weights(): spend(40)

    @pytest.fixture(scope="module")
    def model(request):
        spend(5); request.getfixturevalue("weights")

    def test_fetches(request): request.getfixturevalue("model"); spend(1)
    def test_cached(model): spend(2)

    class TestOverride:
        @pytest.fixture(scope="module")
        @staticmethod
        def weights(weights): spend(7)
        def test_both(self, weights): pass

    class TestOld(unittest.TestCase):
        @classmethod
        def setUpClass(cls): spend(9)
        def test_old(self): spend(3)
    """,
    )
    found, shared = hours(project.record()), {"test_a.py::model": 5, "test_a.py::weights": 40}
    assert (found["test_fetches"], found["test_cached"]) == ((1, shared), (2, shared))
    assert sorted(found["test_both"][1].values()) == [7, 40]
    assert found["test_old"] == (3, {"test_a.py::TestOld.setUpClass": 9})


def test_outcomes_and_messages_are_recorded(project):
    project.write(
        "test_a.py",
        """
        import pytest

        @pytest.fixture(scope="module")
        def broken(): raise OSError("no GPU")
        @pytest.fixture
        def leaks(): yield; raise OSError("leak")

        @pytest.mark.parametrize("text", ['a,"b"'])
        def test_passes(text): pass
        def test_fails(): raise ValueError("first\\nsecond")
        def test_setup_fails(broken): pass
        def test_teardown_fails(leaks): pass
        @pytest.mark.skip
        def test_skipped(): pass
        @pytest.mark.xfail
        def test_xfails(): assert False
        def test_subtest_fails(subtests):
            with subtests.test(): raise OSError("inner")
        def test_subtest_skips(subtests):
            with subtests.test(): pytest.skip()
        """,
    )
    rows = project.record()
    assert {name: (row["outcome"], row["message"]) for name, row in rows.items()} == {
        'test_passes[a,"b"]': ("passed", ""),
        "test_fails": ("failed", "ValueError: first"),
        "test_setup_fails": ("failed", "OSError: no GPU"),
        "test_teardown_fails": ("failed", "OSError: leak"),
        "test_skipped": ("skipped", ""),
        "test_xfails": ("skipped", ""),
        "test_subtest_fails": ("failed", "OSError: inner"),
        "test_subtest_skips": ("passed", ""),
    }
    assert {row["file"] for row in rows.values()} == {"test_a.py"}


def test_a_test_that_passes_on_a_rerun_is_one_flaky_test(project, timed):
    project.write(
        "rerun.py",
        """
        from _pytest.runner import runtestprotocol

        def pytest_runtest_protocol(item, nextitem):
            while any(report.failed for report in runtestprotocol(item, nextitem=nextitem)):
                pass
            return True
        """,
    )
    timed(
        "test_a.py",
        """
    tries = [5, 4, 4]
    def test_flaky(): spend(tries.pop()); assert not tries
    """,
    )
    row = project.record("-p", "rerun")["test_flaky"]
    spent = [round(float(row[column]) / 3600) for column in ("seconds", "rerun_seconds")]
    assert (row["outcome"], spent) == ("flaky", [5, 8])


def test_a_test_that_kills_its_worker_is_recorded_as_failed(project):
    project.write("test_a.py", "import os\ndef test_dies(): os._exit(1)\ndef test_lives(): pass")
    rows = project.record("-p", "xdist", "-n1")
    assert (rows["test_dies"]["outcome"], rows["test_dies"]["seconds"]) == ("failed", "")
    assert rows["test_lives"]["outcome"] == "passed"


def test_a_shard_records_its_own_tests_and_number(project):
    project.write("test_a.py", "import time\ndef test_x(): pass\ndef test_y(): time.sleep(0.05)")
    project.plan(["test_a.py::test_x"], ["test_a.py::test_y"])
    [row] = project.record("--ci-plan=plan.json", "--ci-shard=2").values()
    assert (row["test"], row["shard"]) == ("test_a.py::test_y", "2")
    assert float(row["seconds"]) >= 0.05


def test_a_run_of_no_tests_keeps_the_last_recording(project):
    project.write("test_a.py", "def test_x(): pass")
    earlier = "test,file,outcome,seconds,rerun_seconds,shared,shard,message\nold,,passed,1,,,,\n"
    project.write("tests.csv", earlier)
    assert "no test ran" in project.run("--ci-record=tests.csv", "--collect-only").stdout
    assert (project.folder / "tests.csv").read_text() == earlier


@pytest.mark.parametrize("target", [".", "test_a.py/tests.csv", "test_a.py"])
def test_a_file_that_cannot_be_written_is_refused_before_any_test(project, target):
    project.write("test_a.py", "def test_x(): pass")
    done = project.run(f"--ci-record={target}")
    assert (done.returncode, done.stdout) == (pytest.ExitCode.USAGE_ERROR, "")
    assert str(project.folder) in done.stderr


def test_a_failure_on_one_worker_stands_when_each_runs_every_test(project):
    project.write(
        "test_a.py",
        """
        import time
        def test_x(worker_id):
            assert worker_id != "gw0"
            time.sleep(0.3)
        """,
    )
    assert project.record("-p", "xdist", "-n2", "--dist=each")["test_x"]["outcome"] == "failed"
