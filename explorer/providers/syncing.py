"""A sync, whatever the service: list the builds, fetch those that changed, and note how far it got.

Each batch carries the marks that say what it holds, so data and progress are stored together or
not at all.
"""

import json
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Protocol, TypeVar

from explorer.core.errors import ExplorerError
from explorer.core.shapes import DEFAULT_PIPELINE, Batch
from explorer.formats.batches import JOBS_PER_BATCH, Build, batch_of
from explorer.providers.bookmark import BEGINNING, SECOND, STUCK, Bookmark, Listed
from explorer.providers.client import Client, RefusedError

AHEAD = 200  # builds being fetched, or fetched and not yet in a batch
BUILDS_PER_BATCH = 500
SECONDS_PER_BATCH = 3.0

_OWNERS = "sync pipelines"

T = TypeVar("T")


class Feed(Protocol):
    """What a service's module offers. Lists come a page at a time, the newest builds first."""

    def created(self, low: datetime, high: datetime | None) -> Iterator[list[Listed]]:
        """At least the builds created from `low` to `high`."""

    def changed(self, mark: Bookmark, low: datetime) -> Iterator[list[Listed]]:
        """At least the builds created since `low` that are new, changed or open after `mark`."""

    def fetch(self, listed: Listed, known_until: datetime) -> Build:
        """The whole build. The extras of jobs that ended by `known_until` are stored already."""


@dataclass
class Tally:
    builds: int = 0
    jobs: int = 0
    tests: int = 0
    gone: int = 0  # listed, and deleted before they could be fetched
    since: datetime = BEGINNING
    pipelines: set[str] = field(default_factory=set)
    queues: set[str] = field(default_factory=set)
    is_first: bool = True


@dataclass(frozen=True)
class Shelf:
    """The store, as a sync sees it."""

    marks: Callable[[list[str]], Mapping[str, str]]
    add: Callable[[Batch], object]


class Walk:
    def __init__(
        self,
        feed: Feed,
        client: Client,
        shelf: Shelf,
        extras: tuple[str, ...],
        tally: Tally,
        tick: Callable[[], None],
    ) -> None:
        self._feed, self._client, self._shelf = feed, client, shelf
        self._extras, self._tally, self._tick = extras, tally, tick
        access = client.access
        self._source = f"{access.host}/{access.target.lower()}"
        self._name = f"sync {access.service.name} {self._source}"
        self._pool = ThreadPoolExecutor(client.gate.width)
        # A bookmark waits its turn behind the builds that it speaks for.
        self._waiting: deque[tuple[str, str, Future[Build]] | Bookmark] = deque()
        self._builds: list[Build] = []
        self._held = 0  # the memory of `_builds`, counted in jobs
        self._marks: dict[str, str] = {}
        self._unsaved: dict[str, str] = {}
        self._open: dict[str, datetime] = {}
        self._saved_at = time.monotonic()

    def run(self, since: datetime | None) -> None:
        """Store what changed, then what is older than the store has."""
        try:
            self._walk(since)
            self._collect(0)
        finally:
            self._client.gate.stop()
            self._pool.shutdown(wait=False, cancel_futures=True)
            self._salvage()
            self._save()

    def _salvage(self) -> None:
        """After a fault: keep the builds that did arrive, and the bookmarks before any gap."""
        has_gap = False
        for item in self._waiting:
            if isinstance(item, Bookmark):
                self._marks |= {} if has_gap else {self._name: item.dump()}
            elif _succeeded(item[2]):
                self._keep(*item)
            else:
                has_gap = True

    def _walk(self, since: datetime | None) -> None:
        saved = self._shelf.marks([self._name]).get(self._name)
        mark = Bookmark.parse(saved) if saved else Bookmark(since or BEGINNING)
        low = self._tally.since = since or mark.since
        if not set(self._extras) <= set(mark.extras):
            mark = Bookmark(mark.since)
        mark = replace(mark, since=min(low, mark.since), extras=self._extras)
        self._tally.is_first = mark.reached is None
        if mark.reached is not None:
            # Builds before `low` are passed over, so a sync that wants them must list them again.
            floor = max(low, mark.reached)
            for number, page in enumerate(self._ahead(self._feed.changed(mark, floor))):
                mark = mark if number else mark.topped(page)
                self._take(page, low, mark)
            mark = replace(mark, reached=floor)
            self._note(mark)
        if mark.reached is None or mark.reached > low:
            for page in self._ahead(self._feed.created(low, mark.reached)):
                if not page:
                    continue
                mark = mark.topped(page) if mark.reached is None else mark
                self._take(page, low, mark)
                oldest = max(low, min(listed.created_at for listed in page)) + SECOND
                mark = replace(mark, reached=min(oldest, mark.reached or oldest))
                self._note(mark)
            if mark.reached is not None:
                self._note(replace(mark, reached=low))

    def _note(self, mark: Bookmark) -> None:
        self._waiting.append(replace(mark, open=dict(self._open)))

    def _ahead(self, pages: Iterator[list[Listed]]) -> Iterator[list[Listed]]:
        """The pages, each fetched while the one before is dealt with."""
        lister = ThreadPoolExecutor(1)
        try:
            coming = lister.submit(next, pages, None)
            while (page := self._await(coming, collecting=True)) is not None:
                coming = lister.submit(next, pages, None)
                yield page
        except ExplorerError:
            # The builds that the list has named may still come.
            wait([item[2] for item in self._waiting if isinstance(item, tuple)], timeout=10)
            raise
        finally:
            lister.shutdown(wait=False)

    def _take(self, page: list[Listed], low: datetime, mark: Bookmark) -> None:
        wanted = {f"{self._name} {b.build}": b for b in page if b.created_at >= low}
        stored = self._shelf.marks(list(wanted)) if wanted else {}
        known = {**stored, **{name: self._unsaved[name] for name in self._unsaved.keys() & wanted}}
        for name, listed in wanted.items():
            now = [listed.updated_at.isoformat(), listed.version]
            *then, extras = json.loads(known.get(name, "[[]]"))
            has_extras = bool(then) and set(self._extras) <= set(extras)
            is_same = has_extras and then == now
            self._open.pop(listed.build, None)
            if listed.is_open and not (is_same and listed.updated_at < mark.newest - STUCK):
                self._open[listed.build] = listed.created_at
            # An open build's jobs move on without a sign in the list.
            may_have_moved = listed.is_open and not isinstance(listed.reply, Build)
            if is_same and (name in self._unsaved or not may_have_moved):
                continue
            known_until = datetime.fromisoformat(then[0]) if has_extras else BEGINNING
            self._unsaved[name] = stamp = json.dumps([*now, self._extras])
            future = self._pool.submit(self._feed.fetch, listed, known_until)
            self._waiting.append((name, stamp, future))
            self._collect(2 * self._client.gate.width if self._extras else AHEAD)

    def _collect(self, leave: int) -> None:
        """Take what has arrived, in order, and wait until no more than `leave` are to come."""
        while self._waiting:
            item = self._waiting[0]
            if isinstance(item, Bookmark):
                self._marks[self._name] = item.dump()
            elif len(self._waiting) <= leave and not item[2].done():
                break
            else:
                try:
                    self._await(item[2])
                    self._keep(*item)
                except RefusedError as error:
                    if error.status not in (404, 410):
                        raise
                    self._tally.gone += 1
            self._waiting.popleft()
            if len(self._builds) >= BUILDS_PER_BATCH or self._held >= JOBS_PER_BATCH:
                self._save()

    def _await(self, future: Future[T], *, collecting: bool = False) -> T:
        while True:
            if collecting:
                self._collect(len(self._waiting))
            if self._builds and time.monotonic() - self._saved_at > SECONDS_PER_BATCH:
                self._save()
            self._tick()
            if wait([future], timeout=0.2).done:
                return future.result()

    def _keep(self, name: str, stamp: str, future: Future[Build]) -> None:
        self._builds.append(build := future.result())
        self._held += len(build.jobs) + sum(map(len, build.tests)) // 10
        self._marks[name] = stamp

    def _save(self) -> None:
        builds, marks = self._builds, self._marks
        if not marks:
            return
        owners = json.loads(self._shelf.marks([_OWNERS]).get(_OWNERS, "{}"))
        for build in builds:
            # Two repositories may each have a pipeline called CI. The first keeps the plain name.
            pipeline = build.row["pipeline"] or DEFAULT_PIPELINE
            if owners.setdefault(pipeline, self._source) != self._source:
                build.row["pipeline"] = f"{self._source}: {pipeline}"
        self._shelf.add(replace(batch_of(builds), settings=marks | {_OWNERS: json.dumps(owners)}))
        self._builds, self._held, self._marks, self._saved_at = [], 0, {}, time.monotonic()
        self._unsaved = {n: stamp for n, stamp in self._unsaved.items() if marks.get(n) != stamp}
        tally = self._tally
        for build in builds:
            tally.builds += 1
            tally.jobs += len(build.jobs)
            tally.tests += sum(map(len, build.tests))
            tally.pipelines.add(build.row["pipeline"] or DEFAULT_PIPELINE)
            tally.queues.update(job["queue"] for job in build.jobs)


def _succeeded(future: Future[Build]) -> bool:
    return future.done() and not future.cancelled() and future.exception() is None
