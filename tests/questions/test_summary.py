import json
from datetime import date, datetime, timedelta

import pytest

import explorer
from explorer import ExplorerError
from explorer.model.prices.prices import Price, PriceBook

JOBS = """build,branch,event,created_at,step,queue,duration_seconds
1,main,push,2026-03-01 10:00,slow,cheap,3600
2,fix,merge_request_event,2026-03-02 23:59,dear,gpu,61
3,main,schedule,2026-03-03 00:00,own,lab,7200
4,release,push,2026-03-04 10:00,slow,cheap,1800
5,,,,slow,cheap,900
"""
BOOK = PriceBook({"cheap": Price(1.0), "gpu": Price(600.0, round_up_seconds=60)})


@pytest.fixture(scope="module")
def spent(tmp_path_factory):
    """To read only."""
    (jobs := tmp_path_factory.mktemp("spent") / "jobs.csv").write_text(JOBS)
    ci = explorer.open(jobs.with_suffix(".duckdb"))
    ci.add(jobs)
    ci._space.edit_prices(lambda _: BOOK)
    return ci


@pytest.mark.parametrize(
    ("filters", "seconds"),
    [
        ({"since": "2026-03-02"}, 61 + 7200 + 1800),
        ({"until": date(2026, 3, 2)}, 3600 + 61),
        ({"until": "2026-03-02T12:00"}, 3600),
        ({"branch": "main"}, 3600 + 7200),
        ({"pull_requests": True}, 61),
        ({"event": "push", "since": "2026-03-02"}, 1800),
    ],
)
def test_summary_and_jobs_keep_the_same_builds(spent, filters, seconds):
    assert spent.summary(**filters).to_dict()["machine_seconds"] == seconds
    assert spent.jobs(**filters)["duration_seconds"].sum() == seconds


def test_a_filter_on_dates_says_that_it_leaves_out_builds_with_none(spent):
    [warning] = spent.summary(since="2026-01-01").to_dict()["warnings"]
    assert warning == "This leaves out 1 build with no date."


def test_a_job_costs_the_same_in_jobs_sql_and_summary(spent):
    assert spent.jobs()["cost_usd"].to_list() == pytest.approx([1, 20, None, 0.5, 0.25])
    assert spent.sql("SELECT sum(cost_usd) FROM jobs").frame().item() == pytest.approx(21.75)
    assert spent.summary().to_dict()["cost_usd"] == pytest.approx(21.75)


def test_rows_can_be_by_branch_and_ranked_by_cost(spent):
    by_branch = spent.summary(by="branch")
    assert by_branch.frame()["branch"].to_list() == ["main", "release", None, "fix"]
    assert "unknown" in by_branch.chart().to_json()
    by_cost = spent.summary(rank="cost")
    assert by_cost.frame()["step"].to_list() == ["dear", "slow", "own"]
    assert "leaves out 2 h on unpriced queues" in by_cost.to_dict()["warnings"][0]


@pytest.mark.parametrize(
    ("filters", "message"),
    [
        ({"branch": "mian"}, 'Did you mean "main"'),
        ({"since": "soon"}, "--since must be a date"),
        ({"since": "2026-03-05", "until": "2026-03-01"}, "is after --until"),
        ({"since": "2026-04-01"}, "no build since 1 Apr 2026"),
        ({"branch": "main", "pull_requests": True}, "not both"),
    ],
)
def test_a_filter_that_can_match_nothing_says_why(spent, filters, message):
    with pytest.raises(ExplorerError, match=message):
        spent.summary(**filters)


def test_a_saved_price_survives_an_empty_store_another_writer_and_an_import(ci, write):
    def adding(queue):
        return lambda saved: PriceBook({queue: Price(1.0)}).over(saved)

    assert ci._space.saved_prices().queues == {}
    explorer.open()._space.edit_prices(adding("a"))
    ci._space.edit_prices(adding("b"))
    ci.add(write("jobs.csv", JOBS))
    ci.undo(yes=True)
    assert sorted(explorer.open()._space.saved_prices().queues) == ["a", "b"]


def test_saving_a_price_that_the_prices_file_overrides_says_so(ci, write):
    space = explorer.open(prices=write("prices.toml", "[queues.gpu]\nusd_per_hour = 2.0\n"))._space
    [warning] = space.edit_prices(lambda _: BOOK)
    assert "gpu is kept but not used" in warning


def job(build, step, start, end, *, created=0, queue="ubuntu-latest", **more):
    def at(minutes):
        return (datetime(2026, 3, 1) + timedelta(minutes=minutes)).isoformat()

    times = {"runnable_at": at(start), "started_at": at(start), "finished_at": at(end)}
    blank = {"pipeline": "ci", "attempt": 1, "state": "passed", "manual": False, "agent": ""}
    row = {"build": build, "created_at": at(created), "step": step, "queue": queue}
    return blank | row | times | more


def test_a_month_is_billed_as_on_the_invoice(ci, write):
    april = 31 * 1440
    rows = [job(1, "a", 0, 1999.5), job(1, "b", 0, 100, queue="macos-15")]
    rows += [job(1, "c", 0, 10, queue="ubuntu-latest-8-cores")]
    rows += [job(2, "a", april, april + 500, created=april)]
    ci.add(write("jobs.csv", rows))
    found = explorer.open(prices=write("prices.toml", 'github_plan = "free"')).summary(by="month")
    included = {row.month: row.included_usd for row in found.rows}
    assert included == pytest.approx({"2026-03": 12, "2026-04": 3})
    assert [row.cost_usd for row in found.rows] == pytest.approx([6.2 + 0.22, 0])
    assert found.cost_usd == pytest.approx(6.42)
    assert [line.billed_minutes for line in found.invoice] == [500, 2000, 100, 10]


def test_own_machines_cost_the_same_busy_or_idle_on_any_of_their_queues(ci, write):
    rows = [
        job(day, queue, start, start + 9, created=day * 1440, queue=queue, agent=agent)
        for day in range(31)
        for queue, agent, start in (("x", "one", 0), ("y", "one", 10), ("x", "two", 20))
        for start in [day * 1440 + start]
    ]
    ci.add(write("jobs.csv", [row | {"step": row["queue"] + row["agent"]} for row in rows]))
    own = explorer.open(prices=write("prices.toml", "[queues.x]\nusd_per_month = 250"))
    assert (own.summary(by="month").rows[0].cost_usd, own.summary().unpriced_seconds) == (500, 0)
    assert own.summary(build=3).cost_usd == 0


def test_machines_paid_by_the_month_are_unpriced_until_their_number_is_known(spent, write):
    book = "[queues.lab]\nusd_per_month = 310\n"
    unknown = explorer.open(spent._space.store.path, prices=write("a.toml", book)).summary()
    assert (unknown.fixed_usd, unknown.unpriced_seconds) == (0, 7200)
    assert "To price lab by the month, give `agents`" in " ".join(unknown.notes)
    known = explorer.open(spent._space.store.path, prices=write("a.toml", book + "agents = 2"))
    four_days_of_march = 2 * 310 * 4 / 31
    assert (known.summary().fixed_usd, known.summary().unpriced_seconds) == (four_days_of_march, 0)


def test_time_to_green_covers_all_of_a_pushs_builds_and_their_reruns(ci, write):
    def push(number, *rows):
        return [row | {"event": "pull_request", "branch": f"pr-{number}"} for row in rows]

    rows = push(1, job(1, "test", 0, 10), job(2, "lint", 0, 20, pipeline="lint"))
    flaked = [job(3, "test", 0, 4, state="failed"), job(3, "test", 50, 60, attempt=2, manual=True)]
    rows += push(2, *flaked, job(3, "pack", 60, 70), job(4, "lint", 0, 5, pipeline="lint"))
    rows += push(3, job(5, "test", 0, 10), job(6, "lint", 0, 5, pipeline="lint", state="failed"))
    rows += push(3, job(7, "test", 100, 130, created=100))
    ci.add(write("jobs.csv", rows))
    assert ci.summary(by="month").to_dict()["time_to_green"] == {
        "median_seconds": 30 * 60,
        "p90_seconds": pytest.approx(62 * 60),
        "pushes": 4,
        "green_pushes": 3,
        "flaky_pushes": 1,
        "flaky_seconds": 50 * 60 / 3,
        "flaky_steps": ["test"],
    }
    walls = "SELECT wall_seconds FROM builds WHERE build = '3'"
    assert ci.sql(walls).frame().item() == ci.summary(build=3).wall_seconds == 240


@pytest.mark.parametrize(
    ("host", "agent", "usd"),
    [("gitlab.com", "", 0.3), ("gitlab.com", "our-box", None), ("git.example.org", "", None)],
)
def test_an_untagged_job_on_gitlab_com_takes_the_default_runners_price(ci, write, host, agent, usd):
    pipeline = {"id": 1, "ref": "main", "web_url": f"https://{host}/a/b/-/pipelines/1"}
    ran = {"id": 2, "name": "test", "stage": "test", "status": "success", "duration": 1800}
    ran |= {"tag_list": [], "runner": {"description": agent}, "pipeline": pipeline}
    ci.add(write("jobs.json", json.dumps([ran])))
    assert ci.summary().cost_usd == usd


def test_a_repository_that_the_service_calls_public_pays_only_for_larger_runners(ci, shared, write):
    folder = shared.parent / "reports" / "public-repo-free"
    ci.add(folder / "runs.json", folder / "jobs.json")
    assert ci.summary().cost_usd == pytest.approx(0.77)
    assert ci._space.prices().of("ubuntu-latest").cores == 4
    assert explorer.open(prices=write("p.toml", "public_repository = false")).summary().cost_usd > 1


@pytest.mark.parametrize("by", ["week", "month", "build"])
def test_a_single_column_can_be_drawn(spent, by):
    assert spent.summary(build=1, by=by).chart().to_dict()["mark"]["type"] == "bar"
