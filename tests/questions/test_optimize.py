import math
import random
from itertools import product

import pytest

import explorer
from explorer import ExplorerError, Scenario
from explorer.replay.build import Build, Job, Step, in_order
from explorer.replay.engine import wall_seconds

RATES = {"a": 1.0, "b": 3.5}
MOST = 4


def pipelines(count, steps):
    """Each step: queue, setup, work, shards today, needs."""
    rng = random.Random(steps)
    return [
        [
            (
                rng.choice("ab"),
                rng.randint(10, 120),
                rng.randint(60, 1500),
                rng.choice((1, 1, 3)),
                [need for need in range(place) if rng.random() < 0.35],
            )
            for place in range(steps)
        ]
        for _ in range(count)
    ]


def opened(ci, write, drawn):
    rows = [
        {
            "pipeline": f"p{index}",
            "build": 1,
            "step": f"s{place}",
            "queue": queue,
            "shard": shard + 1,
            "duration_seconds": setup + work / shards,
            "setup_seconds": setup,
            "depends_on": "|".join(f"s{need}" for need in needs),
        }
        for index, steps in enumerate(drawn)
        for place, (queue, setup, work, shards, needs) in enumerate(steps)
        for shard in range(shards)
    ]
    ci.add(write("jobs.csv", rows))
    book = "".join(
        f'[queues.{q}]\nusd_per_hour = {r}\nround_up_to = "1m"\n' for q, r in RATES.items()
    )
    return explorer.open(prices=write("prices.toml", book))


def brute_force(steps, agents):
    """The wall time and cost of every choice of shard counts."""

    def as_steps(counts):
        return [
            Step(str(place), queue, ((Job(setup + work / n),),) * n, tuple(needs))
            for place, (n, (queue, setup, work, _, needs)) in enumerate(
                zip(counts, steps, strict=True)
            )
        ]

    order = [(int(s.name), s.needs) for s in in_order(as_steps([step[3] for step in steps]), "")]
    for counts in product(range(1, MOST + 1), repeat=len(steps)):
        ends, cost = [], 0
        for n, (queue, setup, work, _, needs) in zip(counts, steps, strict=True):
            ends.append(max((ends[need] for need in needs), default=0) + setup + work / n)
            cost += n * math.ceil((setup + work / n) / 60) / 60 * RATES[queue]
        wall = max(ends)
        if agents:
            cut = as_steps(counts)
            ordered = tuple(cut[place]._replace(needs=needs) for place, needs in order)
            wall = wall_seconds(Build("p", "1", ordered), agents)
        yield round(wall, 4), cost


@pytest.mark.parametrize(("steps", "agents"), [(5, {}), (4, {"a": 3, "b": 2})])
def test_the_optimiser_equals_brute_force(ci, write, steps, agents):
    drawn = pipelines(4, steps)
    ci = opened(ci, write, drawn)
    for index, pipeline in enumerate(drawn):
        every = sorted(brute_force(pipeline, agents))
        for target in (1, every[len(every) // 20][0] + 0.01, every[len(every) // 2][0] + 0.01):
            goal = max(target, every[0][0])
            options = {"agents": agents, "max_shards": MOST, "splitter": "even"}
            found = ci.optimize(target, pipeline=f"p{index}", **options).to_dict()
            assert found["target_met"] == (target > 1)
            assert found["proven_optimal"]
            assert found["after"]["wall_seconds"] <= goal + 1e-3
            assert found["after"]["cost_usd"] == pytest.approx(
                min(c for w, c in every if w <= goal)
            )


def job(step, seconds, queue="gpu_1_queue", build=1, **more):
    times = {"duration_seconds": seconds, "setup_seconds": 100}
    return {"build": build, "step": step, "queue": queue, **times, **more}


def changes(result):
    rows = result.to_dict()["rows"]
    return {row["step"]: (row["shards"], row["queue"]) for row in rows}


def test_it_shards_what_is_late_and_merges_what_is_not(ci, write):
    ci.add(write("j.csv", [job("long", 3100), *(job("small", 150, shard=n) for n in (1, 2, 3))]))
    options = {"splitter": "even", "moves": False}
    assert changes(ci.optimize(1100, **options)) == {
        "long": (3, "gpu_1_queue"),
        "small": (1, "gpu_1_queue"),
    }
    assert list(changes(ci.optimize(1100, merges=False, **options))) == ["long"]


def test_a_merged_job_stays_inside_its_timeout(ci, write):
    ci.add(write("j.csv", [job("a", 400, shard=n, timeout_seconds=750) for n in (1, 2, 3, 4)]))
    assert changes(ci.optimize("2h", splitter="even")) == {"a": (2, "gpu_1_queue")}


def test_a_step_moves_only_to_a_priced_queue_that_fits(ci, write):
    first = {"one": "h200_18gb", "four (4 GPUs)": "h200_18gb", "free": "spare"}
    rows = [job(step, 1000, queue) for step, queue in first.items()]
    rows += [job(step, 1000, build=2) for step in ("one", "like one", "Eval (H100)")]
    rows += [job("four (4 GPUs)", 1000, "gpu_4_queue", 2), job("free", 1000, "gpu_4_queue", 2)]
    ci.add(write("j.csv", rows))
    moved = changes(ci.optimize("1h", build=2))
    assert moved == {"one": (1, "h200_18gb"), "like one": (1, "h200_18gb")}
    assert changes(ci.optimize("1h", build=2, objective="machine")) == {}


def test_an_unpriced_queue_is_ranked_at_the_assumed_price(ci, write):
    ci.add(write("j.csv", [job("a", 1100, "spare"), job("b", 1100, depends_on="a")]))
    for price, step in ((0.1, "a"), (10, "b")):
        assert list(changes(ci.optimize(1700, assumed_price=price, splitter="even"))) == [step]


def test_an_impossible_target_gives_the_best_and_what_blocks_it(ci, write):
    ci.add(write("j.csv", [job("Build image", 900), job("a", 900, depends_on="Build image")]))
    found = ci.optimize("10m", splitter="even", max_shards=4).to_dict()
    assert (found["target_met"], found["after"]["wall_seconds"]) == (False, 900 + 300)
    assert [blocker["step"] for blocker in found["blockers"]] == ["Build image", "a"]
    assert "Build image" in found["headline"]
    assert [point["wall_seconds"] for point in found["frontier"]] == pytest.approx(
        [1000 + 800 / n for n in (4, 3, 2, 1)]
    )


@pytest.mark.parametrize("one_build", [True, False])
def test_whatif_reproduces_the_written_proposal(cli, demo, demo_store, tmp_path, one_build):
    where = ["--store", demo_store, "--json"]
    where += ["--build", demo.build().to_dict()["build"]] * one_build
    out = tmp_path / "best.toml"
    best = cli("optimize", "--target", "85m", "--out", out, *where).json
    again = cli("whatif", out, *where).json
    assert best["target_met"] and best["rows"]
    assert [again[key] for key in ("before", "after", "rows")] == [
        best[key] for key in ("before", "after", "rows")
    ]


def test_a_real_build_is_halved_by_sharding_a_few_test_steps(vllm):
    result = vllm.optimize("1h", build=57502, moves=False, merges=False)
    found = result.to_dict()
    assert found["target_met"] and found["after"]["wall_seconds"] <= 3600
    assert found["after"]["cost_usd"] < 1.03 * found["before"]["cost_usd"]
    assert len(found["rows"]) <= 20
    assert all(row["shards"] <= 4 and "docker" not in row["step"] for row in found["rows"])
    assert vllm.whatif(Scenario.from_toml(found["scenario"])).to_dict()["after"] == found["after"]


@pytest.mark.parametrize(
    "options",
    [
        {"objective": "speed"},
        {"max_shards": 0},
        {"splitter": "x"},
        {"assumed_price": -1},
        {"last": 0},
    ],
)
def test_a_wrong_option_is_refused(demo, options):
    with pytest.raises(ExplorerError, match=str(next(iter(options.values())))):
        demo.optimize("1h", **options)


def test_a_splitter_is_spelled_as_freely_as_for_a_plan(ci, write):
    ci.add(write("jobs.csv", [{"step": "a", "queue": "gpu_1_queue", "duration_seconds": 3000}]))
    found = ci.optimize("30m", splitter="Even", objective="Machine").to_dict()
    assert (found["objective"], found["rows"][0]["shards"]) == ("machine", 2)
    assert 'splitter = "even"' in found["scenario"]
