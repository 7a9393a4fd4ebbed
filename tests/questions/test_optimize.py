import math
import random
from dataclasses import replace
from heapq import heapreplace
from itertools import product

import pytest

import explorer
from explorer import ExplorerError, Scenario
from tests.questions.pipelines import Pipelines

RATES = {"a": 1.0, "b": 3.5}
MOST = 4


STORE = Pipelines("optimize")
given, pipeline = STORE.given, STORE.fixture()


def job(step, seconds, queue="gpu_1_queue", build=1, **more):
    times = {"duration_seconds": seconds, "setup_seconds": 100}
    return {"build": build, "step": step, "queue": queue, **times, **more}


def changes(result):
    rows = result.to_dict()["rows"]
    return {row["step"]: (row["shards"], row["queue"]) for row in rows}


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


def queued_wall(steps, counts, agents):
    """Agents take the steps in the order that they become ready."""
    free, ends = {queue: [0] * count for queue, count in agents.items()}, {}
    while len(ends) < len(steps):
        ready, place = min(
            (max((ends[need] for need in step[4]), default=0), place)
            for place, step in enumerate(steps)
            if place not in ends and all(need in ends for need in step[4])
        )
        queue, setup, work, *_ = steps[place]
        own = free.get(queue, [0] * counts[place])
        for _ in range(counts[place]):
            end = max(ready, own[0]) + setup + work / counts[place]
            heapreplace(own, end)
            ends[place] = max(ends.get(place, 0), end)
    return max(ends.values())


def brute_force(steps, agents):
    """The wall time and cost of every choice of shard counts."""
    for counts in product(range(1, MOST + 1), repeat=len(steps)):
        ends, cost = [], 0
        for n, (queue, setup, work, _, needs) in zip(counts, steps, strict=True):
            ends.append(max((ends[need] for need in needs), default=0) + setup + work / n)
            cost += n * math.ceil((setup + work / n) / 60) / 60 * RATES[queue]
        wall = queued_wall(steps, counts, agents) if agents else max(ends)
        yield round(wall, 4), cost, counts


@pytest.mark.parametrize(("steps", "agents"), [(5, {}), (4, {"a": 3, "b": 2})])
def test_the_optimiser_equals_brute_force(ci, write, steps, agents):
    drawn = pipelines(4, steps)
    ci = opened(ci, write, drawn)
    for index, graph in enumerate(drawn):
        every = sorted(brute_force(graph, agents))
        for target in (every[len(every) // 20][0] + 0.01, every[len(every) // 2][0] + 0.01):
            options = {"agents": agents, "max_shards": MOST, "splitter": "even"}
            found = ci.optimize(target, pipeline=f"p{index}", **options).to_dict()
            assert found["target_met"]
            assert found["proven_optimal"]
            assert found["after"]["wall_seconds"] <= target
            costs = {counts: cost for _, cost, counts in every}
            picked = {row["step"]: row["shards"] for row in found["rows"]}
            cost = costs[tuple(picked.get(f"s{n}", step[3]) for n, step in enumerate(graph))]
            assert found["after"]["cost_usd"] == pytest.approx(cost)
            # A cheaper plan may fit at its expected times, but then the chance is under a half.
            for counts in (n for wall, c, n in every if wall <= target and c < cost - 1e-9):
                plan = Scenario(pipeline=f"p{index}").replace(agent_limits=agents)
                for n, count in enumerate(counts):
                    if count != graph[n][3]:
                        plan = plan.shard(f"s{n}", count, splitter="even")
                assert ci.whatif(plan).to_dict()["after"]["wall_seconds"] > target


@given([job("long", 3100)])
def test_out_of_reach_it_gives_the_knee_and_not_the_last_minute(pipeline):
    # From n to n + 1 shards, wall time falls by 3000 / n / (n + 1) s and machine time grows by
    # 100 s. A second of the one is worth two of the other, so the eighth shard is the last to pay.
    found = pipeline.optimize("1m", splitter="even", moves=False).to_dict()
    assert [row["shards"] for row in found["rows"]] == [8]
    assert (found["target_met"], found["chance_of_meeting_target"]) == (False, 0)
    assert "too little for their cost" in found["blockers"][0]["reason"]


def test_shards_that_cost_nothing_must_be_worth_their_machine_time(ci, write):
    # As above: the eighth shard is the last to pay for its 100 s.
    ci.add(write("j.csv", [job("long", 3100, "free")]))
    ci = explorer.open(prices=write("prices.toml", "[queues.free]\nusd_per_hour = 0\n"))
    assert changes(ci.optimize("1m", splitter="even")) == {"long": (8, "free")}
    assert changes(ci.optimize(351, splitter="even")) == {"long": (12, "free")}


def history(seed):
    """Three noisy builds of nine steps, with dependencies and a retry now and then."""
    rng, rows = random.Random(seed), []
    for index in range(9):
        queue, seconds = rng.choice(("gpu_1_queue", "gpu_4_queue")), rng.randint(300, 3000)
        needs = "|".join(f"s{need}" for need in range(min(index, 3)) if rng.random() < 0.3)
        shards = rng.choice((1, 1, 3))
        for build, shard in product((1, 2, 3), range(1, shards + 1)):
            own = job(f"s{index}", seconds * rng.uniform(0.8, 1.3), queue, build, shard=shard)
            own |= {"depends_on": needs, "attempt": 1, "state": "passed"}
            rows += (
                [own] if rng.random() > 0.1 else [own | {"state": "failed"}, own | {"attempt": 2}]
            )
    return rows


NOISY = [STORE.add(history(seed)) for seed in range(6)]


@pytest.mark.parametrize(("seed", "pipeline"), list(enumerate(NOISY)), indirect=["pipeline"])
def test_every_change_earns_its_place(pipeline, seed):
    base = Scenario().agents("gpu_1_queue", 6) if seed % 2 else Scenario()
    target = 0.8 * pipeline.whatif(base).to_dict()["after"]["wall_seconds"]
    result = pipeline.optimize(target, from_=base, max_shards=6, max_changes=(None, 4, 6)[seed % 3])
    found, proposal = result.to_dict(), result.scenario
    assert found["rows"] == pipeline.whatif(proposal).to_dict()["rows"]
    assert found["target_met"] == (found["chance_of_meeting_target"] >= 0.5)
    assert 0 < len(proposal.changes) <= (9, 4, 6)[seed % 3]
    goal = max(target, found["after"]["wall_seconds"])
    for change in proposal.changes:
        others = tuple(other for other in proposal.changes if other != change)
        smaller = [others]
        if change.shards and change.shards > 1:
            smaller.append((*others, replace(change, shards=change.shards - 1)))
        for each in smaller:
            after = pipeline.whatif(proposal.replace(changes=each)).to_dict()["after"]
            assert after["wall_seconds"] > goal or after["cost_usd"] >= found["after"]["cost_usd"]


@given([job(f"s{n}", 1000 * n) for n in range(1, 6)])
def test_a_limit_on_changes_spends_them_on_the_latest_steps(pipeline):
    result = pipeline.optimize(1100, splitter="even", max_changes=2)
    assert changes(result) == {"s5": (2, "gpu_1_queue"), "s4": (2, "gpu_1_queue")}
    assert "out of reach in 2 changes, but 4 would do" in result.headline
    assert result.to_dict()["blockers"][0]["reason"] == "no more changes are allowed"


@given([job("unit a", 2000), job("unit b", 2000), job("other", 4000)])
def test_kept_steps_stay_and_are_named_where_they_block(pipeline):
    result = pipeline.optimize(1100, splitter="even", keep="unit *")
    assert list(changes(result)) == ["other"]
    assert result.to_dict()["blockers"][0]["reason"] == "it is to stay as it is"
    with pytest.raises(ExplorerError, match="nothing"):
        pipeline.optimize(1100, keep=["nothing"])


@given([job("a", 3100), job("b", 3100), job("gone", 9000)])
def test_a_given_scenario_is_kept_and_built_on(pipeline):
    base = Scenario().shard("a", 6, splitter="even").remove("gone")
    result = pipeline.optimize(1100, splitter="even", from_=base, max_changes=1)
    assert [(row["step"], row["shards"]) for row in result.to_dict()["rows"]] == [
        ("a", 6),
        ("gone", 0),
        ("b", 3),
    ]
    assert result.headline.startswith("With 1 further change")


@given([job("one", 1000, "h200_18gb"), job("one", 1000, build=2), job("two", 900, "h200_18gb", 2)])
def test_no_step_moves_to_a_queue_that_the_given_scenario_retires(pipeline):
    assert "one" in changes(pipeline.optimize("1h", build=2))
    base = Scenario().retire("h200_18gb", "gpu_1_queue")
    assert "one" not in changes(pipeline.optimize("1h", build=2, from_=base))


@given([job("a", 1000), job("b", 1000)])
def test_a_definition_gives_the_dependencies(pipeline, write):
    steps = "steps:\n- {label: a, key: a, command: x}\n- {label: b, command: y, depends_on: a}\n"
    assert not changes(pipeline.optimize(1600, splitter="even"))
    found = pipeline.optimize(
        1600, splitter="even", definition=write("pipeline.yml", steps)
    ).to_dict()
    assert (found["before"]["wall_seconds"], found["after"]["wall_seconds"]) == (2000, 1550)


@given(history(0))
def test_progress_only_rises_and_ends_at_one(pipeline):
    shares = []
    pipeline.optimize("30m", progress=shares.append)
    assert shares == sorted(shares) and len(shares) > 3 and shares[-1] == 1


@given([job("long", 3100), *(job("small", 150, shard=n) for n in (1, 2, 3))])
def test_it_shards_what_is_late_and_merges_what_is_not(pipeline):
    options = {"splitter": "even", "moves": False}
    assert changes(pipeline.optimize(1100, **options)) == {
        "long": (3, "gpu_1_queue"),
        "small": (1, "gpu_1_queue"),
    }
    assert list(changes(pipeline.optimize(1100, merges=False, **options))) == ["long"]


@given([job("a", 400, shard=n, timeout_seconds=750) for n in (1, 2, 3, 4)])
def test_a_merged_job_stays_inside_its_timeout(pipeline):
    assert changes(pipeline.optimize("2h", splitter="even")) == {"a": (2, "gpu_1_queue")}


def test_a_step_moves_only_to_a_priced_queue_that_fits(ci, write):
    first = {"one": "h200_18gb", "four (4 GPUs)": "h200_18gb", "free": "spare"}
    rows = [job(step, 1000, queue) for step, queue in first.items()]
    rows += [job(step, 1000, build=2) for step in ("one", "like one", "Eval (H100)")]
    rows += [job("four (4 GPUs)", 1000, "gpu_4_queue", 2), job("free", 1000, "gpu_4_queue", 2)]
    ci.add(write("j.csv", rows))
    moved = changes(ci.optimize("1h", build=2))
    assert moved == {"one": (1, "h200_18gb"), "like one": (1, "h200_18gb")}
    assert changes(ci.optimize("1h", build=2, objective="machine")) == {}


@given([job("a", 1100, "spare"), job("b", 1100, depends_on="a")])
def test_an_unpriced_queue_is_ranked_at_the_assumed_price(pipeline):
    for price, step in ((0.1, "a"), (10, "b")):
        assert list(changes(pipeline.optimize(1700, assumed_price=price, splitter="even"))) == [
            step
        ]


@given([job("Build image", 900), job("a", 900, depends_on="Build image")])
def test_an_impossible_target_gives_the_best_and_what_blocks_it(pipeline):
    found = pipeline.optimize("10m", splitter="even", max_shards=4).to_dict()
    assert (found["target_met"], found["after"]["wall_seconds"]) == (False, 900 + 300)
    assert [blocker["step"] for blocker in found["blockers"]] == ["Build image", "a"]
    assert "Build image" in found["headline"]
    assert [point["wall_seconds"] for point in found["frontier"]] == pytest.approx(
        [1000 + 800 / n for n in (4, 3, 2, 1)]
    )


@given(
    [job("Build image", 1000 + 100 * n, build=n) for n in range(1, 6)]
    + [job("lint", 160, build=n) for n in (1, 2, 4, 5)]
    + [job("lint", 1350, build=3, state="failed")]
)
def test_what_blocks_is_not_a_hang_that_the_median_build_happens_to_have(pipeline):
    assert [blocker.step for blocker in pipeline.optimize("10m").blockers] == ["Build image"]


@given([job(f"test {name}", 600) for name in "abc"])
def test_a_lack_of_agents_is_not_blamed_on_the_step_that_waits(pipeline):
    assert (
        'because of the wait for "gpu_1_queue"'
        in pipeline.optimize(700, agents={"gpu_1_queue": 1}).headline
    )


@pytest.mark.parametrize("one_build", [True, False])
def test_whatif_reproduces_the_written_proposal(cli, demo, demo_store, tmp_path, one_build):
    where = ["--store", demo_store, "--json"]
    where += ["--build", demo.build().to_dict()["build"]] * one_build
    out = tmp_path / "best.toml"
    best = cli("optimize", "--target", "100m", "--out", out, *where).json
    again = cli("whatif", out, *where).json
    assert best["target_met"] and best["rows"]
    ours, theirs = ([each["before"], each["after"], *each["rows"]] for each in (best, again))
    assert theirs == [pytest.approx(each, abs=1e-6) for each in ours]


def test_a_real_build_is_halved_by_sharding_a_few_test_steps(vllm):
    options = {"build": 57502, "moves": False, "merges": False}
    limited = vllm.optimize("65m", **options)
    assert not limited.target_met and len(limited.scenario.changes) <= 10
    result = vllm.optimize("65m", max_changes=limited.changes_needed, **options)
    found = result.to_dict()
    assert found["target_met"] and found["after"]["wall_seconds"] <= 3900
    assert found["after"]["cost_usd"] < 1.03 * found["before"]["cost_usd"]
    assert len(found["rows"]) <= 20
    assert all(row["shards"] <= 6 and "docker" not in row["step"] for row in found["rows"])
    assert vllm.whatif(Scenario.from_toml(found["scenario"])).to_dict()["after"] == found["after"]


@pytest.mark.parametrize(
    "options",
    [
        {"objective": "speed"},
        {"max_shards": 0},
        {"max_changes": -3},
        {"splitter": "x"},
        {"assumed_price": -1},
        {"last": 0},
    ],
)
def test_a_wrong_option_is_refused(demo, options):
    with pytest.raises(ExplorerError, match=str(next(iter(options.values())))):
        demo.optimize("1h", **options)


@given([{"build": 1, "step": "a", "queue": "gpu_1_queue", "duration_seconds": 3000}])
def test_a_splitter_is_spelled_as_freely_as_for_a_plan(pipeline):
    found = pipeline.optimize("30m", splitter="Even", objective="Machine").to_dict()
    assert (found["objective"], found["rows"][0]["shards"]) == ("machine", 2)
    assert 'splitter = "even"' in found["scenario"]


@given(history(1))
def test_a_search_that_runs_out_of_work_says_so(pipeline, monkeypatch):
    monkeypatch.setattr("explorer.model.optimize.search.MOST_WORK", 1)
    found = pipeline.optimize("1h", agents={"gpu_1_queue": 6}).to_dict()
    assert any("limit of work" in note for note in found["notes"])
