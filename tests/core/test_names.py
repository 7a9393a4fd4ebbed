import random

import pytest

from explorer.core.names import display, displayed, key_from_label, step_label


@pytest.mark.parametrize(
    ("job", "queue", "shard", "shards", "step"),
    [
        ("Kernels MoE Test 3", "gpu", 3, 5, "Kernels MoE Test"),
        ("mi250_1: LoRA 2", "amd_mi250_1", 2, 4, "LoRA"),
        ("AMD: Models (Hybrid) 1 (mi300_1)", "amd_mi300_1", 1, 2, "AMD: Models (Hybrid)"),
        ("AMD: Models (Hybrid) (mi325_1)", "amd_mi325_1", None, None, "AMD: Models (Hybrid)"),
        ("Models (Standard) 1: qwen2", "gpu", None, None, "Models (Standard) 1: qwen2"),
        ("Models (Extended) 2", "gpu", None, None, "Models (Extended) 2"),
        ("Fusion (2 GPUs) 2", "gpu", 2, 2, "Fusion (2 GPUs)"),
        ("Fusion (H100)", "H100", None, None, "Fusion (H100)"),
        ("rspec 2/5", "linux", 2, 5, "rspec"),
        ("Tests (2 of 5)", "linux", 2, 5, "Tests"),
        ("Tests (shard 2/5) slow", "linux", 2, 5, "Tests slow"),
        ("Tests %N", "linux", 2, 5, "Tests"),
        ("Tests 0", "linux", 1, 5, "Tests"),
        ("Python 3.11", "linux", 3, 4, "Python 3.11"),
        ("lint: docs", "lint", None, None, "lint: docs"),
    ],
)
def test_a_step_is_its_job_less_queue_and_shard(job, queue, shard, shards, step):
    assert step_label(job, queue, shard, shards) == step


def test_all_shards_of_any_label_are_one_step():
    rng = random.Random(3)
    words = ["Test", "2", "(4 GPUs)", "V1", "1:", "a+b", "$x", "|", "[3]", "é", "\\d", "%", "=1"]
    for _ in range(1000):
        label = " ".join(["Step", *rng.choices(words, k=rng.randint(0, 4))])
        shards = rng.randint(2, 12)
        steps = {step_label(f"{label} {n}", "q", n, shards) for n in range(1, shards + 1)}
        assert steps == {label}


def test_a_key_is_made_from_a_label_as_vllm_makes_it():
    assert key_from_label("V1 Core + KV (2 GPUs) %N") == "v1-core---kv-2-gpus-n"


def test_emoji_codes_are_not_shown_but_test_ids_are_whole():
    assert display("AMD: :docker: build image") == "AMD: build image"
    assert display(":pipeline:") == "pipeline"
    assert display("a.py::test::b") == "a.py::test::b"


def test_an_emoji_stays_where_it_alone_tells_two_steps_apart():
    shown = displayed([":docker: Build", ":rust: Build", ":docker: Push", ":docker: Push"])
    assert sorted(shown.values()) == [":docker: Build", ":rust: Build", "Push"]
