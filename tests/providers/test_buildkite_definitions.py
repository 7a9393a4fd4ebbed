"""Buildkite's rules for a pipeline file, and those of vLLM's generator."""

import pytest
import yaml

from explorer import ExplorerError
from explorer.definitions.changes import DefinitionDiff
from explorer.definitions.coverage import losses
from explorer.definitions.trigger import Trigger
from explorer.providers.reading import read


@pytest.fixture
def pipeline(write):
    return lambda text, name="pipeline.yml": read(write(name, text))


def one_step(**fields):
    return yaml.safe_dump({"steps": [{"key": "t", "command": "pytest", **fields}]})


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({}, {"retry": {"automatic": True}}),
        (
            {"plugins": [{"docker#v5": {"image": "a"}}]},
            {"plugins": [{"docker#v5": {"image": "b"}}]},
        ),
        ({"soft_fail": [{"exit_status": 1}]}, {"soft_fail": [{"exit_status": 2}]}),
        ({"agents": {"os": "linux"}}, {"agents": {"os": "mac"}}),
        ({}, {"allow_dependency_failure": True}),
        ({}, {"cancel_on_build_failing": True}),
        ({"image": "a"}, {"image": "b"}),
        (
            {"concurrency": 1, "concurrency_group": "a"},
            {"concurrency": 1, "concurrency_group": "b"},
        ),
        ({}, {"a_field_of_next_year": 1}),
    ],
)
def test_any_field_that_bears_on_a_run_is_a_change(pipeline, old, new):
    changes = DefinitionDiff(
        pipeline(one_step(**old), "a.yml"), pipeline(one_step(**new), "b.yml")
    ).changes
    assert [(change.kind, change.step.key) for change in changes] == [("changed", "t")]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"agents": {"queue": "gpu"}}, {"agent_query_rules": ["queue=gpu"]}),
        ({"timeout_in_minutes": 5}, {"timeout": 5}),
        ({}, {"cancel_on_build_failing": False, "notify": [{"slack": "#ci"}]}),
    ],
)
def test_an_alias_or_a_default_is_no_change(pipeline, old, new):
    sides = pipeline(one_step(**old), "a.yml"), pipeline(one_step(**new), "b.yml")
    assert not DefinitionDiff(*sides).changes


def test_a_wait_that_lets_failures_pass_changes_the_steps_after_it(pipeline):
    text = "steps: [{key: a}, {wait: ~, continue_on_failure: %s}, {key: b}]"
    changes = DefinitionDiff(
        pipeline(text % "false", "a.yml"), pipeline(text % "true", "b.yml")
    ).changes
    assert [change.step.key for change in changes] == ["b"]


@pytest.mark.parametrize(
    "plugin",
    [
        "docker-compose#v5: {run: app, command: [pytest, %s]}",
        "docker#v5: {image: a, command: [sh, -c, 'pytest %s']}",
        "docker#v5: {image: a, entrypoint: pytest, command: [%s]}",
        "kubernetes: {podSpec: {containers: [{command: [pytest], args: [%s]}]}}",
        "org/runner#v1: {command: 'pytest %s'}",
    ],
)
def test_a_test_that_a_plugin_stops_running_is_lost(pipeline, plugin):
    text = "steps:\n- key: t\n  plugins:\n  - " + plugin
    old, new = pipeline(text % "tests/api", "a.yml"), pipeline(text % "tests/unit", "b.yml")
    assert [(loss.verdict, loss.target) for loss in losses(DefinitionDiff(old, new))] == [
        ("lost", "tests/api")
    ]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("$A ${A}x $AB", "ab abx $AB"),
        ("${N:-4} ${N-5} ${A:-x} ${E:-x} ${E-x}.", "4 5 ab x ."),
        ("${N:-${M:-$A}} ${A:1} ${A:0:1} ${A: -1}", "ab b a b"),
        ("$B", "ab/c"),
        ("$$A \\$A $${N:-4} $(pwd)", "$$A \\$A $${N:-4} $(pwd)"),
        ("${BUILDKITE_BRANCH:-main} ${X?needed}", "${BUILDKITE_BRANCH:-main} ${X?needed}"),
    ],
)
def test_variables_are_substituted_as_at_upload(pipeline, written, meant):
    env = {"A": "ab", "B": "$A/c", "E": ""}
    text = yaml.safe_dump({"env": env, "steps": [{"key": "t", "command": f"echo {written}"}]})
    assert pipeline(text).jobs["t"].commands == (f"echo {meant}",)


def test_a_number_or_a_queue_may_be_a_variable(pipeline):
    fields = {"parallelism": "${N:-4}", "agents": {"queue": "$Q"}, "timeout_in_minutes": "$T"}
    definition = pipeline("env: {Q: gpu}\n" + one_step(**fields))
    step = definition.jobs["t"]
    assert (step.shards, step.queue, step.timeout_seconds) == (4, "gpu", None)
    assert "cannot tell timeout_in_minutes from $T" in definition.warnings[0]


def test_variables_that_double_each_other_are_refused(pipeline):
    env = "".join(f"  V{n + 1}: $V{n}$V{n}\n" for n in range(60))
    with pytest.raises(ExplorerError, match="past the limit"):
        pipeline(f"env:\n  V0: x\n{env}steps: []")


def test_a_shard_number_that_the_upload_would_blank_is_warned_of(pipeline):
    [warning] = pipeline(one_step(command="run $BUILDKITE_PARALLEL_JOB")).warnings
    assert "Write $$BUILDKITE_PARALLEL_JOB" in warning
    assert not pipeline(one_step(command="run $$BUILDKITE_PARALLEL_JOB")).warnings


def test_a_file_that_a_job_uploads_may_need_a_key_from_elsewhere(pipeline):
    definition = pipeline(one_step(depends_on="bundle"), "browser.yml")
    assert definition.jobs["t"].needs == ()
    assert '"bundle"' in definition.warnings[0]


def test_the_steps_of_an_uploaded_file_follow_the_step_that_uploads_them(pipeline, write):
    write(".buildkite/more.yml", one_step(depends_on="bundle"))
    definition = pipeline(
        "steps:\n- {key: bundle}\n"
        "- {key: up, command: buildkite-agent pipeline upload .buildkite/more.yml}\n"
        "- {key: last, depends_on: up}\n"
        "- {key: made, command: ./make.sh | buildkite-agent pipeline upload}",
        ".buildkite/pipeline.yml",
    )
    needs = {key: set(step.needs) for key, step in definition.jobs.items()}
    assert (needs["t"], needs["last"]) == ({"up", "bundle"}, {"up", "t"})
    assert ['"./make.sh' in warning for warning in definition.warnings] == [True]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"matrix": ["a"], "parallelism": 2}, "no parallelism with a matrix"),
        ({"matrix": {"setup": {"a": list(range(17)), "b": [1, 2, 3]}}}, "from 1 to 50 jobs"),
    ],
)
def test_a_matrix_that_buildkite_refuses_is_refused(pipeline, fields, cause):
    with pytest.raises(ExplorerError, match=rf"line \d+: .*{cause}"):
        pipeline(one_step(**fields))


@pytest.mark.parametrize(
    ("expression", "runs"),
    [
        ('(build.branch == "main" || build.tag != null) && true', False),
        ('!(build.branch == "main") && build.pull_request.id != null', True),
        ('build.env("A") == "(" && false', False),
        ("build.message =~ /a||(b)/ || true", True),
        ('// never\nbuild.source == "schedule"', False),
        ("build.message =~ /skip/", None),
        ("(true", None),
    ],
)
def test_a_condition_is_true_false_or_unknown(pipeline, expression, runs):
    [condition] = pipeline(one_step(**{"if": expression})).jobs["t"].conditions
    assert condition.holds(Trigger()) is runs


def test_a_block_that_may_not_apply_does_not_stop_the_steps_after_it(pipeline):
    definition = pipeline("steps: [{block: Go, if: build.message =~ /hold/}, {key: t}]")
    verdict = definition.select(Trigger())["t"]
    assert verdict.runs and "cannot tell" in verdict.reason


def test_if_changed_holds_at_night_too(pipeline):
    definition = pipeline(one_step(if_changed="src/**"))
    assert not definition.select(Trigger(("docs/a.md",), nightly=True))["t"].runs
    assert definition.select(Trigger(("src/a.py",), nightly=True))["t"].runs
    assert "cannot tell" in definition.select(Trigger(nightly=True))["t"].reason


def test_vllms_generator_knows_its_documentation_build_and_its_amd_script(write):
    steps = [
        {"label": "Documentation Build", "key": "docs"},
        {"label": "A", "mirror": {"amd": {"device": "mi300_1", "dind": False}}},
        {"label": "B", "mirror": {"amd": {"device": "mi300_1"}}},
        {"label": "C", "device": "mi325_2", "dind": False},
        {"label": "D", "device": "mi325_2", "dind": False, "optional": True},
    ]
    write(".buildkite/jobs/a.yaml", yaml.safe_dump({"steps": steps}))
    definition = read(write(".buildkite/ci_config.yaml", "job_dirs: [.buildkite/jobs]"))
    assert definition.jobs["docs"].queue == "small_cpu_queue_premerge"
    verdicts = definition.select(Trigger((".buildkite/scripts/hardware_ci/run-amd-test.sh",)))
    assert {key for key, verdict in verdicts.items() if verdict.runs} == {"amd-a", "c"}


def test_a_concurrency_group_runs_its_jobs_in_turn(ci, write):
    jobs = [
        {"build": 1, "step": name, "queue": "default", "duration_seconds": 600} for name in "ab"
    ]
    ci.add(write("jobs.csv", jobs), pipeline="ci")
    text = "steps:\n- {label: a, concurrency: 1, concurrency_group: x}\n"
    text += "- {label: b, concurrency: 1, concurrency_group: %s}"
    apart, together = (ci.steps(write("p.yml", text % group)).to_dict() for group in "yx")
    assert together["wall_seconds"] == pytest.approx(2 * apart["wall_seconds"], rel=0.15)
