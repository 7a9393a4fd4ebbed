"""The app in real Chromium, started as users start it."""

import os
import shutil
import socket
import subprocess
import sys
import time

import httpx
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on the PATH")

PATIENCE_MS = 60_000


@pytest.fixture(scope="module")
def store(demo_store, tmp_path_factory):
    return shutil.copy(demo_store, tmp_path_factory.mktemp("browser"))


@pytest.fixture(scope="module")
def url(store):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "explorer", "app", f"--store={store}", f"--port={port}"]
    with subprocess.Popen(command, env={**os.environ, "STREAMLIT_SERVER_HEADLESS": "true"}) as app:
        address = f"http://127.0.0.1:{port}"
        while app.poll() is None:
            try:
                httpx.get(f"{address}/_stcore/health", trust_env=False)
                break
            except httpx.TransportError:
                time.sleep(0.2)
        yield address
        app.kill()


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


def visit(browser, address):
    page = browser.new_page(viewport={"width": 1280, "height": 1200})
    page.set_default_timeout(PATIENCE_MS)
    page.goto(address)
    return page


def test_a_view_is_chosen_shared_by_its_link_and_downloaded(browser, url, demo):
    page = visit(browser, url)
    headline, wall = page.locator("h3").first, page.get_by_test_id("stMetricValue").first
    expect(headline).to_contain_text("min")

    page.get_by_role("combobox", name="Step").fill("Quantization")
    page.keyboard.press("Enter")
    expect(headline).to_have_text(demo.shards("Quantization").headline)
    before = wall.inner_text()

    page.get_by_role("slider").press("End")
    chosen = demo.shards("Quantization", show_shards=16).headline
    expect(headline).to_have_text(chosen)
    expect(wall).not_to_have_text(before)

    page.reload()
    expect(headline).to_have_text(chosen)
    expect(page.get_by_test_id("stVegaLiteChart").last).to_contain_text("Shard 16")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download PNG").first.click()
    assert Image.open(download.value.path()).width == 1600

    expect(visit(browser, url).locator("h3").first).not_to_contain_text("Quantization")


def test_a_costly_step_opens_its_what_if(browser, url):
    page = visit(browser, f"{url}/spend")
    page.get_by_role("link", name="What if: Kernels MoE").click()
    expect(page.locator("h3").first).to_contain_text("Kernels MoE")


def test_a_price_edited_in_the_app_is_saved_in_the_store(browser, url, store, cli):
    page = visit(browser, f"{url}/data?tab=Prices+and+agents")
    grids, editor = page.get_by_test_id("data-grid-canvas"), page.locator(".gdg-input")
    expect(grids).to_have_count(2)
    for _ in range(30):  # the grid is drawn on a canvas, and nothing tells when it listens
        box = grids.last.bounding_box()
        page.mouse.click(box["x"] + 20, box["y"] + 52)  # the first row: the unpriced queue
        for key in ("ArrowRight", "Enter"):
            page.keyboard.press(key, delay=500)
        if editor.count():
            break
    editor.fill("2.5")
    editor.press("Enter")
    expect(grids.last).to_contain_text("2.5")
    page.wait_for_timeout(1000)  # an edit is sent after a pause
    page.get_by_role("button", name="Save prices").click()
    expect(page.get_by_text("Saved the prices.")).to_be_visible()
    assert cli("summary", "--json", "--store", store).json["unpriced_seconds"] == 0
