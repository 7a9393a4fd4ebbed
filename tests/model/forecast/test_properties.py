"""What holds for random pipelines and scenarios."""

import math
import random
from dataclasses import astuple, replace
from statistics import mean

import pytest
import simpy

from explorer.core.scenario import Scenario
from explorer.model.forecast.forecast import forecast
from tests.model.forecast.months import Job, build, history, saving, tried

STEPS = [f"s{number}" for number in range(8)]
SEEDS = range(12)


def pipeline(rng, builds=40, hours_apart=17.0):
    """Steady steps with shards, retries and waits, in which no two events fall together."""
    needs = {step: rng.sample(STEPS[:n], min(n, rng.randint(0, 2))) for n, step in enumerate(STEPS)}
    shapes = [(s, rng.choice("abc"), rng.randint(1, 3), rng.uniform(100, 900)) for s in STEPS]

    def jobs():
        for step, queue, shards, seconds in shapes:
            for shard in range(shards):
                for attempt in range(tries := rng.choice((1, 1, 1, 2))):
                    state = "passed" if attempt == tries - 1 else "failed"
                    own = seconds * rng.uniform(0.95, 1.05), queue, shard, attempt, state
                    yield Job(step, *own, wait=rng.uniform(0, 20), setup=30)

    def one(number):
        about = {"files": (rng.choice(("docs/a", "src/a")),), "draft": float(rng.random() < 0.3)}
        trigger = rng.choice(("pull_request", "pull_request", "push"))
        return build(number * hours_apart / 24, list(jobs()), trigger, **about)

    return [one(number) for number in range(builds)], needs


def scenario(rng):
    levers = [
        {"shards": rng.randint(1, 6)},
        {"queue": rng.choice("abc")},
        {"remove": True},
        {"paths": ["src/**"]},
        {"skip_drafts": True},
        {"only_on": ["default_branch", "nightly"]},
        {"needs": []},
        {"max_parallel": 1},
        {"timeout": 400},
    ]
    found = Scenario()
    for step, lever in zip(rng.sample(STEPS, 4), rng.sample(levers, 4), strict=True):
        found = found.change(step=step, **lever)
    return found


def simpy_walls(builds, needs, agents):
    """An independent simulation, in which agents take jobs as they come."""
    world = simpy.Environment()
    pools = {queue: simpy.Resource(world, agents.get(queue, 10**6)) for queue in "abc"}
    found = [0.0] * len(builds)

    def shard(number, attempts, before):
        created = builds[number].day * 86_400
        yield world.all_of(before) if before else world.timeout(created)
        for job in attempts:
            yield world.timeout(job.wait)
            with pools[job.queue].request() as agent:
                yield agent
                yield world.timeout(job.seconds)
        found[number] = max(found[number], world.now - created)

    for number, each in enumerate(builds):
        running = {}
        for step in STEPS:
            own = [job for job in each.jobs if job.step == step]
            shards = ([job for job in own if job.shard == n] for n in range(own[-1].shard + 1))
            before = [process for need in needs[step] for process in running[need]]
            running[step] = [world.process(shard(number, jobs, before)) for jobs in shards]
    world.run()
    return found


@pytest.mark.parametrize("seed", SEEDS)
def test_builds_that_share_agents_end_when_they_do_in_simpy(seed):
    builds, needs = pipeline(random.Random(seed), 6, hours_apart=0.1)
    agents = {"a": 1 + seed % 3, "b": 2}
    found = tried(history(builds, needs, is_chosen=True), agent_limits=agents)
    assert found.before.walls[0] == pytest.approx(simpy_walls(builds, needs, {}), abs=0.1)
    assert found.after.walls[0] == pytest.approx(simpy_walls(builds, needs, agents), abs=0.1)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_steady_pipelines_month_is_its_real_bill(seed):
    builds, needs = pipeline(random.Random(seed))
    minutes = sum(math.ceil(job.seconds / 60) for each in builds for job in each.jobs)
    assert tried(history(builds, needs)).before.cost_per_month_usd == pytest.approx(minutes)


@pytest.mark.parametrize("seed", SEEDS)
def test_rows_add_up_and_a_trial_gives_the_forecasts_figures(seed):
    rng = random.Random(seed)
    known, asked = history(*pipeline(rng)), scenario(rng)
    found = forecast(known, asked)
    wall, _, cost, monthly = found.difference
    assert sum(row.wall_change_seconds for row in found.effects) == pytest.approx(wall.expected)
    rows = [row.after.bill - row.before.bill for row in found.effects]
    assert sum(row.priced_usd for row in rows) == pytest.approx(cost.expected)
    assert -sum(map(saving, found.effects)) == pytest.approx(monthly.expected, abs=1e-4)
    assert all(each.low <= each.expected <= each.high for each in (found.after.wall, monthly))
    trial = forecast(known, Scenario(), trigger=found.trigger).trial(asked.changes)
    assert trial.wall_seconds == found.after.wall_seconds
    assert trial.monthly == found.after.monthly


@pytest.mark.parametrize("seed", SEEDS)
def test_a_change_that_is_already_so_gives_exactly_zero(seed):
    rng = random.Random(seed)
    asked = scenario(rng)
    known = history(*pipeline(rng))
    again = forecast(replace(known, today=forecast(known, asked).changed), asked)
    assert [each.expected for each in again.difference] == [0, 0, 0, 0]


def test_a_difference_is_surer_than_either_side():
    rng = random.Random(0)
    builds = [
        build(n, [Job("a", rng.uniform(300, 900)), Job("b", rng.uniform(280, 320))])
        for n in range(30)
    ]
    found = tried(history(builds, {"b": ["a"]}), {"step": "b", "remove": True})
    change, side = found.difference.wall, found.after.wall
    assert change.low < -300 < change.high
    assert change.high - change.low < (side.high - side.low) / 10
    change, side = found.difference.machine, found.after.machine
    assert change.low < -mean(each.jobs[1].seconds for each in builds) < change.high
    assert change.high - change.low < (side.high - side.low) / 10


@pytest.mark.parametrize("seed", range(40))
def test_a_change_lies_within_its_own_range(seed):
    rng = random.Random(seed)
    builds, needs = pipeline(rng, rng.choice((5, 12, 39)))
    for each in rng.sample(builds, len(builds) // 2):  # so that the median lies at a gap
        each.jobs = [job._replace(wait=job.wait + rng.choice((0, 0, 3000))) for job in each.jobs]
    known = history(builds, needs)
    if seed % 2:  # today is a prediction too, as under an edited definition
        edits = ({"step": step, "shards": 5} for step in rng.sample(STEPS, 3))
        known = replace(known, today=tried(known, *edits).changed)
    for change in forecast(known, scenario(rng)).difference:
        assert change.low <= change.expected <= change.high


def test_a_median_that_one_build_carries_over_a_gap_lies_within_its_range():
    # Of 29 builds, 14 are long. Only the first gets much longer, and is then the middle one.
    def jobs(day):
        image = Job("image", 2000 if day % 2 else 20)
        return [image, Job("test", 600), Job("lint", 1 if day else 550)]

    known = history([build(day, jobs(day)) for day in range(29)])
    change = tried(known, {"step": "test", "needs": ["lint"]}).difference.wall
    assert astuple(change) == (550, 0, 550)


def test_priority_decides_between_jobs_that_arrive_together():
    jobs = [Job("low", 10), Job("urgent", 10, priority=1)]
    found = tried(history([build(0, jobs)], is_chosen=True), agent_limits={"q": 1})
    assert {bar.step: bar.start for bar in found.after.timeline().bars} == {"low": 10, "urgent": 0}


def test_a_limit_keeps_a_wait_that_no_job_explains():
    known = history([build(0, [Job("a", 100, wait=50)])], is_chosen=True)
    assert tried(known, agent_limits={"q": 1}).after.wall_seconds == 150


def test_the_critical_path_goes_through_a_step_that_is_gone():
    jobs = [Job("a", 100), Job("gone", 50), Job("c", 10), Job("aside", 30)]
    known = history([build(0, jobs)], {"gone": ["a"], "c": ["gone"]})
    found = tried(known, {"step": "gone", "remove": True})
    assert [bar.step for bar in found.after.timeline().critical_path] == ["a", "c"]
    assert found.after.critical() == {"a": 100, "c": 10}
