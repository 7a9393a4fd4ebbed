"""The month and the words of `whatif`, from a table of jobs. A minute costs $1."""

from datetime import datetime, timedelta

import pytest

from explorer import Scenario
from tests.stores import holding


def rows():
    """For 45 days, a push and three pull requests a day, the first of them only of docs."""
    for number in range(45 * 4):
        day, hour = divmod(number, 4)
        created = datetime(2026, 1, 1, 9) + timedelta(days=day, hours=hour)
        build = {
            "build": number,
            "created_at": created.isoformat(),
            "event": "pull_request" if hour < 3 else "push",
            "branch": f"topic-{number}" if hour < 3 else "main",
            "changed_files": "docs/a.md" if hour == 0 else "src/a.py|docs/a.md",
            "queue": "q",
        }
        yield {**build, "step": "lint", "duration_seconds": 110, "state": "passed"}
        state = "failed" if number % 40 == 0 else "passed"
        yield {
            **build,
            "step": "test",
            "duration_seconds": 600 if hour < 3 else 1200,
            "state": state,
        }


@pytest.fixture(scope="module")
def month(tmp_path_factory):
    prices = '[queues.q]\nusd_per_hour = 60\nround_up_to = "1m"'
    return holding(tmp_path_factory, list(rows()), prices)


def test_a_steady_month_is_the_summary_of_the_last_30_days(month):
    spent = month.summary(since="2026-01-16").to_dict()["cost_usd"]
    assert month.whatif(Scenario()).before.cost_per_month_usd == pytest.approx(spent)
    assert spent == pytest.approx(30 * (3 * 12 + 22))


def test_a_chosen_build_stands_for_the_months_builds_of_its_own_trigger(month):
    push = month.whatif(Scenario(), build=179)
    assert push.before.cost_per_month_usd == pytest.approx(30 * 22)
    assert "The month has only pushes." in push.notes
    assert month.whatif(Scenario(), last=2).before.cost_per_month_usd == pytest.approx(30 * 58)
    given = month.whatif(Scenario(), build=179, builds_per_day=2)
    assert given.before.cost_per_month_usd == pytest.approx(60 * 22)


def test_the_headline_has_one_triggers_build_and_the_whole_month(month):
    found = month.whatif(Scenario().remove("test"))
    assert found.headline == (
        'With "test" removed, the typical pull request build goes from 10 min to 1 min 50 s, for '
        "$10.00 less a build and $1,500 less a month."
    )
    assert found.rows[0].cost_change_per_month_usd == found.difference.cost_per_month_usd == -1500


def test_a_filter_says_what_it_would_have_missed_and_what_looks_like_a_typo(month):
    found = month.whatif(Scenario().paths("src/**", "scr/**", step="test"))
    assert found.difference.cost_per_month_usd == pytest.approx(-300)
    assert 'left out 30 runs of "test", of which 3 failed' in found.warnings[0]
    assert found.warnings[1].startswith('"scr/**" matches none')
    assert "required check" in " ".join(month.whatif(Scenario().paths("src/**")).warnings)


def test_a_filter_on_pushes_alone_holds_up_no_pull_request(month):
    scenario = Scenario.from_toml('[[change]]\npaths = ["src/**"]\non = "default_branch"')
    assert "required check" not in " ".join(month.whatif(scenario).warnings)


def test_what_cannot_be_priced_is_not_called_the_same_cost(month):
    found = month.whatif(Scenario().skip_drafts("test"))
    assert found.headline.endswith("1 edit is not priced, and could save up to $900 a month.")
    assert "same cost" not in found.headline and "no change" not in found.markdown()
    assert found.to_dict()["not_priced"][0]["at_most_usd_per_month"] == pytest.approx(900)


def test_the_card_has_the_range_of_the_difference(month):
    found = month.whatif(Scenario().shard("test", 3))
    change = found.difference
    assert change.wall_low_seconds < change.wall_seconds < change.wall_high_seconds < 0
    assert found.figures[0].detail.startswith("80% range of change: −")
