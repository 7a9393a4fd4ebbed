"""Every provider. A new one is a folder beside this file, and its name in `FOLDERS`.

A folder's description is read at start-up, so it imports nothing heavy. It names its code as
`module:name`, which is imported when it is needed.
"""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from explorer.definitions.dialect import Dialect
    from explorer.formats.files import File, Format

FOLDERS = ["buildkite", "github", "gitlab", "clickhouse", "vllm"]

# A part of a target such as OWNER/REPO. Dots alone would lead out of the API's path.
TARGET_PART = r"\.*[\w-][\w.-]*"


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
    sync: str  # a function that takes this service and a `SyncRun`

    def token_variable(self) -> str | None:
        """The variable that holds a token now."""
        return next((v for v in self.token_variables if os.environ.get(v, "").strip()), None)


@dataclass(frozen=True, kw_only=True)
class RestService(Service):
    """A service with a REST API, which the shared HTTP client can talk to."""

    sync: str = "explorer.providers.incremental:sync_builds"
    source: str  # its `BuildSource`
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

    def told_urls(self) -> list[str]:
        """Where the environment says that its API is."""
        urls = (os.environ.get(name) for name in (self.url_variable, self.job_url_variable))
        return [url for url in urls if url]


@dataclass(frozen=True, eq=False)
class SavedReplies:
    """A format of JSON that is known by its keys, without importing its reader."""

    NAME: str
    reader: str
    key_sets: Sequence[str]  # each has keys, with spaces between, that together give it away

    def recognises(self, file: "File") -> bool:
        return any(file.mentions(*keys.split()) for keys in self.key_sets)

    def read(self, files: Sequence["File"], defaults: object) -> Any:
        return resolve_name(self.reader)(files, defaults)


@dataclass(frozen=True, kw_only=True)
class Provider:
    name: str  # on the command line
    service: Service | None = None
    format: str = ""  # the `Format` of the files that `import` reads
    dialect: str = ""  # the `Dialect` that its pipelines are defined in
    comment: str = ""  # a function from a `CommentRequest` to what it `Posted`
    reads_last: bool = False  # its files have few keys of their own, so others are asked first


def providers() -> list[Provider]:
    """The `PROVIDER` in each folder's __init__.py."""
    return [import_module(f"explorer.providers.{folder}").PROVIDER for folder in FOLDERS]


def services() -> dict[str, Service]:
    """Those that can be synced from, by their names on the command line."""
    return {provider.name: provider.service for provider in providers() if provider.service}


def formats() -> list["Format"]:
    """The first that recognises a file reads it."""
    return [resolve_name(each.format) for each in _in_reading_order() if each.format]


def dialects() -> list["Dialect"]:
    """The first that recognises a definition reads it."""
    return [resolve_name(each.dialect) for each in _in_reading_order() if each.dialect]


def _in_reading_order() -> list[Provider]:
    return sorted(providers(), key=lambda provider: provider.reads_last)
