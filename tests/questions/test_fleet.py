from datetime import UTC, datetime

import numpy as np
import pytest

from explorer import ExplorerError, Scenario
from explorer.questions.forecasts import forecast_of
from explorer.questions.pools import sizings
from tests.model.fleet.loads import alike, poisson, served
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


ARRIVALS, SECONDS = poisson(1500, 250, 600)
JOBS = served(ARRIVALS, SECONDS, alike(3))


@pytest.fixture(scope="module")
def three(tmp_path_factory):
    return holding(tmp_path_factory, table(JOBS), "[queues.q]\nusd_per_month = 300")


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


def test_irees_waits_are_reproduced_from_arrivals_alone(ci, shared):
    ci.add(shared / "iree" / "jobs.csv.gz")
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
