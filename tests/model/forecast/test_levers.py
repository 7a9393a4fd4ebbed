"""A month worked out by hand for each lever. A minute costs $1."""

from dataclasses import replace

import pytest

from explorer.core.errors import ExplorerError
from explorer.core.scenario import Scenario
from explorer.model.forecast.forecast import forecast
from explorer.model.forecast.month import Cap
from explorer.model.forecast.observed import Defined
from explorer.render.forecast_notes import warnings
from tests.model.forecast.months import (
    BOOK,
    Job,
    build,
    daily,
    history,
    predictor,
    saving,
    tried,
    walls,
)

JOBS = [Job("lint", 120), Job("test", 600)]  # $12 a build
CHAIN = {"test": ["lint"]}
DOCS, CODE = ("docs/a.md",), ("src/a.py", "docs/a.md")


def remarks(found, kind):
    return [(each.cases, each.of) for each in found.remarks if each.kind == kind]


def with_docs(every=3, known=range(30)):
    files = {day: CODE if day % every else DOCS for day in known}
    return [build(day, JOBS, files=files.get(day)) for day in range(30)]


@pytest.mark.parametrize("rule", [{"paths": ["src/**"]}, {"paths_ignore": ["docs/**"]}])
def test_a_path_filter_saves_the_builds_that_it_skips(rule):
    known = history(with_docs())
    assert saving(tried(known, rule)) == 10 * 12
    assert saving(tried(known, {"step": "test", **rule})) == 10 * 10


def test_skipped_builds_leave_the_wall_time_of_the_rest():
    found = tried(history(with_docs(every=2)), {"paths": ["src/**"]})
    assert walls(found) == (600, 600)
    assert (found.before.builds_per_day, found.after.builds_per_day) == (1, 0.5)


def test_builds_with_unknown_files_are_skipped_as_often_as_the_known():
    found = tried(history(with_docs(known=range(15, 30))), {"paths": ["src/**"]})
    assert (saving(found), remarks(found, "guessed")) == (10 * 12, [(15, 30)])


def test_with_no_known_files_a_filter_goes_by_recent_changes_or_is_not_priced():
    known = history(with_docs(known=()))
    [edit] = tried(known, {"step": "test", "paths": ["src/**"]}).not_priced
    assert (edit.step, edit.at_most_usd_per_month) == ("test", pytest.approx(300))
    found = tried(known.with_files({}, [DOCS, CODE]), {"paths": ["src/**"]})
    assert (saving(found), found.not_priced) == (15 * 12, [])


def test_a_filter_counts_the_failures_that_it_would_have_missed_and_its_typos():
    builds = with_docs()
    builds[3].jobs = builds[4].jobs = [JOBS[0], JOBS[1]._replace(state="failed")]
    found = tried(history(builds), {"step": "test", "paths": ["src/**", "srx/**"]})
    assert remarks(found, "missed_failures") == [(1, 10)]
    assert [each.detail for each in found.remarks if each.kind == "no_match"] == ["srx/**"]


def test_a_filter_leaves_scheduled_builds_alone():
    builds = with_docs() + daily(JOBS, "schedule", at=0.1, files=DOCS)
    assert saving(tried(history(builds), {"paths": ["src/**"]})) == 10 * 12


def test_lifting_a_steps_filter_runs_it_in_every_build():
    builds = [build(day, JOBS if day % 3 else JOBS[:1]) for day in range(30)]
    assert saving(tried(history(builds), {"step": "test", "paths": []})) == -10 * 10


def filtered(
    since=0,
):
    """From that day, "test" skips the builds that change only docs: 20 of 60."""
    docs = [build(day + 0.1, JOBS[: 1 + (day < since)], files=DOCS) for day in range(30) if day % 3]
    return history(
        [*docs, *daily(JOBS, files=CODE), *daily(JOBS, at=0.7, days=range(0, 30, 3), files=CODE)]
    )


@pytest.mark.parametrize("since", [0, 12])
@pytest.mark.parametrize(
    ("rules", "runs"),
    [
        ([{"paths": ["src/**", "docs/**"]}], 20),
        ([{"paths_ignore": ["*.txt"]}], 20),
        ([{"paths": ["src/**"]}], 0),
        ([{"paths": ["src/**"]}, {"paths_ignore": ["*.txt"]}], 0),
    ],
)
def test_a_steps_new_filter_takes_the_place_of_todays(since, rules, runs):
    found = tried(filtered(since), *({"step": "test", **rule} for rule in rules))
    assert saving(found) == -runs * 10
    assert "docs/**" not in [each.detail for each in found.remarks if each.kind == "no_match"]


def test_a_new_filter_brings_back_no_run_that_something_else_keeps_out():
    wider = {"step": "test", "paths": ["**"]}
    by_label = [build(day, JOBS[: 1 + day % 2], files=CODE) for day in range(30)]
    assert saving(tried(history(by_label), wider)) == 0
    builds = [
        b for draft in (0, 1) for b in daily(JOBS, at=0.1 + draft / 2, files=CODE, draft=draft)
    ]
    builds += [
        b for draft in (0, 1) for b in daily(JOBS[:1], at=0.2 + draft / 2, files=DOCS, draft=draft)
    ]
    # It leaves 30 drafts, and joins 30 other builds.
    assert saving(tried(history(builds), {"step": "test", "skip_drafts": True}, wider)) == 0


def test_drafts_are_skipped_where_they_are_known():
    builds = [build(day, JOBS, draft=float(day % 5 == 0)) for day in range(30)]
    assert saving(tried(history(builds), {"step": "test", "skip_drafts": True})) == 6 * 10
    unknown = tried(history(daily(JOBS)), {"skip_drafts": True})
    assert saving(unknown) == 0
    assert unknown.not_priced[0].at_most_usd_per_month == pytest.approx(360)


def twice():
    """Each day: a commit built as a push and as a pull request, one only pushed, and a merge."""
    return [
        each
        for day in range(30)
        for each in (
            build(
                day, JOBS, "push", trunk=False, commit=f"c{day}", files=CODE if day % 3 else DOCS
            ),
            build(day, JOBS, commit=f"c{day}", files=CODE if day % 3 else DOCS),
            build(day + 0.3, JOBS, "push", trunk=False, commit=f"own{day}", files=CODE),
            build(day + 0.6, JOBS, "push", commit=f"c{day}", files=CODE),
        )
    ]


def test_a_push_is_a_duplicate_only_off_the_default_branch_and_with_a_pull_request():
    assert saving(tried(history(twice()), {"skip_duplicates": True})) == 30 * 12


def test_levers_never_save_a_minute_twice():
    levers = {"skip_duplicates": True}, {"paths": ["src/**"]}, {"step": "lint", "remove": True}
    for order in (levers, levers[::-1]):
        found = tried(history(twice()), *order)
        assert found.after.cost_per_month_usd == pytest.approx((120 - 30 - 10) * 10)
        rows = -sum(map(saving, found.effects))
        assert rows == pytest.approx(-saving(found))


def superseded(first=JOBS, trigger="pull_request"):
    """Each day, a second push comes 5 minutes after the first."""
    pairs = (
        (build(day, first, trigger), build(day + 300 / 86_400, JOBS, trigger)) for day in range(30)
    )
    builds = [each for pair in pairs for each in pair]
    for each in builds:
        each.about["ref"] = f"#{int(each.day)}"
    return builds


def test_cancelling_saves_what_ran_after_the_next_push():
    found = tried(history(superseded(), CHAIN), {"cancel_superseded": True})
    assert (saving(found), walls(found)) == (30 * 7, (720, 720))


def test_the_default_branch_is_cancelled_only_when_it_is_named():
    known = history(superseded(trigger="push"), CHAIN)
    assert saving(tried(known, {"cancel_superseded": True})) == 0
    assert saving(tried(known, {"cancel_superseded": True, "on": "default_branch"})) == 30 * 7


def test_a_push_that_starts_no_build_cancels_none():
    builds = superseded()
    for number, each in enumerate(builds):
        each.about["files"] = DOCS if number % 2 else CODE
    found = tried(history(builds, CHAIN), {"cancel_superseded": True}, {"paths": ["src/**"]})
    assert saving(found) == 30 * 12


def test_builds_that_were_cancelled_run_to_their_end_once_that_stops():
    known = history(superseded([JOBS[0], Job("test", 180, state="canceled")]), CHAIN)
    assert saving(tried(known, {"cancel_superseded": False})) == -30 * 7
    assert saving(tried(known, {"cancel_superseded": True})) == 0


def test_a_cancelled_job_ends_when_it_did_however_fast_its_step_gets():
    known = history(superseded([JOBS[0], Job("test", 180, state="canceled")]), CHAIN)
    assert saving(tried(known, {"step": "lint", "remove": True})) == 30 * 2


def test_a_step_that_moves_to_the_night_pays_for_the_new_builds_and_what_it_needs():
    known = history(daily(JOBS) + daily(JOBS, at=0.6) + daily(JOBS, "push", range(0, 30, 3)), CHAIN)
    found = tried(known, {"step": "test", "only_on": ["default_branch", "nightly"]})
    assert (saving(found), walls(found)) == (60 * 10 - 30 * 12, (720, 120))
    assert found.lost_steps == {"test": ["pull_request"]}


def test_a_step_joins_the_nightly_builds_that_there_are():
    known = history(daily(JOBS) + daily(JOBS[:1], "schedule", range(0, 30, 3), at=0.1), CHAIN)
    assert saving(tried(known, {"step": "test", "only_on": ["nightly"]})) == (30 - 10) * 10


def test_a_merge_queues_builds_are_not_called_by_their_event():
    jobs = [Job("lint", 60), Job("test", 600)]
    known = history([*daily(jobs), *daily(jobs, "merge_group", at=0.7)])
    found = tried(known, {"step": "test", "only_on": ["pull_request"]})
    assert warnings(found)[0].startswith("1 step stops running on the merge queue")


def test_a_merge_queue_builds_once_for_each_merge():
    known = history(daily(JOBS) + daily(JOBS, "push", range(0, 30, 3)))
    found = tried(known, {"step": "test", "only_on": ["merge_queue"]})
    assert saving(found) == (40 - 10) * 10


def test_default_branch_only_stops_pushes_to_other_branches_too():
    found = tried(history(twice()), {"only_on": ["default_branch"]})
    assert (saving(found), found.trigger) == (90 * 12, "push")


def test_a_need_sets_the_wall_time_and_whether_a_step_runs_after_a_failure():
    builds = [
        build(day, JOBS if day % 10 else [Job("lint", 120, state="failed")]) for day in range(30)
    ]
    found = tried(history(builds, CHAIN), {"step": "test", "needs": []})
    assert (walls(found), saving(found)) == ((720, 600), -3 * 10)
    added = tried(history(daily(JOBS), {"test": []}), {"step": "test", "needs": ["lint"]})
    assert (walls(added), saving(added)) == ((600, 720), 0)


def behind_lint():
    """Lint fails in every fifth build, which then lacks the test and the deploy after it."""
    jobs = [Job("lint", 60, "a"), Job("test", 600), Job("deploy", 180)]
    failed = [jobs[0]._replace(state="failed")]
    files = {day: CODE if day % 3 else DOCS for day in range(30)}
    builds = [build(day, jobs if day % 5 else failed, files=files[day]) for day in range(30)]
    return history(builds, {**CHAIN, "deploy": ["test"]})


LINT_ON_CODE, TEST_ON_CODE = ({"step": step, "paths": ["src/**"]} for step in ("lint", "test"))


@pytest.mark.parametrize(
    ("changes", "minutes"),
    [
        ([{"step": "lint", "remove": True}], 30 - 6 * 13),
        ([{"retire_queue": "a"}], 30 - 6 * 13),
        ([{"step": "lint", "only_on": ["default_branch"]}], 30 - 6 * 13),
        ([{"step": "test", "needs": []}], -6 * 13),
        ([{"step": "test", "remove": True}, {"step": "lint", "remove": True}], 240 + 30 - 6 * 3),
        ([LINT_ON_CODE], 10 - 2 * 13),
        ([LINT_ON_CODE, TEST_ON_CODE], 10 + 8 * 10 - 2 * 3),
        ([TEST_ON_CODE, LINT_ON_CODE], 10 + 8 * 10 - 2 * 3),
    ],
)
def test_all_that_a_failure_kept_out_runs_once_the_failing_step_is_out_of_the_way(changes, minutes):
    assert saving(tried(behind_lint(), *changes)) == minutes


def beside_lint(**lint):
    """Lint fails in every fifth build, and nothing waits for it."""
    jobs = [Job("test", 600), Job("deploy", 180), Job("types", 60)]
    failed = Job("lint", 60, state="failed", **lint)
    builds = [build(day, [Job("lint", 60) if day % 5 else failed, *jobs]) for day in range(30)]
    return history(builds, {"deploy": ["test"], "test": ["types"]})


AFTER_LINT = {"step": "test", "needs": ["lint"]}


@pytest.mark.parametrize("change", [AFTER_LINT, {"merge": ["types", "lint"], "into": "checks"}])
@pytest.mark.parametrize(("soft", "minutes"), [(False, 6 * 13), (True, 0)])
def test_a_new_need_that_fails_stops_all_that_follows_unless_it_fails_softly(change, soft, minutes):
    assert saving(tried(beside_lint(soft=soft), change)) == minutes


def test_a_step_that_runs_despite_failures_is_not_stopped_and_nor_is_what_follows():
    assert saving(forecast(beside_lint(), Scenario().change(**AFTER_LINT), tolerant=["test"])) == 0
    builds = daily([*JOBS, Job("report", 180)])
    builds[0].jobs = [JOBS[0], JOBS[1]._replace(state="failed"), Job("report", 180)]
    builds[1].jobs = [JOBS[0]._replace(state="failed"), JOBS[1], Job("report", 180)]
    assert saving(tried(history(builds, {"report": ["test"]}), AFTER_LINT)) == 10


def test_a_retry_repeats_the_whole_merged_job():
    e2e, test = Job("e2e", 600, setup=60), Job("test", 1200, setup=120)
    retried = [test._replace(state="failed"), test._replace(attempt=1)]
    known = history([build(day, [e2e, *([test] if day % 5 else retried)]) for day in range(30)])
    assert saving(tried(known, {"merge": ["e2e", "test"], "into": "both"})) == 30 * 1 - 6 * 9


def test_a_step_that_ran_whatever_failed_runs_no_more_often_without_it():
    lints = [Job("lint", 120, state="failed" if day < 10 else "passed") for day in range(30)]
    builds = [build(day, [lint, JOBS[1]][: 1 + day % 2]) for day, lint in enumerate(lints)]
    assert saving(tried(history(builds, CHAIN), {"step": "lint", "remove": True})) == 30 * 2


def test_a_cycle_is_refused_and_its_entry_named():
    with pytest.raises(ExplorerError, match=r'change 2: .*cycle: .*"lint" needs "test"'):
        tried(
            history(daily(JOBS), CHAIN),
            {"step": "test", "shards": 1},
            {"step": "lint", "needs": ["test"]},
        )


def capped(*, as_wait):
    """Six shards of 600 s, two at a time, each of which finds a runner in 5 s."""
    starts = [5 + 605 * (shard // 2) for shard in range(6)]
    return daily(
        [Job("test", 600, shard=n, start=s, wait=s if as_wait else 5) for n, s in enumerate(starts)]
    )


@pytest.mark.parametrize("as_wait", [False, True])
@pytest.mark.parametrize("defined", [Defined(), Defined((("test", ()),), (Cap(("test",), 2),))])
def test_max_parallel_is_a_cap_and_no_wait(as_wait, defined):
    known = history(capped(as_wait=as_wait), defined=defined)
    by_cap = [tried(known, {"step": "test", "max_parallel": most}) for most in (0, 1, 2, 3)]
    assert [found.after.wall_seconds for found in by_cap] == [605, 3630, 1815, 1210]
    assert by_cap[0].before.wait_seconds == 6 * 5
    assert walls(tried(known, {"step": "test", "shards": 12, "splitter": "even"})) == (1815, 1830)


def test_the_cells_of_one_entry_share_a_cap():
    cells = [f"test ({name})" for name in "abcd"]
    scenario = Scenario()
    for cell in cells:
        scenario = scenario.change(step=cell, max_parallel=2)
    known = history(daily([Job(cell, 600) for cell in cells]))
    assert walls(forecast(known, scenario.replace(numbers=(1, 1, 1, 1)))) == (600, 1200)


def test_merged_jobs_pay_setup_and_rounding_once():
    jobs = [Job(name, 70, setup=45) for name in ("lint", "format", "types")] + [Job("test", 600)]
    known = history(daily(jobs), {"test": ["lint"]})
    found = tried(known, {"merge": ["lint", "format", "types"], "into": "checks"})
    assert found.after.steps["checks"].wall_seconds == 45 + 3 * 25
    assert (saving(found), walls(found), found.lost_steps) == (30 * (6 - 2), (670, 720), {})


def test_a_merge_across_queues_or_around_another_step_is_refused():
    known = history(
        daily([*JOBS, Job("mac", 60, "a"), Job("ship", 60)]), {**CHAIN, "ship": ["test"]}
    )
    with pytest.raises(ExplorerError, match=r'change 1: .*"mac" runs on a'):
        tried(known, {"merge": ["lint", "mac"], "into": "x"})
    with pytest.raises(ExplorerError, match=r"change 1: .*cycle"):
        tried(known, {"merge": ["lint", "ship"], "into": "x"})


def test_building_once_pays_the_measured_phase_once_and_the_artifact_each_time():
    phases = (("checkout", 30, False), ("compile", 300, False), ("run tests", 240, False))
    jobs = [Job("test", 570, shard=shard, phases=phases) for shard in range(4)]
    found = tried(history(daily(jobs)), {"step": "test", "build_once": "compile"})
    times = {name: step.wall_seconds for name, step in found.after.steps.items()}
    assert times == pytest.approx({"test: compile": 30 + 300 + 30, "test": 30 + 30 + 240})
    assert saving(found) == 30 * (4 * 10 - 6 - 4 * 5)
    assert found.after.wall_seconds == pytest.approx(660, rel=0.02)


@pytest.mark.parametrize("order", [1, -1])
def test_what_is_built_once_is_skipped_with_the_step_that_needs_it(order):
    phases = (("checkout", 30, False), ("compile", 300, False), ("run tests", 240, False))
    jobs = [Job("test", 570, shard=shard, phases=phases) for shard in range(4)]
    known = history([build(day, jobs, files=CODE if day % 3 else DOCS) for day in range(30)])
    changes = [{"step": "test", "build_once": "compile"}, {"step": "test", "paths": ["src/**"]}]
    assert saving(tried(known, *changes[::order])) == 30 * 40 - 20 * (6 + 4 * 5)


def test_a_timeout_ends_hangs_and_counts_the_passes_that_it_would_kill():
    times = {0: Job("test", 3600, state="timed_out"), 10: Job("test", 1200)}
    builds = [build(day, [times.get(day % 15, JOBS[1])]) for day in range(30)]
    found = tried(history(builds), {"step": "test", "timeout": "15m"})
    assert saving(found) == 2 * 45 + 2 * 5
    assert [(each.cause, each.jobs, each.passes) for each in found.overruns] == [("timeout", 2, 28)]


def test_todays_timeout_changes_nothing():
    builds = [
        build(day, [JOBS[1] if day % 9 else Job("test", 903, state="timed_out")])
        for day in range(30)
    ]
    assert saving(tried(history(builds), {"step": "test", "timeout": "15m"})) == 0


def test_a_timeout_holds_for_the_shards_of_a_later_entry():
    levers = {"step": "test", "timeout": "6m"}, {"step": "test", "shards": 2, "splitter": "even"}
    found = tried(history(daily(JOBS)), *levers)
    assert (saving(found), walls(found), found.overruns) == (0, (600, 300), [])


def test_a_new_step_runs_in_the_real_builds_of_its_trigger():
    known = history(daily(JOBS) + daily(JOBS, "push", range(0, 30, 3)), CHAIN)
    assert saving(tried(known, {"add": "more", "like": "test", "on": "push"})) == -10 * 10
    unlike = tried(known, {"add": "other", "queue": "q", "needs": ["test"]})
    assert unlike.effects[0].basis == "assumed"
    assert unlike.after.wall_seconds == pytest.approx(
        720 + unlike.after.steps["other"].wall_seconds
    )


def without_test_since(day):
    """Until then, pushes ran "test", and so did every other pull request."""
    pushes = [build(n + 0.7, JOBS[: 1 + (n < day)], "push") for n in range(30)]
    requests = [build(n / 2, JOBS[: 1 + (n < 2 * day and n % 2 == 0)]) for n in range(60)]
    return history([*pushes, *requests, *daily(JOBS[:1], "schedule", at=0.9)], CHAIN)


@pytest.mark.parametrize(
    ("change", "runs"),
    [
        ({"add": "test"}, 60),
        ({"add": "test", "queue": "q"}, 60),
        ({"add": "twin", "like": "test"}, 60),
        ({"add": "twin", "like": "test", "on": "schedule"}, 30),
        ({"add": "test", "on": "pull_request"}, 60),
        ({"add": "test", "like": "test"}, 120),
    ],
)
def test_a_step_that_has_gone_comes_back_as_it_ran(change, runs):
    assert saving(tried(without_test_since(15), change)) == -runs * 10


def test_a_step_comes_back_without_the_failures_that_it_went_for():
    broken = [JOBS[0], Job("test", 6, state="failed")]
    days = [JOBS] * 10 + [broken] * 8 + [JOBS[:1]] * 12
    month = history([build(day, jobs) for day, jobs in enumerate(days)])
    for change in ({"add": "test"}, {"add": "test", "like": "test"}):
        assert saving(tried(month, change)) == -30 * 10


def test_a_step_that_went_before_the_month_comes_back_on_its_triggers():
    older = daily(JOBS, "push", days=range(-20, -10))
    builds = [*daily(JOBS[:1], "push", at=0.2), *daily(JOBS[:1])]
    known = replace(history(builds), predictor=predictor([*older, *builds], BOOK))
    for change in ({"add": "test"}, {"add": "twin", "like": "test"}):
        assert saving(tried(known, change)) == -30 * 10


def test_twice_the_traffic_doubles_the_month_and_not_a_build():
    found = tried(history(daily(JOBS)), traffic=2.0)
    assert (saving(found), found.difference.cost.expected) == (-360, 0)


def test_a_change_to_pull_requests_alone_is_told_of_them():
    builds = daily(JOBS, "push") + daily(JOBS, days=range(0, 30, 3), at=0.7, draft=1)
    known = history(builds)
    assert tried(known, {"step": "test", "skip_drafts": True}).trigger == "pull_request"
    assert tried(known, {"step": "test", "remove": True}).trigger == "push"


def test_a_step_freed_of_a_need_runs_only_in_the_builds_that_it_is_for():
    def month(trigger, others, at):
        passed, failed = [Job("lint", 120), *others], [Job("lint", 120, state="failed")]
        return [build(day + at, passed if day % 3 else failed, trigger) for day in range(30)]

    known = history(month("push", [Job("test", 600)], 0.2) + month("pull_request", [], 0.7), CHAIN)
    assert saving(tried(known, {"step": "test", "needs": []})) == -10 * 10


@pytest.mark.parametrize("order", [1, -1])
def test_a_steps_gate_rules_new_nightly_builds_in_either_order(order):
    changes = {"step": "test", "only_on": ["nightly"]}, {"only_on": ["default_branch", "nightly"]}
    found = tried(history(daily(JOBS, "push")), *changes[::order])
    assert found.after.cost_per_month_usd == pytest.approx(30 * 2 + 30 * 12)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("occasion", ["nightly", "merge_queue"])
@pytest.mark.parametrize(("old", "new", "minutes"), [(["lint"], [], 10), ([], ["lint"], 12)])
def test_new_builds_run_what_a_step_will_need_in_either_order(old, new, minutes, occasion, order):
    changes = {"step": "test", "only_on": [occasion]}, {"step": "test", "needs": new}
    found = tried(history(daily(JOBS, "push"), {"test": old}), *changes[::order])
    assert found.after.cost_per_month_usd == pytest.approx(30 * 2 + 30 * minutes)


@pytest.mark.parametrize("order", [1, -1])
def test_a_filter_rules_the_builds_that_a_dropped_need_frees_in_either_order(order):
    builds = with_docs()
    for each in builds[3:28:6]:
        each.jobs = [JOBS[0]._replace(state="failed")]
    changes = {"step": "test", "paths": ["src/**"]}, {"step": "test", "needs": []}
    found = tried(history(builds, CHAIN), *changes[::order])
    assert found.after.cost_per_month_usd == pytest.approx(30 * 2 + 20 * 10)


def test_a_change_on_new_nightly_builds_or_a_merge_still_follows_its_gate():
    known = history(daily([*JOBS, Job("mac", 60)], "push"), CHAIN)
    gate, need = {"step": "test", "only_on": ["nightly"]}, {"step": "mac", "needs": ["lint"]}
    shorter = {"step": "test", "timeout": "5m", "on": "nightly"}
    assert saving(tried(known, gate, shorter, need)) == 30 * 10 - 30 * (2 + 5)
    merge = {"merge": ["test", "lint"], "into": "both"}
    last = {"step": "mac", "needs": ["both"]}
    assert saving(tried(known, gate, merge, last)) == saving(tried(known, gate, merge))
