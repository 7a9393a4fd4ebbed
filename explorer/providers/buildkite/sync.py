"""A Buildkite pipeline's builds, with their jobs' artifacts and logs."""

from collections.abc import Iterator
from datetime import datetime
from urllib.parse import quote

from explorer.formats.batches import Build, Row
from explorer.providers.bookmark import SECOND, Bookmark, Listed, iso
from explorer.providers.buildkite import pages
from explorer.providers.client import Client, Query
from explorer.providers.replies import Reply
from explorer.providers.reports import Extras, Reports, ended_since, reports_of

_OPEN_STATES = ["creating", "scheduled", "running", "failing", "canceling"]


class Feed:
    def __init__(self, client: Client, extras: Extras) -> None:
        self._client, self._extras = client, extras
        organisation, slug = client.access.target.split("/")
        self._builds = f"/organizations/{organisation}/pipelines/{slug}/builds"

    def created(self, low: datetime, high: datetime | None) -> Iterator[list[Listed]]:
        return self._walk(low, high and high + SECOND, {})

    def changed(self, mark: Bookmark, low: datetime) -> Iterator[list[Listed]]:
        newest, missing = max(low, mark.newest), dict(mark.open)
        walks = [self._walk(newest, None, {})]
        if low < newest:
            # In this order, a build that ends between the two lists is still in one of them.
            walks.append(self._walk(low, newest, {"state[]": _OPEN_STATES}))
            walks.append(self._walk(low, newest, {"finished_from": iso(mark.updated)}))
        for walk in walks:
            for page in walk:
                for listed in page:
                    missing.pop(listed.build, None)
                yield page
        for created_at in sorted({iso(at): at for at in missing.values() if at >= low}.values()):
            yield from self._walk(created_at, created_at + SECOND, {})

    def _walk(self, low: datetime, before: datetime | None, only: Query) -> Iterator[list[Listed]]:
        return pages.walk(self._client, self._builds, low, before, only)

    def fetch(self, listed: Listed, known_until: datetime) -> Build:
        build: Build = listed.reply
        jobs = ended_since(build, known_until) if self._extras.names else []
        path = f"{self._builds}/{listed.build}"
        artifacts = self._junit_artifacts(path) if jobs and self._extras.junit else {}
        for job in jobs:
            with reports_of(self._client, self._extras, build) as reports:
                self._add(reports, job, path, artifacts.get(job["id"], []))
        return build

    def _junit_artifacts(self, path: str) -> dict[str | None, list[Reply]]:
        found: dict[str | None, list[Reply]] = {}
        for artifact in self._client.items_if_any(f"{path}/artifacts"):
            name = artifact.text("path") or artifact.text("filename") or ""
            if name.lower().endswith(".xml") and artifact.text("state") in ("finished", None):
                found.setdefault(artifact.text("job_id"), []).append(artifact)
        return found

    def _add(self, reports: Reports, job: Row, path: str, artifacts: list[Reply]) -> None:
        path += f"/jobs/{quote(job['id'] or '', safe='')}"
        files = []
        for artifact in artifacts:
            link = f"{path}/artifacts/{quote(artifact.needed('id'), safe='')}/download"
            files += reports.download(link, artifact.text("path") or "an artifact")
        has_tests = reports.add(job, files)
        if self._extras.logs:
            log = reports.download(f"{path}/log", f"the log of {job['job']}")
            reports.add(job, log, tests=not has_tests)
