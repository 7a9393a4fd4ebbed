"""Hand-made edits, and the scenario that each is read as. No history is needed for these."""

import textwrap

import pytest

from explorer.core.changes import Gate, Merge, StepChange
from explorer.core.scenario import Scenario
from explorer.definitions.changes import DefinitionDiff
from explorer.definitions.scenarios import edits_of
from explorer.providers.reading import read

WORKFLOW = """\
on:
  pull_request:
  push:
jobs:
  lint:
    runs-on: small
    steps: [{uses: actions/checkout@v5}, {run: ruff check}]
  format:
    runs-on: small
    steps: [{uses: actions/checkout@v5}, {run: ruff format}]
  test:
    runs-on: big
    needs: lint
    strategy:
      matrix: {python: [a, b]}
    steps: [{run: pip install .}, {run: pytest tests}]
  e2e:
    runs-on: big
    steps: [{run: npx playwright test}]
"""
PIPELINE = """\
steps:
  - {key: lint, command: ruff check}
  - {key: format, command: ruff format}
  - wait
  - {key: e2e, command: pytest e2e, parallelism: 4}
"""
CELLS = ("test (a)", "test (b)")
ALL = ("lint", "format", *CELLS, "e2e")
CHANGES = """\
  changes:
    runs-on: small
    outputs:
      web: ${{ steps.filter.outputs.%s }}
    steps:
      - id: filter
        uses: %s
        with: %s
  e2e:
    needs: changes
    if: %s
"""


@pytest.fixture
def edited(write):
    def edited(old, new, text=WORKFLOW):
        assert old in text
        sides = {"old": text, "new": text.replace(old, new)}
        edits = edits_of(
            DefinitionDiff(*(read(write(f"{n}/ci.yml", t)) for n, t in sides.items())), None
        )
        unpriced = {(each.step.name, each.edit) for each in edits.unpriced}
        return list(Scenario.from_toml(edits.toml("")).changes), unpriced

    return edited


def on_e2e(line):
    return "  e2e:\n", f"  e2e:\n    {line}\n"


def concurrency(group, cancels="true"):
    lines = f"concurrency:\n  group: {group}\n  cancel-in-progress: {cancels}\n"
    return "jobs:\n", f"{lines}jobs:\n"


@pytest.mark.parametrize(
    ("edit", "changes"),
    [
        (
            ("  pull_request:\n", "  pull_request: {paths-ignore: ['**.md']}\n"),
            [Gate(paths_ignore=("**.md",), on="pull_request")],
        ),
        (
            ("request:\n  push:\n", "request: {paths: [a.jsx?]}\n  push: {paths: [a.jsx?]}\n"),
            [Gate(paths=("a.js?(x)",))],
        ),
        (
            ("  push:\n", "  push: {branches: [main]}\n"),
            [Gate(skip_duplicates=True), Gate(only_on=("pull_request", "default_branch"))],
        ),
        (
            ("  pull_request:\n  push:\n", "  schedule: [{cron: '0 3 * * *'}]\n"),
            [Gate(only_on=("nightly",))],
        ),
        (
            concurrency("${{ github.workflow }}-${{ github.ref }}"),
            [Gate(cancel_superseded=True), Gate(cancel_superseded=True, on="default_branch")],
        ),
        (
            concurrency("ci-${{ github.ref }}", "${{ github.ref != 'refs/heads/main' }}"),
            [Gate(cancel_superseded=True)],
        ),
        (
            concurrency("${{ github.head_ref || github.run_id }}"),
            [Gate(cancel_superseded=True, on="pull_request")],
        ),
        (concurrency("${{ github.sha }}"), []),
        (on_e2e("if: '!github.event.pull_request.draft'"), [Gate("e2e", skip_drafts=True)]),
        (
            on_e2e("if: github.ref == 'refs/heads/main'"),
            [Gate("e2e", only_on=("default_branch",))],
        ),
        (
            on_e2e("if: github.event_name != 'pull_request'"),
            [StepChange("e2e", remove=True, on="pull_request")],
        ),
        (on_e2e("needs: test"), [StepChange("e2e", needs=CELLS)]),
        (on_e2e("timeout-minutes: 20"), [StepChange("e2e", timeout=1200)]),
        (on_e2e("permissions: read-all"), []),
        (("    needs: lint\n", ""), [StepChange(cell, needs=()) for cell in CELLS]),
        (
            ("      matrix:", "      max-parallel: 1\n      matrix:"),
            [StepChange("test (*", max_parallel=1)],
        ),
        (
            (".}, {run: pytest tests", ". pytest-xdist}, {run: pytest -n 4 tests"),
            [StepChange(cell, workers=4) for cell in CELLS],
        ),
        (
            ("}]\n  format:\n    runs-on: small\n    steps: [{uses: actions/checkout@v5}", "}"),
            [Merge(("lint", "format"), "lint")],
        ),
    ],
)
def test_a_workflows_edit_is_the_scenario_that_it_means(edited, edit, changes):
    assert edited(*edit) == (changes, set())


def test_a_skipped_job_takes_those_that_need_it_along(edited):
    changes, _ = edited("  lint:\n", "  lint:\n    if: github.event.pull_request.draft != true\n")
    assert changes == [Gate(step, skip_drafts=True) for step in ("lint", *CELLS)]


@pytest.mark.parametrize(
    ("output", "action", "given", "test", "gate"),
    [
        ("w", "dorny/paths-filter@v3", "{filters: 'w: [web/**]'}", "==", {"paths": ("web/**",)}),
        (
            "w",
            "dorny/paths-filter@v3",
            """{predicate-quantifier: every, filters: 'w: ["**", "!docs/**"]'}""",
            "==",
            {"paths_ignore": ("docs/**",)},
        ),
        (
            "any_changed",
            "tj-actions/changed-files@v46",
            "{files: a b}",
            "==",
            {"paths": ("a", "b")},
        ),
        (
            "only_changed",
            "tj-actions/changed-files@v46",
            "{files: a}",
            "!=",
            {"paths_ignore": ("a",)},
        ),
        (
            "should_skip",
            "fkirc/skip-duplicate-actions@v5",
            """{paths_ignore: '["a"]'}""",
            "!=",
            {"paths_ignore": ("a",)},
        ),
    ],
)
def test_a_filter_job_gates_those_that_read_it(edited, output, action, given, test, gate):
    jobs = CHANGES % (output, action, given, f"needs.changes.outputs.web {test} 'true'")
    assert edited("  e2e:\n", jobs)[0][-1] == Gate("e2e", **gate)


@pytest.mark.parametrize(
    ("edit", "unpriced"),
    [
        (on_e2e("if: contains(github.event.pull_request.labels.*.name, 'e2e')"), "a condition"),
        (on_e2e("container: node:24"), "container"),
        (on_e2e("env: {FAST: 1}"), "env"),
        (("{run: npx playwright test}", "&twice {run: npx playwright test}, *twice"), "commands"),
        (("npx playwright test", "npx playwright test --project webkit"), "commands"),
        (("big\n    steps: [{run: npx", "${{ vars.BIG }}\n    steps: [{run: npx"), "runs-on"),
        (on_e2e("concurrency: {group: all, cancel-in-progress: true}"), "concurrency"),
    ],
)
def test_what_is_not_understood_is_named(edited, edit, unpriced):
    assert edited(*edit)[1] == {("e2e", unpriced)}


def test_a_filter_that_lets_more_builds_start_is_not_priced(edited):
    text = WORKFLOW.replace("  pull_request:\n", "  pull_request: {paths: [a/**]}\n")
    assert edited("a/**", "a/b/**", text) == ([Gate(paths=("a/b/**",), on="pull_request")], set())
    assert edited("a/**", "a/**, b/**", text)[1] == {(step, "wider paths") for step in ALL}


@pytest.mark.parametrize(
    ("line", "change"),
    [
        ("if_changed: 'web/**'", Gate("pytest e2e", paths=("web/**",))),
        ("if: build.pull_request.draft != true", Gate("pytest e2e", skip_drafts=True)),
        ("depends_on: lint", StepChange("pytest e2e", needs=("ruff check",))),
        (
            "concurrency: 2, concurrency_group: e/$BUILDKITE_BUILD_ID",
            StepChange("pytest e2e", max_parallel=2),
        ),
        ("""if: 'build.source == "schedule"'""", Gate("pytest e2e", only_on=("nightly",))),
    ],
)
def test_a_buildkite_edit_is_the_scenario_that_it_means(edited, line, change):
    assert edited("parallelism: 4", f"parallelism: 4, {line}", PIPELINE) == ([change], set())


def test_a_group_that_other_builds_share_is_a_cap_and_is_named(edited):
    found = edited("ism: 4", "ism: 4, concurrency: 2, concurrency_group: e", PIPELINE)
    assert found == ([StepChange("pytest e2e", max_parallel=2)], {("pytest e2e", "concurrency")})


def test_vllms_dependencies_are_paths(define, step):
    old, new = (read(define(step("A", source_file_dependencies=p))) for p in (["x", "y"], ["x"]))
    [gate] = edits_of(DefinitionDiff(old, new), None).scenarios[""].changes
    assert gate.paths == ("csrc/**", "x{,/**}", ".buildkite/jobs/tests.yaml{,/**}")


def test_commands_that_run_side_by_side_are_read(write):
    text = textwrap.dedent("""
        on: push
        jobs: {t: {runs-on: x, steps: [{parallel: [{run: pytest a}, {run: pytest b}]}]}}""")
    assert read(write("ci.yml", text)).jobs["t"].commands == ("pytest a", "pytest b")


def test_an_edit_may_touch_more_steps_than_a_scenario_file_can(write):
    steps = [f"- {{label: s{number}, timeout_in_minutes: 9}}" for number in range(1_001)]
    text = "\n".join(["steps:", *steps])
    old, new = read(write("old.yml", text)), read(write("new.yml", text.replace(": 9", ": 8")))
    assert edits_of(DefinitionDiff(old, new), None).toml("").count("timeout = 480") == 1_001


def test_a_steps_own_variable_wins_over_its_jobs(write):
    step = "{run: 'pytest ${{ env.PART }}', env: {PART: own}}"
    text = "on: push\njobs: {t: {runs-on: x, env: {PART: job}, steps: [" + step + "]}}"
    assert read(write("ci.yml", text)).jobs["t"].commands == ("pytest own",)


def test_a_pipeline_that_becomes_a_workflow_keeps_its_steps(write):
    old, new = read(write("pipeline.yml", PIPELINE)), read(write("ci.yml", WORKFLOW))
    changes = edits_of(DefinitionDiff(old, new), None).scenarios[""].changes
    assert StepChange("ruff check", queue="small", timeout=6 * 3600) in changes
