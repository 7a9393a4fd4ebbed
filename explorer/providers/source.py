"""A service's list of builds, how far it has been stored, and what each build's change touched."""

import operator
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Annotated, Any, TypeVar
from urllib.parse import quote

import cachetools
from pydantic import AliasChoices, Field

from explorer.formats.batches import BuildRows, Row
from explorer.formats.json_fields import JsonObject
from explorer.providers.client import PER_PAGE, Client, next_url
from explorer.providers.replies import Text
from explorer.providers.sync_run import BEGINNING, SyncRun

SECOND = timedelta(seconds=1)
# What a sync may spend on asking about commits and pull requests.
FIRST_REQUESTS = 200  # with no --max-builds
REQUESTS_PER_BUILD = 0.2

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


@dataclass(frozen=True)
class Drafts:
    now: bool
    switches: list[tuple[datetime, bool]]  # when it became a draft (True), or ready

    def at(self, moment: datetime) -> bool:
        later = [switch for switch in self.switches if switch[0] > moment]
        return not min(later)[1] if later else self.now


class _Repository(JsonObject):
    default_branch: Text = None


class _ChangedFile(JsonObject):
    name: Text = Field(None, validation_alias=AliasChoices("filename", "new_path"))
    old_name: Text = Field(None, validation_alias=AliasChoices("previous_filename", "old_path"))


class RepositorySource(BuildSource):
    """A service that has the code too. Asking about it takes a small part of a sync's requests."""

    PULL_REQUEST_FILES: str  # the path of their list, with {} for its number
    COMMIT_FILES: tuple[str, str | None]  # the same, and the key that the list is under

    def __init__(self, client: Client, run: SyncRun) -> None:
        super().__init__(client, run)
        # Threads that want the same answer wait for the one that is asking.
        self.once = cachetools.cached({}, condition=threading.Condition())(client.if_possible)
        self._allowance = FIRST_REQUESTS if run.max_builds is None else 2.0
        self._asked: set[object] = set()
        self._counting = threading.Lock()

    @abstractmethod
    def drafts(self, pull_request: str) -> Drafts | None: ...

    def add_changes(self, build: Row) -> None:
        if not build.get("default_branch"):
            build["default_branch"] = self.once(self._default_branch)
        with self._counting:
            self._allowance += REQUESTS_PER_BUILD
            may_ask = self._allowance >= 1
        if number := build["pull_request"]:
            build["changed_files"] = self._answer(self._files_of_pull_request, number, may_ask)
            drafts = self._answer(self.drafts, number, may_ask)
            build["draft"] = drafts.at(build["created_at"]) if drafts else None
        # A push to another branch may bring many commits, and nothing says how many.
        elif build["event"] == "push" and build["branch"] == build["default_branch"]:
            build["changed_files"] = self._answer(self._files_of_commit, build["commit"], may_ask)

    def _answer(self, ask: Callable[[str], T | None], about: str | None, may_ask: bool) -> T | None:
        with self._counting:
            if (ask, about) not in self._asked:
                if about is None or not may_ask or ask in self.client.given_up:
                    return None
                self._allowance -= 1
                self._asked.add((ask, about))
        return self.once(ask, quote(str(about), safe=""))

    def _default_branch(self) -> str | None:
        return self.client.get("").whole(_Repository).default_branch

    def _files_of_pull_request(self, number: str) -> list[str] | None:
        return self._files(number, self.PULL_REQUEST_FILES, None)

    def _files_of_commit(self, commit: str) -> list[str] | None:
        return self._files(commit, *self.COMMIT_FILES)

    def _files(self, of: str, path: str, key: str | None) -> list[str] | None:
        """None if they are more than a page. A renamed file has changed under both its names."""
        page = self.client.get(path.format(of), {"per_page": PER_PAGE})
        names = {name for f in page.items(_ChangedFile, key) for name in (f.name, f.old_name)}
        return None if next_url(page.response) else sorted(filter(None, names))
