import functools
import json

import pytest
import yaml
from pytest import approx

import explorer
from explorer.definitions.runner_calls import runner_calls
from explorer.definitions.shell import WorkingDir, calls
from explorer.definitions.trees import Folder

INDEX, COUNT = "$$BUILDKITE_PARALLEL_JOB", "$$BUILDKITE_PARALLEL_JOB_COUNT"
FROM_ONE = "$$((BUILDKITE_PARALLEL_JOB + 1))"
HASHED = f"pytest --shard-id={INDEX} --num-shards={COUNT}"


@pytest.fixture
def pipeline(write):
    """pipeline(3, "pytest"): a Buildkite pipeline whose step A runs as so many jobs."""
    written = []

    def pipeline(jobs, *commands, **more):
        step = {"label": "A", "parallelism": jobs, "commands": list(commands), **more}
        text = yaml.safe_dump({"agents": {"queue": "gpu_1_queue"}, "steps": [step]})
        written.append(write(f"{len(written)}.yml", text))
        return written[-1]

    return pipeline


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    """ran((900,), (500, 500)): a store, only to read, with a build for each run of A's shards."""

    @functools.cache
    def ran(*builds, tests=()):
        folder = tmp_path_factory.mktemp("ran")
        jobs = [
            f"{build},A,gpu_1_queue,100,{shard},{len(shards)},{seconds}"
            for build, shards in enumerate(builds, 1)
            for shard, seconds in enumerate(shards, 1)
        ]
        header = "build,step,queue,setup_seconds,shard,shards,duration_seconds"
        (folder / "jobs.csv").write_text("\n".join([header, *jobs]))
        ci = explorer.open(folder / "store.duckdb")
        ci.add(folder / "jobs.csv", pipeline="ci")
        if tests:
            (folder / "tests.csv").write_text("\n".join(["test,seconds", *tests]))
            ci.add(folder / "tests.csv", pipeline="ci", step="A", build="3", queue="gpu_1_queue")
        return ci

    return ran


@pytest.mark.parametrize(
    ("command", "splitter", "unit"),
    [
        (HASHED, "hash", "test"),
        (f"python -m pytest --splits 3 --group {FROM_ONE}", "chunks", "test"),
        (
            f"uv run pytest --splits=3 --group={FROM_ONE} --splitting-algorithm least_duration",
            "longest-first",
            "test",
        ),
        ("pytest --ci-plan plan.json", "optimal", "test"),
        (f"npx jest --shard={FROM_ONE}/{COUNT}", "hash", "file"),
        (f"pnpm exec vitest run --shard {FROM_ONE}/3", "hash", "file"),
        (f"npm test -- --shard={FROM_ONE}/3", "hash", "file"),
        (f"npx playwright test --shard={FROM_ONE}/3", "contiguous", "file"),
        (f"npx playwright test --fully-parallel --shard={FROM_ONE}/3", "contiguous", "test"),
        (f"cargo nextest run --partition hash:{FROM_ONE}/3", "hash", "test"),
        (f"cargo nextest run --partition count:{FROM_ONE}/3", "round-robin", "test"),
        (f'bash run.sh "cd a && {HASHED}"', "hash", "test"),
        (f'export PYTEST_ADDOPTS="--shard-id={INDEX} --num-shards=3"; pytest', "hash", "test"),
        (f'cargo nextest run --partition "slice:{FROM_ONE}/3"', "round-robin", "test"),
        (
            f"npx playwright test --shard={FROM_ONE}/3; npx playwright merge-reports",
            "contiguous",
            "file",
        ),
        ("pytest -n $$CORES tests", "none", None),
        ("docker pull image:latest && docker run image pytest", "none", None),
        (f"export SHARD={INDEX}; pytest", "unknown", None),  # a conftest.py may read it
        ("npm ci && npx jest", "none", None),
        ("./prepare.sh && go test ./...", "none", None),
        (f"echo {INDEX}; pytest --junitxml=report-{INDEX}.xml", "none", None),
        ("pytest --shard-id=0 --num-shards=3", "none", None),  # every job runs the first shard
        ("./run-tests.sh", "unknown", None),
        ("make test", "unknown", None),
        ("npm test", "unknown", None),
        (f"pytest tests/part{INDEX}", "unknown", None),
        ("pytest $$(./pick.py)", "unknown", None),
        (f"if [ {INDEX} = 0 ]; then pytest a; else pytest b; fi", "unknown", None),
    ],
)
def test_the_command_tells_the_splitter(ci, pipeline, command, splitter, unit):
    found = ci.diff(pipeline(1, command), pipeline(3, command)).to_dict()
    assert (found["rows"][0]["splitter"], found["rows"][0]["unit"]) == (splitter, unit)
    assert bool(found["split_problems"]) == (splitter in ("none", "unknown"))


def test_flags_in_the_environment_count(ci, pipeline):
    new = pipeline(3, "pytest", env={"PYTEST_ADDOPTS": HASHED.removeprefix("pytest ")})
    assert ci.diff(pipeline(1, "pytest"), new).to_dict()["rows"][0]["split_by"] == "pytest-shard"


def test_with_nothing_that_splits_each_job_runs_everything(cli, record, pipeline):
    record(A=41 * 60)
    run = cli("diff", pipeline(1, "pytest"), pipeline(3, "pytest"), "--fail-on-doubt", "--json")
    found = json.loads(run.out)
    after = found["after"]
    assert (after["wall_seconds"], after["machine_seconds"]) == approx((41 * 60, 123 * 60))
    assert found["rows"][0]["after"]["basis"] == "estimated"
    assert "nothing splits its tests" in found["warnings"][0]
    assert run.code == 1


def test_a_real_split_repeats_only_the_setup(cli, record, pipeline):
    record(A=2460)
    run = cli("diff", pipeline(1, "pytest"), pipeline(3, HASHED), "--fail-on-doubt", "--json")
    assert (run.json["after"]["machine_seconds"], run.code) == (approx(2460 + 2 * 100), 0)


@pytest.mark.parametrize(
    ("commands", "problem"),
    [
        (["./run-tests.sh"], "cannot_tell"),
        ([HASHED, "pytest smoke"], "partly_split"),
        ([f"pytest --shard-id={INDEX} --num-shards=4"], "wrong_total"),
    ],
)
def test_a_split_that_may_not_hold_is_assumed_and_said(ran, pipeline, commands, problem):
    ci = ran(*[(900,)] * 3)
    found = ci.diff(pipeline(1, *commands), pipeline(3, *commands)).to_dict()
    assert found["split_problems"] == [{"key": "a", "problem": problem}]
    assert found["rows"][0]["after"]["basis"] == "assumed" and found["warnings"]


@pytest.mark.parametrize(
    ("builds", "is_known"),
    [
        ([(900,), (500, 500)], True),
        ([(700, 300)] * 3, True),
        ([(900,), (900, 900)], False),
        ([(500, 500)] * 3, False),
    ],
)
def test_history_can_show_that_a_script_splits(ran, pipeline, builds, is_known):
    ci = ran(*builds)
    found = ci.diff(pipeline(2, "./test.sh"), pipeline(4, "./test.sh")).to_dict()
    assert bool(found["split_problems"]) != is_known


@pytest.mark.parametrize(
    ("jobs", "command", "seconds"), [(4, "pytest", 3600), (1, "pytest", 900), (2, HASHED, 1000)]
)
def test_jobs_that_each_ran_everything_hold_the_work_once(ran, pipeline, jobs, command, seconds):
    ci = ran(*[(900, 900)] * 3)
    found = ci.diff(pipeline(2, "pytest"), pipeline(jobs, command)).to_dict()
    assert found["before"]["machine_seconds"] == approx(1800)
    assert found["after"]["machine_seconds"] == approx(seconds)


def test_taking_the_flags_away_makes_each_job_run_everything(ran, pipeline):
    ci = ran(*[(700, 300)] * 3)
    found = ci.diff(pipeline(2, HASHED), pipeline(2, "pytest")).to_dict()
    assert found["after"]["machine_seconds"] == approx(2 * 900)
    assert found["split_problems"] == [{"key": "a", "problem": "not_split"}]


@pytest.mark.parametrize(
    ("flags", "splitter"),
    [
        (f"--shard-id={INDEX} --num-shards=4", "hash"),
        (f"--splits 4 --group {FROM_ONE}", "chunks"),
        ("--ci-plan=plan.json", "optimal"),
    ],
)
def test_diff_gives_what_shards_gives_for_that_splitter(ran, pipeline, flags, splitter):
    ci = ran(*[(1000,)] * 3, tests=tuple(f"f{n}.py::t,{20 * n}" for n in range(1, 10)))
    [row] = ci.diff(pipeline(1, "pytest"), pipeline(4, f"pytest {flags}")).to_dict()["rows"]
    options = ci.shards("A", shards=4, splitter=splitter).to_dict()["options"]
    [chosen] = [each for each in options if each["shards"] == 4]
    for key in ("wall_seconds", "wall_high_seconds", "machine_seconds", "cost_usd"):
        assert row["after"][key] == approx(chosen[key])


def test_one_command_in_two_folders_has_each_folder(tmp_path):
    found = runner_calls("cd a && pytest; cd ../b && pytest", WorkingDir(), Folder(tmp_path))
    assert [each.call.folder.path for each in found] == ["a", "b"]


def test_a_lone_quote_in_braces_only_makes_the_command_unreadable():
    [[call]] = calls(("pytest ${{ it's }}",), WorkingDir())
    assert not call.is_read
