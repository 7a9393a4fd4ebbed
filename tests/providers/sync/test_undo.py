"""A sync is many transactions, and one step for undo."""

import random

import pytest

from explorer.providers import incremental
from tests.store.test_removal import contents
from tests.stores import select

HOUR = 3_600


def test_any_sync_followed_by_undo_leaves_the_store_as_it_was(server, sync, ci, monkeypatch):
    rng = random.Random(server.service)
    for number in (1, 2):
        server.put(number, number * HOUR)
    sync(server)
    assert sync(server)["builds"] == 0
    assert ci.undo().builds == 2  # that one changed nothing
    before = contents(ci)
    monkeypatch.setattr(incremental, "BUILDS_PER_BATCH", 1)
    for number in (2, *rng.sample(range(3, 9), 2)):
        server.put(number, (number + 1) * HOUR)
    sync(server)
    synced = contents(ci)
    ci.undo(yes=True)
    assert contents(ci) == before != synced
    sync(server)
    assert len(contents(ci)["builds"]) == 4


def test_what_an_interrupted_sync_stored_is_undone(github, sync, ci, write, monkeypatch):
    ci.add(write("a.csv", "step,duration_seconds\na,1\n"))
    before, add = contents(ci), ci._space.add

    def add_and_stop(batches):
        add(batches)
        raise KeyboardInterrupt

    monkeypatch.setattr(ci._space, "add", add_and_stop)
    github.put(1, HOUR)
    with pytest.raises(KeyboardInterrupt):
        sync(github)
    assert contents(ci) != before
    ci.undo(yes=True)
    assert contents(ci) == before


def test_what_was_forgotten_is_fetched_again(server, sync, ci, stored):
    server.put(1, HOUR)
    sync(server)
    before = stored()
    [(pipeline, build)] = select(ci, "SELECT pipeline, build FROM builds").rows()
    for one_build in (build, None):
        ci.forget(pipeline=pipeline, build=one_build, yes=True)
        assert sync(server)["builds"] == 1
        assert stored() == before
