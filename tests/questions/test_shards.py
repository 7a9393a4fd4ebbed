from statistics import median

import pytest

from explorer.core.changes import StepChange
from explorer.model.step.history import History
from explorer.model.step.model import Model
from explorer.model.step.predictor import Predictor
from explorer.synthetic.truth import truth
from tests.ui.driving import headline

POOLING = "Multi-Modal Models (Extended Pooling)"


def test_setup_repeats_in_every_shard(ci, write):
    ci.add(write("jobs.csv", "step,duration_seconds\na,2700\n"))
    [option] = ci.shards("a", shards=3, setup=450, splitter="even").to_dict()["options"]
    assert (option["wall_seconds"], option["machine_seconds"]) == pytest.approx((1200, 3600))


def test_retries_count_as_machine_time_and_never_as_a_profile(ci, write):
    attempts = "1,a,1,failed,600\n1,a,2,failed,480\n1,a,3,passed,500\n"
    ci.add(write("jobs.csv", "build,step,attempt,state,duration_seconds\n" + attempts))
    assert ci.summary().to_dict()["machine_seconds"] == 1580
    assert ci.shards("a").to_dict()["today"]["machine_seconds"] == 500


def test_a_run_with_a_shard_missing_is_no_profile(ci, write):
    text = "build,step,shard,shards,duration_seconds\n1,a,1,2,100\n1,a,2,2,80\n2,a,1,2,999\n"
    ci.add(write("jobs.csv", text))
    assert ci.shards("a").to_dict()["today"]["machine_seconds"] == 180


def test_a_step_older_than_the_recent_builds_is_still_found(ci, write):
    jobs = [
        {"build": n, "step": "new" if n else "old", "duration_seconds": 100} for n in range(600)
    ]
    ci.add(write("jobs.csv", jobs))
    assert ci.shards("old").to_dict()["today"]["wall_seconds"] == 100


@pytest.fixture(scope="module")
def stopped(read_only):
    """Each step passed ten times in 10 min, and then ran as listed."""
    later = {
        "hangs": [("timed_out", 1800, "main")] * 10,
        "hangs on GitHub": [("canceled", 1800, "main")] * 3,
        "broken": [("failed", 300, branch) for branch in "abc"],
        "mended": [("timed_out", 1800, "main")] * 9 + [("passed", 600, "main")],
        "superseded": [("canceled", 100, "main")] * 10,
        "one bad change": [("timed_out", 1800, "a")] * 10,
    }
    names = "state", "duration_seconds", "branch"
    jobs = [
        {"build": 100 * place + at, "step": step, **dict(zip(names, run, strict=True))}
        for place, (step, runs) in enumerate(later.items())
        for at, run in enumerate([("passed", 600, "main")] * 10 + runs)
    ]
    return read_only("steps that stopped passing", jobs)


@pytest.mark.parametrize(
    ("step", "said", "basis"),
    [
        ("hangs", "has not passed in its last 10 runs, timing out after 30 min", "assumed"),
        ("hangs on GitHub", "has not passed in its last 3 runs, failing after 30 min", "assumed"),
        ("broken", "has not passed in its last 3 runs, failing after 5 min", "measured"),
        ("mended", "is best left as it is", "measured"),
        ("superseded", "is best left as it is", "measured"),
        ("one bad change", "is best left as it is", "measured"),
    ],
)
def test_a_step_that_has_stopped_passing_is_not_best_left_as_it_is(stopped, step, said, basis):
    result = stopped.shards(step, budget="15m")
    assert said in result.headline and result.today.basis == basis
    assert ("within the 15 min budget" in result.headline) == (basis == "measured")


def test_the_model_recovers_the_demos_hidden_setups_and_speeds(demo):
    workload = truth()
    model = demo._space.model(workload.pipeline)
    for queue in ("gpu_1_queue", "gpu_4_queue", "h200_18gb", "amd_mi300_1"):
        assert model.queue_setups[queue].seconds == pytest.approx(
            workload.queues[queue].setup, rel=0.08
        )
    speed = model.speed("gpu_1_queue", "h200_18gb").factor
    assert speed == pytest.approx(workload.queues["h200_18gb"].speed, rel=0.04)


def test_the_demo_says_that_it_is_synthetic(demo):
    result = demo.shards("LoRA")
    assert result.to_dict()["synthetic"]
    assert "Synthetic" in result.markdown()


def test_real_steps_that_stopped_testing_are_flagged(vllm):
    def warned(step):
        return "Too fast to be true" in " ".join(
            vllm.shards(step, pipeline="ci").to_dict()["warnings"]
        )

    assert warned("Spec Decode Ngram + Suffix")
    assert warned("Spec Decode Speculators + MTP")
    assert not warned("Platform Tests (CUDA)")
    assert not warned(POOLING)


def test_real_queue_moves_are_predicted_better_than_by_the_same_duration(vllm):
    runs = vllm._space.history("ci").runs
    errors = []
    for step in {run.step for run in runs if run.queue == "h200_18gb"}:
        there = [run for run in runs if (run.step, run.queue) == (step, "h200_18gb")]
        model = Model(
            History("ci", tuple(r for r in runs if (r.step, r.queue) != (step, "h200_18gb")))
        )
        predicted = (
            Predictor(model).predict(StepChange(step, shards=1, queue="h200_18gb")).machine.expected
        )
        errors.append(abs(predicted / median(run.machine_seconds for run in there[:7]) - 1))
    assert len(errors) == 25
    assert median(errors) <= 0.24


def test_the_three_front_ends_give_the_same_figures(vllm, vllm_store, cli, app):
    queues = ["gpu_1_queue", "h200_18gb"]
    result = vllm.shards(POOLING, pipeline="ci", queues=queues, budget="19m")
    flags = [f"--queue={queue}" for queue in queues] + ["--budget=19m", f"--store={vllm_store}"]
    assert cli("shards", POOLING, "--pipeline=ci", *flags, "--json").json == result.to_dict()
    page = app("shards", vllm_store, step=POOLING, queue=queues, budget="19m")
    assert headline(page) == result.headline
