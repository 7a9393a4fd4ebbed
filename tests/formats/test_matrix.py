import random

import pytest

from explorer.formats.matrix import steps_and_shards


@pytest.mark.parametrize(
    ("pattern", "numbers", "step"),
    [
        ("test ({})", (1, 2, 3), "test"),
        ("test ({})", (0, 1, 2), "test"),
        ("test ({}, 3)", (1, 2, 3), "test"),
        ("test ({}/3)", (1, 2, 3), "test"),
        ("rspec {}/3", (1, 2, 3), "rspec"),
        ("E2E shard {} of 3", (1, 2, 3), "E2E"),
        ("test-shard-{}", (1, 2, 3), "test"),
        ("test (ubuntu-22.04, 3.11, {})", (1, 2, 3), "test (ubuntu-22.04, 3.11)"),
        (
            "cuda / test (default, {}, 3, linux.4xlarge)",
            (1, 2, 3),
            "cuda / test (default, linux.4xlarge)",
        ),
        ("test ({}, chrome)", (1, 2, 3), "test (chrome)"),
        ("test: [{}]", (1, 2, 3), "test"),
    ],
)
def test_numbered_parts_of_one_job_are_shards(pattern, numbers, step):
    found = steps_and_shards(pattern.format(n) for n in numbers)
    assert [found[pattern.format(n)] for n in numbers] == [(step, n, 3) for n in (1, 2, 3)]


@pytest.mark.parametrize(
    "names",
    [
        ["test (18)", "test (20)", "test (22)"],
        ["test (8)", "test (9)", "test (10)"],
        ["test (3.1)", "test (3.2)"],
        ["test (1.1)", "test (2.1)"],
        ["test (1)", "test (3)"],
        ["test (1)"],
        ["test (pydantic 1)", "test (pydantic 2)"],
        ["Test (ubuntu-latest)", "Test (macos-latest)"],
        ["Stage 1", "Stage 2"],
        ["watch 24/7", "golang 1.13"],
    ],
)
def test_versions_and_platforms_are_steps(names):
    assert steps_and_shards(names) == {name: (name, 1, 1) for name in names}


def test_each_platform_of_a_matrix_has_its_own_shards():
    found = steps_and_shards(f"test ({major}, {n})" for major in (1, 2) for n in (1, 2, 3))
    assert found["test (2, 3)"] == ("test (2)", 3, 3)


def test_a_stated_count_shows_a_missing_shard_and_a_lone_one():
    assert steps_and_shards(["a 2/5", "b 1/1"]) == {"a 2/5": ("a", 2, 5), "b 1/1": ("b", 1, 1)}


def test_any_names_get_a_step_and_a_shard_within_its_count():
    rng = random.Random(1)
    bits = [*"0123(),/[] -", "test", "shard", " of ", ", "]
    for _ in range(2_000):
        pattern = "t" * rng.randint(0, 1) + "".join(rng.choices([*bits, "{0}", "{0}"], k=7))
        for found in steps_and_shards(
            pattern.format(n) for n in range(rng.randint(0, 1), 4)
        ).values():
            assert found.step
            assert 1 <= found.shard <= found.shards
