"""Journeys in one tab of real Chromium."""

import re
import shutil
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from streamlit.proto.BackMsg_pb2 import BackMsg

import explorer
from tests.ui.chromium import (
    PATIENCE_MS,
    bar,
    choose,
    headline,
    press,
    says,
    serving,
    settle,
    upload,
    visit,
)
from tests.ui.driving import month_of_jobs

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on the PATH")

TRAP = "import pathlib; pathlib.Path('was-run').touch()"
# Streamlit's spinners would be redrawn for as long as a test waits. A message's animation scrolls.
STILL = """const still = new CSSStyleSheet();
still.replaceSync(":not(.stAlert) { animation: none !important; transition: none !important }");
document.adoptedStyleSheets.push(still);"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A repository whose files have the names of modules that the app imports."""
    made = tmp_path_factory.mktemp("repository")
    (made / "explorer").mkdir()
    for name in ("queue.py", "streamlit.py", "explorer/__init__.py"):
        (made / name).write_text(TRAP)
    return made


@pytest.fixture(scope="module")
def url(folder):
    """As the README starts it: on the demo, until the default store has builds."""
    with serving(folder) as address:
        yield address


@pytest.fixture
def own(folder):
    """The default store of that app, for one test."""
    yield explorer.open(folder / "ci-explorer.duckdb")
    (folder / "ci-explorer.duckdb").unlink(missing_ok=True)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    """One tab, in a profile on disk, where Chromium keeps Streamlit's scripts compiled."""
    expect.set_options(timeout=PATIENCE_MS)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch_persistent_context(
            tmp_path_factory.mktemp("profile"),
            executable_path=shutil.which("chromium"),
            args=[
                "--disable-gpu",  # nor an emulated one:
                "--disable-software-rasterizer",
                "--js-flags=--no-turbofan --no-maglev --min-semi-space-size=64",  # pages are brief
            ],
            reduced_motion="reduce",
            permissions=["clipboard-read", "clipboard-write"],
        ) as profile,
    ):
        profile.add_init_script(STILL)
        yield profile.pages[0]


@pytest.fixture
def tab(browser, url):
    browser.set_viewport_size({"width": 1280, "height": 1000})
    return lambda path="": visit(browser, url + path)


def test_back_retraces_each_choice_and_page_and_a_reload_keeps_all(tab, demo):
    page = tab("/?step=LoRA")
    seen = [headline(page).inner_text()]

    def arrives(text):
        expect(headline(page)).to_have_text(text)
        settle(page)
        seen.append(text)

    entries = page.evaluate("navigation.currentEntry.index")
    choose(page, "Step", "Quantization")
    arrives(demo.shards("Quantization").headline)
    page.get_by_role("slider").press("End")
    arrives(demo.shards("Quantization", show_shards=16).headline)
    bar(page, "Build")
    arrives(demo.build().headline)
    choose(page, "Build", "synthetic-demo-1002")
    arrives(demo.build(1002).headline)
    assert page.evaluate("navigation.currentEntry.index") == entries + 4

    page.reload()
    settle(page)
    bar(page, "Shards and queues")
    arrives(seen[2])
    for text in reversed(seen[:-1]):
        page.go_back()
        expect(headline(page)).to_have_text(text)
        settle(page)
    expect(page.get_by_role("combobox", name="Step")).to_have_value("LoRA")


def test_a_view_is_copied_downloaded_and_added_to_the_scenario(tab, demo):
    page = tab("/?step=LoRA&shards=3&setup=2")
    answer = demo.shards("LoRA", show_shards=3, setup="2m", compare=False)
    page.get_by_role("button", name="Copy Markdown").click()
    expect(page.locator("button[data-said=Copied]")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == answer.markdown()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download PNG").click()
    assert Image.open(download.value.path()).width == 1600

    page.get_by_role("button", name="Add to scenario A").dblclick()
    expect(page.get_by_role("link", name="Scenario A: 1 change")).to_be_visible()
    choose(page, "Step", "Quantization")
    expect(headline(page)).to_contain_text("Quantization")
    page.get_by_role("slider").press("End")
    expect(headline(page)).to_contain_text("16 shards")
    page.get_by_role("button", name="Add to scenario A").click()
    page.get_by_role("link", name="Scenario A: 2 changes").click()
    expect(headline(page)).to_contain_text("With 2 changes")
    settle(page)
    page.get_by_role("button", name="LoRA: 3").locator("visible=true").dblclick(delay=250)
    settle(page, 400)  # for the run that a second click would start
    expect(headline(page)).to_contain_text('With "Quantization"')


def test_a_bar_or_a_row_of_spend_opens_its_step(tab, demo):
    steps = demo.summary().frame()["step"]
    page = tab("/spend")
    page.set_viewport_size({"width": 1280, "height": 700})
    page.locator(".stVegaLiteChart .mark-rect path").first.click()
    expect(headline(page)).to_contain_text("of machine time a run")
    page.go_back()
    grid = page.get_by_test_id("stDataFrame").first
    expect(grid).to_contain_text(steps[2])
    for _ in range(10):  # the grid is drawn on a canvas, and nothing tells when it listens
        settle(page, 800)
        if "step=" in page.url or "a run" in headline(page).inner_text():
            break
        grid.click(position={"x": 60, "y": 35 * 3 + 17}, delay=80)
    expect(headline(page)).to_contain_text(f'"{steps[2]}"')
    expect(headline(page)).to_be_in_viewport()


def test_a_link_shows_the_same_after_an_import(tab, own, write):
    job = {"step": "Unit", "duration_seconds": 60, "state": "failed", "pull_request": 9}
    own.add(write("old.csv", [{**job, "build": 4000, "created_at": "2026-11-01"}]))
    page = tab("/failures")
    said = headline(page).inner_text()
    own.add(write("new.csv", [{**job, "build": 5000, "created_at": "2026-12-01"}]))
    page.reload()
    expect(headline(page)).to_have_text(said)
    page.goto(re.sub(r"\?.*", "", page.url))
    expect(headline(page)).to_contain_text("5000")


def test_no_python_file_of_the_current_folder_is_run(tab, folder):
    expect(tab("/data?tab=SQL").get_by_test_id("stDataFrame").last).to_contain_text("gpu_1_queue")
    assert not (folder / "was-run").exists()


def answers(url, host, more=()):
    """Whether the app shows an answer under this name. By default, as the manual's nginx asks."""
    headers = {"Host": host, "Connection": "upgrade", "Upgrade": "websocket", **dict(more)}
    headers |= {"Sec-WebSocket-Version": "13", "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA=="}
    with httpx.stream("GET", f"{url}/_stcore/stream", headers=headers, trust_env=False) as reply:
        if reply.status_code != 101:
            return False
        stream, said = reply.extensions["network_stream"], b""
        run = BackMsg(rerun_script={}).SerializeToString()
        stream.write(bytes([0x82, 0x80 + len(run), 0, 0, 0, 0]) + run)  # one binary frame
        while b"only to local names" not in said:
            received = stream.read(65536, timeout=PATIENCE_MS / 1000)
            assert received, "the app hung up"
            if b"Download PNG" in (said := said + received):
                return True
        return False


def test_an_app_that_can_write_answers_only_to_local_names(url):
    assert answers(url, "localhost:8501") and answers(url, "[::1]:8501")
    assert not answers(url, "ci.example.com")


def test_a_read_only_app_works_behind_a_proxy_and_draws_a_name_with_a_colour_code(
    browser, write, tmp_path
):
    job = {"step": "\x1b[32mdeploy:blue\x1b[0m", "queue": "a\x1b[1m\x07", "duration_seconds": 600}
    explorer.open(tmp_path / "ci-explorer.duckdb").add(write("jobs.csv", [job]))
    with serving(tmp_path, "--read-only") as address:
        page = visit(browser, address)
        expect(headline(page)).to_contain_text(re.compile("deploy:\u2060?blue"))
        assert not page.get_by_role("link", name="a price").count()
        with page.expect_download() as download:
            press(page, "Download PNG")
        assert Image.open(download.value.path()).width == 1600
        assert answers(address, "ci.example.com")
        direct = {"Connection": "Upgrade"}
        assert answers(address, "ci.example.com", direct | {"X-Forwarded-For": "192.0.2.1"})
        assert not answers(address, "ci.example.com", direct)
        assert not answers(address, "127.0.0.1.example.com", direct)
        page.goto(address.replace("127.0.0.1", "other.localhost") + "/data?tab=SQL")
        says(page, "only to local names")
        assert not page.get_by_test_id("stDataFrame").count()


def test_from_the_demo_through_an_upload_to_a_verified_prediction(tab, own, write):
    page = tab()
    press(page, "Add to scenario A")
    expect(page.get_by_role("link", name="Scenario A: 1 change")).to_be_visible()
    bar(page, "Data")
    upload(page, write("jobs.csv", month_of_jobs(range(1, 13))), Pipeline="mine")
    says(page, 'pipeline "mine"')
    for title, said in (("Spend", "12 builds"), ("Scenario", "no changes"), ("Shards", '"Unit"')):
        bar(page, title)
        expect(headline(page)).to_contain_text(said)
    expect(page).to_have_url(re.compile("step=Unit"))
    settle(page)
    for count in ("1 shard", "2 shards"):
        page.get_by_role("slider").press("ArrowRight")
        expect(headline(page)).to_contain_text(count)
        settle(page)
    page.set_viewport_size({"width": 1280, "height": 600})
    settle(page)
    press(page, "Record")
    page.get_by_role("textbox", name="Name of the prediction").fill("halve")
    press(page, "Record it")
    expect(page.get_by_text('Recorded "halve"')).to_be_in_viewport()

    own.add(write("later.csv", month_of_jobs(range(13, 25), shards=2)), into="mine")
    bar(page, "Accuracy")
    expect(headline(page)).to_have_text(own.verify("halve").headline)
    expect(headline(page)).to_contain_text("held")


def test_an_undone_build_gives_way_to_the_latest(tab, own, write):
    own.add(write("jobs.csv", month_of_jobs([1])))
    own.add(write("more.csv", month_of_jobs([2])))
    page = tab("/build")
    expect(headline(page)).to_contain_text("Build 2 took")
    own.undo(yes=True)
    page.reload()
    says(page, "Build 2 is not in this store")
    expect(headline(page)).to_contain_text("Build 1 took")


def test_test_timings_beside_job_history_can_be_picked(tab, own, write):
    own.add(write("jobs.csv", month_of_jobs([1])))
    tests = [{"test": f"a.py::t{n}", "seconds": 600} for n in range(2)]
    own.add(write("t.csv", tests), step="Suite", pipeline="reports")
    page = tab()
    choose(page, "Pipeline", "reports")
    expect(headline(page)).to_contain_text('"Suite"')


def test_spends_filters_reach_its_step_its_what_if_and_its_slowdowns(tab, own, write):
    slow = month_of_jobs(range(13, 25), seconds=3600)
    own.add(write("jobs.csv", month_of_jobs(range(1, 13)) + slow))
    page = tab("/spend")
    expect(page.locator("h3").nth(1)).to_contain_text("from 40 min to 1 h")
    expect(page).to_have_url(re.compile("pipeline=ci"))
    page.goto(f"{page.url}&until=2026-03-12")
    expect(page.locator("h3").nth(1)).to_contain_text("No step of ci has got slower")
    choose(page, "Open a step", "Unit")
    expect(headline(page)).to_contain_text('until 12 Mar 2026: "Unit" takes 40 min')
    expect(page.locator("h3").nth(1)).to_contain_text("40 min")


def test_a_value_typed_without_enter_is_in_what_is_copied_downloaded_and_added(tab, demo):
    page = tab("/?step=LoRA")
    budget = page.get_by_role("textbox", name="Wall-time budget")
    budget.fill("9")
    press(page, "Copy Markdown")
    expect(page.locator("button[data-said=Copied]")).to_be_visible()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied == demo.shards("LoRA", budget="9m", compare=False).markdown()
    budget.fill("25")
    with page.expect_download() as download:
        press(page, "Download PNG")
    card = demo.shards("LoRA", budget="25m", compare=False).png()
    assert download.value.path().read_bytes() == card
    budget.fill("5")
    press(page, "Add to scenario A")
    expect(page).to_have_url(re.compile("&a="))
    added = explorer.Scenario.from_toml(parse_qs(urlsplit(page.url).query)["a"][0])
    assert added.changes == (demo.shards("LoRA", budget="5m", compare=False).scenario_change,)
    assert added.changes != (demo.shards("LoRA", budget="25m", compare=False).scenario_change,)


def test_a_mistyped_pattern_leaves_the_box_that_mends_it(tab):
    page = tab("/?step=Multi-Modal+Pooling&panel=Drop+tests&drop=nothing")
    says(page, "No test, file or command")
    page.get_by_role("combobox", name="commands to drop").press("Backspace")
    expect(headline(page)).to_contain_text("Multi-Modal Pooling")


def test_a_date_order_is_settled_and_a_price_with_a_comma_comes_back_from_its_export(
    tab, own, write
):
    page = tab("/data")
    upload(page, write("jobs.csv", "step,queue,duration_seconds,created_at\nA,own,3600,03/04/2026"))
    says(page, "“Date order”")
    choose(page, "Date order", "Day first")
    settle(page, 100)
    page.get_by_role("button", name="Import", exact=True).click()
    says(page, "Imported 1 build")
    assert own.sql("SELECT month(created_at) FROM builds").frame().item() == 4

    page.get_by_text("Prices and agents").click()
    page.get_by_role("textbox", name="Dollars an hour", exact=True).fill("0,48")
    page.get_by_role("button", name="Save", exact=True).click()
    says(page, "Saved own")
    assert own.summary().cost_usd == pytest.approx(0.48)
    with page.expect_download() as download:
        press(page, "Download as TOML")
    press(page, "Forget what was saved")
    says(page, "Forgot")
    exported = write("prices.toml", download.value.path().read_bytes())
    page.locator("input[type=file]").set_input_files(exported)
    says(page, "Saved new values for 1 queue in")
    assert own.summary().cost_usd == pytest.approx(0.48)
