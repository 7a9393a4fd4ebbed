"""Which jobs a workflow has, what GitHub calls them, and when they run."""

import itertools
import json
import random
import subprocess
import sys

import pytest

import explorer
from explorer import ExplorerError


def matrix_job(matrix, more=""):
    return f"t: {{runs-on: ubuntu-latest, strategy: {{matrix: {matrix}}}{more}}}"


@pytest.mark.parametrize(
    ("matrix", "names"),
    [
        ("{os: [a, b], py: [3.10, '3.10']}", ["a, 3.1", "a, 3.10", "b, 3.1", "b, 3.10"]),
        ("{x: [no, true, '', null], y: [k]}", ["no, k", "true, k", "k"]),
        ("{x: [{name: a, flags: [b, c]}]}", ["a, b, c"]),
        ("{include: [{os: a}, {os: b, cov: true}]}", ["a", "b, true"]),
        (
            "{os: [a, b], py: [8, 9], exclude: [{os: B, py: '8'}],"
            " include: [{os: a, cov: true}, {cov: false, os: c}, {py: 8, os: b}]}",
            ["a, 8", "a, 9", "b, 9", "c, false", "8, b"],
        ),
        ("{x: [{a: p, b: q}, {a: r, b: q}], exclude: [{x: {a: p}}]}", ["r, q"]),
    ],
)
def test_cells_are_named_as_github_names_them(workflow, listed, matrix, names):
    assert list(listed(workflow(matrix_job(matrix)))) == [f"t ({name})" for name in names]


def test_a_matrix_is_its_product_less_what_is_excluded(workflow, listed):
    rng = random.Random(1)
    for _ in range(10):
        axes = {name: [f"{name}{i}x" for i in range(rng.randint(2, 4))] for name in "abc"}
        gone = {name: rng.choice(axes[name]) for name in rng.sample("abc", rng.randint(1, 3))}
        cells = (c for c in itertools.product(*axes.values()) if not set(gone.values()) <= set(c))
        found = listed(workflow(matrix_job(json.dumps(axes | {"exclude": [gone]}))))
        assert list(found) == [f"t ({', '.join(cell)})" for cell in cells]


def test_only_a_name_that_does_not_use_the_matrix_gets_its_values(workflow, listed):
    matrix = "{os: [a], include: [{extra: e}]}"
    assert list(listed(workflow(matrix_job(matrix, ", name: Test")))) == ["Test (a)"]
    named = workflow(matrix_job(matrix, ", name: '${{ matrix.os }} with ${{ matrix.extra }}'"))
    assert list(listed(named)) == ["a with e"]
    assert list(listed(workflow(matrix_job("{v: [" + "x" * 120 + "]}")))) == [f"t ({'x' * 94}..."]


@pytest.mark.parametrize(
    ("runs_on", "queue"),
    [
        ("[self-hosted, X64, linux]", "linux,self-hosted,x64"),
        ("{group: big, labels: gpu}", "gpu"),
        ("{group: organization/Big}", "big"),
        ("'runs-on=${{ github.run_id }}/cpu=8'", "runs-on=*/cpu=8"),
        ("\"${{ github.repository == 'a/b' && 'big' || 'small' }}\"", "big"),
        ("\"${{ github.event_name == 'push' && 'big' || 'small' }}\"", "small"),
    ],
)
def test_a_runner_is_the_queue_that_a_history_has(workflow, listed, runs_on, queue):
    assert listed(workflow(f"t: {{runs-on: {runs_on}}}"))["t"]["queue"] == queue


def test_a_runner_may_depend_on_the_event(workflow, listed):
    file = workflow("""t: {runs-on: "${{ github.event_name == 'push' && 'big' || 'small' }}"}""")
    assert listed(file, event="push")["t"]["queue"] == "big"


def test_a_shard_axis_is_shards(workflow, listed):
    found = listed(workflow(matrix_job("{os: [a, b], shard: [1, 2, 3]}")))
    assert {label: row["shards"] for label, row in found.items()} == {"t (a)": 3, "t (b)": 3}
    assert found["t (a)"]["jobs"] == ["t (a, 1)", "t (a, 2)", "t (a, 3)"]


@pytest.mark.parametrize(
    ("on", "trigger", "runs"),
    [
        ("{push: {branches: [main]}}", {}, True),
        ("{push: {branches: [main]}}", {"event": "pull_request"}, False),
        ("{push: {branches: [main, 'release/**']}}", {"branch": "release/1/a"}, True),
        ("{push: {branches-ignore: [wip]}}", {"branch": "wip"}, False),
        ("{push: {tags: ['v*']}}", {"event": "push"}, False),
        ("{push: {tags: ['v*'], paths: [a]}}", {"branch": "refs/tags/v2", "changed": "b"}, True),
        ("{push: {branches: [develop]}}", {"event": "push"}, True),
        ("{pull_request: {branches: [main]}}", {"event": "pull_request", "branch": "x"}, False),
        ("{pull_request: {paths: ['src/**']}}", {"changed": ["a.md", "src/a"]}, True),
        ("{pull_request: {paths: ['src/**']}}", {"changed": "a.md"}, False),
        ("{pull_request: {paths-ignore: ['**.md']}}", {"changed": "docs/a.md"}, False),
        ("{pull_request: {paths-ignore: ['**.md']}}", {"changed": ["a.md", "a.py"]}, True),
        ("{pull_request: {types: [closed]}}", {"event": "pull_request"}, False),
        ("{pull_request: {types: [closed]}}", {"event": "pull_request:closed"}, True),
        ("pull_request_target", {"event": "pull_request"}, True),
        ("{schedule: [{cron: '0 0 * * *'}]}", {"nightly": True}, True),
        ("merge_group", {"event": "release"}, False),
    ],
)
def test_filters_decide_and_every_job_is_still_listed(workflow, listed, on, trigger, runs):
    assert listed(workflow("t: {runs-on: a}", on), **trigger)["t"]["runs"] is runs


def test_a_skip_passes_down_the_whole_chain(workflow, started):
    file = workflow("""
        a: {runs-on: x, if: github.event_name == 'push'}
        b: {runs-on: x, needs: A}
        c: {runs-on: x, needs: b, if: always()}
        d: {runs-on: x, needs: c}
        e: {runs-on: x, needs: c, if: "${{ !cancelled() && needs.c.result == 'success' }}"}
        f: {runs-on: x, needs: a, if: failure()}""")
    assert started(file, event="pull_request") == ["c", "e"]
    assert started(file, event="push") == ["a", "b", "c", "d", "e"]


def test_what_only_a_run_can_tell_never_refuses_the_file(workflow, listed):
    found = listed(
        workflow("""
        plan: {runs-on: '${{ vars.RUNNER }}'}
        a: {runs-on: x, needs: plan, if: needs.plan.outputs.go == 'true'}
        b: {runs-on: x, needs: a}
        c: {runs-on: x, needs: plan, strategy: {matrix: '${{ fromJSON(needs.plan.outputs.m) }}'}}
        d: {uses: other/repository/.github/workflows/d.yml@v1}""")
    )
    assert [row["is_certain"] for row in found.values()] == [True, False, False, True, True]
    assert all(row["runs"] for row in found.values())
    assert "cannot tell" in found["a"]["reason"]


def test_a_called_workflow_gets_its_callers_name_inputs_and_needs(workflows, listed):
    top = workflows(
        ci="""
            on: [push, pull_request]
            jobs:
              call:
                strategy: {matrix: {os: [a, b]}}
                uses: ./.github/workflows/inner.yml
                with: {runner: '${{ matrix.os }}', slow: "${{ github.event_name == 'push' }}"}""",
        inner="""
            on: {workflow_call: {inputs: {runner: {}, slow: {}, versions: {default: '[8, 9]'}}}}
            jobs:
              unit:
                runs-on: ${{ inputs.runner }}
                strategy: {matrix: {v: '${{ fromJSON(inputs.versions) }}'}}
              slow: {runs-on: x, if: inputs.slow}""",
    )
    found = {label: (row["queue"], row["runs"]) for label, row in listed(top).items()}
    assert len(found) == 6
    assert found["call (b) / unit (9)"] == ("b", True)
    assert found["call (a) / slow"] == ("x", False)
    assert listed(top, event="push")["call (a) / slow"]["runs"]


def test_a_matrixs_name_or_a_pattern_names_its_cells(workflows, started):
    top = workflows(
        ci="on: push\njobs:\n  l: {runs-on: x}\n  " + matrix_job("{os: [a, b], v: [8]}")
    )
    assert started(top, only="t") == ["t (a, 8)", "t (b, 8)"]
    assert started(top, only="t (b, *)") == ["t (b, 8)"]


def chain(levels):
    files = {
        f"w{n}": f"on: workflow_call\njobs: {{j: {{uses: ./.github/workflows/w{n + 1}.yml}}}}"
        for n in range(1, levels)
    }
    return files | {f"w{levels}": "on: workflow_call\njobs: {j: {runs-on: x}}"}


def test_past_githubs_limits_the_message_names_the_limit(workflow, workflows, listed):
    values = [f"v{n}x" for n in range(16)]
    assert len(listed(workflow(matrix_job({"a": values, "b": values})))) == 256
    with pytest.raises(ExplorerError, match=r"line 4: a matrix of 272 jobs.*limit is 256"):
        listed(workflow(matrix_job({"a": values, "b": [*values, "w"]})))
    with pytest.raises(ExplorerError, match="limit is 256"):
        listed(workflow(matrix_job(dict.fromkeys("abcdefghijkl", values))))
    assert list(listed(workflows(**chain(10)))) == [" / ".join("j" * 10)]
    with pytest.raises(ExplorerError, match="limit of 10 levels"):
        listed(workflows(**chain(11)))
    with pytest.raises(ExplorerError, match="limit of 10 levels"):
        listed(workflow("j: {uses: ./.github/workflows/ci.yml}"))


@pytest.mark.parametrize(
    ("jobs", "message"),
    [
        ("t: {runs-on: a, needs: tt}", '"t" needs "tt", which is no job'),
        ("t: {runs-on: a, needs: t}", "a dependency cycle"),
        ("t: {steps: []}", "needs runs-on"),
        ("t: {runs-on: a, steps: [echo]}", "steps must be a list of mappings"),
        (matrix_job("{os: []}"), "at least one value"),
        (matrix_job("{os: [a], exclude: [{oss: a}]}"), 'exclude names "oss"'),
    ],
)
def test_a_mistake_names_its_file_and_line(workflow, listed, jobs, message):
    with pytest.raises(ExplorerError, match=rf"ci.yml, line 4: .*{message}"):
        listed(workflow(jobs))


def test_a_repository_that_also_has_buildkite_is_read_as_before(workflows, listed):
    top = workflows(ci="on: push\njobs: {t: {runs-on: x}}")
    (top / ".buildkite").mkdir()
    (top / ".buildkite/pipeline.yml").write_text("steps: [{label: b, command: make}]")
    assert list(listed(top)) == ["b"]
    assert list(listed(top / ".github/workflows")) == list(listed(top / ".github")) == ["t"]


def test_paths_are_shown_as_their_patterns(workflows):
    top = workflows(
        web="on: {pull_request: {paths: ['web/**']}}\njobs: {a: {runs-on: x}, b: {runs-on: x}}",
        ci="on: {pull_request: {paths-ignore: ['**.md']}}\njobs: {c: {runs-on: x}}",
    )
    found = explorer.open().paths(top).to_dict()
    assert [(row["path"], row["steps"]) for row in found["rows"]] == [("web/**", 2)]
    assert found["ignored"] == ["**.md"]


@pytest.mark.slow
def test_the_grammar_library_is_loaded_only_for_a_workflow():
    code = (
        "import sys; from explorer.providers.reading import read; read('demo:before');"
        "sys.exit('lark' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_the_count_of_shards_may_depend_on_the_event(workflow):
    shards = """"${{ fromJSON(github.event_name == 'push' && '[1, 2, 3]' || '[1, 2]') }}" """
    file = workflow(matrix_job("{shard: " + shards + "}"))
    for event, count in (("pull_request", 2), ("push", 3)):
        rows = explorer.open().steps(file, event=event).to_dict()["steps"]
        assert [row["shards"] for row in rows if row["runs"]] == [count]
