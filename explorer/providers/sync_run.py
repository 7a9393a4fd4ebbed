"""What a provider's sync is given, and what it fills in."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from explorer.core.moments import now
from explorer.core.shapes import Batch
from explorer.store import catalog
from explorer.store.database import Store
from explorer.store.merge import Added

BEGINNING = datetime(2010, 1, 1)  # before any of the services had builds
MONTH = timedelta(days=30)


def first_since(newest: datetime) -> datetime:
    """A first sync takes the last month. If nothing ran in it, the month up to the newest build."""
    return (now() if newest > now() - MONTH else newest) - MONTH


@dataclass
class SyncRun:
    store: Store  # to read from
    write: Callable[[Iterable[Batch]], Added]
    say: Callable[[str], None]  # only from the sync's own thread, since the app draws in no other
    source: str  # for messages, such as "acme/app on GitHub"

    # The options of `sync`.
    target: str
    since: datetime | None
    api_url: str | None
    workers: int
    reports: tuple[str, ...]  # which of junit and logs to download for each job
    tests: str | None
    pipeline: str | None
    max_builds: int | None

    # What has been done so far. It is kept up to date, since a sync may fail half way.
    reaches_back_to: datetime = BEGINNING
    is_first: bool = True
    is_default_since: bool = False
    has_more: bool = False  # it stopped at `max_builds`, or at its share of the rate limit
    counted: int = 0  # the service's count of builds, if only a sample of them is stored
    stored: Counter[str] = field(default_factory=Counter)  # builds, jobs and tests
    pipelines: set[str] = field(default_factory=set)
    queues: set[str] = field(default_factory=set)
    warnings: list[str] = field(default_factory=list)  # the store's
    gone: int = 0  # builds that were listed, and deleted before they could be fetched
    unread: list[str] = field(default_factory=list)  # each report and log, and why
    to_fetch_again: int = 0  # builds with a report that the next sync will ask for

    def add(self, batches: Iterable[Batch]) -> None:
        """Store all of them or none."""
        added = self.write(batches)
        self.stored += added.held
        self.pipelines.update(added.pipelines)
        self.warnings += added.warnings

    def settings(self, *names: str) -> dict[str, str]:
        """What earlier batches saved under `names`."""
        with self.store.read() as con:
            return catalog.settings(con, list(names))
