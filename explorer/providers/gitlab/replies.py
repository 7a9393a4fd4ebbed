"""GitLab pipelines and jobs as its REST API gives them.

A project is a pipeline here, and what GitLab calls a pipeline is a build.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING

from explorer.core.shapes import Batch, Defaults
from explorer.formats.batches import BuildRows, Row, batches_of
from explorer.formats.files import File
from explorer.providers import matrix
from explorer.providers.replies import mentions, saved
from explorer.providers.times import seconds_between

if TYPE_CHECKING:
    from explorer.providers.gitlab.schema import PipelineJob, ProjectPipeline

NAME = "GitLab pipelines and jobs (JSON)"

_JOB_STATES = {
    **{state: state for state in ("failed", "canceled", "skipped", "running")},
    "success": "passed",
    "canceling": "running",
    "manual": "blocked",
}
# A pipeline that waits for a manual job has ended, as far as its machines go.
_BUILD_STATES = {
    **dict.fromkeys(("success", "manual"), "passed"),
    **dict.fromkeys(("canceled", "skipped"), "canceled"),
    "failed": "failed",
}
_TIMEOUT_REASONS = ("job_execution_timeout", "job_execution_server_timeout", "server_timeout_")
_NUMBERING = re.compile(r"[\s:]+(?:\[.*\]|\d+[\s:/\\]+\d+)$")
_HAND_NUMBERED = re.compile(r"(.+)[ :](\d{1,3})[ :\\]{1,3}(\d{1,3})")


def recognises(file: File) -> bool:
    key_sets = (("stage", "status", "name"), ("allow_failure", "status"), ("sha", "ref", "status"))
    return any(mentions(file, "id", *keys) for keys in key_sets)


def read(files: Sequence[File], defaults: Defaults) -> Iterator[Batch]:
    # Imported here, so that files of other formats do not wait for pydantic to load.
    from explorer.providers.gitlab.schema import InPipeline, PipelineJob, ProjectPipeline

    pipelines: dict[str, Row] = {}
    jobs: dict[str, list[Row]] = {}
    for file in files:
        for reply in saved(file):
            is_job = reply.has_any("stage", "pipeline", "allow_failure")
            of = reply.parse(InPipeline).pipeline if is_job else reply.parse(ProjectPipeline)
            build = of.id or defaults.build
            if build is None:
                raise reply.error("it names no pipeline id. Say which with --build.")
            pipelines[build] = _newer(pipelines.get(build), pipeline_of(of) | {"build": build})
            # A trigger job starts another pipeline, and uses no machine.
            if is_job and "downstream_pipeline" not in reply.fields:
                jobs.setdefault(build, []).append(job_of(reply.parse(PipelineJob), defaults.queue))
    yield from batches_of(
        build_of(row, jobs.pop(build, []), defaults.pipeline) for build, row in pipelines.items()
    )


def _newer(known: Row | None, row: Row) -> Row:
    if known is None:
        return row
    if known["as_of"] and row["as_of"] and row["as_of"] < known["as_of"]:
        known, row = row, known
    return known | {name: v for name, v in row.items() if v is not None or name == "finished_at"}


def pipeline_of(pipeline: ProjectPipeline) -> Row:
    status, ref = pipeline.status, pipeline.ref
    state = _BUILD_STATES.get(status, "running") if status else None
    request = re.fullmatch(r"refs/merge-requests/(\d+)/\w+", ref or "")
    finished_at = pipeline.finished_at or pipeline.updated_at
    return {
        "pipeline": _project(pipeline),
        "build": pipeline.id,
        "service": "gitlab",
        "event": pipeline.source,
        "branch": ref,
        "commit": pipeline.sha,
        "pull_request": request[1] if request else None,
        "url": pipeline.web_url,
        "state": state,
        "created_at": pipeline.created_at,
        "finished_at": None if state == "running" else finished_at,
        "as_of": pipeline.updated_at,
    }


def _project(reply: ProjectPipeline | PipelineJob) -> str | None:
    url = reply.web_url or ""
    found = re.fullmatch(r"\w+://[^/]+/(.+?)(?:/-)?/(?:pipelines|jobs)/\d+", url)
    return found[1] if found else None


def job_of(job: PipelineJob, default_queue: str | None = None) -> Row:
    """What a job says by itself. `build_of` gives it its step, shard and attempt."""
    state = _JOB_STATES.get(job.status.lower(), "waiting")
    reason = job.failure_reason if state == "failed" else None
    started_at, finished_at = job.started_at, job.finished_at
    seconds = job.duration
    if seconds is None:
        seconds = seconds_between(started_at, finished_at)
    # A running job has a duration too: the time so far.
    ended = state in ("passed", "failed", "canceled")
    wait = job.queued_duration if started_at else None
    # Tags say which runners may take a job. The runner itself differs from job to job.
    untagged = default_queue or ("untagged" if job.tag_list is not None else None)
    return {
        "id": job.id,
        "project": _project(job),
        "created_at": job.created_at,
        "job": job.name,
        "queue": ",".join(sorted(tag for tag in job.tag_list or () if tag)) or untagged,
        "state": "timed_out" if _is_timeout(reason) else state,
        "soft_failed": state == "failed" and job.allow_failure,
        "failure_reason": reason,
        "runnable_at": started_at - timedelta(seconds=wait)
        if started_at and wait is not None
        else None,
        "started_at": started_at,
        "finished_at": finished_at if ended and seconds is not None else None,
        "duration_seconds": seconds if ended else None,
        "wait_seconds": wait,
        "exact": True,
    }


def _is_timeout(reason: str | None) -> bool:
    return reason is not None and reason.startswith(_TIMEOUT_REASONS)


def group_name(job: str) -> str:
    """GitLab's name for a job's group and test suite: less up to three numberings at its end."""
    name = job.strip()
    for _ in range(3 if len(name) <= matrix.MAX_NAME else 0):
        name = _NUMBERING.sub("", name, count=1)
    return name


def _steps_and_shards(names: set[str]) -> dict[str, matrix.StepShard]:
    """GitLab also groups `e2e 1:2` and `e2e 1 2`. They are shards where all of them are there."""
    found = dict(matrix.steps_and_shards(names))
    groups: dict[tuple[str, int], dict[str, int]] = {}
    for name in names:
        if found[name].shards == 1 and (match := _HAND_NUMBERED.fullmatch(name)):
            groups.setdefault((match[1].rstrip(" :"), int(match[3])), {})[name] = int(match[2])
    for (step, shards), members in groups.items():
        if shards == len(members) > 1 and set(members.values()) == set(range(1, shards + 1)):
            found |= {name: matrix.StepShard(step, n, shards) for name, n in members.items()}
    return found


def build_of(pipeline: Row, jobs: list[Row], default_pipeline: str | None = None) -> BuildRows:
    """A pipeline with its jobs. Those of one name are its attempts, in the order of their ids."""
    latest = {job["id"]: job for job in sorted(jobs, key=lambda j: j["finished_at"] is not None)}
    by_name = _steps_and_shards({job["job"] for job in jobs})
    attempts: Counter[str] = Counter()
    numbered = []
    for job in sorted(latest.values(), key=lambda job: job["id"].zfill(20)):
        attempts[job["job"]] += 1
        numbered.append(job | by_name[job["job"]]._asdict() | {"attempt": attempts[job["job"]]})
    project = next((job["project"] for job in jobs if job["project"]), default_pipeline)
    first_at = min((job["created_at"] for job in jobs if job["created_at"]), default=None)
    filled = {"pipeline": project, "created_at": first_at}
    return BuildRows(pipeline | {name: pipeline[name] or v for name, v in filled.items()}, numbered)
