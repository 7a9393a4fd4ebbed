"""From a cold start on the demo to the app's first headline and chart.

Run: python benchmarks/first_view.py [CHECKOUT ...]. Checkouts take turns; the default is this one.

"browser" runs `ci-explorer app` in an empty folder and opens it in Chromium as soon as it listens.
Chromium is already running, with an empty cache. "script" is the page's first run alone, in a new
process that has imported Streamlit: no server and no browser.
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from playwright.sync_api import Browser, sync_playwright

ROUNDS = int(os.environ.get("ROUNDS", "5"))

SCRIPT = """
import sys, time
from streamlit.testing.v1 import AppTest
page = AppTest.from_file(sys.argv[1], default_timeout=120)
start = time.perf_counter()
assert page.run().subheader and not page.exception
print(time.perf_counter() - start)
"""


def environment(checkout: Path) -> dict[str, str]:
    own = {name: value for name, value in os.environ.items() if name != "CI_EXPLORER_STORE"}
    return {**own, "PYTHONPATH": str(checkout), "STREAMLIT_SERVER_HEADLESS": "true"}


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def in_browser(browser: Browser, checkout: Path, folder: str) -> tuple[float, float, float]:
    """Seconds until the server listens, the headline shows, and the chart shows."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "explorer", "app", f"--port={port}"]
    with browser.new_context() as context:
        page = context.new_page()
        page.set_default_timeout(120_000)
        start = time.perf_counter()
        app = subprocess.Popen(
            command, cwd=folder, env=environment(checkout), stdout=subprocess.DEVNULL
        )
        try:
            while not is_listening(port):
                if app.poll() is not None:
                    raise SystemExit(f"The app of {checkout} did not start.")
                time.sleep(0.02)
            listening = time.perf_counter()
            page.goto(f"http://127.0.0.1:{port}", wait_until="commit")
            page.wait_for_function("document.querySelector('h3')", polling=20)
            headline = time.perf_counter()
            page.wait_for_function("document.querySelector('.stVegaLiteChart .marks')", polling=20)
            return listening - start, headline - start, time.perf_counter() - start
        finally:
            app.terminate()
            app.wait()


def script_alone(checkout: Path, folder: str) -> float:
    command = [sys.executable, "-c", SCRIPT, str(checkout / "app.py")]
    done = subprocess.run(
        command, cwd=folder, env=environment(checkout), capture_output=True, check=True
    )
    return float(done.stdout)


def main() -> None:
    checkouts = [Path(path).resolve() for path in sys.argv[1:] or [Path(__file__).parent.parent]]
    times: dict[Path, list[tuple[float, ...]]] = {checkout: [] for checkout in checkouts}
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for _ in range(ROUNDS):
            for checkout in checkouts:
                shown = in_browser(browser, checkout, folder)
                times[checkout].append((*shown, script_alone(checkout, folder)))
    for checkout, rounds in times.items():
        listening, headline, chart, script = map(median, zip(*rounds, strict=True))
        print(f"{checkout} (medians of {ROUNDS})")
        print(
            f"  browser  listens {listening:.2f} s, headline {headline:.2f} s, chart {chart:.2f} s"
        )
        print(f"  script   {script:.2f} s")


if __name__ == "__main__":
    main()
