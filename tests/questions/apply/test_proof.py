"""What is not written, and what is written in forms that real projects have."""

import json

import pytest

from explorer import Scenario

FILE = ".github/workflows/ci.yml"
N = "${{ matrix.shard }}"
SHARD = f"--shard={N}"


def workflow(steps, job="", more=""):
    return (
        f"on: [push, pull_request]\njobs:\n  test:\n    runs-on: x\n{job}    steps: {steps}\n{more}"
    )


def sharded(shards, **values):
    return f"    strategy: {json.dumps({'matrix': {'shard': shards, **values}})}\n"


def jest(total, *more):
    return json.dumps([{"run": f"jest {SHARD}/{total}"}, *more])


FOUR = sharded([1, 2, 3, 4])
OTHER_HALF = "  b: {runs-on: x, steps: [{run: jest --shard=2/2}]}"


@pytest.mark.parametrize(
    ("steps", "job", "why"),
    [
        ("[{run: jest}, {run: npm publish}]", "", "side effect"),
        ("[{run: git push origin x}, {run: jest}]", "", "side effect"),
        ("[{run: jest}, {run: ./finish.sh}]", "", "after a part of the tests"),
        ("[{run: jest}, {uses: some/action@v1}]", "", "after a part of the tests"),
        ("[{run: cargo test && jest}]", "", 'repeat the tests of "cargo test"'),
        ("[{run: pytest --cov --cov-fail-under=9}]", "", "coverage floor"),
        ("[{run: jest}]", "    outputs: {a: b}\n", "whichever shard ends last"),
        ("[{run: jest}]", "    environment: live\n", "deployment"),
        ("[{run: tox -e pytest}]", "", "takes no known flag"),
        ("[{run: poetry add pytest}]", "", "takes no known flag"),
        ("[{run: npm run jest}]", "", "known"),
        (jest(4, {"run": "e2e ${{ matrix.shard }} 4"}), FOUR, "takes the shard's number"),
        (jest(4, {"run": "lint", "if": "matrix.shard == 3"}), FOUR, "would run in 0"),
        (jest("${{ vars.N }}"), FOUR, "exactly once"),
        (f"[{{run: 'pytest tests/part{N}'}}]", FOUR, "takes the shard's number"),
        (f"[{{run: pytest, working-directory: 'p{N}'}}]", FOUR, "takes the shard's number"),
        (f"[{{run: 'PYTEST_ADDOPTS=--group={N} pytest'}}]", FOUR, "takes the shard's number"),
        ("[{run: pytest}]", f"{FOUR}    env: {{PYTEST_ADDOPTS: '--group {N}'}}\n", "ADDOPTS"),
        (jest(4, {"uses": "a/b@v1", "env": {"SPLIT_INDEX": N}}), FOUR, "SPLIT_INDEX takes"),
        (jest(4, {"uses": "a/b@v1", "with": {"part": N}}), FOUR, '"a/b@v1" takes'),
        ("[{run: jest --shard=$S/4}, {run: ./e2e.sh}]", f"{FOUR}    env: {{S: '{N}'}}\n", "e2e.sh"),
        ("[{run: pytest || pytest --lf}]", "", "a part of its shard's failures"),
        ("[{run: docker buildx build --push .}, {run: jest}]", "", "side effect"),
        ("[{run: mvn -B clean install deploy}, {run: jest}]", "", "side effect"),
        ("[{run: npm run docs}, {run: jest}]", "", "side effect"),
        ("[{run: npm test}]", "", "side effect"),
        ("[{run: bash prepare.sh}, {run: jest}]", "", "side effect"),
    ],
)  # fmt: skip
def test_shards_that_cannot_be_proved_are_not_written(ci, write, steps, job, why):
    scripts = {"test": "jest", "posttest": "npm publish", "docs": "typedoc && gh-pages -d docs"}
    write("package.json", {"scripts": scripts})
    write("prepare.sh", "make\naws s3 sync . s3://site\n")
    result = ci.apply(Scenario().shard("test", 2), write(FILE, workflow(steps, job)))
    [left] = result.by_hand
    assert (result.patch, left["snippet"]) == ("", "") and why in left["reason"]


def test_a_shards_number_may_name_its_reports(ci, write):
    steps = [
        {"run": f"pytest --splits 4 --group {N} --junitxml=out-{N}.xml"},
        {"uses": "codecov/codecov-action@v4", "with": {"flags": f"part{N}"}},
    ]
    job = f"{FOUR}    env: {{COVERAGE_FILE: '.coverage.{N}'}}\n"
    path = write(FILE, workflow(json.dumps(steps), job))
    assert "--splits 2" in ci.apply(Scenario().shard("test", 2), path).patch


def test_tests_that_no_flag_splits_run_in_one_shard(applied):
    marked = f"""
        |on: push
        |jobs:
        |  test:
        |    runs-on: x
        >    strategy:
        >      fail-fast: false
        >      matrix:
        >        shard: [1, 2]
        |    steps:
        |      - run: cargo test --doc
        >        if: matrix.shard == 1
        |      - run: >
        |          npx jest
        <          --ci
        >          --ci {SHARD}/2
    """
    applied(FILE, marked, '{step = "test", shards = 2}')


def test_each_cell_of_an_include_only_matrix_gets_its_shards(applied):
    marked = f"""
        |on: push
        |jobs:
        |  test:
        |    runs-on: ${{{{ matrix.os }}}}
        |    strategy:
        |      matrix:
        |        include:
        |          - os: a
        >            shard: 1
        >          - os: a
        >            shard: 2
        <    steps: [{{run: jest}}]
        >    steps: [{{run: "jest {SHARD}/2"}}]
    """
    applied(FILE, marked, '{step = "test", shards = 2}')


def test_a_cell_that_is_sharded_alone_becomes_a_job_under_the_same_name(applied):
    marked = f"""
        |on: push
        |jobs:
        |  test:
        |    runs-on: x
        |    strategy:
        |      matrix:
        <        py: [a, b]
        >        py: [a]
        |    steps:
        |      - run: jest
        >  test-b:
        >    name: test
        >    runs-on: x
        >    strategy:
        >      matrix:
        >        py:
        >          - b
        >        shard: [1, 2]
        >    steps:
        >      - run: jest {SHARD}/2
        |  ship:
        <    needs: test
        >    needs:
        >      - test
        >      - test-b
        |    runs-on: x
    """
    applied(FILE, marked, '{step = "test (b)", shards = 2}')


COMPUTED = "${{ fromJSON(vars.X) }}"


@pytest.mark.parametrize(
    ("adjustment", "why"),
    [
        ({"exclude": [{"py": "${{ vars.SKIP }}"}]}, "held back by its matrix's exclude"),
        ({"exclude": [COMPUTED]}, "held back by its matrix's exclude"),
        ({"include": [COMPUTED]}, "computed when the workflow runs"),
    ],
)
def test_a_cell_stays_in_a_matrix_that_a_run_adjusts(ci, write, adjustment, why):
    job = f"    strategy: {json.dumps({'matrix': {'py': ['a', 'b'], **adjustment}})}\n"
    path = write(FILE, workflow("[{run: jest}]", job))
    result = ci.apply(Scenario().shard("test (b)", 2), path)
    assert not result.patch and why in result.by_hand[0]["reason"]


def test_jobs_with_outputs_of_one_name_are_not_merged(ci, write):
    text = """on: push\njobs:
      a: {runs-on: x, outputs: {version: one}, steps: [run: make a]}
      b: {runs-on: x, outputs: {version: two}, steps: [run: make b]}
      c: {runs-on: x, needs: a, steps: [run: "echo ${{ needs.a.outputs.version }}"]}"""
    result = ci.apply(Scenario().merge("a", "b", into="a"), write(FILE, text))
    assert not result.patch and "an output called version" in result.by_hand[0]["reason"]


def test_fields_of_the_wrong_kind_leave_an_edit_or_do_not_bear_on_it(ci, write):
    jobs = "jobs: {1: {runs-on: x, outputs: a}, b: {runs-on: x, needs: 1}}"
    path = write(FILE, f"on: {{pull_request: main}}\n{jobs}")
    assert "no mapping" in ci.apply(Scenario().skip_drafts(), path).by_hand[0]["reason"]
    assert "timeout-minutes: 1" in ci.apply(Scenario().timeout("b", 60), path).patch
    assert "both" in ci.apply(Scenario().merge("1", "b", into="both"), path).patch


def test_an_anchor_that_changes_is_handed_to_its_next_user(applied):
    marked = """
        |on: push
        |jobs:
        |  a:
        <    runs-on: &runner small
        >    runs-on: big
        |  b:
        <    runs-on: *runner
        >    runs-on: &runner small
        |  c:
        |    runs-on: *runner
        |  d:
        <    runs-on: *runner
        >    runs-on: big
    """
    applied(FILE, marked, '{step = "a", queue = "big"}', '{step = "d", queue = "big"}')


def test_a_moved_cell_keeps_the_steps_that_were_for_its_runner(applied):
    marked = """
        |on: push
        |jobs:
        |  test:
        |    runs-on: ${{ matrix.os }}
        <    strategy: {matrix: {os: [old, mac]}}
        >    strategy: {matrix: {os: [new, mac]}}
        |    steps:
        <      - if: matrix.os == 'old'
        >      - if: matrix.os == 'new'
        |        run: make docs
    """
    applied(FILE, marked, '{step = "test (old)", queue = "new"}')


def test_a_called_workflows_runner_is_changed_where_its_caller_gives_it(applied, write):
    on = "on: {workflow_call: {inputs: {runner: {type: string}}}}"
    write(".github/workflows/t.yml", f"{on}\njobs:\n  t:\n    runs-on: ${{{{ inputs.runner }}}}")
    marked = """
        |on: push
        |jobs:
        <  a: {uses: ./.github/workflows/t.yml, with: {runner: small}}
        >  a: {uses: ./.github/workflows/t.yml, with: {runner: big}}
        |  b: {uses: ./.github/workflows/t.yml, with: {runner: small}}
    """
    assert len(applied(FILE, marked, '{step = "a / t", queue = "big"}').data.files) == 1


def test_the_dependents_of_a_removed_job_keep_its_condition(applied):
    marked = """
        |on: [push, pull_request]
        |jobs:
        <  smoke:
        <    if: github.event_name == 'push'
        <    runs-on: x
        |  deploy:
        <    needs: smoke
        |    runs-on: x
        >    if: github.event_name == 'push'
    """
    applied(FILE, marked, '{step = "smoke", remove = true}')


def test_a_new_jobs_id_is_valid(ci, write):
    scenario = Scenario().change(add="3.14 tests", like="test")
    assert "+  job-3-14-tests:" in ci.apply(scenario, write(FILE, workflow("[{run: a}]"))).patch


def test_an_example_label_comes_with_a_warning(ci, write):
    path = write(FILE, workflow("[{run: a}]"))
    [warning] = ci.apply(Scenario().move("test", "ubuntu-arm-8-cores"), path).warnings
    assert "Create a larger runner" in warning
    assert not ci.apply(Scenario().move("test", "ubuntu-24.04-arm"), path).warnings


CASES = {
    "total-in-include": ["shard: [1, 2]", "- total: 2"],
    "step-on-last-shard": ["shard: [1, 2]", "}}/2", "matrix.shard == 2"],
    "shared-concurrency-group": ["group: test-${{ github.ref }}-${{ matrix.shard }}"],
    "pnpm-double-dash": [f"pnpm test {SHARD}/4 -- --reporter"],
    "parallel-steps": ["tests/api --shard-id", "out-${{ matrix.shard }}"],
    "download-of-one-shard": "cov-3",
    "removed-job-was-a-gate": "production",
    "publishes-in-every-shard": "twine upload",
    "coverage-floor": "pyproject.toml",
    "artifact-read-elsewhere": "report.yml",
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("named", ["", FILE])
def test_each_known_trap_is_patched_rightly_or_left(ci, shared, case, named):
    folder, expected = shared.parent / "inputs/patches" / case, CASES[case]
    result = ci.apply(folder / "scenario.toml", folder / named)
    if isinstance(expected, str):
        assert not result.patch and expected in result.by_hand[0]["reason"]
    else:
        added = "\n".join(line for line in result.patch.splitlines() if line[0] == "+")
        assert all(each in added for each in expected)


def test_moving_one_of_bitcoins_jobs_changes_one_line(ci, shared):
    runner = "ghcr.io/cirruslabs/ubuntu-runner-amd64:24.04-"
    folder = shared / "bitcoin-workflows/2025-09-23"
    patch = ci.apply(Scenario().move("MSan, depends", f"{runner}md"), folder).patch
    changed = [line.split() for line in patch.splitlines()[3:] if line[0] in "+-"]
    assert changed == [
        [sign, "cirrus-runner:", f"'{runner}{size}'"] for sign, size in (("-", "lg"), ("+", "md"))
    ]
    assert "00_setup_env_native_msan.sh" in patch


@pytest.mark.parametrize(
    ("new", "lost"),
    [
        (workflow(jest(4), sharded([1, 2])), "2 of 4"),
        (workflow(jest(4), sharded([0, 1, 2, 3])), "1 of 4"),
        (workflow(jest(4), sharded([1, 2, 4])), "1 of 4"),
        (workflow(jest("${{ matrix.n }}"), sharded([1], n=[4])), "3 of 4"),
        (workflow("[{parallel: [{run: jest --shard=1/2}]}]"), "1 of 2"),
        (workflow(jest(2), sharded([1, 2])), None),
        (workflow("[{run: jest --shard=1/2}]", more=OTHER_HALF), None),
    ],
)  # fmt: skip
def test_shards_that_do_not_cover_their_total_are_lost_tests(ci, write, new, lost):
    old = write("old.yml", workflow(jest(4), FOUR))
    result = ci.diff(old, write("new.yml", new))
    assert result.to_dict()["lost_tests"] == ([f"{lost} shards of jest"] if lost else [])


def test_fewer_buildkite_jobs_than_the_total_are_lost_tests(ci, write):
    step = (
        "steps:\n- key: t\n  command: pytest --shard-id=$$BUILDKITE_PARALLEL_JOB --num-shards=4\n"
    )
    old, new = (write(f"{n}/pipeline.yml", f"{step}  parallelism: {n}") for n in (4, 3))
    assert ci.diff(old, new).to_dict()["lost_tests"] == ["1 of 4 shards of pytest"]
    assert not ci.diff(new, old).to_dict()["lost_tests"]


@pytest.mark.parametrize("is_written", [False, True])
def test_a_workflow_goes_with_its_only_job(ci, write, tmp_path, git_apply, is_written):
    path = write(FILE, "name: Tests\n" + workflow("[{run: a}]"))
    result = ci.apply(Scenario().remove("test"), tmp_path, write=is_written)
    if not is_written:
        git_apply(result.patch)
    assert not list(path.parent.glob("*"))


def test_a_workflow_that_starts_another_stays(ci, write):
    path = write(FILE, "name: Tests\n" + workflow("[{run: a}]"))
    write(".github/workflows/cd.yml", "on: {workflow_run: {workflows: [Tests]}}\njobs: {}")
    assert "starts .github" in ci.apply(Scenario().remove("test"), path).by_hand[0]["reason"]


def test_one_of_bitcoins_jobs_can_leave_pull_requests(ci, shared):
    scenario = Scenario().only_on("default_branch", step="MSan, depends")
    result = ci.apply(scenario, shared / "bitcoin-workflows/2025-09-23")
    assert "+  msan-depends:" in result.patch and not result.by_hand
