import csv
import gc
import json
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from filelock import FileLock

import explorer
import explorer.synthetic.builds
from explorer.cli import main
from explorer.synthetic.builds import write_demo

ROOT = Path(__file__).parent.parent

# A test is slow if it is marked so, or needs real data, the app, a browser or another program,
# or fills a store of its own. The goldens, which run every command, are not.
SLOW_FIXTURES = {"shared", "app", "browser", "project", "engine"}


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: left out of `make quick`")
    gc.set_threshold(200_000)  # as the command line does


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        fixtures = set(item.fixturenames)
        if fixtures & SLOW_FIXTURES or ("ci" in fixtures and "filled_once" not in fixtures):
            item.add_marker("slow")


@pytest.fixture(autouse=True)
def _own_store(monkeypatch, tmp_path):
    """No test sees a developer's own store, or another test's."""
    monkeypatch.setenv("CI_EXPLORER_STORE", str(tmp_path / "store.duckdb"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path.parent / "cache"))


@pytest.fixture(scope="session")
def shared():
    """Real public data with known answers, kept beside the checkout."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data in ../shared/data is not here")
    return folder


@pytest.fixture(scope="session")
def built_once(tmp_path_factory):
    """built_once(name, fill) gives a store that `fill(path)` makes once for all workers."""
    folder = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        folder = folder.parent

    def build(name, fill):
        path = folder / f"{name}.duckdb"
        with FileLock(folder / f"{name}.building"):
            if not path.exists():
                fill(path)
        return path

    return build


# The stores below are shared between tests and workers: write only to a copy.


@pytest.fixture(scope="session")
def vllm_store(shared, built_once):
    """All of vLLM's builds and jobs."""
    files = shared / "vllm/builds", shared / "vllm/jobs.csv"
    return built_once("vllm", lambda path: explorer.open(path).add(*files))


@pytest.fixture(scope="session")
def vllm(vllm_store):
    return explorer.open(vllm_store)


@pytest.fixture(scope="session")
def bitcoin_store(shared, built_once):
    """Bitcoin Core's jobs on GitHub Actions."""
    jobs = shared / "bitcoin/jobs.csv.gz"
    return built_once("bitcoin", lambda path: explorer.open(path).add(jobs))


@pytest.fixture(scope="session")
def bitcoin(shared, bitcoin_store):
    return explorer.open(bitcoin_store, prices=shared / "bitcoin/prices.toml")


@pytest.fixture(scope="session")
def demo_store(built_once):
    return built_once("demo", write_demo)


@pytest.fixture(scope="session", autouse=True)
def _demo_is_generated_once(built_once):
    """`explorer.demo()` and `--demo` get a copy of one generated store."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            explorer.synthetic.builds,
            "write_demo",
            lambda path: shutil.copy(built_once("demo", write_demo), path),
        )
        yield


@pytest.fixture(scope="session")
def demo():
    return explorer.demo()


@pytest.fixture
def ci():
    """An empty store: the one that `cli` and `app` use too."""
    return explorer.open()


@pytest.fixture
def filled_once(ci, built_once, tmp_path):
    """filled_once(name, fill) gives `ci` as `fill(ci)` leaves it, though only one test runs that.

    An import takes a quarter of a second, however small. `name` is unique in the suite.
    """

    def copy(name, fill):
        store = built_once(name, lambda path: fill(explorer.open(path)))
        shutil.copy(store, tmp_path / "store.duckdb")
        return ci

    return copy


@pytest.fixture(scope="session")
def read_only(built_once, tmp_path_factory):
    """read_only(name, *tables) opens a store that has imported each list of dicts in turn.

    Tests that only read share it, and what it has learned. `name` is unique in the suite.
    """

    def opened(name, *tables):
        def fill(store):
            for rows in tables:
                path = tmp_path_factory.mktemp("table") / "table.csv"
                _write_csv(path, rows)
                explorer.open(store).add(path)

        return explorer.open(built_once(name, fill))

    return opened


def _write_csv(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.DictWriter(file, list({key: 0 for row in rows for key in row}))
        table.writeheader()
        table.writerows(rows)


@pytest.fixture
def write(tmp_path):
    """write(name, content) saves text, bytes, JSON, or a list of dicts as CSV; gives the path."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str | bytes):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        elif path.suffix == ".csv":
            _write_csv(path, content)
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
    from streamlit.testing.v1 import AppTest  # slow to import, and few tests need it

    from explorer.ui.stores import _demo, notices

    # Each new page would search all installed packages for components, of which the app has none.
    scan = "streamlit.components.v2.manifest_scanner.scan_component_manifests"
    monkeypatch.setattr(scan, list)

    def open_page(page, store=None, *, flags=(), **state):
        if store:
            flags = [f"--store={store}", *flags]
        monkeypatch.setattr(sys, "argv", ["app.py", *flags])
        opened = AppTest.from_file(str(ROOT / "app.py"), default_timeout=120)
        opened.switch_page(f"explorer/ui/views/{page}.py")
        opened.query_params.update(state)
        opened.run()
        assert not opened.exception
        return opened

    yield open_page
    # The app keeps what it learned of each store, as it does between visitors. The demo alone has
    # no path of its own, so one test's writes would reach the next.
    _demo.clear()
    notices.flush()
