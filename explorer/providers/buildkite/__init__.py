"""Buildkite."""

from explorer.formats.files import Format
from explorer.providers.provider import Provider, RestService
from explorer.providers.sync_run import SyncRun


def _sync(run: SyncRun) -> None:
    from explorer.providers.buildkite.sync import BuildkiteBuilds
    from explorer.providers.rest_sync import sync_builds

    sync_builds(SERVICE, BuildkiteBuilds, run)


def _formats() -> list[Format]:
    from explorer.providers.buildkite import replies

    return [replies]


SERVICE = RestService(
    name="Buildkite",
    holds="pipeline",
    target="ORG/PIPELINE",
    options=("junit", "logs"),
    url="https://api.buildkite.com/v2",
    url_variable="BUILDKITE_API_URL",
    api_path="/v2",
    token_variables=("BUILDKITE_API_TOKEN", "BUILDKITE_API_ACCESS_TOKEN", "BUILDKITE_TOKEN"),
    needs_token=True,
    permission="the scope read_builds (and read_artifacts for --junit, read_build_logs for --logs)",
    sync=_sync,
)
PROVIDER = Provider(name="buildkite", service=SERVICE, formats=_formats, reads_last=True)
