import os

import pytest

from explorer.providers import client
from explorer.providers.registry import services
from tests.providers.sync import servers
from tests.stores import select


@pytest.fixture(autouse=True)
def _own_tokens(monkeypatch):
    """No test sees a developer's tokens, or waits long between tries."""
    for variable in list(os.environ):  # of the CI job that these tests may run in
        if variable.startswith(("GITHUB_", "BUILDKITE_", "CI_MERGE_REQUEST_", "CI_API_")):
            monkeypatch.delenv(variable)
    for service in services().values():
        for variable in (*service.token_variables, service.url_variable):
            monkeypatch.delenv(variable, raising=False)
        monkeypatch.setenv(service.token_variables[0], servers.TOKEN)
    monkeypatch.setattr(client, "BACK_OFF_SECONDS", 0.002)


@pytest.fixture
def start():
    """start(servers.GitHub) runs a server until the test ends."""
    running = []

    def start(kind):
        running.append(kind())
        return running[-1]

    yield start
    for server in running:
        server.close()


@pytest.fixture(params=[servers.Buildkite, servers.GitHub, servers.GitLab])
def server(request, start):
    return start(request.param)


@pytest.fixture
def github(start):
    return start(servers.GitHub)


@pytest.fixture
def sync(ci):
    """sync(server) gives the JSON of a sync into `ci`."""

    def sync(server, target="acme/app", **options):
        options = {"progress": False, **options}
        return ci.sync(server.service, target, api_url=server.url, **options).to_dict()

    return sync


@pytest.fixture
def stored(ci):
    """The store's builds, finished jobs and machine seconds."""
    query = "SELECT count(DISTINCT build), count(duration_seconds), sum(duration_seconds) FROM jobs"
    return lambda: select(ci, query).row(0)
