import math

import numpy as np
import pytest

from explorer.core.errors import ExplorerError
from explorer.model.fleet.demand import scaled_traffic
from explorer.model.fleet.dispatch import requeued, simulate
from explorer.model.fleet.pools import Agent
from tests.model.fleet.loads import MONDAY, demand, erlang_c, poisson, served

Q = Agent(frozenset("q"))


@pytest.mark.parametrize(("agents", "load"), [(1, 0.6), (3, 2.1), (10, 8.0)])
def test_waits_agree_with_erlang_c(agents, load):
    waits = simulate(demand(*poisson(200_000, 600 / load, 600)), [Q] * agents)
    mean, p90 = erlang_c(agents, load, 600)
    assert waits.mean() == pytest.approx(mean, rel=0.06)
    assert np.percentile(waits, 90) == pytest.approx(p90, rel=0.06)


def test_a_job_waits_behind_another_queue_on_a_shared_agent():
    agents = [Agent(frozenset("ab")), Agent(frozenset("b"))]
    jobs = demand([0, 1, 2, 3], [100, 50, 10, 10], ["a", "b", "a", "b"])
    assert simulate(jobs, agents).tolist() == [0, 0, 98, 48]


def test_handover_and_absence_hold_a_job_up():
    agent = Agent(frozenset("q"), handover_seconds=5, away=((120, 500),))
    assert simulate(demand([0, 0, 0, 600], 100), [agent]).tolist() == [0, 105, 500, 5]


def test_a_cancelled_job_frees_its_agent_or_never_takes_one():
    jobs = demand([0, 1, 2], 100, cancelled=[60, 50, math.inf])
    np.testing.assert_array_equal(simulate(jobs, [Q]), [0, math.nan, 58])
    assert simulate(jobs, [Q] * 2).tolist() == [0, 0, 48]


def test_a_queue_without_agents_keeps_only_its_startup():
    assert simulate(demand([0, 0], 100, "hosted"), [Q], 7.0).tolist() == [7, 7]


def test_it_agrees_with_a_plain_dispatcher_on_chained_pools():
    arrivals, seconds = poisson(3000, 100, 900)
    queues = np.random.default_rng(1).choice(list("abc"), 3000).tolist()
    kinds = {"x": ("ab",), "y": ("bc",), "z": ("c",)}
    real = served(arrivals, seconds, kinds, queues)
    waits = simulate(real, [Agent(frozenset(spec[0])) for spec in kinds.values()])
    assert waits.mean() == pytest.approx(real.waits.mean(), rel=0.01)


@pytest.mark.parametrize("factor", [0.5, 1.5, 2])
def test_scaled_traffic_waits_as_erlang_c_says(factor):
    _, jobs = demand(*poisson(100_000, 600, 600)).scaled(factor)
    assert np.count_nonzero(jobs.seconds) == 100_000 * factor
    mean, _ = erlang_c(3, factor, 600)
    assert simulate(jobs, [Q] * 3).mean() == pytest.approx(mean, rel=0.15)


def test_more_traffic_keeps_the_busy_hours_and_each_builds_jobs_together():
    noons = np.repeat([MONDAY + (7 * week + 0.5) * 86_400 for week in range(4)], 2)
    rows, shifts = scaled_traffic(noons, 3)
    assert np.abs((noons[rows] + shifts - MONDAY) % 604_800 - 43_200).max() <= 3600
    assert (shifts[::2] == shifts[1::2]).all()


def test_too_much_traffic_is_refused():
    with pytest.raises(ExplorerError, match="the limit is 10 times"):
        scaled_traffic(np.arange(100_000.0), 11)


def test_real_waits_change_as_the_simulated_ones_do():
    real, was = np.array([100.0, 40, 30]), np.array([60.0, 40, 0])
    assert requeued(real, was, was).tolist() == [100, 40, 30]
    assert requeued(real, was, np.array([30.0, 20, 0])).tolist() == [50, 20, 15]
    assert requeued(real, was, np.array([70.0, 40, 5])).tolist() == [110, 40, 35]


def test_waits_that_the_simulator_mostly_misses_stay():
    real, was = np.array([100.0, 900]), np.array([100.0, 0])
    assert requeued(real, was, np.zeros(2)).tolist() == [0, 900]
