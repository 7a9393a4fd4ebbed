"""A Buildkite pipeline's builds, with their jobs' artifacts and logs."""

from datetime import datetime
from itertools import chain
from urllib.parse import quote

from explorer.core.groups import grouped
from explorer.core.moments import iso
from explorer.formats.batches import BuildRows, Row
from explorer.formats.json_fields import JsonObject
from explorer.providers.buildkite import SERVICE
from explorer.providers.buildkite.pages import list_builds
from explorer.providers.buildkite.replies import OPEN_STATES
from explorer.providers.incremental import sync_builds
from explorer.providers.replies import RequiredText, Text
from explorer.providers.reports import BuildReports, reports_of
from explorer.providers.source import SECOND, Bookmark, BuildSource, ListedBuild, Pages
from explorer.providers.sync_run import SyncRun


class _JobArtifact(JsonObject):
    id: RequiredText
    job_id: Text = None
    path: Text = None
    filename: Text = None
    state: Text = None

    @property
    def is_report(self) -> bool:
        name = self.path or self.filename or ""
        return name.lower().endswith(".xml") and self.state in ("finished", None)


def sync(run: SyncRun) -> None:
    sync_builds(SERVICE, BuildkiteBuilds, run)


class BuildkiteBuilds(BuildSource):
    def created(self, low: datetime, high: datetime | None) -> Pages:
        return list_builds(self.client, low, high + SECOND if high else None)

    def changed(self, bookmark: Bookmark, low: datetime) -> Pages:
        newest, missing = max(low, bookmark.newest), dict(bookmark.open)
        lists = [self.created(newest, None)]
        if low < newest:
            # In this order, a build that ends between the two lists is still in one of them.
            lists.append(list_builds(self.client, low, newest, **{"state[]": OPEN_STATES}))
            lists.append(list_builds(self.client, low, newest, finished_from=iso(bookmark.updated)))
        for page in chain(*lists):
            for listed in page:
                missing.pop(listed.build, None)
            yield page
        for created_at in sorted({iso(at): at for at in missing.values() if at >= low}.values()):
            yield from self.created(created_at, created_at)

    def fetch(self, listed: ListedBuild, known_until: datetime) -> BuildRows:
        build: BuildRows = listed.reply
        jobs = build.ended_since(known_until) if self.run.reports else []
        path, artifacts = f"builds/{listed.build}", []
        if jobs and self.run.junit:
            with reports_of(self, build) as reports:
                artifacts = reports.listed(_JobArtifact, f"{path}/artifacts")
        of_job = grouped((each.job_id, each) for each in artifacts if each.is_report)
        for job in jobs:
            with reports_of(self, build) as reports:
                self._add(reports, job, path, of_job.get(job["id"], []))
        return build

    def _add(
        self, reports: BuildReports, job: Row, path: str, artifacts: list[_JobArtifact]
    ) -> None:
        path += f"/jobs/{quote(job['id'] or '', safe='')}"
        files = []
        for artifact in artifacts:
            link = f"{path}/artifacts/{quote(artifact.id, safe='')}/download"
            files += reports.download(link, artifact.path or "an artifact")
        has_tests = reports.add(job, files)
        if self.run.logs:
            log = reports.download(f"{path}/log", f"the log of {job['job']}")
            reports.add(job, log, tests=not has_tests)
