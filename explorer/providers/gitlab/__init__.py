"""GitLab CI."""

from explorer.providers.registry import TARGET_PART, Provider, RestService, SavedReplies

SERVICE = RestService(
    name="GitLab",
    holds="project",
    target="GROUP/PROJECT",
    target_pattern=rf"{TARGET_PART}(/{TARGET_PART})+|\d+",  # in subgroups, or by its id
    site="gitlab.com",
    page_pattern=r".+?(?=/-/|$)",
    options=("junit", "logs", "max_builds"),
    url="https://gitlab.com/api/v4",
    url_variable="GITLAB_API_URL",
    job_url_variable="CI_API_V4_URL",
    api_path="/api/v4",
    target_path=lambda target: "/projects/" + target.replace("/", "%2F"),
    token_variables=("GITLAB_TOKEN", "GITLAB_PRIVATE_TOKEN", "GITLAB_ACCESS_TOKEN"),
    permission="the read_api scope",
    token_header=("PRIVATE-TOKEN", ""),
    source="explorer.providers.gitlab.sync:GitLabPipelines",
)
REPLIES = SavedReplies(
    "GitLab pipelines and jobs (JSON)",
    "explorer.providers.gitlab.replies:read",
    key_sets=["id stage status name", "id allow_failure status", "id sha ref status"],
)
PROVIDER = Provider(
    name="gitlab",
    service=SERVICE,
    comment="explorer.providers.gitlab.comments:post",
    format="explorer.providers.gitlab:REPLIES",
)
