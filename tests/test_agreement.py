"""Every question gives one figure for one change and splitter, and one step for one name."""

import random

import pytest
import yaml
from pytest import approx

from explorer import Scenario

QUEUE = "gpu_1_queue"
STEP = "Unit Tests"
SPELLINGS = ["Unit Tests", "unit tests", "unit-tests", "UNIT_TESTS"]
SHARD = "$$BUILDKITE_PARALLEL_JOB"
FLAGS = {
    "hash": f"--shard-id={SHARD} --num-shards=$$BUILDKITE_PARALLEL_JOB_COUNT",
    "chunks": f"--splits $$BUILDKITE_PARALLEL_JOB_COUNT --group {SHARD}",
    "longest-first": f"--splits $$BUILDKITE_PARALLEL_JOB_COUNT --group {SHARD} "
    "--splitting-algorithm least_duration",
    "optimal": "--ci-plan plan.json",
    "none": "",
}


def job(build, seconds, **more):
    when = f"2026-03-{build:02}T06:00:00Z"
    row = {"pipeline": "ci", "build": build, "created_at": when, "step": STEP, "queue": QUEUE}
    return row | {"duration_seconds": seconds, "setup_seconds": 120, **more}


def add_history(ci, write, rng, timed):
    """Six noisy runs of one step. Its reports, if it has any, spell its name another way."""
    times = [rng.uniform(20, 200) for _ in range(30)]
    jobs = [job(build, 120 + sum(times) * rng.uniform(0.97, 1.03)) for build in range(1, 7)]
    ci.add(write("jobs.csv", jobs))
    if timed:
        tests = [
            {"test": f"tests/test_{number % 7}.py::test_{number}", "seconds": seconds}
            for number, seconds in enumerate(times)
        ]
        ci.add(write("tests.csv", tests), pipeline="ci", step=rng.choice(SPELLINGS[1:]), build=6)


def definition(write, folder, flags="", **fields):
    step = {"label": STEP, "commands": [f"pytest tests {flags}"], **fields}
    write(f"{folder}/.buildkite/jobs/tests.yaml", yaml.safe_dump({"steps": [step]}))
    config = yaml.safe_dump({"job_dirs": [".buildkite/jobs"]})
    return write(f"{folder}/.buildkite/ci_config.yaml", config).parent.parent


def figures(row):
    return row["wall_seconds"], row["machine_seconds"]


def by_shards(ci, name, shards, splitter):
    answer = ci.shards(name, queues=[QUEUE], shards=shards, splitter=splitter).to_dict()
    assert answer["step"] == STEP
    return answer["options"][0]


@pytest.mark.parametrize("seed", range(4))
def test_one_change_has_one_figure_in_every_question(ci, write, seed):
    rng, timed = random.Random(seed), seed % 2
    add_history(ci, write, rng, timed)
    before = definition(write, "before")

    def name():
        return rng.choice(SPELLINGS)

    for splitter, flags in FLAGS.items():
        shards = rng.randint(2, 6)
        expected = by_shards(ci, name(), shards, splitter)

        [row] = ci.whatif(Scenario().shard(name(), shards, splitter=splitter)).to_dict()["rows"]
        assert (row["step"], row["splitter"]) == (STEP, splitter)
        assert row["step_wall_after_seconds"] == approx(expected["wall_seconds"])

        after = definition(write, splitter, flags, parallelism=shards)
        [row] = ci.diff(before, after).to_dict()["rows"]
        assert (row["step"], row["splitter"]) == (STEP, splitter)
        assert figures(row["after"]) == approx(figures(expected))

        if timed and splitter != "none":
            plan = ci.plan(name(), shards=shards, splitter=splitter).to_dict()
            assert figures(plan) == approx(figures(expected))

    [row] = ci.optimize("25m").to_dict()["rows"]
    expected = by_shards(ci, name(), row["shards"], row["splitter"])
    assert row["step_wall_after_seconds"] == approx(expected["wall_seconds"])

    [enrolled] = ci.enroll(name()).to_dict()["rows"]
    expected = by_shards(ci, name(), enrolled["shards"], "vllm")
    for key in ("wall_seconds", "wall_low_seconds", "wall_high_seconds", "machine_seconds"):
        assert enrolled["after"][key] == approx(expected[key])
    [row] = ci.diff(before, definition(write, "auto", automatic_shard=True)).to_dict()["rows"]
    assert figures(row["after"]) == approx(figures(expected))


@pytest.mark.parametrize("seed", range(2))
def test_the_backtest_scores_what_shards_would_have_said(ci, write, seed):
    rng = random.Random(seed)
    add_history(ci, write, rng, timed=False)
    shards = rng.randint(2, 6)
    said = by_shards(ci, STEP, shards, None)["wall_seconds"]

    later = [job(7, 1000, shard=shard, shards=shards) for shard in range(1, shards + 1)]
    ci.add(write("later.csv", later))
    [row] = [row for row in ci.backtest().to_dict()["rows"] if row["kind"] == "shard_change"]
    assert row["median_error"] == approx(abs(said - 1000) / 1000)
