"""`fleet`, and the forecast's pools and prices beside it."""

from datetime import UTC, datetime

import numpy as np
import pytest

from explorer import ExplorerError, Scenario
from explorer.questions.forecasts import forecast_of
from explorer.questions.pools import sizings
from explorer.render.forecast_notes import fleet_notes
from tests.model.fleet.loads import MONDAY, alike, demand, poisson, served
from tests.stores import holding


def table(jobs):
    """A build for each job."""

    def at(seconds):
        return datetime.fromtimestamp(seconds, UTC).isoformat()

    columns = zip(jobs.queue, jobs.agent, jobs.runnable, jobs.start, jobs.end, strict=True)
    return [
        {"build": number, "step": "test", "queue": queue, "agent": agent, "created_at": at(came)}
        | {"runnable_at": at(came), "started_at": at(start), "finished_at": at(end)}
        for number, (queue, agent, came, start, end) in enumerate(columns)
    ]


DAY = 86_400
ARRIVALS, SECONDS = poisson(1500, 250, 600)
JOBS = served(ARRIVALS, SECONDS, alike(3))


@pytest.fixture(scope="module")
def three(tmp_path_factory):
    prices = "[queues]\nq = { usd_per_month = 300 }\ncloud = { usd_per_hour = 1.0 }"
    return holding(tmp_path_factory, table(JOBS), prices)


def test_it_gives_waits_and_cost_for_each_size(three, tmp_path):
    found = three.fleet(target_wait="3m")
    [pool] = found.to_dict()["pools"]
    assert (pool["queues"], pool["agents"], pool["agents_needed"]) == (["q"], 3, 5)
    assert pool["observed"]["wait_mean_seconds"] == pytest.approx(JOBS.waits.mean(), abs=0.01)
    for option in pool["options"]:
        waits = served(ARRIVALS, SECONDS, alike(option["agents"])).waits
        assert option["wait_mean_seconds"] == pytest.approx(waits.mean(), abs=0.1)
        assert option["cost_per_month_usd"] == 300 * option["agents"]
    assert [option["agents"] for option in pool["options"]] == [2, 3, 4, 5, 6]
    assert "agents" in found.save(tmp_path / "pools.csv").read_text()
    assert found.headline == (
        '5 agents for "q", in place of 3, would start 90% of jobs within 3 min, '
        "for $600 more a month."
    )


def test_no_size_is_proposed_that_cannot_keep_up(three):
    """Three times the traffic is a job of 600 s every 83 s: work for 7.2 agents."""
    assert three.fleet(traffic=3).headline.startswith("At 3 times the traffic, 8 agents")


def test_more_traffic_needs_more_agents_and_says_when_today_cannot_keep_up(three):
    doubled = three.fleet(target_wait="3m", traffic=2)
    assert doubled.pools[0].agents_needed == 8  # by Erlang C, 7 give 4 min 40 s and 8 give 65 s
    assert "backlog would grow without end" in doubled.warnings[0]


def test_the_week_shows_when_jobs_ran_and_waited(ci, write):
    monday = 1_767_571_200 + 9 * 3600
    ci.add(write("jobs.csv", table(served([monday] * 3, [3600, 1800, 1800], alike(1)))))
    [pool] = ci.fleet().pools
    assert pool.running_by_hour[8:12] == [None, 1, 1, None]
    assert pool.waiting_by_hour[9:11] == [2, 0.5]


def test_a_store_with_part_of_a_pools_jobs_is_told_so_in_place_of_a_size(ci, write):
    ci.add(write("jobs.csv", table(JOBS)[::2]))
    found = ci.fleet(target_wait="3m")
    assert found.pools[0].agents_needed is None
    assert "Sync every pipeline and branch" in found.headline


def test_a_target_below_the_startup_time_says_why(ci, write):
    ci.add(write("jobs.csv", table(served(ARRIVALS, SECONDS, alike(9), delay=120))))
    found = ci.fleet(target_wait="1m")
    assert found.pools[0].agents_needed is None
    assert "even with an agent idle, jobs waited up to 2 min" in found.headline
    assert "more will not help" in ci.fleet().headline


def test_a_store_without_start_times_is_told_what_to_import(ci, write):
    ci.add(write("jobs.csv", "build,step,queue,duration_seconds\n1,test,q,60\n"))
    assert ci.fleet().pools == []
    assert "runnable_at, started_at and agent" in ci.fleet(queue="q").headline


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"traffic": 101}, "at most 100"),
        ({"percentile": 0.9}, "from 1 to 100"),
        ({"queue": ["gpu"]}, 'No queue "gpu"'),
        ({"target_wait": "soon"}, "--target-wait must be"),
    ],
)
def test_a_mistake_is_refused(three, options, message):
    with pytest.raises(ExplorerError, match=message):
        three.fleet(**options)


def test_irees_waits_are_reproduced_from_arrivals_alone(filled_once, shared):
    ci = filled_once("iree", lambda empty: empty.add(shared / "iree" / "jobs.csv.gz"))
    pool, *others = ci.fleet().pools
    assert (len(pool.queues), pool.agents) == (12, 4)
    assert pool.observed.wait_mean_seconds == pytest.approx(7779, rel=0.01)
    assert pool.simulated.wait_mean_seconds == pytest.approx(7779, rel=0.15)
    assert pool.simulated.wait_p90_seconds == pytest.approx(18_231, rel=0.25)
    assert [each.queues for each in others if each.agents] == [["nodai-amdgpu-mi308-x86-64"]]

    # Today's waits are the real ones, and `whatif` agrees on more machines.
    [sizing, *_] = sizings(ci._space)
    assert sizing.waits(4).p90_seconds == pytest.approx(18_231, rel=0.02)
    for agents, within in ((6, 0.03), (12, 0.07), (20, 0.07)):
        more = Scenario(pipeline="PkgCI", agent_limits=sizing.agent_limits(agents))
        there = forecast_of(ci._space, more).after.schedule.every()
        waits = [(t.start - t.runnable)[t.ran] for t in there if t.runs.queue in sizing.pool.queues]
        expected = sizing.waits(agents).mean_seconds
        assert np.concatenate(waits).mean() == pytest.approx(expected, rel=within)


@pytest.mark.parametrize(("agents", "traffic"), [(3, 1), (5, 1), (5, 1.5), (3, 0.5)])
def test_a_scenario_waits_and_costs_as_fleet_says(three, agents, traffic):
    [size] = [o for o in three.fleet(traffic=traffic).pools[0].options if o.agents == agents]
    after = forecast_of(three._space, Scenario(traffic=traffic).agents("q", agents)).after
    assert after.wait_seconds == pytest.approx(size.wait_mean_seconds, rel=1e-3)
    assert after.cost_per_month_usd == size.cost_per_month_usd == 300 * agents


def test_freeing_time_on_own_machines_is_a_shorter_wait_and_no_saving(three):
    found = forecast_of(three._space, Scenario().change(step="test", timeout="5m"))
    assert found.after.wait_seconds < found.before.wait_seconds / 5
    assert found.difference.cost_per_month.expected == 0
    assert "changes waits and not the bill" in fleet_notes(found)[0]


def test_a_move_to_a_hosted_queue_gives_both_bills_and_the_break_even_load(three):
    found = forecast_of(three._space, Scenario().change(step="test", queue="cloud", speed=1))
    hours = SECONDS.sum() / 3600 * 30 * DAY / (ARRIVALS[-1] - ARRIVALS[0])
    assert found.after.cost_per_month_usd == pytest.approx(900 + hours, rel=0.01)
    assert "The break-even load is 42%" in fleet_notes(found)[0]  # $300 of 720 h at $1


def test_a_pool_that_cannot_keep_up_is_named(three):
    assert "without end" in fleet_notes(forecast_of(three._space, Scenario().agents("q", 2)))[0]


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
