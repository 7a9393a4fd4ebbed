"""The README's main example, from advice to verdict, in a repository of each dialect."""

import subprocess
from datetime import datetime, timedelta

import pytest

from tests.providers.sync import servers
from tests.providers.sync.comment_servers import BuildkiteAnnotations, GitHubComments

BUILDKITE = """\
steps:
  - label: lint
    key: lint
    command: ruff check .
    agents: {queue: gpu_1_queue}
  - label: unit
    key: unit
    command: pytest tests/unit  # the slow one
    agents: {queue: gpu_1_queue}
"""
VLLM = """\
group: Tests
steps:
- label: lint
  commands:
  - ruff check .
- label: unit
  commands:
  - pytest tests/unit  # the slow one
"""
GITHUB = """\
name: ci
on: [push, pull_request]
jobs:
  lint:
    runs-on: ubuntu-latest
    steps:
      - run: ruff check .
  unit:
    runs-on: ubuntu-latest
    steps:
      - run: pytest tests/unit  # the slow one
"""
DIALECTS = {
    "buildkite": ({".buildkite/pipeline.yml": BUILDKITE}, "gpu_1_queue"),
    "vllm": (
        {
            ".buildkite/ci_config.yaml": "job_dirs: [.buildkite/jobs]",
            ".buildkite/jobs/a.yaml": VLLM,
        },
        "gpu_1_queue",
    ),
    "github": ({".github/workflows/ci.yml": GITHUB}, "ubuntu-latest"),
}
SETUP_SECONDS, TEST_SECONDS = 120, 2400


def history(builds, queue, shards=1, slowdown=1.0):
    """A build a day, with a little noise. The shards of `unit` are even."""
    rows = []
    for build in builds:
        start = datetime(2026, 3, 1) + timedelta(days=build)
        noise = 1 + (build % 5 - 2) / 100
        unit = SETUP_SECONDS + TEST_SECONDS / shards * slowdown * noise
        jobs = [("lint", 1, 1, 300 * noise)]
        jobs += [("unit", shard, shards, unit) for shard in range(1, shards + 1)]
        rows += [
            {
                "pipeline": "ci",
                "build": build,
                "branch": "main",
                "created_at": start,
                "started_at": start,
                "finished_at": start + timedelta(seconds=round(seconds)),
                "step": step,
                "shard": shard,
                "shards": count,
                "queue": queue,
                "setup_seconds": SETUP_SECONDS,
            }
            for step, shard, count, seconds in jobs
        ]
    return rows


def commit_all():
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Add CI"]):
        subprocess.run(["git", *identity, *command], check=True)


@pytest.fixture
def server(dialect, monkeypatch):
    started = GitHubComments() if dialect == "github" else BuildkiteAnnotations()
    started.put(7, 0)
    monkeypatch.setenv("GITHUB_TOKEN", servers.TOKEN)
    monkeypatch.setenv("BUILDKITE_API_TOKEN", servers.TOKEN)
    monkeypatch.delenv("BUILDKITE_AGENT_ACCESS_TOKEN", raising=False)
    yield started
    started.close()


@pytest.mark.slow
@pytest.mark.parametrize("dialect", DIALECTS)
def test_from_advice_to_a_verdict(dialect, server, cli, write, tmp_path, monkeypatch):
    def ask(*arguments):
        return cli(*arguments, "--json").json

    files, queue = DIALECTS[dialect]
    for path, text in files.items():
        write(f"repository/{path}", text)
    monkeypatch.chdir(tmp_path / "repository")
    commit_all()
    scenario, body = tmp_path / "faster.toml", tmp_path / "comment.md"
    ask("import", write("before.csv", history(range(1, 31), queue)))

    [advice] = ask("advise", "--goal", "time", "--top", "1", "--out", scenario)["rows"]
    assert advice["steps"] == ["unit"]

    [predicted] = ask("whatif", scenario, "--record", "faster")["rows"]
    shards = predicted["shards"]
    assert shards > 1
    assert ask("apply", scenario, ".", "--write")["written"]
    [patched] = [row for row in ask("diff", "HEAD", ".")["rows"] if row["change"] == "changed"]
    assert patched["after"]["wall_seconds"] == pytest.approx(predicted["step_wall_after_seconds"])

    body.write_text(cli("diff", "HEAD", ".", "--markdown").out)
    where = ["--pr" if dialect == "github" else "--build", 7, "--api-url", server.url]
    comment = ["comment", server.service, "acme/app", "--body-file", body, *where]
    assert [ask(*comment)["action"] for _ in range(2)] == ["created", "updated"]

    def verdict():
        [row] = ask("verify", "faster")["rows"]
        return row["status"]

    assert verdict() == "waiting"
    ask("import", write("after.csv", history(range(31, 36), queue, shards)))
    assert verdict() == "held"
    ask("import", write("after.csv", history(range(31, 36), queue, shards, slowdown=2.5)))
    assert verdict() == "missed"
