"""The files that a build's change touched, and whether its pull request was a draft then."""

import threading
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar
from urllib.parse import quote

import cachetools
from pydantic import AliasChoices, Field

from explorer.formats.batches import Row
from explorer.formats.json_fields import JsonObject
from explorer.providers.client import PER_PAGE, Client, next_url
from explorer.providers.replies import Text
from explorer.providers.source import BuildSource
from explorer.providers.sync_run import SyncRun

T = TypeVar("T")

FIRST_REQUESTS = 200  # of a sync with no --max-builds
REQUESTS_PER_BUILD = 0.2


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
