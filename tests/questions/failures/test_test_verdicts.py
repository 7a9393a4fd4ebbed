import csv
from collections import Counter, defaultdict

import pytest

import explorer
from tests.questions.failures.histories import History, given


@given(History().main("..FF").run(5, "F", "fix").test([3, 4, 5], "old").test([5], "mine"))
def test_a_new_test_failure_shows_through_a_job_that_is_broken_on_main(history):
    rows = history.by_test(5)
    assert {test: row["verdict"] for test, row in rows.items()} == {
        None: "new",
        "old": "broken_on_main",
        "mine": "new",
    }
    assert (rows["old"]["first_bad_build"], rows["old"]["last_good_build"]) == ("3", "2")


@given(History().main(".FFF FT").run(8, "F", "fix").test([3, 6, 8], "t").test([7], "other"))
def test_absence_is_no_pass_where_the_jobs_failures_went_unreported(history):
    row = history.by_test(8)["t"]
    assert (row["first_bad_build"], row["last_good_build"]) == ("3", "1")
    assert "may have begun with build 2" in row["evidence"]


@given(
    History()
    .main(".F")
    .run(3, "F", tests_failed=2)
    .run(4, "F", "fix")
    .test([2, 4], "t")
    .test([3], "other")
)
def test_absence_is_no_pass_where_fewer_failures_were_listed_than_counted(history):
    assert history.verdicts(4)["t"] == "broken_on_main"


@given(History().main("..FF").run(5, "F", "fix").test([5], "t"))
def test_without_mains_test_results_a_test_goes_by_its_job(history):
    row = history.by_test(5)["t"]
    assert (row["verdict"], row["first_bad_build"]) == ("broken_on_main", "3")
    assert "were not reported" in row["evidence"]


@given(
    History()
    .main(".F")
    .run(3, "F", "fix")
    .test([2, 3], "same", message="KeyError")
    .test([2], "t", message="KeyError")
    .test([3], "t", message="TypeError")
)
def test_a_different_message_is_pointed_out(history):
    said = history.triage(3).to_dict()
    matches = {row["test"]: row["message_matches"] for row in said["failures"] if row["test"]}
    assert matches == {"same": True, "t": False}
    assert said["warnings"] == ["Main fails 1 test with another message than this build does."]


@given(
    History()
    .main(".F")
    .run(3, "F", "fix")
    .test([1, 2], "fine", "passed")
    .test([2], "other")
    .test([1, 2], "skipped", "skipped")
    .test([3], "skipped")
    .test([3], "added")
)
def test_a_test_that_main_lacks_or_skips_is_new(history):
    rows = history.by_test(3)
    assert {row["verdict"] for row in rows.values()} == {"new"}
    assert "without this test" in rows["added"]["evidence"]


@given(
    History()
    .main("..")
    .run(3, "2", "fix")
    .test([3], "rerun", "flaky", attempt=2)
    .test([3], "retried", attempt=1)
    .test([3], "retried", "passed", attempt=2)
    .test([3], "real", attempt=1)
    .test([3], "real", attempt=2)
)
def test_a_test_that_passes_on_any_kind_of_retry_is_flaky(history):
    assert history.verdicts(3) == {None: "new", "real": "new", "rerun": "flaky", "retried": "flaky"}


@given(History().main(".FF").run(4, "T", "fix").run(5, "T", "mute").test([2, 3, 4], "t"))
def test_a_test_that_is_broken_on_main_does_not_excuse_a_hang(history):
    assert history.verdicts(4) == {None: "new", "t": "broken_on_main"}
    assert "ended in time in build 3" in history.by_test(4)[None]["evidence"]
    assert history.verdicts(5) == {None: "new"}


@given(History().main(".r.r.").run(6, "T", "fix").run(7, "T", "mute").test([2, 4, 6], "t"))
def test_a_flaky_test_does_not_excuse_a_hang_but_a_flaky_job_may(history):
    assert history.verdicts(6) == {None: "new", "t": "flaky"}
    assert history.verdicts(7) == {None: "flaky"}


@given(History().main(".TT").run(4, "T", "fix").test([2, 3, 4], "t"))
def test_a_hang_is_broken_on_main_if_main_hangs_too(history):
    assert set(history.verdicts(4).values()) == {"broken_on_main"}
    assert not history.triage(4).to_dict()["warnings"]


@pytest.mark.parametrize(
    ("history", "said"),
    [
        (History().main(".F").run(3, "T", "fix"), "Main's did not time out"),
        (
            History()
            .main(".F")
            .run(3, "F", "fix")
            .test([2, 3], "t")
            .test([2, 3], "u", "passed")
            .test([2], "v", "passed"),
            "reported 2 tests here, and 3 on main",
        ),
    ],
    indirect=["history"],
)
def test_a_job_that_ends_otherwise_than_mains_is_excused_with_a_warning(history, said):
    row = history.by_test(3)[None]
    assert row["verdict"] == "broken_on_main" and said in row["evidence"]
    assert "may hide a new failure" in history.triage(3).to_dict()["warnings"][0]


@given(History().main("F").test([1], "a::t", "passed").test([1], "a::t (repeat 2)"))
def test_a_name_finds_its_namesakes_too(history):
    assert history.triage(test="t").to_dict()["rows"][0]["verdict"] == "broken_on_main"


@given(History().main("..").run(3, "F", "fix").test([3], "t", "flaky"))
def test_a_rerun_that_passed_does_not_excuse_its_failed_job(history):
    assert history.verdicts(3) == {None: "new", "t": "flaky"}


@given(
    History()
    .main(".r.......")
    .test([2], "t", message="Timeout")
    .run(10, "F", "a")
    .test([10], "t", message="Timeout")
    .run(11, "F", "b")
    .test([11], "t", message="KeyError")
)
def test_a_known_flake_is_flaky_only_with_its_usual_message(history):
    assert (history.verdicts(10)["t"], history.verdicts(11)["t"]) == ("flaky", "new")


@given(History().main("..").run(3, "F", "fix").test([3], "t", message="No space left on device"))
def test_a_full_disk_is_infrastructure(history):
    assert history.verdicts(3) == {None: "infrastructure", "t": "infrastructure"}


@given(
    History()
    .main(".F.", job="Unit 1", shard=1, shards=2)
    .main("..F", job="Unit 2", shard=2, shards=2)
    .test([2], "t", step="Unit 1")
    .test([3], "t", step="Unit 2")
)
def test_a_report_that_names_a_job_belongs_to_that_shard(history):
    found = [(row["job"], row["test"], row["verdict"]) for row in history.failures(3)]
    assert found == [("Unit 2", None, "broken_on_main"), ("Unit 2", "t", "broken_on_main")]


@given(
    History()
    .test([1], "a", "passed")
    .test([2, 3], "a", shard=2)
    .test([1, 2], "b", "passed")
    .test([3], "b", shard=3)
)
def test_test_results_with_no_jobs_are_enough(history):
    assert history.verdicts(3) == {None: "new", "a": "broken_on_main", "b": "new"}


@given(History().main("..").run(3, "F", "fix").test([3, "local"], "t"))
def test_a_loose_report_is_not_taken_for_main(history):
    assert history.verdicts(3)["t"] == "new"


@given(
    History().run(1, "F", "fix", setup_seconds=200).test([1], "t", seconds=30, shared="model=70")
)
def test_a_timed_test_can_be_settled_alone(history):
    assert history.by_test(1)["t"]["settle_seconds"] == 300


def test_vllms_verdicts_agree_with_a_plain_reading_of_its_files(shared, tmp_path):
    folder = shared / "vllm"
    ci = explorer.open(tmp_path / "vllm.duckdb")
    ci.add(folder / "jobs.csv", folder / "failed_tests.csv")

    def rows(name):
        with (folder / name).open(encoding="utf-8") as file:
            return [row for row in csv.DictReader(file) if row["pipeline"] == "ci"]

    states, failed = defaultdict(list), defaultdict(set)
    for row in sorted(rows("jobs.csv"), key=lambda row: int(row["attempt"])):
        if row["duration_seconds"]:
            states[row["build"], row["job"]].append(row["state"])
    for row in rows("failed_tests.csv"):
        failed[row["build"], row["job"]].add(row["test"])
    remote = {
        (row["build"], row["job"])
        for row in rows("failed_tests.csv")
        if "Server Error" in row["message"] or "429 Client Error" in row["message"]
    }
    builds = sorted({build for build, _ in states}, key=int)

    checked = Counter()
    for index, build in enumerate(builds):
        for row in ci.triage(build, pipeline="ci").to_dict()["failures"]:
            job, test, earlier = row["job"], row["test"], builds[:index]
            told = [b for b in earlier if failed[b, job] or states[b, job][-1:] == ["passed"]]
            if test is None and states[build, job][-1:] == ["passed"]:
                expected = "flaky"
            elif test and told and test in failed[told[-1], job]:
                expected = "broken_on_main"
                while len(told) > 1 and test in failed[told[-2], job]:
                    told.pop()
                assert row["first_bad_build"] == told[-1]
            elif index >= 5 and all(states[b, job] == ["passed"] for b in earlier[-5:]):
                expected = "infrastructure" if (build, job) in remote else "new"
            else:
                continue
            assert row["verdict"] == expected, (build, job, test)
            checked[expected] += 1
    assert min(checked[verdict] for verdict in ("new", "broken_on_main", "flaky")) > 100
