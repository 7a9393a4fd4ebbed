import subprocess

import pytest

import explorer
from explorer.definitions.clone import Changes, changes_in
from explorer.providers.reading import nearby


@pytest.fixture
def git(tmp_path):
    def git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        return subprocess.check_output(["git", *identity, *arguments], cwd=tmp_path, text=True)

    git("init", "-qb", "main")
    return git


@pytest.fixture
def commit(git, write):
    def commit(*files):
        for file in files:
            write(file, git("rev-list", "--all", "--count"))
        git("add", ".")
        git("commit", "-qm", "Change")
        return git("rev-parse", "HEAD").strip()

    return commit


def test_a_branch_changes_all_its_own_files_also_once_it_is_merged(git, commit, tmp_path):
    root = commit("a")
    git("checkout", "-qb", "topic")
    first = commit("web/é x.ts")
    git("checkout", "-q", "main")
    direct = commit("docs/a.md")
    git("checkout", "-q", "topic")
    git("merge", "-q", "--no-edit", "main")
    last = commit("b")[:12]
    git("checkout", "-q", "main")
    git("merge", "-q", "--no-edit", "--no-ff", "topic")
    found = changes_in(tmp_path, [root, first, direct, last, "0" * 40, "main", "--all"], "main")
    whole = ("b", "web/é x.ts")
    assert found.by_commit == {first: ("web/é x.ts",), direct: ("docs/a.md",), last: whole}
    assert found.recent == [whole, ("docs/a.md",)]


def test_outside_a_clone_nothing_is_known(tmp_path):
    assert changes_in(tmp_path, ["abcdef1"], None) == Changes()


def test_the_definition_is_found_from_any_subfolder(commit, write, tmp_path, monkeypatch):
    write(".github/workflows/ci.yml", "on: push\njobs: {lint: {runs-on: x}}")
    commit("src/deep/a.py")
    monkeypatch.chdir(tmp_path / "src/deep")
    assert nearby() == ("HEAD", "../..")
    assert [row["key"] for row in explorer.open().steps(".").to_dict()["steps"]] == ["ci/lint"]
    assert explorer.open().diff("HEAD", ".").to_dict()["changed"] == []


def test_diff_whatif_and_apply_take_changed_files_from_the_clone(
    ci, commit, write, tmp_path, monkeypatch
):
    text = "on:\n  push:\njobs: {test: {runs-on: ubuntu-latest}}"
    write(".github/workflows/ci.yml", text)
    commit("README.md")
    job = {"step": "test", "queue": "ubuntu-latest", "duration_seconds": 600, "event": "push"}
    jobs = [
        job | {"build": day, "created_at": f"2026-03-{day:02}", "commit": commit(file)}
        for day, file in enumerate(["docs/a.md", "a.py", "b.py", "c.py"] * 2, start=1)
    ]
    ci.add(write("jobs.csv", jobs), pipeline="ci")
    write(".github/workflows/ci.yml", text.replace("push:", "push: {paths-ignore: [docs/**]}"))
    monkeypatch.chdir(tmp_path / "docs")
    for found in (ci.diff("HEAD", "."), ci.whatif(explorer.Scenario().paths_ignore("docs/**"))):
        assert found.after.cost_per_month_usd == pytest.approx(0.75 * 30 * 0.06)
    write(".github/workflows/ci.yml", text)
    monkeypatch.chdir(tmp_path.parent)
    found = ci.apply(explorer.Scenario().paths_ignore("docs/**"), tmp_path, repository=tmp_path)
    assert found.after.cost_per_month_usd == pytest.approx(0.75 * 30 * 0.06)
