"""GitHub's pull requests and commits, for what their runs do not say."""

import threading
from contextlib import suppress
from datetime import datetime
from itertools import islice

from pydantic import AliasPath, Field

from explorer.core.errors import ExplorerError
from explorer.formats.batches import Row
from explorer.formats.json_fields import JsonObject
from explorer.providers.client import Client
from explorer.providers.replies import RequiredText, RequiredTime, Text, Time
from explorer.providers.source import Drafts, RepositorySource
from explorer.providers.sync_run import SyncRun

LISTED_PAGES = 10  # of pull requests

_SWITCHES = {"convert_to_draft": True, "ready_for_review": False}


class _PullRequest(JsonObject):
    number: RequiredText
    draft: bool = False
    head: Text | None = Field(None, validation_alias=AliasPath("head", "label"))  # owner:branch
    created_at: RequiredTime
    updated_at: RequiredTime
    closed_at: Time = None


class _Event(JsonObject):
    event: Text = None
    created_at: RequiredTime


class GitHubRepository(RepositorySource):
    PULL_REQUEST_FILES = "pulls/{}/files"
    COMMIT_FILES = ("commits/{}", "files")

    def __init__(self, client: Client, run: SyncRun) -> None:
        super().__init__(client, run)
        query = {"state": "all", "sort": "updated", "direction": "desc"}
        self._pages = islice(client.pages("pulls", query), LISTED_PAGES)
        self._listed: dict[str, _PullRequest] = {}
        self._listed_back_to = datetime.max
        self._listing = threading.Lock()

    def pull_request_of(self, run: Row) -> str | None:
        """A run does not name a pull request that is a fork's, or closed. Its branch does."""
        if not (run["event"] or "").startswith("pull_request"):
            return None
        with self._listing, suppress(ExplorerError):  # the token may not read them
            while self._listed_back_to > run["created_at"] and (page := next(self._pages, None)):
                for pull in page.items(_PullRequest):
                    self._listed[pull.number], self._listed_back_to = pull, pull.updated_at
        owner, branch = self.client.access.target.partition("/")[0], run["branch"] or ""
        head = (branch if ":" in branch else f"{owner}:{branch}").lower()
        of_branch = (
            pull.number
            for pull in list(self._listed.values())  # a copy, since another thread may add to it
            if (pull.head or "").lower() == head
            and pull.created_at <= run["created_at"] <= (pull.closed_at or datetime.max)
        )
        return run["pull_request"] or next(of_branch, None)

    def drafts(self, pull_request: str) -> Drafts | None:
        if (pull := self._listed.get(pull_request)) is None:
            return None
        events = self.client.items(_Event, f"issues/{pull_request}/events")
        switches = [(e.created_at, _SWITCHES[e.event]) for e in events if e.event in _SWITCHES]
        return Drafts(pull.draft, switches)
