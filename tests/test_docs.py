"""The manual names everything that is promised, and its examples run."""

import inspect
import re
import shlex
import shutil
from pathlib import Path

import nbformat
import pytest
import typer
from nbclient import NotebookClient

import explorer
from explorer.cli import app
from explorer.questions.workspace import Workspace

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = "\n".join(page.read_text() for page in PAGES)
COMMANDS = typer.main.get_command(app).commands


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_and_flag_is_documented(name):
    assert f"`{name}" in (ROOT / "docs/cli.md").read_text()
    flags = [flag for param in COMMANDS[name].params for flag in param.opts if flag[:2] == "--"]
    assert [flag for flag in flags if flag not in MANUAL] == []


def test_every_public_name_is_documented():
    reference = (ROOT / "docs/python-api.md").read_text()
    public = [*explorer.__all__]
    for kind in (explorer.Explorer, explorer.Result):
        public += [name for name, _ in inspect.getmembers(kind) if not name.startswith("_")]
    assert [name for name in public if not re.search(rf"[`.]{name}\b", reference)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "(?:console|python)")], ids=lambda page: page.name
)
def test_examples_run(page, cli, demo_store, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    demo = Workspace(Path(shutil.copy(demo_store, tmp_path)))
    monkeypatch.setattr(Workspace, "demo", lambda *_: demo)  # generated once, not for each line
    for block in blocks(page, "console"):
        for line in re.findall(r"^\$ ci-explorer (.*--demo.*)", block.replace("\\\n", ""), re.M):
            ran = cli(*shlex.split(line, comments=True))
            assert (ran.code, bool(ran.out)) == (0, True), f"{line}: {ran.err}"
    namespace = {}
    for block in blocks(page, "python"):
        exec(block, namespace)


def test_the_tour_runs_in_a_real_kernel_and_each_result_shows_a_chart_and_a_table(tmp_path):
    tour = nbformat.read(ROOT / "data/tour.ipynb", as_version=4)
    NotebookClient(tour, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in tour.cells for output in cell.get("outputs", ())]
    shown = [text for output in outputs if (text := output.get("data", {}).get("text/markdown"))]
    assert len(shown) >= 8
    assert all("data:image/png" in text and "| --" in text for text in shown)
