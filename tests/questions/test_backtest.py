import csv
import random
from datetime import datetime, timedelta
from pathlib import Path

import pytest

import explorer
from explorer.render.step_notes import ASSUMED_MOVES, LEARNED_MOVES
from explorer.synthetic.truth import truth
from tests.questions.pipelines import Pipelines

STORE = Pipelines("backtest")
given, pipeline = STORE.given, STORE.fixture()


def daily(step, seconds, queue="gpu_1_queue", start=0):
    return [
        {"build": n, "created_at": datetime(2026, 1, 1) + timedelta(n), "step": step,
         "queue": queue, "duration_seconds": each}
        for n, each in enumerate(seconds, start)
    ]  # fmt: skip


def record(result):
    return {(row["kind"], row["pipeline"]): row for row in result.to_dict()["rows"]}


@given(daily("a", [100, 200, 400]))
def test_a_run_is_predicted_only_from_those_before_it(pipeline):
    row = record(pipeline.backtest())["next_run", pipeline.name]
    # 100 for 200 misses by 50%, and 150 for 400 by 62.5%.
    assert (row["cases"], row["median_error"], row["baseline_error"]) == (2, 0.5625, 0.5625)


@given(daily("a", [1000] * 3) + daily("a", [2000] * 3, "h200_18gb", 3))
def test_a_move_is_predicted_without_the_steps_own_runs_there(pipeline):
    rows = record(pipeline.backtest())
    assert rows["queue_move", pipeline.name]["median_error"] == pytest.approx(0.5)
    assert rows["first_move", pipeline.name]["median_error"] == pytest.approx(0.5)


@pytest.mark.parametrize("noise", [0.02, 0.25])
def test_the_ranges_hold_four_in_five_whatever_the_noise(ci, write, noise):
    rng = random.Random(8)
    steps = [daily(f"s{n}", [rng.lognormvariate(7, noise) for _ in range(30)]) for n in range(40)]
    ci.add(write("jobs.csv", [job for step in steps for job in step]))
    assert 0.75 <= record(ci.backtest())["next_run", "default"]["coverage"] <= 0.85


@given(daily("a", [seconds for seconds in (1000, 1000, 1100, 1300) for _ in range(7)]))
def test_a_week_is_predicted_from_the_month_before_it_beside_the_last_week(pipeline):
    shares = []
    rows = record(pipeline.backtest(progress=shares.append))
    # The second week is met and the last is missed by far, so the third gives the median.
    for kind in ("build_wall", "build_wall_p90", "build_machine"):
        row = rows[kind, pipeline.name]
        assert (row["cases"], row["coverage"]) == (3, pytest.approx(1 / 3))
        assert row["median_error"] == row["baseline_error"] == pytest.approx(100 / 1100)
    [worst] = [miss for miss in pipeline.backtest().worst if miss.kind == "build_wall"]
    assert (worst.predicted_seconds, worst.actual_seconds) == (1000, 1300)
    assert shares == sorted(shares) and shares[-1] == 1


@given(daily("a", [1000] * 4 + [2000] * 4))
def test_a_history_of_under_two_weeks_is_cut_in_half(pipeline):
    row = record(pipeline.backtest())["build_wall", pipeline.name]
    assert (row["cases"], row["median_error"], row["coverage"]) == (1, 0.5, 0)


@pytest.fixture(scope="module", params=["vllm", "bitcoin", "iree", "julia"])
def real(request, shared, built_once):
    folder = shared / request.param
    [jobs], prices = folder.glob("jobs.csv*"), next(folder.glob("prices.toml"), None)
    # Other tests have stores of the same files, but that of vLLM has its builds too.
    name = "vllm-jobs" if request.param == "vllm" else request.param
    store = built_once(name, lambda path: explorer.open(path).add(jobs))
    return request.param, explorer.open(store, prices=prices).backtest()


@pytest.mark.slow
def test_no_row_on_real_history_gets_worse_not_even_a_bad_one(real):
    name, result = real
    with Path(__file__).with_name("backtest_record.csv").open() as file:
        known = {(r["kind"], r["pipeline"]): r for r in csv.DictReader(file) if r["data"] == name}
    rows = record(result)
    assert rows.keys() == known.keys()
    for key, row in rows.items():
        was = known[key]
        assert row["cases"] == int(was["cases"]), key
        assert row["median_error"] <= 1.05 * float(was["median_error"]) + 0.001, key
        assert abs(row["coverage"] - 0.8) <= abs(float(was["coverage"]) - 0.8) + 0.03, key


@pytest.mark.slow
@pytest.mark.parametrize("real", ["vllm"], indirect=True)
def test_vllms_steps_beat_the_baseline_as_the_cards_say(real):
    rows = record(real[1])
    assert rows["next_run", "ci"]["median_error"] <= 0.030
    for key in (("next_run", "ci"), ("next_run", "amd-ci"), ("queue_move", "ci")):
        assert rows[key]["median_error"] < rows[key]["baseline_error"]
        assert 0.75 <= rows[key]["coverage"] <= 0.85
    for kind, said in (("queue_move", LEARNED_MOVES), ("first_move", ASSUMED_MOVES)):
        row = rows[kind, "ci"]
        assert (said.cases, said.in_range) == (row["cases"], round(row["coverage"] * row["cases"]))
        assert said.median_error == round(row["median_error"], 2)


@pytest.mark.slow
@pytest.mark.parametrize("real", ["iree"], indirect=True)
def test_irees_waits_follow_from_its_arrivals(real):
    assert len(real[1].pools) == 2
    for pool in real[1].pools:
        assert pool.simulated_mean_seconds == pytest.approx(pool.observed_mean_seconds, rel=0.15)
        assert pool.simulated_p90_seconds == pytest.approx(pool.observed_p90_seconds, rel=0.25)


def test_a_regression_names_its_first_build_and_its_cost_a_month(ci, write):
    rng = random.Random(9)
    noisy = daily("noisy", [rng.uniform(1000, 1600) for _ in range(20)])
    mended = daily("mended", [1800] * 8 + [3600] * 5 + [1800] * 7)
    ci.add(write("jobs.csv", daily("a", [1800] * 12 + [3600] * 8) + noisy + mended))
    [row] = ci.regressions().to_dict()["rows"]
    assert (row["step"], row["since_build"]) == ("a", "12")
    assert row["monthly_cost_usd"] == pytest.approx(30 * 0.5 * 1.3232)


def test_the_demos_hidden_regression_is_found(demo):
    [slower] = [step.label for step in truth().steps if step.slower_on]
    assert demo.regressions().frame()["step"].to_list() == [slower]


def test_an_empty_store_says_what_to_do(ci):
    with pytest.raises(explorer.ExplorerError, match="ci-explorer import"):
        ci.backtest()


def test_one_build_is_too_few_and_more_are_asked_for(ci, write):
    ci.add(write("jobs.csv", daily("a", [100])))
    assert (ci.backtest().rows, ci.backtest().next_command) == ([], "ci-explorer sync")


def test_a_dependency_cycle_does_not_keep_steps_from_being_checked(ci, write):
    jobs = daily("a", [100, 200, 400]) + daily("b", [50] * 3)
    ci.add(write("jobs.csv", [{**j, "depends_on": "b" if j["step"] == "a" else "a"} for j in jobs]))
    assert record(ci.backtest())["next_run", "default"]["cases"] == 4
    assert "dependency cycle" in ci.backtest().warnings[0]


@given(daily("a", [600] * 4 + [1200] * 4, "ubuntu-latest"))
def test_the_cost_of_a_regression_says_when_jobs_are_billed_rounded_up(pipeline):
    assert "ubuntu-latest is billed rounded up" in pipeline.regressions().to_dict()["notes"][-1]
