import os
import subprocess
import sys

import pytest

from explorer.pytest_plugin.selector import shard_number

TESTS = "def test_z(): pass\ndef test_a(): pass\ndef test_m(): pass\n"
A = ["test_a.py::test_z", "test_a.py::test_a", "test_a.py::test_m"]
B = [test.replace("test_a.py", "test_b.py") for test in A]


@pytest.fixture
def project(project):
    project.write("test_a.py", TESTS)
    project.write("test_b.py", TESTS)
    return project


def test_a_shard_runs_its_tests_in_the_order_of_collection(project):
    project.plan([B[1], A[2], A[0]], [A[1], B[2], B[0]])
    ran, output = project.shard(1)
    assert ran == [A[0], A[2], B[1]]
    assert "shard 1 of 2 has 3 of 6 tests" in output
    assert "3 deselected" in output


def test_with_a_stale_plan_every_test_runs_exactly_once(project):
    project.plan([A[0], "test_gone.py::test_x"], [A[1], A[0]], ["test_a.py::test_renamed"])
    runs = [project.shard(number) for number in (1, 2, 3)]
    assert sorted(test for ran, _ in runs for test in ran) == sorted(A + B)
    assert "does not list 4 of the 6 tests" in runs[0][1]


def test_a_plan_from_another_root_is_matched_and_the_prefix_named(project):
    project.plan([f"tests/{test}" for test in B], ["tests/test_a.py"])
    ran, output = project.shard(2)
    assert ran == A
    assert 'without "tests/"' in output


def test_the_shard_comes_from_the_service_and_xdist_runs_it(project):
    project.write("test_b.py", f"import pytest\npytestmark = pytest.mark.xdist_group('g')\n{TESTS}")
    project.plan([*A, B[0], B[1]], [B[2]])
    variables = {"BUILDKITE_PARALLEL_JOB": "1", "BUILDKITE_PARALLEL_JOB_COUNT": "2"}
    ran, output = project.shard(None, "-p", "xdist", "-n2", "--dist=loadgroup", **variables)
    assert [test.removesuffix("@g") for test in ran] == [B[2]]
    assert "shard 2 of 2 has 1 of 6 tests" in output


def test_a_test_whose_id_a_plugin_alters_is_found_under_either_and_recorded_under_its_own(project):
    project.write(
        "conftest.py",
        """
        def pytest_collection_modifyitems(items):
            for item in items:
                altered = {"nodeid": f"{item.nodeid}@group", "__hash__": lambda self: 0}
                item.__class__ = type("Altered", (type(item),), altered)
        """,
    )
    project.plan([A[0], f"{A[1]}@group"], [A[2], *B])
    rows = project.record("--ci-plan=plan.json", "--ci-shard=1")
    assert [row["test"] for row in rows.values()] == A[:2]


@pytest.mark.parametrize("xdist", [(), ("-p", "xdist", "-n1")])
def test_an_empty_shard_passes(project, xdist):
    project.plan(A + B, [])
    assert project.shard(2, *xdist)[0] == []


def test_a_run_that_collects_nothing_still_fails(project):
    project.plan(A + B)
    done = project.run("--ci-plan=plan.json", "-k", "no_such_test")
    assert done.returncode == pytest.ExitCode.NO_TESTS_COLLECTED


def test_a_module_that_skips_itself_is_counted_by_one_shard(project):
    project.write("test_c.py", "import pytest\npytest.importorskip('no_such_module')")
    project.plan(A, B)
    assert sorted("1 skipped" in project.shard(number)[1] for number in (1, 2)) == [False, True]


def test_a_shard_without_a_plan_is_refused(project):
    done = project.run("--ci-shard=1")
    assert done.returncode == pytest.ExitCode.USAGE_ERROR
    assert "--ci-shard needs a plan" in done.stderr


def test_unasked_it_does_nothing_even_in_a_parallel_job(project):
    project.write(
        "test_c.py",
        """
        import sys
        def test_idle():
            assert not [name for name in sys.modules if name.startswith("explorer.pytest_plugin.")]
        """,
    )
    # With every installed plugin, which shows that our flags clash with none of theirs.
    variables = {"CI_NODE_INDEX": "1", "CI_NODE_TOTAL": "2", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": ""}
    command, environment = [sys.executable, "-m", "pytest"], os.environ | variables
    done = subprocess.run(
        command, cwd=project.folder, env=environment, capture_output=True, text=True
    )
    assert "7 passed" in done.stdout
    assert "ci-explorer:" not in done.stdout


def test_it_imports_only_the_standard_library_and_pytest():
    program = (
        "import sys, pytest; before = set(sys.modules);"
        "from explorer.pytest_plugin import recording, selector;"
        "print({name.split('.')[0] for name in set(sys.modules) - before}"
        " - sys.stdlib_module_names)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "{'explorer'}\n"


@pytest.mark.parametrize(
    ("flag", "environment"),
    [
        ("2", {"BUILDKITE_PARALLEL_JOB": "0"}),
        ("2/3", {}),
        (None, {"BUILDKITE_PARALLEL_JOB": "1", "BUILDKITE_PARALLEL_JOB_COUNT": "3"}),
        (None, {"CIRCLE_NODE_INDEX": "1", "CIRCLE_NODE_TOTAL": "3"}),
        (None, {"CI_NODE_INDEX": "2", "CI_NODE_TOTAL": "3", "BUILDKITE_PARALLEL_JOB": ""}),
    ],
)
def test_each_service_counts_from_its_own_first_index(flag, environment):
    assert shard_number(flag, environment, 3) == 2


@pytest.mark.parametrize(
    ("flag", "environment", "message"),
    [
        ("0", {}, "from 1 to 3"),
        ("4", {}, "from 1 to 3"),
        ("two", {}, "whole numbers"),
        ("", {}, "whole numbers"),
        ("1/2", {}, "2 jobs, but the plan has 3 shards"),
        (None, {"CIRCLE_NODE_INDEX": "3"}, "from 0 to 2"),
        (None, {"CI_NODE_INDEX": "1", "CI_NODE_TOTAL": "2"}, "CI_NODE_TOTAL=2 means 2 jobs"),
        (None, {}, "say which to run"),
    ],
)
def test_a_job_that_could_lose_tests_is_refused(flag, environment, message):
    with pytest.raises(pytest.UsageError, match=message):
        shard_number(flag, environment, 3)
