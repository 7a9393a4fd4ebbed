import pytest

from explorer import ExplorerError

AMD = {"amd": {"device": "mi300_1"}}


@pytest.fixture
def top(define, step):
    return define(
        step("A", source_file_dependencies=["src/", "!src/b"], mirror=AMD),
        step("B", source_file_dependencies=["src/b"]),
        step("Slow", source_file_dependencies=["src"], optional=True, mirror=AMD),
        step("After", source_file_dependencies=["src/b"], depends_on=["a"]),
        run_all_exclude_patterns=["csrc/cpu/"],
    )


@pytest.mark.parametrize(
    ("trigger", "keys"),
    [
        ({}, ""),
        ({"changed": "src/x.py"}, "a amd-a"),
        ({"changed": "./src\\x.py"}, "a amd-a"),
        ({"changed": "src/b/x.py"}, "b"),
        ({"changed": "src/big.py"}, "a amd-a"),
        ({"changed": "src/x.py\nsrc/b/x.py"}, "a amd-a b after"),
        ({"changed": "csrc/x.cu"}, "a amd-a b after"),
        ({"changed": "csrc/cpu/x.cpp"}, ""),
        ({"changed": "lib/csrc/x.cu"}, ""),
        ({"changed": ".buildkite/jobs/tests.yaml"}, "a amd-a b after"),
        ({"changed": "docker/Dockerfile.rocm_base"}, "amd-a amd-slow"),
        ({"changed": ["README.md", "src/b/x.py"]}, "b"),
        ({"nightly": True}, "a amd-a b slow amd-slow after"),
        ({"only": "After", "nightly": True}, "a after"),
        ({"only": "slow"}, "slow"),
    ],
)
def test_the_first_rule_that_applies_decides(running, top, trigger, keys):
    assert running(top, **trigger) == {"image-build", *keys.split()}


def test_a_change_to_docs_alone_skips_ci(running, top):
    assert running(top, changed=["docs/a.png", "src/README.md", "mkdocs.yaml"]) == set()


def test_each_step_says_why(rows, top):
    found = {key: row["reason"] for key, row in rows(top, changed="src/b/x.py").items()}
    assert found["b"] == "src/b/x.py changed"
    assert found["after"] == "waits for a, which is blocked"
    assert "optional" in found["slow"]


def test_an_unknown_key_lists_the_nearest(running, top):
    with pytest.raises(ExplorerError, match='Did you mean "after"'):
        running(top, only="aftr")


PLAIN = """
agents: {queue: small}
steps:
  - {label: Build, key: build, command: make}
  - wait
  - group: Tests
    key: tests
    steps:
      - label: "Py {{matrix.py}} {{matrix.os}}"
        key: py
        agents: {queue: "{{matrix.os}}"}
        matrix:
          setup: {py: [3.10, 3.11], os: [linux, mac]}
          adjustments:
            - {with: {py: 3.10, os: mac}, skip: true}
            - {with: {py: 3.12, os: linux}}
      - {label: Go, if_changed: "{**.go,go.mod}"}
      - {label: Old, skip: broken}
  - {label: Night, if: build.source == "schedule" && build.branch == "main", depends_on: tests}
  - {label: Main, branches: "main release/*"}
  - block: Release?
  - {label: Deploy}
  - {label: Free, depends_on: ~}
"""
MATRIX = {"py[3.10,linux]", "py[3.11,linux]", "py[3.11,mac]", "py[3.12,linux]"}


def test_a_matrix_is_a_step_for_each_combination(rows, write):
    found = rows(write(".buildkite/pipeline.yml", PLAIN).parent.parent)
    assert {key for key in found if key.startswith("py")} == MATRIX
    mac = found["py[3.11,mac]"]
    assert (mac["label"], mac["queue"], mac["shards"]) == ("Py 3.11 mac", "mac", 1)
    assert found["build"]["queue"] == "small"


@pytest.mark.parametrize(
    ("trigger", "keys"),
    [
        ({"changed": "a.py"}, "free"),
        ({"changed": "cmd/a.go"}, "free go"),
        ({"changed": "a.py", "branch": "release/1"}, "free main"),
        ({"nightly": True}, "free go night main"),
        ({"only": "py"}, ""),
    ],
)
def test_plain_buildkite_follows_its_blocks_and_conditions(running, write, trigger, keys):
    assert running(write("pipeline.yml", PLAIN), **trigger) == {"build", *MATRIX, *keys.split()}


def test_a_condition_that_is_not_understood_is_said_to_be_so(rows, write):
    [row] = rows(write("p.yml", 'steps: [{label: A, if: build.env("X") == "1"}]')).values()
    assert row["runs"] and "cannot tell" in row["reason"]


def test_steps_with_one_label_and_no_key_are_told_apart(rows, write):
    text = "steps: [{label: A}, {label: A}, {label: B, key: a-2}]"
    assert list(rows(write("p.yml", text))) == ["a", "a-3", "a-2"]
