import subprocess
import sys

import pytest

from explorer import ExplorerError, providers
from explorer.providers import registry
from tests.providers.examples import at
from tests.providers.sync import servers

TOY = """
from datetime import datetime

from explorer.formats.batches import BuildRows, in_batches
from explorer.providers.source import BuildSource, ListedBuild
from explorer.providers.registry import Provider, RestService


def rows_of(run):
    created_at = datetime.fromisoformat(run["toy_time"]).replace(tzinfo=None)
    build = {"pipeline": "toy", "build": run["number"], "created_at": created_at}
    job = {"step": "Unit", "state": "passed", "duration_seconds": run["jobs"][0]}
    return BuildRows(build, [job])


class SavedRuns:
    NAME = "Toy runs (JSON)"

    def recognises(self, file):
        return "toy_time" in file.keys

    def read(self, files, defaults):
        return in_batches(rows_of(run) for file in files for run in file.documents())


class Runs(BuildSource):
    def created(self, low, high):
        builds = [rows_of(run) for run in self.client.get("").value]
        times = [build.row["created_at"] for build in builds]
        yield [ListedBuild(b.row["build"], t, t, "", False, b) for b, t in zip(builds, times)]

    def changed(self, bookmark, low):
        return self.created(low, None)

    def fetch(self, listed, known_until):
        return listed.reply


SERVICE = RestService(
    name="Toy CI",
    holds="box",
    target="BOX",
    target_pattern="[a-z]+",
    url="http://127.0.0.1",
    url_variable="TOY_URL",
    api_path="/api",
    token_variables=("TOY_TOKEN",),
    token_header=("Toy-Token", ""),
    needs_token=True,
    permission="read access",
    source="explorer.providers.toy:Runs",
)
SAVED = SavedRuns()
PROVIDER = Provider(name="toy", service=SERVICE, format="explorer.providers.toy:SAVED")
"""
# Buildkite's reader would take these too, by their keys "number" and "jobs".
RUNS = [
    {"number": "2", "toy_time": at(600), "jobs": [45]},
    {"number": "1", "toy_time": at(0), "jobs": [30]},
]


@pytest.fixture
def toy(write, monkeypatch):
    """A provider that is one folder and one line, with a server of its own."""
    folder = write("more/toy/__init__.py", TOY).parent
    monkeypatch.setattr(providers, "__path__", [*providers.__path__, str(folder.parent)])
    monkeypatch.setattr(registry, "FOLDERS", [*registry.FOLDERS, "toy"])
    server = servers.Server()
    server.files["/api/box"] = RUNS
    monkeypatch.setenv("TOY_URL", server.url)
    monkeypatch.setenv("TOY_TOKEN", servers.TOKEN)
    yield server
    server.close()
    sys.modules.pop("explorer.providers.toy", None)


def stored(ci):
    return ci.sql("SELECT build, step, duration_seconds FROM jobs ORDER BY 1").frame().rows()


def test_a_new_provider_syncs_from_the_command_line(toy, cli, ci):
    assert "from box on Toy CI" in cli("sync", "toy", "box", "--json").json["headline"]
    assert stored(ci) == [("1", "Unit", 30), ("2", "Unit", 45)]
    assert toy.requests[0].headers["toy-token"] == servers.TOKEN
    assert "Nothing has changed" in cli("sync", "toy", "box", "--json").json["headline"]


def test_a_new_providers_files_are_imported(toy, ci, write):
    ci.add(write("run.json", RUNS[0]))
    assert stored(ci) == [("2", "Unit", 45)]


def test_mistakes_are_told_in_a_new_providers_own_words(toy, ci, monkeypatch):
    with pytest.raises(ExplorerError, match="Name the Toy CI box as BOX"):
        ci.sync("toy", "a/b")
    with pytest.raises(ExplorerError, match=r"--junit is for buildkite, .*, not toy"):
        ci.sync("toy", "box", junit=True)
    monkeypatch.delenv("TOY_TOKEN")
    with pytest.raises(ExplorerError, match=r"Toy CI needs a token\. Set TOY_TOKEN"):
        ci.sync("toy", "box")
    assert not toy.requests


def test_each_library_is_loaded_only_by_what_needs_it():
    code = """
import sys
from explorer.providers import registry
registry.services()
assert not {"httpx", "pydantic", "polars", "duckdb", "yaml"} & set(sys.modules)
registry.formats()
import explorer.providers.readers
assert "pydantic" not in sys.modules
import explorer.questions.definitions, explorer.questions.shards
registry.dialects()
assert "httpx" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)
