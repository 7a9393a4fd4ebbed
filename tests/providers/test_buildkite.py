import gzip
import json
from datetime import datetime, timedelta
from itertools import permutations

import pytest

import explorer
from explorer import ExplorerError
from tests.providers.examples import buildkite_build, buildkite_job
from tests.stores import select

START = datetime(2026, 3, 1)


def at(seconds):
    return None if seconds is None else (START + timedelta(seconds=seconds)).isoformat() + "Z"


def job(name, start=10, end=110, state="passed", queue="gpu_1_queue", runnable=0, **more):
    return {
        "type": "script", "name": name, "state": state, "agent_query_rules": [f"queue={queue}"],
        "runnable_at": at(runnable), "started_at": at(start), "finished_at": at(end), **more,
    }  # fmt: skip


def build(*jobs, number=1, state="passed", finished=None):
    return {
        "number": number, "state": state, "branch": "main", "pipeline": {"slug": "ci"},
        "created_at": at(0), "finished_at": at(finished), "jobs": jobs,
    }  # fmt: skip


def rows(ci, columns):
    return select(ci, f"SELECT {columns} FROM jobs ORDER BY ALL").rows()


def test_only_finished_script_jobs_are_machine_time(ci, write):
    jobs = [
        job("done"),
        job("soft", state="failed", soft_failed=True),
        job("running", end=None, state="running"),
        job("blocked", None, None, "blocked", runnable=None),
        job("dropped", None, 50, "canceled"),
        {"type": "manual", "label": "Deploy?", "state": "blocked"},
        {"type": "waiter"},
    ]
    ci.add(write("b.json", build(*jobs, state="failing")))
    total = ci.summary().to_dict()
    assert (total["jobs"], total["machine_seconds"], total["wall_seconds"]) == (2, 200, None)


def test_wait_starts_when_a_job_is_runnable(ci, write):
    ci.add(write("b.json", build(job("a", 700, 800, runnable=600, scheduled_at=at(0)))))
    assert ci.summary().to_dict()["wait_seconds"] == 100


def test_a_state_that_buildkite_adds_later_is_read_from_the_times(read):
    jobs = [job("a", state="novel", exit_status=0), job("b", end=None, state="novel")]
    saved = build(*jobs, job("c", None, None, "novel"))
    assert read(saved, "step, state") == [("a", "passed"), ("b", "running"), ("c", "waiting")]


def test_retries_are_attempts_even_without_a_count(read):
    tries = [job("a", 0, 60, "failed", retried=True), job("a", 70, 90, "failed", retried=True)]
    saved = build(*tries, job("a", 100, 150))
    assert read(saved, "step, attempt, duration_seconds") == [
        ("a", 1, 60),
        ("a", 2, 20),
        ("a", 3, 50),
    ]


def test_two_steps_with_one_label_both_count(read):
    saved = build(job("a"), job("a", 0, 30))
    assert read(saved, "step, duration_seconds") == [("a", 100), ("a #2", 30)]


def test_wall_time_is_shown_with_and_without_what_people_started(ci, write):
    jobs = [
        job("a", 0, 100, "failed", retried=True),
        job("a", 5000, 5100, retries_count=1, retry_source={"retry_type": "manual"}),
        {"type": "manual", "state": "unblocked", "unblocked_at": at(8000)},
        job("deploy", 8010, 8100, runnable=8001),
    ]
    ci.add(write("b.json", build(*jobs)))
    total = ci.summary(build=1).to_dict()
    assert (total["wall_seconds"], total["wall_with_manual_seconds"]) == (100, 8100)


def test_a_later_state_wins_in_any_order(ci, write):
    failed = job("a", 10, 100, "failed")
    states = [
        build(job("a", 10, None, "running"), state="running"),
        build(failed, state="failed", finished=100),
        build(failed, job("a", 900, None, "running", retries_count=1), state="running"),
    ]
    orders = list(permutations(states))  # each is a build of its own
    for turn in zip(*orders, strict=True):
        ci.add(write("b.json", [state | {"number": n} for n, state in enumerate(turn)]))
    expected = [(1, "failed"), (2, "running")]
    assert rows(ci, "build, attempt, state") == [(str(n), *e) for n in range(6) for e in expected]
    assert select(ci, "SELECT state, finished_at FROM builds").rows() == [("running", None)] * 6


def test_a_step_survives_the_arrival_of_its_key_and_then_a_rename(ci, write):
    builds = [
        build(job("Old"), number=1),
        build(job("Old", step_key="k"), number=2),
        build(job("New", step_key="k"), number=3) | {"created_at": at(5)},
    ]
    ci.add(write("b.json", builds))
    assert rows(ci, "step, build") == [("New", "1"), ("New", "2"), ("New", "3")]
    assert ci.shards("old").to_dict()["step"] == ci.shards("K").to_dict()["step"] == "New"


def test_a_matrix_shares_a_key_but_is_several_steps(ci, write):
    ci.add(write("b.json", build(job("py3.11", step_key="t"), job("py3.12", step_key="t"))))
    assert rows(ci, "step") == [("py3.11",), ("py3.12",)]


def test_shards_count_from_one(read):
    jobs = [job(f"T {i + 1}", parallel_group_index=i, parallel_group_total=2) for i in (0, 1)]
    assert read(build(*jobs), "step, shard, shards") == [("T", 1, 2), ("T", 2, 2)]


def test_a_number_in_the_name_is_not_taken_for_one_shards_number(read):
    jobs = [job("TP (2 GPUs)", parallel_group_index=i, parallel_group_total=4) for i in range(4)]
    assert set(read(build(*jobs), "step")) == {("TP (2 GPUs)",)}


def test_a_folder_gzip_and_odd_names_are_read(ci, write):
    write("in/a [1]*.json.gz", gzip.compress(json.dumps(build(job("a"))).encode()))
    write("in/deep/b [2].JSON", "\ufeff" + json.dumps([build(job("a"), number=2)]))
    readme = write("in/README.md", "Not data.")
    assert ci.add(readme.parent).to_dict()["builds"] == 2


BUILD_TABLE = {
    ("ci", 57431): (168, 254_630.1, 179_909, 8_722, 0),
    ("ci", 57502): (168, 260_248.0, 45_292, 7_371, 0),
    ("ci", 57650): (172, 266_948.7, 149_791, 14_316, 1),
    ("ci", 60060): (189, 292_129.8, 69_167, 23_747, 11),
    ("ci", 60513): (192, 296_036.0, 39_852, None, 15),
    ("amd-ci", 6780): (211, 421_042.3, 77_073, 11_340, 0),
    ("amd-ci", 6809): (215, 461_411.6, 251_508, 41_819, 4),
}


def figures(ci):
    return {
        (row["pipeline"], int(row["build"])): (
            row["jobs"],
            round(row["machine_seconds"], 1),
            round(row["wait_seconds"]),
            row["wall_with_manual_seconds"] and round(row["wall_with_manual_seconds"]),
            row["retried"],
        )
        for row in ci.summary(by="build").to_dict()["rows"]
    }


def test_real_builds_give_the_same_figures_in_any_order(tmp_path, shared):
    builds, earlier = shared / "vllm/builds", shared / "vllm/earlier"
    one, other = (explorer.open(tmp_path / f"{name}.duckdb") for name in ("one", "other"))
    one.add(builds)
    found = [figures(one)]
    for ci, order in ((one, [builds, earlier]), (other, [earlier, builds])):
        for folder in order:
            ci.add(folder)
        found.append(figures(ci))
    assert found[0] == found[1] == found[2]
    assert {build: found[0][build] for build in BUILD_TABLE} == BUILD_TABLE


@pytest.mark.parametrize("order", [("builds", "jobs.csv"), ("jobs.csv", "builds")])
def test_a_real_job_in_two_sources_counts_once_with_its_exact_times(ci, shared, order):
    for name in order:
        ci.add(shared / "vllm" / name)
    found = figures(ci)
    assert found["ci", 60513][0] == 193
    finished = {build: row for build, row in BUILD_TABLE.items() if row[3]}
    assert {build: found[build] for build in finished} == finished
    assert ci.summary().to_dict()["machine_seconds"] / 3600 == pytest.approx(8238.6, abs=0.1)


BARE = {"name": "a", "started_at": "2026-03-11T06:00:00Z", "finished_at": "2026-03-11T06:01:00Z"}


def test_a_build_trimmed_to_its_number_and_its_jobs_times_is_read(ci, write):
    ci.add(write("1.json", {"number": 1, "jobs": []}))
    ci.add(write("2.json", {"number": 2, "jobs": [BARE]}))
    assert rows(ci, "build, state, duration_seconds") == [("2", "passed", 60)]


def test_more_shards_than_the_limit_are_refused(ci, write):
    job = {**BARE, "parallel_group_index": 0, "parallel_group_total": 10**9}
    with pytest.raises(ExplorerError, match='job "a": it has over 1,000 shards'):
        ci.add(write("1.json", {"number": 1, "jobs": [job]}))


@pytest.mark.parametrize(("kind", "count"), [(" Script ", 1), ("command", 1), ("Trigger", 0)])
def test_an_entry_that_ran_is_a_job_unless_its_type_takes_no_machine(read, kind, count):
    saved = {"number": 1, "jobs": [{**BARE, "type": kind, "state": "FAILED"}]}
    assert read(saved, "state") == [("failed",)] * count


@pytest.mark.parametrize(
    ("fields", "event", "state"),
    [
        ({"source": "webhook", "state": "waiting_failed"}, "push", "failed"),
        ({"source": "ui", "pull_request": {"id": "4"}}, "pull_request", "passed"),
        ({"source": "schedule", "state": "failing"}, "schedule", "running"),
        ({"state": "a_new_ending"}, None, None),
    ],
)
def test_a_build_has_its_trigger_and_its_ending(read, fields, event, state):
    assert read(buildkite_build(**fields), "event, state", "builds") == [(event, state)]


def test_a_job_with_no_label_is_named_by_its_first_command(read):
    jobs = [buildkite_job(None, command=command) for command in ("make lint\r\nls", "\nmake test")]
    assert read(buildkite_build(jobs=jobs), "step") == [("make lint",), ("make test",)]


def test_a_job_that_ends_just_before_it_starts_takes_no_time(read):
    jobs = [buildkite_job("a", -2), buildkite_job("b", 600)]
    assert read(buildkite_build(jobs=jobs), "duration_seconds") == [(0,), (600,)]


def test_a_job_that_comes_again_with_a_name_counts_once(ci, write):
    for fields in ({}, {"command": "make"}):
        ci.add(write("build.json", buildkite_build(jobs=[buildkite_job(None, **fields)])))
    assert select(ci, "SELECT step FROM jobs").rows() == [("make",)]


def test_a_job_has_its_agent(ci, write):
    job = buildkite_job(agent={"id": "0a", "name": "gpu-1"})
    ci.add(write("build.json", buildkite_build(jobs=[job])))
    assert rows(ci, "agent") == [("gpu-1",)]
