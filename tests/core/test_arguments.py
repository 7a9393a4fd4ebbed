from datetime import timedelta

import polars as pl
import pytest

from explorer import ExplorerError


@pytest.fixture
def two(ci, write):
    ci.add([write(f"{s}.csv", [{"build": 1, "step": s, "duration_seconds": 3000}]) for s in "AB"])
    return ci


def test_a_list_stands_for_several_arguments(two):
    assert two.enroll(["A", "B"]).frame()["step"].to_list() == ["A", "B"]


def test_shard_counts_may_be_text_and_a_duration_a_timedelta(two):
    found = two.shards("A", shards="1-3", budget=timedelta(minutes=5)).to_dict()
    assert ([o["shards"] for o in found["options"]], found["budget_seconds"]) == ([1, 2, 3], 300)


def test_an_argument_of_the_wrong_kind_is_told_what_to_give(two):
    with pytest.raises(ExplorerError, match="key or label; got None"):
        two.shards(None)
    with pytest.raises(ExplorerError, match="got a DataFrame"):
        two.add(pl.DataFrame({"step": ["A"]}))
