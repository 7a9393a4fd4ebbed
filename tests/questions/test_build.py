from datetime import datetime, timedelta

import pytest

from explorer import ExplorerError, Scenario


def at(seconds):
    return (datetime(2026, 1, 1) + timedelta(seconds=seconds)).isoformat()


def ran(step, runnable, start, end, **more):
    times = {"runnable_at": at(runnable), "started_at": at(start), "finished_at": at(end)}
    return {"build": 1, "created_at": at(0), "step": step, "queue": "q", **times, **more}


def path_of(result):
    return [job["step"] for job in result.to_dict()["critical_path"]]


FAN_OUT = [
    ran("image", 0, 5, 300),
    ran("lint", 0, 5, 60),
    ran("unit", 301, 320, 900),
    ran("e2e", 301, 400, 1500),
]


@pytest.fixture
def fan_out(filled_once, write):
    return filled_once("fan out", lambda ci: ci.add(write("jobs.csv", FAN_OUT)))


def test_a_job_needs_the_one_that_ended_as_it_became_runnable(fan_out):
    assert path_of(fan_out.build()) == ["image", "e2e"]
    assert fan_out.whatif(Scenario().remove("image")).to_dict()["after"]["wall_seconds"] == 1200


def test_a_last_step_after_many_needs_them_all(ci, write):
    ci.add(write("jobs.csv", [*FAN_OUT, ran("report", 1500, 1500, 1510)]))
    assert ci.whatif(Scenario().remove("e2e")).to_dict()["after"]["wall_seconds"] == 910


def test_a_replay_gives_each_job_its_own_times(fan_out):
    shown = fan_out.build(1).frame()["step", "runnable_seconds", "start_seconds", "end_seconds"]
    assert sorted(shown.rows()) == [
        ("e2e", 301, 400, 1500),
        ("image", 0, 5, 300),
        ("lint", 0, 5, 60),
        ("unit", 301, 320, 900),
    ]


def test_a_manual_retry_is_spend_but_not_the_machines_own_path(ci, write):
    failed = ran("flaky", 0, 0, 100, attempt=1, state="failed")
    retry = ran("flaky", 9000, 9010, 9110, attempt=2, manual=True)
    ci.add(write("jobs.csv", [ran("slow", 0, 0, 500), failed, retry]))
    found = ci.build().to_dict()
    assert (found["wall_seconds"], found["wall_with_manual_seconds"]) == (500, 9110)
    assert (found["machine_seconds"], path_of(ci.build())) == (700, ["slow"])


def test_what_follows_an_unblock_is_apart_too(ci, write):
    later = [ran("deploy", 7000, 7000, 7100, manual=True), ran("smoke", 7100, 7100, 7200)]
    ci.add(write("jobs.csv", [ran("unit", 0, 0, 500), *later]))
    found = ci.build().to_dict()
    assert (found["wall_seconds"], found["wall_with_manual_seconds"]) == (500, 7200)


def test_a_build_with_only_durations_borrows_dependencies_or_says_that_it_has_none(ci, write):
    times = {"image": 100, "e2e": 1000, "new": 2000}
    bare = [
        {"build": 2, "step": step, "queue": "q", "duration_seconds": seconds, "wait_seconds": 10}
        for step, seconds in times.items()
    ]
    ci.add(write("bare.csv", bare))
    alone = ci.build(2).to_dict()
    assert (alone["wall_seconds"], alone["dependencies"]) == (2010, "unknown")
    assert any("runnable from the start" in note for note in alone["notes"])
    ci.add(write("timed.csv", [*FAN_OUT, ran("more", 301, 301, 400)]))
    assert ci.build(2).to_dict()["wall_seconds"] == 110 + 2010


def test_a_dependency_may_be_a_key_and_an_unknown_one_is_reported(ci, write):
    rows = [
        {"step": "Build image", "step_key": "img", "duration_seconds": 100},
        {"step": "unit", "duration_seconds": 50, "depends_on": "IMG|ghost"},
    ]
    ci.add(write("jobs.csv", rows))
    found = ci.build().to_dict()
    assert found["wall_seconds"] == 150
    assert '"ghost"' in found["warnings"][0]


def test_a_build_with_nothing_finished_is_refused(ci, write):
    ci.add(
        write("jobs.csv", [{"build": 1, "step": "a", "duration_seconds": "", "state": "running"}])
    )
    with pytest.raises(ExplorerError, match="finished job to replay"):
        ci.build(1)


def test_a_real_build_with_and_without_its_manual_retries(vllm):
    result = vllm.build(60060)
    found = result.to_dict()
    assert found["wall_with_manual_seconds"] == pytest.approx(23_747, abs=0.5)
    assert found["machine_seconds"] == pytest.approx(292_129.8, abs=0.1)
    assert found["wait_seconds"] == pytest.approx(69_167, abs=1)
    assert found["wall_seconds"] < 8000
    assert path_of(result) == ["bootstrap", ":docker: Build image", "Transformers Nightly Models"]


def test_the_command_limits_agents_and_draws(cli, fan_out, tmp_path):
    found = cli("build", "--agents", "q=1", "--json", "--png", tmp_path / "b.png").json
    assert found["wall_seconds"] == 5 + 295 + 55 + 580 + 1100
    assert (tmp_path / "b.png").read_bytes().startswith(b"\x89PNG")
    assert cli("build", "--agents", "q").code == 2


@pytest.mark.parametrize(("told", "seconds"), [((), None), (("unit",), 19), (("unit", "e2e"), 118)])
def test_only_waits_on_record_count_as_in_the_summary(ci, write, told, seconds):
    jobs = [job if job["step"] in told else {**job, "runnable_at": None} for job in FAN_OUT]
    ci.add(write("jobs.csv", jobs))
    found, sides = ci.build(1).to_dict(), ci.whatif(Scenario().remove("lint"), build=1).to_dict()
    answers = ci.summary(build=1).to_dict(), found, sides["before"], sides["after"]
    assert [each["wait_seconds"] for each in answers] == [seconds] * 4
    assert found["wall_seconds"] == 1500
    for key in ("wait_seconds", "runnable_seconds"):
        assert {row["step"] for row in found["rows"] if row[key] is not None} == set(told)


def test_a_limit_on_agents_gives_waits_that_need_no_record(ci, write):
    ci.add(write("jobs.csv", [{**ran(step, 0, 0, 100), "runnable_at": None} for step in "ab"]))
    sides = ci.whatif(Scenario().agents("q", 1)).to_dict()
    assert [sides[each]["wait_seconds"] for each in ("before", "after")] == [0, 100]
    assert ci.build(agents={"q": 1}).to_dict()["wait_seconds"] == 100
