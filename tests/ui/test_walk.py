from functools import partial

import pytest

from tests.ui.driving import headline
from tests.ui.walk import walk


def shown(page):
    return headline(page) if page.subheader else page.error[-1].value


@pytest.mark.parametrize("first", ["shards", "scenario", "spend"])
def test_a_random_walk_meets_no_fault_and_each_stop_is_in_its_link(app, demo_store, first):
    open_page, trail = partial(app, store=demo_store), []
    for name, page, did in walk(open_page, seed=first, steps=10, first=first):
        trail.append(f"{name}: {did}")
        assert not page.exception, trail
        fresh = open_page(name, **page.query_params)
        assert shown(fresh) == shown(page), trail
