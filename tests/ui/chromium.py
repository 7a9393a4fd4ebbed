"""The app as users start it, and a browser tab on it."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx
from playwright.sync_api import expect

PATIENCE_MS = 60_000


@contextmanager
def serving(folder, *flags):
    """Start the app in a folder. Gives its address."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-P", "-m", "explorer", "app", *flags, f"--port={port}"]
    environment = {**os.environ, "STREAMLIT_SERVER_HEADLESS": "true"}
    environment.pop("CI_EXPLORER_STORE", None)
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL) as app:
        address = f"http://127.0.0.1:{port}"
        try:
            while app.poll() is None:
                try:
                    httpx.get(f"{address}/_stcore/health", trust_env=False)
                    break
                except httpx.TransportError:
                    time.sleep(0.2)
            assert app.poll() is None, "the app did not start"
            yield address
        finally:
            app.terminate()


def visit(page, address):
    page.set_default_timeout(PATIENCE_MS)
    page.goto(address)
    settle(page)
    return page


def settle(page, quiet_ms=0):
    """Wait until the page shows something, and no run has been under way for so long.

    With no `quiet_ms`, a run that has yet to start is missed: first wait for a sign of it.
    """
    page.evaluate("window.quietSince = undefined")
    page.wait_for_function(
        """quiet => {
            const isIdle = document.querySelector('[data-test-script-state=notRunning]')
                && document.querySelector('h3, [data-testid=stAlert]')
                && !document.querySelector('[data-testid=stSkeleton]');
            window.quietSince = isIdle ? window.quietSince ?? performance.now() : undefined;
            return performance.now() - window.quietSince >= quiet;
        }""",
        arg=quiet_ms,
        polling=50,
    )


def headline(page):
    return page.locator("h3").first


def choose(page, label, text):
    page.get_by_role("combobox", name=label).first.fill(text)
    page.keyboard.press("Enter")


def press(page, name):
    page.get_by_role("button", name=name).locator("visible=true").first.click()


def upload(page, path, **fields):
    """On the Data page."""
    page.locator("input[type=file]").first.set_input_files(path)
    expect(page.get_by_role("button", name="Import", exact=True)).to_be_enabled()
    for label, text in fields.items():
        page.get_by_role("textbox", name=label).fill(text)
        page.keyboard.press("Enter")
    settle(page, 100)
    page.get_by_role("button", name="Import", exact=True).click()


def says(page, text):
    """Wait for a message."""
    expect(page.get_by_test_id("stAlert").filter(has_text=text).first).to_be_visible()


def bar(page, title):
    page.get_by_test_id("stTopNavLink").filter(has_text=title).locator("visible=true").first.click()
