"""The script of action.yml, run as the runner would, on a local repository and server."""

import io
import json
import os
import re
import subprocess
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

import pytest
import yaml

from explorer.cli.action import DiffLimits, main
from tests.providers.examples import github_job
from tests.providers.sync import servers
from tests.providers.sync.comment_servers import GitHubComments

ROOT = Path(__file__).parents[3]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
[SCRIPT] = [step for step in ACTION["runs"]["steps"] if step.get("id") == "review"]
WORKFLOW = """
name: CI
on: [push, pull_request]
jobs:
  test:
    strategy:
      matrix:
        python: [%s]
    runs-on: ubuntu-latest
    steps:
      - run: pytest tests
"""


class Runner:
    """A repository with one workflow, and a runner for the action."""

    def __init__(self, server, folder):
        self.server, self.folder = server, folder
        self.repository = folder / "acme" / "app"
        (self.repository / ".github" / "workflows").mkdir(parents=True)
        self.git("init", "-q")
        self.commit({".github/workflows/ci.yml": WORKFLOW % '"3.13"'})
        self.git("tag", "base")
        python = folder / "ci-explorer-venv" / "bin" / "python"
        python.parent.mkdir(parents=True)
        python.write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
        python.chmod(0o755)

    def git(self, *arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        subprocess.run(["git", *identity, *arguments], cwd=self.repository, check=True)

    def commit(self, files):
        for path, text in files.items():
            (self.repository / path).write_text(text)
        self.git("add", "-A")
        self.git("commit", "-qm", "change")

    def pull_request(self, files):
        self.git("reset", "-q", "--hard", "base")
        self.commit(files)
        self.git("update-ref", "refs/pull/7/merge", "HEAD")

    def run(self, event=None, *, as_script=False, **given):
        inputs = {name: spec["default"] for name, spec in ACTION["inputs"].items()}
        inputs |= {"token": servers.TOKEN, "since": "2026-01-01"}
        inputs |= {name.replace("_", "-"): value for name, value in given.items()}
        files = {name: self.folder / name for name in ("EVENT_PATH", "OUTPUT", "STEP_SUMMARY")}
        files["EVENT_PATH"].write_text(json.dumps(event or {"pull_request": {"number": 7}}))
        files["OUTPUT"].write_text("")
        env = {
            **os.environ,
            **{f"GITHUB_{name}": str(path) for name, path in files.items()},
            **{
                name: inputs[re.fullmatch(r"\$\{\{ inputs\.(\S+) }}", value)[1]]
                for name, value in SCRIPT["env"].items()
            },
            "PYTHONPATH": str(ROOT),
            "RUNNER_TEMP": str(self.folder),
            "GITHUB_REPOSITORY": "acme/app",
            "GITHUB_SERVER_URL": self.folder.as_uri(),
            "GITHUB_API_URL": self.server.url,
        }
        code, printed = self._script(env) if as_script else self._in_process(env)
        assert "Traceback" not in printed, printed
        assert servers.TOKEN not in printed
        lines = files["OUTPUT"].read_text().splitlines()
        return code, dict(line.split("=", 1) for line in lines)

    def _script(self, env):
        command = ["bash", "-eo", "pipefail", "-c", SCRIPT["run"]]
        done = subprocess.run(command, cwd=self.folder, env=env, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    def _in_process(self, env):
        printed = io.StringIO()
        with (
            mock.patch.dict(os.environ, env),
            chdir(self.folder),
            redirect_stdout(printed),
            redirect_stderr(printed),
        ):
            return main(), printed.getvalue()


@pytest.fixture
def runner(start, tmp_path):
    """With a build a day, of one job of 590 s."""
    server = start(GitHubComments)
    for day in range(1, 31):
        server.put(day, day * 86_400)
        server.builds[day] |= {"path": ".github/workflows/ci.yml"}
        server.jobs[day] = [github_job("test (3.13)", 590, day * 86_400 + 10, day)]
    return Runner(server, tmp_path)


@pytest.mark.slow
def test_the_action_prices_a_change_and_keeps_one_comment_true(runner):
    assert runner.run({"ref": "refs/heads/main"}) == (0, {"store-changed": "true"})
    assert runner.server.comments == []

    runner.pull_request({".github/workflows/ci.yml": WORKFLOW % '"3.13", "3.14"'})
    code, outputs = runner.run(max_increase_per_month="1", max_increase_per_build="1")
    assert (code, outputs["store-changed"]) == (1, "false")
    assert set(outputs) >= set(ACTION["outputs"])
    diff = json.loads(Path(outputs["json"]).read_text())
    # Ten billed minutes at $0.006.
    assert diff["after"]["cost_usd"] - diff["before"]["cost_usd"] == pytest.approx(0.06)
    [comment] = runner.server.comments
    [failure] = re.findall(r"This fails the check\.\*\* (.*)", comment["body"])
    assert re.match(r"The cost rises by \\\$1\.[789]\d a month", failure)

    runner.pull_request({"README.md": "The change is taken back."})
    assert runner.run(as_script=True)[0] == 0
    [comment] = runner.server.comments
    assert "changes nothing" in comment["body"]


@pytest.mark.slow
def test_a_forks_lost_tests_fail_the_action_in_its_summary(runner):
    runner.server.may_write = False
    workflow = (WORKFLOW % '"3.13"').replace("pytest tests", "touch ran")
    runner.pull_request({".github/workflows/ci.yml": workflow})
    assert runner.run()[0] == 1
    assert "1 test target would not run" in (runner.folder / "STEP_SUMMARY").read_text()
    fetched = runner.folder / "ci-explorer" / "default" / "repository"
    assert [path.name for path in fetched.iterdir()] == [".git"]


@pytest.mark.slow
def test_a_rerun_judges_its_own_commit_and_a_spent_limit_fails_nothing(runner, monkeypatch):
    runner.pull_request({".github/workflows/ci.yml": WORKFLOW % '"3.13", "3.14"'})
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=runner.repository, text=True)
    monkeypatch.setenv("GITHUB_SHA", head.strip())
    runner.git("tag", "first")
    runner.pull_request({"README.md": "A later push takes the change back."})
    spent = {"x-ratelimit-limit": 1_000, "x-ratelimit-remaining": 0, "retry-after": 600}
    runner.server.fault = lambda request: (403, {"message": "API rate limit exceeded"}, spent)
    assert runner.run()[0] == 0
    assert "3.14" in (runner.folder / "STEP_SUMMARY").read_text()


def test_a_month_with_uncounted_gaps_does_not_pass_a_limit():
    before = {"cost_per_month_usd": 600, "unpriced_seconds": 0}
    diff = {"before": before, "after": before | {"cost_per_month_usd": 1_200}, "rows": []}
    limits = DiffLimits(increase_per_month_usd=1_000)
    assert limits.broken_by(diff) == []
    assert "lacks some of the month's builds" in limits.broken_by(diff, has_gaps=True)[0]


def test_no_input_is_pasted_into_a_script():
    assert not any("${{" in step.get("run", "") for step in ACTION["runs"]["steps"])


@pytest.mark.parametrize(
    ("after", "row", "cause"),
    [
        ({"cost_usd": 3.0}, 60, None),
        ({"cost_usd": 3.5}, 60, "rises by $1.50 a build"),
        ({"cost_usd": 1.0, "unpriced_seconds": 600}, 60, "10 min more on unpriced queues"),
        ({"cost_usd": None}, 60, "gives no cost"),
        ({}, None, "nothing is known of New"),
    ],
)
def test_a_cost_that_is_not_known_does_not_pass_a_limit(after, row, cause):
    before = {"cost_usd": 2.0, "unpriced_seconds": 0}
    diff = {kind: [] for kind in ("removed", "changed", "settings", "not_triggered")}
    diff |= {"before": before, "after": before | after, "added": ["new"]}
    diff["rows"] = [{"key": "new", "label": "New", "after": {"machine_seconds": row}}]
    broken = DiffLimits(increase_per_build_usd=1).broken_by(diff)
    assert [cause in each for each in broken] == ([True] if cause else [])
