import subprocess
import sys
from pathlib import Path

import pytest
from streamlit.testing.v1 import AppTest

import explorer
from explorer.render.markdown import escape
from explorer.ui.navigation import TITLES

ONE_JOB = "step,queue,duration_seconds\nUnit,gpu_1_queue,600\n"


def leads_with_a_sentence(page: AppTest):
    assert not page.error, page.error[0].value
    assert page.subheader[0].value.endswith(".")


@pytest.mark.parametrize("name", TITLES)
def test_every_page_opens_on_an_answer_and_says_that_the_demo_is_synthetic(app, demo_store, name):
    page = app(name, demo_store)
    leads_with_a_sentence(page)
    assert "synthetic" in " ".join(each.value for each in (*page.caption, *page.subheader)).lower()


@pytest.mark.parametrize("name", TITLES)
def test_every_page_holds_on_an_empty_store_and_on_one_job(app, filled_once, write, name):
    leads_with_a_sentence(app(name))
    filled_once("one-job", lambda ci: ci.add(write("jobs.csv", ONE_JOB)))
    leads_with_a_sentence(app(name))


def test_an_import_shows_without_a_restart(app, ci, write):
    ci.add(write("jobs.csv", ONE_JOB))
    page = app("spend")
    assert "10 min" in page.subheader[0].value
    explorer.open().add(write("more.csv", ONE_JOB.replace("Unit", "Lint")))
    assert "20 min" in page.run().subheader[0].value


def test_setup_and_speed_can_be_overridden(app, ci, write):
    ci.add(write("jobs.csv", ONE_JOB))
    page = app("shards", queue="h200_18gb", shards="1", setup="2m", speed="0.5")
    assert page.metric[0].value == "10 min → 6 min"


def test_a_mistake_is_a_message_below_the_controls(app, demo_store):
    page = app("shards", demo_store, budget="soon")
    assert "The budget must be like" in page.error[0].value
    assert not page.text_input(key="budget").set_value("20m").run().error


def test_users_text_stays_text(app, ci, write):
    name = "**a** $1 $2 :red[x] <b>"
    ci.add(write("jobs.csv", [{"step": name, "duration_seconds": 600}]))
    assert app("shards").subheader[0].value.startswith(escape(name))


def test_an_upload_is_imported_and_a_bad_one_is_named(app, ci):
    page = app("data")
    page.file_uploader[0].set_value([("mine.csv", b"step,duration_seconds\na,-1\n", "text/csv")])
    assert "mine.csv, row 2" in page.button[0].click().run().error[0].value
    page.file_uploader[0].set_value([("mine.csv", ONE_JOB.encode(), "text/csv")])
    assert "Imported 1 build" in page.button[0].click().run().success[0].value
    assert ci.summary().to_dict()["machine_seconds"] == 600


def test_a_read_only_app_offers_no_way_to_write(app, demo_store):
    for tab in ("Upload", "Sync", "Prices and agents", "SQL"):
        page = app("data", demo_store, flags=["--read-only"], tab=tab)
        assert not page.file_uploader
        assert {button.label for button in page.button} <= {"Run"}


@pytest.mark.slow
def test_the_first_view_loads_neither_altair_nor_pandas(demo_store):
    script = """
import sys
from streamlit.testing.v1 import AppTest
page = AppTest.from_file(sys.argv[1], default_timeout=120).run()
assert page.subheader and page.dataframe and not page.exception
print({"altair", "pandas"} & set(sys.modules))
"""
    command = [sys.executable, "-c", script, Path(__file__).parents[2] / "app.py"]
    assert subprocess.check_output([*command, f"--store={demo_store}"], text=True) == "set()\n"
