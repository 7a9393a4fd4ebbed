"""GitHub Actions."""

from explorer.providers.registry import Provider, RestService, SavedReplies

SERVICE = RestService(
    name="GitHub",
    holds="repository",
    target="OWNER/REPO",
    site="github.com",
    options=("junit", "max_builds"),
    url="https://api.github.com",
    url_variable="GITHUB_API_URL",
    api_path="/api/v3",
    target_path="/repos/{}".format,
    prefers_bare_url=True,
    token_variables=("GITHUB_TOKEN", "GH_TOKEN"),
    permission="read access to Actions",
    headers={"Accept": "application/vnd.github+json"},
    per_minute=900,
    limit_wait_seconds=60,
    source="explorer.providers.github.sync:GitHubRuns",
)
REPLIES = SavedReplies(
    "GitHub Actions runs and jobs (JSON, from the API or `gh run view`)",
    "explorer.providers.github.saved:read",
    key_sets=[
        *("run_id conclusion", "run_id completed_at", "total_count jobs", "workflow_runs"),
        *("workflow_id conclusion", "run_number conclusion", "run_attempt conclusion"),
        # gh's. What `gh run list` prints has no jobs, and is not taken.
        *("jobs databaseId", "jobs workflowName", "jobs displayTitle", "jobs headBranch"),
        *("jobs completedAt", "completedAt startedAt conclusion"),
    ],
)
PROVIDER = Provider(
    name="github",
    service=SERVICE,
    comment="explorer.providers.github.comments:post",
    format="explorer.providers.github:REPLIES",
    dialect="explorer.providers.github.workflows.dialect:DIALECT",
)
