"""What a rise costs. Each day has four pull requests and a push."""

from datetime import datetime, timedelta

import pytest

from tests.questions.pipelines import Pipelines

STORE = Pipelines("regressions")
given, pipeline = STORE.given, STORE.fixture()


def month(pull_request, push, since=20):
    """The minutes that each trigger's runs take from that day on. They took 20."""
    return [
        {"build": 5 * day + n, "created_at": datetime(2026, 1, 1) + timedelta(day, hours=4.8 * n),
         "step": "test", "queue": "ubuntu-latest", "default_branch": "main",
         "event": "push" if n == 4 else "pull_request",
         "branch": "main" if n == 4 else f"{day}-{n}",
         "duration_seconds": 60 * (20 if day < since else push if n == 4 else pull_request)}
        for day in range(30)
        for n in range(5)
    ]  # fmt: skip


def added(pipeline):
    [row] = pipeline.regressions().rows
    return row.only_on, pytest.approx(row.monthly_machine_seconds / 60)


@given(month(pull_request=20, push=30))
def test_a_rise_on_main_alone_is_priced_for_main_alone(pipeline):
    assert added(pipeline) == (["push"], 30 * 10)


@given(month(pull_request=30, push=20))
def test_a_rise_on_pull_requests_alone_is_found(pipeline):
    assert added(pipeline) == (["pull_request"], 120 * 10)
    assert "20 min to 30 min on pull requests at build 100" in pipeline.regressions().headline


@given(month(pull_request=40, push=30))
def test_each_trigger_adds_its_own_rise(pipeline):
    assert added(pipeline) == ([], 120 * 20 + 30 * 10)


@given(month(pull_request=30, push=30, since=28))
def test_a_trigger_with_too_few_runs_for_a_rise_of_its_own_shares_that_of_another(pipeline):
    assert added(pipeline) == ([], 150 * 10)


@given(month(pull_request=30, push=30, since=10))
def test_pull_requests_share_a_rise_that_is_older_than_the_runs_that_are_kept(pipeline):
    assert added(pipeline) == ([], 150 * 10)


@given(month(pull_request=20, push=30, since=10))
def test_pull_requests_that_still_take_the_old_time_do_not_share_an_old_rise(pipeline):
    assert added(pipeline) == (["push"], 30 * 10)
