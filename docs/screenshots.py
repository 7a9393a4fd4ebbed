"""Makes the README's pictures from the demo. Run: make screenshots. Needs chromium on the PATH."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from playwright.sync_api import Error, Page, sync_playwright

import explorer

PORT = 8599
IMAGES = Path(__file__).parent / "images"
VIEWS = {"app": "?budget=20", "build": "build"}


def visit(page: Page, path: str) -> None:
    for _ in range(120):  # until the server has started
        try:
            page.goto(f"http://127.0.0.1:{PORT}/{path}")
            break
        except Error:
            time.sleep(0.5)
    page.wait_for_selector("[data-testid=stVegaLiteChart] svg", timeout=120_000)
    page.wait_for_selector("[data-test-script-state=notRunning]", timeout=120_000)
    page.wait_for_timeout(1500)


def main() -> None:
    IMAGES.mkdir(exist_ok=True)
    explorer.demo().shards("Multi-Modal Pooling", budget="20m").save(IMAGES / "card.png")
    command = [sys.executable, "-m", "explorer", "app", "--demo", f"--port={PORT}"]
    server = subprocess.Popen(command, env={**os.environ, "STREAMLIT_SERVER_HEADLESS": "true"})
    try:
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1440, "height": 1020})
            for name, path in VIEWS.items():
                visit(page, path)
                page.screenshot(path=IMAGES / f"{name}.png")
    finally:
        server.kill()


if __name__ == "__main__":
    main()
