import json
import subprocess
import sys
from pathlib import Path

import altair as alt
import pytest
from streamlit import config
from streamlit.testing.v1 import AppTest

import explorer
from explorer.render.markdown import escape
from explorer.ui import typed, wording
from explorer.ui.navigation import TITLES
from tests.store.test_schema import SCRIPTS, made_by
from tests.ui.driving import click, fill, go, headline, month_of_jobs, plain

ONE_JOB = "step,queue,duration_seconds\nUnit,gpu_1_queue,600\n"


def leads_with_a_sentence(page: AppTest):
    assert not page.error, page.error[0].value
    assert page.subheader[0].value.endswith(".")


@pytest.mark.parametrize("name", TITLES)
def test_every_page_opens_on_an_answer_and_says_that_the_demo_is_synthetic(app, demo_store, name):
    page = app(name, demo_store)
    leads_with_a_sentence(page)
    assert "synthetic" in " ".join(each.value for each in (*page.caption, *page.subheader)).lower()
    for chart in page.get("vega_lite_chart"):
        alt.LayerChart.validate(json.loads(chart.proto.spec))


@pytest.mark.parametrize("name", TITLES)
def test_every_page_holds_on_an_empty_store_and_on_one_job(app, reading, name):
    leads_with_a_sentence(app(name))
    reading("one-job", ONE_JOB)
    leads_with_a_sentence(app(name))


@pytest.fixture
def one_job(filled_once, write):
    return filled_once("one-job", lambda ci: ci.add(write("jobs.csv", ONE_JOB)))


def test_an_import_shows_without_a_restart(app, one_job, write):
    page = app("spend")
    assert "10 min" in page.subheader[0].value
    explorer.open().add(write("more.csv", ONE_JOB.replace("Unit", "Lint")))
    assert "20 min" in page.run().subheader[0].value


def test_setup_and_speed_can_be_overridden(app, reading):
    reading("one-job", ONE_JOB)
    page = app("shards", queue="h200_18gb", shards="1", setup="2m", speed="0.5")
    assert plain(page.metric[0].value) == "10 min → 6 min"


def test_a_mistake_is_a_message_below_the_controls(app, demo_store):
    page = app("shards", demo_store, budget="soon")
    assert "Wall-time budget must be minutes" in page.error[0].value
    fill(page, "Wall-time budget", "20m")
    assert not page.error


def test_users_text_stays_text(app, ci, write):
    name = "**a** $1 $2 :red[x] <b>"
    ci.add(write("jobs.csv", [{"step": name, "duration_seconds": 600}]))
    assert app("shards").subheader[0].value.startswith(escape(f'"{name}"'))


def test_a_fault_is_a_message_and_no_traceback(app, demo_store, monkeypatch, caplog):
    monkeypatch.setattr(explorer.Explorer, "summary", lambda *_, **__: 1 / 0)
    assert "fault of its own" in app("spend", demo_store).error[0].value
    assert "ZeroDivisionError" in caplog.text
    caplog.clear()


def test_figures_are_numbers_and_an_unpriced_one_says_so(app, ci, write):
    hours = {("A", "gpu_1_queue"): 1, ("B", "gpu_1_queue"): 200, ("C", "own"): 300}
    rows = [{"step": s, "queue": q, "duration_seconds": h * 3600} for (s, q), h in hours.items()]
    ci.add(write("jobs.csv", rows))
    rate = ci._space.prices().of("gpu_1_queue").usd_per_hour
    grid = app("spend", rank="cost").dataframe[0].value
    columns = [grid[name].fillna(-1).tolist() for name in grid]
    assert ["B", "A", "C"] in columns and [200, 1, 300] in columns
    costs = columns.index([pytest.approx(200 * rate), pytest.approx(rate), -1])
    assert columns[costs + 1] == ["", "", "unpriced"]


def test_a_step_of_spend_opens_on_its_trend_and_what_if(app, demo, demo_store):
    page = app("spend", demo_store)
    fill(page, "Open a step", "LoRA")
    assert headline(page).startswith('On pushes, "LoRA" takes')
    assert plain(page.subheader[1].value) == demo.shards("LoRA").headline
    click(page, "All steps")
    assert headline(page) == demo.summary(pipeline="synthetic-demo").headline


def test_a_trend_does_not_mix_triggers(app, ci, write):
    rows = [{"branch": "main", "duration_seconds": 2580}] * 8
    rows += [{"branch": f"pr-{n}", "duration_seconds": 1140} for n in range(8)]
    ci.add(write("jobs.csv", [{"build": n, "step": "a", **row} for n, row in enumerate(rows)]))
    said = headline(app("spend", step="a"))
    assert said.startswith('On pushes, "a" takes 43 min of machine time a run, with no lasting')


def test_fleet_sizes_the_chosen_pool_for_a_target(app, demo, demo_store):
    page = app("fleet", demo_store, queue="gpu_4_queue", target="5", traffic="2")
    expected = demo.fleet(queue="gpu_4_queue", target_wait="5m", traffic=2)
    assert headline(page) == expected.headline


def test_spend_is_filtered_by_date_and_trigger(app, demo, demo_store):
    since = demo.summary(by="week").frame()["week"][-2]
    page = app("spend", demo_store, since=str(since), trigger="pull-requests")
    expected = demo.summary(pipeline="synthetic-demo", since=since, pull_requests=True)
    assert headline(page) == expected.headline


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        ("none is known: give it with --setup", "none is known: give it with “Setup of each job”"),
        ("Add one, or name the step with --step.", "Add one, or name the step with “Step”."),
        ("pytest --splits 4 --workers=2", "pytest --splits 4 --workers=2"),
    ],
)
def test_a_message_names_a_control_and_leaves_a_command_alone(said, shown):
    assert plain(wording.shown(said)) == shown


def test_a_read_only_app_offers_no_way_to_write(app, demo_store):
    for tab in ("Upload", "Sync", "Undo and forget", "Prices and agents", "SQL"):
        page = app("data", demo_store, flags=["--read-only"], tab=tab)
        assert not page.file_uploader
        assert {button.label for button in page.button} <= {"Run"}


@pytest.mark.slow
def test_the_first_view_loads_neither_altair_nor_pandas(demo_store):
    script = """
import sys
from streamlit import config
from streamlit.testing.v1 import AppTest
page = AppTest.from_file(sys.argv[1], default_timeout=120).run()
assert page.subheader and page.dataframe and not page.exception
print({"altair", "pandas"} & set(sys.modules))
"""
    command = [sys.executable, "-c", script, Path(__file__).parents[2] / "app.py"]
    assert subprocess.check_output([*command, f"--store={demo_store}"], text=True) == "set()\n"


def test_a_budget_of_nothing_is_refused_and_can_be_mended(app, reading):
    reading("one-job", ONE_JOB)
    page = app("shards", budget="0")
    assert plain(page.error[0].value) == "The budget must be longer than 0."
    fill(page, "Wall-time budget (min)", "20")
    assert not page.error


def test_the_accuracy_page_opens_on_a_recorded_prediction(app, one_job):
    one_job.shards("Unit", shards=2, record="halve")
    page = app("accuracy")
    fill(page, "Record", "halve")
    assert headline(page) == one_job.verify("halve").headline


def test_with_no_record_the_accuracy_page_names_the_control_that_makes_one(app, reading):
    reading("one-job", ONE_JOB)
    assert "Use “Record”" in headline(app("accuracy", show="records"))


def test_backticks_make_code():
    assert wording.shown("Run `a *b*` on *x* `") == r"Run `a *b*` on \*x\* \`"


@pytest.mark.parametrize(("flags", "can_write"), [([], False), (["--writable"], True)])
def test_beyond_loopback_the_app_is_read_only_unless_told(app, flags, can_write):
    address = config.get_option("server.address")
    config.set_option("server.address", "0.0.0.0")  # a headless page listens nowhere
    try:
        assert bool(app("data", flags=flags).file_uploader) == can_write
    finally:
        config.set_option("server.address", address)


def test_an_empty_named_store_offers_the_demo_until_it_has_builds(app, ci, demo, write):
    page = app("spend")
    click(page, "Look at a synthetic demo")
    assert headline(page) == demo.summary(pipeline="synthetic-demo").headline
    assert headline(app("spend", **page.query_params)) == headline(page)
    ci.add(write("jobs.csv", ONE_JOB))
    assert headline(page.run()) == ci.summary(pipeline=ci.summary().rows[0].pipeline).headline


def test_the_page_says_once_that_its_store_was_upgraded(app, tmp_path):
    page = app("spend", made_by(SCRIPTS[0], tmp_path))
    assert "old.duckdb.format-1" in plain(page.info[-1].value)
    assert not page.run().info


@pytest.mark.parametrize(("text", "value"), [("0,48", 0.48), ("0,480", 0.48), (" 1200.5 ", 1200.5)])
def test_a_decimal_comma_is_a_point(text, value):
    assert typed.decimal(text, "Price") == value
    assert typed.seconds(text, "Time") == pytest.approx(60 * value)


@pytest.mark.parametrize("text", ["1,200", "1,2,3", "-1", "nan", "1e99", "$5"])
def test_a_number_that_is_unclear_is_refused(text):
    with pytest.raises(explorer.ExplorerError, match="Price"):
        typed.decimal(text, "Price")


def test_a_step_that_never_passed_says_what_it_used(app, ci, write):
    ci.add(write("jobs.csv", [{**job, "state": "failed"} for job in month_of_jobs([1, 2, 3])]))
    assert headline(app("spend", step="Unit")).startswith('"Unit" used 2 h in 3 jobs')


def test_spends_step_keeps_to_the_chosen_branch(app, ci, write):
    others = [{**job, "branch": "fix"} for job in month_of_jobs(range(7, 10), seconds=1200)]
    ci.add(write("jobs.csv", month_of_jobs(range(1, 7)) + others))
    page = app("spend", branch="fix", step="Unit")
    assert all("on fix" in each.value and "20 min" in each.value for each in page.subheader)
    go(page, "spend", {"branch": "gone"})
    assert "gone" in page.warning[0].value and "9 builds" in headline(page)


def test_the_first_step_is_a_slow_one_that_most_builds_run(app, ci, write):
    rare = {**month_of_jobs([9], seconds=3600)[0], "step": "Old release"}
    ci.add(write("jobs.csv", [*month_of_jobs(range(1, 10)), rare]))
    assert app("shards").query_params["step"] == "Unit"


def test_a_cost_of_a_few_cents_is_rounded_to_a_tenth_of_one(app, ci, write):
    job = {"step": "Unit", "queue": "h200_18gb", "duration_seconds": 323}  # $0.0269 at $0.30/h
    ci.add(write("jobs.csv", [job]))
    assert app("spend").dataframe[0].value.filter(like="Cost").values.tolist() == [[0.027]]


def test_a_range_sorts_by_its_ends(app, demo, demo_store):
    grid = app("shards", demo_store, step="LoRA").dataframe[0].value
    best = demo.shards("LoRA").shown
    row = best.wall_seconds, best.wall_low_seconds, best.wall_high_seconds
    assert pytest.approx([seconds / 60 for seconds in row]) in grid.iloc[:, 2:5].values.tolist()
