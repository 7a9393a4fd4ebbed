import random
from dataclasses import fields
from datetime import date

import pytest
from pydantic import FiniteFloat

from explorer.ui.view_state import Pages, StepOptions, ViewState, decode, encode

PAGES = [each.name for each in fields(Pages)]
TEXTS = ["LoRA", "a.b@c&d=e", "test (ubuntu, 3.13)", "ü\n#", "0"]


def fill_at_random(part, rng):
    values = {
        str: lambda: rng.choice(TEXTS),
        str | None: lambda: rng.choice(TEXTS),
        date | None: lambda: date(2026, rng.randint(1, 12), 1),
        bool: lambda: rng.random() < 0.5,
        int: lambda: rng.randint(0, 99),
        int | None: lambda: rng.randint(0, 99),
        FiniteFloat: rng.random,
        FiniteFloat | None: rng.random,
        tuple[str, ...]: lambda: tuple(rng.sample(TEXTS, 2)),
    }
    for field in rng.sample(fields(part), (len(fields(part)) + 1) // 2):
        setattr(part, field.name, values[field.type]())
    return part


@pytest.mark.parametrize("page", PAGES)
def test_any_state_comes_back_from_its_url_on_any_page(page):
    for seed in range(30):
        rng = random.Random(seed)
        view = ViewState("ci", scenarios={"B": 'title = "x"\n'})
        view.options = {step: fill_at_random(StepOptions(), rng) for step in rng.sample(TEXTS, 3)}
        for part in vars(view.pages).values():
            fill_at_random(part, rng)
        view.pages.scenario.show = "B"
        assert decode(encode(view, page), page) == (view, [])


def test_two_pages_never_share_a_name():
    view, _ = decode({"queue": ["gpu"], "build": ["7"]}, "build")
    view.pages.accuracy.show = "backtest"
    assert encode(view, "accuracy") == {
        "show": ["backtest"],
        "build.build": ["7"],
        "build.queue": ["gpu"],
    }
    assert not decode(encode(view, "shards"), "shards")[0].options


def test_a_value_of_the_wrong_kind_is_named_and_left_out():
    view, problems = decode({"shards": ["many"], "speed": ["nan"], "x": ["1"]}, "shards")
    assert view == ViewState()
    assert [problem.split()[3] for problem in problems] == ["shards", "speed"]
