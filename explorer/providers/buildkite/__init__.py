"""Buildkite."""

from typing import TYPE_CHECKING

from explorer.formats.files import Format
from explorer.providers.provider import CommentRequest, Posted, Provider, RestService
from explorer.providers.sync_run import SyncRun

if TYPE_CHECKING:
    from explorer.definitions.dialect import Dialect


def _sync(run: SyncRun) -> None:
    from explorer.providers.buildkite.sync import BuildkiteBuilds
    from explorer.providers.rest_sync import sync_builds

    sync_builds(SERVICE, BuildkiteBuilds, run)


def _comment(request: CommentRequest) -> Posted:
    from explorer.providers.buildkite.comments import post

    return post(SERVICE, request)


def _formats() -> list[Format]:
    from explorer.providers.buildkite import replies

    return [replies]


def _dialects() -> list["Dialect"]:
    from explorer.providers.buildkite.dialect import DIALECT

    return [DIALECT]


SERVICE = RestService(
    name="Buildkite",
    holds="pipeline",
    target="ORG/PIPELINE",
    options=("junit", "logs", "max_builds"),
    url="https://api.buildkite.com/v2",
    url_variable="BUILDKITE_API_URL",
    api_path="/v2",
    token_variables=("BUILDKITE_API_TOKEN", "BUILDKITE_API_ACCESS_TOKEN", "BUILDKITE_TOKEN"),
    needs_token=True,
    permission="the scope read_builds (and read_artifacts for --junit, read_build_logs for --logs)",
    sync=_sync,
)
PROVIDER = Provider(
    name="buildkite",
    service=SERVICE,
    comment=_comment,
    formats=_formats,
    dialects=_dialects,
    reads_last=True,
)
