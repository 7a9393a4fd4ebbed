"""A Buildkite pipeline's builds. The list holds their jobs, so a hundred builds are one request."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from urllib.parse import quote

import httpx
import polars as pl

from explorer.shapes import BUILDS, JOBS, Defaults
from explorer.sources import buildkite
from explorer.sources.files import HEAD_BYTES, File
from explorer.sources.live.bookmark import BEGINNING, SECOND, Bookmark, Listed, iso
from explorer.sources.live.client import PER_PAGE, Client, Query, RefusedError, next_url
from explorer.sources.live.reports import Extras, Reports, ended_since, reports_of
from explorer.sources.replies import Build, Reply, Row

MAX_PAGE_BYTES = 10**9
PAGES_DEEP = 10  # Buildkite refuses very deep pages, so the walk starts again from a date

_OPEN_STATES = ["creating", "scheduled", "running", "failing", "canceling"]


class Feed:
    def __init__(self, client: Client, extras: Extras) -> None:
        self._client, self._extras = client, extras
        organisation, self._slug = client.access.target.split("/")
        self._builds = f"/organizations/{organisation}/pipelines/{self._slug}/builds"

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
        while True:
            query = {**only, "include_retried_jobs": "true", "per_page": PER_PAGE}
            query |= {"created_from": iso(low)} if low > BEGINNING else {}
            query |= {"created_to": iso(before)} if before else {}
            page, link = self._page(self._builds, query)
            seen: set[httpx.URL] = set()
            while True:
                yield page
                if not page or link is None:
                    return
                again = (min(listed.created_at for listed in page) + SECOND).replace(microsecond=0)
                can_restart = before is None or again < before.replace(microsecond=0)
                if link in seen:
                    raise self._client.in_circles(link)
                seen.add(link)
                if can_restart and len(seen) >= PAGES_DEEP:
                    break
                try:
                    page, link = self._page(link, None)
                except RefusedError as error:
                    if error.status == 400 and can_restart:
                        break
                    raise
            before = again

    def _page(
        self, where: str | httpx.URL, query: Query | None
    ) -> tuple[list[Listed], httpx.URL | None]:
        # A page of large builds is some 60 MB, which DuckDB reads from disk in little memory.
        with tempfile.TemporaryDirectory(prefix="ci-explorer-") as folder:
            path = Path(folder, "builds.json")
            with path.open("w+b") as body:
                response = self._client.download(where, body, MAX_PAGE_BYTES, query)
                body.seek(0)
                head = body.read(HEAD_BYTES).decode(errors="replace")
            if not head.lstrip().startswith("["):
                raise self._client.not_json(response)
            if "".join(head.split()) == "[]":
                return [], None
            file = File(self._client.place(response.url), path, head, Path(folder))
            builds, jobs = buildkite.frames([file], Defaults(pipeline=self._slug))
        if builds["created_at"].has_nulls():
            raise file.error('a build has no "created_at".')
        # One job with its times the wrong way round must not stop every later sync.
        jobs = jobs.with_columns(pl.col("duration_seconds").clip(0))
        of_reply: dict[int, list[Row]] = {}
        for job in jobs.select(pl.selectors.by_name("reply", "id", *JOBS, require_all=False)).rows(
            named=True
        ):
            of_reply.setdefault(job["reply"], []).append(job)
        rows = builds.select("reply", *BUILDS).rows(named=True)
        listed = [_listed(Build(row, of_reply.get(row["reply"], []))) for row in rows]
        return listed, next_url(response)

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


def _listed(build: Build) -> Listed:
    row, states = build.row, Counter(job["state"] for job in build.jobs)
    version = " ".join([str(row["state"]), *(f"{s}={n}" for s, n in sorted(states.items()))])
    is_open = row["state"] == "running" or "running" in states
    return Listed(row["build"], row["created_at"], row["as_of"], version, is_open, build)
