import polars as pl
import pytest

from explorer.core.shapes import Batch
from tests.questions.failures.histories import History, given, load


def on_main(history, name):
    return history.triage(test=name).to_dict()


@given(
    History()
    .main("...FFF")
    .test([4, 5, 6], "a.py::test_x")
    .run(7, "F", "pr")
    .test([7], "a.py::test_x")
)
def test_a_test_that_fails_on_main_is_dated_though_reports_list_only_failures(history):
    answer = on_main(history, "test_x")
    [row] = answer["rows"]
    assert (row["verdict"], row["fails_on_main"]) == ("broken_on_main", True)
    assert (row["first_bad_build"], row["last_good_build"]) == ("4", "3")
    assert (row["runs"], row["failed_runs"], row["other_changes"]) == (6, 3, ["pr"])
    assert (
        answer["headline"] == "a.py::test_x fails on main, for 3 runs since build 4 (6 Mar 2026)."
    )


@pytest.mark.parametrize(
    ("history", "verdict", "fails"),
    [
        (History().main(main).run(7, "F", "pr").test([*failed, 7], "a.py::test_x"), verdict, fails)
        for main, failed, verdict, fails in [
            (".FF...", [2, 3], "passes_on_main", False),
            (".F..F.", [2, 5], "flaky", False),
            ("....FF", [], "unknown", None),
            ("......", [], "passes_on_main", False),
        ]
    ],
    indirect=["history"],
)
def test_mains_record_gives_the_verdict(history, verdict, fails):
    [row] = on_main(history, "a.py::test_x")["rows"]
    assert (row["verdict"], row["fails_on_main"]) == (verdict, fails)


@given(
    History()
    .main(".FF")
    .test([2], "a.py::test_x[1]")
    .test([2, 3], "a.py::test_x[2]")
    .test([3], "a.py::test_xy")
)
def test_a_functions_name_finds_its_cases_and_no_longer_name(history):
    result = history.triage(test="test_x")
    assert result.frame()["test"].to_list() == ["a.py::test_x[2]", "a.py::test_x[1]"]
    assert result.png().startswith(b"\x89PNG")
    assert history.triage(test="A.PY").frame().height == 3
    never = history.triage(test="%")
    assert never.headline.startswith('No test with "%" in its name is known to have failed')
    assert never.rows == []


@given(
    History()
    .main("..F")
    .test([3], "a.py::old")
    .run(4, "F", "pr")
    .test([4], "a.py::old")
    .test([4], "a.py::fresh")
)
def test_with_a_build_only_that_test_is_judged_and_a_jobs_evidence_names_its_test(history):
    assert "this is about a.py::fresh." in history.triage(4).frame()["evidence"][0]
    result = history.triage(4, test="old")
    assert result.headline == "The failure of a.py::old in build 4 is broken on main."
    assert result.frame()["test"].to_list() == [None, "a.py::old"]
    never = history.triage(3, test="fresh")
    assert "is known to have failed in build" in never.headline
    assert never.failures == []


def test_a_build_that_failed_before_any_job_is_not_called_clean(ci):
    load(ci, History().main(".."))
    [pipeline] = ci._space.pipeline_names()
    build = {"pipeline": pipeline, "build": "3", "branch": "pr", "state": "failed"}
    ci._space.add([Batch(builds=pl.DataFrame([build]))])
    assert ci.triage().headline.startswith("No job started, and build 3 failed.")
