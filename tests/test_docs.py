"""The manual names everything that is promised, its links work, and its examples are true."""

import dataclasses
import inspect
import re
from pathlib import Path

import nbformat
import pytest
import typer
from nbclient import NotebookClient

import explorer
from docs.refresh import API, PAGES, ROOT, example_folder, refreshed, with_methods, with_tables
from explorer.cli import app

REFERENCE = ROOT / "docs/reference"
ROOT_COMMAND = typer.main.get_command(app)
COMMANDS = {name: ROOT_COMMAND.get_command(None, name) for name in ROOT_COMMAND.list_commands(None)}
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def read(page):
    return page.read_text(encoding="utf-8")


def name_of(page):
    return str(page.relative_to(ROOT))


def blocks(page, language):
    return [code for kind, code in FENCED.findall(read(page)) if kind == language]


def links(page):
    """Each link within the project, as the file that it names and its anchor."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", FENCED.sub("", read(page)))
    return [((page.parent / (path or page.name)).resolve(), anchor) for path, anchor in found]


def anchors(page):
    """The anchors that GitHub makes of a page's headings."""
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", read(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_has_a_heading_on_a_page_that_gives_its_flags(name):
    overview = read(REFERENCE / "commands.md")
    [page] = [page for page in REFERENCE.glob("*.md") if f"\n## `{name}`\n" in read(page)]
    flags = {
        flag
        for param in COMMANDS[name].params
        for flag in (*param.opts, *param.secondary_opts)
        if flag.startswith("--")
    }
    assert f"`{name}`" in overview
    assert flags - set(re.findall(r"--[\w-]+", overview + read(page))) == set()


def test_every_public_name_is_documented():
    reference = read(REFERENCE / "python-api.md")
    public = [*explorer.__all__]
    fields = {each.name for each in dataclasses.fields(explorer.Result)}  # what a question fills in
    for kind in (explorer.Explorer, explorer.Result):
        methods = {name for name, _ in inspect.getmembers(kind, callable)} - fields
        public += [name for name in methods if not name.startswith("_")]
    assert [name for name in public if not re.search(rf"[`.]{name}\b", reference)] == []


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_and_their_anchors_lead_somewhere(page):
    for target, anchor in links(page):
        assert target.exists()
        if anchor:
            assert anchor in anchors(target)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_tables_of_flags_and_keys_are_todays(page):
    assert with_tables(read(page)) == read(page), "Run python docs/refresh.py"


def test_editors_see_every_question():
    assert with_methods(read(API)) == read(API), "Run python docs/refresh.py"


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    listed = {target for target, _ in links(index)}
    assert set(PAGES) - listed == {index, ROOT / "README.md"}


def test_the_architecture_names_only_files_that_exist():
    text = FENCED.sub("", read(ROOT / "docs/development/architecture.md"))
    paths = [Path(path) for path in re.findall(r"`([a-z_]+/(?:[a-z_/]+(?:/|\.py))?)`", text)]
    assert paths
    for path in paths:
        assert (ROOT / path).exists() or (ROOT / "explorer" / path).exists()


def test_the_architectures_example_is_a_whole_question(demo):
    [example], module = blocks(ROOT / "docs/development/architecture.md", "py"), {}
    exec(example, module)
    result = demo._space.answer(module["slowest"])
    assert result.headline == f'"{result.frame().sort("wall_seconds")["step"][-1]}" takes longest.'
    assert "| Step | Wall time |" in result.markdown()


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "console")], ids=name_of)
@pytest.mark.slow
def test_a_command_prints_what_the_manual_shows(page, demo):
    with example_folder(demo):
        assert refreshed(read(page)) == read(page), "Run python docs/refresh.py"


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=name_of)
@pytest.mark.slow
def test_python_examples_run(page, demo):
    with example_folder(demo):
        exec("\n".join(blocks(page, "python")), {})


@pytest.mark.slow
def test_the_tour_runs_in_a_real_kernel_and_each_result_shows_a_chart_and_a_table(tmp_path):
    tour = nbformat.read(ROOT / "data/tour.ipynb", as_version=4)
    NotebookClient(tour, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in tour.cells for output in cell.get("outputs", ())]
    shown = [text for output in outputs if (text := output.get("data", {}).get("text/markdown"))]
    assert len(shown) >= 8
    assert all("data:image/png" in text and "| --" in text for text in shown)
