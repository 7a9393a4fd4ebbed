import math
import random
from statistics import fmean

import pytest

from explorer.replay.build import Build, Job, Step
from explorer.replay.engine import Network, wall_seconds
from tests.replay.simpy_replay import simpy_ends, tangled_builds


def step(name, seconds, needs=(), priority=0, **job):
    return Step(name, "q", ((Job(seconds, **job),),), needs, priority)


def starts(steps, agents):
    return Network([Build("p", "1", tuple(steps))], agents).run().starts


@pytest.mark.parametrize(("agents", "load"), [(1, 0.6), (3, 2.1), (10, 8.0)])
def test_waits_agree_with_erlang_c(agents, load):
    rng, now, steps = random.Random(agents), 0.0, []
    for _ in range(120_000):
        now += rng.expovariate(load)
        steps.append(step("job", rng.expovariate(1), delay_seconds=now))
    arrivals = (each.shards[0][0].delay_seconds for each in steps)
    waits = [s - arrival for s, arrival in zip(starts(steps, {"q": agents}), arrivals, strict=True)]

    busy = load**agents / math.factorial(agents) * agents / (agents - load)
    must_wait = busy / (busy + sum(load**k / math.factorial(k) for k in range(agents)))
    assert fmean(wait > 0 for wait in waits) == pytest.approx(must_wait, rel=0.04)
    assert fmean(waits) == pytest.approx(must_wait / (agents - load), rel=0.08)


@pytest.mark.parametrize("seed", range(40))
def test_every_job_ends_when_it_does_in_simpy(seed):
    builds, agents = tangled_builds(seed), {"a": 1 + seed % 3, "b": 2}
    assert Network(builds, agents).run().ends == pytest.approx(simpy_ends(builds, agents))


def test_a_free_agent_takes_the_highest_priority_but_stops_no_job():
    steps = [step("low", 10), step("later", 10), step("urgent", 10, priority=5, delay_seconds=1)]
    assert starts(steps, {"q": 1}) == [0, 20, 10]


def test_priority_decides_between_jobs_that_arrive_together():
    assert starts([step("low", 10), step("high", 10, priority=1)], {"q": 1}) == [10, 0]


def test_a_job_let_go_by_the_agents_last_job_competes_for_it():
    steps = [step("first", 10), step("other", 10), step("urgent", 10, (0,), priority=1)]
    steps[0] = steps[0]._replace(priority=2)
    assert starts(steps, {"q": 1}) == [0, 20, 10]


def test_a_limit_replaces_the_observed_wait():
    build = Build("p", "1", (step("a", 100, wait_seconds=50),))
    assert (wall_seconds(build), wall_seconds(build, {"q": 1})) == (150, 100)


def test_a_step_with_no_jobs_passes_its_needs_on():
    steps = (step("a", 100), Step("gone", "q", (), (0,)), step("c", 10, (1,)))
    assert wall_seconds(Build("p", "1", steps)) == 110


def test_predictions_replace_times_and_retries():
    retried = Step("a", "q", ((Job(70, 5, state="failed"), Job(100, 9)),))
    build = Build("p", "1", (retried, step("b", 10, (0,), wait_seconds=1)))
    assert wall_seconds(build.retimed({("a", "q"): [40, 60]})) == 5 + 60 + 1 + 10
    assert wall_seconds(build.retimed({}, {"q": 2})) == 2 + 100 + 2 + 10
