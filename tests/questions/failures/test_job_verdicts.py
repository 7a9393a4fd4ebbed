import pytest

from explorer.model.triage.causes import message_fault, same_message
from tests.questions.failures.histories import History, given

# Main's runs, the pull request's run, and its verdict.
STORIES = [
    (".....", "F", "new"),
    (".....", "T", "new"),
    ("FFF..", "F", "new"),
    ("..r..", "F", "new"),
    ("....L", "F", "new"),
    ("....?", "F", "new"),
    ("....C", "F", "new"),
    (".l.l.", "F", "new"),
    ("r.r.....", "F", "new"),
    ("................r.r.", "2", "new"),
    ("....F", "F", "broken_on_main"),
    ("..FF ", "F", "broken_on_main"),
    ("...TT", "T", "broken_on_main"),
    ("r.rFF", "F", "broken_on_main"),
    (".....", "r", "flaky"),
    ("..FFF", "r", "flaky"),
    (".....", "l", "flaky"),
    (".r.r.", "F", "flaky"),
    (".F.F.F", "F", "flaky"),
    ("..FFF", "L", "infrastructure"),
    ("", "F", "unknown"),
    ("?CL", "F", "unknown"),
]


def stories(dated):
    history = History(dated)
    for main, own, _ in STORIES:
        history.main(main.rjust(20), step=f"[{main}] {own}")
        history.run(21, own, "fix", step=f"[{main}] {own}")
    return history


@pytest.mark.parametrize("history", [stories(dated=True), stories(dated=False)], indirect=True)
def test_job_states_alone_give_a_verdict(history):
    found = {row["step"]: row["verdict"] for row in history.failures(21)}
    assert found == {f"[{main}] {own}": verdict for main, own, verdict in STORIES}


@given(History().main("F..F?F").run(7, "F", "fix").run(8, "."))
def test_a_breakage_names_its_first_bad_and_last_good_build(history):
    [row] = history.failures(7)
    assert (row["first_bad_build"], row["last_good_build"]) == ("4", "3")
    assert "First bad: build 4" in row["evidence"]
    assert "Main passes again in build 8: rebase" in row["evidence"]


@given(History().main("... FF").run(4, "F", "fix"))
def test_what_main_did_later_does_not_excuse_a_pull_request(history):
    [row] = history.failures(4)
    assert row["verdict"] == "new"
    assert "build 5, failed too" in row["evidence"]


@given(History().main("...  F").run(4, "F", "fix").run(5, "F", "other"))
def test_main_broke_between_its_runs_if_another_change_hit_it_too(history):
    [row] = history.failures(4)
    assert (row["verdict"], row["first_bad_build"]) == ("broken_on_main", "6")
    assert row["other_changes"] == ["other"]


@pytest.mark.parametrize(
    ("history", "verdict"),
    [
        (History().main("...").run(4, "F", "a").run(5, second, "b").run(6, "F", "fix"), verdict)
        for second, verdict in (("F", "unknown"), (".", "new"))
    ],
    indirect=["history"],
)
def test_two_other_changes_failing_since_mains_last_run_put_main_in_doubt(history, verdict):
    assert history.verdicts(6) == {None: verdict}


@given(History().main("...").run(4, "F", "fix").run(5, "F", "fix").run(6, "F", "fix"))
def test_a_branchs_own_earlier_failures_are_no_excuse(history):
    [row] = history.failures(6)
    assert (row["verdict"], row["other_changes"]) == ("new", [])


@given(
    History()
    .run(1, ".", commit="c1")
    .run(2, "F", commit="c2")
    .run(3, ".", commit="c3")
    .run(4, ".", commit="c4")
    .run(30, "F", "blank", commit="c2")
)
def test_mains_build_of_the_same_commit_is_the_one_that_counts(history):
    assert history.verdicts(30) == {None: "broken_on_main"}


@given(History().main("...").run(4, "F", "fix", commit="abc").run(5, ".", "fix", commit="abc"))
def test_a_pass_of_the_same_branch_and_commit_makes_it_flaky(history):
    assert history.verdicts(4) == {None: "flaky"}


@given(History().main("...FF"))
def test_on_main_the_first_failure_is_new_and_the_next_is_not(history):
    assert (history.verdicts(4), history.verdicts(5)) == ({None: "new"}, {None: "broken_on_main"})


@given(
    History()
    .main("..", duration_seconds=3600)
    .run(40, "F", "fix", depends_on="Image")
    .run(40, ".", "fix", step="Image", queue="gpu_4_queue", duration_seconds=900)
    .run(40, ".", "fix", step="Unrelated")
)
def test_a_stale_record_gives_the_cheapest_run_that_settles_it(history):
    [row] = history.failures(40)
    assert (row["verdict"], row["settle_seconds"]) == ("unknown", 3600 + 900)
    assert row["settle_cost_usd"] == pytest.approx(1.3232 + 4.602 / 4)
    assert "after Image: 1 h 15 min, $2.47" in row["evidence"]


@pytest.mark.parametrize(
    ("history", "verdict"),
    [
        (History().run(40, "F", "fix").run(41, "."), "new"),
        (History().run(40, "F", "fix").run(41, "F"), "broken_on_main"),
    ],
    indirect=["history"],
)
def test_that_run_does_settle_it(history, verdict):
    assert history.verdicts(40) == {None: verdict}


@given(History().run(1, "F", "fix", queue="own"))
def test_an_unpriced_run_is_not_free(history):
    [row] = history.failures(1)
    assert (row["settle_seconds"], row["settle_cost_usd"]) == (1800, None)


@given(
    History()
    .main(".FF", queue="a")
    .main("...", queue="b")
    .main(".FF", step="Moved", queue="a")
    .run(4, "F", "fix", queue="a")
    .run(4, "F", "fix", queue="b")
    .run(4, "F", "fix", step="Moved", queue="b")
)
def test_a_step_on_two_queues_is_judged_on_each_and_a_moved_one_is_followed(history):
    assert {(row["step"], row["queue"]): row["verdict"] for row in history.failures(4)} == {
        ("Unit", "a"): "broken_on_main",
        ("Unit", "b"): "new",
        ("Moved", "b"): "broken_on_main",
    }


@given(
    History()
    .main(".FF", shard=1, shards=2)
    .main("...", shard=2, shards=2)
    .run(4, "F", "fix", shard=1, shards=2)
    .run(4, "F", "fix", shard=2, shards=2)
)
def test_one_broken_shard_does_not_excuse_another(history):
    found = {row["shard"]: row["verdict"] for row in history.failures(4)}
    assert found == {1: "broken_on_main", 2: "new"}


@given(History().main("..?"))
def test_an_unfinished_job_is_a_warning_and_no_failure(history):
    said = history.triage(3).to_dict()
    assert said["failures"] == []
    assert said["warnings"] == ["1 job of this build had not finished when it was stored."]


def named_builds():
    history = History(dated=False)
    for number, letter in enumerate("........FF", 1):
        history.run(f"main-{number}", letter, day=0)
    return history


@given(named_builds().run("a-fix", "F", "fix", day=0))
def test_a_pull_request_with_no_number_or_time_comes_after_main(history):
    [row] = history.failures("a-fix")
    assert row["first_bad_build"] == "main-9"


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("<Patch at 0x7fde9a82> took 1.5 s", "<Patch at 0x7feb59eb> took 20 s", True),
        ("No /tmp/pytest-1/a.txt\ntrace", "No /tmp/xyz/a.txt", True),
        ("KeyError: 'a'", "KeyError: 'b'", False),
        ("AssertionError", "AssertionError: outputs differ", False),
        ("word " * 20, "word " * 30, True),
        ("KeyError", None, None),
    ],
)
def test_messages_match_whatever_varies_between_runs(one, other, same):
    assert same_message(one, other) is same


def test_only_messages_that_code_can_hardly_cause_blame_the_machine():
    assert message_fault("OSError: [Errno 28] No space left on device")
    assert not message_fault("CUDA out of memory")
    assert not message_fault("503 Server Error for url: http://localhost:8000")
