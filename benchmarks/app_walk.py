"""A seeded random walk over the app in Chromium. At each stop a second browser opens the URL.

Run: python benchmarks/app_walk.py [--store PATH] [--steps 60] [--seed 1]. It fails on a fault, or
where the two headlines differ. The app is read-only, so the store is not changed.
"""

import argparse
import random
import shutil
import sys
from pathlib import Path

from playwright.sync_api import Error, Page, sync_playwright

sys.path.insert(0, str(Path(__file__).parent.parent))

from tests.ui.chromium import serving, settle, visit

TEXTS = ("", "20", "5", "45m", "x")
PATIENCE_MS = 5_000
BAR = "[data-testid=stTopNavLink]"
CLICKED = (
    ".stButton button, .stFormSubmitButton button, .stPopover button, .stButtonGroup button, "
    ".stCheckbox label, .stPageLink a"
)
TYPED = ".stTextInput input, .stNumberInput input"
CHOSEN = ".stSelectbox input, .stMultiSelect input"
SLID = ".stSlider input, .stSlider [role=slider]"


def act(page: Page, rng: random.Random) -> str:
    kind = rng.choice([BAR, BAR, CLICKED, CLICKED, CLICKED, TYPED, CHOSEN, CHOSEN, SLID, "Back"])
    if kind == "Back" and page.evaluate("navigation.canGoBack"):
        page.go_back()
        return kind
    found = page.locator(BAR if kind == "Back" else kind).locator("visible=true").all()
    if not (enabled := [each for each in found if each.is_enabled()]):
        return act(page, rng)
    control = rng.choice(enabled)
    name = control.get_attribute("aria-label") or control.inner_text()
    if kind == TYPED:
        control.fill(rng.choice(TEXTS[:3] if control.get_attribute("type") == "number" else TEXTS))
        control.press("Enter")
    elif kind == SLID:
        control.press(rng.choice(["End", "Home", "ArrowRight"]))
    else:
        control.click(timeout=PATIENCE_MS)
    if kind == CHOSEN:
        page.get_by_role("option").first.wait_for(timeout=PATIENCE_MS)
        rng.choice(page.get_by_role("option").all()[:6]).click(timeout=PATIENCE_MS)
    return " ".join(name.split())


def shown(page: Page) -> str:
    settle(page, 400)
    errors = page.get_by_test_id("stAlertContentError").all_inner_texts()
    if page.get_by_test_id("stException").count() or "fault of its own" in "".join(errors):
        raise SystemExit(f"A fault at {page.url}")
    return (page.locator("h3").all_inner_texts() or errors[-1:])[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--store")
    parser.add_argument("--steps", type=int, default=60)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    rng, made = random.Random(options.seed), 0
    flags = "--read-only", f"--store={options.store}" if options.store else "--demo"
    with serving(".", *flags) as address, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, other = (visit(browser.new_page(), address) for _ in range(2))
        while made < options.steps:
            try:
                did = act(page, rng)
            except Error:  # an open popover lies over the control
                page.keyboard.press("Escape")
                continue
            said = shown(page)
            other.goto(page.url)
            if (fresh := shown(other)) != said:
                raise SystemExit(f"After {did}, {page.url}\nshows: {said}\nafresh: {fresh}")
            made += 1
            print(f"{made:3} {did[:30]:30} {said[:70]!r}", flush=True)
    print(f"{made} stops: no fault, and each link showed the same headline.")


if __name__ == "__main__":
    main()
