"""GitLab pipelines and jobs as its REST API gives them.

A project is a pipeline here, and what GitLab calls a pipeline is a build, with its children.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from explorer.core.errors import ExplorerError
from explorer.core.moments import seconds_between
from explorer.core.shapes import STATE_OF, Defaults
from explorer.formats import matrix
from explorer.formats.batches import BuildRows, Row, in_batches
from explorer.formats.files import File
from explorer.formats.json_fields import JsonObject
from explorer.providers.replies import Keyword, RequiredText, Seconds, Text, Texts, Time, saved

PROMPTLY = timedelta(minutes=2)  # in which GitLab queues a job, once what it needs has ended

# A pipeline that waits for a manual job has ended, as far as its machines go.
_BUILD_STATES = {
    **dict.fromkeys(("success", "manual"), "passed"),
    **dict.fromkeys(("canceled", "skipped"), "canceled"),
    "failed": "failed",
}
_TIMEOUT_REASONS = ("job_execution_timeout", "job_execution_server_timeout", "server_timeout_")
_NUMBERING = re.compile(r"[\s:]+(?:\[.*\]|\d+[\s:/\\]+\d+)$")
_HAND_NUMBERED = re.compile(r"(.+)[ :](\d{1,3})[ :\\]{1,3}(\d{1,3})")


class ProjectPipeline(JsonObject):
    """Inside a job, and in an older version's list, it has only some of these."""

    id: Text = None
    status: Keyword = None
    source: Text = None
    ref: Text = None
    sha: Text = None
    web_url: Text = None
    created_at: Time = None
    updated_at: Time = None
    finished_at: Time = None

    def row(self) -> Row:
        state = _BUILD_STATES.get(self.status, "running") if self.status else None
        request = re.fullmatch(r"refs/merge-requests/(\d+)/\w+", self.ref or "")
        return {
            "pipeline": _project(self.web_url),
            "build": self.id,
            "service": "gitlab",
            "event": self.source,
            "branch": self.ref,
            "commit": self.sha,
            "pull_request": request[1] if request else None,
            "url": self.web_url,
            "state": state,
            "created_at": self.created_at,
            "finished_at": None if state == "running" else self.finished_at or self.updated_at,
            "as_of": self.updated_at,
        }


class _Runner(JsonObject):
    id: Text = None
    description: Text = None
    system_id: Text = None  # of a runner manager, which is one machine of a runner


class PipelineJob(JsonObject):
    id: RequiredText
    name: RequiredText
    status: RequiredText
    failure_reason: Text = None
    allow_failure: bool = False
    tag_list: Texts | None = None
    web_url: Text = None
    created_at: Time = None
    started_at: Time = None
    finished_at: Time = None
    duration: Seconds | None = None
    queued_duration: Seconds | None = None
    runner: _Runner = _Runner()
    runner_manager: _Runner = _Runner()
    pipeline: ProjectPipeline = ProjectPipeline()

    def row(self, default_queue: str | None = None) -> Row:
        """What a job says by itself. `build_of` gives it its step, shard and attempt."""
        state = STATE_OF.get(self.status.lower(), "waiting")
        reason = self.failure_reason if state == "failed" else None
        started_at, seconds = self.started_at, self.duration
        if seconds is None:
            seconds = seconds_between(started_at, self.finished_at)
        if state not in ("passed", "failed", "canceled"):
            seconds = None  # a running job has a duration too: the time so far
        wait = runnable_at = None
        if started_at and self.queued_duration is not None:
            wait = self.queued_duration
            runnable_at = started_at - timedelta(seconds=wait)
        # Tags say which runners may take a job. The runner itself differs from job to job.
        untagged = default_queue or ("untagged" if self.tag_list is not None else None)
        # Runners may share a description, and a runner may be on several machines.
        runner = self.runner
        agent = (runner.description, runner.id and f"#{runner.id}", self.runner_manager.system_id)
        return {
            "id": self.id,
            "project": _project(self.web_url),
            "created_at": self.created_at,
            "job": self.name,
            "queue": ",".join(sorted(filter(None, self.tag_list or ()))) or untagged,
            "agent": " ".join(filter(None, agent)) or None,
            "state": "timed_out" if (reason or "").startswith(_TIMEOUT_REASONS) else state,
            "soft_failed": state == "failed" and self.allow_failure,
            "failure_reason": reason,
            "runnable_at": runnable_at,
            "started_at": started_at,
            "finished_at": None if seconds is None else self.finished_at,
            "duration_seconds": seconds,
            "wait_seconds": wait,
            "exact": True,
        }


class Bridge(JsonObject):
    """A trigger job. It starts another pipeline, and uses no machine."""

    name: Text = None
    finished_at: Time = None
    pipeline: ProjectPipeline = ProjectPipeline()
    downstream_pipeline: ProjectPipeline = ProjectPipeline()

    @property
    def child(self) -> str | None:
        """The pipeline that it started, unless that is another project's."""
        started = self.downstream_pipeline
        if started.source:
            return started.id if started.source == "parent_pipeline" else None
        home, there = ((p.web_url or "").rpartition("/")[0] for p in (self.pipeline, started))
        return started.id if home == there else None


@dataclass
class Pipeline:
    """What the replies say of one pipeline, without its children."""

    row: Row
    jobs: list[Row] = field(default_factory=list)
    bridges: list[Bridge] = field(default_factory=list)


def read(files: Sequence[File], defaults: Defaults) -> Iterator[list[BuildRows]]:
    pipelines: dict[str, Pipeline] = {}
    for reply in (reply for file in files for reply in saved(file)):
        entry: Bridge | PipelineJob | None = None
        if reply.has_any("downstream_pipeline"):
            entry = reply.parse(Bridge)
        elif reply.has_any("stage", "pipeline", "allow_failure"):
            entry = reply.parse(PipelineJob)
        of = entry.pipeline if entry else reply.parse(ProjectPipeline)
        if (build := of.id or defaults.build) is None:
            raise ExplorerError(
                f"{reply.location}: it names no pipeline id. Say which with --build."
            )
        row = of.row() | {"build": build}
        pipeline = pipelines.setdefault(build, Pipeline(row))
        pipeline.row = _newer(pipeline.row, row)
        if isinstance(entry, Bridge):
            pipeline.bridges.append(entry)
        elif entry:
            pipeline.jobs.append(entry.row(defaults.queue))
    children = {bridge.child for pipeline in pipelines.values() for bridge in pipeline.bridges}
    return in_batches(
        build_of(pipeline, lambda bridge: pipelines.get(str(bridge.child)), defaults.pipeline)
        for build, pipeline in pipelines.items()
        if build not in children
    )


def _newer(known: Row, row: Row) -> Row:
    if known["as_of"] and row["as_of"] and row["as_of"] < known["as_of"]:
        known, row = row, known
    return known | {name: v for name, v in row.items() if v is not None or name == "finished_at"}


def _project(url: str | None) -> str | None:
    found = re.fullmatch(r"\w+://[^/]+/(.+?)(?:/-)?/(?:pipelines|jobs)/\d+", url or "")
    return found[1] if found else None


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


def build_of(
    parent: Pipeline, child_of: Callable[[Bridge], Pipeline | None], default_pipeline: str | None
) -> BuildRows:
    """A pipeline with its jobs, and with those of its descendants."""
    prefixes = {parent.row["build"]: ""}  # what the names of each pipeline's steps start with
    members = [parent]
    for member in members:
        for bridge in member.bridges:
            if bridge.child and bridge.child not in prefixes and (child := child_of(bridge)):
                prefixes[bridge.child] = (
                    f"{prefixes[member.row['build']]}{bridge.name or 'child'} / "
                )
                members.append(child)
    jobs = _numbered(
        [job | {"prefix": prefixes[m.row["build"]]} for m in members for job in m.jobs]
    )
    row = dict(parent.row)
    row["pipeline"] = row["pipeline"] or next(
        (job["project"] for job in jobs if job["project"]), default_pipeline
    )
    row["created_at"] = row["created_at"] or min(
        (job["created_at"] for job in jobs if job["created_at"]), default=None
    )
    # Without `strategy: depend`, a parent ends before its children.
    for column in ("finished_at", "as_of"):
        row[column] = max((m.row[column] for m in members if m.row[column]), default=None)
    if any(member.row["state"] == "running" for member in members):
        row |= {"state": "running", "finished_at": None}
    _mark_played(jobs, members)
    return BuildRows(row, jobs)


def _numbered(jobs: list[Row]) -> list[Row]:
    """Each job once. Those of one name are its attempts, in the order of their ids."""
    latest = {job["id"]: job for job in sorted(jobs, key=lambda j: j["finished_at"] is not None)}
    by_name = _steps_and_shards({job["prefix"] + job["job"] for job in jobs})
    attempts: Counter[str] = Counter()
    numbered = []
    for job in sorted(latest.values(), key=lambda job: job["id"].zfill(20)):
        name = job["prefix"] + job["job"]
        attempts[name] += 1
        numbered.append(job | by_name[name]._asdict() | {"attempt": attempts[name]})
    return numbered


def _mark_played(jobs: list[Row], pipelines: list[Pipeline]) -> None:
    """A job that has run no longer says that it was manual. Nothing ended to set it off."""
    causes = [job["finished_at"] for job in jobs]
    for pipeline in pipelines:
        causes += [pipeline.row["created_at"], *(b.finished_at for b in pipeline.bridges)]
    for job in (job for job in jobs if job["runnable_at"]):
        earlier = [moment for moment in causes if moment and moment <= job["started_at"]]
        job["manual"] = bool(earlier) and job["runnable_at"] - max(earlier) > PROMPTLY
