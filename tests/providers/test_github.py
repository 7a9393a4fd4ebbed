import copy
import json
import random
from itertools import product

import pytest

from explorer import ExplorerError
from explorer.core.shapes import Defaults
from explorer.formats.batches import batch_of
from explorer.formats.files import open_file
from explorer.providers.github import saved as github
from explorer.providers.gitlab import replies as gitlab
from tests.providers.examples import at, github_job, github_run, gitlab_job
from tests.stores import select


def reply(*jobs):
    return {"total_count": len(jobs), "jobs": list(jobs)}


def rows(ci, columns, table="jobs"):
    return select(ci, f"SELECT {columns} FROM {table} ORDER BY ALL").rows()


def rerun():
    first = [github_job("A", 240), github_job("B", 600, conclusion="failure")]
    copied = first[0] | {"id": "copy", "run_attempt": 2}
    return first, [copied, github_job("B", 600, start=2_000, attempt=2)]


def test_each_job_is_billed_rounded_up_to_a_minute(ci, write):
    jobs = [github_job(name, 13) for name in "abcde"] + [github_job("f", 61)]
    ci.add(write("jobs.json", reply(*jobs)))
    summary = ci.summary().to_dict()
    assert (summary["machine_seconds"], summary["cost_usd"]) == (126, pytest.approx(0.042))
    assert "list price" in " ".join(summary["notes"])


def test_a_what_if_rounds_each_shard_up(ci, write):
    ci.add(write("jobs.json", reply(github_job(seconds=130))))
    options = ci.shards("test", shards=[5], setup=0, splitter="even").to_dict()["options"]
    [option] = [each for each in options if each["queue"] == "ubuntu-latest"]
    assert (option["machine_seconds"], option["cost_usd"]) == pytest.approx((130, 5 * 0.006))


def test_jobs_copied_into_a_rerun_count_once(ci, write):
    first, second = rerun()
    ci.add(write("jobs.json", reply(*first, *second)))
    assert ci.summary().to_dict()["machine_seconds"] == 1_440
    assert rows(ci, "step, attempt, manual") == [("A", 1, False), ("B", 1, False), ("B", 2, True)]


def test_copies_count_once_across_imports(ci, write):
    imports = [], []
    for run, (order, copied_at) in enumerate(product([1, -1], [0, 1_990]), start=1):
        first, second = rerun()
        second[0]["created_at"] = at(copied_at)
        for replies, attempt in zip(imports, [first, second][::order], strict=True):
            replies.append(reply(*(job | {"run_id": run} for job in attempt)))
    for replies in imports:
        ci.add(write("jobs.json", replies))
    expected = [(run, *job) for run in "1234" for job in [("A", 1, 10), ("B", 1, 10), ("B", 2, 10)]]
    assert rows(ci, "build, step, attempt, wait_seconds") == expected


def test_jobs_that_never_had_a_machine_are_no_machine_time(ci, write):
    never = {"created_at": at(10), "runner_name": ""}
    jobs = [
        github_job("real", 290),
        github_job("skipped", -1, conclusion="skipped"),
        github_job("queued", status="queued", conclusion=None, completed_at=None),
        github_job("dropped", 900, conclusion="cancelled", **never),
    ]
    ci.add(write("jobs.json", reply(*jobs)))
    summary = ci.summary().to_dict()
    assert (summary["jobs"], summary["machine_seconds"]) == (1, 290)


@pytest.mark.parametrize(
    ("run", "jobs", "seconds"),
    [
        ("biome-12541749172", 8, 3_577),
        ("biome-21487811823", 1, 34),
        ("biome-21458831126", 1, 37),
        ("skip-duplicate-actions-16620109074", 5, 152),
    ],
)
def test_real_replies_give_their_figures_in_either_order(shared, ci, run, jobs, seconds):
    for kind in ["jobs", "run"] if seconds % 2 else ["run", "jobs"]:
        ci.add(shared / f"github/{run}-{kind}.json")
    summary = ci.summary().to_dict()
    assert (summary["builds"], summary["jobs"], summary["machine_seconds"]) == (1, jobs, seconds)


def test_a_real_runs_steps_give_its_setup(shared, ci):
    ci.add(shared / "github/biome-12541749172-jobs.json")
    setups = dict(rows(ci, "step, setup_seconds"))
    # From the job's start to "Run tests on ...", "Run Test262 suite" and "Run rustfmt".
    assert setups["Test (ubuntu-latest)"] == 40
    assert setups["Test262 Coverage (ubuntu-latest)"] == 224
    assert setups["Format Rust Files"] == 112


@pytest.mark.parametrize(
    ("names", "setup"),
    [
        (["Set up job", "Install test dependencies", "Build tests", "Run pytest -x"], 30),
        (["Set up job", "Run actions/checkout@v4", "Run npm ci", "Lint latest", "Post"], 30),
        (["Set up job", "Build and test", "Upload test results"], 10),
        (["Set up job", "Seed test DB", "Run npm run build:test", "Test with cache"], 30),
        (["Set up job", "Complete job"], None),
    ],
)
def test_setup_ends_at_the_first_step_that_tests(read, names, setup):
    steps = [{"name": name, "started_at": at(10 + 10 * n)} for n, name in enumerate(names)]
    assert read(reply(github_job(steps=steps)), "setup_seconds") == [(setup,)]


def test_labels_are_the_queue_and_a_self_hosted_one_is_unpriced(ci, write):
    own = github_job("a", labels=["ubuntu-latest", "Self-Hosted"])
    ci.add(write("jobs.json", reply(own, github_job("b", labels=["macOS-latest"]))))
    assert rows(ci, "queue") == [("macos-latest",), ("self-hosted,ubuntu-latest",)]
    summary = ci.summary().to_dict()
    assert (summary["cost_usd"], summary["unpriced_seconds"]) == (pytest.approx(0.062), 60)


def test_names_cut_to_the_same_text_are_separate_steps_through_a_rerun(read):
    passed, failed = (
        github_job("t (lo...", 50),
        github_job("t (lo...", 70, 11, conclusion="failure"),
    )
    again = [github_job("t (lo...", 80, 900, attempt=2), passed | {"id": "z", "run_attempt": 2}]
    assert read(reply(passed, failed, *again), "step, attempt, duration_seconds") == [
        ("t (lo...", 1, 50),
        ("t (lo... #2", 1, 70),
        ("t (lo... #2", 2, 80),
    ]


def test_only_the_projects_own_main_is_trunk(ci, write):
    pulls = [
        {"number": 10, "base": {"repo": {"id": 99}}},
        {"number": 4, "base": {"repo": {"id": 1}}},
    ]
    runs = [
        github_run(1, pull_requests=pulls),
        github_run(2, event="pull_request", head_repository={"full_name": "fork/app"}),
        github_run(3, event="pull_request", head_branch="fix", pull_requests=pulls),
    ]
    ci.add(write("runs.json", {"total_count": 3, "workflow_runs": runs}))
    ci.add(write("jobs.json", reply(github_job(run=2, head_branch="main"))))
    assert rows(ci, "build, branch, pull_request, trunk", "builds") == [
        ("1", "main", None, True),
        ("2", "fork:main", None, False),
        ("3", "fix", "4", False),
    ]


@pytest.mark.parametrize(
    "save",
    [
        lambda a, b: json.dumps(reply(a)) + json.dumps(reply(b, a)),
        lambda a, b: json.dumps([reply(a), reply(b)]),
        lambda a, b: f"\ufeff{json.dumps(a)}\r\n{json.dumps(b)}\r\n",
        lambda a, b: json.dumps([{"workflow_job": a}, {"workflow_job": b}]),
    ],
)
def test_pages_saved_together_are_one_run(read, save):
    saved = save(github_job("t (1)"), github_job("t (2)"))
    assert read(saved, "step, shard, shards") == [("t", 1, 2), ("t", 2, 2)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (json.dumps(reply(github_job()))[:-9], "jobs.json, line 1: it is cut off"),
        (
            reply(github_job(id=5, started_at="noon")),
            "jobs.json, id 5: started_at must be a time",
        ),
        (reply(), "lists no runs and no jobs"),
        ('{"total_count": 1, "jobs": ' + "[" * 100_000, "nested too deeply"),
    ],
)
def test_a_bad_reply_names_file_place_and_cause(ci, write, content, message):
    with pytest.raises(ExplorerError, match=message):
        ci.add(write("jobs.json", content))


@pytest.mark.parametrize(
    ("source", "whole"),
    [
        (github, [github_run(), github_job(steps=[{"name": "Test", "started_at": at(20)}])]),
        (gitlab, [gitlab_job(1), gitlab_job(2)]),
    ],
)
def test_a_damaged_reply_is_read_or_refused(source, whole, write, tmp_path):
    rng = random.Random(2)
    odd = [
        None,
        "",
        "x",
        "\ud800",
        -1,
        0,
        1e300,
        10**30,
        True,
        [],
        [None],
        {},
        "0001-01-01T00:00+05",
    ]
    read = 0
    for _ in range(400):
        damaged = copy.deepcopy(whole)
        for _ in range(2):
            record = rng.choice(damaged)
            inner = record.get("pipeline") if rng.random() < 0.3 else None
            record = inner if isinstance(inner, dict) and inner else record
            record[rng.choice(list(record))] = copy.deepcopy(rng.choice(odd))
        try:
            file = open_file(write("reply.json", damaged), tmp_path)
            [batch] = map(batch_of, source.read([file], Defaults()))
        except ExplorerError:
            continue
        read += 1
        assert not (batch.jobs["duration_seconds"] < 0).any()
    assert 0 < read < 400


@pytest.mark.parametrize(
    ("labels", "starts", "waits"),
    [
        (["ubuntu-latest"], [5, 5, 610, 610, 1_215], [5, 5, 5, 5, 5]),
        (["ubuntu-latest"], [5, 5, 900, 900, 900], [5, 5, 900, 900, 900]),
        (["self-hosted"], [5, 5, 610, 610, 1_215], [5, 5, 610, 610, 1_215]),
    ],
)
def test_time_held_by_max_parallel_is_not_wait(read, labels, starts, waits):
    jobs = [
        github_job(f"test ({n})", 600, start, created_at=at(0), labels=labels, runner_name=f"r{n}")
        for n, start in enumerate(starts, start=1)
    ]
    assert read(reply(*jobs), "agent, wait_seconds") == [
        (f"r{n}", w) for n, w in enumerate(waits, start=1)
    ]
