import os
from types import SimpleNamespace

import pytest

from explorer.providers import client
from explorer.providers.registry import services
from explorer.providers.sync_run import SyncRun
from explorer.questions.workspace import Workspace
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
def unwritten():
    """The batches that `one_write` is holding back."""
    return []


@pytest.fixture
def one_write(ci, unwritten, monkeypatch):
    """For a test of what is fetched: syncs are written together, and only once `stored` asks."""
    saved = {}

    def hold(batches):
        [batch] = batches
        unwritten.append(batch)
        saved.update(batch.settings)
        frames = {kind: getattr(batch, kind) for kind in ("builds", "jobs", "tests")}
        counts = {kind: 0 if f is None else len(f.lazy().collect()) for kind, f in frames.items()}
        return SimpleNamespace(**counts, pipelines=(), warnings=())

    monkeypatch.setattr(ci._space, "add", hold)
    monkeypatch.setattr(
        SyncRun, "settings", lambda _, *names: {n: saved[n] for n in names if n in saved}
    )


@pytest.fixture
def stored(ci, unwritten):
    """The store's builds, finished jobs and machine seconds."""
    query = "SELECT count(DISTINCT build), count(duration_seconds), sum(duration_seconds) FROM jobs"

    def stored():
        if unwritten:
            Workspace.add(ci._space, unwritten)
            unwritten.clear()
        return select(ci, query).row(0)

    return stored
