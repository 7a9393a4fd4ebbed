"""A scenario, its patch and the diff of that patch have one figure."""

import shutil

import pytest

import explorer
from explorer import Scenario
from explorer.core.bundled import DATA

LEVERS = [
    {"skip_duplicates": True},
    {"skip_drafts": True},
    {"paths_ignore": ["docs/**"]},
    {"only_on": ["default_branch"]},
    {"step": "frontend", "paths": ["web/**"]},
    {"step": "frontend", "only_on": ["nightly"]},
    {"step": "frontend", "build_once": "Install"},
    {"step": "frontend", "workers": 2},
    {"step": "frontend", "needs": []},
    {"step": "test (*", "max_parallel": 2},
    {"step": "test (macos*", "only_on": ["default_branch", "nightly"]},
    {"step": "test (macos*", "paths": ["src/**"]},
    {"step": "test (ubuntu-latest, 3.12)", "shards": 3},
]


@pytest.mark.parametrize("keys", LEVERS, ids=str)
def test_each_lever_is_written_as_the_scenario_that_it_is(demo, tmp_path, keys):
    old = DATA / "pipelines/github-before/ci.yml"
    new = shutil.copy(old, tmp_path)
    scenario = Scenario(pipeline="synthetic-github").change(**keys)
    asked = demo.whatif(scenario, definition=old)
    assert asked.after != asked.before
    for found in (demo.apply(scenario, new, write=True), demo.diff(old, new)):
        assert vars(found.difference) == pytest.approx(vars(asked.difference), rel=0.01, abs=1e-6)


def test_bitcoins_advice_keeps_its_figure_through_apply_and_diff(shared, filled_once, tmp_path):
    folder = shared / "bitcoin-workflows"
    filled_once("bitcoin-workflows", lambda empty: empty.add(folder / "jobs.csv.gz"))
    ci = explorer.open(prices=folder / "prices.toml")
    old = folder / "2025-09-23/.github/workflows/ci.yml"
    new = shutil.copyfile(old, tmp_path / "ci.yml")
    scenario = Scenario.from_toml(ci.advise(definition=old).to_dict()["rows"][0]["scenario"])
    results = ci.whatif(scenario), ci.apply(scenario, new, write=True), ci.diff(old, new)
    saved = [-each.difference.cost_per_month_usd for each in results]
    assert saved[0] > 100 and saved == pytest.approx([saved[0]] * 3, rel=0.01)


def test_pushes_with_no_pull_request_stop_only_if_the_scenario_prices_that(ci, write):
    """Each day has a merge, a commit that is built twice, and a push that is built once."""
    kinds = [
        ("push", "main", "m"),
        ("push", "a", "a"),
        ("pull_request", "a", "a"),
        ("push", "b", "b"),
    ]
    jobs = [
        {"build": 4 * day + n, "step": "test", "queue": "ubuntu-latest", "duration_seconds": 3600}
        | {"event": event, "branch": branch, "commit": f"{commit}{day}"}
        | {"started_at": f"2025-03-{day:02}T1{n}:00:00Z"}
        for day in range(1, 29)
        for n, (event, branch, commit) in enumerate(kinds)
    ]
    ci.add(write("jobs.csv", jobs), pipeline="ci")
    text = "on: [push, pull_request]\njobs:\n  test: {runs-on: ubuntu-latest, steps: [run: make]}\n"
    path = write(".github/workflows/ci.yml", text)
    refused = ci.apply(Scenario().skip_duplicates(), path)
    assert not refused.patch and "the history has 28" in refused.by_hand[0]["reason"]
    advised = ci.advise(definition=path).to_dict()["rows"][0]
    scenario = Scenario.from_toml(advised["scenario"])
    asked, made = ci.whatif(scenario), ci.apply(scenario, path)
    assert "+    branches:\n+      - main\n" in made.patch and not made.warnings
    half = asked.before.cost_per_month_usd / 2
    assert [each.after.cost_per_month_usd for each in (asked, made)] == pytest.approx([half] * 2)
