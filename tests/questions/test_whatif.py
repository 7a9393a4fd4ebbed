import pytest

import explorer
from explorer import ExplorerError, Scenario
from explorer.core.bundled import DATA
from tests.stores import holding


def job(step, seconds, queue="gpu", needs="", build=1, **more):
    row = {"build": build, "step": step, "queue": queue, "duration_seconds": seconds}
    return {**row, "depends_on": needs, **more}


FAN_OUT = [job("image", 600, "cpu"), *(job(name, 600, needs="image") for name in "ABCD")]


@pytest.fixture
def load(ci, write):
    def load(rows):
        ci.add(write("jobs.csv", rows))
        return ci

    return load


@pytest.fixture(scope="module")
def fan_out(tmp_path_factory):
    return holding(tmp_path_factory, FAN_OUT)


@pytest.fixture(scope="module")
def one_job(tmp_path_factory):
    only = job("a", 1100, setup_seconds=100, created_at="2026-01-01T00:00:00Z")
    return holding(tmp_path_factory, [only])


def after(ci, scenario, **options):
    return ci.whatif(scenario, **options).to_dict()["after"]


@pytest.mark.parametrize("build", [None, 1])
def test_four_steps_after_an_image(fan_out, build):
    two = Scenario().agents("gpu", 2)
    assert after(fan_out, Scenario(), build=build)["wall_seconds"] == 1200
    assert after(fan_out, two, build=build)["wall_seconds"] == 1800
    for step in "ABCD":
        found = fan_out.whatif(
            two.shard(step, 4, splitter="even", setup=120), build=build
        ).to_dict()
        assert found["after"]["machine_seconds"] == 3360
        assert found["after"]["wall_seconds"] >= 1980
        assert [row["wall_change_seconds"] > 0 for row in found["rows"]] == [True, True]


def test_each_build_keeps_its_own_times_and_the_median_is_reported(load):
    ci = load([job("a", seconds, build=n) for n, seconds in enumerate((700, 100, 300, 500, 1900))])
    found = ci.whatif(Scenario().shard("a", 2, splitter="even", setup=50)).to_dict()
    assert [found["before"][key] for key in ("wall_seconds", "machine_seconds")] == [500, 700]
    assert found["before"]["wall_p90_seconds"] == pytest.approx(700 + 0.6 * 1200)
    assert [found["after"][key] for key in ("wall_seconds", "machine_seconds")] == [275, 750]
    assert after(ci, Scenario(), last=2)["wall_seconds"] == 1200


def test_a_limit_in_the_price_book_holds_before_and_after(fan_out, write):
    ci = explorer.open(fan_out._space.store.path, prices=write("p.toml", "queues.gpu.agents = 2"))
    found = ci.whatif(Scenario().agents("gpu", 1)).to_dict()
    assert (found["before"]["wall_seconds"], found["after"]["wall_seconds"]) == (1800, 3000)
    assert found["after"]["wait_seconds"] == 600 + 1200 + 1800


def test_overlapping_builds_of_any_pipeline_take_agents(load):
    ci = load(
        [
            job("other", 600, pipeline="x", build=7, created_at="2026-01-01T00:00:00Z"),
            job("mine", 100, pipeline="y", build=8, created_at="2026-01-01T00:01:40Z"),
            job("mine", 100, pipeline="y", build=9, created_at="2026-01-01T05:00:00Z"),
        ]
    )
    one = Scenario().agents("gpu", 1)
    assert [after(ci, one, build=build)["wall_seconds"] for build in (8, 9)] == [600, 100]
    assert ci.build(8).to_dict()["suggested_agents"] == {"gpu": 2}


def test_a_stores_only_job_does_not_compete_with_itself(one_job):
    assert one_job.whatif(Scenario()).suggested_agents == {"gpu": 1}


def test_an_unpriced_queue_is_not_free(load):
    ci = load([job("a", 3600, "gpu_1_queue"), job("b", 1800)])
    both, rest = after(ci, Scenario()), after(ci, Scenario().remove("a"))
    assert (both["cost_usd"], both["unpriced_seconds"]) == (pytest.approx(1.3232), 1800)
    assert rest["cost_usd"] is None
    assert after(ci, Scenario().price("gpu", 2))["cost_usd"] == pytest.approx(2.3232)


def test_a_priced_queue_may_be_new(one_job):
    found = after(one_job, Scenario().price("next", 3.6).move("a", "next", speed=0.5))
    assert (found["wall_seconds"], found["cost_usd"]) == pytest.approx((600, 0.6))


def test_dropped_tests_save_their_own_time(load, write):
    ci = load([job("a", 1000, setup_seconds=100)])
    tests = [{"test": f"t.py::{name}", "seconds": s} for name, s in (("x", 600), ("y", 300))]
    ci.add(write("tests.csv", tests), step="a", build=1)
    assert after(ci, Scenario().drop_tests("a", "t.py::y"))["wall_seconds"] == pytest.approx(700)
    assert after(ci, Scenario().shard("a", 2))["wall_seconds"] == pytest.approx(700)


@pytest.mark.parametrize(
    ("scenario", "message"),
    [
        (Scenario().shard("A", 2).shard("imag", 2), 'change 2: No step "imag".*"image"'),
        (Scenario().move("A", "gppu"), 'change 1: No queue "gppu".*"gpu"'),
        (Scenario().agents("gppu", 1), 'agents: No queue "gppu"'),
        (Scenario().price("gppu", 1), 'prices: No queue "gppu"'),
        (Scenario().retire("nowhere"), 'change 1: No queue "nowhere"'),
        (Scenario().shard("A", 2).shard("a", 3), "change 2: it contradicts change 1"),
        (Scenario().remove("A").move("A", "cpu"), 'change 2: .*one removes "A"'),
        (Scenario().retire("cpu").move("A", "cpu"), "change 2: .*which change 1 retires"),
        (Scenario().retire("gpu", "cpu").retire("cpu", "gpu"), "change 1: .*change 2 retires"),
        (Scenario().retire("gpu", "cpu").retire("gpu"), "change 2: it contradicts change 1"),
        (Scenario().shard("A", 2).retire("gpu"), 'change 1: it contradicts change 2: "A" goes'),
        (Scenario().retire("gpu").agents("gpu", 2), "agents: .*change 1 retires"),
        (Scenario().shard("A", 2, setup="1h"), "change 1: A setup of 1 h is longer"),
        (Scenario().drop_tests("A", "x.py"), 'change 1: "A" has no test timings'),
        (Scenario().remove("A", from_queue="cpu"), 'change 1: "A" does not run on "cpu"'),
    ],
    ids=range(15),
)
def test_a_wrong_entry_is_named(fan_out, scenario, message):
    with pytest.raises(ExplorerError, match=message):
        fan_out.whatif(scenario)


def test_a_dependency_cycle_is_named(load, cli, write):
    load([job("a", 1, needs="b"), job("b", 1, needs="c"), job("c", 1, needs="a")])
    ran = cli("whatif", write("s.toml", ""))
    assert ran.code == 2
    assert '"a" needs "b"' in ran.err and '"b" needs "c"' in ran.err


@pytest.mark.parametrize(("build", "seconds"), [(57431, 8722), (57502, 7371), (6780, 11340)])
def test_an_empty_scenario_reproduces_a_real_build(vllm, build, seconds):
    found = vllm.whatif(Scenario(), build=build).to_dict()
    assert found["before"] == found["after"]
    assert found["after"]["wall_seconds"] == pytest.approx(seconds, abs=0.5)


@pytest.mark.parametrize("path", sorted((DATA / "scenarios").iterdir()), ids=lambda path: path.stem)
def test_the_examples_run_and_their_rows_add_up(demo, path):
    found = demo.whatif(path).to_dict()
    before, now = found["before"], found["after"]
    assert now != before
    for total, part in (
        ("wall_seconds", "wall_change_seconds"),
        ("machine_seconds", "machine_change_seconds"),
        ("cost_usd", "cost_change_usd"),
    ):
        assert before[total] + sum(row[part] or 0 for row in found["rows"]) == pytest.approx(
            now[total]
        )
    assert now["wall_low_seconds"] <= now["wall_seconds"] <= now["wall_high_seconds"]


def test_ranges_are_the_same_each_time(demo, demo_store):
    scenario, build = Scenario().shard("Quantization", 3), demo.build().to_dict()["build"]
    one, other = (after(ci, scenario, build=build) for ci in (demo, explorer.open(demo_store)))
    assert one == other
    assert one["machine_low_seconds"] < one["machine_seconds"] < one["machine_high_seconds"]


def test_a_priced_queue_in_another_letter_case_is_not_a_new_one(fan_out):
    limited = after(fan_out, Scenario().price("GPU", 3.6).agents("GPU", 2))
    assert (limited["wall_seconds"], limited["cost_usd"]) == (1800, pytest.approx(2.4))
    moved = fan_out.whatif(Scenario().price("CPU", 3.6).move("A", "CPU")).to_dict()
    assert {row["queue"] for row in moved["rows"]} == {"cpu"}


def test_a_step_with_only_test_timings_is_told_to_have_no_job(ci, write):
    ci.add(write("tests.csv", [{"test": "a.py::t", "seconds": 5}]), step="P")
    with pytest.raises(ExplorerError, match="only test timings"):
        ci.whatif(Scenario().shard("P", 2))


def test_a_step_too_new_for_the_median_to_show_gets_warnings(load):
    old = [job("a", 600, build=n) for n in range(1, 21)]
    ci = load(old + [job("new", 3600, build=n) for n in range(16, 21)])
    stops, shift, rare = ci.whatif(Scenario().remove("new"), last=20).to_dict()["warnings"]
    assert "stops running" in stops
    assert "took about 1 h" in shift and "--last 5" in shift and "only 5 of the 20" in rare
    assert shift in ci.optimize("20m", last=20).to_dict()["warnings"]


@pytest.mark.parametrize(
    ("shards", "splitter"), [(2, None), (4, None), (4, "longest-first"), (3, "hash")]
)
def test_a_row_has_the_figures_that_shards_gives(demo, shards, splitter):
    step = "Language Models"
    alone = demo.shards(step, shards=shards, splitter=splitter).to_dict()
    wanted = alone["today"]["queue"], shards
    [option] = (each for each in alone["options"] if (each["queue"], each["shards"]) == wanted)
    [row] = demo.whatif(Scenario().shard(step, shards, splitter=splitter)).to_dict()["rows"]
    assert row["step_wall_before_seconds"] == pytest.approx(alone["today"]["wall_seconds"])
    assert row["step_wall_after_seconds"] == pytest.approx(option["wall_seconds"])
    assert row["splitter"] == alone["splitter"]


def test_a_new_split_at_todays_count_shortens_the_replayed_step(demo):
    latest = demo.whatif(Scenario()).to_dict()["builds"][-1]
    [row] = demo.whatif(Scenario().shard("Language Models", 2), build=latest).to_dict()["rows"]
    assert row["step_wall_after_seconds"] < 0.9 * row["step_wall_before_seconds"]


def test_a_second_change_to_a_step_starts_where_the_first_ended(demo):
    scenario = Scenario().shard("Kernels MoE", 6).move("Kernels MoE", "h200_18gb")
    first, second = demo.whatif(scenario).to_dict()["rows"]
    assert second["step_wall_before_seconds"] == first["step_wall_after_seconds"]


def test_the_headline_tells_of_passed_jobs_that_stop_and_of_a_change_that_is_made(fan_out):
    assert fan_out.whatif(Scenario().timeout("A", 300)).headline.endswith(
        "stops 1 job that passed."
    )
    assert fan_out.whatif(Scenario().move("A", "gpu")).headline.endswith("how it runs today.")
    assert "today" not in fan_out.whatif(Scenario().move("A", "cpu")).headline


def test_a_change_to_a_step_that_has_been_merged_is_refused(fan_out):
    with pytest.raises(ExplorerError, match='change 2: change 1 merges "A" into "AB"'):
        fan_out.whatif(Scenario().merge("A", "B", into="AB").remove("A"))


def test_the_chart_draws_a_build_that_has_the_changed_step(load):
    sometimes = [job("docs", 300, build=build) for build in (2, 4)]
    ci = load([*(job("test", 600 + build, build=build) for build in range(1, 6)), *sometimes])
    chart = ci.whatif(Scenario().remove("docs")).chart().to_dict()
    assert chart["title"][-7:] in ("build 2", "build 4")
