"""A Buildkite pipeline's builds, with their jobs' artifacts and logs.

The list of builds holds their jobs, so a hundred builds are one request.
"""

import tempfile
from collections import Counter, deque
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path
from urllib.parse import quote

import httpx
import polars as pl

from explorer.core.groups import grouped
from explorer.core.moments import iso
from explorer.core.shapes import BUILDS, JOBS, Defaults
from explorer.formats.batches import BuildRows
from explorer.formats.files import HEAD_BYTES, File, new_file
from explorer.formats.json_fields import JsonObject
from explorer.providers.buildkite import replies as buildkite
from explorer.providers.client import (
    NOT_THE_API,
    PER_PAGE,
    Client,
    Query,
    RefusedError,
    urls_to_last,
)
from explorer.providers.replies import RequiredText, Text
from explorer.providers.reports import reports_of
from explorer.providers.source import SECOND, Bookmark, BuildSource, ListedBuild, Pages
from explorer.providers.sync_run import BEGINNING

MAX_PAGE_BYTES = 10**9
PAGES_DEEP = 10  # Buildkite refuses very deep pages, so the listing starts again from a date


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


class BuildkiteBuilds(BuildSource):
    def created(self, low: datetime, high: datetime | None) -> Pages:
        return _list(self.client, low, high + SECOND if high else None)

    def changed(self, bookmark: Bookmark, low: datetime) -> Pages:
        newest = max(low, bookmark.newest)
        yield from self.created(newest, None)
        if low < newest:
            # In this order, a build that ends between the two lists is still in one of them.
            yield from _list(self.client, low, newest, **{"state[]": buildkite.OPEN_STATES})
            yield from _list(self.client, low, newest, finished_from=iso(bookmark.updated))

    def fetch(self, listed: ListedBuild, known_until: datetime) -> BuildRows:
        build: BuildRows = listed.reply
        jobs = build.ended_since(known_until) if self.run.reports else []
        path, artifacts = f"builds/{listed.build}", []
        if jobs and "junit" in self.run.reports:
            with reports_of(self, build) as reports:
                artifacts = reports.listed(_JobArtifact, f"{path}/artifacts")
        of_job = grouped((each.job_id, each) for each in artifacts if each.is_report)
        for job in jobs:
            job_path = f"{path}/jobs/{quote(job['id'] or '', safe='')}"
            with reports_of(self, build) as reports:
                files = []
                for artifact in of_job.get(job["id"], []):
                    link = f"{job_path}/artifacts/{quote(artifact.id, safe='')}/download"
                    files += reports.download(link, artifact.path or "an artifact")
                has_tests = reports.add(job, files)
                if "logs" in self.run.reports:
                    log = reports.download(f"{job_path}/log", f"the log of {job['job']}")
                    reports.add(job, log, tests=not has_tests)
        return build


def _list(client: Client, low: datetime, before: datetime | None, **only: object) -> Pages:
    """The builds created from `low` and before `before` that pass the filters in `only`."""
    query = {**only, "include_retried_jobs": "true", "per_page": PER_PAGE}
    query |= {"created_from": iso(low)} if low > BEGINNING else {}
    # Builds enter and leave a filtered list, so its pages are only safe in their order.
    most = 1 if only else PAGES_DEEP - 1
    with tempfile.TemporaryDirectory(prefix="ci-explorer-") as folder:
        while before := (yield from _follow(client, Path(folder), query, before, most)):
            pass


def _follow(
    client: Client, folder: Path, query: Query, before: datetime | None, most: int
) -> Generator[list[ListedBuild], None, datetime | None]:
    """A list's pages, `most` fetched at once. Ends with the date to start again from."""

    def download(where: str | httpx.URL, query: Query | None) -> tuple[File, httpx.Response]:
        # A page of large builds is some 60 MB, which DuckDB reads from disk in little memory.
        path = new_file(folder)
        with path.open("w+b") as body:
            response = client.download(where, body, MAX_PAGE_BYTES, query)
            body.seek(0)
            head = body.read(HEAD_BYTES).decode(errors="replace")
        return File(client.location(response.url), path, head, folder), response

    pool = ThreadPoolExecutor(client.limiter.workers)
    query = {**query, "created_to": iso(before)} if before else query
    coming = deque([pool.submit(download, "builds", query)])
    seen: set[httpx.URL] = set()
    again = top = None
    try:
        while coming:
            try:
                file, response = coming.popleft().result()
            except RefusedError as error:
                if error.status == 400 and again:
                    return again
                raise
            if not (page := _parse(file, pipeline=client.access.target.partition("/")[2])):
                return None
            yield page
            times = [(listed.created_at + SECOND).replace(microsecond=0) for listed in page]
            top = top or before or max(times)
            again = min(times) if min(times) < top.replace(microsecond=0) else None
            links = [] if coming else urls_to_last(response, most)
            if links and again and len(seen) >= PAGES_DEEP - 1:
                return again
            for link in links:
                client.unseen(link, seen)
                # With the top of the list fixed, a new build cannot move another between pages.
                fixed = link.copy_set_param("created_to", iso(top)) if links[1:] else link
                coming.append(pool.submit(download, fixed, None))
        return None
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _parse(file: File, pipeline: str) -> list[ListedBuild]:
    if not file.head.lstrip().startswith("["):
        raise file.error(NOT_THE_API)
    if "".join(file.head.split()) == "[]":
        return []
    builds, jobs = buildkite.frames([file], Defaults(pipeline=pipeline))
    file.path.unlink()
    if builds["created_at"].has_nulls():
        raise file.error('a build has no "created_at".')
    jobs = jobs.select(pl.selectors.by_name("reply", "id", *JOBS, require_all=False))
    # One job with its times the wrong way round must not stop every later sync.
    jobs = jobs.with_columns(pl.col("duration_seconds").clip(0))
    of_reply = grouped((job["reply"], job) for job in jobs.iter_rows(named=True))
    rows = builds.select(pl.selectors.by_name("reply", *BUILDS, require_all=False)).to_dicts()
    return [_listed(BuildRows(row, of_reply.get(row["reply"], []))) for row in rows]


def _listed(build: BuildRows) -> ListedBuild:
    row, states = build.row, Counter(job["state"] for job in build.jobs)
    version = " ".join([str(row["state"]), *(f"{s}={n}" for s, n in sorted(states.items()))])
    is_open = row["state"] == "running" or "running" in states
    return ListedBuild(row["build"], row["created_at"], row["as_of"], version, is_open, build)
