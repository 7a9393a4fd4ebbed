"""Buildkite."""

from explorer.providers.registry import Provider, RestService

SERVICE = RestService(
    name="Buildkite",
    holds="pipeline",
    target="ORG/PIPELINE",
    site="buildkite.com",
    options=("junit", "logs", "max_builds"),
    url="https://api.buildkite.com/v2",
    url_variable="BUILDKITE_API_URL",
    api_path="/v2",
    target_path=lambda target: "/organizations/{}/pipelines/{}".format(*target.split("/")),
    token_variables=("BUILDKITE_API_TOKEN", "BUILDKITE_API_ACCESS_TOKEN", "BUILDKITE_TOKEN"),
    needs_token=True,
    permission="the scope read_builds (and read_artifacts for --junit, read_build_logs for --logs)",
    source="explorer.providers.buildkite.sync:BuildkiteBuilds",
)
PROVIDER = Provider(
    name="buildkite",
    service=SERVICE,
    comment="explorer.providers.buildkite.comments:post",
    format="explorer.providers.buildkite.replies",
    dialect="explorer.providers.buildkite.dialect:DIALECT",
    reads_last=True,
)
