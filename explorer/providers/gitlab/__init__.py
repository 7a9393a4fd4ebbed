"""GitLab CI."""

from explorer.formats.files import Format
from explorer.providers.provider import TARGET_PART, CommentRequest, Posted, Provider, RestService
from explorer.providers.sync_run import SyncRun


def _sync(run: SyncRun) -> None:
    from explorer.providers.gitlab.sync import GitLabPipelines
    from explorer.providers.rest_sync import sync_builds

    sync_builds(SERVICE, GitLabPipelines, run)


def _comment(request: CommentRequest) -> Posted:
    from explorer.providers.gitlab.comments import post

    return post(SERVICE, request)


def _formats() -> list[Format]:
    from explorer.providers.gitlab import replies

    return [replies]


SERVICE = RestService(
    name="GitLab",
    holds="project",
    target="GROUP/PROJECT",
    target_pattern=rf"{TARGET_PART}(/{TARGET_PART})+|\d+",  # in subgroups, or by its id
    options=("junit", "logs", "max_builds"),
    url="https://gitlab.com/api/v4",
    url_variable="GITLAB_API_URL",
    api_path="/api/v4",
    token_variables=("GITLAB_TOKEN", "GITLAB_PRIVATE_TOKEN", "GITLAB_ACCESS_TOKEN"),
    permission="the read_api scope",
    token_header=("PRIVATE-TOKEN", ""),
    sync=_sync,
)
PROVIDER = Provider(name="gitlab", service=SERVICE, comment=_comment, formats=_formats)
