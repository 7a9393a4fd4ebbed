"""What a change does to a step's real jobs. A minute costs $1."""

import pytest

from explorer.core.errors import ExplorerError
from explorer.render.forecast_notes import warnings
from tests.model.forecast.months import Job, build, daily, history, replayed, tried, walls

MOVE = {"step": "s", "queue": "b"}


def one_build(*jobs, needs=None):
    return history([build(0, list(jobs))], needs)


def halved(step, setup):
    return {"step": step, "shards": 2, "splitter": "even", "setup": setup}


def times(found):
    return found.after.wall_seconds, found.after.bill.machine_seconds


def test_halving_a_step_off_the_critical_path_gains_nothing():
    known = one_build(Job("long", 1000), Job("short", 600))
    assert tried(known, halved("short", 100)).after.wall_seconds == 1000
    assert tried(known, halved("long", 100)).after.wall_seconds == 600


def test_every_shard_is_billed_rounded_up():
    found = tried(one_build(Job("s", 130)), halved("s", 0), builds_per_day=10)
    assert (found.before.bill.cost_usd, found.after.bill.cost_usd) == pytest.approx((3, 4))
    assert found.after.cost_per_month_usd == pytest.approx(1200)


def test_a_move_takes_the_steps_own_runs_and_the_queues_waits():
    latest = build(1, [Job("s", 1000, "a", wait=500), Job("other", 50, "b", wait=30)])
    known = replayed([build(0, [Job("s", 400, "b")]), latest], 1)
    assert tried(known, MOVE).after.wall_seconds == pytest.approx(430)


def test_a_slow_day_on_the_old_queue_does_not_scale_the_runs_on_the_new():
    runs = [("a", 600), ("a", 150), ("a", 150), ("b", 2000)]
    builds = [build(n, [Job("s", took, queue, setup=100)]) for n, (queue, took) in enumerate(runs)]
    assert tried(replayed(builds, 0), MOVE).after.wall_seconds == pytest.approx(2000)


def test_a_retired_queues_steps_move_or_go():
    needs = {**dict.fromkeys("ABCD", ("image",)), "report": ("A", "B")}
    tests = [Job(name, 600, "a") for name in "ABCD"]
    known = one_build(Job("image", 600), *tests, Job("report", 10), needs=needs)
    retire = {"retire_queue": "a"}
    assert times(tried(known, retire)) == (610, 610)
    assert times(tried(known, {**retire, "move_to": "q"}))[1] == pytest.approx(3010)
    assert times(tried(known, retire, {"step": "A", "queue": "q"}))[1] == pytest.approx(1210)


def test_retries_stay_as_spend_and_shrink_with_their_shard():
    known = one_build(Job("s", 500, state="failed"), Job("s", 1000, attempt=1))
    assert tried(known).after.wall_seconds == 1500
    assert times(tried(known, halved("s", 0))) == (750, 1250)


def test_a_step_that_never_passed_is_marked_as_assumed():
    found = tried(one_build(Job("s", 1000, state="failed")), halved("s", 100))
    assert (found.after.wall_seconds, found.effects[0].basis) == (550, "assumed")
    assert any("no passed run" in warning for warning in warnings(found))


def test_a_step_on_two_queues_is_changed_on_one():
    known = one_build(Job("s", 1000, "a"), Job("s", 600, "b"))
    assert tried(known, {"step": "s", "remove": True, "from_queue": "a"}).after.wall_seconds == 600
    with pytest.raises(ExplorerError, match=r"change 1: .*from_queue"):
        tried(known, MOVE)


def test_with_no_splitter_each_job_runs_everything():
    found = tried(one_build(Job("s", 600)), {"step": "s", "shards": 3, "splitter": "none"})
    assert times(found) == pytest.approx((600, 1800))


def test_many_uncertain_steps_take_longer_than_each_is_expected_to():
    known = replayed([build(0, [Job(f"test {name}", 3000, setup=None) for name in "ABCDEFGH"])], 0)
    changes = [{"step": step, "shards": 4} for step in known.today.runs]
    [one], every = tried(known, changes[0]).effects, tried(known, *changes).after.wall
    assert every.expected > 1.05 * one.step_wall_seconds(one.new)
    assert every.low < every.expected < every.high


@pytest.mark.parametrize("setup", [30, None])
@pytest.mark.parametrize("queues", ["q", "qb"])
def test_an_unknown_speed_is_one_unknown_for_all_the_steps_that_move(queues, setup):
    jobs = [Job(f"{name} {q}", 600, q, setup=setup) for name in "ABCDEF" for q in queues]
    known = history(daily(jobs))
    found = tried(known, *({"retire_queue": queue, "move_to": "a"} for queue in queues))
    alone = tried(history(daily(jobs[:1])), {"retire_queue": "q", "move_to": "a"})
    assert walls(found) == (600, 600)
    assert found.difference.wall == alone.difference.wall
    assert found.difference.wall.low < 0 < found.difference.wall.high
    assert found.difference.machine.low == pytest.approx(len(jobs) * alone.difference.machine.low)


@pytest.mark.parametrize(("old", "new"), [(100, 1000), (1000, 100)])
def test_the_starting_point_follows_the_latest_builds(old, new):
    builds = [build(n, [Job("s", seconds)]) for n, seconds in enumerate([old] * 9 + [new] * 8)]
    assert tried(history(builds)).after.wall_seconds == new
    assert "--last 8" in warnings(tried(history(builds, is_chosen=True)))[0]
