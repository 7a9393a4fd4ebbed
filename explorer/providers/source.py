"""A service's list of builds, and how far it has been stored."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Annotated, Any, TypeVar

from pydantic import Field

from explorer.formats.batches import BuildRows
from explorer.providers.client import Client
from explorer.providers.sync_run import BEGINNING, SyncRun

SECOND = timedelta(seconds=1)

T = TypeVar("T")
_UnlessEmpty = Annotated[dict[str, T], Field(exclude_if=operator.not_)]


@dataclass(frozen=True)
class ListedBuild:
    """A build as a service's list shows it."""

    build: str
    created_at: datetime
    updated_at: datetime
    version: str  # changes when the build does, along with `updated_at`
    is_open: bool
    reply: Any  # whatever the service needs to fetch the rest
    workflow: str = ""  # these two let a sample be even
    event: str = ""


@dataclass(frozen=True)
class Bookmark:
    """Every build created from `reached` to `newest` is stored as it was at `updated`, or later.

    All times are the service's own, so that this machine's clock cannot lose a build.
    """

    since: datetime = BEGINNING  # how far back the user asked to go
    reached: datetime | None = None
    newest: datetime = BEGINNING
    updated: datetime = BEGINNING
    open: dict[str, datetime] = field(default_factory=dict)  # unfinished builds' creation times
    # Which of junit and logs were fetched too. The alias is its name in stores.
    reports: Annotated[tuple[str, ...], Field(alias="extras")] = ()
    # For each build with a report that was unavailable, how many syncs have asked for it.
    report_tries: _UnlessEmpty[int] = field(default_factory=dict)
    etags: _UnlessEmpty[str] = field(default_factory=dict)  # by URL, of the last list of changes

    def with_newest(self, first_page: list[ListedBuild]) -> "Bookmark":
        """Whatever changes after a list's first page was read is later than all that it holds."""
        return replace(
            self,
            newest=max([self.newest, *(listed.created_at for listed in first_page)]),
            updated=max([self.updated, *(listed.updated_at for listed in first_page)]),
        )


Pages = Iterator[list[ListedBuild]]  # the newest builds first


class BuildSource(ABC):
    """What a provider offers to a sync."""

    def __init__(self, client: Client, run: SyncRun) -> None:
        self.client, self.run = client, run
        self.etags: dict[str, str] = {}  # for the bookmark, once `changed` has ended

    @abstractmethod
    def created(self, low: datetime, high: datetime | None) -> Pages:
        """At least the builds created from `low` to `high`."""

    @abstractmethod
    def changed(self, bookmark: Bookmark, low: datetime) -> Pages:
        """At least the builds created since `low` that are new or changed since `bookmark`."""

    @abstractmethod
    def fetch(self, listed: ListedBuild, known_until: datetime) -> BuildRows:
        """The whole build. The reports of jobs that ended by `known_until` are stored already."""
