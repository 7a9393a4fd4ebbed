import csv
import json
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import streamlit as st
from streamlit.testing.v1 import AppTest

import explorer
from explorer.cli import main

ROOT = Path(__file__).parent.parent


@pytest.fixture(autouse=True)
def _own_store(monkeypatch, tmp_path):
    """No test sees a developer's own store, or another test's."""
    monkeypatch.setenv("CI_EXPLORER_STORE", str(tmp_path / "store.duckdb"))


@pytest.fixture(scope="session")
def shared():
    """Real public data with known answers, kept beside the checkout."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data in ../shared/data is not here")
    return folder


@pytest.fixture(scope="session")
def vllm_store(shared, tmp_path_factory):
    """All of vLLM's builds and jobs. Shared between tests: do not write to it."""
    path = tmp_path_factory.mktemp("vllm") / "vllm.duckdb"
    explorer.open(path).add(shared / "vllm/builds", shared / "vllm/jobs.csv")
    return path


@pytest.fixture(scope="session")
def vllm(vllm_store):
    return explorer.open(vllm_store)


@pytest.fixture(scope="session")
def demo():
    """Shared between tests: do not write to it."""
    return explorer.demo()


@pytest.fixture(scope="session")
def demo_store(demo):
    return demo._space.store.path


@pytest.fixture
def ci():
    """An empty store: the one that `cli` and `app` use too."""
    return explorer.open()


@pytest.fixture
def write(tmp_path):
    """write(name, content) saves text, bytes, JSON, or a list of dicts as CSV; gives the path."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str | bytes):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        elif path.suffix == ".csv":
            with path.open("w", newline="", encoding="utf-8") as file:
                table = csv.DictWriter(file, list({key: 0 for row in content for key in row}))
                table.writeheader()
                table.writerows(content)
        else:
            path.write_text(json.dumps(content))
        return path

    return write


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(monkeypatch, capsys):
    """cli("summary", "--json") runs the command line in this process."""

    def run(*args):
        monkeypatch.setattr(sys, "argv", ["ci-explorer", *map(str, args)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return Ran(stopped.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def app(monkeypatch):
    """app("spend", store, by="queue") opens a page headless, as if from a link with that state."""

    def open_page(page, store=None, *, flags=(), **state):
        monkeypatch.setattr(sys, "argv", ["app.py", *[f"--store={store}"] * bool(store), *flags])
        opened = AppTest.from_file(str(ROOT / "app.py"), default_timeout=120)
        opened.switch_page(f"explorer/ui/views/{page}.py")
        opened.query_params.update(state)
        opened.run()
        assert not opened.exception
        return opened

    yield open_page
    st.cache_resource.clear()
