import random
from collections import Counter

import pytest

import explorer
from explorer import ExplorerError
from tests.questions.failures.histories import History, given


@given(
    History()
    .run(1, "F", attempt=1, duration_seconds=600)
    .run(1, "F", attempt=2, duration_seconds=480)
    .run(1, ".", attempt=3, duration_seconds=500)
)
def test_every_attempt_but_the_last_is_waste(history):
    [row] = history.waste().to_dict()["rows"]
    assert (row["kind"], row["machine_seconds"]) == ("retry", 1080)
    assert row["cost_usd"] == pytest.approx(1.3232 * 1080 / 3600)


@given(History().main("r.r2").main("l.l.", step="Lost"))
def test_a_step_that_keeps_passing_on_retry_is_flaky_unless_its_machines_were_lost(history):
    assert history.wasted() == {
        ("flaky", "Unit"): 3600,
        ("retry", "Unit"): 1800,
        ("retry", "Lost"): 3600,
    }


@given(History().main("..FFF.").run(7, "F", "fix"))
def test_an_honest_failure_is_not_waste(history):
    assert history.wasted() == {}


@given(
    History()
    .main("F." + "F" * 14, soft_failed=True)
    .main("2" * 14 + "..", step="Hard")
    .run(17, "F", "fix", soft_failed=True)
    .run(17, "F", "fix", step="Hard")
)
def test_a_step_that_is_red_for_weeks_wastes_its_pull_request_runs_too(history):
    assert history.wasted() == {("soft_failing", "Unit"): 15 * 1800, ("failing", "Hard"): 28 * 1800}
    mended, red = history.waste().frame()["action"]
    assert "passes again since build 15" in mended
    assert "red since build 3" in red


@given(History(dated=False).main("F" * 10).main("." + "F" * 9, step="Short"))
def test_without_dates_ten_failures_in_a_row_are_weeks(history):
    assert history.wasted() == {("failing", "Unit"): 18000}


@given(History().main(".TC?"))
def test_timeouts_and_cancelled_jobs_are_waste(history):
    assert history.wasted() == {("timeout", "Unit"): 1800, ("canceled", "Unit"): 1800}


def pushed_twice(branch, commit):
    history = History().run(1, ".", branch, day=0, commit="a")
    history.run(1, ".", branch, day=0, commit="a", step="Quick", duration_seconds=60)
    return history.run(2, ".", branch, day=10 / 1440, commit=commit)


@pytest.mark.parametrize(
    ("history", "expected"),
    [
        (pushed_twice("fix", "b"), {("superseded", "Unit"): 1800}),
        (pushed_twice("fix", "a"), {}),
        (pushed_twice("main", "b"), {}),
    ],
    indirect=["history"],
)
def test_a_job_that_outlives_a_newer_push_is_superseded(history, expected):
    assert history.wasted() == expected


@given(pushed_twice("fix", "b"))
def test_cancelling_is_said_to_save_only_the_time_after_the_newer_push(history):
    assert "saves only the 20 min that" in history.waste().rows[0].action


def four_shards():
    history = History()
    for shard in (1, 2, 3, 4):
        history.run(1, ".", setup_seconds=1000, shard=shard, shards=4)
        history.run(1, ".", step="Busy", setup_seconds=800, shard=shard, shards=4)
    return history


@given(four_shards().run(1, ".", step="Whole", setup_seconds=1700))
def test_only_the_extra_shards_setup_is_waste(history):
    assert history.wasted() == {("setup", "Unit"): 3000}


def two_short_shards():
    history = History()
    for step in "ABCD":
        history.run(1, ".", step=step)
    for shard in (1, 2):
        history.run(1, ".", shard=shard, shards=2, duration_seconds=100)
    return history


@given(two_short_shards())
def test_a_guessed_setup_blames_no_shard(history):
    assert history.wasted() == {}


@given(History().main(".").test([1], "t", "flaky", seconds=5, rerun_seconds=8))
def test_reruns_inside_a_job_are_flaky_time(history):
    assert history.wasted() == {("flaky", "Unit"): 8}


@given(
    History()
    .run(1, "T", queue="own")
    .run(1, "T", step="Short", queue="hosted", duration_seconds=61)
)
def test_unpriced_waste_is_not_free_and_rounded_jobs_cost_what_is_billed(history, write):
    prices = write("prices.toml", '[queues.hosted]\nusd_per_hour = 0.36\nround_up_to = "1m"')
    priced = explorer.open(history.ci._space.store.path, prices=prices)
    said = priced.waste(pipeline=history.pipeline).to_dict()
    assert [row["cost_usd"] for row in said["rows"]] == [None, pytest.approx(0.012)]
    assert said["unpriced_seconds"] == 1800


@given(History().run(1, "T").run(50, "T"))
def test_days_count_back_from_the_latest_build(history):
    assert history.wasted(days=7) == {("timeout", "Unit"): 1800}
    with pytest.raises(ExplorerError, match="from 1 to"):
        history.waste(days=0)


def random_runs():
    """Each job takes its own power of two, so a sum says which jobs are in it."""
    rng, history = random.Random(6), History()
    for step in range(12):
        letters = rng.choice(["F2T", "F2TrCLl.", "r.l"])
        for build in range(1, 21):
            branch, day = ("main", build) if build <= 16 else ("fix", 17 + build / 1e6)
            history.run(build, rng.choice(letters), branch, day, step=f"S{step}", queue=f"q{step}")
    powers = {}
    for job in history.jobs:
        powers[job["step"]] = powers.get(job["step"], -1) + 1
        job["duration_seconds"] = 2.0 ** (powers[job["step"]] - 20)
    return history


@given(random_runs())
def test_no_second_is_counted_twice(history):
    found, counts = history.wasted(), Counter(job["step"] for job in history.jobs)
    seen = dict.fromkeys(counts, 0)
    for (_, step), seconds in found.items():
        jobs = int(seconds * 2**20)
        assert not seen[step] & jobs
        assert jobs < 2 ** counts[step]
        seen[step] |= jobs
    assert len({kind for kind, _ in found}) >= 6
    assert list(found.values()) == sorted(found.values(), reverse=True)


def outage(history, letter, **columns):
    """Six steps that pass in build 1, and end together in builds 2 and 3."""
    for step in "ABCDEF":
        history.main("." + letter * 2, step=step, duration_seconds=600, **columns)
    return history


@given(outage(History(), "r"))
def test_many_jobs_failing_on_one_queue_within_minutes_are_one_incident(history):
    rows = history.waste().to_dict()["rows"]
    assert [(r["kind"], r["jobs"], r["machine_seconds"], r["last_build"]) for r in rows] == [
        ("incident", 6, 3600, "2"),
        ("incident", 6, 3600, "3"),
    ]
    assert rows[0]["steps"] == list("ABCDEF")


@given(outage(outage(History(), "2"), "r", queue="other", tests_failed=1))
def test_jobs_that_fail_together_again_or_with_failed_tests_are_no_incident(history):
    assert {kind for kind, _ in history.wasted()} == {"retry", "flaky"}


def test_the_outage_of_vllm_build_60295_blames_no_test(vllm):
    rows = vllm.waste(pipeline="ci").to_dict()["rows"]
    [incident] = [r for r in rows if r["last_build"] == "60295" and "h200_18gb" in r["step"]]
    assert (incident["kind"], incident["jobs"]) == ("incident", 25)
    assert not {row["step"] for row in rows if row["kind"] == "flaky"} & set(incident["steps"])


@given(History().main("TT").main("T", step="Other"))
def test_top_cuts_the_rows_and_not_the_totals(history):
    said = history.waste(top=1).to_dict()
    assert ([row["step"] for row in said["rows"]], said["machine_seconds"]) == (["Unit"], 5400)
    assert history.waste().frame().height == 2
    with pytest.raises(ExplorerError, match="Top must be"):
        history.waste(top=0)


@given(
    History()
    .run(1, ".", "fix", event="push", commit="a")
    .run(1, ".", "fix", event="push", commit="a", step="Lint")
    .run(2, ".", "fix", day=1.001, event="pull_request", commit="a")
    .run(2, ".", "fix", day=1.001, event="pull_request", commit="a", step="Lint")
    .run(3, ".", "main", event="push", commit="a")
    .run(4, ".", "alone", event="push", commit="b")
)
def test_a_push_whose_commit_a_pull_request_builds_too_is_a_duplicate(history):
    [row] = history.waste().rows
    assert (row.kind, row.builds, row.machine_seconds) == ("duplicate", 1, 3600)
    assert row.scenario.changes[0].skip_duplicates


@given(
    History()
    .run(1, ".", "fix", day=0, commit="a", step="Deploy preview")
    .run(2, ".", "fix", day=0.001, commit="b")
)
def test_a_deploy_is_never_to_be_cancelled(history):
    [row] = history.waste().rows
    assert (row.kind, row.scenario) == ("superseded", None)
