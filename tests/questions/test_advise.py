"""Each history is 30 builds, one a day, so a month is those very builds. `own` costs $0.001/s."""

import shutil
from datetime import datetime, timedelta

import pytest
from pytest import approx

import explorer
from explorer import ExplorerError, Scenario
from explorer.model.priors import PRIORS
from tests.questions.pipelines import Pipelines

PRICES = """[queues]
own = { usd_per_hour = 3.6 }
cheap = { usd_per_hour = 0.9 }
hosted = { usd_per_hour = 3.6, round_up_to = "1m" }
"""
DAYS = range(30)
WHEN = ("needs", "default_branch_only")  # these leave a step's jobs as they are

STORE = Pipelines("advise", PRICES)
given, pipeline = STORE.given, STORE.fixture()


def job(day, step, seconds, *, queue="own", pull_request=False, **columns):
    return {
        "build": day + 1,
        "created_at": (datetime(2026, 3, 1) + timedelta(day)).isoformat(),
        "branch": f"change-{day}" if pull_request else "main",
        "step": step,
        "queue": queue,
        "state": "passed",
        "attempt": 1,
        "duration_seconds": seconds,
    } | columns


def daily(step, seconds, **columns):
    return [job(day, step, seconds, **columns) for day in DAYS]


def but(jobs, index, **columns):
    return [each | columns if n == index else each for n, each in enumerate(jobs)]


def hung(jobs, index, seconds=21_600):
    return but(jobs, index, state="timed_out", duration_seconds=seconds)


@pytest.fixture
def load(ci, write):
    def load(jobs, tests=()):
        ci.add(write("jobs.csv", jobs), *([write("tests.csv", tests)] if tests else []))
        return explorer.open(prices=write("prices.toml", PRICES))

    return load


def rows(ci, **options):
    return ci.advise(**options).to_dict()["rows"]


def assert_whatif_agrees(ci, row):
    said = ci.whatif(Scenario.from_toml(row["scenario"])).to_dict()
    before, after = said["before"], said["after"]
    if row["monthly_saving_usd"] is not None:
        saved = before["cost_per_month_usd"] - after["cost_per_month_usd"]
        assert saved == approx(row["monthly_saving_usd"])
    wall = after["wall_seconds"] - before["wall_seconds"]
    assert wall == approx(row["wall_change_seconds"], abs=0.01)


def matrix(failing=()):
    """Two builds in three are pull requests. macOS is 68% of the bill."""
    cells = {"ubuntu-latest": 1740, "macos-latest": 360}
    return [
        job(day, f"test ({queue}, {python})", seconds, queue=queue, pull_request=day % 3 > 0)
        | {"state": "failed" if (day, queue) in failing else "passed"}
        for day in DAYS
        for queue, seconds in cells.items()
        for python in ("3.12", "3.13")
    ]


@given(matrix(failing={(4, "macos-latest"), (4, "ubuntu-latest")}))
def test_macos_cells_that_never_failed_alone_go_to_the_default_branch(pipeline):
    row = rows(pipeline)[0]
    assert row["kind"] == "default_branch_only"
    assert row["steps"] == ["test (macos-latest, 3.12)", "test (macos-latest, 3.13)"]
    assert row["monthly_saving_usd"] == approx(20 * 2 * 6 * 0.062)
    assert "68% of the bill" in row["evidence"]
    assert "public_repository" in pipeline.advise().notes[2]
    assert "lose the coverage" in row["gives_up"] and row["loses_coverage"]
    assert_whatif_agrees(pipeline, row)


CELLS = "|".join(sorted({each["step"] for each in matrix()}))


@given(matrix() + [job(day, "done", 5, pull_request=day % 3 > 0, depends_on=CELLS) for day in DAYS])
def test_a_job_that_needs_the_whole_matrix_keeps_no_cell_on_pull_requests(pipeline):
    assert rows(pipeline)[0]["kind"] == "default_branch_only"


@given(matrix(failing={(4, "macos-latest")}))
def test_a_cell_that_failed_alone_stays(pipeline):
    found = rows(pipeline)
    assert "default_branch_only" not in [row["kind"] for row in found]


@given(
    [job(d, "Moved", 1000, queue="own" if d < 8 else "cheap", setup_seconds=0) for d in DAYS]
    + daily("Unit", 2000, setup_seconds=0)
)
def test_a_step_moves_to_the_cheaper_queue_that_another_has_shown_the_speed_of(pipeline):
    [row] = rows(pipeline)
    assert (row["title"], row["basis"]) == ('Move "Unit" from own to cheap.', "estimated")
    assert row["monthly_saving_usd"] == approx(30 * (2 - 0.5))
    assert_whatif_agrees(pipeline, row)


@given(daily("Slow tests", 3630, setup_seconds=30) + daily("Quick tests", 600))
def test_only_the_critical_path_gets_shards_and_only_for_time(pipeline):
    [row] = rows(pipeline, goal="time")
    assert (row["kind"], row["steps"]) == ("more_shards", ["Slow tests"])
    added = Scenario.from_toml(row["scenario"]).changes[0].shards - 1
    assert row["monthly_saving_usd"] == approx(-30 * added * 0.03)
    assert -3600 * added / (added + 1) < row["wall_change_seconds"] < -1800
    assert_whatif_agrees(pipeline, row)
    assert rows(pipeline) == []


@given(daily("linux_x64_gcc", 3600))
def test_a_step_that_may_only_compile_gets_no_shards(pipeline):
    assert rows(pipeline, goal="time") == []


@given(
    [j for n in (1, 2, 3, 4) for j in daily("Unit", 400, shard=n, shards=4, setup_seconds=300)]
    + daily("Long", 3000)
)
def test_shards_that_are_mostly_setup_are_merged(pipeline):
    [row] = rows(pipeline)
    assert row["title"] == 'Run "Unit" as 1 shard, not 4.'
    assert row["monthly_saving_usd"] == approx(30 * 3 * 0.3)
    assert_whatif_agrees(pipeline, row)


@given([j for step in "abc" for j in daily(step, 15, queue="hosted")] + daily("Long", 900))
def test_tiny_jobs_that_are_billed_a_minute_each_are_merged(pipeline):
    [row] = rows(pipeline)
    assert (row["kind"], row["steps"]) == ("merge_jobs", ["a", "b", "c"])
    assert row["monthly_saving_usd"] == approx(30 * 2 * 0.06)
    assert_whatif_agrees(pipeline, row)


def pushed_twice(step, seconds, **columns):
    """Build 6 starts ten minutes into build 5, on the same branch."""
    jobs = daily(step, seconds, **columns)
    jobs[4] |= {"branch": "fix", "commit": "a"}
    jobs[5] |= {"branch": "fix", "commit": "b", "created_at": "2026-03-05T00:10:00"}
    return jobs


@given(pushed_twice("Unit", 3000))
def test_cancelling_saves_only_what_ran_after_the_newer_commit(pipeline):
    [row] = rows(pipeline)
    assert (row["kind"], row["monthly_saving_usd"]) == ("superseded", approx(2.4))


def test_a_deploy_and_the_default_branch_are_never_cancelled(load):
    on_main = [each | {"branch": "main", "pipeline": "main"} for each in pushed_twice("Unit", 3000)]
    deploy = [each | {"pipeline": "site"} for each in pushed_twice("Deploy", 3000)]
    assert rows(load(on_main + deploy)) == []


def pull_requests(seconds=1000):
    """Each is built as a push too. Every third is a draft, and every fifth changes only docs."""
    return [
        job(day, "unit", seconds, pull_request=True, build=f"{day + 1}{number}", event=event)
        | {"created_at": (datetime(2026, 3, 1) + timedelta(day, seconds=number)).isoformat()}
        | {"commit": f"c{day}", "draft": day % 3 == 0 and event == "pull_request"}
        | {"changed_files": "docs/a.md" if day % 5 == 0 else "src/a.py|docs/a.md"}
        for day in DAYS
        for number, event in enumerate(("push", "pull_request"))
    ]


@given(pull_requests())
def test_duplicates_docs_and_drafts_are_each_priced_alone_and_save_no_minute_twice(pipeline):
    result = pipeline.advise()
    found = {row.kind: row.monthly_saving_usd for row in result.rows}
    assert list(found) == ["duplicates", "paths", "drafts"]
    assert found == approx({"duplicates": 30, "paths": 12, "drafts": 10})
    assert not any(row.loses_coverage for row in result.rows)
    # 16 pull requests are left: neither drafts nor docs.
    assert result.figures[0].value == "$44.00"
    for row in result.to_dict()["rows"]:
        assert_whatif_agrees(pipeline, row)


@given(pull_requests())
def test_gates_that_the_definition_has_are_not_advised(pipeline, write):
    workflow = """on: {pull_request: {paths-ignore: ["docs/**"]}, push: {branches: [main]}}
jobs: {unit: {if: github.event.pull_request.draft != true, runs-on: own, steps: [{run: pytest}]}}
"""
    assert rows(pipeline, definition=write("ci.yml", workflow)) == []


@given(but(pull_requests(), 11, state="failed"))
def test_a_filter_that_would_have_missed_a_failure_loses_coverage_and_comes_last(pipeline):
    found = [(row["kind"], row["loses_coverage"]) for row in rows(pipeline)]
    assert found == [("duplicates", False), ("drafts", False), ("paths", True)]


@given(
    [
        job(day, "unit", 1000, pull_request=True, build=f"{day + 1}{push}")
        | {"created_at": (datetime(2026, 3, 1) + timedelta(day, hours=6 * push)).isoformat()}
        | {"changed_files": "docs/a.md" if day in (2, 9, 15) else "src/a.py"}
        for day in DAYS
        for push in range(4)
    ]
)
def test_a_lull_in_docs_changes_is_no_filter_though_each_is_built_many_times(pipeline):
    [row] = rows(pipeline)
    assert (row["kind"], row["monthly_saving_usd"]) == ("paths", approx(3 * 4))


@given(pushed_twice("unit", 3000))
def test_a_job_that_deploys_by_its_command_is_never_cancelled(pipeline, write):
    workflow = "on: pull_request\njobs: {unit: {runs-on: own, steps: [{run: terraform apply}]}}\n"
    assert rows(pipeline, definition=write("ci.yml", workflow)) == []


FREE = Pipelines("advise-free", "[queues]\nown = { usd_per_hour = 0 }")
free = FREE.fixture()


def given_free(jobs):
    return pytest.mark.parametrize("free", [FREE.add(jobs)], indirect=True, ids=["jobs"])


@given_free(pull_requests(3000))
def test_for_time_a_guess_that_shortens_builds_comes_before_what_only_frees_machines(free):
    first, second = free.advise(top=2).rows
    assert (first.kind, first.basis, second.kind) == ("more_shards", "assumed", "duplicates")


@given_free([each | {"step": "tests", "setup_seconds": 20} for each in pull_requests()])
def test_a_nil_bill_ranks_by_time(free):
    said = free.advise(top=2)
    assert (said.goal, [row.kind for row in said.rows]) == ("time", ["more_shards", "duplicates"])


def test_tests_start_beside_a_lint_and_never_beside_a_build(load):
    def after(first):
        steps = daily(first, 300) + daily("Unit", 900, depends_on=first)
        return [each | {"pipeline": first} for each in steps]

    found = rows(ci := load(after("lint") + after("build")), goal="time")
    [row] = [each for each in found if each["kind"] != "more_shards"]
    assert (row["kind"], row["pipeline"], row["wall_change_seconds"]) == ("needs", "lint", -300)
    assert_whatif_agrees(ci, row)


def test_a_full_pool_gets_machines(load):
    def on_one_machine(day, turn):
        created = datetime(2026, 3, 1) + timedelta(day)
        times = {"runnable_at": created, "started_at": created + timedelta(seconds=600 * turn)}
        return job(day, "abcd"[turn], 600, agent="box", **times)

    ci = load([on_one_machine(day, turn) for day in DAYS for turn in range(4)])
    [row] = rows(ci, goal="time")
    assert Scenario.from_toml(row["scenario"]).agent_limits == {"own": 2}
    assert (row["kind"], row["wall_change_seconds"]) == ("agents", approx(-1200, abs=5))
    assert_whatif_agrees(ci, row)


def test_a_wait_that_no_machines_are_advised_for_is_named(load):
    said = load(daily("Build", 600, wait_seconds=1200)).advise(goal="time")
    assert 'also wait 20 min for "own"' in said.notes[0]


@given(hung([job(-60, "Unit", 2000, build=0), *daily("Unit", 600)], 3))
def test_a_timeout_stays_above_a_slow_pass_of_long_ago(pipeline):
    assert rows(pipeline)[0]["title"] == 'Give "Unit" a timeout of 50 min.'


@given(hung(daily("Unit", 600), 2))
def test_a_hang_gets_a_timeout_even_if_the_latest_builds_have_none(pipeline):
    [row] = rows(pipeline)
    assert row["title"] == 'Give "Unit" a timeout of 15 min.'
    assert row["monthly_saving_usd"] == approx(21.6 - 0.9)
    assert_whatif_agrees(pipeline, row)


@given(hung(pushed_twice("unit", 3000), 2))
def test_a_definition_tells_what_is_done_already_and_where_to_edit(pipeline, write):
    plain = "on: pull_request\njobs:\n  unit:\n    runs-on: own\n    steps: [{run: pytest}]\n"
    done = f"{plain}    timeout-minutes: 60\nconcurrency: {{group: a, cancel-in-progress: true}}\n"
    found = rows(pipeline, definition=write("plain/ci.yml", plain))
    assert [row["kind"] for row in found] == ["timeout", "superseded"]
    assert "ci.yml:" in found[0]["locations"][0]
    assert rows(pipeline, definition=write("done/ci.yml", done)) == []


def retried(step, days, seconds=600):
    jobs = [job(day, step, seconds, attempt=2 if day in days else 1) for day in DAYS]
    return jobs + [job(day, step, seconds, state="failed") for day in days]


def noticed(ci):
    said = ci.advise()
    assert said.rows == []
    return [(each.kind, each.evidence, each.cost_usd) for each in said.noticed]


def test_a_flaky_test_is_named_and_priced_at_its_lost_attempts(load):
    tests = [
        {"build": n, "step": "Unit", "test": "test_x", "outcome": "failed"} for n in (4, 8, 29)
    ]
    ci = load(retried("Unit", (3, 7, 28)) + retried("Mended", (3, 7, 9)), tests)
    evidence = '"Unit": flaky in 3 of 30 builds; test_x failed in 3 of them.'
    assert noticed(ci) == [("flaky", evidence, approx(3 * 0.6))]


@given([j for step in "ABCDEF" for j in retried(step, (3, 28))])
def test_an_outage_makes_no_step_flaky(pipeline):
    assert noticed(pipeline) == []


@given(
    [job(day, "Unit", 1000 if day < 20 else 1500) for day in DAYS]
    + daily("Red", 2000, state="failed")
)
def test_a_step_that_got_slower_or_keeps_failing_is_noticed_and_is_no_row(pipeline):
    assert noticed(pipeline) == [
        ("failing", '"Red": fails on main since build 1.', approx(60)),
        ("slower", '"Unit": 17 min → 25 min since build 21.', approx(15)),
    ]


def hanging(step, **columns):
    return hung(daily(step, 600, **columns), 2, 3600)


@given(daily("Wheel", 2000, phase_install=1200, phase_tests=800) + hanging("Unit"))
def test_a_cache_is_a_guess_and_comes_after_a_smaller_measured_saving(pipeline):
    timeout, cache = rows(pipeline)
    assert (timeout["kind"], cache["kind"], cache["basis"]) == ("timeout", "cache", "assumed")
    assert "assuming" in cache["title"]
    assert Scenario.from_toml(cache["scenario"]).changes[0].cache == ("install",)
    cached = 1200 * PRIORS.cached_share.expected
    assert cache["monthly_saving_usd"] == approx(30 * (1200 - cached) / 1000)
    assert cache["monthly_saving_usd"] > timeout["monthly_saving_usd"]
    assert_whatif_agrees(pipeline, cache)


PHASES = {"phase_compile": 1200, "phase_tests": 800}


@given(daily("A", 2000, cache_hit=True, **PHASES) + daily("B", 2000, **PHASES))
def test_a_phase_that_has_a_cache_gets_no_other(pipeline):
    assert rows(pipeline) == []


@given(hanging("Lab", queue="lab") + hanging("Unit"))
def test_unpriced_time_is_ranked_at_the_assumed_price_and_is_no_dollar_saving(pipeline):
    said = pipeline.advise().to_dict()
    priced, lab = said["rows"]
    assert priced["monthly_saving_usd"] == approx(2.7)
    assert (lab["monthly_saving_usd"], lab["monthly_unpriced_seconds"]) == (None, approx(2700))
    assert "assumed $2.00" in said["warnings"][0]


@given(
    [j for step in "abc" for j in daily(step, 15, queue="hosted", created_at="")]
    + daily("Long", 900, created_at="")
)
def test_without_dates_a_saving_is_for_one_build(pipeline):
    [row] = rows(pipeline)
    assert (row["monthly_saving_usd"], row["build_saving_usd"]) == (None, approx(0.12))


def test_the_github_demo_starts_with_its_duplicates(demo):
    found = demo.advise(pipeline="synthetic-github", definition="demo:github-before").rows
    assert [row.kind for row in found] == ["duplicates", "paths", "drafts", "default_branch_only"]
    assert found[-1].monthly_saving_usd > found[0].monthly_saving_usd


def test_bitcoins_first_row_keeps_its_figure_through_apply_and_diff(filled_once, shared, tmp_path):
    folder = shared / "bitcoin-workflows"
    filled_once("bitcoin-workflows", lambda empty: empty.add(folder / "jobs.csv.gz"))
    ci, old = explorer.open(prices=folder / "prices.toml"), folder / "2025-09-23"
    row = ci.advise(definition=old).rows[0]
    assert (row.steps, row.loses_coverage) == (["MSan, depends", "CentOS, depends, gui"], False)
    new = shutil.copytree(old, tmp_path / "new", copy_function=shutil.copyfile)
    for path in (new, *new.rglob("*")):
        path.chmod(0o700)
    ci.apply(row.scenario, new, write=True)
    changed = ci.diff(old, new).difference
    assert -changed.cost_per_month_usd == approx(row.monthly_saving_usd)
    assert changed.wall_seconds == approx(row.wall_change_seconds)


def test_a_definition_may_have_steps_that_never_ran(vllm, shared):
    found = vllm.advise(pipeline="ci", definition=shared / "vllm/pipelines/at-60513").rows
    assert found and all(row.locations for row in found)


@pytest.mark.parametrize("goal", ["cost", "time"])
@pytest.mark.parametrize("store", ["demo", "bitcoin", "vllm"])
def test_each_scenario_gives_its_rows_figures_and_no_step_is_in_two(request, store, goal):
    ci = request.getfixturevalue(store)
    found = rows(ci, goal=goal, pipeline=None if store == "demo" else "ci")
    steps = [(r["pipeline"], s) for r in found if r["kind"] not in WHEN for s in r["steps"]]
    assert len(steps) == len(set(steps)) > 0
    losses = [row["loses_coverage"] for row in found]
    assert losses == sorted(losses)
    for row in found:
        assert_whatif_agrees(ci, row)


def test_out_writes_one_scenario_and_says_which_rows_it_has(cli, demo, tmp_path):
    ran = cli("advise", "--demo", "--top", 2, "--out", tmp_path / "a.toml", "--json")
    first, second = ran.json["rows"]
    assert first["pipeline"] != second["pipeline"]
    assert f"with the rows of {first['pipeline']}" in ran.json["notes"][0]
    assert demo.whatif(tmp_path / "a.toml").frame()["step"].drop_nulls().to_list() == first["steps"]


@pytest.mark.parametrize("options", [{"top": 0}, {"goal": "speed"}, {"pipeline": "none"}])
def test_a_mistake_is_refused(demo, options):
    with pytest.raises(ExplorerError, match=str(*options.values())):
        demo.advise(**options)


@given(daily("Unit", 0, queue="ubuntu-latest", wait_seconds=5))
def test_a_change_that_gains_nothing_is_no_advice(pipeline):
    assert rows(pipeline) == []
    moved = pipeline.whatif(Scenario().move("Unit", "ubuntu-latest-4-cores")).forecast
    assert "assumed" in moved.effects[0].prediction.assumptions.speed.source


@given(daily("Unit", 600, created_at=""))
def test_builds_without_dates_are_not_said_to_span_a_day(pipeline):
    assert "have no dates" in pipeline.advise().warnings[0]


@given(
    but(daily("Unit", 600, timeout_seconds=1200), 7, duration_seconds=1150)
    + [job(day, "Unit", 660, queue="cheap", build=day) for day in range(-5, -1)]
)
def test_advice_that_would_stop_a_slow_job_says_so(pipeline):
    found = pipeline.advise()
    [late] = (words for words in pipeline.whatif(found.scenario).warnings if "timeout" in words)
    assert "1 job that passed" in late and f"Row 1: {late}" in found.warnings
