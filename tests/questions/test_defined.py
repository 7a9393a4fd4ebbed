"""With a definition, today is what that would run, in every question.

Each day has four pull requests, a push of each one's commit, and a push to main. Every build has
run lint ($0.012), test ($0.12) and mac ($0.31).
"""

from datetime import datetime, timedelta
from itertools import product

import pytest
from pytest import approx

import explorer
from explorer import Scenario
from tests.stores import holding

ALWAYS = "name: CI\non: [pull_request, push]\njobs:\n"
ON = "name: CI\non: {}\njobs:\n"
NO_DUPLICATES = "name: CI\non: {pull_request: , push: {branches: [main], tags: ['**']}}\njobs:\n"
LINUX = """\
  lint:
    runs-on: ubuntu-latest
    steps:
      - run: ruff check .
  test:
    needs: lint
    runs-on: ubuntu-latest
    steps:
      - run: pytest tests
"""
MAC = "  mac:\n    runs-on: macos-latest\n    steps: [run: pytest tests/mac]\n"
LINUX_USD, MAC_USD = 0.132, 0.31
WHOLE_MONTH_USD = 270 * (LINUX_USD + MAC_USD)


def jobs():
    kinds = [("push", "main", "m")]
    kinds += [(event, f"f{n}", n) for n in range(4) for event in ("push", "pull_request")]
    steps = ("lint", "ubuntu", 0, 2), ("test", "ubuntu", 2, 22), ("mac", "macos", 0, 5)
    for number in range(270):
        day, (event, branch, commit) = number // 9, kinds[number % 9]
        created = datetime(2025, 3, 1) + number * timedelta(days=1) / 9
        for step, system, start, end in steps:
            yield {
                "pipeline": "CI",
                "build": number,
                "event": event,
                "branch": branch if branch == "main" else f"{branch}-{day}",
                "commit": f"{commit}-{day}",
                "draft": branch == "f0",
                "changed_files": "docs/a.md" if branch == "f1" else "src/a.py",
                "created_at": created,
                "step": step,
                "queue": f"{system}-latest",
                "started_at": created + timedelta(minutes=start),
                "finished_at": created + timedelta(minutes=end),
                "setup_seconds": 30,
            }


@pytest.fixture(scope="module")
def month(tmp_path_factory):
    return holding(tmp_path_factory, list(jobs()))


def today(ci, definition):
    return ci.whatif(Scenario(pipeline="CI"), definition=definition).before.cost_per_month_usd


def test_a_deleted_job_is_billed_by_no_question_and_each_says_so(month, write):
    old, new = write("old.yml", ALWAYS + LINUX), write("new.yml", NO_DUPLICATES + LINUX)
    scenario = Scenario().skip_duplicates()
    edits = month.diff(old, new), month.apply(scenario, old), month.whatif(scenario, definition=old)
    for found in edits:
        assert found.before.cost_usd == approx(LINUX_USD)
        assert found.difference.cost_per_month_usd == approx(-15.84)
    steps, advice = month.steps(old), month.advise(definition=old)
    assert (steps.cost_usd, steps.cost_per_month_usd) == approx((LINUX_USD, 35.64))
    assert (advice.monthly_cost_usd, advice.rows[0].monthly_saving_usd) == approx((35.64, 15.84))
    for found in (*edits, steps, advice):
        assert 'Left out, since the definition no longer runs them: "mac".' in found.notes


def test_a_second_edit_starts_from_the_triggers_of_the_first(month, write):
    old, new = (write(name, NO_DUPLICATES + LINUX + MAC) for name in ("old.yml", "new.yml"))
    scenario = Scenario().change(step="test", shards=3)
    asked = month.whatif(scenario, definition=old)
    assert asked.trigger == "pull_request" and asked.difference.cost_usd > 0
    for found in (asked, month.apply(scenario, new, write=True), month.diff(old, new)):
        assert found.before.cost_per_month_usd == approx(66.30)
        assert found.difference.cost_per_month_usd == approx(150 * found.difference.cost_usd)
        assert any("builds that the definition now skips" in note for note in found.notes)


@pytest.mark.parametrize(
    ("condition", "builds"),
    [
        ("github.event_name != 'pull_request'", 150),
        ("github.ref == 'refs/heads/main'", 30),
        ("startsWith(github.ref, 'refs/heads/f2')", 30),
        ("github.event.pull_request.draft != true", 240),
        ("github.base_ref == 'release'", 120),  # the store does not tell a pull request's base
        ("github.event.action == 'labeled'", 120),
        ("vars.MAC == 'true'", 270),
        ("GitHub['event_name'] != 'pull_request'", 150),
        ("""contains(fromJSON('["push"]'), github.event_name)""", 150),
        ("github.event_name == 'push' || github.event.repository.fork", 270),
        ("failure()", 270),
        ("always() && github.repository != 'acme/app'", 270),
    ],
)
def test_a_job_goes_only_from_builds_that_its_condition_surely_skips(
    month, write, condition, builds
):
    path = write("ci.yml", f"{ALWAYS}{LINUX}{MAC}    if: {condition}\n")
    assert today(month, path) == approx(270 * LINUX_USD + builds * MAC_USD)


def test_a_committed_path_filter_skips_the_builds_that_changed_nothing_else(month, write):
    start = "name: CI\non: {push: , pull_request: {paths-ignore: ['docs/**']}}\njobs:\n"
    assert today(month, write("ci.yml", start + LINUX + MAC)) == approx(240 * 0.442)


@pytest.mark.parametrize(
    "files",
    [
        {"ci": ALWAYS + LINUX + MAC + "    name: ${{ vars.NAME }}\n"},
        {"ci": ALWAYS + LINUX + MAC + "    name: Apple\n"},
        {"ci": ALWAYS + LINUX, "apple": ALWAYS.replace("CI", "Apple") + MAC},
        {"ci": ALWAYS + LINUX + MAC + "    name: ${{ github.ref_name }}\n"},
        {"pr": ON.format("pull_request") + LINUX + MAC, "push": ON.format("push") + LINUX + MAC},
        {"ci": ALWAYS + LINUX, "broken": "on: push\njobs: ["},
        {"ci": "name: CI\non: workflow_dispatch\njobs:\n" + LINUX + MAC},
    ],
    ids=[
        "named at run time",
        "renamed",
        "another workflow's",
        "named for a ref",
        "twins",
        "unread",
        "nothing would be left",
    ],
)
def test_a_job_that_may_still_run_stays(month, write, tmp_path, files):
    for name, text in files.items():
        write(f".github/workflows/{name}.yml", text)
    assert today(month, tmp_path) == approx(WHOLE_MONTH_USD)
    assert month.diff(tmp_path, tmp_path).before.cost_per_month_usd == approx(WHOLE_MONTH_USD)


def test_one_file_of_another_name_need_not_have_all_the_jobs(month, write):
    path = write("linux.yml", ALWAYS.replace("CI", "Linux") + LINUX)
    assert today(month, path) == approx(WHOLE_MONTH_USD)


def test_a_job_that_never_ran_stands_in_only_where_it_would_run(month, write):
    release = MAC.replace("mac:", "release:") + "    if: github.ref_type == 'tag'\n"
    assert today(month, write("ci.yml", ALWAYS + LINUX + release)) == approx(35.64)


def test_a_job_that_a_merged_edit_added_keeps_its_history(month, write):
    found = month.diff(write("old.yml", ALWAYS + LINUX), write("new.yml", ALWAYS + LINUX + MAC))
    assert found.after.cost_per_month_usd == approx(WHOLE_MONTH_USD)
    assert found.difference.cost_per_month_usd == 0


def test_a_buildkite_step_may_come_from_elsewhere_but_its_branches_hold(month, write):
    text = (
        "agents: {queue: ubuntu-latest}\nsteps: [{label: lint}, {label: test, branches: main f2*}]"
    )
    path = write("pipeline.yml", text)
    found, steps = month.diff(path, path), month.steps(path)
    assert found.before.cost_per_month_usd == approx(270 * (0.012 + MAC_USD) + 90 * 0.12)
    for each in (found, steps):
        assert any(note.endswith('since they may still run: "mac".') for note in each.notes)


@pytest.mark.parametrize(
    "trigger",
    [{"event": "pull_request"}, {"branch": "f2-1"}, {"changed": "a.py"}, {"only": "test"}],
)
def test_steps_gives_the_figures_of_diff(month, write, trigger):
    path = write("ci.yml", f"{ALWAYS}{LINUX}{MAC}    if: failure()\n")
    steps, before = month.steps(path, **trigger), month.diff(path, path, **trigger).before
    is_whole = trigger.keys() & {"event", "branch"}  # its builds have the job that failures start
    expected = LINUX_USD + (MAC_USD if is_whole else 0), WHOLE_MONTH_USD
    assert (steps.cost_usd, steps.cost_per_month_usd) == approx(expected)
    assert {key: getattr(steps, key, None) for key in vars(before)} == vars(before) | {
        "unpriced_seconds_per_month": None
    }


def test_a_branch_with_jobs_of_its_own_is_priced_as_a_build_of_those(month, write):
    path = write("ci.yml", f"{ALWAYS}{LINUX}{MAC}    if: startsWith(github.ref, 'refs/heads/f2')\n")
    assert month.steps(path, branch="f2-1").cost_usd == approx(LINUX_USD + MAC_USD)


def test_workflows_that_share_a_pipeline_and_its_names_have_their_own_builds(
    month, write, tmp_path
):
    for side, queue in (("old", "macos-latest"), ("new", "ubuntu-latest")):
        write(f"{side}/pr.yml", ON.format("pull_request") + LINUX + MAC)
        write(f"{side}/push.yml", ON.format("push") + LINUX + MAC.replace("macos-latest", queue))
    for event in ("pull_request", "push"):
        steps = month.steps(tmp_path / "old", event=event)
        costs = [row.cost_usd for row in steps.steps if row.runs]
        assert (steps.cost_usd, sum(costs)) == approx([LINUX_USD + MAC_USD] * 2)
    moved = month.diff(tmp_path / "old", tmp_path / "new", event="pull_request")
    assert moved.difference.cost_usd == 0
    push = month.diff(tmp_path / "old", tmp_path / "new", event="push").difference.cost_usd
    assert push < -0.2 and moved.difference.cost_per_month_usd == approx(150 * push)


def test_a_named_build_stays_as_it_ran(month, write):
    found = month.whatif(Scenario(), build="0", definition=write("ci.yml", ALWAYS + LINUX))
    assert found.before.cost_usd == approx(LINUX_USD + MAC_USD)


def test_each_job_whose_edit_is_not_priced_counts(month, write):
    idle = MAC + "".join(MAC.replace("mac:", f"idle{number}:") for number in range(3))
    old = write("old.yml", ALWAYS + LINUX + idle)
    new = write("new.yml", ALWAYS + LINUX + idle.replace("macos-latest", "ubuntu-latest"))
    assert month.diff(old, new).headline.endswith("; 3 edits are not priced.")


def test_bitcoins_jobs_on_older_branches_are_still_paid_for(shared, filled_once):
    """Pull requests into those ran jobs that this workflow does not have."""
    folder = shared / "bitcoin-workflows"
    filled_once("bitcoin-workflows", lambda empty: empty.add(folder / "jobs.csv.gz"))
    ci, path = explorer.open(prices=folder / "prices.toml"), folder / "2025-09-23"
    defined, stored = ci.diff(path, path).before, ci.whatif(Scenario()).before
    assert defined.cost_usd == approx(stored.cost_usd)
    assert defined.cost_per_month_usd == approx(stored.cost_per_month_usd)
    assert ci.steps(path).cost_per_month_usd == approx(stored.cost_per_month_usd)


def test_widening_a_committed_filter_costs_the_same_in_every_question(month, write):
    steps = "agents: {queue: macos-latest}\nsteps:\n  - label: mac\n    command: pytest tests/mac\n"
    old, new = (write(name, steps + '    if_changed: "src/**"\n') for name in ("a.yml", "b.yml"))
    wider = Scenario().paths("**", step="mac").paths_ignore("*.txt", step="mac")
    asked = month.whatif(wider, definition=old)
    for found in (asked, month.apply(wider, new, write=True), month.diff(old, new)):
        assert found.difference.cost_per_month_usd == approx(60 * MAC_USD)


@pytest.mark.parametrize("left", ["", MAC + "    if: false\n"], ids=["removed", "switched off"])
def test_bringing_a_job_back_costs_what_it_did(ci, write, left):
    ci.add(write("jobs.csv", [job for job in jobs() if job["step"] != "mac" or job["build"] < 135]))
    found = ci.diff(write("old.yml", ALWAYS + LINUX + left), write("new.yml", ALWAYS + LINUX + MAC))
    assert not any("already" in warning for warning in found.warnings)
    asked = Scenario().change(add="Mac"), Scenario.from_toml(found.to_dict()["scenario"])
    for each in (found, *map(ci.whatif, asked)):
        assert each.difference.cost_per_month_usd == approx(270 * MAC_USD)


def test_jobs_that_outgrow_their_timeout_are_named(ci, write):
    def shard(job, number):
        return {**job, "shard": number, "shards": 2, "timeout_seconds": 1500}

    # Each takes 20 min, of which 30 s are setup: as one job, 39.5 min.
    ci.add(write("jobs.csv", [shard(j, n) for j in jobs() if j["step"] == "test" for n in (1, 2)]))
    one = Scenario().change(step="test", shards=1)
    found = ci.whatif(one)
    assert found.headline.endswith("but 270 jobs would time out.")
    assert "270 jobs that passed would run into the timeout of 25 min" in found.warnings[0]
    steps = "steps:\n  - label: test\n    command: pytest\n    parallelism: 2\n"
    for minutes, is_late in ((30, True), (40, False)):
        path = write("pipeline.yml", f"{steps}    timeout_in_minutes: {minutes}\n")
        assert ("time out" in ci.whatif(one, definition=path).headline) == is_late
    for other in (one.timeout("test", "40m"), Scenario().change(step="test", shards=3)):
        assert "time out" not in ci.whatif(other).headline


def test_every_question_tells_the_overruns_that_a_change_causes_from_todays(ci, write):
    # Both take 10 min in two shards, and 19 min in one. Only "late" is past its timeout today.
    times = {"duration_seconds": 600, "setup_seconds": 60, "queue": "q", "shards": 2}
    cells = product(range(5), ("late", "tight"), (1, 2))
    ci.add(write("j.csv", [{"build": b, "step": s, "shard": n, **times} for b, s, n in cells]))
    step = "  - label: {}\n    command: pytest --shard-id=$$BUILDKITE_PARALLEL_JOB --num-shards="
    step += "$$BUILDKITE_PARALLEL_JOB_COUNT\n    parallelism: 2\n    timeout_in_minutes: {}\n"
    text = "steps:\n" + step.format("late", 8) + step.format("tight", 15)
    old, new = write("old.yml", text), write("new.yml", text)
    scenario = Scenario().shard("late", 1).shard("tight", 1)
    asked, applied = ci.whatif(scenario, definition=old), ci.apply(scenario, new, write=True)
    compared = ci.diff(old, new)
    for found in (asked, applied, compared):
        caused, todays = (words for words in found.warnings if "timeout" in words)
        assert caused.startswith('"tight": 5 jobs that passed would run into the timeout of 15 min')
        assert todays.startswith('Jobs of "late" already pass after their timeout today')
    assert all(each.headline.endswith("but 5 jobs would time out.") for each in (asked, applied))
    assert '"tight" would pass its timeout of 15 min: a job takes 19 min' in compared.headline
    assert {t.key: t.is_so_today for t in compared.timeouts} == {"late": True, "tight": False}


def test_the_most_jobs_seen_at_once_are_those_that_really_ran(ci, write):
    times = {"duration_seconds": 600, "setup_seconds": 60, "queue": "q"}
    ci.add(write("j.csv", [{"build": b, "step": s, **times} for b in range(5) for s in "ab"]))
    step = "  - {{label: {}, command: pytest, agents: {{queue: q}}, parallelism: {}}}\n"
    path = write("pipeline.yml", "steps:\n" + step.format("a", 4) + step.format("b", 1))
    found = ci.whatif(Scenario().shard("b", 3), definition=path)
    assert found.suggested_agents == {"q": 2}
    assert any("7 at once on q (seen: 2)" in words for words in found.warnings)
    unrelated = ci.whatif(Scenario().timeout("b", "1h"), definition=path)
    assert not any("at once" in words for words in unrelated.warnings)
