"""`shards` on phases, machine sizes, workers, triggers and budgets."""

import re
import shlex

import pytest
from pytest import approx

import explorer
from explorer import ExplorerError
from explorer.render.result import specs_of
from explorer.render.words import money


def jobs(count=3, first=1, **fields):
    row = {"step": "unit", "queue": "ubuntu-latest", "setup_seconds": 100, **fields}
    return [{"build": build, **row} for build in range(first, first + count)]


@pytest.fixture(scope="module")
def compiles(read_only):
    return read_only("compiles", jobs(duration_seconds=1500, phase_compile=600, phase_tests=800))


@pytest.fixture(scope="module")
def timed(read_only):
    """Tests of 400, 200, 100 and 100 s, one after another."""
    times = {"a": 400, "b": 200, "c": 100, "d": 100}
    tests = [{"step": "unit", "build": 3, "test": f"t.py::{n}", "seconds": times[n]} for n in times]
    return read_only("timed", jobs(duration_seconds=900), tests)


@pytest.fixture
def compiles_by_default(compiles, monkeypatch):
    """For the command line, and for `explorer.open()`."""
    monkeypatch.setenv("CI_EXPLORER_STORE", compiles._space.name)
    return compiles


def test_phases_come_from_a_table_with_their_roles(compiles_by_default, cli):
    ran = cli(
        "shards", "unit", "--shards", 4, "--splitter", "even", "--queue", "ubuntu-latest", "--json"
    )
    phases = [(each["name"], each["seconds"], each["role"]) for each in ran.json["phases"]]
    assert phases == [
        ("setup", 100, "repeats"),
        ("compile", 600, "repeats"),
        ("tests", 800, "splits"),
    ]
    [option] = ran.json["options"]
    assert (option["wall_seconds"], option["machine_seconds"]) == (900, 3600)


def test_a_cache_is_asked_about_alone(compiles_by_default, cli):
    answer = cli("shards", "unit", "--takes", "compile=1m", "--json").json
    assert [option["wall_seconds"] for option in answer["options"]] == [960]
    assert "if compile takes 1 min" in answer["headline"]


def test_a_step_where_nothing_splits_is_not_sharded_even_to_meet_a_budget(compiles):
    answer = compiles.shards("unit", repeats="tests", queues="ubuntu-latest", budget="5m").to_dict()
    assert answer["recommended_shards"] == 1
    assert "shards cannot help" in answer["headline"]


def test_a_larger_a_smaller_and_an_arm_machine_stand_beside_the_shards(compiles):
    queues = compiles.shards("unit").frame()["queue"].unique(maintain_order=True).to_list()
    assert queues == ["ubuntu-latest", "ubuntu-latest-4-cores", "ubuntu-slim", "ubuntu-24.04-arm"]


def test_an_untried_larger_machine_is_recommended_only_where_nothing_surer_will_do(compiles):
    assert compiles.shards("unit", budget="20m").to_dict()["recommended_queue"] == "ubuntu-latest"
    answer = compiles.shards("unit", budget="10m").to_dict()
    assert answer["recommended_queue"] == "ubuntu-latest-4-cores"
    assert any("Try ubuntu-latest-4-cores once" in each for each in answer["warnings"])


def test_a_public_repositorys_standard_runners_are_free_and_twice_the_size(
    compiles_by_default, write
):
    public = explorer.open(prices=write("prices.toml", "public_repository = true"))
    answer = public.shards("unit").to_dict()
    assert answer["today"]["cost_usd"] == 0
    assert "ubuntu-latest-8-cores" in {option["queue"] for option in answer["options"]}


def test_workers_deal_timed_tests_down_to_the_longest(timed):
    def wall(queue, workers):
        return timed.shards("unit", queues=queue, shards=1, workers=workers).frame()[
            "wall_seconds"
        ][0]

    assert wall("ubuntu-latest", 1) == approx(900)
    assert wall("ubuntu-latest", 8) == wall("ubuntu-latest-8-cores", 8) == approx(500)
    [offered, *_] = timed.shards("unit").to_dict()["worker_options"]
    assert (offered["workers"], offered["wall_seconds"]) == (2, approx(500))


@pytest.mark.parametrize(
    ("phase_tests", "machine"), [(1000, 2 * 400 + 800), (1400, 2 * 200 + 1400)]
)
def test_a_little_untimed_time_in_the_tests_phase_repeats(ci, write, phase_tests, machine):
    """Setup and install take 200 s, and the timed tests 800 s."""
    rows = jobs(duration_seconds=200 + phase_tests, phase_install=100, phase_tests=phase_tests)
    ci.add(write("jobs.csv", rows))
    tests = [{"test": f"t.py::{name}", "seconds": 400} for name in "ab"]
    ci.add(write("tests.csv", tests), step="unit", build=3)
    assert ci.shards("unit", shards=2).to_dict()["shown"]["machine_seconds"] == approx(machine)


def test_over_budget_at_any_count_is_said_of_the_queue_shown(timed):
    def warnings(**more):
        answer = timed.shards("unit", shards="1-2", budget="7m", **more).to_dict()
        return " ".join(answer["warnings"])

    assert "at any count of shards on ubuntu-latest" in warnings(queues="ubuntu-latest")
    assert "any count" not in warnings(queues="gpu_1_queue", speed=0.5, show_shards=1)


def test_the_best_count_may_lie_past_eight(ci, write):
    ci.add(write("jobs.csv", jobs(duration_seconds=13_100, queue="q")))
    assert ci.shards("unit", budget=1100, splitter="even").to_dict()["recommended_shards"] == 13


def test_a_cheaper_queue_that_is_slower_than_today_takes_a_budget_and_says_so(ci, write):
    old = jobs(duration_seconds=1000, queue="h200_18gb")
    ci.add(write("jobs.csv", old + jobs(first=4, duration_seconds=600, queue="gpu_1_queue")))
    assert ci.shards("unit", shards=1).recommended_queue == "gpu_1_queue"
    answer = ci.shards("unit", shards=1, budget="20m").to_dict()
    assert answer["headline"].startswith('"unit" slows from 10 min to 17 min')
    assert any("slower than today" in each for each in answer["warnings"])
    # As two shards of 100 s of setup and 450 s of tests, the cheaper queue is quick enough.
    halved = ci.shards("unit", shards="1-2", setup=100, splitter="even")
    assert (halved.recommended_queue, halved.recommended_shards) == ("h200_18gb", 2)


def test_with_no_budget_no_shard_is_taken_away_that_still_saves_time(ci, write):
    """Each of 4 shards has 600 s of setup and 100 s of tests. One would take 1,000 s."""
    ci.add(
        write(
            "jobs.csv",
            [
                {**job, "shard": n, "shards": 4}
                for n in (1, 2, 3, 4)
                for job in jobs(duration_seconds=700, queue="q")
            ],
        )
    )
    asked = {"step": "unit", "setup": 600, "splitter": "even"}
    assert ci.shards(**asked).recommended_shards == 4
    assert ci.shards(**asked, budget=1000).recommended_shards == 1
    assert ci.shards(**asked, shards="1-3").recommended_shards == 1


def test_a_trigger_can_be_named(ci, write):
    main = jobs(duration_seconds=2400, branch="main")
    ci.add(write("jobs.csv", main + jobs(6, 4, duration_seconds=1000, branch="fix")))

    def today(**trigger):
        return ci.shards("unit", **trigger).to_dict()["today"]["wall_seconds"]

    assert (today(), today(pull_requests=True), today(branch="fix")) == (1000, 1000, 1000)
    assert today(branch="main") == 2400
    with pytest.raises(ExplorerError, match='no recent passed run on branch "mian"'):
        today(branch="mian")


def test_an_unknown_queue_says_how_to_add_it(compiles):
    with pytest.raises(ExplorerError, match=r'"big.one" = \{ usd_per_hour'):
        compiles.shards("unit", queues="big.one")


def test_bitcoins_cross_build_is_not_sharded_and_its_windows_tests_differ_by_trigger(bitcoin):
    assert bitcoin.shards("Linux->Windows cross, no tests").to_dict()["recommended_shards"] == 1
    for trigger, minutes in (({"pull_requests": True}, 18), ({"branch": "master"}, 43)):
        today = bitcoin.shards("Windows, test cross-built", **trigger).to_dict()["today"]
        assert today["wall_seconds"] == approx(minutes * 60, rel=0.05)


def test_shards_on_a_full_queue_wait_and_the_sum_can_decide(ci, write):
    day = "2026-03-0{}T{}:00Z"
    rows = [
        {**row, "created_at": day.format(n, "06:00"), "runnable_at": day.format(n, "06:00")}
        | {"started_at": day.format(n, "06:00")}
        for n, row in enumerate(jobs(duration_seconds=2500, queue="q"), 1)
    ]
    ci.add(write("jobs.csv", rows))
    one_agent = explorer.open(prices=write("prices.toml", "[queues.q]\nagents = 1"))
    answer = one_agent.shards("unit", shards="1-3", splitter="even", show_shards=3).to_dict()
    assert [option["wait_seconds"] for option in answer["options"]] == approx([0, 1300, 1800])
    assert any("Waiting eats all of the gain" in each for each in answer["warnings"])
    assert answer["recommended_shards"] == 1
    assert "plus a wait of 30 min" in answer["headline"]
    advice = one_agent.shards("unit", shards="1-3", splitter="even").headline
    assert "3 shards would lose their gain in waiting" in advice
    assert ci.shards("unit", shards="1-3", splitter="even").recommended_shards == 3


def test_on_a_full_pool_more_shards_make_other_jobs_wait(ci, write):
    """One agent. Each day the step comes first, and another job a second later."""

    def job(day, step, created, started, seconds):
        at = f"2026-03-0{day}T06:"
        times = {"created_at": f"{at}{created}Z", "runnable_at": f"{at}{created}Z"}
        own = {"build": f"{day}{len(step)}", "step": step, "duration_seconds": seconds}
        return {"queue": "q", "setup_seconds": 300, "started_at": f"{at}{started}Z"} | own | times

    rows = [job(day, "unit", "00:00", "00:00", 1500) for day in (1, 2, 3)]
    rows += [job(day, "other", "00:01", "25:00", 600) for day in (1, 2, 3)]
    ci.add(write("jobs.csv", rows))
    one_agent = explorer.open(prices=write("prices.toml", "[queues.q]\nagents = 1"))
    answer = one_agent.shards("unit", shards="1-3", splitter="even", show_shards=3)
    assert [option.others_wait_seconds for option in answer.options] == approx([1499, 1799, 2099])
    assert (
        "Other jobs on q would wait longer: 35 min on average, against 25 min" in answer.warnings[1]
    )


def drawn(result):
    """The labels of the main chart's points."""
    rows = (row for layer in specs_of(result)[0]["layer"] for row in layer["data"]["values"])
    return {row["text"]: row for row in rows if "dx" in row}


def test_the_chart_is_wall_against_machine_time_with_each_cost(compiles):
    result = compiles.shards("unit", queues="ubuntu-latest", shards="1,2,4", splitter="even")
    points = sorted(drawn(result).values(), key=lambda point: point["shards"])
    assert [(p["wall"], p["machine"]) for p in points] == [(1500, 1500), (1100, 2200), (900, 3600)]
    for point, option in zip(points, result.options, strict=True):
        assert point["text"].endswith(money(option.cost_usd))


def test_today_marks_only_what_runs_today(timed):
    result = timed.shards("unit", queues="ubuntu-latest", workers=2)
    assert not [option for option in result.options if "today" in option.remark]
    [today] = [point for text, point in drawn(result).items() if "today" in text]
    assert today["wall"] == approx(900)


def test_workers_and_caches_are_options_on_the_chart(compiles):
    result = compiles.shards("unit")
    [cached] = result.cache_options
    assert 900 < cached.wall_seconds < 1500 and cached.basis == "assumed"
    assert cached.wall_low_seconds < cached.wall_seconds < cached.wall_high_seconds
    assert any(text.startswith("compile cached") for text in drawn(result))


def test_timed_tests_get_workers_on_the_chart(timed):
    assert any(text.startswith("2 workers") for text in drawn(timed.shards("unit")))
    today = timed.shards("unit", show_shards=1)
    assert "with 2 workers it could take 8 min 20 s" in today.headline
    assert not today.scenario.changes


@pytest.mark.parametrize(
    ("speed", "said"),
    [(0.1, "would do better, but its speed is only assumed"), (5, "is ruled out at the given 5")],
)
def test_the_headline_says_when_a_typed_speed_rules_a_queue_out(compiles, speed, said):
    queues = ["ubuntu-latest", "ubuntu-latest-4-cores"]
    result = compiles.shards("unit", queues=queues, speed=speed)
    assert result.recommended_queue == queues[0] and f"{queues[1]} {said}" in result.headline


def test_a_move_states_the_speed_that_was_really_assumed(compiles):
    result = compiles.whatif(explorer.Scenario().move("unit", "ubuntu-latest-4-cores"))
    assert result.after.wall_seconds < 0.9 * result.before.wall_seconds
    assert "same speed" not in result.markdown()
    assert "work is assumed to take 0." in " ".join(result.warnings)


def test_less_memory_is_ranked_last_and_said_in_the_headline(ci, write):
    ci.add(write("jobs.csv", jobs(duration_seconds=1000, queue="big")))
    book = "[queues]\nbig = {usd_per_hour = 9, memory_gb = 64}\n"
    book += "small = {usd_per_hour = 1, memory_gb = 8}"
    priced = explorer.open(prices=write("prices.toml", book))
    both = priced.shards("unit", queues=["big", "small"])
    assert both.recommended_queue == "big"
    for result in (both, priced.shards("unit", queues="small")):
        assert "8 GB of memory, and the step has not passed on less than 64 GB" in result.headline


def test_a_name_that_speaks_of_no_tests_closes_no_option(ci, write):
    ci.add(write("jobs.csv", jobs(step="Docker image", duration_seconds=3600, queue="q")))
    unasked = ci.shards("docker image")
    assert "best left" not in unasked.headline
    assert unasked.recommended_shards == 1 and len(drawn(unasked)) == 8
    assert "if it runs tests" in unasked.headline
    asked = ci.shards("docker image", budget="40m")
    assert "that holds only if it runs tests" in asked.headline
    assert asked.recommended_shards > 1 and "Nothing shows that it runs tests" in str(
        asked.warnings
    )


def test_the_next_command_writes_a_scenario_with_the_same_figures(
    compiles_by_default, cli, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    compiles = compiles_by_default
    result = compiles.shards("unit", setup=120, workers=2, takes={"compile": 60}, budget="10m")
    again = cli(*shlex.split(result.next_command)[1:], "--json").json
    assert again["shown"]["wall_seconds"] == approx(result.shown.wall_seconds)
    after = compiles.whatif("change.toml").after
    assert after.machine_seconds == approx(result.shown.machine_seconds)


def test_counts_that_only_burn_machine_time_stay_off_the_chart_unless_asked_for(compiles):
    def counts(**asked):
        points = drawn(compiles.shards("unit", queues="ubuntu-latest", **asked)).values()
        return max(point["shards"] for point in points)

    # Each shard repeats 700 s of a 1,500 s job, so the sixth passes three times today's.
    assert (counts(show_shards=1), counts(shards="1-8")) == (5, 8)


def test_a_range_is_in_one_unit_so_that_its_row_fits_a_line(ci, write):
    steps = {"seconds": 40, "few minutes": 430, "minutes": 1500, "hours": 12_000}
    rows = [jobs(step=step, duration_seconds=steps[step], setup_seconds=10) for step in steps]
    ci.add(write("jobs.csv", [row for each in rows for row in each]))
    for table in (ci.shards(step).view.tables[0] for step in steps):
        ranges = [row[table.header.index("80% range")] for row in table.rows]
        assert ranges and all(re.fullmatch(r"[\d.]+ to [\d.]+ (s|min|h)", each) for each in ranges)
