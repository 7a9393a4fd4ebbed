"""Journeys in one tab of real Chromium."""

import re
import shutil

import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import explorer
from tests.ui.chromium import PATIENCE_MS, bar, choose, headline, serving, settle, visit

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on the PATH")


@pytest.fixture(scope="module")
def store(demo_store, tmp_path_factory):
    return shutil.copy(demo_store, tmp_path_factory.mktemp("browser"))


@pytest.fixture(scope="module")
def url(store):
    with serving(f"--store={store}") as address:
        yield address


@pytest.fixture(scope="module")
def browser():
    """One profile for all tests, so that Streamlit's scripts are fetched once."""
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium")).new_context(
            viewport={"width": 1280, "height": 1500},
            permissions=["clipboard-read", "clipboard-write"],
        )


@pytest.fixture
def tab(browser, url):
    yield lambda path="": visit(browser, url + path)
    for page in browser.pages:
        page.close()


def test_back_retraces_each_choice_and_page_and_a_reload_keeps_all(tab, demo):
    page = tab("/?step=LoRA")
    seen = [headline(page).inner_text()]

    def arrives(text):
        expect(headline(page)).to_have_text(text)
        settle(page)
        seen.append(text)

    entries = page.evaluate("history.length")
    choose(page, "Step", "Quantization")
    arrives(demo.shards("Quantization").headline)
    page.get_by_role("slider").press("End")
    arrives(demo.shards("Quantization", show_shards=16).headline)
    bar(page, "Build")
    arrives(demo.build().headline)
    choose(page, "Build", "synthetic-demo-1002")
    arrives(demo.build(1002).headline)
    assert page.evaluate("history.length") == entries + 4

    page.reload()
    settle(page)
    bar(page, "Shards and queues")
    arrives(seen[2])
    for text in reversed(seen[:-1]):
        page.go_back()
        expect(headline(page)).to_have_text(text)
        settle(page, 100)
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
    choose(page, "Step", "Quantization")
    expect(headline(page)).to_contain_text("Quantization")
    page.get_by_role("slider").press("End")
    expect(headline(page)).to_contain_text("16 shards")
    page.get_by_role("button", name="Add to scenario A").click()
    page.get_by_role("link", name="Scenario A: 2 changes").click()
    expect(headline(page)).to_contain_text("With 2 changes")
    settle(page)
    page.get_by_role("button", name="LoRA: 3").locator("visible=true").dblclick(delay=250)
    settle(page)
    expect(headline(page)).to_contain_text("With Quantization")


def test_a_bar_or_a_row_of_spend_opens_its_step(tab, demo):
    steps = demo.summary().frame()["step"]
    page = tab("/spend")
    page.locator(".stVegaLiteChart .mark-rect path").first.click()
    expect(headline(page)).to_contain_text("of machine time a run")
    page.go_back()
    grid = page.get_by_test_id("stDataFrame").first
    expect(grid).to_contain_text(steps[2])
    for _ in range(10):  # the grid is drawn on a canvas, and nothing tells when it listens
        settle(page, 800)
        if "a run" in headline(page).inner_text():
            break
        grid.click(position={"x": 60, "y": 35 * 3 + 17}, delay=80)
    expect(headline(page)).to_contain_text(f"{steps[2]} uses")


def test_a_link_shows_the_same_after_an_import(tab, store, write):
    page = tab("/failures")
    said = headline(page).inner_text()
    job = {"build": 5000, "step": "LoRA", "duration_seconds": 60, "created_at": "2026-12-01"}
    job |= {"state": "failed", "branch": "fix", "pull_request": 9}
    explorer.open(store).add(write("new.csv", [job]), pipeline="synthetic-demo")
    page.reload()
    expect(headline(page)).to_have_text(said)
    page.goto(re.sub(r"\?.*", "", page.url))
    expect(headline(page)).to_contain_text("5000")
