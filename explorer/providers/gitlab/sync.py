"""A GitLab project's pipelines: a request for each hundred, and two for each pipeline."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import quote
from xml.etree import ElementTree

from explorer.core.groups import grouped
from explorer.core.moments import iso
from explorer.formats.batches import BuildRows, Row
from explorer.formats.files import new_file
from explorer.formats.json_fields import JsonObject
from explorer.providers.client import MissingError
from explorer.providers.gitlab import replies as gitlab
from explorer.providers.replies import Number, RequiredText, RequiredTime, Text, Time
from explorer.providers.reports import BuildReports, reports_of
from explorer.providers.source import SECOND, Bookmark, Drafts, ListedBuild, Pages, RepositorySource
from explorer.providers.sync_run import BEGINNING

SLACK = timedelta(minutes=1)  # its lists may lag its records

_SWITCH = re.compile(r"marked this merge request as \*\*(draft|ready)\*\*")
_JUNIT_TAGS = {"failed": "failure", "error": "error", "skipped": "skipped"}


class _ListedPipeline(gitlab.ProjectPipeline):
    id: RequiredText


class _WholePipeline(_ListedPipeline):
    created_at: RequiredTime


class _MergeRequest(JsonObject):
    draft: bool = False


class _Note(JsonObject):
    body: Text = None
    system: bool = False
    created_at: Time = None


class _Case(JsonObject):
    classname: Text = None
    name: Text = None
    file: Text = None
    status: Text = None
    execution_time: Number | None = None
    system_output: Any = None  # text, or an object or a list of what the report's element held


class _Suite(JsonObject):
    name: Text = None
    test_cases: tuple[_Case, ...] = ()


class _TestReport(JsonObject):
    test_suites: tuple[_Suite, ...] = ()


class GitLabPipelines(RepositorySource):
    PULL_REQUEST_FILES = "merge_requests/{}/diffs"
    COMMIT_FILES = ("repository/commits/{}/diff", None)

    def created(self, low: datetime, high: datetime | None) -> Pages:
        # Older versions cannot filter by creation, and no pipeline is updated before it exists.
        query = {"updated_after": iso(low - SECOND)} if low > BEGINNING else {}
        # In the default order, by id, a pipeline that changes meanwhile stays on its page.
        for page in self.client.pages("pipelines", query):
            yield [self._listed(pipeline) for pipeline in page.items(_ListedPipeline)]

    def changed(self, bookmark: Bookmark, low: datetime) -> Pages:
        return self.created(
            max(low, min([bookmark.updated, *bookmark.open.values()]) - SLACK), None
        )

    def _listed(self, pipeline: _ListedPipeline) -> ListedBuild:
        build = quote(pipeline.id, safe="")
        if pipeline.created_at is None:  # an older version's list has no times
            pipeline = self.client.get(f"pipelines/{build}").whole(_WholePipeline)
        row = pipeline.row()
        times = row["created_at"], row["as_of"] or row["created_at"]
        return ListedBuild(build, *times, str(row["state"]), row["state"] == "running", row)

    def fetch(self, listed: ListedBuild, known_until: datetime) -> BuildRows:
        row = dict(listed.reply)
        self.add_changes(row)
        build = gitlab.build_of(self._with_jobs(row), self._child, self.client.access.target)
        if self.run.reports and (new := build.ended_since(known_until)):
            with reports_of(self, build) as reports:
                tested = (
                    self._add_report(reports, listed.build)
                    if "junit" in self.run.reports
                    else set()
                )
                for job in new if "logs" in self.run.reports else ():
                    path = f"jobs/{quote(job['id'], safe='')}/trace"
                    log = reports.download(path, f"the log of {job['job']}")
                    reports.add(job, log, tests=job["step"] not in tested)
        return build

    def drafts(self, pull_request: str) -> Drafts:
        path = f"merge_requests/{pull_request}"
        switches = [
            (note.created_at, found[1] == "draft")
            for note in self.client.items(_Note, f"{path}/notes")
            if note.system and note.created_at and (found := _SWITCH.match(note.body or ""))
        ]
        return Drafts(self.client.get(path).whole(_MergeRequest).draft, switches)

    def _with_jobs(self, row: Row) -> gitlab.Pipeline:
        path = f"pipelines/{quote(row['build'], safe='')}"
        jobs = self.client.items(gitlab.PipelineJob, f"{path}/jobs", {"include_retried": "true"})
        pipeline = gitlab.Pipeline(row, [job.row() for job in jobs])
        with suppress(MissingError):
            pipeline.bridges = self.client.items(gitlab.Bridge, f"{path}/bridges")
        return pipeline

    def _child(self, bridge: gitlab.Bridge) -> gitlab.Pipeline:
        return self._with_jobs(bridge.downstream_pipeline.row())  # no list shows it

    def _add_report(self, reports: BuildReports, build: str) -> set[str]:
        """GitLab gives its jobs' JUnit reports parsed. This gives the steps that had one."""
        jobs, tested = _jobs_by_suite(reports.build.ended_since()), set()
        with reports.passing_over("its test report"):
            report = self.client.get(f"pipelines/{build}/test_report").whole(_TestReport)
            for suite in report.test_suites:
                if job := jobs.get(suite.name or ""):
                    path = new_file(reports.folder)
                    path.write_bytes(_junit(suite.test_cases))
                    if reports.add(job, reports.opened(path, f"the tests of {suite.name}")):
                        tested.add(job["step"])
        return tested


def _jobs_by_suite(jobs: list[Row]) -> dict[str, Row]:
    """A suite has the name of a job or of its group, and holds the last attempt's tests."""
    found = {}
    for name, members in grouped((gitlab.group_name(job["job"]), job) for job in jobs).items():
        last = members[-1]
        # The suite does not say which of the group's jobs ran a test.
        if any(member["step"] != last["step"] for member in members):
            found[name] = last | {"step": name, "shard": None}
        else:
            found[name] = last | {"shard": None} if last["shards"] > 1 else last
    return found | {job["job"]: job for job in jobs}


def _text(output: object) -> str:
    if isinstance(output, dict):
        output = list(output.values())
    return "\n".join(map(_text, output)) if isinstance(output, list) else str(output or "")


def _junit(cases: Sequence[_Case]) -> bytes:
    """As JUnit XML again, since its reader knows each test runner's ways."""
    suite = ElementTree.Element("testsuite")
    for case in cases:
        told = case.model_dump(include={"classname", "name", "file"}, exclude_none=True)
        if case.execution_time is not None:
            told["time"] = str(case.execution_time)
        element = ElementTree.SubElement(suite, "testcase", told)
        if tag := _JUNIT_TAGS.get(case.status or ""):
            ElementTree.SubElement(element, tag).text = _text(case.system_output)[:2_000]
    return ElementTree.tostring(suite, encoding="unicode").encode(errors="replace")
