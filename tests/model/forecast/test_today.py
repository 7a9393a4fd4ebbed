"""Each build of the month counts as it would run today. A minute costs $1."""

import random

import pytest

from explorer.core.estimate import Estimate
from explorer.render.forecast_notes import left_out
from tests.model.forecast.months import Job, build, daily, history, saving, tried, walls

LINT = Job("lint", 120)
HALVES = [Job("test", 360, shard=shard) for shard in range(2)]


def changed_on(day, old, new, trigger="push"):
    return daily([LINT, *old], trigger, range(day)) + daily([LINT, *new], trigger, range(day, 30))


@pytest.mark.parametrize(
    ("old", "new", "change", "minutes"),
    [
        ([Job("test", 600)], [Job("test", 300, "a")], {"queue": "a"}, 7),
        ([Job("test", 600)], HALVES, {"shards": 2}, 14),
        ([Job("test", 600)], [], {"remove": True}, 2),
        ([], [Job("test", 600)], {"needs": []}, 12),
        ([Job("test", 600)], [Job("test", 1200)], {"shards": 1}, 22),
    ],
    ids=["moved", "resharded", "removed", "added", "slower"],
)
@pytest.mark.parametrize("trigger", ["push", "pull_request"])
def test_a_change_that_was_made_counts_all_month_and_saves_nothing(
    old, new, change, minutes, trigger
):
    found = tried(history(changed_on(22, old, new, trigger)), {"step": "test", **change})
    assert found.before.cost_per_month_usd == pytest.approx(30 * minutes)
    assert set(found.difference) == {Estimate(0, 0, 0)}


def test_the_default_branch_has_moved_a_step_at_once_and_a_pull_request_has_only_tried():
    moved = changed_on(29, [Job("test", 600)], [Job("test", 300, "a")])
    assert tried(history(moved)).before.cost_per_month_usd == pytest.approx(30 * 7)
    trial = changed_on(29, [Job("test", 600)], [Job("test", 300, "a")], "pull_request")
    assert tried(history(trial)).before.cost_per_month_usd == pytest.approx(30 * 12)


def test_a_step_may_have_a_queue_for_each_trigger_or_alternate_between_two():
    builds = daily([Job("test", 600, "a")]) + daily([Job("test", 300, "b")], "push", at=0.7)
    assert tried(history(builds)).before.cost_per_month_usd == pytest.approx(30 * 15)
    turns = [
        build(day, [Job("test", 600 if day % 2 else 300, "ab"[day % 2])], "push")
        for day in range(30)
    ]
    assert tried(history(turns)).before.cost_per_month_usd == pytest.approx(15 * 15)


def test_a_mirror_that_was_dropped_goes_and_its_twin_stays():
    builds = changed_on(20, [Job("test", 600, "a"), Job("test", 900, "b")], [Job("test", 600, "a")])
    assert tried(history(builds)).before.cost_per_month_usd == pytest.approx(30 * 12)


def test_a_moved_steps_hangs_and_retries_stay():
    builds = changed_on(22, [Job("test", 600)], [Job("test", 300, "a")])
    builds[3].jobs = [LINT, Job("test", 3600, state="timed_out")]
    builds[4].jobs = [LINT, Job("test", 600, state="failed"), Job("test", 600, attempt=1)]
    assert tried(history(builds)).before.cost_per_month_usd == pytest.approx(30 * 7 + 55 + 5)


def test_a_spell_that_passed_is_luck_and_no_level():
    builds = [build(n / 8, [Job("test", 1800 if 80 <= n < 96 else 600)]) for n in range(240)]
    assert tried(history(builds)).before.cost_per_month_usd == pytest.approx(240 * 10 + 16 * 20)


def test_a_quiet_night_is_not_today():
    builds = [build(n / 4, [Job("test", 600, wait=0 if n > 112 else 9000)]) for n in range(120)]
    assert tried(history(builds)).before.wall_seconds == 9600


def test_a_dependency_that_was_dropped_holds_up_no_build():
    old = [Job("lint", 300, start=0, wait=0), Job("test", 600, start=300, wait=0)]
    new = [old[0], old[1]._replace(start=0)]
    assert walls(tried(history(daily(old, days=range(22)) + daily(new, days=range(22, 30))))) == (
        600,
        600,
    )
    assert walls(tried(history(daily(new, days=range(22)) + daily(old, days=range(22, 30))))) == (
        900,
        900,
    )


def test_a_gate_that_came_during_the_month_saves_nothing_more():
    builds = [
        build(n / 8, [LINT], files=("docs/a.md",) if n % 3 == 0 and n < 120 else ("src/a.py",))
        for n in range(240)
    ]
    assert saving(tried(history(builds), {"paths": ["src/**"]})) == 0


def pushed_twice(day, pushes):
    about = {"commit": f"c{day}", "ref": f"b{day}"}
    return [
        build(day, [LINT], **about),
        *[build(day, [LINT], "push", trunk=False, **about)] * pushes,
    ]


def test_duplicates_that_were_stopped_are_not_in_the_month():
    builds = [each for n in range(120) for each in pushed_twice(n / 4, pushes=n < 60)]
    found = tried(history(builds), {"skip_duplicates": True})
    assert (found.before.cost_per_month_usd, saving(found)) == (pytest.approx(120 * 2), 0)


def test_a_schedule_that_began_counts_all_month_and_a_holiday_stops_nothing():
    busy = [build(n / 4, [LINT]) for n in range(120)]
    nightly = daily([Job("lint", 600)], "schedule", range(20, 30))
    month = tried(history(busy + nightly)).before.cost_per_month_usd
    assert month == pytest.approx(120 * 2 + 30 * 10, rel=0.01)
    quiet = tried(history(busy[:80] + daily([LINT], "schedule")))
    assert (quiet.trigger, quiet.before.cost_per_month_usd) == ("pull_request", pytest.approx(220))


def test_cancelling_that_began_counts_all_month():
    builds = []
    for day in range(30):
        first = Job("test", 600) if day < 15 else Job("test", 300, state="canceled")
        builds += [build(day, [first], ref=f"#{day}")]
        builds += [build(day + 300 / 86_400, [Job("test", 600)], ref=f"#{day}")]
    known = history(builds)
    found = tried(known, {"cancel_superseded": True})
    assert (found.before.cost_per_month_usd, saving(found)) == (pytest.approx(30 * 15), 0)
    assert saving(tried(known, {"cancel_superseded": False})) == -30 * 5


def test_a_sentence_is_about_the_commonest_trigger_and_pull_requests_win_a_tie():
    builds = daily([LINT, Job("mac", 600)]) + daily([LINT, Job("mac", 1200)], "push", at=0.7)
    found = tried(history(builds), {"step": "mac", "remove": True})
    assert (found.trigger, found.difference.cost.expected, saving(found)) == (
        "pull_request",
        -10,
        900,
    )
    assert found.on("push").difference.cost.expected == -20


def test_a_sample_of_the_traffic_is_scaled_to_all_of_it():
    found = tried(history(daily([LINT]), stored_share=0.25), {"cancel_superseded": True})
    assert (found.before.cost_per_month_usd, len(found.not_priced)) == (pytest.approx(240), 1)


def test_a_build_may_be_given_exactly_some_steps():
    builds = [build(day, [LINT, Job("test", 600)][: 1 + day % 3 // 2]) for day in range(30)]
    assert tried(history(builds).having(["test"])).before.cost_per_month_usd == pytest.approx(300)


def test_the_range_holds_four_in_five_of_a_steady_pipelines_next_builds():
    rng, inside = random.Random(1), []
    for _ in range(20):
        times = [600 * rng.lognormvariate(0, 0.2) for _ in range(130)]
        wall = tried(history([build(n, [Job("test", times[n])]) for n in range(30)])).before.wall
        inside += [wall.low <= seconds <= wall.high for seconds in times[30:]]
    assert 0.75 < sum(inside) / len(inside) < 0.87


@pytest.mark.parametrize(
    ("trigger", "about", "change"),
    [
        ("push", {"trunk": False}, {"only_on": ["default_branch"]}),
        ("pull_request", {"draft": 1}, {"skip_drafts": True}),
    ],
)
def test_a_step_that_has_left_branches_or_drafts_has_left_them_all_month(trigger, about, change):
    whole = [LINT, Job("test", 600)]
    builds = daily(whole, trigger, at=0.7, draft=0)
    builds += daily(whole, trigger, range(20), **about)
    builds += daily([LINT], trigger, range(20, 30), **about)
    found = tried(history(builds), {"step": "test", **change})
    assert (found.before.cost_per_month_usd, saving(found)) == (30 * 12 + 30 * 2, 0)


def test_a_step_that_is_new_on_the_default_branch_stays_off_the_others():
    builds = changed_on(20, [], [Job("test", 600)]) + daily([LINT], "push", at=0.7, trunk=False)
    assert tried(history(builds)).before.cost_per_month_usd == 30 * 12 + 30 * 2


TEST = Job("test", 600)
SOURCE, DOCS = ("src/a.py", "docs/a.md"), ("docs/a.md",)


def month_and_saving(builds, change, needs=None):
    found = tried(history(builds, needs), {"step": "test", **change})
    return round(found.before.cost_per_month_usd, 6), saving(found)


def two_a_day(skipped, files=lambda n: DOCS, gated=(TEST,), trigger="pull_request"):
    """Every third of 60 builds changes only the `files`, and lacks the gated jobs if `skipped`."""
    builds = [build(n / 2, [LINT, *gated], trigger, files=SOURCE) for n in range(60)]
    for n in range(0, 60, 3):
        builds[n] = build(
            n / 2, [LINT] if n in skipped else [LINT, *gated], trigger, files=files(n)
        )
    return builds


@pytest.mark.parametrize("trigger", ["push", "pull_request"])
@pytest.mark.parametrize("since", [0, 12, 30, 42])
@pytest.mark.parametrize(
    ("files", "change"),
    [
        (lambda n: (f"docs/{n}.md",), {"paths": ["src/**"]}),
        (lambda n: (f"src/docs/{n}.py",), {"paths": ["src/*.py"]}),
        (lambda n: (f"src/{n}.md",), {"paths_ignore": ["**.md"]}),
    ],
    ids=["folder", "subfolder", "ending"],
)
def test_a_steps_new_path_filter_holds_all_month(files, change, since, trigger):
    builds = two_a_day(range(since, 60), files, trigger=trigger)
    assert month_and_saving(builds, change) == (60 * 2 + 40 * 10, 0)


def test_a_new_filter_leaves_other_triggers_and_folders_that_it_has_not_met():
    builds = two_a_day(range(30, 60)) + daily([LINT, TEST], "push", at=0.7, files=DOCS)
    builds[3].about["files"] = ("tools/a.sh",)
    change = {"paths": ["src/**"], "on": "pull_request"}
    assert month_and_saving(builds, change) == (60 * 2 + 41 * 10 + 30 * 12, 0)


def test_a_stricter_filter_than_the_new_one_saves_the_difference():
    builds = two_a_day(range(30, 60))
    for each in builds[1::3]:
        each.about["files"] = ("tools/a.sh",)
    assert month_and_saving(builds, {"paths": ["src/**"]}) == (60 * 2 + 40 * 10, 20 * 10)


def test_a_new_filter_saves_nothing_where_only_a_clone_knows_the_files():
    builds = two_a_day(range(12, 60))
    files = {str(n): each.about.pop("files") for n, each in enumerate(builds)}
    for commit, each in zip(files, builds, strict=True):
        each.about["commit"] = commit
    known = history(builds).with_files(files, ())
    assert saving(tried(known, {"step": "test", "paths": ["src/**"]})) == 0


@pytest.mark.parametrize("skipped", [{57}, {51, 54, 57}, {6, 15, 21, 33, 39, 48, 57}])
def test_a_few_builds_without_a_step_show_no_filter(skipped):
    expected = 60 * 12 - len(skipped) * 10, (20 - len(skipped)) * 10
    assert month_and_saving(two_a_day(skipped), {"paths": ["src/**"]}) == expected


def test_one_pull_requests_pushes_or_a_failed_need_show_no_filter():
    pushes = [build(29.6 + n / 50, [LINT], files=DOCS, ref="#1") for n in range(10)]
    others = [build(29.61 + n / 50, [LINT, TEST], files=SOURCE) for n in range(10)]
    assert month_and_saving(two_a_day(()) + pushes + others, {"shards": 1})[0] == 70 * 12 + 10 * 2
    builds = two_a_day(range(30, 60))
    for each in builds[30::3]:
        each.jobs = [LINT._replace(state="failed")]
    assert month_and_saving(builds, {"shards": 1}, {"test": ["lint"]})[0] == 60 * 2 + 50 * 10


def with_workflow_filter(files, since=120, trigger="pull_request"):
    """Every third of 240 changes is to the `files` alone, and starts no build `since` then."""
    changes = [(n, SOURCE if n % 3 else files(n)) for n in range(240) if n % 3 or n < since]
    return [build(n / 8, [LINT], trigger, files=own) for n, own in changes]


@pytest.mark.parametrize("trigger", ["push", "pull_request"])
@pytest.mark.parametrize("since", [60, 120, 192])
@pytest.mark.parametrize(
    ("files", "change"),
    [
        (lambda n: (f"docs/{n}.txt",), {"paths_ignore": ["docs/**"]}),
        (lambda n: (f"src/docs/{n}.py",), {"paths": ["src/*.py"]}),
        (lambda n: (f"{n}/a.md",), {"paths": ["src/**"]}),
    ],
    ids=["folder", "subfolder", "ending"],
)
def test_a_pipelines_new_path_filter_holds_all_month(files, change, since, trigger):
    found = tried(history(with_workflow_filter(files, since, trigger)), change)
    assert (found.before.cost_per_month_usd, saving(found)) == (160 * 2, 0)
    assert [remark.kind for remark in found.remarks] == ["already_so"]
    assert next(left_out(found.history)).startswith(f"Left out: {since // 3} builds of a kind")


def test_a_pipelines_new_filter_leaves_other_triggers_and_folders_and_a_stricter_one_saves():
    builds = with_workflow_filter(lambda n: DOCS) + daily([LINT], "push", files=DOCS)
    builds += daily([LINT], days=[3, 12], files=("tools/a.sh",))
    found = tried(history(builds), {"paths": ["src/**"], "on": "pull_request"})
    assert (found.before.cost_per_month_usd, saving(found)) == ((160 + 30 + 2) * 2, 2 * 2)


@pytest.mark.parametrize("later", [("src/a.py",), SOURCE])
def test_work_that_moved_on_shows_no_filter(later):
    files = [DOCS if n % 3 == 0 and n < 120 else later for n in range(240)]
    known = history([build(n / 8, [LINT], files=own) for n, own in enumerate(files)])
    assert tried(known).before.cost_per_month_usd == 240 * 2


@pytest.mark.parametrize(("hours", "ref"), [(6, "#1"), (1, "")], ids=["one pull request", "a day"])
def test_a_burst_of_changes_to_one_folder_shows_no_filter(hours, ref):
    burst = [build(n * hours / 24, [LINT], files=DOCS, ref=ref) for n in range(20)]
    others = [build(n / 4, [LINT], files=("src/a.py",)) for n in range(120)]
    assert tried(history(burst + others)).before.cost_per_month_usd == 140 * 2


GATES = [
    ("pull_request", {"files": DOCS}, {"paths": ["src/**"]}),
    ("pull_request", {"draft": 1}, {"skip_drafts": True}),
    ("push", {"trunk": False}, {"only_on": ["default_branch"]}),
]


def every_third_gated(trigger, about, jobs):
    """`jobs` gives those of each of 60 builds, from its number and whether the gate is for it."""
    usual = {"files": SOURCE, "draft": 0}
    return [
        build(n / 2, jobs(n, n % 3 == 0), trigger, **(usual if n % 3 else usual | about))
        for n in range(60)
    ]


@pytest.mark.parametrize(("trigger", "about", "change"), GATES)
def test_a_new_gate_on_most_of_the_steps_holds_all_month(trigger, about, change):
    whole = [LINT, TEST, Job("mac", 600), Job("e2e", 600)]
    builds = every_third_gated(trigger, about, lambda n, out: [LINT] if out and n >= 30 else whole)
    assert month_and_saving(builds, change) == (60 * 2 + 40 * 30, 0)


@pytest.mark.parametrize(("trigger", "about", "change"), GATES)
def test_a_new_step_has_its_gate_in_the_builds_before_it(trigger, about, change):
    builds = every_third_gated(trigger, about, lambda n, out: [LINT, TEST][: 2 - (out or n < 26)])
    assert month_and_saving(builds, change) == (60 * 2 + 40 * 10, 0)


def test_drafts_that_a_path_filter_skipped_show_no_gate_on_drafts():
    builds = two_a_day(range(30, 60))
    for n, each in enumerate(builds):
        each.about["draft"] = float(n % 3 == (1 if n < 30 else 0))
    builds[57].about["draft"] = builds[54].about["draft"] = 0.0
    assert month_and_saving(builds, {"shards": 1})[0] == 60 * 2 + 40 * 10


@pytest.mark.parametrize("seed", range(12))
def test_a_step_that_runs_at_random_shows_no_filter_among_many_folders(seed):
    rng = random.Random(seed)
    jobs = [[LINT, TEST][: 1 + (rng.random() < 0.7)] for _ in range(120)]
    builds = [build(n / 4, own, files=(f"{rng.randrange(30)}/a",)) for n, own in enumerate(jobs)]
    skips = history(builds).skips
    assert not (skips.of("test") | skips.unstarted).any()
