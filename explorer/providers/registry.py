"""Every provider. A new one is a folder beside this file, and its name in `FOLDERS`.

A folder's description is read at start-up, so it imports nothing heavy. Its code is behind
`deferred` and `imported`, which import it when they are called.
"""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from explorer.definitions.dialect import Dialect
    from explorer.formats.files import File, Format
    from explorer.providers.sync_run import SyncRun

FOLDERS = ["buildkite", "github", "gitlab", "clickhouse", "vllm"]

# A part of a target such as OWNER/REPO. Dots alone would lead out of the API's path.
TARGET_PART = r"\.*[\w-][\w.-]*"


def deferred(function: str) -> Callable[..., Any]:
    """The function that is named as `module:name`."""
    return lambda *arguments: resolve_name(function)(*arguments)


def imported(*names: str) -> Callable[[], list[Any]]:
    """Gives the modules or objects that are named."""
    return lambda: [resolve_name(name) for name in names]


@dataclass(frozen=True, kw_only=True)
class Service:
    """Where history can be synced from."""

    name: str  # as its makers write it
    holds: str  # its word for what is synced, such as "repository"
    target: str  # how to write one, such as OWNER/REPO
    token_variables: tuple[str, ...]  # the first that is set is used
    url_variable: str
    site: str | None = None  # the host of its web pages and git remotes
    page_pattern: str = r"[^/]+/[^/]+"  # the target, at the start of a page's path
    options: tuple[str, ...] = ()  # those options of `sync` that it takes, and not all do
    in_app: bool = True  # whether a visitor of the app may start a sync
    sync: Callable[["SyncRun"], None]

    def token_variable(self) -> str | None:
        """The variable that holds a token now."""
        return next((v for v in self.token_variables if os.environ.get(v, "").strip()), None)


@dataclass(frozen=True, kw_only=True)
class RestService(Service):
    """A service with a REST API, which the shared HTTP client can talk to."""

    url: str
    api_path: str  # on a self-hosted instance
    job_url_variable: str = ""  # where the API is, as the service tells its own jobs
    prefers_bare_url: bool = False  # try an address without `api_path` before adding it
    target_pattern: str = f"{TARGET_PART}/{TARGET_PART}"
    target_path: Callable[[str], str] = "/{}".format  # where the API has a target
    permission: str  # what a token needs, for messages
    verb: str = "read"  # what that permission allows
    needs_token: bool = False  # even for public projects
    token_header: tuple[str, str] = ("Authorization", "Bearer ")
    headers: Mapping[str, str] = field(default_factory=dict)
    per_minute: float = math.inf  # a limit of the public service that no header tells of
    limit_wait_seconds: float = 0  # after a limit that names no wait; 0 is the usual back-off


@dataclass(frozen=True, eq=False)
class SavedReplies:
    """A format of JSON that is known by its keys, without importing its reader."""

    NAME: str
    read: Callable[..., Any]
    key_sets: Sequence[str]  # each has keys, with spaces between, that together give it away

    def recognises(self, file: "File") -> bool:
        return any(file.mentions(*keys.split()) for keys in self.key_sets)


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


@dataclass(frozen=True, kw_only=True)
class Provider:
    name: str  # on the command line
    service: Service | None = None
    formats: Callable[[], Sequence["Format"]] = tuple  # the files that `import` reads
    comment: Callable[[CommentRequest], Posted] | None = None
    reads_last: bool = False  # its files have few keys of their own, so others are asked first
    dialects: Callable[[], Sequence["Dialect"]] = tuple  # its ways to define a pipeline


def providers() -> list[Provider]:
    """The `PROVIDER` in each folder's __init__.py."""
    return [import_module(f"explorer.providers.{folder}").PROVIDER for folder in FOLDERS]


def services() -> dict[str, Service]:
    """Those that can be synced from, by their names on the command line."""
    return {provider.name: provider.service for provider in providers() if provider.service}


def formats() -> list["Format"]:
    """The first that recognises a file reads it."""
    return [reader for provider in _in_reading_order() for reader in provider.formats()]


def dialects() -> list["Dialect"]:
    """The first that recognises a definition reads it."""
    return [dialect for provider in _in_reading_order() for dialect in provider.dialects()]


def _in_reading_order() -> list[Provider]:
    return sorted(providers(), key=lambda provider: provider.reads_last)
