"""Capacities learned from history, and which builds a what-if starts from."""

from datetime import datetime, timedelta

import pytest

from explorer import Scenario
from explorer.core.changes import StepChange
from explorer.questions import pools
from explorer.questions.predictors import predictor_of
from tests.stores import holding


def ran(build, step, queue, start, end, runnable=0, **more):
    def at(seconds):
        return (datetime(2026, 1, 1) + timedelta(days=build, seconds=seconds)).isoformat()

    times = {"runnable_at": at(runnable), "started_at": at(start), "finished_at": at(end)}
    return {"build": build, "created_at": at(0), "step": step, "queue": queue, **times, **more}


@pytest.fixture(scope="module")
def queues(tmp_path_factory):
    """Four jobs of 600 s take turns on two agents, and four others each get their own in 20 s."""
    rows = [
        row
        for build in range(3)
        for name, start in zip("ABCD", (0, 0, 600, 600), strict=True)
        for row in (
            ran(build, name, "full", start, start + 600),
            ran(build, f"{name} cloud", "elastic", 20, 620),
        )
    ]
    return holding(tmp_path_factory, rows)


def wall(ci, scenario, **options):
    return ci.whatif(scenario, **options).to_dict()["after"]["wall_seconds"]


def test_a_queue_is_full_only_if_its_waits_grow_with_its_load(queues):
    assert queues.build().to_dict()["learned_agents"] == {"full": 2}


def test_waits_on_a_full_queue_follow_its_agents_and_its_load(queues):
    by_agents = [wall(queues, Scenario().agents("full", count)) for count in (1, 2, 3, 4)]
    assert by_agents == [2400, 1200, 1200, 620]
    assert wall(queues, Scenario().remove("A").remove("B")) == 620
    assert wall(queues, Scenario().shard("D", 4, splitter="even", setup=120)) == 1440


@pytest.mark.parametrize(
    ("step", "shards", "seconds"), [("D", 1, 600), ("D", 4, 1200), ("D cloud", 4, 20)]
)
def test_shards_wait_for_each_other_only_on_a_full_queue(queues, step, shards, seconds):
    """As 4 shards of 240 s, D starts at 600, 840, 1,080 and, once C has ended, 1,200."""
    space = queues._space
    pipeline = space.pipeline(None)
    change = StepChange(step, shards=shards, splitter="even", setup=120)
    prediction = predictor_of(space, pipeline).predict(change)
    found = pools.StepPools(space, pipeline, step, [prediction.queue])
    assert found.waits(prediction).own_seconds == seconds


def test_fewer_agents_never_help_a_real_build(vllm):
    for queue, counts in (("gpu_1_queue", (80, 65, 40, 20)), ("B200", (12, 6, 3, 1))):
        walls = [wall(vllm, Scenario().agents(queue, count), build=57502) for count in counts]
        assert walls == sorted(walls) and walls[0] == pytest.approx(7371, abs=0.5) != walls[-1]


def test_a_dependency_is_the_one_that_many_builds_agree_on(vllm):
    path = [job["step"] for job in vllm.build(58604).to_dict()["critical_path"]]
    assert path[:2] == ["bootstrap", ":docker: Build image"]


def test_a_definition_shows_a_dependency_that_ended_earlier(ci, write):
    rows = [ran(1, "image", "q", 0, 500), ran(1, "data", "q", 0, 300)]
    ci.add(
        write("jobs.csv", [*rows, ran(1, "long", "q", 0, 550), ran(1, "e2e", "q", 500, 900, 500)])
    )
    steps = "".join(f"- {{label: {n}, key: {n}, command: x}}\n" for n in ("image", "data", "long"))
    last = "- {label: e2e, command: x, depends_on: [image, data]}"
    definition = write("pipeline.yml", f"steps:\n{steps}{last}")
    assert wall(ci, Scenario(), definition=definition) == 900
    assert wall(ci, Scenario().remove("image"), definition=definition) == 700
    assert wall(ci, Scenario().remove("image")) == 550


def test_cancelled_and_partial_builds_are_spend_but_no_starting_point(ci, write):
    rows = [ran(build, step, "gpu_1_queue", 0, 600) for build in range(3) for step in "ABC"]
    rows += [ran(3, step, "gpu_1_queue", 0, 100, state="canceled") for step in "ABC"]
    ci.add(write("jobs.csv", [*rows, ran(4, "A", "gpu_1_queue", 0, 300)]))
    found = ci.whatif(Scenario()).to_dict()
    assert (found["builds"], found["before"]["wall_seconds"]) == (["0", "1", "2"], 600)
    a_day = (3 * 1800 + 300 + 300) / 5 / 3600 * 1.3232
    assert found["before"]["cost_per_month_usd"] == pytest.approx(30 * a_day)
