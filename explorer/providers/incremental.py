"""List a service's builds, fetch those that changed, and note how far the sync got.

Each batch carries the bookmark and the versions of its builds as settings, so data and progress
are stored together or not at all.
"""

import json
import math
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pkgutil import resolve_name
from typing import TypeVar

from pydantic import TypeAdapter

from explorer.core.durations import format_duration
from explorer.core.errors import ExplorerError
from explorer.core.moments import now
from explorer.formats.batches import JOBS_PER_BATCH, BuildRows
from explorer.providers.access import Access
from explorer.providers.client import Client, MissingError
from explorer.providers.pipeline_names import PipelineNames
from explorer.providers.rate_limiter import RateLimiter, ShareSpentError
from explorer.providers.registry import RestService
from explorer.providers.sampling import CountingSource
from explorer.providers.source import SECOND, Bookmark, BuildSource, ListedBuild, Pages
from explorer.providers.sync_run import BEGINNING, MONTH, SyncRun, first_since
from explorer.store import synced

MAX_WAIT_SECONDS = 15 * 60  # for a rate limit
MAX_PENDING = 200  # builds being fetched, or fetched and not yet in a batch
BUILDS_PER_BATCH = 500
SECONDS_PER_BATCH = 3.0
PROGRESS_SECONDS = 2.0
TESTS_PER_JOB = 10  # that take as much memory as a job
REPORT_TRIES = 3  # syncs that ask for a report that is unavailable
STUCK = timedelta(days=35)  # the longest that GitHub lets a run last

BOOKMARK_JSON = TypeAdapter(Bookmark)
# A saved version is [updated_at, the list's version, the reports that were fetched].
_NO_VERSION = "[[]]"

T = TypeVar("T")


@dataclass(frozen=True)
class _Fetch:
    setting: str  # the name that the build's version is saved under
    version: str
    listed: ListedBuild
    future: Future[BuildRows]
    bookmark: Bookmark | None  # what is true once the builds before it are stored

    @property
    def has_arrived(self) -> bool:
        return self.future.done() and not self.future.cancelled() and not self.future.exception()


def sync_builds(service: RestService, run: SyncRun) -> None:
    """Store the new and changed builds that the service lists."""
    access = Access(service, run.target, run.api_url)
    run.source = f"{access.target} on {service.name}"
    leaves_most = run.max_builds is not None
    limiter = RateLimiter(access, run.workers, MAX_WAIT_SECONDS, leaves_most=leaves_most)
    with closing(Client(access, limiter)) as client:
        _IncrementalSync(resolve_name(service.source)(client, run)).run()


class _IncrementalSync:
    def __init__(self, source: BuildSource) -> None:
        run, access = source.run, source.client.access
        self._source, self._client, self._limiter = source, source.client, source.client.limiter
        self._run, self._reports = run, run.reports
        self._builds_left = run.max_builds or math.inf
        self._origin = f"{access.home.host}/{access.target.lower()}"
        self._bookmark_setting = f"sync {access.service.name} {self._origin}"
        self._pool = ThreadPoolExecutor(self._limiter.workers)
        self._pending: deque[_Fetch] = deque()
        self._bookmark: Bookmark | None = None  # what is true once all of those are stored
        self._unsaved_versions: dict[str, str] = {}
        self._open_builds: dict[str, datetime] = {}
        self._report_tries: dict[str, int] = {}
        self._to_fetch_again: dict[str, datetime] = {}
        self._has_listed = False
        self._names = PipelineNames(run.store)
        self._counts_setting = synced.COUNTS + access.target.lower()
        # The next batch.
        self._builds: list[BuildRows] = []
        self._settings: dict[str, str] = {}
        self._size_in_jobs = 0
        self._saved_at = time.monotonic()
        self._show_at = self._saved_at + PROGRESS_SECONDS

    def run(self) -> None:
        """Store what changed, then what is older than the store has."""
        try:
            with self._within_share():
                self._list_builds()
            with self._within_share():
                self._collect(0)
            if not self._run.has_more and self._saved(self._counts_setting):
                self._settings[self._counts_setting], self._run.counted = "{}", 0
        finally:
            self._limiter.stop()
            self._pool.shutdown(wait=False, cancel_futures=True)
            for fetch in [fetch for fetch in self._pending if fetch.has_arrived]:  # despite a fault
                self._keep(fetch, fetch.future.result())
                self._pending.remove(fetch)
            self._save()

    @contextmanager
    def _within_share(self) -> Iterator[None]:
        try:
            yield
        except ShareSpentError:
            self._run.has_more = True

    def _saved(self, setting: str) -> str | None:
        return self._run.settings(setting).get(setting)

    def _list_builds(self) -> None:
        if saved := self._saved(self._bookmark_setting):
            self._list_from(BOOKMARK_JSON.validate_json(saved))
        elif self._run.since:
            self._list_from(Bookmark(self._run.since))
        else:
            self._run.is_default_since = True
            self._list_from(Bookmark(first_since(now())))
            if not self._has_listed:
                page = next(self._source.created(BEGINNING, None), [])
                newest = max((listed.created_at for listed in page), default=None)
                self._run.reaches_back_to = BEGINNING
                if newest:
                    self._list_from(Bookmark(first_since(newest)))

    def _list_from(self, bookmark: Bookmark) -> None:
        self._report_tries = dict(bookmark.report_tries)
        low = self._run.reaches_back_to = self._run.since or bookmark.since
        if not set(self._reports) <= set(bookmark.reports):
            bookmark = Bookmark(bookmark.since)
        bookmark = replace(bookmark, since=min(low, bookmark.since), reports=self._reports)
        self._run.is_first = bookmark.reached is None
        self._sample(bookmark, low)
        if bookmark.reached is not None:
            # Builds before `low` are passed over, so a sync that wants them must list them again.
            bookmark = self._list_changed(bookmark, low, max(low, bookmark.reached))
        if bookmark.reached is None or bookmark.reached > low:
            self._list_older(bookmark, low)

    def _sample(self, bookmark: Bookmark, low: datetime) -> None:
        """If more builds are missing than it may fetch, fetch an even sample, and end the sync."""
        source = self._source
        if self._builds_left == math.inf or not isinstance(source, CountingSource):
            return
        is_whole = bookmark.reached is not None and bookmark.reached <= low
        missing_from = max(low, bookmark.newest) if is_whole else low
        missing, newest = source.since(missing_from)
        if newest is None or missing <= self._affordable():
            return
        first_day = max(missing_from, newest - MONTH).date()
        start = max(low, datetime.combine(first_day, datetime.min.time()))
        counts = json.loads(self._saved(self._counts_setting) or "{}")
        builds, has_every_day = source.sample(start, newest, counts, self._affordable(), self._pool)
        self._bookmark = bookmark  # for its `since`
        self._settings[self._counts_setting] = json.dumps(counts)
        days = (count for day, count in counts.items() if day >= str(low.date()))
        self._run.counted = sum(count["total"] for count in days)
        self._fetch_changed(builds, low, bookmark)
        if not has_every_day:
            raise ShareSpentError

    def _affordable(self) -> float:
        """In builds. The rest of the spare requests are for lists, files and timeouts."""
        return min(self._builds_left, self._limiter.spare * 2 / 3)

    def _list_changed(self, bookmark: Bookmark, low: datetime, reached: datetime) -> Bookmark:
        for number, page in enumerate(self._prefetched(self._changed_or_open(bookmark, reached))):
            if number == 0:
                bookmark = bookmark.with_newest(page)
            self._fetch_changed(page, low, bookmark)
        bookmark = replace(bookmark, reached=reached, etags=self._source.etags)
        self._move_bookmark(bookmark)
        return bookmark

    def _changed_or_open(self, bookmark: Bookmark, low: datetime) -> Pages:
        missing = dict(bookmark.open)
        for page in self._source.changed(bookmark, low):
            for listed in page:
                missing.pop(listed.build, None)
            yield page
        for second in {at.replace(microsecond=0) for at in missing.values() if at >= low}:
            yield from self._source.created(second, second)

    def _list_older(self, bookmark: Bookmark, low: datetime) -> None:
        for page in self._prefetched(self._source.created(low, bookmark.reached)):
            if not page:
                continue
            if bookmark.reached is None:
                bookmark = bookmark.with_newest(page)
            self._fetch_changed(page, low, bookmark)
            oldest = max(low, min(listed.created_at for listed in page)) + SECOND
            bookmark = replace(bookmark, reached=min(oldest, bookmark.reached or oldest))
            self._move_bookmark(bookmark)
        if bookmark.reached is not None:
            self._move_bookmark(replace(bookmark, reached=low))

    def _move_bookmark(self, bookmark: Bookmark) -> None:
        self._bookmark = replace(bookmark, open=dict(self._open_builds))

    def _prefetched(self, pages: Pages) -> Pages:
        """The pages, each fetched while the one before is dealt with."""
        lister = ThreadPoolExecutor(1)
        try:
            coming = lister.submit(next, pages, None)
            while (page := self._await(coming, collecting=True)) is not None:
                coming = lister.submit(next, pages, None)
                yield page
        except ExplorerError:
            # The builds that the list has named may still come.
            wait([fetch.future for fetch in self._pending], timeout=10)
            raise
        finally:
            lister.shutdown(wait=False)

    def _fetch_changed(self, page: list[ListedBuild], low: datetime, bookmark: Bookmark) -> None:
        """Start to fetch each build of the page that the store lacks, or has in an older state."""
        wanted = {f"{self._bookmark_setting} {b.build}": b for b in page if b.created_at >= low}
        if not wanted:
            return
        self._has_listed = True
        known = {**self._run.settings(*wanted), **self._unsaved_versions}
        for setting, listed in wanted.items():
            state = [listed.updated_at.isoformat(), listed.version]
            *then, reports = json.loads(known.get(setting, _NO_VERSION))
            has_reports = bool(then) and set(self._reports) <= set(reports)
            is_same = has_reports and then == state
            self._open_builds.pop(listed.build, None)
            if listed.is_open and not (is_same and listed.updated_at < bookmark.newest - STUCK):
                self._open_builds[listed.build] = listed.created_at
            # An open build's jobs move on without a sign in the list.
            may_have_moved = listed.is_open and not isinstance(listed.reply, BuildRows)
            if is_same and (setting in self._unsaved_versions or not may_have_moved):
                continue
            # An open build is fetched each time, so it must not use up the share of the others.
            if not is_same:
                if not self._builds_left:
                    raise ShareSpentError  # the bookmarks so far stay true
                self._builds_left -= 1
            known_until = datetime.fromisoformat(then[0]) if has_reports else BEGINNING
            version = self._unsaved_versions[setting] = json.dumps([*state, self._reports])
            future = self._pool.submit(self._source.fetch, listed, known_until)
            self._pending.append(_Fetch(setting, version, listed, future, self._bookmark))
            self._collect(2 * self._limiter.workers if self._reports else MAX_PENDING)

    def _collect(self, leave: int) -> None:
        """Take what has arrived, in order, and wait until no more than `leave` are to come."""
        while len(self._pending) > leave or (self._pending and self._pending[0].future.done()):
            try:
                self._keep(self._pending[0], self._await(self._pending[0].future))
            except MissingError:
                self._run.gone += 1
            self._pending.popleft()
            if len(self._builds) >= BUILDS_PER_BATCH or self._size_in_jobs >= JOBS_PER_BATCH:
                self._save()

    def _await(self, future: Future[T], *, collecting: bool = False) -> T:
        while True:
            if collecting:
                self._collect(len(self._pending))
            if self._builds and time.monotonic() - self._saved_at > SECONDS_PER_BATCH:
                self._save()
            self._show_progress()
            if wait([future], timeout=0.2).done:
                return future.result()

    def _show_progress(self) -> None:
        if time.monotonic() < self._show_at:
            return
        access, seconds = self._client.access, round(self._limiter.wait_seconds)
        self._show_at = time.monotonic() + max(seconds, PROGRESS_SECONDS)
        if 0 < seconds <= MAX_WAIT_SECONDS:
            limit = f"{access.service.name}'s rate limit"
            self._run.say(f"Waiting {format_duration(seconds)} for {limit}.")
        else:
            builds, requests = self._run.stored["builds"], self._client.requests
            self._run.say(f"{access.target}: builds stored: {builds:,}, requests: {requests:,}.")

    def _keep(self, fetch: _Fetch, build: BuildRows) -> None:
        listed, version = fetch.listed, fetch.version
        tries = self._report_tries.pop(listed.build, 0) + 1
        lacks_reports = build.unavailable_files and tries < REPORT_TRIES
        if lacks_reports:
            self._report_tries[listed.build] = tries
            self._run.to_fetch_again += 1
        # The list may not show what a build is still running: a GitLab child pipeline, say.
        if lacks_reports or (build.row.get("state") == "running" and not listed.is_open):
            self._to_fetch_again[listed.build], version = listed.created_at, _NO_VERSION
        self._settings[fetch.setting] = version
        self._builds.append(build)
        self._size_in_jobs += len(build.jobs) + sum(map(len, build.tests)) // TESTS_PER_JOB

    def _save(self) -> None:
        builds, settings = self._builds, self._settings
        bookmark = self._pending[0].bookmark if self._pending else self._bookmark
        if bookmark:
            unfinished = bookmark.open | self._to_fetch_again
            kept = replace(bookmark, open=unfinished, report_tries=self._report_tries)
            settings[self._bookmark_setting] = BOOKMARK_JSON.dump_json(kept, by_alias=True).decode()
        if not settings:
            return
        batch = self._names.batch_of(builds, self._origin)
        self._run.add([replace(batch, settings={**settings, **batch.settings})])
        self._run.queues.update(j["queue"] for b in builds for j in b.jobs if j.get("queue"))
        self._builds, self._settings, self._size_in_jobs = [], {}, 0
        self._saved_at = time.monotonic()
        self._unsaved_versions = dict(self._unsaved_versions.items() - settings.items())
