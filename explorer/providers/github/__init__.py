"""GitHub Actions."""

from typing import TYPE_CHECKING

from explorer.formats.files import Format
from explorer.providers.provider import CommentRequest, Posted, Provider, RestService
from explorer.providers.sync_run import SyncRun

if TYPE_CHECKING:
    from explorer.definitions.dialect import Dialect


def _sync(run: SyncRun) -> None:
    from explorer.providers.github.sync import GitHubRuns
    from explorer.providers.rest_sync import sync_builds

    sync_builds(SERVICE, GitHubRuns, run)


def _comment(request: CommentRequest) -> Posted:
    from explorer.providers.github.comments import post

    return post(SERVICE, request)


def _formats() -> list[Format]:
    from explorer.providers.github import replies

    return [replies]


def _dialects() -> list["Dialect"]:
    from explorer.providers.github.workflows.dialect import DIALECT

    return [DIALECT]


SERVICE = RestService(
    name="GitHub",
    holds="repository",
    target="OWNER/REPO",
    options=("junit", "max_builds"),
    url="https://api.github.com",
    url_variable="GITHUB_API_URL",
    api_path="/api/v3",
    prefers_bare_url=True,
    token_variables=("GITHUB_TOKEN", "GH_TOKEN"),
    permission="read access to Actions",
    headers={"Accept": "application/vnd.github+json"},
    per_minute=900,
    limit_wait_seconds=60,
    sync=_sync,
)
PROVIDER = Provider(
    name="github", service=SERVICE, comment=_comment, formats=_formats, dialects=_dialects
)
