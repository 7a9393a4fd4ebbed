"""GitHub Actions runs and jobs as its REST API gives them.

A workflow is a pipeline, and a run is a build named by its id: a jobs reply knows no run number.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from explorer.core.shapes import Batch, Defaults
from explorer.formats.batches import BuildRows, Row, batches_of
from explorer.formats.files import File
from explorer.providers import matrix
from explorer.providers.github import steps as github_steps
from explorer.providers.replies import Reply, mentions, saved
from explorer.providers.times import seconds_between

if TYPE_CHECKING:
    from explorer.providers.github.schema import WorkflowJob, WorkflowRun

NAME = "GitHub Actions runs and jobs (JSON)"

_ENDINGS = {
    **dict.fromkeys(("success", "neutral"), "passed"),
    **dict.fromkeys(("cancelled", "stale"), "canceled"),
    "skipped": "skipped",
    "timed_out": "timed_out",
    "action_required": "blocked",
}
_BUILD_STATES = {"passed": "passed", "failed": "failed", "timed_out": "failed"}


def recognises(file: File) -> bool:
    key_sets = (
        ("run_id", "conclusion"),
        ("run_id", "completed_at"),
        ("total_count", "jobs"),
        ("workflow_runs",),
        ("workflow_id", "conclusion"),
        ("run_number", "conclusion"),
        ("run_attempt", "conclusion"),
    )
    return any(mentions(file, *keys) for keys in key_sets)


def read(files: Sequence[File], defaults: Defaults) -> Iterator[Batch]:
    # Imported here, so that files of other formats do not wait for pydantic to load.
    from explorer.providers.github.schema import WorkflowJob, WorkflowRun

    runs: dict[str, Row] = {}
    jobs: dict[str, list[Row]] = {}
    for file in files:
        for reply in _entries(file):
            if reply.has_any("run_id", "completed_at", "steps"):
                job = reply.parse(WorkflowJob)
                if (run := job.run_id or defaults.build) is None:
                    raise reply.error('it has no "run_id". Say which with --build.')
                jobs.setdefault(run, []).append(job_of(job, defaults.queue))
            else:
                row = run_of(reply.parse(WorkflowRun))
                runs[row["build"]] = max(row, runs.get(row["build"], row), key=lambda r: r["as_of"])
    if not runs and not jobs:
        raise files[0].error("the reply lists no runs and no jobs.")
    yield from batches_of(
        build_of(runs.get(run, {"build": run}), jobs.pop(run, []), defaults.pipeline)
        for run in list(runs | jobs)
    )


def _entries(file: File) -> Iterator[Reply]:
    for reply in saved(file):
        if "id" in reply.fields:
            yield reply
        # A list's reply has one of the first two, and a webhook one of the others.
        for key in ("workflow_runs", "jobs", "workflow_run", "workflow_job"):
            yield from reply.under(key)


def run_of(run: WorkflowRun) -> Row:
    state, created_at = _state(run), run.created_at
    home, head = run.repository, run.head_repository.full_name
    branch = run.head_branch
    if branch and head and head != (home.full_name or head):
        branch = f"{head.partition('/')[0]}:{branch}"  # a fork's main is not the project's
    ended = state not in ("waiting", "running")
    return {
        "pipeline": run.name,
        "build": run.id,
        "branch": branch,
        "default_branch": home.default_branch,
        "commit": run.head_sha,
        "pull_request": _pull_request(run),
        "url": run.html_url,
        "state": _BUILD_STATES.get(state, "canceled") if ended else "running",
        "created_at": created_at,
        "finished_at": run.updated_at if ended else None,
        "as_of": run.updated_at or created_at,
    }


def _pull_request(run: WorkflowRun) -> str | None:
    # Even a push to main lists pull requests: those that forks have opened from it.
    if not (run.event or "").startswith("pull_request"):
        return None
    home = run.repository.id
    for pull in run.pull_requests:
        base = pull.base.repo.id
        if not (home and base) or base == home:
            return pull.number
    return None


def _state(reply: WorkflowRun | WorkflowJob) -> str:
    status, conclusion = reply.status, reply.conclusion
    if status == "completed" or (status is None and conclusion):
        return _ENDINGS.get(conclusion or "stale", "failed")
    return "running" if status == "in_progress" else "waiting"


def job_of(job: WorkflowJob, default_queue: str | None = None) -> Row:
    """What a job says by itself. `build_of` gives it its step, shard and attempt."""
    state, steps = _state(job), job.steps
    created_at, started_at = job.created_at, job.started_at
    # A job has a started_at while it is still queued, and keeps it if it is cancelled there.
    had_runner = bool(steps or job.runner_name or started_at != created_at)
    ran = state not in ("waiting", "blocked", "skipped") and (had_runner or state != "canceled")
    started_at = started_at if ran else None
    finished_at = job.completed_at if ran and state != "running" else None
    seconds = seconds_between(started_at, finished_at)
    setup = github_steps.setup_seconds(steps, started_at)
    reason = "runner_setup_failure" if github_steps.runner_failed(steps) else None
    is_copy = bool(created_at and finished_at and finished_at < created_at)
    return {
        "id": job.id,
        "workflow": job.workflow_name,
        "branch": job.head_branch,
        "commit": job.head_sha,
        "url": (job.html_url or "").partition("/job/")[0] or None,
        "created_at": created_at,
        "is_copy": is_copy,
        "job": job.name or "(unnamed)",
        "queue": _queue(job) or default_queue,
        "attempt": int(job.run_attempt or 1),
        "state": state,
        "failure_reason": "startup_failure" if job.conclusion == "startup_failure" else reason,
        "runnable_at": None if is_copy or state == "skipped" else created_at,
        "started_at": started_at,
        "finished_at": finished_at,
        "duration_seconds": seconds,
        "wait_seconds": None if is_copy else seconds_between(created_at, started_at),
        "setup_seconds": None if setup is None or seconds is None else min(setup, seconds),
        "exact": True,
    }


def _queue(job: WorkflowJob) -> str:
    """The labels that it asked for, which have neither order nor letter case."""
    queue = ",".join(sorted({label.lower() for label in job.labels if label}))
    run = job.run_id or ""
    return queue.replace(run, "*") if len(run) > 6 else queue  # some autoscalers label by the run


def build_of(run: Row, jobs: list[Row], default_pipeline: str | None = None) -> BuildRows:
    """A run with its jobs of every attempt. What `run` lacks is taken from them."""

    def told(column: str) -> list[object]:
        return sorted(job[column] for job in jobs if job[column])

    row = {column: next(iter(told(column)), None) for column in ("branch", "commit", "url")}
    row |= {"created_at": next(iter(told("created_at") or told("started_at")), None)}
    row |= {column: value for column, value in run.items() if value is not None}
    row["pipeline"] = run.get("pipeline") or next(iter(told("workflow")), default_pipeline)
    by_name = matrix.steps_and_shards(job["job"] for job in jobs)
    numbered = []
    for same_name in _by_name(jobs):
        for twin, job in _attempts(same_name):
            step, shard, shards = by_name[job["job"]]
            if twin > 0:
                step += f" #{twin + 1}"
            manual = job["attempt"] > 1 and not job["is_copy"]
            numbered.append(
                job | {"step": step, "shard": shard, "shards": shards, "manual": manual}
            )
    return BuildRows(row | {"service": "github"}, numbered)


def _by_name(jobs: list[Row]) -> Iterable[list[Row]]:
    """Each job once, in its latest state, with the others of its name and queue, in order."""
    latest = {
        job["id"] or position: job
        for position, job in enumerate(sorted(jobs, key=lambda job: job["finished_at"] is not None))
    }
    groups: dict[tuple[str, str], list[Row]] = {}
    for job in sorted(latest.values(), key=lambda j: (j["attempt"], (j["id"] or "").zfill(20))):
        groups.setdefault((job["job"], job["queue"]), []).append(job)
    return groups.values()


def _attempts(jobs: list[Row]) -> Iterator[tuple[int, Row]]:
    """The jobs of one name that really ran, each with the number of the twin that it is.

    GitHub cuts long names, so one attempt may have twins. A re-run of failed jobs copies the
    others, with new ids and the old times.
    """

    def times(job: Row) -> object:
        return job["started_at"], job["finished_at"]

    twins: dict[int, Row] = {}
    for _, attempt in groupby(jobs, key=lambda job: job["attempt"]):
        earlier: dict[object, list[int]] = {}
        for twin, job in twins.items():
            earlier.setdefault(times(job), []).append(twin)
        fresh = []
        for job in attempt:
            if job["finished_at"] and earlier.get(times(job)):
                earlier[times(job)].pop()
            else:
                fresh.append(job)
        free = [twin for left in earlier.values() for twin in left]
        free.sort(key=lambda twin: (twins[twin]["state"] == "passed", twin), reverse=True)
        for job in fresh:
            twin = free.pop() if free else len(twins)
            twins[twin] = job
            # A copy whose original was not saved stands for it.
            number = job["attempt"] - 1 if job["is_copy"] else job["attempt"]
            yield twin, job | {"attempt": max(1, number)}
