import pytest

import explorer
from tests.ui.driving import click, control, fill, go, headline

ONE_JOB = b"step,queue,duration_seconds\nUnit,own,3600\n"
PRICES = "Prices and agents"


def upload(page, content):
    page.file_uploader[0].set_value([("mine.csv", content, "text/csv")]).run()
    click(page, "Import")


def price(page, usd):
    control(page, "Dollars an hour").set_value(str(usd))
    click(page, "Save")


def test_an_upload_keeps_its_fields_after_an_error_and_can_be_undone(app, ci):
    page = app("data")
    assert control(page, "Import").disabled
    assert any("duration" in each.value for each in page.caption)
    fill(page, "Pipeline", "mine")
    upload(page, b"step,duration_seconds\na,-1\n")
    assert "mine.csv, row 2" in page.error[0].value and control(page, "Pipeline").value == "mine"
    upload(page, ONE_JOB)
    assert "Imported 1 build" in page.success[0].value
    click(page, "Undo the last import")
    assert ci.summary(pipeline="mine").to_dict()["machine_seconds"] == 3600
    click(page, "Yes")
    assert "no builds" in headline(page)


def test_an_import_with_a_warning_is_not_green(app, ci):
    page = app("data")
    upload(page, ONE_JOB + b"Lint,own,n/a\n")
    assert page.warning and not page.success


@pytest.fixture
def one_job(filled_once, write):
    return filled_once("one-own-job", lambda ci: ci.add(write("jobs.csv", ONE_JOB)))


def test_forgetting_asks_first(app, one_job):
    page = app("data", tab="Undo and forget")
    for answer, holds in (("Cancel", "1 build"), ("Yes", "no builds")):
        click(page, "Forget…")
        click(page, answer)
        assert holds in headline(page)


def test_a_price_saved_before_any_import_is_kept_and_used(app, monkeypatch, tmp_path):
    monkeypatch.delenv("CI_EXPLORER_STORE")
    monkeypatch.chdir(tmp_path)
    page = app("data", tab=PRICES, queue="own")
    price(page, 2.5)
    assert "Saved own" in page.success[0].value and "synthetic demo" in headline(page)
    fill(page, "Section", "Upload")
    upload(page, ONE_JOB)
    go(page, "spend")
    assert "cost $2.50" in headline(page)


def test_a_price_survives_an_import_and_another_tab(app, one_job, write):
    first, second = app("data", tab=PRICES), app("data", tab=PRICES)
    one_job.add(write("more.csv", "step,queue,duration_seconds\nLint,a-first,60\n"))
    control(second, "Cores").set_value(8)
    click(second, "Save")
    price(first, 2.5)
    saved = explorer.open()._space.prices()
    assert (saved.of("own").usd_per_hour, saved.of("own").cores) == (2.5, 8)
    assert not saved.is_priced("a-first")


def test_a_price_that_the_file_sets_cannot_be_typed(app, ci, write):
    file = write("prices.toml", "[queues.own]\nusd_per_hour = 1\n")
    page = app("data", flags=[f"--prices={file}"], tab=PRICES, queue="own")
    assert control(page, "Dollars an hour").disabled and not control(page, "Cores").disabled
