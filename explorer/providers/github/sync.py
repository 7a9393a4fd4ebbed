"""A GitHub repository's workflow runs: a request for each hundred, and one for each run's jobs."""

import math
import re
import threading
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import islice
from urllib.parse import quote

from pydantic import AliasPath, Field

from explorer.core.errors import ExplorerError
from explorer.core.moments import iso
from explorer.core.shapes import Defaults
from explorer.formats.batches import BuildRows, Row
from explorer.formats.files import File
from explorer.formats.json_fields import JsonObject
from explorer.providers.client import PER_PAGE, Client, RefusedError
from explorer.providers.github.builds import build_of
from explorer.providers.github.replies import CountedList, WorkflowJob, WorkflowRun
from explorer.providers.github.timeouts import mark_timeouts
from explorer.providers.replies import Number, RequiredText, RequiredTime, Text, Time
from explorer.providers.reports import MAX_DOWNLOAD_BYTES, BuildReports, reports_of
from explorer.providers.sampling import CountingSource
from explorer.providers.source import SECOND, Bookmark, Drafts, ListedBuild, Pages, RepositorySource
from explorer.providers.sync_run import BEGINNING, SyncRun

LIST_CAP = 1_000  # runs that one filtered list gives
RERUN_WINDOW = timedelta(days=30)  # how long after its start a run can be re-run
RERUN_PAGES = 3  # of known runs, which each sync reads again
LISTED_PAGES = 10  # of pull requests
UPLOAD_SLACK = timedelta(seconds=5)

_CAPPED = (2_500, 2_501)  # a list stops counting there, at 2500 or at "2,500+"
_MAY_HOLD_REPORTS = re.compile(r"test|[jxn]unit|report|result|surefire|xml", re.IGNORECASE)
_SWITCHES = {"convert_to_draft": True, "ready_for_review": False}


class _PullRequest(JsonObject):
    number: RequiredText
    draft: bool = False
    head: Text | None = Field(None, validation_alias=AliasPath("head", "label"))  # owner:branch
    created_at: RequiredTime
    updated_at: RequiredTime
    closed_at: Time = None


class _Event(JsonObject):
    event: Text = None
    created_at: RequiredTime


class _Workflow(JsonObject):
    id: Text = None
    name: Text = None


class _Artifact(JsonObject):
    id: RequiredText
    name: Text = None
    expired: bool = False
    size_in_bytes: Number = 0
    created_at: Time = None


class GitHubRuns(RepositorySource, CountingSource):
    PULL_REQUEST_FILES = "pulls/{}/files"
    COMMIT_FILES = ("commits/{}", "files")

    def __init__(self, client: Client, run: SyncRun) -> None:
        super().__init__(client, run)
        query = {"state": "all", "sort": "updated", "direction": "desc"}
        self._pages = islice(client.pages("pulls", query), LISTED_PAGES)
        self._listed: dict[str, _PullRequest] = {}
        self._listed_back_to = datetime.max
        self._listing = threading.Lock()

    def count(self, low: datetime, high: datetime) -> int:
        total, _ = self._head(f"{iso(low)}..{iso(high)}")
        if total not in _CAPPED or high - low < SECOND:
            return total
        middle = (low + (high - low) / 2).replace(microsecond=0)
        return self.count(low, middle) + self.count(middle + SECOND, high)

    def since(self, low: datetime) -> tuple[float, datetime | None]:
        total, runs = self._head(f">={iso(low)}")
        return math.inf if total in _CAPPED else total, runs[0].created_at if runs else None

    def _head(self, created: str) -> tuple[int, list[WorkflowRun]]:
        page = self.client.get("actions/runs", {"created": created, "per_page": 1})
        return int(page.whole(CountedList).total_count), page.items(WorkflowRun, "workflow_runs")

    def created(
        self, low: datetime, high: datetime | None, etags: dict[str, str] | None = None
    ) -> Pages:
        while True:
            query = {"created": f">={iso(low)}"} if low > BEGINNING else {}
            query = {"created": f"{iso(low)}..{iso(high)}"} if high else query
            count, total, oldest = 0, 0.0, None
            try:
                for page in self.client.pages("actions/runs", query):
                    runs = [_listed(run) for run in page.items(WorkflowRun, "workflow_runs")]
                    if etags is not None and "etag" in page.response.headers:
                        etags[str(page.response.url)] = page.response.headers["etag"]
                    total = max(total, page.whole(CountedList).total_count)
                    if not runs:
                        break
                    count, oldest = count + len(runs), min(run.created_at for run in runs)
                    yield runs
            except RefusedError as error:
                if error.status not in (400, 422) or not count:
                    raise
                total = count + 1
            if oldest is None or not (count < total or (query and count == LIST_CAP)):
                return
            # The list was cut short. It goes on from its oldest run, which may share its second.
            if high is not None and oldest >= high and count < LIST_CAP:
                return
            high = oldest if high is None or oldest < high else high - SECOND
            if high < low:
                return

    def changed(self, bookmark: Bookmark, low: datetime) -> Pages:
        """No list gives the runs updated since a time, so a re-run is found by listing again.

        Each sync lists the latest known runs, and the first of a week all that can be re-run.
        """
        etags = bookmark.etags.items()
        if etags and not bookmark.open and all(self.client.is_unchanged(*e) for e in etags):
            self.etags = bookmark.etags
            return
        known, newest = 0, bookmark.newest
        for page in self.created(low, None, self.etags):
            yield page
            times = [run.created_at for run in page]
            known += sum(time < bookmark.newest for time in times)
            newest = max(newest, *times)
            is_same_week = newest.isocalendar()[:2] == bookmark.newest.isocalendar()[:2]
            if is_same_week and known >= RERUN_PAGES * PER_PAGE:
                break
            if min(times) < bookmark.newest - RERUN_WINDOW:
                break

    def fetch(self, listed: ListedBuild, known_until: datetime) -> BuildRows:
        path, target = f"actions/runs/{listed.build}", self.client.access.target
        jobs = self.client.items(WorkflowJob, f"{path}/jobs", {"filter": "all"}, "jobs")
        run = listed.reply | {"repository": target.lower()}
        names = self.once(self._workflow_names) if run["may_be_title"] else None
        if names and (name := names.get(run["workflow_id"])):  # or else its file's name will do
            run |= {"pipeline": name, "may_be_title": False}
        run["pull_request"] = self._pull_request_of(run)
        self.add_changes(run)
        build = build_of(run, [job.row() for job in jobs], Defaults(pipeline=target))
        mark_timeouts(self.client, build)
        if "junit" in self.run.reports and (new := build.ended_since(known_until)):
            with reports_of(self, build) as reports:
                _add_artifacts(reports, path, new)
        return build

    def _workflow_names(self) -> dict[str | None, str | None]:
        workflows = self.client.items(_Workflow, "actions/workflows", key="workflows")
        return {workflow.id: workflow.name for workflow in workflows}

    def _pull_request_of(self, run: Row) -> str | None:
        """A run does not name a pull request that is a fork's, or closed. Its branch does."""
        if not (run["event"] or "").startswith("pull_request"):
            return None
        with self._listing, suppress(ExplorerError):  # the token may not read them
            while self._listed_back_to > run["created_at"] and (page := next(self._pages, None)):
                for pull in page.items(_PullRequest):
                    self._listed[pull.number], self._listed_back_to = pull, pull.updated_at
        owner, branch = self.client.access.target.partition("/")[0], run["branch"] or ""
        head = (branch if ":" in branch else f"{owner}:{branch}").lower()
        of_branch = (
            pull.number
            for pull in list(self._listed.values())  # a copy, since another thread may add to it
            if (pull.head or "").lower() == head
            and pull.created_at <= run["created_at"] <= (pull.closed_at or datetime.max)
        )
        return run["pull_request"] or next(of_branch, None)

    def drafts(self, pull_request: str) -> Drafts | None:
        if (pull := self._listed.get(pull_request)) is None:
            return None
        events = self.client.items(_Event, f"issues/{pull_request}/events")
        switches = [(e.created_at, _SWITCHES[e.event]) for e in events if e.event in _SWITCHES]
        return Drafts(pull.draft, switches)


def _listed(run: WorkflowRun) -> ListedBuild:
    row: Row = run.row() | {"workflow_id": run.workflow_id}
    version, is_open = f"{row['state']} {run.run_attempt}", row["state"] == "running"
    build, workflow = quote(run.id, safe=""), row["definition"] or row["pipeline"] or ""
    times = run.created_at, row["as_of"]
    return ListedBuild(build, *times, version, is_open, row, workflow, run.event or "")


def _add_artifacts(reports: BuildReports, path: str, new: list[Row]) -> None:
    """Give the `new` jobs the reports that they uploaded."""
    files: dict[int, list[File]] = {}
    for artifact in reports.listed(_Artifact, f"{path}/artifacts", "artifacts"):
        name = artifact.name or ""
        if artifact.expired or not _MAY_HOLD_REPORTS.search(name):
            continue
        if artifact.size_in_bytes > MAX_DOWNLOAD_BYTES:
            reports.skip(name, "too large")
        elif (job := _uploader(artifact, reports.build.ended_since())) in new:
            link = f"actions/artifacts/{quote(artifact.id, safe='')}/zip"
            for file in reports.download(link, name):
                # With `archive: false`, the same address gives the file itself.
                found = reports.unzipped(file) if file.is_zip else [file]
                files.setdefault(new.index(job), []).extend(found)
    for index, found in files.items():
        reports.add(new[index], found)


def _uploader(artifact: _Artifact, jobs: list[Row]) -> Row:
    """An artifact names no job. It is from one that ran then: by its name, else the next to end."""

    def words(text: str) -> set[str]:
        return set(re.findall(r"[a-z]+|\d+", text.lower()))

    made_at, name = artifact.created_at, words(artifact.name or "")

    def fit(job: Row) -> tuple[bool, int, float]:
        if made_at is None:
            return False, len(name & words(job["job"])), job["attempt"]
        was_running = job["started_at"] <= made_at <= job["finished_at"] + UPLOAD_SLACK
        gap = abs(job["finished_at"] - made_at).total_seconds()
        return was_running, len(name & words(job["job"])), -gap

    return max(jobs, key=fit)
