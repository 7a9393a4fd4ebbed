"""A sync with --max-builds, of a repository that has more."""

from datetime import timedelta

import pytest

from explorer.store import synced
from tests.providers.examples import START, at
from tests.providers.sync.busy_server import DAY, HOURLY_LIMIT, BusyGitHub
from tests.stores import select


def share(ci, pipeline, days=30):
    with ci._space.store.read() as con:
        return synced.stored_share(con, pipeline, START, START + timedelta(days - 1))


def test_a_sample_scaled_by_the_services_count_gives_the_month(start, sync, ci):
    server = start(BusyGitHub)
    result = sync(server, since=at(0), max_builds=300)
    assert result["sampled_from"] == len(server.runs)
    assert server.used < HOURLY_LIMIT / 2
    query = "SELECT pipeline, count(*), sum(ceil(duration_seconds / 60)) FROM jobs GROUP BY 1"
    stored = {name: rest for name, *rest in select(ci, query).rows()}
    assert set(stored) == {"CI", "lint", "docs", "release"}
    runs, minutes = stored["CI"]
    assert runs / share(ci, "CI") == pytest.approx(0.35 * len(server.runs), rel=0.03)
    assert minutes * 0.006 / share(ci, "CI") == pytest.approx(server.month_usd("CI"), rel=0.1)
    weeks = select(ci, "SELECT DISTINCT (day(created_at) - 1) // 6 FROM builds")
    assert len(weeks) == 5


def test_a_day_is_counted_past_the_lists_cap(start, sync):
    server = start(lambda: BusyGitHub(runs_a_day=0))
    server.runs_a_day = 2_400
    server.next_day()
    server.runs_a_day = 80
    server.next_day()
    assert sync(server, since=at(30 * DAY), max_builds=1)["sampled_from"] == 3_100


def test_a_spent_limit_is_left_to_others_without_waiting(start, sync):
    server = start(lambda: BusyGitHub(runs_a_day=5))
    for used in (600, HOURLY_LIMIT):
        server.used = used
        result = sync(server, since=at(0), max_builds=300)
        assert (result["builds"], result["has_more"], server.used) == (0, True, used + 1)


def test_a_sample_that_has_grown_whole_is_not_scaled(github, sync, ci):
    for number in range(1, 9):
        github.put(number, number * DAY // 4)
    sync(github, max_builds=2)
    assert share(ci, "CI") == 2 / 8
    assert sync(github, max_builds=6)["sampled_from"] is None
    assert share(ci, "CI") == 1


def test_days_that_are_stored_whole_are_not_listed_for_a_sample(github, sync, ci):
    for number in range(1, 11):
        github.put(number, number * DAY)
    sync(github)
    for number in range(11, 21):
        github.put(number, 11 * DAY + number)
    github.requests.clear()
    sync(github, max_builds=5)
    assert share(ci, "CI") == 15 / 20
    assert min(r.get("created").removeprefix(">=") for r in github.asked("/runs")) >= at(10 * DAY)
