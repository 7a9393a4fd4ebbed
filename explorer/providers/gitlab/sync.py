"""A GitLab project's pipelines: a request for each hundred, and one for each pipeline's jobs."""

import json
import threading
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import cached_property
from urllib.parse import quote

from explorer.formats.batches import BuildRows, Row
from explorer.formats.timings.junit import identity
from explorer.providers.bookmark import SECOND, Bookmark, ListedBuild
from explorer.providers.client import Client, RefusedError
from explorer.providers.gitlab import replies as gitlab
from explorer.providers.gitlab.schema import (
    ListedPipeline,
    PipelineJob,
    PipelineTests,
    Project,
    ReportedCase,
    WholePipeline,
)
from explorer.providers.reports import ended_since, reports_of
from explorer.providers.sync_run import BEGINNING, SyncRun
from explorer.providers.times import iso

SLACK = timedelta(minutes=1)  # its lists may lag its records

_CHILD = "parent_pipeline"


class GitLabPipelines:
    def __init__(self, client: Client, run: SyncRun) -> None:
        self._client, self._options, self._summary = client, run.options, run.summary
        self._project = f"/projects/{quote(client.access.target, safe='')}"
        self._asking = threading.Lock()

    def created(self, low: datetime, high: datetime | None) -> Iterator[list[ListedBuild]]:
        # Older versions cannot filter by creation, and no pipeline is updated before it exists.
        return self._updated(low)

    def changed(self, bookmark: Bookmark, low: datetime) -> Iterator[list[ListedBuild]]:
        return self._updated(max(low, min([bookmark.updated, *bookmark.open.values()]) - SLACK))

    def _updated(self, low: datetime) -> Iterator[list[ListedBuild]]:
        # In the default order, by id, a pipeline that changes meanwhile stays on its page.
        query = {"updated_after": iso(low - SECOND)} if low > BEGINNING else {}
        path = f"{self._project}/pipelines"
        for page in self._client.pages(path, query):
            yield [self._listed(pipeline) for pipeline in page.items(ListedPipeline)]
        try:  # child pipelines are listed only when asked for, and only from GitLab 17
            for page in self._client.pages(path, {**query, "source": _CHILD}):
                children = [child for child in page.items(ListedPipeline) if child.source == _CHILD]
                if not children:
                    return
                yield [self._listed(child) for child in children]
        except RefusedError as error:
            if error.status != 400:
                raise

    def _listed(self, pipeline: ListedPipeline) -> ListedBuild:
        build = quote(pipeline.id, safe="")
        if (created_at := pipeline.created_at) is None:  # an older version's list has no times
            pipeline = self._client.get(f"{self._project}/pipelines/{build}").whole(WholePipeline)
            created_at = pipeline.created_at
        row = gitlab.pipeline_of(pipeline)
        state = str(row["state"])
        return ListedBuild(
            build, created_at, row["as_of"] or created_at, state, state == "running", row
        )

    def fetch(self, listed: ListedBuild, known_until: datetime) -> BuildRows:
        path = f"{self._project}/pipelines/{listed.build}"
        replies = self._client.items(PipelineJob, f"{path}/jobs", {"include_retried": "true"})
        with self._asking:
            pipeline = listed.reply | {"default_branch": self._default_branch}
        jobs = [gitlab.job_of(reply) for reply in replies]
        build = gitlab.build_of(pipeline, jobs, self._client.access.target)
        if self._options.junit and ended_since(build, known_until):
            self._add_report(build, path)
        return build

    @cached_property
    def _default_branch(self) -> str | None:
        return self._client.optional(Project, self._project).default_branch

    def _add_report(self, build: BuildRows, path: str) -> None:
        """GitLab gives its jobs' JUnit reports parsed: a suite for the last attempt of each."""
        jobs: dict[str, Row] = {}
        for job in ended_since(build, BEGINNING):
            # Parallel jobs share a suite, which does not say which of them ran a test.
            whole_step = job | {"shard": None} if job["shards"] > 1 else job
            jobs[job["job"].partition(": [")[0]] = jobs[job["step"]] = whole_step
            jobs[job["job"]] = job
        try:
            suites = self._client.get(f"{path}/test_report").whole(PipelineTests).test_suites
        except RefusedError as error:
            if error.denies_token:
                raise
            self._summary.skip_file(f"build {build.row['build']}: HTTP {error.status}.")
            return
        with reports_of(self._client, self._summary, build) as reports:
            for suite in suites:
                name = suite.name or ""
                if name in jobs:
                    cases = "\n".join(json.dumps(_case(c)) for c in suite.test_cases)
                    reports.add(jobs[name], reports.written(cases.encode(), f"the tests of {name}"))


def _case(case: ReportedCase) -> Row:
    test, file = identity(case.classname or "", case.name or "", case.file or "")
    outcome = case.status
    output = case.system_output if outcome in ("failed", "error") else None
    return {
        "test": test,
        "file": file,
        "seconds": case.execution_time,
        "outcome": outcome,
        "message": output[:2_000] if output else None,
    }
