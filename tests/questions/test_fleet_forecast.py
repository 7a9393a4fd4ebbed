"""The forecast's pools and prices, beside `fleet` and values worked out by hand."""

import pytest

from explorer import Scenario
from explorer.questions.forecasts import forecast_of
from explorer.render.forecast_notes import fleet_notes
from tests.model.fleet.loads import MONDAY, alike, demand, served
from tests.questions.test_fleet import ARRIVALS, JOBS, SECONDS, table
from tests.stores import holding

DAY = 86_400


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    prices = "[queues]\nq = { usd_per_month = 300 }\ncloud = { usd_per_hour = 1.0 }"
    return holding(tmp_path_factory, table(JOBS), prices)


@pytest.mark.parametrize(("agents", "traffic"), [(3, 1), (5, 1), (5, 1.5), (3, 0.5)])
def test_a_scenario_waits_and_costs_as_fleet_says(own, agents, traffic):
    [size] = [o for o in own.fleet(traffic=traffic).pools[0].options if o.agents == agents]
    after = forecast_of(own._space, Scenario(traffic=traffic).agents("q", agents)).after
    assert after.wait_seconds == pytest.approx(size.wait_mean_seconds, rel=1e-3)
    assert after.cost_per_month_usd == size.cost_per_month_usd == 300 * agents


def test_freeing_time_on_own_machines_is_a_shorter_wait_and_no_saving(own):
    found = forecast_of(own._space, Scenario().change(step="test", timeout="5m"))
    assert found.after.wait_seconds < found.before.wait_seconds / 5
    assert found.difference.cost_per_month.expected == 0
    assert "changes waits and not the bill" in fleet_notes(found)[0]


def test_a_move_to_a_hosted_queue_gives_both_bills_and_the_break_even_load(own):
    found = forecast_of(own._space, Scenario().change(step="test", queue="cloud", speed=1))
    hours = SECONDS.sum() / 3600 * 30 * DAY / (ARRIVALS[-1] - ARRIVALS[0])
    assert found.after.cost_per_month_usd == pytest.approx(900 + hours, rel=0.01)
    assert "The break-even load is 42%" in fleet_notes(found)[0]  # $300 of 720 h at $1


def test_a_pool_that_cannot_keep_up_is_named(own):
    assert "without end" in fleet_notes(forecast_of(own._space, Scenario().agents("q", 2)))[0]


def test_more_agents_beside_idle_ones_are_said_not_to_help(ci, write):
    ci.add(write("jobs.csv", table(served(ARRIVALS[:300], SECONDS[:300], alike(9), delay=600))))
    found = forecast_of(ci._space, Scenario().agents("q", 20))
    assert found.after.wait_seconds == pytest.approx(600, rel=0.01)
    assert "More agents will not help" in fleet_notes(found)[0]


def test_an_agent_that_was_added_counts_for_the_whole_month(ci, write):
    agents = {**alike(3), "new": ("q", MONDAY + 3 * DAY)}
    ci.add(write("jobs.csv", table(served(ARRIVALS, SECONDS, agents))))
    expected = served(ARRIVALS, SECONDS, alike(4)).waits.mean()
    assert forecast_of(ci._space, Scenario()).before.wait_seconds == pytest.approx(
        expected, rel=0.02
    )


def test_a_plan_caps_the_jobs_at_once_and_its_minutes_are_no_saving(tmp_path_factory):
    days = [MONDAY + DAY * day for day in range(10) for _ in range(25)]
    rows = table(demand(days, 180, "ubuntu-latest", start=days))
    names = [f"check {letter}" for letter in "abcdefghijklmnopqrstuvwxy"]
    rows = [row | {"build": n // 25, "step": names[n % 25]} for n, row in enumerate(rows)]
    ci = holding(tmp_path_factory, rows, 'github_plan = "free"')
    fewer = Scenario()
    for name in names[:5]:
        fewer = fewer.remove(name)
    found = forecast_of(ci._space, fewer)
    assert (found.before.wall_seconds, found.after.wall_seconds) == (360, 180)
    # 2,250 minutes a month, and then 1,800, of which 2,000 are included.
    assert (found.before.cost_per_month_usd, found.after.cost_per_month_usd) == (1.5, 0)
    assert found.difference.cost_per_month.expected == pytest.approx(-1.5)
