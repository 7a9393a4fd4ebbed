"""An edit that is committed is part of today before any build shows it.

Each day has two pushes to a pull request, 5 minutes apart, and a push to main. Every job takes 10
minutes, for $0.06, and only main runs `slow`. The two shards of `unit` are stored as two steps.
"""

from datetime import datetime, timedelta

import pytest
from pytest import approx

import explorer
from explorer import Scenario
from tests.stores import holding

WORKFLOW = """\
name: CI
on: {pull_request: , push: {branches: [main]}}
jobs:
  e2e:
    runs-on: ubuntu-latest
    steps: [run: npx playwright test]
  test:
    runs-on: ${{ matrix.os }}
    strategy: {matrix: {os: [ubuntu-latest], python: [a, b]}}
    steps: [run: pytest tests]
  slow:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    steps: [run: pytest slow]
  unit:
    name: Part ${{ strategy.job-index }} of ${{ strategy.job-total }}
    runs-on: ubuntu-latest
    strategy: {matrix: {part: [x, y]}}
    steps: [run: ./unit.sh]
"""
MONTH_USD = (90 * 5 + 30) * 0.06
E2E = "  e2e:\n    runs-on: ubuntu-latest\n"
SHARDED = "test --shard=${{ matrix.n }}/2']\n    strategy: {matrix: {n: [1, 2]}}\n"
CANCELS = "concurrency: {group: '${{ github.ref }}', cancel-in-progress: true}\n"

# By name: the text to replace, what takes its place, and what that adds to the month.
EDITS = {
    "queue": (E2E, E2E.replace("latest", "24.04-arm"), -90 * 0.01),
    "shards": (
        "npx playwright test]\n",
        f"'npx playwright {SHARDED}",
        90 * 0.006,
    ),  # 30 s more setup
    "cancelling": ("jobs:\n", f"{CANCELS}jobs:\n", -30 * 5 * 0.03),
    "one job's cancelling": (E2E, f"{E2E}    {CANCELS}", -30 * 0.03),
    "new cell": ("[a, b]", "[a, b, c]", 90 * 0.06),
    "cell's runner": ("[ubuntu-latest]", "[ubuntu-24.04-arm]", -180 * 0.01),
    "lifted condition": ("    if: github.event_name == 'push'\n", "", 60 * 0.06),
}


def jobs():
    for number in range(90):
        day, turn = divmod(number, 3)
        created = datetime(2026, 3, 1 + day) + timedelta(minutes=(0, 5, 960)[turn])
        event, branch = ("push", "main") if turn == 2 else ("pull_request", f"topic-{day}")
        cells = (f"test (ubuntu-latest, {python})" for python in "ab")
        for step in ("e2e", *cells, "Part 0 of 2", "Part 1 of 2", *["slow"] * (turn == 2)):
            yield {
                "pipeline": "CI",
                "build": number,
                "event": event,
                "branch": branch,
                "created_at": created,
                "step": step,
                "queue": "ubuntu-latest",
                "started_at": created,
                "duration_seconds": 600,
                "setup_seconds": 30,
            }


@pytest.fixture(scope="module")
def month(tmp_path_factory):
    return holding(tmp_path_factory, list(jobs()))


def figures(side):
    return side.wall_seconds, side.machine_seconds, side.cost_usd, side.cost_per_month_usd


@pytest.mark.parametrize("edit", EDITS)
def test_the_next_edit_starts_where_the_last_one_ended(month, write, edit):
    old, new, extra_usd = EDITS[edit]
    texts = WORKFLOW, WORKFLOW.replace(old, new), WORKFLOW.replace(old, new).replace("unit.sh", "u")
    a, b, c = (write(f"{number}/ci.yml", text) for number, text in enumerate(texts))
    first, steps = month.diff(a, b, event="pull_request"), month.steps(b)
    assert first.before.cost_per_month_usd == approx(MONTH_USD)
    assert steps.cost_per_month_usd == approx(MONTH_USD + extra_usd, rel=0.01)
    second, asked = month.diff(b, c, event="pull_request"), month.whatif(Scenario(), definition=b)
    for today in (second.before, steps, asked.before):
        assert figures(today) == approx(figures(first.after))
    assert month.advise(definition=b).monthly_cost_usd == approx(steps.cost_per_month_usd)


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_that_the_builds_show_already_saves_nothing(month, write, edit):
    old = write("old/ci.yml", WORKFLOW.replace(*EDITS[edit][:2]))
    found = month.diff(old, write("new/ci.yml", WORKFLOW))
    assert found.before.cost_per_month_usd == approx(MONTH_USD)
    assert found.after.cost_per_month_usd == approx(MONTH_USD)


# By edit: the change that takes it back, and how a note names it.
BACK = {
    "queue": ('step = "e2e"\nqueue = "ubuntu-latest"', '"e2e" on ubuntu-24.04-arm'),
    "shards": ('step = "e2e"\nshards = 1', '"e2e" as 2 shards'),
    "cancelling": ("cancel_superseded = false", "cancel_superseded"),
    "one job's cancelling": (
        'step = "e2e"\ncancel_superseded = false',
        'cancel_superseded for "e2e"',
    ),
    "new cell": ('step = "test (ubuntu-latest, c)"\nremove = true', 'c)" as a new cell'),
    "lifted condition": ('step = "slow"\nonly_on = ["default_branch"]', '"slow" in more builds'),
}


@pytest.mark.parametrize("edit", BACK)
def test_a_scenario_back_to_what_the_builds_show_saves_nothing_either(month, write, edit):
    path = write("ci.yml", WORKFLOW.replace(*EDITS[edit][:2]))
    found = month.whatif(Scenario.from_toml(f"[[change]]\n{BACK[edit][0]}"), definition=path)
    assert found.before.cost_per_month_usd == approx(MONTH_USD)
    assert found.after.cost_per_month_usd == approx(MONTH_USD)


@pytest.mark.parametrize("edit", BACK)
def test_a_note_names_what_diff_takes_from_the_definition(month, write, edit):
    text = WORKFLOW.replace(*EDITS[edit][:2])
    found = month.diff(write("a/ci.yml", text), write("b/ci.yml", text.replace("unit.sh", "u")))
    [note] = (each for each in found.notes if each.startswith("Taken from the definition"))
    assert note.endswith(f"{BACK[edit][1]}.")


def test_a_scenario_reaches_a_cell_that_has_yet_to_run(month, write):
    path = write("ci.yml", WORKFLOW.replace("[a, b]", "[a, b, c]"))
    found = month.whatif(Scenario().remove("test"), definition=path)
    assert found.difference.cost_per_month_usd == approx(-90 * 3 * 0.06)
    assert any(note.endswith(': "test (ubuntu-latest, c)" as a new cell.') for note in found.notes)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("[a, b]", "[a, c]"),
        ("[a, b]}", "[a, b, c], exclude: [python: '${{ vars.SKIPPED }}']}"),
        ("github.event_name == 'push'", "vars.SLOW"),
        ("github.event_name == 'push'", "github.repository == 'acme/app'"),
        (E2E, "  new: {runs-on: ubuntu-latest}\n" + E2E),
    ],
    ids=["cell in another's place", "cell that may be left out", "unknown", "guessed", "lone job"],
)
def test_nothing_is_added_in_doubt(month, write, old, new):
    path = write("ci.yml", WORKFLOW.replace(old, new))
    assert month.steps(path).cost_per_month_usd == approx(MONTH_USD)


def test_a_cell_that_the_history_names_with_more_values_is_billed_once(ci, write, record):
    record(queue="ubuntu-latest", **{"e2e (a)": 600, "e2e (b, true)": 600})
    path = write(
        "ci.yml", f"on: [push, pull_request]\njobs:\n{E2E}    strategy: {{matrix: {{v: [a, b]}}}}"
    )
    assert ci.whatif(Scenario(), definition=path).before.machine_seconds == approx(1200)


def test_a_queue_that_nothing_is_known_of_may_be_another_name(month, write):
    found = month.steps(write("ci.yml", WORKFLOW.replace(E2E, E2E.replace("ubuntu-latest", "own"))))
    assert found.cost_per_month_usd == approx(MONTH_USD)
    assert found.warnings[0].endswith("""which is not the definition's: "e2e".""")


def test_a_history_with_its_own_names_for_hosted_runners_keeps_them(ci, write, record):
    record(queue="linux-4", e2e=600)
    found = ci.steps(write("ci.yml", f"on: pull_request\njobs:\n{E2E}"))
    assert (found.machine_seconds, found.cost_usd) == (600, None)


def test_a_tables_own_name_stays_beside_a_label_that_the_history_has(tmp_path, write):
    prices = write("prices.toml", "[queues]\nlinux.usd_per_hour = 6")
    ci = explorer.open(tmp_path / "own.duckdb", prices=prices)
    queues = {"e2e": "linux", "lint": "ubuntu-latest"}
    rows = [{"build": 1, "step": s, "queue": q, "duration_seconds": 600} for s, q in queues.items()]
    ci.add(write("jobs.csv", rows))
    path = write("ci.yml", f"on: pull_request\njobs:\n{E2E}{E2E.replace('e2e', 'lint')}")
    assert ci.steps(path).cost_usd == approx(1.06)


@pytest.mark.parametrize("test", ["github.repository == 'acme/private'", "!inputs.small"])
def test_a_runner_that_rests_on_a_guess_moves_nothing(month, write, test):
    chosen = f"${{{{ {test} && 'macos-latest' || 'ubuntu-latest' }}}}"
    path = write("ci.yml", WORKFLOW.replace(E2E, E2E.replace("ubuntu-latest", chosen)))
    assert month.steps(path).cost_per_month_usd == approx(MONTH_USD)


@pytest.mark.parametrize("field", ["agents: {queue: '${Q:-macos-latest}'}", "parallelism: ${N:-8}"])
def test_a_variables_default_is_not_what_an_upload_must_use(month, write, field):
    text = f"agents: {{queue: ubuntu-latest}}\nsteps:\n- label: slow\n- label: e2e\n  {field}"
    assert month.steps(write("pipeline.yml", text)).cost_per_month_usd == approx(
        MONTH_USD + 60 * 0.06  # pull requests run "slow" too
    )


def test_a_new_cell_has_the_shards_of_its_matrix(month, write):
    text = WORKFLOW.replace("[a, b]", "[a, b, c], shard: [1, 2]")
    text = text.replace("pytest tests", "'pytest --splits 2 --group ${{ matrix.shard }}'")
    cells = [row for row in month.steps(write("ci.yml", text)).steps if row.key[:4] == "test"]
    assert [row.machine_seconds for row in cells] == approx([630] * 3)


def test_a_count_that_a_build_chooses_stays_as_it_has_been(ci, write):
    job = {"step": "a", "queue": "default", "shards": 2, "duration_seconds": 600}
    ci.add(write("jobs.csv", [job | {"build": 1, "shard": shard} for shard in (1, 2)]))
    path = write("pipeline.yml", "steps: [{label: a, parallelism: $JOBS, command: ./test.sh}]")
    assert ci.steps(path).wall_seconds == approx(600)


def test_shards_that_the_store_has_as_steps_are_billed_once(month, write):
    rows = month.steps(write("ci.yml", WORKFLOW)).steps
    found = {row.step: row.cost_usd for row in rows if row.key.startswith("unit")}
    assert found == approx({"Part 0 of 2": 0.06, "Part 1 of 2": 0.06})
