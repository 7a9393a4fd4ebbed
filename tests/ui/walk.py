"""A seeded random walk over the app's pages and controls, headless."""

import random
from datetime import date

from explorer.ui.navigation import TITLES
from tests.ui.driving import KINDS, go, links, open_popover

TEXTS = ("", "", "20", "5", "0", "45m", "1.5", "x", "-1", "$a$ <b> 'c'", "ü" * 300)
POPOVERS = ("Queues", "Phases", "Assumptions")
# These would change the store or call a service, so a link could not show the same afterwards.
LEFT_ALONE = ("Save", "Sync", "Yes", "Forget what")


def walk(open_page, seed, steps, first="shards"):
    """Gives the page's name, the page and what was done, after each step."""
    rng, name = random.Random(seed), first
    page, history = open_page(name), []
    for _ in range(steps):
        history.append((name, dict(page.query_params)))
        roll, offered = rng.random(), _controls(page)
        if roll < 0.1 or not offered:
            name, did = rng.choice(list(TITLES)), "the bar"
            go(page, name)
        elif roll < 0.2 and links(page):
            did, name, query = rng.choice(links(page))
            go(page, name, query)
        elif roll < 0.25:
            (name, query), did = rng.choice(history[-4:]), "Back"
            go(page, name, query)
        elif roll < 0.45 and name == "shards":
            did = rng.choice(POPOVERS)
            open_popover(page, did)
        else:
            kind, control = rng.choice(offered)
            did = f"{control.label}: {_use(kind, control, rng)!r}"
            if control.form_id and kind != "button":
                for each in page.button:
                    if each.form_id == control.form_id and not each.label.startswith(LEFT_ALONE):
                        each.click()
            page.run()
        yield name, page, did


def _controls(page):
    found = [(kind, each) for kind in KINDS for each in page.get(kind)]
    return [(k, c) for k, c in found if not c.disabled and not c.label.startswith(LEFT_ALONE)]


def _use(kind, control, rng):
    if kind == "button":
        control.click()
        return "click"
    if kind in ("toggle", "checkbox"):
        value = not control.value
    elif kind in ("text_input", "text_area"):
        value = rng.choice(TEXTS)
    elif kind == "number_input":
        value = type(control.step)(min(control.max, control.min + rng.choice([0, 1, 3, 40])))
        value = int(value) if control.proto.data_type == 0 else value
    elif kind == "date_input":
        value = date(2026, rng.randint(1, 12), 1)
    elif not control.options:
        return None
    elif kind == "multiselect":
        value = rng.sample(control.options, min(len(control.options), rng.randint(0, 2)))
    else:
        value = rng.choice(control.options)
    control.set_value(value)
    return value
