import pytest

from explorer import ExplorerError
from explorer.core.shapes import Defaults
from explorer.formats.files import open_file
from explorer.providers.gitlab import replies
from tests.providers.examples import gitlab_job, gitlab_pipeline
from tests.stores import select


def rows(ci, columns, table="jobs"):
    return select(ci, f"SELECT {columns} FROM {table} ORDER BY ALL").rows()


@pytest.mark.parametrize(
    ("name", "jobs", "seconds"), [("cistern-103230300", 1, 91.85), ("devlake-28", 2, 5.90)]
)
def test_real_replies_give_their_figures_and_an_unknown_wait(shared, ci, name, jobs, seconds):
    ci.add(shared / f"gitlab/{name}-jobs.json")
    summary = ci.summary().to_dict()
    assert (summary["jobs"], summary["wait_seconds"]) == (jobs, None)
    assert summary["machine_seconds"] == pytest.approx(seconds, abs=0.005)


def test_a_list_saved_before_a_retry_and_one_saved_after_it_give_both_attempts(ci, write):
    ci.add(write("after.json", [gitlab_job(2, seconds=300, start=500)]))
    ci.add(write("before.json", [gitlab_job(1, seconds=100, status="failed")]))
    assert rows(ci, "attempt, state, duration_seconds") == [(1, "failed", 100), (2, "passed", 300)]


def test_parallel_jobs_are_shards_and_later_ids_are_retries(read):
    failed = gitlab_job(9, "rspec 2/2", 50, status="failed", failure_reason="runner_system_failure")
    saved = [gitlab_job(10, "rspec 2/2", 70, 99), failed, gitlab_job(8, "rspec 1/2")]
    assert read(saved, "pipeline, step, queue, shard, attempt, failure_reason, wait_seconds") == [
        ("acme/app", "rspec", "docker", 1, 1, None, 4),
        ("acme/app", "rspec", "docker", 2, 1, "runner_system_failure", 4),
        ("acme/app", "rspec", "docker", 2, 2, None, 4),
    ]


def test_running_manual_and_trigger_jobs_are_no_machine_time(ci, write):
    jobs = [
        gitlab_job(1, "real", 13),
        gitlab_job(2, "going", status="running", finished_at=None),
        gitlab_job(3, "deploy", status="manual", started_at=None, finished_at=None, duration=None),
        gitlab_job(4, "trigger", 900, downstream_pipeline={"id": 2}),
    ]
    ci.add(write("jobs.json", jobs))
    assert ci.summary().to_dict()["machine_seconds"] == 13


def test_allowed_failures_are_soft_and_time_limits_are_timeouts(read):
    jobs = [
        gitlab_job(1, "a", status="failed", allow_failure=True),
        gitlab_job(2, "b", status="failed", failure_reason="job_execution_timeout"),
        gitlab_job(3, "c", allow_failure=True),
    ]
    assert read(jobs, "step, state, soft_failed") == [
        ("a", "failed", True),
        ("b", "timed_out", False),
        ("c", "passed", False),
    ]


def test_a_pipeline_and_its_jobs_are_one_build_and_a_merge_request_is_not_trunk(ci, write):
    pipeline = gitlab_pipeline(5, ref="refs/merge-requests/14/head")
    ci.add(write("jobs.json", [gitlab_job(pipeline=pipeline)]))
    ci.add(write("pipeline.json", pipeline))
    assert rows(ci, "build, pull_request, trunk", "builds") == [("5", "14", False)]


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"name": None}, 'it has no "name"'),
        ({"name": " "}, "name must be text that is not blank"),
        ({"duration": "long"}, "duration must be a number of seconds, .*; got 'long'"),
        ({"tag_list": "docker"}, "tag_list must be a list"),
        ({"tag_list": ["docker", {}]}, "tag_list 2 must be text"),
        ({"pipeline": {"id": 1, "created_at": 5}}, "pipeline: created_at must be a time"),
        ({"pipeline": 7}, "pipeline must be an object"),
    ],
)
def test_a_bad_field_is_named_with_its_file_and_job(wrong, message, write, tmp_path):
    file = open_file(write("jobs.json", [gitlab_job(1), gitlab_job(2) | wrong]), tmp_path)
    with pytest.raises(ExplorerError, match=rf"jobs\.json, id 2[:,] {message}"):
        list(replies.read([file], Defaults()))


@pytest.mark.parametrize("reason", ["server_timeout_running", "server_timeout_canceling"])
def test_the_servers_timeouts_are_timeouts(ci, write, reason):
    pipeline = gitlab_pipeline(source="merge_request_event")
    job = gitlab_job(pipeline=pipeline, status="failed", failure_reason=reason)
    ci.add(write("jobs.json", [job]))
    assert select(ci, "SELECT state, event FROM jobs").rows() == [("timed_out", "pull_request")]


def test_a_childs_jobs_are_its_parents_and_another_projects_are_not(read):
    parent = gitlab_pipeline(1)
    child, other = gitlab_pipeline(2, 70, source="parent_pipeline"), gitlab_pipeline(3, 70)
    entries = [
        gitlab_job(1, "test", runner={"id": 5, "description": "big"}),
        gitlab_job(2, "web", downstream_pipeline=child),
        gitlab_job(3, "deploy", downstream_pipeline=other | {"source": "pipeline"}),
        gitlab_job(4, "test", 600, 80, child),
        gitlab_job(5, "ship", 60, 80, other),
    ]
    assert read([parent, *entries], "build, step, attempt, agent") == [
        ("1", "test", 1, "big #5"),
        ("1", "web / test", 1, None),
        ("3", "ship", 1, None),
    ]


def test_a_job_that_nothing_set_off_was_played_by_a_person(read):
    jobs = [gitlab_job(1, "a", 600), gitlab_job(2, "b", 60, 615), gitlab_job(3, "c", 60, 9_000)]
    assert read(jobs, "step, manual") == [("a", False), ("b", False), ("c", True)]
