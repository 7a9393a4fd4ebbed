"""What `gh run view --json` prints, in the shape of the REST API."""

import re
from collections.abc import Iterator
from typing import Any

from explorer.formats.files import File
from explorer.providers.replies import Reply, mentions

_RUN_KEYS = {
    "databaseId": "id",
    "name": "name",
    "displayTitle": "display_title",
    "workflowName": "workflow_name",
    "workflowDatabaseId": "workflow_id",
    "number": "run_number",
    "event": "event",
    "status": "status",
    "conclusion": "conclusion",
    "headBranch": "head_branch",
    "headSha": "head_sha",
    "url": "html_url",
    "createdAt": "created_at",
    "updatedAt": "updated_at",
}
_STEP_KEYS = {
    "name": "name",
    "status": "status",
    "conclusion": "conclusion",
    "startedAt": "started_at",
    "completedAt": "completed_at",
}
_JOB_KEYS = {**_STEP_KEYS, "databaseId": "id", "url": "html_url"}
# What a run says of its jobs. It matters where the user chose too few fields for a run's record.
_SHARED_KEYS = {
    "workflowName": "workflow_name",
    "headBranch": "head_branch",
    "headSha": "head_sha",
    "attempt": "run_attempt",
    "startedAt": "attempt_started_at",
}
_OWN_KEYS = ("databaseId", "workflowName", "displayTitle", "headBranch", "completedAt")


def recognises(file: File) -> bool:
    """What `gh run list` prints has no jobs, and is not taken."""
    with_jobs = any(mentions(file, "jobs", key) for key in _OWN_KEYS)
    return with_jobs or mentions(file, "completedAt", "startedAt", "conclusion")


def printed(reply: Reply) -> bool:
    """Whether the object is one of gh's."""
    return reply.has_any(*_OWN_KEYS) or any(
        job.has_any(*_OWN_KEYS) for job in reply.under("jobs")[:1]
    )


def entries(reply: Reply) -> Iterator[Reply]:
    """The run, if enough of its fields were asked for, and its jobs."""
    if reply.has_any("completedAt"):  # as `--jq .jobs` leaves them
        yield _job(reply, {})
        return
    jobs = [_job(job, reply.fields) for job in reply.under("jobs")]
    run = _renamed(reply.fields, _RUN_KEYS)
    run.setdefault("id", jobs[0].fields["run_id"] if jobs else _run_in(run.get("html_url")))
    starts = [job.fields.get("started_at") for job in jobs]
    known = [start for start in starts if isinstance(start, str) and start > "1971"]
    run.setdefault("created_at", min(known, default=None))
    if run["id"] and run["created_at"]:
        yield Reply(run, reply.location)
    yield from jobs


def _job(job: Reply, run: dict[str, Any]) -> Reply:
    fields = _renamed(run, _SHARED_KEYS) | _renamed(job.fields, _JOB_KEYS)
    fields["run_id"] = run.get("databaseId") or _run_in(fields.get("html_url"))
    fields["steps"] = [_renamed(step.fields, _STEP_KEYS) for step in job.under("steps")]
    if not fields["steps"] and fields.get("conclusion") == "cancelled":
        fields["runner_name"] = None  # gh names no runner, but a job that got one has steps
    return Reply(fields, job.location)


def _renamed(fields: dict[str, Any], names: dict[str, str]) -> dict[str, Any]:
    return {new: fields[old] for old, new in names.items() if old in fields}


def _run_in(url: object) -> str | None:
    found = re.search(r"/actions/runs/(\d+)", str(url))
    return found[1] if found else None
