"""One comment that is kept up to date, on a service that can only list, create and edit them."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Literal

from pydantic import AliasChoices, Field

from explorer.core.errors import ExplorerError
from explorer.formats.json_fields import JsonObject
from explorer.providers.access import Access
from explorer.providers.client import Client, MissingError, UnavailableError
from explorer.providers.rate_limiter import RateLimiter
from explorer.providers.registry import RestService
from explorer.providers.replies import RequiredText, Text

MAX_WAIT_SECONDS = 120  # for a rate limit, while a pull request's check waits too
POST_TRIES = 3
LOOKS = 3  # for a comment whose reply was lost, each after a longer pause
CUT_NOTICE = "_The rest was cut, to keep within the size limit._"

_NOT_DONE = (500, 502, 503)  # unlike a timeout, after which the service may still be at work
_FENCE = re.compile(r" {0,3}(`{3,}|~{3,})")


@dataclass(frozen=True, kw_only=True)
class CommentRequest:
    target: str
    body: str  # Markdown
    key: str  # each key has one comment
    api_url: str | None
    pull_request: int | None  # by default, that of the CI job that this runs in
    build: int | None
    card: bytes | None  # a PNG
    author: str | None  # who the token posts as, where the service will not say
    update_only: bool


@dataclass(frozen=True)
class Posted:
    action: Literal["created", "updated", "summary", "skipped"]
    url: str | None = None
    warnings: tuple[str, ...] = ()


class User(JsonObject):
    login: Text = Field(default=None, validation_alias=AliasChoices("login", "username"))


class Comment(JsonObject):
    """GitHub's comment, or GitLab's note."""

    id: RequiredText
    body: Text = None
    html_url: Text = None
    system: bool = False
    author: User = Field(User(), validation_alias=AliasChoices("user", "author"))


class _WebPage(JsonObject):
    web_url: Text = None


@dataclass(frozen=True)
class Thread:
    """The comments of one pull request."""

    client: Client
    path: str  # lists them, and takes a new one
    edit: tuple[str, str]  # the method, and the path that an id follows
    author: Callable[[], str | None]  # who the token posts as
    url: Callable[[Comment], str | None]
    max_bytes: int
    oldest_first: Mapping[str, str] = field(default_factory=dict)

    def keep_one(self, request: CommentRequest, body: str) -> tuple[Posted, str | None]:
        """Update this key's comment, or create it. Also gives who wrote it."""
        marker = f"<!-- ci-explorer:{request.key} -->"
        whole = f"{marker}\n\n{body}"
        text = fitted(whole, self.max_bytes)
        warnings = cut_warnings(whole, text)
        if found := self._own(marker):
            method, path = self.edit
            with suppress(MissingError):  # it was deleted meanwhile
                self.client.send(method, f"{path}/{found.id}", json={"body": text})
                return Posted("updated", self.url(found), warnings), found.author.login
        if request.update_only:
            return Posted("skipped"), None
        made = self._create_once(marker, text)
        return Posted("created", self.url(made), warnings), made.author.login

    def _own(self, marker: str) -> Comment | None:
        # Oldest first, a comment that arrives meanwhile moves none to another page.
        for page in self.client.pages(self.path, self.oldest_first):
            for comment in page.items(Comment):
                is_marked = not comment.system and (comment.body or "").startswith(marker)
                if (
                    is_marked
                    and (comment.author.login or "").lower() == (self.author() or "").lower()
                ):
                    return comment
        return None

    def _create_once(self, marker: str, text: str) -> Comment:
        for _ in range(POST_TRIES):
            try:
                made = self.client.send("POST", self.path, tries=1, json={"body": text})
                return made.whole(Comment)
            except UnavailableError as error:
                failure = error
            for look in range(1, LOOKS + 1):
                self.client.back_off(look)
                if found := self._own(marker):
                    return found
            if failure.status not in _NOT_DONE:
                raise ExplorerError(
                    f"{failure} The comment may still appear, so it was not posted again. "
                    "It is safe to run this again."
                )
        raise failure


def number_of(request: CommentRequest, noun: str, of_job: Callable[[], int | None]) -> int:
    """The pull request that the user named, or else that of the CI job that this runs in."""
    if request.build:
        raise ExplorerError(f"--build is for buildkite. Name the {noun} with --pr.")
    if not (number := request.pull_request or of_job()):
        raise ExplorerError(f"Name the {noun} with --pr. This is no run of one.")
    return number


@contextmanager
def writing_client(
    service: RestService, request: CommentRequest, permission: str
) -> Iterator[Client]:
    writing = replace(service, permission=permission, needs_token=True, verb="write")
    access = Access(writing, request.target, request.api_url)
    limiter = RateLimiter(access, 1, MAX_WAIT_SECONDS)
    with closing(Client(access, limiter)) as client:
        yield client


@contextmanager
def unless_missing(client: Client, what: str) -> Iterator[None]:
    """A 404 within it means that there is no such pull request or build."""
    try:
        yield
    except MissingError:
        target = client.access.target
        raise ExplorerError(f"{target} has no {what} that the token may see.") from None


def web_url(client: Client, path: str) -> str | None:
    with suppress(ExplorerError):  # the comment is there all the same
        return client.get(path).whole(_WebPage).web_url
    return None


def fitted(text: str, max_bytes: int) -> str:
    """Markdown cut to a size, with no code block or folded part left open."""
    if len(text.encode()) <= max_bytes:
        return text
    closing_tag = "\n\n</details>"
    room = max_bytes - len(CUT_NOTICE) - 3
    kept: list[str] = []
    folds = 0
    for block in _blocks(text):
        depth = folds
        if not _FENCE.match(block):
            depth = max(0, folds + block.count("<details") - block.count("</details>"))
        size = len(block.encode())
        if size + depth * len(closing_tag) > room:
            if size > max_bytes // 2:  # one huge line or code block: some of it beats none
                kept.append(_start_of(block, room - depth * len(closing_tag)))
            break
        kept.append(block)
        room, folds = room - size, depth
    return f"{''.join(kept).rstrip()}{closing_tag * folds}\n\n{CUT_NOTICE}\n"


def _start_of(block: str, max_bytes: int) -> str:
    fence = _FENCE.match(block)
    end = f"\n{fence[1]}" if fence else ""
    size = max_bytes - len(end)
    return block.encode()[:size].decode(errors="ignore") + end if size > len(end) else ""


def cut_warnings(whole: str, posted: str) -> tuple[str, ...]:
    if posted == whole:
        return ()
    return (f"The text has {len(whole):,} characters, and was cut to {len(posted):,} to fit.",)


def without_mermaid(text: str) -> str:
    """For a page that has the card, or that would show a chart's source."""
    return "".join(block for block in _blocks(text) if not block.startswith("```mermaid"))


def without_quick_actions(text: str) -> str:
    """GitLab obeys a line such as `/merge` in a note, with the token's rights."""
    return "".join(re.sub(r"^([ \t]*)/(?=\w)", r"\1\\/", block) for block in _blocks(text))


def _blocks(text: str) -> Iterator[str]:
    """Each line, but a fenced code block whole."""
    fence, held = "", []
    for line in text.splitlines(keepends=True):
        held.append(line)
        if not fence:
            fence = found[1] if (found := _FENCE.match(line)) else ""
        elif line.strip().startswith(fence) and not line.strip().strip(fence[0]):
            fence = ""
        if not fence:
            yield "".join(held)
            held = []
    if held:
        yield "".join(held)
